//! The steps of a compilation, so that an internal error can say where it happened and `-ftime-report` what took the time.

use crate::Span;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

/// A phase or pass at work on one procedure or file, until it is dropped.
pub struct Step {
    phase: &'static str,
    pass: &'static str,
    subject: String,
    span: Span,
    start: Instant,
    /// Set by a pass that changed its procedure.
    pub has_changed: bool,
}

#[derive(Default)]
struct Total {
    time: Duration,
    runs: u64,
    changes: u64,
}

/// By phase and pass. Set only when a report is wanted.
static TOTALS: OnceLock<Mutex<BTreeMap<(&str, &str), Total>>> = OnceLock::new();

impl Step {
    pub fn begin(phase: &'static str, pass: &'static str, subject: impl ToString, span: Span) -> Step {
        Step { phase, pass, subject: subject.to_string(), span, start: Instant::now(), has_changed: false }
    }

    fn note(&self) -> String {
        let Step { phase, pass, subject, span, .. } = self;
        let line =
            if span.is_generated() { String::new() } else { format!(", which starts on line {}", span.start.line) };
        format!("note: in {phase}/{pass}, on `{subject}`{line}")
    }
}

impl Drop for Step {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.note());
        } else if let Some(Ok(mut totals)) = TOTALS.get().map(Mutex::lock) {
            let total = totals.entry((self.phase, self.pass)).or_default();
            total.time += self.start.elapsed();
            total.runs += 1;
            total.changes += u64::from(self.has_changed);
        }
    }
}

/// The statement in hand, until it is dropped. Only the innermost is blamed.
pub struct Statement(pub Span);

impl Drop for Statement {
    fn drop(&mut self) {
        thread_local!(static IS_BLAMED: Cell<bool> = const { Cell::new(false) });
        if std::thread::panicking() && !IS_BLAMED.replace(true) {
            eprintln!("note: at the statement on line {}", self.0.start.line);
        }
    }
}

pub fn start_timing() {
    TOTALS.get_or_init(Mutex::default);
}

/// A table of the steps since `start_timing`, slowest first.
pub fn time_report() -> Option<String> {
    let totals = TOTALS.get()?.lock().ok()?;
    let mut rows: Vec<_> = totals.iter().collect();
    rows.sort_by_key(|(_, total)| std::cmp::Reverse(total.time));
    let row = |((phase, pass), Total { time, runs, changes }): (&(&str, &str), &Total)| {
        format!("{:9.3} {runs:8} {changes:8}  {phase}/{pass}\n", time.as_secs_f64())
    };
    Some(format!("  seconds     runs  changes  step\n{}", rows.into_iter().map(row).collect::<String>()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fault_names_the_pass_procedure_and_line() {
        let span = Span { start: crate::Position { line: 7, column: 1 }, ..Span::default() };
        assert_eq!(
            Step::begin("high", "fuse", "solve", span).note(),
            "note: in high/fuse, on `solve`, which starts on line 7"
        );
    }
}
