//! Undoes distributions that cost more than they save.
//!
//! A statement that loses time to a tract charges it rent, and one that gains time pays that off. Once the rent matches
//! the cost of gathering the tract, that is done; small statements then run on every rank with no further ado.

use super::block::Block;
use super::job::Job;
use super::plan::{Plan, Runners};
use super::set::length;
use super::tract::Tract;
use std::rc::Rc;

/// A block that loses this often in a row is no longer distributed automatically.
const MOST_LOSSES: u32 = 3;
/// A tract may owe at least this many messages' time.
const LEAST_CREDIT: i64 = 200;
/// Gathering undoes the user's choice and may take much memory, so a mapped tract may owe this many times as much.
const CREDIT_FOR_MAPPED: i64 = 16;
/// The cycles that planning takes for each piece and each rank.
const PLANNING: i64 = 1500;
/// The cycles that it takes to find that a statement needs nothing, and how many such calls are charged together.
const IDLE_CALL: i64 = 60;
const IDLE_CALLS: u32 = 1 << 12;

impl Job {
    /// Settles up after a nest for which a rank has `fetched` so many bytes.
    pub fn account(&self, plan: &Plan, fetched: i64, is_new: bool) {
        let planning = i64::from(is_new) * PLANNING * (plan.pieces * (self.ranks + plan.steps.len())) as i64;
        let saved = (self.costs.of_share(plan.load, 1.0) * (1.0 - 1.0 / self.ranks as f64)) as i64;
        // The price of a partition counts what it fetches, and it won.
        let gain = if plan.runners == Runners::Several { saved } else { -self.costs.of_message(fetched) };
        let uses = &plan.steps[0].uses;
        let balance =
            (gain - planning - self.costs.machine.message * plan.steps.len() as i64) / uses.len().max(1) as i64;
        for it in uses.iter().filter(|it| !it.tract.is_whole.get()) {
            it.tract.savings.set(it.tract.savings.get().saturating_add(balance));
            self.charge(&it.block, &it.tract, -balance);
        }
    }

    /// Notes a call that was made only because some other block of `class` is distributed.
    pub fn note_idle_call(&mut self, class: i64) {
        let calls = &mut self.idle_calls[class.rem_euclid(64) as usize];
        *calls = (*calls + 1) % IDLE_CALLS;
        if *calls == 0 {
            let scattered = self.scattered(|block| block.class % 64 == class % 64);
            scattered.iter().for_each(|(block, tract)| self.charge(block, tract, IDLE_CALL * i64::from(IDLE_CALLS)));
        }
    }

    fn charge(&self, block: &Block, tract: &Rc<Tract>, cycles: i64) {
        tract.rent.set(tract.rent.get().saturating_add(cycles).max(0));
        // However fast the network, the bytes must be copied.
        let bytes = length(&tract.span);
        let credit = self.costs.of_message(bytes).max(bytes / 2).max(LEAST_CREDIT * self.costs.machine.message);
        if tract.rent.get() > credit * if tract.is_mapped { CREDIT_FOR_MAPPED } else { 1 } {
            self.make_whole(block, tract);
            self.note_gathered(block, tract);
        }
    }

    /// Gives up a distribution that is gathered again and again before it has paid for that.
    pub fn note_gathered(&self, block: &Block, tract: &Rc<Tract>) {
        tract.rent.set(0);
        let has_lost = tract.savings.take() < self.costs.of_message(length(&tract.span));
        block.losses.set(if has_lost { block.losses.get() + 1 } else { 0 });
        if block.losses.get() >= MOST_LOSSES && !tract.is_mapped {
            block.stays_whole.set(true);
            self.blocks.remove_tract(block, tract);
        }
    }
}
