//! `--tune`: times other plans for a program's loops, one change at a time, and keeps the winners in the store.
//!
//! The changes are hints, which the director takes only where they change no bit of a result.

use crate::options::Options;
use crate::store;
use anyhow::{Context, Result, ensure};
use farro_director::plan::{Plan, Site, Wishes, site};
use farro_ir::high::Module;
use farro_source::{Remark, Verdict};
use itertools::Itertools;
use std::io::{IsTerminal, Seek};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;
use std::time::{Duration, Instant};

pub const USUAL_SECONDS: u64 = 60;
/// A change must win by this much on each of so many runs against the best plan's best.
const GAIN: f64 = 0.97;
const RUNS: usize = 3;

/// The store's entry for one program, as compiled with one set of flags.
pub struct Program(store::Entry);

impl Program {
    /// Nothing where there cannot be any hints, so that most builds hash nothing.
    pub fn of(module: &Module, settings: &farro_director::Options, plan: &Plan, options: &Options) -> Option<Program> {
        (settings.optimize && (options.plan.tuner.is_some() || store::has(store::TUNING))).then_some(())?;
        let choices = format!("{:?} {plan:?}", farro_director::Options { verify: false, ..*settings });
        let module = postcard::to_stdvec(module).ok()?;
        store::Entry::new(store::TUNING, [&module[..], choices.as_bytes()].into_iter()).map(Program)
    }

    pub fn hints(&self, options: &Options) -> Wishes {
        match &options.plan.tuner {
            Some(tuner) => tuner.state().hints.clone(),
            None => self.read().unwrap_or_default(),
        }
    }

    fn read(&self) -> Option<Wishes> {
        let stored: Vec<(Site, String, bool)> = postcard::from_bytes(&self.0.read()?).ok()?;
        stored.into_iter().map(|(site, name, wish)| Some(((site, super::file::transformation(&name)?), wish))).collect()
    }

    fn write(&self, hints: &Wishes) -> Result<()> {
        let stored = hints.iter().map(|((site, verdict), wish)| (site, verdict.name(), wish)).collect_vec();
        self.0.write(&postcard::to_stdvec(&stored)?);
        // Those were compiled without these hints.
        store::clear(Some(store::LINKS))
    }
}

pub struct Tuner {
    budget: Duration,
    state: Mutex<Trial>,
}

/// What passes between the search and the build that it asks for.
#[derive(Default)]
struct Trial {
    hints: Wishes,
    program: Option<Program>,
    remarks: Vec<Remark>,
    is_last: bool,
}

impl Tuner {
    pub fn new(seconds: u64) -> Tuner {
        Tuner { budget: Duration::from_secs(seconds), state: Mutex::default() }
    }

    fn state(&self) -> std::sync::MutexGuard<'_, Trial> {
        self.state.lock().expect("nothing panics with the lock")
    }

    pub(super) fn note(&self, program: Program, remarks: &[Remark]) {
        let mut state = self.state();
        (state.program, state.remarks) = (Some(program), remarks.to_vec());
    }

    /// Whether the build under way is only a trial.
    pub fn is_searching(&self) -> bool {
        !self.state().is_last
    }

    /// `build` makes the program at a path. After this, it makes the best that was found.
    pub fn search(&self, build: &dyn Fn(&Path) -> Result<()>, options: &Options, scratch: &Path) -> Result<()> {
        let (start, mut runner) = (Instant::now(), Runner::new(options, scratch)?);
        let (best, rival) = (scratch.join("best"), scratch.join("rival"));
        build(&best)?;
        let program = self.state().program.take().context("--tune needs optimization, and a store to write to")?;
        let changes = changes(&self.state().remarks);
        let (usual, expected) = runner.baseline(&best)?;
        let (mut kept, mut time, mut tried) = (Wishes::new(), usual, 0);
        for &(key, wish) in changes.iter().take_while(|_| start.elapsed() < self.budget) {
            tried += 1;
            self.state().hints = kept.clone().into_iter().chain([(key, wish)]).collect();
            build(&rival)?;
            if std::fs::read(&rival)? != std::fs::read(&best)?
                && let Some(better) = runner.beats(&rival, &best, &mut time, expected.as_deref())?
            {
                std::fs::rename(&rival, &best)?;
                kept.insert(key, wish);
                time = better;
            }
        }
        program.write(&kept)?;
        let (count, total) = (kept.len(), changes.len());
        eprintln!("farro: tried {tried} of {total} changes and kept {count}: {usual:.3} s before, {time:.3} s after");
        *self.state() = Trial { hints: kept, is_last: true, ..Trial::default() };
        Ok(())
    }
}

/// The opposite of each choice that was made, for the costliest loops first.
fn changes(remarks: &[Remark]) -> Vec<((Site, Verdict), bool)> {
    let loops =
        remarks.iter().filter(|remark| !remark.span.is_generated()).into_group_map_by(|remark| site(remark.span));
    let price = |remarks: &[&Remark]| remarks.iter().flat_map(|it| &it.prices).map(|price| price.cycles).max();
    let mut changes = Vec::new();
    for (site, remarks) in loops.iter().sorted_by_key(|(site, remarks)| (std::cmp::Reverse(price(remarks)), **site)) {
        for verdict in [Verdict::Vectorized, Verdict::Threaded, Verdict::Unrolled] {
            let is_done = remarks.iter().any(|remark| remark.verdict == verdict);
            let may_be_done = price(remarks).is_some() && verdict != Verdict::Unrolled;
            changes.extend((is_done || may_be_done).then_some(((*site, verdict), !is_done)));
        }
    }
    changes
}

struct Runner<'a> {
    options: &'a Options,
    /// A copy of standard input, which each run reads.
    input: std::fs::File,
    output: PathBuf,
}

impl Runner<'_> {
    fn new<'a>(options: &'a Options, scratch: &Path) -> Result<Runner<'a>> {
        let mut input = tempfile::tempfile_in(scratch)?;
        if !std::io::stdin().is_terminal() {
            std::io::copy(&mut std::io::stdin(), &mut input).context("cannot read standard input")?;
        }
        Ok(Runner { options, input, output: scratch.join("output") })
    }

    /// The seconds that one run takes, and what it prints.
    fn run(&mut self, program: &Path) -> Result<(f64, Vec<u8>)> {
        self.input.rewind()?;
        let mut command = Command::new(program);
        command.args(&self.options.run_arguments).stdin(self.input.try_clone()?);
        command.stdout(std::fs::File::create(&self.output)?).stderr(Stdio::piped());
        let start = Instant::now();
        let outcome = command.output().context("cannot run the program")?;
        let (seconds, complaint) = (start.elapsed().as_secs_f64(), String::from_utf8_lossy(&outcome.stderr));
        ensure!(
            outcome.status.success(),
            "cannot tune a program that fails ({})\n{}",
            outcome.status,
            complaint.trim_end()
        );
        Ok((seconds, std::fs::read(&self.output)?))
    }

    /// The best time, and the output if that is always the same.
    fn baseline(&mut self, program: &Path) -> Result<(f64, Option<Vec<u8>>)> {
        let (times, outputs): (Vec<f64>, Vec<_>) = (0..RUNS).map(|_| self.run(program)).collect::<Result<_>>()?;
        Ok((times.into_iter().fold(f64::MAX, f64::min), outputs.into_iter().all_equal_value().ok()))
    }

    /// The rival's time if it wins. The two take turns, since the machine's load changes.
    fn beats(&mut self, rival: &Path, best: &Path, time: &mut f64, expected: Option<&[u8]>) -> Result<Option<f64>> {
        let mut quickest = f64::MAX;
        for _ in 0..RUNS {
            let (seconds, output) = self.run(rival)?;
            // A program may print its own timings, and those can agree by chance.
            if seconds > GAIN * *time || expected.is_some_and(|expected| expected != output) {
                return Ok(None);
            }
            quickest = quickest.min(seconds);
            *time = time.min(self.run(best)?.0);
        }
        Ok((quickest <= GAIN * *time).then_some(quickest))
    }
}
