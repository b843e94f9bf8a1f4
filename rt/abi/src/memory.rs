//! Heap and scratch memory.

/// Every array of at least this many bytes starts on a multiple of it.
pub const ALIGNMENT: i64 = 64;

entry_points! {
    /// Memory that C's `free` can release, as gfortran's objects expect. Null when there is none; never null for a
    /// size of zero or less.
    WritesArguments fn allocate(bytes: i64) -> *mut u8;
    /// Releases memory from `allocate` or `malloc`. Accepts null.
    WritesArguments fn free(memory: *mut u8);
    /// Aligned memory from this thread's scratch stack, which grows on the heap. Ends the program when there is none.
    WritesArguments fn scratch_push(bytes: i64) -> *mut u8;
    /// Releases `memory`, from `scratch_push`, and all that this thread has pushed since.
    WritesArguments fn scratch_pop(memory: *mut u8);
}
