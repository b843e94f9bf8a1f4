//! Diagnostics and loop remarks for terminals and editors.
