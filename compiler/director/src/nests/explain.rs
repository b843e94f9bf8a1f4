//! The words in which plans for loops are reported.

use super::guarded::Guards;
use super::survey::Candidate;
use farro_analysis::parallel::{Obstacle, Parallel};
use farro_ir::high::{Proc, Stmt, StmtKind, Var, walk};
use farro_ir::{ObjectId, Op};
use farro_passes::loops::as_loop;
use farro_passes::normalize::tree::any_stmt;
use farro_passes::threads::stages::Chain;
use farro_source::{Remark, Span, Verdict};
use itertools::Itertools;
use rustc_hash::FxHashMap;

const IRREGULAR_JUMPS: &str = "it holds jumps that form no loop or conditional";
const NO_COUNT: &str = "the number of iterations is not known when it starts";
pub const WAVEFRONT: &str =
    "its dependences all point forward, so threads follow each other through the nest as a wavefront";
pub const BESIDE_WAVEFRONT: &str =
    "its iterations are independent; each thread takes the same strip of it as of the wavefront beside it";
const SWEEP: &str =
    "its iterations are independent; on large arrays its rows run in tiles with those of the other sweeps";

// Each of these completes "..., since".
pub const ACCUMULATES_INTO_ARRAY: &str = "it accumulates into an array";
pub const INNER_LOOP_IS_BETTER: &str = "a loop inside it has more iterations";
pub const LANES_DO_NOT_PAY: &str = "lanes here are estimated to gain nothing";
pub const NEEDS_LOCKSTEP: &str = "a statement reads or overwrites what an earlier one touched in another iteration";
pub const OUTER_LOOP_HAS_LANES: &str = "a loop around it is vectorized";
pub const OUTER_LOOP_HAS_THREADS: &str = "a loop around it is already parallel";
pub const THREADS_ARE_OFF: &str = "threads are turned off";
pub const TOO_LITTLE_WORK: &str = "it does too little work";
pub const TOO_MUCH_CODE: &str = "its body is too long";
pub const WINDOW_ON_LANES: &str = "it would keep a loop inside it, which accumulates into an array, from its lanes";
pub const UNFIT_WORK_SPACE: &str = "its work arrays are too large or change size";

fn variable(proc: &Proc, var: Var) -> &str {
    Some(proc.var_name(var)).filter(|name| !name.is_empty()).unwrap_or("a temporary")
}

fn object(proc: &Proc, object: ObjectId) -> &str {
    let mut names = proc.objects.chain(object).map(|id| proc.objects[id].name.as_str());
    names.find(|name| !name.is_empty()).unwrap_or("a temporary")
}

fn operation(op: Op) -> &'static str {
    match op {
        Op::Add => "sum",
        Op::Mul => "product",
        Op::Min => "minimum",
        Op::Max => "maximum",
        _ => "logical reduction",
    }
}

pub fn is_reported(stmt: &Stmt) -> bool {
    !stmt.span.is_generated() && as_loop(stmt).is_none_or(|lp| lp.kind.is_reported())
}

/// Why `stmt`, if it is a loop, is serial.
pub fn serial(stmt: &Stmt, candidate: Option<&Candidate>, proc: &Proc) -> Option<Remark> {
    match (&stmt.kind, candidate) {
        (StmtKind::Loop(_), Some(Candidate { guarded: Some(_), .. })) => {
            Some(Remark::new(stmt.span, Verdict::Serial, format!("not threaded, since {OUTER_LOOP_HAS_THREADS}")))
        }
        (StmtKind::Loop(_), Some(candidate)) => Some(blocked(stmt.span, candidate.parallel.as_ref().err()?, proc)),
        (StmtKind::Loop(_), None) => Some(Remark::new(stmt.span, Verdict::Serial, IRREGULAR_JUMPS)),
        (StmtKind::Repeat(_), _) => Some(Remark::new(stmt.span, Verdict::Serial, NO_COUNT)),
        _ => None,
    }
}

/// The remarks on the sweeps inside the time loop `stmt`, and on the serial loops between.
pub fn chain(stmt: &Stmt, chain: &Chain, candidates: &FxHashMap<Var, Candidate>, proc: &Proc) -> Vec<Remark> {
    let is_sweep = |stmt: &Stmt| as_loop(stmt).is_some_and(|lp| chain.sweeps.contains_key(&lp.index));
    let mut remarks = Vec::new();
    walk(stmt.blocks()[0], &mut |stmt| match stmt {
        _ if !is_reported(stmt) => {}
        _ if is_sweep(stmt) => {
            let verdicts = chain.has_threads.then_some(Verdict::Threaded).into_iter().chain([Verdict::Tiled]);
            remarks.extend(verdicts.map(|verdict| Remark::new(stmt.span, verdict, SWEEP)))
        }
        _ if any_stmt(std::slice::from_ref(stmt), &is_sweep) => {
            if as_loop(stmt).and_then(|lp| candidates.get(&lp.index)).is_some_and(|it| it.parallel.is_ok()) {
                remarks.push(Remark::new(stmt.span, Verdict::Serial, INNER_LOOP_IS_BETTER));
            }
            remarks.extend(serial(stmt, as_loop(stmt).and_then(|lp| candidates.get(&lp.index)), proc));
        }
        _ => {}
    });
    remarks
}

pub fn blocked(span: Span, obstacle: &Obstacle, proc: &Proc) -> Remark {
    let (reason, quotes) = match *obstacle {
        Obstacle::Exit(at) => ("it may end early, on {@0}".to_owned(), vec![at]),
        Obstacle::Ordered(at) => {
            ("{@0} does input or output, stops, or calls code whose effects must keep their order".to_owned(), vec![at])
        }
        Obstacle::Variable(var) if proc.var_name(var).is_empty() => (
            "an allocatable, a pointer or a result carries a value from one iteration to the next".to_owned(),
            Vec::new(),
        ),
        Obstacle::Variable(var) => {
            (format!("{} carries a value from one iteration to the next", variable(proc, var)), Vec::new())
        }
        Obstacle::Rounding(var) => {
            (format!("strict arithmetic forbids regrouping the reduction into {}", variable(proc, var)), Vec::new())
        }
        Obstacle::TooLarge => ("it has too many references to prove them independent".to_owned(), Vec::new()),
        Obstacle::Memory { write, other, object: array } => {
            let name = object(proc, array);
            let reason = if write == other {
                format!("several iterations may write the same part of {name} through {{0}} on {{@0}}")
            } else {
                format!("{{1}} on {{@1}} may touch what another iteration writes to {name} through {{0}} on {{@0}}")
            };
            (reason, vec![write, other])
        }
    };
    Remark { quotes, ..Remark::new(span, Verdict::Serial, reason) }
}

/// The remark on a loop that goes to threads with the runtime's help.
pub fn guarded(span: Span, parallel: &Parallel, guards: &Guards, proc: &Proc) -> Remark {
    let mut reason = facts(parallel, guards.watch.is_some(), proc);
    let private =
        guards.inspectors.iter().flat_map(|it| it.private_arrays()).map(|array| object(proc, array)).join(", ");
    if !private.is_empty() {
        reason += &format!("; private {private}");
    }
    if let Some(watch) = &guards.watch {
        let arrays = watch.arrays.iter().map(|array| object(proc, array.object));
        let names = arrays.chain(watch.variables.iter().map(|&var| variable(proc, var))).unique().join(", ");
        let remedy = if watch.guesses { "is rolled back" } else { "waits" };
        reason += &format!("; it speculates on {names}, and a piece that needs an earlier one {remedy}");
    }
    if guards.in_turn {
        reason += "; input, output and stops wait their turn";
    }
    Remark { is_speculative: guards.watch.is_some(), ..Remark::new(span, Verdict::Threaded, reason) }
}

fn facts(parallel: &Parallel, is_speculative: bool, proc: &Proc) -> String {
    let names = |arrays: &[ObjectId]| arrays.iter().map(|&array| object(proc, array)).unique().join(", ");
    let mut facts = vec![match (&parallel.lockstep, parallel.independence.is_true()) {
        (Some(_), _) => "its dependences all run forward through the body".to_owned(),
        _ if !parallel.doubtful.is_empty() => {
            format!("its iterations are independent when an inspector clears {}", names(&parallel.doubtful))
        }
        (None, true) if is_speculative => "its iterations are probably independent".to_owned(),
        (None, true) => "its iterations are independent".to_owned(),
        (None, false) => "its iterations are independent when a test before the loop passes".to_owned(),
    }];
    facts.extend(parallel.may_stop.then(|| "its stops wait their turn".to_owned()));
    facts.extend((!parallel.trusted.is_empty()).then(|| format!("asserted for {}", names(&parallel.trusted))));
    let scalars = parallel.reductions.iter().map(|reduction| (reduction.op, variable(proc, reduction.var)));
    let arrays = parallel.array_reductions.iter().map(|reduction| (reduction.op, object(proc, reduction.object)));
    facts.extend(scalars.chain(arrays).map(|(op, name)| format!("{} into {name}", operation(op))));
    facts.extend(parallel.picks.iter().map(|(order, vars)| {
        let kind = if order.is_some() { "search for the extreme" } else { "last value" };
        format!("{kind} of {}", variable(proc, vars[0]))
    }));
    if !parallel.scratch.is_empty() {
        facts.push(format!(
            "private {}",
            parallel.scratch.iter().map(|scratch| object(proc, scratch.object)).join(", ")
        ));
    }
    facts.into_iter().unique().join("; ")
}

/// The remarks on a loop with independent iterations, given why it does not use threads, or lanes.
pub fn parallel(
    span: Span,
    parallel: &Parallel,
    no_threads: Option<&&str>,
    no_lanes: Option<&&str>,
    proc: &Proc,
) -> Vec<Remark> {
    let facts = facts(parallel, false, proc);
    if let (Some(no_threads), Some(no_lanes)) = (no_threads, no_lanes) {
        let reason = format!("{facts}; not threaded, since {no_threads}; not vectorized, since {no_lanes}");
        return vec![Remark::new(span, Verdict::Serial, reason)];
    }
    let verdicts = [(Verdict::Threaded, no_threads), (Verdict::Vectorized, no_lanes)];
    verdicts
        .into_iter()
        .filter(|(_, refusal)| refusal.is_none())
        .map(|(verdict, _)| Remark::new(span, verdict, &facts))
        .collect()
}
