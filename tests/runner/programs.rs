//! Tests that compile a program and compare what it prints, at each optimization level and several thread counts.

use crate::platform::{self, Emulated, Launch, Platform};
use crate::sandbox::{Outcome, Sandbox, read_text, same_text, succeed};
use anyhow::{Context, Result};
use farro_bench::{Size, Workload};
use std::collections::BTreeMap;
use std::fs::File;
use std::path::{Path, PathBuf};

/// A source, or a folder of them, and what its `! key: value` comments ask for.
pub struct Case {
    path: PathBuf,
    sources: Vec<PathBuf>,
    pub text: String,
    emulated: Option<&'static Emulated>,
}

impl Case {
    pub fn read(path: &Path) -> Result<Case> {
        let is_source = |path: &PathBuf| farro_bench::is_fortran(path) || path.extension() == Some("c".as_ref());
        let sources: Vec<_> = if path.is_dir() {
            crate::entries(path).into_iter().filter(is_source).collect()
        } else {
            vec![path.into()]
        };
        let text = sources.iter().map(|source| read_text(source)).collect::<Result<_>>()?;
        Ok(Case { path: path.into(), sources, text, emulated: None })
    }

    fn settings(&self, key: &str) -> impl Iterator<Item = &str> {
        self.text
            .lines()
            .filter_map(move |line| Some(line.strip_prefix("! ")?.strip_prefix(key)?.strip_prefix(": ")?.trim()))
    }

    pub fn flags(&self) -> Vec<&str> {
        self.settings("flags").flat_map(str::split_whitespace).collect()
    }

    /// Makes `./program`. The sources of a folder are compiled one at a time, as a makefile would.
    pub fn build(&self, sandbox: &Sandbox, flags: &[&str]) -> Result<Outcome> {
        let platform = self.platform()?.flags()?;
        let farro = || {
            let mut command = sandbox.farro();
            command.args(&platform).args(flags).args(self.flags());
            command
        };
        if !self.path.is_dir() {
            return succeed(farro().arg(&self.path).args(["-o", "program"]));
        }
        let objects: Vec<_> = (0..self.sources.len()).map(|index| format!("{index}.o")).collect();
        for (source, object) in self.sources.iter().zip(&objects) {
            succeed(farro().arg("-c").arg(source).args(["-o", object]))?;
        }
        succeed(farro().args(objects).args(["-o", "program"]))
    }

    /// The ranks come from `! ranks:`, or from the environment for a program that leaves parallelism to the compiler.
    fn platform(&self) -> Result<Platform> {
        let is_explicit = || self.flags().contains(&"-fopenmp") || self.text.to_lowercase().contains("mpi_init");
        let ranks = match self.settings("ranks").next() {
            Some(list) => platform::counts(list)?,
            None if self.emulated.is_some() || is_explicit() => Vec::new(),
            None => platform::ranks_for_all()?,
        };
        Ok(Platform { ranks, emulated: self.emulated })
    }

    /// Whether the program can run under the emulator.
    pub fn suits(&self, emulated: &Emulated) -> bool {
        let is_excluded = self.settings("not on").any(|line| line.starts_with(emulated.name));
        !is_excluded && self.settings("ranks").next().is_none() && !self.flags().contains(&"--cluster")
    }

    fn run(&self, program: &Path, launch: Launch) -> Result<()> {
        let arguments: Vec<_> = self.settings("arguments").flat_map(str::split_whitespace).collect();
        let status = self.settings("status").next().map_or(Ok(0), str::parse)?;
        let environment: Vec<_> = self.settings("environment").filter_map(|it| it.split_once('=')).collect();
        let outcome =
            run(program, &arguments, &environment, &self.path.with_extension("in"), launch)?.with_status(status)?;
        same_text(&read_text(&self.path.with_extension("out"))?, &outcome.stdout)?;
        self.settings("stderr").try_fold(outcome, Outcome::saying).map(drop)
    }

    pub fn run_serial_and_parallel(&self, program: &Path) -> Result<()> {
        self.platform()?.launches(&[1, 3]).into_iter().try_for_each(|launch| self.run(program, launch).context(launch))
    }
}

/// Each run gets an empty folder, so that it cannot see the files of the one before.
fn run(
    program: &Path,
    arguments: &[&str],
    environment: &[(&str, &str)],
    input: &Path,
    launch: Launch,
) -> Result<Outcome> {
    let sandbox = Sandbox::new()?;
    let mut command = launch.command(&sandbox, program);
    if input.exists() {
        command.stdin(File::open(input)?);
    }
    Outcome::of(command.args(arguments).envs(environment.iter().copied()))
}

pub fn check_output(path: &Path) -> Result<()> {
    check_output_on(path, None)
}

pub fn check_output_on(path: &Path, emulated: Option<&'static Emulated>) -> Result<()> {
    let (case, sandbox) = (Case { emulated, ..Case::read(path)? }, Sandbox::new()?);
    let (program, launch) = (sandbox.path("program"), case.platform()?.serial());
    case.build(&sandbox, &["-O0"]).and_then(|_| case.run(&program, launch).context(launch)).context("at -O0")?;
    case.build(&sandbox, &[]).and_then(|_| case.run_serial_and_parallel(&program)).context("optimized")
}

/// The answer is right, and has the same digits at every thread count.
pub fn check_workload(workload: &Workload, emulated: Option<&'static Emulated>) -> Result<()> {
    let ranks = if emulated.is_some() { Vec::new() } else { platform::ranks_for_all()? };
    let (sandbox, platform) = (Sandbox::new()?, Platform { ranks, emulated });
    let source = workload.write_serial_source(&sandbox.path(""))?;
    succeed(sandbox.farro().args(platform.flags()?).arg(source).args(["-o", "program"]))?;
    let mut answers = BTreeMap::new();
    // An emulator takes hundreds of times as long.
    let threads = if emulated.is_some() { &[2][..] } else { &farro_bench::THREAD_COUNTS };
    for launch in platform.launches(threads) {
        let outcome = run(&sandbox.path("program"), &[], &[], &workload.input(Size::Small), launch)?;
        let answer = outcome.with_status(0).context(launch)?.stdout;
        workload.check(Size::Small, &answer).context(launch)?;
        same_text(answers.entry(launch.ranks).or_insert_with(|| answer.clone()), &answer).context(launch)?;
    }
    Ok(())
}
