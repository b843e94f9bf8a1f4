//! The contestants, and how each builds a workload.

use crate::measure::measure;
use anyhow::Result;
use clap::ValueEnum;
use farro_bench::Workload;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Contestant {
    /// farro with no flags
    #[value(hide = true)]
    Farro,
    /// gfortran -O3 -march=native
    Gfortran,
    /// The same with -ftree-parallelize-loops
    Autopar,
    /// flang -O3 -march=native
    Flang,
    /// gfortran -O3 -march=native -fopenmp, on the source with its directives
    Openmp,
    /// gfortran -O3 -march=native -ffast-math
    GfortranFast,
    /// flang -O3 -march=native -ffast-math
    FlangFast,
    /// farro -fno-parallel
    FarroSerial,
}

impl Contestant {
    pub fn name(self) -> String {
        self.to_possible_value().expect("no variant is skipped").get_name().to_owned()
    }
}

#[derive(clap::Args)]
pub struct Compilers {
    /// The farro to measure [default: the one beside this program]
    #[arg(long, global = true)]
    farro: Option<PathBuf>,
    #[arg(long, global = true, default_value = "gfortran")]
    gfortran: PathBuf,
    /// [default: the newest flang on the PATH]
    #[arg(long, global = true)]
    flang: Option<PathBuf>,
    /// Build with farro -fopenmp, on the source with its directives
    #[arg(long, global = true)]
    directives: bool,
    /// The processor that the rivals compile for
    #[arg(long, global = true, default_value = "native")]
    march: String,
}

pub struct Build {
    pub program: PathBuf,
    pub seconds: f64,
}

/// The first line of `--version`, or `None` for a compiler that is not installed.
fn version(compiler: &Path) -> Option<String> {
    let output = Command::new(compiler).arg("--version").output().ok()?;
    String::from_utf8_lossy(&output.stdout).lines().next().map(str::to_owned)
}

impl Compilers {
    /// Settles the defaults, and makes paths hold in any working folder.
    pub fn locate(&mut self) -> Result<()> {
        self.farro.get_or_insert(std::env::current_exe()?.with_file_name("farro"));
        if self.flang.is_none() {
            let names = (16..40).rev().map(|n| format!("flang-{n}")).chain(["flang".into(), "flang-new".into()]);
            self.flang = names.map(PathBuf::from).find(|name| version(name).is_some());
        }
        for path in [self.farro.as_mut(), Some(&mut self.gfortran), self.flang.as_mut()].into_iter().flatten() {
            if path.components().count() > 1 {
                *path = std::path::absolute(&*path)?;
            }
        }
        Ok(())
    }

    pub fn path(&self, contestant: Contestant) -> &Path {
        match contestant {
            Contestant::Farro | Contestant::FarroSerial => self.farro.as_deref().unwrap_or("farro".as_ref()),
            Contestant::Flang | Contestant::FlangFast => self.flang.as_deref().unwrap_or("flang".as_ref()),
            Contestant::Gfortran | Contestant::GfortranFast | Contestant::Autopar | Contestant::Openmp => {
                &self.gfortran
            }
        }
    }

    pub fn version(&self, contestant: Contestant) -> Option<String> {
        version(self.path(contestant))
    }

    /// Builds in a folder of the contestant's own under `scratch`, since module files differ between compilers.
    pub fn build(&self, contestant: Contestant, workload: &Workload, scratch: &Path) -> Result<Build> {
        let folder = scratch.join(contestant.name());
        std::fs::create_dir_all(&folder)?;
        let mut source = workload.write_serial_source(&folder)?;
        let mut command = Command::new(self.path(contestant));
        let native = ["-O3".to_owned(), format!("-march={}", self.march)];
        match contestant {
            Contestant::Farro if self.directives => {
                source.clone_from(&workload.source);
                command.arg("-fopenmp")
            }
            Contestant::Farro => &mut command,
            Contestant::FarroSerial => command.arg("-fno-parallel"),
            Contestant::Gfortran | Contestant::Flang => command.args(native),
            Contestant::GfortranFast | Contestant::FlangFast => command.args(native).arg("-ffast-math"),
            Contestant::Autopar => {
                command.args(native).arg(format!("-ftree-parallelize-loops={}", std::thread::available_parallelism()?))
            }
            Contestant::Openmp => {
                source.clone_from(&workload.source);
                command.args(native).arg("-fopenmp")
            }
        };
        let program = folder.join(&workload.name);
        command.arg("-I").arg(workload.source.parent().unwrap_or(&folder)).arg(source).arg("-o").arg(&program);
        let seconds = measure(command.current_dir(&folder).stdin(Stdio::null()))?.seconds;
        Ok(Build { program, seconds })
    }
}
