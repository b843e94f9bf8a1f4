//! Takes the math functions that do not wait for a recurrence out of its loop, so that they can run on lanes.
//!
//! The loop runs in strips. A first loop fills a table for each such call, and the recurrence reads the tables.

use super::{Writer, arithmetic, divide_up, has_inner_loop, reads, restrict, rewrite_all_loops};
use crate::normalize::tree::{any_stmt, assigned_vars, expr_size};
use crate::{Context, HighAnalysis, HighFacts, Pass, Settings};
use farro_analysis::effects::Effects;
use farro_analysis::jumps::IrregularLabels;
use farro_analysis::shapes::escaping_labels;
use farro_ir::MathFn;
use farro_ir::high::{Block, Expr, Loop, LoopKind, Proc, Ref, Stmt, StmtKind, Var};
use farro_ir::{Objects, Op};
use farro_source::{Remark, Verdict};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

const STRIP: i64 = 128;
/// The longest formula that stands in for a variable.
const LARGEST_FORMULA: usize = 120;

pub const PASS: Pass<Proc> =
    Pass { name: "precompute", needs: &[], invalidates: &[HighAnalysis::Liveness], after: &[], run };

fn run(proc: &mut Proc, _: &HighFacts, context: &mut Context) -> bool {
    let (irregular, on_lanes, mut changed) =
        (IrregularLabels::of(&proc.body), super::loops_on_lanes(&proc.body), false);
    rewrite_all_loops(proc, |mut lp, writer| {
        let is_fit = !on_lanes.contains(&lp.index) && !irregular.any_in(&lp.body) && is_plain(&lp, context.settings);
        let is_fit = is_fit && !context.settings.plan.forbids(writer.span, Verdict::Split);
        let calls = if is_fit { take_calls(&mut lp, context.settings, writer.proc) } else { IndexMap::new() };
        if calls.is_empty() {
            return writer.push(StmtKind::Loop(lp));
        }
        let reason = "its math functions are computed ahead on lanes";
        context.remarks.extend(lp.kind.is_reported().then(|| Remark::new(writer.span, Verdict::Split, reason)));
        write(lp, calls, writer);
        changed = true;
    });
    changed
}

/// Whether every iteration runs to its end, and there are enough of them.
fn is_plain(lp: &Loop, settings: &Settings) -> bool {
    let may_leave =
        |stmt: &Stmt| matches!(stmt.kind, StmtKind::Call(_) | StmtKind::Return(_) | StmtKind::Reserve { .. });
    !settings.float_traps
        && !has_inner_loop(lp)
        && lp.count.as_int().is_none_or(|count| count >= 8)
        && !any_stmt(&lp.body, &may_leave)
        && escaping_labels(&lp.body).is_empty()
}

/// Puts a variable in place of each largest expression that has a math function and follows from the index alone.
fn take_calls(lp: &mut Loop, settings: &Settings, proc: &mut Proc) -> IndexMap<Expr, Var> {
    let (changing, effects) = (assigned_vars(&lp.body), Effects::of_block(&lp.body, &proc.objects));
    let (mut formulas, mut calls) = (FxHashMap::<Var, Expr>::default(), IndexMap::new());
    for stmt in lp.body.iter_mut().take_while(|stmt| escaping_labels(std::slice::from_ref(stmt)).is_empty()) {
        let formula = |expr: &Expr, objects: &Objects| {
            let mut formula = expr.clone();
            formula.walk_mut(&mut |node| {
                if let Expr::Var(var) = node {
                    *node = formulas.get(var).cloned().unwrap_or(Expr::Var(*var));
                }
            });
            let is_unfit = |node: &Expr| match node {
                Expr::Var(var) => changing.contains(var),
                Expr::Load(_, place) => effects.may_write(place.object, objects) || objects[place.object].volatile,
                Expr::Op(Op::Math(function), ty, _) => !arithmetic::has_vector_math(*function, *ty, settings),
                _ => false,
            };
            (!formula.any(|node| is_unfit(node) || node.ty().bytes() > 8) && expr_size(&formula) <= LARGEST_FORMULA)
                .then_some(formula)
        };
        let is_call = |node: &Expr| matches!(node, Expr::Op(Op::Math(_) | Op::OwnMath(MathFn::Tanh), ..));
        let mut pending: Vec<&mut Expr> = stmt.exprs_mut().into_vec();
        while let Some(expr) = pending.pop() {
            if !expr.any(is_call) {
                continue;
            }
            match formula(expr, &proc.objects).filter(|formula| formula.ty().is_float() && reads(formula, lp.index)) {
                Some(formula) => *expr = (*calls.entry(formula).or_insert_with(|| proc.temp(expr.ty()))).into(),
                None => pending.extend(if let Expr::Op(_, _, args) = expr { &mut args[..] } else { &mut [] }),
            }
        }
        let is_taken = |node: &Expr| calls.values().any(|&var| *node == var.into());
        let known = match &stmt.kind {
            StmtKind::Assign(var, value) if !value.any(is_taken) => formula(value, &proc.objects).map(|it| (*var, it)),
            _ => None,
        };
        assigned_vars(std::slice::from_ref(stmt)).iter().for_each(|var| _ = formulas.remove(var));
        formulas.extend(known);
    }
    calls
}

fn write(mut lp: Loop, calls: IndexMap<Expr, Var>, writer: &mut Writer) {
    let count = writer.fix(lp.count.take());
    writer.repeat(divide_up(count.clone(), STRIP.into()), |writer, strip| {
        let first = writer.fix(strip * STRIP);
        let length = writer.fix((count - first.clone()).binary(Op::Min, STRIP));
        let (mut fills, mut loads) = (Block::new(), Block::new());
        for (mut call, var) in calls {
            call.walk_mut(&mut |node| {
                if let Expr::Op(op @ Op::Math(_), ..) = node
                    && let Op::Math(function) = *op
                {
                    *op = Op::OwnMath(function);
                }
            });
            let table = writer.proc.new_local(Some((STRIP * var.ty.bytes()) as u64));
            let element = Ref::start(table).at(Expr::from(lp.index) - first.clone(), var.ty.bytes().into());
            fills.push(StmtKind::Store(element.clone(), call).at(writer.span));
            loads.push(StmtKind::Assign(var, element.load(var.ty)).at(writer.span));
        }
        let mut ahead =
            Loop { lanes: Some(Box::default()), ..Loop::new(LoopKind::Generated, lp.index, 0.into(), fills) };
        lp.body.splice(0..0, loads);
        for part in [&mut ahead, &mut lp] {
            restrict(part, &first, length.clone());
            super::tidy_subscripts(&mut part.body);
        }
        let ahead = writer.proc.duplicate(&[StmtKind::Loop(ahead).at(writer.span)]);
        writer.block.extend(ahead);
        writer.push(StmtKind::Loop(lp));
    });
}
