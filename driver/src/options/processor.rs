//! From `--target=` and `-march=` to a machine description.

use anyhow::{Context, Result, ensure};
use farro_targets::{Arch, Machine};
use std::path::{Path, PathBuf};

#[derive(Default)]
pub struct Request {
    pub arch: Option<Arch>,
    pub name: Option<String>,
}

impl Request {
    /// Arm builds name their core with `-mcpu=`. Any other name only tunes, and is ignored.
    pub fn tune_for(&mut self, name: &str) {
        if Machine::named(without_extensions(name)).is_some_and(|machine| machine.arch == Arch::Aarch64) {
            self.name = Some(name.into());
        }
    }

    pub fn machine(&self) -> Result<&'static Machine> {
        let Some(name) = &self.name else { return Ok(default_machine(self.arch.unwrap_or(Arch::HOST))) };
        let machine = machine_named(name).with_context(|| format!("-march={name}"))?;
        let arch = self.arch.unwrap_or(machine.arch);
        ensure!(arch == machine.arch, "-march={name} is not an {} processor", arch.name());
        Ok(machine)
    }
}

fn host_level() -> u8 {
    farro_rt::threads::processor_level() as u8
}

/// On x86-64 that is x86-64-v3, or less if this host has less.
pub fn default_machine(arch: Arch) -> &'static Machine {
    Machine::for_level(match arch {
        Arch::Aarch64 => 0,
        Arch::X86_64 if arch == Arch::HOST => host_level().min(3),
        Arch::X86_64 => 3,
    })
}

/// Where users keep the descriptions that they name without a path.
fn user_folder() -> Option<PathBuf> {
    Some(crate::store::xdg_folder("XDG_CONFIG_HOME", ".config")?.join("targets"))
}

/// Arm's names may list extensions, which farro does not use.
fn without_extensions(name: &str) -> &str {
    name.split('+').next().unwrap_or(name)
}

fn machine_named(name: &str) -> Result<&'static Machine> {
    if name.ends_with(".toml") {
        return read(Path::new(name));
    }
    let name = without_extensions(name);
    match user_folder().map(|folder| folder.join(format!("{name}.toml"))).filter(|path| path.exists()) {
        Some(path) => read(&path).with_context(|| path.display().to_string()),
        None if name == "native" => Ok(Machine::for_level(host_level())),
        None => Machine::named(name).context("unknown processor; try native, or see farro --list-machines"),
    }
}

fn read(path: &Path) -> Result<&'static Machine> {
    let text = std::fs::read_to_string(path).context("cannot read it")?;
    Ok(Box::leak(Box::new(Machine::from_toml(&text)?)))
}

pub fn list_machines() -> String {
    let built_in = Machine::built_in().iter().map(|machine| (machine.name.clone(), machine.aliases.join(" ")));
    let files = user_folder().and_then(|folder| folder.read_dir().ok()).into_iter().flatten().flatten();
    let files = files.map(|entry| entry.path()).filter(|path| path.extension().is_some_and(|it| it == "toml"));
    let own =
        files.map(|path| (path.file_stem().unwrap_or_default().display().to_string(), path.display().to_string()));
    built_in.chain(own).map(|(name, more)| format!("{name:<12} {more}\n")).collect()
}
