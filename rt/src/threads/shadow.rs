//! Follows the accesses of a dry run, with a cell for each granule of the arrays that it watches.

use farro_abi::implements;
use farro_abi::threads::{WATCH_DISJOINT, WATCH_INPUT, WATCH_PRIVATE, WATCH_SHIFTED};
use std::collections::VecDeque;
use std::ops::Range;

const CELLS_A_PAGE: usize = 4096;
/// Accesses that lie further apart are not in one array.
const MOST_PAGES: usize = 1 << 21;
/// A cell holds zero, this, or twice one more than the only iteration that touched it, plus one if that wrote.
const READ_BY_MANY: u32 = u32::MAX - 1;

#[derive(Default)]
pub struct Shadow {
    slots: Vec<Slot>,
    has_failed: bool,
}

struct Slot {
    role: i32,
    granule: usize,
    step: usize,
    iterations: usize,
    /// Of all accesses.
    hull: Option<Range<usize>>,
    first_page: usize,
    pages: VecDeque<Option<Box<[u32; CELLS_A_PAGE]>>>,
}

impl Shadow {
    pub fn passes(&self) -> bool {
        !self.has_failed && self.slots.iter().all(|slot| slot.role != WATCH_SHIFTED || slot.shifts_are_disjoint())
    }

    /// For each slot, whether the dry run itself read it, and the addresses from its first access to its last.
    pub fn hulls(&self) -> impl Iterator<Item = (bool, Range<usize>)> {
        self.slots.iter().map(|slot| (slot.role == WATCH_INPUT, slot.hull.clone().unwrap_or_default()))
    }
}

impl Slot {
    /// The cells from that of this granule to the end of its page.
    fn cells(&mut self, granule: usize) -> Option<&mut [u32]> {
        let page = granule / CELLS_A_PAGE;
        if page.wrapping_sub(self.first_page) >= self.pages.len() {
            if self.pages.is_empty() {
                self.first_page = page;
            }
            (page.abs_diff(self.first_page) <= MOST_PAGES).then_some(())?;
            (page..self.first_page).for_each(|_| self.pages.push_front(None));
            self.first_page = self.first_page.min(page);
            self.pages.resize(self.pages.len().max(page - self.first_page + 1), None);
        }
        let cells = self.pages[page - self.first_page].get_or_insert_with(|| Box::new([0; CELLS_A_PAGE]));
        Some(&mut cells[granule % CELLS_A_PAGE..])
    }

    /// `None` if the access breaks the slot's rule, or cannot be followed.
    fn touch(&mut self, iteration: i64, writes: bool, start: usize, bytes: usize) -> Option<()> {
        let end = start.checked_add(bytes)?;
        self.hull = Some(self.hull.as_ref().map_or(start..end, |hull| hull.start.min(start)..hull.end.max(end)));
        if self.role == WATCH_INPUT {
            return Some(());
        }
        let own = u32::try_from(2 * (iteration + 1)).ok().filter(|&own| own < READ_BY_MANY)?;
        let (shift, must_be_written) = (self.granule.trailing_zeros(), self.role == WATCH_PRIVATE && !writes);
        let mut granules = start >> shift..end >> shift;
        let mut is_fine = (start | end) & (self.granule - 1) == 0;
        while is_fine && !granules.is_empty() {
            let cells = self.cells(granules.start)?;
            let count = cells.len().min(granules.len());
            for cell in &mut cells[..count] {
                let is_own = *cell == 0 || *cell & !1 == own;
                is_fine &= if is_own { !must_be_written || *cell & 1 == 1 } else { !writes && *cell & 1 == 0 };
                *cell = if is_own { *cell | own | u32::from(writes) } else { READ_BY_MANY };
            }
            granules.start += count;
        }
        is_fine.then_some(())
    }

    /// Whether no iteration, touching what the first did but `step` further on each time, meets another's write.
    fn shifts_are_disjoint(&self) -> bool {
        if self.hull.as_ref().is_none_or(|hull| hull.len() <= self.step) {
            return true;
        }
        if self.step == 0 || !self.step.is_multiple_of(self.granule) {
            return false;
        }
        let (step, mut touched) = (self.step / self.granule, Vec::new());
        for (page, cells) in self.pages.iter().enumerate() {
            let cells = (page * CELLS_A_PAGE..).zip(cells.iter().flat_map(|cells| cells.iter()));
            touched
                .extend(cells.filter(|(_, cell)| **cell != 0).map(|(at, cell)| (at % step, at / step, cell & 1 == 1)));
        }
        touched.sort_unstable();
        touched.array_windows().all(|[a, b]| a.0 != b.0 || b.1 - a.1 >= self.iterations || !a.2 && !b.2)
    }
}

implements!(threads::shadow_watch, farro_shadow_watch);
#[unsafe(no_mangle)]
pub(super) unsafe extern "C" fn farro_shadow_watch(shadow: *mut u8, role: i32, granule: i64, step: i64, count: i64) {
    debug_assert!([WATCH_DISJOINT, WATCH_SHIFTED, WATCH_PRIVATE, WATCH_INPUT].contains(&role));
    let (granule, step, iterations) = (granule as usize, step.unsigned_abs() as usize, count as usize);
    let slot = Slot { role, granule, step, iterations, hull: None, first_page: 0, pages: VecDeque::new() };
    // SAFETY: `farro_inspect` lent the shadow to the dry run that calls this.
    unsafe { &mut *shadow.cast::<Shadow>() }.slots.push(slot);
}

implements!(threads::shadow_touch, farro_shadow_touch);
#[unsafe(no_mangle)]
pub(super) unsafe extern "C" fn farro_shadow_touch(
    shadow: *mut u8,
    iteration: i64,
    kind: i32,
    address: i64,
    bytes: i64,
    count: i64,
    stride: i64,
) {
    // SAFETY: as above.
    let shadow = unsafe { &mut *shadow.cast::<Shadow>() };
    if !shadow.has_failed && bytes > 0 {
        let (slot, writes) = (&mut shadow.slots[kind as usize / 2], kind % 2 == 1);
        let (count, bytes) = if stride == bytes { (1, bytes * count) } else { (count, bytes) };
        let touch = |at: i64| slot.touch(iteration, writes, address.wrapping_add(at * stride) as usize, bytes as usize);
        shadow.has_failed = (0..count).try_for_each(touch).is_none();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the first of ten iterations passes, given the offsets of the words that it touches and which it writes.
    fn passes(role: i32, step: i64, touches: &[(i64, bool)]) -> bool {
        let mut shadow = Shadow::default();
        let handle = (&raw mut shadow).cast();
        // SAFETY: the shadow outlives the calls.
        unsafe {
            farro_shadow_watch(handle, role, 8, step, 10);
            touches.iter().for_each(|&(at, writes)| farro_shadow_touch(handle, 0, writes.into(), 4096 + at, 8, 1, 0));
        }
        shadow.passes()
    }

    #[test]
    fn a_private_array_is_written_before_it_is_read() {
        assert!(passes(WATCH_PRIVATE, 0, &[(0, true), (8, true), (0, false)]));
        assert!(!passes(WATCH_PRIVATE, 0, &[(0, true), (8, false), (8, true)]));
    }

    #[test]
    fn rows_may_interleave_but_not_meet() {
        assert!(passes(WATCH_SHIFTED, 8, &[(0, true), (80, true), (160, false)]));
        assert!(!passes(WATCH_SHIFTED, -8, &[(0, true), (72, false)]));
        assert!(passes(WATCH_SHIFTED, 8, &[(0, false), (8, false), (800, true)]));
    }
}
