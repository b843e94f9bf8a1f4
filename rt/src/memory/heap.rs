//! Aligned blocks that are still `malloc`'s own, so that C and gfortran code may free them.

use super::{ALIGNMENT, huge_pages, spares};
use farro_abi::memory::ALIGNED_FROM;
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Blocks of this size and more are placed so that neighbours use different cache sets.
const STAGGER_FROM: usize = 32 << 10;
/// Blocks of this size and more get a mapping of their own, which `free` returns to the system.
const MAPPED_FROM: usize = 32 << 20;
const PAGE: usize = 4096;
/// An odd number of cache lines, about a quarter of a page: 64 blocks pass before an offset repeats.
const STAGGER: usize = 17 * ALIGNMENT;

/// Null when there is no memory, but never for a size of zero.
#[inline]
pub fn allocate(bytes: usize) -> *mut u8 {
    spares::take(bytes).unwrap_or_else(|| allocate_fresh(bytes))
}

#[inline(never)]
fn allocate_fresh(bytes: usize) -> *mut u8 {
    match bytes {
        // SAFETY: any size is allowed.
        _ if bytes < ALIGNED_FROM as usize => fresh(unsafe { libc::malloc(bytes.max(1)) }),
        ..STAGGER_FROM => aligned(ALIGNMENT, bytes.next_multiple_of(ALIGNMENT)),
        _ => allocate_large(bytes),
    }
}

/// # Safety
/// `block` is null, or came from `allocate` or `malloc` and is not used again.
#[inline]
pub unsafe fn free(block: *mut u8) {
    // SAFETY: promised by the caller.
    unsafe {
        if !block.is_null() && !spares::keep(block) {
            free_for_good(block);
        }
    }
}

/// # Safety
/// As for `free`.
#[inline(never)]
unsafe fn free_for_good(block: *mut u8) {
    spares::start_keeping();
    // SAFETY: promised by the caller.
    unsafe { libc::free(block.cast()) }
}

fn allocate_large(bytes: usize) -> *mut u8 {
    static TUNED: Once = Once::new();
    TUNED.call_once(keep_freed_memory);
    let block = if bytes < MAPPED_FROM {
        // These lie end to end, so the size of one sets the offset of the next. `malloc` adds a header.
        aligned(ALIGNMENT, bytes + (STAGGER - ALIGNMENT / 2).wrapping_sub(bytes) % PAGE)
    } else {
        // A mapping starts on a page and the block at the first aligned address after its header.
        static TURN: AtomicUsize = AtomicUsize::new(0);
        const OFFSETS: [usize; 7] = [4096, 2048, 1024, 512, 256, 128, 64];
        aligned(OFFSETS[TURN.fetch_add(1, Ordering::Relaxed) % OFFSETS.len()], bytes)
    };
    if !block.is_null() {
        huge_pages::advise_block(block, bytes);
    }
    block
}

/// Starts `malloc` at the limits that it would otherwise reach by adapting, so that an array which is freed and
/// allocated again does not fault its pages in again.
fn keep_freed_memory() {
    #[cfg(target_env = "gnu")]
    for (parameter, bytes) in
        [(libc::M_MMAP_THRESHOLD, MAPPED_FROM), (libc::M_TRIM_THRESHOLD, 2 * MAPPED_FROM), (libc::M_TOP_PAD, 16 << 20)]
    {
        // SAFETY: only tunes the allocator.
        unsafe { libc::mallopt(parameter, bytes as i32) };
    }
}

fn aligned(alignment: usize, bytes: usize) -> *mut u8 {
    // SAFETY: the alignment is a power of two.
    fresh(unsafe { libc::memalign(alignment, bytes) })
}

/// What `malloc` has just returned. A program that runs out of memory needs a little to say so.
fn fresh(block: *mut libc::c_void) -> *mut u8 {
    if block.is_null() {
        crate::program::free_reserve();
    }
    block.cast()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::HashSet;

    #[test]
    fn blocks_are_aligned_whole_and_fit_for_either_free() {
        for round in 0..4 {
            for bytes in [0, 1, 255, 256, 257, 8191, 8192, 40_000, 3 << 20] {
                let block = allocate(bytes);
                assert!(!block.is_null());
                assert!(bytes < ALIGNED_FROM as usize || block.addr().is_multiple_of(ALIGNMENT));
                // SAFETY: the block is ours, and is freed once.
                unsafe {
                    assert!(libc::malloc_usable_size(block.cast()) >= bytes);
                    if round == 2 { libc::free(block.cast()) } else { free(block) }
                }
            }
        }
    }

    #[test]
    fn an_impossible_size_gives_null() {
        assert!(allocate(i64::MAX as usize).is_null());
    }

    #[test]
    fn equal_large_blocks_start_on_different_cache_sets() {
        for bytes in [1 << 20, 64 << 20] {
            let blocks = [(); 4].map(|()| allocate(bytes));
            let offsets: HashSet<_> = blocks.iter().map(|block| block.addr() % PAGE).collect();
            assert!(offsets.len() >= 3, "{blocks:?}");
            // SAFETY: each block is freed once.
            blocks.into_iter().for_each(|block| unsafe { free(block) });
        }
    }
}
