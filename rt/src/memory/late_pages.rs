//! Puts off huge pages where they are dear, until the program has run long enough to repay them.
//!
//! A virtual machine with free page reporting hands its free huge pages back to the host, and the first touch of one
//! then costs five times as much as that of the small pages which the machine still holds.

use super::{HUGE_PAGE, advise};
use std::ops::Range;
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

/// A machine holds only so many small pages that are part of no free huge one.
const MOST_BYTES: usize = 256 << 20;
/// Ten times what it takes to fetch a huge page from the host and fill it.
const WAIT_PER_HUGE_PAGE: Duration = Duration::from_millis(30);
/// Linux 6.1. An older kernel refuses it, and the pages stay small.
const MADV_COLLAPSE: i32 = 25;

static HOST_TAKES_HUGE_PAGES: LazyLock<bool> = LazyLock::new(|| {
    let order = std::fs::read_to_string("/sys/module/page_reporting/parameters/page_reporting_order");
    order.is_ok_and(|text| text.trim().parse::<u32>().is_ok_and(|order| order <= (HUGE_PAGE / 4096).ilog2()))
});

/// `None` once the wait is over.
static WAITING: Mutex<Option<Waiting>> = Mutex::new(Some(Waiting { ranges: Vec::new(), bytes: 0 }));

struct Waiting {
    ranges: Vec<Range<usize>>,
    bytes: usize,
}

impl Waiting {
    /// Whether there was room for them.
    fn add(&mut self, addresses: Range<usize>) -> bool {
        // An array that is freed and allocated again comes back to the same place.
        if self.ranges.iter().any(|it| it.start <= addresses.start && addresses.end <= it.end) {
            return true;
        }
        let fits = addresses.len() <= MOST_BYTES - self.bytes;
        if fits {
            self.bytes += addresses.len();
            self.ranges.push(addresses);
        }
        fits
    }

    fn wait(&self) -> Duration {
        WAIT_PER_HUGE_PAGE * self.bytes.div_ceil(HUGE_PAGE) as u32
    }
}

/// Whether `addresses` will get their huge pages later, and so should not ask now.
pub fn put_off(addresses: Range<usize>) -> bool {
    if !*HOST_TAKES_HUGE_PAGES {
        return false;
    }
    // In a forked child, the lock may be held for good.
    let Ok(mut guard) = WAITING.try_lock() else { return false };
    let Some(waiting) = guard.as_mut() else { return false };
    let is_first = waiting.ranges.is_empty();
    waiting.add(addresses) && (!is_first || std::thread::Builder::new().spawn(collapse_when_due).is_ok())
}

fn collapse_when_due() {
    let start = Instant::now();
    let time_left = || WAITING.lock().ok()?.as_ref()?.wait().checked_sub(start.elapsed());
    while let Some(time) = time_left() {
        std::thread::sleep(time);
    }
    let ranges = WAITING.lock().ok().and_then(|mut waiting| waiting.take()).map(|it| it.ranges).unwrap_or_default();
    // One at a time, since the kernel stops at the first that it refuses. One that has been freed comes to no harm.
    for page in ranges.into_iter().flat_map(|it| (it.start & !(HUGE_PAGE - 1)..it.end).step_by(HUGE_PAGE)) {
        advise(page..page + HUGE_PAGE, MADV_COLLAPSE);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_byte_lengthens_the_wait_once_and_only_so_many_wait() {
        let mut waiting = Waiting { ranges: Vec::new(), bytes: 0 };
        assert!(waiting.add(0..4 * HUGE_PAGE) && waiting.add(HUGE_PAGE..2 * HUGE_PAGE));
        assert_eq!(waiting.wait(), 4 * WAIT_PER_HUGE_PAGE);
        assert!(!waiting.add(MOST_BYTES..2 * MOST_BYTES));
        assert!(waiting.add(MOST_BYTES..MOST_BYTES + HUGE_PAGE));
        assert_eq!(waiting.wait(), 5 * WAIT_PER_HUGE_PAGE);
    }
}
