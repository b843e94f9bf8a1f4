//! Chooses which rank runs which iterations of a nest.
//!
//! Any choice gives the right answer. The owners of an array that a directive has mapped compute it. Otherwise each
//! array in use suggests a partition, and so do equal blocks and running everything everywhere; the cheapest wins.

use super::Costs;
use super::grid::{Deal, Grid};
use super::set::{Line, Range, length};
use super::view::{Dim, Iterations, Piece};
use farro_abi::dist::{MOST_AXES, Nest};

/// An array counts as wholly swept by a loop that leaves out no more positions than these.
pub const MARGIN: i64 = 8;
/// How many of the partitions that arrays suggest are priced.
const MOST_GUIDES: usize = 3;

/// Deals out axes. With `None`, every rank runs all iterations.
pub type Partition = Option<Grid<usize>>;

/// By rank.
pub fn iterations(partition: &Partition, counts: &[i64; MOST_AXES], ranks: usize) -> Vec<Option<Iterations>> {
    let of_rank = |rank| {
        let mut own: Iterations = counts.map(|count| (0..count).into());
        if let Some(grid) = partition {
            grid.shares(rank)?.for_each(|(&axis, share)| own[axis] = own[axis].meet(share));
        }
        Some(own).filter(|own| own.iter().all(|set| !set.is_empty()))
    };
    (0..ranks).map(of_rank).collect()
}

pub struct Chooser<'a> {
    pub nest: &'a Nest,
    pub pieces: &'a [Piece],
    pub costs: &'a Costs,
}

impl Dim {
    /// Takes an iteration to the middle of its subscripts, if those move as one.
    pub fn middle(&self) -> Option<Line> {
        (self.low.factor == self.high.factor && self.moves())
            .then(|| Line { offset: self.low.offset.midpoint(self.high.offset), ..self.low })
    }
}

impl Chooser<'_> {
    pub fn choose(&self) -> Partition {
        let mut guides: Vec<&Piece> = self.pieces.iter().filter(|it| it.owners.is_some() && !it.is_blurred).collect();
        guides.sort_by_key(|piece| (!piece.view.writes, -piece.hull.bytes()));
        let mut candidates = Vec::new();
        for piece in guides {
            let Some(grid) = self.follow(piece) else { continue };
            if piece.view.writes && piece.tract.as_ref().is_some_and(|tract| tract.is_mapped) {
                return Some(grid);
            }
            if !candidates.contains(&Some(grid.clone())) && candidates.len() < MOST_GUIDES {
                candidates.push(Some(grid));
            }
        }
        // Arrays stay aligned unless something else is clearly better.
        let guided = candidates.len();
        candidates.extend([Some(self.afresh()), None]);
        let priced = candidates
            .into_iter()
            .enumerate()
            .map(|(at, it)| (self.price(&it) * if at < guided { 1.0 } else { 1.1 }, it));
        priced.min_by(|a, b| a.0.total_cmp(&b.0))?.1
    }

    /// Gives each iteration to the owner of what it touches through `piece`.
    fn follow(&self, piece: &Piece) -> Option<Grid<usize>> {
        let owners = piece.owners.as_ref()?;
        let follow = |(dim, deal): &(usize, Deal)| {
            let dim = &piece.view.dims[*dim];
            let (middle, domain) = (dim.middle()?, 0..self.nest.counts[dim.axis]);
            Some((dim.axis, deal.map(|share| share.preimage(middle, &domain))))
        };
        Some(Grid { first_rank: owners.first_rank, deals: owners.deals.iter().map(follow).collect::<Option<_>>()? })
    }

    /// Deals out the axis that moves farthest through an array, preferably one that is written.
    fn afresh(&self) -> Grid<usize> {
        let ranks = self.costs.speeds.len();
        let dims = self.pieces.iter().flat_map(|piece| piece.view.dims.iter().enumerate().map(move |dim| (piece, dim)));
        let widest = dims.filter(|(piece, (_, dim))| dim.middle().is_some() && !piece.is_blurred).max_by_key(
            |(piece, (_, dim))| {
                (self.nest.counts[dim.axis] >= ranks as i64, piece.view.writes, piece.hull.bytes().ilog2(), dim.stride)
            },
        );
        let axis = widest.map_or(0, |(_, (_, dim))| dim.axis);
        let count = self.nest.counts[axis];
        let turn = widest.and_then(|(piece, _)| piece.view.block.as_ref()).map_or(0, |block| block.turn);
        let range = widest.and_then(|(piece, (at, _))| whole_dimension(piece, at, count)).unwrap_or(0..count);
        let deal = match turn.min(count / (8 * ranks as i64)) {
            ..=0 => Deal::weighted(&range, &self.costs.speeds),
            turn => Deal::cyclic(range.start, turn, ranks, 1),
        };
        Grid { first_rank: 0, deals: vec![(axis, deal)] }
    }

    /// The cycles that the slowest rank takes.
    fn price(&self, partition: &Partition) -> f64 {
        let Chooser { nest, pieces, costs } = *self;
        let ranks = costs.speeds.len();
        let all: f64 = nest.counts.iter().map(|&count| count as f64).product();
        let of_rank = |(rank, own): (usize, Option<Iterations>)| {
            let share = own.as_ref().map_or(0.0, |own| own.iter().map(|set| set.len() as f64).product::<f64>() / all);
            let mut bytes = if partition.is_some() { nest.result_bytes * ranks as i64 } else { 0 };
            for piece in pieces {
                let section = piece.section(own.as_ref());
                let is_handed_on = piece.view.writes && partition.is_some();
                bytes += match &piece.tract {
                    Some(tract) => {
                        let is_fetched = !tract.is_whole.get() && (is_handed_on || !piece.view.writes);
                        let trips = i64::from(is_fetched) + i64::from(is_handed_on);
                        section.map_or(0, |section| trips * piece.foreign_bytes(&section, rank))
                    }
                    None if !is_handed_on || super::adopt::may_adopt(piece, partition) => 0,
                    None => piece.hull.bytes() - section.map_or(0, |section| section.bytes()),
                };
            }
            share * nest.work as f64 / costs.speeds[rank] + costs.of_message(bytes) as f64
        };
        let planning = if partition.is_some() { costs.message as f64 / 4.0 } else { 0.0 };
        iterations(partition, &nest.counts, ranks).into_iter().enumerate().map(of_rank).fold(0.0, f64::max) + planning
    }
}

/// The iterations that would sweep all of dimension `at`, where the loop's own `count` nearly does. Cutting those
/// gives arrays of one shape the same blocks, whichever loop writes them first.
fn whole_dimension(piece: &Piece, at: usize, count: i64) -> Option<Range> {
    let (dims, block) = (&piece.view.dims, piece.view.block.as_ref()?);
    let extent = dims.get(at + 1).map_or(block.bytes - piece.hull.start, |next| next.stride) / dims[at].stride;
    let middle = dims[at].middle()?;
    let range = middle.leading_into(&(0..extent));
    (count..=count + MARGIN).contains(&length(&range)).then_some(range)
}
