//! Runs the end-to-end tests, which docs/testing.md describes. `cargo test -p farro -- PART` picks them by name.

/// Lists a module's tests, each of which gets an empty folder.
macro_rules! tests {
    ($($test:ident),* $(,)?) => {
        pub const TESTS: &[(&str, crate::sandbox::Test)] = &[$((stringify!($test), $test)),*];
    };
}

mod annotations;
mod browser;
mod build_systems;
mod cluster;
mod command_line;
mod debugging;
mod faults;
mod generated;
mod limits;
mod machines;
mod mappings;
mod openmp;
mod plans;
mod platform;
mod programs;
mod reports;
mod sandbox;
mod store;
mod stress;
mod whole_program;

use anyhow::Result;
use libtest_mimic::{Arguments, Trial};
use platform::{AARCH64, Emulated, NO_AVX};
use std::path::{Path, PathBuf};

fn repository() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the driver lies in the repository")
}

fn trial(name: String, test: impl FnOnce() -> Result<()> + Send + 'static) -> Trial {
    Trial::test(name, || test().map_err(|error| format!("{error:#}").into()))
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// Each Fortran source under `folder` is a case, and so is each folder that has a `.out` file beside it.
fn cases(folder: &Path) -> Vec<PathBuf> {
    let expand = |path: PathBuf| match path.is_dir() {
        true if !path.with_extension("out").exists() => cases(&path),
        false if !farro_bench::is_fortran(&path) => Vec::new(),
        _ => vec![path],
    };
    entries(folder).into_iter().flat_map(expand).collect()
}

/// The cases under `folder`, with their names.
fn named_cases(folder: &str) -> impl Iterator<Item = (String, PathBuf)> {
    cases(&repository().join(folder)).into_iter().map(|case| {
        let name = case.strip_prefix(repository()).expect("found there").with_extension("").display().to_string();
        (name.trim_start_matches("tests/").to_owned(), case)
    })
}

fn workloads(emulated: Option<&'static Emulated>) -> Result<impl Iterator<Item = Trial>> {
    let prefix = emulated.map_or(String::new(), |emulated| format!("{}/", emulated.name));
    Ok(farro_bench::Workload::all_in(&repository().join("bench/workloads"))?.into_iter().map(move |workload| {
        trial(format!("{prefix}workloads/{}", workload.name), move || programs::check_workload(&workload, emulated))
    }))
}

/// These need qemu, and for AArch64 a cross toolchain, so they run only when asked for.
fn emulated_trials() -> Result<Vec<Trial>> {
    let mut trials = Vec::from_iter(workloads(Some(&AARCH64))?.chain(workloads(Some(&NO_AVX))?));
    for (name, case) in ["tests/run", "tests/remarks", "examples"].into_iter().flat_map(named_cases) {
        if programs::Case::read(&case)?.suits(&AARCH64) {
            trials.push(trial(format!("aarch64/{name}"), move || programs::check_output_on(&case, Some(&AARCH64))));
        }
    }
    trials.push(trial("aarch64/debugging".into(), || debugging::variables_on_aarch64(&sandbox::Sandbox::new()?)));
    Ok(trials.into_iter().map(|trial| trial.with_ignored_flag(true)).collect())
}

fn main() -> Result<()> {
    let mut trials = Vec::new();
    let mut add = |folder: &str, test: fn(&Path) -> Result<()>| {
        trials.extend(named_cases(folder).map(|(name, case)| trial(name, move || test(&case))));
    };
    add("tests/run", programs::check_output);
    add("tests/errors", annotations::check_errors);
    add("tests/remarks", annotations::check_remarks);
    add("tests/openmp", openmp::check_directives);
    add("examples", programs::check_output);
    trials.extend(workloads(None)?.chain(emulated_trials()?));
    for (group, test) in
        [("openmp", openmp::check_workload as fn(&_) -> _), ("remarks", annotations::check_workload_remarks)]
    {
        let workloads = farro_bench::Workload::all_in(&repository().join("bench/workloads"))?.into_iter();
        trials.extend(workloads.map(|it| trial(format!("{group}/workloads/{}", it.name), move || test(&it))));
    }
    for (group, tests) in [
        ("cluster", cluster::TESTS),
        ("command_line", command_line::TESTS),
        ("build_systems", build_systems::TESTS),
        ("debugging", debugging::TESTS),
        ("faults", faults::TESTS),
        ("generated", generated::TESTS),
        ("limits", limits::TESTS),
        ("machines", machines::TESTS),
        ("openmp", openmp::TESTS),
        ("reports", reports::TESTS),
        ("plans", plans::TESTS),
        ("store", store::TESTS),
        ("stress", stress::TESTS),
        ("whole_program", whole_program::TESTS),
    ] {
        for &(name, test) in tests {
            trials.push(trial(format!("{group}/{name}"), move || test(&sandbox::Sandbox::new()?)));
        }
    }
    libtest_mimic::run(&Arguments::from_args(), trials).exit()
}
