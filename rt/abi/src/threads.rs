//! The thread team and the choice of vector kernels.

use crate::{Param, Passed};

/// Runs one piece of a parallel region.
pub type Task = unsafe extern "C" fn(context: *mut u8, piece: i64);

/// Runs one cell of a pipeline.
pub type Cell = unsafe extern "C" fn(context: *mut u8, row: i64, column: i64);

impl Passed for Task {
    const PARAM: Param = <*const u8>::PARAM;
}

impl Passed for Cell {
    const PARAM: Param = <*const u8>::PARAM;
}

/// Results of `vector_level`.
pub const LEVEL_AVX2: i32 = 1;
pub const LEVEL_AVX512: i32 = 2;

entry_points! {
    /// Calls `task` once for each piece in `0..pieces`, in any order and on any threads, and returns when all are done.
    Anything fn team_run(task: Task, context: *mut u8, pieces: i64);
    /// Calls `cell` once for each row and column, after the cell before it in its row and the one above it.
    Anything fn team_pipeline(cell: Cell, context: *mut u8, rows: i64, columns: i64);
    /// How many threads a region entered now would get. It may steer schedules, never arithmetic.
    ReadsArguments fn team_size() -> i64;
    /// The widest vector kernels to run: 0, `LEVEL_AVX2` or `LEVEL_AVX512`.
    None fn vector_level() -> i32;
    /// Ends the program with a message unless the processor has x86-64-v`level`. `main` calls it before all else.
    Ordered fn require_processor(level: i32);
}
