//! Gives a light array statement a plain version for a handful of elements, which is over before a kernel is entered.

use super::{Writer, as_loop, has_inner_loop, reads};
use crate::normalize::tree::{any_stmt, assigned_vars, is_call, is_cycle, is_steady, size, when};
use farro_ir::high::{Block, Expr, Loop, LoopKind, Stmt, StmtKind, Var};
use farro_ir::{Cond, Op};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

/// Each step of a plain reduction waits for the one before, so lanes repay their entry sooner.
const MOST_IN_A_REDUCTION: i64 = 8;
/// Lanes take long to agree on the place of an extreme.
const MOST_IN_A_SEARCH: i64 = 24;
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
    let counts = counts(as_loop(stmt)?, &mut assigned_vars(nest))?;
    let picks = |stmt: &Stmt| match &stmt.kind {
        StmtKind::If { condition, then, .. } => {
            let assigned = assigned_vars(then);
            assigned.len() > 1 && assigned.into_iter().any(|var| reads(condition, var))
        }
        _ => false,
    };
    let stores = |stmt: &Stmt| matches!(stmt.kind, StmtKind::Store(..));
    let most = match counts.len() {
        1 if any_stmt(nest, &picks) => MOST_IN_A_SEARCH,
        2.. => MOST_ITERATIONS,
        // Lanes need no mask for a whole group, so the next statement does not wait for their stores.
        _ if any_stmt(nest, &stores) => MOST_ITERATIONS - 1,
        _ => MOST_IN_A_REDUCTION,
    };
    let may_be_few = counts.iter().filter_map(Expr::as_int).all(|count| count <= most);
    let test = counts.into_iter().reduce(|total, count| total * count)?.compare(Cond::Le, most);
    (may_be_few && test.as_bool().is_none()).then_some(test)
}

/// The count at each depth of `lp`, if the loops at each depth have one count, which none of the `varying` changes.
fn counts(lp: &Loop, varying: &mut FxHashSet<Var>) -> Option<Vec<Expr>> {
    is_steady(&lp.count, varying).then_some(())?;
    varying.insert(lp.index);
    let (mut pending, mut inner) = (lp.body.iter().collect_vec(), Vec::new());
    while let Some(stmt) = pending.pop() {
        match as_loop(stmt) {
            Some(lp) => inner.push(counts(lp, varying)?),
            None => pending.extend(stmt.blocks().into_iter().flatten()),
        }
    }
    inner.iter().all_equal().then(|| [vec![lp.count.clone()], inner.pop().unwrap_or_default()].concat())
}

/// Appends a plain copy of `stmt` for when it `is_brief`, and what `write` makes of it for the other times.
pub fn branch(stmt: Stmt, is_brief: Expr, writer: &mut Writer, write: impl FnOnce(Stmt, &mut Writer)) {
    let (is_brief, copy) = (writer.fix(is_brief), writer.proc.duplicate(std::slice::from_ref(&stmt)));
    // As two statements, the test stays outside the kernel.
    writer.when(is_brief.clone(), |writer| write_plainly(copy, true, writer));
    writer.when(!is_brief, |writer| write(stmt, writer));
}

/// Appends `block` so that it earns no remarks, and no later pass restructures it. Only counted loops get threads or
/// lanes or are jammed, so all but the innermost lose their count. Those do too, unless their nest `is_planned` already.
pub(super) fn write_plainly(block: Block, is_planned: bool, writer: &mut Writer) {
    for mut stmt in block {
        match stmt.kind {
            StmtKind::Loop(lp) if is_planned && !has_inner_loop(&lp) => {
                writer.push(StmtKind::Loop(Loop { kind: LoopKind::Generated, ..lp }))
            }
            StmtKind::Loop(lp) => {
                let done = writer.proc.new_label();
                writer.assign(lp.index, 0.into());
                let body = writer.nested(|writer| {
                    let leave = vec![StmtKind::Goto(done).at(writer.span)];
                    writer.block.push(when(Expr::from(lp.index).compare(Cond::Ge, lp.count), leave, writer.span));
                    write_plainly(lp.body, is_planned, writer);
                    writer.assign(lp.index, Expr::from(lp.index) + 1);
                });
                writer.push(StmtKind::Repeat(body));
                writer.push(StmtKind::Label(done));
            }
            _ => {
                for inner in stmt.blocks_mut() {
                    *inner = writer.nested(|writer| write_plainly(std::mem::take(inner), is_planned, writer));
                }
                writer.block.push(stmt);
            }
        }
    }
}
