//! Macro definitions and their expansion by plain text substitution.

use crate::files;
use rustc_hash::FxHashMap;
use std::fmt;
use std::path::Path;

/// Stands for a comment in a directive. It parts two identifiers and expands to nothing, so `a/**/b` pastes.
pub const COMMENT: u8 = 0;

const MAX_DEPTH: usize = 200;
const MAX_EXPANSIONS_PER_LINE: usize = 100_000;
const MAX_LINE_LENGTH: usize = 1 << 22;

#[derive(Default)]
pub struct Macros {
    table: FxHashMap<Vec<u8>, Macro>,
}

enum Macro {
    Object(Vec<u8>),
    Function { parameters: Vec<Vec<u8>>, body: Vec<u8> },
}

/// What `__FILE__` and `__LINE__` stand for.
#[derive(Clone, Copy)]
pub struct Place<'a> {
    pub path: &'a Path,
    pub line: u32,
}

pub enum Failure {
    /// The arguments go on past the end of the text.
    OpenCall(String),
    ArgumentCount {
        name: String,
        wanted: usize,
        given: usize,
    },
    Runaway(String),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Failure::OpenCall(name) => write!(f, "the arguments of macro `{name}` have no closing `)`"),
            Failure::ArgumentCount { name, wanted, given } => {
                write!(f, "macro `{name}` takes {wanted} arguments but is given {given}")
            }
            Failure::Runaway(name) => write!(f, "macro `{name}` expands without end"),
        }
    }
}

/// Text, and the column in the original of each of its bytes.
type Expansion = (Vec<u8>, Vec<u32>);

#[derive(Clone, Copy, PartialEq)]
enum Context {
    Text,
    /// After `#if`, where `defined` is an operator.
    Condition,
}

/// A macro whose replacement is being rescanned.
struct Active {
    name: Vec<u8>,
    /// How much text follows the replacement. Unlike an offset, this survives later replacements.
    tail: usize,
}

impl Macros {
    /// Takes what follows `#define`.
    pub fn define(&mut self, definition: &[u8]) -> Result<(), String> {
        let (name, rest) = split_identifier(trim(definition));
        if name.is_empty() {
            return Err("expected a macro name".into());
        }
        let definition = if let Some(rest) = rest.strip_prefix(b"(") {
            let close = rest.iter().position(|&byte| byte == b')').ok_or("expected `)` after the parameters")?;
            let parameters = rest[..close].split(|&byte| byte == b',').map(trim).filter(|name| !name.is_empty());
            Macro::Function { parameters: parameters.map(Vec::from).collect(), body: trim(&rest[close + 1..]).to_vec() }
        } else {
            Macro::Object(trim(rest).iter().copied().filter(|&byte| byte != COMMENT).collect())
        };
        self.table.insert(name.to_vec(), definition);
        Ok(())
    }

    pub fn define_object(&mut self, name: &str, body: &str) {
        self.table.insert(name.into(), Macro::Object(body.into()));
    }

    pub fn undefine(&mut self, name: &[u8]) {
        self.table.remove(name);
    }

    pub fn is_defined(&self, name: &[u8]) -> bool {
        self.table.contains_key(name) || matches!(name, b"__FILE__" | b"__LINE__")
    }

    /// `None` when `text` names no macro.
    pub fn expand(&self, text: &[u8], place: Place) -> Result<Option<Expansion>, Failure> {
        let mut rest = text;
        while !rest.is_empty() {
            let (piece, after) = rest.split_at(piece_length(rest));
            if starts_identifier(piece[0]) && self.is_defined(piece) {
                return self.rescan(text, place, Context::Text).map(Some);
            }
            rest = after;
        }
        Ok(None)
    }

    pub fn expand_condition(&self, text: &[u8], place: Place) -> Result<Vec<u8>, Failure> {
        Ok(self.rescan(text, place, Context::Condition)?.0)
    }

    fn rescan(&self, original: &[u8], place: Place, context: Context) -> Result<Expansion, Failure> {
        let (mut output, mut columns) = (Vec::new(), Vec::new());
        let (mut text, mut at) = (original.to_vec(), 0);
        let mut active: Vec<Active> = Vec::new();
        let (mut column, mut expansions) = (1, 0);
        while at < text.len() {
            let left = text.len() - at;
            active.retain(|outer| outer.tail < left);
            if active.is_empty() {
                column = (original.len() - left + 1) as u32;
            }
            let limit = text.len() - active.last().map_or(0, |inner| inner.tail);
            let (piece, after) = text[at..].split_at(piece_length(&text[at..limit]));
            if let Some((replacement, used)) = self.replacement(piece, after, &active, place, context)? {
                expansions += 1;
                if active.len() > MAX_DEPTH || expansions > MAX_EXPANSIONS_PER_LINE || left > MAX_LINE_LENGTH {
                    return Err(Failure::Runaway(piece.escape_ascii().to_string()));
                }
                let tail = after.len() - used;
                active.retain(|outer| outer.tail <= tail);
                active.push(Active { name: piece.to_vec(), tail });
                text = [&replacement, &after[used..]].concat();
                at = 0;
            } else {
                output.extend(piece);
                let step = u32::from(active.is_empty());
                columns.extend((0..piece.len() as u32).map(|offset| column + offset * step));
                at += piece.len();
            }
        }
        columns.push(original.len() as u32 + 1);
        Ok((output, columns))
    }

    /// What `name` stands for, if it is a macro, and how much of `after` that uses up.
    fn replacement(
        &self,
        name: &[u8],
        after: &[u8],
        active: &[Active],
        place: Place,
        context: Context,
    ) -> Result<Option<(Vec<u8>, usize)>, Failure> {
        let shown = || name.escape_ascii().to_string();
        Ok(match (name, self.table.get(name)) {
            (b"defined", _) if context == Context::Condition => {
                defined_operand(after).map(|(name, used)| (vec![b' ', b'0' + u8::from(self.is_defined(name))], used))
            }
            (b"__LINE__", None) => Some((place.line.to_string().into(), 0)),
            (b"__FILE__", None) => Some((format!("\"{}\"", files::escape(place.path)).into(), 0)),
            (_, Some(Macro::Object(body))) if active.iter().all(|outer| outer.name != name) => Some((body.clone(), 0)),
            (_, Some(Macro::Function { parameters, body })) if after.trim_ascii_start().starts_with(b"(") => {
                let (mut arguments, used) = arguments(after).ok_or_else(|| Failure::OpenCall(shown()))?;
                if parameters.is_empty() && arguments.len() == 1 && trim(arguments[0]).is_empty() {
                    arguments.clear();
                }
                if arguments.len() != parameters.len() {
                    return Err(Failure::ArgumentCount {
                        name: shown(),
                        wanted: parameters.len(),
                        given: arguments.len(),
                    });
                }
                Some((substitute(body, parameters, &arguments), used))
            }
            _ => None,
        })
    }
}

/// Replaces parameters everywhere in `body`, within quotes too.
fn substitute(mut body: &[u8], parameters: &[Vec<u8>], arguments: &[&[u8]]) -> Vec<u8> {
    let mut text = Vec::new();
    while !body.is_empty() {
        let (piece, rest) = body.split_at(split_identifier(body).0.len().max(1));
        match parameters.iter().position(|parameter| parameter == piece) {
            Some(index) => text.extend(arguments[index]),
            None if piece == [COMMENT] => {}
            None => text.extend(piece),
        }
        body = rest;
    }
    text
}

/// Splits the parenthesized list that starts `text`, and gives its length.
fn arguments(text: &[u8]) -> Option<(Vec<&[u8]>, usize)> {
    let mut start = text.iter().position(|&byte| byte == b'(')? + 1;
    let (mut list, mut at, mut depth) = (Vec::new(), start, 0);
    loop {
        match *text.get(at)? {
            b'(' => depth += 1,
            b')' if depth > 0 => depth -= 1,
            byte @ (b')' | b',') if depth == 0 => {
                list.push(&text[start..at]);
                start = at + 1;
                if byte == b')' {
                    return Some((list, start));
                }
            }
            _ => {}
        }
        at += piece_length(&text[at..]);
    }
}

/// Reads `name` or `(name)`, and gives its length.
fn defined_operand(text: &[u8]) -> Option<(&[u8], usize)> {
    let (name, rest) = match text.trim_ascii_start() {
        [b'(', inside @ ..] => {
            let (name, rest) = split_identifier(inside.trim_ascii_start());
            (name, rest.trim_ascii_start().strip_prefix(b")")?)
        }
        bare => split_identifier(bare),
    };
    Some((name, text.len() - rest.len()))
}

fn trim(text: &[u8]) -> &[u8] {
    let is_text = |byte: &u8| !byte.is_ascii_whitespace() && *byte != COMMENT;
    let end = text.iter().rposition(is_text).map_or(0, |last| last + 1);
    &text[text.iter().position(is_text).unwrap_or(0)..end]
}

fn starts_identifier(byte: u8) -> bool {
    byte.is_ascii_alphabetic() || byte == b'_'
}

/// The identifier that starts `text`, which may be empty, and the rest.
pub fn split_identifier(text: &[u8]) -> (&[u8], &[u8]) {
    let inside = |&(at, &byte): &(usize, &u8)| starts_identifier(byte) || (at > 0 && byte.is_ascii_digit());
    text.split_at(text.iter().enumerate().take_while(inside).count())
}

/// The length of the quotation that starts `text`, or of all of it when the quote is not closed.
pub fn quoted_length(text: &[u8]) -> usize {
    let mut at = 1;
    while at < text.len() && text[at] != text[0] {
        at += if text[at] == b'\\' { 2 } else { 1 };
    }
    text.len().min(at + 1)
}

/// The length of the identifier, quotation or other byte that starts `text`.
fn piece_length(text: &[u8]) -> usize {
    match text[0] {
        b'\'' | b'"' => quoted_length(text),
        _ => split_identifier(text).0.len().max(1),
    }
}
