//! Gives a short innermost loop whose subscripts move by a variable, as in `x(i*inc)`, a version for a step of one.

use super::{as_loop, has_inner_loop, rewrite_loops, tidy_subscripts};
use crate::normalize::tree::{assigned_vars, is_steady, size, walk_exprs_mut};
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_analysis::poly::Poly;
use farro_analysis::region::cannot_trap;
use farro_ir::Cond;
use farro_ir::high::{Expr, Loop, LoopKind, Proc, StmtKind, Var, walk, walk_mut};
use indexmap::IndexSet;

const LARGEST_BODY: usize = 60;

pub const PASS: Pass<Proc> =
    Pass { name: "unit_step", needs: &[], invalidates: &[HighAnalysis::Liveness], after: &[], run };

fn run(proc: &mut Proc, _: &HighFacts, _: &mut Context) -> bool {
    let (mut changed, mut indices) = (false, Vec::new());
    walk(&proc.body, &mut |stmt| indices.extend(as_loop(stmt).map(|lp| lp.index)));
    rewrite_loops(proc, |mut lp, writer| {
        let steps = if has_inner_loop(&lp) || size(&lp.body) > LARGEST_BODY {
            IndexSet::new()
        } else {
            steps(&mut lp, &indices)
        };
        if steps.is_empty() || !steps.iter().all(|step| cannot_trap(step, &writer.proc.objects)) {
            return writer.push(StmtKind::Loop(lp));
        }
        let general = vec![StmtKind::Loop(Loop { kind: LoopKind::Generated, ..lp.clone() }).at(writer.span)];
        let (general, mut unit) = (writer.proc.duplicate(&general), vec![StmtKind::Loop(lp).at(writer.span)]);
        tidy_subscripts(&mut unit);
        walk_exprs_mut(&mut unit, &mut |node| {
            if steps.contains(node) {
                *node = Expr::int(node.ty(), 1);
            }
        });
        tidy_subscripts(&mut unit);
        let is_unit = steps
            .into_iter()
            .fold(true.into(), |all: Expr, step| all & step.clone().compare(Cond::Eq, Expr::int(step.ty(), 1)));
        writer.branch(is_unit, unit, general);
        changed = true;
    });
    changed
}

/// The variable steps of the first subscripts in `lp`. In `a(i + j*n)`, where both are among `indices`, `n` is a
/// leading dimension instead, and a version for one would hide that the rows are apart.
fn steps(lp: &mut Loop, indices: &[Var]) -> IndexSet<Expr> {
    let (index, changing, mut steps) = (lp.index, assigned_vars(&lp.body), IndexSet::new());
    walk_mut(&mut lp.body, &mut |stmt| {
        stmt.for_each_ref_mut(&mut |place| {
            let step = place.dims.first().and_then(|dim| Poly::of(&dim.index).linear_in(index));
            let is_row = |start: &Poly| {
                indices.iter().any(|&other| start.split(&other.into()).0.as_constant().is_some_and(|it| it != 0))
            };
            let step = step.filter(|(_, start)| !is_row(start)).map(|(step, _)| step);
            let atom = step
                .as_ref()
                .and_then(|step| step.atoms().next().filter(|atom| Poly::atom(Expr::clone(atom)) == *step));
            steps.extend(atom.map(|atom| Expr::clone(atom)).filter(|atom| is_steady(atom, &changing)));
        });
    });
    steps
}
