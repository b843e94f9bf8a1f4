//! Transformations of farro IR.
