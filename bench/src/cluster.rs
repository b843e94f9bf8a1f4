//! Races programs under `mpirun`: with their HPF directives, without them, and as hand-written MPI.

use crate::compilers::Contestant;
use crate::measure::{self, geometric_mean, measure, median};
use crate::{Setup, table};
use anyhow::{Context, Result};
use farro_bench::Workload;
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(clap::Args)]
pub struct Job {
    #[arg(long, default_value_t = 2)]
    ranks: u32,
    /// The command that starts ranks, without -np
    #[arg(long, default_value = "mpirun")]
    launcher: String,
}

/// Each column's title, and the one whose time its ratio has on top.
const COLUMNS: [(&str, Option<usize>); 5] = [
    ("hand MPI", None),
    ("HPF", Some(0)),
    ("automatic", Some(0)),
    ("one rank", None),
    ("automatic, over that", Some(3)),
];

/// The hand-written twin lies in the folder `mpi` beside the program.
fn build_twin(setup: &Setup, workload: &Workload, folder: &Path) -> Result<Option<PathBuf>> {
    let source = workload.source.with_file_name("mpi").join(workload.source.file_name().unwrap_or_default());
    if !source.exists() {
        return Ok(None);
    }
    let includes = measure(Command::new("mpif90").arg("--showme:compile"))?.output;
    let mut gfortran = Command::new(setup.compilers.path(Contestant::Gfortran));
    gfortran.args(["-O3", "-march=native", "-c", "-o", "twin.o"]).args(includes.split_whitespace()).arg(source);
    measure(gfortran.current_dir(folder))?;
    measure(Command::new("mpif90").args(["twin.o", "-o", "twin"]).current_dir(folder))?;
    Ok(Some(folder.join("twin")))
}

/// Median seconds, by column.
fn heat(setup: &Setup, workload: &Workload, job: &Job) -> Result<Vec<Option<f64>>> {
    let folder = setup.scratch.path();
    let build = |source: &Path, name: &str| {
        let mut farro = Command::new(setup.compilers.path(Contestant::Farro));
        measure(farro.arg("--cluster").arg(source).args(["-o", name]).current_dir(folder)).map(|_| folder.join(name))
    };
    let twin = build_twin(setup, workload, folder)?;
    let mapped = twin.as_ref().map(|_| build(&workload.source, "mapped")).transpose()?;
    let automatic = Some(build(&workload.write_serial_source(folder)?, "automatic")?);
    let entrants = [(twin, job.ranks), (mapped, job.ranks), (automatic.clone(), job.ranks), (automatic, 1)];
    let mut seconds = vec![Vec::new(); entrants.len()];
    for _ in 0..setup.repeats {
        for ((program, ranks), seconds) in entrants.iter().zip(&mut seconds) {
            let Some(program) = program else { continue };
            let mut words = job.launcher.split_whitespace();
            let mut command = Command::new(words.next().context("the launcher is empty")?);
            command.args(words).args(["-np", &ranks.to_string()]).arg(program).current_dir(folder);
            seconds.push(measure::run_command(command, workload, setup.size, Some(1))?.seconds);
        }
    }
    let mut medians: Vec<_> = seconds.into_iter().map(|all| (!all.is_empty()).then(|| median(all))).collect();
    medians.push(medians[2]);
    Ok(medians)
}

pub fn race(setup: &Setup, job: &Job) -> Result<()> {
    let time = |workload: &Workload| {
        eprintln!("{}", workload.name);
        heat(setup, workload, job).with_context(|| workload.name.clone())
    };
    let times: Vec<_> = setup.workloads.iter().map(time).collect::<Result<_>>()?;
    let ratio = |row: &[Option<f64>], column: usize| Some(row[COLUMNS[column].1?]? / row[column]?);
    let mut rows = vec![table::row("program", COLUMNS.map(|(title, _)| title.to_owned()))];
    for (workload, row) in setup.workloads.iter().zip(&times) {
        let cell = |column: usize| {
            let ratio = ratio(row, column).map_or(String::new(), |ratio| format!(" ({ratio:.2})"));
            row[column].map_or(String::new(), |seconds| format!("{seconds:.3}{ratio}"))
        };
        rows.push(table::row(&workload.name, (0..COLUMNS.len()).map(cell)));
    }
    let mean = |column| {
        let ratios: Vec<f64> = times.iter().filter_map(|row| ratio(row, column)).collect();
        if ratios.is_empty() { String::new() } else { format!("({:.2})", geometric_mean(&ratios)) }
    };
    rows.push(table::row("geometric mean", (0..COLUMNS.len()).map(mean)));
    table::print(
        &format!("Seconds on {} ranks of one thread, with start-up; in brackets, the speed-up", job.ranks),
        &rows,
    );
    Ok(())
}
