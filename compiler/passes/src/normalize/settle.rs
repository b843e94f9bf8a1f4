//! Takes out of a loop the branches that turn themselves off: reallocation on assignment, and `if (first)` set-up.
//!
//! The loop runs as written only until none of them would be taken. A version without them does the rest, so arrays
//! have fixed addresses there and the flags carry nothing.

use super::hoist::may_divide_badly;
use super::places::is_readable;
use super::tree::{always_orders, any_stmt, edit_body, is_leaf, size, when};
use super::work_space::call_of;
use super::writes::WriteLog;
use crate::loops::{reads, restrict};
use farro_abi::memory;
use farro_analysis::jumps::IrregularLabels;
use farro_ir::high::{Block, Expr, Loop, LoopKind, Proc, Stmt, StmtKind, walk, walk_mut};
use farro_ir::{Op, Scalar};

pub const SETTLE: crate::Pass<Proc> = super::pass("settle", |proc, _, _| run(proc));

/// The largest loop that is copied, as `size` measures it.
const LARGEST: usize = 4000;

fn run(proc: &mut Proc) -> bool {
    let irregular = IrregularLabels::of(&proc.body);
    edit_body(proc, |proc, body| version(body, &irregular, &mut WriteLog::new(&proc.objects), proc))
}

fn version(block: &mut Block, irregular: &IrregularLabels, log: &mut WriteLog, proc: &mut Proc) -> bool {
    let mut changed = false;
    for mut stmt in std::mem::take(block) {
        let whole = std::slice::from_ref(&stmt);
        let is_candidate = matches!(stmt.kind, StmtKind::Loop(_))
            && any_stmt(whole, &turns_itself_off)
            && !irregular.any_in(whole)
            && !always_orders(whole)
            && size(whole) <= LARGEST;
        if let Some((unsettled, steady)) = is_candidate.then(|| settled(whole, log, proc)).flatten()
            && let StmtKind::Loop(lp) = &stmt.kind
        {
            block.extend(split(lp.clone(), unsettled, steady, &stmt, proc));
            changed = true;
        } else {
            stmt.blocks_mut().into_iter().for_each(|inner| changed |= version(inner, irregular, log, proc));
            block.push(stmt);
        }
    }
    changed
}

/// Whether `stmt` is a branch that reallocates, or that sets what its condition reads.
fn turns_itself_off(stmt: &Stmt) -> bool {
    let StmtKind::If { condition, then, otherwise } = &stmt.kind else { return false };
    let sets_flag = |stmt: &Stmt| match &stmt.kind {
        StmtKind::Assign(var, value) => is_leaf(value) && reads(condition, *var),
        StmtKind::Store(to, value) => {
            is_leaf(value) && condition.any(|node| matches!(node, Expr::Load(_, it) if **it == *to))
        }
        _ => false,
    };
    otherwise.is_empty() && then.iter().any(|stmt| call_of(stmt, memory::allocate::ENTRY).is_some() || sets_flag(stmt))
}

/// The condition under which some such branch is taken, and the loop as it runs while that is false.
fn settled(whole: &[Stmt], log: &mut WriteLog, proc: &mut Proc) -> Option<(Expr, Block)> {
    let mut conditions = Vec::new();
    walk(whole, &mut |stmt| conditions.extend(turns_itself_off(stmt).then(|| stmt.exprs()[0].clone())));
    let loads_badly = |node: &Expr| matches!(node, Expr::Load(ty, place) if !is_readable(place, *ty, proc));
    conditions.retain(|condition| !condition.any(loads_badly) && !may_divide_badly(condition));
    // A branch that must stay may change the condition of another.
    while !conditions.is_empty() {
        let (mut steady, candidates) = (whole.to_vec(), conditions.len());
        walk_mut(&mut steady, &mut |stmt| {
            if turns_itself_off(stmt)
                && let StmtKind::If { condition, then, .. } = &mut stmt.kind
                && conditions.contains(condition)
            {
                *condition = false.into();
                then.clear();
            }
        });
        let time = log.record_all(&steady, proc);
        conditions.retain(|condition| !log.changed_since(condition, time, proc));
        if conditions.len() == candidates {
            return Some((
                conditions.into_iter().fold(false.into(), |any: Expr, one| any | one),
                proc.duplicate(&steady),
            ));
        }
    }
    None
}

fn split(mut early: Loop, unsettled: Expr, mut steady: Block, stmt: &Stmt, proc: &mut Proc) -> Block {
    let ([count, done], settled) = ([(); 2].map(|()| proc.temp(Scalar::I64)), proc.new_label());
    let counted = std::mem::replace(&mut early.count, count.into()).binary(Op::Max, 0);
    let leave = [StmtKind::Assign(done, early.index.into()), StmtKind::Goto(settled)].map(|kind| kind.at(stmt.span));
    early.body.insert(0, when(!unsettled.clone(), leave.into(), stmt.span));
    early.kind = LoopKind::Generated;
    if let StmtKind::Loop(rest) = &mut steady[0].kind {
        restrict(rest, &done.into(), Expr::from(count) - done);
    }
    // Where the values on entry decide this test, the early loop disappears and the arrays keep their known shapes.
    let early = [StmtKind::Assign(done, count.into()), StmtKind::Loop(early), StmtKind::Label(settled)];
    let start = [StmtKind::Assign(count, counted), StmtKind::Assign(done, 0.into())].map(|kind| kind.at(stmt.span));
    let early = when(unsettled, early.map(|kind| kind.at(stmt.span)).into(), stmt.span);
    start.into_iter().chain([early]).chain(steady).collect()
}
