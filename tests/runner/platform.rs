//! How a test program is built and started: alone, on several ranks, or under an emulator.

use crate::sandbox::Sandbox;
use anyhow::{Context, Result};
use std::path::Path;
use std::process::Command;

/// Lets Open MPI run more ranks than there are cores, on this machine only, and as root.
pub const ONE_MACHINE: &str = "-q --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader \
    --mca btl_vader_single_copy_mechanism none --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1";

/// The numbers in a list such as `1 2 4` or `1,2,4`.
pub fn counts(list: &str) -> Result<Vec<u32>> {
    let words = list.split([' ', ',']).filter(|word| !word.is_empty());
    words.map(|word| word.parse().with_context(|| format!("`{word}` is not a number of ranks"))).collect()
}

pub fn ranks_for_all() -> Result<Vec<u32>> {
    counts(&std::env::var("FARRO_TEST_RANKS").unwrap_or_default())
}

/// A processor that test programs are compiled for, and the emulator that runs them.
pub struct Emulated {
    pub name: &'static str,
    pub flags: &'static [&'static str],
    pub emulator: &'static [&'static str],
}

pub const AARCH64: Emulated = Emulated {
    name: "aarch64",
    flags: &["--target=aarch64-linux-gnu"],
    emulator: &["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu"],
};
pub const NO_AVX: Emulated =
    Emulated { name: "core2", flags: &["-march=x86-64"], emulator: &["qemu-x86_64", "-cpu", "core2duo"] };

/// Where a test program runs.
#[derive(Clone, Default)]
pub struct Platform {
    /// The numbers of ranks. With none, it is built without `--cluster`.
    pub ranks: Vec<u32>,
    pub emulated: Option<&'static Emulated>,
}

impl Platform {
    /// Also makes sure that the runtime is built.
    pub fn flags(&self) -> Result<Vec<&'static str>> {
        let mut flags = self.emulated.map_or(Vec::new(), |emulated| emulated.flags.to_vec());
        flags.extend(self.ranks.first().map(|_| "--cluster"));
        if !flags.is_empty() {
            Sandbox::prepare_runtime(&flags)?;
        }
        Ok(flags)
    }

    pub fn serial(&self) -> Launch {
        Launch { ranks: self.ranks.last().copied(), threads: 1, emulated: self.emulated }
    }

    /// Each number of threads; or each number of ranks with one thread, and the last with two as well.
    pub fn launches(&self, threads: &[u32]) -> Vec<Launch> {
        if self.ranks.is_empty() {
            return threads.iter().map(|&threads| Launch { threads, ..self.serial() }).collect();
        }
        let each = self.ranks.iter().map(|&ranks| Launch { ranks: Some(ranks), ..self.serial() });
        each.chain([Launch { threads: 2, ..self.serial() }]).collect()
    }
}

#[derive(Clone, Copy)]
pub struct Launch {
    /// Nothing for a program that needs no `mpirun`.
    pub ranks: Option<u32>,
    pub threads: u32,
    emulated: Option<&'static Emulated>,
}

impl Launch {
    pub fn command(self, sandbox: &Sandbox, program: &Path) -> Command {
        let mut command = match self.ranks {
            None if let Some(Emulated { emulator, .. }) = self.emulated => {
                let mut command = sandbox.emulator(emulator[0]);
                command.args(&emulator[1..]).arg(program);
                command
            }
            None => sandbox.command(program),
            Some(ranks) => {
                let mut command = sandbox.command("mpirun");
                command.args(ONE_MACHINE.split_whitespace()).args(["-np", &ranks.to_string()]).arg(program);
                // Jobs that start together would race to make one session folder.
                command.env("OMPI_MCA_orte_tmpdir_base", sandbox.path(""));
                command
            }
        };
        command.env("OMP_NUM_THREADS", self.threads.to_string());
        command
    }
}

impl std::fmt::Display for Launch {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.ranks.iter().try_for_each(|ranks| write!(f, "on {ranks} ranks "))?;
        write!(f, "with {} threads", self.threads)
    }
}
