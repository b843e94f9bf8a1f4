//! Automatic distribution: memory with no owners stays with the ranks that first write it in a shared nest.

use super::grid::Grid;
use super::partition::MARGIN;
use super::schedule::Partition;
use super::set::{Line, overlap};
use super::tract::{Course, Dimension, Tract};
use super::view::{Dim, Piece};
use farro_abi::dist::{MOST_AXES, SMALLEST_DISTRIBUTED};

/// For each deal of `grid`, the dimension of `piece` that its axis steps through.
fn swept_dimensions(piece: &Piece, grid: &Grid<usize>) -> Option<Vec<usize>> {
    let is_swept = |dim: &Dim, axis| dim.axis == axis && dim.middle().is_some() && dim.low.divisor == 1;
    grid.deals.iter().map(|&(axis, _)| piece.view.dims.iter().rposition(|dim| is_swept(dim, axis))).collect()
}

pub fn may_adopt(piece: &Piece, partition: &Partition) -> bool {
    let is_fit = piece.view.block.as_ref().is_some_and(|it| it.bytes >= SMALLEST_DISTRIBUTED && !it.stays_whole.get());
    let is_swept = |grid| swept_dimensions(piece, grid).is_some_and(|dims| !dims.is_empty());
    is_fit && piece.view.writes && piece.tract.is_none() && partition.as_ref().is_some_and(is_swept)
}

/// A tract around `piece`, whose owners are the ranks that `grid` makes write it.
pub fn tract_for(piece: &Piece, grid: &Grid<usize>, counts: &[i64; MOST_AXES]) -> Option<Tract> {
    let (hull, dims) = (&piece.hull, &piece.view.dims);
    let swept = swept_dimensions(piece, grid)?;
    let outermost = swept.iter().copied().fold(piece.outermost(), usize::max);
    // Slabs start with the block, or else with the array that is carved out of it.
    let inside: i64 = hull.dims[..outermost].iter().map(|(stride, set)| set.bounds().start * stride).sum();
    [0, hull.start, hull.start + inside].into_iter().find_map(|origin| {
        let mut owners = Grid::on_rank(grid.first_rank);
        for (&at, (_, deal)) in swept.iter().zip(&grid.deals) {
            let (dim, unit) = (&dims[at], dims[at].stride);
            let dimension = Dimension { origin, unit, period: (at < outermost).then(|| dims[at + 1].stride) };
            dimension.period.is_none_or(|period| period % unit == 0).then_some(())?;
            let Course::Along { dim: driver, line, wrap: None } = dimension.course(hull)? else { return None };
            (driver == at).then_some(())?;
            let (shift, step) = (line.at(0), dim.low.factor);
            let iteration = match step > 0 {
                true => Line { offset: -shift - dim.low.offset, factor: 1, divisor: step },
                false => Line { offset: shift + dim.high.offset, factor: -1, divisor: -step },
            };
            let positions = iteration.leading_into(&(0..counts[dim.axis]));
            owners.deals.push((dimension, deal.map(|share| share.preimage(iteration, &positions))));
        }
        let (unit, span) = (dims[outermost].stride, hull.span());
        let mut span =
            span.start - (span.start - origin).rem_euclid(unit)..span.end + (origin - span.end).rem_euclid(unit);
        // Boundary slabs belong with their neighbours.
        let below = Some(hull.dims[outermost].1.bounds().start).filter(|slabs| (0..=MARGIN / 2).contains(slabs));
        span = span.start - below.unwrap_or(0) * unit..span.end + below.unwrap_or(0) * unit;
        if piece.stretch.end - span.end <= unit * MARGIN / 2
            && piece.stretch.end - span.end < (span.end - span.start) / 16
        {
            span.end = piece.stretch.end;
        }
        Some(Tract::new(overlap(&span, &piece.stretch), owners, false))
    })
}
