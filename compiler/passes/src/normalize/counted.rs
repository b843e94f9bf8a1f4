//! Turns a `Repeat` that steps a counter towards a fixed bound into a counted `Loop`.

use super::induction::step_of;
use super::jumps::{as_goto, is_skipped};
use super::tree::{assigned_vars, defined_labels, edit_body, is_steady, rewrite_upwards};
use farro_analysis::jumps::IrregularLabels;
use farro_ir::high::{Expr, Loop, LoopKind, Proc, Stmt, StmtKind, Var, walk};
use farro_ir::{Cond, Op, Scalar};

pub const COUNTED: crate::Pass<Proc> = super::pass("counted", |proc, _, _| run(proc));

fn run(proc: &mut Proc) -> bool {
    let irregular = IrregularLabels::of(&proc.body);
    let mut changed = false;
    edit_body(proc, |proc, body| {
        rewrite_upwards(body, &mut |mut stmt, out| {
            let StmtKind::Repeat(body) = &mut stmt.kind else { return out.push(stmt) };
            let places = [0, body.len().saturating_sub(1), 1];
            let found = places.into_iter().find_map(|test| Some((test, trip_count(body, test)?)));
            let Some((test, count)) = found.filter(|_| !irregular.any_in(body)) else {
                return out.push(stmt);
            };
            let last_step = (1..body.len() - 1).contains(&test).then(|| body[0].clone());
            let exit = std::mem::take(body.remove(test).blocks_mut()[0]);
            let counted = Loop::new(LoopKind::Counted, proc.temp(Scalar::I64), count, std::mem::take(body));
            out.push(StmtKind::Loop(counted).at(stmt.span));
            out.extend(last_step.into_iter().chain(exit));
            changed = true;
        });
    });
    changed
}

/// How often the rest of `body` runs, if the statement at `test` ends a counted loop. It must come first or last, or
/// follow nothing but the counter's step.
fn trip_count(body: &[Stmt], test: usize) -> Option<Expr> {
    let StmtKind::If { condition: Expr::Op(Op::Cmp(cond), _, sides), then, otherwise } = &body.get(test)?.kind else {
        return None;
    };
    let leaves = match &then[..] {
        [Stmt { kind: StmtKind::Return(_), .. }] => true,
        [jump] => !defined_labels(body).contains(&as_goto(jump)?),
        _ => false,
    };
    let varying = assigned_vars(body);
    // With 32 bits, the count cannot overflow.
    let (counter, goes_on, bound) = match &sides[..] {
        _ if !leaves || !otherwise.is_empty() || sides[0].ty() != Scalar::I32 => return None,
        [Expr::Var(counter), bound] if is_steady(bound, &varying) => (*counter, cond.negated(), bound),
        [bound, Expr::Var(counter)] if is_steady(bound, &varying) => (*counter, cond.negated().swapped(), bound),
        _ => return None,
    };
    let step = constant_step(body, counter)?;
    let is_last = test > 0 && test + 1 == body.len();
    let steps_first = test > 0 && !is_last;
    (!steps_first || body[0].assigned() == [counter]).then_some(())?;
    let start = Expr::from(counter).convert(Scalar::I64) + if steps_first { step } else { 0 };
    let bound = bound.clone().convert(Scalar::I64);
    let distance = match goes_on {
        Cond::Lt | Cond::Le if step > 0 => bound - start,
        Cond::Gt | Cond::Ge if step < 0 => start - bound,
        _ => return None,
    };
    let count = (distance + (step.abs() - i64::from(matches!(goes_on, Cond::Lt | Cond::Gt)))) / step.abs();
    Some(if is_last { count.binary(Op::Max, 1) } else { count })
}

/// What each pass through `body` adds to `counter`.
fn constant_step(body: &[Stmt], counter: Var) -> Option<i64> {
    let mut assignments = 0;
    walk(body, &mut |stmt| assignments += usize::from(stmt.assigned().contains(&counter)));
    let at = body.iter().position(|stmt| stmt.assigned() == [counter])?;
    step_of(&body[at]).filter(|_| assignments == 1 && !is_skipped(body, at))?.1.as_int()
}
