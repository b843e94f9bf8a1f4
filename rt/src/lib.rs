//! The runtime library of programs that farro compiles.

pub mod io;
pub mod program;
