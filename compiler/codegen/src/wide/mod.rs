//! Compiles AVX2 and AVX-512 kernels.

use crate::Error;
use crate::code::Code;
use crate::legalize::Legal;

pub fn compile(_: &Legal, _: usize) -> Result<Code, Error> {
    Err(Error::new("wide kernels are not supported yet"))
}
