//! Builds and runs one program in each mode.

use crate::Program;
use anyhow::{Context, Result, ensure};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

const BUILD: &str = "$farro -w -ffree-line-length-none a.f90";
const MPIRUN: &str = "mpirun -q --allow-run-as-root --oversubscribe --bind-to none --mca mpi_yield_when_idle 1";

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Mode {
    /// With 1 and 3 threads, and with AVX2 kernels.
    Default,
    /// For a machine on which threads cost next to nothing, so that small loops get them too.
    Eager,
    Strict,
    /// With 128-bit vectors.
    Narrow,
    /// Without knowing the callers of the procedures.
    Apart,
    /// With checks of bounds and assertions.
    Checked,
    /// On 2 and 3 ranks.
    Cluster,
    Gfortran,
    /// The form that `--emit=openmp` writes, under gfortran.
    Openmp,
}

impl Mode {
    /// The command that makes `a.out` from `a.f90`, and those that run it.
    fn commands(self) -> (String, Vec<String>) {
        let threads = |count: u32| format!("OMP_WAIT_POLICY=passive OMP_NUM_THREADS={count} ./a.out");
        let farro = |flags: &str| {
            format!(
                "{BUILD} --verify-ir --explain=json -ftime-report {flags} 2> log || (grep -v '^ ' log >&2; false); cat log"
            )
        };
        let all_widths = vec![threads(1), threads(3), format!("FARRO_VECTOR=avx2 {}", threads(2))];
        let gfortran = "gfortran -w -ffree-line-length-none";
        match self {
            Mode::Default => (farro(""), all_widths),
            Mode::Eager => (farro("-march=eager.toml"), [all_widths, vec![threads(5)]].concat()),
            Mode::Strict => (farro("-march=eager.toml -ffp-model=strict"), all_widths),
            Mode::Narrow => (farro("-march=x86-64"), vec![threads(2)]),
            Mode::Apart => (farro("-march=eager.toml -fno-whole-program -c") + "; $farro a.o", all_widths),
            Mode::Checked => (farro("-march=eager.toml -fcheck=bounds,assertions"), all_widths),
            Mode::Cluster => {
                let ranks = [2, 3].map(|ranks| format!("OMP_NUM_THREADS=1 {MPIRUN} -np {ranks} ./a.out"));
                (farro("-march=eager.toml --cluster"), ranks.into())
            }
            Mode::Gfortran => (format!("{gfortran} -fcheck=bounds a.f90"), vec![threads(1)]),
            Mode::Openmp => {
                let emit = format!("{BUILD} -march=eager.toml --emit=openmp -o b.f90");
                (format!("{emit}; {gfortran} -fopenmp b.f90"), vec![format!("ulimit -s unlimited; {}", threads(3))])
            }
        }
    }
}

/// What the optimizer has done so far.
#[derive(Debug, Default)]
pub struct Tally {
    /// How many loops have had each verdict.
    pub verdicts: BTreeMap<String, u64>,
    /// How often each pass has changed a procedure.
    pub passes: BTreeMap<String, u64>,
}

impl Tally {
    /// Takes a line of `--explain=json` or `-ftime-report`.
    fn note(&mut self, line: &str) {
        if let Ok(report) = serde_json::from_str::<serde_json::Value>(line) {
            for verdict in report["verdicts"].as_array().into_iter().flatten().filter_map(|it| it.as_str()) {
                *self.verdicts.entry(verdict.to_owned()).or_default() += 1;
            }
        } else if let [_seconds, _runs, changes, pass] = line.split_whitespace().collect::<Vec<_>>()[..]
            && let Ok(changes) = changes.parse::<u64>()
        {
            *self.passes.entry(pass.to_owned()).or_default() += changes;
        }
    }
}

pub struct Judge {
    farro: PathBuf,
    folder: tempfile::TempDir,
    pub tally: Tally,
}

impl Judge {
    pub fn new(farro: PathBuf) -> Result<Judge> {
        let judge = Judge { farro: std::path::absolute(farro)?, folder: tempfile::tempdir()?, tally: Tally::default() };
        judge.shell("$farro --print-machine | sed -E 's/^(parallel_region|message) =.*/\\1 = 100.0/' > eager.toml")?;
        Ok(judge)
    }

    /// The first of `modes` in which `program` does not do what it does at `-O0`, and what went wrong.
    pub fn first_fault(&mut self, program: &Program, modes: &[Mode]) -> Result<Option<(Mode, String)>> {
        std::fs::write(self.folder.path().join("a.f90"), program.to_string())?;
        let expected = self.shell(&format!("{BUILD} -O0 -fcheck=bounds; ./a.out")).context("at -O0")?;
        Ok(modes.iter().find_map(|&mode| self.check(mode, &expected).err().map(|fault| (mode, format!("{fault:#}")))))
    }

    fn check(&mut self, mode: Mode, expected: &str) -> Result<()> {
        let (build, runs) = mode.commands();
        self.shell(&build)?.lines().for_each(|line| self.tally.note(line));
        runs.iter().try_for_each(|run| {
            let printed = self.shell(run)?;
            let difference = expected.lines().zip(printed.lines()).find(|(expected, printed)| expected != printed);
            ensure!(printed == expected, "`{run}` printed something else: {difference:?}");
            Ok(())
        })
    }

    fn shell(&self, script: &str) -> Result<String> {
        let mut command = Command::new("timeout");
        let output =
            command.args(["300", "sh", "-ec", script]).env("farro", &self.farro).current_dir(&self.folder).output()?;
        let complaint: String = String::from_utf8_lossy(&output.stderr).chars().take(600).collect();
        ensure!(output.status.success(), "`{script}` failed with {}\n{complaint}", output.status);
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
