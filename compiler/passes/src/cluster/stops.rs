//! Moves the branches that complain and stop out of a loop, so that the ranks can share it.
//!
//! An iteration that comes to such a branch notes what the branch needs, and goes no further. After the loop all ranks
//! take the branch of the earliest. No other iteration has touched what it reads.

use crate::loops::{Writer, has_inner_loop, rewrite_all_loops, substitute};
use crate::normalize::tree::{any_stmt, assigned_vars, defined_labels, is_call, zero};
use crate::vector::stops::may_crash;
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_abi::dist::FAR;
use farro_analysis::parallel;
use farro_analysis::region::Region;
use farro_analysis::shapes::escaping_labels;
use farro_analysis::surroundings::Frame;
use farro_ir::high::{Block, Expr, Loop, Proc, Stmt, StmtKind, Var, stops, walk, walk_mut};
use farro_ir::{Cond, Op};
use rustc_hash::FxHashSet;

/// Each costs the loop a few variables.
const MOST_BRANCHES: usize = 6;

pub const PASS: Pass<Proc> = Pass {
    name: "late_stops",
    needs: &[HighAnalysis::Liveness],
    invalidates: &[HighAnalysis::Liveness],
    after: &[],
    run,
};

fn run(proc: &mut Proc, facts: &HighFacts, context: &mut Context) -> bool {
    let (frame, mut chosen) =
        (Frame::of(proc, facts.liveness(), !context.settings.strict_arithmetic), FxHashSet::default());
    choose(&proc.body, proc, &frame, &mut chosen);
    rewrite_all_loops(proc, |lp, writer| match chosen.contains(&lp.index) {
        true => write(lp, writer),
        false => writer.push(StmtKind::Loop(lp)),
    });
    !chosen.is_empty()
}

fn for_each_branch(block: &mut [Stmt], mut visit: impl FnMut(&mut Block)) {
    walk_mut(block, &mut |stmt| {
        if let StmtKind::If { then, otherwise, .. } = &mut stmt.kind {
            [then, otherwise].into_iter().filter(|branch| stops(branch)).for_each(&mut visit);
        }
    });
}

fn choose(block: &[Stmt], proc: &Proc, frame: &Frame, chosen: &mut FxHashSet<Var>) {
    for stmt in block {
        match &stmt.kind {
            StmtKind::Loop(lp) if is_fit(stmt, lp, proc, frame) => _ = chosen.insert(lp.index),
            _ => stmt.blocks().into_iter().for_each(|inner| choose(inner, proc, frame, chosen)),
        }
    }
}

fn is_fit(stmt: &Stmt, lp: &Loop, proc: &Proc, frame: &Frame) -> bool {
    let alone = std::slice::from_ref(stmt);
    if !has_inner_loop(lp) || !any_stmt(alone, &|it| it.kind == StmtKind::Unreachable) || frame.irregular.any_in(alone)
    {
        return false;
    }
    let (mut rest, mut branches) = (lp.clone(), Vec::new());
    for_each_branch(&mut rest.body, |branch| branches.push(std::mem::take(branch)));
    let is_unfit = |it: &Stmt| is_call(it) || matches!(it.kind, StmtKind::Unreachable | StmtKind::Reserve { .. });
    let is_alone = |branch: &Block| escaping_labels(branch).is_empty() && defined_labels(branch).is_empty();
    let is_plain = |it: parallel::Parallel| {
        it.independence.is_true() && it.lockstep.is_none() && it.doubtful.is_empty() && it.scratch.is_empty()
    };
    branches.len() <= MOST_BRANCHES
        && branches.iter().all(is_alone)
        && !any_stmt(&rest.body, &is_unfit)
        && !may_crash(rest, &proc.objects)
        && parallel::analyze_for_threads(&Region::of(alone, &proc.objects), lp, &frame.around(lp, true))
            .is_ok_and(is_plain)
}

fn write(mut lp: Loop, writer: &mut Writer) {
    let (next, index, mut changing) = (writer.proc.new_label(), lp.index, assigned_vars(&lp.body));
    changing.insert(index);
    walk(&lp.body, &mut |stmt| changing.extend(crate::loops::as_loop(stmt).map(|inner| inner.index)));
    let mut late: Vec<(Var, Block)> = Vec::new();
    for_each_branch(&mut lp.body, |branch| {
        let mut own = std::mem::take(branch);
        let (first, inputs) = (writer.variable(FAR.into()), Region::of(&own, &writer.proc.objects).inputs);
        let keep = |&var: &Var| {
            let copy = writer.proc.temp(var.ty);
            writer.block.push(zero(copy, writer.span));
            (var, copy)
        };
        let kept: Vec<(Var, Var)> = inputs.iter().filter(|var| changing.contains(var)).map(keep).collect();
        *branch = writer.nested(|writer| {
            writer.when(Expr::from(index).compare(Cond::Lt, first), |writer| {
                writer.assign(first, index.into());
                kept.iter().for_each(|&(var, copy)| writer.assign(copy, var.into()));
            });
            writer.push(StmtKind::Goto(next));
        });
        let assigned = assigned_vars(&own);
        for (var, copy) in kept {
            match assigned.contains(&var) {
                true => own.insert(0, StmtKind::Assign(var, copy.into()).at(writer.span)),
                false => substitute(&mut own, var, &copy.into()),
            }
        }
        late.push((first, own));
    });
    lp.body.push(StmtKind::Label(next).at(writer.span));
    writer.push(StmtKind::Loop(lp));
    let earliest = writer.fix(late.iter().fold(Expr::from(FAR - 1), |least, (first, _)| least.binary(Op::Min, *first)));
    for (first, branch) in late {
        writer.when(Expr::from(first).compare(Cond::Eq, earliest.clone()), |writer| writer.block.extend(branch));
    }
}
