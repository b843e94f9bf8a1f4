//! Chooses which rank runs which iterations of a nest.
//!
//! Any choice gives the right answer. The owners of an array that a directive has mapped compute it. Otherwise each
//! array in use suggests a partition, and so do equal blocks and running everything everywhere; the cheapest wins.

use super::Costs;
use super::adopt::may_adopt;
use super::costs::Load;
use super::grid::{Deal, Grid};
use super::schedule::{Partition, Schedule, is_ordered, share_of};
use super::set::{Line, Range, length};
use super::view::{Dim, Iterations, Piece};
use farro_abi::dist::Nest;

/// An array counts as wholly swept by a loop that leaves out no more positions than these.
pub const MARGIN: i64 = 8;
/// How many of the partitions that arrays suggest are priced.
const MOST_GUIDES: usize = 3;
/// Arrays stay aligned unless something else is clearly better.
const PRICE_OF_CHANGE: f64 = 1.1;

/// With fewer positions for each of this many ranks or more, an array is cut along two dimensions.
const THINNEST_BLOCK: usize = 8;

pub struct Chooser<'a> {
    pub nest: &'a Nest,
    pub pieces: &'a [Piece],
    pub costs: &'a Costs,
    pub load: Load,
}

impl Dim {
    /// Takes an iteration to the middle of its subscripts, if those move as one.
    pub fn middle(&self) -> Option<Line> {
        (self.low.factor == self.high.factor && self.moves())
            .then(|| Line { offset: self.low.offset.midpoint(self.high.offset), ..self.low })
    }
}

/// Gives each iteration to the owner of what it touches through `piece`.
pub fn follow(piece: &Piece, nest: &Nest) -> Option<Grid<usize>> {
    let owners = piece.owners.as_ref()?;
    let follow = |(dim, deal): &(usize, Deal)| {
        let dim = &piece.view.dims[*dim];
        let (middle, domain) = (dim.middle()?, 0..nest.counts[dim.axis]);
        Some((dim.axis, deal.map(|share| share.preimage(middle, &domain))))
    };
    Some(Grid { first_rank: owners.first_rank, deals: owners.deals.iter().map(follow).collect::<Option<_>>()? })
}

impl Chooser<'_> {
    pub fn choose(&self) -> Partition {
        let mut guides: Vec<&Piece> = self.pieces.iter().filter(|it| it.owners.is_some() && !it.is_blurred).collect();
        guides.sort_by_key(|piece| (!piece.view.writes, -piece.hull.bytes()));
        // A new array would take on the shift of one that it is computed from, and a few rows would travel for ever.
        let is_automatic = |piece: &&Piece| !piece.view.writes && piece.tract.as_ref().is_some_and(|it| !it.is_mapped);
        let fresh = self.afresh(false);
        let orphans = self.pieces.iter().filter(|piece| guides.iter().all(is_automatic) && may_adopt(piece, &fresh));
        let slack = orphans.map(|piece| piece.hull.bytes() / self.costs.speeds.len() as i64 / MARGIN).max();
        let slack = slack.filter(|_| !guides.is_empty()).unwrap_or(0);
        let mut candidates = Vec::new();
        for piece in guides {
            let is_fit = |grid: &Grid<usize>| {
                self.nest.ordered == 0 || Schedule::of(&Some(grid.clone()), self.nest, self.costs).is_some()
            };
            let Some(grid) = follow(piece, self.nest).filter(is_fit) else { continue };
            if piece.view.writes && piece.tract.as_ref().is_some_and(|tract| tract.is_mapped) {
                return Some(grid);
            }
            if !candidates.contains(&Some(grid.clone())) && candidates.len() < MOST_GUIDES {
                candidates.push(Some(grid));
            }
        }
        let mut priced: Vec<(f64, Partition)> = candidates.into_iter().map(|it| (self.price(&it), it)).collect();
        if slack > 0 {
            priced.push((self.price(&fresh) - self.costs.of_message(slack) as f64, fresh.clone()));
        }
        let pipeline = (self.nest.ordered != 0).then(|| self.afresh(true)).flatten();
        let others = [fresh.filter(|_| slack == 0), pipeline].into_iter().flatten().map(Some).chain([None]);
        priced.extend(others.map(|it| (self.price(&it) * PRICE_OF_CHANGE, it)));
        priced.into_iter().min_by(|a, b| a.0.total_cmp(&b.0))?.1
    }

    /// Deals out the axis that moves farthest through an array, preferably one that is written.
    fn afresh(&self, among_ordered: bool) -> Option<Grid<usize>> {
        let is_open = |axis: usize| is_ordered(self.nest, axis) == among_ordered && self.nest.counts[axis] > 1;
        let ranks = self.costs.speeds.len();
        let dims = self.pieces.iter().flat_map(|piece| piece.view.dims.iter().enumerate().map(move |dim| (piece, dim)));
        let widest = dims
            .filter(|(piece, (_, dim))| dim.middle().is_some() && is_open(dim.axis) && !piece.is_blurred)
            .max_by_key(|(piece, (_, dim))| {
                (self.nest.counts[dim.axis] >= ranks as i64, piece.view.writes, piece.hull.bytes().ilog2(), dim.stride)
            });
        let axis = widest.map(|(_, (_, dim))| dim.axis).or((is_open(0) && !among_ordered).then_some(0))?;
        let count = self.nest.counts[axis];
        let turn = widest
            .and_then(|(piece, _)| piece.view.block.as_ref())
            .filter(|_| !among_ordered)
            .map_or(0, |block| block.turn);
        let range = widest.and_then(|(piece, (at, _))| whole_dimension(piece, at, count)).unwrap_or(0..count);
        if let Some(grid) = widest
            .filter(|_| turn == 0 && !among_ordered)
            .and_then(|(piece, (at, _))| self.in_two_dimensions(piece, at))
        {
            return Some(grid);
        }
        let deal = match turn.min(count / (8 * ranks as i64)) {
            ..=0 => Deal::weighted(&range, &self.costs.speeds),
            turn => Deal::cyclic(range.start, turn, ranks, 1),
        };
        Some(Grid { first_rank: 0, deals: vec![(axis, deal)] })
    }

    /// Where blocks of dimension `outer` would be mostly edge, cuts the next one in too.
    fn in_two_dimensions(&self, piece: &Piece, outer: usize) -> Option<Grid<usize>> {
        let (dims, speeds) = (&piece.view.dims, &self.costs.speeds);
        let is_open =
            |dim: &Dim| dim.middle().is_some() && !is_ordered(self.nest, dim.axis) && dim.axis != dims[outer].axis;
        let both = [dims[..outer].iter().rposition(is_open)?, outer];
        let [inner_count, outer_count] = both.map(|at| self.nest.counts[dims[at].axis] as usize);
        let ranks = speeds.len();
        let is_thin = ranks >= THINNEST_BLOCK && outer_count < THINNEST_BLOCK * ranks;
        (is_thin && speeds.iter().all(|speed| *speed == speeds[0])).then_some(())?;
        let edge = |&parts: &usize| inner_count.div_ceil(parts) + outer_count.div_ceil(ranks / parts);
        let parts = (1..=ranks.min(inner_count)).filter(|&parts| ranks.is_multiple_of(parts)).min_by_key(edge)?;
        let deal = |(at, (parts, rank_stride)): (usize, (usize, usize))| {
            let count = self.nest.counts[dims[at].axis];
            let range = whole_dimension(piece, at, count).unwrap_or(0..count);
            (dims[at].axis, Deal { rank_stride, ..Deal::weighted(&range, &speeds[..parts]) })
        };
        let deals = both.into_iter().zip([(parts, 1), (ranks / parts, parts)]).filter(|(_, (parts, _))| *parts > 1);
        Some(Grid { first_rank: 0, deals: deals.map(deal).collect() })
    }

    /// The cycles that the slowest rank takes.
    fn price(&self, partition: &Partition) -> f64 {
        let Chooser { nest, pieces, costs, load } = *self;
        let ranks = costs.speeds.len();
        let Some(schedule) = Schedule::of(partition, nest, costs) else { return f64::INFINITY };
        let waiting = schedule.steps as f64 / schedule.strips as f64;
        let of_rank = |(rank, own): (usize, &Option<(Iterations, i64)>)| {
            let own = own.as_ref().map(|(own, _)| own);
            let share = own.map_or(0.0, |own| share_of(own, nest));
            let mut bytes = if partition.is_some() { nest.result_bytes * ranks as i64 } else { 0 };
            for piece in pieces {
                let section = piece.section(own);
                let is_handed_on = piece.view.writes && partition.is_some();
                bytes += match &piece.tract {
                    Some(tract) => {
                        let is_fetched =
                            !tract.is_whole.get() && (is_handed_on && !piece.view.fills || !piece.view.writes);
                        let trips = i64::from(is_fetched) + i64::from(is_handed_on);
                        section.map_or(0, |section| trips * piece.foreign_bytes(&section, rank))
                    }
                    None if !is_handed_on || may_adopt(piece, partition) => 0,
                    None => piece.hull.bytes() - section.map_or(0, |section| section.bytes()),
                };
            }
            waiting * costs.of_share(load, share) / costs.speeds[rank] + costs.of_message(bytes) as f64
        };
        let planning = if partition.is_some() { costs.machine.message as f64 / 4.0 } else { 0.0 };
        schedule.shares.iter().enumerate().map(of_rank).fold(0.0, f64::max)
            + planning
            + ((schedule.steps - 1) * costs.machine.message) as f64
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
