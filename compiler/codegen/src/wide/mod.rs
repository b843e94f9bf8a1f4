//! Compiles AVX2 and AVX-512 kernels, which Cranelift cannot.
//!
//! [`select`] chooses [`machine`] instructions, [`allocate`] gives them registers, [`emit`] lays out the frame and the
//! blocks, [`form`] finds each instruction's encoding, and [`assembler`] sizes the branches.

mod allocate;
mod assembler;
mod emit;
mod form;
mod machine;
mod registers;
mod select;

use crate::Error;
use crate::code::Code;
use crate::legalize::Legal;

/// `index` is the function's place in its module.
pub fn compile(legal: &Legal, index: usize) -> Result<Code, Error> {
    let kernel = select::select(legal)?;
    let allocation = allocate::allocate(&kernel);
    emit::emit(&kernel, &allocation, index)
}
