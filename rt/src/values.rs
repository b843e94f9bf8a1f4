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

implements!(values::copy_and_pad, farro_copy_and_pad);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_copy_and_pad(to: *mut u8, from: *const u8, bytes: i64, rest: *mut u8, blanks: i64) {
    /// Keeps the saving of registers out of the quick way.
    #[inline(never)]
    unsafe extern "C" fn by_library(to: *mut u8, from: *const u8, bytes: i64, rest: *mut u8, blanks: i64) {
        // SAFETY: as below.
        unsafe {
            to.copy_from(from, bytes.max(0) as usize);
            if blanks > 0 {
                rest.write_bytes(b' ', blanks as usize);
            }
        }
    }
    // SAFETY: compiled code passes so many bytes at each address.
    unsafe {
        if bytes > FEW_BYTES {
            return by_library(to, from, bytes, rest, blanks);
        }
        move_few(to, from, bytes);
        match blanks {
            ..=0 => {}
            1..=FEW_BYTES => move_few(rest, [b' '; FEW_BYTES as usize].as_ptr(), blanks),
            _ => rest.write_bytes(b' ', blanks as usize),
        }
    }
}

const FEW_BYTES: i64 = 16;

/// As `memmove`, for at most `FEW_BYTES`. Two words that may overlap cover them.
#[inline(always)]
unsafe fn move_few(to: *mut u8, from: *const u8, bytes: i64) {
    unsafe fn ends<Word>(to: *mut u8, from: *const u8, bytes: i64) {
        let last = bytes as usize - size_of::<Word>();
        // SAFETY: both words lie within the bytes.
        unsafe {
            let words = (from.cast::<Word>().read_unaligned(), from.add(last).cast::<Word>().read_unaligned());
            to.cast::<Word>().write_unaligned(words.0);
            to.add(last).cast::<Word>().write_unaligned(words.1);
        }
    }
    // SAFETY: the caller has so many bytes at each address.
    unsafe {
        if bytes >= 8 {
            ends::<u64>(to, from, bytes)
        } else if bytes >= 4 {
            ends::<u32>(to, from, bytes)
        } else if bytes >= 2 {
            ends::<u16>(to, from, bytes)
        } else if bytes == 1 {
            to.write(from.read())
        }
    }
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
