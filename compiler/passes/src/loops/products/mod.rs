//! Register and cache blocking for nests of the form `c(i,j) = f(c(i,j), x(i,k), y(k,j))`: matrix products however they
//! are written, and their kin such as distance tables and shortest paths.
//!
//! This file takes such a nest out of the loops round it. `shape` checks its form, and `blocked` writes the new code.

mod blocked;
mod parts;
mod shape;

use super::caches::Caches;
use super::distribute::isolate;
use super::{Writer, as_loop, has_inner_loop, rewrite_loops, substitute};
use crate::normalize::tree::{assigned_vars, is_steady, walk_exprs_mut};
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_analysis::region::Region;
use farro_ir::high::{Block, Expr, Loop, LoopKind, Proc, Ref, Stmt, StmtKind, Var, walk_mut};
use farro_ir::{Cond, ObjectId, Objects, Op};
use farro_source::{Remark, Span, Verdict};
use itertools::Itertools;
use shape::{Count, Product};

/// Below this size in any direction, packing costs more than it saves.
const SMALLEST_SIDE: i64 = 8;
/// In the innermost loop.
const MOST_STATEMENTS: usize = 12;
pub(super) const VERDICTS: [Verdict; 3] = [Verdict::Threaded, Verdict::Vectorized, Verdict::Tiled];

pub const PASS: Pass<Proc> = Pass {
    name: "products",
    needs: &[HighAnalysis::Liveness],
    invalidates: &[HighAnalysis::Liveness],
    after: &["contract"],
    run,
};

fn run(proc: &mut Proc, facts: &HighFacts, context: &mut Context) -> bool {
    if context.settings.float_traps {
        return false;
    }
    let mut caches = Caches::default();
    rewrite_loops(proc, |lp, writer| {
        let has_live = assigned_vars(&lp.body).into_iter().any(|var| facts.liveness().is_live_after(lp.index, var));
        let plan = context.settings.plan;
        if has_live || plan.rules_out(writer.span, &VERDICTS) || plan.rules_out_in(&lp.body, &VERDICTS) {
            return writer.push(StmtKind::Loop(lp));
        }
        block_products(lp, &mut caches, writer, context);
    });
    caches.ask_on_entry(proc)
}

fn block_products(lp: Loop, caches: &mut Caches, writer: &mut Writer, context: &mut Context) {
    let middles = lp.body.iter().enumerate().filter_map(|(at, stmt)| Some((at, as_loop(stmt)?)));
    let paths = middles.flat_map(|(at, middle)| {
        let is_innermost = |stmt: &Stmt| {
            as_loop(stmt).is_some_and(|inner| !has_inner_loop(inner) && inner.body.len() <= MOST_STATEMENTS)
        };
        middle.body.iter().positions(is_innermost).map(move |inner| (at, inner))
    });
    for path in paths.filter(|&path| keeps_its_temporaries(&lp, path, &writer.proc.objects)).collect_vec() {
        let found = find(&lp, path, writer.span, writer.proc).or_else(|| {
            let mut lp = lp.clone();
            lp.body[path.0].kind = StmtKind::Loop(parts::separate(as_loop(&lp.body[path.0])?, path.1, writer.proc)?);
            let first_part = lp.body[path.0].blocks()[0][..=path.1].iter().rposition(|stmt| as_loop(stmt).is_some())?;
            find(&lp, (path.0, first_part), writer.span, writer.proc)
        });
        let Some(Found { before, nest, product, after }) = found else { continue };
        writer.block.extend(before);
        let mut plain = vec![nest];
        walk_mut(&mut plain, &mut |stmt| {
            if let StmtKind::Loop(lp) = &mut stmt.kind {
                let reason = "it is part of a matrix product, which is packed and blocked for registers and caches";
                let verdicts = VERDICTS.into_iter().filter(|_| lp.kind.is_reported());
                context.remarks.extend(verdicts.map(|verdict| Remark::new(stmt.span, verdict, reason)));
                lp.kind = LoopKind::Generated;
            }
        });
        let sides = [&product.rows, &product.columns, &product.terms].map(|axis| axis.count.clone());
        let is_large =
            sides.into_iter().fold(Expr::from(true), |all, side| all & side.compare(Cond::Ge, SMALLEST_SIDE));
        let blocked = writer.nested(|writer| blocked::write(&product, context.settings.machine, caches, writer));
        writer.branch(is_large, blocked, plain);
        for stmt in after {
            match stmt.kind {
                StmtKind::Loop(rest) => block_products(rest, caches, writer, context),
                _ => writer.block.push(stmt),
            }
        }
        return;
    }
    writer.push(StmtKind::Loop(lp));
}

/// Whether the rest of `outer` reads no variable that the innermost loop at `path` assigns. Only the middle loop may read
/// its sums.
fn keeps_its_temporaries(outer: &Loop, (middle_at, inner_at): (usize, usize), objects: &Objects) -> bool {
    let middle = outer.body[middle_at].blocks()[0];
    let inner = Region::of(&middle[inner_at..=inner_at], objects);
    let has_labels = |block: &[Stmt]| block.iter().any(|stmt| matches!(stmt.kind, StmtKind::Label(_)));
    let is_assigned = |var: &Var| inner.assigned.contains_key(var);
    let is_temporary = |var: &Var| is_assigned(var) && !inner.exposed.contains_key(var);
    // What comes before the loop in one iteration comes after it in the last.
    let is_read_beside = |block: &[Stmt], at: usize, is_lost: &dyn Fn(&Var) -> bool| {
        has_labels(&block[at + 1..])
            || [&block[..at], &block[at + 1..]].iter().any(|part| Region::of(part, objects).inputs.iter().any(is_lost))
    };
    !is_read_beside(middle, inner_at, &is_temporary) && !is_read_beside(&outer.body, middle_at, &is_assigned)
}

struct Found {
    before: Block,
    nest: Stmt,
    product: Product,
    after: Block,
}

/// Takes the innermost loop at `path` out of `outer`, as a perfect nest, if that is a product.
fn find(outer: &Loop, (middle_at, inner_at): (usize, usize), span: Span, proc: &mut Proc) -> Option<Found> {
    let mut outer = outer.clone();
    let whole = [StmtKind::Loop(outer.clone()).at(span)];
    let region = Region::of(&whole, &proc.objects);
    let middle = as_loop(&outer.body[middle_at])?;
    let inner = as_loop(&middle.body[inner_at])?;
    let inner_body = join_updates(&inner.body, &region);
    let [outer_count, middle_count, inner_count] =
        [outer.index, middle.index, inner.index].map(|it| Count::of(it, &region));
    let counts = [outer_count?, middle_count?, inner_count?];
    let most = counts.iter().map(|count| count.to_expr().as_int()).chain([inner.most_iterations()]);
    if most.flatten().any(|count| count < SMALLEST_SIDE) {
        return None;
    }
    let levels = [
        (&outer.body[..], middle_at),
        (&middle.body[..], inner_at),
        (&inner_body[..], inner_body.len().checked_sub(1)?),
    ];
    let mut update = inner_body.last()?.clone();
    inline_assignments(&mut update, levels, &region)?;
    let is_private =
        |var: &Var| !Region::of(std::slice::from_ref(&outer.body[middle_at]), &proc.objects).exposed.contains_key(var);
    let accumulator = update.assigned().first().copied();
    accumulator.as_ref().is_none_or(is_private).then_some(())?;

    let StmtKind::Loop(middle) = &mut outer.body[middle_at].kind else { return None };
    let StmtKind::Loop(inner) = &mut middle.body[inner_at].kind else { return None };
    (inner.body, inner.count, middle.count) = (vec![update], counts[2].to_expr(), counts[1].to_expr());
    let (mut before, mut after) = (Writer::new(proc, span), Block::new());
    if let Some(var) = accumulator {
        after.extend(
            keep_in_memory(var, middle, &counts[1], (outer.index, &counts[0].to_expr()), &mut before)
                .map(|table| StmtKind::Release(table).at(span)),
        );
    }
    let Writer { block: mut before, proc, .. } = before;

    let middle_span = outer.body[middle_at].span;
    let (head, middle, tail) = isolate(as_loop(&outer.body[middle_at])?, inner_at, middle_span, &|_| false, proc)?;
    let position = middle_at + usize::from(head.is_some());
    outer
        .body
        .splice(middle_at..=middle_at, head.into_iter().chain([StmtKind::Loop(middle).at(middle_span)]).chain(tail));
    let (head, nest, tail) = isolate(&outer, position, span, &|_| false, proc)?;
    before.extend(head);
    let nest = StmtKind::Loop(nest).at(span);
    let product = Product::of(&nest, proc)?;
    Some(Found { before, nest, product, after: tail.into_iter().chain(after).collect() })
}

/// `body`, with its last two statements made one if they update the same variable or element.
fn join_updates(body: &[Stmt], region: &Region) -> Block {
    let as_update = |stmt: &Stmt| match &stmt.kind {
        StmtKind::Assign(var, value) => Some((Expr::from(*var), value.clone())),
        StmtKind::Store(to, value) => Some((to.clone().load(value.ty()), value.clone())),
        _ => None,
    };
    let [start @ .., first, second] = body else { return body.to_vec() };
    let (Some((target, value)), Some((other, later))) = (as_update(first), as_update(second)) else {
        return body.to_vec();
    };
    let is_other_element = |node: &Expr| matches!(node, Expr::Load(_, place) if *node != target && region.effects.may_write(place.object, region.objects));
    if target != other || later.any(is_other_element) || target.any(is_other_element) {
        return body.to_vec();
    }
    let mut joined = [start, std::slice::from_ref(second)].concat();
    walk_exprs_mut(&mut joined[start.len()..], &mut |node| {
        if *node == target {
            *node = value.clone();
        }
    });
    joined
}

/// Replaces the variables that `update` reads by the values that earlier statements give them. `levels` has each loop's
/// body, outermost first, with the position that leads to `update`. Fails where the innermost loop does more than that.
fn inline_assignments(update: &mut Stmt, levels: [(&[Stmt], usize); 3], region: &Region) -> Option<()> {
    let is_written =
        |node: &Expr| matches!(node, Expr::Load(_, place) if region.effects.may_write(place.object, region.objects));
    let dropped = &levels[2].0[..levels[2].1];
    dropped.iter().all(|stmt| matches!(stmt.kind, StmtKind::Assign(..))).then_some(())?;
    let mut overwritten = rustc_hash::FxHashSet::from_iter(update.assigned().iter().copied());
    for (level, (body, position)) in levels.into_iter().enumerate().rev() {
        for stmt in body[..position].iter().rev() {
            if let StmtKind::Assign(var, value) = &stmt.kind
                && !overwritten.contains(var)
                && !region.exposed.contains_key(var)
                && !value.any(|node| {
                    level < 2 && is_written(node)
                        || matches!(node, Expr::Var(read) if read == var || overwritten.contains(read))
                })
            {
                substitute(std::slice::from_mut(update), *var, value);
            } else {
                overwritten.extend(assigned_vars(std::slice::from_ref(stmt)));
            }
        }
        let is_needed = |var: Var| overwritten.contains(&var) || update.exprs().iter().any(|it| super::reads(it, var));
        (level < 2 || !assigned_vars(dropped).into_iter().any(is_needed)).then_some(())?;
        // A value from further out lasts only until the first iteration changes it.
        overwritten.extend(assigned_vars(body));
    }
    Some(())
}

/// Gives `var`, which `middle` accumulates into, an element for each iteration of the two outer loops. That is the one
/// that it ends up in, if possible; or else one of a new table, which is returned.
fn keep_in_memory(
    var: Var,
    middle: &mut Loop,
    middle_count: &Count,
    (outer, outer_count): (Var, &Expr),
    before: &mut Writer,
) -> Option<ObjectId> {
    let destination = match middle.body.split_last() {
        Some((Stmt { kind: StmtKind::Store(place, value), .. }, rest)) if *value == var.into() => {
            let region = Region::of(rest, &before.proc.objects);
            let is_settled = place.operands().all(|operand| is_steady(operand, &assigned_vars(rest)));
            (is_settled && !region.effects.may_touch(place.object, region.objects)).then(|| place.clone())
        }
        _ => None,
    };
    let mut table = None;
    let place = destination.inspect(|_| _ = middle.body.pop()).unwrap_or_else(|| {
        let object = *table.insert(before.proc.new_local(None));
        let column = before.fix(middle_count.hull(outer_count.clone()).binary(Op::Max, 0) * var.ty.bytes());
        before.push(StmtKind::Reserve { object, bytes: column.clone() * outer_count.clone().binary(Op::Max, 0) });
        Ref::start(object).at(middle_count.shift() + middle.index, var.ty.bytes().into()).at(outer.into(), column)
    });
    substitute(&mut middle.body, var, &place.clone().load(var.ty));
    walk_mut(&mut middle.body, &mut |stmt| match &mut stmt.kind {
        StmtKind::Assign(assigned, value) if *assigned == var => {
            stmt.kind = StmtKind::Store(place.clone(), value.take())
        }
        _ => {}
    });
    table
}
