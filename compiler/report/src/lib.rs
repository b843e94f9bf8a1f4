//! Diagnostics and loop remarks for terminals and editors.
//!
//! Every report starts with `file:line:column`, which editors and build tools recognise.

mod diagnostic;
mod explain;
mod place;

pub use diagnostic::{Color, render_diagnostic};
pub use explain::{LoopReport, merge_remarks};
