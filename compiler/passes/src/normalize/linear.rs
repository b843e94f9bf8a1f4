//! Integer expressions as sums of terms, rebuilt in one order so that equal sums are equal trees.

use super::tree::{expr_size, is_leaf};
use farro_ir::high::Expr;
use farro_ir::{Op, Scalar};
use rustc_hash::FxBuildHasher;
use smallvec::SmallVec;
use std::hash::BuildHasher;

/// Rewrites a subscript, stride or count as an `I64` sum. These never overflow, so narrow arithmetic may be widened.
pub fn widen(expr: &mut Expr) -> bool {
    if is_leaf(expr) {
        return false;
    }
    let wide = Sum::of(expr, Mode::Widening).build();
    let changed = wide != *expr;
    *expr = wide;
    changed
}

/// Collects the like terms of wrapping arithmetic, where that makes it shorter.
pub fn shortened(expr: &Expr) -> Option<Expr> {
    let sum = Sum::of(expr, Mode::Wrapping(expr.ty())).build();
    (expr_size(&sum) < expr_size(expr)).then_some(sum)
}

/// `step`, where `expr` is `term + step`.
pub fn without_term(expr: &Expr, term: &Expr) -> Option<Expr> {
    let mut sum = Sum::of(expr, Mode::Wrapping(expr.ty()));
    let at = sum.terms.iter().position(|(atom, factor)| atom == term && *factor == 1)?;
    sum.terms.remove(at);
    Some(sum.build())
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Widening,
    Wrapping(Scalar),
}

struct Sum {
    mode: Mode,
    terms: SmallVec<[(Expr, i64); 4]>,
    constant: i64,
}

impl Sum {
    fn of(expr: &Expr, mode: Mode) -> Sum {
        let mut sum = Sum { mode, terms: SmallVec::new(), constant: 0 };
        sum.add(expr, 1);
        sum.terms.retain(|(_, factor)| *factor != 0);
        sum
    }

    fn ty(&self) -> Scalar {
        if let Mode::Wrapping(ty) = self.mode { ty } else { Scalar::I64 }
    }

    fn add(&mut self, expr: &Expr, factor: i64) {
        if let Some(value) = expr.as_int() {
            self.constant = self.constant.wrapping_add(value.wrapping_mul(factor));
            return;
        }
        let Expr::Op(op, ty @ (Scalar::I32 | Scalar::I64), args) = expr else {
            return self.add_term(expr.clone().convert(self.ty()), factor);
        };
        let widening = self.mode == Mode::Widening;
        match (op, &args[..]) {
            (Op::Add | Op::Sub, [left, right]) => {
                self.add(left, factor);
                self.add(right, if *op == Op::Add { factor } else { factor.wrapping_neg() });
            }
            (Op::Neg, [operand]) => self.add(operand, factor.wrapping_neg()),
            (Op::Mul, [left, right]) => self.add_product(Sum::of(left, self.mode), Sum::of(right, self.mode), factor),
            (Op::Convert, [operand]) if widening && operand.ty().is_int() && operand.ty() <= *ty => {
                self.add(operand, factor);
            }
            (Op::Narrow, [operand]) if widening && operand.ty() == Scalar::I64 => self.add(operand, factor),
            (Op::Min | Op::Max, [left, right]) if widening => {
                let [left, right] = [left, right].map(|operand| Sum::of(operand, self.mode).build());
                self.add_term(left.binary(*op, right), factor);
            }
            _ => self.add_term(expr.clone().convert(self.ty()), factor),
        }
    }

    fn add_product(&mut self, left: Sum, right: Sum, factor: i64) {
        let (left, right) = if left.terms.is_empty() { (right, left) } else { (left, right) };
        if right.terms.is_empty() {
            let factor = factor.wrapping_mul(right.constant);
            self.constant = self.constant.wrapping_add(left.constant.wrapping_mul(factor));
            return left.terms.into_iter().for_each(|(atom, own)| self.add_term(atom, own.wrapping_mul(factor)));
        }
        let mut sides = [left.factored(), right.factored()];
        sides.sort_by_key(|(atom, _)| rank(atom));
        let [(left, left_factor), (right, right_factor)] = sides;
        self.add_term(left * right, factor.wrapping_mul(left_factor).wrapping_mul(right_factor));
    }

    fn add_term(&mut self, atom: Expr, factor: i64) {
        if atom.as_int().is_some() {
            return self.add(&atom, factor);
        }
        match self.terms.iter_mut().find(|(known, _)| *known == atom) {
            Some((_, known)) => *known = known.wrapping_add(factor),
            None => self.terms.push((atom, factor)),
        }
    }

    fn factored(mut self) -> (Expr, i64) {
        if self.terms.len() == 1 && self.constant == 0 { self.terms.remove(0) } else { (self.build(), 1) }
    }

    fn build(mut self) -> Expr {
        let ty = self.ty();
        if self.mode == Mode::Widening && self.terms.len() > 1 {
            self.terms.sort_by_key(|(atom, factor)| (*factor < 0, rank(atom)));
        }
        let signed_add = |sum: Expr, term: Expr, factor: i64| match factor.checked_neg() {
            Some(size) if size > 0 => sum - term * Expr::int(ty, size),
            _ => sum + term * Expr::int(ty, factor),
        };
        let leads_negative = self.terms.first().is_none_or(|(_, factor)| *factor < 0);
        let (first, last) = if leads_negative { (self.constant, 0) } else { (0, self.constant) };
        let sum =
            self.terms.into_iter().fold(Expr::int(ty, first), |sum, (atom, factor)| signed_add(sum, atom, factor));
        signed_add(sum, Expr::int(ty, 1), last)
    }
}

fn rank(atom: &Expr) -> (bool, u64) {
    match atom {
        Expr::Var(var) => (false, var.index.into()),
        Expr::Op(Op::Convert, _, args) => rank(&args[0]),
        _ => (true, FxBuildHasher.hash_one(atom)),
    }
}
