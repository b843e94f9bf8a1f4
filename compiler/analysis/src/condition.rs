//! Conditions that are left for the running program to test.

use crate::poly::Poly;
use farro_ir::Cond;
use farro_ir::high::Expr;

/// A comparison with larger factors may be part of a hash, which is meant to wrap.
const LARGEST_FACTOR: i128 = 16;

/// What is not negative where a comparison holds whose left side exceeds its right by `excess`.
pub fn facts_of(cond: Cond, excess: Poly) -> Vec<Poly> {
    match cond {
        Cond::Ge => vec![excess],
        Cond::Gt => vec![excess - 1],
        Cond::Le => vec![-excess],
        Cond::Lt => vec![-excess - 1],
        Cond::Eq => vec![excess.clone(), -excess],
        _ => Vec::new(),
    }
}

/// Whether such a fact may be taken to hold without overflow.
pub fn is_trusted(fact: &Poly) -> bool {
    fact.terms().iter().all(|(monomial, factor)| monomial.len() == 1 && factor.abs() <= LARGEST_FACTOR)
}

/// Holds when, in one of its alternatives, no polynomial is negative.
pub type Clause = Vec<Vec<Poly>>;

/// A conjunction of clauses. With none it is always true.
#[derive(Clone, Debug, Default)]
pub struct Condition {
    clauses: Vec<Clause>,
}

impl Condition {
    pub fn is_true(&self) -> bool {
        self.clauses.is_empty()
    }

    /// How many comparisons a test takes.
    pub fn size(&self) -> usize {
        self.clauses.iter().flatten().flatten().count()
    }

    /// Clauses that differ only in their constants merge into one that implies both.
    pub fn and(&mut self, clause: Clause) {
        if clause.iter().any(Vec::is_empty) {
            return;
        }
        if let [tests] = &clause[..]
            && tests.len() > 1
        {
            return tests.iter().for_each(|test| self.and(vec![vec![test.clone()]]));
        }
        let is_alike = |other: &&mut Clause| {
            other.iter().map(Vec::len).eq(clause.iter().map(Vec::len))
                && other.iter().flatten().zip(clause.iter().flatten()).all(|(a, b)| a.terms() == b.terms())
        };
        let Some(alike) = self.clauses.iter_mut().find(is_alike) else { return self.clauses.push(clause) };
        for (old, new) in alike.iter_mut().flatten().zip(clause.into_iter().flatten()) {
            if new.constant() < old.constant() {
                *old = new;
            }
        }
    }

    /// Like `and`, but never stronger than it must be.
    pub fn and_exactly(&mut self, clause: Clause) {
        if clause.len() == 1 || clause.iter().any(Vec::is_empty) {
            self.and(clause);
        } else if !self.clauses.contains(&clause) {
            self.clauses.push(clause);
        }
    }

    pub fn and_all(&mut self, other: Condition) {
        other.clauses.into_iter().for_each(|clause| self.and_exactly(clause));
    }

    pub fn to_expr(&self) -> Expr {
        let holds = |poly: &Poly| poly.to_expr().compare(Cond::Ge, 0);
        let all = |polys: &Vec<Poly>| polys.iter().map(holds).fold(Expr::from(true), |all, one| all & one);
        let any = |clause: &Clause| clause.iter().map(all).fold(Expr::from(false), |any, one| any | one);
        self.clauses.iter().map(any).fold(true.into(), |all, one| all & one)
    }
}
