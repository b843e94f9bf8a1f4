//! Finds and reads source files, and splits them into lines that remember where they came from.

use crate::Options;
use farro_source::{Diagnostic, FileId, Position, SourceMap, Span};
use rustc_hash::FxHashMap;
use std::borrow::Cow;
use std::path::{Path, PathBuf};

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// Includes nested deeper than this are taken to be a file that includes itself.
const MAX_INCLUDE_DEPTH: usize = 100;

/// One line, without its terminator.
#[derive(Clone)]
pub struct Line<'a> {
    pub text: Cow<'a, [u8]>,
    pub file: FileId,
    pub number: u32,
    /// The source column of each byte, or nothing when no macro has moved any.
    pub columns: Vec<u32>,
}

impl Line<'_> {
    pub fn position(&self, index: usize) -> Position {
        Position { line: self.number, column: self.columns.get(index).copied().unwrap_or(index as u32 + 1) }
    }

    pub fn span(&self, bytes: std::ops::Range<usize>) -> Span {
        Span { file: self.file, start: self.position(bytes.start), end: self.position(bytes.end) }
    }

    pub fn whole(&self) -> Span {
        self.span(self.text.len() - self.text.trim_ascii_start().len()..self.text.len())
    }

    pub fn into_owned(self) -> Line<'static> {
        Line { text: Cow::Owned(self.text.into_owned()), file: self.file, number: self.number, columns: self.columns }
    }
}

pub fn read(path: &Path, wanted_at: Span) -> Result<Vec<u8>, Diagnostic> {
    std::fs::read(path)
        .map_err(|error| Diagnostic::error(wanted_at, format!("cannot read {}: {error}", path.display())))
}

/// The files of one compilation, and the complaints about them so far.
pub struct Files<'a> {
    pub options: &'a Options,
    pub diagnostics: Vec<Diagnostic>,
    main: &'a Path,
    sources: &'a mut SourceMap,
    known: FxHashMap<PathBuf, FileId>,
    /// Set by a runaway include, after which nothing more is included.
    overflowed: bool,
}

impl<'a> Files<'a> {
    pub fn new(main: &'a Path, options: &'a Options, sources: &'a mut SourceMap) -> Self {
        Files { options, diagnostics: Vec::new(), main, sources, known: FxHashMap::default(), overflowed: false }
    }

    pub fn error(&mut self, span: Span, message: impl Into<String>) {
        self.diagnostics.push(Diagnostic::error(span, message));
    }

    pub fn path(&self, file: FileId) -> &Path {
        &self.sources.file(file).path
    }

    pub fn add(&mut self, path: &Path, text: &[u8]) -> FileId {
        *self.known.entry(path.to_owned()).or_insert_with(|| {
            self.sources.add(path.to_owned(), String::from_utf8_lossy(without_mark(text)).into_owned())
        })
    }

    /// Reads the file that a line nested `depth` includes deep asks for. Looks beside the including file, then
    /// beside the main file, then in the `-I` folders.
    pub fn include(&mut self, name: &[u8], at: Span, depth: usize) -> Option<(FileId, Vec<u8>)> {
        let name = &*String::from_utf8_lossy(name);
        if depth >= MAX_INCLUDE_DEPTH && !self.overflowed {
            self.overflowed = true;
            self.error(at, format!("`{name}` includes itself"));
        }
        if self.overflowed {
            return None;
        }
        let beside = [self.path(at.file), self.main].into_iter().filter_map(Path::parent);
        let folders = beside.chain(self.options.include_dirs.iter().map(PathBuf::as_path));
        let found = folders.map(|folder| folder.join(name)).find(|path| path.is_file()).ok_or_else(|| {
            Diagnostic::error(at, format!("cannot find the included file `{name}`"))
                .with_help("name its folder with -I")
        });
        match found.and_then(|path| Ok((read(&path, at)?, path))) {
            Ok((text, path)) => Some((self.add(&path, &text), text)),
            Err(error) => {
                self.diagnostics.push(error);
                None
            }
        }
    }

    /// Splits `text` into lines. Line markers are obeyed and dropped, so that text preprocessed earlier is
    /// reported against its original.
    pub fn lines<'t>(&mut self, file: FileId, text: &'t [u8]) -> Vec<Line<'t>> {
        let text = without_mark(text);
        let mut lines = Vec::new();
        let mut next = (file, 1);
        for (own_number, text) in (1..).zip(farro_source::lines(text).map(|line| &text[line])) {
            if let Some((number, name)) = line_marker(text) {
                let original = name.map_or(Some(next.0), |name| self.original(Path::new(&name)));
                next = original.map_or((file, own_number + 1), |original| (original, number.max(1)));
            } else {
                lines.push(Line { text: Cow::Borrowed(text), file: next.0, number: next.1, columns: Vec::new() });
                next.1 = next.1.saturating_add(1);
            }
        }
        lines
    }

    fn original(&mut self, path: &Path) -> Option<FileId> {
        match self.known.get(path) {
            Some(&file) => Some(file),
            None if path.is_file() => Some(self.add(path, &std::fs::read(path).ok()?)),
            None => None,
        }
    }
}

fn without_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix(BYTE_ORDER_MARK).unwrap_or(text)
}

/// `path` as the contents of a C string; `line_marker` reads it back.
pub fn escape(path: &Path) -> String {
    path.to_string_lossy().replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n")
}

/// Reads `# 12 "name"` or `#line 12 "name"`.
fn line_marker(text: &[u8]) -> Option<(u32, Option<String>)> {
    let text = str::from_utf8(text.strip_prefix(b"#")?).ok()?.trim();
    let text = text.strip_prefix("line").unwrap_or(text).trim_start();
    let (number, rest) = text.split_once(' ').unwrap_or((text, ""));
    let name = rest.split_once('"').and_then(|(_, rest)| rest.rsplit_once('"'));
    Some((number.parse().ok()?, name.map(|(name, _)| name.replace("\\\"", "\"").replace("\\\\", "\\"))))
}
