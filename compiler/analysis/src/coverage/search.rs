//! Finds the run-time tests under which some boxes contain another, and prefers those most likely to pass.

use super::boxes::Cuboid;
use crate::bounds::Interval;
use crate::condition::Clause;
use crate::poly::Poly;
use crate::region::{Region, ScopeId};
use farro_ir::Op;
use farro_ir::high::Expr;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::cell::{Cell, RefCell};

/// The comparisons that one array may cost.
const BUDGET: u32 = 60_000;
/// The boxes that are tried as the first part of a cover.
const BREADTH: usize = 3;
const MOST_WAYS: usize = 3;
/// Tests are judged as if each size had this value, and each lower bound were `TYPICAL_START`.
const TYPICAL_SIZE: i128 = 40;
const TYPICAL_START: i128 = 2;
/// What a test that needs two quantities to be related costs, beside one that only needs a size not to be tiny.
const RISK: usize = 16;

pub(super) struct Search<'a> {
    region: &'a Region<'a>,
    budget: Cell<u32>,
    known: RefCell<FxHashMap<(Poly, ScopeId), Option<Tests>>>,
}

#[derive(Clone, Default)]
struct Tests {
    polys: Vec<Poly>,
    cost: usize,
}

impl Tests {
    fn and(mut self, other: Tests) -> Tests {
        self.polys.extend(other.polys);
        Tests { cost: self.cost + other.cost, ..self }
    }

    fn is_safe(&self) -> bool {
        self.cost < RISK
    }
}

impl<'a> Search<'a> {
    pub fn new(region: &'a Region<'a>) -> Search<'a> {
        Search { region, budget: BUDGET.into(), known: Default::default() }
    }

    /// The alternatives under which `written` covers `wanted`, a box in `scope`.
    pub fn covers(&self, written: &[Cuboid], wanted: &Cuboid, scope: ScopeId) -> Option<Clause> {
        let ways = self.likeliest(written.iter().collect(), wanted, scope)?;
        Some(ways.into_iter().map(|tests| tests.polys.into_iter().unique().collect()).collect())
    }

    /// One safe way, or else a few risky ones, since only the running program knows how the sizes are related.
    fn likeliest(&self, written: Vec<&Cuboid>, wanted: &Cuboid, scope: ScopeId) -> Option<Vec<Tests>> {
        let (mut ways, mut partial) = (Vec::new(), Vec::new());
        for (position, cuboid) in written.iter().enumerate() {
            let (tests, rest) = self.subtract(wanted, cuboid, scope)?;
            match rest[..] {
                [] if tests.cost == 0 => return Some(vec![tests]),
                [] => ways.push(tests),
                [_] => partial.push((position, tests, rest)),
                [(first, _), (second, _)] if first == second => partial.push((position, tests, rest)),
                _ => {}
            }
        }
        // Wide boxes leave the least to do.
        let is_point = |position: usize, dim: usize| written[position][dim].least == written[position][dim].most;
        partial.retain(|(position, _, rest)| rest.len() == 1 || !is_point(*position, rest[0].0));
        partial.sort_by_key(|(position, tests, rest)| (is_point(*position, rest[0].0), tests.cost));
        for (position, tests, rest) in partial.into_iter().take(BREADTH) {
            if ways.iter().any(Tests::is_safe) {
                break;
            }
            let mut others = written.clone();
            others.remove(position);
            let covers = rest.into_iter().try_fold(vec![tests], |so_far, (dim, side)| {
                let mut part = wanted.clone();
                part[dim] = side;
                let more = self.likeliest(others.clone(), &part, scope)?;
                Some(so_far.into_iter().cartesian_product(more).map(|(first, second)| first.and(second)).collect())
            });
            ways.extend(covers.into_iter().flatten());
        }
        ways.sort_by_key(|tests| tests.cost);
        let kept = if ways.first()?.is_safe() { 1 } else { MOST_WAYS };
        Some(ways.into_iter().unique_by(|tests| tests.polys.clone()).take(kept).collect())
    }

    /// The tests under which only the returned sides of `wanted`, each with its dimension, stick out of `cuboid`.
    fn subtract(&self, wanted: &Cuboid, cuboid: &Cuboid, scope: ScopeId) -> Option<(Tests, Vec<(usize, Interval)>)> {
        let (mut tests, mut rest) = (Tests::default(), Vec::new());
        for (dim, (have, want)) in cuboid.iter().zip(wanted).enumerate().filter(|(_, (have, want))| have != want) {
            self.budget.set(self.budget.get().checked_sub(1)?);
            let below = Interval { least: want.least.clone(), most: &have.least - 1 };
            let above = Interval { least: &have.most + 1, most: want.most.clone() };
            for side in [below, above] {
                match self.require(&side.least - &side.most - 1, scope) {
                    Some(test) => tests = tests.and(test),
                    None => rest.push((dim, side)),
                }
            }
            if rest.len() > 2 {
                break;
            }
        }
        Some((tests, rest))
    }

    /// The cheapest likely test that keeps `poly` from being negative, given the conditions around `scope`.
    fn require(&self, poly: Poly, scope: ScopeId) -> Option<Tests> {
        let region = self.region;
        let find = |(poly, _): &(Poly, ScopeId)| {
            let facts = region.enclosing(scope).flat_map(|level| &region.scopes[level].facts);
            let eased = facts.filter_map(|fact| {
                let (monomial, factor) =
                    fact.terms().iter().find(|(monomial, _)| poly.terms().iter().any(|it| it.0 == *monomial))?;
                let times = poly.terms().iter().find(|it| it.0 == *monomial)?.1 / factor;
                (times > 0).then(|| poly - fact * times as i64)
            });
            let priced = std::iter::once(poly.clone()).chain(eased).filter_map(|poly| {
                let polys = region.require(&poly, scope)?;
                Some(Tests { cost: polys.iter().map(|test| self.cost(test)).sum::<Option<_>>()?, polys })
            });
            priced.min_by_key(|tests| tests.cost)
        };
        self.known.borrow_mut().entry((poly, scope)).or_insert_with_key(find).clone()
    }

    /// `None` for a test that is unlikely ever to pass.
    fn cost(&self, test: &Poly) -> Option<usize> {
        let margin = self.typical(test) / test.step().max(1);
        (margin > -TYPICAL_SIZE / 4).then_some(if margin < TYPICAL_SIZE / 2 { RISK } else { 1 })
    }

    fn typical(&self, poly: &Poly) -> i128 {
        let counts = || self.region.scopes.iter().filter_map(|scope| scope.counted()).map(|(_, count)| count);
        let of_atom = |atom: &Expr| match atom {
            Expr::Op(op @ (Op::Min | Op::Max), _, operands) => {
                let values = operands.iter().map(|operand| self.typical(&Poly::of(operand)));
                values.minmax().into_option().map_or(0, |(least, most)| if *op == Op::Min { least } else { most })
            }
            _ if counts().any(|count| count.split(atom).0.as_constant().is_some_and(|it| it < 0)) => TYPICAL_START,
            _ => TYPICAL_SIZE,
        };
        let terms = poly.terms().iter().map(|(monomial, factor)| {
            monomial.iter().fold(*factor, |product, atom| product.saturating_mul(of_atom(atom)))
        });
        terms.fold(poly.constant(), i128::saturating_add)
    }
}
