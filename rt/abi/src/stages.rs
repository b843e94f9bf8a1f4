//! Deferred stages: loop nests that the runtime may run late and in slices, so that a chain of them reuses the cache.

/// Runs `count` iterations of a stage, from `first` on.
pub type Kernel = unsafe extern "C" fn(context: *mut u8, first: i64, count: i64);

/// The threshold of stages that must run on the calling thread.
pub const NO_THREADS: i64 = i64::MAX;

/// A loop whose iterations are independent, followed in memory by its [`Touch`]es. Every field is 8 bytes.
#[repr(C)]
pub struct Stage {
    pub kernel: Kernel,
    /// The runtime copies it if it defers the stage.
    pub context: *mut u8,
    pub context_bytes: i64,
    pub count: i64,
    /// In cycles.
    pub work: i64,
    /// The least work for which threads pay.
    pub threshold: i64,
    /// About how much memory one iteration of the whole chain uses. Zero for a statement that sweeps no array.
    pub row_bytes: i64,
    pub touches: i64,
}

/// Memory that a stage uses, and that some stage of its chain writes. Iteration `j` stays between `low + j * low_step`
/// and `high + j * high_step`, both moved by `offsets[j]`.
#[repr(C)]
pub struct Touch {
    /// Where the array's rows start and how far apart they lie. Wrong values cost only time.
    pub origin: i64,
    pub stride: i64,
    pub low: i64,
    pub low_step: i64,
    pub high: i64,
    pub high_step: i64,
    /// May be null.
    pub offsets: *const i64,
    pub writes: i64,
}

entry_points! {
    /// Runs `stage`, now or at the next flush, as if after all that `queue` holds. Null is the empty queue. Returns
    /// the queue to use from now on. With an empty queue, a stage whose rows fit in the second-level cache runs at once,
    /// and its touches are not read.
    Anything fn stage_submit(queue: *mut u8, stage: *const Stage) -> *mut u8;
    /// Runs all that `queue`, which is not null, holds, and frees it.
    Anything fn stage_flush(queue: *mut u8);
    /// The size of a core's first-level or second-level data cache.
    None fn cache_bytes(level: i64) -> i64;
}
