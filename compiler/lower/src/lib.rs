//! Typed Fortran program to high IR.
