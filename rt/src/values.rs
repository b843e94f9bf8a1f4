//! String comparison and trimming, and the memory operations that assignments and constructors call.

use crate::intrinsics::slice;
use crate::intrinsics::text::{compare, len_trim};
use farro_abi::implements;
use farro_abi::values::Buffer;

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
            unsafe { compare(slice(first, first_length), slice(second, second_length)) as i32 }
        }

        implements!(values::$trimmed, $trimmed_symbol);
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $trimmed_symbol(text: *const $character, length: i64) -> i64 {
            // SAFETY: compiled code passes the string with its length.
            len_trim(unsafe { slice(text, length) }) as i64
        }
    };
}
text_entry_points!(u8: compare_text farro_compare_text, trimmed_length farro_trimmed_length);
text_entry_points!(u32: compare_wide_text farro_compare_wide_text, trimmed_wide_length farro_trimmed_wide_length);

implements!(values::move_bytes, farro_move_bytes);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_move_bytes(to: *mut u8, from: *mut u8, bytes: i64) {
    /// A wide load must wait for the narrow stores that have just made a descriptor, so small objects move by words.
    const MOST_BY_WORDS: i64 = 160;
    let (to_words, from_words) = (to.cast::<u64>(), from.cast::<u64>());
    let is_apart = to.addr().abs_diff(from.addr()) >= bytes as usize;
    if bytes <= MOST_BY_WORDS && (to.addr() | from.addr() | bytes as usize).is_multiple_of(8) && is_apart {
        for word in 0..bytes as usize / 8 {
            // SAFETY: compiled code passes two objects of this size, and these are aligned.
            unsafe { to_words.add(word).write_volatile(from_words.add(word).read_volatile()) };
        }
        return;
    }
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
