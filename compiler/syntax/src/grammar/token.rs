//! The smallest rules, and the state that lets them report spans and failures.
//!
//! Failures carry nothing, which keeps backtracking cheap. The state instead remembers what was wanted at the
//! furthest point that any rule reached.

use crate::Form;
use crate::ast::{Label, Name};
use crate::prescan::{Character, is_name_byte, span_of};
use chumsky::error::EmptyErr;
use chumsky::input::{InputRef, MapExtra};
use chumsky::inspector::SimpleState;
use chumsky::prelude::*;
use farro_source::{Diagnostic, Span};
use itertools::Itertools;
use std::ops::Range;

const MAX_DEPTH: usize = 250;

pub type Text<'a> = &'a [u8];
pub type Extra<'a> = extra::Full<EmptyErr, SimpleState<State<'a>>, ()>;
pub type Rule<'a, T> = Boxed<'a, 'a, Text<'a>, T, Extra<'a>>;
pub type Matched<'a, 'b> = MapExtra<'a, 'b, Text<'a>, Extra<'a>>;
pub type Reader<'a, 'b> = InputRef<'a, 'b, Text<'a>, Extra<'a>>;

/// A rule that is not boxed.
pub trait Piece<'a, T>: Parser<'a, Text<'a>, T, Extra<'a>> + Clone + 'a {}
impl<'a, T, P: Parser<'a, Text<'a>, T, Extra<'a>> + Clone + 'a> Piece<'a, T> for P {}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Expected {
    Spelling(&'static str),
    Thing(&'static str),
    /// Something optional, which a message need not offer.
    Unsaid,
}

pub struct State<'a> {
    pub text: Text<'a>,
    pub characters: &'a [Character],
    pub form: Form,
    pub backslash: bool,
    /// How many brackets and pending operators the current rule is inside.
    depth: usize,
    furthest: usize,
    expected: Vec<Expected>,
    /// A better explanation than `expected`, should the statement fail.
    complaint: Option<Diagnostic>,
}

impl<'a> State<'a> {
    pub fn new(form: Form, backslash: bool) -> Self {
        State {
            text: &[],
            characters: &[],
            form,
            backslash,
            depth: 0,
            furthest: 0,
            expected: Vec::new(),
            complaint: None,
        }
    }

    pub fn begin(&mut self, text: Text<'a>, characters: &'a [Character]) {
        (self.text, self.characters, self.furthest, self.complaint) = (text, characters, 0, None);
        self.depth = 0;
        self.expected.clear();
    }

    pub fn span(&self, range: Range<usize>) -> Span {
        let last = self.text.len() - 1;
        let start = self.skip_blank(range.start).min(last);
        span_of(&self.characters[start..range.end.clamp(start + 1, last + 1)])
    }

    pub fn skip_blank(&self, at: usize) -> usize {
        at + usize::from(self.text.get(at) == Some(&b' '))
    }

    /// The name at `range`.
    pub fn name(&self, range: Range<usize>) -> Name {
        Name { text: ascii(&self.text[range.clone()]), span: self.span(range) }
    }

    pub fn expect(&mut self, at: usize, expected: Expected) {
        if expected != Expected::Unsaid && at >= self.furthest {
            if at > self.furthest {
                self.furthest = at;
                self.expected.clear();
            }
            self.expected.push(expected);
        }
    }

    pub fn complain(&mut self, complaint: Diagnostic) -> EmptyErr {
        self.complaint.get_or_insert(complaint);
        EmptyErr::default()
    }

    /// Goes one level deeper, and gives the depth to come back to.
    pub fn descend(&mut self) -> Result<usize, EmptyErr> {
        self.depth += 1;
        if self.depth <= MAX_DEPTH {
            return Ok(self.depth - 1);
        }
        let feature = format!("expressions nested over {MAX_DEPTH} deep");
        Err(self.complain(Diagnostic::unsupported(span_of(self.characters), feature)))
    }

    /// There is no way back from too deep, or the rest would be parsed with the wrong grouping.
    pub fn ascend(&mut self, depth: usize) {
        if self.depth <= MAX_DEPTH {
            self.depth = depth;
        }
    }

    /// Why the statement failed, unless no rule got past its start.
    pub fn failure(&mut self) -> Option<Diagnostic> {
        if self.complaint.is_some() || self.furthest == 0 {
            return self.complaint.take();
        }
        if let Some(at) = super::lookahead::unclosed_bracket(self.text) {
            let message = format!("this `{}` is never closed", char::from(self.text[at]));
            return Some(Diagnostic::error(self.span(at..at + 1), message));
        }
        let shown = self.expected.iter().unique().filter_map(|expected| match expected {
            Expected::Spelling(spelling) => Some(format!("`{}`", spelling.to_uppercase())),
            Expected::Thing(thing) => Some(thing.to_string()),
            Expected::Unsaid => None,
        });
        let wanted = match shown.collect_vec().as_slice() {
            [others @ .., last] if !others.is_empty() => format!("{} or {last}", others.join(", ")),
            one => one.concat(),
        };
        let rest = &self.text[self.furthest..];
        let word = rest.iter().take_while(|&&byte| is_name_byte(byte)).count();
        let found = match rest {
            [] => "the end of the statement".to_owned(),
            [b'\'' | b'"', ..] => "a string".to_owned(),
            [byte, ..] if !byte.is_ascii_graphic() => "a character that may only be in strings and comments".to_owned(),
            _ => format!("`{}`", ascii(&rest[..word.max(1)])),
        };
        let span = self.span(self.furthest..self.furthest + word);
        Some(Diagnostic::error(span, format!("expected {wanted}, found {found}")))
    }

    /// Where `keyword` ends, if it is at `at`. Its blanks are optional.
    pub fn keyword_end(&self, mut at: usize, keyword: &str) -> Option<usize> {
        for &wanted in keyword.as_bytes() {
            match self.text.get(at) {
                Some(&byte) if byte == wanted => at += 1,
                _ if wanted == b' ' => {}
                _ => return None,
            }
        }
        let runs_on = self.text.get(at).is_some_and(|&byte| is_name_byte(byte) && !byte.is_ascii_digit());
        (self.form == Form::Fixed || !runs_on || keyword.ends_with('.')).then_some(at)
    }
}

pub fn ascii(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

pub fn position(input: &Reader) -> usize {
    *input.cursor().inner()
}

pub fn advance_to(input: &mut Reader, end: usize) {
    (position(input)..end).for_each(|_| input.skip());
}

/// The span of what a rule matched.
pub fn span(matched: &mut Matched) -> Span {
    let range = matched.span().into_range();
    matched.state().span(range)
}

/// Fails a rule with a message about what it matched.
pub fn reject(matched: &mut Matched, message: impl Into<String>) -> EmptyErr {
    let span = span(matched);
    matched.state().complain(Diagnostic::error(span, message))
}

/// A rule from a function that is given a start in the text, and returns a value and its end.
pub fn token<'a, T: 'a>(
    expected: Expected,
    scan: impl Fn(&State<'a>, usize) -> Option<(T, usize)> + Clone + 'a,
) -> impl Piece<'a, T> {
    custom(move |input: &mut Reader<'a, '_>| {
        let start = position(input);
        let state = &mut input.state().0;
        let start = state.skip_blank(start);
        let Some((value, end)) = scan(state, start) else {
            state.expect(start, expected);
            return Err(EmptyErr::default());
        };
        advance_to(input, end);
        Ok(value)
    })
}

fn spelled<'a>(spelling: &'static str, expected: Expected) -> impl Piece<'a, ()> {
    let is_keyword = spelling.ends_with(|last: char| last.is_ascii_alphabetic());
    token(expected, move |state, at| {
        let end = match is_keyword {
            true => state.keyword_end(at, spelling),
            false => state.text[at..].starts_with(spelling.as_bytes()).then_some(at + spelling.len()),
        };
        end.map(|end| ((), end))
    })
}

/// A keyword or punctuation.
pub fn lit<'a>(spelling: &'static str) -> impl Piece<'a, ()> {
    spelled(spelling, Expected::Spelling(spelling))
}

/// Like [`lit`], but never offered in a message.
pub fn quiet<'a>(spelling: &'static str) -> impl Piece<'a, ()> {
    spelled(spelling, Expected::Unsaid)
}

/// Skips `spelling` if it is there, and says whether it was.
pub fn maybe<'a>(spelling: &'static str) -> Rule<'a, bool> {
    quiet(spelling).or_not().map(|found| found.is_some()).boxed()
}

/// The value of the first of these keywords to match.
pub fn one_of_keywords<'a, T: Clone + 'a>(what: &'static str, table: Vec<(&'static str, T)>) -> Rule<'a, T> {
    token(Expected::Thing(what), move |state, at| {
        table.iter().find_map(|(keyword, value)| state.keyword_end(at, keyword).map(|end| (value.clone(), end)))
    })
    .boxed()
}

/// Matches nothing, where `test` holds for the rest of the statement.
pub fn ahead<'a>(test: fn(&[u8]) -> bool) -> impl Piece<'a, ()> {
    token(Expected::Unsaid, move |state, at| test(&state.text[at..]).then_some(((), at)))
}

pub fn end_of_statement<'a>() -> impl Piece<'a, ()> {
    token(Expected::Thing("the end of the statement"), |state, at| (at == state.text.len()).then_some(((), at)))
}

/// `rule`, unless rules like this one already nest so deeply that the stack is at risk.
pub fn limited<'a, T: 'a>(rule: Rule<'a, T>) -> impl Piece<'a, T> {
    custom(move |input: &mut Reader<'a, '_>| {
        let depth = input.state().descend()?;
        let result = input.parse(&rule);
        input.state().ascend(depth);
        result
    })
}

/// Always fails, blaming the statement on a feature that starts with `opening`.
pub fn unsupported<'a, T: 'a>(opening: &'static str, feature: &'static str) -> Rule<'a, T> {
    quiet(opening)
        .try_map_with(move |(), matched| {
            let span = span(matched);
            Err(matched.state().complain(Diagnostic::unsupported(span, feature)))
        })
        .boxed()
}

/// The length of the name that starts `text`, which may be zero.
pub fn name_length(text: &[u8]) -> usize {
    match text {
        [b'a'..=b'z', ..] => text.iter().take_while(|&&byte| is_name_byte(byte)).count(),
        _ => 0,
    }
}

pub fn digit_count(text: &[u8]) -> usize {
    text.iter().take_while(|byte| byte.is_ascii_digit()).count()
}

pub fn scan_name(state: &State, at: usize) -> Option<(Name, usize)> {
    let end = at + name_length(&state.text[at..]);
    (end > at).then(|| (state.name(at..end), end))
}

pub fn scan_number(state: &State, at: usize) -> Option<(u32, usize)> {
    let end = at + digit_count(&state.text[at..]);
    Some((str::from_utf8(&state.text[at..end]).ok()?.parse().ok()?, end))
}

pub fn name<'a>() -> impl Piece<'a, Name> {
    token(Expected::Thing("a name"), scan_name)
}

pub fn number<'a>() -> impl Piece<'a, u32> {
    token(Expected::Thing("a number"), scan_number)
}

pub fn label<'a>() -> impl Piece<'a, Label> {
    token(Expected::Thing("a label"), |state, at| {
        scan_number(state, at).map(|(value, end)| (Label { value, span: state.span(at..end) }, end))
    })
}

/// One or more, with commas between.
pub fn list<'a, T: 'a>(item: impl Piece<'a, T>) -> Rule<'a, Vec<T>> {
    item.boxed().separated_by(lit(",")).at_least(1).collect().map(fitted).boxed()
}

/// Most lists have one or two items, and room for four would be most of the tree's memory.
fn fitted<T>(mut items: Vec<T>) -> Vec<T> {
    items.shrink_to_fit();
    items
}

/// Zero or more, with commas between.
pub fn optional_list<'a, T: 'a>(item: impl Piece<'a, T>) -> Rule<'a, Vec<T>> {
    item.boxed().separated_by(lit(",")).collect().map(fitted).boxed()
}

/// One or more, with optional commas between.
pub fn loose_list<'a, T: 'a>(item: impl Piece<'a, T>) -> Rule<'a, Vec<T>> {
    item.boxed().separated_by(maybe(",")).at_least(1).collect().map(fitted).boxed()
}

pub fn parenthesized<'a, T: 'a>(inner: impl Piece<'a, T>) -> Rule<'a, T> {
    inner.boxed().delimited_by(lit("("), lit(")")).boxed()
}

/// `inner`, after a keyword or punctuation.
pub fn after<'a, T: 'a>(spelling: &'static str, inner: impl Piece<'a, T>) -> Rule<'a, T> {
    lit(spelling).ignore_then(inner.boxed()).boxed()
}

/// `inner`, if `spelling` comes first.
pub fn optional_after<'a, T: 'a>(spelling: &'static str, inner: impl Piece<'a, T>) -> Rule<'a, Option<T>> {
    quiet(spelling).ignore_then(inner.boxed()).or_not().boxed()
}

/// The first of `rules` that matches.
pub fn first_of<'a, T: 'a>(rules: impl IntoIterator<Item = Rule<'a, T>>) -> Rule<'a, T> {
    choice(Vec::from_iter(rules)).boxed()
}
