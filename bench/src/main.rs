//! Races farro against other Fortran compilers.
fn main() {}
