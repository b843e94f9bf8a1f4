//! Machine descriptions: the sizes and costs that the optimizer plans with. The built-in ones lie beside this crate.

mod read;

pub use read::BadDescription;

use serde::{Deserialize, Serialize};
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Arch {
    X86_64,
    Aarch64,
}

impl Arch {
    pub const HOST: Arch = if cfg!(target_arch = "aarch64") { Arch::Aarch64 } else { Arch::X86_64 };

    /// The first word of a target triple.
    pub fn name(self) -> &'static str {
        match self {
            Arch::X86_64 => "x86_64",
            Arch::Aarch64 => "aarch64",
        }
    }
}

/// A family of x86-64 vector kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kernels {
    Sse2,
    Avx2,
    Avx512,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Registers {
    pub general: u32,
    pub vector: u32,
}

/// What one core has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Caches {
    pub first_kib: u32,
    pub second_kib: u32,
}

/// Rough throughput costs, in cycles.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Costs {
    /// How many 8-byte lanes one vector operation serves for the cost of a scalar one. It is the same for all kernels,
    /// as their results must be.
    pub lanes: f64,
    pub operation: f64,
    pub load: f64,
    pub store: f64,
    pub divide: f64,
    pub math_function: f64,
    pub branch: f64,
    pub call: f64,
    /// From the start of a floating-point operation to its result.
    pub latency: f64,
    /// For each byte that a loop streams from beyond the second-level cache, or back there.
    pub memory_byte: f64,
    /// The least work for which starting the thread team pays.
    pub parallel_region: f64,
    /// A short message from one rank to another, and each further byte of a long one.
    pub message: f64,
    pub message_byte: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Machine {
    pub name: String,
    /// Other names for `-march`.
    pub aliases: Vec<String>,
    pub arch: Arch,
    /// The x86-64 level, 1 to 4, that all code may assume. It is 0 on AArch64.
    pub level: u8,
    pub fused_multiply_add: bool,
    /// The kernels to build for each vector loop, narrowest first. With none, vectors have 128 bits.
    pub kernels: Vec<Kernels>,
    /// Turns measured times into cycles.
    pub gigahertz: f64,
    pub registers: Registers,
    pub caches: Caches,
    pub costs: Costs,
}

/// Each may be like one before it.
static BUILT_IN: LazyLock<Vec<Machine>> = LazyLock::new(|| {
    let texts = [
        include_str!("../x86-64-v3.toml"),
        include_str!("../x86-64.toml"),
        include_str!("../x86-64-v2.toml"),
        include_str!("../x86-64-v4.toml"),
        include_str!("../zen3.toml"),
        include_str!("../zen4.toml"),
        include_str!("../xeon.toml"),
        include_str!("../aarch64.toml"),
        include_str!("../neoverse-n1.toml"),
        include_str!("../neoverse-v2.toml"),
    ];
    texts.into_iter().fold(Vec::new(), |mut earlier, text| {
        earlier.push(read::machine(text, &earlier).expect("built-in machine descriptions are valid"));
        earlier
    })
});

impl Machine {
    pub fn built_in() -> &'static [Machine] {
        &BUILT_IN
    }

    pub fn named(name: &str) -> Option<&'static Machine> {
        BUILT_IN.iter().find(|machine| machine.answers_to(name))
    }

    /// The generic machine of an x86-64 level, or of AArch64 for level 0.
    pub fn for_level(level: u8) -> &'static Machine {
        BUILT_IN.iter().find(|machine| machine.level == level).expect("each level has a description")
    }

    /// Reads a description, which may be `like` a built-in one.
    pub fn from_toml(text: &str) -> Result<Machine, BadDescription> {
        read::machine(text, &BUILT_IN)
    }

    /// The description with every key.
    pub fn to_toml(&self) -> String {
        toml::to_string(self).expect("a description is a table")
    }

    pub fn answers_to(&self, name: &str) -> bool {
        self.name == name || self.aliases.iter().any(|alias| alias == name)
    }
}
