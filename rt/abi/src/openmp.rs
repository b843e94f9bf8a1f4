//! OpenMP's constructs. The procedures of `omp_lib` are called as Fortran externals, named `farro_` and their own name.
//!
//! Compiled code passes the addresses of shared variables as further arguments, which only the optimizer looks at.

/// The values of `omp_sched_kind`.
pub const STATIC: i32 = 1;
pub const DYNAMIC: i32 = 2;
pub const GUIDED: i32 = 3;
pub const AUTO: i32 = 4;
/// Whatever `OMP_SCHEDULE` or `omp_set_schedule` chose.
pub const RUNTIME: i32 = 0;

/// Flag of `omp_task`: its maker waits for it.
pub const TASK_UNDEFERRED: i32 = 1;
/// Flag of `omp_task`: the tasks that it makes run at once.
pub const TASK_FINAL: i32 = 2;
/// Flag of `omp_task`: it has memory to free, so it runs even if it has been cancelled.
pub const TASK_OWNS_MEMORY: i32 = 4;

/// What `omp_cancel` ends: the parallel region, the loop or sections being shared, or the tasks of a TASKGROUP.
pub const CANCEL_PARALLEL: i32 = 0;
pub const CANCEL_SHARE: i32 = 1;
pub const CANCEL_GROUP: i32 = 2;

/// The values of `omp_proc_bind_kind` that a clause can ask for.
pub const BIND_MASTER: i32 = 2;
pub const BIND_CLOSE: i32 = 3;
pub const BIND_SPREAD: i32 = 4;

pub type Region = unsafe extern "C" fn(frame: *mut u8);

entry_points! {
    /// Calls the [`Region`] at `region` on each thread of a team. With `threads` of 0 the team has the default size,
    /// and with `binding` of 0 the default places.
    Anything fn omp_parallel(region: *const u8, frame: *mut u8, threads: i64, binding: i32);
    /// Cancels the innermost construct of a kind, if that `is_requested`. Returns whether any thread has done so.
    Anything fn omp_cancel(kind: i32, is_requested: i32) -> i32;
    Anything fn omp_barrier();
    Anything fn omp_flush();
    Ordered fn omp_own_number() -> i64;
    Ordered fn omp_team_size() -> i64;
    /// Begins to share `count` iterations. A `chunk` of 0 is the schedule's default.
    Ordered fn omp_share(count: i64, schedule: i32, chunk: i64, is_ordered: i32);
    /// Writes the start and end of this thread's next chunk, or returns 0 if it has none.
    Anything fn omp_next_chunk(range: *mut i64) -> i32;
    /// Waits until all earlier chunks are done.
    Anything fn omp_ordered();
    /// Follows `omp_share` for a nest whose iterations wait for each other. `rows` are shared, each with `columns` inside.
    Ordered fn omp_begin_doacross(rows: i64, columns: i64);
    /// Waits until that iteration, or a later one of its row, has been posted.
    Anything fn omp_await(row: i64, column: i64);
    Anything fn omp_post(row: i64, column: i64);
    /// Calls the [`Region`] at `code`, now or later, with `frame` or a copy. `uses` has a pair for each dependence: an
    /// address, and whether the task writes there.
    Anything fn omp_task(code: *const u8, frame: *mut u8, frame_bytes: i64, flags: i32, uses: *const i64, use_count: i64);
    Anything fn omp_wait_for_children();
    /// The second waits for the tasks made since the first, and for their descendants.
    Ordered fn omp_begin_group();
    Anything fn omp_end_group();
    /// How many tasks a TASKLOOP makes unless it says.
    Ordered fn omp_default_task_count() -> i64;
    /// Between these two, the threads run one at a time, in the order of their numbers.
    Anything fn omp_take_turn();
    Anything fn omp_pass_turn();
    /// `lock` is 8 bytes that start as zeros. A thread may enter again while it is inside.
    Anything fn omp_enter(lock: *mut i64);
    Anything fn omp_leave(lock: *mut i64);
    /// If the integer of `bytes` at `address` is `old`, makes it `new` and returns `old`. Otherwise returns another value that it has had.
    Anything fn omp_exchange(address: *mut u8, bytes: i64, old: i64, new: i64) -> i64;
    /// Adds to the integer of `bytes` at `address`. Returns what it was.
    Anything fn omp_add(address: *mut u8, bytes: i64, addend: i64) -> i64;
    /// Returns the `address` of the one thread that is the source. A barrier must follow its use.
    Anything fn omp_broadcast(address: *mut u8, is_source: i32) -> *mut u8;
    /// This thread's copy of a variable. `initial` leads to a count, and then that many of the variable's first bytes.
    /// Those never change, and a thread always gets the same answer.
    None fn omp_threadprivate(original: *const u8, bytes: i64, initial: *const i64) -> *mut u8;
}
