//! Places in source files.

use serde::{Deserialize, Serialize};
use std::path::PathBuf;

/// A file of one [`SourceMap`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct FileId(pub u32);

/// A line and a byte column, both counted from 1.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Position {
    pub line: u32,
    pub column: u32,
}

/// The text from `start` up to `end`, which is excluded. The default span, on line 0, marks generated code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Span {
    pub file: FileId,
    pub start: Position,
    pub end: Position,
}

impl Span {
    pub fn is_generated(self) -> bool {
        self.start.line == 0
    }

    /// The smallest span that covers both, or `self` when they lie in different files.
    pub fn to(self, other: Span) -> Span {
        if self.is_generated() {
            other
        } else if other.is_generated() || other.file != self.file {
            self
        } else {
            Span { file: self.file, start: self.start.min(other.start), end: self.end.max(other.end) }
        }
    }
}

#[derive(Clone, Debug)]
pub struct SourceFile {
    pub path: PathBuf,
    pub text: String,
    line_starts: Vec<usize>,
}

impl SourceFile {
    /// The byte offset of `position`, clamped to a character boundary of the text.
    pub fn offset(&self, position: Position) -> usize {
        let line_start = self.line_starts.get(position.line.saturating_sub(1) as usize);
        let offset = line_start.map_or(self.text.len(), |start| start + position.column.saturating_sub(1) as usize);
        self.text.floor_char_boundary(offset)
    }
}

/// Where each line of `text` lies, without the LF, CRLF or CR that ends it.
pub fn lines(text: &[u8]) -> impl Iterator<Item = std::ops::Range<usize>> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let rest = text.get(next..).filter(|rest| !rest.is_empty())?;
        let length = rest.iter().position(|byte| matches!(byte, b'\n' | b'\r')).unwrap_or(rest.len());
        let line = next..next + length;
        next = line.end + if rest[length..].starts_with(b"\r\n") { 2 } else { 1 };
        Some(line)
    })
}

/// Every file that one compilation read.
#[derive(Clone, Debug, Default)]
pub struct SourceMap {
    files: Vec<SourceFile>,
}

impl SourceMap {
    pub fn add(&mut self, path: PathBuf, text: String) -> FileId {
        let line_starts = lines(text.as_bytes()).map(|line| line.start).collect();
        self.files.push(SourceFile { path, text, line_starts });
        FileId(self.files.len() as u32 - 1)
    }

    pub fn file(&self, id: FileId) -> &SourceFile {
        &self.files[id.0 as usize]
    }

    /// The files in the order of their ids.
    pub fn files(&self) -> &[SourceFile] {
        &self.files
    }

    pub fn text(&self, span: Span) -> &str {
        let file = self.file(span.file);
        file.text.get(file.offset(span.start)..file.offset(span.end)).unwrap_or_default()
    }
}
