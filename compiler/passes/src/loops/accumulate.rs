//! Sums into a variable what an innermost loop would add to one fixed element of an array that it only accumulates into.
//!
//! In a loop over pairs, `f(i) = f(i) + push` then no longer stands in the way of `f(j) = f(j) - push`.

use super::{has_inner_loop, rewrite_loops};
use crate::normalize::tree::{assigned_vars, is_cycle, is_steady};
use crate::outline::Reads;
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_analysis::reductions;
use farro_analysis::region::Region;
use farro_ir::high::{Block, Expr, Proc, Ref, Stmt, StmtKind, walk, walk_mut};
use farro_ir::{Cond, Objects, Op, Scalar};
use indexmap::IndexSet;

pub const PASS: Pass<Proc> =
    Pass { name: "accumulate", needs: &[], invalidates: &[HighAnalysis::Liveness], after: &[], run };

fn run(proc: &mut Proc, _: &HighFacts, context: &mut Context) -> bool {
    let (reads, mut changed) = (Reads::of(&proc.body), false);
    rewrite_loops(proc, |mut lp, writer| {
        changed |= separate_parts(&mut lp.body, &reads, &writer.proc.objects);
        let is_innermost = !has_inner_loop(&lp);
        let mut whole = [StmtKind::Loop(lp).at(writer.span)];
        let elements = if is_innermost { fixed_elements(&whole, &writer.proc.objects) } else { IndexSet::new() };
        let mut sums = Vec::new();
        for (place, ty) in elements.into_iter().filter(|(_, ty)| !(ty.is_float() && context.settings.strict_arithmetic))
        {
            let zero = Expr::from(reductions::identity(Op::Add, ty).expect("sums have an identity"));
            let (sum, old) = (writer.variable(zero.clone()), place.clone().load(ty));
            walk_mut(&mut whole, &mut |stmt| match &mut stmt.kind {
                StmtKind::Store(to, value) if *to == place => {
                    value.walk_mut(&mut |node| {
                        if *node == old {
                            *node = sum.into();
                        }
                    });
                    stmt.kind = StmtKind::Assign(sum, value.take());
                }
                _ => {}
            });
            // An element that the loop never reached may not exist.
            sums.push((zero.compare(Cond::Ne, sum), StmtKind::Store(place, old + sum)));
            changed = true;
        }
        writer.block.extend(whole);
        sums.into_iter().for_each(|(is_needed, store)| writer.when(is_needed, |writer| writer.push(store)));
    });
    changed
}

/// A complex update computes both parts and then stores them. Where each needs only its own old value, this stores each
/// at once, so that it shows as an update.
fn separate_parts(block: &mut Block, reads: &Reads, objects: &Objects) -> bool {
    let (mut changed, mut at) = (false, 0);
    while at < block.len() {
        if let Some(stores) = block.get(at..at + 4).and_then(|four| as_updates(four, reads, objects)) {
            block.splice(at..at + 4, stores);
            changed = true;
        } else if !is_cycle(&block[at]) {
            block[at].blocks_mut().into_iter().for_each(|inner| changed |= separate_parts(inner, reads, objects));
        }
        at += 1;
    }
    changed
}

fn as_updates(four: &[Stmt], reads: &Reads, objects: &Objects) -> Option<Block> {
    let update = |part: usize| match (&four[part].kind, &four[part + 2].kind) {
        (StmtKind::Assign(var, value), StmtKind::Store(to, stored))
            if *stored == (*var).into() && reads.count(*var) == 1 =>
        {
            let old = to.clone().load(var.ty);
            let is_foreign = |node: &Expr| {
                *node != old && matches!(node, Expr::Load(_, it) if objects.may_overlap(it.object, to.object))
            };
            let is_fixed = !to.operands().any(|operand| operand.any(is_foreign));
            (is_fixed && value.any(|node| *node == old) && !value.any(is_foreign)).then_some((to, value))
        }
        _ => None,
    };
    let ((real, first), (imaginary, second)) = (update(0)?, update(1)?);
    let stores = [(real, first, &four[2]), (imaginary, second, &four[3])];
    (real.clone().field(first.ty().bytes()) == *imaginary)
        .then(|| stores.map(|(to, value, stmt)| StmtKind::Store(to.clone(), value.clone()).at(stmt.span)).into())
}

/// The fixed elements among those of arrays that the loop in `whole` adds to in several places.
fn fixed_elements(whole: &[Stmt], objects: &Objects) -> IndexSet<(Ref, Scalar)> {
    let (changing, mut fixed, mut moving) = (assigned_vars(whole), IndexSet::new(), Vec::new());
    walk(whole, &mut |stmt| match &stmt.kind {
        StmtKind::Store(to, value) if to.operands().all(|it| is_steady(it, &changing)) => {
            _ = fixed.insert((to.clone(), value.ty()))
        }
        StmtKind::Store(to, _) => moving.push(to.object),
        _ => {}
    });
    fixed.retain(|(place, ty)| {
        moving.contains(&place.object) && reductions::of_array(whole, place.object) == Some((Op::Add, *ty))
    });
    if !fixed.is_empty() {
        let region = Region::of(whole, objects);
        let is_alone = |object| {
            let mut overlapping = region.accesses.iter().filter(|access| objects.may_overlap(access.object, object));
            overlapping.all(|access| access.object == object && access.place.is_some()) && !region.is_temporary(object)
        };
        fixed.retain(|(place, _)| region.exit.is_none() && region.ordered.is_none() && is_alone(place.object));
    }
    fixed
}
