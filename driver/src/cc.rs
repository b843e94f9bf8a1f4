//! Runs the system's C compiler, which links, and compiles any C sources.

use crate::options::{Goal, Options};
use crate::output;
use crate::runtime::{self, Runtime};
use anyhow::{Context, Result, bail, ensure};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;

/// The program that an environment variable names, in a form that holds in any folder.
pub fn program_from(variable: &str, default: &str) -> PathBuf {
    let program = PathBuf::from(std::env::var_os(variable).filter(|it| !it.is_empty()).unwrap_or(default.into()));
    if program.components().count() > 1 { std::path::absolute(&program).unwrap_or(program) } else { program }
}

pub fn command(options: &Options) -> Command {
    let cross = format!("{}-linux-gnu-gcc", options.machine.arch.name());
    Command::new(program_from("FARRO_CC", if options.is_cross() { &cross } else { "cc" }))
}

/// Debian names a cross compiler's package after it.
fn missing(command: &Command) -> String {
    let name = command.get_program().to_string_lossy();
    let package = name.strip_suffix("-gcc").filter(|triple| !triple.contains('/'));
    let package = package.map_or("gcc".into(), |triple| format!("gcc-{}", triple.replace('_', "-")));
    format!("cannot run `{name}`; install {package}, or set FARRO_CC")
}

pub fn check_present(options: &Options) -> Result<()> {
    let mut command = command(options);
    command.arg("--version").output().map(drop).with_context(|| missing(&command))
}

fn run(command: &mut Command, task: &str) -> Result<()> {
    let status = command.status().with_context(|| missing(command))?;
    ensure!(status.success(), "{task} failed");
    Ok(())
}

/// Lets the C compiler print the answer to `flag`.
pub fn ask(options: &Options, flag: &str) -> Result<()> {
    run(command(options).arg(flag), flag)
}

pub fn compile(options: &Options, source: &Path, destination: &Path) -> Result<()> {
    let stop = match options.goal {
        Goal::Object | Goal::Link => "-c",
        Goal::Assembly => "-S",
        Goal::Preprocess => "-E",
        _ => bail!("{} is not Fortran, so it can only be preprocessed, compiled or linked", source.display()),
    };
    output::check(destination, options.input_files())?;
    let mut command = command(options);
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
pub fn link(options: &Options, inputs: &[OsString], runtime: &Runtime, program: &Path) -> Result<()> {
    run_link(linker(options, inputs, runtime), program)
}

/// Also returns the list of the objects and archive members that the linker loaded.
pub fn link_traced(options: &Options, inputs: &[OsString], runtime: &Runtime, program: &Path) -> Result<String> {
    let trace = tempfile::NamedTempFile::new().context("cannot make a temporary file")?;
    let mut command = linker(options, inputs, runtime);
    command.arg("-Wl,-t,-t").stdout(trace.reopen()?);
    run_link(command, program)?;
    Ok(String::from_utf8_lossy(&std::fs::read(trace)?).into_owned())
}

fn run_link(mut command: Command, program: &Path) -> Result<()> {
    output::replace(program, |draft| {
        let attempt = |command: &mut Command| command.output().with_context(|| missing(command));
        let mut outcome = attempt(command.arg("-o").arg(draft))?;
        // GNU ld shortens references before it knows that COMMON blocks reach beyond 2 GB, and then asks for this flag.
        if !outcome.status.success() && String::from_utf8_lossy(&outcome.stderr).contains("--no-relax") {
            outcome = attempt(command.arg("-Wl,--no-relax"))?;
        }
        eprint!("{}", String::from_utf8_lossy(&outcome.stderr));
        ensure!(outcome.status.success(), "linking failed");
        Ok(())
    })
}

fn linker(options: &Options, inputs: &[OsString], runtime: &Runtime) -> Command {
    let mut command = command(options);
    command.stdout(std::process::Stdio::inherit());
    // Build tools read the runtime's folder and name from the linker's command, which -v shows.
    command.args(options.verbose.then_some("-v")).arg("-Wl,--gc-sections");
    let library = format!("-l{}", runtime::NAME);
    command.arg("-L").arg(runtime.library.parent().expect("the library lies in a folder"));
    if options.shared {
        // Workers outlive a region, so the library must stay loaded.
        command.args(["-shared", "-Wl,-z,nodelete"]);
    }
    command.args(inputs).arg(library).args(&runtime.needs).args(["-lm", "-pthread"]);
    if options.verbose {
        eprintln!("{command:?}");
    }
    command
}
