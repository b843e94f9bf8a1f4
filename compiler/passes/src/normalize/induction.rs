//! Replaces an integer that every iteration steps with a formula in the loop's index. The step is fixed, or grows
//! with the index as it does round the inner loop of a triangular nest.

use super::jumps::{is_skipped, jumps_out};
use super::linear::without_term;
use super::tree::{assigned_vars, edit_body, is_steady, name, rewrite_upwards, walk_exprs};
use farro_analysis::jumps::IrregularLabels;
use farro_analysis::poly::Poly;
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
                changed |= share_steps(&mut inner.body);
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

/// Moves a step that both arms of a branch start with before the branch.
fn share_steps(body: &mut Block) -> bool {
    let length = body.len();
    for mut stmt in std::mem::take(body) {
        while let StmtKind::If { condition, then, otherwise } = &mut stmt.kind
            && let Some((var, _)) = then.first().and_then(step_of)
            && otherwise.first().is_some_and(|other| other.kind == then[0].kind)
            && !crate::loops::reads(condition, var)
        {
            otherwise.remove(0);
            body.push(then.remove(0));
        }
        body.push(stmt);
    }
    body.len() > length
}

/// For each induction variable, the positions in the body of its steps, and their sizes.
type Steps = BTreeMap<Var, Vec<(usize, Expr)>>;

fn inductions(inner: &Loop) -> Steps {
    let mut steps = Steps::new();
    for (at, stmt) in inner.body.iter().enumerate() {
        step_of(stmt)
            .into_iter()
            .for_each(|(var, step)| steps.entry(var).or_default().push((at, unclamped(step, inner))));
    }
    if steps.is_empty() {
        return steps;
    }
    let varying = assigned_vars(&inner.body);
    let mut assignments: BTreeMap<Var, usize> = steps.keys().map(|&var| (var, 0)).collect();
    walk(&inner.body, &mut |stmt| {
        stmt.assigned().iter().for_each(|&var| _ = assignments.entry(var).and_modify(|count| *count += 1));
    });
    // A step is worked out even when the loop does not run, so it must not trap.
    let is_fixed = |step: &Expr| {
        is_steady(step, &varying) && !super::hoist::may_divide_badly(step) && growth(step, inner.index).is_some()
    };
    // A sum such as `total = total + i` may be meant to wrap, and is a reduction anyway.
    let is_read = |var: Var, steps: usize| {
        let mut reads = 0;
        walk_exprs(&inner.body, &mut |node| reads += usize::from(*node == var.into()));
        reads > steps
    };
    steps.retain(|&var, own| {
        is_read(var, own.len()) || !own.iter().any(|(_, step)| crate::loops::reads(step, inner.index))
    });
    steps.retain(|var, own| {
        own.len() == assignments[var] && own.iter().all(|(at, step)| is_fixed(step) && !is_skipped(&inner.body, *at))
    });
    steps
}

/// `step` without any `max(n, 0)` whose `n` is not negative on any iteration of `lp`.
fn unclamped(mut step: Expr, lp: &Loop) -> Expr {
    let (index, last) = (Expr::from(lp.index), Poly::of(&lp.count) - 1);
    step.walk_mut(&mut |node| {
        if let Expr::Op(Op::Max, _, args) = node
            && args[1].as_int() == Some(0)
            && let Some((factor, first)) = Poly::of(&args[0]).linear_in(lp.index)
            && let Some(factor) = factor.as_constant().filter(|&factor| factor != 0)
            && let least = if factor > 0 { first } else { Poly::of(&args[0]).substitute(&index, &last) }
            && least.as_constant().is_some_and(|least| least >= 0)
        {
            *node = args.swap_remove(0);
        }
    });
    step
}

/// `(first, more)`, where `step` is `first + index * more`.
fn growth(step: &Expr, index: Var) -> Option<(Expr, Expr)> {
    if !crate::loops::reads(step, index) {
        return Some((step.clone(), Expr::int(step.ty(), 0)));
    }
    // A narrower sum that wraps and is then widened has no such form.
    let is_widened = |node: &Expr| matches!(node, Expr::Op(Op::Convert, ty, args) if args[0].ty() < *ty && matches!(args[0], Expr::Op(..)));
    let wide = match step {
        Expr::Op(Op::Convert, _, args) if args[0].ty() == Scalar::I64 => &args[0],
        _ => step,
    };
    let (more, first) = Poly::of(wide).linear_in(index).filter(|_| !wide.any(is_widened))?;
    Some((first.to_expr().convert(step.ty()), more.to_expr().convert(step.ty())))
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
        let parts = own.iter().filter_map(|(_, step)| growth(step, inner.index));
        let (first, more) = parts.reduce(|(a, b), (c, d)| (a + c, b + d)).expect("an induction variable has a step");
        let after_trips = |trips: Expr| {
            let pairs = (trips.clone() * (trips.clone() - 1)) / 2;
            Expr::from(var)
                + trips.cast(Op::Narrow, var.ty) * first.clone()
                + pairs.cast(Op::Narrow, var.ty) * more.clone()
        };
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
