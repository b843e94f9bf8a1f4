//! `--measure-machine`: describes the machine that farro runs on, by compiling and running a probe.

use crate::options::Options;
use crate::runtime::run_tool;
use crate::{cc, output};
use anyhow::{Context, Result, ensure};
use farro_targets::{Caches, Costs, Machine};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

const PROBE: &str = include_str!("probe.f90");
const MESSAGE_PROBE: &str = include_str!("messages.c");
/// A region also moves its data between cores, so it pays only at many times the cost of waking the team.
const ROUND_TRIPS_A_REGION: f64 = 16.0;
/// A machine with one CPU, or a busy one, gives a figure that no later run would bear out.
const REGION_CYCLES: (f64, f64) = (8e3, 128e3);

/// Writes the description to `-o`, or prints it.
pub fn run(options: &Options) -> Result<()> {
    let path = options.output.as_deref();
    let name = path.and_then(Path::file_stem).map_or("measured".into(), |stem| stem.to_string_lossy().into_owned());
    let text = format!("# Made by `farro --measure-machine`.\n{}", measure(name, &options.run_arguments)?.to_toml());
    Machine::from_toml(&text).context("the measurements make no sense; try again on an idle machine")?;
    output::write(path.unwrap_or("-".as_ref()), text.as_bytes())
}

/// Adds the lines of `name seconds` that a probe prints.
fn read_figures(probe: &mut Command, seconds: &mut BTreeMap<String, f64>) -> Result<()> {
    let printed = run_tool(probe)?;
    let figures = printed.lines().filter_map(|line| line.split_once(' '));
    seconds.extend(figures.filter_map(|(name, figure)| Some((name.to_owned(), figure.trim().parse().ok()?))));
    Ok(())
}

/// `launcher` is a command such as `mpirun -np 2`.
fn time_messages(launcher: &OsString, arguments: &[OsString], seconds: &mut BTreeMap<String, f64>) -> Result<()> {
    // Other nodes are likelier to see the current folder than the temporary one.
    let scratch = tempfile::Builder::new().prefix(".farro-").tempdir_in(".").context("cannot write here")?;
    let (source, program) = (scratch.path().join("messages.c"), scratch.path().join("messages"));
    output::write(&source, MESSAGE_PROBE.as_bytes())?;
    run_tool(Command::new(cc::program_from("MPICC", "mpicc")).arg("-O2").arg(source).arg("-o").arg(&program))?;
    read_figures(Command::new(launcher).args(arguments).arg(program), seconds)?;
    ensure!(seconds.contains_key("message_byte"), "the command after -- must start at least two ranks");
    Ok(())
}

fn measure(name: String, launcher: &[OsString]) -> Result<Machine> {
    let scratch = tempfile::tempdir().context("cannot make a temporary folder")?;
    let (source, program) = (scratch.path().join("probe.f90"), scratch.path().join("probe"));
    output::write(&source, PROBE.as_bytes())?;
    let flags = ["-march=native", "-ffp-model=strict", "-fno-parallel", "-fopenmp", "-J"].map(OsString::from);
    let paths = [scratch.path().into(), source.into(), "-o".into(), program.clone().into()];
    let options = Options::parse(flags.into_iter().chain(paths))?;
    crate::build(&options)?;
    let mut seconds = BTreeMap::new();
    read_figures(&mut Command::new(&program), &mut seconds)?;
    if let Some((launcher, arguments)) = launcher.split_first() {
        time_messages(launcher, arguments, &mut seconds)?;
    }

    let rounded = |value: f64| (value * 100.0).round() / 100.0;
    let cycles = |name: &str| rounded(seconds[name] / seconds["cycle"]);
    let usual = options.machine.clone();
    let costs = Costs {
        operation: cycles("operation"),
        load: cycles("load"),
        store: cycles("store"),
        divide: cycles("divide"),
        math_function: cycles("math_function"),
        call: cycles("call"),
        latency: cycles("latency"),
        memory_byte: rounded(10.0 * seconds["memory_byte"] / seconds["cycle"]) / 10.0,
        parallel_region: (ROUND_TRIPS_A_REGION * cycles("round_trip")).round().clamp(REGION_CYCLES.0, REGION_CYCLES.1),
        message: seconds.get("message").map_or(usual.costs.message, |_| cycles("message").round()),
        message_byte: seconds.get("message_byte").map_or(usual.costs.message_byte, |_| cycles("message_byte")),
        ..usual.costs
    };
    let caches = Caches {
        first_kib: data_cache_kib(1).unwrap_or(usual.caches.first_kib),
        second_kib: data_cache_kib(2).unwrap_or(usual.caches.second_kib),
    };
    Ok(Machine { name, aliases: Vec::new(), gigahertz: rounded(1e-9 / seconds["cycle"]), caches, costs, ..usual })
}

/// As Linux describes the first CPU.
fn data_cache_kib(level: u32) -> Option<u32> {
    Path::new("/sys/devices/system/cpu/cpu0/cache").read_dir().ok()?.flatten().find_map(|cache| {
        let field = |name: &str| Some(std::fs::read_to_string(cache.path().join(name)).ok()?.trim().to_owned());
        (field("level")? == level.to_string() && field("type")? != "Instruction").then_some(())?;
        field("size")?.strip_suffix('K')?.parse().ok()
    })
}
