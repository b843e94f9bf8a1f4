//! Builds the runtime library that the `farro` binary embeds.
//!
//! The result is an archive of one object, in which only `farro_*` and `CFI_*` symbols are global and only the code that they
//! reach is left. That makes each link quick, and keeps Rust's own symbols from meeting the program's.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

fn main() {
    let out = PathBuf::from(variable("OUT_DIR"));
    let (runtime, abi) = (variable("DEP_FARRO_RT_DIR"), variable("DEP_FARRO_ABI_DIR"));
    for folder in [&runtime, &abi] {
        println!("cargo::rerun-if-changed={folder}/src");
        println!("cargo::rerun-if-changed={folder}/Cargo.toml");
    }
    let library = build_static_library(&out.join("runtime"), &runtime, &abi);
    trim(&library, &out.join("objects"), &out.join("libfarro_rt.a"));
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|_| panic!("Cargo sets {name}"))
}

/// A wrapper package gives the runtime a profile of its own, and finds `farro-abi` before it is in any registry.
fn build_static_library(package: &Path, runtime: &str, abi: &str) -> PathBuf {
    let effort = if variable("OPT_LEVEL") != "0" {
        "lto = true\ncodegen-units = 1"
    } else {
        "lto = 'off'\nopt-level = 2\nincremental = true"
    };
    let manifest = format!(
        "[workspace]\n\
         [package]\nname = 'farro-embedded'\nedition = '2024'\n\
         [lib]\npath = 'lib.rs'\ncrate-type = ['staticlib']\n\
         [dependencies]\nfarro-rt.path = {runtime:?}\n\
         [patch.crates-io]\nfarro-abi.path = {abi:?}\n\
         [profile.release]\npanic = 'abort'\n{effort}\n"
    );
    fs::create_dir_all(package).expect("OUT_DIR is writable");
    fs::write(package.join("Cargo.toml"), manifest).expect("OUT_DIR is writable");
    fs::write(package.join("lib.rs"), "extern crate farro_rt;\n").expect("OUT_DIR is writable");
    // Start from our own lock file, so that the nested build needs only crates that are already downloaded.
    let here = PathBuf::from(variable("CARGO_MANIFEST_DIR"));
    if let Some(lock) = here.ancestors().map(|folder| folder.join("Cargo.lock")).find(|lock| lock.exists()) {
        fs::write(package.join("Cargo.lock"), fs::read(lock).expect("readable")).expect("OUT_DIR is writable");
    }

    let target = variable("TARGET");
    run(Command::new(variable("CARGO"))
        .args(["build", "--release", "--offline", "--target", &target, "--manifest-path"])
        .arg(package.join("Cargo.toml"))
        .arg("--target-dir")
        .arg(package.join("target"))
        .env_remove("CARGO_ENCODED_RUSTFLAGS")
        .env_remove("RUSTFLAGS")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .env_remove("CARGO_BUILD_BUILD_DIR"));
    package.join("target").join(target).join("release/libfarro_embedded.a")
}

fn trim(library: &Path, scratch: &Path, archive: &Path) {
    let tool = |name: &str| {
        let mut command = Command::new(name);
        command.current_dir(scratch);
        command
    };
    let _ = fs::remove_dir_all(scratch);
    fs::create_dir_all(scratch).expect("OUT_DIR is writable");
    // The C compiler's own library has the arithmetic helpers, and libm has faster math than Rust's fallbacks.
    let members = run(tool("ar").arg("t").arg(library));
    let members: Vec<_> =
        members.lines().filter(|name| name.ends_with(".rcgu.o") && !name.starts_with("compiler_builtins")).collect();
    run(tool("ar").arg("x").arg(library).args(&members));
    run(tool("ld").args(["-r", "-S", "--force-group-allocation", "-o", "all.o"]).args(&members));
    run(tool("objcopy").args([
        "--wildcard",
        "--keep-global-symbol=farro_*",
        "--keep-global-symbol=CFI_*",
        "--remove-section=.llvm*",
        "all.o",
    ]));
    run(tool("ld").args(["-r", "--gc-sections", "--gc-keep-exported", "-o", "farro_rt.o", "all.o"]));
    run(tool("ar").args(["rcsD", "trimmed.a", "farro_rt.o"]));
    fs::rename(scratch.join("trimmed.a"), archive).expect("OUT_DIR is writable");
    let _ = fs::remove_dir_all(scratch);
}

/// Returns the command's standard output.
fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {:?}: {error}", command.get_program()));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}
