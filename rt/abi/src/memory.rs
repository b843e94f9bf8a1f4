//! Heap and scratch memory.

/// Scratch memory, and each heap block of at least `ALIGNED_FROM` bytes, starts on a multiple of this.
pub const ALIGNMENT: i64 = 64;

/// Smaller heap blocks have `malloc`'s alignment: for strings and list nodes, more costs time and gains none.
pub const ALIGNED_FROM: i64 = 256;

entry_points! {
    /// Memory that C's `free` can release, as gfortran's objects expect. Null when there is none; never null for a
    /// size of zero or less.
    WritesArguments fn allocate(bytes: i64) -> *mut u8;
    /// Releases memory from `allocate` or `malloc`. Accepts null.
    WritesArguments fn free(memory: *mut u8);
    /// Hints that only a part of these bytes will be used. With a size of zero, that the array at `start` may be short.
    /// With a start of zero, that the next one to be allocated may be.
    WritesArguments fn small_pages(start: i64, bytes: i64);
    /// Holds on to a word that may be an address, so that a leak checker does not count that memory as lost.
    WritesArguments fn keep(word: i64);
    /// Aligned memory from this thread's scratch stack, which grows on the heap. Ends the program when there is none.
    WritesArguments fn scratch_push(bytes: i64) -> *mut u8;
    /// Releases `memory`, from `scratch_push`, and all that this thread has pushed since.
    WritesArguments fn scratch_pop(memory: *mut u8);
}
