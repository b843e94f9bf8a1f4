//! Asks for transparent huge pages, which spare big arrays most of their page faults and TLB misses.

use super::{HUGE_PAGE, advise, late_pages};
use farro_abi::implements;
use std::sync::atomic::{AtomicUsize, Ordering};

/// A smaller block does not repay the clearing of a huge page.
const BLOCK_FROM: usize = 512 << 10;
const STATICS_FROM: usize = 4 << 20;

/// Where the last block that asked for huge pages ends.
static LAST_END: AtomicUsize = AtomicUsize::new(usize::MAX);

/// Hashes of the ranges whose request has been taken back since then. A procedure may ask on every call.
static TAKEN_BACK: [AtomicUsize; 61] = [const { AtomicUsize::new(0) }; _];

fn heap_end() -> usize {
    // SAFETY: an increment of zero only reads the end of the heap.
    unsafe { libc::sbrk(0) }.addr()
}

/// Covers a new heap block, if it is big.
pub fn advise_block(block: *mut u8, bytes: usize) {
    if bytes >= BLOCK_FROM {
        let end = block.addr() + bytes;
        if !late_pages::put_off(block.addr()..end) {
            // A page that `malloc` has written a header to stays small, so cover the heap's unused top ahead of time.
            advise(block.addr()..heap_end().max(end), libc::MADV_HUGEPAGE);
        }
        LAST_END.store(end, Ordering::Relaxed);
        TAKEN_BACK.iter().for_each(|slot| slot.store(0, Ordering::Relaxed));
    }
}

/// Covers the executable's zeroed data, where COMMON blocks and saved arrays lie, if it is big.
pub fn prepare_statics() {
    unsafe extern "C" {
        static __bss_start: u8;
        static _end: u8;
    }
    // The end may lie further off than an instruction can reach, so its address must come from data.
    // SAFETY: only the address is taken.
    static END: &u8 = unsafe { &_end };
    // SAFETY: `END` is an ordinary static.
    let end = std::ptr::from_ref(unsafe { (&raw const END).read_volatile() });
    let statics = (&raw const __bss_start).addr()..end.addr();
    if statics.len() >= STATICS_FROM && !late_pages::put_off(statics.clone()) {
        advise(statics, libc::MADV_HUGEPAGE);
    }
}

implements!(memory::small_pages, farro_small_pages);
/// Takes back the request where the compiler finds that most of each huge page would stay unused.
#[unsafe(no_mangle)]
extern "C" fn farro_small_pages(start: i64, bytes: i64) {
    let (start, bytes) = (start as usize, bytes as usize);
    let addresses = match (start, bytes) {
        (0, _) => LAST_END.load(Ordering::Relaxed)..heap_end(),
        (_, 0) => start..start.saturating_add(BLOCK_FROM) | (HUGE_PAGE - 1),
        (_, HUGE_PAGE..) => start..start.saturating_add(bytes),
        _ => return,
    };
    let hash = addresses.start ^ addresses.end.rotate_left(32);
    let slot = &TAKEN_BACK[hash % TAKEN_BACK.len()];
    if !addresses.is_empty() && slot.load(Ordering::Relaxed) != hash {
        slot.store(hash, Ordering::Relaxed);
        advise(addresses, libc::MADV_NOHUGEPAGE);
    }
}
