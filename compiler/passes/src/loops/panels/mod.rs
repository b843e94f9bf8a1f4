//! Blocks factorizations: loops that take one pivot column after another, and sweep all other columns with each.
//!
//! The pivots are taken a panel at a time. Sweeps run at once on the panel's own columns, and leave a log of all that they
//! need. Each other column then replays the log while it is in cache. It sees the same values in the same order, so no
//! bit changes.

mod log;
mod shape;
mod strays;
mod update;

use super::products::VERDICTS;
use super::{Writer, as_loop, divide_up, restrict, rewrite_loops, tidy_subscripts};
use crate::normalize::tree::{any_stmt, assigned_vars, defined_labels, loop_depth, rewrite_upwards};
use crate::{Context, HighAnalysis, HighFacts, Pass, cluster};
use farro_analysis::region::Region;
use farro_ir::high::{Block, Expr, Label, Loop, LoopKind, Proc, StmtKind, Var};
use farro_ir::{Cond, Op, Scalar};
use farro_source::{Remark, Verdict};
use log::{Entry, Log};
use shape::{Factorization, Sweep};
use update::Update;

/// Up to so many pivots, all columns count as one panel. Far fewer pay where the replay is nothing but a product.
const FEWEST_PIVOTS: i64 = 160;
const FEWEST_FOR_A_PRODUCT: i64 = 48;
/// The columns of the widest panel stay in the second-level cache. A small matrix gets narrower ones.
const PANEL_WIDTHS: [i64; 2] = [12, 48];
const FEWEST_PANELS: i64 = 12;
/// A smaller matrix never has enough pivots.
const FEWEST_BYTES: i64 = 64 << 10;
/// Beyond every column.
const FAR: i64 = 1 << 60;

pub const PASS: Pass<Proc> = Pass {
    name: "panels",
    needs: &[HighAnalysis::Liveness],
    invalidates: &[HighAnalysis::Liveness],
    after: &["contract"],
    run: |proc, facts, context| run(proc, facts, context, false),
};

/// Also marks each panel for the pass that shares loops among ranks.
pub const FOR_RANKS: Pass<Proc> = Pass { run: |proc, facts, context| run(proc, facts, context, true), ..PASS };

struct Blocker {
    shape: Factorization,
    update: Option<Update>,
    log: Log,
    entries: Vec<Entry>,
}

fn run(proc: &mut Proc, facts: &HighFacts, context: &mut Context, is_marked: bool) -> bool {
    let remarks = context.remarks.len();
    let is_live = |index, var| facts.liveness().is_live_after(index, var);
    rewrite_loops(proc, |lp, writer| {
        let is_large = loop_depth(&lp.body) >= 2 && lp.count.as_int().is_none_or(|count| count > FEWEST_FOR_A_PRODUCT);
        let plan = context.settings.plan;
        let is_ruled_out = plan.rules_out(writer.span, &[Verdict::Tiled]) || plan.rules_out_in(&lp.body, &VERDICTS);
        if !is_large || is_ruled_out || !has_plain_exits(&lp) {
            return writer.push(StmtKind::Loop(lp));
        }
        let (whole, variables) =
            ([StmtKind::Loop(lp.clone()).at(writer.span)], [(); 4].map(|()| writer.proc.temp(Scalar::I64)));
        let region = Region::of(&whole, &writer.proc.objects);
        let Some(shape) = shape::of(&lp, &region, &is_live) else { return writer.block.extend(whole) };
        if shape.arrays.iter().all(|&array| region.objects.size(array).is_some_and(|bytes| bytes < FEWEST_BYTES)) {
            return writer.block.extend(whole);
        }
        let update = Update::of(&lp, &shape, &region, variables);
        let reason = "it is part of a factorization, so most columns take a panel of pivots at a time";
        context.remarks.extend(shape.sweeps.iter().map(|sweep| Remark::new(sweep.stmt.span, Verdict::Tiled, reason)));
        write(lp, shape, update, is_marked, writer);
    });
    context.remarks.len() > remarks
}

/// Whether each way out of `lp` can wait for the delayed columns.
fn has_plain_exits(lp: &Loop) -> bool {
    let is_computed = |value: &Expr| !matches!(value, Expr::Var(_) | Expr::Const(_)) || *value == lp.index.into();
    let is_own =
        |object| any_stmt(&lp.body, &|it| matches!(it.kind, StmtKind::Reserve { object: own, .. } if own == object));
    !any_stmt(&lp.body, &|stmt| match &stmt.kind {
        StmtKind::Return(values) => values.iter().any(is_computed),
        // Releasing what was reserved before the log would take the log with it.
        StmtKind::Release(object) => !is_own(*object),
        _ => false,
    })
}

fn write(mut lp: Loop, shape: Factorization, mut update: Option<Update>, is_marked: bool, writer: &mut Writer) {
    let count = writer.fix(lp.count.take());
    let width = (count.clone() / FEWEST_PANELS).binary(Op::Max, PANEL_WIDTHS[0]).binary(Op::Min, PANEL_WIDTHS[1]);
    let fewest =
        if update.as_ref().is_some_and(|it| it.is_whole(&shape)) { FEWEST_FOR_A_PRODUCT } else { FEWEST_PIVOTS };
    let slots = writer.fix(count.clone().compare(Cond::Gt, fewest).select(width, 0.into()));
    let [first_pivot, first_column, end_column, done, exit] = [(); 5].map(|()| writer.proc.temp(Scalar::I64));
    let log = Log { pivot: lp.index, first_pivot, done, first_column, end_column, slots };
    let changing = assigned_vars(&lp.body);
    let entries = shape.sweeps.iter().map(|sweep| Entry::reserve(sweep, &changing, &log, writer)).collect();
    update.iter_mut().for_each(|update| update.reserve(&log, writer));
    let blocker = Blocker { shape, update, log, entries };
    let (replay, finished) = (writer.proc.new_label(), writer.proc.new_label());
    let exits = divert_exits(&mut lp.body, exit, replay);
    blocker.confine_to_panel(&mut lp.body, writer);

    let (log, is_kept) = (&blocker.log, blocker.log.is_kept());
    let width = writer.fix(is_kept.clone().select(log.slots.clone(), FEWEST_PIVOTS.into()));
    [exit, done].into_iter().for_each(|var| writer.assign(var, 0.into()));
    writer.repeat(divide_up(count.clone(), width.clone()), |writer, panel| {
        writer.assign(first_pivot, panel * width.clone());
        let first = blocker.shape.pivot.substitute(&log.pivot.into(), &first_pivot.into()).to_expr();
        writer.assign(first_column, is_kept.clone().select(first.clone(), (-FAR).into()));
        writer.assign(end_column, is_kept.clone().select(first + width.clone(), FAR.into()));
        blocker.update.iter().for_each(|update| update.start_panel(log, writer));
        restrict(&mut lp, &first_pivot.into(), (count - first_pivot).binary(Op::Min, width));
        tidy_subscripts(&mut lp.body);
        for (start, stride) in blocker.shape.columns.iter().filter(|_| is_marked) {
            let [first, end] = [first_column, end_column]
                .map(|it| Expr::from(it).binary(Op::Max, 0).binary(Op::Min, i64::from(i32::MAX)));
            cluster::panel::mark(
                start.clone().at(first.clone(), stride.clone()),
                (end - first) * stride.clone(),
                writer,
            );
        }
        writer.push(StmtKind::Loop(lp));
        writer.push(StmtKind::Label(replay));
        writer.when(is_kept, |writer| blocker.replay(writer));
        let has_left = Expr::from(exit).compare(Cond::Ne, 0) & !exits.is_empty();
        writer.when(has_left, |writer| writer.push(StmtKind::Goto(finished)));
    });
    writer.push(StmtKind::Label(finished));
    let tables = blocker.entries.iter().flat_map(Entry::tables).chain(blocker.update.iter().flat_map(Update::table));
    tables.rev().for_each(|table| writer.push(StmtKind::Release(table.object)));
    for (number, stmt) in (1..).zip(exits) {
        writer.when(Expr::from(exit).compare(Cond::Eq, number), |writer| writer.block.push(stmt));
    }
}

/// Makes each jump out of `body` put its number, from 1, in `exit` and go to `label`. Returns the jumps.
fn divert_exits(body: &mut Block, exit: Var, label: Label) -> Block {
    let (own_labels, mut exits) = (defined_labels(body), Block::new());
    rewrite_upwards(body, &mut |stmt, out| match &stmt.kind {
        StmtKind::Goto(target) if own_labels.contains(target) => out.push(stmt),
        StmtKind::Goto(_) | StmtKind::Return(_) => {
            let number = exits.len() as i64 + 1;
            out.extend([StmtKind::Assign(exit, number.into()), StmtKind::Goto(label)].map(|kind| kind.at(stmt.span)));
            exits.push(stmt);
        }
        _ => out.push(stmt),
    });
    exits
}

impl Blocker {
    /// Makes each sweep in `body` log itself and run on the panel's columns alone.
    fn confine_to_panel(&self, body: &mut Block, writer: &mut Writer) {
        let log = &self.log;
        rewrite_upwards(body, &mut |stmt, out| {
            let position = as_loop(&stmt).and_then(|lp| self.shape.sweeps.iter().position(|it| it.index == lp.index));
            let (Some(position), StmtKind::Loop(lp)) = (position, &stmt.kind) else { return out.push(stmt) };
            let (Sweep { first, starts_in_panel, .. }, entry) = (&self.shape.sweeps[position], &self.entries[position]);
            let (mut lp, first, mut writer) = (lp.clone(), first.to_expr(), Writer::new(writer.proc, stmt.span));
            let count = writer.fix(lp.count.take());
            writer.when(log.is_kept() & count.clone().compare(Cond::Gt, 0), |writer| {
                self.update.iter().for_each(|update| update.note_rows(position, writer));
                entry.record_columns([first.clone(), first.clone() + count.clone()], log, writer);
                entry.record_inputs(log, writer);
            });
            let before_panel = (Expr::from(log.first_column) - first.clone()).binary(Op::Max, 0);
            let skipped = if *starts_in_panel { 0.into() } else { writer.fix(before_panel) };
            restrict(&mut lp, &skipped, count.binary(Op::Min, Expr::from(log.end_column) - first) - skipped.clone());
            writer.push(StmtKind::Loop(lp));
            out.extend(writer.block);
        });
        let start = writer.nested(|writer| {
            writer.assign(log.done, log.slot() + 1);
            writer.when(log.is_kept(), |writer| {
                self.entries.iter().for_each(|entry| entry.record_columns([0.into(), 0.into()], log, writer));
            });
        });
        body.splice(0..0, start);
    }

    /// The first column that any sweep covered, and the end.
    fn swept_columns(&self, writer: &mut Writer) -> [Var; 2] {
        let [first, end] = [FAR, -FAR].map(|far| writer.variable(far.into()));
        writer.repeat(self.log.done.into(), |writer, slot| {
            for [own_first, own_end] in self.entries.iter().map(|entry| entry.columns(&slot)) {
                writer.when(own_first.clone().compare(Cond::Lt, own_end.clone()), |writer| {
                    writer.assign(first, own_first.binary(Op::Min, first));
                    writer.assign(end, own_end.binary(Op::Max, end));
                });
            }
            if let Some((update, last)) = self.update.as_ref().zip(self.entries.last()) {
                update.note_columns(last.columns(&slot), writer);
            }
        });
        [first, end]
    }

    /// Runs the logged sweeps on each column outside the panel.
    fn replay(&self, writer: &mut Writer) {
        let (log, [first, end]) = (&self.log, self.swept_columns(writer));
        let at @ [slot, column] = [(); 2].map(|()| writer.proc.temp(Scalar::I64));
        let (mut body, mut product, mut tables) = (Block::new(), Block::new(), Vec::new());
        for (position, (entry, sweep)) in self.entries.iter().zip(&self.shape.sweeps).enumerate() {
            let mut work = entry.replay(sweep, at, log, writer.proc);
            if let Some(update) = self.update.as_ref().filter(|_| position + 1 == self.entries.len()) {
                product = update.split(&mut work, at, log, &mut tables, writer);
            }
            let [own_first, own_end] = entry.columns(&slot.into());
            let is_swept = own_first.compare(Cond::Le, column) & own_end.compare(Cond::Gt, column);
            body.extend(writer.nested(|writer| writer.branch(is_swept, work, Block::new())));
        }
        writer.repeat_as(LoopKind::Independent, Expr::from(end) - first, |writer, at| {
            writer.assign(column, at + first);
            let whole = self.update.as_ref().filter(|update| update.is_whole(&self.shape));
            let (is_done, column) = (whole.map_or(false.into(), |update| update.covers(column)), Expr::from(column));
            let is_outside =
                column.clone().compare(Cond::Lt, log.first_column) | column.compare(Cond::Ge, log.end_column);
            let slots = Loop::new(LoopKind::Generated, slot, log.done.into(), body);
            writer.when(is_outside & !is_done, |writer| writer.push(StmtKind::Loop(slots)));
        });
        writer.block.extend(product);
        tables.iter().rev().for_each(|table| writer.push(StmtKind::Release(table.object)));
    }
}
