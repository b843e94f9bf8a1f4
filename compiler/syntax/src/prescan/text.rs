//! The normalized text of statements, in which the grammar needs no lexer.
//!
//! Letters are in lower case. Blanks are gone, but for one between two words in free form. Every byte inside a
//! string or Hollerith constant is [`LITERAL`], so looking ahead for a comma or parenthesis cannot be fooled.

use super::is_blank;
use crate::Form;
use crate::ast::{Directive, Label};
use crate::files::Line;
use farro_source::{Diagnostic, FileId, Position, Span};
use std::ops::Range;

pub const LITERAL: u8 = 1;

const MAX_LABEL: u32 = 99_999;

/// The byte that was written for one byte of normalized text, and where.
#[derive(Clone, Copy)]
pub struct Character {
    pub byte: u8,
    file: FileId,
    position: Position,
}

/// The span from the first of `characters` to the last.
pub fn span_of(characters: &[Character]) -> Span {
    let (Some(first), Some(last)) = (characters.first(), characters.last()) else { return Span::default() };
    let last = if last.file == first.file { last.position.max(first.position) } else { first.position };
    Span { file: first.file, start: first.position, end: Position { column: last.column + 1, ..last } }
}

pub fn is_name_byte(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'_' | b'$')
}

#[derive(Default)]
pub struct Scanned {
    pub text: Vec<u8>,
    /// One for each byte of `text`.
    pub characters: Vec<Character>,
    /// Each statement's label and its part of `text`, which is never empty.
    pub statements: Vec<(Option<Label>, Range<usize>)>,
    pub directives: Vec<Directive>,
    /// One statement for each `!$farro` directive.
    pub clauses: Option<Box<Scanned>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Code,
    /// Code, just after a blank.
    Gap,
    Quoted(u8),
    /// In a string, just after a backslash.
    Escaped(u8),
    /// With this many bytes to come.
    Hollerith(usize),
}

pub struct Builder {
    scanned: Scanned,
    form: Form,
    backslash: bool,
    mode: Mode,
    label: Option<Label>,
    /// Where the current statement starts in the text.
    start: usize,
    /// Where its latest literal starts.
    literal_start: usize,
    /// How many directives come before the current statement.
    directives_before: usize,
    errors: Vec<Diagnostic>,
}

impl Builder {
    pub fn new(form: Form, backslash: bool) -> Self {
        let scanned = Scanned::default();
        Builder {
            scanned,
            form,
            backslash,
            mode: Mode::Code,
            label: None,
            start: 0,
            literal_start: 0,
            directives_before: 0,
            errors: Vec::new(),
        }
    }

    pub fn in_literal(&self) -> bool {
        !matches!(self.mode, Mode::Code | Mode::Gap)
    }

    pub fn is_hpf(&self) -> bool {
        self.statement().starts_with(super::HPF_PREFIX.as_bytes())
    }

    pub fn starts_comment(&self, byte: u8) -> bool {
        byte == b'!' && !self.in_literal()
    }

    /// Whether `byte` repeats the quote that has just closed a string.
    pub fn doubles_quote(&self, byte: u8) -> bool {
        matches!(byte, b'\'' | b'"') && self.statement().last() == Some(&byte)
    }

    pub fn directive(&mut self, directive: Directive) {
        self.scanned.directives.push(directive);
    }

    /// Adds `byte`, which stands at `index` in `line`, to the current statement.
    pub fn push(&mut self, byte: u8, line: &Line, index: usize) {
        if !self.in_literal() && is_blank(byte) {
            self.mode = Mode::Gap;
            return;
        }
        let character = Character { byte, file: line.file, position: line.position(index) };
        let (normal, mode) = match self.mode {
            Mode::Code | Mode::Gap => return self.push_code(character),
            Mode::Quoted(quote) if byte == quote => (quote, Mode::Code),
            Mode::Quoted(quote) if byte == b'\\' && self.backslash => (LITERAL, Mode::Escaped(quote)),
            Mode::Quoted(quote) | Mode::Escaped(quote) => (LITERAL, Mode::Quoted(quote)),
            Mode::Hollerith(1) => (LITERAL, Mode::Code),
            Mode::Hollerith(left) => (LITERAL, Mode::Hollerith(left - 1)),
        };
        self.append(normal, character);
        self.mode = mode;
    }

    fn push_code(&mut self, character: Character) {
        let byte = character.byte.to_ascii_lowercase();
        let after_gap = std::mem::replace(&mut self.mode, Mode::Code) == Mode::Gap;
        // HPF directives follow the rules of free form for blanks in both forms.
        let parted = after_gap && (self.form == Form::Free || self.is_hpf());
        let previous = self.statement().last().copied();
        match byte {
            b';' => return self.end_statement(),
            b'0'..=b'9' if previous.is_none() && !(parted && self.label.is_some()) => {
                let span = span_of(&[character]);
                let label = self.label.get_or_insert(Label { value: 0, span });
                label.value = label.value.saturating_mul(10).saturating_add((byte - b'0').into());
                label.span = label.span.to(span);
                return;
            }
            b'\'' | b'"' => {
                self.mode = Mode::Quoted(byte);
                if previous == Some(byte) && !after_gap {
                    // A doubled quote: the string did not end after all.
                    self.scanned.text.pop();
                    self.scanned.text.push(LITERAL);
                    return self.append(LITERAL, character);
                }
                if previous == Some(byte) {
                    self.append(b' ', Character { byte: b' ', ..character });
                }
                self.literal_start = self.scanned.text.len();
            }
            b'h' if let Some(length) = self.hollerith_length() => {
                self.mode = Mode::Hollerith(length);
                self.literal_start = self.scanned.text.len();
            }
            _ if parted && is_name_byte(byte) && previous.is_some_and(is_name_byte) => {
                self.append(b' ', Character { byte: b' ', ..character });
            }
            _ => {}
        }
        self.append(byte, character);
    }

    fn append(&mut self, normal: u8, character: Character) {
        if self.statement().is_empty() {
            self.directives_before = self.scanned.directives.len();
        }
        self.scanned.text.push(normal);
        self.scanned.characters.push(character);
    }

    fn statement(&self) -> &[u8] {
        &self.scanned.text[self.start..]
    }

    /// The count that the statement ends with, if an `H` here would start a Hollerith constant.
    fn hollerith_length(&self) -> Option<usize> {
        const SIZED_TYPES: [&[u8]; 5] = [b"integer", b"real", b"complex", b"logical", b"character"];
        let text = self.statement();
        let (before, digits) = text.split_at(text.iter().rposition(|byte| !byte.is_ascii_digit())? + 1);
        let length = str::from_utf8(digits).ok()?.parse().ok().filter(|&length| length > 0)?;
        let is_constant = match before {
            _ if self.label.is_some() && text.starts_with(b"format(") => true,
            [head @ .., b'*'] => !SIZED_TYPES.iter().any(|name| head.ends_with(name)),
            [.., last] => b"(),=/+-.:<>[".contains(last),
            [] => false,
        };
        is_constant.then_some(length)
    }

    pub fn end_statement(&mut self) {
        let is_hpf = self.is_hpf();
        let range = self.start..self.scanned.text.len();
        if self.in_literal() {
            let span = span_of(&self.scanned.characters[self.literal_start..=self.literal_start]);
            let message = match self.mode {
                Mode::Hollerith(_) => "this Hollerith constant is shorter than its count",
                _ => "this string has no closing quote",
            };
            self.errors.push(Diagnostic::error(span, message));
        }
        let label = self.label.take();
        match label {
            Some(Label { value, span }) if !(1..=MAX_LABEL).contains(&value) => {
                self.errors.push(Diagnostic::error(span, format!("a label must be from 1 to {MAX_LABEL}")));
            }
            Some(Label { span, .. }) if range.is_empty() => {
                self.errors.push(Diagnostic::error(span, "this label has no statement"));
            }
            _ => {}
        }
        self.start = range.end;
        self.mode = Mode::Code;
        if !range.is_empty() {
            let span = span_of(&self.scanned.characters[range.clone()]);
            let waiting = self.scanned.directives[..self.directives_before].iter_mut().rev();
            waiting
                .take_while(|directive| directive.before.is_generated() && !is_hpf)
                .for_each(|directive| directive.before = span);
            self.scanned.statements.push((label, range));
        }
    }

    pub fn finish(mut self, diagnostics: &mut Vec<Diagnostic>) -> Scanned {
        self.end_statement();
        diagnostics.append(&mut self.errors);
        self.scanned
    }
}
