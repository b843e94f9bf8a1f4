//! Says when each rank runs its iterations.
//!
//! Mostly all run at once. Where a partition cuts an ordered axis, the ranks along it form a pipeline: another axis is
//! cut into strips, and each rank takes a strip one step after the rank before it.

use super::Costs;
use super::grid::Grid;
use super::set::Set;
use super::view::Iterations;
use farro_abi::dist::{MOST_AXES, Nest};

/// Narrower strips leave too little for lanes.
const NARROWEST_STRIP: i64 = 8;

/// Deals out axes. With `None`, every rank runs all iterations.
pub type Partition = Option<Grid<usize>>;

pub struct Schedule {
    /// By rank: all its iterations, and the step at which it starts.
    pub shares: Vec<Option<(Iterations, i64)>>,
    /// The axis that is cut into strips, and their width.
    strip: (usize, i64),
    pub strips: i64,
    pub steps: i64,
}

pub fn is_ordered(nest: &Nest, axis: usize) -> bool {
    nest.ordered >> axis & 1 != 0
}

pub fn all(nest: &Nest) -> Iterations {
    nest.counts.map(|count| (0..count).into())
}

/// Of all the nest's iterations.
pub fn share_of(own: &Iterations, nest: &Nest) -> f64 {
    own.iter().zip(nest.counts).map(|(set, count)| set.len() as f64 / count as f64).product()
}

impl Schedule {
    /// `None` if a rank would have several stretches of an ordered axis.
    pub fn of(partition: &Partition, nest: &Nest, costs: &Costs) -> Option<Schedule> {
        let (counts, ranks) = (nest.counts, costs.speeds.len());
        let of_rank = |rank| {
            let mut own: Iterations = counts.map(|count| (0..count).into());
            if let Some(grid) = partition {
                grid.shares(rank)?.for_each(|(&axis, share)| own[axis] = own[axis].meet(share));
            }
            Some((own, 0)).filter(|(own, _)| !own.iter().any(Set::is_empty))
        };
        let mut shares: Vec<_> = (0..ranks).map(of_rank).collect();
        let is_cut = |axis: usize| partition.iter().flat_map(|grid| &grid.deals).any(|(cut, _)| *cut == axis);
        for axis in (0..MOST_AXES).filter(|&axis| is_ordered(nest, axis) && is_cut(axis)) {
            let mut starts = Vec::new();
            for (own, _) in shares.iter_mut().flatten() {
                own[axis] = own[axis].only_run()?.into();
                starts.push(own[axis].bounds().start);
            }
            starts.sort_unstable();
            starts.dedup();
            for (own, delay) in shares.iter_mut().flatten() {
                *delay += starts.partition_point(|&start| start < own[axis].bounds().start) as i64;
            }
        }
        let delay = shares.iter().flatten().map(|(_, delay)| *delay).max().unwrap_or(0);
        let free = (0..MOST_AXES).find(|&axis| !is_cut(axis) && counts[axis] >= 2 * NARROWEST_STRIP);
        // More strips shorten the wait of the last rank, and each costs a message.
        let best = (nest.work as f64 * delay as f64 / ranks as f64 / (4 * costs.machine.message) as f64).sqrt() as i64;
        let axis = free.unwrap_or(0);
        let width = match free.filter(|_| best > 1) {
            Some(_) => (counts[axis] / best / NARROWEST_STRIP + 1) * NARROWEST_STRIP,
            None => counts[axis],
        };
        let strips = (counts[axis] + width - 1) / width;
        Some(Schedule { shares, strip: (axis, width), strips, steps: strips + delay })
    }

    /// By rank.
    pub fn at(&self, step: i64) -> Vec<Option<Iterations>> {
        let (axis, width) = self.strip;
        let of_rank = |share: &Option<(Iterations, i64)>| {
            let (mut own, delay) = share.clone()?;
            own[axis] = own[axis].clipped(&((step - delay) * width..(step - delay + 1) * width));
            Some(own).filter(|own| !own[axis].is_empty())
        };
        self.shares.iter().map(of_rank).collect()
    }
}
