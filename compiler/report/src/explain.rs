//! `--explain`: one line for each loop, saying what became of it and why.

use crate::place::Place;
use farro_source::{Price, Remark, SourceMap, Span, Verdict};
use serde::Serialize;
use std::fmt;

/// All the remarks about one loop. `Display` gives the line for a terminal.
#[derive(Debug, Serialize)]
pub struct LoopReport {
    #[serde(flatten)]
    place: Place,
    /// The first of `verdicts`.
    verdict: &'static str,
    verdicts: Vec<&'static str>,
    pub reason: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    candidates: Vec<Price>,
}

impl LoopReport {
    /// One line, with no newline.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a report holds only strings and numbers")
    }
}

impl fmt::Display for LoopReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.verdicts.join(", "))?;
        if !self.reason.is_empty() {
            write!(f, ": {}", self.reason)?;
        }
        let price = |it: &Price| format!("{} {}{}", it.plan, it.cycles, if it.kept { " (kept)" } else { "" });
        let prices: Vec<_> = self.candidates.iter().map(price).collect();
        if prices.is_empty() { Ok(()) } else { write!(f, " [cycles: {}]", prices.join(", ")) }
    }
}

/// Reports in source order. Copies of a loop, made by inlining or versioning, count as that one loop.
pub fn merge_remarks(remarks: &[Remark], sources: &SourceMap) -> Vec<LoopReport> {
    let start = |remark: &Remark| (remark.span.file, remark.span.start);
    let mut remarks: Vec<&Remark> = remarks.iter().collect();
    remarks.sort_by_key(|remark| (start(remark), remark.verdict));
    remarks.chunk_by(|a, b| start(a) == start(b)).filter_map(|remarks| merge(remarks, sources)).collect()
}

fn merge(remarks: &[&Remark], sources: &SourceMap) -> Option<LoopReport> {
    let place = Place::of(remarks[0].span, sources)?;
    // The other dimensions of an array statement, and the versions kept for rare cases, would only muddle the verdict.
    let is_parallel = remarks.iter().any(|remark| matches!(remark.verdict, Verdict::Threaded | Verdict::Vectorized));
    let remarks: Vec<_> = remarks.iter().filter(|remark| !is_parallel || remark.verdict != Verdict::Serial).collect();
    let mut verdicts: Vec<_> = remarks.iter().map(|remark| remark.verdict.name()).collect();
    verdicts.dedup();
    let mut reasons = Vec::new();
    let texts: Vec<String> = remarks.iter().map(|remark| fill_in(remark, sources)).collect();
    for reason in texts.iter().flat_map(|text| text.split("; ")) {
        if !reason.is_empty() && !reasons.contains(&reason) {
            reasons.push(reason);
        }
    }
    let candidates = remarks.iter().map(|remark| &remark.prices).find(|it| !it.is_empty()).cloned().unwrap_or_default();
    Some(LoopReport { place, verdict: verdicts[0], verdicts, reason: reasons.join("; "), candidates })
}

/// Replaces each `{n}` and `{@n}` in one pass, so braces in the quoted source stay text.
fn fill_in(remark: &Remark, sources: &SourceMap) -> String {
    let mut parts = remark.reason.split('{');
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let number = |n: &str| n.trim_start_matches('@').parse::<usize>().ok();
        match part.split_once('}').and_then(|(n, rest)| Some((remark.quotes.get(number(n)?)?, rest))) {
            Some((&span, rest)) if part.starts_with('@') => text.extend([&line(span, remark.span, sources), rest]),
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
