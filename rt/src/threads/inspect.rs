//! Decides when a loop is worth a dry run, and keeps the verdict while the values behind it stay the same.

use super::TEAM;
use super::shadow::Shadow;
use super::speculation::is_readable;
use farro_abi::implements;
use farro_abi::threads::Task;
use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

/// The verdicts that one loop keeps.
const MOST_VERDICTS: usize = 4;
/// A loop must have run for this many times the price of a dry run before it gets one. Each that is wasted doubles it.
const LEAST_PATIENCE: i64 = 2;
const MOST_PATIENCE: i64 = 1 << 10;

#[derive(Default)]
struct Site {
    verdicts: VecDeque<Verdict>,
    /// The cycles that the loop has run for without a verdict.
    waited: i64,
    /// The dry runs since one last paid off.
    wasted: u32,
}

struct Verdict {
    passes: bool,
    context: Vec<u8>,
    /// Where each input starts, and what it held.
    inputs: Vec<(usize, Vec<u8>)>,
    extents: Vec<Range<usize>>,
}

thread_local! {
    /// By the address of the inspector.
    static SITES: RefCell<BTreeMap<usize, Site>> = const { RefCell::new(BTreeMap::new()) };
}

/// # Safety
/// The memory is readable, and nothing writes it while the result is in use.
unsafe fn memory<'a>(start: usize, bytes: usize) -> &'a [u8] {
    // SAFETY: promised by the caller.
    if bytes == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start as *const u8, bytes) } }
}

impl Verdict {
    fn holds_for(&self, context: &[u8]) -> bool {
        let is_unchanged = |(start, held): &(usize, Vec<u8>)| {
            // SAFETY: the array may have been freed since, so each part is probed first.
            is_readable(*start, held.len()) && unsafe { memory(*start, held.len()) } == held
        };
        self.context == context && self.inputs.iter().all(is_unchanged)
    }

    /// # Safety
    /// `inspector` is a dry run that takes `context`.
    unsafe fn reach(inspector: Task, context: &[u8]) -> Verdict {
        let mut shadow = Shadow::default();
        // SAFETY: promised by the caller. A dry run only reads its context.
        unsafe { inspector(context.as_ptr().cast_mut(), (&raw mut shadow).expose_provenance() as i64) };
        let inputs = shadow.hulls().filter(|(is_input, _)| *is_input);
        // SAFETY: each input is one array, of which the dry run has just read both ends.
        let inputs = inputs.map(|(_, hull)| (hull.start, unsafe { memory(hull.start, hull.len()) }.to_vec())).collect();
        let extents = shadow.hulls().map(|(_, hull)| hull).collect();
        Verdict { passes: shadow.passes(), context: context.to_vec(), inputs, extents }
    }
}

impl Site {
    /// # Safety
    /// As for [`Verdict::reach`].
    unsafe fn verdict(&mut self, inspector: Task, context: &[u8], work: i64, price: i64) -> Option<&Verdict> {
        if let Some(known) = self.verdicts.iter().position(|verdict| verdict.holds_for(context)) {
            self.wasted = 0;
            return self.verdicts.get(known);
        }
        self.verdicts.retain(|verdict| verdict.context != context);
        self.waited = self.waited.saturating_add(work);
        if self.waited < price.saturating_mul((LEAST_PATIENCE << self.wasted.min(16)).min(MOST_PATIENCE)) {
            return None;
        }
        // SAFETY: promised by the caller.
        let verdict = unsafe { Verdict::reach(inspector, context) };
        let pays_at_once = verdict.passes && work / (2 * LEAST_PATIENCE) >= price;
        (self.waited, self.wasted) = (0, if pays_at_once { 0 } else { self.wasted.saturating_add(1) });
        self.verdicts.truncate(MOST_VERDICTS - 1);
        self.verdicts.push_front(verdict);
        self.verdicts.front()
    }
}

implements!(threads::inspect, farro_inspect);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_inspect(
    inspector: Task,
    context: *mut u8,
    bytes: i64,
    work: i64,
    price: i64,
    extents: *mut i64,
) -> i32 {
    if price > 0 && TEAM.available_threads() == 1 {
        return 0;
    }
    SITES.with_borrow_mut(|sites| {
        // SAFETY: the compiler passes a dry run with its context, and room for two words a slot.
        unsafe {
            let context = std::slice::from_raw_parts(context, bytes as usize);
            let site = sites.entry(inspector as usize).or_default();
            let Some(verdict) = site.verdict(inspector, context, work, price) else { return 0 };
            for (slot, extent) in verdict.extents.iter().enumerate() {
                extents.cast::<[usize; 2]>().add(slot).write([extent.start, extent.end]);
            }
            verdict.passes.into()
        }
    })
}

#[cfg(test)]
mod tests {
    use super::super::shadow::{farro_shadow_touch, farro_shadow_watch};
    use super::*;
    use farro_abi::threads::{WATCH_DISJOINT, WATCH_INPUT};
    use std::sync::atomic::{AtomicUsize, Ordering};

    static DRY_RUNS: AtomicUsize = AtomicUsize::new(0);

    /// The dry run of `a(index(i)) = ...` for four indices, whose address is the context.
    unsafe extern "C" fn scatter(context: *mut u8, shadow: i64) {
        DRY_RUNS.fetch_add(1, Ordering::Relaxed);
        // SAFETY: the test passes the address of four indices, and `Verdict::reach` a shadow.
        unsafe {
            let (shadow, index) = (shadow as *mut u8, context.cast::<*const i64>().read_unaligned());
            [WATCH_DISJOINT, WATCH_INPUT].into_iter().for_each(|role| farro_shadow_watch(shadow, role, 8, 0, 4));
            for iteration in 0..4 {
                let at = index.add(iteration as usize);
                farro_shadow_touch(shadow, iteration, 2, at as i64, 8, 1, 0);
                farro_shadow_touch(shadow, iteration, 1, (1 << 30) + 8 * at.read(), 8, 1, 0);
            }
        }
    }

    #[test]
    fn a_verdict_is_earned_and_lasts_until_an_index_changes() {
        let (mut site, mut index) = (Site::default(), [7i64, 90_000, -5, 8]);
        let index = index.as_mut_ptr();
        let context = index.expose_provenance().to_ne_bytes();
        // SAFETY: `scatter` takes this context.
        let mut run = || unsafe { site.verdict(scatter, &context, 100, 100) }.map(|verdict| verdict.passes);
        assert_eq!([run(), run(), run(), run()], [None, Some(true), Some(true), Some(true)]);
        assert_eq!(DRY_RUNS.load(Ordering::Relaxed), 1);
        // SAFETY: the array is still there.
        unsafe { index.add(3).write(7) };
        assert_eq!([run(), run(), run()], [None, Some(false), Some(false)]);
    }
}
