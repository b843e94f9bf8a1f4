//! Tests whose expectations stand on the lines that earn them, as `!~ heading: part of the text`.

use crate::programs::Case;
use crate::sandbox::{Outcome, Sandbox, read_text, succeed};
use anyhow::{Result, ensure};
use serde_json::Value;
use std::path::Path;

pub struct Annotation<'a> {
    pub line: u64,
    heading: &'a str,
    part: &'a str,
}

impl Annotation<'_> {
    pub fn text(&self) -> String {
        if self.part.is_empty() { self.heading.to_owned() } else { format!("{}: {}", self.heading, self.part) }
    }
}

pub fn annotations(text: &str) -> Result<Vec<Annotation<'_>>> {
    let mut found = Vec::new();
    for (line, text) in (1..).zip(text.lines()) {
        for note in text.split("!~").skip(1) {
            let (heading, part) = note.split_once(':').unwrap_or((note, ""));
            found.push(Annotation { line, heading: heading.trim(), part: part.trim() });
        }
    }
    ensure!(!found.is_empty(), "the file has no `!~` line");
    Ok(found)
}

/// An unexpected error fails like a missing one. Warnings are checked where they are expected.
pub fn check_errors(path: &Path) -> Result<()> {
    let (case, sandbox) = (Case::read(path)?, Sandbox::new()?);
    let expected = annotations(&case.text)?;
    let fails = expected.iter().any(|annotation| annotation.heading == "error");
    let outcome =
        Outcome::of(sandbox.farro().args(["-fmax-errors=0", "-c", "-o", "out.o"]).args(case.flags()).arg(path))?
            .with_status(fails.into())?;
    ensure!(sandbox.path("out.o").exists() != fails, "an object must be written exactly when there is no error");

    // Each report runs from its `file:line:column: severity: ` to the next.
    let prefix = format!("\n{}:", path.display());
    let stderr = format!("\n{}", outcome.stderr);
    let reports: Vec<_> = stderr.split(&prefix).skip(1).filter_map(parse_report).collect();
    let matches = |annotation: &Annotation, (line, severity, text): &(u64, &str, String)| {
        annotation.line == *line && annotation.heading == *severity && text.contains(annotation.part)
    };
    let missing = expected.iter().filter(|annotation| !reports.iter().any(|report| matches(annotation, report)));
    let unexpected =
        reports.iter().filter(|report| report.1 == "error" && !expected.iter().any(|a| matches(a, report)));
    let problems: String = missing
        .map(|annotation| format!("line {}: missing {}: {}\n", annotation.line, annotation.heading, annotation.part))
        .chain(unexpected.map(|(line, ..)| format!("line {line}: unexpected error\n")))
        .collect();
    ensure!(problems.is_empty(), "{problems}{stderr}");
    Ok(())
}

/// The line, the severity, and the text without the quoted source, which holds the annotation itself.
fn parse_report(report: &str) -> Option<(u64, &str, String)> {
    let (place, rest) = report.split_once(": ")?;
    let (severity, text) = rest.split_once(": ")?;
    let is_source = |line: &str| line.split_once(" |").is_some_and(|(number, _)| number.trim().parse::<u64>().is_ok());
    let text = text.lines().filter(|line| !is_source(line)).collect();
    Some((place.split_once(':')?.0.parse().ok()?, severity, text))
}

/// A heading lists verdicts that the loop must have, or with `not` must lack. `serial` alone also rules out threads
/// and vectors. The program must then print its `.out` file.
pub fn check_remarks(path: &Path) -> Result<()> {
    let (case, sandbox) = (Case::read(path)?, Sandbox::new()?);
    // A fixed processor gives the same remarks on every host.
    let explained = case.build(&sandbox, &["--explain=json", "-march=x86-64-v3"])?.stdout;
    compare_remarks(&case.text, &explained)?;
    case.run_serial_and_parallel(&sandbox.path("program"))
}

/// Each DO statement must have an expectation, and each loop and array statement a reason.
pub fn check_workload_remarks(workload: &farro_bench::Workload) -> Result<()> {
    let (text, sandbox) = (read_text(&workload.source)?, Sandbox::new()?);
    let flags = ["--explain=json", "-march=x86-64-v3", "--emit=high", "-o", "/dev/null"];
    let explained = succeed(sandbox.farro().args(flags).arg(&workload.source))?.stdout;
    ensure!(!explained.contains(r#""reason":"""#), "a verdict has no reason:\n{explained}");
    let is_loop = |line: &&str| line.trim_start().to_lowercase().starts_with("do ");
    let bare: Vec<_> = text.lines().filter(is_loop).filter(|line| !line.contains("!~")).collect();
    ensure!(bare.is_empty(), "these loops have no expectation: {bare:?}");
    compare_remarks(&text, &explained)
}

fn compare_remarks(text: &str, explained: &str) -> Result<()> {
    let reports: Vec<Value> = explained.lines().map(serde_json::from_str).collect::<Result<_, _>>()?;
    let mut problems = String::new();
    for annotation in annotations(text)? {
        let on_line: Vec<_> = reports.iter().filter(|report| report["line"] == annotation.line).collect();
        if !on_line.iter().any(|report| remark_matches(&annotation, report)) {
            let found: Vec<_> =
                on_line.iter().map(|report| format!("{} {}", report["verdicts"], report["reason"])).collect();
            let Annotation { line, heading, part } = annotation;
            problems += &format!("line {line}: expected {heading}: {part}\n  found {}\n", found.join(", "));
        }
    }
    ensure!(problems.is_empty(), "{problems}");
    Ok(())
}

fn remark_matches(annotation: &Annotation, report: &Value) -> bool {
    let has = |verdict: &str| report["verdicts"].as_array().is_some_and(|all| all.iter().any(|one| one == verdict));
    let heading =
        if annotation.heading == "serial" { "serial, not threaded, not vectorized" } else { annotation.heading };
    heading
        .split(',')
        .map(str::trim)
        .all(|wanted| wanted.strip_prefix("not ").map_or(has(wanted), |verdict| !has(verdict)))
        && ["reason", "advice"]
            .iter()
            .any(|key| report[key].as_str().is_some_and(|text| text.contains(annotation.part)))
}
