//! The runtime library of programs that farro compiles.
