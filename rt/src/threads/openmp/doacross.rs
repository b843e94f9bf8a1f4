//! Loops whose iterations wait for earlier ones. A row is an iteration that the team shares; its columns are those of
//! the loops inside, which one thread runs in order. So one counter for each row tells all that has been done.

use super::current;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::sync::{Arc, PoisonError};

/// Counters that are written many times get a cache line each.
const COUNTERS_PER_LINE: usize = 8;

pub struct Progress {
    /// For each row, how many of its columns are done.
    counters: Box<[AtomicI64]>,
    spacing: usize,
}

/// The loops that some member has yet to begin: each with its number, and how many members have not.
pub type Pending = Vec<(i64, i64, Arc<Progress>)>;

fn with_counter(row: i64, action: impl FnOnce(&AtomicI64)) {
    if let (_, Some(progress)) = &*current().doacross.borrow() {
        action(&progress.counters[row as usize * progress.spacing]);
    }
}

entries! {
    fn omp_begin_doacross(rows: i64, columns: i64) {
        let (member, team) = (current(), current().team);
        if team.size == 1 {
            return;
        }
        let number = member.doacross.borrow().0 + 1;
        let mut pending = team.doacross.lock().unwrap_or_else(PoisonError::into_inner);
        let position = pending.iter().position(|(other, ..)| *other == number).unwrap_or_else(|| {
            let spacing = if columns > 1 { COUNTERS_PER_LINE } else { 1 };
            let counters = (0..rows.max(0) as usize * spacing).map(|_| AtomicI64::new(0)).collect();
            pending.push((number, team.size, Arc::new(Progress { counters, spacing })));
            pending.len() - 1
        });
        member.doacross.replace((number, Some(pending[position].2.clone())));
        pending[position].1 -= 1;
        pending.retain(|(_, waiting, _)| *waiting > 0);
    }

    fn omp_await(row: i64, column: i64) {
        with_counter(row, |done| current().team.wait(done, column + 1));
    }

    fn omp_post(row: i64, column: i64) {
        with_counter(row, |done| {
            done.store(column + 1, SeqCst);
            current().team.bell.ring();
        });
    }
}
