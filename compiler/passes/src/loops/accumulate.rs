//! Sums into a variable what an innermost loop would add to one fixed element of an array that it only accumulates into.
//!
//! In a loop over pairs, `f(i) = f(i) + push` then no longer stands in the way of `f(j) = f(j) - push`.

use super::{has_inner_loop, rewrite_loops};
use crate::normalize::tree::{assigned_vars, is_steady};
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_analysis::reductions;
use farro_analysis::region::Region;
use farro_ir::high::{Expr, Proc, Ref, Stmt, StmtKind, walk, walk_mut};
use farro_ir::{Cond, Objects, Op, Scalar};
use indexmap::IndexSet;

pub const PASS: Pass<Proc> =
    Pass { name: "accumulate", needs: &[], invalidates: &[HighAnalysis::Liveness], after: &[], run };

fn run(proc: &mut Proc, _: &HighFacts, context: &mut Context) -> bool {
    let mut changed = false;
    rewrite_loops(proc, |lp, writer| {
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
