//! Whether two accesses can touch the same memory, and how many iterations apart.
//!
//! References of one shape are compared subscript by subscript. Any others are compared by the ranges of addresses
//! that they sweep, which also covers linearized subscripts, reshaped arguments and pointers. What cannot be proven is
//! returned as a test for the running program, or else counts as a dependence.

use crate::bounds::Interval;
use crate::condition::Clause;
use crate::poly::{Atom, Poly, gcd};
use crate::region::{Access, Place, Region, ScopeId, Unknown};
use farro_ir::high::Expr;
use itertools::Itertools;
use std::ops::Range;

/// When two accesses touch the same memory, in terms of one loop around each.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Meeting {
    Never,
    /// Only when the second's index exceeds the first's by this much.
    Apart(Poly),
    Anytime,
}

impl Place {
    pub(crate) fn bytes_touched(&self) -> Interval {
        Interval { least: self.address.clone(), most: &self.address + &self.bytes - 1 }
    }
}

/// How two places can be compared.
enum Coordinates {
    /// Different components of one array's elements.
    Disjoint,
    /// The places meet only where each pair of intervals does.
    Pairs(Vec<(Interval, Interval)>),
}

/// A part of each element of an array.
struct Component {
    /// How many subscripts choose the element.
    rank: usize,
    bytes: Range<i64>,
}

impl Region<'_> {
    /// Whether the two could be ordered by a dependence at all.
    pub fn may_conflict(&self, a: &Access, b: &Access) -> bool {
        (a.writes || b.writes) && self.objects.may_overlap(a.object, b.object)
    }

    /// Whether subscripts alone say which elements of one array the two places are.
    pub fn have_one_shape(&self, a: &Place, b: &Place) -> bool {
        let fits_element = |place: &Place| {
            let bytes = place.bytes.as_constant();
            let is_wider = |stride: &Poly| stride.as_constant().is_none_or(|stride| Some(stride.abs()) >= bytes);
            bytes.is_some_and(|bytes| {
                bytes <= 16 || place.strides.iter().all(|stride| stride.as_constant() >= Some(bytes))
            }) && place.strides.iter().all(is_wider)
        };
        a.base == b.base
            && a.strides == b.strides
            && !a.strides.is_empty()
            && self.is_invariant(&a.base)
            && a.strides.iter().all(|stride| self.is_invariant(stride))
            && fits_element(a)
            && fits_element(b)
    }

    /// Whether one lies on or below a matrix's diagonal and the other on or above it, so that they can meet only where
    /// the order of the first two subscripts makes no difference.
    fn face_each_other(&self, (a, a_scope): (&Place, ScopeId), (b, b_scope): (&Place, ScopeId)) -> bool {
        let ([a_row, a_column, ..], [b_row, b_column, ..]) = (&a.indices[..], &b.indices[..]) else { return false };
        let innermost = |poly: &Poly| poly.atoms().filter_map(|atom| self.home(atom)).max();
        let is_transposed = |row, column| innermost(row) < innermost(column);
        is_transposed(a_row, a_column) != is_transposed(b_row, b_column)
            && [1, -1].into_iter().any(|side| {
                self.is_nonnegative(&((a_row - a_column) * side), a_scope)
                    && self.is_nonnegative(&((b_column - b_row) * side), b_scope)
            })
    }

    fn coordinates(&self, (a, a_scope): (&Place, ScopeId), (b, b_scope): (&Place, ScopeId)) -> Coordinates {
        if self.have_one_shape(a, b) {
            let end = |place: &Place| place.offset + place.bytes.as_constant().unwrap_or(0);
            let span = end(a).max(end(b)) - a.offset.min(b.offset);
            let in_one_element = a.strides.iter().all(|stride| stride.as_constant().is_none_or(|s| s.abs() >= span));
            let has_element_size = a.strides.iter().any(|stride| stride.as_constant().is_some());
            let overlap = a.offset < end(b) && b.offset < end(a);
            if !overlap && in_one_element && (has_element_size || a.indices.len() == 1) {
                return Coordinates::Disjoint;
            }
            if a.offset == b.offset || in_one_element && has_element_size {
                let mut equal = a.indices.iter().zip(&b.indices).collect_vec();
                if self.face_each_other((a, a_scope), (b, b_scope)) {
                    equal.extend([(&a.indices[0], &b.indices[1]), (&a.indices[1], &b.indices[0])]);
                }
                let points = equal.into_iter().map(|(a, b)| (Interval::point(a), Interval::point(b)));
                return Coordinates::Pairs(points.collect());
            }
        }
        let mut pairs = vec![(a.bytes_touched(), b.bytes_touched())];
        if let Some((x, y)) = self.component(a, a_scope).zip(self.component(b, b_scope))
            && x.rank < a.strides.len().max(b.strides.len())
            && (&a.base, &a.strides[..x.rank]) == (&b.base, &b.strides[..y.rank])
        {
            if x.bytes.end <= y.bytes.start || y.bytes.end <= x.bytes.start {
                return Coordinates::Disjoint;
            }
            let subscripts = a.indices.iter().zip(&b.indices).take(x.rank);
            pairs.extend(subscripts.map(|(a, b)| (Interval::point(a), Interval::point(b))));
        }
        Coordinates::Pairs(pairs)
    }

    /// Where `place` lies in an element of its array. However its subscript comes about, `p(i)%list(k)` stays in `p(i)`.
    fn component(&self, place: &Place, scope: ScopeId) -> Option<Component> {
        let (size, bytes) = (place.strides.first()?.as_constant()?, place.bytes.as_constant()?);
        let rank = place.strides.iter().take_while(|stride| stride.as_constant().is_none_or(|it| it >= size)).count();
        let (outer, inner) = place.strides.split_at(rank);
        let is_inside = |stride: &Poly| stride.as_constant().is_some_and(|it| (bytes..size).contains(&it));
        let is_plain = place.offset >= 0 && bytes > 0 && bytes <= size - place.offset && inner.iter().all(is_inside);
        (is_plain && outer.iter().chain([&place.base]).all(|it| self.is_invariant(it))).then_some(())?;
        let travel = place.indices[rank..].iter().zip(inner).fold(Poly::from(0), |sum, (at, stride)| sum + at * stride);
        let most =
            self.most(&travel, scope, 0).and_then(|most| most.as_constant()).filter(|most| (0..size).contains(most));
        Some(Component { rank, bytes: place.offset..most.map_or(size, |most| place.offset + most + bytes) })
    }

    /// The condition under which `a` and `b` never meet in different iterations of `lp`, the region's one loop.
    pub fn independence(&self, a: &Access, b: &Access, lp: ScopeId) -> Option<Clause> {
        let always = Some(vec![Vec::new()]);
        // What different elements own is apart. So is a block that an iteration allocates: another could find it only
        // through a variable or memory, which is a dependence of its own.
        let is_fresh = |access: &Access| self.starts_of(access).any(|start| start.is_fresh);
        if is_fresh(a) || is_fresh(b) {
            return always;
        }
        if let Some((x, y)) = self.owner_of(a).zip(self.owner_of(b)).filter(|_| a.object == b.object)
            && self.independence(&x, &y, lp) == always
        {
            return always;
        }
        let (place_a, place_b) = (a.place.as_ref()?, b.place.as_ref()?);
        let Coordinates::Pairs(pairs) = self.coordinates((place_a, a.scope), (place_b, b.scope)) else { return always };
        let (index, count) = self.scopes[lp].counted()?;
        let is_own_element = |(x, y): &(Interval, Interval)| {
            x == y && x.least == x.most && self.steps_with(&x.least, lp).is_some_and(|(step, _)| step != 0)
        };
        if pairs.iter().any(|pair| is_own_element(pair) || self.are_interleaved(&pair.0, &pair.1))
            || self.differ_in_colour(&pairs)
        {
            return always;
        }
        let mut clause = Clause::new();
        for (x, y) in &pairs {
            clause.extend(self.apart_overall((x, a.scope), (y, b.scope)));
            clause.extend(self.apart_by_iteration((x, a.scope), (y, b.scope), lp));
            clause.extend(self.apart_by_row(x, y, lp));
        }
        if clause.iter().any(Vec::is_empty) {
            return always;
        }
        // With a certain dependence, a test would pass only on loops too short to matter.
        let shifted = |by: i64| place_b.address.substitute(&index.into(), &(Poly::from(index) + by));
        let is_certain = (place_a.address.mentions(index) || place_a.address == place_b.address)
            && [1, -1, 2, -2].into_iter().any(|by| shifted(by) == place_a.address);
        (!clause.is_empty() && !is_certain && count.as_constant() != Some(1)).then_some(clause)
    }

    /// The unknowns that may be the address at which the array of `access` starts.
    fn starts_of(&self, access: &Access) -> impl Iterator<Item = &Unknown> {
        let terms = access.place.iter().flat_map(|place| place.base.terms());
        terms
            .filter(|(monomial, factor)| monomial.len() == 1 && *factor == 1)
            .filter_map(|(it, _)| self.unknown(&it[0]))
    }

    /// The load of the address through which `access` comes to memory that another object owns.
    pub(crate) fn owner_of(&self, access: &Access) -> Option<Access> {
        let owner = self.objects.owner(access.object)?;
        let sources = self.starts_of(access).filter_map(|start| start.source.as_ref());
        let (_, place) = sources.filter(|(object, _)| *object == owner).exactly_one().ok()?;
        Some(Access { object: owner, place: Some(place.clone()), ..access.clone() })
    }

    /// `(step, start)` where `poly` is `start + step * index` for the index of `lp`, with an invariant start.
    fn steps_with(&self, poly: &Poly, lp: ScopeId) -> Option<(i64, Poly)> {
        let (step, start) = poly.linear_in(self.scopes[lp].counted()?.0)?;
        self.is_invariant(&start).then_some((step.as_constant()?, start))
    }

    /// The greatest common divisor test: whether both move in multiples of a step that keeps them off each other.
    fn are_interleaved(&self, x: &Interval, y: &Interval) -> bool {
        let (Some(width_x), Some(width_y)) = ((&x.most - &x.least).as_constant(), (&y.most - &y.least).as_constant())
        else {
            return false;
        };
        let varies = |(monomial, _): &&(crate::poly::Monomial, i128)| monomial.iter().any(|a| self.home(a).is_some());
        let gap = &y.least - &x.least;
        let moving = x.least.terms().iter().chain(y.least.terms()).filter(varies);
        let step = moving.chain(gap.terms()).fold(0, |step, (_, coefficient)| gcd(step, coefficient.abs()));
        if step == 0 {
            return gap.constant() > width_x.into() || -gap.constant() > width_y.into();
        }
        let offset = gap.constant().rem_euclid(step);
        offset > width_x.into() && step - offset > width_y.into()
    }

    /// Whether, where some subscripts agree, another differs by a modulus. So it is in a red-black sweep, whose inner
    /// loop starts at `mod(j, 2)`.
    fn differ_in_colour(&self, pairs: &[(Interval, Interval)]) -> bool {
        let points = || pairs.iter().filter(|(x, y)| x.least == x.most && y.least == y.most);
        let points = || points().map(|(x, y)| (&x.least, &y.least));
        // For some loops, how far the second access's index must be ahead of the first's.
        let distances = points().filter_map(|(x, y)| {
            let index = x.atoms().find_map(|atom| self.scopes[self.home(atom)?].counted())?.0;
            let (step, start) = x.linear_in(index).filter(|(_, start)| self.is_invariant(start))?;
            let (_, other) = y.linear_in(index).filter(|(other, _)| *other == step)?;
            Some((index, (start - other).divide_exactly(step.as_constant()?)?.as_constant()?))
        });
        points().any(|(x, y)| {
            let Some((_, modulus)) = x.atoms().find_map(|atom| self.unknown(atom)?.residue.as_ref()) else {
                return false;
            };
            let [x, mut y] = [x, y].map(|poly| {
                poly.atoms().fold(poly.clone(), |poly, atom| {
                    match self.unknown(atom).and_then(|it| it.residue.as_ref()) {
                        Some((value, own)) if own == modulus => poly.substitute(atom, value),
                        _ => poly,
                    }
                })
            });
            let distances: Vec<_> = distances.clone().unique_by(|(index, _)| *index).collect();
            for &(index, distance) in &distances {
                y = y.substitute(&index.into(), &(Poly::from(index) + distance));
            }
            let is_shared =
                |atom: &Atom| self.home(atom).is_none() || distances.iter().any(|(it, _)| **atom == (*it).into());
            let modulus = i128::from(*modulus);
            let mut terms = x.terms().iter().chain(y.terms());
            let gap = &x - &y;
            terms.all(|(monomial, factor)| factor % modulus == 0 || monomial.iter().all(is_shared))
                && gap.step() % modulus == 0
                && gap.constant() % modulus != 0
        })
    }

    /// `interval` doubled, with exact halves multiplied out.
    fn doubled(&self, interval: Interval) -> Interval {
        let double = |poly: &Poly| {
            poly.atoms().fold(poly * 2, |sum, atom| match self.unknown(atom).and_then(|it| it.double.as_ref()) {
                Some(double) => {
                    let (factor, rest) = sum.split(atom);
                    factor.divide_exactly(2).map_or(sum, |half| half * double + rest)
                }
                None => sum,
            })
        };
        Interval { least: double(&interval.least), most: double(&interval.most) }
    }

    /// Alternatives under which all that one interval sweeps in the region lies beside all that the other does.
    fn apart_overall(&self, (x, x_scope): (&Interval, ScopeId), (y, y_scope): (&Interval, ScopeId)) -> Clause {
        let below = |low: &Interval, low_scope: ScopeId, high: &Interval, high_scope: ScopeId| {
            let top = self.most(&low.most, low_scope, 0).filter(|top| self.is_invariant(top))?;
            self.require(&(&high.least - top - 1), high_scope)
        };
        below(x, x_scope, y, y_scope).into_iter().chain(below(y, y_scope, x, x_scope)).collect()
    }

    /// For subscripts like `i + j * n`, where `lp` runs along `i`: the test that it stays within `n`.
    fn apart_by_row(&self, x: &Interval, y: &Interval, lp: ScopeId) -> Option<Vec<Poly>> {
        let (_, count) = self.scopes[lp].counted()?;
        let width = (&x.most - &x.least).as_constant().filter(|&width| &y.most - &y.least == width.into())?;
        let mut products = x.least.terms().iter().filter(|(monomial, _)| monomial.len() > 1);
        let length = products.find_map(|(monomial, _)| monomial.iter().find(|atom| self.home(atom).is_none()))?;
        let [(columns, row), (other_columns, other_row)] = [x, y].map(|it| it.least.split(length));
        let (step, _) = self.steps_with(&row, lp).filter(|(step, _)| row == other_row && step.abs() > width)?;
        let unit = [columns, other_columns].iter().fold(0, |unit, it| gcd(gcd(unit, it.step()), it.constant().abs()));
        self.require(&(Poly::atom(Expr::clone(length)) * unit as i64 - count * step.abs()), 0)
    }

    /// The range test: alternatives under which each iteration of `lp` works beyond all that earlier ones touched.
    fn apart_by_iteration(&self, x: (&Interval, ScopeId), y: (&Interval, ScopeId), lp: ScopeId) -> Clause {
        let Some((index, _)) = self.scopes[lp].counted() else { return Clause::new() };
        let per_iteration = |(interval, scope): (&Interval, ScopeId)| self.sweep(interval, scope, lp);
        let (Some(mut x), Some(mut y)) = (per_iteration(x), per_iteration(y)) else { return Clause::new() };
        let has_unknown =
            |both: [&Interval; 2]| both.iter().any(|it| self.has_unknown(&it.least) || self.has_unknown(&it.most));
        if has_unknown([&x, &y]) {
            (x, y) = (self.doubled(x), self.doubled(y));
            if has_unknown([&x, &y]) {
                return Clause::new();
            }
        }
        let next = |poly: &Poly| poly.substitute(&index.into(), &(Poly::from(index) + 1));
        let rising = |x: &Interval, y: &Interval| {
            let gaps = [next(&y.least) - &x.most - 1, next(&x.least) - &y.most - 1];
            let steps = [next(&x.least) - &x.least, next(&y.least) - &y.least];
            let mut tests = Vec::new();
            for poly in gaps.iter().chain(&steps) {
                tests.extend(
                    self.require(poly, lp)?.into_iter().filter(|test| !tests.contains(test)).collect::<Vec<_>>(),
                );
            }
            Some(tests)
        };
        let mirror = |interval: &Interval| Interval { least: -interval.most.clone(), most: -interval.least.clone() };
        rising(&x, &y).into_iter().chain(rising(&mirror(&x), &mirror(&y))).collect()
    }

    /// Whether the two are proven to touch no memory in common, anywhere in the region.
    pub fn never_meet(&self, a: &Access, b: &Access) -> bool {
        let (Some(place_a), Some(place_b)) = (&a.place, &b.place) else { return false };
        let Coordinates::Pairs(pairs) = self.coordinates((place_a, a.scope), (place_b, b.scope)) else { return true };
        pairs.iter().any(|(x, y)| self.apart_overall((x, a.scope), (y, b.scope)).iter().any(Vec::is_empty))
    }

    /// When `a`, inside the loop `a_loop`, and `b`, inside `b_loop`, meet. The loops may be the same.
    pub fn meeting(&self, a: &Access, a_loop: ScopeId, b: &Access, b_loop: ScopeId) -> Meeting {
        let (Some(place_a), Some(place_b)) = (&a.place, &b.place) else { return Meeting::Anytime };
        let Coordinates::Pairs(pairs) = self.coordinates((place_a, a.scope), (place_b, b.scope)) else {
            return Meeting::Never;
        };
        let mut meeting = Meeting::Anytime;
        for (x, y) in &pairs {
            if self.are_interleaved(x, y) || self.apart_overall((x, a.scope), (y, b.scope)).iter().any(Vec::is_empty) {
                return Meeting::Never;
            }
            let width = (&x.most - &x.least).as_constant().filter(|&width| (&y.most - &y.least) == width.into());
            if let Some((step, start_x)) = self.steps_with(&x.least, a_loop)
                && let Some((step_y, start_y)) = self.steps_with(&y.least, b_loop)
                && step == step_y
                && width.is_some_and(|width| width < step.abs())
                && let Some(distance) = (start_x - start_y).divide_exactly(step)
            {
                meeting = Meeting::Apart(distance);
            }
        }
        meeting
    }
}
