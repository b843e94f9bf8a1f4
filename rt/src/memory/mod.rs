//! Heap and scratch memory for compiled code.

mod heap;
mod huge_pages;
mod late_pages;
mod scratch;
mod spares;

pub use heap::{allocate, free};
pub use huge_pages::prepare_statics;

use farro_abi::implements;

const ALIGNMENT: usize = farro_abi::memory::ALIGNMENT as usize;
const HUGE_PAGE: usize = 2 << 20;

/// Gives the kernel `advice`, which must change no contents, about the pages that hold `addresses`. It may be refused.
pub fn advise(addresses: std::ops::Range<usize>, advice: i32) -> bool {
    // SAFETY: neither call changes any contents.
    unsafe {
        let start = addresses.start & !(libc::sysconf(libc::_SC_PAGESIZE) as usize - 1);
        libc::madvise(start as *mut libc::c_void, addresses.end.wrapping_sub(start), advice) == 0
    }
}

/// A negative size belongs to an empty array.
fn size(bytes: i64) -> usize {
    bytes.max(0) as usize
}

implements!(memory::allocate, farro_allocate);
#[unsafe(no_mangle)]
extern "C" fn farro_allocate(bytes: i64) -> *mut u8 {
    allocate(size(bytes))
}

implements!(memory::free, farro_free);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_free(memory: *mut u8) {
    // SAFETY: the entry point makes the same demands.
    unsafe { free(memory) }
}

implements!(memory::keep, farro_keep);
#[unsafe(no_mangle)]
extern "C" fn farro_keep(word: i64) {
    static KEPT: std::sync::Mutex<Vec<i64>> = std::sync::Mutex::new(Vec::new());
    if let Ok(mut kept) = KEPT.lock() {
        kept.push(word);
    }
}

implements!(memory::scratch_push, farro_scratch_push);
#[unsafe(no_mangle)]
extern "C" fn farro_scratch_push(bytes: i64) -> *mut u8 {
    scratch::push(size(bytes))
        .unwrap_or_else(|| crate::program::fail(format_args!("out of memory for a local array of {bytes} bytes")))
}

implements!(memory::scratch_pop, farro_scratch_pop);
#[unsafe(no_mangle)]
extern "C" fn farro_scratch_pop(memory: *mut u8) {
    scratch::pop(memory);
}
