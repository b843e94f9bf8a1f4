//! Packs like statements on the components of one point, such as `v(1:3,i) = v(1:3,i) + dt * f(1:3,i)`, onto lanes.
//!
//! Where the components of neighbouring points lie side by side, the loop over points becomes one over all components.

use crate::loops::fuse::is_plainly_parallel;
use crate::loops::{has_inner_loop, loops_on_lanes, reads, rewrite_all_loops, tidy_subscripts};
use crate::normalize::tree::assigned_vars;
use crate::vector::layout::Layout;
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_analysis::poly::Poly;
use farro_analysis::shapes::Shapes;
use farro_ir::high::{Block, Expr, Loop, Proc, Ref, Stmt, StmtKind, Var, walk};
use farro_source::{Remark, Verdict};
use itertools::Itertools;

const MOST_COMPONENTS: usize = 8;

pub const PASS: Pass<Proc> =
    Pass { name: "packing", needs: &[], invalidates: &[HighAnalysis::Liveness], after: &[], run };

fn run(proc: &mut Proc, _: &HighFacts, context: &mut Context) -> bool {
    if context.settings.float_traps {
        return false;
    }
    let (mut inside_lanes, mut changed) = (loops_on_lanes(&proc.body), false);
    walk(&proc.body, &mut |stmt| match &stmt.kind {
        StmtKind::Loop(lp) if lp.lanes.is_some() => _ = inside_lanes.remove(&lp.index),
        _ => {}
    });
    rewrite_all_loops(proc, |lp, writer| {
        let is_fit = !inside_lanes.contains(&lp.index) && !has_inner_loop(&lp) && assigned_vars(&lp.body).is_empty();
        let is_fit = is_fit && !context.settings.plan.forbids(writer.span, Verdict::Vectorized);
        let packed = (2..=MOST_COMPONENTS).filter(|_| is_fit).find_map(|components| packed(&lp, components));
        let can_take_lanes = |packed: &Loop| {
            let shapes = Shapes::of(packed, std::iter::empty(), std::iter::empty());
            Layout::of(packed, &shapes, &Default::default(), &writer.proc.objects).is_ok()
                && is_plainly_parallel(&StmtKind::Loop(packed.clone()).at(writer.span), &writer.proc.objects)
        };
        let Some(packed) = packed.filter(can_take_lanes) else { return writer.push(StmtKind::Loop(lp)) };
        let remark =
            Remark::new(writer.span, Verdict::Vectorized, "the components of its points are packed onto lanes");
        context.remarks.extend(lp.kind.is_reported().then_some(remark));
        writer.push(StmtKind::Loop(Loop { lanes: Some(Box::default()), ..packed }));
        changed = true;
    });
    changed
}

/// `lp` over all components, if its body is runs of so many like stores.
fn packed(lp: &Loop, components: usize) -> Option<Loop> {
    let pack_run = |run: &[Stmt]| {
        let packed = (0..).zip(run).map(|(component, stmt)| flattened(stmt, component, components as i64, lp.index));
        let first = packed.collect::<Option<Block>>()?.into_iter().dedup_by(|a, b| a.kind == b.kind).exactly_one();
        first.ok().filter(|_| run.len() == components)
    };
    let body: Block = lp.body.chunks(components).map(pack_run).collect::<Option<_>>()?;
    let count = lp.count.clone() * components as i64;
    (!body.is_empty()).then(|| Loop::new(lp.kind, lp.index, count, body))
}

/// The store `stmt`, for `component` of the point `index`, with one subscript that counts through both.
fn flattened(stmt: &Stmt, component: i64, components: i64, index: Var) -> Option<Stmt> {
    let (mut stmt, mut is_fit) = ([stmt.clone()], matches!(stmt.kind, StmtKind::Store(..)));
    let flatten = |place: &mut Ref| {
        let [along, across, ..] = &place.dims[..] else { return None };
        let (step, start) = Poly::of(&across.index).linear_in(index)?;
        let is_dense = across.stride.as_int()? == along.stride.as_int()? * components;
        (is_dense && along.index.as_int()? == component && step == 1.into()).then_some(())?;
        place.dims.remove(1);
        place.dims[0].index = (start * components + Poly::from(index)).to_expr();
        (!place.operands().skip(2).chain([&place.base]).any(|operand| reads(operand, index))).then_some(())
    };
    stmt[0].for_each_ref_mut(&mut |place| {
        is_fit &= !place.operands().any(|operand| reads(operand, index)) || flatten(place).is_some();
    });
    tidy_subscripts(&mut stmt);
    let [stmt] = stmt;
    (is_fit && !reads_outside_subscripts(stmt.exprs().last()?, index)).then_some(stmt)
}

fn reads_outside_subscripts(expr: &Expr, var: Var) -> bool {
    match expr {
        Expr::Op(_, _, args) => args.iter().any(|arg| reads_outside_subscripts(arg, var)),
        _ => *expr == var.into(),
    }
}
