//! Machine descriptions for the farro compiler.
