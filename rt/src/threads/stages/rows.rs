//! Remembers, for each row of each array, the latest tile that wrote it and the latest that touched it.
//!
//! Arrays are told apart by address alone, so no aliasing can hide a dependence.

use farro_abi::stages::Touch;
use std::ops::Range;

/// A longer array is not worth tracking row by row.
const MOST_ROWS: i64 = 1 << 22;
/// Any stage may add this many rows to an array, and one more for so many cycles of its work.
const FREE_ROWS: i64 = 1 << 14;
const CYCLES_PER_ROW: i64 = 16;
/// An iteration that touches more rows counts as touching all that its stage does.
const WIDEST_ITERATION: i64 = 8;

/// A block in the high bits, and a position in it, from 1, in the low.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tile(i32);

impl Tile {
    pub const NONE: Tile = Tile(0);
    pub const SEAM: Tile = Tile(i32::MAX);
    const POSITION_BITS: u32 = 16;
    pub const MOST_IN_A_BLOCK: i32 = (1 << Tile::POSITION_BITS) - 4;

    pub fn new(block: i64, position: i64) -> Tile {
        Tile(((block << Tile::POSITION_BITS) + position + 1) as i32)
    }

    pub fn block(self) -> i32 {
        self.0 >> Tile::POSITION_BITS
    }

    /// The first tile that runs no earlier than either.
    fn after(self, other: Tile) -> Tile {
        let are_unordered = (self.block() != other.block()) & (self != Tile::NONE) & (other != Tile::NONE);
        Tile(if are_unordered { i32::MAX } else { self.0.max(other.0) })
    }
}

struct Array {
    origin: i64,
    stride: i64,
    /// Covers every address that has been touched.
    hull: Range<i64>,
    written: Vec<Tile>,
    touched: Vec<Tile>,
}

/// The rows that the iterations of a stage touch.
enum Reach {
    /// All touch these.
    Fixed(Range<usize>),
    /// Iteration `j` touches these, plus `j`.
    Sliding(Range<usize>),
    Listed(Vec<Range<usize>>),
}

pub struct Span {
    array: usize,
    reach: Reach,
    writes: bool,
}

#[derive(Default)]
pub struct Rows {
    arrays: Vec<Array>,
}

impl Rows {
    /// `None` where a touch fits none of the arrays known so far, and cannot be one of its own, or where tracking
    /// its rows would be dear beside the stage's `work`.
    pub fn locate(&mut self, touches: &[Touch], count: i64, work: i64) -> Option<Vec<Span>> {
        let new_rows = FREE_ROWS + work.max(0) / CYCLES_PER_ROW;
        let is_empty = |touch: &&Touch| [0, count - 1].iter().all(|&at| bytes(touch, at).is_empty());
        touches.iter().filter(|touch| !is_empty(touch)).map(|touch| self.locate_one(touch, count, new_rows)).collect()
    }

    fn locate_one(&mut self, touch: &Touch, count: i64, new_rows: i64) -> Option<Span> {
        let ends = if touch.offsets.is_null() { (count as usize - 1).max(1) } else { 1 };
        let hull = (0..count).step_by(ends).map(|at| bytes(touch, at)).reduce(cover)?;
        let is_same =
            |array: &Array| array.origin == touch.origin || array.hull.start < hull.end && hull.start < array.hull.end;
        let position = self.arrays.iter().position(is_same).unwrap_or(self.arrays.len());
        if self.arrays.iter().skip(position + 1).any(is_same) {
            return None;
        }
        if position == self.arrays.len() {
            let stride = touch.stride.saturating_abs().max(1);
            let origin = touch.origin + (hull.start - touch.origin).div_euclid(stride).min(0) * stride;
            self.arrays.push(Array { origin, stride, hull: hull.clone(), written: Vec::new(), touched: Vec::new() });
        }
        let array = &mut self.arrays[position];
        let rows = |bytes: Range<i64>| {
            (bytes.start - array.origin).div_euclid(array.stride)
                ..(bytes.end - 1 - array.origin).div_euclid(array.stride) + 1
        };
        let (all, last) = (rows(hull.clone()), rows(bytes(touch, count - 1)));
        // Rows change monotonically with the iteration, so the first and the last bound the others.
        let window = cover(rows(bytes(touch, 0)), last.start - (count - 1)..last.end - (count - 1));
        let slides = touch.offsets.is_null() && window.start >= 0 && window.end - window.start <= WIDEST_ITERATION;
        let indices = |rows: Range<i64>| rows.start as usize..rows.end.max(rows.start) as usize;
        if all.start < 0 || all.end > MOST_ROWS.min(array.written.len() as i64 + new_rows) {
            return None;
        }
        let (reach, end) = match all.end - all.start {
            rows if rows <= WIDEST_ITERATION.min(count / 2) || count == 1 => {
                (Reach::Fixed(indices(all.clone())), all.end)
            }
            _ if slides => (Reach::Sliding(indices(window.clone())), window.end + count),
            _ if last.end - last.start > WIDEST_ITERATION => (Reach::Fixed(indices(all.clone())), all.end),
            _ => (Reach::Listed((0..count).map(|at| indices(rows(bytes(touch, at)))).collect()), all.end + 1),
        };
        array.hull = cover(array.hull.clone(), hull);
        let length = array.written.len().max(end as usize);
        [&mut array.written, &mut array.touched].into_iter().for_each(|tiles| tiles.resize(length, Tile::NONE));
        Some(Span { array: position, reach, writes: touch.writes != 0 })
    }

    /// For each iteration, the first tile in which all that it depends on has run.
    pub fn earliest(&self, spans: &[Span], count: i64) -> Vec<Tile> {
        let mut tiles = vec![Tile::NONE; count as usize];
        for span in spans {
            let array = &self.arrays[span.array];
            let rows = if span.writes { &array.touched } else { &array.written };
            let latest = |range: &Range<usize>| latest(rows.get(range.clone()).unwrap_or_default());
            match &span.reach {
                Reach::Fixed(range) => raise(&mut tiles, std::iter::repeat(latest(range))),
                Reach::Sliding(range) => range.clone().for_each(|row| raise(&mut tiles, rows[row..].iter().copied())),
                Reach::Listed(ranges) => raise(&mut tiles, ranges.iter().map(latest)),
            }
        }
        tiles
    }

    pub fn record(&mut self, spans: &[Span], tiles: &[Tile]) {
        for span in spans {
            let array = &mut self.arrays[span.array];
            for rows in [Some(&mut array.touched), span.writes.then_some(&mut array.written)].into_iter().flatten() {
                let mut mark = |range: &Range<usize>, tile| {
                    raise(rows.get_mut(range.clone()).unwrap_or_default(), std::iter::repeat(tile))
                };
                match &span.reach {
                    Reach::Fixed(range) => mark(range, latest(tiles)),
                    Reach::Listed(ranges) => ranges.iter().zip(tiles).for_each(|(range, &tile)| mark(range, tile)),
                    Reach::Sliding(range) => {
                        range.clone().for_each(|row| raise(&mut rows[row..], tiles.iter().copied()))
                    }
                }
            }
        }
    }
}

fn latest(tiles: &[Tile]) -> Tile {
    let real = tiles.iter().map(|tile| if *tile == Tile::NONE { Tile::SEAM.0 } else { tile.0 });
    let last = Tile(tiles.iter().fold(0, |last, tile| tile.0.max(last)));
    last.after(Tile(real.fold(last.0, i32::min)))
}

fn raise(tiles: &mut [Tile], others: impl Iterator<Item = Tile>) {
    tiles.iter_mut().zip(others).for_each(|(tile, other)| *tile = tile.after(other));
}

fn cover(a: Range<i64>, b: Range<i64>) -> Range<i64> {
    a.start.min(b.start)..a.end.max(b.end)
}

/// The addresses that one iteration may touch.
fn bytes(touch: &Touch, iteration: i64) -> Range<i64> {
    // SAFETY: there is an offset for each iteration of the stage.
    let offset = if touch.offsets.is_null() { 0 } else { unsafe { *touch.offsets.offset(iteration as isize) } };
    touch.low + iteration * touch.low_step + offset..touch.high + iteration * touch.high_step + offset + 1
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Iteration `j` touches row `j + shift` of an array of 80-byte rows.
    fn row(origin: i64, shift: i64, writes: bool) -> Touch {
        let low = origin + 80 * shift;
        let offsets = std::ptr::null();
        Touch { origin, stride: 80, low, low_step: 80, high: low + 79, high_step: 80, offsets, writes: writes.into() }
    }

    #[test]
    fn iterations_follow_their_latest_neighbour_and_meet_in_the_seam() {
        let mut rows = Rows::default();
        let [a, b, c] = [Tile::new(0, 0), Tile::new(0, 1), Tile::new(1, 0)];
        let spans = rows.locate(&[row(8000, 1, true)], 6, 0).unwrap();
        rows.record(&spans, &[a, a, b, b, c, c]);
        let spans = rows.locate(&[row(8000, 0, false), row(8000, 2, false)], 6, 0).unwrap();
        assert_eq!(rows.earliest(&spans, 6), [a, b, b, Tile::SEAM, Tile::SEAM, c]);
        let elsewhere = rows.locate(&[row(16000, 0, true)], 6, 0).unwrap();
        assert_eq!(rows.earliest(&elsewhere, 6), [Tile::NONE; 6]);
    }

    #[test]
    fn only_a_long_stage_may_reach_far_into_an_array() {
        let far = [row(8000, 1_000_000, true)];
        assert!(Rows::default().locate(&far, 6, 1000).is_none());
        assert!(Rows::default().locate(&far, 6, 100_000_000).is_some());
    }
}
