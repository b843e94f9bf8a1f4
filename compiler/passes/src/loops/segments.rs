//! Index-set splitting for subscripts that wrap round, as those of a periodic grid do.
//!
//! A subscript that chooses by a comparison on the index, or takes a remainder of it, is affine between a few break
//! points. The loop becomes a loop over such segments, with the comparisons and quotients fixed in each. The body is
//! not copied, however many break points there are.

use super::{Writer, has_inner_loop, reads, restrict, rewrite_loops};
use crate::normalize::tree::{assigned_vars, is_steady};
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_analysis::poly::Poly;
use farro_analysis::region::cannot_trap;
use farro_analysis::shapes::escaping_labels;
use farro_ir::high::{Block, Expr, Loop, Proc, Stmt, StmtKind, Var, walk_mut};
use farro_ir::{Cond, Op, Scalar};
use farro_source::{Remark, Span, Verdict};
use rustc_hash::{FxHashMap, FxHashSet};

/// The longest formula for a subscript that is looked into.
const LARGEST_FORMULA: usize = 200;
/// Shorter segments leave too little for lanes.
const SHORTEST_PERIOD: i64 = 32;

pub const PASS: Pass<Proc> =
    Pass { name: "segments", needs: &[], invalidates: &[HighAnalysis::Liveness], after: &["selects"], run };

fn run(proc: &mut Proc, _: &HighFacts, context: &mut Context) -> bool {
    let mut changed = false;
    rewrite_loops(proc, |lp, writer| {
        let is_fit = !has_inner_loop(&lp) && escaping_labels(&lp.body).is_empty() && has_choice(&lp.body);
        let is_fit = is_fit && !context.settings.plan.forbids(writer.span, Verdict::Split);
        match is_fit.then(|| split(&lp, writer.span, writer.proc)).flatten() {
            Some(segments) => {
                let reason = "it runs in segments, between the points where subscripts wrap round";
                context.remarks.extend(lp.kind.is_reported().then(|| Remark::new(writer.span, Verdict::Split, reason)));
                changed = true;
                writer.block.extend(segments);
            }
            None => writer.push(StmtKind::Loop(lp)),
        }
    });
    changed
}

fn has_choice(body: &[Stmt]) -> bool {
    let is_choice = |node: &Expr| matches!(node, Expr::Op(Op::Select | Op::Rem, ty, _) if ty.is_int());
    crate::normalize::tree::any_stmt(body, &|stmt| stmt.exprs().iter().any(|expr| expr.any(is_choice)))
}

struct Splitter<'a> {
    /// Writes the start of a segment.
    head: Writer<'a>,
    index: Var,
    /// The index of the segment's first iteration, and how many it has.
    first: Var,
    length: Var,
    changing: FxHashSet<Var>,
    fixed: FxHashMap<Expr, Expr>,
}

fn split(lp: &Loop, span: Span, proc: &mut Proc) -> Option<Block> {
    let [count, first, length] = [(); 3].map(|()| proc.temp(Scalar::I64));
    let mut changing = assigned_vars(&lp.body);
    changing.insert(lp.index);
    let head = Writer::new(proc, span);
    let mut splitter = Splitter { head, index: lp.index, first, length, changing, fixed: Default::default() };
    let mut lp = lp.clone();
    let mut formulas = FxHashMap::<Var, Expr>::default();
    let mut is_straight = true;
    for stmt in &mut lp.body {
        assigned_vars(&stmt.blocks().into_iter().flatten().cloned().collect::<Block>())
            .iter()
            .for_each(|var| _ = formulas.remove(var));
        if matches!(stmt.kind, StmtKind::Label(_)) {
            formulas.clear();
        }
        is_straight &= stmt.blocks().is_empty() && !matches!(stmt.kind, StmtKind::Goto(_));
        walk_mut(std::slice::from_mut(stmt), &mut |stmt| {
            stmt.for_each_ref_mut(&mut |place| {
                for dim in &mut place.dims {
                    dim.index =
                        splitter.as_affine(&expand(&dim.index, &formulas), is_straight).unwrap_or(dim.index.take());
                }
            });
        });
        let formula = match &stmt.kind {
            StmtKind::Assign(var, value) if !var.ty.is_float() => Some((*var, expand(value, &formulas))),
            _ => None,
        };
        stmt.assigned().iter().for_each(|var| _ = formulas.remove(var));
        formulas.extend(formula.filter(|(_, formula)| splitter.follows_from_index(formula)));
    }
    let Splitter { head: Writer { block: head, proc, .. }, fixed, .. } = splitter;
    (!fixed.is_empty()).then(|| {
        let (done, mut writer) = (proc.new_label(), Writer::new(proc, span));
        writer.assign(count, lp.count.take());
        writer.assign(first, 0.into());
        restrict(&mut lp, &first.into(), length.into());
        let segment = writer.nested(|writer| {
            writer.when(Expr::from(first).compare(Cond::Ge, count), |writer| writer.push(StmtKind::Goto(done)));
            writer.assign(length, Expr::from(count) - first);
            writer.block.extend(head);
            writer.push(StmtKind::Loop(lp));
            writer.assign(first, Expr::from(first) + length);
        });
        writer.block.push(StmtKind::Repeat(segment).at(Default::default()));
        writer.push(StmtKind::Label(done));
        writer.block
    })
}

fn expand(expr: &Expr, formulas: &FxHashMap<Var, Expr>) -> Expr {
    let mut expr = expr.clone();
    expr.walk_mut(&mut |node| {
        if let Expr::Var(var) = node
            && let Some(formula) = formulas.get(var)
        {
            *node = formula.clone();
        }
    });
    expr
}

impl Splitter<'_> {
    fn follows_from_index(&self, formula: &Expr) -> bool {
        let is_foreign = |node: &Expr| match node {
            Expr::Var(var) => *var != self.index && self.changing.contains(var),
            node => matches!(node, Expr::Load(..)),
        };
        crate::normalize::tree::expr_size(formula) <= LARGEST_FORMULA && !formula.any(is_foreign)
    }

    /// `subscript` as an affine function of the index within a segment, where it is one there but not overall.
    fn as_affine(&mut self, subscript: &Expr, always_runs: bool) -> Option<Expr> {
        if !self.follows_from_index(subscript) || Poly::of(subscript).linear_in(self.index).is_some() {
            return None;
        }
        let (length, fixed) = (self.head.block.len(), self.fixed.clone());
        let affine = self.piece(subscript).filter(|_| always_runs || cannot_trap(subscript, &self.head.proc.objects));
        if affine.is_none() {
            self.head.block.truncate(length);
            self.fixed = fixed;
        }
        affine.map(|poly| poly.to_expr())
    }

    /// The integer `expr` within a segment.
    fn piece(&mut self, expr: &Expr) -> Option<Poly> {
        let mut is_affine = true;
        let poly = Poly::of_leaves(expr, &mut |leaf| {
            let piece = if reads(leaf, self.index) { self.leaf(leaf) } else { Some(Poly::atom(leaf.clone())) };
            is_affine &= piece.is_some();
            piece.unwrap_or_default()
        });
        (is_affine && poly.linear_in(self.index).is_some()).then_some(poly)
    }

    /// `(step, value)`: how `expr` changes with the index, and what it is at the segment's start.
    fn line(&mut self, expr: &Expr) -> Option<(i64, Expr)> {
        let poly = self.piece(expr)?;
        let step = poly.linear_in(self.index)?.0.as_constant().filter(|step| step.abs() <= 1)?;
        Some((step, poly.substitute(&self.index.into(), &self.first.into()).to_expr()))
    }

    fn leaf(&mut self, expr: &Expr) -> Option<Poly> {
        let (step, start) = match expr {
            Expr::Var(_) => return Some(self.index.into()),
            Expr::Op(Op::Select, _, args) => {
                let ((step, if_true), (other_step, if_false)) = (self.line(&args[1])?, self.line(&args[2])?);
                let holds = self.decide(&args[0])?;
                if step != other_step {
                    // The arm that does not move, such as the `1` that `n + 1` wraps to, holds for one iteration.
                    let stands_still = if step == 0 { holds.clone() } else { !holds.clone() };
                    (step == 0 || other_step == 0).then(|| self.shorten(stands_still, 1.into()))?;
                }
                (if step == 0 { other_step } else { step }, holds.select(if_true, if_false))
            }
            Expr::Op(Op::Rem, _, args) if is_steady(&args[1], &self.changing) => {
                let period = Poly::of(&args[1]);
                period.as_constant().is_none_or(|period| period.abs() >= SHORTEST_PERIOD).then_some(())?;
                let (1, dividend) = self.line(&args[0])? else { return None };
                let (dividend, period) = (self.head.fix(dividend), self.head.fix(period.to_expr().unary(Op::Abs)));
                let remainder = self.head.fix(dividend.clone() % period.clone());
                let end = dividend.compare(Cond::Ge, 0).select(period, 1.into());
                self.shorten(true.into(), end - remainder.clone());
                (1, remainder)
            }
            _ => return None,
        };
        let offset = start - Expr::from(self.first) * step;
        let offset = self.fixed.entry(expr.clone()).or_insert_with(|| self.head.fix(offset));
        Some(Poly::of(offset) + Poly::from(self.index) * step)
    }

    /// The value of `condition` throughout a segment, which is cut short where that would change.
    fn decide(&mut self, condition: &Expr) -> Option<Expr> {
        match condition {
            _ if !reads(condition, self.index) => Some(condition.clone()),
            Expr::Op(op @ (Op::And | Op::Or | Op::Xor | Op::Not), ty, args) => {
                Some(Expr::op(*op, *ty, args.iter().map(|arg| self.decide(arg)).collect::<Option<_>>()?))
            }
            Expr::Op(Op::Cmp(Cond::Lt), _, sides)
                if sides[1].as_int() == Some(0) && matches!(sides[0], Expr::Op(Op::Xor, ..)) =>
            {
                let Expr::Op(_, _, pair) = &sides[0] else { return None };
                let [a, b] = [0, 1].map(|at| pair[at].clone().compare(Cond::Lt, sides[1].clone()));
                self.decide(&a.binary(Op::Xor, b))
            }
            Expr::Op(Op::Cmp(cond @ (Cond::Eq | Cond::Ne | Cond::Lt | Cond::Le | Cond::Gt | Cond::Ge)), _, sides)
                if sides[0].ty().is_int() =>
            {
                let (step, difference) = self.line(&(sides[0].clone() - sides[1].clone()))?;
                let difference = self.head.fix(difference);
                // The sign changes where the difference reaches zero, and again just after.
                let to_zero = -difference.clone() * step;
                let is_at_zero = difference.clone().compare(Cond::Eq, 0);
                let rising = if step > 0 { *cond } else { cond.swapped() };
                let (changes_at_zero, changes_after) =
                    (!matches!(rising, Cond::Le | Cond::Gt), !matches!(rising, Cond::Lt | Cond::Ge));
                if step != 0 && changes_at_zero {
                    self.shorten(to_zero.clone().compare(Cond::Gt, 0), to_zero.clone());
                }
                if step != 0 && changes_after {
                    self.shorten(to_zero.clone().compare(Cond::Gt, 0) | is_at_zero, to_zero + 1);
                }
                Some(difference.compare(*cond, 0))
            }
            _ => None,
        }
    }

    fn shorten(&mut self, when: Expr, to: Expr) {
        let shorter = Expr::from(self.length).binary(Op::Min, to);
        self.head.assign(self.length, when.select(shorter, self.length.into()));
    }
}
