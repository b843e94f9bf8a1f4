//! Replaces an integer that every iteration steps by a fixed amount with a formula in the loop's index.

use super::jumps::{is_skipped, jumps_out};
use super::linear::without_term;
use super::tree::{assigned_vars, edit_body, is_steady, name, rewrite_upwards};
use farro_analysis::jumps::IrregularLabels;
use farro_ir::high::{Block, Expr, Loop, Proc, Stmt, StmtKind, Var, walk, walk_mut};
use farro_ir::{Op, Scalar};
use farro_source::Span;
use std::collections::BTreeMap;

pub const INDUCTION: crate::Pass<Proc> = super::pass("induction", |proc, _, _| run(proc));

fn run(proc: &mut Proc) -> bool {
    let irregular = IrregularLabels::of(&proc.body);
    let mut changed = false;
    edit_body(proc, |proc, body| {
        rewrite_upwards(body, &mut |mut stmt, out| {
            let mut after = Vec::new();
            if let StmtKind::Loop(inner) = &mut stmt.kind {
                let steps = inductions(inner);
                if !steps.is_empty() && !jumps_out(&inner.body) && !irregular.any_in(&inner.body) {
                    after = close(inner, steps, stmt.span, proc, out);
                    changed = true;
                }
            }
            out.push(stmt);
            out.extend(after);
        });
    });
    changed
}

/// The variable and the step of `k = k + step`.
pub(super) fn step_of(stmt: &Stmt) -> Option<(Var, Expr)> {
    let StmtKind::Assign(var, value @ Expr::Op(Op::Add | Op::Sub, Scalar::I32 | Scalar::I64, _)) = &stmt.kind else {
        return None;
    };
    Some((*var, without_term(value, &(*var).into())?))
}

/// For each induction variable, the positions in the body of its steps, and their sizes.
type Steps = BTreeMap<Var, Vec<(usize, Expr)>>;

fn inductions(inner: &Loop) -> Steps {
    let mut steps = Steps::new();
    for (at, stmt) in inner.body.iter().enumerate() {
        step_of(stmt).into_iter().for_each(|(var, step)| steps.entry(var).or_default().push((at, step)));
    }
    if steps.is_empty() {
        return steps;
    }
    let mut varying = assigned_vars(&inner.body);
    varying.insert(inner.index);
    let mut assignments: BTreeMap<Var, usize> = steps.keys().map(|&var| (var, 0)).collect();
    walk(&inner.body, &mut |stmt| {
        stmt.assigned().iter().for_each(|&var| _ = assignments.entry(var).and_modify(|count| *count += 1));
    });
    // A step is worked out even when the loop does not run, so it must not trap.
    let is_fixed = |step: &Expr| is_steady(step, &varying) && !super::hoist::may_divide_badly(step);
    steps.retain(|var, own| {
        own.len() == assignments[var] && own.iter().all(|(at, step)| is_fixed(step) && !is_skipped(&inner.body, *at))
    });
    steps
}

/// Rewrites the body, and returns the assignments of the final values.
fn close(inner: &mut Loop, steps: Steps, span: Span, proc: &mut Proc, before: &mut Block) -> Block {
    if !is_steady(&inner.count, &assigned_vars(&inner.body)) {
        name(&mut inner.count, proc, span, before);
    }
    let current: BTreeMap<Var, Var> = steps.keys().map(|&var| (var, proc.var_like(var))).collect();
    walk_mut(&mut inner.body, &mut |stmt| stmt.rename_vars(&mut |var| current.get(&var).copied().unwrap_or(var)));
    let (mut starts, mut after) = (Vec::new(), Vec::new());
    for (var, own) in steps {
        let total = own.iter().fold(Expr::int(var.ty, 0), |sum, (_, step)| sum + step.clone());
        let after_trips = |trips: Expr| Expr::from(var) + trips.cast(Op::Narrow, var.ty) * total.clone();
        let mut value = after_trips(inner.index.into());
        starts.push(StmtKind::Assign(current[&var], value.clone()).at(span));
        for (at, step) in own {
            value = value + step;
            inner.body[at].kind = StmtKind::Assign(current[&var], value.clone());
        }
        after.push(StmtKind::Assign(var, after_trips(inner.count.clone().binary(Op::Max, 0))).at(span));
    }
    inner.body.splice(..0, starts);
    after
}
