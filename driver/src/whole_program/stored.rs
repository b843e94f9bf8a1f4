//! The copy of a source's high IR that its object carries. One that is damaged, or from another farro, is ignored.

use super::seal::{seal, unseal};
use farro_ir::high::{Module, verify};
use serde::{Deserialize, Serialize};
use std::ffi::OsString;

pub const SECTION: &str = ".farro.ir";
/// Change the number with the IR's types or their meaning.
const FORMAT: &str = concat!("farro ", env!("CARGO_PKG_VERSION"), " high IR 1");

/// The flags that a source was compiled with. Only sources that agree on them are merged.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Choices {
    pub machine: String,
    pub threads: bool,
    pub strict_arithmetic: bool,
    pub float_traps: bool,
    pub debug_info: bool,
}

/// `M` is a `Module`, or a reference to one for writing.
#[derive(Serialize, Deserialize)]
pub struct Unit<M = Module> {
    pub choices: Choices,
    /// Absolute paths, by `FileId`.
    pub sources: Vec<OsString>,
    /// As it was lowered, before any optimization.
    pub module: M,
}

impl Unit<&Module> {
    pub fn encode(&self) -> Vec<u8> {
        seal(FORMAT, &postcard::to_stdvec(self).expect("the IR can be serialized"))
    }
}

impl Unit {
    pub fn decode(section: &[u8]) -> Option<Unit> {
        let unit: Unit = postcard::from_bytes(unseal(FORMAT, section)?).ok()?;
        unit.module.procs.iter().all(|proc| verify(proc).is_ok()).then_some(unit)
    }
}
