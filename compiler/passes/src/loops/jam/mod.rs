//! Unroll-and-jam: runs several iterations of a loop in step through the loops inside it.
//!
//! Recurrences in neighbouring iterations then overlap in time, as the rows of a Gauss-Seidel sweep do, and what the
//! iterations have in common is loaded once. Where dependences lean backward, each copy lags behind the one before.

mod diagonals;
mod plan;
mod streams;

use super::{Writer, as_loop, reads, rename_assigned, restrict, rewrite_all_loops, substitute, tidy_subscripts};
use crate::normalize::tree::{assigned_vars, is_steady};
use crate::plan::refusal_by_dependence;
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_analysis::jumps::IrregularLabels;
use farro_analysis::parallel::LOOP;
use farro_analysis::reductions;
use farro_analysis::region::{Region, cannot_trap};
use farro_ir::high::{Block, Expr, Loop, LoopKind, Proc, Reduction, Stmt, StmtKind, Var};
use farro_ir::{Objects, Op};
use farro_source::{Remark, Verdict};
use itertools::Itertools;
use plan::Plan;

/// A loop whose count is a multiple of this has no iterations left over.
pub const ROW_MULTIPLE: i64 = 48;

pub const PASS: Pass<Proc> =
    Pass { name: "jam", needs: &[HighAnalysis::Liveness], invalidates: &[HighAnalysis::Liveness], after: &[], run };

fn run(proc: &mut Proc, facts: &HighFacts, context: &mut Context) -> bool {
    let (irregular, on_lanes) = (IrregularLabels::of(&proc.body), super::loops_on_lanes(&proc.body));
    let mut changed = false;
    rewrite_all_loops(proc, |mut lp, writer| {
        let (index, is_free) = (lp.index, !on_lanes.contains(&lp.index) && !irregular.any_in(&lp.body));
        let is_live = |var| facts.liveness().is_live_after(index, var);
        if is_free {
            hoist_bounds(&mut lp, &is_live, writer);
        }
        let stmt = StmtKind::Loop(lp).at(writer.span);
        let plan = is_free.then(|| plan::of(&stmt, &is_live, &writer.proc.objects, context.settings)).flatten();
        match (stmt.kind, plan) {
            (StmtKind::Loop(lp), Some(plan @ Plan { is_diagonal: true, .. })) => {
                let reason = "its iterations run on lanes, each a little behind the one before";
                context
                    .remarks
                    .extend(lp.kind.is_reported().then(|| Remark::new(writer.span, Verdict::Vectorized, reason)));
                diagonals::write(lp, &plan, writer);
                changed = true;
            }
            (StmtKind::Loop(lp), Some(plan)) => {
                let reason = format!("{} iterations run in step through its inner loops", plan.copies);
                context
                    .remarks
                    .extend(lp.kind.is_reported().then(|| Remark::new(writer.span, Verdict::Unrolled, reason)));
                jam(lp, &plan, writer);
                changed = true;
            }
            (kind, _) => {
                let stmt = kind.at(writer.span);
                let is_forced = context.settings.plan.forces(stmt.span, Verdict::Unrolled);
                context.remarks.extend(is_forced.then(|| refusal(&stmt, &writer.proc.objects)));
                writer.block.push(stmt);
            }
        }
    });
    changed
}

/// How many iterations of `lp`, whose inner loops have been planned, are likely to run in step.
pub fn likely_copies(lp: &Loop, writer: &Writer, context: &Context) -> i64 {
    let plan = |lp: &Loop| {
        plan::of(&StmtKind::Loop(lp.clone()).at(writer.span), &|_| false, &writer.proc.objects, context.settings)
    };
    Some(lp).filter(|lp| lp.lanes.is_none() && plan::has_plain_form(lp)).and_then(plan).map_or(1, |plan| plan.copies)
}

fn refusal(nest: &Stmt, objects: &Objects) -> Remark {
    let region = Region::of(std::slice::from_ref(nest), objects);
    let mut inner = nest.blocks()[0].iter().filter_map(|stmt| region.scope_of(as_loop(stmt)?.index));
    let reason = "it must be off lanes, and hold only plain statements and innermost loops of a fixed count";
    match inner.find_map(|scope| region.against_interchange(LOOP, scope)) {
        Some(pair) => refusal_by_dependence(nest.span, Verdict::Unrolled, pair),
        None => Remark::new(nest.span, Verdict::Serial, reason).refusing(Verdict::Unrolled),
    }
}

/// Moves the invariant assignments that `lp` starts with, such as the bounds of a strip, before it.
fn hoist_bounds(lp: &mut Loop, is_live: &dyn Fn(Var) -> bool, writer: &mut Writer) {
    while let [Stmt { kind: StmtKind::Assign(var, value), .. }, rest @ ..] = &lp.body[..]
        && rest.iter().any(|stmt| as_loop(stmt).is_some())
        && is_steady(value, &assigned_vars(&lp.body))
        && !reads(value, lp.index)
        && cannot_trap(value, &writer.proc.objects)
        && !var.ty.is_float()
        && !is_live(*var)
        && !assigned_vars(rest).contains(var)
    {
        writer.block.push(lp.body.remove(0));
    }
}

fn jam(mut lp: Loop, plan: &Plan, writer: &mut Writer) {
    let count = writer.fix(lp.count.take().binary(Op::Max, 0));
    let groups = writer.fix(count.clone() / plan.copies);
    let mut parts = Vec::new();
    let group = writer.proc.var_like(lp.index);
    let mut copy = |copy: i64| {
        let mut body = writer.proc.duplicate(&lp.body);
        substitute(&mut body, lp.index, &(Expr::from(group) * plan.copies + copy));
        tidy_subscripts(&mut body);
        let renamed = rename_assigned(&mut body, writer.proc);
        parts.extend(plan.reductions.iter().map(|reduction| (*reduction, renamed[&reduction.var])));
        body.into_iter()
    };
    let mut copies = (0..plan.copies).map(&mut copy).collect_vec();
    for (Reduction { var, op }, part) in &parts {
        writer.assign(*part, reductions::identity(*op, var.ty).map_or(Expr::from(*var), Expr::from));
    }
    let mut originals = lp.body.iter().filter_map(as_loop);
    let body = writer.nested(|writer| {
        while let Some(stmts) = copies.iter_mut().map(Iterator::next).collect::<Option<Block>>() {
            match stmts.iter().map(|stmt| as_loop(stmt).cloned()).collect::<Option<Vec<Loop>>>() {
                Some(loops) => {
                    let mut inner = Writer::new(writer.proc, stmts[0].span);
                    let original = originals.next().map_or(lp.index, |original| original.index);
                    let mut prefetches = streams::prefetches(&lp, original, plan.copies);
                    substitute(&mut prefetches, lp.index, &(Expr::from(group) * plan.copies));
                    substitute(&mut prefetches, original, &loops[0].index.into());
                    join(loops, plan.skew, prefetches, &mut inner);
                    writer.block.append(&mut inner.block);
                }
                None => writer.block.extend(stmts),
            }
        }
    });
    writer.push(StmtKind::Loop(Loop::new(lp.kind, group, groups.clone(), body)));
    for (Reduction { var, op }, part) in parts {
        writer.assign(var, Expr::from(var).binary(op, part));
    }
    let first = writer.fix(groups * plan.copies);
    restrict(&mut lp, &first, count - first.clone());
    writer.push(StmtKind::Loop(lp));
}

/// Appends `loops`, which have one count, as one loop in which each lags `skew` iterations behind the one before.
fn join(loops: Vec<Loop>, skew: i64, prefetches: Block, writer: &mut Writer) {
    let count = writer.fix(loops[0].count.clone());
    let last = loops.len() as i64 - 1;
    let lead = |copy: i64| if skew == 0 { 0.into() } else { count.clone().binary(Op::Min, (last - copy) * skew) };
    let together = count.clone() - last * skew;
    let push_part = |lp: &Loop, first: Expr, count: Expr, writer: &mut Writer| {
        let mut part = lp.clone();
        restrict(&mut part, &first, count);
        let part = writer.proc.duplicate(&[StmtKind::Loop(part).at(writer.span)]);
        writer.block.extend(part);
    };
    for (copy, lp) in (0..last).zip(&loops).filter(|_| skew > 0) {
        push_part(lp, 0.into(), lead(copy), writer);
    }
    let mut joined = Loop { count: together.clone(), body: Block::new(), ..loops[0].clone() };
    for (copy, mut lp) in (0..).zip(loops.iter().cloned()) {
        substitute(&mut lp.body, lp.index, &(Expr::from(joined.index) + (last - copy) * skew));
        joined.body.append(&mut lp.body);
        if let Some((all, own)) = joined.lanes.as_mut().zip(lp.lanes).filter(|_| copy > 0) {
            all.partials.reductions.extend(own.partials.reductions);
        }
    }
    tidy_subscripts(&mut joined.body);
    if joined.lanes.is_none() && joined.body.iter().all(|stmt| stmt.blocks().is_empty()) {
        streams::hand_on_stores(Loop { kind: LoopKind::Jammed, ..joined }, writer);
        writer.block.last_mut().into_iter().for_each(|lp| lp.blocks_mut()[0].extend(prefetches.clone()));
    } else {
        writer.push(StmtKind::Loop(joined));
    }
    for (copy, lp) in (0..).zip(&loops).skip(1).filter(|_| skew > 0) {
        let first = writer.fix(lead(copy) + together.clone().binary(Op::Max, 0));
        push_part(lp, first.clone(), count.clone() - first, writer);
    }
}
