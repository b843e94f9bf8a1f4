//! From `-march=` to a machine description.

use anyhow::{Result, bail};
use farro_targets::Machine;

/// GCC's names for processors, by the x86-64 level that they reach.
const NAMES: [(u8, &str); 4] = [
    (1, "x86-64 nocona core2 k8 opteron athlon64 amdfam10 barcelona bonnell atom"),
    (
        2,
        "x86-64-v2 nehalem corei7 westmere sandybridge corei7-avx ivybridge core-avx-i silvermont goldmont tremont \
         bdver1 bdver2 bdver3 btver2",
    ),
    (
        3,
        "x86-64-v3 haswell core-avx2 broadwell skylake alderlake raptorlake meteorlake arrowlake lunarlake \
         sierraforest knl bdver4 znver1 znver2 znver3",
    ),
    (
        4,
        "x86-64-v4 skylake-avx512 cannonlake cascadelake cooperlake icelake-client icelake-server tigerlake \
         rocketlake sapphirerapids emeraldrapids graniterapids znver4 znver5",
    ),
];

fn host_level() -> u8 {
    farro_rt::threads::processor_level() as u8
}

/// x86-64-v3, or less if this host has less.
pub fn default_machine() -> &'static Machine {
    Machine::for_level(host_level().min(3))
}

pub fn machine_named(name: &str) -> Result<&'static Machine> {
    match NAMES.iter().find(|(_, names)| names.split_whitespace().any(|known| known == name)) {
        Some(&(level, _)) => Ok(Machine::for_level(level)),
        None if name == "native" => Ok(Machine::for_level(host_level())),
        None => bail!("unknown processor; try native, x86-64, x86-64-v2, x86-64-v3 or x86-64-v4"),
    }
}
