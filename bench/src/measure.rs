//! Times whole processes.

use anyhow::{Context, Result, ensure};
use farro_bench::{Size, Workload};
use std::fs::File;
use std::io::Read;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::time::Instant;

pub struct Measurement {
    pub seconds: f64,
    pub peak_megabytes: f64,
    pub output: String,
}

/// Fails unless the command succeeds.
pub fn measure(command: &mut Command) -> Result<Measurement> {
    let name = command.get_program().display().to_string();
    let start = Instant::now();
    let mut child = command.stdout(Stdio::piped()).spawn().with_context(|| format!("cannot run {name}"))?;
    let mut output = Vec::new();
    child.stdout.take().expect("piped above").read_to_end(&mut output)?;
    let mut status = 0;
    // SAFETY: zero is valid for each field of `rusage`, and both pointers are to live locals.
    let (waited, usage) = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        (libc::wait4(child.id() as libc::pid_t, &mut status, 0, &mut usage), usage)
    };
    let seconds = start.elapsed().as_secs_f64();
    ensure!(waited > 0 && status == 0, "{name} failed: {}", ExitStatus::from_raw(status));
    let output = String::from_utf8_lossy(&output).into_owned();
    Ok(Measurement { seconds, peak_megabytes: usage.ru_maxrss as f64 / 1024.0, output })
}

/// Runs a build of `workload` and checks its answer. With no `threads`, the program chooses.
pub fn run(program: &Path, workload: &Workload, size: Size, threads: Option<u32>) -> Result<Measurement> {
    let mut command = Command::new(program);
    command.current_dir(program.parent().unwrap_or(Path::new(".")));
    run_command(command, workload, size, threads)
}

pub fn run_command(mut command: Command, workload: &Workload, size: Size, threads: Option<u32>) -> Result<Measurement> {
    let input = workload.input(size);
    command.stdin(if input.exists() { File::open(input)?.into() } else { Stdio::null() });
    command.envs(threads.map(|threads| ("OMP_NUM_THREADS", threads.to_string())));
    let measurement = measure(&mut command)?;
    workload.check(size, &measurement.output)?;
    Ok(measurement)
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut values: Vec<_> = values.into_iter().collect();
    values.sort_by(f64::total_cmp);
    (values[(values.len() - 1) / 2] + values[values.len() / 2]) / 2.0
}

pub fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

#[test]
fn averages() {
    assert_eq!([median([9.0, 1.0, 2.0]), median([4.0, 1.0, 2.0, 9.0])], [2.0, 3.0]);
    assert!((geometric_mean(&[2.0, 8.0]) - 4.0).abs() < 1e-12);
}
