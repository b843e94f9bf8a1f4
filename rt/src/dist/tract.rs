//! A distributed stretch of memory: which rank owns each byte, and which others hold a good copy.
//!
//! Between nests the owner always has the current value.

use super::grid::{Deal, Grid};
use super::section::Section;
use super::set::{Line, Range, Set, length, overlap};
use std::cell::{Cell, RefCell};
use std::rc::Rc;

/// How many sets of copies a tract remembers.
const MOST_COPIES: usize = 12;
/// Shorter copies hardly fill a page.
const SMALLEST_LITTER: i64 = 2048;
/// The fewest bytes that are worth giving back.
const LEAST_LITTER: i64 = 512 << 10;
/// On two ranks, litter at most doubles a share. In a smaller tract that is better than faulting the pages in again.
const MOST_DOUBLED: i64 = 64 << 20;

/// A distributed dimension. The byte at `offset` has position `(offset - origin) % period / unit` along it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Dimension {
    pub origin: i64,
    pub unit: i64,
    /// A multiple of `unit`.
    pub period: Option<i64>,
}

#[derive(Debug)]
pub struct Tract {
    /// In bytes from the start of the block.
    pub span: Range,
    pub owners: Grid<Dimension>,
    /// Whether a directive chose the owners.
    pub is_mapped: bool,
    /// Whether every rank has all of it.
    pub is_whole: Cell<bool>,
    copies: RefCell<Vec<Rc<Copies>>>,
    /// The cycles that small nests have lost to its distribution since the last large one.
    pub rent: Cell<i64>,
    /// The cycles that sharing its writes has saved since it was last whole.
    pub savings: Cell<i64>,
    /// Where copies have been dropped since the pages of other ranks were last given back.
    litter: RefCell<Vec<Range>>,
    /// Where that was last done.
    released: RefCell<Range>,
}

/// A section for each rank.
#[derive(Debug)]
pub struct Copies {
    pub sections: Vec<Option<Section>>,
    pub span: Range,
    /// Whether the span holds little but the sections, or is a small part of the tract.
    pub is_compact: bool,
}

/// How the position along a [`Dimension`] follows from a section's subscripts.
pub enum Course {
    Fixed(i64),
    /// The dimension of the section that decides it, and how. Positions start again after `wrap`.
    Along {
        dim: usize,
        line: Line,
        wrap: Option<i64>,
    },
}

fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

impl Dimension {
    /// `None` where several subscripts decide the position together.
    pub fn course(self, section: &Section) -> Option<Course> {
        let from_origin = section.span().start - self.origin;
        let first = self.period.map_or(from_origin, |period| from_origin.rem_euclid(period));
        let moves =
            |(stride, set): &(i64, Set)| length(set.bounds()) > 1 && self.period.is_none_or(|it| stride % it != 0);
        let travel = |(stride, set): &(i64, Set)| (length(set.bounds()) - 1) * stride;
        let total: i64 = section.dims.iter().filter(|dim| moves(dim)).map(travel).sum();
        if first.div_euclid(self.unit) == (first + total).div_euclid(self.unit) {
            return Some(Course::Fixed(first.div_euclid(self.unit)));
        }
        let dim = section.dims.iter().rposition(moves)?;
        let (stride, set) = &section.dims[dim];
        let grain = gcd(*stride, self.unit);
        let line = Line { offset: first - set.bounds().start * stride, factor: *stride, divisor: self.unit };
        let wrap = self.period.filter(|&period| first + total >= period).map(|period| period / self.unit);
        (first.rem_euclid(grain) + total - travel(&section.dims[dim]) < grain).then_some(Course::Along {
            dim,
            line,
            wrap,
        })
    }
}

/// The subscripts in `domain` that `line`, taken modulo `wrap`, leads into each share of `deal`.
fn follow(deal: &Deal, line: Line, wrap: Option<i64>, domain: &Range) -> Deal {
    let Some(wrap) = wrap else { return deal.map(|share| share.preimage(line, domain)) };
    let laps = Line { offset: 0, factor: 1, divisor: wrap }.over(&line.over(domain));
    deal.map(|share| {
        let lap: Vec<Range> = share.clipped(&(0..wrap)).runs().collect();
        let runs = laps.clone().flat_map(|at| lap.iter().map(move |run| run.start + at * wrap..run.end + at * wrap));
        Set::stretched(runs.collect::<Set>().preimage(line, domain).runs(), domain)
    })
}

fn is_elsewhere(span: &Range, old: &Range) -> bool {
    length(&overlap(old, span)) < length(span) / 2
}

impl Tract {
    pub fn new(span: Range, owners: Grid<Dimension>, is_mapped: bool) -> Tract {
        let (copies, rent, savings, litter, released) = Default::default();
        Tract { span, owners, is_mapped, is_whole: true.into(), copies, rent, savings, litter, released }
    }

    /// The owners of `section`, which lies in the tract, by its own dimensions. A plain run of bytes always has them.
    pub fn owners_of(&self, section: &Section) -> Option<Grid<usize>> {
        let mut owners = Grid::on_rank(self.owners.first_rank);
        for (dimension, deal) in &self.owners.deals {
            match dimension.course(section)? {
                Course::Fixed(position) => owners.first_rank += deal.rank_offset(position),
                Course::Along { dim, line, wrap } => {
                    owners.deals.push((dim, follow(deal, line, wrap, section.dims[dim].1.bounds())));
                }
            }
        }
        Some(owners)
    }

    pub fn has(&self, wanted: &Rc<Copies>) -> bool {
        let suffices = |(held, wanted): (&Option<Section>, &Option<Section>)| {
            wanted.as_ref().is_none_or(|wanted| held.as_ref().is_some_and(|held| held.covers(wanted)))
        };
        let covers =
            |held: &Rc<Copies>| Rc::ptr_eq(held, wanted) || held.sections.iter().zip(&wanted.sections).all(suffices);
        self.is_whole.get() || self.copies.borrow().iter().rev().any(covers)
    }

    pub fn remember(&self, copies: Rc<Copies>) {
        let mut held = self.copies.borrow_mut();
        if held.len() == MOST_COPIES {
            self.note_litter(&held.remove(0));
        }
        held.push(copies);
    }

    /// Forgets the copies that a write to `span` may have made stale.
    pub fn spoil(&self, span: &Range) {
        let mut held = self.copies.borrow_mut();
        held.extract_if(.., |held| !overlap(&held.span, span).is_empty()).for_each(|it| self.note_litter(&it));
    }

    fn note_litter(&self, copies: &Copies) {
        let mut litter = self.litter.borrow_mut();
        let is_new = litter.iter().all(|old| is_elsewhere(&copies.span, old));
        if copies.is_compact && length(&copies.span) >= SMALLEST_LITTER && is_new {
            litter.push(copies.span.clone());
        }
    }

    /// Once copies have come and gone in many places, forgets all there, and says where. Those that come back to the
    /// same place, as overlaps do, keep their pages. One new place is enough if it weighs on the share of one of `ranks`.
    pub fn take_litter(&self, places: usize, ranks: usize) -> Option<Range> {
        if ranks <= 2 && length(&self.span) < MOST_DOUBLED {
            self.litter.borrow_mut().clear();
        }
        let heavy = length(&self.span) / ranks as i64 / 8..length(&self.span) / 4;
        let is_plenty = |it: &[Range]| {
            let bytes = it.iter().map(length).sum::<i64>();
            let has_moved = it.iter().any(|span| is_elsewhere(span, &self.released.borrow()));
            bytes >= LEAST_LITTER && (it.len() >= places || has_moved && heavy.contains(&bytes))
        };
        let litter = Some(&self.litter).filter(|it| is_plenty(&it.borrow()) && !self.is_whole.get())?.take();
        let span = litter.into_iter().reduce(|a, b| a.start.min(b.start)..a.end.max(b.end))?;
        self.copies.borrow_mut().retain(|held| overlap(&held.span, &span).is_empty());
        self.released.replace(span.clone());
        Some(overlap(&span, &self.span))
    }
}

impl Grid<usize> {
    /// The part of `section` that `rank` owns, where the grid deals out the dimensions of sections like it.
    pub fn part(&self, section: &Section, rank: usize) -> Option<Section> {
        let shares = self.shares(rank)?;
        let mut part = section.clone();
        shares.for_each(|(&dim, share)| part.dims[dim].1 = part.dims[dim].1.meet(share));
        Some(part).filter(|part| !part.is_empty())
    }
}
