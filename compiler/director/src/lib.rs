//! The pass table and loop plans of farro.
