//! Whether an array is scratch space: each iteration writes every element before it reads it.
//!
//! Accesses become boxes of subscripts. A read is covered when the boxes surely written before it, in the same
//! iteration, contain its own. Sizes that only the running program knows become conditions.

use crate::bounds::Interval;
use crate::condition::Condition;
use crate::poly::Poly;
use crate::region::{Access, Place, Region, ScopeId, ScopeKind};
use farro_ir::ObjectId;
use itertools::Itertools;

/// The comparisons that one array may cost.
const BUDGET: u32 = 20_000;

type Cuboid = Vec<Interval>;

/// An array of which each iteration can have a copy of its own.
#[derive(Clone, Debug)]
pub struct Scratch {
    pub object: ObjectId,
    /// The addresses that the loop touches, the same on every iteration.
    pub extent: Interval,
    /// Whether every iteration writes the same elements, so that the last one decides what the array holds afterwards.
    pub last_iteration_wins: Option<Condition>,
    pub condition: Condition,
}

struct Coverage<'a> {
    region: &'a Region<'a>,
    /// Each access to the array, with its subscripts and the part of an element that it touches.
    accesses: Vec<(&'a Access, Cuboid)>,
    budget: u32,
}

impl Region<'_> {
    /// Whether `object` is scratch space for `lp`, the region's one loop.
    pub fn as_scratch(&self, object: ObjectId, lp: ScopeId) -> Option<Scratch> {
        let accesses = self.accesses.iter().filter(|access| self.objects.may_overlap(access.object, object));
        let places: Vec<(&Access, &Place)> = accesses
            .map(|access| Some((access, access.place.as_ref().filter(|_| access.object == object)?)))
            .collect::<Option<_>>()?;
        let mut coverage = Coverage { region: self, accesses: self.cuboids(&places)?, budget: BUDGET };
        let mut condition = Condition::default();
        for position in (0..places.len()).filter(|&position| !places[position].0.writes) {
            let (read, cuboid) = coverage.accesses[position].clone();
            let written = coverage.written_before(position, &cuboid, lp);
            condition.and(vec![coverage.covers(&written, &cuboid, read.scope)?]);
        }
        let extent = self.extent(places.iter().copied().filter(|(access, _)| access.writes), &mut condition)?;
        Some(Scratch { object, extent, last_iteration_wins: coverage.overwrites_all(lp), condition })
    }

    /// Subscripts where all places have one shape, and otherwise addresses.
    fn cuboids<'b>(&self, places: &[(&'b Access, &Place)]) -> Option<Vec<(&'b Access, Cuboid)>> {
        let (_, first) = places.first()?;
        let has_one_shape = places.iter().all(|(_, place)| self.have_one_shape(first, place));
        let cuboid = |place: &Place| {
            let bytes = |from: Poly| Interval { most: &from + &place.bytes - 1, least: from };
            if has_one_shape {
                place.indices.iter().map(Interval::point).chain([bytes(place.offset.into())]).collect()
            } else {
                vec![bytes(place.address.clone())]
            }
        };
        Some(places.iter().map(|&(access, place)| (access, cuboid(place))).collect())
    }

    /// The hull of the addresses of `places` over the whole region, valid where `condition` holds.
    pub fn extent<'b>(
        &self,
        places: impl Iterator<Item = (&'b Access, &'b Place)>,
        condition: &mut Condition,
    ) -> Option<Interval> {
        let mut ends: [Vec<Poly>; 2] = Default::default();
        for (access, place) in places.unique_by(|(access, place)| (access.scope, *place)) {
            for (_, count) in self.enclosing(access.scope).filter_map(|level| self.scopes[level].counted()) {
                // The bounds of a loop that does not run need not lie in the array.
                if self.is_invariant(count) {
                    condition.and(vec![self.require(&(count - 1), 0)?]);
                }
            }
            let least = self.least(&place.address, access.scope, 0)?;
            let most = self.most(&(&place.address + &place.bytes - 1), access.scope, 0)?;
            for (candidates, end) in ends.iter_mut().zip([-least, most]) {
                if !candidates.iter().any(|other| self.is_nonnegative(&(other - &end), 0)) {
                    candidates.retain(|other| !self.is_nonnegative(&(&end - other), 0));
                    candidates.push(end);
                }
            }
        }
        let [least, most] = ends.map(|candidates| {
            let (first, others) = candidates.split_first()?;
            let beyond = others.iter().map(|other| (other - first).to_expr());
            let beyond = beyond.fold(farro_ir::high::Expr::from(0), |most, one| one.binary(farro_ir::Op::Max, most));
            candidates.iter().all(|end| self.is_known_at_entry(end)).then(|| first + Poly::of(&beyond))
        });
        let extent = Interval { least: -least?, most: most? };
        condition.and(vec![self.require(&(&extent.most - &extent.least), 0)?]);
        Some(extent)
    }
}

impl Coverage<'_> {
    /// The boxes that may meet `wanted` and are surely written, in this iteration of `lp`, before access `position`.
    fn written_before(&self, position: usize, wanted: &Cuboid, lp: ScopeId) -> Vec<Cuboid> {
        let region = self.region;
        let scope = self.accesses[position].0.scope;
        let mut written = Vec::new();
        for (at, (write, cuboid)) in self.accesses.iter().enumerate().rev() {
            if !write.writes || are_plainly_apart(cuboid, wanted) {
                continue;
            }
            let mut levels = region.enclosing(write.scope);
            let mut cuboid = Some(cuboid.clone());
            while let Some((level, inner)) = levels.next().zip(cuboid.take()) {
                let is_shared = region.is_within(scope, level);
                if is_shared && at < position {
                    written.push(inner.clone());
                }
                let Some((index, count)) = region.scopes[level].counted().filter(|_| level != lp) else { break };
                if is_shared {
                    written.extend(self.over_iterations(&inner, level, &index.into()));
                } else if !region.scopes[level].has_exit {
                    cuboid = self.over_iterations(&inner, level, count);
                }
            }
        }
        written
    }

    /// What the first `count` iterations of the loop `level` write, where each writes `cuboid` and they leave no gap.
    fn over_iterations(&self, cuboid: &Cuboid, level: ScopeId, count: &Poly) -> Option<Cuboid> {
        let region = self.region;
        let (index, _) = region.scopes[level].counted()?;
        let ends = || cuboid.iter().flat_map(|interval| [&interval.least, &interval.most]);
        if ends().flat_map(Poly::atoms).any(|atom| region.unknown(atom).is_some_and(|unknown| unknown.home == level)) {
            return None;
        }
        let mut moving = cuboid.iter().positions(|side| side.least.mentions(index) || side.most.mentions(index));
        let mut swept = cuboid.clone();
        let Some(dim) = moving.next() else {
            return region.is_nonnegative(&(count - 1), region.scopes[level].parent).then_some(swept);
        };
        let ((step, least), (other_step, most)) =
            (cuboid[dim].least.linear_in(index)?, cuboid[dim].most.linear_in(index)?);
        let (width, travel) = (&most - &least + 1, &step * (count - 1));
        swept[dim] = match moving.next().is_none() && step == other_step {
            // A count below one gives an empty interval, as it should.
            true if step == width && region.is_nonnegative(&width, level) => Interval { least, most: most + travel },
            true if -step == width && region.is_nonnegative(&width, level) => Interval { least: least + travel, most },
            _ => return None,
        };
        Some(swept)
    }

    /// The tests under which `written` covers `wanted`, a box in `scope`. It prefers to need none.
    fn covers(&mut self, written: &[Cuboid], wanted: &Cuboid, scope: ScopeId) -> Option<Vec<Poly>> {
        [false, true].into_iter().find_map(|may_test| self.search(written.iter().collect(), wanted, scope, may_test))
    }

    fn search(&mut self, written: Vec<&Cuboid>, wanted: &Cuboid, scope: ScopeId, may_test: bool) -> Option<Vec<Poly>> {
        let mut partial = Vec::new();
        for (position, cuboid) in written.iter().enumerate() {
            let (mut tests, mut rest) = (Vec::new(), Vec::new());
            for (dim, (have, want)) in cuboid.iter().zip(wanted).enumerate() {
                self.budget = self.budget.checked_sub(1)?;
                let below = Interval { least: want.least.clone(), most: &have.least - 1 };
                let above = Interval { least: &have.most + 1, most: want.most.clone() };
                for side in [below, above] {
                    match self.region.require(&(&side.least - &side.most - 1), scope) {
                        Some(test) if may_test || test.is_empty() => tests.extend(test),
                        _ => rest.push((dim, side)),
                    }
                }
                if rest.len() > 2 {
                    break;
                }
            }
            match rest[..] {
                [] => return Some(tests),
                [_] => partial.push((position, tests, rest)),
                [(first, _), (second, _)] if first == second && cuboid[first].least != cuboid[first].most => {
                    partial.push((position, tests, rest));
                }
                _ => {}
            }
        }
        partial.into_iter().take(3).find_map(|(position, mut tests, rest)| {
            let mut others = written.clone();
            others.remove(position);
            for (dim, side) in rest {
                let mut part = wanted.clone();
                part[dim] = side;
                tests.extend(self.search(others.clone(), &part, scope, may_test)?);
            }
            Some(tests)
        })
    }

    /// The condition under which all that any iteration of `lp` may write is surely written by each of them.
    fn overwrites_all(&mut self, lp: ScopeId) -> Option<Condition> {
        let region = self.region;
        let is_fixed = |side: &Interval| region.is_invariant(&side.least) && region.is_invariant(&side.most);
        let (mut surely, mut maybe) = (Vec::new(), Vec::new());
        for (write, cuboid) in self.accesses.iter().filter(|(access, _)| access.writes) {
            let whole = region.enclosing(write.scope).take_while(|&level| level != lp).try_fold(
                cuboid.clone(),
                |cuboid, level| match &region.scopes[level].kind {
                    ScopeKind::Counted { count, .. } if !region.scopes[level].has_exit => {
                        self.over_iterations(&cuboid, level, count)
                    }
                    _ => None,
                },
            );
            match whole.filter(|whole| whole.iter().all(is_fixed)) {
                Some(whole) => surely.push(whole),
                None => maybe.push((write.scope, cuboid.clone())),
            }
        }
        let mut condition = Condition::default();
        for (scope, cuboid) in maybe {
            let near: Vec<Cuboid> = surely.iter().filter(|sure| !are_plainly_apart(sure, &cuboid)).cloned().collect();
            condition.and(vec![self.covers(&near, &cuboid, scope)?]);
        }
        Some(condition)
    }
}

fn are_plainly_apart(a: &Cuboid, b: &Cuboid) -> bool {
    let is_below = |low: &Interval, high: &Interval| {
        low.most.as_constant().zip(high.least.as_constant()).is_some_and(|(low, high)| low < high)
    };
    a.iter().zip(b).any(|(a, b)| is_below(a, b) || is_below(b, a))
}
