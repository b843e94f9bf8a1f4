//! Output editing of one item.

use farro_abi::io::Category;

use super::{Text, characters, real};
use crate::io::decimal::push_integer;
use crate::io::error::Result;
use crate::io::format::{Edit, Letter};
use crate::io::item::{load_bits, load_integer};
use crate::io::modes::Sign;

/// `edit` must suit `category`. A complex item comes one part at a time.
#[inline]
pub fn field(text: &mut Text, edit: Edit, category: Category, item: &[u8]) -> Result {
    let width = edit.width.unwrap_or(0) as usize;
    let least = edit.digits.filter(|_| edit.letter != Letter::G).unwrap_or(1) as usize;
    match (edit.letter, category) {
        (Letter::A, _) | (Letter::G, Category::Character | Category::Wide) => string(text, width, category, item),
        (Letter::L, _) | (Letter::G, Category::Logical) => {
            let field = text.space(width.max(1))?;
            field.fill(b' ');
            field[field.len() - 1] = truth(item);
            Ok(())
        }
        (Letter::I, _) | (Letter::G, Category::Integer) => text.put_with(|out, state| {
            integer(out, load_integer(item), least, state.modes.sign);
            justify(out, 0, if width == 0 { out.len().max(1) } else { width });
            Ok(())
        }),
        (Letter::Radix(bits), _) => text.put_with(|out, _| {
            radix(out, load_bits(item), bits.into(), least);
            justify(out, 0, if width == 0 { out.len().max(1) } else { width });
            Ok(())
        }),
        _ => text.put_with(|out, state| real::Editor::new(out, state).edit(edit, item)),
    }
}

pub fn truth(item: &[u8]) -> u8 {
    if load_bits(item) == 0 { b'F' } else { b'T' }
}

/// Right-justifies `out[start..]` in `width` columns, or fills them with stars if it does not fit.
#[inline]
pub fn justify(out: &mut Vec<u8>, start: usize, width: usize) {
    let end = out.len();
    match width.checked_sub(end - start) {
        Some(0) => {}
        Some(blanks) => {
            out.resize(start + width, b' ');
            out.copy_within(start..end, start + blanks);
            out[start..start + blanks].fill(b' ');
        }
        None => {
            out.truncate(start);
            out.resize(start + width, b'*');
        }
    }
}

/// Appends `value` with at least `least` digits.
#[inline]
pub fn integer(out: &mut Vec<u8>, value: i128, least: usize, sign: Sign) {
    if value < 0 {
        out.push(b'-');
    } else if sign == Sign::Plus && (value > 0 || least > 0) {
        out.push(b'+');
    }
    let start = out.len();
    push_integer(value.unsigned_abs(), out);
    if out.len() - start < least {
        let zeros = least - (out.len() - start);
        out.resize(start + least, b'0');
        out[start..].rotate_right(zeros);
    }
}

fn radix(out: &mut Vec<u8>, value: u128, bits: u32, least: usize) {
    let count = (128 - value.leading_zeros()).div_ceil(bits);
    out.resize(least.saturating_sub(count as usize), b'0');
    out.extend((0..count).rev().map(|place| b"0123456789ABCDEF"[(value >> (place * bits)) as usize % (1 << bits)]));
}

/// A `width` of 0 means the item's length.
fn string(text: &mut Text, width: usize, category: Category, item: &[u8]) -> Result {
    let each = characters::bytes_each(category);
    let length = item.len() / each;
    if width > length {
        text.space(width - length)?.fill(b' ');
    }
    let shown = if width == 0 { item } else { &item[..width.min(length) * each] };
    if category != Category::Wide {
        return text.put(shown);
    }
    text.put_with(|out, state| {
        characters::encode(out, category, shown, state.encoding);
        Ok(())
    })
}
