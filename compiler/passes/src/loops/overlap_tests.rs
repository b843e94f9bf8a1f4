//! Makes a row's long test for overlap, which pointers need before lanes, once for all rows.
//!
//! A comparison that is linear in the row holds throughout if it does for the first and the last. Where that fails, each
//! row is tested as before.

use super::{as_loop, reads, rewrite_all_loops};
use crate::normalize::tree::{any_stmt, assigned_vars, expr_size, is_steady};
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_analysis::poly::Poly;
use farro_ir::high::{Block, Expr, Proc, Stmt, StmtKind, Var};
use farro_ir::{Cond, Op, Scalar};
use rustc_hash::FxHashSet;

/// A shorter test costs little beside a row.
const SHORTEST_TEST: usize = 40;
/// The test of both ends costs as much as two rows'.
const FEWEST_ROWS: i64 = 3;

pub const PASS: Pass<Proc> =
    Pass { name: "overlap_tests", needs: &[], invalidates: &[HighAnalysis::Liveness], after: &[], run };

fn run(proc: &mut Proc, _: &HighFacts, _: &mut Context) -> bool {
    let (on_lanes, mut changed) = (super::loops_on_lanes(&proc.body), false);
    rewrite_all_loops(proc, |mut rows, writer| {
        let has_lanes = |stmt: &Stmt| as_loop(stmt).is_some_and(|lp| lp.lanes.is_some());
        let mut changing = None;
        for at in (0..rows.body.len()).rev().filter(|_| !on_lanes.contains(&rows.index)) {
            let StmtKind::If { condition, then, .. } = &rows.body[at].kind else { continue };
            if expr_size(condition) < SHORTEST_TEST || !any_stmt(then, &has_lanes) {
                continue;
            }
            let (count, changing) = (writer.proc.temp(Scalar::I64), changing.get_or_insert(assigned_vars(&rows.body)));
            let Some(at_both_ends) = throughout(condition, rows.index, count, changing) else { continue };
            writer.assign(count, std::mem::replace(&mut rows.count, count.into()));
            let always = writer.variable(false.into());
            writer.when(rows.count.clone().compare(Cond::Ge, FEWEST_ROWS), |it| it.assign(always, at_both_ends));
            let (holds, span) = (writer.proc.temp(Scalar::Bool), rows.body[at].span);
            let StmtKind::If { condition, .. } = &mut rows.body[at].kind else { continue };
            let set = |value: Expr| -> Block { vec![StmtKind::Assign(holds, value).at(span)] };
            let (then, otherwise) = (set(true.into()), set(std::mem::replace(condition, holds.into())));
            rows.body.insert(at, StmtKind::If { condition: always.into(), then, otherwise }.at(span));
            changed = true;
        }
        writer.push(StmtKind::Loop(rows));
    });
    changed
}

/// What implies `test` for each `row` below `count`.
fn throughout(test: &Expr, row: Var, count: Var, changing: &FxHashSet<Var>) -> Option<Expr> {
    let cannot_trap = !test.any(|node| matches!(node, Expr::Op(Op::Div | Op::Rem, ..)));
    match test {
        Expr::Op(op @ (Op::And | Op::Or), ty, parts) => {
            let parts = parts.iter().map(|part| throughout(part, row, count, changing));
            Some(Expr::Op(*op, *ty, parts.collect::<Option<_>>()?))
        }
        _ if !cannot_trap || !is_steady(test, changing) => None,
        _ if !reads(test, row) => Some(test.clone()),
        Expr::Op(Op::Cmp(Cond::Ge), _, sides) if sides[0].ty() == Scalar::I64 => {
            let (step, start) = (Poly::of(&sides[0]) - Poly::of(&sides[1])).linear_in(row)?;
            let (first, last) = (start.to_expr(), (step * (Poly::from(count) - 1) + start).to_expr());
            (!reads(&first, row) && !reads(&last, row)).then(|| first.binary(Op::Min, last).compare(Cond::Ge, 0))
        }
        _ => None,
    }
}
