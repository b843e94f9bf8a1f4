//! Machine descriptions: the sizes and costs that the optimizer plans with, kept as TOML beside this crate.

use serde::Deserialize;
use std::sync::LazyLock;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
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

/// A family of wide vector kernels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kernels {
    Avx2,
    Avx512,
}

/// Rough throughput costs, in cycles.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Costs {
    pub operation: f64,
    pub load: f64,
    pub store: f64,
    pub divide: f64,
    pub math_function: f64,
    pub branch: f64,
    pub call: f64,
    /// From the start of a floating-point operation to its result.
    pub latency: f64,
    /// The least work for which starting the thread team pays.
    pub parallel_region: f64,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Machine {
    pub name: String,
    pub arch: Arch,
    /// The x86-64 level, 1 to 4, that all code may assume.
    pub level: u8,
    pub fused_multiply_add: bool,
    /// The kernels to build for each vector loop, narrowest first. With none, vectors have 128 bits.
    pub kernels: Vec<Kernels>,
    pub costs: Costs,
}

static BUILT_IN: LazyLock<[Machine; 3]> = LazyLock::new(|| {
    [include_str!("../x86-64.toml"), include_str!("../x86-64-v3.toml"), include_str!("../x86-64-v4.toml")]
        .map(|text| toml::from_str(text).expect("built-in machine descriptions are valid"))
});

impl Machine {
    pub fn named(name: &str) -> Option<&'static Machine> {
        BUILT_IN.iter().find(|machine| machine.name == name)
    }

    /// The machine with the most features that needs no more than this x86-64 level.
    pub fn for_level(level: u8) -> &'static Machine {
        BUILT_IN.iter().rfind(|machine| machine.level <= level).unwrap_or(&BUILT_IN[0])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_level_picks_the_best_machine_that_it_can_run() {
        assert_eq!(Machine::for_level(2).name, "x86-64");
        assert_eq!(Machine::for_level(3).kernels, [Kernels::Avx2, Kernels::Avx512]);
    }
}
