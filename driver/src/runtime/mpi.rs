//! Finds the system's MPI library, through its compiler wrapper.

use super::recipe::run;
use crate::cc::program_from;
use anyhow::{Result, anyhow};
use std::process::Command;

/// What `mpicc` adds to a link.
pub fn link_flags() -> Result<Vec<String>> {
    let shown = run(Command::new(program_from("MPICC", "mpicc")).arg("-show")).map_err(|error| {
        anyhow!("--cluster needs MPI: {error}\nhelp: install libopenmpi-dev and openmpi-bin, or set MPICC")
    })?;
    let words = shlex::split(&shown).unwrap_or_default().into_iter();
    let flags: Vec<String> =
        words.skip_while(|word| !word.starts_with('-')).filter(|word| !word.starts_with("-I")).collect();
    // Not every wrapper tells the program where its library lies.
    let folders = flags.iter().filter_map(|flag| flag.strip_prefix("-L"));
    let paths = folders.flat_map(|folder| ["-Xlinker", "-rpath", "-Xlinker", folder].map(str::to_owned)).collect();
    Ok([flags, paths].concat())
}
