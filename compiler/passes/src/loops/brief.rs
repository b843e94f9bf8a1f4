//! Gives a light array statement a plain version for a handful of elements, which is over before a kernel is entered.

use super::{Writer, as_loop, has_inner_loop};
use crate::normalize::tree::{any_stmt, assigned_vars, is_call, is_cycle, is_steady, size, when};
use farro_ir::high::{Expr, LoopKind, Stmt, StmtKind, Var};
use farro_ir::{Cond, Op};
use rustc_hash::FxHashMap;

/// Each step of a plain reduction waits for the one before, so lanes repay their entry sooner.
const MOST_IN_A_REDUCTION: i64 = 8;
const MOST_ITERATIONS: i64 = 16;
/// As `size` measures a nest.
const LARGEST: usize = 120;

/// Notes, by loop index, when each such nest in `block` is brief. Those in a loop with no calls share its kernel.
pub fn find(block: &[Stmt], tests: &mut FxHashMap<Var, Expr>) {
    for stmt in block {
        if let Some((lp, test)) = as_loop(stmt).zip(test(stmt)) {
            tests.insert(lp.index, test);
        } else if !is_cycle(stmt) || any_stmt(std::slice::from_ref(stmt), &is_call) {
            stmt.blocks().into_iter().for_each(|inner| find(inner, tests));
        }
    }
}

/// When `stmt` has so few elements, if it is such a statement.
fn test(stmt: &Stmt) -> Option<Expr> {
    as_loop(stmt).filter(|lp| lp.kind == LoopKind::Array)?;
    let nest = std::slice::from_ref(stmt);
    let is_slow = |node: &Expr| matches!(node, Expr::Op(Op::Div | Op::Rem | Op::Sqrt | Op::Math(_), ..));
    let is_heavy = |stmt: &Stmt| {
        !matches!(stmt.kind, StmtKind::Assign(..) | StmtKind::Store(..) | StmtKind::If { .. } | StmtKind::Loop(_))
            || stmt.exprs().iter().any(|expr| expr.any(is_slow))
    };
    (size(nest) <= LARGEST && !any_stmt(nest, &is_heavy)).then_some(())?;
    let (mut varying, mut counts, mut next) = (assigned_vars(nest), Vec::new(), as_loop(stmt));
    while let Some(lp) = next {
        is_steady(&lp.count, &varying).then_some(())?;
        varying.insert(lp.index);
        counts.push(lp.count.clone());
        next = lp.body.iter().find_map(as_loop);
        (lp.body.iter().filter(|it| any_stmt(std::slice::from_ref(it), &is_cycle)).count() == next.iter().len())
            .then_some(())?;
    }
    let picks = |stmt: &Stmt| matches!(&stmt.kind, StmtKind::If { then, .. } if assigned_vars(then).len() > 1);
    let does_more = |stmt: &Stmt| picks(stmt) || matches!(stmt.kind, StmtKind::Store(..));
    let most = if counts.len() > 1 || any_stmt(nest, &does_more) { MOST_ITERATIONS } else { MOST_IN_A_REDUCTION };
    let may_be_few = counts.iter().filter_map(Expr::as_int).all(|count| count <= most);
    let test = counts.into_iter().reduce(|total, count| total * count)?.compare(Cond::Le, most);
    (may_be_few && test.as_bool().is_none()).then_some(test)
}

/// Appends a plain copy of `stmt` for when it `is_brief`, and what `write` makes of it for the other times.
pub fn branch(stmt: Stmt, is_brief: Expr, writer: &mut Writer, write: impl FnOnce(Stmt, &mut Writer)) {
    let (is_brief, copy) = (writer.fix(is_brief), writer.proc.duplicate(std::slice::from_ref(&stmt)));
    // As two statements, the test stays outside the kernel.
    writer.when(is_brief.clone(), |writer| copy.into_iter().for_each(|stmt| write_plainly(stmt, writer)));
    writer.when(!is_brief, |writer| write(stmt, writer));
}

/// So that it earns no remarks, and no later pass restructures it.
fn write_plainly(stmt: Stmt, writer: &mut Writer) {
    let StmtKind::Loop(mut lp) = stmt.kind else { return writer.block.push(stmt) };
    lp.kind = LoopKind::Generated;
    if !has_inner_loop(&lp) {
        return writer.push(StmtKind::Loop(lp));
    }
    // Only counted loops are jammed.
    let done = writer.proc.new_label();
    writer.assign(lp.index, 0.into());
    let body = writer.nested(|writer| {
        let leave = vec![StmtKind::Goto(done).at(writer.span)];
        writer.block.push(when(Expr::from(lp.index).compare(Cond::Ge, lp.count), leave, writer.span));
        lp.body.into_iter().for_each(|stmt| write_plainly(stmt, writer));
        writer.assign(lp.index, Expr::from(lp.index) + 1);
    });
    writer.push(StmtKind::Repeat(body));
    writer.push(StmtKind::Label(done));
}
