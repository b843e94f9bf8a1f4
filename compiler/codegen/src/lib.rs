//! Low IR to object files.
