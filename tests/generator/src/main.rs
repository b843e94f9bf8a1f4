//! Tries a range of seeds, and leaves each program that fails, shrunk, as `SEED.f90` in the current folder.

use anyhow::Result;
use clap::Parser;
use farro_generator::{Judge, Mode, Program, Tally};
use std::path::PathBuf;
use std::process::ExitCode;

const PROGRAMS_A_REPORT: u64 = 50;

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
    #[arg(long, value_delimiter = ',', default_value = "eager,default,strict,apart,narrow,checked,gfortran")]
    modes: Vec<Mode>,
    /// Give each program only this many of the modes, taking them in turn.
    #[arg(long)]
    each: Option<usize>,
    /// Use only the templates whose names contain this.
    #[arg(long, default_value = "", value_parser = farro_generator::focus)]
    focus: String,
    /// Only print the first program.
    #[arg(long)]
    print: bool,
}

fn main() -> Result<ExitCode> {
    let Arguments { first, count, farro, modes, each, focus, print } = Arguments::parse();
    if print {
        print!("{}", Program::new(first, &focus));
        return Ok(ExitCode::SUCCESS);
    }
    let (mut judge, mut shrinker, mut faults) = (Judge::new(farro.clone())?, Judge::new(farro)?, 0);
    for seed in first..first.saturating_add(count) {
        let mut program = Program::new(seed, &focus);
        let each = each.unwrap_or(modes.len());
        let turn = modes.iter().copied().cycle().skip(seed as usize % modes.len() * each).take(each);
        let fault = match judge.first_fault(&program, &turn.collect::<Vec<_>>()) {
            Ok(None) => None,
            Ok(Some((mode, fault))) => {
                program.shrink(|smaller| shrinker.first_fault(smaller, &[mode]).is_ok_and(|fault| fault.is_some()));
                Some(format!("{mode:?}: {fault}"))
            }
            Err(fault) => Some(format!("{fault:#}")),
        };
        if let Some(fault) = fault {
            println!("seed {seed}, {fault}");
            std::fs::write(format!("{seed}.f90"), program.to_string())?;
            faults += 1;
        }
        let done = seed - first + 1;
        if done == count || done.is_multiple_of(PROGRAMS_A_REPORT) {
            let Tally { verdicts, passes } = &judge.tally;
            println!("{faults} of {done} programs failed\nloops: {verdicts:?}\nchanges by each pass: {passes:?}");
        }
    }
    Ok(if faults == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
