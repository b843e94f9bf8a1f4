//! Measures farro on a folder of workloads. Results go to standard output, and progress to standard error.

mod cluster;
mod compilers;
mod measure;
mod race;
mod table;
mod threads;

use anyhow::{Result, ensure};
use clap::Parser;
use compilers::{Build, Compilers, Contestant};
use farro_bench::{Size, Workload};
use std::path::PathBuf;
use std::process::ExitCode;

/// Races farro against the Fortran compilers that are installed, and checks every answer.
#[derive(Parser)]
struct Arguments {
    /// What to measure instead of the race
    #[command(subcommand)]
    other: Option<Other>,
    /// The folder of programs, with their .in and .out files
    #[arg(long, global = true, default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/workloads"))]
    folder: PathBuf,
    /// Only the programs whose names contain one of these
    #[arg(long, global = true, value_delimiter = ',')]
    programs: Vec<String>,
    #[arg(long, value_delimiter = ',', num_args = 0..=1, default_value = "gfortran,autopar,flang,openmp")]
    rivals: Vec<Contestant>,
    /// The threads for each program in the race [default: one for each CPU]
    #[arg(long, value_parser = clap::value_parser!(u32).range(1..))]
    threads: Option<u32>,
    #[arg(long, global = true, default_value = "large")]
    size: Size,
    /// Times are medians over this many runs
    #[arg(long, global = true, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    repeats: u32,
    #[command(flatten)]
    compilers: Compilers,
}

#[derive(clap::Subcommand)]
enum Other {
    /// Check that farro's programs print the same digits at 1, 2, 3 and 7 threads
    Digits,
    /// Time them with more threads than CPUs, and two at once
    Crowd,
    /// Time the dispatch and join of a parallel region, beside libgomp's
    Dispatch,
    /// Time them under mpirun, beside their hand-written MPI twins if they have any
    Cluster(cluster::Job),
}

struct Setup {
    workloads: Vec<Workload>,
    size: Size,
    repeats: u32,
    compilers: Compilers,
    scratch: tempfile::TempDir,
}

impl Setup {
    fn build(&self, contestant: Contestant, workload: &Workload) -> Result<Build> {
        self.compilers.build(contestant, workload, self.scratch.path())
    }
}

fn main() -> ExitCode {
    run(Arguments::parse())
        .inspect_err(|error| eprintln!("error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(arguments: Arguments) -> Result<()> {
    let Arguments { other, folder, programs, rivals, threads, size, repeats, mut compilers } = arguments;
    let mut workloads = Workload::all_in(&folder)?;
    for part in &programs {
        ensure!(workloads.iter().any(|workload| workload.name.contains(part)), "no program's name contains `{part}`");
    }
    workloads.retain(|workload| programs.is_empty() || programs.iter().any(|part| workload.name.contains(part)));
    compilers.locate()?;
    let setup = Setup { workloads, size, repeats, compilers, scratch: tempfile::tempdir()? };
    match other {
        None => race::race(&setup, &rivals, threads),
        Some(Other::Digits) => threads::digits(&setup),
        Some(Other::Crowd) => threads::crowd(&setup),
        Some(Other::Cluster(job)) => cluster::race(&setup, &job),
        Some(Other::Dispatch) => threads::dispatch(&setup),
    }
}
