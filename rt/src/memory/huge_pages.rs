//! Asks for transparent huge pages, which spare big arrays most of their page faults and TLB misses.

use std::ops::Range;

/// A smaller block does not repay the clearing of a huge page.
const BLOCK_FROM: usize = 512 << 10;
const STATICS_FROM: usize = 4 << 20;

/// Covers a new heap block, if it is big.
pub fn advise_block(block: *mut u8, bytes: usize) {
    if bytes >= BLOCK_FROM {
        // A page that `malloc` has written a header to stays small, so cover the heap's unused top ahead of time.
        // SAFETY: an increment of zero only reads the end of the heap.
        let heap_end = unsafe { libc::sbrk(0) }.addr();
        advise(block.addr()..heap_end.max(block.addr() + bytes));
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
    if statics.len() >= STATICS_FROM {
        advise(statics);
    }
}

fn advise(addresses: Range<usize>) {
    // SAFETY: neither call changes any contents. Where the advice is refused, the pages stay small.
    unsafe {
        let start = addresses.start & !(libc::sysconf(libc::_SC_PAGESIZE) as usize - 1);
        libc::madvise(start as *mut libc::c_void, addresses.end - start, libc::MADV_HUGEPAGE);
    }
}
