//! Evaluates integer expressions symbolically while a region is scanned.

use super::Unknown;
use super::scan::Scanner;
use crate::condition::{facts_of, is_trusted};
use crate::poly::Poly;
use farro_ir::high::{Call, Callee, Expr, Var};
use farro_ir::{Cond, Op, Scalar};

/// Formulas nest, so without a limit they could double with each statement.
const LARGEST_FORMULA: usize = 200;

impl Scanner<'_> {
    pub fn poly(&mut self, expr: &Expr) -> Poly {
        Poly::of_leaves(expr, &mut |leaf| self.leaf(leaf))
    }

    fn leaf(&mut self, expr: &Expr) -> Poly {
        if let Expr::Var(var) = expr
            && self.region.assigned.contains_key(var)
        {
            if let Some(value) = self.guarded_value(*var) {
                return value.clone();
            }
            if !self.values.contains_key(var) {
                let unknown = {
                    let home = self.region.loop_of(self.scope);
                    self.new_unknown(Unknown { home, ..Unknown::default() })
                };
                self.values.insert(*var, unknown);
                self.log.push(*var);
            }
            return self.values[var].clone();
        }
        let formula = self.formula(expr);
        let mut home = if formula.is_some() { 0 } else { self.region.loop_of(self.scope) };
        let mut loads = false;
        if let Some(formula) = &formula {
            formula.walk(&mut |node| {
                home = home.max(self.region.home(node).unwrap_or(0));
                loads |= matches!(node, Expr::Load(..));
            });
            if home == 0 {
                return Poly::atom(formula.clone());
            }
            if let Some(known) = self.formulas.get(formula) {
                return known.clone();
            }
        }
        let (least, most) = self.bounds_of(expr);
        let source = match expr {
            Expr::Load(Scalar::I64, from) => Some((from.object, self.place(from, Scalar::PTR.bytes().into()))),
            _ => None,
        };
        let (residue, double) = (self.residue_of(expr), self.double_of(expr));
        let safe_formula = formula.clone().filter(|_| !loads || self.scope == home);
        let unknown = self.new_unknown(Unknown {
            home,
            least,
            most,
            formula: safe_formula,
            residue,
            double,
            source,
            is_fresh: false,
        });
        self.formulas.extend(formula.map(|formula| (formula, unknown.clone())));
        unknown
    }

    /// `expr` in terms of loop indices and of what holds at the region's start.
    fn formula(&self, expr: &Expr) -> Option<Expr> {
        let region = &self.region;
        let (mut formula, mut is_known, mut nodes) = (expr.clone(), true, 0);
        formula.walk_mut(&mut |node| match node {
            Expr::Var(var) if region.assigned.contains_key(var) => {
                match self.guarded_value(*var).or(self.values.get(var)) {
                    Some(value) => *node = value.to_expr().convert(var.ty),
                    None => is_known = false,
                }
            }
            Expr::Load(_, place) => is_known &= !region.effects.may_write(place.object, region.objects),
            _ => {}
        });
        formula.walk_mut(&mut |node| match region.unknown(node).map(|unknown| &unknown.formula) {
            Some(Some(inner)) if is_known => *node = inner.clone().convert(node.ty()),
            Some(_) => is_known = false,
            None => {}
        });
        formula.walk(&mut |_| nodes += 1);
        (is_known && nodes <= LARGEST_FORMULA).then_some(formula)
    }

    /// The least and the most that an operation can give, where one of its operands shows that.
    fn bounds_of(&mut self, expr: &Expr) -> (Option<Poly>, Option<Poly>) {
        if let Expr::Load(_, place) = expr
            && let Some(&(least, most)) = self.ranges.get(&place.object)
        {
            return (Some(least.into()), Some(most.into()));
        }
        let Expr::Op(op @ (Op::Min | Op::Max | Op::And | Op::Rem), _, args) = expr else { return (None, None) };
        let operands = [self.poly(&args[0]), self.poly(&args[1])];
        let has_no_unknown = |poly: &&Poly| poly.atoms().all(|atom| self.region.unknown(atom).is_none());
        let known =
            operands.iter().find(|poly| self.region.is_invariant(poly)).or(operands.iter().find(has_no_unknown));
        let positive = operands[1].as_constant().filter(|&value| value > 0);
        match (op, positive) {
            (Op::Min, _) => (None, known.cloned()),
            (Op::Max, _) => (known.cloned(), None),
            (Op::And, Some(mask)) => (Some(0.into()), Some(mask.into())),
            (Op::Rem, Some(divisor)) => (Some((1 - divisor).into()), Some((divisor - 1).into())),
            _ => (None, None),
        }
    }

    fn residue_of(&mut self, expr: &Expr) -> Option<(Poly, i64)> {
        let Expr::Op(op @ (Op::Rem | Op::And), _, args) = expr else { return None };
        let modulus = args[1].as_int()?.checked_add(i64::from(*op == Op::And))?;
        // Wrapping keeps a residue only by a power of two.
        (modulus > 1 && modulus.count_ones() == 1).then(|| (self.poly(&args[0]), modulus))
    }

    fn double_of(&mut self, expr: &Expr) -> Option<Poly> {
        let Expr::Op(op @ (Op::Div | Op::ShrArithmetic), ty, args) = expr else { return None };
        let halves = ty.is_int() && args[1].as_int() == Some(if *op == Op::Div { 2 } else { 1 });
        halves.then(|| self.poly(&args[0])).filter(Poly::is_always_even)
    }

    /// `condition` as a formula, and what it shows not to be negative.
    pub fn guard(&mut self, condition: &Expr) -> (Option<Expr>, Vec<Poly>) {
        let mut facts = Vec::new();
        self.add_facts(condition, &mut facts);
        facts.retain(is_trusted);
        (self.formula(condition), facts)
    }

    fn add_facts(&mut self, condition: &Expr, facts: &mut Vec<Poly>) {
        match condition {
            Expr::Op(Op::And, _, parts) => parts.iter().for_each(|part| self.add_facts(part, facts)),
            Expr::Op(Op::Not, _, inner) if let Expr::Op(Op::Or, _, parts) = &inner[0] => {
                parts.iter().for_each(|part| self.add_facts(&!part.clone(), facts));
            }
            Expr::Op(Op::Cmp(cond), _, sides) if matches!(sides[0].ty(), Scalar::I32 | Scalar::I64) => {
                let excess = self.poly(&sides[0]) - self.poly(&sides[1]);
                match cond {
                    // As in `if (k /= 1)` or `if (k /= n)`, in a loop from 1 to n.
                    Cond::Ne if !self.region.is_invariant(&excess) => {
                        let signed = [excess.clone(), -excess].into_iter();
                        facts.extend(signed.filter(|it| self.region.is_nonnegative(it, self.scope)).map(|it| it - 1));
                    }
                    _ => facts.extend(facts_of(*cond, excess)),
                }
            }
            _ => {}
        }
    }

    /// The result of `call`, if it allocates.
    pub fn fresh_block(&mut self, call: &Call) -> Option<Poly> {
        let home = self.region.loop_of(self.scope);
        matches!(&call.callee, Callee::Direct(symbol) if symbol.as_str() == farro_abi::memory::allocate::ENTRY.symbol)
            .then(|| self.new_unknown(Unknown { home, is_fresh: true, ..Unknown::default() }))
    }

    fn new_unknown(&mut self, unknown: Unknown) -> Poly {
        let index = u32::MAX - self.region.unknowns.len() as u32;
        self.region.unknowns.push(unknown);
        Var { index, ty: Scalar::I64 }.into()
    }
}
