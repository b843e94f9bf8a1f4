//! Aligned blocks that are still `malloc`'s own, so that C and gfortran code may free them.

use super::{ALIGNMENT, huge_pages};
use farro_abi::memory::ALIGNED_FROM;
use std::cell::Cell;
use std::ptr::null_mut;
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};

/// Blocks below this size are kept for reuse, because an aligned request bypasses `malloc`'s own caches.
const SPARE_BELOW: usize = 8 << 10;
const SPARES_PER_SIZE: usize = 4;
/// Blocks of this size and more are placed so that neighbours use different cache sets.
const STAGGER_FROM: usize = 32 << 10;
/// Blocks of this size and more get a mapping of their own, which `free` returns to the system.
const MAPPED_FROM: usize = 32 << 20;
const PAGE: usize = 4096;
/// An odd number of cache lines, about a quarter of a page: 64 blocks pass before an offset repeats.
const STAGGER: usize = 17 * ALIGNMENT;

/// Freed blocks, by their size in cache lines.
struct Spares([[Cell<*mut u8>; SPARES_PER_SIZE]; SPARE_BELOW / ALIGNMENT]);

impl Drop for Spares {
    fn drop(&mut self) {
        // SAFETY: each slot is null or owns a block.
        self.0.as_flattened().iter().for_each(|slot| unsafe { libc::free(slot.get().cast()) });
    }
}

/// Small blocks come in sizes this far apart, as `malloc`'s do.
const STEP: usize = 16;
/// How many freed small blocks of one size are kept. `malloc` keeps only 7, too few for a tree or a list of objects.
const MOST_SMALL: usize = 4096;

/// Freed small blocks of one size, each of which starts with the address of the next.
struct Chain {
    first: Cell<*mut u8>,
    length: Cell<usize>,
}

impl Chain {
    fn pop(&self) -> Option<*mut u8> {
        let block = Some(self.first.get()).filter(|block| !block.is_null())?;
        // SAFETY: `push` wrote the link, and nothing has used the block since.
        self.first.set(unsafe { block.cast::<*mut u8>().read() });
        self.length.set(self.length.get() - 1);
        Some(block)
    }

    /// # Safety
    /// `block` has room for an address, and is not used again.
    unsafe fn push(&self, block: *mut u8) -> bool {
        if block == self.first.get() {
            freed_twice();
        }
        let has_room = self.length.get() < MOST_SMALL;
        if has_room {
            // SAFETY: promised by the caller.
            unsafe { block.cast::<*mut u8>().write(self.first.replace(block)) };
            self.length.set(self.length.get() + 1);
        }
        has_room
    }
}

#[cold]
#[inline(never)]
fn freed_twice() -> ! {
    crate::program::fail("memory is deallocated twice")
}

impl Drop for Chain {
    fn drop(&mut self) {
        // SAFETY: the chain owns its blocks.
        std::iter::from_fn(|| self.pop()).for_each(|block| unsafe { libc::free(block.cast()) });
    }
}

thread_local! {
/// The blocks at index `n` hold at least `n * STEP + 8` bytes.
static SMALL: [Chain; ALIGNED_FROM as usize / STEP] = const { [const { Chain { first: Cell::new(null_mut()), length: Cell::new(0) } }; _] };
    static SPARES: Spares = const { Spares([const { [const { Cell::new(null_mut()) }; _] }; _]) };
}

/// Puts `block`, which may be null, in a slot for `lines` cache lines that holds the opposite: returns what was there.
#[inline(never)]
fn exchange_spare(lines: usize, block: *mut u8) -> Option<*mut u8> {
    let exchange = |spares: &Spares| {
        let slot = spares.0.get(lines)?.iter().find(|slot| slot.get().is_null() != block.is_null())?;
        Some(slot.replace(block))
    };
    SPARES.try_with(exchange).ok()?
}

/// Null when there is no memory, but never for a size of zero.
#[inline]
pub fn allocate(bytes: usize) -> *mut u8 {
    if bytes < ALIGNED_FROM as usize {
        let steps = bytes.saturating_sub(8).div_ceil(STEP).max(1);
        let spare = SMALL.try_with(|chains| chains.get(steps)?.pop()).ok().flatten();
        // SAFETY: any size is allowed.
        return spare.unwrap_or_else(|| fresh(unsafe { libc::malloc(bytes.max(1)) }));
    }
    allocate_aligned(bytes)
}

#[inline(never)]
fn allocate_aligned(bytes: usize) -> *mut u8 {
    if bytes >= STAGGER_FROM {
        return allocate_large(bytes);
    }
    let lines = bytes.div_ceil(ALIGNMENT);
    exchange_spare(lines, null_mut()).unwrap_or_else(|| aligned(ALIGNMENT, lines * ALIGNMENT))
}

/// # Safety
/// `block` is null, or came from `allocate` or `malloc` and is not used again.
#[inline]
pub unsafe fn free(block: *mut u8) {
    // SAFETY: promised by the caller; null has size zero.
    let bytes = unsafe { libc::malloc_usable_size(block.cast()) };
    let is_kept = match bytes {
        // A memory checker gives exact sizes, and so still sees most blocks go.
        _ if bytes < ALIGNED_FROM as usize && (bytes % STEP != 8 || bytes < STEP) => false,
        _ if bytes < ALIGNED_FROM as usize => {
            // SAFETY: promised by the caller, and the block is large enough.
            SMALL.try_with(|chains| unsafe { chains[(bytes - 8) / STEP].push(block) }) == Ok(true)
        }
        _ => block.addr().is_multiple_of(ALIGNMENT) && exchange_spare(bytes / ALIGNMENT, block).is_some(),
    };
    if !is_kept {
        // SAFETY: promised by the caller.
        unsafe { libc::free(block.cast()) }
    }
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
