//! Takes reallocation on assignment out of a loop that keeps assigning arrays of one shape.
//!
//! The loop runs as written only until no assignment would reallocate. A version without the tests does the rest, so
//! the arrays have fixed addresses there.

use super::hoist::may_divide_badly;
use super::places::is_readable;
use super::tree::{any_stmt, edit_body, size, when};
use super::work_space::call_of;
use super::writes::WriteLog;
use crate::loops::restrict;
use farro_abi::memory;
use farro_analysis::jumps::IrregularLabels;
use farro_ir::high::{Block, Expr, Loop, LoopKind, Proc, Stmt, StmtKind, walk_mut};
use farro_ir::{Op, Scalar};

pub const STEADY_SHAPES: crate::Pass<Proc> = super::pass("steady_shapes", |proc, _, _| run(proc));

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
        let is_candidate =
            matches!(stmt.kind, StmtKind::Loop(_)) && any_stmt(whole, &reallocates) && !irregular.any_in(whole);
        if let Some((reallocation, steady)) = is_candidate.then(|| without_reallocation(whole, log, proc)).flatten()
            && let StmtKind::Loop(lp) = &stmt.kind
        {
            block.extend(split(lp.clone(), reallocation, steady, &stmt, proc));
            changed = true;
        } else {
            stmt.blocks_mut().into_iter().for_each(|inner| changed |= version(inner, irregular, log, proc));
            block.push(stmt);
        }
    }
    changed
}

fn reallocates(stmt: &Stmt) -> bool {
    let StmtKind::If { then, otherwise, .. } = &stmt.kind else { return false };
    let frees = |stmt: &Stmt| call_of(stmt, memory::free::ENTRY).is_some();
    otherwise.is_empty()
        && then.iter().any(|stmt| call_of(stmt, memory::allocate::ENTRY).is_some())
        && any_stmt(then, &frees)
}

/// The condition under which something is reallocated, and the loop as it runs while that is false.
fn without_reallocation(whole: &[Stmt], log: &mut WriteLog, proc: &mut Proc) -> Option<(Expr, Block)> {
    let (mut steady, mut any) = ((size(whole) <= LARGEST).then(|| proc.duplicate(whole))?, Expr::from(false));
    walk_mut(&mut steady, &mut |stmt| {
        if reallocates(stmt)
            && let StmtKind::If { condition, then, .. } = &mut stmt.kind
        {
            any = any.take() | condition.take();
            then.clear();
        }
    });
    let time = log.record_all(&steady, proc);
    let indices = super::tree::assigned_vars(whole);
    let is_unfit = |node: &Expr| match node {
        Expr::Load(ty, place) => !is_readable(place, *ty, proc),
        Expr::Var(var) => {
            indices.contains(var) && any_stmt(whole, &|it| matches!(&it.kind, StmtKind::Loop(lp) if lp.index == *var))
        }
        _ => false,
    };
    (!log.changed_since(&any, time, proc) && !any.any(is_unfit) && !may_divide_badly(&any)).then_some((any, steady))
}

fn split(mut early: Loop, reallocation: Expr, mut steady: Block, stmt: &Stmt, proc: &mut Proc) -> Block {
    let ([count, done], settled) = ([(); 2].map(|()| proc.temp(Scalar::I64)), proc.new_label());
    let counted = std::mem::replace(&mut early.count, count.into()).binary(Op::Max, 0);
    let leave = [StmtKind::Assign(done, early.index.into()), StmtKind::Goto(settled)].map(|kind| kind.at(stmt.span));
    early.body.insert(0, when(!reallocation, leave.into(), stmt.span));
    early.kind = LoopKind::Generated;
    if let StmtKind::Loop(rest) = &mut steady[0].kind {
        restrict(rest, &done.into(), Expr::from(count) - done);
    }
    let start = [
        StmtKind::Assign(count, counted),
        StmtKind::Assign(done, count.into()),
        StmtKind::Loop(early),
        StmtKind::Label(settled),
    ];
    start.into_iter().map(|kind| kind.at(stmt.span)).chain(steady).collect()
}
