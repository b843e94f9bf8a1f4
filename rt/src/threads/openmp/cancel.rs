//! Cancellation, which is off unless `OMP_CANCELLATION` is true. Compiled code asks at each point of cancellation, and
//! then leaves the construct by itself.

use super::library::setting;
use super::locks::Lock;
use super::{Team, current};
use farro_abi::openmp::{CANCEL_PARALLEL, CANCEL_SHARE};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};

pub static IS_ENABLED: LazyLock<bool> = LazyLock::new(|| setting("OMP_CANCELLATION") == "true");

/// What a team has cancelled.
#[derive(Default)]
pub struct Cancelled {
    region: AtomicBool,
    /// The number of the last loop that was, from 1.
    pub share: AtomicI64,
    /// Whether the region or any TASKGROUP was, so that tasks have cause to look.
    pub has_tasks: AtomicBool,
    /// Keeps reductions apart once their threads no longer wait for their turns.
    pub combining: Lock,
}

impl Team {
    pub(super) fn is_cancelled(&self) -> bool {
        self.cancelled.region.load(SeqCst)
    }
}

entries! {
    fn omp_cancel(kind: i32, is_requested: i32) -> i32 {
        if !*IS_ENABLED {
            return 0;
        }
        let (member, team, is_requested) = (current(), current().team, is_requested != 0);
        if is_requested && kind != CANCEL_SHARE {
            team.cancelled.has_tasks.store(true, SeqCst);
        }
        let is_cancelled = match kind {
            CANCEL_PARALLEL => {
                if is_requested {
                    team.cancelled.region.store(true, SeqCst);
                    team.bell.ring();
                }
                team.is_cancelled()
            }
            CANCEL_SHARE => member.cancel_share(is_requested),
            _ => member.cancel_group(is_requested),
        };
        is_cancelled.into()
    }
}
