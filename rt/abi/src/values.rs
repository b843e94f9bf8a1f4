//! What operators, assignments and constructors need at run time.

entry_points! {
    /// Negative, zero or positive, as the first string sorts. The shorter one counts as padded with blanks.
    ReadsArguments fn compare_text(first: *const u8, first_length: i64, second: *const u8, second_length: i64) -> i32;
    ReadsArguments fn compare_wide_text(first: *const u32, first_length: i64, second: *const u32, second_length: i64) -> i32;
    /// The length without trailing blanks.
    ReadsArguments fn trimmed_length(text: *const u8, length: i64) -> i64;
    ReadsArguments fn trimmed_wide_length(text: *const u32, length: i64) -> i64;
    /// As `memmove`. Being opaque, it tells the optimizer that allocations held in the bytes change their owner.
    WritesArguments fn move_bytes(to: *mut u8, from: *mut u8, bytes: i64);
    /// As `memmove`, and then blanks `blanks` bytes at `rest`, if that is positive.
    WritesArguments fn copy_and_pad(to: *mut u8, from: *const u8, bytes: i64, rest: *mut u8, blanks: i64);
    /// Makes a buffer longer than `bytes`, keeping its contents. Ends the program when there is no memory.
    WritesArguments fn grow(buffer: *mut Buffer, bytes: i64);
}

/// Memory that `memory::free` releases. It starts null and empty.
#[repr(C)]
pub struct Buffer {
    pub data: *mut u8,
    pub capacity: i64,
}
