//! Runs the system's C compiler, which links, and compiles any C sources.

use crate::options::{Goal, Options};
use crate::{output, runtime};
use anyhow::{Context, Result, bail, ensure};
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

fn cc() -> Command {
    Command::new(std::env::var_os("FARRO_CC").unwrap_or_else(|| "cc".into()))
}

fn run(command: &mut Command, task: &str) -> Result<()> {
    let name = command.get_program().display().to_string();
    let status = command.status().with_context(|| format!("cannot run `{name}`; install gcc, or set FARRO_CC"))?;
    ensure!(status.success(), "{task} failed");
    Ok(())
}

/// Lets the C compiler print the answer to `flag`.
pub fn ask(flag: &str) -> Result<()> {
    run(cc().arg(flag), flag)
}

pub fn compile(options: &Options, source: &Path, destination: &Path) -> Result<()> {
    let stop = match options.goal {
        Goal::Object | Goal::Link => "-c",
        Goal::Assembly => "-S",
        Goal::Preprocess => "-E",
        _ => bail!("{} is not Fortran, so it can only be preprocessed, compiled or linked", source.display()),
    };
    output::check(destination, options.input_files())?;
    let mut command = cc();
    command.args([stop, if options.optimize { "-O2" } else { "-O0" }]).args(&options.c_flags);
    command.args(options.debug_info.then_some("-g")).arg("-fPIC");
    let task = format!("compiling {}", source.display());
    command.arg(source);
    if options.goal == Goal::Preprocess && options.output.is_none() {
        return run(&mut command, &task);
    }
    output::replace(destination, |draft| run(command.arg("-o").arg(draft), &task))
}

/// `inputs` holds files and linker flags, in the user's order.
pub fn link(options: &Options, inputs: &[OsString], runtime_library: &Path, program: &Path) -> Result<()> {
    run_link(linker(options, inputs, runtime_library), program)
}

/// Also returns the list of the objects and archive members that the linker loaded.
pub fn link_traced(options: &Options, inputs: &[OsString], runtime_library: &Path, program: &Path) -> Result<String> {
    let trace = tempfile::NamedTempFile::new().context("cannot make a temporary file")?;
    let mut command = linker(options, inputs, runtime_library);
    command.arg("-Wl,-t,-t").stdout(trace.reopen()?);
    run_link(command, program)?;
    Ok(String::from_utf8_lossy(&std::fs::read(trace)?).into_owned())
}

fn run_link(mut command: Command, program: &Path) -> Result<()> {
    output::replace(program, |draft| run(command.arg("-o").arg(draft), "linking"))
}

fn linker(options: &Options, inputs: &[OsString], runtime_library: &Path) -> Command {
    let mut command = cc();
    // Build tools read the runtime's folder and name from the linker's command, which -v shows.
    command.args(options.verbose.then_some("-v")).arg("-Wl,--gc-sections");
    let library = format!("-l{}", runtime::NAME);
    command.arg("-L").arg(runtime_library.parent().expect("the library lies in a folder"));
    if options.shared {
        // Workers outlive a region, so the library must stay loaded.
        command.args(["-shared", "-Wl,-z,nodelete"]);
    }
    command.args(inputs).args([&library, "-lm", "-pthread"]);
    if options.verbose {
        eprintln!("{command:?}");
    }
    command
}
