//! Keeps plans for as long as they hold. Keys leave out addresses, so all ranks have the same hits and misses.

use super::job::Job;
use super::plan::{Plan, Runners, Touches};
use farro_abi::dist::{FAR, Nest};
use std::rc::Rc;

/// How many plans a statement keeps, for when it works on several arrays in turn.
const PLANS_A_SITE: usize = 16;
/// After so many new plans in a row that share nothing, a statement whose arrays are whole is planned only now and then.
const FUTILE_PLANS: u32 = 8;

/// How often in a row a statement has not been worth sharing, and the most work that it had.
#[derive(Clone, Copy, Default)]
struct Futility {
    runs: u32,
    work: i64,
}

struct Entry {
    key: Box<[i64]>,
    /// Where the touches lay on this rank.
    anchors: Vec<i64>,
    plan: Rc<Plan>,
}

#[derive(Default)]
pub struct Memo {
    /// By site, oldest first.
    entries: Vec<Vec<Entry>>,
    key: Vec<i64>,
    futilities: Vec<Futility>,
}

impl Memo {
    fn futility(&mut self, nest: &Nest) -> &mut Futility {
        let site = nest.site as usize;
        self.futilities.resize(self.futilities.len().max(site + 1), Futility::default());
        &mut self.futilities[site]
    }

    /// Whether planning `nest` would most likely only find again that every rank should run it whole.
    pub fn is_futile(&mut self, nest: &Nest) -> bool {
        let futility = self.futility(nest);
        let is_futile = futility.runs >= FUTILE_PLANS && nest.work / 2 <= futility.work;
        futility.runs = futility.runs.saturating_add(is_futile.into());
        is_futile && !futility.runs.is_power_of_two()
    }

    fn note(&mut self, nest: &Nest, plan: &Plan) {
        let futility = self.futility(nest);
        *futility = match plan.runners {
            Runners::All => Futility { runs: futility.runs.saturating_add(1), work: futility.work.max(nest.work) },
            _ => Futility::default(),
        };
    }
}

impl Job {
    /// `words` holds `nest` and its `touches`. Also returns whether the plan is new.
    pub fn remembered_plan(&mut self, nest: &Nest, touches: &Touches, words: &[i64]) -> (Rc<Plan>, bool) {
        let (site, Memo { entries, key, .. }) = (nest.site as usize, &mut self.memo);
        key.clear();
        key.extend_from_slice(words);
        for (touch, _) in touches {
            let at = words.element_offset(&touch.anchor).expect("the touch lies in the words");
            key[at] = self
                .blocks
                .find(touch.anchor)
                .map_or(-1, |it| it.serial.wrapping_mul(FAR) + touch.anchor - it.address());
        }
        entries.resize_with(entries.len().max(site + 1), Vec::new);
        let anchors = || touches.iter().map(|(touch, _)| touch.anchor).filter(|&at| self.blocks.find(at).is_some());
        let found = entries[site].iter().rposition(|entry| *entry.key == **key && entry.plan.still_holds());
        if let Some(entry) = found.map(|at| &entries[site][at]).filter(|it| anchors().eq(it.anchors.iter().copied())) {
            return (entry.plan.clone(), false);
        }
        let (anchors, plan) = (anchors().collect(), Rc::new(self.plan(nest, touches)));
        if found.is_none() {
            self.memo.note(nest, &plan);
        }
        let entry = Entry { key: self.memo.key[..].into(), anchors, plan: plan.clone() };
        let entries = &mut self.memo.entries[site];
        match found {
            // A block has come back at another address, perhaps on this rank only. The plan is the same but for that.
            Some(at) => entries[at] = entry,
            None => {
                entries.drain(..(entries.len() + 1).saturating_sub(PLANS_A_SITE));
                entries.push(entry);
            }
        }
        (plan, found.is_none())
    }
}
