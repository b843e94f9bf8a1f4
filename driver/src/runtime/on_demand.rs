//! Builds the runtime for MPI or for another processor on first use, from the sources that farro embeds.

use super::recipe::{Recipe, run, write_if_changed};
use super::{FILE_NAME, folder, install};
use crate::options::Options;
use crate::{cc, output, store};
use anyhow::{Context, Result, anyhow};
use std::fs::{self, File};
use std::io::{ErrorKind, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Each file's name and contents.
const SOURCES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/runtime_sources.rs"));
/// A farro under development keeps Cargo's work, so that an edit of the runtime rebuilds quickly.
const INCREMENTAL: bool = cfg!(debug_assertions);
const CHECKSUM: &str = "checksum";

/// `mpi` holds the link flags of the MPI library to build against, if any.
pub fn library(options: &Options, mpi: Option<&[String]>, root: &Path) -> Result<PathBuf> {
    let target = format!("{}-unknown-linux-gnu", options.machine.arch.name());
    let mut key = blake3::Hasher::new();
    key.update(format!("{target} {mpi:?} {INCREMENTAL}").as_bytes());
    let work = root.join(store::BUILDS).join(&key.finalize().to_hex()[..16]);
    SOURCES.iter().for_each(|(name, contents)| _ = key.update(name.as_bytes()).update(contents));
    let home = folder(root, key.finalize());
    if let Some(library) = intact(&home) {
        return Ok(library);
    }

    let lock = store::lock(&work).with_context(|| format!("cannot lock {}", work.display()))?;
    // Another farro may have built it while this one waited.
    if let Some(library) = intact(&home) {
        return Ok(library);
    }
    let kind = format!("the runtime library for {target}{}", mpi.map_or("", |_| " with MPI"));
    if std::io::stderr().is_terminal() || options.verbose {
        eprintln!("farro: building {kind}; later commands will find it in the store");
    }
    cc::check_present(options)?;
    let archive = build(options, &target, mpi.map_or(&[], |_| &["mpi"]), &work, &lock);
    if !INCREMENTAL {
        _ = fs::remove_dir_all(&work);
    }
    let archive = archive.map_err(|error| anyhow!("cannot build {kind}: {}", explain(&error, &target)))?;
    store::mark_used(&work);
    let library = install(&home, &archive)?;
    output::write(&home.join(CHECKSUM), blake3::hash(&archive).as_bytes())?;
    Ok(library)
}

fn intact(home: &Path) -> Option<PathBuf> {
    let library = home.join(FILE_NAME);
    (blake3::hash(&fs::read(&library).ok()?).as_bytes()[..] == fs::read(home.join(CHECKSUM)).ok()?).then_some(library)
}

fn build(options: &Options, target: &str, features: &[&str], work: &Path, lock: &File) -> std::io::Result<Vec<u8>> {
    if !INCREMENTAL {
        // Trust nothing that a killed build left.
        _ = fs::remove_dir_all(work);
    }
    // Cargo starts afresh when a path changes.
    fs::create_dir_all(work)?;
    let work = work.canonicalize()?;
    let sources = work.join("sources");
    SOURCES.iter().try_for_each(|(name, contents)| write_if_changed(&sources.join(name), contents))?;
    let mut cargo = cargo();
    // Cargo then holds the lock too, should it outlive this process.
    cargo.arg("--quiet").stdin(lock.try_clone()?);
    let tool = |name: &str| {
        let path = run(cc::command(options).arg(format!("-print-prog-name={name}")));
        Command::new(path.as_deref().map_or(name, str::trim))
    };
    let recipe = Recipe {
        runtime: &sources.join("rt"),
        abi: &sources.join("rt/abi"),
        lock: &fs::read(sources.join("Cargo.lock")).unwrap_or_default(),
        target,
        features,
        incremental: INCREMENTAL,
        tool: &tool,
    };
    fs::read(recipe.build(cargo, &work.join("package"))?)
}

/// The Cargo beside `RUSTC`, if that names a compiler which has one.
fn cargo() -> Command {
    let beside = cc::program_from("RUSTC", "rustc").with_file_name("cargo");
    let mut cargo = Command::new(if beside.is_absolute() && beside.exists() { beside } else { "cargo".into() });
    // Cargo runs in another folder, where a relative path would mean something else.
    for name in ["RUSTC", "MPICC"].into_iter().filter(|name| std::env::var_os(name).is_some()) {
        cargo.env(name, cc::program_from(name, ""));
    }
    cargo
}

/// Says what to install, where the failure shows it.
fn explain(error: &std::io::Error, target: &str) -> String {
    let text = error.to_string();
    if error.kind() == ErrorKind::NotFound && text.contains("cargo") {
        format!("{text}\nhelp: install Rust 1.94 or later, as from https://rustup.rs, or set RUSTC")
    } else if text.contains("target may not be installed") {
        format!("Rust has no library for it\nhelp: run `rustup target add {target}`, or set RUSTC to a Rust that has")
    } else if text.contains("Unable to find libclang") {
        "libclang is missing\nhelp: install libclang-dev, or set LIBCLANG_PATH to its folder".into()
    } else {
        text
    }
}
