//! `--explain`, `--report`, `--profile` and `--trace`: gathers what a command's compilations find, and shows it once.

pub mod directives;

use crate::backend::Backend;
use crate::options::{Explain, Goal, Listing, Options};
use crate::output;
use anyhow::{Result, ensure};
use farro_directives::Dialect;
use farro_insight::{advice::Adviser, outline::outline, profile};
use farro_ir::high::Module;
use farro_report::profile::describe_object;
use farro_report::{Compilation, Profile, Program, Times};
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

/// What a program is built to measure.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Measure {
    Time,
    /// With the arrays to follow, or none for all.
    Trace(Vec<String>),
}

#[derive(Default)]
pub struct Reports {
    pub page: Option<PathBuf>,
    pub measure: Option<Measure>,
    /// The inputs that a measured program wrote.
    pub profiles: Vec<PathBuf>,
    profile: OnceLock<Profile>,
    compilations: Mutex<Vec<Compilation>>,
    sources: Mutex<Vec<directives::Source>>,
}

pub fn is_profile(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "profile" || extension == "trace")
}

pub fn trace(options: &mut Options, names: &str) -> Result<()> {
    let is_name = |name: &&str| {
        name.starts_with(char::is_alphabetic) && name.chars().all(|it| it.is_alphanumeric() || "_$".contains(it))
    };
    ensure!(names.split(',').all(|name| is_name(&name)), "expected the names of arrays, with commas between");
    options.reports.measure = Some(Measure::Trace(names.split(',').map(str::to_lowercase).collect()));
    Ok(())
}

impl Options {
    /// The directives that the command writes into its sources, if it does.
    pub fn dialect(&self) -> Option<Dialect> {
        if let Goal::Emit(Listing::Source(dialect)) = self.goal { Some(dialect) } else { None }
    }

    pub fn wants_findings(&self) -> bool {
        self.explain.is_some() || self.reports.page.is_some()
    }
}

impl Reports {
    /// What the command's profile files hold, if it has any.
    pub fn profile(&self) -> Option<&Profile> {
        self.profile.get()
    }
}

/// Finds what is wrong with the command before anything is compiled.
pub fn prepare(options: &Options) -> Result<()> {
    let Reports { page, profiles, profile, .. } = &options.reports;
    for path in page.iter().chain(&options.output).filter(|_| options.dialect().is_none()) {
        output::check(path, options.input_files().chain(profiles.iter().map(PathBuf::as_path)))?;
    }
    if let Some(page) = page {
        ensure!(!crate::options::is_fortran(page), "--report={} names a source file", page.display());
        ensure!(options.output.as_ref() != Some(page), "--report and -o name the same file");
        let optimizes = options.goal > Goal::Check && options.dialect().is_none();
        ensure!(optimizes, "--report needs a command that compiles");
    }
    let has_directives = options.dialect() == Some(Dialect::OpenMp) && options.syntax.openmp;
    ensure!(!has_directives, "--emit=openmp is for serial programs, and so does not go with -fopenmp");
    if !profiles.is_empty() {
        _ = profile.set(Profile::read(profiles)?);
    }
    Ok(())
}

/// Optimizes `module`, with the instruments that it is to carry.
pub fn optimize(backend: &Backend, module: &mut Module) -> Result<()> {
    let sources = backend.sources;
    match &backend.measure {
        None => explain(backend, module)?,
        Some(Measure::Time) => {
            explain(backend, module)?;
            profile::sample(module, |sites| describe_object(sites, &[], sources));
        }
        Some(Measure::Trace(arrays)) => {
            // A trace makes every loop serial, which is not what the user wants to hear about.
            if backend.is_reported {
                explain(backend, &mut module.clone())?;
            }
            let finish = profile::trace(module, arrays, |sites| describe_object(sites, arrays, sources));
            farro_director::optimize(module, &farro_director::Options { threads: false, ..backend.settings });
            finish(module);
        }
    }
    Ok(())
}

fn explain(backend: &Backend, module: &mut Module) -> Result<()> {
    if !backend.is_reported {
        return backend.run_passes(module, |_| {}).map(drop);
    }
    let (procedures, adviser, mut advice) = (outline(module), Adviser::new(module), Vec::new());
    let remarks = backend.run_passes(module, |normal| advice = adviser.advise(normal, &backend.settings))?;
    let (sources, is_optimized) = (backend.sources.clone(), backend.settings.optimize);
    let compilation = Compilation { sources, procedures, remarks, advice, is_optimized };
    backend.options.reports.compilations.lock().expect("no holder panics").push(compilation);
    Ok(())
}

/// Prints and writes what the command asked for, once all is compiled.
pub fn show(options: &Options) -> Result<()> {
    if let Some(dialect) = options.dialect() {
        return directives::write(options, dialect);
    }
    let compilations = std::mem::take(&mut *options.reports.compilations.lock().expect("no holder panics"));
    let is_empty = compilations.is_empty();
    ensure!(
        !is_empty || options.reports.page.is_none(),
        "--report needs Fortran sources, or optimized objects that this farro made"
    );
    if is_empty {
        return Ok(());
    }
    let position = |it: &Compilation| options.input_files().position(|path| path == it.sources.files()[0].path);
    let program = Program::new(compilations.into_iter().sorted_by_key(position));
    let times = options.reports.profile().map(|profile| Times::new(profile, &program)).transpose()?;
    if let Some(format) = options.explain {
        let lines = farro_report::explain(&program, times.as_ref()).into_iter().map(|report| match format {
            Explain::Text => format!("{report}\n"),
            Explain::Json => report.to_json() + "\n",
        });
        output::print(lines.collect::<String>().as_bytes())?;
    }
    let Some(page) = &options.reports.page else { return Ok(()) };
    output::check(page, program.sources().files().iter().map(|file| file.path.as_path()))?;
    output::write(page, farro_report::page(&program, times.as_ref()).as_bytes())
}
