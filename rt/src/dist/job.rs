//! Carries out plans, and adapts automatic distributions to how they fare.

use super::Costs;
use super::block::{Block, Blocks};
use super::deferral::{self, Thickness};
use super::hpf::Mappings;
use super::network::{Move, Network};
use super::notes;
use super::plan::{Plan, Runners, Step, Touches};
use super::section::Section;
use super::set::{Range, length, overlap};
use super::stream::Items;
use super::tract::Tract;
use super::view::Iterations;
use crate::profile::Pattern;
use farro_abi::dist::{EVERY_RANK, LEADER_MAY_EXIT, MOST_AXES, Nest};
use farro_abi::io::Verb;
use std::rc::Rc;

/// How many plans a statement keeps, for when it works on several arrays in turn.
const PLANS_A_SITE: usize = 16;
/// A block that loses this often in a row is no longer distributed automatically.
const MOST_LOSSES: u32 = 3;
/// Small nests may lose at least this many messages' time to a tract before it is gathered.
const LEAST_RENT: i64 = 200;
/// In how many places copies must have come and gone before their pages are given back.
const LITTERED_PLACES: usize = 4;

/// A nest between `begin` and `end`.
struct Running {
    plan: Rc<Plan>,
    runners: i64,
    work: i64,
    result_bytes: usize,
    step: usize,
    /// The piece that was handed out last.
    piece: Option<[Range; MOST_AXES]>,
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
    /// By site: the words of a nest, and its plan. A hit must do just what a miss would, as ranks differ in their hits.
    plans: Vec<Vec<(Box<[i64]>, Rc<Plan>)>>,
    running: Option<Running>,
}

impl Job {
    pub fn new(network: Network, costs: Costs) -> Job {
        let (blocks, mappings, statements, plans, running) = Default::default();
        Job { rank: network.rank, ranks: network.ranks, network, costs, blocks, mappings, statements, plans, running }
    }

    /// `words` holds `nest` and its touches, which `parse` picks out.
    pub fn cached_plan<'a>(
        &mut self,
        nest: &Nest,
        words: &[i64],
        parse: impl FnOnce() -> Box<Touches<'a>>,
    ) -> Rc<Plan> {
        let site = nest.site as usize;
        self.plans.resize_with(self.plans.len().max(site + 1), Vec::new);
        let known = self.plans[site].iter().rfind(|(key, plan)| **key == *words && plan.still_holds(self));
        if let Some((_, plan)) = known {
            return plan.clone();
        }
        let plan = Rc::new(self.plan(nest, &parse()));
        if self.plans[site].len() == PLANS_A_SITE {
            self.plans[site].remove(0);
        }
        self.plans[site].push((words.into(), plan.clone()));
        plan
    }

    pub fn exchange(&self, moves: Vec<Rc<Move>>, edges: Option<Thickness>) {
        // SAFETY: sections lie in enrolled blocks or are exact. Fetches send only what this rank owns and receive only
        // what it does not, and the writes that are handed on have been shown to be apart.
        unsafe { deferral::exchange(moves, edges) }
    }

    pub fn begin(&mut self, nest: &Nest, plan: Rc<Plan>) {
        self.fetch(&plan, 0);
        let (runners, work, result_bytes) = (nest.runners, nest.work, nest.result_bytes as usize);
        let running = Running { plan, runners, work, result_bytes, step: 0, piece: None };
        match nest.runners {
            EVERY_RANK => self.charge_rent(&running),
            _ => self.running = Some(running),
        }
    }

    fn fetch(&self, plan: &Plan, step: usize) {
        let Step { uses, fetches, .. } = &plan.steps[step];
        let (mut moves, mut edges) = (Vec::new(), (plan.steps.len() == 1).then(Thickness::default));
        for it in uses.iter().filter(|it| it.is_gathered && !it.tract.is_whole.get()) {
            moves.extend(self.gathering(&it.block, &it.tract));
            edges = None;
            self.blocks.set_whole(&it.tract, true);
            if plan.runners == Runners::All {
                self.note_gathered(&it.block, &it.tract);
            }
        }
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
            self.blocks.set_whole(&it.tract, false);
            it.written.iter().for_each(|span| it.tract.spoil(span));
        }
    }

    pub fn next_piece(&mut self) -> Option<[Range; MOST_AXES]> {
        loop {
            let running = self.running.as_mut()?;
            let own = running.plan.steps[running.step].own.as_ref();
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
            it.tract
                .savings
                .set(it.tract.savings.get().saturating_add(running.work - running.work / self.ranks as i64));
            self.tidy(&it.block, &it.tract, LITTERED_PLACES);
        }
        if running.runners == farro_abi::dist::ANY_RANK {
            self.charge_rent(&running);
        }
        let own = &mut results[..running.result_bytes];
        match plan.runners {
            _ if own.is_empty() => {}
            Runners::All => {}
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
        if let Some(span) = tract.take_litter(places) {
            deferral::catch_up();
            block.release_foreign(tract, &span, self.rank);
        }
    }

    /// Each small nest loses time to a distribution. Once the losses match the cost of gathering, that is done, and
    /// such nests then run on every rank with no further ado.
    fn charge_rent(&self, running: &Running) {
        for it in running.plan.steps[0].uses.iter().filter(|it| !it.tract.is_whole.get()) {
            let is_small = running.work < self.costs.message;
            let is_large = running.work >= self.costs.least_work && running.plan.runners != Runners::All;
            let rent = if is_large { 0 } else { it.tract.rent.get() + i64::from(is_small) * self.costs.message };
            it.tract.rent.set(rent);
            let price = self.costs.of_message(length(&it.tract.span)) * if it.tract.is_mapped { 4 } else { 1 };
            if rent > price.max(LEAST_RENT * self.costs.message) {
                self.make_whole(&it.block, &it.tract);
                self.note_gathered(&it.block, &it.tract);
            }
        }
    }

    /// Gives up a distribution that keeps costing more than it saves.
    fn note_gathered(&self, block: &Block, tract: &Rc<Tract>) {
        tract.rent.set(0);
        let has_lost = tract.savings.take() < self.costs.of_message(length(&tract.span));
        block.losses.set(if has_lost { block.losses.get() + 1 } else { 0 });
        if block.losses.get() >= MOST_LOSSES && !tract.is_mapped {
            block.stays_whole.set(true);
            self.blocks.remove_tract(block, tract);
        }
    }

    /// The moves that bring each rank the section of `tract` that `wanted` makes of its bytes.
    pub fn bring(
        &self,
        block: &Block,
        tract: &Tract,
        span: &Range,
        wanted: impl Fn(&Section, usize) -> Option<Section>,
    ) -> Vec<Rc<Move>> {
        let all = Section::of_bytes(overlap(span, &tract.span));
        let sections: Vec<_> = (0..self.ranks).map(|rank| wanted(&all, rank)).collect();
        self.moves(block.address, &tract.owners_of(&all).expect("bytes have owners"), &sections)
    }

    fn gathering(&self, block: &Block, tract: &Tract) -> Vec<Rc<Move>> {
        let moves = self.bring(block, tract, &tract.span, |all, _| Some(all.clone()));
        notes::wish(&moves, Pattern::Gather);
        moves
    }

    fn make_whole(&self, block: &Block, tract: &Tract) {
        if !tract.is_whole.get() {
            self.exchange(self.gathering(block, tract), None);
            self.blocks.set_whole(tract, true);
        }
    }

    pub fn dissolve(&self, block: &Block, tract: &Rc<Tract>) {
        self.make_whole(block, tract);
        self.blocks.remove_tract(block, tract);
    }

    pub fn gather_class(&self, class: i64) {
        let blocks: Vec<Rc<Block>> = self.blocks.distributed().iter().filter(|it| it.class == class).cloned().collect();
        for block in blocks {
            let scattered: Vec<_> = block.tracts.borrow().iter().filter(|it| !it.is_whole.get()).cloned().collect();
            for tract in scattered {
                self.make_whole(&block, &tract);
                self.note_gathered(&block, &tract);
            }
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
