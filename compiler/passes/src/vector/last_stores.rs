//! Stores an element once, at the end of an iteration, where branches on lanes would store it piecemeal and reload it.
//!
//! A load that overlaps a masked store must wait until that has reached the cache.

use crate::loops::{Writer, as_loop, has_inner_loop, loops_on_lanes, rewrite_all_loops};
use crate::normalize::tree::{assigned_vars, is_steady, rewrite_upwards, walk_exprs_mut};
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_analysis::shapes::{Shapes, escaping_labels};
use farro_ir::high::{Expr, Loop, Proc, Ref, StmtKind, walk};
use farro_ir::{Objects, Scalar};
use indexmap::IndexSet;
use rustc_hash::FxHashSet;

pub const PASS: Pass<Proc> =
    Pass { name: "last_stores", needs: &[], invalidates: &[HighAnalysis::Liveness], after: &[], run };

fn run(proc: &mut Proc, _: &HighFacts, _: &mut Context) -> bool {
    let (on_lanes, mut shared) = (loops_on_lanes(&proc.body), FxHashSet::default());
    walk(&proc.body, &mut |stmt| {
        let Some((lp, lanes)) = as_loop(stmt).and_then(|lp| Some((lp, lp.lanes.as_ref()?))) else { return };
        let shapes = Shapes::of(lp, lanes.partials.vars(), std::iter::empty());
        walk(&lp.body, &mut |stmt| match &stmt.kind {
            StmtKind::Store(to, value) if shapes.is_shared_update(to, value) => _ = shared.insert(to.object),
            _ => {}
        });
    });
    let mut changed = false;
    rewrite_all_loops(proc, |mut lp, writer| {
        if on_lanes.contains(&lp.index) && !has_inner_loop(&lp) && escaping_labels(&lp.body).is_empty() {
            // An update that lanes share must stay one statement.
            let elements = piecemeal_elements(&lp, &writer.proc.objects);
            for (place, ty) in elements.into_iter().filter(|(place, _)| !shared.contains(&place.object)) {
                store_last(&mut lp, place, ty, writer);
                changed = true;
            }
        }
        writer.push(StmtKind::Loop(lp));
    });
    changed
}

/// The elements that are used again after a store, and that are all that the loop touches of their arrays.
fn piecemeal_elements(lp: &Loop, objects: &Objects) -> IndexSet<(Ref, Scalar)> {
    let (mut accesses, mut has_branches) = (Vec::new(), false);
    walk(&lp.body, &mut |stmt| {
        for expr in stmt.exprs() {
            expr.walk(&mut |node| {
                accesses.extend(if let Expr::Load(ty, place) = node { Some((&**place, *ty, false)) } else { None })
            });
        }
        match &stmt.kind {
            StmtKind::Store(to, value) => accesses.push((to, value.ty(), true)),
            kind => has_branches |= matches!(kind, StmtKind::If { .. }),
        }
    });
    let changing = assigned_vars(&lp.body);
    let is_fit = |&(at, &(place, ty, writes)): &(usize, &(&Ref, Scalar, bool))| {
        let mut overlapping = accesses.iter().filter(|(other, ..)| objects.may_overlap(other.object, place.object));
        writes
            && accesses[at + 1..].iter().any(|(other, ..)| *other == place)
            && overlapping.all(|&(other, other_ty, _)| other == place && other_ty == ty)
            && place.operands().all(|operand| is_steady(operand, &changing))
    };
    let elements = accesses.iter().enumerate().filter(|_| has_branches).filter(is_fit);
    elements.map(|(_, &(place, ty, _))| (place.clone(), ty)).collect()
}

fn store_last(lp: &mut Loop, place: Ref, ty: Scalar, writer: &mut Writer) {
    let (value, is_stored, load) = (writer.proc.temp(ty), writer.proc.temp(Scalar::Bool), place.clone().load(ty));
    walk_exprs_mut(&mut lp.body, &mut |node| {
        if *node == load {
            *node = Expr::from(is_stored).select(value.into(), load.clone());
        }
    });
    rewrite_upwards(&mut lp.body, &mut |stmt, out| match stmt.kind {
        StmtKind::Store(to, new) if to == place => {
            out.extend(
                [StmtKind::Assign(value, new), StmtKind::Assign(is_stored, true.into())].map(|kind| kind.at(stmt.span)),
            );
        }
        _ => out.push(stmt),
    });
    let body = std::mem::take(&mut lp.body);
    lp.body = writer.nested(|writer| {
        writer.assign(value, Expr::from(0).convert(ty));
        writer.assign(is_stored, false.into());
        writer.block.extend(body);
        writer.when(is_stored.into(), |writer| writer.push(StmtKind::Store(place, value.into())));
    });
}
