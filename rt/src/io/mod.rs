//! Input and output statements.

/// Writes out the buffers of all units.
pub fn flush_all() {}
