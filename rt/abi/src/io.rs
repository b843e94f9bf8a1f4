//! Input and output statements.
