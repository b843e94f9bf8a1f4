//! Boxes of subscripts: how accesses become them, how neighbours merge, and what a loop sweeps out.

use crate::bounds::Interval;
use crate::poly::{Poly, gcd};
use crate::region::{Access, Place, Region, ScopeId, without_clamp};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) type Cuboid = Vec<Interval>;

/// All that a run of writes in one scope has covered by the last of them.
pub(super) struct Written {
    /// Of that last write, among the array's accesses.
    pub position: usize,
    pub scope: ScopeId,
    pub cuboid: Cuboid,
    /// The position of the write that took this box into a larger one.
    merged_at: Option<usize>,
}

impl Written {
    pub fn is_final(&self) -> bool {
        self.merged_at.is_none()
    }

    pub fn matters_to(&self, read: usize) -> bool {
        self.merged_at.is_none_or(|merged_at| self.position < read && read < merged_at)
    }
}

/// Subscripts where all places have one shape, and otherwise addresses.
pub(super) fn of_places(region: &Region, places: &[(&Access, &Place)]) -> Option<Vec<Cuboid>> {
    let (_, first) = places.first()?;
    if !places.iter().all(|(_, place)| region.have_one_shape(first, place)) {
        return Some(places.iter().map(|(_, place)| vec![place.bytes_touched()]).collect());
    }
    // Where a subscript is always odd, say, the other elements are left out of the count.
    let lattices = (0..first.indices.len()).map(|dim| {
        let moving = first.indices[dim].atoms().filter(|atom| region.home(atom).is_some());
        let origin = moving.fold(first.indices[dim].clone(), |origin, atom| origin.split(atom).1);
        let gaps = places.iter().map(|(_, place)| &place.indices[dim] - &origin);
        let step = gaps.fold(0, |step, gap| gcd(gcd(step, gap.step()), gap.constant().abs()));
        (step > 1).then_some((origin, step as i64))
    });
    let lattices = lattices.collect_vec();
    let cuboid = |place: &Place| {
        let subscripts = place.indices.iter().zip(&lattices).map(|(index, lattice)| match lattice {
            Some((origin, step)) => Some(Interval::point(&(index - origin).divide_exactly(*step)?)),
            None => Some(Interval::point(index)),
        });
        let part = Interval { least: place.offset.into(), most: &place.bytes + (place.offset - 1) };
        subscripts.chain([Some(part)]).collect()
    };
    places.iter().map(|(_, place)| cuboid(place)).collect()
}

/// The writes among `accesses`, but for those that follow a read of the same elements.
pub(super) fn first_writes(region: &Region, accesses: &[(&Access, Cuboid)]) -> Vec<Written> {
    let (mut seen, mut written) = (FxHashSet::default(), Vec::<Written>::new());
    let mut growing: FxHashMap<ScopeId, Vec<usize>> = FxHashMap::default();
    for (position, (access, cuboid)) in accesses.iter().enumerate() {
        let is_update = region.enclosing(access.scope).chain([0]).any(|scope| seen.contains(&(scope, cuboid)));
        seen.insert((access.scope, cuboid));
        if !access.writes || is_update {
            continue;
        }
        let (neighbours, mut cuboid) = (growing.entry(access.scope).or_default(), cuboid.clone());
        while let Some((at, both)) = (neighbours.iter().enumerate().rev())
            .find_map(|(at, &other)| Some((at, joined(region, &written[other].cuboid, &cuboid, access.scope)?)))
        {
            written[neighbours.remove(at)].merged_at = Some(position);
            cuboid = both;
        }
        neighbours.push(written.len());
        written.push(Written { position, scope: access.scope, cuboid, merged_at: None });
    }
    written
}

/// The union of two boxes in `scope`, if it is a box that the loop around them can still sweep.
fn joined(region: &Region, a: &Cuboid, b: &Cuboid, scope: ScopeId) -> Option<Cuboid> {
    let dim = a.iter().zip(b).positions(|(a, b)| a != b).exactly_one().ok()?;
    let width = |side: &Interval| (&side.most - &side.least + 1).as_constant().filter(|&width| width > 0);
    let (low, high) = [(a, b), (b, a)].into_iter().find(|(low, high)| &low[dim].most + 1 == high[dim].least)?;
    let width = width(&low[dim])? + width(&high[dim])?;
    for (index, _) in region.enclosing(scope).filter_map(|level| region.scopes[level].counted()) {
        let (step, _) = low[dim].least.linear_in(index)?;
        if step.as_constant().is_some_and(|step| step != 0 && step.abs() < width) {
            return None;
        }
    }
    let mut both = low.clone();
    both[dim].most = high[dim].most.clone();
    Some(both)
}

/// What the first `count` iterations of the loop `level` write, where each writes `cuboid` and they leave no gap.
pub(super) fn swept(region: &Region, cuboid: &Cuboid, level: ScopeId, count: &Poly) -> Option<Cuboid> {
    let (index, _) = region.scopes[level].counted()?;
    let mut ends = cuboid.iter().flat_map(|interval| [&interval.least, &interval.most]).flat_map(Poly::atoms);
    if ends.any(|atom| region.unknown(atom).is_some_and(|unknown| unknown.home == level)) {
        return None;
    }
    let mut moving = cuboid.iter().positions(|side| side.least.mentions(index) || side.most.mentions(index));
    let mut swept = cuboid.clone();
    let Some(dim) = moving.next() else {
        return region.is_nonnegative(&(count - 1), region.scopes[level].parent).then_some(swept);
    };
    let ((step, least), (other_step, most)) = (cuboid[dim].least.linear_in(index)?, cuboid[dim].most.linear_in(index)?);
    let (width, travel) = (&most - &least + 1, &step * (count - 1));
    swept[dim] = match moving.next().is_none() && step == other_step {
        // A count below one gives an empty interval, as it should.
        true if step == width && region.is_nonnegative(&width, level) => Interval { least, most: most + travel },
        true if &step * -1 == width && region.is_nonnegative(&width, level) => Interval { least: least + travel, most },
        // The columns of an allocatable array: where a clamp acts, the step is zero and the column is empty.
        true if step.terms().len() == 1
            && step.constant() == 0
            && step != unclamped(&step)
            && unclamped(&step) == unclamped(&width) =>
        {
            Interval { least, most: most + travel }
        }
        _ => return None,
    };
    Some(swept)
}

/// `cuboid`, of `access`, with all of the dimension for each subscript that has no known bounds. `whole` is the array.
pub(super) fn widened(region: &Region, cuboid: &Cuboid, access: &Access, whole: &Interval) -> Option<Cuboid> {
    let place = access.place.as_ref().filter(|it| it.base == whole.least && cuboid.len() == it.indices.len() + 1)?;
    let sizes = place.strides.iter().cloned().chain([whole.length()]).collect_vec();
    let counts = sizes.iter().tuple_windows().map(|(stride, next)| next.divide_by_term(stride));
    let (counts, mut widened) = (counts.collect::<Option<Vec<_>>>()?, cuboid.clone());
    for ((side, index), count) in widened.iter_mut().zip(&place.indices).zip(counts) {
        if region.sweep(side, access.scope, 0).is_none() {
            // A subscript that is counted on a lattice has other limits.
            (*side == Interval::point(index)).then_some(())?;
            *side = Interval { least: 0.into(), most: count - 1 };
        }
    }
    (widened != *cuboid).then_some(widened)
}

/// `poly` with `n` for each `max(n, 0)`.
fn unclamped(poly: &Poly) -> Poly {
    poly.atoms().fold(poly.clone(), |poly, atom| match without_clamp(atom) {
        inner if inner == &**atom => poly,
        inner => poly.substitute(atom, &Poly::of(inner)),
    })
}

pub(super) fn are_plainly_apart(a: &Cuboid, b: &Cuboid) -> bool {
    let is_below = |low: &Interval, high: &Interval| {
        low.most.as_constant().zip(high.least.as_constant()).is_some_and(|(low, high)| low < high)
    };
    a.iter().zip(b).any(|(a, b)| is_below(a, b) || is_below(b, a))
}
