//! Regions whose pieces may depend on each other in ways that only running them shows.
//!
//! Each piece works on overlays, which are written back in the order of the pieces. One that reads what it has not written
//! either waits for its turn, or guesses that no earlier piece will change it and is rolled back if one does. Where that
//! happens too often, the rest of the pieces run one after another on the arrays themselves, as do some later regions.

use super::overlay::{DIRECT, Log, Overlay};
use super::share::Job;
use super::turns::{State, Turns, may_take_turns};
use super::{TEAM, float_state};
use farro_abi::implements;
use farro_abi::threads::{Task, View};
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering};
use std::time::{Duration, Instant};

/// A piece has failed unless it took this long for each time that it went to the runtime for a mark.
const TIME_A_MISS: Duration = Duration::from_nanos(60);
/// A piece that succeeds earns one credit, up to the most. One that fails costs two.
const FIRST_CREDIT: isize = 5;
const MOST_CREDIT: isize = 32;
/// After each region that was given up, twice as many run serially, up to two to this power.
const MOST_DOUBLINGS: u32 = 10;

#[derive(Clone, Copy, Default)]
struct History {
    failures: u32,
    to_skip: u32,
}

thread_local! {
    /// By the address of a region's code.
    static HISTORIES: RefCell<BTreeMap<usize, History>> = const { RefCell::new(BTreeMap::new()) };
    /// The overlays of the piece that is just starting, and whether it guesses.
    static OFFERED: Cell<Option<(*mut Vec<Overlay>, bool)>> = const { Cell::new(None) };
}

/// What a piece has done that others cannot see yet.
struct Outcome {
    guesses: Vec<Log>,
    writes: Vec<Log>,
    raised_flags: u64,
    has_failed: bool,
}

#[derive(Default)]
struct Ledger {
    written_back: usize,
    pending: BTreeMap<usize, Outcome>,
}

struct Watch {
    job: Job,
    guesses: bool,
    ledger: Mutex<Ledger>,
    spare_overlays: Mutex<Vec<Vec<Overlay>>>,
    credit: AtomicIsize,
}

impl Watch {
    fn run_piece(&self, piece: usize) {
        let mut overlays = self.spare_overlays.lock().expect("a panic ends the program").pop().unwrap_or_default();
        let (state, start) = (float_state::get(), Instant::now());
        OFFERED.set(Some((&raw mut overlays, self.guesses)));
        // SAFETY: promised by the caller of `run`.
        unsafe { (self.job.task)(self.job.context, piece as i64) };
        let (time, raised_flags) = (start.elapsed(), float_state::get() & float_state::FLAGS);
        float_state::set(state);
        let misses: usize = overlays.iter().map(|it| it.misses).sum();
        let outcome = Outcome {
            guesses: overlays.iter_mut().filter_map(|it| it.guesses.take()).collect(),
            writes: overlays.iter_mut().map(Overlay::drain).collect(),
            raised_flags,
            has_failed: overlays.iter().any(|it| it.has_waited) || time < TIME_A_MISS.saturating_mul(misses as u32),
        };
        self.spare_overlays.lock().expect("a panic ends the program").push(overlays);
        self.hand_in(piece, outcome);
    }

    /// Also writes back each piece whose turn has come, so that all are once all have ended.
    fn hand_in(&self, piece: usize, outcome: Outcome) {
        let Ledger { written_back, pending } = &mut *self.ledger.lock().expect("a panic ends the program");
        pending.insert(piece, outcome);
        while let Some(outcome) = pending.remove(written_back) {
            // SAFETY: it is this piece's turn. One that guesses has had no effect but on its overlays and its results.
            let was_right = unsafe {
                let was_right = outcome.guesses.iter().all(|it| it.matches_memory());
                if was_right {
                    outcome.writes.iter().for_each(|it| it.write_back());
                    float_state::set(float_state::get() | outcome.raised_flags);
                } else {
                    (self.job.task)(self.job.context, *written_back as i64);
                }
                was_right
            };
            let gain = if was_right && !outcome.has_failed { 1 } else { -2 };
            self.credit.store((self.credit.load(Ordering::Relaxed) + gain).min(MOST_CREDIT), Ordering::Relaxed);
            *written_back += 1;
        }
    }

    fn pays(&self) -> bool {
        self.credit.load(Ordering::Relaxed) > 0
    }

    /// Runs pieces on the team for as long as that pays. Returns how many.
    fn run_on_team(&self, pieces: usize) -> usize {
        unsafe extern "C" fn run_piece(watch: *mut u8, piece: i64) {
            // SAFETY: the context is the watch, which outlives its pieces.
            unsafe { &*watch.cast::<Watch>() }.run_piece(piece as usize);
        }
        let states: Vec<State> = (0..pieces).map(|_| State::default()).collect();
        let job = Job { task: run_piece, context: std::ptr::from_ref(self).cast_mut().cast() };
        // SAFETY: overlays keep the pieces apart, and the region below waits for them.
        let (turns, next) = (unsafe { Turns::new(job, &states, &[]) }, AtomicUsize::new(0));
        let claim = || self.pays().then(|| next.fetch_add(1, Ordering::Relaxed)).filter(|&piece| piece < pieces);
        let take_part = |_| std::iter::from_fn(claim).for_each(|piece| turns.try_run(piece));
        // SAFETY: threads share all this through atomics and locks.
        unsafe { TEAM.run(Job::of(&(&take_part as &dyn Fn(i64))), TEAM.simultaneous_threads().min(pieces) as i64) };
        next.into_inner().min(pieces)
    }
}

/// # Safety
/// Any threads may run `job` for distinct pieces at once, if each has overlays of its own.
unsafe fn run(job: Job, pieces: usize, guesses: bool) {
    let (code, mut done) = (job.task as usize, 0);
    if may_take_turns() {
        let mut history = HISTORIES.with_borrow(|all| all.get(&code).copied()).unwrap_or_default();
        if history.to_skip > 0 {
            history.to_skip -= 1;
        } else {
            let (ledger, spare_overlays) = Default::default();
            let watch = Watch { job, guesses, ledger, spare_overlays, credit: AtomicIsize::new(FIRST_CREDIT) };
            done = watch.run_on_team(pieces);
            let has_paid = watch.credit.into_inner() >= FIRST_CREDIT;
            history.failures = if has_paid { 0 } else { (history.failures + 1).min(MOST_DOUBLINGS) };
            history.to_skip = (1 << history.failures) - 1;
        }
        HISTORIES.with_borrow_mut(|all| all.insert(code, history));
    }
    // SAFETY: these run one at a time, in order.
    (done..pieces).for_each(|piece| unsafe { (job.task)(job.context, piece as i64) });
}

implements!(threads::team_run_watched, farro_team_run_watched);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_team_run_watched(task: Task, context: *mut u8, pieces: i64) {
    // SAFETY: the compiler made the task use views for all that its pieces may share.
    unsafe { run(Job { task, context }, pieces as usize, false) }
}

implements!(threads::team_run_guessing, farro_team_run_guessing);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_team_run_guessing(task: Task, context: *mut u8, pieces: i64) {
    // SAFETY: as above, and it has shown that no value from a view decides an address or a branch.
    unsafe { run(Job { task, context }, pieces as usize, true) }
}

implements!(threads::views_open, farro_views_open);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_views_open(views: *mut View, count: i64) {
    // SAFETY: the compiler passes room for so many views, and `run_piece` keeps its overlays until the piece has ended.
    unsafe {
        let Some((overlays, guesses)) = OFFERED.take() else {
            return (0..count as usize).for_each(|at| views.add(at).write(DIRECT));
        };
        (*overlays).resize_with(count as usize, Overlay::default);
        for (at, overlay) in (*overlays).iter_mut().enumerate() {
            (overlay.guesses, overlay.misses, overlay.has_waited) = (guesses.then(Log::default), 0, false);
            views.add(at).write(overlay.view());
        }
    }
}
