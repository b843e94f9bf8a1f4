//! Fortran names, types, constants and module files.
