//! Builds and runs one program in each mode.

use crate::Program;
use anyhow::{Context, Result, ensure};
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::process::Command;

const BUILD: &str = "$farro --verify-ir -ffree-line-length-none a.f90";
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
        let eager = "$farro --print-machine | sed -E 's/^(parallel_region|message) =.*/\\1 = 100.0/' > eager.toml";
        let gfortran = "gfortran -ffree-line-length-none";
        match self {
            Mode::Default => (
                format!("{BUILD} --explain=json"),
                vec![threads(1), threads(3), format!("FARRO_VECTOR=avx2 {}", threads(2))],
            ),
            Mode::Eager => (format!("{eager}; {BUILD} -march=eager.toml --explain=json"), vec![threads(2), threads(5)]),
            Mode::Strict => (format!("{BUILD} -ffp-model=strict"), vec![threads(2)]),
            Mode::Narrow => (format!("{BUILD} -march=x86-64"), vec![threads(2)]),
            Mode::Cluster => {
                let ranks = [2, 3].map(|ranks| format!("OMP_NUM_THREADS=1 {MPIRUN} -np {ranks} ./a.out"));
                (format!("{eager}; {BUILD} -march=eager.toml --cluster --explain=json"), ranks.into())
            }
            Mode::Gfortran => (format!("{gfortran} -fcheck=bounds a.f90"), vec![threads(1)]),
            Mode::Openmp => {
                let emit = format!("{BUILD} -march=eager.toml --emit=openmp -o b.f90");
                (format!("{eager}; {emit}; {gfortran} -fopenmp b.f90"), vec![threads(3)])
            }
        }
    }
}

pub struct Judge {
    farro: PathBuf,
    folder: tempfile::TempDir,
    /// How many loops have had each verdict.
    pub verdicts: BTreeMap<String, u64>,
}

impl Judge {
    pub fn new(farro: PathBuf) -> Result<Judge> {
        Ok(Judge { farro: std::path::absolute(farro)?, folder: tempfile::tempdir()?, verdicts: BTreeMap::new() })
    }

    /// The first of `modes` in which `program` does not do what it does at `-O0`, and what went wrong.
    pub fn first_fault(&mut self, program: &Program, modes: &[Mode]) -> Result<Option<(Mode, String)>> {
        std::fs::write(self.folder.path().join("a.f90"), program.to_string())?;
        let expected = self.shell(&format!("{BUILD} -O0 -fcheck=bounds; ./a.out")).context("at -O0")?;
        Ok(modes.iter().find_map(|&mode| self.check(mode, &expected).err().map(|fault| (mode, format!("{fault:#}")))))
    }

    fn check(&mut self, mode: Mode, expected: &str) -> Result<()> {
        let (build, runs) = mode.commands();
        for line in self.shell(&build)?.lines() {
            let report: serde_json::Value = serde_json::from_str(line)?;
            for verdict in report["verdicts"].as_array().into_iter().flatten().filter_map(|it| it.as_str()) {
                *self.verdicts.entry(verdict.to_owned()).or_default() += 1;
            }
        }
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
            command.args(["120", "sh", "-ec", script]).env("farro", &self.farro).current_dir(&self.folder).output()?;
        let complaint: String = String::from_utf8_lossy(&output.stderr).chars().take(600).collect();
        ensure!(output.status.success(), "`{script}` failed with {}\n{complaint}", output.status);
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
