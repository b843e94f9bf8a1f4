//! What one reference of a nest touches, as a function of the iterations that a rank runs.

use super::block::{Block, Blocks};
use super::grid::Grid;
use super::section::Section;
use super::set::{EVERYTHING, Line, Range, Set, length, overlap};
use super::tract::Tract;
use farro_abi::dist::{FILLS, MOST_AXES, READS, Subscript, Touch};
use std::rc::Rc;

/// A set for each axis.
pub type Iterations = [Set; MOST_AXES];

/// Keeps the sum of all dimensions from overflowing.
const FARTHEST_BYTE: i64 = 1 << 56;

#[derive(Clone, Debug)]
pub struct Dim {
    pub stride: i64,
    pub axis: usize,
    pub low: Line,
    pub high: Line,
    /// All the subscripts that it takes.
    pub range: Range,
}

#[derive(Debug)]
pub struct View {
    pub block: Option<Rc<Block>>,
    /// Of the block, or else of the anchor.
    pub address: i64,
    pub writes: bool,
    /// It writes every byte of its sections, so their old values do not matter.
    pub fills: bool,
    /// Whether it is known to lie in memory that exists.
    pub is_bounded: bool,
    start: i64,
    active: [Range; MOST_AXES],
    pub dims: Vec<Dim>,
}

/// The part of a view that lies in one tract, or between two.
pub struct Piece {
    pub view: Rc<View>,
    pub hull: Section,
    /// The tract or gap.
    pub stretch: Range,
    pub tract: Option<Rc<Tract>>,
    /// By the dimensions of `hull`.
    pub owners: Option<Grid<usize>>,
    /// Set where the view does not fit the tract, so that `hull` is the plain run of bytes around it.
    pub is_blurred: bool,
}

impl Dim {
    fn new(subscript: &Subscript, active: &[Range; MOST_AXES]) -> Dim {
        let &Subscript { stride, low, low_step, high, high_step, divisor, room, .. } = subscript;
        let axis = subscript.axis as usize;
        let mut low = Line { offset: low, factor: low_step, divisor };
        let mut high = Line { offset: high, factor: high_step, divisor };
        let farthest = FARTHEST_BYTE / stride.abs();
        let mut limits = match room {
            0 => -farthest..farthest,
            _ if stride > 0 && room > stride => 0..(room + stride - 1) / stride,
            _ => 0..farthest,
        };
        if stride < 0 {
            let mirror = |line: Line| Line { offset: line.divisor - 1 - line.offset, factor: -line.factor, ..line };
            (low, high, limits) = (mirror(high), mirror(low), 1 - limits.end..1 - limits.start);
        }
        let range = overlap(&limits, &(low.over(&active[axis]).start..high.over(&active[axis]).end));
        Dim { stride: stride.abs(), axis, low, high, range }
    }

    pub fn moves(&self) -> bool {
        self.low.factor != 0 || self.high.factor != 0
    }

    /// One dimension that spans all that `dims` do together. Their strides are multiples of `stride`.
    fn sum(dims: &[Dim], stride: i64) -> Dim {
        let axis = dims.iter().rfind(|dim| dim.moves()).map_or(0, |dim| dim.axis);
        let zero = Line { offset: 0, factor: 0, divisor: 1 };
        dims.iter().fold(Dim { stride, axis, low: zero, high: zero, range: 0..1 }, |sum, dim| {
            let (scale, is_kept) = (dim.stride / stride, dim.moves() && dim.axis == axis && dim.low.divisor == 1);
            let add = |sum: Line, line: Line, end: i64| {
                let line = if is_kept { line } else { Line { offset: end, ..zero } };
                let offset = sum.offset.saturating_add(line.offset.saturating_mul(scale));
                Line { offset, factor: sum.factor + line.factor * scale, divisor: 1 }
            };
            let (first, last) = (dim.range.start, dim.range.end - 1);
            let range = sum.range.start + first * scale..sum.range.end + last * scale;
            Dim { low: add(sum.low, dim.low, first), high: add(sum.high, dim.high, last), range, ..sum }
        })
    }
}

impl View {
    /// `None` if it touches nothing. One of the subscripts counts bytes.
    pub fn new(touch: &Touch, subscripts: &[Subscript], counts: &[i64; MOST_AXES], blocks: &Blocks) -> Option<View> {
        let active: [Range; MOST_AXES] =
            std::array::from_fn(|axis| touch.active[axis][0].max(0)..touch.active[axis][1].min(counts[axis] - 1) + 1);
        if active.iter().any(Range::is_empty) {
            return None;
        }
        let mut dims: Vec<Dim> =
            subscripts.iter().filter(|it| it.stride != 0).map(|it| Dim::new(it, &active)).collect();
        if dims.iter().any(|dim| dim.range.is_empty()) {
            return None;
        }
        dims.sort_by_key(|dim| dim.stride);
        let merge = |alike: &[Dim]| if let [only] = alike { only.clone() } else { Dim::sum(alike, alike[0].stride) };
        let fills = touch.mode == FILLS && dims.is_sorted_by(|a, b| a.stride < b.stride);
        let dims = dims.chunk_by(|a, b| a.stride == b.stride).map(merge).collect();
        let block = blocks.find(touch.anchor).cloned();
        let address = block.as_ref().map_or(touch.anchor, |block| block.address());
        let (start, is_bounded) = (touch.anchor - address + touch.offset, block.is_some() || touch.is_exact != 0);
        let mut view = View { block, address, writes: touch.mode != READS, fills, is_bounded, start, active, dims };
        if !view.hull().is_nested() {
            (view.dims, view.fills) = (vec![Dim::sum(&view.dims, 1)], false);
        }
        Some(view)
    }

    pub fn hull(&self) -> Section {
        Section {
            start: self.start,
            dims: self.dims.iter().map(|dim| (dim.stride, dim.range.clone().into())).collect(),
        }
    }

    fn section(&self, iterations: &Iterations) -> Option<Section> {
        let own: Iterations = std::array::from_fn(|axis| iterations[axis].clipped(&self.active[axis]));
        let image = |dim: &Dim| (dim.stride, own[dim.axis].image(dim.low, dim.high).clipped(&dim.range));
        (!own.iter().any(Set::is_empty))
            .then(|| Section { start: self.start, dims: self.dims.iter().map(image).collect() })
    }

    pub fn cut_into(self: &Rc<View>, pieces: &mut Vec<Piece>) {
        let hull = self.hull();
        let stretches = self.block.as_ref().map_or(vec![(EVERYTHING, None)], |block| block.stretches(&hull.span()));
        for (stretch, tract) in stretches.into_iter().filter(|(_, tract)| self.writes || tract.is_some()) {
            let mut parts = Vec::new();
            hull.split_into(&stretch, &mut parts);
            pieces.extend(parts.into_iter().map(|mut hull| {
                let mut owners = tract.as_ref().and_then(|tract| tract.owners_of(&hull));
                let is_blurred = tract.is_some() && owners.is_none();
                if is_blurred {
                    hull = Section::of_bytes(hull.span());
                    owners = tract.as_ref().and_then(|tract| tract.owners_of(&hull));
                }
                Piece { view: self.clone(), hull, stretch: stretch.clone(), tract: tract.clone(), owners, is_blurred }
            }));
        }
    }
}

impl Piece {
    /// What a rank with these iterations touches of it.
    pub fn section(&self, iterations: Option<&Iterations>) -> Option<Section> {
        let mut section = self.view.section(iterations?).filter(|section| !section.is_empty())?;
        if self.is_blurred {
            section = Section::of_bytes(section.span());
        }
        Some(section.meet(&self.hull)).filter(|section| !section.is_empty())
    }

    /// How many bytes of `section` other ranks than `rank` own.
    pub fn foreign_bytes(&self, section: &Section, rank: usize) -> i64 {
        let own = self.owners.as_ref().and_then(|owners| owners.part(section, rank));
        section.bytes() - own.map_or(0, |own| own.bytes())
    }

    /// The dimension with the longest stride among those that span several subscripts.
    pub fn outermost(&self) -> usize {
        self.hull.dims.iter().rposition(|(_, set)| length(set.bounds()) > 1).unwrap_or(0)
    }
}
