//! One function for each fuzz target. Each must return, whatever the bytes, without a panic.

mod compiler;
mod runtime;

pub use compiler::{front_end, gfortran_module, module_file, preprocessor, source};
pub use runtime::{format, list_input, namelist_input};
