//! Runs each scenario under many schedules, each in a process of its own, so that the runtime starts afresh.
//!
//! `farro-model [SCHEDULES [FIRST]]` fails at the first deadlock, endless wait or broken promise.

mod automatic;
mod openmp;

use farro_model_std::schedule;
use farro_modelled_rt as _;
use std::process::ExitCode;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

type Scenario = (&'static str, fn());

/// Counts what has happened. Another thread may run before each count changes.
#[derive(Default)]
struct Marks([AtomicU32; 16]);

impl Marks {
    /// Returns the count before.
    fn add(&self, at: i64) -> u32 {
        schedule::before_change();
        self.0[at as usize].fetch_add(1, Relaxed)
    }

    fn get(&self, at: i64) -> u32 {
        self.0[at as usize].load(Relaxed)
    }

    fn are_all(&self, count: i64, expected: u32) -> bool {
        (0..count).all(|at| self.get(at) == expected)
    }
}

fn passes(seed: u64, scenario: fn()) -> bool {
    let mut status = 0;
    // SAFETY: this process has one thread.
    unsafe {
        std::env::set_var("OMP_NUM_THREADS", ["2", "3", "3", "2", "4"][seed as usize % 5]);
        std::env::set_var("OMP_CANCELLATION", "true");
        match libc::fork() {
            0 => schedule::run_and_exit(seed, scenario),
            child => child > 0 && libc::waitpid(child, &mut status, 0) == child && status == 0,
        }
    }
}

fn main() -> ExitCode {
    let number = |at, usual| std::env::args().nth(at).map_or(usual, |it| it.parse().expect("a whole number"));
    let (count, first): (u64, u64) = (number(1, 500), number(2, 0));
    for &(name, scenario) in automatic::SCENARIOS.iter().chain(openmp::SCENARIOS) {
        if let Some(seed) = (first..first + count).find(|&seed| !passes(seed, scenario)) {
            println!("{name}: fails under schedule {seed}");
            return ExitCode::FAILURE;
        }
        println!("{name}: {count} schedules pass");
    }
    ExitCode::SUCCESS
}
