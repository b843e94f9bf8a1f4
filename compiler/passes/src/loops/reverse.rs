//! Runs a loop's iterations in the opposite order.
//!
//! A parallel loop that walks memory backward is turned round, so that its lanes need no shuffles and it can be fused
//! with its neighbours.

use super::fuse::is_plainly_parallel;
use super::{as_loop, has_inner_loop, rewrite_loops, substitute, tidy_subscripts};
use crate::normalize::tree::{assigned_vars, is_steady};
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_analysis::region::Region;
use farro_ir::Objects;
use farro_ir::high::{Loop, Proc, Stmt, StmtKind, Var};
use farro_source::{Remark, Verdict};

pub const PASS: Pass<Proc> =
    Pass { name: "reverse", needs: &[HighAnalysis::Liveness], invalidates: &[HighAnalysis::Liveness], after: &[], run };

fn run(proc: &mut Proc, facts: &HighFacts, context: &mut Context) -> bool {
    let mut changed = false;
    rewrite_loops(proc, |lp, writer| {
        let is_live = |var| facts.liveness().is_live_after(lp.index, var);
        let is_fit = !has_inner_loop(&lp) && !assigned_vars(&lp.body).into_iter().any(is_live);
        let (index, objects) = (lp.index, &writer.proc.objects);
        let stmt = StmtKind::Loop(lp).at(writer.span);
        let turned = (is_fit && walks_backward(&stmt, index, objects)).then(|| reversed(&stmt, objects)).flatten();
        if let Some(lp) = turned.as_ref().and_then(as_loop) {
            let reason = "its iterations run in the opposite order, forward through memory";
            let remark = Remark::new(writer.span, Verdict::Reversed, reason);
            context.remarks.extend(lp.kind.is_reported().then_some(remark));
            changed = true;
        }
        writer.block.push(turned.unwrap_or(stmt));
    });
    changed
}

/// Whether more of the loop's references step back one element at a time than forward.
fn walks_backward(stmt: &Stmt, index: Var, objects: &Objects) -> bool {
    let region = Region::of(std::slice::from_ref(stmt), objects);
    let steps =
        region.accesses.iter().filter_map(|it| it.place.as_ref()?.indices.first()?.linear_in(index)?.0.as_constant());
    steps.filter(|step| step.abs() == 1).sum::<i64>() < 0
}

/// The loop `stmt` turned round, if its iterations hand each other nothing. What it assigns must be dead after it.
pub(crate) fn reversed(stmt: &Stmt, objects: &Objects) -> Option<Stmt> {
    let (mut turned, region) = ([stmt.clone()], Region::of(std::slice::from_ref(stmt), objects));
    let StmtKind::Loop(Loop { index, count, body, .. }) = &mut turned[0].kind else { return None };
    let is_free =
        region.exposed.is_empty() && is_steady(count, &assigned_vars(body)) && is_plainly_parallel(stmt, objects);
    substitute(body, *index, &(count.clone() - 1 - *index));
    tidy_subscripts(body);
    turned.into_iter().find(|_| is_free)
}
