//! Deals positions or iterations to an arrangement of ranks.

use super::set::{EVERYTHING, Range, Set, length};

/// How one dimension of an arrangement shares out all whole numbers.
#[derive(Clone, Debug, PartialEq)]
pub struct Deal {
    /// By coordinate.
    pub shares: Vec<Set>,
    /// How far apart the ranks of neighbouring coordinates are.
    pub rank_stride: usize,
}

/// An arrangement of ranks, each dimension of which deals out some `T`.
#[derive(Clone, Debug, PartialEq)]
pub struct Grid<T> {
    /// The rank whose coordinates are all zero.
    pub first_rank: usize,
    pub deals: Vec<(T, Deal)>,
}

impl Deal {
    /// Blocks that meet at `cuts`.
    pub fn blocks(cuts: impl Iterator<Item = i64>, rank_stride: usize) -> Deal {
        let edges: Vec<i64> = [EVERYTHING.start].into_iter().chain(cuts).chain([EVERYTHING.end]).collect();
        Deal { shares: edges.windows(2).map(|edge| (edge[0]..edge[1]).into()).collect(), rank_stride }
    }

    /// Blocks of `range` in proportion to `weights`.
    pub fn weighted(range: &Range, weights: &[f64]) -> Deal {
        let (total, mut before) = (weights.iter().sum::<f64>(), 0.0);
        let cuts = weights[..weights.len() - 1].iter().map(|weight| {
            before += weight;
            range.start + (length(range) as f64 * before / total).round() as i64
        });
        Deal::blocks(cuts, 1)
    }

    pub fn cyclic(first: i64, turn: i64, coordinates: usize, rank_stride: usize) -> Deal {
        let count = coordinates as i64;
        Deal {
            shares: (0..count).map(|at| Set::periodic(turn * count, first + at * turn, turn)).collect(),
            rank_stride,
        }
    }

    pub fn map(&self, change: impl Fn(&Set) -> Set) -> Deal {
        Deal { shares: self.shares.iter().map(change).collect(), rank_stride: self.rank_stride }
    }

    /// What the coordinate that holds `position` adds to a rank.
    pub fn rank_offset(&self, position: i64) -> usize {
        self.shares.iter().position(|share| share.contains(position)).unwrap_or(0) * self.rank_stride
    }
}

impl<T> Grid<T> {
    pub fn on_rank(first_rank: usize) -> Grid<T> {
        Grid { first_rank, deals: Vec::new() }
    }

    /// What each deal gives `rank`. `None` if it is not in the arrangement.
    pub fn shares(&self, rank: usize) -> Option<impl Iterator<Item = (&T, &Set)>> {
        let coordinate = move |deal: &Deal| rank / deal.rank_stride % deal.shares.len();
        let found: usize = self.deals.iter().map(|(_, deal)| coordinate(deal) * deal.rank_stride).sum();
        (self.first_rank + found == rank)
            .then(|| self.deals.iter().map(move |(what, deal)| (what, &deal.shares[coordinate(deal)])))
    }
}
