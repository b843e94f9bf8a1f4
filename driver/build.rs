//! Builds the runtime library that the `farro` binary embeds, and lists the sources that it embeds to build others.

#[path = "src/runtime/recipe.rs"]
mod recipe;

use std::io::Result;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() {
    build().unwrap_or_else(|error| panic!("cannot build the runtime library: {error}"));
}

fn build() -> Result<()> {
    let folder = |name| PathBuf::from(variable(name));
    let (out, runtime, abi) = (folder("OUT_DIR"), folder("DEP_FARRO_RT_DIR"), folder("DEP_FARRO_ABI_DIR"));
    let here = folder("CARGO_MANIFEST_DIR");
    let lock = here.ancestors().map(|folder| folder.join("Cargo.lock")).find(|lock| lock.exists());

    // In a checkout, the crates' manifests inherit from the workspace's.
    let workspace = abi.starts_with(&runtime).then(|| runtime.with_file_name("Cargo.toml"));
    let mut sources = Vec::new();
    for (name, path) in [("Cargo.lock", &lock), ("Cargo.toml", &workspace)] {
        path.iter().try_for_each(|path| list(Path::new(name), path, &mut sources))?;
    }
    for (name, folder) in [("rt", &runtime), ("rt/abi", &abi)] {
        for part in ["Cargo.toml", "build.rs", "src"] {
            list(&Path::new(name).join(part), &folder.join(part), &mut sources)?;
        }
    }
    sources.sort();
    fs::write(out.join("runtime_sources.rs"), format!("&[\n{}]", sources.concat()))?;

    // Clippy links nothing.
    println!("cargo::rerun-if-env-changed=CLIPPY_ARGS");
    if env::var_os("CLIPPY_ARGS").is_some() {
        return fs::write(out.join("libfarro_rt.a"), []);
    }
    let recipe = recipe::Recipe {
        runtime: &runtime,
        abi: &abi,
        lock: &lock.map_or(Ok(Vec::new()), fs::read)?,
        target: &variable("TARGET"),
        features: &[],
        incremental: variable("OPT_LEVEL") == "0",
        tool: &|name| Command::new(name),
    };
    let mut cargo = Command::new(variable("CARGO"));
    cargo.arg("--offline");
    fs::rename(recipe.build(cargo, &out.join("runtime"))?, out.join("libfarro_rt.a"))
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("Cargo sets {name}"))
}

/// Adds a line of Rust for each file at or under `path`.
fn list(name: &Path, path: &Path, lines: &mut Vec<String>) -> Result<()> {
    if name.ancestors().skip(1).all(|folder| !folder.ends_with("src")) {
        println!("cargo::rerun-if-changed={}", path.display());
    }
    if !path.is_dir() {
        lines.push(format!("({name:?}, include_bytes!({path:?})),\n"));
        return Ok(());
    }
    path.read_dir()?
        .try_for_each(|entry| entry.and_then(|entry| list(&name.join(entry.file_name()), &entry.path(), lines)))
}
