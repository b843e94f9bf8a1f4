//! The words in which plans for loops are reported.

use farro_analysis::parallel::{Obstacle, Parallel};
use farro_ir::high::{Proc, Var};
use farro_ir::{ObjectId, Op};
use farro_source::{Remark, Span, Verdict};
use itertools::Itertools;

pub const IRREGULAR_JUMPS: &str = "it holds jumps that form no loop or conditional";
pub const NO_COUNT: &str = "the number of iterations is not known when it starts";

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

pub fn serial(span: Span, obstacle: &Obstacle, proc: &Proc) -> Remark {
    let reason = match *obstacle {
        Obstacle::Exit(at) => format!("it may end early, on line {}", at.start.line),
        Obstacle::Ordered(at) => {
            format!(
                "line {} does input or output, stops, or calls code whose effects must keep their order",
                at.start.line
            )
        }
        Obstacle::Variable(var) => format!("{} carries a value from one iteration to the next", variable(proc, var)),
        Obstacle::Rounding(var) => {
            format!("strict arithmetic forbids regrouping the reduction into {}", variable(proc, var))
        }
        Obstacle::TooLarge => "it has too many references to prove them independent".to_owned(),
        Obstacle::Memory { write, other, object: array } => {
            let (name, lines) = (object(proc, array), [write, other].map(|span| span.start.line));
            let reason = if write == other {
                format!("several iterations may write the same part of {name} through {{0}} on line {}", lines[0])
            } else {
                format!(
                    "{{1}} on line {} may touch what another iteration writes to {name} through {{0}} on line {}",
                    lines[1], lines[0]
                )
            };
            return Remark { quotes: vec![write, other], ..Remark::new(span, Verdict::Serial, reason) };
        }
    };
    Remark::new(span, Verdict::Serial, reason)
}

/// The remarks on a loop with independent iterations, given why it does not use threads, or lanes.
pub fn parallel(
    span: Span,
    parallel: &Parallel,
    no_threads: Option<&&str>,
    no_lanes: Option<&&str>,
    proc: &Proc,
) -> Vec<Remark> {
    let mut facts = vec![match (&parallel.lockstep, parallel.independence.is_true()) {
        (Some(_), _) => "its dependences all run forward through the body".to_owned(),
        (None, true) => "its iterations are independent".to_owned(),
        (None, false) => "its iterations are independent when a test before the loop passes".to_owned(),
    }];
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
    let facts = facts.into_iter().unique().join("; ");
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
