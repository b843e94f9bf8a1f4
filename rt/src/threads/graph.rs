//! Runs a graph of tasks. Where their times are steady, each thread takes those that a [`Schedule`] gives it, and another's
//! only after waiting for as long as fetching the inputs would take. Otherwise a free thread takes the most urgent ready
//! task. Threads with no task join a running one, and share its parallel loops.
//!
//! The times are those that the tasks took when they last ran, or else the compiler's estimates.

use super::governor::{Crew, Site, govern};
use super::schedule::Schedule;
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
use std::time::{Duration, Instant};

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
    schedule: Schedule,
    /// No task took much more or less than it had been expected to.
    is_steady: bool,
}

impl History {
    fn new(nodes: &[TaskNode], nanoseconds: [u32; MOST_TASKS]) -> History {
        let schedule = Schedule::of(nodes, &nanoseconds, TEAM.simultaneous_threads());
        History { nanoseconds, runs: 0, schedule, is_steady: true }
    }

    fn record(&mut self, nodes: &[TaskNode], nanoseconds: [u32; MOST_TASKS]) {
        let is_steady =
            self.nanoseconds.iter().zip(nanoseconds).all(|(&old, new)| old.abs_diff(new) <= old.max(new) / 2);
        *self = History { runs: self.runs, is_steady, ..History::new(nodes, nanoseconds) };
    }

    /// Counts a run of the graph with this code, and returns what was known before.
    fn of(code: usize, nodes: &[TaskNode]) -> History {
        let estimate = |node: &TaskNode| (node.work / CYCLES_A_NANOSECOND).clamp(0, u32::MAX.into()) as u32;
        HISTORIES.with_borrow_mut(|all| {
            let first = || History::new(nodes, std::array::from_fn(|at| nodes.get(at).map_or(0, estimate)));
            let history = all.entry(code).or_insert_with(first);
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
    nodes: &'a [TaskNode],
    history: &'a History,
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
    let states: [State; MOST_TASKS] = Default::default();
    // SAFETY: promised by the caller. A task runs inside some piece of the region below, which waits for them all.
    let turns = unsafe { Turns::new(job, &states[..count], &needs[..count]) };
    let graph = Graph { turns, nodes, history, stalls: &stalls };
    // SAFETY: threads share the graph through its atomics.
    unsafe { TEAM.run(Job { task: take_part, context: (&raw const graph).cast_mut().cast() }, members as i64) };
    if is_watched {
        let nanoseconds = timed.nanoseconds.map(AtomicU32::into_inner);
        HISTORIES.with_borrow_mut(|all| all.get_mut(&code).map(|history| history.record(nodes, nanoseconds)));
    }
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
    /// The tasks that may start, the most urgent first.
    fn ready(&self) -> impl Iterator<Item = usize> {
        let is_ready = |&task: &usize| {
            self.turns.is_unclaimed(task)
                && (self.turns.needed_by(task).all(|it| self.turns.is_done(it)) || self.is_void(task))
        };
        self.history.schedule.order[..self.nodes.len()].iter().map(|&task| usize::from(task)).filter(is_ready)
    }

    /// Whether a branch has gone the other way, so that nothing need wait for `task`, nor for what that needs.
    fn is_void(&self, task: usize) -> bool {
        let TaskNode { guard, deciders, .. } = self.nodes[task];
        let is_decided = (0..task).all(|it| deciders >> it & 1 == 0 || self.turns.is_done(it));
        // SAFETY: the compiler passes the address of a flag that only the deciders write.
        !guard.is_null() && is_decided && unsafe { guard.read() } == 0
    }

    fn next_for(&self, member: usize) -> Option<usize> {
        let History { schedule, is_steady, .. } = self.history;
        let own = || self.ready().find(|&task| !is_steady || usize::from(schedule.members[task]) == member);
        own().or_else(|| {
            let (other, start) = (self.ready().next()?, Instant::now());
            while self.turns.is_unclaimed(other)
                && start.elapsed() < Duration::from_nanos(schedule.detours[other].into())
            {
                if let Some(task) = own() {
                    return Some(task);
                }
                std::hint::spin_loop();
            }
            Some(other)
        })
    }

    /// Whether nothing more can turn up for a free thread.
    fn is_over(&self) -> bool {
        let is_settled =
            |task| if self.stalls.is_empty() { !self.turns.is_unclaimed(task) } else { self.turns.is_done(task) };
        (0..self.nodes.len()).all(is_settled)
    }

    fn work(&self, member: usize) {
        let (bell, offer) = (&self.turns.finished, || self.stalls.iter().find(|stall| stall.has_unclaimed()));
        while !self.is_over() {
            match (self.next_for(member), self.stalls.get(member)) {
                (Some(task), _) if self.is_void(task) => self.turns.skip(task),
                (Some(task), Some(stall)) => with_stall(stall, bell, || self.turns.try_run(task)),
                (Some(task), None) => self.turns.try_run(task),
                (None, _) if offer().is_some_and(|stall| help(stall)) => bell.ring(),
                (None, _) => bell
                    .wait_until(JOIN_PATIENCE, || self.is_over() || self.ready().next().is_some() || offer().is_some()),
            }
        }
    }
}
