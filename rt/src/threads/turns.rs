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

/// Where a piece stands.
#[derive(Default)]
pub struct State(AtomicU8);

/// A piece of a region that is under way.
type Place = (*const Turns<'static>, usize);

pub struct Turns<'a> {
    job: Job,
    states: &'a [State],
    /// Where it is not empty: for each piece, a bit for each that must end first.
    needs: &'a [u64],
    /// The piece of another region that this one lies in, unless that has had its turn.
    outer: Option<Place>,
    /// All pieces before this one are done.
    first_open: AtomicUsize,
    pub finished: Bell,
}

thread_local! {
    /// The piece that this thread is running, until that has its turn.
    static WAITING: Cell<Option<Place>> = const { Cell::new(None) };
}

/// Whether pieces that do input or output may go to other threads. A defined transfer can lend its unit only to its own.
pub fn may_take_turns() -> bool {
    TEAM.available_threads() > 1 && !crate::io::is_lending_a_unit()
}

impl<'a> Turns<'a> {
    /// # Safety
    /// Any threads may run `job` for distinct positions in `states` at once, if they respect `needs`. All pieces must
    /// have ended before this is dropped.
    pub unsafe fn new(job: Job, states: &'a [State], needs: &'a [u64]) -> Turns<'a> {
        Turns { job, states, needs, outer: WAITING.get(), first_open: AtomicUsize::new(0), finished: Bell::default() }
    }

    pub fn is_unclaimed(&self, piece: usize) -> bool {
        self.states[piece].0.load(Ordering::Relaxed) == UNCLAIMED
    }

    pub fn is_done(&self, piece: usize) -> bool {
        self.states[piece].0.load(Ordering::Acquire) == DONE
    }

    pub fn needed_by(&self, piece: usize) -> impl Iterator<Item = usize> {
        let needs = self.needs.get(piece).copied().unwrap_or(0);
        (0..(u64::BITS - needs.leading_zeros()) as usize).filter(move |other| needs >> other & 1 == 1)
    }

    /// Runs `piece` unless another thread has claimed it. All that it needs must have been claimed.
    pub fn try_run(&self, piece: usize) {
        let state = &self.states[piece].0;
        if state.compare_exchange(UNCLAIMED, RUNNING, Ordering::Relaxed, Ordering::Relaxed).is_ok() {
            self.needed_by(piece).for_each(|other| self.await_end(other));
            let outer = WAITING.replace(Some((std::ptr::from_ref(self).cast(), piece)));
            // SAFETY: promised by the caller of `new`, and this piece is ours.
            unsafe { (self.job.task)(self.job.context, piece as i64) };
            WAITING.set(outer);
            state.store(DONE, Ordering::SeqCst);
            self.finished.ring();
        }
    }

    /// Ends `piece`, which would do nothing, unless another thread has claimed it.
    pub fn skip(&self, piece: usize) {
        if self.states[piece].0.compare_exchange(UNCLAIMED, DONE, Ordering::SeqCst, Ordering::Relaxed).is_ok() {
            self.finished.ring();
        }
    }

    fn await_end(&self, piece: usize) {
        self.finished.wait_until(JOIN_PATIENCE, || self.is_done(piece));
    }
}

/// Returns when all that comes before `place` is done. `one_by_one` starts no piece before its own turn.
fn wait_for(place: Option<Place>, one_by_one: bool) {
    let Some((turns, piece)) = place else { return };
    // SAFETY: a region outlives its pieces, and the regions inside them.
    let turns = unsafe { &*turns };
    wait_for(turns.outer, one_by_one);
    let earlier = turns.first_open.load(Ordering::Acquire)..piece;
    for other in earlier.clone() {
        if turns.is_unclaimed(other) {
            turns.try_run(other);
        }
        if one_by_one {
            turns.await_end(other);
        }
    }
    earlier.for_each(|other| turns.await_end(other));
    turns.first_open.fetch_max(piece, Ordering::AcqRel);
}

/// Returns when all that comes before this point in the serial program is done.
pub fn await_turn() {
    wait_for(WAITING.take(), false);
}

/// Like `await_turn`, for a piece that has faulted. It runs no piece before that one's own turn, as it might fault too.
pub fn await_turn_after_fault() {
    wait_for(WAITING.take(), true);
}

implements!(threads::await_turn, farro_await_turn);
#[unsafe(no_mangle)]
extern "C" fn farro_await_turn() {
    await_turn();
}

implements!(threads::team_run_in_turn, farro_team_run_in_turn);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_team_run_in_turn(task: Task, context: *mut u8, pieces: i64) {
    if !may_take_turns() {
        // SAFETY: the pieces run one at a time, in order.
        return (0..pieces).for_each(|piece| unsafe { task(context, piece) });
    }
    let states: Vec<State> = (0..pieces).map(|_| State::default()).collect();
    // SAFETY: the compiler made the task safe to call for distinct pieces at once, and the region below waits for them.
    let turns = unsafe { Turns::new(Job { task, context }, &states, &[]) };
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
