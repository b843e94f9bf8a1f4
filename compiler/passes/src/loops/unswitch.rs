//! Takes a branch that goes the same way throughout out of a small nest, which gets a version for each way.

use super::{as_loop, has_inner_loop};
use crate::normalize::tree::{any_stmt, assigned_vars, edit_body, is_call, is_steady, rewrite_upwards, size};
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_analysis::jumps::IrregularLabels;
use farro_analysis::region::cannot_trap;
use farro_ir::high::{Block, Expr, Proc, Stmt, StmtKind, walk};

/// The most that all versions of a nest may come to, as `size` measures it.
const LARGEST: usize = 700;

pub const PASS: Pass<Proc> =
    Pass { name: "unswitch", needs: &[], invalidates: &[HighAnalysis::Liveness], after: &[], run };

fn run(proc: &mut Proc, _: &HighFacts, context: &mut Context) -> bool {
    let irregular = IrregularLabels::of(&proc.body);
    // Comparing reals ahead of a loop that never runs could trap.
    !context.settings.float_traps && edit_body(proc, |proc, body| visit(body, LARGEST, &irregular, proc))
}

fn visit(block: &mut Block, room: usize, irregular: &IrregularLabels, proc: &mut Proc) -> bool {
    let mut changed = false;
    for stmt in block {
        let whole = std::slice::from_ref(stmt);
        let is_fit =
            is_one_nest(stmt) && 2 * size(whole) <= room && !irregular.any_in(whole) && !any_stmt(whole, &is_call);
        let Some(condition) = is_fit.then(|| steady_condition(whole, proc)).flatten() else {
            // Versions of just the inner loop would stand in the way of transforming the nest.
            let inner = if is_one_nest(stmt) { Default::default() } else { stmt.blocks_mut() };
            inner.into_iter().for_each(|inner| changed |= visit(inner, room, irregular, proc));
            continue;
        };
        let [then, otherwise] = [0, 1].map(|way| {
            let mut version = if way == 0 { whole.to_vec() } else { proc.duplicate(whole) };
            rewrite_upwards(&mut version, &mut |mut stmt, out| match &stmt.kind {
                StmtKind::If { condition: own, .. } if *own == condition => out.append(stmt.blocks_mut()[way]),
                _ => out.push(stmt),
            });
            visit(&mut version, room / 2, irregular, proc);
            version
        });
        (stmt.kind, changed) = (StmtKind::If { condition, then, otherwise }, true);
    }
    changed
}

/// Whether `stmt` is a loop with at most one loop inside at each level, and only assignments beside that.
fn is_one_nest(stmt: &Stmt) -> bool {
    as_loop(stmt).is_some_and(|lp| {
        let others: Vec<&Stmt> = lp.body.iter().filter(|it| !matches!(it.kind, StmtKind::Assign(..))).collect();
        !has_inner_loop(lp) || matches!(others[..], [only] if is_one_nest(only))
    })
}

/// The condition of a branch in `nest` that makes no jump, and that can be tested before it.
fn steady_condition(nest: &[Stmt], proc: &Proc) -> Option<Expr> {
    let (changing, mut found) = (assigned_vars(nest), None);
    walk(nest, &mut |stmt| match &stmt.kind {
        StmtKind::If { condition, .. }
            if found.is_none()
                && is_steady(condition, &changing)
                && cannot_trap(condition, &proc.objects)
                && !any_stmt(std::slice::from_ref(stmt), &|it| {
                    matches!(it.kind, StmtKind::Goto(_) | StmtKind::Return(_))
                }) =>
        {
            found = Some(condition.clone())
        }
        _ => {}
    });
    found
}
