//! Diagnostics, loop remarks and profiles for terminals, editors and browsers.
//!
//! Every line for a terminal starts with `file:line:column`, which editors and build tools recognise.

mod diagnostic;
mod explain;
mod page;
mod place;
pub mod profile;
mod program;
mod times;

pub use diagnostic::{Color, render_diagnostic};
pub use explain::{LoopReport, explain, merge_remarks};
pub use page::page;
pub use profile::Profile;
pub use program::{Compilation, Program};
pub use times::Times;
