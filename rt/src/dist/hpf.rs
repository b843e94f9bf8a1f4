//! Turns HPF mappings into tracts.

use super::block::Block;
use super::grid::{Deal, Grid};
use super::job::Job;
use super::section::Section;
use super::set::{Line, Range, Set, length, overlap};
use super::tract::{Dimension, Tract};
use crate::hpf::spread::{Axis, Bounds, Layout, Side, Spread};
use farro_abi::mapping::{FIXED, Format, REPLICATED};
use std::cell::RefCell;
use std::rc::Rc;

/// Short cyclic turns defeat lanes, caches and pages. They grow up to this length while each rank keeps so many.
const LONGEST_TURN: i64 = 32;
const FEWEST_TURNS: i64 = 16;
/// Each run of a rank's elements wastes about a page. That is a small share of a run this long, or little in all.
const SHORTEST_RUN: i64 = 24 << 10;
const HARMLESS_RUNS: i64 = 256;
/// After a remapping, a smaller share keeps its old pages, which the next one is likely to need again.
const LEAST_RELEASED: i64 = 32 << 20;

/// An array or template, as far as the calls so far have described it.
#[derive(Clone, Default)]
pub struct Shape {
    pub start: i64,
    pub element_bytes: i64,
    pub is_dummy: bool,
    pub is_dynamic: bool,
    pub dims: Vec<Bounds>,
}

/// The ultimate target of an alignment.
#[derive(Default)]
struct Template {
    sides: Vec<Side>,
    is_dynamic: bool,
}

#[derive(Clone)]
struct Mapping {
    shape: Shape,
    block: Option<Rc<Block>>,
    /// Of the block.
    life: i64,
    template: Rc<RefCell<Template>>,
    is_aligned: bool,
    /// For each dimension of the template.
    axes: Vec<Axis>,
}

#[derive(Default)]
pub struct Mappings {
    pub shape: Shape,
    pub layouts: Vec<Layout>,
    pub axes: Vec<Axis>,
    /// Later ones hide earlier ones.
    live: Vec<Mapping>,
}

impl Side {
    fn deal(&self) -> Deal {
        let (&Bounds { lower, extent, .. }, Layout { format, size, processors, table }) = (&self.bounds, &self.layout);
        let (count, coordinates, rank_stride) = (*processors, *processors as usize, self.rank_stride as usize);
        match format {
            Format::Cyclic => {
                let turn = (extent / count / FEWEST_TURNS).min(LONGEST_TURN).max(*size).max(1);
                Deal::cyclic(lower, turn, coordinates, rank_stride)
            }
            Format::GenBlock => {
                let ends =
                    (1..coordinates).map(|at| lower + table.iter().take(at).map(|&size| size.max(0)).sum::<i64>());
                Deal::blocks(ends, rank_stride)
            }
            Format::Indirect if !table.is_empty() => {
                let domain = lower..lower + table.len() as i64;
                let share = |at| {
                    let own = domain.clone().zip(table).filter(|&(_, owner)| (owner - 1).rem_euclid(count) == at);
                    Set::stretched(own.map(|(position, _)| position..position + 1), &domain)
                };
                Deal { shares: (0..count).map(share).collect(), rank_stride }
            }
            _ => Deal::blocks((1..count).map(|at| lower + at * self.block_size()), rank_stride),
        }
    }
}

/// The extents of an arrangement of `ranks`. Where they are `given` as zero or do not fit, they come as close together
/// as they can, with the largest last, and the first no more than `widest`.
fn arrangement(given: &[i64], ranks: usize, widest: usize) -> Vec<usize> {
    if given.iter().product::<i64>() == ranks as i64 {
        return given.iter().map(|&extent| extent.unsigned_abs() as usize).collect();
    }
    let mut left = ranks;
    let next = |open: u32| {
        let most = if open > 1 && open as usize == given.len() { widest.min(left) } else { left };
        let extent = (1..=most).rfind(|&it| left.is_multiple_of(it) && it.saturating_pow(open) <= left).unwrap_or(1);
        left /= extent;
        extent
    };
    (1..=given.len() as u32).rev().map(next).collect()
}

impl Shape {
    /// Into how many parts `ranks` may cut dimension `at` before the pages that they hold only part of waste memory.
    fn most_cuts(&self, at: usize, ranks: usize) -> usize {
        let bytes = |dims: &[Bounds]| dims.iter().map(|dim| dim.extent.max(1)).fold(1i64, i64::saturating_mul);
        let element = if self.element_bytes > 0 { self.element_bytes } else { size_of::<f64>() as i64 };
        let (line, lines) = (bytes(&self.dims[..=at]).saturating_mul(element), bytes(&self.dims[at + 1..]));
        (line / SHORTEST_RUN).max(HARMLESS_RUNS * ranks as i64 / lines).max(1) as usize
    }
}

impl Mapping {
    /// Its bytes in its block, if they are adjacent.
    fn span(&self) -> Option<Range> {
        let packed = |bytes: i64, dim: &Bounds| {
            (dim.extent > 0 && (dim.stride == bytes || dim.extent == 1)).then(|| bytes * dim.extent)
        };
        let (bytes, block) = (self.shape.dims.iter().try_fold(self.shape.element_bytes, packed)?, self.block.as_ref()?);
        let start = self.shape.start - block.address();
        (bytes > 0 && start + bytes <= block.bytes).then_some(start..start + bytes)
    }

    /// All of it, where its bytes are adjacent from `start` on.
    fn section(&self, start: i64) -> Section {
        let dims = self.shape.dims.iter().filter(|dim| dim.extent > 1).map(|dim| (dim.stride, (0..dim.extent).into()));
        Section { start, dims: [(1, (0..self.shape.element_bytes).into())].into_iter().chain(dims).collect() }
    }

    /// `None` where every rank has it all. Where only some dimensions replicate it, their first coordinate owns it.
    fn owners(&self, origin: i64) -> Option<Grid<Dimension>> {
        let (mut owners, mut is_placed) = (Grid::on_rank(0), false);
        for (side, &Axis { dimension, scale, offset }) in self.template.borrow().sides.iter().zip(&self.axes) {
            let Some(deal) = (side.layout.processors > 1).then(|| side.deal()) else { continue };
            is_placed |= dimension != REPLICATED;
            match usize::try_from(dimension).ok().filter(|_| scale != 0) {
                Some(at) => {
                    let dims = &self.shape.dims;
                    let unit = dims[..at].iter().map(|dim| dim.extent).product::<i64>() * self.shape.element_bytes;
                    let period = (at + 1 < dims.len()).then_some(unit * dims[at].extent);
                    let line = Line { offset: scale * dims[at].lower + offset, factor: scale, divisor: 1 };
                    let deal = deal.map(|share| share.preimage(line, &(0..dims[at].extent)));
                    owners.deals.push((Dimension { origin, unit, period }, deal));
                }
                None if dimension == REPLICATED => {}
                None => owners.first_rank += deal.rank_offset(offset),
            }
        }
        is_placed.then_some(owners)
    }

    /// The axes of the section at `start` with these `dims`, by its subscripts from zero, if it is one of this array.
    fn axes_of(&self, start: i64, dims: &[Bounds]) -> Option<Vec<Axis>> {
        let (own, mut rest) = (&self.shape.dims, start - self.shape.start);
        let mut parts = vec![Axis { dimension: FIXED, scale: 0, offset: 0 }; own.len()];
        let is_whole =
            rest == 0 && dims.iter().map(|it| (it.extent, it.stride)).eq(own.iter().map(|it| (it.extent, it.stride)));
        for (part, dim) in parts.iter_mut().zip(own).rev().filter(|_| !is_whole) {
            part.offset = rest.checked_div_euclid(dim.stride).filter(|index| (0..dim.extent).contains(index))?;
            rest -= part.offset * dim.stride;
        }
        for (dimension, dim) in (0..).zip(dims) {
            let fits =
                |&at: &usize| own[at].stride != 0 && dim.stride % own[at].stride == 0 && parts[at].along().is_none();
            let at = if is_whole { dimension as usize } else { (0..own.len()).rfind(fits)? };
            parts[at] = Axis { dimension, scale: dim.stride.checked_div(own[at].stride).unwrap_or(1), ..parts[at] };
            (0..own[at].extent.max(1)).contains(&parts[at].position((dim.extent - 1).max(0))).then_some(())?;
        }
        parts.iter_mut().zip(own).for_each(|(part, dim)| part.offset += dim.lower);
        (rest < self.shape.element_bytes).then(|| self.axes.iter().map(|axis| through(axis, &parts)).collect())
    }
}

/// Where an array lies along the `outer` axis of a target, along whose dimensions it has the `inner` axes.
fn through(outer: &Axis, inner: &[Axis]) -> Axis {
    let Some(Axis { dimension, scale, offset }) = outer.along().map(|at| inner[at]) else { return *outer };
    Axis { dimension, scale: if dimension == FIXED { 0 } else { scale * outer.scale }, offset: outer.position(offset) }
}

impl Mappings {
    fn forget_dead(&mut self) {
        self.live.retain(|mapping| mapping.block.as_ref().is_none_or(|block| block.life.get() == mapping.life));
    }
}

impl Job {
    /// Of the array, or the section of one, that starts there.
    pub fn spread_of(&mut self, start: i64, dims: &[Bounds]) -> Spread {
        self.mappings.forget_dead();
        let (arrays, ranks) = (|| self.mappings.live.iter().filter(|it| it.shape.element_bytes > 0), self.ranks as i64);
        let Some((mapping, axes)) = arrays().rev().find_map(|it| Some((it, it.axes_of(start, dims)?))) else {
            return Spread::unmapped(dims, ranks);
        };
        let template = mapping.template.borrow();
        Spread {
            extents: dims.iter().map(|dim| dim.extent).collect(),
            template: template.sides.iter().cloned().zip(axes).collect(),
            is_dynamic: mapping.shape.is_dynamic,
            is_template_dynamic: template.is_dynamic,
            aligned: arrays().filter(|it| Rc::ptr_eq(&it.template, &mapping.template)).count() as i64,
            ranks,
        }
    }

    /// Takes the mapping that the described array has, if a new one replaces it.
    fn take_mapping(&mut self) -> Option<Mapping> {
        self.mappings.forget_dead();
        let Mappings { shape, live, .. } = &mut self.mappings;
        let old = live.remove(live.iter().rposition(|it| it.shape.start == shape.start).filter(|_| !shape.is_dummy)?);
        shape.is_dummy = old.shape.is_dummy;
        Some(old)
    }

    fn add_mapping(&mut self, template: Rc<RefCell<Template>>, is_aligned: bool, axes: Vec<Axis>) {
        let shape = std::mem::take(&mut self.mappings.shape);
        let is_empty = shape.dims.iter().any(|dim| dim.extent <= 0);
        let block = self.blocks.find(shape.start).filter(|_| shape.element_bytes > 0 && !is_empty).cloned();
        if block.is_some() || shape.element_bytes == 0 || shape.is_dummy {
            let life = block.as_ref().map_or(0, |block| block.life.get());
            self.mappings.live.push(Mapping { shape, block, life, template, is_aligned, axes });
        }
    }

    pub fn distribute(&mut self) {
        let layouts = std::mem::take(&mut self.mappings.layouts);
        let is_dealt = |layout: &Layout| layout.format != Format::Collapsed;
        let given: Vec<i64> = layouts.iter().filter(|it| is_dealt(it)).map(|layout| layout.processors).collect();
        let widest = layouts.iter().position(is_dealt).map_or(1, |at| self.mappings.shape.most_cuts(at, self.ranks));
        let (mut extents, mut ranks_before) = (arrangement(&given, self.ranks, widest).into_iter(), 1);
        let side = |(layout, &bounds): (Layout, &Bounds)| {
            let processors = is_dealt(&layout).then(|| extents.next()).flatten().unwrap_or(1) as i64;
            ranks_before *= processors;
            Side { bounds, layout: Layout { processors, ..layout }, rank_stride: ranks_before / processors }
        };
        let sides: Vec<Side> = layouts.into_iter().zip(&self.mappings.shape.dims).map(side).collect();
        let axes = (0..sides.len() as i64).map(|dimension| Axis { dimension, scale: 1, offset: 0 }).collect();
        let is_own = |old: &Mapping| !old.is_aligned && old.axes.len() == sides.len();
        let template = self.take_mapping().filter(is_own).map(|old| old.template).unwrap_or_default();
        template.replace(Template { sides, is_dynamic: self.mappings.shape.is_dynamic });
        self.add_mapping(template.clone(), false, axes);
        self.place_all(|mapping| Rc::ptr_eq(&mapping.template, &template));
    }

    pub fn align(&mut self, target: i64) {
        let own = std::mem::take(&mut self.mappings.axes);
        self.take_mapping();
        let found = self.mappings.live.iter().rfind(|it| it.shape.start == target && it.shape.dims.len() == own.len());
        let (start, is_dummy) = (self.mappings.shape.start, self.mappings.shape.is_dummy);
        match found.map(|it| (it.template.clone(), it.axes.iter().map(|axis| through(axis, &own)).collect())) {
            Some((template, axes)) => {
                let before = self.mappings.live.len();
                self.add_mapping(template, true, axes);
                self.mappings.live.get(before).cloned().inspect(|mapping| self.place(mapping));
            }
            // Only so that `leave` finds it.
            None if is_dummy => {
                let shape = Shape { start, is_dummy, ..Shape::default() };
                self.mappings.live.push(Mapping {
                    shape,
                    block: None,
                    life: 0,
                    template: Rc::default(),
                    is_aligned: true,
                    axes: Vec::new(),
                });
            }
            None => {}
        }
    }

    pub fn leave(&mut self, start: i64) {
        self.mappings.forget_dead();
        let live = &mut self.mappings.live;
        let Some(at) = live.iter().rposition(|it| it.shape.start == start && it.shape.is_dummy) else { return };
        if let Some(block) = live.remove(at).block {
            self.place_all(|mapping| mapping.block.as_ref().is_some_and(|it| Rc::ptr_eq(it, &block)));
        }
    }

    fn place_all(&mut self, is_chosen: impl Fn(&Mapping) -> bool) {
        let chosen: Vec<Mapping> = self.mappings.live.iter().filter(|it| is_chosen(it)).cloned().collect();
        chosen.iter().for_each(|mapping| self.place(mapping));
    }

    /// Moves the data to the owners that `mapping` names.
    fn place(&mut self, mapping: &Mapping) {
        let (Some(span), Some(block)) = (mapping.span(), &mapping.block) else { return };
        let old: Vec<Rc<Tract>> = block.stretches(&span).into_iter().filter_map(|(_, tract)| tract).collect();
        let Some(owners) = mapping.owners(span.start) else {
            if !block.stays_whole.replace(true) {
                block.touch();
            }
            return old.iter().for_each(|tract| self.dissolve(block, tract));
        };
        if matches!(&old[..], [only] if only.span == span && only.owners == owners) {
            return;
        }
        let (new, mut moves) = (Tract::new(span.clone(), owners, true), Vec::new());
        for tract in &old {
            if !tract.is_whole.get() {
                // As mere bytes, the parts of a cut column would have to be listed one by one.
                let shaped = Some(mapping.section(span.start)).filter(|_| tract.span == span);
                let mut sections = shaped.into_iter().chain([Section::of_bytes(overlap(&span, &tract.span))]);
                let (from, to, all) = sections
                    .find_map(|all| Some((tract.owners_of(&all)?, new.owners_of(&all)?, all)))
                    .expect("bytes have owners");
                let wanted: Vec<_> = (0..self.ranks).map(|rank| to.part(&all, rank)).collect();
                moves.extend(self.moves(block.address(), &from, &wanted));
            }
            self.blocks.remove_tract(block, tract);
            for rest in [tract.span.start..span.start, span.end..tract.span.end].into_iter().filter(|it| !it.is_empty())
            {
                let rest = Tract::new(overlap(&rest, &tract.span), tract.owners.clone(), tract.is_mapped);
                let rest = self.blocks.add_tract(block, rest, self.rank);
                self.blocks.set_whole(block, &rest, tract.is_whole.get());
            }
        }
        super::notes::wish(&moves, crate::profile::Pattern::Remap);
        self.exchange(moves, None);
        let new = self.blocks.add_tract(block, new, self.rank);
        self.blocks.set_whole(block, &new, false);
        if !old.is_empty() && length(&span) / self.ranks as i64 >= LEAST_RELEASED {
            self.release_foreign(block, &new, &span);
        }
    }
}

#[test]
fn open_arrangements_are_nearly_square() {
    assert_eq!([2, 6, 7, 16].map(|ranks| arrangement(&[0, 0], ranks, 9)), [[1, 2], [2, 3], [1, 7], [4, 4]]);
    assert_eq!([[4, 4], [0, 0]].map(|given| arrangement(&given, 16, 3)), [[4, 4], [2, 8]]);
}
