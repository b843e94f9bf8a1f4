//! Carries out one command: compiles its sources side by side, then links and perhaps runs.

use crate::compile::{self, Checked, Parsed};
use crate::interrupt::Temporary;
use crate::link::Link;
use crate::options::{Goal, Input, Options};
use crate::runtime::Runtime;
use crate::{Reported, cc, module_order, output, reports};
use anyhow::{Context, Result, ensure};
use rayon::prelude::*;
use std::ffi::OsString;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::atomic::{AtomicBool, Ordering};

pub fn build(options: &Options) -> Result<ExitCode> {
    for path in options.input_files().filter(|path| *path != "-") {
        let metadata = path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(!metadata.is_dir(), "{} is a folder, not a file", path.display());
    }
    reports::prepare(options)?;
    if let Some(path) = options.output.as_ref().filter(|_| options.dialect().is_none()) {
        output::check(path, options.input_files())?;
        let is_source = crate::options::is_fortran(path) || path.extension().is_some_and(|extension| extension == "c");
        ensure!(options.goal == Goal::Preprocess || !is_source, "-o {} names a source file", path.display());
    }
    if options.goal == Goal::Link {
        return link(options);
    }
    for input in &options.inputs {
        if let Input::Binary(path) = input {
            ensure!(options.sources().next().is_some(), "{} is not a source file; -x names a language", path.display());
            eprintln!("farro: warning: {} is not used, since this command does not link", path.display());
        }
    }
    let extension = if options.goal == Goal::Assembly { "s" } else { "o" };
    compile_all(options, &|_, source| options.output_for(source, extension))?;
    reports::show(options)?;
    Ok(ExitCode::SUCCESS)
}

/// Gives the file to write for a source, from its place among the inputs and its path.
type Destination<'a> = dyn Fn(usize, &Path) -> PathBuf + Sync + 'a;

/// Notes whether any of several jobs failed, and lets the others go on, so that one run shows all the errors.
#[derive(Default)]
struct Failures(AtomicBool);

impl Failures {
    fn note<T>(&self, result: Result<T>) -> Option<T> {
        result.inspect_err(crate::report).inspect_err(|_| self.0.store(true, Ordering::Relaxed)).ok()
    }

    fn any(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

fn compile_all(options: &Options, destination: &Destination) -> Result<()> {
    let failures = Failures::default();
    if options.goal == Goal::Preprocess {
        options.sources().for_each(|source| _ = failures.note(compile::preprocess(options, source)));
    } else {
        compile_fortran(options, destination, &failures);
    }
    options.inputs.par_iter().enumerate().for_each(|(index, input)| {
        if let Input::Foreign(path) = input {
            failures.note(cc::compile(options, path, &destination(index, path)));
        }
    });
    if failures.any() { Err(Reported.into()) } else { Ok(()) }
}

/// Only the checking of files that define modules has an order. All else runs in parallel.
fn compile_fortran(options: &Options, destination: &Destination, failures: &Failures) {
    let parsed = options.inputs.par_iter().enumerate().filter_map(|(index, input)| match input {
        Input::Fortran(source) => failures.note(compile::parse(options, source, destination(index, &source.path))),
        _ => None,
    });
    let (definers, others) = module_order::split(parsed.collect(), |parsed: &Parsed| &parsed.tree);
    rayon::scope(|scope| Queue { options, failures, definers: definers.into_iter(), others }.run(scope));
}

/// The sources that have not been checked yet.
struct Queue<'a> {
    options: &'a Options,
    failures: &'a Failures,
    definers: std::vec::IntoIter<Parsed>,
    others: Vec<Parsed>,
}

impl<'a> Queue<'a> {
    /// Hands the queue to another thread as soon as the next module files are written.
    fn run(mut self, scope: &rayon::Scope<'a>) {
        let Queue { options, failures, .. } = self;
        // A source that failed may define a module, and its users would only add errors that follow from that.
        let failed = failures.any();
        let check = move |parsed: Parsed| {
            if failed && module_order::uses_modules(&parsed.tree) { None } else { failures.note(parsed.check(options)) }
        };
        let translate = |checked: Option<Checked>| _ = checked.map(|checked| failures.note(checked.translate(options)));
        match self.definers.next() {
            Some(parsed) => {
                let checked = check(parsed);
                scope.spawn(|scope| self.run(scope));
                translate(checked);
            }
            None => self.others.into_par_iter().with_max_len(1).for_each(|parsed| translate(check(parsed))),
        }
    }
}

fn link(options: &Options) -> Result<ExitCode> {
    let scratch = tempfile::Builder::new().prefix("farro-").tempdir().context("cannot make a temporary folder")?;
    let _temporary = Temporary::new(scratch.path());
    let program = match &options.output {
        Some(path) => path.clone(),
        None if options.run => scratch.path().join("a.out"),
        None => PathBuf::from("a.out"),
    };
    output::check(&program, options.input_files())?;
    let build = |program: &Path| build_program(options, program, scratch.path());
    options.plan.tuner.iter().try_for_each(|tuner| tuner.search(&build, options, scratch.path()))?;
    build(&program)?;
    reports::show(options)?;
    if options.run { run(&program, options) } else { Ok(ExitCode::SUCCESS) }
}

fn build_program(options: &Options, program: &Path, scratch: &Path) -> Result<()> {
    // The linker's messages name the object, so give it the source's name.
    let object = |index: usize, source: &Path| {
        let mut name = OsString::from(format!("{index}-"));
        name.push(source.file_name().unwrap_or_default());
        scratch.join(name).with_added_extension("o")
    };
    let (compiled, runtime) = rayon::join(|| compile_all(options, &object), || Runtime::find(options, Some(scratch)));
    compiled?;

    let arguments = options.inputs.iter().enumerate().map(|(index, input)| match input {
        Input::Fortran(source) => object(index, &source.path).into(),
        Input::Foreign(path) => object(index, path).into(),
        Input::Binary(path) => path.into(),
        Input::LinkerFlag(flag) => flag.into(),
    });
    Link { options, arguments: arguments.collect(), runtime: &runtime?, program, scratch }.run()
}

/// Exits as the program does; a signal gives 128 plus its number, as in a shell.
fn run(program: &Path, options: &Options) -> Result<ExitCode> {
    let mut child = Command::new(Path::new(".").join(program))
        .arg0(program)
        .args(&options.run_arguments)
        .spawn()
        .with_context(|| format!("cannot run {}", program.display()))?;
    if options.output.is_none() && !options.debug_info {
        // Clean up now, since an interrupt would end both processes. But a crash reads its lines from the file.
        _ = program.parent().map(std::fs::remove_dir_all);
    }
    let status = child.wait()?;
    Ok(ExitCode::from(status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1) as u8))
}
