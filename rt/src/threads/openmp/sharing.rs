//! Hands out the iterations of a loop. SINGLE and SECTIONS are loops too.

use super::{Member, current};
use farro_abi::openmp::{DYNAMIC, GUIDED, RUNTIME, STATIC};
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};

/// Under `DYNAMIC`, a thread whose chunks are over in less than this claims twice as many at once. When they take four
/// times as long it goes back to one.
const BRIEF: Duration = Duration::from_micros(2);
const MOST_AT_ONCE: i64 = 64;
/// So many such claims must remain for each thread, to even out the load.
const LEAST_CLAIMS_LEFT: i64 = 32;

/// What one member knows of its newest loop.
#[derive(Clone, Copy, Default)]
pub struct Share {
    /// How many loops it has begun.
    number: i64,
    count: i64,
    schedule: i32,
    chunk: i64,
    is_ordered: bool,
    /// The chunks that this member has had.
    taken: i64,
    /// The newest of them.
    range: (i64, i64),
    /// How many chunks it last wanted at once, and when.
    pace: Option<(i64, Instant)>,
    /// Where this loop ends on the team's counters of claimed and of finished iterations.
    claimed_end: i64,
    finished_end: i64,
}

impl Share {
    /// How many chunks to claim at once in a team of `size`.
    fn batch(&mut self, size: i64) -> i64 {
        let room = (self.count - self.range.1) / self.chunk.max(1) / (size * LEAST_CLAIMS_LEFT);
        if self.is_ordered || room < 2 {
            return 1;
        }
        let now = Instant::now();
        let batch = match self.pace {
            Some((batch, then)) if now - then < BRIEF => (2 * batch).min(MOST_AT_ONCE),
            Some((batch, then)) if now - then < 4 * BRIEF => batch,
            _ => 1,
        };
        self.pace = Some((batch, now));
        batch.min(room)
    }
}

impl Member<'_> {
    /// Empty when none is left.
    fn next_chunk(&self, share: &mut Share) -> (i64, i64) {
        let (size, Share { count, chunk, taken, .. }) = (self.team.size, *share);
        if share.schedule == STATIC {
            if chunk > 0 {
                let start = (taken * size + self.number).saturating_mul(chunk).min(count);
                return (start, start.saturating_add(chunk).min(count));
            }
            let start = |number: i64| number * (count / size) + number.min(count % size);
            return if taken == 0 { (start(self.number), start(self.number + 1)) } else { (count, count) };
        }
        let is_guided = share.schedule == GUIDED;
        let least = if is_guided { chunk } else { chunk.max(1) * share.batch(size) };
        let length = |left: i64| left.min(if is_guided { ((left + size - 1) / size).max(least) } else { least });
        let claim = |claimed: i64| (claimed < share.claimed_end).then(|| claimed + length(share.claimed_end - claimed));
        let left =
            self.team.claimed.fetch_update(SeqCst, SeqCst, claim).map_or(0, |claimed| share.claimed_end - claimed);
        (count - left, count - left + length(left))
    }

    /// Returns whether the loop has been cancelled, now or before.
    pub(super) fn cancel_share(&self, is_requested: bool) -> bool {
        let (share, cancelled) = (self.share.get(), &self.team.cancelled.share);
        if is_requested {
            // The next loop counts on all these having been handed out.
            self.team.claimed.fetch_max(share.claimed_end, SeqCst);
            cancelled.fetch_max(share.number, SeqCst);
        }
        is_requested || cancelled.load(SeqCst) == share.number
    }

    fn wait_for_earlier_chunks(&self, share: &Share) {
        if share.is_ordered {
            self.team.wait(&self.team.finished, share.finished_end - share.count + share.range.0);
        }
    }
}

entries! {
    fn omp_share(count: i64, schedule: i32, chunk: i64, is_ordered: i32) {
        let member = current();
        let (count, is_ordered, old) = (count.max(0), is_ordered != 0, member.share.get());
        let (schedule, chunk) = match if schedule == RUNTIME { member.settings.get().schedule } else { (schedule, chunk) } {
            (schedule @ (STATIC | DYNAMIC | GUIDED), chunk) if member.team.size > 1 => (schedule, chunk),
            _ => (STATIC, 0),
        };
        let claimed_end = old.claimed_end + if schedule == STATIC { 0 } else { count };
        let finished_end = old.finished_end + if is_ordered { count } else { 0 };
        member.share.set(Share { number: old.number + 1, count, schedule, chunk, is_ordered, taken: 0, range: (0, 0), pace: None, claimed_end, finished_end });
    }

    fn omp_next_chunk(range: *mut i64) -> i32 {
        let member = current();
        let mut share = member.share.get();
        if share.is_ordered && share.taken > 0 {
            member.wait_for_earlier_chunks(&share);
            member.team.advance(&member.team.finished, share.range.1 - share.range.0);
        }
        let (start, end) = member.next_chunk(&mut share);
        member.share.set(Share { taken: share.taken + 1, range: (start, end), ..share });
        // SAFETY: compiled code passes room for two numbers.
        unsafe { range.cast::<[i64; 2]>().write([start, end]) };
        (start < end).into()
    }

    fn omp_ordered() {
        current().wait_for_earlier_chunks(&current().share.get());
    }
}
