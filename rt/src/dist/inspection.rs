//! Narrows a reference whose subscripts come from data to the stretches that each rank was seen to use.
//!
//! Compiled code makes a dry run of its share, and marks what it would read. The marks then serve until the data
//! changes, or the iterations are dealt differently.

use super::block::Block;
use super::job::Job;
use super::plan::Fetch;
use super::section::Section;
use super::set::Set;
use super::tract::{Copies, Tract};
use super::view::Iterations;
use farro_abi::dist::{MARKED_ELEMENT, MARKS};
use std::rc::Rc;

pub struct Inspection {
    token: i64,
    /// The life and the version of the block, and where in it the marks start.
    place: (i64, u64, i64),
    /// By rank.
    shares: Rc<[Option<Iterations>]>,
    fetches: Vec<Fetch>,
}

fn place(block: &Block, anchor: i64) -> (i64, u64, i64) {
    (block.life.get(), block.version.get(), anchor - block.address())
}

/// Each mark stands for `1 << shift` bytes.
fn shift(block: &Block, anchor: i64) -> i64 {
    ((block.address() + block.bytes - anchor) / MARKS as i64).max(MARKED_ELEMENT).ilog2() as i64 + 1
}

impl Job {
    /// The shift for a dry run of the nest that has begun, unless it needs none.
    pub fn marks_needed(&mut self, site: i64, anchor: i64, token: i64) -> Option<i64> {
        let block = self.blocks.find(anchor).filter(|block| block.is_scattered())?;
        let holds =
            |it: &Inspection| (it.token, it.place) == (token, place(block, anchor)) && it.shares == *self.shares();
        let shift = (!self.inspections.get(&site).is_some_and(holds)).then(|| shift(block, anchor));
        self.is_inspecting = shift.is_some();
        shift
    }

    /// Returns a new token.
    pub fn note_marks(&mut self, site: i64, anchor: i64, marks: &[u8; MARKS]) -> i64 {
        self.is_inspecting = false;
        let block = self.blocks.find(anchor).expect("marks were needed for it");
        let (start, shift) = (anchor - block.address(), shift(block, anchor));
        // The first mark also stands for all that lies before the anchor, and an element may reach past its stretch.
        let run =
            |at: i64| if at == 0 { 0 } else { start + (at << shift) }..start + ((at + 1) << shift) + MARKED_ELEMENT;
        let marked = |marks: &[u8]| (0..).zip(marks).filter(|(_, mark)| **mark != 0).map(|(at, _)| run(at)).collect();
        let mut used: Vec<Set> = self.network.gather(marks).chunks(MARKS).map(marked).collect();
        if self.forecast.is_some() {
            used.resize(self.ranks, (0..0).into());
            used.swap(0, self.rank);
        }
        let fetch = |tract: &Rc<Tract>| {
            let section = |used: &Set| Section { start: 0, dims: vec![(1, used.clipped(&tract.span))] };
            let sections: Vec<_> = used.iter().map(|used| Some(section(used)).filter(|it| !it.is_empty())).collect();
            let moves = self.bring(block, tract, &sections);
            let bytes = sections.iter().flatten().map(Section::bytes).max().unwrap_or(0);
            let copies = Rc::new(Copies { sections, span: tract.span.clone(), is_compact: false });
            Fetch { tract: tract.clone(), copies, moves, bytes, edges: None }
        };
        let (fetches, place) = (block.tracts.borrow().iter().map(fetch).collect(), place(block, anchor));
        let token = self.inspections.get(&site).map_or(0, |old| old.token) + 1;
        self.inspections.insert(site, Inspection { token, place, shares: self.shares().clone(), fetches });
        token
    }

    pub fn fetch_marked(&self, site: i64, anchor: i64) {
        if self.blocks.find(anchor).is_some_and(|block| block.is_scattered()) {
            self.fetch_copies(&self.inspections[&site].fetches, Vec::new(), None);
        }
    }
}
