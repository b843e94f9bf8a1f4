//! Tries a range of seeds, and leaves each program that fails, shrunk, as `SEED.f90` in the current folder.

use anyhow::{Context, Result};
use clap::Parser;
use farro_generator::{Judge, Mode, Program};
use std::path::PathBuf;
use std::process::ExitCode;

/// Compares what farro's modes make of random programs.
#[derive(Parser)]
struct Arguments {
    /// The first seed.
    first: u64,
    /// How many programs to try.
    #[arg(default_value_t = 1)]
    count: u64,
    /// The compiler to test.
    #[arg(long, default_value = "target/release/farro")]
    farro: PathBuf,
    /// What to compare with -O0.
    #[arg(long, value_delimiter = ',', default_value = "default,eager,strict,narrow,gfortran")]
    modes: Vec<Mode>,
    /// Only print the first program.
    #[arg(long)]
    print: bool,
}

fn main() -> Result<ExitCode> {
    let Arguments { first, count, farro, modes, print } = Arguments::parse();
    if print {
        print!("{}", Program::new(first));
        return Ok(ExitCode::SUCCESS);
    }
    let (mut judge, mut shrinker, mut faults) = (Judge::new(farro.clone())?, Judge::new(farro)?, 0);
    for seed in first..first.saturating_add(count) {
        let mut program = Program::new(seed);
        if let Some((mode, fault)) = judge.first_fault(&program, &modes).with_context(|| format!("seed {seed}"))? {
            println!("seed {seed}, {mode:?}: {fault}");
            program.shrink(|smaller| shrinker.first_fault(smaller, &[mode]).is_ok_and(|fault| fault.is_some()));
            std::fs::write(format!("{seed}.f90"), program.to_string())?;
            faults += 1;
        }
    }
    println!("{faults} of {count} programs failed; their loops were {:?}", judge.verdicts);
    Ok(if faults == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
