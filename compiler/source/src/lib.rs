//! Source files, spans, diagnostics and loop remarks: the vocabulary that every phase shares.
//!
//! Everything but `steps` is plain data. `farro-report` renders it.

mod diagnostic;
pub mod outline;
mod remark;
mod span;
pub mod steps;

pub use diagnostic::{Diagnostic, Label, Severity};
pub use remark::{Price, Remark, Verdict};
pub use span::{FileId, Position, SourceFile, SourceMap, Span, lines};
