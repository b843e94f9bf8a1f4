//! An empty folder to run commands in, with a time limit on each.

use anyhow::{Result, ensure};
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

const SECONDS_ALLOWED: &str = "120";
const SECONDS_FOR_AN_EMULATOR: &str = "900";
const FARRO: &str = env!("CARGO_BIN_EXE_farro");
const STORE: &str = env!("CARGO_TARGET_TMPDIR");

pub type Test = fn(&Sandbox) -> Result<()>;

pub struct Sandbox(tempfile::TempDir);

pub struct Outcome {
    /// As a shell reports it: 128 plus the number of a fatal signal.
    pub status: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Sandbox {
    pub fn new() -> Result<Sandbox> {
        Ok(Sandbox(tempfile::tempdir()?))
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap_or(Path::new("")))?;
        Ok(std::fs::write(path, text)?)
    }

    pub fn read(&self, name: &str) -> Result<String> {
        read_text(&self.path(name))
    }

    /// The names in the folder, sorted.
    pub fn listing(&self) -> Vec<String> {
        crate::entries(self.0.path()).iter().filter_map(|path| Some(path.file_name()?.display().to_string())).collect()
    }

    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        self.command_within(SECONDS_ALLOWED, program)
    }

    pub fn emulator(&self, program: &str) -> Command {
        self.command_within(SECONDS_FOR_AN_EMULATOR, program)
    }

    fn command_within(&self, seconds: &str, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new("timeout");
        command.args(["--verbose", seconds]).arg(program).current_dir(self.0.path()).stdin(Stdio::null());
        command.env("XDG_CACHE_HOME", STORE).env_remove("RUST_BACKTRACE");
        command
    }

    /// Builds the runtime that `flags` need, which takes longer than any test is allowed.
    pub fn prepare_runtime(flags: &[&str]) -> Result<()> {
        let mut farro = Command::new(FARRO);
        farro.envs(
            std::env::var_os("FARRO_TEST_RUSTC").filter(|_| !flags.contains(&"--cluster")).map(|it| ("RUSTC", it)),
        );
        succeed(farro.env("XDG_CACHE_HOME", STORE).args(flags).arg("--print-runtime")).map(drop)
    }

    pub fn farro(&self) -> Command {
        let mut command = self.command(FARRO);
        command.arg("--verify-ir");
        command
    }

    /// Runs a shell script, in which `farro` is the compiler under test, until a command fails.
    pub fn shell(&self, script: &str) -> Result<Outcome> {
        let script = format!("farro() {{ \"$FARRO\" \"$@\"; }}\n{script}");
        Outcome::of(self.command("sh").args(["-ec", &script]).env("FARRO", FARRO))
    }

    pub fn prints(&self, script: &str, expected: &str) -> Result<()> {
        same_text(expected, &self.shell(script)?.with_status(0)?.stdout)
    }

    /// The command fails with `message`, and leaves the folder's listing as it was.
    pub fn refuses(&self, script: &str, message: &str) -> Result<()> {
        let before = self.listing();
        self.shell(script)?.with_status(1)?.saying(message)?;
        ensure!(self.listing() == before, "`{script}` left {:?}", self.listing());
        Ok(())
    }

    pub fn write_all(&self, files: &[(&str, &str)]) -> Result<()> {
        files.iter().try_for_each(|(name, text)| self.write(name, text))
    }
}

pub fn read_text(path: &Path) -> Result<String> {
    let bytes = std::fs::read(path).map_err(|error| anyhow::anyhow!("cannot read {}: {error}", path.display()))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

impl Outcome {
    pub fn of(command: &mut Command) -> Result<Outcome> {
        use std::os::unix::process::ExitStatusExt;
        let output = command.output()?;
        Ok(Outcome {
            status: output.status.code().unwrap_or_else(|| 128 + output.status.signal().unwrap_or(0)),
            stdout: String::from_utf8_lossy(&output.stdout).into_owned(),
            stderr: String::from_utf8_lossy(&output.stderr).into_owned(),
        })
    }

    pub fn with_status(self, expected: i32) -> Result<Outcome> {
        ensure!(self.status == expected, "exit status {} instead of {expected}\n{}", self.status, self.stderr);
        Ok(self)
    }

    pub fn saying(self, part: &str) -> Result<Outcome> {
        ensure!(self.stderr.contains(part), "standard error lacks `{part}`:\n{}", self.stderr);
        Ok(self)
    }
}

pub fn succeed(command: &mut Command) -> Result<Outcome> {
    Outcome::of(command)?.with_status(0)
}

/// Points to the first line that differs.
pub fn same_text(expected: &str, actual: &str) -> Result<()> {
    let (mut expected, mut actual) = (expected.split_inclusive('\n'), actual.split_inclusive('\n'));
    for line in 1.. {
        match (expected.next(), actual.next()) {
            (None, None) => break,
            (expected, actual) => ensure!(
                expected == actual,
                "line {line} differs\nexpected: {:?}\n  actual: {:?}",
                expected.unwrap_or_default(),
                actual.unwrap_or_default()
            ),
        }
    }
    Ok(())
}
