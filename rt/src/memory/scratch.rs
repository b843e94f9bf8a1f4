//! A stack for each thread that grows on the heap, so that no local array is too big for it.

use super::{ALIGNMENT, heap};
use std::cell::{Cell, RefCell};
use std::ptr::null_mut;

const SMALLEST_CHUNK: usize = 256 << 10;
/// Emptied chunks are kept up to this total, so that a procedure called in a loop finds its pages ready.
const MOST_KEPT: usize = 256 << 20;

struct Chunk {
    start: *mut u8,
    bytes: usize,
}

impl Chunk {
    fn holds(&self, memory: *mut u8) -> bool {
        memory.addr().wrapping_sub(self.start.addr()) < self.bytes
    }
}

impl Drop for Chunk {
    fn drop(&mut self) {
        // SAFETY: the chunk owns its block.
        unsafe { heap::free(self.start) }
    }
}

struct Chunks {
    /// The last one holds the top of the stack.
    used: Vec<Chunk>,
    emptied: Vec<Chunk>,
}

/// The newest chunk and the top of the stack in it: all that the quick paths touch.
struct Window {
    start: Cell<*mut u8>,
    top: Cell<*mut u8>,
    end: Cell<*mut u8>,
}

thread_local! {
    static WINDOW: Window =
        const { Window { start: Cell::new(null_mut()), top: Cell::new(null_mut()), end: Cell::new(null_mut()) } };
    static CHUNKS: RefCell<Chunks> = const { RefCell::new(Chunks { used: Vec::new(), emptied: Vec::new() }) };
}

impl Window {
    fn show(&self, chunk: &Chunk, top: *mut u8) {
        self.start.set(chunk.start);
        self.top.set(top);
        self.end.set(chunk.start.wrapping_add(chunk.bytes));
    }
}

/// `None` when there is no memory.
pub fn push(bytes: usize) -> Option<*mut u8> {
    // An odd number of cache lines: never zero, and equal arrays start on different cache sets.
    let bytes = (bytes.div_ceil(ALIGNMENT) | 1) * ALIGNMENT;
    WINDOW.with(|window| {
        if window.end.get().addr() - window.top.get().addr() < bytes {
            grow(window, bytes)?;
        }
        Some(window.top.replace(window.top.get().wrapping_add(bytes)))
    })
}

/// Releases `memory` and all that was pushed after it.
pub fn pop(memory: *mut u8) {
    WINDOW.with(|window| {
        if memory > window.start.get() && memory < window.end.get() {
            window.top.set(memory);
        } else {
            shrink(window, memory);
        }
    });
}

#[cold]
fn grow(window: &Window, bytes: usize) -> Option<()> {
    CHUNKS.with_borrow_mut(|chunks| {
        let chunk = chunks.emptied.pop().filter(|chunk| chunk.bytes >= bytes).or_else(|| {
            chunks.emptied.clear();
            let bytes = bytes.max(SMALLEST_CHUNK);
            let start = heap::allocate(bytes);
            (!start.is_null()).then(|| Chunk { start, bytes })
        })?;
        window.show(&chunk, chunk.start);
        chunks.used.push(chunk);
        Some(())
    })
}

fn shrink(window: &Window, memory: *mut u8) {
    if memory == window.start.get() && window.end.get().addr() - memory.addr() <= MOST_KEPT {
        return window.top.set(memory);
    }
    CHUNKS.with_borrow_mut(|Chunks { used, emptied }| {
        while let Some(chunk) = used.pop_if(|chunk| !chunk.holds(memory)) {
            emptied.push(chunk);
        }
        if let Some(chunk) = used.pop_if(|chunk| chunk.start == memory && chunk.bytes > MOST_KEPT) {
            drop(chunk);
            // How full the chunk below is has been forgotten, so the next push starts another.
            [&window.start, &window.top, &window.end].into_iter().for_each(|bound| bound.set(null_mut()));
        } else if let Some(chunk) = used.last() {
            window.show(chunk, memory);
        }
        if emptied.iter().map(|chunk| chunk.bytes).sum::<usize>() > MOST_KEPT {
            emptied.clear();
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fill_and_descend(sizes: &[usize]) {
        let Some((&bytes, rest)) = sizes.split_first() else { return };
        let memory = push(bytes).unwrap();
        assert!(memory.addr().is_multiple_of(ALIGNMENT));
        // SAFETY: the memory is ours until it is popped.
        let array = unsafe {
            memory.write_bytes(sizes.len() as u8, bytes);
            std::slice::from_raw_parts(memory, bytes)
        };
        fill_and_descend(rest);
        fill_and_descend(rest);
        assert!(array.iter().all(|&byte| byte == sizes.len() as u8));
        pop(memory);
    }

    #[test]
    fn live_arrays_never_overlap() {
        fill_and_descend(&[10, 200_000, 0, 300_000, 64, 100_000, 5]);
    }

    #[test]
    fn a_pop_releases_all_later_pushes() {
        let first = push(8).unwrap();
        for bytes in [1 << 20, 8, 2 * MOST_KEPT, 8] {
            push(bytes).unwrap();
        }
        pop(first);
        assert_eq!(push(8), Some(first));
    }

    #[test]
    fn a_huge_array_is_returned_to_the_heap() {
        let below = push(8).unwrap();
        pop(push(2 * MOST_KEPT).unwrap());
        assert_eq!(CHUNKS.with_borrow(|chunks| chunks.used.len() + chunks.emptied.len()), 1);
        assert_ne!(push(8), Some(below));
    }

    #[test]
    fn an_impossible_size_is_refused() {
        assert_eq!(push(i64::MAX as usize), None);
    }
}
