//! Runs serial loops and calls that do not depend on each other at the same time, as tasks of one parallel region.
//!
//! The statements between them move before the region if a task depends on them, and after it otherwise. Tasks
//! that may do input or output, or stop, do so in their turn.

use crate::loops::{Writer, as_loop};
use crate::normalize::tree::{any_stmt, edit_body, is_cycle};
use crate::outline::{Interface, Reads, is_enclosed, outline};
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_abi::threads::{team_run, team_run_in_turn};
use farro_analysis::cost::Pricer;
use farro_analysis::effects::Effects;
use farro_analysis::jumps::IrregularLabels;
use farro_analysis::region::{Access, Region, cannot_trap};
use farro_ir::high::{Block, Case, Expr, Loop, Proc, Stmt, StmtKind, Var, walk};
use farro_ir::{Cond, Objects, Op, Scalar, Storage, Symbol};
use farro_source::{Remark, Verdict};
use itertools::Itertools;

/// The statements that one search looks at, since it compares all pairs.
const LONGEST_WINDOW: usize = 400;
/// Costs count throughput, and a serial loop waits on its recurrences for most of its time.
const RECURRENCE_SLOWDOWN: f64 = 3.0;
/// Cycles an iteration. Lighter loops are bound by memory, and usually short.
const LIGHTEST_ITERATION: f64 = 8.0;
const LIGHTEST_CALL: i64 = 2000;

pub const PASS: Pass<Proc> =
    Pass { name: "tasks", needs: &[], invalidates: &[HighAnalysis::Liveness], after: &[], run };

fn run(proc: &mut Proc, _: &HighFacts, context: &mut Context) -> bool {
    let outlined = context.outlined.len();
    if context.settings.threads {
        edit_body(proc, |proc, body| {
            let (reads, irregular) = (Reads::of(body), IrregularLabels::of(body));
            Finder { reads, irregular, proc, context }.block(body);
        });
    }
    context.outlined.len() > outlined
}

struct Finder<'a, 'b> {
    reads: Reads,
    irregular: IrregularLabels,
    proc: &'a mut Proc,
    context: &'a mut Context<'b>,
}

/// What one statement needs and leaves.
struct Node {
    inputs: Vec<Var>,
    outputs: Vec<Var>,
    effects: Effects,
    /// In cycles, for a statement that is worth a task.
    work: Option<Expr>,
    /// It only prepares or ends a call, so it does not matter whether the program has stopped before it.
    is_harmless: bool,
}

impl Node {
    fn conflicts_with(&self, other: &Node, objects: &Objects, are_apart: impl FnOnce() -> bool) -> bool {
        let disturbs = |a: &Node, b: &Node| {
            a.outputs.iter().any(|var| b.inputs.contains(var) || b.outputs.contains(var))
                || a.effects.ordered && !b.is_harmless && b.work.is_none()
                || a.effects.ordered && a.work.is_none() && !b.is_harmless
        };
        let overwrites =
            |a: &Node, b: &Node| a.effects.writes.iter().any(|&object| b.effects.may_touch(object, objects));
        disturbs(self, other)
            || disturbs(other, self)
            || (overwrites(self, other) || overwrites(other, self)) && !are_apart()
    }
}

fn is_long_call(stmt: &Stmt) -> bool {
    let StmtKind::Call(call) = &stmt.kind else { return false };
    call.digest.as_ref().is_some_and(|digest| digest.work.as_int().is_none_or(|work| work >= LIGHTEST_CALL))
}

impl Finder<'_, '_> {
    fn block(&mut self, block: &mut Block) {
        let has_cycle = |stmt: &Stmt| any_stmt(std::slice::from_ref(stmt), &|it| is_cycle(it) || is_long_call(it));
        let mut rest = std::mem::take(block).into_iter().peekable();
        while rest.peek().is_some() {
            let mut window: Block = rest.peeking_take_while(|stmt| self.may_move(stmt)).take(LONGEST_WINDOW).collect();
            while window.iter().filter(|stmt| has_cycle(stmt)).count() > 1 && self.fork(&mut window, block) {}
            window.extend(rest.next_if(|stmt| !self.may_move(stmt)));
            for mut stmt in window {
                if !matches!(stmt.kind, StmtKind::Loop(Loop { lanes: Some(_), .. })) {
                    stmt.blocks_mut().into_iter().for_each(|inner| self.block(inner));
                }
                block.push(stmt);
            }
        }
    }

    fn may_move(&self, stmt: &Stmt) -> bool {
        let (alone, effects) =
            (std::slice::from_ref(stmt), Effects::of_block(std::slice::from_ref(stmt), &self.proc.objects));
        let is_marker = |object| {
            matches!(
                self.proc.objects[object].storage,
                Storage::Local { bytes: Some(0..=crate::flatten::LARGEST_STACK_OBJECT) }
            )
        };
        match stmt.kind {
            StmtKind::Reserve { object, .. } | StmtKind::Release(object) => is_marker(object),
            StmtKind::Label(_) | StmtKind::Unreachable => false,
            StmtKind::Call(ref call) if is_long_call(stmt) => {
                call.may_wait() && Region::of(alone, &self.proc.objects).opaque.is_none()
            }
            _ => !effects.ordered && !effects.unknown && is_enclosed(alone, &self.irregular),
        }
    }

    fn node(&self, stmt: &Stmt) -> Node {
        let (alone, costs) = (std::slice::from_ref(stmt), &self.context.settings.machine.costs);
        let region = Region::of(alone, &self.proc.objects);
        let (mut iteration, mut has_lanes) = (0.0, false);
        walk(alone, &mut |stmt| {
            if let StmtKind::Loop(lp) = &stmt.kind {
                iteration += Pricer::scalar(costs).block(&lp.body, lp.index, &|_| None);
                has_lanes |= lp.lanes.is_some();
            }
        });
        let slowdown = if has_lanes { 1.0 } else { RECURRENCE_SLOWDOWN };
        let work = (iteration >= LIGHTEST_ITERATION)
            .then(|| Pricer::scalar(costs).work(&region, alone, &|_| 1.0).to_expr() * slowdown as i64);
        let of_calls =
            any_stmt(alone, &is_long_call).then(|| region.work_of_calls().to_expr() * RECURRENCE_SLOWDOWN as i64);
        let work = work.into_iter().chain(of_calls).reduce(|loops, calls| loops + calls);
        let plan = self.context.settings.plan;
        // A call has no figure of its own, and a generated loop bears the span of other code.
        let measured =
            plan.observed.at(stmt.span).cycles.filter(|_| as_loop(stmt).is_some_and(|lp| lp.kind.is_reported()));
        let work = measured.map(|cycles| Expr::from(cycles as i64)).or(work);
        let work = work.filter(|_| !plan.forbids(stmt.span, Verdict::Threaded));
        let is_harmless = stmt.exprs().iter().all(|expr| cannot_trap(expr, region.objects))
            && match &stmt.kind {
                StmtKind::Store(to, _) => {
                    matches!(region.objects[to.object].storage, Storage::Local { .. }) && to.dims.is_empty()
                }
                kind => matches!(kind, StmtKind::Assign(..) | StmtKind::Reserve { .. } | StmtKind::Release(_)),
            };
        let work = work.filter(|work| work.as_int().is_none_or(|work| work as f64 >= costs.parallel_region / 2.0));
        Node {
            inputs: region.inputs.iter().copied().collect(),
            outputs: self.reads.outputs(alone, &region),
            effects: region.effects,
            work,
            is_harmless,
        }
    }

    /// Appends the first group of tasks in `window`, with all that must come before, and leaves the rest.
    fn fork(&mut self, window: &mut Block, out: &mut Block) -> bool {
        let nodes = window.iter().map(|stmt| self.node(stmt)).collect_vec();
        if nodes.iter().filter(|node| node.work.is_some()).count() < 2 {
            return false;
        }
        let whole = std::cell::LazyCell::new(|| Region::of(window, &self.proc.objects));
        let are_apart = |a: usize, b: usize| {
            let of = |at: usize| whole.accesses.iter().filter(move |access| access.statement == at);
            let is_apart = |(x, y): (&Access, &Access)| !whole.may_conflict(x, y) || whole.never_meet(x, y);
            is_long_call(&window[a]) && is_long_call(&window[b]) && of(a).cartesian_product(of(b)).all(is_apart)
        };
        // For each statement, those that must run before it.
        let mut earlier: Vec<Vec<bool>> = Vec::new();
        for (at, node) in nodes.iter().enumerate() {
            let mut own = vec![false; nodes.len()];
            for other in (0..at).rev() {
                if !own[other] && node.conflicts_with(&nodes[other], &self.proc.objects, || are_apart(at, other)) {
                    own.iter_mut().zip(&earlier[other]).for_each(|(own, theirs)| *own |= theirs);
                    own[other] = true;
                }
            }
            earlier.push(own);
        }
        let heavy = nodes.iter().positions(|node| node.work.is_some()).collect_vec();
        // Where some may do input or output, none overtakes another.
        let in_order = nodes.iter().any(|node| node.effects.ordered);
        let group_from = |start: usize| {
            let mut group: Vec<usize> = Vec::new();
            for &at in &heavy[start..] {
                match group.iter().all(|&member| !earlier[at][member]) {
                    true => group.push(at),
                    false if in_order => break,
                    false => {}
                }
            }
            group
        };
        let Some(group) = (0..heavy.len()).map(group_from).find(|group| group.len() > 1) else { return false };
        drop(whole);
        let mut tasks = Vec::new();
        for (at, (stmt, node)) in std::mem::take(window).into_iter().zip(nodes).enumerate() {
            if group.contains(&at) {
                tasks.push((stmt, node));
            } else if in_order && at < group[0] || group.iter().any(|&member| earlier[member][at]) {
                out.push(stmt);
            } else {
                window.push(stmt);
            }
        }
        let mut writer = Writer { proc: self.proc, span: tasks[0].0.span, block: std::mem::take(out) };
        run_tasks(tasks, &mut writer, self.context);
        *out = writer.block;
        true
    }
}

fn run_tasks(tasks: Vec<(Stmt, Node)>, writer: &mut Writer, context: &mut Context) {
    let (piece, count) = (writer.proc.new_var("task", Scalar::I64), tasks.len() as i64);
    let works = tasks.iter().filter_map(|(_, node)| node.work.clone()).map(|work| writer.fix(work)).collect_vec();
    let total = works.iter().cloned().fold(Expr::from(0), |sum, work| sum + work);
    let longest = works.into_iter().fold(Expr::from(0), |longest, work| longest.binary(Op::Max, work));
    let pays = (total - longest).compare(Cond::Ge, context.settings.machine.costs.parallel_region as i64 / 2);
    let lines = tasks.iter().map(|(stmt, _)| stmt.span.start.line).join(", ");
    let entry =
        if tasks.iter().any(|(_, node)| node.effects.ordered) { team_run_in_turn::ENTRY } else { team_run::ENTRY };
    let (mut cases, mut parts) = (Vec::new(), Vec::new());
    for (at, (stmt, node)) in (0..).zip(tasks) {
        let (span, interface) = (stmt.span, Interface { kind: "task", params: &[], outputs: &node.outputs });
        let reason = format!("the work on lines {lines} is independent, and runs side by side");
        context.remarks.push(Remark::new(span, Verdict::Threaded, reason));
        let part = outline(writer.proc, vec![stmt], interface, span, context);
        cases.push(Case {
            ranges: vec![(at, at)],
            body: vec![part.call(part.name.clone(), vec![part.context()]).at(span)],
        });
        parts.push(part);
    }
    parts.iter_mut().for_each(|part| writer.block.append(&mut part.before));
    let in_turn = cases.iter().flat_map(|case| case.body.clone()).collect();
    let choice = StmtKind::Switch { value: piece.into(), cases, default: Block::new() }.at(writer.span);
    let region = outline(
        writer.proc,
        vec![choice],
        Interface { kind: "tasks", params: &[piece], outputs: &[] },
        writer.span,
        context,
    );
    let args = vec![Expr::Function(region.name.clone()), region.context(), count.into()];
    let on_team = region.call(Symbol::new(entry.symbol), args).at(writer.span);
    writer.branch(pays, region.before.into_iter().chain([on_team]).collect(), in_turn);
    writer.block.extend(parts.into_iter().flat_map(|part| part.after));
}
