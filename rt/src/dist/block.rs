//! The blocks of memory that may be distributed.
//!
//! Blocks lie at different addresses on different ranks, so no decision may depend on an address, or on their order.

use super::section::Section;
use super::set::{Range, length, overlap};
use super::tract::Tract;
use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::atomic::{AtomicI64, Ordering};

/// Their usual sizes.
const SMALL_PAGE: i64 = 4 << 10;
const HUGE_PAGE: i64 = 2 << 20;

const MOST_RETIRED: usize = 128;

/// See `farro_abi::dist::SCATTERED_CLASSES`.
#[unsafe(export_name = "farro_dist_scattered_classes")]
pub static SCATTERED_CLASSES: AtomicI64 = AtomicI64::new(0);

#[derive(Debug, Default)]
pub struct Block {
    address: Cell<i64>,
    /// Counts the blocks enrolled before it first was.
    pub serial: i64,
    /// Counts those before it last was. Zero once it is forgotten.
    pub life: Cell<i64>,
    pub bytes: i64,
    pub class: i64,
    /// As `dist_enrol` takes it.
    pub turn: i64,
    /// In order. Every rank has all the bytes that lie in none.
    pub tracts: RefCell<Vec<Rc<Tract>>>,
    /// Set when it is not to be distributed automatically.
    pub stays_whole: Cell<bool>,
    /// How often in a row gathering it has cost more than sharing its writes had saved.
    pub losses: Cell<u32>,
    /// Changes with anything that a plan may rest on, but for `Tract::is_whole`.
    pub version: Cell<u64>,
}

#[derive(Default)]
pub struct Blocks {
    enrolled: i64,
    by_address: BTreeMap<i64, Rc<Block>>,
    /// In the order in which they were first distributed.
    distributed: Vec<Rc<Block>>,
    /// Those that were forgotten last.
    retired: Vec<Rc<Block>>,
}

impl Block {
    /// As `dist_enrol` takes them.
    pub fn new(bytes: i64, class: i64, turn: i64) -> Block {
        Block { bytes, class, turn, ..Block::default() }
    }

    pub fn address(&self) -> i64 {
        self.address.get()
    }

    pub fn touch(&self) {
        self.version.set(self.version.get() + 1);
    }

    pub fn is_scattered(&self) -> bool {
        self.tracts.borrow().iter().any(|tract| !tract.is_whole.get())
    }

    /// Cuts `span` into the parts that lie in one tract, or between two.
    pub fn stretches(&self, span: &Range) -> Vec<(Range, Option<Rc<Tract>>)> {
        let tracts = self.tracts.borrow();
        let first = tracts.partition_point(|tract| tract.span.end <= span.start);
        let (mut stretches, mut done) = (Vec::new(), first.checked_sub(1).map_or(0, |before| tracts[before].span.end));
        let mut after = tracts[first..].iter().peekable();
        while let Some(tract) = after.next_if(|tract| tract.span.start < span.end) {
            stretches.extend([(done..tract.span.start, None), (tract.span.clone(), Some(tract.clone()))]);
            done = tract.span.end;
        }
        stretches.push((done..after.peek().map_or(self.bytes, |next| next.span.start), None));
        stretches.retain(|(stretch, _)| !overlap(stretch, span).is_empty());
        stretches
    }

    fn advise(&self, span: &Range, advice: libc::c_int) {
        // SAFETY: only whole pages inside the block are named, and callers give up only those that hold nothing of use.
        unsafe {
            let page = libc::sysconf(libc::_SC_PAGESIZE);
            let pages = (self.address() + span.start + page - 1) & -page..(self.address() + span.end) & -page;
            if !pages.is_empty() {
                libc::madvise(pages.start as *mut libc::c_void, length(&pages) as usize, advice);
            }
        }
    }

    /// Visits the runs of `span`, in `tract`, that `rank` owns.
    fn for_each_owned(tract: &Tract, span: &Range, rank: usize, mut visit: impl FnMut(Range)) {
        let all = Section::of_bytes(span.clone());
        tract.owners_of(&all).and_then(|owners| owners.part(&all, rank)).inspect(|own| own.for_each_run(&mut visit));
    }

    /// Huge pages would bring in the other ranks' bytes, so they serve only long runs, or where most come in anyway.
    fn choose_page_size(&self, tract: &Tract, rank: usize) {
        if length(&tract.span) < HUGE_PAGE / 4 {
            return;
        }
        // One period shows all, but for which ranks have a part in the next.
        let period = tract.owners.deals.iter().filter_map(|(dimension, _)| dimension.period).min();
        let sample = overlap(&tract.span, &(0..tract.span.start + period.unwrap_or(length(&tract.span))));
        let (mut touched, mut long_runs) = (0, Vec::new());
        Block::for_each_owned(tract, &sample, rank, |run| {
            touched += length(&run) + SMALL_PAGE;
            long_runs.extend(Some(run).filter(|run| length(run) >= HUGE_PAGE));
        });
        if tract.owners.deals.len() > 1 || touched < length(&sample) / 3 * 2 {
            self.advise(&tract.span, libc::MADV_NOHUGEPAGE);
            long_runs.iter().for_each(|run| self.advise(run, libc::MADV_HUGEPAGE));
        }
    }

    /// Gives the system back the pages in `span` of which `rank` owns no byte. It must hold no copy there.
    pub fn release_foreign(&self, tract: &Tract, span: &Range, rank: usize) {
        let mut from = span.start;
        Block::for_each_owned(tract, span, rank, |run| {
            self.advise(&(std::mem::replace(&mut from, run.end)..run.start), libc::MADV_DONTNEED);
        });
        self.advise(&(from..span.end), libc::MADV_DONTNEED);
    }
}

impl Blocks {
    /// A block like one that has been forgotten takes over its distribution and its plans, as a temporary's do.
    pub fn enrol(&mut self, address: i64, block: Block, rank: usize) {
        // A procedure that is left by a jump or an error forgets nothing.
        let span = address..address + block.bytes;
        while let Some(stale) = self.find(span.end - 1).or_else(|| self.first_in(&span)).map(|it| it.address()) {
            self.remove(stale);
        }
        self.enrolled += 1;
        let is_like = |old: &Rc<Block>| (old.class, old.bytes, old.turn) == (block.class, block.bytes, block.turn);
        let block = match self.retired.iter().rposition(is_like) {
            Some(at) => self.retired.remove(at),
            None => Rc::new(Block { serial: self.enrolled, ..block }),
        };
        block.address.set(address);
        block.life.set(self.enrolled);
        block.tracts.borrow().iter().for_each(|tract| block.choose_page_size(tract, rank));
        if !block.tracts.borrow().is_empty() {
            self.distributed.push(block.clone());
            self.review(block.class);
        }
        self.by_address.insert(address, block);
    }

    fn first_in(&self, span: &Range) -> Option<&Rc<Block>> {
        self.find(span.start).or_else(|| Some(self.by_address.range(span.clone()).next()?.1))
    }

    pub fn forget(&mut self, address: i64) {
        let block = self.remove(address);
        self.retired.extend(block);
        self.retired.drain(..self.retired.len().saturating_sub(MOST_RETIRED));
    }

    fn remove(&mut self, address: i64) -> Option<Rc<Block>> {
        let block = self.by_address.remove(&address)?;
        block.life.set(0);
        if let Some(at) = self.distributed.iter().rposition(|other| Rc::ptr_eq(other, &block)) {
            self.distributed.remove(at);
            self.review(block.class);
        }
        Some(block)
    }

    pub fn find(&self, address: i64) -> Option<&Rc<Block>> {
        let (_, block) = self.by_address.range(..=address).next_back()?;
        (address < block.address() + block.bytes).then_some(block)
    }

    pub fn distributed(&self) -> &[Rc<Block>] {
        &self.distributed
    }

    /// Adds a tract where there is none. `rank` is this one.
    pub fn add_tract(&mut self, block: &Rc<Block>, tract: Tract, rank: usize) -> Rc<Tract> {
        block.choose_page_size(&tract, rank);
        super::notes::distribution(block, &tract);
        let (tract, mut tracts) = (Rc::new(tract), block.tracts.borrow_mut());
        let at = tracts.partition_point(|other| other.span.start < tract.span.start);
        tracts.insert(at, tract.clone());
        if !self.distributed.iter().any(|other| Rc::ptr_eq(other, block)) {
            self.distributed.push(block.clone());
        }
        block.touch();
        tract
    }

    pub fn remove_tract(&self, block: &Block, tract: &Rc<Tract>) {
        block.tracts.borrow_mut().retain(|other| !Rc::ptr_eq(other, tract));
        block.touch();
        self.review(block.class);
    }

    pub fn set_whole(&self, block: &Block, tract: &Tract, is_whole: bool) {
        if tract.is_whole.replace(is_whole) != is_whole {
            self.review(block.class);
        }
    }

    fn review(&self, class: i64) {
        let (mut alike, bit) =
            (self.distributed.iter().rev().filter(|it| it.class % 64 == class % 64), 1 << class.rem_euclid(64));
        let others = SCATTERED_CLASSES.load(Ordering::Relaxed) & !bit;
        SCATTERED_CLASSES
            .store(if alike.any(|block| block.is_scattered()) { others | bit } else { others }, Ordering::Relaxed);
    }
}
