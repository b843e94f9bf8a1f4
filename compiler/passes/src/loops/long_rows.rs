//! Gives the sum over a long row of a sparse matrix several parts, so that an addition need not wait for the one before.
//!
//! Short rows keep their one sum: the processor overlaps those with each other.

use super::{Writer, as_loop, has_inner_loop, loops_on_lanes, restrict, substitute};
use crate::normalize::tree::{any_stmt, assigned_vars, edit_body, size};
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_analysis::cost::has_listed_count;
use farro_analysis::reductions;
use farro_ir::high::{Block, Expr, Loop, Proc, Stmt, StmtKind, Var, walk_mut};
use farro_ir::{Cond, Const, Op};
use farro_source::{Remark, Verdict};
use itertools::Itertools;
use rustc_hash::FxHashSet;

const PARTS: i64 = 4;
const SHORTEST_ROW: i64 = 32;
/// A larger body takes longer than an addition does.
const LARGEST_BODY: usize = 40;

pub const PASS: Pass<Proc> =
    Pass { name: "long_rows", needs: &[], invalidates: &[HighAnalysis::Liveness], after: &[], run };

fn run(proc: &mut Proc, _: &HighFacts, context: &mut Context) -> bool {
    let on_lanes = loops_on_lanes(&proc.body);
    !context.settings.strict_arithmetic && edit_body(proc, |proc, body| in_block(body, &on_lanes, proc, context))
}

fn in_block(block: &mut Block, on_lanes: &FxHashSet<Var>, proc: &mut Proc, context: &mut Context) -> bool {
    let mut changed = false;
    for at in (0..block.len()).rev() {
        let span = block[at].span;
        let row = as_loop(&block[at]).filter(|lp| !on_lanes.contains(&lp.index) && has_listed_count(lp, block));
        let row = row.filter(|_| !context.settings.plan.forbids(span, Verdict::Unrolled));
        let Some((lp, sum)) = row.and_then(|lp| Some((lp.clone(), only_sum(lp)?))) else {
            let inside = block[at].blocks_mut().into_iter();
            inside.for_each(|inner| changed |= in_block(inner, on_lanes, proc, context));
            continue;
        };
        let remark = Remark::new(span, Verdict::Unrolled, "a long row is summed in four parts");
        context.remarks.extend(lp.kind.is_reported().then_some(remark));
        let mut writer = Writer::new(proc, span);
        let count = writer.fix(lp.count.clone());
        let long = writer.nested(|writer| in_parts(&lp, sum, &count, writer));
        let short = StmtKind::Loop(Loop { count: count.clone(), ..lp }).at(span);
        writer.branch(count.compare(Cond::Lt, SHORTEST_ROW), vec![short], long);
        block.splice(at..=at, writer.block);
        changed = true;
    }
    changed
}

/// The one sum of reals in a small loop that has no branches.
fn only_sum(lp: &Loop) -> Option<Var> {
    let is_plain = |stmt: &Stmt| matches!(stmt.kind, StmtKind::Assign(..) | StmtKind::Store(..));
    let is_fit = !has_inner_loop(lp) && !any_stmt(&lp.body, &|stmt| !is_plain(stmt)) && size(&lp.body) <= LARGEST_BODY;
    let is_sum = |var: &Var| var.ty.is_float() && reductions::of_variable(&lp.body, *var) == Some(Op::Add);
    is_fit.then(|| assigned_vars(&lp.body).into_iter().filter(is_sum).exactly_one().ok())?
}

fn in_parts(lp: &Loop, sum: Var, count: &Expr, writer: &mut Writer) {
    let nothing = -Expr::from(Const::number(sum.ty, 0));
    let parts = (0..PARTS).map(|part| if part == 0 { sum } else { writer.variable(nothing.clone()) }).collect_vec();
    let rounds = writer.fix(count.clone().binary(Op::ShrArithmetic, i64::from(PARTS.ilog2())));
    writer.repeat(rounds.clone(), |writer, round| {
        for (position, &part) in (0..).zip(&parts) {
            let mut body = lp.body.clone();
            substitute(&mut body, lp.index, &(round.clone() * PARTS + position as i64));
            walk_mut(&mut body, &mut |stmt| stmt.rename_vars(&mut |var| if var == sum { part } else { var }));
            writer.block.extend(body);
        }
    });
    parts[1..].iter().for_each(|&part| writer.assign(sum, Expr::from(sum) + part));
    let (mut rest, done) = (lp.clone(), rounds * PARTS);
    restrict(&mut rest, &done, count.clone() - done.clone());
    let rest = writer.proc.duplicate(&[StmtKind::Loop(rest).at(writer.span)]);
    writer.block.extend(rest);
}
