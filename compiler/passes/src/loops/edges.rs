//! Peels the few iterations at each end of a loop that its tests of the index single out, as those of boundary
//! conditions and shifts do. In the iterations between, the tests are gone and neighbouring loads can be shared.

use super::{Writer, has_assertions, has_inner_loop, reads, restrict, rewrite_all_loops, substitute, tidy_subscripts};
use crate::normalize::tree::{any_stmt, assigned_vars, is_steady, size, walk_exprs};
use crate::{Context, HighAnalysis, Pass};
use farro_analysis::poly::Poly;
use farro_analysis::region::cannot_trap;
use farro_ir::high::{Block, Expr, Loop, LoopKind, Proc, Stmt, StmtKind, Var, walk_mut};
use farro_ir::{Cond, Objects, Op};
use farro_source::{Remark, Verdict};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

/// The most iterations at one end, and the most that all their copies may come to.
const WIDEST_EDGE: i64 = 3;
const LARGEST_COPIES: usize = 2400;
/// A test among more operations than this costs lanes less than the scalar edges would.
const OPERATIONS_A_TEST: usize = 100;
const FEWEST_ITERATIONS: i64 = 24;

/// For loops with subscripts that wrap round or stop at the edge, which could not have lanes otherwise.
pub const SUBSCRIPTS: Pass<Proc> = Pass {
    name: "subscript_edges",
    needs: &[],
    invalidates: &[HighAnalysis::Liveness],
    after: &["selects"],
    run: |proc, _, context| run(proc, |lp| !has_assertions(lp) && crooked_subscripts(lp) > 0, context),
};

/// For loops that have their lanes. Peeling those any sooner would only hide their work from the loops round them.
pub const ON_LANES: Pass<Proc> = Pass {
    name: "lane_edges",
    after: &[],
    run: |proc, _, context| run(proc, |lp| lp.lanes.as_ref().is_some_and(|it| it.partials.picks.is_empty()), context),
    ..SUBSCRIPTS
};

fn run(proc: &mut Proc, is_wanted: fn(&Loop) -> bool, context: &mut Context) -> bool {
    let mut changed = false;
    rewrite_all_loops(proc, |lp, writer| {
        let is_foreign =
            |stmt: &Stmt| !matches!(stmt.kind, StmtKind::Assign(..) | StmtKind::Store(..) | StmtKind::If { .. });
        let is_fit = !has_inner_loop(&lp)
            && !any_stmt(&lp.body, &is_foreign)
            && lp.count.as_int().is_none_or(|count| count >= FEWEST_ITERATIONS)
            && !context.settings.plan.forbids(writer.span, Verdict::Split);
        let Some((middle, body)) = (is_fit && is_wanted(&lp)).then(|| middle_of(&lp, &writer.proc.objects)).flatten()
        else {
            return writer.push(StmtKind::Loop(lp));
        };
        let reason = "the iterations at its ends, which its tests of the index single out, run on their own";
        context.remarks.extend(lp.kind.is_reported().then(|| Remark::new(writer.span, Verdict::Split, reason)));
        peel(lp, middle, body, writer);
        changed = true;
    });
    changed
}

/// How many subscripts are neither affine in the index nor taken from memory.
fn crooked_subscripts(lp: &Loop) -> usize {
    let is_choice = |node: &Expr| {
        matches!(node, Expr::Op(Op::Select | Op::Rem | Op::Min | Op::Max, ty, _) if ty.is_int())
            && reads(node, lp.index)
    };
    let (mut chosen, mut body, mut count) = (FxHashSet::default(), lp.body.clone(), 0);
    walk_mut(&mut body, &mut |stmt| {
        let is_chosen = |node: &Expr| is_choice(node) || matches!(node, Expr::Var(var) if chosen.contains(var));
        stmt.for_each_ref_mut(&mut |place| count += place.dims.iter().filter(|dim| dim.index.any(is_chosen)).count());
        if let StmtKind::Assign(var, value) = &stmt.kind
            && var.ty.is_int()
            && (value.any(is_chosen) || matches!(value, Expr::Op(Op::Select, ..)) && reads(value, *var))
        {
            chosen.insert(*var);
        }
    });
    count
}

/// The iterations for which every test goes the usual way.
#[derive(Default)]
struct Middle {
    before: i64,
    after: i64,
    /// The running program must find that none of these is negative.
    margins: Vec<Poly>,
}

struct Decider<'a> {
    lp: &'a Loop,
    objects: &'a Objects,
    changing: FxHashSet<Var>,
    /// Where the loop starts, if it is a thread's or a rank's piece of an array statement, and else zero.
    first: Poly,
    middle: Middle,
    /// The divisors of remainders that are gone, which are positive.
    periods: Vec<Poly>,
    tests: usize,
}

/// The middle of `lp` and the body that it needs there, if that is worth having.
fn middle_of(lp: &Loop, objects: &Objects) -> Option<(Middle, Block)> {
    let changing = assigned_vars(&lp.body);
    let (first, middle, periods, tests) = Default::default();
    let mut decider = Decider { lp, objects, changing, first, middle, periods, tests };
    decider.first = decider.start_of_piece().unwrap_or_default();
    let body = decider.block(lp.body.clone(), &mut FxHashMap::default());
    let (Decider { middle, tests, first, .. }, whole) = (decider, size(&lp.body));
    let pays = match lp.lanes {
        // The offsets of a piece swell every subscript, but cost nothing.
        Some(_) => whole <= tests * OPERATIONS_A_TEST * if first.terms().is_empty() { 1 } else { 2 },
        None => middle.margins.is_empty() && crooked_subscripts(&Loop { body: body.clone(), ..lp.clone() }) == 0,
    };
    let mut has_math = false;
    walk_exprs(&lp.body, &mut |node| has_math |= matches!(node, Expr::Op(Op::OwnMath(_), ..)));
    (pays && !has_math && whole * (middle.before + middle.after) as usize <= LARGEST_COPIES).then_some((middle, body))
}

impl Decider<'_> {
    fn start_of_piece(&self) -> Option<Poly> {
        let is_piece = self.lp.kind == LoopKind::Array
            && self.lp.lanes.is_some()
            && matches!(self.lp.count, Expr::Var(_) | Expr::Op(Op::Min, ..));
        let (step, first) = self.lp.body.iter().filter(|_| is_piece).find_map(|stmt| match &stmt.kind {
            StmtKind::Store(place, _) => self.line(&place.dims.first()?.index),
            _ => None,
        })?;
        (step == 1 && matches!(first.to_expr(), Expr::Var(_))).then_some(first)
    }

    /// `formulas` has the variables that are known in terms of the index and of what holds throughout.
    fn block(&mut self, block: Block, formulas: &mut FxHashMap<Var, Expr>) -> Block {
        let mut decided = Block::new();
        for mut stmt in block {
            stmt.exprs_mut().into_iter().for_each(|expr| expr.walk_mut(&mut |node| self.node(node, formulas)));
            let assigned = assigned_vars(std::slice::from_ref(&stmt));
            if let StmtKind::If { condition, then, otherwise } = &mut stmt.kind
                && let Some(holds) = condition.as_bool()
            {
                decided.extend(self.block(std::mem::take(if holds { then } else { otherwise }), formulas));
                continue;
            }
            stmt.blocks_mut().into_iter().for_each(|arm| *arm = self.block(std::mem::take(arm), &mut formulas.clone()));
            formulas.retain(|var, _| !assigned.contains(var));
            if let StmtKind::Assign(var, value) = &stmt.kind
                && (value.as_bool().is_some() || var.ty.is_int() && self.line(value).is_some())
            {
                formulas.insert(*var, value.clone());
            }
            decided.push(stmt);
        }
        decided
    }

    fn node(&mut self, node: &mut Expr, formulas: &FxHashMap<Var, Expr>) {
        match node {
            Expr::Var(var) => *node = formulas.get(var).cloned().unwrap_or(Expr::Var(*var)),
            Expr::Op(op, ty, args) => {
                let is_on_integers = args.len() == 2 && args[0].ty().is_int() && args[0].ty().bytes() <= 8;
                let decided = is_on_integers.then(|| self.decide(*op, &args[0], &args[1])).flatten();
                self.tests += usize::from(decided.is_some());
                *node = decided.unwrap_or_else(|| Expr::op(*op, *ty, std::mem::take(args)));
            }
            _ => {}
        }
    }

    /// What `op` comes to in the middle, which may shrink for that.
    fn decide(&mut self, op: Op, left: &Expr, right: &Expr) -> Option<Expr> {
        match op {
            Op::Cmp(Cond::Ult | Cond::Ule | Cond::Ugt | Cond::Uge) => None,
            Op::Cmp(cond) if right.as_int() == Some(0) && self.periods.contains(&Poly::of(left)) => {
                Some(Expr::from(1).compare(cond, 0))
            }
            Op::Cmp(cond) => {
                let holds = |sign: i64| Expr::from(sign).compare(cond, 0);
                Some(holds(self.sign(&(left.clone() - right.clone()), |sign| holds(sign) == holds(0))?))
            }
            Op::Min | Op::Max => {
                let is_left_larger = self.sign(&(left.clone() - right.clone()), |_| true)? > 0;
                Some(if is_left_larger == (op == Op::Max) { left } else { right }.clone())
            }
            Op::Rem => {
                let is_near_start =
                    |it: &Expr| self.line(it).is_some_and(|(step, at)| step == 1 && at.terms().is_empty());
                let reduced = [left.clone(), left.clone() - right.clone()].into_iter().find(is_near_start)?;
                (self.sign(&(reduced.clone() - right.clone()), |_| false)? < 0).then_some(())?;
                (self.sign(&reduced, |_| true)? > 0).then_some(())?;
                self.periods.push(Poly::of(right));
                Some(reduced)
            }
            _ => None,
        }
    }

    /// `(step, start)`, where `expr` is affine in the index.
    fn line(&self, expr: &Expr) -> Option<(i64, Poly)> {
        let is_known = expr.ty().bytes() <= 8 && is_steady(expr, &self.changing) && cannot_trap(expr, self.objects);
        let (step, start) = is_known.then(|| Poly::of(expr))?.linear_in(self.lp.index)?;
        Some((step.as_constant()?, start))
    }

    /// The sign of `difference` in the middle, if it passes zero near an end. `may_be_zero` says whether zero is as good.
    fn sign(&mut self, difference: &Expr, may_be_zero: impl Fn(i64) -> bool) -> Option<i64> {
        let (step, start) = self.line(difference).filter(|(step, _)| step.abs() == 1)?;
        let zero_at = -start * step;
        let in_piece = (&zero_at + &self.first).as_constant().filter(|_| zero_at.as_constant().is_none());
        if let Some(before) = zero_at.as_constant().or(in_piece).map(|at| at + i64::from(!may_be_zero(step)))
            && before <= WIDEST_EDGE
        {
            self.middle.margins.extend(in_piece.map(|_| self.first.clone()));
            self.middle.before = self.middle.before.max(before);
            return Some(step);
        }
        let (end, count) = (zero_at + i64::from(may_be_zero(-step)), Poly::of(&self.lp.count));
        // Inside the loop its count is positive, and a clamp can only move the end further off.
        let most = if count.terms().len() == 1 && count.constant() <= 0 { unclamped(&count) } else { count.clone() };
        let proven = [&count - &end, most - unclamped(&end)].iter().find_map(Poly::as_constant);
        let is_extent = |it: &Poly| matches!(it.terms(), [(_, 1)]) && unclamped(it) != *it;
        // The operands of an array statement have one extent, though each has its own bounds.
        let expected =
            (self.lp.kind == LoopKind::Array && is_extent(&(&end + &self.first))).then(|| -end.constant() as i64);
        let after = proven.or(expected).filter(|&after| after <= WIDEST_EDGE)?.max(0);
        self.middle.margins.extend(proven.is_none().then(|| end - count + after));
        self.middle.after = self.middle.after.max(after);
        Some(-step)
    }
}

/// `poly` with `n` for each `max(n, 0)` that it adds.
fn unclamped(poly: &Poly) -> Poly {
    poly.terms().iter().fold(poly.clone(), |poly, (monomial, factor)| match &monomial[..] {
        [atom]
            if *factor > 0
                && let Expr::Op(Op::Max, _, args) = &**atom
                && args[1].as_int() == Some(0) =>
        {
            let factor = *factor as i64;
            poly + (Poly::of(&args[0]) - Poly::atom(Expr::clone(atom))) * factor
        }
        _ => poly,
    })
}

fn peel(lp: Loop, Middle { before, after, margins }: Middle, body: Block, writer: &mut Writer) {
    // Other passes see more in a formula than in a variable.
    let is_fixed = is_steady(&lp.count, &assigned_vars(&lp.body));
    let count = if is_fixed { lp.count.clone() } else { writer.fix(lp.count.clone()) };
    let run_alone = |index: Expr, runs: Expr, writer: &mut Writer| {
        let mut copy = lp.body.clone();
        substitute(&mut copy, lp.index, &index);
        writer.branch(runs, copy, Block::new());
    };
    let peeled = writer.nested(|writer| {
        (0..before).for_each(|index| run_alone(index.into(), count.clone().compare(Cond::Gt, index), writer));
        let mut middle = Loop { body, ..lp.clone() };
        restrict(&mut middle, &before.into(), count.clone() - (before + after));
        tidy_subscripts(&mut middle.body);
        writer.push(StmtKind::Loop(middle));
        for back in (1..=after).rev() {
            run_alone(count.clone() - back, count.clone().compare(Cond::Ge, before + back), writer);
        }
    });
    let fits = margins.iter().unique().fold(true.into(), |all: Expr, it| all & it.to_expr().compare(Cond::Ge, 0));
    let plain = StmtKind::Loop(Loop { count, lanes: None, kind: LoopKind::Generated, ..lp }).at(writer.span);
    let plain = writer.proc.duplicate(&[plain]);
    writer.branch(fits, peeled, plain);
}
