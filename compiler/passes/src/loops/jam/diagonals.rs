//! Puts the rows of a wavefront on lanes, each lagging behind the one before, so that a step takes a diagonal.
//!
//! Every access is then strided, so this pays only where an iteration computes much or branches on its data.

use super::plan::Plan;
use super::streams::hand_on_stores;
use crate::Settings;
use crate::loops::{Writer, arithmetic, as_loop, restrict, substitute, tidy_subscripts};
use crate::normalize::tree::any_stmt;
use crate::vector::layout::Layout;
use farro_analysis::cost::Pricer;
use farro_analysis::shapes::Shapes;
use farro_ir::high::{Expr, Lanes, Loop, LoopKind, Partials, Stmt, StmtKind, walk};
use farro_ir::{Cond, Objects, Op};

/// The rows in a group. It divides `ROW_MULTIPLE`.
pub const ROWS: i64 = 16;

/// Whether diagonals beat `scalar` cycles an iteration for the one inner loop of `lp`.
pub fn pays(lp: &Loop, partials: &Partials, scalar: f64, objects: &Objects, settings: &Settings) -> bool {
    let [Stmt { kind: StmtKind::Loop(inner), .. }] = &lp.body[..] else { return false };
    let (shapes, costs) = (Shapes::of(lp, partials.vars(), std::iter::empty()), &settings.machine.costs);
    // The rows that are left over are scalar, and must compute alike.
    let has_math =
        |stmt: &Stmt| stmt.exprs().iter().any(|expr| expr.any(|node| matches!(node, Expr::Op(Op::Math(_), ..))));
    let mut branches = 0.0;
    walk(&inner.body, &mut |stmt| branches += f64::from(matches!(stmt.kind, StmtKind::If { .. })));
    let has_vector_math = |function, ty| arithmetic::has_vector_math(function, ty, settings);
    let vector = Pricer { has_vector_math: &has_vector_math, shapes: Some(&shapes), ..Pricer::scalar(costs) }.block(
        &inner.body,
        inner.index,
        &|_| None,
    );
    !settings.float_traps
        && inner.lanes.is_none()
        && !any_stmt(&inner.body, &has_math)
        && Layout::of(lp, &shapes, partials, objects).is_ok()
        && vector / costs.lanes < 0.7 * (scalar + branches * 2.0 * costs.branch)
}

/// Appends `lp`, whose body is one loop, with its iterations in groups on lanes.
pub fn write(mut lp: Loop, plan: &Plan, writer: &mut Writer) {
    let (lag, count) = (plan.skew + 1, writer.fix(lp.count.take().binary(Op::Max, 0)));
    let inner_count = as_loop(&lp.body[0]).map_or(0.into(), |inner| inner.count.clone());
    let width = writer.variable(0.into());
    writer.when(count.clone().compare(Cond::Gt, 0), |writer| writer.assign(width, inner_count));
    let together = writer.fix(Expr::from(width) - (ROWS - 1) * lag);
    let groups = writer.fix(together.clone().compare(Cond::Gt, 0).select(count.clone() / ROWS, 0.into()));
    writer.repeat(groups.clone(), |writer, group| {
        // Each row starts alone, goes on in step with the others, and ends alone.
        for phase in 0..3 {
            let copy = writer.proc.duplicate(&[StmtKind::Loop(lp.clone()).at(writer.span)]);
            let Some(mut rows) = as_loop(&copy[0]).cloned() else { continue };
            let Some(mut inner) = as_loop(&rows.body[0]).cloned() else { continue };
            substitute(&mut inner.body, rows.index, &(group.clone() * ROWS + rows.index));
            let lead = (Expr::from(ROWS - 1) - rows.index) * lag;
            match phase {
                0 => inner.count = lead,
                1 => restrict(&mut inner, &lead, together.clone()),
                _ => restrict(&mut inner, &(lead + together.clone()), Expr::from(rows.index) * lag),
            }
            tidy_subscripts(&mut inner.body);
            (rows.count, rows.kind, inner.kind) = (ROWS.into(), LoopKind::Generated, LoopKind::Generated);
            rows.body = writer.nested(|writer| match phase {
                1 => hand_on_stores(inner, writer),
                _ => writer.push(StmtKind::Loop(inner)),
            });
            let partials = Partials { reductions: plan.reductions.clone(), picks: Vec::new() };
            rows.lanes = (phase == 1).then(|| Box::new(Lanes { group: Some(ROWS as u32), partials }));
            writer.push(StmtKind::Loop(rows));
        }
    });
    let first = writer.fix(groups * ROWS);
    restrict(&mut lp, &first, count - first.clone());
    writer.push(StmtKind::Loop(lp));
}
