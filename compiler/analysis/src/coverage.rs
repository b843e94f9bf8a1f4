//! Whether an array is scratch space: each iteration writes every element before it reads it.
//!
//! Accesses become boxes of subscripts. A read is covered when the boxes surely written before it, in the same
//! iteration, contain its own. Sizes that only the running program knows become conditions.

mod boxes;
mod search;

use crate::bounds::Interval;
use crate::condition::{Clause, Condition};
use crate::poly::Poly;
use crate::region::{Access, Agent, Place, Region, ScopeId, ScopeKind};
use boxes::{Cuboid, Written, are_plainly_apart};
use farro_ir::high::Expr;
use farro_ir::{ObjectId, Op};
use itertools::Itertools;
use search::Search;

/// The largest array that is copied whole because the part in use is not known.
const LARGEST_COPY: i64 = 1 << 18;
/// The largest array that each iteration copies.
const LARGEST_COPY_IN: i64 = 1 << 12;

/// An array of which each iteration can have a copy of its own.
#[derive(Clone, Debug)]
pub struct Scratch {
    pub object: ObjectId,
    /// The addresses that the loop touches, the same on every iteration.
    pub extent: Interval,
    /// Whether every iteration writes the same elements, so that the last one decides what the array holds afterwards.
    pub last_iteration_wins: Option<Condition>,
    pub condition: Condition,
    /// Whether reads are covered even where `condition` fails.
    pub is_always_covered: bool,
    /// Whether each copy must start with the array's contents, for reads of elements that no iteration writes.
    pub is_copied_in: bool,
    /// All of the array, where that is known.
    pub whole: Option<Interval>,
}

/// The accesses to one array.
pub(crate) struct Coverage<'a> {
    region: &'a Region<'a>,
    /// Each with its subscripts and the part of an element that it touches.
    accesses: Vec<(&'a Access, Cuboid)>,
    /// The writes that do not just update what was read.
    written: Vec<Written>,
    search: Search<'a>,
    /// All of the array.
    whole: Option<Interval>,
}

impl Region<'_> {
    /// Whether `object` is scratch space for `lp`, the region's one loop. `allocation` holds all of an array whose size
    /// is not fixed, where that is known.
    pub fn as_scratch(&self, object: ObjectId, lp: ScopeId, allocation: Option<Interval>) -> Option<Scratch> {
        let places = self.movable_places(object)?;
        // Most arrays fail here. A read under a condition, though, may follow a write of an earlier inner iteration.
        places.first().filter(|(access, _)| access.writes || self.loop_of(access.scope) != access.scope)?;
        let whole = self.whole(object).or(allocation);
        let mut coverage = Coverage { whole: whole.clone(), ..Coverage::of(self, &places)? };
        let is_within =
            |limit: i64| whole.as_ref().and_then(|it| it.length().as_constant()).is_some_and(|it| it <= limit);
        let (is_tiny, is_small) = (is_within(LARGEST_COPY_IN), is_within(LARGEST_COPY));
        let Some(mut condition) = coverage.covers_reads(lp) else {
            let (extent, condition) = (whole.clone().filter(|_| is_tiny)?, coverage.is_filled_first(lp)?);
            let last_iteration_wins = Some(Condition::default());
            return Some(Scratch {
                object,
                extent,
                last_iteration_wins,
                condition,
                is_always_covered: false,
                is_copied_in: true,
                whole,
            });
        };
        let is_always_covered = condition.is_true();
        let first_writes =
            places.iter().enumerate().filter(|(at, _)| coverage.written.iter().any(|it| it.position == *at));
        let mut needs = Condition::default();
        let hull = self.extent(first_writes.map(|(_, place)| *place), &mut needs);
        let writes_alike = (is_small && coverage.writes_alike(lp)).then(Condition::default);
        // Only a hull of sure writes is known to lie inside the array, as one that is copied back must.
        let (extent, last_iteration_wins) = match (hull, coverage.overwrites_all(lp)) {
            (Some(hull), wins) if wins.is_some() || writes_alike.is_none() => {
                condition.and_all(needs);
                (hull, wins)
            }
            (_, wins) => (whole.clone()?, wins.or(writes_alike)),
        };
        Some(Scratch { object, extent, last_iteration_wins, condition, is_always_covered, is_copied_in: false, whole })
    }

    /// All accesses that may reach `object`, if each names it and could be pointed at a copy instead.
    pub fn movable_places(&self, object: ObjectId) -> Option<Vec<(&Access, &Place)>> {
        let accesses = self.accesses.iter().filter(|access| self.objects.may_overlap(access.object, object));
        let is_movable = |access: &Access| access.object == object && access.agent != Agent::Callee;
        accesses.map(|access| Some((access, access.place.as_ref().filter(|_| is_movable(access))?))).collect()
    }

    /// The addresses of an object of fixed size.
    pub fn whole(&self, object: ObjectId) -> Option<Interval> {
        let start = Poly::atom(Expr::Base(object));
        Some(Interval { most: &start + (self.objects.size(object)? - 1), least: start })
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
            if self.is_invariant(&place.bytes) {
                condition.and(vec![self.require(&(&place.bytes - 1), 0)?]);
            }
            let Interval { least, most } = self.sweep(&place.bytes_touched(), access.scope, 0)?;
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
            let beyond = beyond.fold(Expr::from(0), |most, one| one.binary(Op::Max, most));
            candidates.iter().all(|end| self.is_known_at_entry(end)).then(|| first + Poly::of(&beyond))
        });
        let extent = Interval { least: -least?, most: most? };
        condition.and(vec![self.require(&(&extent.most - &extent.least), 0)?]);
        Some(extent)
    }
}

impl<'a> Coverage<'a> {
    pub(crate) fn of(region: &'a Region<'a>, places: &[(&'a Access, &Place)]) -> Option<Coverage<'a>> {
        Some(Coverage::of_boxes(region, places, boxes::of_places(region, places)?))
    }

    /// Like `of`, with addresses in place of subscripts.
    pub(crate) fn by_address(region: &'a Region<'a>, places: &[(&'a Access, &Place)]) -> Coverage<'a> {
        Coverage::of_boxes(region, places, places.iter().map(|(_, place)| vec![place.bytes_touched()]).collect())
    }

    fn of_boxes(region: &'a Region<'a>, places: &[(&'a Access, &Place)], cuboids: Vec<Cuboid>) -> Coverage<'a> {
        let accesses = places.iter().map(|(access, _)| *access).zip(cuboids).collect_vec();
        Coverage {
            region,
            written: boxes::first_writes(region, &accesses),
            accesses,
            search: Search::new(region),
            whole: None,
        }
    }

    /// The condition under which each iteration of `lp`, or with 0 the region, reads only what it has written.
    pub(crate) fn covers_reads(&mut self, lp: ScopeId) -> Option<Condition> {
        let mut condition = Condition::default();
        let reads = self.accesses.iter().enumerate().filter(|(_, (access, _))| !access.writes);
        for (position, (read, cuboid)) in reads.unique_by(|(_, (access, cuboid))| (access.scope, cuboid)) {
            let ways = self.search.covers(&self.written_before(position, Some(cuboid), lp), cuboid, read.scope);
            condition
                .and_exactly(ways.or_else(|| self.hold_any(&self.written_before(position, None, lp), cuboid, read))?);
        }
        Some(condition)
    }

    /// The condition under which each iteration of `lp` starts by filling the same elements, and writes no others. It
    /// may then read any element: the rest never change.
    fn is_filled_first(&self, lp: ScopeId) -> Option<Condition> {
        // Inner loops that every iteration runs alike may lie around it all.
        let region = self.region;
        let holds_all =
            |level: &ScopeId| self.accesses.iter().all(|(access, _)| region.is_within(access.scope, *level));
        let is_steady = |level: ScopeId| {
            region.scopes[level].counted().is_some_and(|(_, count)| region.is_invariant(count))
                && !region.scopes[level].has_exit
        };
        let mut levels = region.enclosing(self.accesses[0].0.scope).filter(holds_all);
        let lp = levels.find(|&level| region.enclosing(level).take_while(|&it| it != lp).all(is_steady))?;
        let (first_read, _) = self.accesses.iter().find_position(|(access, _)| !access.writes)?;
        let is_outside = |write: &&Written| {
            let mut loops = self.region.enclosing(write.scope).take_while(|&level| level != lp);
            write.position < first_read
                && !loops.any(|level| self.region.is_within(self.accesses[first_read].0.scope, level))
        };
        let filled = self.written.iter().filter(is_outside).filter_map(|write| self.sure_box(write, lp)).collect_vec();
        let mut condition = Condition::default();
        for (write, cuboid) in self.accesses.iter().filter(|(access, _)| access.writes) {
            condition.and_exactly(self.search.covers(&filled, cuboid, write.scope)?);
        }
        Some(condition)
    }

    /// The alternatives under which `boxes` hold `cuboid`, of `access`, whatever the data that its subscripts come from.
    fn hold_any(&self, boxes: &[Cuboid], cuboid: &Cuboid, access: &Access) -> Option<Clause> {
        let by_dimension = || {
            let widened = boxes::widened(self.region, cuboid, access, self.whole.as_ref()?)?;
            self.search.covers(boxes, &widened, access.scope)
        };
        self.hold_whole_array(boxes).or_else(by_dimension)
    }

    /// The alternatives under which one of `boxes` has as many bytes as the array, and so holds any element at all.
    fn hold_whole_array(&self, boxes: &[Cuboid]) -> Option<Clause> {
        let size = &self.whole.as_ref()?.length();
        let is_whole = |cuboid: &Cuboid| {
            let sides = cuboid.iter().map(Interval::length).collect_vec();
            let excess = sides.iter().fold(Poly::from(1), |bytes, side| bytes * side) - size;
            // Only by chance would a fixed size equal one that the program computes.
            (excess.as_constant().is_some()
                || size.as_constant().is_none() && sides.iter().any(|it| it.as_constant().is_none()))
            .then_some(())?;
            let tests = sides.into_iter().map(|side| side - 1).chain([excess]);
            let tests = tests.filter(|test| test.as_constant().is_none_or(|it| it < 0)).collect_vec();
            tests
                .iter()
                .all(|test| test.as_constant().is_none() && self.region.is_known_at_entry(test))
                .then_some(tests)
        };
        Some(boxes.iter().filter_map(is_whole).unique().collect_vec()).filter(|ways| !ways.is_empty())
    }

    /// The boxes that may meet `wanted` and are surely written, in this iteration of `lp`, before access `position`.
    fn written_before(&self, position: usize, wanted: Option<&Cuboid>, lp: ScopeId) -> Vec<Cuboid> {
        let (region, scope) = (self.region, self.accesses[position].0.scope);
        let mut boxes = Vec::new();
        for write in self.written.iter().rev().filter(|write| write.matters_to(position)) {
            if wanted.is_some_and(|wanted| are_plainly_apart(&write.cuboid, wanted)) {
                continue;
            }
            let mut levels = region.enclosing(write.scope).chain([0]);
            let mut cuboid = Some(write.cuboid.clone());
            while let Some((level, inner)) = levels.next().zip(cuboid.take()) {
                let is_shared = region.is_within(scope, level);
                if is_shared && write.position < position {
                    boxes.push(inner.clone());
                }
                match region.scopes[level].counted() {
                    _ if level == lp => {}
                    Some((index, _)) if is_shared => boxes.extend(boxes::swept(region, &inner, level, &index.into())),
                    _ if is_shared || region.scopes[level].has_exit => {}
                    Some((_, count)) => cuboid = boxes::swept(region, &inner, level, count),
                    None => cuboid = self.is_implied(level, scope, lp).then_some(inner),
                }
            }
        }
        boxes
    }

    /// Whether the conditional scope `level` has run if `scope` does, since one condition guards both.
    fn is_implied(&self, level: ScopeId, scope: ScopeId, lp: ScopeId) -> bool {
        let region = self.region;
        let Some(guard) = &region.scopes[level].guard else { return false };
        !guard.any(|node| region.home(node).is_some_and(|home| home != lp))
            && region.enclosing(scope).any(|other| region.scopes[other].guard.as_ref() == Some(guard))
    }

    /// All that `write` surely covers in one iteration of `lp`, or with 0 in the region, if that is always the same box.
    fn sure_box(&self, write: &Written, lp: ScopeId) -> Option<Cuboid> {
        let region = self.region;
        let mut levels = region.enclosing(write.scope).take_while(|&level| level != lp);
        let whole = levels.try_fold(write.cuboid.clone(), |cuboid, level| {
            let (_, count) = region.scopes[level].counted().filter(|_| !region.scopes[level].has_exit)?;
            boxes::swept(region, &cuboid, level, count)
        });
        whole.filter(|whole| {
            whole.iter().all(|side| region.is_invariant(&side.least) && region.is_invariant(&side.most))
        })
    }

    pub(crate) fn sure_boxes(&self, lp: ScopeId) -> Vec<Cuboid> {
        self.written
            .iter()
            .filter(|write| write.is_final())
            .filter_map(|write| self.sure_box(write, lp))
            .unique()
            .collect()
    }

    /// Whether `write` touches the same elements on every iteration of `lp`. `is_fit` may refuse a scope around it.
    fn is_repeated(&self, write: &Written, lp: ScopeId, is_fit: impl Fn(ScopeId) -> bool) -> bool {
        let region = self.region;
        let Some((index, _)) = region.scopes[lp].counted() else { return false };
        let runs_alike = |level: ScopeId| match &region.scopes[level].kind {
            ScopeKind::Counted { count, .. } => !region.scopes[level].has_exit && region.ignores(count, index),
            ScopeKind::Conditional => {
                region.scopes[level].guard.as_ref().is_some_and(|guard| !guard.any(|node| *node == index.into()))
            }
            ScopeKind::Repeat => false,
        };
        write.cuboid.iter().all(|side| region.ignores(&side.least, index) && region.ignores(&side.most, index))
            && region.enclosing(write.scope).take_while(|&level| level != lp).all(|it| runs_alike(it) && is_fit(it))
    }

    fn writes_alike(&self, lp: ScopeId) -> bool {
        self.written.iter().all(|write| self.is_repeated(write, lp, |_| true))
    }

    /// The condition under which all that any iteration of `lp` may write is surely written by each of them.
    fn overwrites_all(&mut self, lp: ScopeId) -> Option<Condition> {
        let region = self.region;
        let is_rectangular =
            |level: ScopeId| region.scopes[level].counted().is_some_and(|it| region.is_invariant(it.1));
        let (surely, mut condition) = (self.sure_boxes(lp), Condition::default());
        for write in self.written.iter().filter(|write| write.is_final()) {
            let is_affine = !write.cuboid.iter().any(|side| region.has_unknown(&side.least));
            if !(is_affine && self.is_repeated(write, lp, is_rectangular)) {
                let near = surely.iter().filter(|sure| !are_plainly_apart(sure, &write.cuboid)).cloned().collect_vec();
                let ways = self.search.covers(&near, &write.cuboid, write.scope);
                condition.and_exactly(
                    ways.or_else(|| self.hold_any(&surely, &write.cuboid, self.accesses[write.position].0))?,
                );
            }
        }
        Some(condition)
    }
}
