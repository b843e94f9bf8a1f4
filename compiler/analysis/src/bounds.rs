//! Ranges of polynomials over the loops of a region, and proofs about their signs.

use crate::poly::{Atom, Poly};
use crate::region::{Region, ScopeId};
use farro_ir::high::Expr;
use farro_ir::{Op, Scalar};

/// How many rewrites one proof may chain.
const PROOF_DEPTH: u32 = 3;

/// Both ends are included.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Interval {
    pub least: Poly,
    pub most: Poly,
}

impl Interval {
    /// How many integers it holds.
    pub fn length(&self) -> Poly {
        &self.most - &self.least + 1
    }

    pub fn point(at: &Poly) -> Interval {
        Interval { least: at.clone(), most: at.clone() }
    }
}

impl Region<'_> {
    /// A lower bound of `poly`, a value in `scope`, over all iterations of the loops that lie inside `outer`.
    pub fn least(&self, poly: &Poly, scope: ScopeId, outer: ScopeId) -> Option<Poly> {
        let mut poly = poly.clone();
        for level in self.enclosing(scope).take_while(|&level| level != outer) {
            let is_local = |atom: &&Atom| self.unknown(atom).is_some_and(|unknown| unknown.home == level);
            while let Some(atom) = { poly.atoms().find(is_local).cloned() } {
                let (factor, _) = poly.split(&atom);
                let unknown = self.unknown(&atom)?;
                let end = if self.is_rising(&factor, level)? { &unknown.least } else { &unknown.most };
                if factor.atoms().any(|other| *other == atom) {
                    return None;
                }
                poly = poly.substitute(&atom, end.as_ref()?);
            }
            let Some((index, count)) = self.scopes[level].counted() else { continue };
            let (factor, rest) = poly.linear_in(index)?;
            let travel = &factor * (count - 1);
            poly = match self.is_rising(&factor, level) {
                Some(true) => rest,
                Some(false) => rest + travel,
                None if self.is_invariant(&travel) => rest + Poly::atom(travel.to_expr().binary(Op::Min, 0)),
                None => return None,
            };
        }
        Some(poly)
    }

    pub fn most(&self, poly: &Poly, scope: ScopeId, outer: ScopeId) -> Option<Poly> {
        Some(-self.least(&-poly.clone(), scope, outer)?)
    }

    /// What `interval`, in `scope`, sweeps out over the loops inside `outer`.
    pub fn sweep(&self, interval: &Interval, scope: ScopeId, outer: ScopeId) -> Option<Interval> {
        Some(Interval {
            least: self.least(&interval.least, scope, outer)?,
            most: self.most(&interval.most, scope, outer)?,
        })
    }

    /// Whether a term with this factor never falls, or never rises, as its variable grows.
    fn is_rising(&self, factor: &Poly, scope: ScopeId) -> Option<bool> {
        [true, false].into_iter().find(|&up| self.is_plainly_nonnegative(&(factor * if up { 1 } else { -1 }), scope))
    }

    /// Whether `poly` is proven never to be negative in `scope`.
    pub fn is_nonnegative(&self, poly: &Poly, scope: ScopeId) -> bool {
        self.is_plainly_nonnegative(poly, scope)
            || !self.is_invariant(poly)
                && self.least(poly, scope, 0).is_some_and(|least| self.is_plainly_nonnegative(&least, scope))
    }

    fn is_plainly_nonnegative(&self, poly: &Poly, scope: ScopeId) -> bool {
        if let Some(constant) = poly.as_constant() {
            return constant >= 0;
        }
        let counts = self.enclosing(scope).filter_map(|level| self.scopes[level].counted());
        let facts: Vec<Poly> = counts.map(|(_, count)| count - 1).filter(|fact| !fact.terms().is_empty()).collect();
        self.prove(poly, &facts, PROOF_DEPTH)
    }

    /// Rewrites the first term that may be negative, using `facts`, which are not negative.
    fn prove(&self, poly: &Poly, facts: &[Poly], depth: u32) -> bool {
        let is_doubtful = |(monomial, coefficient): &&(_, i128)| {
            let monomial: &crate::poly::Monomial = monomial;
            *coefficient < 0 || !monomial.iter().all(|atom| self.is_nonnegative_atom(atom))
        };
        let doubtful = poly.terms().iter().find(is_doubtful);
        if doubtful.is_none() && poly.constant() >= 0 {
            return true;
        }
        let Some((monomial, coefficient)) = doubtful.or(poly.terms().first()).filter(|_| depth > 0) else {
            return false;
        };
        let by_fact = facts.iter().any(|fact| {
            let shared = fact.terms().iter().find(|(other, _)| other == monomial);
            shared.is_some_and(|(_, scale)| {
                scale.signum() == coefficient.signum()
                    && self.prove(&(poly * scale.abs() as i64 - fact * coefficient.abs() as i64), facts, depth - 1)
            })
        });
        by_fact
            || poly.terms().iter().any(|(monomial, coefficient)| {
                let [atom] = &monomial[..] else { return false };
                let Some((op, operands)) = as_extremum(atom) else { return false };
                let mut cases = operands.iter().map(|operand| poly.substitute(atom, &Poly::of(operand)));
                let is_linear = poly.split(atom).0.as_constant().is_some();
                if (op == Op::Max) == (*coefficient > 0) && is_linear {
                    cases.any(|case| self.prove(&case, facts, depth - 1))
                } else {
                    cases.all(|case| self.prove(&case, facts, depth - 1))
                }
            })
    }

    fn is_nonnegative_atom(&self, atom: &Expr) -> bool {
        match (atom, as_extremum(atom)) {
            (_, Some((Op::Max, operands))) => operands.iter().any(|operand| operand.as_int().is_some_and(|n| n >= 0)),
            (Expr::Var(var), _) => self.scope_of(*var).is_some(),
            _ => false,
        }
    }

    /// What must be tested before the region so that `poly` is never negative in `scope`: nothing, or the sign of one
    /// polynomial. `None` where no test can show it, or only one that holds when loops hardly run.
    pub fn require(&self, poly: &Poly, scope: ScopeId) -> Option<Vec<Poly>> {
        if self.is_plainly_nonnegative(poly, scope) {
            return Some(Vec::new());
        }
        let least = self.least(poly, scope, 0)?;
        if self.is_plainly_nonnegative(&least, scope) {
            return Some(Vec::new());
        }
        let is_in_a_count = |atom: &Atom| {
            let mut counts = self.scopes.iter().filter_map(|scope| scope.counted());
            // A lower bound, which counts subtract, is usually small.
            let adds =
                |count: &Poly| count.terms().iter().any(|(monomial, factor)| *factor > 0 && monomial.contains(atom));
            self.is_nonnegative_atom(atom) || counts.any(|(_, count)| adds(count))
        };
        let is_travel =
            |atom: &Atom| matches!(as_extremum(atom), Some((Op::Min, [_, zero])) if zero.as_int() == Some(0));
        let limits_counts = least.terms().iter().all(|(monomial, coefficient)| match &monomial[..] {
            [atom] if is_travel(atom) => *coefficient > 0,
            atoms => *coefficient < 0 && atoms.iter().all(is_in_a_count),
        });
        let is_hopeless = limits_counts && least.constant() < 64
            || self.is_plainly_nonnegative(&(-least.clone() - 1), scope)
            || (self.scopes.iter().filter_map(|scope| scope.counted()))
                .any(|(_, count)| (&least + count).as_constant().is_some_and(|most_iterations| most_iterations < 8));
        (!is_hopeless && self.is_known_at_entry(&least)).then(|| vec![least])
    }
}

fn as_extremum(atom: &Expr) -> Option<(Op, &[Expr])> {
    match atom {
        Expr::Op(op @ (Op::Min | Op::Max), _, operands) => Some((*op, operands)),
        Expr::Op(Op::Convert, Scalar::I64, args) if args[0].ty() == Scalar::I32 => as_extremum(&args[0]),
        _ => None,
    }
}
