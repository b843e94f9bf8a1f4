//! Follows variables that are assigned only where some loop will run, as hoisted loads are, into that loop.

use super::scan::Scanner;
use super::without_clamp;
use crate::poly::Poly;
use farro_ir::high::{Expr, Stmt, StmtKind, Var};
use farro_ir::{Cond, Op, Scalar};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

/// A variable has been assigned, and holds `value`, wherever none of `facts` is negative.
#[derive(Clone)]
pub(super) struct Guarded {
    facts: Vec<Poly>,
    value: Option<Poly>,
}

impl Scanner<'_> {
    /// What is not negative just when `stmt`, a test that a count is positive, passes.
    pub fn count_tested_by(&mut self, stmt: &Stmt) -> Option<Poly> {
        let StmtKind::If { condition: Expr::Op(Op::Cmp(Cond::Gt), _, sides), otherwise, .. } = &stmt.kind else {
            return None;
        };
        (otherwise.is_empty() && sides[0].ty() == Scalar::I64 && sides[1].as_int() == Some(0))
            .then(|| self.poly(without_clamp(&sides[0])) - 1)
    }

    /// What is known of `touched` once the branch that `fact` guards, which ends here with `defined`, has joined the path
    /// that skips it. `earlier` was known before the branch.
    pub fn guard_with(
        &self,
        fact: &Poly,
        touched: &[Var],
        defined: &FxHashSet<Var>,
        mut earlier: FxHashMap<Var, Vec<Guarded>>,
    ) -> Vec<(Var, Vec<Guarded>)> {
        let of_var = |var: Var| {
            let mut known = self.guarded.get(&var).cloned().unwrap_or_default();
            if known.is_empty() && defined.contains(&var) {
                known.push(Guarded { facts: Vec::new(), value: self.values.get(&var).cloned() });
            }
            // What held before still does if the branch leaves the same value wherever it assigns one.
            let mut before = earlier.remove(&var).unwrap_or_default();
            for old in &mut before {
                let stands =
                    known.iter().any(|new| new.value == old.value && (new.facts.is_empty() || new.facts == old.facts));
                old.value.take_if(|_| !stands);
            }
            known.iter_mut().for_each(|new| new.facts.push(fact.clone()));
            (var, [before, known].concat())
        };
        touched.iter().copied().unique().map(of_var).collect()
    }

    /// The guarded assignments of `var` that the loops around this point show to have been made.
    pub fn made(&self, var: Var) -> impl Iterator<Item = &Guarded> {
        let holds = |fact: &Poly| self.region.is_nonnegative(fact, self.scope);
        self.guarded.get(&var).into_iter().flatten().filter(move |it| it.facts.iter().all(holds))
    }

    pub fn guarded_value(&self, var: Var) -> Option<&Poly> {
        self.made(var).find_map(|it| it.value.as_ref())
    }
}
