//! A team that is forked once and then runs one region at a time.
//!
//! The calling thread is member 0. Member `t` starts on the `t`-th contiguous share of the pieces, then steals from
//! the others. The caller waits only for pieces that are already running, so a worker that is asleep, preempted or
//! was never created slows nothing down.

use super::bell::Bell;
use super::float_state;
use super::share::{End, Job, Share};
use super::size::Size;
use crossbeam::utils::CachePadded;
use std::cell::Cell;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering, fence};
use std::time::Duration;

/// Only address space, until it is touched.
pub const WORKER_STACK: usize = 256 << 20;
/// How long a worker stays awake for the next region. Waking it costs the caller several microseconds.
const WORKER_PATIENCE: Duration = Duration::from_millis(1);
/// How long a thread stays awake for work that is running elsewhere. An idle CPU can adopt a preempted thread.
pub const JOIN_PATIENCE: Duration = Duration::from_micros(200);
/// How often a worker that has no CPU of its own looks for work.
const SURPLUS_NAP: Duration = Duration::from_millis(2);

/// Where a task offers the pieces of its own regions to threads that have no task.
#[derive(Clone, Copy)]
struct Stall {
    share: *const Share,
    bell: *const Bell,
}

thread_local! {
    /// Set while this thread runs a task, outside the task's regions.
    static STALL: Cell<Option<Stall>> = const { Cell::new(None) };
}

/// Runs `task`, whose regions go to `share`. `bell` rings when one begins, and must be rung when one is finished.
pub fn with_stall(share: &Share, bell: &Bell, task: impl FnOnce()) {
    let outer = STALL.replace(Some(Stall { share, bell }));
    task();
    STALL.set(outer);
}

impl Stall {
    /// # Safety
    /// As for [`Team::run`], and the call of `with_stall` that made this is still under way on this thread.
    unsafe fn lead(self, job: Job, pieces: u32) {
        // SAFETY: `with_stall` borrows both.
        let (share, bell, state) = unsafe { (&*self.share, &*self.bell, float_state::get()) };
        // SAFETY: only this thread publishes here, and it waits for each region to finish.
        unsafe { share.publish(job, state, 0..pieces, 0) };
        fence(Ordering::SeqCst);
        bell.ring();
        share.drain(End::Near);
        bell.wait_until(JOIN_PATIENCE, || share.is_finished());
        float_state::set(float_state::get() | share.raised_flags());
    }
}

pub struct Team {
    size: Size,
    shares: Box<[CachePadded<Share>]>,
    forked: Once,
    caller: CachePadded<Caller>,
    region_began: CachePadded<Bell>,
    share_finished: CachePadded<Bell>,
}

/// What only callers write, kept off the cache lines that workers poll.
#[derive(Default)]
struct Caller {
    busy: AtomicBool,
    regions: AtomicU32,
}

impl Team {
    pub fn new(size: Size) -> Team {
        Team {
            size,
            shares: (0..size.threads).map(|_| CachePadded::default()).collect(),
            forked: Once::new(),
            caller: CachePadded::default(),
            region_began: CachePadded::default(),
            share_finished: CachePadded::default(),
        }
    }

    /// How many threads a region entered now would get.
    pub fn available_threads(&self) -> usize {
        if self.caller.busy.load(Ordering::Relaxed) && STALL.get().is_none() { 1 } else { self.size.threads }
    }

    /// How many of those can run at the same moment.
    pub fn simultaneous_threads(&self) -> usize {
        self.available_threads().min(self.size.cpus)
    }

    /// Runs `work`, which brings threads of its own, with every region serial meanwhile. `work` learns whether it may.
    pub fn exclusively(&self, work: impl FnOnce(bool)) {
        let (was_free, stall) = (!self.caller.busy.swap(true, Ordering::Acquire), STALL.take());
        work(was_free);
        STALL.set(stall);
        if was_free {
            self.caller.busy.store(false, Ordering::Release);
        }
    }

    /// Makes every later region serial. The child of a `fork` has no workers.
    pub fn retire(&self) {
        self.caller.busy.store(true, Ordering::Relaxed);
    }

    /// # Safety
    /// Any threads may run `job` for distinct pieces in `0..pieces` at once.
    pub unsafe fn run(&'static self, job: Job, pieces: i64) {
        if let Ok(pieces @ 2..) = u32::try_from(pieces)
            && let Some(stall) = STALL.take()
        {
            // SAFETY: promised by the caller, and the stall was this thread's.
            unsafe { stall.lead(job, pieces) };
            STALL.set(Some(stall));
        } else if let Ok(pieces @ 2..) = u32::try_from(pieces)
            && self.available_threads() > 1
            && !self.caller.busy.swap(true, Ordering::Acquire)
        {
            // SAFETY: `busy` makes this the only region.
            unsafe { self.lead(job, pieces) };
            self.caller.busy.store(false, Ordering::Release);
        } else {
            // SAFETY: promised by the caller.
            (0..pieces).for_each(|piece| unsafe { (job.task)(job.context, piece) });
        }
    }

    /// # Safety
    /// As for `run`, and no other region is under way.
    unsafe fn lead(&'static self, job: Job, pieces: u32) {
        let shares = &self.shares[..self.shares.len().min(pieces as usize)];
        let region = self.caller.regions.load(Ordering::Relaxed).wrapping_add(1);
        self.caller.regions.store(region, Ordering::Relaxed);
        let state = float_state::get();
        let (each, extra) = (pieces / shares.len() as u32, pieces % shares.len() as u32);
        let start = |member: u32| member * each + member.min(extra);
        for (member, share) in (0..).zip(shares) {
            // SAFETY: the previous region finished every share, and this one does before it returns.
            unsafe { share.publish(job, state, start(member)..start(member + 1), region) };
        }
        fence(Ordering::SeqCst);
        self.region_began.ring();
        self.forked.call_once(|| self.spawn(1));

        shares[0].drain(End::Near);
        for share in &shares[1..] {
            share.drain(End::Far);
        }
        let mut raised = 0;
        for share in shares {
            self.share_finished.wait_until(JOIN_PATIENCE, || share.is_finished());
            raised |= share.raised_flags();
        }
        if raised != 0 {
            float_state::set(state | raised);
        }
    }

    fn spawn(&'static self, member: usize) {
        if member < self.size.threads {
            // If the system refuses the thread, the others steal its share.
            let _ = std::thread::Builder::new().stack_size(WORKER_STACK).spawn(move || self.work(member));
        }
    }

    fn work(&'static self, member: usize) -> ! {
        crate::profile::enter_thread();
        // Workers create one another, so the caller pays for one thread however large the team.
        self.spawn(2 * member);
        self.spawn(2 * member + 1);
        let own = &self.shares[member];
        let others = self.shares[member + 1..].iter().chain(&self.shares[..member]);
        loop {
            let region = own.region();
            for (share, end) in std::iter::once((own, End::Near)).chain(others.clone().map(|share| (share, End::Far))) {
                if share.drain(end) {
                    self.share_finished.ring();
                }
            }
            let next_began = || own.region() != region;
            if member < self.size.cpus {
                self.region_began.wait_until(WORKER_PATIENCE, next_began);
            } else {
                // Polling would take a CPU from a thread with work, and being woken for each region would cost the
                // caller more than a short region is worth.
                std::thread::sleep(SURPLUS_NAP);
                self.region_began.sleep_until(next_began);
            }
        }
    }
}
