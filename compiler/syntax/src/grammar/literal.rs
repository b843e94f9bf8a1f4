//! Literal constants (R605), BOZ constants and Hollerith constants.

use super::token::*;
use crate::ast::{ExponentLetter, ExprKind, KindSuffix};
use crate::prescan::LITERAL;

type Scan = Option<(ExprKind, usize)>;

/// The constant or name at `at`, and its end.
pub fn scan_leaf(state: &State, at: usize) -> Scan {
    let rest = &state.text[at..];
    let word = name_length(rest).max(digit_count(rest) + usize::from(rest.get(digit_count(rest)) == Some(&b'_')));
    match (&rest[..word], &rest[word..]) {
        ([letter @ (b'b' | b'o' | b'z' | b'x')], [b'\'' | b'"', ..]) => boz(state, at + 1, *letter),
        ([] | [_, .., b'_'], [b'\'' | b'"', ..]) => string(state, at, at + word),
        ([b'a'..=b'z', ..], _) => Some((ExprKind::Name(state.name(at..at + word)), at + word)),
        ([b'0'..=b'9', ..], [b'h', LITERAL, ..]) => {
            let (bytes, end) = literal_bytes(state, at + word + 1);
            Some((ExprKind::Hollerith(bytes), end))
        }
        ([b'0'..=b'9', ..], _) | ([], [b'.', b'0'..=b'9', ..]) => Some(numeric(state, at)),
        _ => {
            let word = dotted_word(rest).filter(|word| is_logical(word))?;
            let (kind, end) = kind_suffix(state, at + word.len() + 2);
            Some((ExprKind::Logical { value: word == b"true", kind }, end))
        }
    }
}

/// The letters of the `.word.` that starts `text`.
pub fn dotted_word(text: &[u8]) -> Option<&[u8]> {
    let rest = text.strip_prefix(b".")?;
    let length = rest.iter().take_while(|byte| byte.is_ascii_lowercase()).count();
    (length > 0 && rest.get(length) == Some(&b'.')).then(|| &rest[..length])
}

pub fn is_logical(word: &[u8]) -> bool {
    matches!(word, b"true" | b"false")
}

fn numeric(state: &State, start: usize) -> (ExprKind, usize) {
    let text = state.text;
    let integer_end = start + digit_count(&text[start..]);
    let mut end = integer_end;
    // The dot of `1.eq.n` belongs to the operator.
    if text.get(end) == Some(&b'.') && dotted_word(&text[end..]).is_none() {
        end += 1 + digit_count(&text[end + 1..]);
    }
    let mut exponent = ExponentLetter::E;
    if let [letter @ (b'e' | b'd' | b'q'), rest @ ..] = &text[end..] {
        let sign = usize::from(matches!(rest, [b'+' | b'-', ..]));
        let digits = digit_count(&rest[sign..]);
        if digits > 0 {
            end += 1 + sign + digits;
            exponent = match letter {
                b'd' => ExponentLetter::D,
                b'q' => ExponentLetter::Q,
                _ => ExponentLetter::E,
            };
        }
    }
    let (kind, after) = kind_suffix(state, end);
    let digits = ascii(&text[start..end]);
    if end == integer_end {
        (ExprKind::Integer { digits, kind }, after)
    } else {
        (ExprKind::Real { text: digits.replace(['d', 'q'], "e"), exponent, kind }, after)
    }
}

fn kind_suffix(state: &State, at: usize) -> (Option<KindSuffix>, usize) {
    let number = || scan_number(state, at + 1).map(|(kind, end)| (Some(KindSuffix::Number(kind)), end));
    let name = || scan_name(state, at + 1).map(|(kind, end)| (Some(KindSuffix::Name(kind)), end));
    (state.text.get(at) == Some(&b'_')).then(|| number().or_else(name)).flatten().unwrap_or((None, at))
}

/// The bytes that were written for the run of [`LITERAL`] at `at`, and its end.
fn literal_bytes(state: &State, at: usize) -> (Vec<u8>, usize) {
    let end = at + state.text[at..].iter().take_while(|&&byte| byte == LITERAL).count();
    (state.characters[at..end].iter().map(|character| character.byte).collect(), end)
}

fn boz(state: &State, quote: usize, letter: u8) -> Scan {
    let (bytes, close) = literal_bytes(state, quote + 1);
    let radix = match letter {
        b'b' => 2,
        b'o' => 8,
        _ => 16,
    };
    let digits = ascii(&bytes).replace(' ', "").to_ascii_lowercase();
    let valid = !digits.is_empty() && digits.chars().all(|digit| digit.is_digit(radix));
    valid.then_some((ExprKind::Boz { radix, digits }, close + 1))
}

/// A string whose opening quote is at `quote`, after any kind prefix that starts at `start`.
fn string(state: &State, start: usize, quote: usize) -> Scan {
    let (written, close) = literal_bytes(state, quote + 1);
    if let &[letter @ (b'b' | b'o' | b'z' | b'x')] = &state.text[close + 1..][..name_length(&state.text[close + 1..])] {
        return boz(state, quote, letter).map(|(constant, end)| (constant, end + 1));
    }
    let kind = match scan_number(state, start) {
        _ if start == quote => None,
        Some((kind, _)) => Some(KindSuffix::Number(kind)),
        None => Some(KindSuffix::Name(state.name(start..quote - 1))),
    };
    Some((ExprKind::String { codes: unquote(&written, Some(state.text[quote]), state.backslash), kind }, close + 1))
}

/// Makes each doubled `quote` single, and obeys escapes if `backslash` is set.
pub fn unquote(mut written: &[u8], quote: Option<u8>, backslash: bool) -> Vec<u32> {
    let mut codes = Vec::with_capacity(written.len());
    loop {
        let (code, length) = match written {
            [] => return codes,
            [b'\\', rest @ ..] if backslash => escape(rest).unwrap_or((b'\\'.into(), 1)),
            &[byte, ..] => (byte.into(), if Some(byte) == quote { 2 } else { 1 }),
        };
        codes.push(code);
        written = written.get(length..).unwrap_or_default();
    }
}

/// The code that a backslash before `text` stands for, and the length of the whole escape.
fn escape(text: &[u8]) -> Option<(u32, usize)> {
    let hexadecimal =
        |digits: usize| Some((u32::from_str_radix(str::from_utf8(text.get(1..=digits)?).ok()?, 16).ok()?, digits + 2));
    let byte = match *text.first()? {
        b'x' => return hexadecimal(2),
        b'u' => return hexadecimal(4),
        b'U' => return hexadecimal(8),
        b'a' => 7,
        b'b' => 8,
        b't' => b'\t',
        b'n' => b'\n',
        b'v' => 11,
        b'f' => 12,
        b'r' => b'\r',
        b'0' => 0,
        byte @ (b'\\' | b'\'' | b'"') => byte,
        _ => return None,
    };
    Some((byte.into(), 2))
}
