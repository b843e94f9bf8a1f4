//! Input editing of one item.

use farro_abi::io::Category;

use super::number::{self, Invalid};
use super::{Text, characters};
use crate::io::error::{Code, Error, Result};
use crate::io::format::{Edit, Letter};
use crate::io::modes::{Blank, Encoding};

/// `edit` must suit `category`. A complex item comes one part at a time.
#[inline]
pub fn field(text: &mut Text, edit: Edit, category: Category, item: &mut [u8]) -> Result {
    let letter = match (edit.letter, category) {
        (Letter::G, Category::Character | Category::Wide) => Letter::A,
        (Letter::G, Category::Integer) => Letter::I,
        (Letter::G, Category::Logical) => Letter::L,
        (letter, _) => letter,
    };
    Code::Format.fail_if(edit.width == Some(0), "Zero width in format descriptor")?;
    let ends_statement = match letter {
        Letter::A => string(text, edit.width, category, item)?,
        _ => value(text, Edit { letter, ..edit }, item)?,
    };
    if ends_statement { Err(Error::end_of_record()) } else { Ok(()) }
}

#[inline]
fn value(text: &mut Text, edit: Edit, item: &mut [u8]) -> Result<bool> {
    let taken = text.take(edit.width.unwrap_or(1) as usize, Some(text.state.modes.decimal.separator()))?;
    let (field, modes) = (&text.state.line.bytes[taken.range], &text.state.modes);
    let padded;
    // As in gfortran, padding adds zeros only to integers.
    let field = if modes.blank == Blank::Zero && matches!(edit.letter, Letter::I | Letter::Radix(_)) {
        padded = [field, &b" ".repeat(taken.padding)].concat();
        &padded
    } else {
        field
    };
    let parsed = match edit.letter {
        Letter::I => number::integer(item, field, modes.blank),
        Letter::Radix(bits) => number::radix(item, field, bits, modes.blank),
        Letter::L => number::logical(item, field),
        _ => number::real(item, field, edit.digits.unwrap_or(0), modes),
    };
    match (parsed, edit.letter) {
        (Ok(()), _) => Ok(taken.ends_statement),
        _ if taken.ends_statement => Ok(true),
        (Err(Invalid::Overflow), Letter::I | Letter::Radix(_)) => {
            Code::BadValue.fail("Value overflowed during integer read")
        }
        (_, Letter::I | Letter::Radix(_)) => Code::BadValue.fail("Bad value during integer read"),
        (_, Letter::L) => Code::BadValue.fail("Bad logical value"),
        _ => Code::BadValue.fail("Bad value during floating point read"),
    }
}

/// A field wider than the item gives its last characters.
fn string(text: &mut Text, width: Option<u32>, category: Category, item: &mut [u8]) -> Result<bool> {
    let length = item.len() / characters::bytes_each(category);
    let width = width.map_or(length, |width| width as usize);
    let encoding = if category == Category::Wide { text.state.encoding } else { Encoding::Default };
    text.fetch()?;
    let bytes_in = |count: usize| match encoding {
        Encoding::Default => count,
        Encoding::Utf8 => {
            count
                + characters::decode(text.state.line.rest(), encoding)
                    .take(count)
                    .map(|(_, size)| size - 1)
                    .sum::<usize>()
        }
    };
    let (skipped, whole) = (bytes_in(width.saturating_sub(length)), bytes_in(width));
    let taken = text.take(whole, None)?;
    let field = text.state.line.bytes[taken.range].get(skipped..).unwrap_or_default();
    characters::assign(item, category, field, encoding);
    Ok(taken.ends_statement)
}
