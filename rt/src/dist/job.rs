//! Carries out plans.

use super::Costs;
use super::block::{Block, Blocks, SCATTERED_CLASSES};
use super::deferral::{self, Thickness};
use super::forecast::{Activity, Forecast};
use super::hpf::Mappings;
use super::inspection::Inspection;
use super::memo::Memo;
use super::network::{Move, Network};
use super::notes;
use super::plan::{Fetch, Plan, Runners, Step};
use super::section::Section;
use super::set::Range;
use super::stream::Items;
use super::tract::Tract;
use super::view::Iterations;
use crate::profile::Pattern;
use farro_abi::dist::{ANY_RANK, EVERY_RANK, LEADER_MAY_EXIT, MOST_AXES, Nest};
use farro_abi::io::Verb;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::atomic::Ordering;

/// In how many places copies must have come and gone before their pages are given back.
const LITTERED_PLACES: usize = 4;

/// A nest between `begin` and `end`.
struct Running {
    plan: Rc<Plan>,
    is_new: bool,
    runners: i64,
    /// What its first step had to bring.
    fetched: i64,
    result_bytes: usize,
    step: usize,
    /// The piece that was handed out last.
    piece: Option<[Range; MOST_AXES]>,
    all: Iterations,
}

pub struct Job {
    pub rank: usize,
    pub ranks: usize,
    pub network: Network,
    pub costs: Costs,
    pub blocks: Blocks,
    pub mappings: Mappings,
    /// The input and output statements under way, each with the internal unit that it writes.
    pub statements: Vec<(Verb, Option<Items>)>,
    pub memo: Memo,
    /// By site.
    pub inspections: BTreeMap<i64, Inspection>,
    /// By class, modulo the bits of a mask.
    pub idle_calls: [u32; 64],
    /// Set between the two calls around a dry run.
    pub is_inspecting: bool,
    /// In a rehearsal, the network has one rank, and `rank` and `ranks` are pretended.
    pub forecast: Option<RefCell<Forecast>>,
    running: Option<Running>,
}

impl Job {
    pub fn new(network: Network, costs: Costs, forecast: Option<Forecast>) -> Job {
        let (blocks, mappings, statements, memo, running) = Default::default();
        // A rank in the middle has neighbours on all sides.
        let (rank, ranks) = forecast.as_ref().map_or((network.rank, network.ranks), |it| (it.ranks * 3 / 8, it.ranks));
        Job {
            rank,
            ranks,
            network,
            costs,
            blocks,
            mappings,
            statements,
            memo,
            inspections: BTreeMap::new(),
            idle_calls: [0; 64],
            is_inspecting: false,
            forecast: forecast.map(RefCell::new),
            running,
        }
    }

    pub fn is_leader(&self) -> bool {
        self.network.rank == 0
    }

    /// Returns whether this is a rehearsal.
    pub fn foresee(&self, note: impl FnOnce(&mut Forecast)) -> bool {
        self.forecast.as_ref().map(|forecast| note(&mut forecast.borrow_mut())).is_some()
    }

    pub fn exchange(&self, moves: Vec<Rc<Move>>, edges: Option<Thickness>) {
        let is_rehearsal = self.foresee(|forecast| forecast.note_exchange(&moves, &self.costs));
        let moves = if is_rehearsal { Vec::new() } else { moves };
        // SAFETY: sections lie in enrolled blocks or are exact. Fetches send only what this rank owns and receive only
        // what it does not, and the writes that are handed on have been shown to be apart.
        unsafe { deferral::exchange(moves, edges) }
    }

    /// Whether some rank lacks part of a block that the `anchors` lie in. If none does, the call that asks was idle.
    pub fn is_any_scattered(&mut self, anchors: impl Iterator<Item = i64>) -> bool {
        let mut class = None;
        for block in anchors.filter_map(|anchor| self.blocks.find(anchor)) {
            if block.is_scattered() {
                return true;
            }
            class = class.or(Some(block.class)
                .filter(|&it| it >= 0 && SCATTERED_CLASSES.load(Ordering::Relaxed) >> (it % 64) & 1 != 0));
        }
        class.inspect(|&class| self.note_idle_call(class));
        false
    }

    pub fn begin(&mut self, nest: &Nest, (plan, is_new): (Rc<Plan>, bool)) {
        let (runners, result_bytes) = (nest.runners, nest.result_bytes as usize);
        self.foresee(|forecast| {
            forecast.turn_to(if runners == ANY_RANK { Activity::Nest } else { Activity::between_nests() })
        });
        let fetched = self.fetch(&plan, 0);
        let all = super::schedule::all(nest);
        match runners {
            EVERY_RANK => self.account(&plan, fetched, is_new),
            _ => {
                self.running = Some(Running { plan, is_new, runners, fetched, result_bytes, step: 0, piece: None, all })
            }
        }
    }

    /// Returns about how many bytes the rank that lacked most got, apart from whole tracts.
    fn fetch(&self, plan: &Plan, step: usize) -> i64 {
        let Step { uses, fetches, transposition, .. } = &plan.steps[step];
        transposition.iter().for_each(|it| self.transpose(it));
        let (mut moves, mut edges) = (Vec::new(), (plan.steps.len() == 1).then(Thickness::default));
        for it in uses.iter().filter(|it| it.is_gathered && !it.tract.is_whole.get()) {
            moves.extend(self.gathering(&it.block, &it.tract));
            edges = None;
            self.blocks.set_whole(&it.block, &it.tract, true);
            if plan.runners == Runners::All {
                self.note_gathered(&it.block, &it.tract);
            }
        }
        let bytes = fetches.iter().filter(|it| !it.tract.has(&it.copies)).map(|it| it.bytes).sum();
        self.fetch_copies(fetches, moves, edges);
        bytes
    }

    /// Makes `moves` too. `edges` is set if they may wait.
    pub fn fetch_copies(&self, fetches: &[Fetch], mut moves: Vec<Rc<Move>>, mut edges: Option<Thickness>) {
        for fetch in fetches.iter().filter(|fetch| !fetch.tract.has(&fetch.copies)) {
            fetch.tract.remember(fetch.copies.clone());
            notes::fetch(fetch);
            moves.extend_from_slice(&fetch.moves);
            edges = edges
                .zip(fetch.edges)
                .map(|(a, b)| Thickness { bytes: a.bytes + b.bytes, share: a.share.max(b.share) });
        }
        self.exchange(moves, edges);
    }

    fn hand_on(&self, step: &Step) {
        notes::wish(&step.returns, Pattern::General);
        self.exchange(step.returns.clone(), None);
        for it in step.uses.iter().filter(|it| !it.written.is_empty()) {
            self.blocks.set_whole(&it.block, &it.tract, false);
            it.written.iter().for_each(|span| it.tract.spoil(span));
        }
    }

    pub fn next_piece(&mut self) -> Option<[Range; MOST_AXES]> {
        loop {
            let running = self.running.as_mut()?;
            let own = match self.forecast.is_some() && !self.is_inspecting {
                true => Some(&running.all).filter(|_| running.step == 0),
                false => running.plan.steps[running.step].own.as_ref(),
            };
            running.piece = own.and_then(|own| piece_after(running.piece.take(), own));
            if running.piece.is_some() || running.step + 1 == running.plan.steps.len() {
                return running.piece.clone();
            }
            running.step += 1;
            let (plan, step) = (running.plan.clone(), running.step);
            self.hand_on(&plan.steps[step - 1]);
            self.fetch(&plan, step);
        }
    }

    /// Of the nest that has begun.
    pub fn shares(&self) -> &Rc<[Option<Iterations>]> {
        &self.running.as_ref().expect("a nest has begun").plan.shares
    }

    pub fn result_bytes(&self) -> usize {
        self.running.as_ref().map_or(0, |running| running.result_bytes)
    }

    /// Whether the other ranks wait to hear if the leader goes on.
    pub fn awaits_leader(&self) -> bool {
        self.running.as_ref().is_some_and(|running| running.runners == LEADER_MAY_EXIT)
    }

    /// `results` has room for every rank's. Returns how many it holds.
    pub fn end(&mut self, results: &mut [u8]) -> usize {
        let running = self.running.take().expect("a nest has begun");
        let plan = &running.plan;
        let last = &plan.steps[running.step];
        self.hand_on(last);
        for it in last.uses.iter().filter(|it| !it.written.is_empty()) {
            self.tidy(&it.block, &it.tract, LITTERED_PLACES);
        }
        if running.runners == ANY_RANK {
            self.account(plan, running.fetched, running.is_new);
            self.foresee(|forecast| {
                forecast.note_nest(plan, &self.costs);
                forecast.turn_to(Activity::between_nests());
            });
        }
        let own = &mut results[..running.result_bytes];
        match plan.runners {
            _ if own.is_empty() => {}
            Runners::All => {}
            _ if self.foresee(|forecast| forecast.note_collective(own.len() * self.ranks, &self.costs)) => {}
            Runners::One(rank) => self.network.broadcast(rank, own),
            Runners::Several => {
                let all = self.network.gather(own);
                results.copy_from_slice(&all);
                return self.ranks;
            }
        }
        1
    }

    pub fn tidy(&self, block: &Block, tract: &Tract, places: usize) {
        if let Some(span) = tract.take_litter(places, self.ranks) {
            crate::threads::stages::flush_all();
            self.release_foreign(block, tract, &span);
        }
    }

    pub fn release_foreign(&self, block: &Block, tract: &Tract, span: &Range) {
        if self.forecast.is_none() {
            block.release_foreign(tract, span, self.rank);
        }
    }

    /// The moves that bring each rank its one of `sections`, which are plain bytes of `tract`.
    pub fn bring(&self, block: &Block, tract: &Tract, sections: &[Option<Section>]) -> Vec<Rc<Move>> {
        let owners = tract.owners_of(&Section::of_bytes(tract.span.clone())).expect("bytes have owners");
        self.moves(block.address(), &owners, sections)
    }

    fn gathering(&self, block: &Block, tract: &Tract) -> Vec<Rc<Move>> {
        let moves = self.bring(block, tract, &vec![Some(Section::of_bytes(tract.span.clone())); self.ranks]);
        notes::wish(&moves, Pattern::Gather);
        moves
    }

    pub fn make_whole(&self, block: &Block, tract: &Tract) {
        if !tract.is_whole.get() {
            self.exchange(self.gathering(block, tract), None);
            self.blocks.set_whole(block, tract, true);
        }
    }

    pub fn dissolve(&self, block: &Block, tract: &Rc<Tract>) {
        self.make_whole(block, tract);
        self.blocks.remove_tract(block, tract);
    }

    /// The tracts of the chosen blocks that some rank lacks part of.
    pub fn scattered(&self, is_chosen: impl Fn(&Block) -> bool) -> Vec<(Rc<Block>, Rc<Tract>)> {
        let mut found = Vec::new();
        for block in self.blocks.distributed().iter().filter(|block| is_chosen(block)) {
            found.extend(
                block.tracts.borrow().iter().filter(|it| !it.is_whole.get()).map(|it| (block.clone(), it.clone())),
            );
        }
        found
    }

    pub fn gather_class(&self, class: i64) {
        for (block, tract) in self.scattered(|block| block.class == class) {
            self.make_whole(&block, &tract);
            self.note_gathered(&block, &tract);
        }
    }
}

/// The runs of `own` that follow `last`. The first axis changes slowest.
fn piece_after(last: Option<[Range; MOST_AXES]>, own: &Iterations) -> Option<[Range; MOST_AXES]> {
    let first = |axis: usize| own[axis].next_run(0).unwrap_or(0..0);
    let Some(mut piece) = last else { return Some([first(0), first(1), first(2)]) };
    for axis in (0..MOST_AXES).rev() {
        if let Some(run) = own[axis].next_run(piece[axis].end) {
            piece[axis] = run;
            return Some(piece);
        }
        piece[axis] = first(axis);
    }
    None
}
