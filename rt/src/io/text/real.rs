//! The text of a real number under F, E, D, EN, ES and G editing and in a list, laid out as gfortran does.

use std::sync::atomic::{AtomicBool, Ordering};

use super::State;
use super::write::{integer, justify};
use crate::io::decimal::{Finite, Layout, Real};
use crate::io::error::{Code, Result};
use crate::io::format::{Edit, Letter};
use crate::io::item::load_bits;
use crate::io::modes::{Modes, Round, Sign};

/// Set by `-fno-sign-zero`.
pub static UNSIGNED_ZERO: AtomicBool = AtomicBool::new(false);

/// The field of a real in list-directed output: enough digits to read the same value back.
#[derive(Clone, Copy)]
pub struct ListShape {
    pub width: usize,
    digits: usize,
    exponent: u32,
}

impl ListShape {
    pub fn of_size(bytes: usize) -> ListShape {
        let (width, digits, exponent) = match bytes {
            4 => (16, 9, 2),
            8 => (25, 17, 3),
            _ => (45, 36, 4),
        };
        ListShape { width, digits, exponent }
    }
}

/// Where the point goes among the digits, and what follows them.
#[derive(Clone, Copy)]
struct Shape {
    /// How many digits come before the point. When negative, how many zeros follow it.
    before: isize,
    exponent: Option<Exponent>,
}

#[derive(Clone, Copy)]
struct Exponent {
    letter: u8,
    value: i32,
    /// `Some(0)` means as few digits as possible.
    digits: Option<u32>,
}

/// Appends fields to `out`.
pub struct Editor<'a> {
    out: &'a mut Vec<u8>,
    digits: &'a mut Vec<u8>,
    modes: Modes,
}

impl<'a> Editor<'a> {
    pub fn new(out: &'a mut Vec<u8>, state: &'a mut State) -> Editor<'a> {
        Editor { out, digits: &mut state.digits, modes: state.modes }
    }

    pub fn edit(&mut self, edit: Edit, item: &[u8]) -> Result {
        let width = edit.width.unwrap_or(0) as usize;
        let Some(value) = self.finite(item, width) else { return Ok(()) };
        let places = edit.digits.map_or(ListShape::of_size(item.len()).digits, |digits| digits as usize);
        let (shape, shown) = match edit.letter {
            Letter::F => {
                value.scaled(places as i32 + self.modes.scale, self.modes.round, self.digits);
                let shape = Shape { before: self.digits.len() as isize - places as isize, exponent: None };
                self.field(value, shape, width, width > 0);
                return Ok(());
            }
            Letter::G => {
                let blanks = if width == 0 { 0 } else { edit.exponent.map_or(4, |digits| digits as usize + 2) };
                let tens = (places > 0).then(|| value.significant(places, self.modes.round, self.digits));
                if tens.is_some_and(|tens| self.fixed_in_range(value, tens, width, blanks)) {
                    return Ok(());
                }
                self.scaled_exponential(value, places)?
            }
            Letter::Es => (1, value.significant(places + 1, self.modes.round, self.digits) - 1),
            Letter::En => self.engineering(value, places),
            _ => self.scaled_exponential(value, places)?,
        };
        let exponent = Exponent {
            letter: if edit.letter == Letter::D { b'D' } else { b'E' },
            value: if value.is_zero() { 0 } else { shown },
            digits: edit.exponent.or((width == 0).then_some(0)),
        };
        self.field(
            value,
            Shape { before: shape, exponent: Some(exponent) },
            width,
            width > 0 || exponent.digits == Some(0),
        );
        Ok(())
    }

    /// A list item, or without `padded` one part of a complex item.
    pub fn list(&mut self, item: &[u8], padded: bool) {
        let shape = ListShape::of_size(item.len());
        let (width, blanks) = if padded { (shape.width, shape.exponent as usize + 2) } else { (0, 0) };
        let Some(value) = self.finite(item, width) else { return };
        let mut tens = value.significant(shape.digits, self.modes.round, self.digits);
        if self.fixed_in_range(value, tens, width, blanks) {
            return;
        }
        if !padded {
            tens = value.significant(shape.digits + 1, self.modes.round, self.digits);
        }
        let exponent = Exponent { letter: b'E', value: tens - 1, digits: Some(shape.exponent) };
        self.field(value, Shape { before: 1, exponent: Some(exponent) }, width, true);
    }

    /// The item's value, or `None` after writing an infinity or a NaN.
    #[inline]
    fn finite(&mut self, item: &[u8], width: usize) -> Option<Finite> {
        let start = self.out.len();
        match Layout::of_size(item.len()).decode(load_bits(item)) {
            Real::Finite(value) => return Some(value),
            Real::Nan => self.out.extend(b"NaN"),
            Real::Infinite { negative } => {
                if negative || width != 3 {
                    self.sign(negative);
                }
                let room = width >= self.out.len() - start + "Infinity".len();
                self.out.extend(if room { "Infinity" } else { "Inf" }.bytes());
            }
        }
        if width > 0 {
            justify(self.out, start, width);
        }
        None
    }

    /// G editing's F form, if the digits, which are worth `0.digits * 10^tens`, are in its range.
    #[inline]
    fn fixed_in_range(&mut self, value: Finite, tens: i32, width: usize, blanks: usize) -> bool {
        if !(0..=self.digits.len() as i32).contains(&tens) {
            return false;
        }
        let start = self.out.len();
        let room = if width == 0 { 0 } else { width.saturating_sub(blanks).max(1) };
        // The first digit of zero is the optional one before the point.
        self.digits.truncate(self.digits.len() - usize::from(value.is_zero()));
        let before = if value.is_zero() { 0 } else { tens as isize };
        self.field(value, Shape { before, exponent: None }, room, true);
        if width > 0 {
            self.out.resize(start + width, if self.out[start] == b'*' { b'*' } else { b' ' });
        }
        true
    }

    /// Rounds for E and D editing. Returns the digits before the point, and the exponent.
    fn scaled_exponential(&mut self, value: Finite, places: usize) -> Result<(isize, i32)> {
        let (scale, places) = (self.modes.scale as isize, places as isize);
        Code::Format
            .fail_if(places == 0 && scale == 0, "Precision not greater than zero in format specifier 'E' or 'D'")?;
        let out_of_range = scale <= -places || scale > places + 1;
        Code::Format.fail_if(out_of_range, "Scale factor out of range in format specifier 'E' or 'D'")?;
        let tens = value.significant((places + scale.min(1)) as usize, self.modes.round, self.digits);
        Ok((scale, tens - scale as i32))
    }

    fn engineering(&mut self, value: Finite, places: usize) -> (isize, i32) {
        let before = |tens: i32| (tens - 1).rem_euclid(3) as usize + 1;
        let unrounded = value.significant(1, Round::Zero, self.digits);
        let tens = value.significant(before(unrounded) + places, self.modes.round, self.digits);
        // Rounding up to a power of ten moves the point, and leaves only zeros after the first digit.
        self.digits.resize(before(tens) + places, b'0');
        (before(tens) as isize, tens - before(tens) as i32)
    }

    #[inline]
    fn sign(&mut self, negative: bool) {
        if negative || self.modes.sign == Sign::Plus {
            self.out.push(if negative { b'-' } else { b'+' });
        }
    }

    /// Lays the digits out. A `width` of 0 means as narrow as possible.
    fn field(&mut self, value: Finite, shape: Shape, width: usize, wants_zero: bool) {
        let start = self.out.len();
        let (whole, zeros) = (shape.before.max(0) as usize, (-shape.before).max(0) as usize);
        let negative = value.negative
            && !(UNSIGNED_ZERO.load(Ordering::Relaxed) && self.digits.iter().all(|&digit| digit == b'0'));
        let signed = negative || self.modes.sign == Sign::Plus;
        let (lettered, exponent_digits) = shape.exponent.map_or((false, 0), Exponent::layout);
        let exponent_length = usize::from(lettered) + usize::from(shape.exponent.is_some()) + exponent_digits;
        let length = usize::from(signed) + 1 + zeros + self.digits.len() + exponent_length;
        let needs_zero = zeros == 0 && self.digits.is_empty();
        let leading_zero = whole == 0 && (needs_zero || wants_zero && length != width);
        let blanks = width.saturating_sub(length + usize::from(leading_zero));

        self.out.resize(start + blanks, b' ');
        self.sign(negative);
        if leading_zero {
            self.out.push(b'0');
        }
        self.out.extend_from_slice(&self.digits[..whole]);
        self.out.push(self.modes.decimal.symbol());
        self.out.resize(self.out.len() + zeros, b'0');
        self.out.extend_from_slice(&self.digits[whole..]);
        if let Some(exponent) = shape.exponent {
            if lettered {
                self.out.push(exponent.letter);
            }
            integer(self.out, exponent.value.into(), exponent_digits, Sign::Plus);
        }
        if width > 0 && self.out.len() - start != width
            || self.out.len() - start > blanks + length + usize::from(leading_zero)
        {
            let stars = if width > 0 { width } else { length };
            self.out.truncate(start);
            self.out.resize(start + stars, b'*');
        }
    }
}

impl Exponent {
    /// Whether the letter appears, and the room for digits.
    fn layout(self) -> (bool, usize) {
        match self.digits {
            Some(0) => (true, self.value.unsigned_abs().max(1).ilog10() as usize + 1),
            Some(digits) => (true, digits as usize),
            None if self.value.abs() < 100 => (true, 2),
            None => (false, 3),
        }
    }
}
