//! The values of integer, real and logical input fields, for both formatted and list-directed input.

use crate::io::decimal::{Digits, Layout};
use crate::io::item::store_bits;
use crate::io::modes::{Blank, Modes};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Invalid {
    Syntax,
    Overflow,
}

pub type Parsed = Result<(), Invalid>;

pub fn is_blank(byte: u8) -> bool {
    matches!(byte, b' ' | b'\t' | b'\r' | b'\n')
}

/// Whether `field` starts with a minus sign, and what follows its sign.
fn split_sign(field: &[u8]) -> (bool, &[u8]) {
    match field {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, field),
    }
}

#[inline]
fn unsigned(field: &[u8], radix: u32, blank: Blank) -> Result<u128, Invalid> {
    let mut value = 0u128;
    for &byte in field {
        let digit = match char::from(byte).to_digit(radix) {
            Some(digit) => digit,
            None if !is_blank(byte) => return Err(Invalid::Syntax),
            None if blank == Blank::Zero => 0,
            None => continue,
        };
        value = match u64::try_from(value) {
            Ok(small) => u128::from(small) * u128::from(radix) + u128::from(digit),
            Err(_) => {
                value.checked_mul(radix.into()).and_then(|v| v.checked_add(digit.into())).ok_or(Invalid::Overflow)?
            }
        };
    }
    Ok(value)
}

#[inline]
pub fn integer(item: &mut [u8], field: &[u8], blank: Blank) -> Parsed {
    let field = field.trim_ascii_start();
    let (negative, digits) = split_sign(field);
    if digits.is_empty() && !field.is_empty() {
        return Err(Invalid::Syntax);
    }
    let magnitude = unsigned(digits, 10, blank)?;
    if magnitude > (1 << (8 * item.len() - 1)) - u128::from(!negative) {
        return Err(Invalid::Overflow);
    }
    store_bits(item, if negative { magnitude.wrapping_neg() } else { magnitude });
    Ok(())
}

/// B, O or Z editing, with `bits` bits in each digit.
pub fn radix(item: &mut [u8], field: &[u8], bits: u8, blank: Blank) -> Parsed {
    let (negative, digits) = split_sign(field.trim_ascii_start());
    let magnitude = unsigned(digits, 1 << bits, blank)?;
    if magnitude.checked_shr(8 * item.len() as u32).is_some_and(|excess| excess != 0) {
        return Err(Invalid::Overflow);
    }
    store_bits(item, if negative { magnitude.wrapping_neg() } else { magnitude });
    Ok(())
}

pub fn logical(item: &mut [u8], field: &[u8]) -> Parsed {
    let field = field.trim_ascii_start();
    match field.strip_prefix(b".").unwrap_or(field).first() {
        Some(b'T' | b't') => store_bits(item, 1),
        Some(b'F' | b'f') => store_bits(item, 0),
        _ => return Err(Invalid::Syntax),
    }
    Ok(())
}

/// `implied` is the number of digits after the point when the field shows none.
pub fn real(item: &mut [u8], field: &[u8], implied: u32, modes: &Modes) -> Parsed {
    let layout = Layout::of_size(item.len());
    let (negative, mut rest) = split_sign(field.trim_ascii_start());
    if let [b'i' | b'I' | b'n' | b'N', ..] = rest.trim_ascii_start() {
        store_bits(item, layout.sign(negative) | special(rest.trim_ascii(), layout)?);
        return Ok(());
    }
    let mut digits = Digits::default();
    take_digits(&mut rest, &mut digits, modes.blank);
    let mut places = implied.into();
    if let Some(fraction) = rest.strip_prefix(&[modes.decimal.symbol()]) {
        rest = fraction;
        places = take_digits(&mut rest, &mut digits, modes.blank);
    }
    let exponent = match rest {
        [] => -i64::from(modes.scale),
        [b'e' | b'E' | b'd' | b'D' | b'q' | b'Q', rest @ ..] => exponent(rest.trim_ascii_start(), modes.blank)?,
        [b'+' | b'-', ..] => exponent(rest, modes.blank)?,
        _ => return Err(Invalid::Syntax),
    };
    store_bits(item, digits.to_bits(exponent - places, negative, layout, modes.round));
    Ok(())
}

/// Returns how many digits there were.
#[inline]
fn take_digits(rest: &mut &[u8], digits: &mut Digits, blank: Blank) -> i64 {
    let mut count = 0;
    while let Some(eight) = rest.first_chunk()
        && digits.push_eight(*eight)
    {
        (*rest, count) = (&rest[8..], count + 8);
    }
    while let [byte, later @ ..] = *rest {
        if byte.is_ascii_digit() || is_blank(*byte) && blank == Blank::Zero {
            digits.push(byte.saturating_sub(b'0'));
            count += 1;
        } else if !is_blank(*byte) {
            break;
        }
        *rest = later;
    }
    count
}

fn exponent(field: &[u8], blank: Blank) -> Result<i64, Invalid> {
    let (negative, digits) = split_sign(field);
    if digits.is_empty() {
        return Err(Invalid::Syntax);
    }
    let magnitude = i64::from(u32::try_from(unsigned(digits, 10, blank)?).map_err(|_| Invalid::Syntax)?);
    Ok(if negative { -magnitude } else { magnitude })
}

fn special(word: &[u8], layout: Layout) -> Result<u128, Invalid> {
    match &word.to_ascii_lowercase()[..] {
        b"inf" | b"infinity" => Ok(layout.infinity()),
        b"nan" | [b'n', b'a', b'n', b'(', .., b')'] => Ok(layout.nan()),
        _ => Err(Invalid::Syntax),
    }
}
