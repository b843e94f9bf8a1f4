//! List-directed input: values, null values, repeat counts and the slash. Namelist input shares it.

use farro_abi::io::Category;

use crate::io::error::{Code, Result};
use crate::io::item::Run;
use crate::io::modes::Modes;
use crate::io::text::number::{self, Invalid, Parsed, is_blank};
use crate::io::text::{State, Text, characters};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Token {
    #[default]
    Null,
    Plain,
    Quoted,
    /// What was between parentheses.
    Pair,
}

#[derive(Default)]
pub struct Reader {
    /// The last value, which `repeats` more items are to get.
    token: Token,
    value: Vec<u8>,
    repeats: u64,
    /// A value has been read and the separator after it has not.
    pub after_value: bool,
    /// In namelist input, `!` starts a comment.
    in_namelist: bool,
}

impl Reader {
    pub fn start(&mut self, in_namelist: bool) {
        (self.repeats, self.after_value, self.in_namelist) = (0, false, in_namelist);
    }

    pub fn has_repeats(&self) -> bool {
        self.repeats > 0
    }

    pub fn read(&mut self, text: &mut Text, mut run: Run) -> Result {
        let category = run.category;
        for index in 0..run.count {
            text.state.items += 1;
            // The slash is never consumed, so it ends every later item too.
            if !self.has_repeats() && self.skip_separator(text)? == b'/' {
                break;
            }
            self.read_item(text, category, run.item_mut(index))?;
        }
        Ok(())
    }

    /// Skips blanks, comments and ends of records, and returns the next character.
    #[inline]
    pub fn skip_blanks(&self, text: &mut Text) -> Result<u8> {
        loop {
            text.fetch()?;
            let line = &mut text.state.line;
            match line.rest().iter().enumerate().find(|(_, byte)| !is_blank(**byte)) {
                Some((blanks, &byte)) if !(self.in_namelist && byte == b'!') => {
                    line.at += blanks;
                    return Ok(byte);
                }
                _ => line.reset(),
            }
        }
    }

    /// Moves to the next value, which may be null, and returns its first character.
    #[inline]
    pub fn skip_separator(&mut self, text: &mut Text) -> Result<u8> {
        let next = self.skip_blanks(text)?;
        if std::mem::take(&mut self.after_value) && next == text.state.modes.decimal.separator() {
            text.state.line.at += 1;
            return self.skip_blanks(text);
        }
        Ok(next)
    }

    /// Reads an item from the value that is being repeated, or else from the one at the current position.
    #[inline]
    pub fn read_item(&mut self, text: &mut Text, category: Category, item: &mut [u8]) -> Result {
        if self.repeats == 0 {
            self.scan(text, category)?;
        }
        self.repeats -= 1;
        self.convert(text.state, category, item).or_else(|invalid| {
            let item = text.state.items;
            Code::BadValue.fail(match (category, invalid) {
                (Category::Integer, Invalid::Overflow) => format!("Integer overflow while reading item {item}"),
                (Category::Integer, _) => format!("Bad integer for item {item} in list input"),
                (Category::Real, _) => format!("Bad real number in item {item} of list input"),
                (Category::Complex, _) if self.token == Token::Pair => {
                    format!("Bad complex floating point number for item {item}")
                }
                (Category::Logical, _) if self.value.first().is_some_and(u8::is_ascii_digit) => {
                    format!("Bad repeat count in item {item} of list input")
                }
                (Category::Complex, _) => format!("Bad complex value in item {item} of list input"),
                (Category::Logical, _) => format!("Bad logical value while reading item {item}"),
                _ => format!("Invalid string input in item {item}"),
            })
        })
    }

    /// Reads the word that starts here. It is a name if `=` follows, on whatever line, and otherwise the next value.
    pub fn read_word(&mut self, text: &mut Text, category: Category) -> Result<Option<String>> {
        self.scan(text, category)?;
        let is_name = self.skip_blanks(text)? == b'=';
        self.repeats = (!is_name).into();
        Ok(is_name.then(|| String::from_utf8_lossy(&self.value).to_ascii_lowercase()))
    }

    /// The length of the undelimited value at the start of `rest`.
    #[inline]
    fn plain_length(&self, rest: &[u8], modes: &Modes) -> usize {
        let separator = modes.decimal.separator();
        let ends = |byte| {
            is_blank(byte)
                || byte == separator
                || byte == b'/'
                || self.in_namelist && matches!(byte, b'!' | b'&' | b'$')
        };
        rest.iter().position(|&byte| (byte <= b'/' || byte == b';') && ends(byte)).unwrap_or(rest.len())
    }

    #[inline]
    fn scan(&mut self, text: &mut Text, category: Category) -> Result {
        (self.repeats, self.after_value) = (1, true);
        self.value.clear();
        let state = &mut *text.state;
        let digits = state.line.rest().iter().take_while(|byte| byte.is_ascii_digit()).count();
        if digits > 0 && state.line.rest().get(digits) == Some(&b'*') {
            self.repeats = repeat_count(&state.line.rest()[..digits], state.items)?;
            state.line.at += digits + 1;
        }
        match state.line.rest().first() {
            Some(&quote @ (b'\'' | b'"')) => self.scan_delimited(text, quote, Token::Quoted),
            Some(b'(') if category == Category::Complex => self.scan_delimited(text, b')', Token::Pair),
            _ => {
                let length = self.plain_length(state.line.rest(), &state.modes);
                self.value.extend_from_slice(&state.line.rest()[..length]);
                self.token = if length == 0 { Token::Null } else { Token::Plain };
                state.line.at += length;
                Ok(())
            }
        }
    }

    /// Collects what comes before `closer`, over as many records as it takes.
    fn scan_delimited(&mut self, text: &mut Text, closer: u8, token: Token) -> Result {
        self.token = token;
        text.state.line.at += 1;
        let mut depth = 0;
        loop {
            text.fetch()?;
            let line = &mut text.state.line;
            match *line.rest() {
                [] => {
                    line.reset();
                    continue;
                }
                [first, second, ..] if token == Token::Quoted && first == closer && second == closer => line.at += 1,
                [first, ..] if first == closer && depth == 0 => break,
                [b'(', ..] if token == Token::Pair => depth += 1,
                [b')', ..] if token == Token::Pair => depth -= 1,
                _ => {}
            }
            self.value.push(line.bytes[line.at]);
            line.at += 1;
        }
        let state = &mut *text.state;
        state.line.at += 1;
        if self.plain_length(state.line.rest(), &state.modes) > 0 {
            return Code::BadValue.fail(format_args!("Missing separator after item {} of list input", state.items));
        }
        Ok(())
    }

    #[inline]
    fn convert(&self, state: &State, category: Category, item: &mut [u8]) -> Parsed {
        match (self.token, category) {
            (Token::Null, _) => Ok(()),
            (Token::Plain, Category::Integer) => number::integer(item, &self.value, state.modes.blank),
            (Token::Plain, Category::Real) => real(item, &self.value, &state.modes),
            (Token::Plain, Category::Logical) => number::logical(item, &self.value),
            (Token::Pair, Category::Complex) => {
                let mut parts = self.value.splitn(2, |&byte| byte == state.modes.decimal.separator());
                item.chunks_mut(item.len() / 2).try_for_each(|item| {
                    let part = parts.next().ok_or(Invalid::Syntax)?.trim_ascii();
                    if part.iter().copied().any(is_blank) {
                        Err(Invalid::Syntax)
                    } else {
                        real(item, part, &state.modes)
                    }
                })
            }
            (Token::Plain | Token::Quoted, Category::Character | Category::Wide) => {
                characters::assign(item, category, &self.value, state.encoding);
                Ok(())
            }
            _ => Err(Invalid::Syntax),
        }
    }
}

fn repeat_count(digits: &[u8], item: usize) -> Result<u64> {
    match str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok()) {
        Some(0) => Code::BadValue.fail(format_args!("Zero repeat count in item {item} of list input")),
        Some(count) => Ok(count),
        None => Code::BadValue.fail(format_args!("Repeat count overflow in item {item} of list input")),
    }
}

/// Unlike a formatted field, a list value needs a digit before its exponent.
#[inline]
fn real(item: &mut [u8], value: &[u8], modes: &Modes) -> Parsed {
    let signed = matches!(value, [b'+' | b'-', ..]);
    match value[signed.into()..] {
        [b'0'..=b'9' | b'i' | b'I' | b'n' | b'N', ..] | [b'.' | b',', b'0'..=b'9', ..] => {
            number::real(item, value, 0, modes)
        }
        _ => Err(Invalid::Syntax),
    }
}
