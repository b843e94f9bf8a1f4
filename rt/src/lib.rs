//! The runtime library of programs that farro compiles.

mod closure;
#[cfg(feature = "mpi")]
mod dist;
mod hpf;
mod interop;
mod intrinsics;
pub mod io;
pub mod memory;
pub mod profile;
pub mod program;
pub mod threads;
mod values;
