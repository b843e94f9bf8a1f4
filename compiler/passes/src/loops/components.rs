//! Lays out each row of a grid of points, such as `q(4,nx,ny)` or an array of complex numbers, one component after another.
//!
//! Lanes then load and store whole vectors, with no shuffles. Only this procedure may see the array, and only element by
//! element, so nothing can tell.

use super::fuse::is_plainly_parallel;
use super::points::Points;
use super::{as_loop, has_inner_loop, reads};
use crate::normalize::call_of;
use crate::normalize::places::{Access, for_each_access};
use crate::normalize::tree::{is_cycle, walk_exprs};
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_abi::memory;
use farro_analysis::allocations;
use farro_analysis::jumps::IrregularLabels;
use farro_analysis::poly::Poly;
use farro_ir::high::{Dim, Expr, Proc, Ref, Stmt, StmtKind, Var, walk, walk_mut};
use farro_ir::{Cond, ObjectId, Op, Scalar, Storage};
use farro_source::{Span, Verdict};
use itertools::Itertools;
use std::collections::BTreeMap;

/// A sweep lies in a loop over rows, and that in one over time.
const SWEEP_DEPTH: usize = 2;

pub const PASS: Pass<Proc> =
    Pass { name: "components", needs: &[], invalidates: &[HighAnalysis::Liveness], after: &[], run };

fn run(proc: &mut Proc, _: &HighFacts, context: &mut Context) -> bool {
    let mut changed = BTreeMap::new();
    for (object, accesses) in elements(proc) {
        let accesses = accesses.filter(|all| all.iter().map(|(place, _)| &place.base).all_equal());
        let Some((points, base)) = accesses.and_then(|all| Some((Points::of(&all)?, &all[0].0.base))) else { continue };
        let mut sweeps = Vec::new();
        let has_lanes = !IrregularLabels::of(&proc.body).any_in(&proc.body)
            && find_sweeps(&proc.body, 0, (object, points.along), proc, &mut sweeps)
            && !sweeps.iter().any(|&span| context.settings.plan.forbids(span, Verdict::Vectorized));
        if sweeps.is_empty() {
            continue;
        }
        // A loop over arrays of both layouts would need more shuffles than before.
        if !has_lanes || !is_unseen(object, base, proc) || !has_whole_rows(object, base, &points.row_bytes, proc) {
            return false;
        }
        changed.insert(object, points);
    }
    walk_mut(&mut proc.body, &mut |stmt| {
        stmt.for_each_ref_mut(&mut |place| changed.get(&place.object).into_iter().for_each(|it| redirect(place, it)));
    });
    !changed.is_empty()
}

/// The loads and stores of each local array. `None` if it is used in some other way too, but for being freed.
fn elements(proc: &Proc) -> BTreeMap<ObjectId, Option<Vec<(&Ref, Scalar)>>> {
    let (mut all, objects) = (BTreeMap::new(), &proc.objects);
    walk(&proc.body, &mut |stmt| {
        for_each_access(stmt, &mut |access| match access {
            Access::Load(place, ty) | Access::Store(place, ty) => {
                all.entry(place.object).or_insert(Some(Vec::new())).iter_mut().for_each(|it| it.push((place, ty)))
            }
            Access::Passed(_) if call_of(stmt, memory::free::ENTRY).is_some() => {}
            Access::Bulk { place: &Ref { object, .. }, .. } | Access::Passed(object) | Access::Escapes(object) => {
                all.insert(object, None);
            }
        });
    });
    all.retain(|&id, _| {
        matches!(objects[objects.root(id)].storage, Storage::Local { .. })
            && !objects.is_target(id)
            && !objects[id].volatile
    });
    all
}

/// Whether `base` is memory that this procedure sets aside, and whose address goes nowhere but into references to `object`.
fn is_unseen(object: ObjectId, base: &Expr, proc: &Proc) -> bool {
    let Expr::Var(address) = base else { return *base == Expr::Base(object) };
    let (mut strays, mut is_fresh) = (0, true);
    walk_exprs(&proc.body, &mut |node| match node {
        Expr::Var(var) if var == address => strays += 1,
        Expr::Load(_, place) | Expr::Address(place) if place.object == object && place.base == *base => strays -= 1,
        Expr::Op(Op::Cmp(Cond::Eq | Cond::Ne), _, sides) if sides[0] == *base => strays -= 1,
        _ => {}
    });
    walk(&proc.body, &mut |stmt| {
        is_fresh &= !stmt.assigned().contains(address) || call_of(stmt, memory::allocate::ENTRY).is_some();
        strays -= i64::from(matches!(&stmt.kind, StmtKind::Store(to, _) if to.object == object));
    });
    is_fresh && strays == 0 && !proc.params.contains(address)
}

/// Whether rows never change their length, and fill the memory at `base`. A dummy argument may view it in any shape.
fn has_whole_rows(object: ObjectId, base: &Expr, row_bytes: &Poly, proc: &Proc) -> bool {
    if let Some((bytes, row_bytes)) = proc.objects.size(object).zip(row_bytes.as_constant()) {
        return bytes.checked_rem(row_bytes) == Some(0);
    }
    let Some(bytes) = allocations::without_overflow_checks(proc).remove(base) else { return false };
    let [bytes, row_bytes] = [&bytes, row_bytes].map(|poly| {
        let mut expr = poly.to_expr();
        expr.walk_mut(&mut |node| {
            if let Expr::Op(Op::Max, Scalar::I64, extents) = node {
                extents[0] = Poly::of(&extents[0]).to_expr();
            }
        });
        Poly::of(&expr)
    });
    let quotient = row_bytes
        .atoms()
        .try_fold(bytes, |rest, atom| Some(rest.split(atom)).filter(|it| it.1.is_zero()).map(|it| it.0));
    let factor = row_bytes.terms().iter().exactly_one().map_or(row_bytes.constant(), |(_, factor)| *factor);
    let is_product = row_bytes.terms().is_empty() || row_bytes.terms().len() == 1 && row_bytes.constant() == 0;
    is_product && factor > 0 && quotient.is_some_and(|it| it.divide_exactly(factor as i64).is_some())
}

/// Lists the loops deep in `block` that go along rows of the array. False if one of them could not use lanes.
fn find_sweeps(block: &[Stmt], depth: usize, array: (ObjectId, usize), proc: &Proc, sweeps: &mut Vec<Span>) -> bool {
    block.iter().all(|stmt| {
        let depth_inside = depth + usize::from(is_cycle(stmt));
        let lp = as_loop(stmt).filter(|lp| depth >= SWEEP_DEPTH && !has_inner_loop(lp));
        if lp.is_some_and(|lp| goes_along(&lp.body, lp.index, array)) {
            sweeps.push(stmt.span);
            return is_plainly_parallel(stmt, &proc.objects);
        }
        stmt.blocks().into_iter().all(|inner| find_sweeps(inner, depth_inside, array, proc, sweeps))
    })
}

fn goes_along(body: &[Stmt], index: Var, (object, along): (ObjectId, usize)) -> bool {
    let mut found = false;
    walk(body, &mut |stmt| {
        for_each_access(stmt, &mut |access| {
            if let Access::Load(place, _) | Access::Store(place, _) = access {
                found |= place.object == object && reads(&place.dims[along].index, index);
            }
        });
    });
    found
}

fn redirect(place: &mut Ref, points: &Points) {
    let Some(component) = points.take_component(place) else { return };
    let distance = points.row_bytes.divide_exactly(points.components).expect("a row holds whole points");
    place.dims[0].stride = points.component_bytes.into();
    place.dims.insert(1, Dim { index: component, stride: distance.to_expr() });
}
