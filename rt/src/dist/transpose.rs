//! Carries out a nest that only copies one array into another which is distributed along other axes.
//!
//! Fetching would leave a copy of the source on each rank, on many pages. Here the elements go straight to where they
//! belong, a few peers at a time, and the compiled nest copies only what a rank has both sides of.

use super::grid::Grid;
use super::job::Job;
use super::network::Move;
use super::partition::follow;
use super::schedule::{self, Schedule};
use super::section::Section;
use super::view::{Dim, Iterations, Piece};
use farro_abi::dist::{MOST_AXES, Nest};
use std::rc::Rc;

/// With fewer ranks, the buffers would be as large as the copy.
const FEWEST_RANKS: usize = 4;
/// The buffers hold about this part of a rank's share.
const BATCHES: usize = 16;

pub struct Transposition {
    /// Of the source's block.
    address: i64,
    batches: Vec<Batch>,
}

#[derive(Default)]
struct Batch {
    incoming: Vec<Rc<Move>>,
    /// Each peer, and its elements with their dimensions in the order of the target's.
    outgoing: Vec<(usize, Walk)>,
}

/// Elements at `start` plus one offset from each list, the first of which changes fastest.
struct Walk {
    start: i64,
    element_bytes: usize,
    offsets: Vec<Vec<i64>>,
}

/// The bytes of an element, and the dimensions, if each axis steps through one and the rest are single.
fn elements(piece: &Piece, nest: &Nest) -> Option<(i64, Vec<Dim>)> {
    let (bytes, dims) = piece.view.dims.split_first()?;
    let is_single = |dim: &Dim| dim.low == dim.high && dim.low.divisor == 1;
    let moving: Vec<Dim> = dims.iter().filter(|dim| dim.moves()).cloned().collect();
    let is_stepped = |axis: usize| {
        let mut own = moving.iter().filter(|dim| dim.axis == axis);
        let is_whole = |dim: &Dim| dim.range == dim.low.over(&(0..nest.counts[axis]));
        own.next().map_or(nest.counts[axis] == 1, is_whole) && own.next().is_none()
    };
    let is_plain = !piece.is_blurred && !bytes.moves() && dims.iter().all(is_single) && (0..MOST_AXES).all(is_stepped);
    is_plain.then(|| (bytes.range.end - bytes.range.start, moving))
}

impl Walk {
    fn bytes(&self) -> usize {
        self.offsets.iter().map(Vec::len).product::<usize>() * self.element_bytes
    }

    /// # Safety
    /// The elements exist, counted from `address`.
    unsafe fn pack(&self, address: i64, offsets: &[Vec<i64>], buffer: &mut Vec<u8>) {
        let Some((outer, inner)) = offsets.split_last() else { return };
        // SAFETY: promised by the caller.
        let element =
            |offset: &i64, bytes| unsafe { std::slice::from_raw_parts((address + offset) as *const u8, bytes) };
        match (inner, self.element_bytes) {
            // A constant size makes each copy one instruction.
            ([], 4) => outer.iter().for_each(|at| buffer.extend_from_slice(element(at, 4))),
            ([], 8) => outer.iter().for_each(|at| buffer.extend_from_slice(element(at, 8))),
            ([], 16) => outer.iter().for_each(|at| buffer.extend_from_slice(element(at, 16))),
            ([], bytes) => outer.iter().for_each(|at| buffer.extend_from_slice(element(at, bytes))),
            // SAFETY: promised by the caller.
            _ => outer.iter().for_each(|at| unsafe { self.pack(address + at, inner, buffer) }),
        }
    }
}

impl Job {
    /// Also returns the iterations that are left for this rank to run.
    pub fn plan_transposition(&self, nest: &Nest, pieces: &[Piece]) -> Option<(Transposition, Option<Iterations>)> {
        let [to, from] = pieces else { return None };
        let (to, from) = if to.view.writes { (to, from) } else { (from, to) };
        let is_scattered = from.tract.as_ref().is_some_and(|tract| !tract.is_whole.get());
        let is_fit = to.view.fills && !from.view.writes && to.view.address != from.view.address && is_scattered;
        (nest.is_copy != 0 && nest.ordered == 0 && self.ranks >= FEWEST_RANKS && is_fit).then_some(())?;
        let ((bytes, targets), (source_bytes, sources)) = (elements(to, nest)?, elements(from, nest)?);
        let [writers, holders] = [follow(to, nest)?, follow(from, nest)?];
        let axes = |grid: &Grid<usize>| Vec::from_iter(grid.deals.iter().map(|(axis, _)| *axis));
        let all = schedule::all(nest);
        let is_whole = |piece: &Piece| piece.hull.bytes() == bytes * nest.counts.iter().product::<i64>();
        (bytes == source_bytes && axes(&writers) != axes(&holders) && is_whole(to) && is_whole(from)).then_some(())?;

        let [writers, holders] =
            [writers, holders].map(|grid| Some(Schedule::of(&Some(grid), nest, &self.costs)?.at(0)));
        let (writers, holders) = (writers?, holders?);
        let between = |holder: usize, writer: usize| {
            let (held, written) = holders[holder].as_ref().zip(writers[writer].as_ref())?;
            let both: Iterations = std::array::from_fn(|axis| held[axis].meet(&written[axis]));
            (!both.iter().any(|set| set.is_empty())).then_some(both)
        };
        let start = from.section(Some(&all.map(|_| (0..1).into())))?.span().start;
        let walk = |iterations: Iterations| {
            let offsets = |target: &Dim| {
                let source = sources.iter().find(|dim| dim.axis == target.axis);
                let step = source.map_or(0, |dim| dim.low.factor * dim.stride);
                let mut offsets: Vec<i64> = iterations[target.axis].runs().flatten().map(|at| at * step).collect();
                if target.low.factor < 0 {
                    offsets.reverse();
                }
                offsets
            };
            Walk { start, element_bytes: bytes as usize, offsets: targets.iter().map(offsets).collect() }
        };
        let mut batches: Vec<Batch> = (0..BATCHES).map(|_| Batch::default()).collect();
        for distance in 1..self.ranks {
            let (sender, receiver) =
                ((self.rank + self.ranks - distance) % self.ranks, (self.rank + distance) % self.ranks);
            let batch = &mut batches[distance * BATCHES / self.ranks];
            let incoming =
                |section| Move { peer: sender, is_outgoing: false, round: 0, address: to.view.address, section };
            batch.incoming.extend(to.section(between(sender, self.rank).as_ref()).map(incoming).map(Rc::new));
            batch.outgoing.extend(between(self.rank, receiver).map(|iterations| (receiver, walk(iterations))));
        }
        Some((Transposition { address: from.view.address, batches }, between(self.rank, self.rank)))
    }

    pub fn transpose(&self, Transposition { address, batches }: &Transposition) {
        crate::threads::stages::flush_all();
        let mut buffer = Vec::new();
        for Batch { incoming, outgoing } in batches {
            buffer.clear();
            buffer.reserve(outgoing.iter().map(|(_, walk)| walk.bytes()).sum());
            let mut moves = incoming.clone();
            for (peer, walk) in outgoing {
                let section = Section::of_bytes(buffer.len() as i64..(buffer.len() + walk.bytes()) as i64);
                // SAFETY: the walk lies in the part of the source that this rank owns.
                unsafe { walk.pack(address + walk.start, &walk.offsets, &mut buffer) };
                moves.push(Rc::new(Move {
                    peer: *peer,
                    is_outgoing: true,
                    round: 0,
                    address: buffer.as_ptr() as i64,
                    section,
                }));
            }
            super::notes::wish(incoming, crate::profile::Pattern::General);
            self.exchange(moves, None);
        }
    }
}
