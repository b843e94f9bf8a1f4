//! Operations on constant strings of either kind.

use super::{int, is_true, kind_of};
use crate::typed::{Constant, Intrinsic, Type};
use std::cmp::Ordering;

const BLANK: u32 = b' ' as u32;

/// The code of each character.
pub(super) fn characters(value: &Constant, ty: Type) -> Vec<u32> {
    let Constant::Character(bytes) = value else { return Vec::new() };
    let code = |bytes: &[u8]| bytes.iter().rev().fold(0, |code, &byte| code << 8 | u32::from(byte));
    bytes.chunks(kind_of(ty).into()).map(code).collect()
}

pub(crate) fn encode(characters: &[u32], ty: Type) -> Constant {
    let width = usize::from(kind_of(ty));
    let fitting = characters.iter().map(|&code| if width == 1 && code > 255 { b'?'.into() } else { code });
    Constant::Character(fitting.flat_map(|code: u32| code.to_le_bytes().into_iter().take(width)).collect())
}

/// Cut, or padded with blanks.
pub(super) fn resized(value: &Constant, length: i64, ty: Type) -> Constant {
    match value {
        Constant::Character(bytes) if bytes.len() != length as usize * usize::from(kind_of(ty)) => {
            let mut text = characters(value, ty);
            text.resize(length as usize, BLANK);
            encode(&text, ty)
        }
        _ => value.clone(),
    }
}

pub(super) fn compare(left: &Constant, right: &Constant, ty: Type) -> Ordering {
    let (mut left, mut right) = (characters(left, ty), characters(right, ty));
    let length = left.len().max(right.len());
    left.resize(length, BLANK);
    right.resize(length, BLANK);
    left.cmp(&right)
}

pub(super) fn trimmed(text: &[u32]) -> &[u32] {
    &text[..text.iter().rposition(|&code| code != BLANK).map_or(0, |last| last + 1)]
}

/// An elemental intrinsic whose first argument is a string of type `ty`.
pub(super) fn elemental(intrinsic: Intrinsic, arguments: &[Option<&Constant>], ty: Type) -> Option<Constant> {
    let mut text = characters(arguments[0]?, ty);
    let search = |matches: fn(&[u32], &[u32]) -> bool, includes_end: bool| {
        let pattern = characters(arguments[1]?, ty);
        let mut starts = (0..text.len() + usize::from(includes_end)).filter(|&at| matches(&text[at..], &pattern));
        let found = if arguments[2].is_some_and(is_true) { starts.next_back() } else { starts.next() };
        Some(Constant::Integer(found.map_or(0, |at| at as i128 + 1)))
    };
    let turn = match intrinsic {
        Intrinsic::Index => return search(|rest, pattern| rest.starts_with(pattern), true),
        Intrinsic::Scan => return search(|rest, set| set.contains(&rest[0]), false),
        Intrinsic::Verify => return search(|rest, set| !set.contains(&rest[0]), false),
        Intrinsic::Ichar => return Some(Constant::Integer((*text.first()?).into())),
        Intrinsic::LenTrim => return Some(Constant::Integer(trimmed(&text).len() as i128)),
        Intrinsic::Adjustl => text.iter().take_while(|&&code| code == BLANK).count(),
        Intrinsic::Adjustr => trimmed(&text).len(),
        _ => return None,
    };
    text.rotate_left(turn);
    Some(encode(&text, ty))
}

/// CHAR.
pub(super) fn from_code(code: &Constant, ty: Type) -> Option<Constant> {
    let code = int(code)? as u32;
    Some(encode(&[if kind_of(ty) == 1 { code & 0xff } else { code }], ty))
}
