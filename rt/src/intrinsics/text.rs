//! Comparing and searching strings. Those of one-byte characters are handled a word or a vector at a time.

use super::{slice, slice_mut};
use std::cmp::Ordering;

const WORD: usize = size_of::<u64>();
const BLANKS: u64 = u64::from_ne_bytes([b' '; WORD]);
/// Runs of blanks are skipped in blocks this long, which compare as two vectors.
const BLOCK: usize = 32;
/// Below this many bytes, a plain loop beats setting up a quicker search.
const SHORT: usize = 16;

pub trait Character: Copy + Ord {
    const BLANK: Self;

    fn leading_blanks(text: &[Self]) -> usize {
        text.iter().take_while(|&&character| character == Self::BLANK).count()
    }

    fn len_trim(text: &[Self]) -> usize {
        text.iter().rposition(|&character| character != Self::BLANK).map_or(0, |last| last + 1)
    }

    /// Of two strings of one length.
    fn order(a: &[Self], b: &[Self]) -> Ordering {
        a.cmp(b)
    }

    /// `part` is not empty.
    fn find(text: &[Self], part: &[Self], back: bool) -> Option<usize> {
        first_or_last(text.windows(part.len()), back, |window| window == part)
    }

    /// The first or last character whose membership of `set` is `member`.
    fn find_in_set(text: &[Self], set: &[Self], member: bool, back: bool) -> Option<usize> {
        first_or_last(text.iter(), back, |character| set.contains(character) == member)
    }
}

fn first_or_last<I>(mut items: I, back: bool, test: impl FnMut(I::Item) -> bool) -> Option<usize>
where
    I: DoubleEndedIterator + ExactSizeIterator,
{
    if back { items.rposition(test) } else { items.position(test) }
}

impl Character for u32 {
    const BLANK: u32 = b' ' as u32;
}

impl Character for u8 {
    const BLANK: u8 = b' ';

    fn leading_blanks(text: &[u8]) -> usize {
        let mut at = BLOCK * text.as_chunks().0.iter().take_while(|&block| *block == [b' '; BLOCK]).count();
        while let Some(word) = text[at..].first_chunk() {
            match u64::from_le_bytes(*word) ^ BLANKS {
                0 => at += WORD,
                others => return at + others.trailing_zeros() as usize / 8,
            }
        }
        at + text[at..].iter().take_while(|&&byte| byte == b' ').count()
    }

    fn len_trim(mut text: &[u8]) -> usize {
        while let Some((rest, &block)) = text.split_last_chunk()
            && block == [b' '; BLOCK]
        {
            text = rest;
        }
        while let Some((rest, &word)) = text.split_last_chunk() {
            match u64::from_le_bytes(word) ^ BLANKS {
                0 => text = rest,
                others => return text.len() - others.leading_zeros() as usize / 8,
            }
        }
        text.iter().rposition(|&byte| byte != b' ').map_or(0, |last| last + 1)
    }

    #[inline]
    fn order(a: &[u8], b: &[u8]) -> Ordering {
        let word = |text: &[u8], at: usize| text[at..].first_chunk().map(|word| u64::from_be_bytes(*word));
        match a.len() {
            ..WORD => a.iter().cmp(b),
            // The second word overlaps the first.
            length @ ..=SHORT => {
                word(a, 0).cmp(&word(b, 0)).then_with(|| word(a, length - WORD).cmp(&word(b, length - WORD)))
            }
            _ => a.cmp(b),
        }
    }

    #[inline]
    fn find(text: &[u8], part: &[u8], back: bool) -> Option<usize> {
        match (part, back) {
            (&[byte], _) if text.len() < SHORT => first_or_last(text.iter(), back, |&other| other == byte),
            (&[byte], false) => memchr::memchr(byte, text),
            (&[byte], true) => memchr::memrchr(byte, text),
            _ if text.len() < 4 * SHORT => {
                first_or_last(text.windows(part.len()), back, |window| window[..2] == part[..2] && window == part)
            }
            (_, false) => memchr::memmem::find(text, part),
            (_, true) => memchr::memmem::rfind(text, part),
        }
    }

    fn find_in_set(text: &[u8], set: &[u8], member: bool, back: bool) -> Option<usize> {
        match (set, member, back) {
            ([_], true, _) => Self::find(text, set, back),
            (b" ", false, false) => Some(Self::leading_blanks(text)).filter(|&at| at < text.len()),
            (b" ", false, true) => Self::len_trim(text).checked_sub(1),
            _ if (1..=WORD).contains(&set.len()) && text.len() < 4 * SHORT => {
                // The set fills one word, in which a byte is zero where it matches.
                const ONES: u64 = u64::from_ne_bytes([1; WORD]);
                let all = set.iter().fold(ONES * u64::from(set[0]), |all, &byte| all << 8 | u64::from(byte));
                let has_zero = |word: u64| word.wrapping_sub(ONES) & !word & ONES << 7 != 0;
                first_or_last(text.iter(), back, |&byte| has_zero(all ^ (ONES * u64::from(byte))) == member)
            }
            _ if text.len() * set.len() < 4 * SHORT || text.len() == 1 => {
                first_or_last(text.iter(), back, |byte| set.iter().any(|other| other == byte) == member)
            }
            _ => {
                let mut is_member = [false; 256];
                set.iter().for_each(|&byte| is_member[usize::from(byte)] = true);
                first_or_last(text.iter(), back, |&byte| is_member[usize::from(byte)] == member)
            }
        }
    }
}

pub fn len_trim<C: Character>(text: &[C]) -> usize {
    C::len_trim(text)
}

/// The shorter string counts as padded with blanks.
#[inline]
pub fn compare<C: Character>(a: &[C], b: &[C]) -> Ordering {
    let against_blanks = |rest: &[C]| {
        let blanks = if rest[0] == C::BLANK { C::leading_blanks(rest) } else { 0 };
        rest.get(blanks).map_or(Ordering::Equal, |c| c.cmp(&C::BLANK))
    };
    if a.len() == b.len() {
        return C::order(a, b);
    }
    let common = a.len().min(b.len());
    C::order(&a[..common], &b[..common]).then_with(|| match a.len() > b.len() {
        true => against_blanks(&a[common..]),
        false => against_blanks(&b[common..]).reverse(),
    })
}

fn index<C: Character>(text: &[C], part: &[C], back: bool) -> Option<usize> {
    match part {
        [] => Some(if back { text.len() } else { 0 }),
        _ => C::find(text, part, back),
    }
}

/// Fortran counts from 1, and gives 0 for nowhere.
fn position(found: Option<usize>) -> i64 {
    found.map_or(0, |at| at as i64 + 1)
}

/// Evaluates `$body` with each address rebound as a slice of characters of `$kind`.
macro_rules! by_kind {
    ($kind:expr, $(($text:ident, $length:ident)),* => $body:expr) => {
        if $kind == 1 { by_kind!(@as u8, $($text $length)* => $body) } else { by_kind!(@as u32, $($text $length)* => $body) }
    };
    (@as $character:ty, $($text:ident $length:ident)* => $body:expr) => {{
        // SAFETY: compiled code passes a string's own address, length and kind.
        $(let $text = unsafe { slice($text.cast::<$character>(), $length) };)*
        $body
    }};
}

entries! {
    fn text_leading_blanks(text: *const u8, length: i64, kind: i32) -> i64 {
        by_kind!(kind, (text, length) => Character::leading_blanks(text) as i64)
    }

    fn text_index(text: *const u8, length: i64, part: *const u8, part_length: i64, back: i32, kind: i32) -> i64 {
        position(by_kind!(kind, (text, length), (part, part_length) => index(text, part, back != 0)))
    }

    fn text_scan(text: *const u8, length: i64, set: *const u8, count: i64, back: i32, kind: i32) -> i64 {
        position(by_kind!(kind, (text, length), (set, count) => Character::find_in_set(text, set, true, back != 0)))
    }

    fn text_verify(text: *const u8, length: i64, set: *const u8, count: i64, back: i32, kind: i32) -> i64 {
        position(by_kind!(kind, (text, length), (set, count) => Character::find_in_set(text, set, false, back != 0)))
    }

    fn text_repeat(to: *mut u8, from: Text, copies: i64) {
        // SAFETY: compiled code has made room for the copies.
        repeat(unsafe { slice_mut(to, from.len() as i64 * copies) }, from);
    }

    fn selected_char_kind(name: Text) -> i32 {
        match &*name[..len_trim(name)].to_ascii_lowercase() {
            b"ascii" | b"default" => 1,
            b"iso_10646" => 4,
            _ => -1,
        }
    }
}

/// Fills `to` with copies of `from`, doubling what is there at each step.
fn repeat(to: &mut [u8], from: &[u8]) {
    match *from {
        _ if to.is_empty() => {}
        [byte] => to.fill(byte),
        [a, b] => to.as_chunks_mut().0.fill([a, b]),
        [a, b, c, d] => to.as_chunks_mut().0.fill([a, b, c, d]),
        _ if to.len() <= 2 * SHORT => {
            for at in 0..to.len() {
                to[at] = if at < from.len() { from[at] } else { to[at - from.len()] };
            }
        }
        _ => {
            to[..from.len()].copy_from_slice(from);
            let mut filled = from.len();
            while filled < to.len() {
                let count = filled.min(to.len() - filled);
                to.copy_within(..count, filled);
                filled += count;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shorter_string_is_padded_with_blanks() {
        assert_eq!(compare(b"ab", b"ab           "), Ordering::Equal);
        assert_eq!(compare(b"ab", b"ab  c"), Ordering::Less);
        assert_eq!(compare(b"ab", b"ab \t"), Ordering::Greater);
    }

    /// The wide kind uses the plain definitions, so it checks every shortcut of the narrow one.
    #[test]
    fn both_kinds_agree_at_every_length() {
        let wide = |text: &[u8]| text.iter().map(|&byte| u32::from(byte)).collect::<Vec<_>>();
        for (before, after) in (0..80).flat_map(|before| [0, 1, 7, 8, 33, 70].map(|after| (before, after))) {
            for middle in ["", "a", "ab,ab\t"] {
                let text = [" ".repeat(before), middle.into(), " ".repeat(after)].concat().into_bytes();
                let text32 = wide(&text);
                assert_eq!(
                    (len_trim(&text), u8::leading_blanks(&text)),
                    (len_trim(&text32), u32::leading_blanks(&text32))
                );
                for (other, back) in
                    ["", " ", "b", "ab", " ,ab"].map(str::as_bytes).iter().flat_map(|s| [(s, false), (s, true)])
                {
                    let other32 = wide(other);
                    assert_eq!(compare(&text, other), compare(&other32, &text32).reverse());
                    assert_eq!(index(&text, other, back), index(&text32, &other32, back));
                    for member in [false, true] {
                        let expected = u32::find_in_set(&text32, &other32, member, back);
                        assert_eq!(u8::find_in_set(&text, other, member, back), expected);
                    }
                }
            }
        }
    }
}
