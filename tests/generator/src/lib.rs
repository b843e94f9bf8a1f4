//! Writes random Fortran programs, and compares what farro's modes make of them.
//!
//! Every value in a program is a whole number of bounded size, so regrouping and fused operations change no digit and all
//! modes must print the same text. Every variable is set at the start, so a program stays valid when statements go.

mod compare;
mod expressions;
mod kernel;
mod program;
mod shapes;
mod statements;

pub use compare::{Judge, Mode, Tally};
pub use program::Program;
pub use shapes::focus;
