//! Linker symbols and static data.

use serde::{Deserialize, Serialize};
use std::sync::Arc;
use strum::{Display, EnumString};

/// A linker name. One that its module does not define is imported.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Symbol(Arc<str>);

impl Symbol {
    pub fn new(name: impl AsRef<str>) -> Symbol {
        Symbol(name.as_ref().into())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Display for Symbol {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
pub enum Linkage {
    /// Seen only inside this module.
    Internal,
    Export,
    /// Zero-filled data that the linker merges with all of the same name.
    Common,
}

/// The instructions that a function may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Display, EnumString, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
pub enum Isa {
    /// The target's baseline, with 128-bit vectors.
    #[default]
    Base,
    Avx2,
    /// The F, DQ, BW and VL subsets.
    Avx512,
}

impl Isa {
    pub fn vector_bytes(self) -> i64 {
        match self {
            Isa::Base => 16,
            Isa::Avx2 => 32,
            Isa::Avx512 => 64,
        }
    }
}

/// The initial contents of a global. What `bytes` does not reach is zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    pub bytes: Vec<u8>,
    /// At each offset, the address of a symbol plus an addend.
    pub addresses: Vec<(u64, Symbol, i64)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Global {
    pub name: Symbol,
    pub linkage: Linkage,
    pub bytes: u64,
    pub align: u32,
    pub read_only: bool,
    pub image: Image,
}
