//! Runs a graph of tasks. A free thread takes the ready task with the longest path to the end, and if none is ready, helps
//! with the parallel loops inside the running ones.
//!
//! Paths are measured in the times that the tasks took when they last ran, or else in the compiler's estimates.

use super::governor::{Crew, Site, govern};
use super::share::{End, Job, Share};
use super::team::{JOIN_PATIENCE, with_stall};
use super::turns::{State, Turns, may_take_turns};
use super::{TEAM, float_state};
use crossbeam::utils::CachePadded;
use farro_abi::implements;
use farro_abi::threads::{MOST_TASKS, Task, TaskNode};
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

/// In nanoseconds. Where every task is briefer, none has a loop worth sharing, and timing it would cost too much.
const BRIEF_TASK: u32 = 20_000;
/// A graph that takes less in all runs on the calling thread, with no look at the clock.
const TINY_GRAPH: u64 = 1_000;
/// Brief tasks are timed on one run in so many.
const RUNS_A_TIMING: u32 = 128;
const CYCLES_A_NANOSECOND: i64 = 3;

#[derive(Clone, Copy)]
struct History {
    nanoseconds: [u32; MOST_TASKS],
    runs: u32,
}

impl History {
    /// Counts a run of the graph with this code, and returns what was known before.
    fn of(code: usize, nodes: &[TaskNode]) -> History {
        let estimate = |node: &TaskNode| (node.work / CYCLES_A_NANOSECOND).clamp(0, u32::MAX.into()) as u32;
        HISTORIES.with_borrow_mut(|all| {
            let nanoseconds = || std::array::from_fn(|at| nodes.get(at).map_or(0, estimate));
            let history = all.entry(code).or_insert_with(|| History { nanoseconds: nanoseconds(), runs: 0 });
            std::mem::replace(history, History { runs: history.runs.wrapping_add(1), ..*history })
        })
    }

    fn is_due(&self) -> bool {
        self.runs.is_multiple_of(RUNS_A_TIMING)
    }
}

thread_local! {
    /// By the address of a graph's code.
    static HISTORIES: RefCell<BTreeMap<usize, History>> = const { RefCell::new(BTreeMap::new()) };
}

struct Graph<'a> {
    turns: Turns<'a>,
    /// The most urgent task first.
    order: &'a [u8],
    /// One for each member of the team, where tasks may share their loops.
    stalls: &'a [CachePadded<Share>],
}

/// The compiler's task, and where its pieces note how long they take.
struct Timed {
    job: Job,
    nanoseconds: [AtomicU32; MOST_TASKS],
}

implements!(threads::team_run_graph, farro_team_run_graph);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_team_run_graph(task: Task, context: *mut u8, pieces: i64, nodes: *const TaskNode) {
    // SAFETY: the pieces run one at a time, in order.
    let in_order = || (0..pieces).for_each(|piece| unsafe { task(context, piece) });
    if !may_take_turns() {
        return in_order();
    }
    // SAFETY: the compiler passes a node for each piece.
    let nodes = unsafe { std::slice::from_raw_parts(nodes, pieces as usize) };
    let history = History::of(task as usize, nodes);
    if !history.is_due()
        && history.nanoseconds[..nodes.len()].iter().map(|&time| u64::from(time)).sum::<u64>() < TINY_GRAPH
    {
        return in_order();
    }
    govern(Site { code: task as usize, size: pieces }, |crew| match crew {
        // SAFETY: the compiler made the task safe to call for distinct pieces at once, if their needs are met.
        _ if crew == Crew::Team || history.is_due() => unsafe { run(Job { task, context }, nodes, &history) },
        _ => in_order(),
    });
}

/// # Safety
/// Any threads may run `job` for distinct positions in `nodes` at once, each after those that it needs.
unsafe fn run(job: Job, nodes: &[TaskNode], history: &History) {
    let (code, count) = (job.task as usize, nodes.len());
    let is_watched = history.is_due() || history.nanoseconds.iter().any(|&time| time > BRIEF_TASK);
    let members = if is_watched { TEAM.simultaneous_threads() } else { TEAM.simultaneous_threads().min(count) };
    let stalls: Vec<_> = (0..if is_watched { members } else { 0 }).map(|_| CachePadded::default()).collect();
    let timed = Timed { job, nanoseconds: Default::default() };
    let job = if is_watched { Job { task: run_timed, context: (&raw const timed).cast_mut().cast() } } else { job };
    let needs: [u64; MOST_TASKS] = std::array::from_fn(|at| nodes.get(at).map_or(0, |node| node.needs));
    let (states, order): ([State; MOST_TASKS], _) =
        (Default::default(), by_urgency(&needs[..count], &history.nanoseconds));
    // SAFETY: promised by the caller. A task runs inside some piece of the region below, which waits for them all.
    let turns = unsafe { Turns::new(job, &states[..count], &needs[..count]) };
    let graph = Graph { turns, order: &order[..count], stalls: &stalls };
    // SAFETY: threads share the graph through its atomics.
    unsafe { TEAM.run(Job { task: take_part, context: (&raw const graph).cast_mut().cast() }, members as i64) };
    if is_watched {
        let nanoseconds = timed.nanoseconds.map(AtomicU32::into_inner);
        HISTORIES.with_borrow_mut(|all| all.get_mut(&code).map(|history| history.nanoseconds = nanoseconds));
    }
}

/// The tasks in order of the longest path from their start to the end of the graph.
fn by_urgency(needs: &[u64], nanoseconds: &[u32]) -> [u8; MOST_TASKS] {
    let mut paths = [0u64; MOST_TASKS];
    for task in (0..needs.len()).rev() {
        let later = (task + 1..needs.len()).filter(|&later| needs[later] >> task & 1 == 1);
        paths[task] = u64::from(nanoseconds[task]) + later.map(|later| paths[later]).max().unwrap_or(0);
    }
    let mut order = std::array::from_fn(|task| task as u8);
    order[..needs.len()].sort_by_key(|&task| std::cmp::Reverse(paths[usize::from(task)]));
    order
}

unsafe extern "C" fn run_timed(timed: *mut u8, piece: i64) {
    // SAFETY: the context is the one that `run` made, which outlives the graph.
    let (Timed { job, nanoseconds }, start) = (unsafe { &*timed.cast::<Timed>() }, Instant::now());
    // SAFETY: this stands in for the job.
    unsafe { (job.task)(job.context, piece) };
    nanoseconds[piece as usize].store(start.elapsed().as_nanos().try_into().unwrap_or(u32::MAX), Ordering::Relaxed);
}

unsafe extern "C" fn take_part(graph: *mut u8, member: i64) {
    // SAFETY: the context is the graph that `run` made, which outlives its region.
    unsafe { &*graph.cast::<Graph>() }.work(member as usize);
}

/// Returns whether that finished the region. The exceptions that this thread's own tasks raised must survive it.
fn help(stall: &Share) -> bool {
    let own = float_state::get();
    let has_finished = stall.drain(End::Far);
    float_state::set(own);
    has_finished
}

impl Graph<'_> {
    fn ready(&self) -> Option<usize> {
        let is_ready = |&task: &usize| {
            self.turns.is_unclaimed(task) && self.turns.needed_by(task).all(|it| self.turns.is_done(it))
        };
        self.order.iter().map(|&task| usize::from(task)).find(is_ready)
    }

    /// Whether nothing more can turn up for a free thread.
    fn is_over(&self) -> bool {
        let is_settled =
            |task| if self.stalls.is_empty() { !self.turns.is_unclaimed(task) } else { self.turns.is_done(task) };
        (0..self.order.len()).all(is_settled)
    }

    fn work(&self, member: usize) {
        let (bell, offer) = (&self.turns.finished, || self.stalls.iter().find(|stall| stall.has_unclaimed()));
        while !self.is_over() {
            match (self.ready(), self.stalls.get(member)) {
                (Some(task), Some(stall)) => with_stall(stall, bell, || self.turns.try_run(task)),
                (Some(task), None) => self.turns.try_run(task),
                (None, _) if offer().is_some_and(|stall| help(stall)) => bell.ring(),
                (None, _) => {
                    bell.wait_until(JOIN_PATIENCE, || self.is_over() || self.ready().is_some() || offer().is_some())
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_brief_task_is_urgent_if_a_long_one_needs_it() {
        assert_eq!(by_urgency(&[0, 0, 0b10, 0], &[5, 1, 9, 7])[..4], [1, 2, 3, 0]);
    }
}
