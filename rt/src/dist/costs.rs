//! The static estimator: prices computation, memory traffic and messages in cycles, from the target's description.
//!
//! It reads no clock, so all ranks get the same prices.

use super::view::View;
use farro_abi::dist::Machine;
use std::rc::Rc;

pub struct Costs {
    pub machine: Machine,
    /// By rank, with a mean of one.
    pub speeds: Vec<f64>,
}

/// What a nest asks of the ranks together.
#[derive(Clone, Copy)]
pub struct Load {
    /// The compiler's estimate, for data in cache.
    pub work: i64,
    /// What it reads, and what it writes back.
    pub bytes: i64,
}

impl Load {
    pub fn of(work: i64, views: &[Rc<View>]) -> Load {
        let extent = |view: &Rc<View>| {
            let hull = view.hull();
            ((view.address, hull.span().start), hull.span().end, hull.bytes(), view.writes)
        };
        let mut extents: Vec<_> = views.iter().map(extent).collect();
        extents.sort_unstable();
        // References that overlap, as those of a stencil do, share their traffic. Only those in one block count, since
        // blocks lie differently on each rank.
        extents.dedup_by(|later, earlier| {
            let overlaps = later.0.0 == earlier.0.0 && later.0.1 < earlier.1;
            if overlaps {
                *earlier = (earlier.0, earlier.1.max(later.1), earlier.2.max(later.2), earlier.3 || later.3);
            }
            overlaps
        });
        let traffic = extents.iter().map(|&(_, _, bytes, writes)| bytes.saturating_mul(1 + i64::from(writes)));
        Load { work, bytes: traffic.fold(0, i64::saturating_add) }
    }
}

impl Costs {
    pub fn of_message(&self, bytes: i64) -> i64 {
        let Machine { message, message_kilobyte, .. } = self.machine;
        if bytes > 0 { message + (bytes >> 10).saturating_mul(message_kilobyte) } else { 0 }
    }

    /// Gathering `bytes` into a message and scattering them again. Each end reads them, and writes them elsewhere.
    pub fn of_packing(&self, bytes: i64) -> f64 {
        self.of_traffic(2.0 * 3.0 * bytes as f64)
    }

    fn of_traffic(&self, bytes: f64) -> f64 {
        if bytes > self.machine.cache_bytes as f64 { bytes / 1024.0 * self.machine.memory_kilobyte as f64 } else { 0.0 }
    }

    /// One thread's time for a `share` of `load`: that of its computation or of its traffic, whichever is longer.
    pub fn of_share(&self, load: Load, share: f64) -> f64 {
        (load.work as f64 * share).max(self.of_traffic(load.bytes as f64 * share))
    }
}
