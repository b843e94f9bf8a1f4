//! Regions whose pieces may wait until all earlier ones are done, so that output keeps its serial order.
//!
//! A piece that waits runs any earlier piece that nobody has started. So the earliest unfinished piece is always
//! running, however the team shares them out.

use super::bell::Bell;
use super::share::Job;
use super::team::JOIN_PATIENCE;
use super::{TEAM, run_governed};
use farro_abi::implements;
use farro_abi::threads::Task;
use std::cell::Cell;
use std::sync::atomic::{AtomicU8, AtomicUsize, Ordering};

const UNCLAIMED: u8 = 0;
const RUNNING: u8 = 1;
const DONE: u8 = 2;

struct Turns {
    job: Job,
    states: Box<[AtomicU8]>,
    /// All pieces before this one are done.
    first_open: AtomicUsize,
    finished: Bell,
}

thread_local! {
    /// The region and the piece that this thread is running, until that has its turn.
    static WAITING: Cell<Option<(*const Turns, usize)>> = const { Cell::new(None) };
}

impl Turns {
    fn try_run(&self, piece: usize) {
        if self.states[piece].compare_exchange(UNCLAIMED, RUNNING, Ordering::Relaxed, Ordering::Relaxed).is_ok() {
            let outer = WAITING.replace(Some((self, piece)));
            // SAFETY: the compiler made the task safe to call for distinct pieces at once, and this one is ours.
            unsafe { (self.job.task)(self.job.context, piece as i64) };
            WAITING.set(outer);
            self.states[piece].store(DONE, Ordering::SeqCst);
            self.finished.ring();
        }
    }

    fn await_end(&self, piece: usize) {
        self.finished.wait_until(JOIN_PATIENCE, || self.states[piece].load(Ordering::Acquire) == DONE);
    }

    fn wait_for(&self, piece: usize) {
        let earlier = self.first_open.load(Ordering::Acquire)..piece;
        for other in earlier.clone() {
            if self.states[other].load(Ordering::Relaxed) == UNCLAIMED {
                self.try_run(other);
            }
        }
        earlier.for_each(|other| self.await_end(other));
        self.first_open.fetch_max(piece, Ordering::AcqRel);
    }
}

/// Returns when all that comes before this point in the serial program is done.
pub fn await_turn() {
    if let Some((turns, piece)) = WAITING.take() {
        // SAFETY: a region outlives its pieces.
        unsafe { &*turns }.wait_for(piece);
    }
}

/// Like `await_turn`, for a piece that has faulted. It runs no piece before that one's own turn, as it might fault too.
pub fn await_turn_after_fault() {
    let Some((turns, piece)) = WAITING.take() else { return };
    // SAFETY: a region outlives its pieces.
    let turns = unsafe { &*turns };
    for other in 0..piece {
        turns.try_run(other);
        turns.await_end(other);
    }
}

implements!(threads::await_turn, farro_await_turn);
#[unsafe(no_mangle)]
extern "C" fn farro_await_turn() {
    await_turn();
}

implements!(threads::team_run_in_turn, farro_team_run_in_turn);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_team_run_in_turn(task: Task, context: *mut u8, pieces: i64) {
    // A defined transfer can lend its unit only to its own thread.
    if TEAM.available_threads() == 1 || crate::io::is_lending_a_unit() {
        // SAFETY: the pieces run one at a time, in order.
        return (0..pieces).for_each(|piece| unsafe { task(context, piece) });
    }
    let states = (0..pieces).map(|_| AtomicU8::new(UNCLAIMED)).collect();
    let turns =
        Turns { job: Job { task, context }, states, first_open: AtomicUsize::new(0), finished: Bell::default() };
    unsafe extern "C" fn take_part(turns: *mut u8, piece: i64) {
        // SAFETY: the context is the region below, which outlives its pieces.
        unsafe { &*turns.cast::<Turns>() }.try_run(piece as usize);
    }
    // SAFETY: threads share the region through its atomics. A piece that another thread took over ends before the
    // piece that it was run for does.
    unsafe {
        run_governed(task as usize, Job { task: take_part, context: (&raw const turns).cast_mut().cast() }, pieces)
    };
}
