//! Spreads the first page faults on an array that one thread fills, so that each page lies near the thread whose share of
//! later loops it belongs to.

use super::TEAM;
use super::share::Job;
use crate::memory::advise;
use farro_abi::implements;

/// Linux 5.14 and later. It leaves pages that are there already as they are.
const MADV_POPULATE_WRITE: i32 = 23;
const PIECE: usize = 2 << 20;
const LEAST_BYTES: i64 = 8 << 20;

implements!(threads::first_touch, farro_first_touch);
#[unsafe(no_mangle)]
extern "C" fn farro_first_touch(start: i64, bytes: i64) {
    if bytes >= LEAST_BYTES && TEAM.simultaneous_threads() > 1 {
        let (start, end) = (start as usize, (start as usize).saturating_add(bytes as usize));
        let touch = |piece: i64| {
            let first = (start / PIECE + piece as usize) * PIECE;
            advise(first.max(start)..(first + PIECE).min(end), MADV_POPULATE_WRITE);
        };
        // SAFETY: the pieces change no contents.
        unsafe { TEAM.run(Job::of(&(&touch as &dyn Fn(i64))), (end.div_ceil(PIECE) - start / PIECE) as i64) };
    }
}
