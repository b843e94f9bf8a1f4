//! Keeps plans for as long as they hold. Keys leave out addresses, so all ranks have the same hits and misses.

use super::job::Job;
use super::plan::{Plan, Touches};
use farro_abi::dist::{FAR, Nest};
use std::rc::Rc;

/// How many plans a statement keeps, for when it works on several arrays in turn.
const PLANS_A_SITE: usize = 16;

struct Entry {
    key: Box<[i64]>,
    plan: Rc<Plan>,
}

#[derive(Default)]
pub struct Memo {
    /// By site, oldest first.
    entries: Vec<Vec<Entry>>,
    key: Vec<i64>,
}

impl Job {
    /// `words` holds `nest` and its `touches`. Also returns whether the plan is new.
    pub fn remembered_plan(&mut self, nest: &Nest, touches: &Touches, words: &[i64]) -> (Rc<Plan>, bool) {
        let (site, Memo { entries, key }) = (nest.site as usize, &mut self.memo);
        key.clear();
        key.extend_from_slice(words);
        for (touch, _) in touches {
            let at = words.element_offset(&touch.anchor).expect("the touch lies in the words");
            key[at] =
                self.blocks.find(touch.anchor).map_or(-1, |it| it.serial.wrapping_mul(FAR) + touch.anchor - it.address);
        }
        entries.resize_with(entries.len().max(site + 1), Vec::new);
        if let Some(entry) = entries[site].iter().rfind(|entry| *entry.key == **key && entry.plan.still_holds()) {
            return (entry.plan.clone(), false);
        }
        let plan = Rc::new(self.plan(nest, touches));
        let entries = &mut self.memo.entries[site];
        entries.drain(..(entries.len() + 1).saturating_sub(PLANS_A_SITE));
        entries.push(Entry { key: self.memo.key[..].into(), plan: plan.clone() });
        (plan, true)
    }
}
