//! One thread's share of a region: each piece in it is run exactly once, by whoever claims it first.
//!
//! A share holds all that is needed to run its pieces, so handing work to a thread moves one cache line. The job is
//! read only after a claim, and a region cannot end while a claimed piece is unreported. A thread that arrives late
//! therefore finds either nothing or a valid piece of a later region, and nobody has to wait for it.

use super::float_state;
use farro_abi::threads::Task;
use std::cell::UnsafeCell;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

/// A claim takes this fraction of what is left: few claims in all, and single pieces near the end, for balance.
const CLAIM_DIVISOR: u32 = 8;

#[derive(Clone, Copy)]
pub struct Job {
    pub task: Task,
    pub context: *mut u8,
}

impl Job {
    /// A job that calls `task`, and so must not outlive the reference.
    pub fn of(task: &&dyn Fn(i64)) -> Job {
        unsafe extern "C" fn call(task: *mut u8, piece: i64) {
            // SAFETY: the context is the reference, which whoever runs the job keeps alive.
            (unsafe { *task.cast::<&dyn Fn(i64)>() })(piece);
        }
        Job { task: call, context: std::ptr::from_ref(task).cast_mut().cast() }
    }
}

#[derive(Clone, Copy)]
pub enum End {
    /// Where the owner works.
    Near,
    /// Where others steal, so that the owner keeps the same data from one region to the next.
    Far,
}

#[derive(Default)]
pub struct Share {
    /// The first unclaimed piece in the low half, and the end of the unclaimed pieces in the high half.
    unclaimed: AtomicU64,
    unfinished: AtomicU32,
    /// Counts the regions, so that the owner can tell a busy team from an idle one even if it never gets a piece.
    regions: AtomicU32,
    raised_flags: AtomicU64,
    /// The job and the floating-point state to run it in.
    job: UnsafeCell<Option<(Job, u64)>>,
}

// SAFETY: `job` is written only while no piece is unfinished, and read only by the holder of an unfinished piece.
unsafe impl Sync for Share {}
// SAFETY: whoever publishes a job vouches that any thread may run it.
unsafe impl Send for Share {}

fn pack(pieces: Range<u32>) -> u64 {
    u64::from(pieces.end) << 32 | u64::from(pieces.start)
}

impl Share {
    /// # Safety
    /// The share is finished, no other thread is publishing to it, and until it is finished again any thread may
    /// run `job` for `pieces`.
    pub unsafe fn publish(&self, job: Job, float_state: u64, pieces: Range<u32>, region: u32) {
        // SAFETY: nobody holds a piece of a finished share.
        unsafe { *self.job.get() = Some((job, float_state)) };
        self.raised_flags.store(0, Ordering::Relaxed);
        self.unfinished.store(pieces.end - pieces.start, Ordering::Relaxed);
        self.unclaimed.store(pack(pieces), Ordering::Release);
        self.regions.store(region, Ordering::Release);
    }

    pub fn region(&self) -> u32 {
        self.regions.load(Ordering::Acquire)
    }

    pub fn has_unclaimed(&self) -> bool {
        let unclaimed = self.unclaimed.load(Ordering::Relaxed);
        unclaimed as u32 != (unclaimed >> 32) as u32
    }

    pub fn is_finished(&self) -> bool {
        self.unfinished.load(Ordering::Acquire) == 0
    }

    /// The floating-point exceptions that the pieces of a finished share raised.
    pub fn raised_flags(&self) -> u64 {
        self.raised_flags.load(Ordering::Relaxed)
    }

    /// Runs pieces from `end` until none is left to claim. Returns whether that finished the share.
    pub fn drain(&self, end: End) -> bool {
        let Some(mut claim) = self.claim(end) else { return false };
        // SAFETY: we hold an unfinished piece.
        let (job, state) = unsafe { *self.job.get() }.expect("pieces are published with their job");
        if float_state::get() != state {
            float_state::set(state);
        }
        let mut done = 0;
        loop {
            done += claim.end - claim.start;
            for piece in claim {
                // SAFETY: promised by the caller of `publish`.
                unsafe { (job.task)(job.context, piece.into()) };
            }
            let Some(next) = self.claim(end) else { break };
            claim = next;
        }
        let raised = float_state::get() & !state & float_state::FLAGS;
        if raised != 0 {
            self.raised_flags.fetch_or(raised, Ordering::Relaxed);
        }
        self.unfinished.fetch_sub(done, Ordering::SeqCst) == done
    }

    fn claim(&self, from: End) -> Option<Range<u32>> {
        let mut seen = self.unclaimed.load(Ordering::Relaxed);
        loop {
            let (start, end) = (seen as u32, (seen >> 32) as u32);
            if start == end {
                return None;
            }
            let count = ((end - start) / CLAIM_DIVISOR).max(1);
            let (taken, left) = match from {
                End::Near => (start..start + count, start + count..end),
                End::Far => (end - count..end, start..end - count),
            };
            match self.unclaimed.compare_exchange_weak(seen, pack(left), Ordering::Acquire, Ordering::Relaxed) {
                Ok(_) => return Some(taken),
                Err(now) => seen = now,
            }
        }
    }
}
