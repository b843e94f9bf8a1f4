//! The copy of a source's high IR that its object carries. One that is damaged, or from another farro, is ignored.

use crate::seal::{seal, unseal};
use farro_ir::high::{Module, verify};
use farro_targets::Machine;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;

pub const SECTION: &str = ".farro.ir";
/// Change the number with the IR's types or their meaning.
const FORMAT: &str = concat!("farro ", env!("CARGO_PKG_VERSION"), " high IR 3");

/// The flags that a source was compiled with. Only sources that agree on them are merged.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Choices {
    pub machine: Machine,
    pub optimize: bool,
    pub threads: bool,
    pub strict_arithmetic: bool,
    pub float_traps: bool,
    pub debug_info: bool,
    pub measure: Option<crate::reports::Measure>,
    /// The absolute path of the plan file.
    pub plan: Option<OsString>,
}

impl Choices {
    /// What a link that must merge all sources makes of two that differ: it keeps the promises of both.
    pub fn joined(self, other: Choices) -> Choices {
        Choices {
            machine: self.machine,
            optimize: self.optimize || other.optimize,
            threads: self.threads && other.threads,
            strict_arithmetic: self.strict_arithmetic || other.strict_arithmetic,
            float_traps: self.float_traps || other.float_traps,
            plan: self.plan.or(other.plan),
            debug_info: self.debug_info || other.debug_info,
            measure: self.measure.or(other.measure),
        }
    }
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
