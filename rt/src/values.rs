//! String comparison and trimming, and the memory operations that assignments and constructors call.

use farro_abi::implements;
use farro_abi::values::Buffer;
use std::cmp::Ordering;

const BLANKS: [u8; 8] = [b' '; 8];

/// # Safety
/// `data` leads to `length` readable characters, unless `length` is not positive.
unsafe fn characters<'a, T>(data: *const T, length: i64) -> &'a [T] {
    // SAFETY: the caller's promise.
    if length > 0 { unsafe { std::slice::from_raw_parts(data, length as usize) } } else { &[] }
}

fn trim_end<T: Copy + PartialEq + From<u8>>(mut text: &[T]) -> &[T] {
    let blanks = BLANKS.map(T::from);
    while let Some((rest, last)) = text.split_last_chunk()
        && *last == blanks
    {
        text = rest;
    }
    &text[..text.iter().rposition(|&character| character != blanks[0]).map_or(0, |last| last + 1)]
}

fn compare<T: Copy + Ord + From<u8>>(first: &[T], second: &[T]) -> Ordering {
    let (shared, blank) = (first.len().min(second.len()), T::from(b' '));
    let against_blanks = |rest: &[T]| {
        trim_end(rest).iter().find(|&&character| character != blank).map_or(Ordering::Equal, |other| other.cmp(&blank))
    };
    first[..shared]
        .cmp(&second[..shared])
        .then_with(|| against_blanks(&first[shared..]))
        .then_with(|| against_blanks(&second[shared..]).reverse())
}

macro_rules! text_entry_points {
    ($character:ty: $compare:ident $compare_symbol:ident, $trimmed:ident $trimmed_symbol:ident) => {
        implements!(values::$compare, $compare_symbol);
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $compare_symbol(
            first: *const $character,
            first_length: i64,
            second: *const $character,
            second_length: i64,
        ) -> i32 {
            // SAFETY: compiled code passes each string with its length.
            unsafe { compare(characters(first, first_length), characters(second, second_length)) as i32 }
        }

        implements!(values::$trimmed, $trimmed_symbol);
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $trimmed_symbol(text: *const $character, length: i64) -> i64 {
            // SAFETY: compiled code passes the string with its length.
            trim_end(unsafe { characters(text, length) }).len() as i64
        }
    };
}
text_entry_points!(u8: compare_text farro_compare_text, trimmed_length farro_trimmed_length);
text_entry_points!(u32: compare_wide_text farro_compare_wide_text, trimmed_wide_length farro_trimmed_wide_length);

implements!(values::move_bytes, farro_move_bytes);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_move_bytes(to: *mut u8, from: *mut u8, bytes: i64) {
    // SAFETY: compiled code passes two objects of this size.
    unsafe { libc::memmove(to.cast(), from.cast(), bytes as usize) };
}

implements!(values::grow, farro_grow);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_grow(buffer: *mut Buffer, bytes: i64) {
    // SAFETY: compiled code passes a buffer of its own.
    let buffer = unsafe { &mut *buffer };
    buffer.capacity = bytes.saturating_add(1).max(2 * buffer.capacity).max(256);
    // SAFETY: the data is null or came from this same call.
    buffer.data = unsafe { libc::realloc(buffer.data.cast(), buffer.capacity as usize) }.cast();
    if buffer.data.is_null() {
        crate::program::fail(format_args!("no memory for a temporary of {bytes} bytes"));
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
        assert_eq!(trim_end(b"a b                   "), b"a b");
    }
}
