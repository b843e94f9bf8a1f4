//! Unroll-and-jam: runs several iterations of a loop in step through the loops inside it.
//!
//! Recurrences in neighbouring iterations then overlap in time, as the rows of a Gauss-Seidel sweep do, and what the
//! iterations have in common is loaded once. Where dependences lean backward, each copy lags behind the one before.

use super::fuse::is_plainly_parallel;
use super::{
    Writer, as_loop, has_inner_loop, rename_assigned, restrict, rewrite_all_loops, substitute, tidy_subscripts,
};
use crate::normalize::tree::{any_stmt, assigned_vars, size};
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_analysis::jumps::IrregularLabels;
use farro_analysis::parallel::LOOP;
use farro_analysis::poly::Poly;
use farro_analysis::reductions;
use farro_analysis::region::Region;
use farro_analysis::shapes::escaping_labels;
use farro_ir::Op;
use farro_ir::high::{Block, Expr, Loop, Proc, Reduction, Stmt, StmtKind, Var};
use farro_source::{Remark, Verdict};
use itertools::Itertools;

/// The most nodes in the copies of the inner loops, which is about what registers can hold.
const LARGEST_JAMMED: usize = 900;
/// The most rows that the copies may walk along, since each takes a register.
const MOST_STREAMS: usize = 18;
/// Copies that share less of their accesses than this are not worth the code.
const LEAST_SAVING: f64 = 0.15;
const MOST_SKEW: i64 = 2;

pub const PASS: Pass<Proc> =
    Pass { name: "jam", needs: &[HighAnalysis::Liveness], invalidates: &[HighAnalysis::Liveness], after: &[], run };

struct Plan {
    copies: i64,
    skew: i64,
    /// Each copy has its own part of these.
    reductions: Vec<Reduction>,
}

fn run(proc: &mut Proc, facts: &HighFacts, context: &mut Context) -> bool {
    let (irregular, mut on_lanes) = (IrregularLabels::of(&proc.body), Vec::new());
    farro_ir::high::walk(&proc.body, &mut |stmt| {
        as_loop(stmt).filter(|lp| lp.lanes.is_some()).inspect(|lp| on_lanes.extend(assigned_vars(&lp.body)));
    });
    let mut changed = false;
    rewrite_all_loops(proc, |lp, writer| {
        let is_live = |var| facts.liveness().is_live_after(lp.index, var);
        let is_free = lp.lanes.is_none() && !on_lanes.contains(&lp.index) && !irregular.any_in(&lp.body);
        let regroups = !context.settings.strict_arithmetic;
        let Some(plan) = is_free.then(|| plan(&lp, &is_live, regroups, writer)).flatten() else {
            return writer.push(StmtKind::Loop(lp));
        };
        let reason = format!("{} iterations run in step through its inner loops", plan.copies);
        context.remarks.extend(lp.kind.is_reported().then(|| Remark::new(writer.span, Verdict::Unrolled, reason)));
        jam(lp, &plan, writer);
        changed = true;
    });
    changed
}

fn plan(lp: &Loop, is_live: &dyn Fn(Var) -> bool, regroups: bool, writer: &Writer) -> Option<Plan> {
    let inner = lp.body.iter().filter_map(as_loop).collect_vec();
    let is_foreign = |stmt: &Stmt| {
        use StmtKind::{Call, Copy, Fill, Repeat, Reserve};
        matches!(stmt.kind, Call(_) | Copy { .. } | Fill { .. } | Reserve { .. } | Repeat(_))
    };
    let jumps = |stmt: &Stmt| !escaping_labels(std::slice::from_ref(stmt)).is_empty();
    let is_plain =
        |inner: &&Loop| !has_inner_loop(inner) && inner.lanes.as_ref().is_none_or(|it| it.partials.picks.is_empty());
    let most_copies = LARGEST_JAMMED / size(&lp.body).max(1);
    if inner.is_empty()
        || most_copies < 2
        || !inner.iter().all(is_plain)
        || lp.body.iter().any(jumps)
        || any_stmt(&lp.body, &is_foreign)
    {
        return None;
    }
    let whole = [StmtKind::Loop(lp.clone()).at(writer.span)];
    let region = Region::of(&whole, &writer.proc.objects);
    let scopes: Vec<usize> = inner.iter().map(|inner| region.scope_of(inner.index)).collect::<Option<_>>()?;
    let has_one_count =
        |&scope: &usize| region.scopes[scope].counted().is_some_and(|(_, count)| region.is_invariant(count));
    let is_long = |lp: &Loop| lp.count.as_int().is_none_or(|count| count >= 8);
    (region.ordered.is_none() && scopes.iter().all(has_one_count) && is_long(lp) && inner.iter().all(|it| is_long(it)))
        .then_some(())?;
    let has_recurrence = inner.iter().any(|inner| inner.lanes.is_none() && is_recurrence(inner, writer));
    let fits = |&copies: &i64| {
        let (accesses, streams) = count_accesses(&region, lp.index, copies);
        let saving = 1.0 - accesses as f64 / (copies as f64 * count_accesses(&region, lp.index, 1).0 as f64);
        let is_vector = inner.iter().all(|inner| inner.lanes.is_some());
        copies as usize <= most_copies
            && streams <= MOST_STREAMS
            && (has_recurrence || is_vector && saving >= LEAST_SAVING * (copies as f64).log2())
    };
    let copies = [4, 3, 2].into_iter().filter(|&copies| has_recurrence || copies != 3).find(fits)?;

    let as_reduction = |&var: &Var| {
        let op = reductions::of_variable(&lp.body, var).filter(|_| regroups || !var.ty.is_float())?;
        Some(Reduction { var, op })
    };
    let reductions: Vec<Reduction> = region.exposed.keys().map(as_reduction).collect::<Option<_>>()?;
    let is_private = |var: &Var| region.exposed.contains_key(var) || region.scope_of(*var).is_some() || !is_live(*var);
    region.assigned.keys().all(is_private).then_some(())?;
    let skew = match (&inner[..], lp.body.last().and_then(as_loop)) {
        _ if is_plainly_parallel(&whole[0], region.objects) => 0,
        ([only], Some(_)) => {
            region.skew(LOOP, scopes[0]).filter(|&skew| skew <= if only.lanes.is_some() { 0 } else { MOST_SKEW })?
        }
        _ => return None,
    };
    Some(Plan { copies, skew, reductions })
}

/// Whether each iteration of `lp` waits for a value from the one before.
fn is_recurrence(lp: &Loop, writer: &Writer) -> bool {
    let alone = StmtKind::Loop(lp.clone()).at(writer.span);
    let is_data_dependent = |stmt: &Stmt| !stmt.blocks().is_empty();
    !any_stmt(&lp.body, &is_data_dependent) && !is_plainly_parallel(&alone, &writer.proc.objects)
}

/// How many distinct accesses the inner loops make in so many copies of the outer body, and along how many rows.
fn count_accesses(region: &Region, index: Var, copies: i64) -> (usize, usize) {
    let inside = region.accesses.iter().filter(|access| region.loop_of(access.scope) != LOOP);
    let mut distinct = Vec::new();
    for (access, copy) in inside.cartesian_product(0..copies) {
        let scope = region.loop_of(access.scope);
        let (Some(place), Some((inner, _))) = (&access.place, region.scopes[scope].counted()) else { continue };
        let is_opaque = place.address.atoms().any(|atom| region.unknown(atom).is_some());
        if is_opaque || place.address.mentions(inner) {
            let address = place.address.substitute(&index.into(), &(Poly::from(index) + copy));
            distinct.push((scope, access.writes, if is_opaque { copy } else { 0 }, address));
        }
    }
    let rows = distinct.iter().map(|(scope, _, copy, address)| (scope, copy, address.terms())).unique();
    let streams = rows.counts_by(|(scope, ..)| *scope).into_values().max().unwrap_or(0);
    (distinct.iter().unique().count(), streams)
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
    let body = writer.nested(|writer| {
        while let Some(stmts) = copies.iter_mut().map(Iterator::next).collect::<Option<Block>>() {
            match stmts.iter().map(|stmt| as_loop(stmt).cloned()).collect::<Option<Vec<Loop>>>() {
                Some(loops) => {
                    let mut inner = Writer::new(writer.proc, stmts[0].span);
                    join(loops, plan.skew, &mut inner);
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
fn join(loops: Vec<Loop>, skew: i64, writer: &mut Writer) {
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
    writer.push(StmtKind::Loop(joined));
    for (copy, lp) in (0..).zip(&loops).skip(1).filter(|_| skew > 0) {
        let first = writer.fix(lead(copy) + together.clone().binary(Op::Max, 0));
        push_part(lp, first.clone(), count.clone() - first, writer);
    }
}
