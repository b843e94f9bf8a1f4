//! Joins neighbouring loops of one count, so that what the first computes is still in registers for the second.
//!
//! Only loops that meet in the same iteration are joined, and only where both are parallel or neither has a loop inside
//! to keep. So fusion never costs a loop its threads or lanes.

use super::{as_loop, has_assertions, has_inner_loop, substitute};
use crate::normalize::tree::{edit_body, size};
use crate::plan::refusal_by_dependence;
use crate::{Context, HighAnalysis, Pass};
use farro_analysis::cost::has_listed_count;
use farro_analysis::jumps::IrregularLabels;
use farro_analysis::parallel::{self, Unconstrained};
use farro_analysis::poly::Poly;
use farro_analysis::region::Region;
use farro_ir::Objects;
use farro_ir::high::{Block, Expr, Loop, LoopKind, Proc, Stmt, StmtKind, Var};
use farro_source::{Remark, Verdict};

/// Beyond this many operations a loop runs out of registers.
const LARGEST_FUSED_BODY: usize = 600;
const BRIEF_BODY: usize = 16;

pub const PASS: Pass<Proc> = Pass {
    name: "fuse",
    needs: &[],
    invalidates: &[HighAnalysis::Liveness],
    after: &[],
    run: |proc, _, context| run(proc, |_| true, context),
};

/// Joins only array statements of one dimension, which hides no product or factorization, and may well reveal one.
pub const LINES: Pass<Proc> = Pass {
    name: "fuse_lines",
    run: |proc, _, context| run(proc, |lp| lp.kind == LoopKind::Array && !has_inner_loop(lp), context),
    ..PASS
};

fn run(proc: &mut Proc, is_wanted: fn(&Loop) -> bool, context: &mut Context) -> bool {
    let remarks = context.remarks.len();
    edit_body(proc, |proc, body| {
        let irregular = IrregularLabels::of(body);
        fuse_in(body, is_wanted, &irregular, &proc.objects, context);
    });
    context.remarks.len() > remarks
}

fn fuse_in(
    block: &mut Block,
    is_wanted: fn(&Loop) -> bool,
    irregular: &IrregularLabels,
    objects: &Objects,
    context: &mut Context,
) {
    let plan = context.settings.plan;
    for stmt in std::mem::take(block) {
        let is_assignment = |stmt: &Stmt| matches!(stmt.kind, StmtKind::Assign(..));
        let previous = block.iter().rposition(|stmt| !is_assignment(stmt));
        let is_forced = plan.forces(stmt.span, Verdict::Fused);
        let fused = previous.filter(|&at| {
            [&block[at], &stmt].into_iter().all(|it| as_loop(it).is_some_and(is_wanted))
                && !irregular.any_in(&block[at..])
                && !irregular.any_in(std::slice::from_ref(&stmt))
                && (is_forced || [block[at].span, stmt.span].iter().all(|&it| !plan.rules_out(it, &[Verdict::Fused])))
                && may_fuse(&block[at], &block[at + 1..], &stmt, is_forced, objects)
        });
        let Some(at) = fused else {
            if is_forced && as_loop(&stmt).is_some_and(is_wanted) {
                context.remarks.push(refusal(previous.map(|at| &block[at]), &stmt, objects));
            }
            block.push(stmt);
            continue;
        };
        let is_late = stay_behind(&block[at], &block[at + 1..], objects);
        let between = block.split_off(at + 1).into_iter().zip(is_late);
        let (late, early): (Vec<_>, Vec<_>) = between.partition(|(_, is_late)| *is_late);
        let mut first = block.remove(at);
        let reason = format!("it runs as one loop with that on line {}", first.span.start.line);
        context.remarks.push(Remark::new(stmt.span, Verdict::Fused, reason));
        if let (StmtKind::Loop(first), StmtKind::Loop(mut second)) = (&mut first.kind, stmt.kind) {
            substitute(&mut second.body, second.index, &first.index.into());
            first.body.append(&mut second.body);
        }
        block.extend(
            early.into_iter().map(|(stmt, _)| stmt).chain([first]).chain(late.into_iter().map(|(stmt, _)| stmt)),
        );
    }
    for stmt in block {
        stmt.blocks_mut().into_iter().for_each(|inner| fuse_in(inner, is_wanted, irregular, objects, context));
    }
}

fn refusal(first: Option<&Stmt>, second: &Stmt, objects: &Objects) -> Remark {
    let reason = match (first, first.and_then(as_loop).zip(as_loop(second))) {
        (Some(first), Some((a, b))) if Poly::of(&a.count) == Poly::of(&b.count) => {
            let pair = [first.clone(), second.clone()];
            if let Some(accesses) = Region::of(&pair, objects).against_fusion(a.index, b.index) {
                return refusal_by_dependence(second.span, Verdict::Fused, accesses);
            }
            "it and the loop before it must both be parallel, and share no variable"
        }
        _ => "no loop with the same count stands just before it",
    };
    Remark::new(second.span, Verdict::Serial, reason).refusing(Verdict::Fused)
}

/// Whether `assignment` and `others` can change places.
fn may_pass(assignment: &Stmt, others: &[Stmt], objects: &Objects) -> bool {
    let region = Region::of(others, objects);
    let disturbed = |node: &Expr| match node {
        Expr::Var(var) => region.assigned.contains_key(var),
        Expr::Load(_, place) => region.effects.may_write(place.object, objects),
        _ => false,
    };
    let is_used = |var: &Var| region.inputs.contains(var) || region.assigned.contains_key(var);
    !assignment.exprs()[0].any(disturbed) && !assignment.assigned().iter().any(is_used)
}

/// For each of the assignments after `first`: whether it must stay after it.
fn stay_behind(first: &Stmt, assignments: &[Stmt], objects: &Objects) -> Vec<bool> {
    let mut ahead = vec![first.clone()];
    let stays = |assignment: &Stmt| {
        let stays = !may_pass(assignment, &ahead, objects);
        ahead.extend(stays.then(|| assignment.clone()));
        stays
    };
    assignments.iter().map(stays).collect()
}

/// `between` holds assignments, which fusion moves before `first` or after `second`.
fn may_fuse(first: &Stmt, between: &[Stmt], second: &Stmt, is_forced: bool, objects: &Objects) -> bool {
    let (Some(a), Some(b)) = (as_loop(first), as_loop(second)) else { return false };
    if Poly::of(&a.count) != Poly::of(&b.count)
        || has_assertions(a)
        || has_assertions(b)
        || !is_forced
            && (has_inner_loop(a) != has_inner_loop(b) && !rides_along(a, b)
                || size(&a.body) + size(&b.body) > LARGEST_FUSED_BODY)
    {
        return false;
    }
    let pair = [first.clone(), second.clone()];
    let both = Region::of(&pair, objects);
    let may_follow = |(stmt, is_late): (&Stmt, bool)| !is_late || may_pass(stmt, &pair[1..], objects);
    let touched_by = |statement: usize| both.accesses.iter().filter(move |access| access.statement == statement);
    let shares_an_array = touched_by(0).any(|a| touched_by(1).any(|b| a.object == b.object));
    (shares_an_array || is_forced)
        && between.iter().zip(stay_behind(first, between, objects)).all(may_follow)
        && both
            .scopes
            .iter()
            .filter(|scope| scope.parent == 0)
            .filter_map(|scope| scope.counted())
            .all(|(_, count)| both.is_invariant(count))
        && share_no_variable(&pair, &|_| false, objects)
        && assignments_keep_their_order(&pair, objects)
        && both.lag(a.index, b.index) == Some(0)
        && pair.iter().all(|stmt| is_plainly_parallel(stmt, objects))
}

/// Whether `second` is brief, and `first` goes through the rows of a sparse matrix. It then adds next to nothing to a row.
fn rides_along(first: &Loop, second: &Loop) -> bool {
    let is_row = |stmt: &Stmt| as_loop(stmt).is_some_and(|row| has_listed_count(row, &first.body));
    !has_inner_loop(second) && size(&second.body) <= BRIEF_BODY && first.body.iter().any(is_row)
}

/// Whether `stmt` is a loop whose iterations share no memory, with no need for a test or for copies.
pub(crate) fn is_plainly_parallel(stmt: &Stmt, objects: &Objects) -> bool {
    let region = Region::of(std::slice::from_ref(stmt), objects);
    let verdict = as_loop(stmt).and_then(|lp| parallel::analyze(&region, lp, &Unconstrained).ok());
    verdict.is_some_and(|it| {
        it.independence.is_true() && it.lockstep.is_none() && it.scratch.is_empty() && it.array_reductions.is_empty()
    })
}

/// Whether neither loop of `pair` reads what the other assigns, and they both assign no variable that `is_live`.
pub(super) fn share_no_variable(pair: &[Stmt; 2], is_live: &dyn Fn(Var) -> bool, objects: &Objects) -> bool {
    let [a, b] = pair.each_ref().map(|stmt| Region::of(std::slice::from_ref(stmt), objects));
    !a.assigned.keys().any(|var| b.inputs.contains(var) || (b.assigned.contains_key(var) && is_live(*var)))
        && !b.assigned.keys().any(|var| a.inputs.contains(var))
}

/// Whether each variable that both loops assign ends with the second's value, however they are interleaved.
fn assignments_keep_their_order(pair: &[Stmt; 2], objects: &Objects) -> bool {
    let [a, b] = pair.each_ref().map(|stmt| Region::of(std::slice::from_ref(stmt), objects));
    let always_assigns = |var: &Var| {
        let mut stmts = pair[1].blocks()[0]
            .iter()
            .take_while(|stmt| stmt.blocks().is_empty() && !matches!(stmt.kind, StmtKind::Goto(_)));
        stmts.any(|stmt| stmt.assigned().contains(var))
    };
    a.assigned.keys().filter(|var| b.assigned.contains_key(*var)).all(always_assigns)
}
