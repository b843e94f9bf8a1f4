//! Hands each rank its own part of the arrays that an HPF_LOCAL procedure is called with, and takes the parts back.

use super::job::Job;
use super::network::Move;
use super::section::Section;
use crate::hpf::Subject;
use crate::hpf::spread::{Bounds, Spread};
use farro_abi::mapping::REPLICATED;
use std::rc::Rc;
use std::sync::Arc;

/// An actual argument.
pub struct Global {
    pub start: i64,
    pub element_bytes: i64,
    pub dims: Vec<Bounds>,
}

/// The local array that stands for a [`Global`].
pub struct Part {
    global: Global,
    pub subject: Arc<Subject>,
    pub start: i64,
    /// Empty where the part lies in the array itself.
    copy: Vec<u128>,
}

impl Global {
    /// The elements with these indices, counted from `address`.
    fn section(&self, address: i64, shares: impl Iterator<Item = Vec<i64>>) -> Option<Section> {
        let mut section = Section { start: self.start - address, dims: vec![(1, (0..self.element_bytes).into())] };
        for (dim, share) in self.dims.iter().zip(shares) {
            let last = dim.extent - 1;
            section.start += (dim.stride * last).min(0);
            let steps = share.iter().map(|&index| if dim.stride < 0 { last - index } else { index });
            let mut steps: Vec<i64> = steps.collect();
            steps.sort_unstable();
            let runs = steps.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[run.len() - 1] + 1);
            section.dims.extend((last != 0 || share.is_empty()).then(|| (dim.stride.abs(), runs.collect())));
        }
        section.dims.sort_by_key(|(stride, _)| *stride);
        Some(section).filter(|section| !section.is_empty())
    }

    fn whole(&self, address: i64) -> Option<Section> {
        self.section(address, self.dims.iter().map(|dim| (0..dim.extent).collect()))
    }

    /// By rank.
    fn sections(&self, address: i64, spread: &Spread, is_chosen: impl Fn(i64) -> bool) -> Vec<Option<Section>> {
        let of_rank = |rank| self.section(address, (0..self.dims.len()).map(|dim| spread.share(dim, rank)));
        (0..spread.ranks).map(|rank| is_chosen(rank).then(|| of_rank(rank))?).collect()
    }

    /// The address and the length of each run of the elements with these indices, in their order as an array.
    fn runs(&self, shares: &[Vec<i64>]) -> Vec<(i64, i64)> {
        let repeat = |inner: Vec<(i64, i64)>, (dim, share): (&Bounds, &Vec<i64>)| {
            let mut runs: Vec<(i64, i64)> = Vec::new();
            for (start, bytes) in share.iter().flat_map(|at| inner.iter().map(move |it| (it.0 + at * dim.stride, it.1)))
            {
                match runs.last_mut() {
                    Some(last) if last.0 + last.1 == start => last.1 += bytes,
                    _ => runs.push((start, bytes)),
                }
            }
            runs
        };
        self.dims.iter().zip(shares).fold(vec![(self.start, self.element_bytes)], repeat)
    }
}

impl Part {
    /// # Safety
    /// The array exists, and this rank has its share.
    pub unsafe fn of(global: Global, spread: Spread, rank: i64) -> Part {
        let shares: Vec<_> = (0..global.dims.len()).map(|dim| spread.share(dim, rank)).collect();
        let (runs, subject) = (global.runs(&shares), Arc::new(Subject { spread, rank, shares }));
        if let [(start, _)] = runs[..] {
            return Part { global, subject, start, copy: Vec::new() };
        }
        // Even an empty part needs an address of its own, by which inquiries know it.
        let mut copy = vec![0; runs.iter().map(|(_, bytes)| *bytes as usize).sum::<usize>() / size_of::<u128>() + 1];
        let part = Part { global, subject, start: copy.as_mut_ptr() as i64, copy };
        // SAFETY: promised by the caller, and the copy has room for the runs.
        part.for_each_copied(|array, copy, bytes| unsafe { copy.copy_from(array, bytes) });
        part
    }

    fn for_each_copied(&self, visit: impl Fn(*mut u8, *mut u8, usize)) {
        let runs = if self.copy.is_empty() { Vec::new() } else { self.global.runs(&self.subject.shares) };
        runs.into_iter().fold(self.start, |at, (start, bytes)| {
            visit(start as _, at as _, bytes as usize);
            at + bytes
        });
    }

    /// # Safety
    /// The array still exists.
    pub unsafe fn copy_back(&self) {
        // SAFETY: promised by the caller.
        self.for_each_copied(|array, copy, bytes| unsafe { array.copy_from(copy, bytes) });
    }
}

impl Job {
    fn address_of(&self, global: &Global) -> i64 {
        self.blocks.find(global.start).map_or(global.start, |block| block.address())
    }

    /// The moves that bring each rank its one of `sections` from the owners. Without them, every rank has it all.
    fn moves_to(&self, global: &Global, sections: &[Option<Section>]) -> Option<Vec<Rc<Move>>> {
        let block = self.blocks.find(global.start)?;
        let whole = global.whole(block.address())?;
        let stretches = block.stretches(&whole.span());
        if let [(_, Some(tract))] = &stretches[..]
            && let Some(owners) = tract.owners_of(&whole)
        {
            return Some(self.moves(block.address(), &owners, sections));
        }
        stretches.iter().filter_map(|(_, tract)| tract.as_ref()).for_each(|tract| self.dissolve(block, tract));
        None
    }

    pub fn fetch_shares(&self, global: &Global, spread: &Spread) {
        let sections = global.sections(self.address_of(global), spread, |_| true);
        self.exchange(self.moves_to(global, &sections).unwrap_or_default(), None);
    }

    /// Hands on what the ranks have written to their parts. Of several copies, the first counts.
    pub fn return_shares(&self, Part { global, subject, .. }: &Part) {
        let (address, spread) = (self.address_of(global), &subject.spread);
        let placed = || spread.template.iter().filter(|(_, axis)| axis.dimension != REPLICATED).map(|(side, _)| side);
        let is_first = |rank| placed().map(|side| side.processor_of(rank) * side.rank_stride).sum::<i64>() == rank;
        let sections = global.sections(address, spread, is_first);
        let Some(moves) = self.moves_to(global, &sections) else {
            return self.exchange(self.moves_to_all(address, &sections), None);
        };
        self.exchange(moves.iter().map(|it| it.reversed()).collect(), None);
        let (block, whole) = self.blocks.find(global.start).zip(global.whole(address)).expect("it has owners");
        for tract in block.stretches(&whole.span()).into_iter().filter_map(|(_, tract)| tract) {
            self.blocks.set_whole(block, &tract, false);
            tract.spoil(&whole.span());
        }
    }
}
