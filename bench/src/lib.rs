//! Workloads: speed programs with their inputs and right answers.
//!
//! A folder holds `NAME.f90` (or any other Fortran extension), with `NAME.in` and `NAME.out` for the large size and
//! `NAME.small.in` and `NAME.small.out` for the small one. OpenMP lines in the source are the hand-parallel version.

use anyhow::{Context, Result, ensure};
use std::fs;
use std::path::{Path, PathBuf};

/// A program must print the same digits at each of these.
pub const THREAD_COUNTS: [u32; 4] = [1, 2, 3, 7];
const RELATIVE_TOLERANCE: f64 = 1e-8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Size {
    Small,
    Large,
}

pub struct Workload {
    pub name: String,
    pub source: PathBuf,
}

pub fn is_fortran(path: &Path) -> bool {
    path.extension()
        .is_some_and(|found| ["f", "for", "f90", "f95", "f03", "f08"].iter().any(|e| found.eq_ignore_ascii_case(e)))
}

impl Workload {
    /// In order of name.
    pub fn all_in(folder: &Path) -> Result<Vec<Workload>> {
        let mut workloads = Vec::new();
        for entry in folder.canonicalize().and_then(fs::read_dir).with_context(|| cannot_read(folder))? {
            let source = entry?.path();
            if let Some(name) = source.file_stem().filter(|_| is_fortran(&source)) {
                workloads.push(Workload { name: name.display().to_string(), source });
            }
        }
        ensure!(!workloads.is_empty(), "{} holds no Fortran programs", folder.display());
        workloads.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(workloads)
    }

    fn file(&self, size: Size, extension: &str) -> PathBuf {
        self.source.with_extension(if size == Size::Small { format!("small.{extension}") } else { extension.into() })
    }

    /// The program's standard input. One that reads nothing needs no such file.
    pub fn input(&self, size: Size) -> PathBuf {
        self.file(size, "in")
    }

    /// Copies the source into `folder` without its OpenMP and HPF lines.
    pub fn write_serial_source(&self, folder: &Path) -> Result<PathBuf> {
        let text = fs::read(&self.source).with_context(|| cannot_read(&self.source))?;
        let serial: Vec<_> = text.split_inclusive(|&byte| byte == b'\n').filter(|line| !is_directive(line)).collect();
        let path = folder.join(self.source.file_name().unwrap_or_default());
        fs::write(&path, serial.concat())?;
        Ok(path)
    }

    /// Fails unless `output` is the right answer.
    pub fn check(&self, size: Size, output: &str) -> Result<()> {
        let path = self.file(size, "out");
        same_answer(&String::from_utf8_lossy(&fs::read(&path).with_context(|| cannot_read(&path))?), output)
    }
}

fn cannot_read(path: &Path) -> String {
    format!("cannot read {}", path.display())
}

fn is_directive(line: &[u8]) -> bool {
    let starts = |line: &[u8], sentinel: &[u8]| line.get(..5).is_some_and(|start| start.eq_ignore_ascii_case(sentinel));
    let has = |name: &[u8]| {
        let [free, c, star] = [b"!", b"c", b"*"].map(|mark| [mark, name].concat());
        starts(line.trim_ascii_start(), &free) || starts(line, &c) || starts(line, &star)
    };
    has(b"$omp") || has(b"hpf$")
}

/// Real numbers agree within the tolerance. Integers and other words agree exactly.
fn same_answer(expected: &str, actual: &str) -> Result<()> {
    let real = |word: &str| word.contains('.').then(|| word.replace(['D', 'd'], "e").parse::<f64>().ok())?;
    let mut words = actual.split_whitespace();
    for right in expected.split_whitespace() {
        let word = words.next().with_context(|| format!("wrong answer: the output ends before `{right}`"))?;
        let close = real(right).zip(real(word)).is_some_and(|(r, w)| (r - w).abs() <= RELATIVE_TOLERANCE * r.abs());
        ensure!(word == right || close, "wrong answer: `{word}` instead of `{right}`");
    }
    ensure!(words.next().is_none(), "wrong answer: the output is too long");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_reals_get_a_tolerance() {
        let expected = "sum 1.0000000000D+03\r\ncount 4000000000\r\n";
        assert!(same_answer(expected, "sum  1.000000001E+03\ncount 4000000000\n").is_ok());
        for wrong in ["sum 1.0000001E+03 count 4000000000", "sum NaN count 4000000000", "sum 1000. count 4000000001"] {
            assert!(same_answer(expected, wrong).is_err(), "{wrong}");
        }
        assert!(same_answer("a b", "a").is_err() && same_answer("a", "a b").is_err());
    }

    #[test]
    fn directives_are_found_in_both_source_forms() {
        let lines = ["  !$OMP parallel", "C$OMP& private(i)", "! $omp", "x = 1 !$omp", ""];
        assert_eq!(lines.map(|line| is_directive(line.as_bytes())), [true, true, false, false, false]);
    }
}
