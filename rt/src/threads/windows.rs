//! Copies that grow to hold the part of an array that one piece of a loop accumulates into.

use super::turns::await_turn;
use crate::memory::{allocate, free};
use farro_abi::implements;
use farro_abi::threads::Window;

/// The first size of a window, in bytes.
const SMALLEST: usize = 1024;

implements!(threads::window_reach, farro_window_reach);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_window_reach(window: *mut Window, address: i64, size: i64, identity: i64, most_bytes: i64) {
    // SAFETY: the window is a local of the piece.
    let (window, address, size) = (unsafe { &mut *window }, address as usize, size as usize);
    let (old_start, old_bytes) =
        if window.copy.is_null() { (address, 0) } else { (window.copy_start, window.copy_bytes) };
    let (least, end) = (old_start.min(address), (old_start + old_bytes).max(address + size));
    // Doubling keeps the copying in proportion. The room goes to the side on which the updates are moving.
    let bytes = (end - least).max((2 * old_bytes).max(SMALLEST).min(most_bytes as usize)) / size * size;
    if bytes > most_bytes as usize || address.abs_diff(old_start) % size != 0 {
        if most_bytes > 0 {
            await_turn();
        }
        (window.start, window.bytes, window.shift) = (0, usize::MAX, 0);
        return;
    }
    let start = if address < old_start { end - bytes.min(end / size * size) } else { least };
    let copy = allocate(bytes);
    if copy.is_null() {
        crate::program::fail("there is no memory for a thread's copy of an array");
    }
    // SAFETY: the new block has `bytes` bytes, aligned for any element, and the old part lies within them.
    unsafe {
        let word =
            (0..8).step_by(size).fold(0, |word, at| word | (identity as u64 & u64::MAX >> (64 - 8 * size)) << (8 * at));
        std::slice::from_raw_parts_mut(copy.cast::<u64>(), bytes / 8).fill(word);
        copy.add(bytes / 8 * 8).copy_from(word.to_le_bytes().as_ptr(), bytes % 8);
        if old_bytes > 0 {
            copy.add(old_start - start).copy_from_nonoverlapping(window.copy, old_bytes);
            free(window.copy);
        }
    }
    let shift = copy.expose_provenance().wrapping_sub(start);
    *window = Window { start, bytes, shift, copy, copy_start: start, copy_bytes: bytes };
}

implements!(threads::window_close, farro_window_close);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_window_close(window: *mut Window) {
    // SAFETY: the window is a local of the piece.
    if !unsafe { &*window }.copy.is_null() {
        await_turn();
    }
}
