//! Builds the runtime library with Cargo. The driver's build script shares this file, to make the one that it embeds.
//!
//! The result is an archive of one object, in which only `farro_*` and `CFI_*` symbols are global and only the code that
//! they reach is left. That makes each link quick, and keeps Rust's own symbols from meeting the program's.

use std::fs;
use std::io::{Error, Result};
use std::path::{Path, PathBuf};
use std::process::Command;

pub struct Recipe<'a> {
    /// The folders of the crates `farro-rt` and `farro-abi`.
    pub runtime: &'a Path,
    pub abi: &'a Path,
    /// farro's own lock file, so that the build takes the same versions.
    pub lock: &'a [u8],
    pub target: &'a str,
    pub features: &'a [&'a str],
    /// Prefer a quick rebuild to the fastest code.
    pub incremental: bool,
    /// Gives the command for one of the target's binutils.
    pub tool: &'a dyn Fn(&str) -> Command,
}

impl Recipe<'_> {
    /// Works in `folder`, and returns the path of the archive.
    pub fn build(&self, mut cargo: Command, folder: &Path) -> Result<PathBuf> {
        self.write_package(folder)?;
        cargo.args(["build", "--release", "--target", self.target, "--target-dir", "target"]).current_dir(folder);
        for name in ["CARGO_ENCODED_RUSTFLAGS", "RUSTFLAGS", "RUSTC_WORKSPACE_WRAPPER", "CARGO_BUILD_BUILD_DIR"] {
            cargo.env_remove(name);
        }
        run(&mut cargo)?;
        self.trim(&folder.join("target").join(self.target).join("release/libfarro_embedded.a"), &folder.join("objects"))
    }

    /// A wrapper package gives the runtime a profile of its own, and finds `farro-abi` before it is in any registry.
    fn write_package(&self, folder: &Path) -> Result<()> {
        let Recipe { runtime, abi, features, .. } = self;
        let effort = match self.incremental {
            true => "lto = 'off'\nopt-level = 2\nincremental = true",
            false => "lto = true\ncodegen-units = 1",
        };
        let manifest = format!(
            "[workspace]\n\
             [package]\nname = 'farro-embedded'\nedition = '2024'\n\
             [lib]\npath = 'lib.rs'\ncrate-type = ['staticlib']\n\
             [dependencies]\nfarro-rt = {{ path = {runtime:?}, features = {features:?} }}\n\
             [patch.crates-io]\nfarro-abi.path = {abi:?}\n\
             [profile.release]\npanic = 'abort'\n{effort}\n"
        );
        write_if_changed(&folder.join("Cargo.toml"), manifest.as_bytes())?;
        write_if_changed(&folder.join("lib.rs"), b"extern crate farro_rt;\n")?;
        write_if_changed(&folder.join("Cargo.lock"), self.lock)
    }

    fn trim(&self, library: &Path, scratch: &Path) -> Result<PathBuf> {
        let tool = |name: &str| {
            let mut command = (self.tool)(name);
            command.current_dir(scratch);
            command
        };
        _ = fs::remove_dir_all(scratch);
        fs::create_dir_all(scratch)?;
        // The C compiler's own library has the arithmetic helpers, and libm has faster math than Rust's fallbacks.
        let is_needed = |name: &&str| {
            name.ends_with(".rcgu.o") && !name.starts_with("compiler_builtins") || name.ends_with("rsmpi.o")
        };
        let members = run(tool("ar").arg("t").arg(library))?;
        let members: Vec<_> = members.lines().filter(is_needed).collect();
        run(tool("ar").arg("x").arg(library).args(&members))?;
        run(tool("ld").args(["-r", "-S", "--force-group-allocation", "-o", "all.o"]).args(&members))?;
        let kept = ["--wildcard", "--keep-global-symbol=farro_*", "--keep-global-symbol=CFI_*"];
        run(tool("objcopy").args(kept).args(["--remove-section=.llvm*", "all.o"]))?;
        run(tool("ld").args(["-r", "--gc-sections", "--gc-keep-exported", "-o", "farro_rt.o", "all.o"]))?;
        let archive = scratch.with_extension("a");
        _ = fs::remove_file(&archive);
        run(tool("ar").arg("rcsD").arg(&archive).arg("farro_rt.o"))?;
        fs::remove_dir_all(scratch)?;
        Ok(archive)
    }
}

/// Cargo rebuilds whatever has a newer time.
pub fn write_if_changed(path: &Path, contents: &[u8]) -> Result<()> {
    if fs::read(path).is_ok_and(|present| present == contents) {
        return Ok(());
    }
    path.parent().map_or(Ok(()), fs::create_dir_all)?;
    fs::write(path, contents)
}

/// Returns the command's standard output. The error of a command that fails holds its standard error.
pub fn run(command: &mut Command) -> Result<String> {
    let name = command.get_program().display().to_string();
    let output = command.output().map_err(|error| Error::new(error.kind(), format!("cannot run `{name}`: {error}")))?;
    if !output.status.success() {
        return Err(Error::other(format!("`{name}` failed:\n{}", String::from_utf8_lossy(&output.stderr).trim_end())));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
