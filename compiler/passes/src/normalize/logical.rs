//! Turns `found = found .or. test(i)`, which lowering short-circuits, back into a reduction.
//!
//! Fortran lets `test` be evaluated once the result is settled. That is done only where the loop has evaluated it before,
//! and it reads nothing but further elements along the loop. A short-circuited test for a new extreme becomes a search.

use super::hoist::may_divide_badly;
use super::tree::{any_stmt, assigned_vars, edit_body, rewrite_upwards, walk_exprs, when};
use crate::loops::reads;
use farro_ir::high::{Expr, Loop, Proc, Stmt, StmtKind, Var, walk};
use farro_ir::{Cond, Op};

pub const LOGICAL: crate::Pass<Proc> = super::pass("logical", |proc, _, _| run(proc));

fn run(proc: &mut Proc) -> bool {
    let mut changed = false;
    edit_body(proc, |proc, body| {
        rewrite_upwards(body, &mut |mut stmt, out| {
            if nest_search(out, &stmt) {
                return changed = true;
            }
            while let StmtKind::Loop(lp) = &mut stmt.kind
                && let Some((at, (flag, op, test))) =
                    lp.body.windows(3).enumerate().find_map(|(at, three)| Some((at, as_update(three, lp)?)))
            {
                let (span, is_open) = (lp.body[at].span, proc.temp(farro_ir::Scalar::Bool));
                let is = |cond| Expr::from(flag).compare(cond, Expr::int(flag.ty, 0));
                out.push(StmtKind::Assign(flag, is(Cond::Ne).cast(Op::ZeroExtend, flag.ty)).at(span));
                out.push(StmtKind::Assign(is_open, is(if op == Op::Or { Cond::Eq } else { Cond::Ne })).at(span));
                let update = StmtKind::Assign(flag, Expr::from(flag).binary(op, test.cast(Op::ZeroExtend, flag.ty)));
                lp.body.splice(at..at + 3, [when(is_open.into(), vec![update.at(span)], span)]);
                changed = true;
            }
            out.push(stmt);
        });
    });
    changed
}

/// Moves `last` into the branch at the end of `before`, if they are `if (a .and. x < least) least = x`.
fn nest_search(before: &mut [Stmt], last: &Stmt) -> bool {
    let ([.., start, branch], StmtKind::If { condition: Expr::Var(both), then: update, otherwise }) =
        (before, &last.kind)
    else {
        return false;
    };
    let (StmtKind::Assign(var, first), StmtKind::If { condition, then, otherwise: neither }) =
        (&start.kind, &mut branch.kind)
    else {
        return false;
    };
    let Some(StmtKind::Assign(same, second)) = then.last().map(|stmt| &stmt.kind) else { return false };
    let is_search = [var, same] == [both, both]
        && (condition == first && !reads(first, *both) || *condition == (*both).into())
        && otherwise.is_empty()
        && neither.is_empty()
        && !reads(second, *both)
        && !any_stmt(then, &|stmt| matches!(stmt.kind, StmtKind::Label(_) | StmtKind::Goto(_)))
        && update.iter().all(|stmt| matches!(stmt.kind, StmtKind::Assign(..)))
        && assigned_vars(update).into_iter().any(|key| reads(second, key));
    if is_search {
        then.push(when(second.clone(), update.clone(), last.span));
    }
    is_search
}

/// The flag, the operation and its other operand.
fn as_update(three: &[Stmt], lp: &Loop) -> Option<(Var, Op, Expr)> {
    let [StmtKind::Assign(result, first), StmtKind::If { condition, then, otherwise }, StmtKind::Assign(flag, last)] =
        [0, 1, 2].map(|at| &three[at].kind)
    else {
        return None;
    };
    let ([Stmt { kind: StmtKind::Assign(same, test), .. }], [], true) = (&then[..], &otherwise[..], flag.ty.is_int())
    else {
        return None;
    };
    let is_set = Expr::from(*flag).compare(Cond::Ne, Expr::int(flag.ty, 0));
    let op = if *condition == is_set { Op::And } else { (*condition == !is_set.clone()).then_some(Op::Or)? };
    if same != result || *first != is_set || *last != Expr::from(*result).cast(Op::ZeroExtend, flag.ty) {
        return None;
    }
    let (varying, mut uses) = (assigned_vars(&lp.body), 0);
    walk_exprs(&lp.body, &mut |node| uses += usize::from(*node == (*flag).into() || *node == (*result).into()));
    walk(&lp.body, &mut |stmt| uses += usize::from(stmt.assigned().contains(flag)));
    let is_data =
        |node: &Expr| matches!(node, Expr::Load(..)) || matches!(node, Expr::Var(var) if varying.contains(var));
    let is_indirect = |node: &Expr| matches!(node, Expr::Load(_, place) if place.operands().any(|it| it.any(is_data)));
    (uses == 4 && !may_divide_badly(test) && !test.any(is_indirect)).then(|| (*flag, op, test.clone()))
}
