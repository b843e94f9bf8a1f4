//! How a test program is built and started: alone, or on several ranks.

use crate::sandbox::Sandbox;
use anyhow::{Context, Result};
use std::path::Path;
use std::process::Command;

/// Lets Open MPI run more ranks than there are cores, on this machine only, and as root.
const ONE_MACHINE: &str = "-q --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader \
    --mca btl_vader_single_copy_mechanism none --mca oob_tcp_if_include lo --mca mpi_yield_when_idle 1";

/// The numbers in a list such as `1 2 4` or `1,2,4`.
pub fn counts(list: &str) -> Result<Vec<u32>> {
    let words = list.split([' ', ',']).filter(|word| !word.is_empty());
    words.map(|word| word.parse().with_context(|| format!("`{word}` is not a number of ranks"))).collect()
}

pub fn ranks_for_all() -> Result<Vec<u32>> {
    counts(&std::env::var("FARRO_TEST_RANKS").unwrap_or_default())
}

/// The flags for a program that will run on these numbers of ranks.
pub fn flags(ranks: &[u32]) -> Result<Vec<&'static str>> {
    let flags = Vec::from_iter(ranks.first().map(|_| "--cluster"));
    if !flags.is_empty() {
        Sandbox::prepare_runtime(&flags)?;
    }
    Ok(flags)
}

#[derive(Clone, Copy, Debug)]
pub struct Launch {
    /// Nothing for a program that needs no `mpirun`.
    pub ranks: Option<u32>,
    pub threads: u32,
}

impl Launch {
    /// Each number of threads; or each number of ranks with one thread, and the last with two as well.
    pub fn all(ranks: &[u32], threads: &[u32]) -> Vec<Launch> {
        let Some(&last) = ranks.last() else {
            return threads.iter().map(|&threads| Launch { ranks: None, threads }).collect();
        };
        let pairs = ranks.iter().map(|&ranks| (ranks, 1)).chain([(last, 2)]);
        pairs.map(|(ranks, threads)| Launch { ranks: Some(ranks), threads }).collect()
    }

    pub fn command(self, sandbox: &Sandbox, program: &Path) -> Command {
        let mut command = match self.ranks {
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
