//! Races farro against its rivals: run time, peak memory and compile time, with every answer checked.

use crate::compilers::Contestant;
use crate::measure::{self, geometric_mean, median};
use crate::{Setup, table};
use anyhow::{Result, ensure};
use farro_bench::Workload;
use std::path::PathBuf;

/// Medians over the repeats.
#[derive(Clone, Copy)]
struct Score {
    run_seconds: f64,
    peak_megabytes: f64,
    compile_seconds: f64,
}

#[derive(Default)]
struct Samples {
    program: PathBuf,
    compile_seconds: Vec<f64>,
    runs: Vec<measure::Measurement>,
}

pub fn race(setup: &Setup, rivals: &[Contestant], threads: Option<u32>) -> Result<()> {
    let mut contestants = Vec::new();
    for &contestant in [Contestant::Farro].iter().chain(rivals) {
        match setup.compilers.version(contestant) {
            Some(version) => {
                println!("{}: {version}", contestant.name());
                contestants.push(contestant);
            }
            None => println!("{}: not installed", contestant.name()),
        }
    }
    ensure!(contestants.first() == Some(&Contestant::Farro), "build farro first, or name it with --farro");

    let scores: Vec<_> = setup.workloads.iter().map(|workload| heat(setup, workload, &contestants, threads)).collect();
    let best = (contestants.len() > 2).then(|| "best rival".to_owned());
    let names: Vec<String> = contestants.iter().map(|contestant| contestant.name()).chain(best).collect();
    let show = |title: &str, digits: usize, figure: fn(&Score) -> f64| {
        let with_best = |row: &Vec<Option<Score>>| {
            let figures: Vec<_> = row.iter().map(|score| score.as_ref().map(figure)).collect();
            let best = (contestants.iter().zip(&figures))
                .filter(|(contestant, _)| !matches!(contestant, Contestant::Farro | Contestant::FarroSerial))
                .filter_map(|(_, figure)| *figure)
                .reduce(f64::min);
            figures.into_iter().chain((row.len() > 2).then_some(best)).collect()
        };
        let figures: Vec<Vec<_>> = scores.iter().map(with_best).collect();
        let title = format!("{title}; in brackets, the rival's over farro's, so that above 1 favours farro");
        table::print(&title, &comparison(setup, &names, &figures, digits));
    };
    show("Run time in seconds", 3, |score| score.run_seconds);
    show("Peak memory in MiB", 0, |score| score.peak_megabytes);
    show("Compile time in seconds", 3, |score| score.compile_seconds);
    ensure!(scores.iter().all(|row| row[0].is_some()), "farro failed on some programs");
    Ok(())
}

/// The contestants take turns, so that a change in the machine's load falls on all alike. `None` marks a failure.
fn heat(setup: &Setup, workload: &Workload, contestants: &[Contestant], threads: Option<u32>) -> Vec<Option<Score>> {
    let mut samples: Vec<Result<Samples>> = contestants.iter().map(|_| Ok(Samples::default())).collect();
    let mut take_turns = |step: &dyn Fn(Contestant, &mut Samples) -> Result<()>| {
        for _ in 0..setup.repeats {
            for (&contestant, so_far) in contestants.iter().zip(&mut samples) {
                if let Ok(samples) = so_far
                    && let Err(error) = step(contestant, samples)
                {
                    *so_far = Err(error);
                }
            }
        }
    };
    eprintln!("{}", workload.name);
    take_turns(&|contestant, samples| {
        let build = setup.build(contestant, workload)?;
        samples.program = build.program;
        samples.compile_seconds.push(build.seconds);
        Ok(())
    });
    take_turns(&|_, samples| {
        samples.runs.push(measure::run(&samples.program, workload, setup.size, threads)?);
        Ok(())
    });

    let score = |(contestant, samples): (&Contestant, Result<Samples>)| {
        let name = contestant.name();
        let Samples { compile_seconds, runs, .. } =
            samples.inspect_err(|error| eprintln!("  {name:<12} {error:#}")).ok()?;
        let run_seconds = median(runs.iter().map(|run| run.seconds));
        eprintln!("  {name:<12} {run_seconds:.3} s");
        let peak_megabytes = median(runs.iter().map(|run| run.peak_megabytes));
        Some(Score { run_seconds, peak_megabytes, compile_seconds: median(compile_seconds) })
    };
    contestants.iter().zip(samples).map(score).collect()
}

/// `figures` has a row for each workload and a column for each of `names`, farro first.
fn comparison(setup: &Setup, names: &[String], figures: &[Vec<Option<f64>>], digits: usize) -> Vec<Vec<String>> {
    let ratio = |row: &[Option<f64>], column: usize| Some(row[column]? / row[0]?).filter(|_| column > 0);
    let mut rows = vec![table::row("program", names.iter().cloned())];
    for (workload, row) in setup.workloads.iter().zip(figures) {
        let cells = (0..row.len()).map(|column| match (row[column], ratio(row, column)) {
            (None, _) => "failed".to_owned(),
            (Some(figure), None) => format!("{figure:.digits$}"),
            (Some(figure), Some(ratio)) => format!("{figure:.digits$} ({ratio:.2})"),
        });
        rows.push(table::row(&workload.name, cells));
    }
    let mut summarize = |name: &str, summary: fn(&[f64]) -> f64| {
        let cells = (0..names.len()).map(|column| {
            let ratios: Vec<_> = figures.iter().filter_map(|row| ratio(row, column)).collect();
            match ratios.len() {
                0 => String::new(),
                count if count < figures.len() => format!("of {count} only ({:.2})", summary(&ratios)),
                _ => format!("({:.2})", summary(&ratios)),
            }
        });
        rows.push(table::row(name, cells));
    };
    summarize("geometric mean", geometric_mean);
    summarize("lowest", |ratios| ratios.iter().copied().fold(f64::INFINITY, f64::min));
    rows
}
