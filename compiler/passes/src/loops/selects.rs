//! Takes small conditionals out of loop bodies, where they would hide a subscript's form or need masked stores.

use super::{has_inner_loop, rewrite_loops};
use crate::normalize::tree::{assigned_vars, expr_size, is_leaf, is_steady, rewrite_upwards, walk_exprs_mut};
use crate::vector::bytes::narrow_comparison;
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_analysis::region::cannot_trap;
use farro_ir::high::{Block, Expr, Proc, Stmt, StmtKind, Var};
use farro_ir::{Op, Scalar};

/// The largest expression that is computed whether or not it is needed.
const LARGEST_ARM: usize = 7;

pub const PASS: Pass<Proc> =
    Pass { name: "selects", needs: &[], invalidates: &[HighAnalysis::Liveness], after: &[], run };

fn run(proc: &mut Proc, _: &HighFacts, _: &mut Context) -> bool {
    let mut changed = false;
    rewrite_loops(proc, |mut lp, writer| {
        if !has_inner_loop(&lp) {
            walk_exprs_mut(&mut lp.body, &mut |node| narrow_comparison(node).into_iter().for_each(|it| *node = it));
        }
        rewrite_upwards(&mut lp.body, &mut |mut stmt, out| {
            changed |= share_math(&mut stmt, writer.proc, out);
            let (select, store) = (as_select(&stmt, out.last(), writer.proc), sink_store(&mut stmt, writer.proc));
            changed |= select.is_some() || store.is_some();
            out.extend(std::iter::once(select.unwrap_or(stmt)).chain(store));
        });
        writer.push(StmtKind::Loop(lp));
    });
    changed
}

/// `if (next > n) next = 1`, on integers and with no access to memory, as an assignment.
fn as_select(stmt: &Stmt, previous: Option<&Stmt>, proc: &Proc) -> Option<Stmt> {
    let StmtKind::If { condition, then, otherwise } = &stmt.kind else { return None };
    let [Stmt { kind: StmtKind::Assign(var, if_true), .. }] = &then[..] else { return None };
    let if_false = match &otherwise[..] {
        [] => Expr::from(*var),
        [Stmt { kind: StmtKind::Assign(other, value), .. }] if other == var => value.clone(),
        _ => return None,
    };
    let is_plain = |expr: &Expr| !expr.any(|node| matches!(node, Expr::Load(..)) || node.ty().is_float());
    let is_cheap = |arm: &Expr| is_plain(arm) && expr_size(arm) <= LARGEST_ARM && cannot_trap(arm, &proc.objects);
    // A value that may come from an earlier iteration is better left for the search for last values.
    let is_fresh = super::reads(condition, *var) || previous.is_some_and(|stmt| stmt.assigned().contains(var));
    let is_update = otherwise.is_empty() && !is_fresh;
    (var.ty.is_int() && is_plain(condition) && is_cheap(if_true) && is_cheap(&if_false) && !is_update)
        .then(|| StmtKind::Assign(*var, condition.clone().select(if_true.clone(), if_false)).at(stmt.span))
}

/// Where both arms end by storing to one place, makes them assign a variable, and returns the store of that.
fn sink_store(stmt: &mut Stmt, proc: &mut Proc) -> Option<Stmt> {
    let changing = assigned_vars(std::slice::from_ref(stmt));
    let StmtKind::If { then, otherwise, .. } = &mut stmt.kind else { return None };
    let last_store = |arm: &Block| match &arm.last()?.kind {
        StmtKind::Store(place, value) => Some((place.clone(), value.ty())),
        _ => None,
    };
    let (place, ty) = last_store(then).filter(|store| last_store(otherwise).as_ref() == Some(store))?;
    if !place.operands().all(|operand| is_steady(operand, &changing)) {
        return None;
    }
    let stored = proc.temp(ty);
    for last in [then, otherwise].into_iter().filter_map(|arm| arm.last_mut()) {
        if let StmtKind::Store(_, value) = &mut last.kind {
            last.kind = StmtKind::Assign(stored, value.take());
        }
    }
    Some(StmtKind::Store(place, stored.into()).at(stmt.span))
}

/// Where both arms assign the same formula with other constants, and it has a math function, chooses only the constants.
fn share_math(stmt: &mut Stmt, proc: &mut Proc, before: &mut Block) -> bool {
    let StmtKind::If { condition, then, otherwise } = &stmt.kind else { return false };
    let ([Stmt { kind: StmtKind::Assign(var, a), .. }], [Stmt { kind: StmtKind::Assign(other, b), .. }]) =
        (&then[..], &otherwise[..])
    else {
        return false;
    };
    if var != other || !a.any(|node| matches!(node, Expr::Op(Op::Math(_), ..))) {
        return false;
    }
    let holds = proc.temp(Scalar::Bool);
    let Some(shared) = unify(a, b, holds) else { return false };
    before.push(StmtKind::Assign(holds, condition.clone()).at(stmt.span));
    stmt.kind = StmtKind::Assign(*var, shared);
    true
}

/// An expression that is `a` where `holds` and `b` elsewhere, if they differ only in constants and variables.
fn unify(a: &Expr, b: &Expr, holds: Var) -> Option<Expr> {
    match (a, b) {
        _ if a == b => Some(a.clone()),
        _ if is_leaf(a) && is_leaf(b) && a.ty() == b.ty() => Some(Expr::from(holds).select(a.clone(), b.clone())),
        (Expr::Op(op, ty, these), Expr::Op(other, _, those)) if op == other && *ty == b.ty() => {
            let args = these.iter().zip(those).map(|(a, b)| unify(a, b, holds));
            Some(Expr::Op(*op, *ty, args.collect::<Option<_>>()?))
        }
        _ => None,
    }
}
