//! Cuts a block into units: the shortest runs of statements that can move as a whole.

use super::graph::Graph;
use crate::Settings;
use crate::loops::as_loop;
use crate::normalize::call_of;
use crate::normalize::tree::{any_stmt, defined_labels, is_cycle, walk_exprs};
use crate::outline::Reads;
use farro_abi::io::{io_begin, io_end};
use farro_abi::threads::MOST_TASKS;
use farro_analysis::condition::Condition;
use farro_analysis::cost::Pricer;
use farro_analysis::digest::{ASSUMED_WORK, has_serial_part};
use farro_analysis::effects::Effects;
use farro_analysis::jumps::IrregularLabels;
use farro_analysis::region::{Region, cannot_trap};
use farro_analysis::shapes::escaping_labels;
use farro_ir::high::{Expr, Label, Loop, Stmt, StmtKind, Var, walk};
use farro_ir::{Objects, Op, Storage};
use farro_source::{Span, Verdict};
use itertools::Itertools;
use std::ops::Range;

/// The units that one search looks at, since it compares all pairs.
const MOST_UNITS: usize = 200;
/// The arrays that count towards what a unit writes.
const MOST_WEIGHED: usize = 8;
/// Costs count throughput, and a serial loop waits on its recurrences for most of its time.
const RECURRENCE_SLOWDOWN: i64 = 3;
/// Cycles an iteration. Lighter loops are bound by memory, and usually short.
const LIGHTEST_ITERATION: f64 = 8.0;
const LIGHTEST_CALL: i64 = 2000;
/// A loop with no count that has so many operations on reals is taken for a long computation. Any other is a brief search.
const MANY_OPERATIONS: usize = 24;

/// What a search needs to know of the procedure.
pub struct Finder<'a> {
    pub reads: &'a Reads,
    pub irregular: &'a IrregularLabels,
    pub objects: &'a Objects,
    pub settings: &'a Settings,
    /// Whether a loop can keep the threads busy by itself.
    pub is_parallel: &'a dyn Fn(&Stmt, &Loop) -> bool,
}

pub(super) struct Unit {
    pub statements: Range<usize>,
    pub inputs: Vec<Var>,
    /// The variables that it assigns and that something else may read.
    pub outputs: Vec<Var>,
    pub effects: Effects,
    /// For a unit that is worth a task: its cycles, and where its serial work is.
    pub work: Option<(Expr, Span)>,
    /// About how much it writes.
    pub bytes: Expr,
    /// It does nothing unless this holds.
    pub guard: Option<Var>,
    /// It does not matter whether the program has stopped before it.
    pub is_harmless: bool,
}

impl Finder<'_> {
    /// The statements of `block` that may be worth a task.
    pub fn heavy_statements(&self, block: &[Stmt]) -> Vec<usize> {
        let is_long = |stmt: &Stmt| any_stmt(std::slice::from_ref(stmt), &|it| is_cycle(it) || is_long_call(it));
        let long = block.iter().positions(is_long).collect_vec();
        let is_heavy = |stmt: &Stmt| {
            let alone = std::slice::from_ref(stmt);
            has_serial_part(alone, self.is_parallel) && (any_stmt(alone, &is_long_call) || self.has_heavy_loops(alone))
        };
        long.iter().copied().filter(|&at| long.len() > 1 && is_heavy(&block[at])).collect()
    }

    fn has_heavy_loops(&self, block: &[Stmt]) -> bool {
        let mut iteration = 0.0;
        walk(block, &mut |stmt| match &stmt.kind {
            StmtKind::Loop(lp) => {
                iteration += Pricer::scalar(&self.settings.machine.costs).block(&lp.body, lp.index, &|_| None)
            }
            _ if is_long_repeat(stmt) => iteration += LIGHTEST_ITERATION,
            _ => {}
        });
        iteration >= LIGHTEST_ITERATION
    }

    /// The graph of the statements from `start` on, whose positions it counts from there, if its first unit is a task.
    pub fn graph_at(&self, block: &[Stmt], start: usize, heavy: &[usize]) -> Option<Graph> {
        let heavy = heavy.iter().filter_map(|at| at.checked_sub(start)).collect_vec();
        let (earlier, block) = block.split_at(start);
        let first = unit_length(block).filter(|&length| heavy.len() > 1 && heavy[0] < length)?;
        (heavy[heavy.len() - 1] >= first).then_some(())?;
        let (entered, mut units, mut end) = (escaping_labels(earlier), Vec::new(), 0);
        let last = heavy[..heavy.len().min(MOST_TASKS)].last()?;
        while end <= *last
            && units.len() < MOST_UNITS
            && let Some(length) = unit_length(&block[end..])
            && heavy.get(MOST_TASKS).is_none_or(|&excess| end + length <= excess)
            && let Some(unit) = self.unit(block, end..end + length, &heavy, &entered)
        {
            end += length;
            units.push(unit);
        }
        (units.first()?.work.is_some() && units.iter().filter(|unit| unit.work.is_some()).count() > 1).then_some(())?;
        let (window, inputs) = (&block[..end], units.iter().flat_map(|unit| unit.inputs.clone()).collect_vec());
        let whole = Region::of(window, self.objects);
        let read_elsewhere = self.reads.outputs(window, &whole);
        units
            .iter_mut()
            .for_each(|unit| unit.outputs.retain(|var| inputs.contains(var) || read_elsewhere.contains(var)));
        Graph::of(&units, &whole)
    }

    /// `entered` holds the labels that earlier statements jump to.
    fn unit(&self, block: &[Stmt], statements: Range<usize>, heavy: &[usize], entered: &[Label]) -> Option<Unit> {
        let own = &block[statements.clone()];
        (!self.irregular.any_in(own) && !defined_labels(own).iter().any(|it| entered.contains(it))).then_some(())?;
        let region = Some(Region::of(own, self.objects)).filter(|it| it.opaque.is_none() && it.exit.is_none())?;
        let work = heavy.iter().find(|at| statements.contains(at)).and_then(|&at| {
            let is_endless = own.iter().any(is_long_repeat);
            let work =
                Pricer::scalar(&self.settings.machine.costs).work(&region, own, &|_| 1.0) + region.work_of_calls();
            let work = work.to_expr() * RECURRENCE_SLOWDOWN + if is_endless { ASSUMED_WORK } else { 0 };
            // A call has no figure of its own, and a generated loop bears the span of other code.
            let (plan, is_own) = (self.settings.plan, as_loop(&block[at]).is_some_and(|lp| lp.kind.is_reported()));
            let work =
                plan.observed.at(block[at].span).cycles.filter(|_| is_own).map_or(work, |it| Expr::from(it as i64));
            let is_enough =
                work.as_int().is_none_or(|work| work as f64 >= self.settings.machine.costs.parallel_region / 2.0);
            // A pass may have put a loop of its own round the user's.
            let mut span = block[at].span;
            walk(&block[at..=at], &mut |inner| {
                if span.is_generated() && !inner.blocks().is_empty() {
                    span = inner.span
                }
            });
            (is_enough && !plan.forbids(span, Verdict::Threaded)).then_some((work, span))
        });
        let is_harmless = |stmt: &Stmt| {
            stmt.exprs().iter().all(|expr| cannot_trap(expr, self.objects))
                && match &stmt.kind {
                    StmtKind::Store(to, _) => {
                        matches!(self.objects[to.object].storage, Storage::Local { .. }) && to.dims.is_empty()
                    }
                    kind => matches!(kind, StmtKind::Assign(..)),
                }
        };
        let guard = match own {
            [Stmt { kind: StmtKind::If { condition: Expr::Var(var), otherwise, .. }, .. }] if otherwise.is_empty() => {
                Some(*var)
            }
            _ => None,
        };
        Some(Unit {
            statements,
            bytes: written_bytes(&region),
            guard,
            inputs: region.inputs.iter().copied().collect(),
            outputs: region.assigned.keys().copied().filter(|&var| region.scope_of(var).is_none()).collect(),
            effects: region.effects,
            work,
            is_harmless: own.iter().all(is_harmless),
        })
    }
}

fn written_bytes(region: &Region) -> Expr {
    let bytes = |&object| {
        let writes = region.accesses.iter().filter(|it| it.object == object && it.writes);
        let extent = region.extent(writes.filter_map(|it| Some((it, it.place.as_ref()?))), &mut Condition::default());
        extent.or_else(|| region.whole(object)).map_or(0.into(), |it| it.length().to_expr().binary(Op::Max, 0))
    };
    let shared = region.effects.writes.iter().filter(|&&object| !region.is_temporary(object));
    shared.take(MOST_WEIGHED).fold(0.into(), |sum: Expr, object| sum + bytes(object))
}

fn is_long_repeat(stmt: &Stmt) -> bool {
    let (StmtKind::Repeat(body), mut operations) = (&stmt.kind, 0) else { return false };
    walk_exprs(body, &mut |node| operations += usize::from(matches!(node, Expr::Op(_, ty, _) if ty.is_float())));
    operations >= MANY_OPERATIONS
}

fn is_long_call(stmt: &Stmt) -> bool {
    let StmtKind::Call(call) = &stmt.kind else { return false };
    call.digest.as_ref().is_some_and(|digest| digest.work.as_int().is_none_or(|work| work >= LIGHTEST_CALL))
}

/// How many statements it takes for the jumps to land, the lives to end and the transfers to finish that `block` starts with.
pub(super) fn unit_length(block: &[Stmt]) -> Option<usize> {
    let (mut lives, mut transfers, mut jumps) = (0usize, 0usize, Vec::new());
    for (at, stmt) in block.iter().enumerate() {
        match stmt.kind {
            StmtKind::Reserve { .. } => lives += 1,
            StmtKind::Release(_) => lives = lives.checked_sub(1)?,
            StmtKind::Label(label) => jumps.retain(|&other| other != label),
            StmtKind::Unreachable | StmtKind::Return(_) => return None,
            _ if call_of(stmt, io_begin::ENTRY).is_some() => transfers += 1,
            _ if call_of(stmt, io_end::ENTRY).is_some() => transfers = transfers.checked_sub(1)?,
            _ => jumps.extend(escaping_labels(std::slice::from_ref(stmt))),
        }
        if lives == 0 && transfers == 0 && jumps.is_empty() {
            return Some(at + 1);
        }
    }
    None
}
