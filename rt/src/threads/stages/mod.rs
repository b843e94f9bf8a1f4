//! Runs a chain of loop nests slice by slice, across time steps too, so that each row is used again while it is in cache.
//!
//! The first stage's iterations are dealt into tiles, and the tiles into a block for each thread. Every later iteration
//! joins the latest tile that it depends on, or the seam if it depends on two blocks. A flush runs the blocks side by
//! side, tile after tile, and then the seam. The order of any two iterations that conflict is kept, so no bit depends on
//! the tiling.

mod rows;

use super::share::Job;
use super::{TEAM, run_governed};
use farro_abi::implements;
use farro_abi::stages::{Kernel, NO_THREADS, Stage, Touch};
use rows::{Rows, Tile};
use std::cell::RefCell;
use std::sync::LazyLock;

/// Bounds the memory of a queue.
const MOST_STAGES: usize = 8192;
/// A queue is flushed before the seam takes more than this part of a stage.
const SEAM_SHARE: i64 = 5;
const PIECES_A_THREAD: i64 = 16;
/// A kernel may run so many rows in step, and is slower on those left over.
const JAMMED_ROWS: i64 = 4;

struct Caches {
    /// Of one core.
    first_level: i64,
    second_level: i64,
    last_level: i64,
}

static CACHES: LazyLock<Caches> = LazyLock::new(|| {
    // SAFETY: `sysconf` only reads.
    let size = |name, usual| Some(unsafe { libc::sysconf(name) }).filter(|&bytes| bytes > 0).unwrap_or(usual);
    Caches {
        first_level: size(libc::_SC_LEVEL1_DCACHE_SIZE, 32 << 10),
        second_level: size(libc::_SC_LEVEL2_CACHE_SIZE, 1 << 20),
        last_level: size(libc::_SC_LEVEL3_CACHE_SIZE, 16 << 20),
    }
});

implements!(stages::cache_bytes, farro_cache_bytes);
#[unsafe(no_mangle)]
extern "C" fn farro_cache_bytes(level: i64) -> i64 {
    if level == 1 { CACHES.first_level } else { CACHES.second_level }
}

struct Deferred {
    kernel: Kernel,
    context: Box<[u128]>,
}

/// Neighbouring iterations of one stage in one tile.
#[derive(Clone, Copy)]
struct Slice {
    tile: Tile,
    stage: u32,
    first: i64,
    count: i64,
}

pub struct Queue {
    stages: Vec<Deferred>,
    slices: Vec<Slice>,
    rows: Rows,
    blocks: i64,
    /// The count of the first stage, and how many of its iterations a tile took.
    count: i64,
    tile_rows: i64,
    /// How many rows a thread may have under way before the oldest has left the cache.
    cached_rows: i64,
    /// Set once it holds messages. Ranks that flushed at different times would take turns, so the messages' sender decides.
    is_paced: bool,
}

thread_local! {
    /// The queues that this thread's compiled code holds, oldest first.
    static HELD: RefCell<Vec<*mut Queue>> = const { RefCell::new(Vec::new()) };
}

fn hand_out(queue: Box<Queue>) -> *mut u8 {
    let queue = Box::into_raw(queue);
    HELD.with_borrow_mut(|held| held.push(queue));
    queue.cast()
}

/// # Safety
/// `queue` came from `hand_out`, and the compiled code uses it no more.
unsafe fn take_back(queue: *mut u8) -> Box<Queue> {
    HELD.with_borrow_mut(|held| held.retain(|&other| other != queue.cast()));
    // SAFETY: promised by the caller.
    unsafe { Box::from_raw(queue.cast()) }
}

/// Runs every stage that waits, even in the queues of callers.
#[cfg(feature = "mpi")]
pub fn flush_all() {
    // An exit handler comes here after the list has gone.
    let held = HELD.try_with(|held| held.borrow().clone()).unwrap_or_default();
    // SAFETY: a queue that compiled code holds is alive, and not in use.
    held.into_iter().for_each(|queue| unsafe { (*queue).flush() });
}

implements!(stages::stage_submit, farro_stage_submit);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_stage_submit(queue: *mut u8, stage: *const Stage) -> *mut u8 {
    // SAFETY: the compiler passes a stage that its touches follow, and null or a queue that this function returned.
    let (queue, touches, stage) = unsafe {
        let touches = std::slice::from_raw_parts(stage.add(1).cast::<Touch>(), (*stage).touches as usize);
        ((!queue.is_null()).then(|| take_back(queue)), touches, &*stage)
    };
    submit(queue, stage, touches).map_or(std::ptr::null_mut(), hand_out)
}

implements!(stages::stage_flush, farro_stage_flush);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_stage_flush(queue: *mut u8) {
    // SAFETY: the queue came from `farro_stage_submit`, and the compiler uses it no more.
    unsafe { take_back(queue) }.flush();
}

fn submit(queue: Option<Box<Queue>>, stage: &Stage, touches: &[Touch]) -> Option<Box<Queue>> {
    if stage.count <= 0 {
        return queue;
    }
    if let Some(mut queue) = queue {
        if queue.accept(stage, touches) {
            return Some(queue);
        }
        queue.flush();
    }
    let fresh = Queue::starting_with(stage).and_then(|mut queue| queue.accept(stage, touches).then_some(queue));
    if fresh.is_none() {
        run_now(stage);
    }
    fresh
}

fn run_now(stage: &Stage) {
    let most_pieces = PIECES_A_THREAD * TEAM.simultaneous_threads() as i64;
    let granule = if stage.count >= JAMMED_ROWS * most_pieces { JAMMED_ROWS } else { 1 };
    let granules = (stage.count + granule - 1) / granule;
    let pieces = (2 * stage.work / stage.threshold).clamp(1, granules.min(most_pieces));
    in_parallel(Some(stage.kernel), pieces, &|piece| {
        let [first, end] = [piece, piece + 1].map(|piece| (piece * granules / pieces * granule).min(stage.count));
        // SAFETY: the iterations of a stage are independent, and all that it depends on has run.
        unsafe { (stage.kernel)(stage.context, first, end - first) }
    });
}

/// A region that runs just one `kernel` may be too brief for the team.
fn in_parallel(kernel: Option<Kernel>, pieces: i64, task: &dyn Fn(i64)) {
    unsafe extern "C" fn call(task: *mut u8, piece: i64) {
        // SAFETY: the context is the reference below, which outlives the region.
        (unsafe { *task.cast::<&dyn Fn(i64)>() })(piece);
    }
    let job = Job { task: call, context: (&raw const task).cast_mut().cast() };
    // SAFETY: callers pass tasks whose pieces touch separate memory.
    unsafe {
        match kernel {
            Some(kernel) => run_governed(kernel as usize, job, pieces),
            None => TEAM.run(job, pieces),
        }
    }
}

impl Queue {
    /// `None` where the arrays stay in cache anyway.
    fn starting_with(stage: &Stage) -> Option<Box<Queue>> {
        let threads = if stage.threshold == NO_THREADS { 1 } else { TEAM.simultaneous_threads() as i64 };
        (stage.count.saturating_mul(stage.row_bytes) > 2 * threads * CACHES.second_level).then(|| {
            let tile_rows = (CACHES.second_level / 2 / stage.row_bytes).max(2);
            let tile_rows = tile_rows - tile_rows % if tile_rows > JAMMED_ROWS { JAMMED_ROWS } else { 2 };
            Box::new(Queue {
                stages: Vec::new(),
                slices: Vec::new(),
                rows: Rows::default(),
                blocks: threads.min(stage.count),
                count: stage.count,
                tile_rows: tile_rows.max(stage.count / i64::from(Tile::MOST_IN_A_BLOCK) + 1),
                cached_rows: (CACHES.last_level / 2 / threads / stage.row_bytes).max(4 * tile_rows),
                is_paced: false,
            })
        })
    }

    /// The tile for an iteration that depends on nothing.
    fn seed(&self, iteration: i64, count: i64) -> Tile {
        let row = (i128::from(iteration) * i128::from(self.count) / i128::from(count)) as i64;
        let block = row * self.blocks / self.count;
        Tile::new(block, (row - block * self.count / self.blocks) / self.tile_rows)
    }

    /// Defers or runs `stage`, unless the queue must be flushed first.
    pub fn accept(&mut self, stage: &Stage, touches: &[Touch]) -> bool {
        let Some(spans) =
            self.rows.locate(touches, stage.count, stage.work).filter(|_| self.stages.len() < MOST_STAGES)
        else {
            return false;
        };
        let mut tiles = self.rows.earliest(&spans, stage.count);
        if stage.row_bytes == 0 && tiles.iter().all(|&tile| tile == Tile::NONE) {
            run_now(stage);
            return true;
        }
        for (iteration, tile) in (0..).zip(&mut tiles).filter(|(_, tile)| **tile == Tile::NONE) {
            *tile = self.seed(iteration, stage.count);
        }
        let (old_slices, mut first) = (self.slices.len(), 0);
        for run in tiles.chunk_by(Tile::eq) {
            self.slices.push(Slice { tile: run[0], stage: self.stages.len() as u32, first, count: run.len() as i64 });
            first += run.len() as i64;
        }
        if stage.row_bytes > 0
            && !self.stages.is_empty()
            && !self.is_paced
            && self.has_worn_out(&self.slices[old_slices..])
        {
            self.slices.truncate(old_slices);
            return false;
        }
        self.rows.record(&spans, &tiles);
        self.keep(stage);
        true
    }

    /// Defers a stage of one iteration until all tiles have run, and to the flushing thread. False if it cannot.
    #[cfg(feature = "mpi")]
    pub fn accept_in_seam(&mut self, stage: &Stage, touches: &[Touch]) -> bool {
        let Some(spans) = self.rows.locate(touches, 1, stage.work) else { return false };
        self.slices.push(Slice { tile: Tile::SEAM, stage: self.stages.len() as u32, first: 0, count: 1 });
        self.rows.record(&spans, &[Tile::SEAM]);
        self.keep(stage);
        self.is_paced = true;
        true
    }

    fn keep(&mut self, stage: &Stage) {
        let mut context = vec![0u128; (stage.context_bytes as usize).div_ceil(size_of::<u128>())].into_boxed_slice();
        // SAFETY: the context has `context_bytes` bytes, and so has its copy.
        unsafe { stage.context.copy_to_nonoverlapping(context.as_mut_ptr().cast(), stage.context_bytes as usize) };
        self.stages.push(Deferred { kernel: stage.kernel, context });
    }

    /// Whether dependences have moved so many of a stage's iterations that the tiles no longer serve.
    fn has_worn_out(&self, slices: &[Slice]) -> bool {
        let seam: i64 = slices.iter().filter(|slice| slice.tile == Tile::SEAM).map(|slice| slice.count).sum();
        let longest =
            slices.iter().filter(|slice| slice.tile != Tile::SEAM).map(|slice| slice.count).max().unwrap_or(0);
        let fair_share = (self.count / SEAM_SHARE).max(2 * self.tile_rows);
        seam.max(longest) > fair_share || longest.max(seam / self.blocks) > self.cached_rows
    }

    fn run(&self, slices: &[Slice]) {
        for slice in slices {
            let stage = &self.stages[slice.stage as usize];
            // SAFETY: `flush` runs a slice only after those that it depends on. Kernels do not write their contexts.
            unsafe { (stage.kernel)(stage.context.as_ptr().cast_mut().cast(), slice.first, slice.count) }
        }
    }

    /// Runs all that it holds, and leaves it empty.
    fn flush(&mut self) {
        // They came in the order of the stages.
        self.slices.sort_by_key(|slice| slice.tile);
        let (tiled, seam) = self.slices.split_at(self.slices.partition_point(|slice| slice.tile != Tile::SEAM));
        let blocks: Vec<&[Slice]> = tiled.chunk_by(|a, b| a.tile.block() == b.tile.block()).collect();
        in_parallel(None, blocks.len() as i64, &|block| self.run(blocks[block as usize]));
        for slices in seam.chunk_by(|a, b| a.stage == b.stage) {
            // Halves, so that one seam between two blocks keeps both their threads busy.
            let halves = |slice: &Slice| {
                let half = slice.count / 2;
                [
                    Slice { count: half, ..*slice },
                    Slice { first: slice.first + half, count: slice.count - half, ..*slice },
                ]
            };
            let halves: Vec<Slice> = slices.iter().flat_map(halves).filter(|slice| slice.count > 0).collect();
            in_parallel(None, halves.len() as i64, &|half| self.run(&halves[half as usize..][..1]));
        }
        self.slices.clear();
        self.stages.clear();
        (self.rows, self.is_paced) = (Rows::default(), false);
    }
}
