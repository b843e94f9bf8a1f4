//! Turns the text of a format into steps. As in gfortran, commas are optional where their absence is unambiguous.

use super::{Defined, Edit, Format, Letter, Step, UNLIMITED};
use crate::keywords::{Blank, Decimal, Round, Sign};
use alloc::string::{String, ToString};
use alloc::vec::Vec;

#[derive(Debug)]
pub struct Problem {
    pub message: String,
    /// Of the last character that was read, from 1.
    pub position: usize,
}

type Result<T = ()> = core::result::Result<T, Problem>;

pub fn parse(source: &[u8]) -> Result<Format> {
    let mut parser = Parser { source, at: 0, format: Format { source: source.to_vec(), ..Format::default() } };
    if !parser.eat(b'(') {
        return parser.fail("Missing initial left parenthesis in format");
    }
    parser.items()?;
    Ok(parser.format)
}

struct Parser<'a> {
    source: &'a [u8],
    at: usize,
    format: Format,
}

impl Parser<'_> {
    fn fail<T>(&self, message: impl core::fmt::Display) -> Result<T> {
        Err(Problem { message: message.to_string(), position: self.at })
    }

    fn allow(&mut self, message: &str) {
        self.format.liberty.get_or_insert_with(|| Problem { message: message.to_string(), position: self.at });
    }

    /// The next character that is not a blank, in upper case.
    fn peek(&mut self) -> Option<u8> {
        self.at = self.source.len() - self.source[self.at..].trim_ascii_start().len();
        self.source.get(self.at).map(u8::to_ascii_uppercase)
    }

    fn next(&mut self) -> Result<u8> {
        let Some(character) = self.peek() else { return self.fail("Unexpected end of format string") };
        self.at += 1;
        Ok(character)
    }

    fn eat(&mut self, wanted: u8) -> bool {
        let found = self.peek() == Some(wanted);
        self.at += usize::from(found);
        found
    }

    fn number(&mut self) -> Result<Option<u32>> {
        let mut number = None;
        while let Some(digit @ b'0'..=b'9') = self.peek() {
            let value = u64::from(number.unwrap_or(0)) * 10 + u64::from(digit - b'0');
            self.at += 1;
            if value > i32::MAX as u64 {
                return self.fail("Value overflowed in format");
            }
            number = Some(value as u32);
        }
        Ok(number)
    }

    fn nonnegative(&mut self) -> Result<u32> {
        self.number()?.map_or_else(|| self.fail("Nonnegative width required in format"), Ok)
    }

    fn positive(&mut self) -> Result<u32> {
        self.number()?.filter(|&number| number > 0).map_or_else(|| self.fail("Positive width required in format"), Ok)
    }

    fn signed(&mut self) -> Result<Option<i32>> {
        let negative = self.eat(b'-');
        let signed = negative || self.eat(b'+');
        match self.number()? {
            None if signed => self.fail("Expected P edit descriptor in format"),
            number => Ok(number.map(|number| if negative { -(number as i32) } else { number as i32 })),
        }
    }

    /// Everything up to the parenthesis that closes the format.
    fn items(&mut self) -> Result {
        let mut groups = Vec::new();
        loop {
            let follows_data = matches!(self.format.steps.last(), Some(Step::Data { .. })) && !self.eat(b',');
            while self.eat(b',') {}
            let count = if self.eat(b'*') { Some(UNLIMITED.into()) } else { self.signed()?.map(i64::from) };
            let character = self.next()?;
            let repeat = count.unwrap_or(1) as u32;
            let step = match (character, count) {
                (b'P', Some(factor)) if factor != UNLIMITED.into() => Step::Scale(factor as i32),
                (_, Some(..0)) => return self.fail("Expected P edit descriptor in format"),
                (_, Some(0)) => return self.fail("Zero is not allowed as a repeat count in format"),
                (b'(', _) => {
                    if groups.is_empty() {
                        self.format.reversion = self.format.steps.len();
                    }
                    groups.push(self.format.steps.len() as u32 + 1);
                    Step::Open { repeat }
                }
                _ if repeat == UNLIMITED => return self.fail("Left parenthesis required after '*' in format"),
                (b')', None) => groups.pop().map_or(Step::End, |first| Step::Close { first }),
                (b'/', _) => Step::Slash(repeat),
                (b'X', _) => Step::Move(repeat as i32),
                (b'H', Some(_)) => self.hollerith(repeat as usize)?,
                _ => match self.control(character)? {
                    Some(step) => step,
                    None => Step::Data { edit: self.edit(character)?, repeat },
                },
            };
            if follows_data && matches!(step, Step::Data { .. }) {
                self.allow("Missing comma between descriptors in format");
            }
            self.format.steps.push(step);
            if step == Step::End {
                return Ok(());
            }
        }
    }

    fn control(&mut self, character: u8) -> Result<Option<Step>> {
        Ok(Some(match character {
            b'\'' | b'"' => {
                let text = self.quoted(character)?;
                self.literal(&text)
            }
            b':' => Step::Colon,
            b'$' => Step::Dollar,
            b'T' if self.eat(b'L') => Step::Move(-(self.positive()? as i32)),
            b'T' if self.eat(b'R') => Step::Move(self.positive()? as i32),
            b'T' => Step::Tab(self.positive()?),
            b'S' if self.eat(b'P') => Step::Sign(Sign::Plus),
            b'S' if self.eat(b'S') => Step::Sign(Sign::Suppress),
            b'S' => Step::Sign(Sign::ProcessorDefined),
            b'B' if self.eat(b'N') => Step::Blank(Blank::Null),
            b'B' if self.eat(b'Z') => Step::Blank(Blank::Zero),
            b'D' if self.eat(b'C') => Step::Decimal(Decimal::Comma),
            b'D' if self.eat(b'P') => Step::Decimal(Decimal::Point),
            b'R' => Step::Round(match self.next()? {
                b'U' => Round::Up,
                b'D' => Round::Down,
                b'Z' => Round::Zero,
                b'N' => Round::Nearest,
                b'C' => Round::Compatible,
                b'P' => Round::ProcessorDefined,
                other => return self.unexpected(other),
            }),
            _ => return Ok(None),
        }))
    }

    fn unexpected<T>(&self, character: u8) -> Result<T> {
        self.fail(format_args!("Unexpected element '{}' in format", character.escape_ascii()))
    }

    fn edit(&mut self, character: u8) -> Result<Edit> {
        let letter = match character {
            b'A' => Letter::A,
            b'L' => Letter::L,
            b'I' => Letter::I,
            b'B' => Letter::Radix(1),
            b'O' => Letter::Radix(3),
            b'Z' => Letter::Radix(4),
            b'F' => Letter::F,
            b'E' if self.eat(b'N') => Letter::En,
            b'E' if self.eat(b'S') => Letter::Es,
            b'E' => Letter::E,
            b'D' if self.eat(b'T') => self.defined()?,
            b'D' => Letter::D,
            b'G' => Letter::G,
            _ => return self.unexpected(character),
        };
        let mut edit = Edit { letter, width: None, digits: None, exponent: None };
        edit.width = match letter {
            Letter::Defined(_) => return Ok(edit),
            Letter::A if self.peek() == Some(b'0') => Some(self.positive()?),
            Letter::A | Letter::L => self.number()?,
            _ => Some(self.nonnegative()?),
        };
        match letter {
            Letter::A | Letter::L => {}
            Letter::I | Letter::Radix(_) if self.eat(b'.') => edit.digits = Some(self.nonnegative()?),
            Letter::I | Letter::Radix(_) => {}
            _ if self.eat(b'.') => {
                edit.digits = Some(self.nonnegative()?);
                edit.exponent = if matches!(letter, Letter::F | Letter::D) { None } else { self.exponent_width()? };
            }
            Letter::G if edit.width == Some(0) => {}
            // Old programs write `F4` for `F4.0`.
            Letter::F => edit.digits = Some(0),
            _ => {
                self.allow("Period required in format");
                edit.digits = Some(0);
            }
        }
        Ok(edit)
    }

    fn exponent_width(&mut self) -> Result<Option<u32>> {
        if !self.eat(b'E') {
            return Ok(None);
        }
        self.number()?.map_or_else(|| self.fail("Positive exponent width required in format"), |width| Ok(Some(width)))
    }

    fn defined(&mut self) -> Result<Letter> {
        let mut defined = Defined { iotype: b"DT".to_vec(), values: Vec::new() };
        if let Some(quote @ (b'\'' | b'"')) = self.peek() {
            self.at += 1;
            defined.iotype.extend(self.quoted(quote)?);
        }
        let mut more = self.eat(b'(');
        while more {
            let Some(value) = self.signed()? else { return self.fail("Integer required in DT format") };
            defined.values.push(value);
            more = self.eat(b',');
            if !more && !self.eat(b')') {
                return self.fail("Right parenthesis expected in format");
            }
        }
        let Ok(index) = self.format.defined.len().try_into() else { return self.fail("Too many DT edit descriptors") };
        self.format.defined.push(defined);
        Ok(Letter::Defined(index))
    }

    fn quoted(&mut self, quote: u8) -> Result<Vec<u8>> {
        let mut text = Vec::new();
        loop {
            match self.source[self.at..] {
                [] => return self.fail("Unterminated character constant in format"),
                [first, second, ..] if first == quote && second == quote => self.at += 1,
                [first, ..] if first == quote => break,
                _ => {}
            }
            text.push(self.source[self.at]);
            self.at += 1;
        }
        self.at += 1;
        Ok(text)
    }

    fn hollerith(&mut self, length: usize) -> Result<Step> {
        let source = self.source;
        let Some(text) = source[self.at..].get(..length) else {
            return self.fail("Hollerith constant extends past the end of the format");
        };
        self.at += length;
        Ok(self.literal(text))
    }

    fn literal(&mut self, text: &[u8]) -> Step {
        let start = self.format.literals.len() as u32;
        self.format.literals.extend_from_slice(text);
        Step::Literal { start, end: self.format.literals.len() as u32 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blanks_case_and_commas_do_not_matter() {
        let steps = |text: &str| parse(text.as_bytes()).unwrap().steps;
        assert_eq!(steps(" ( 1p2e1 2.4 / 3h a)'it''s' ) rest"), steps("(1P,2E12.4,/,' a)',\"it's\")"));
    }

    #[test]
    fn reversion_is_to_the_last_outer_group() {
        assert_eq!(parse(b"(a,(i1),2(i2,(i3)),a)").unwrap().reversion, 4);
    }

    #[test]
    fn bad_formats_are_refused() {
        for bad in ["", "i3", "(i3", "(f3.)", "(i)", "('a)", "(9ha)", "(0i3)", "(-2i3)", "(*i3)", "(i99999999999)"] {
            assert!(parse(bad.as_bytes()).is_err(), "{bad}");
        }
    }
}
