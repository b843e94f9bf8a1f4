//! The high and low intermediate representations of farro.
