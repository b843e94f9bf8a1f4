//! Fortran source text to syntax tree.
