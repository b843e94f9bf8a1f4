//! Runs neighbouring parallel loops as one region. In place of a barrier, a piece waits for the pieces of earlier loops
//! that lie beside it, or runs them itself if nobody has started them.

use super::bell::Bell;
use super::governor::{Crew, Site, govern};
use super::share::Job;
use super::team::JOIN_PATIENCE;
use super::{TEAM, run_governed};
use crossbeam::utils::CachePadded;
use farro_abi::implements;
use farro_abi::threads::{MOST_NEIGHBOURS, Neighbour};
use std::ops::Range;
use std::sync::atomic::{AtomicU8, Ordering};

/// A loop with more pieces for each thread is too long for its barrier to matter.
const MOST_PIECES_EACH: usize = 16;

const RUNNING: u8 = 1;
const DONE: u8 = 2;

struct Region<'a> {
    loops: &'a [Neighbour],
    /// By member, loop and piece in the member's share.
    states: Vec<CachePadded<[[AtomicU8; MOST_PIECES_EACH]; MOST_NEIGHBOURS]>>,
    finished: CachePadded<Bell>,
}

/// The pieces of `earlier` that `piece` of `later` may depend on.
fn beside(earlier: &Neighbour, later: &Neighbour, piece: i64) -> Range<i64> {
    let (first, end) = (piece * later.size - later.reach, (piece + 1) * later.size + later.reach);
    first.max(0) / earlier.size.max(1)..((end - 1).max(0) / earlier.size.max(1) + 1).min(earlier.pieces)
}

impl Region<'_> {
    fn share(&self, member: usize, at: usize) -> Range<i64> {
        let start = |member: usize| (member * self.loops[at].pieces as usize).div_ceil(self.states.len()) as i64;
        start(member)..start(member + 1)
    }

    fn state(&self, at: usize, piece: i64) -> &AtomicU8 {
        let member = piece as usize * self.states.len() / self.loops[at].pieces as usize;
        &self.states[member][at][(piece - self.share(member, at).start) as usize]
    }

    /// A piece is claimed only once it can run, so no thread waits for one that is itself waiting.
    fn try_run(&self, at: usize, piece: i64) {
        let (own, state) = (&self.loops[at], self.state(at, piece));
        if state.load(Ordering::Relaxed) != 0 {
            return;
        }
        for earlier in (0..at).filter(|earlier| own.needs >> earlier & 1 == 1) {
            let needed = beside(&self.loops[earlier], own, piece);
            needed.clone().for_each(|other| self.try_run(earlier, other));
            let is_done = |other| self.state(earlier, other).load(Ordering::Acquire) == DONE;
            self.finished.wait_until(JOIN_PATIENCE, || needed.clone().all(is_done));
        }
        if state.compare_exchange(0, RUNNING, Ordering::Relaxed, Ordering::Relaxed).is_ok() {
            // SAFETY: the piece is ours, and all that it depends on has run.
            unsafe { (own.task)(own.context, piece) };
            state.store(DONE, Ordering::SeqCst);
            self.finished.ring();
        }
    }

    fn take_part(&self, member: usize) {
        for at in 0..self.loops.len() {
            // Others wait only for the ends of a share.
            let share = self.share(member, at);
            share.clone().last().into_iter().chain(share).for_each(|piece| self.try_run(at, piece));
        }
        for other in (member + 1..self.states.len()).chain(0..member) {
            (0..self.loops.len()).for_each(|at| self.share(other, at).rev().for_each(|piece| self.try_run(at, piece)));
        }
    }
}

implements!(threads::team_run_neighbours, farro_team_run_neighbours);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_team_run_neighbours(loops: *const Neighbour, count: i64) {
    // SAFETY: the compiler passes so many loops.
    let (loops, members) = (unsafe { std::slice::from_raw_parts(loops, count as usize) }, TEAM.simultaneous_threads());
    if members == 1 || loops.iter().any(|it| it.pieces as usize > members * MOST_PIECES_EACH) {
        // SAFETY: the pieces of one loop are independent.
        return loops.iter().for_each(|it| unsafe {
            run_governed(it.task as usize, Job { task: it.task, context: it.context }, it.pieces)
        });
    }
    let site = Site { code: loops[0].task as usize, size: loops.iter().map(|it| it.pieces).sum() };
    govern(site, |crew| match crew {
        Crew::Alone => {
            // SAFETY: the pieces run one at a time, in order.
            loops.iter().for_each(|it| (0..it.pieces).for_each(|piece| unsafe { (it.task)(it.context, piece) }))
        }
        Crew::Team => {
            let region = Region {
                loops,
                states: (0..members).map(|_| Default::default()).collect(),
                finished: Default::default(),
            };
            let take_part = |member: i64| region.take_part(member as usize);
            // SAFETY: threads share the region through its atomics, which put dependent pieces in order.
            unsafe { TEAM.run(Job::of(&(&take_part as &dyn Fn(i64))), members as i64) };
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_piece_needs_those_that_its_reach_overlaps() {
        unsafe extern "C" fn task(_: *mut u8, _: i64) {}
        let cut =
            |pieces, size, reach| Neighbour { task, context: std::ptr::null_mut(), pieces, size, needs: 1, reach };
        assert_eq!(beside(&cut(4, 10, 0), &cut(4, 10, 0), 2), 2..3);
        assert_eq!(beside(&cut(4, 10, 0), &cut(4, 10, 1), 2), 1..4);
        assert_eq!(beside(&cut(4, 10, 0), &cut(2, 25, 1), 1), 2..4);
    }
}
