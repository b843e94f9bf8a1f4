//! `--explain`: one line for each loop, saying what became of it and why.

use crate::place::Place;
use crate::program::Program;
use crate::times::Times;
use farro_source::{Price, Remark, SourceMap, Span, Verdict};
use itertools::Itertools;
use serde::Serialize;
use std::collections::HashSet;
use std::fmt;

/// All the remarks about one loop. `Display` gives the line for a terminal.
#[derive(Debug, Serialize)]
pub struct LoopReport {
    #[serde(skip)]
    pub span: Span,
    #[serde(flatten)]
    place: Place,
    /// The first of `verdicts`.
    verdict: &'static str,
    pub verdicts: Vec<&'static str>,
    pub reason: String,
    /// For a blocked loop, the smallest change that would free it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub advice: Option<String>,
    /// The one or two references that block it, the write first.
    #[serde(skip)]
    pub conflict: Vec<Span>,
    #[serde(rename = "conflict", skip_serializing_if = "Vec::is_empty")]
    conflict_places: Vec<Place>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub candidates: Vec<Price>,
    /// By the clock, with all that it holds and calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
}

impl LoopReport {
    /// One line, with no newline.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a report holds only strings and numbers")
    }

    pub fn is_task(&self) -> bool {
        self.verdicts.contains(&Verdict::Task.name())
    }
}

impl fmt::Display for LoopReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: ", self.place)?;
        self.seconds.iter().try_for_each(|seconds| write!(f, "{seconds:.3} s: "))?;
        write!(f, "{}", self.verdicts.join(", "))?;
        if !self.reason.is_empty() {
            write!(f, ": {}", self.reason)?;
        }
        let price = |it: &Price| format!("{} {}{}", it.plan, it.cycles, if it.kept { " (kept)" } else { "" });
        if !self.candidates.is_empty() {
            write!(f, " [cycles: {}]", self.candidates.iter().map(price).join(", "))?;
        }
        self.advice.iter().try_for_each(|advice| write!(f, " [advice: {advice}]"))
    }
}

/// A report for each loop and array statement: the slowest first if there are times, and else in source order.
pub fn explain(program: &Program, times: Option<&Times>) -> Vec<LoopReport> {
    let sources = &program.sources;
    let mut reports = merge_remarks(&[&program.remarks[..], &absorbed(program)].concat(), sources);
    let advice = program.advice.iter().sorted().into_group_map_by(|advice| (advice.span.file, advice.span.start));
    let time = |report: &LoopReport| times?.statements.get(&program.statement_of(report.span)?);
    let speculative: HashSet<_> = program.remarks.iter().filter(|it| it.is_speculative).map(|it| it.span).collect();
    for report in &mut reports {
        let is_parallel = |verdict| matches!(verdict, "threaded" | "vectorized" | "distributed");
        let is_serial = report.verdicts.contains(&"serial") && !report.verdicts.iter().copied().any(is_parallel);
        let is_blocked = is_serial || speculative.contains(&report.span);
        if let Some([advice, ..]) =
            advice.get(&(report.span.file, report.span.start)).filter(|_| is_blocked).map(|it| &it[..])
        {
            let own = program.remarks.iter().filter(|it| it.span == report.span && it.verdict == Verdict::Serial);
            let quotes = own.map(|remark| &remark.quotes).find(|quotes| !quotes.is_empty()).unwrap_or(&advice.quotes);
            report.conflict = quotes.iter().copied().filter(|span| !span.is_generated()).take(2).collect();
            report.conflict_places = report.conflict.iter().filter_map(|&span| Place::of(span, sources)).collect();
            report.advice = Some(fill_in(advice, sources));
        }
        report.seconds = times
            .filter(|times| times.profile.seconds > 0.0)
            .map(|_| (time(report).map_or(0.0, |time| time.seconds()) * 1e3).round() / 1e3);
    }
    reports.sort_by_key(|report| time(report).map(|time| time.depth));
    reports.sort_by(|a, b| b.seconds.unwrap_or_default().total_cmp(&a.seconds.unwrap_or_default()));
    reports
}

/// Remarks for the loops that a pass replaced together with a loop around them, or that became no loop at all.
fn absorbed(program: &Program) -> Vec<Remark> {
    let explained: HashSet<_> = program.remarks.iter().filter_map(|remark| program.statement_of(remark.span)).collect();
    let all = (0..program.procedures.len()).flat_map(|procedure| program.statements(procedure));
    let remark = |id| match program.enclosing(id).find(|around| explained.contains(around)) {
        Some(around) => Remark {
            quotes: vec![program[around].span],
            ..Remark::new(program[id].span, Verdict::Removed, "its work is done in the new form of the loop on {@0}")
        },
        None => Remark::new(program[id].span, Verdict::Removed, "its work is done elsewhere, or needs no loop"),
    };
    all.filter(|id| program[*id].is_loop && !explained.contains(id)).map(remark).collect()
}

/// Reports in source order. Copies of a loop, made by inlining or versioning, count as that one loop.
pub fn merge_remarks(remarks: &[Remark], sources: &SourceMap) -> Vec<LoopReport> {
    let start = |remark: &Remark| (remark.span.file, remark.span.start);
    let mut remarks: Vec<&Remark> = remarks.iter().collect();
    remarks.sort_by_key(|remark| (start(remark), remark.verdict));
    remarks.chunk_by(|a, b| start(a) == start(b)).filter_map(|remarks| merge(remarks, sources)).collect()
}

fn merge(remarks: &[&Remark], sources: &SourceMap) -> Option<LoopReport> {
    let (span, place) = (remarks[0].span, Place::of(remarks[0].span, sources)?);
    // The other dimensions of an array statement, and the versions kept for rare cases, would only muddle the verdict.
    let is_parallel = remarks.iter().any(|remark| matches!(remark.verdict, Verdict::Threaded | Verdict::Vectorized));
    let remarks: Vec<_> = remarks.iter().filter(|remark| !is_parallel || remark.verdict != Verdict::Serial).collect();
    let verdicts = remarks.iter().map(|remark| remark.verdict.name()).dedup().collect_vec();
    let texts = remarks.iter().map(|remark| fill_in(remark, sources)).collect_vec();
    let reason = texts.iter().flat_map(|text| text.split("; ")).filter(|it| !it.is_empty()).unique().join("; ");
    let candidates = remarks.iter().map(|remark| &remark.prices).find(|it| !it.is_empty()).cloned().unwrap_or_default();
    let (advice, conflict, conflict_places, seconds) = Default::default();
    Some(LoopReport {
        span,
        place,
        verdict: verdicts[0],
        verdicts,
        reason,
        advice,
        conflict,
        conflict_places,
        candidates,
        seconds,
    })
}

/// Replaces each `{n}`, `{@n}` and `{#n}` in one pass, so braces in the quoted source stay text.
fn fill_in(remark: &Remark, sources: &SourceMap) -> String {
    let mut parts = remark.reason.split('{');
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let number = |n: &str| n.trim_start_matches(['@', '#']).parse::<usize>().ok();
        match part.split_once('}').and_then(|(n, rest)| Some((remark.quotes.get(number(n)?)?, rest))) {
            Some((&span, rest)) if part.starts_with('@') => text.extend([&line(span, remark.span, sources), rest]),
            Some((&span, rest)) if part.starts_with('#') => text.extend([&name(span, sources), rest]),
            Some((&span, rest)) => text.extend([&quote(span, sources), rest]),
            None => text.extend(["{", part]),
        }
    }
    text
}

/// Where `span` lies, as seen from `remark`.
fn line(span: Span, remark: Span, sources: &SourceMap) -> String {
    match Place::of(span, sources).filter(|_| span.file != remark.file) {
        Some(place) => format!("line {} of {}", span.start.line, place.file),
        None => format!("line {}", span.start.line),
    }
}

/// The name that a reference starts with.
fn name(span: Span, sources: &SourceMap) -> String {
    quote(span, sources).split(['(', '=']).next().unwrap_or_default().trim().to_owned()
}

/// The source text, cut at the end of its first line.
fn quote(span: Span, sources: &SourceMap) -> String {
    if span.is_generated() {
        return "a value made by the compiler".to_owned();
    }
    let text = sources.text(span).trim();
    match text.split_once('\n') {
        Some((first, _)) => format!("{} ...", first.trim_end().trim_end_matches('&').trim_end()),
        None => text.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::place::span;

    fn reports() -> Vec<LoopReport> {
        let mut sources = SourceMap::default();
        sources.add("a \"b\".f90".into(), "do j = 1, n\n do i = 2, n\n  a(i) = f('{1}')\n".to_owned());
        let quotes = vec![span(3, 10..18), span(3, 3..7)];
        let remarks = [
            Remark { quotes, ..Remark::new(span(2, 2..13), Verdict::Serial, "{0} may read {1}") },
            Remark::new(span(1, 1..12), Verdict::Vectorized, "4 lanes"),
            Remark::new(span(1, 1..12), Verdict::Threaded, "independent"),
            Remark::new(span(1, 1..12), Verdict::Vectorized, "4 lanes"),
            Remark::new(Span::default(), Verdict::Vectorized, "generated"),
        ];
        merge_remarks(&remarks, &sources)
    }

    #[test]
    fn each_loop_gets_one_line_in_source_order() {
        assert_eq!(
            reports().iter().map(LoopReport::to_string).collect::<Vec<_>>(),
            [
                "a \"b\".f90:1:1: threaded, vectorized: independent; 4 lanes",
                "a \"b\".f90:2:2: serial: f('{1}') may read a(i)"
            ]
        );
    }

    #[test]
    fn json_has_the_documented_fields() {
        assert_eq!(
            reports()[0].to_json(),
            concat!(
                r#"{"file":"a \"b\".f90","line":1,"column":1,"verdict":"threaded","#,
                r#""verdicts":["threaded","vectorized"],"reason":"independent; 4 lanes"}"#
            )
        );
    }
}
