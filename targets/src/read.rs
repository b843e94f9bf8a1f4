//! Reads a machine description from TOML, and checks that the compiler can plan with it.

use crate::{Arch, Kernels, Machine};
use toml::{Table, Value};

/// Says what is wrong, and names the key.
#[derive(Debug)]
pub struct BadDescription(String);

impl std::fmt::Display for BadDescription {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(self.0.trim_end())
    }
}

impl std::error::Error for BadDescription {}

pub fn machine(text: &str, known: &[Machine]) -> Result<Machine, BadDescription> {
    let mut own: Table = text.parse().map_err(|error| BadDescription(format!("{error}")))?;
    let mut table = Table::new();
    if let Some(like) = own.remove("like") {
        let model = known.iter().find(|machine| like.as_str().is_some_and(|name| machine.answers_to(name)));
        let model = model.ok_or_else(|| BadDescription(format!("`like` is {like}, which is no built-in machine")))?;
        table = Table::try_from(model).expect("a description is a table");
        table.remove("name");
    }
    table.insert("aliases".into(), Value::Array(Vec::new()));
    overlay(&mut table, own);
    let machine = table.try_into().map_err(|error| BadDescription(format!("{error}").trim_end().replace('\n', " ")))?;
    check(&machine).map(|()| machine)
}

fn overlay(base: &mut Table, changes: Table) {
    for (key, value) in changes {
        match (base.get_mut(&key), value) {
            (Some(Value::Table(base)), Value::Table(changes)) => overlay(base, changes),
            (_, value) => _ = base.insert(key, value),
        }
    }
}

fn check(machine: &Machine) -> Result<(), BadDescription> {
    let Machine { level, kernels, registers, caches, costs, .. } = machine;
    let is_x86 = machine.arch == Arch::X86_64;
    let (lowest, highest) = if is_x86 { (1.0, 4.0) } else { (0.0, 0.0) };
    let ranges = [
        ("level", f64::from(*level), lowest, highest),
        ("gigahertz", machine.gigahertz, 0.01, 100.0),
        ("registers.general", registers.general.into(), 8.0, 64.0),
        ("registers.vector", registers.vector.into(), 8.0, 64.0),
        ("caches.first_kib", caches.first_kib.into(), 4.0, 4096.0),
        ("caches.second_kib", caches.second_kib.into(), 64.0, 1048576.0),
        ("costs.lanes", costs.lanes, 1.0, 64.0),
        ("costs.operation", costs.operation, 0.01, 1e4),
        ("costs.load", costs.load, 0.01, 1e4),
        ("costs.store", costs.store, 0.01, 1e4),
        ("costs.divide", costs.divide, 0.01, 1e4),
        ("costs.math_function", costs.math_function, 0.01, 1e5),
        ("costs.branch", costs.branch, 0.01, 1e4),
        ("costs.call", costs.call, 0.01, 1e4),
        ("costs.latency", costs.latency, 0.01, 1e4),
        ("costs.memory_byte", costs.memory_byte, 0.0, 1e4),
        ("costs.parallel_region", costs.parallel_region, 100.0, 1e9),
        ("costs.message", costs.message, 1.0, 1e9),
        ("costs.message_byte", costs.message_byte, 0.0, 1e4),
    ];
    if let Some((key, value, least, most)) =
        ranges.iter().find(|(_, value, least, most)| !(least..=most).contains(&value))
    {
        return Err(BadDescription(format!("`{key}` is {value}, but must lie between {least} and {most}")));
    }
    let least_level = |kernels: &Kernels| match kernels {
        Kernels::Sse2 => 1,
        Kernels::Avx2 => 3,
        Kernels::Avx512 => 4,
    };
    let rules = [
        (!is_x86 || *level >= 3 || !machine.fused_multiply_add, "`fused_multiply_add` needs level 3 or 4"),
        (is_x86 || kernels.is_empty(), "`kernels` must be empty on AArch64"),
        (kernels.is_sorted_by(|a, b| a < b), "`kernels` must run from the narrowest to the widest"),
        (
            kernels.first().is_none_or(|it| least_level(it) <= *level),
            "`kernels` must start with one that `level` can run",
        ),
    ];
    rules.iter().find(|(holds, _)| !holds).map_or(Ok(()), |(_, rule)| Err(BadDescription((*rule).into())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_description_inherits_the_keys_that_it_lacks() {
        let machine = Machine::from_toml("\u{feff}name = 'mine'\r\nlike = 'znver4'\r\n[costs]\r\nload = 2").unwrap();
        let model = Machine::named("zen4").unwrap();
        assert_eq!((machine.costs.load, machine.costs.store, machine.level), (2.0, model.costs.store, 4));
        assert!(machine.aliases.is_empty());
    }

    #[test]
    fn each_built_in_machine_reads_back_and_has_its_names_to_itself() {
        for machine in Machine::built_in() {
            assert_eq!(Machine::from_toml(&machine.to_toml()).unwrap(), *machine);
            assert!(machine.aliases.iter().all(|alias| Machine::named(alias) == Some(machine)), "{}", machine.name);
        }
    }

    #[test]
    fn an_error_names_the_key() {
        for (line, key) in [
            ("costs.lod = 1", "unknown field `lod`"),
            ("costs.load = 'slow'", "`costs.load`"),
            ("costs.load = nan", "`costs.load`"),
            ("caches.first_kib = -1", "`caches.first_kib`"),
            ("costs.parallel_region = 0", "`costs.parallel_region`"),
            ("level = 2", "`fused_multiply_add`"),
            ("kernels = ['avx512']", "`kernels`"),
            ("kernels = ['neon']", "`kernels`"),
            ("arch = 'aarch64'", "`level`"),
        ] {
            let error = Machine::from_toml(&format!("name = 'x'\nlike = 'x86-64-v3'\n{line}")).unwrap_err().to_string();
            assert!(error.contains(key), "{line}: {error}");
        }
        assert!(Machine::from_toml("name = 'x'").unwrap_err().to_string().contains("missing field `arch`"));
        assert!(Machine::from_toml("like = 'z80'").unwrap_err().to_string().contains("`like`"));
    }
}
