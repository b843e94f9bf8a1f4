//! Measurements of farro's threads: equal digits, a crowded machine, and the cost of a region.

use crate::compilers::Contestant;
use crate::measure::{self, measure, median};
use crate::{Setup, table};
use anyhow::{Context, Result, ensure};
use farro_bench::{THREAD_COUNTS, Workload};
use std::process::Command;

/// Checks that each program prints the same digits at every thread count.
pub fn digits(setup: &Setup) -> Result<()> {
    let check = |workload: &Workload| {
        let program = setup.build(Contestant::Farro, workload)?.program;
        let mut first = None;
        for threads in THREAD_COUNTS {
            let output = measure::run(&program, workload, setup.size, Some(threads))
                .with_context(|| format!("with {threads} threads"))?
                .output;
            ensure!(*first.get_or_insert_with(|| output.clone()) == output, "the digits change with {threads} threads");
        }
        Ok(())
    };
    let mut failures = 0;
    for workload in &setup.workloads {
        let verdict = check(workload).inspect_err(|_| failures += 1);
        let verdict =
            verdict.map_or_else(|error| format!("{error:#}"), |()| format!("identical at {THREAD_COUNTS:?} threads"));
        println!("{:<24} {verdict}", workload.name);
    }
    ensure!(failures == 0, "{failures} programs failed");
    Ok(())
}

/// Times each program with more threads than CPUs, and beside a copy of itself.
pub fn crowd(setup: &Setup) -> Result<()> {
    let surplus = 3 * std::thread::available_parallelism()?.get() as u32 + 1;
    let headings = ["1 thread, s".to_owned(), "default".into(), format!("{surplus} threads"), "two at once".into()];
    let mut rows = vec![table::row("program", headings)];
    for workload in &setup.workloads {
        eprintln!("{}", workload.name);
        let program = setup.build(Contestant::Farro, workload)?.program;
        let time = |threads| measure::run(&program, workload, setup.size, threads).map(|run| run.seconds);
        let two_at_once = || -> Result<f64> {
            std::thread::scope(|scope| {
                let other = scope.spawn(|| time(None));
                Ok(time(None)?.max(other.join().expect("timing does not panic")?))
            })
        };
        let rounds =
            (0..setup.repeats).map(|_| Ok([time(Some(1))?, time(None)?, time(Some(surplus))?, two_at_once()?]));
        let rounds: Vec<_> = rounds.collect::<Result<_>>().context(workload.name.clone())?;
        let [serial, others @ ..] = [0, 1, 2, 3].map(|column| median(rounds.iter().map(|round| round[column])));
        let ratios = others.map(|seconds| format!("{:.2}", seconds / serial));
        rows.push(table::row(&workload.name, [format!("{serial:.3}")].into_iter().chain(ratios)));
    }
    table::print("Run time, as a multiple of the time with one thread", &rows);
    Ok(())
}

/// Times one parallel region, from dispatch to join, on farro's team and on libgomp's.
pub fn dispatch(setup: &Setup) -> Result<()> {
    let runtime = measure(Command::new(setup.compilers.path(Contestant::Farro)).arg("--print-runtime"))?.output;
    let (source, program) = (setup.scratch.path().join("dispatch.c"), setup.scratch.path().join("dispatch"));
    std::fs::write(&source, include_str!("dispatch.c"))?;
    measure(
        Command::new("cc").args(["-O2", "-fopenmp", "-o"]).args([&program, &source]).args([runtime.trim_end(), "-lm"]),
    )?;

    let teams = ["farro", "libgomp", "serial"];
    let mut rows = vec![table::row("work for each thread", teams.map(str::to_owned))];
    for steps in [0, 1000, 10_000] {
        let mut times = teams.map(|_| Vec::new());
        for _ in 0..setup.repeats {
            for (team, times) in teams.iter().zip(&mut times) {
                times.push(measure(Command::new(&program).arg(team).arg(steps.to_string()))?.output.trim().parse()?);
            }
        }
        rows.push(table::row(&format!("{steps} multiplications"), times.map(|times| format!("{:.0}", median(times)))));
    }
    table::print("Nanoseconds for one region", &rows);
    Ok(())
}
