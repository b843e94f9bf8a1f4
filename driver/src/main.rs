//! A Fortran compiler that vectorizes and threads serial programs.
fn main() {}
