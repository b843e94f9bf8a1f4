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
/// The symbol of an `i32` that holds `vector_level` from the time that the runtime is loaded, and zero before.
pub const KERNEL_LEVEL: &str = "farro_kernel_level";

/// The copy in which one piece of a loop accumulates into part of an array. It starts as all zeros.
#[repr(C)]
pub struct Window {
    /// An update at an address in these bytes goes `shift` bytes further on. Any other must widen the window.
    pub start: usize,
    pub bytes: usize,
    pub shift: usize,
    /// From `allocate`, with the part of the array that it stands for.
    pub copy: *mut u8,
    pub copy_start: usize,
    pub copy_bytes: usize,
}

/// Where one piece of a loop finds an array whose dependences are not known. Each byte that the piece has used lies in a
/// copy, and has a mark of all ones.
#[repr(C)]
pub struct View {
    /// These bytes are all marked.
    pub dense_start: usize,
    pub dense_bytes: usize,
    /// From an address in the array to that in the copy, and to that of its mark.
    pub shift: usize,
    pub mark_shift: usize,
    /// An access of up to `WIDEST_MARK` bytes that starts in these has marks.
    pub start: usize,
    pub bytes: usize,
    pub overlay: *mut u8,
}

pub const WIDEST_MARK: i64 = 8;

/// What an inspector must show of an array: that iterations keep to their own elements,
pub const WATCH_DISJOINT: i32 = 0;
/// that they do so if each touches what the first does, a step further on each time,
pub const WATCH_SHIFTED: i32 = 1;
/// or that the first writes each element before it reads it.
pub const WATCH_PRIVATE: i32 = 2;
/// An array that the inspector itself reads.
pub const WATCH_INPUT: i32 = 3;

/// What a check follows: that no access conflicts with one of an earlier turn at the same or a later position,
pub const RULE_ORDER: i32 = 0;
/// that each turn writes before it reads,
pub const RULE_PRIVATE: i32 = 1;
/// or that turns 0 and 1 never conflict.
pub const RULE_APART: i32 = 2;

/// The rows of a pipeline lie in memory from last to first.
pub const ROWS_MIRRORED: i64 = 1;
/// No cell of a pipeline needs the one above it.
pub const ROWS_INDEPENDENT: i64 = 2;
/// The rows of a pipeline take about as long as each other.
pub const ROWS_EVEN: i64 = 4;

/// The most tasks in one graph.
pub const MOST_TASKS: usize = 32;

#[repr(C)]
pub struct TaskNode {
    /// A bit for each earlier task that must end first.
    pub needs: u64,
    /// An estimate, in cycles.
    pub work: i64,
    /// About how much of what it writes must follow a task that needs it to another thread.
    pub bytes: i64,
    /// Null, or where the tasks in `deciders` leave a zero if this one will have nothing to do.
    pub guard: *const i32,
    pub deciders: u64,
}

/// The most loops that share a region.
pub const MOST_NEIGHBOURS: usize = 8;

/// One of the loops that share a region.
#[repr(C)]
pub struct Neighbour {
    pub task: Task,
    pub context: *mut u8,
    pub pieces: i64,
    /// The iterations in a piece.
    pub size: i64,
    /// A bit for each earlier loop that it depends on, and the most that the indices of such iterations differ by.
    pub needs: u64,
    pub reach: i64,
}

entry_points! {
    /// Calls `task` once for each piece in `0..pieces`, in any order and on any threads, and returns when all are done.
    Anything fn team_run(task: Task, context: *mut u8, pieces: i64);
    /// Like `team_run`, but a piece may call `await_turn`.
    Anything fn team_run_in_turn(task: Task, context: *mut u8, pieces: i64);
    /// Like `team_run_in_turn`, but a piece starts only when those that its node needs are done.
    Anything fn team_run_graph(task: Task, context: *mut u8, pieces: i64, nodes: *const TaskNode);
    /// Runs the pieces of several loops, each after those that it depends on.
    Anything fn team_run_neighbours(loops: *const Neighbour, count: i64);
    /// Has the team take the first page faults on these bytes, which one thread is about to write.
    WritesArguments fn first_touch(start: i64, bytes: i64);
    /// Like `team_run_in_turn`, for pieces that use views. One that reads what it has not written waits for its turn.
    Anything fn team_run_watched(task: Task, context: *mut u8, pieces: i64);
    /// Like `team_run_watched`, but such a piece reads at once, and runs again if an earlier one changes what it read.
    Anything fn team_run_guessing(task: Task, context: *mut u8, pieces: i64);
    /// The first act of such a piece. Outside such a region, the views show the arrays themselves.
    WritesArguments fn views_open(views: *mut View, count: i64);
    /// Makes the view hold `count` runs of `bytes`, `stride` bytes apart, which are about to be read or written.
    WritesArguments fn view_touch(view: *mut View, writes: i32, address: i64, bytes: i64, count: i64, stride: i64);
    /// Waits for the piece's turn, and makes the view show the array itself.
    WritesArguments fn view_settle(view: *mut View);
    /// Returns when all pieces before the caller's are done. Outside such a region it does nothing.
    Ordered fn await_turn();
    /// Widens the window to hold `address`, filling it with the low `size` bytes of `identity`. If it would pass
    /// `most_bytes`, waits for the piece's turn instead and lets all further updates go to the array itself.
    WritesArguments fn window_reach(window: *mut Window, address: i64, size: i64, identity: i64, most_bytes: i64);
    /// Waits until the piece may take its copy into the array.
    Anything fn window_close(window: *mut Window);
    /// Whether the dry run `inspector`, called with `context` and a shadow, finds nothing wrong. With a `price` in
    /// cycles, it says no until the loop's runs, of `work` cycles each, are worth that. For each private array it
    /// stores the start and the end of the part in use in `extents`.
    Anything fn inspect(inspector: Task, context: *mut u8, bytes: i64, work: i64, price: i64, extents: *mut i64) -> i32;
    /// Adds the next slot to a shadow, for a loop of `count` iterations whose accesses are multiples of `granule`.
    WritesArguments fn shadow_watch(shadow: *mut u8, role: i32, granule: i64, step: i64, count: i64);
    /// Notes `count` accesses, `stride` bytes apart. `kind` is twice their slot, plus one if they write.
    WritesArguments fn shadow_touch(
        shadow: *mut u8, iteration: i64, kind: i32, address: i64, bytes: i64, count: i64, stride: i64,
    );
    /// Starts to follow one `RULE_` through a loop.
    Ordered fn check_begin(rule: i32) -> *mut u8;
    /// Whether this access breaks the rule. Positions count from one.
    Ordered fn check_touch(check: *mut u8, turn: i64, position: i32, writes: i32, address: i64, bytes: i64) -> i32;
    Ordered fn check_end(check: *mut u8);
    /// A hash of some memory.
    Ordered fn check_sum(start: *const u8, bytes: i64) -> i64;
    /// Whether all these bytes can be read without a fault. It may say no in doubt.
    ReadsArguments fn is_readable(start: i64, bytes: i64) -> i32;
    /// The thread's floating-point exception flags, and a way to put them back.
    Ordered fn float_flags() -> i64;
    Ordered fn restore_float_flags(flags: i64);
    /// Calls `cell` once for each row and column, after the cell before it in its row and the one above it.
    /// `manner` has the `ROWS_` bits that apply.
    Anything fn team_pipeline(cell: Cell, context: *mut u8, rows: i64, columns: i64, manner: i64);
    /// How many threads a region entered now would get. It may steer schedules, never arithmetic.
    ReadsArguments fn team_size() -> i64;
    /// The widest vector kernels to run: 0, `LEVEL_AVX2` or `LEVEL_AVX512`.
    None fn vector_level() -> i32;
    /// Ends the program with a message unless the processor has x86-64-v`level`. `main` calls it before all else.
    Ordered fn require_processor(level: i32);
}
