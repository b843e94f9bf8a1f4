//! Where a span starts, as a person counts it.

use farro_source::{Position, SourceMap, Span};
use serde::Serialize;
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Place {
    pub file: String,
    line: u32,
    /// In characters, not bytes.
    column: usize,
}

impl Place {
    /// `None` for generated code.
    pub fn of(span: Span, sources: &SourceMap) -> Option<Place> {
        if span.is_generated() {
            return None;
        }
        let file = sources.file(span.file);
        let before = &file.text[file.offset(Position { column: 1, ..span.start })..file.offset(span.start)];
        Some(Place { file: file.path.display().to_string(), line: span.start.line, column: before.chars().count() + 1 })
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}:{}:{}", self.file, self.line, self.column)
    }
}

/// A span within one line of the first file.
#[cfg(test)]
pub fn span(line: u32, columns: std::ops::Range<u32>) -> Span {
    let at = |column| Position { line, column };
    Span { file: farro_source::FileId(0), start: at(columns.start), end: at(columns.end) }
}
