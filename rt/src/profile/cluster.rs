//! Counts what a rank of a cluster program sends, and notes how its arrays are distributed.

use super::{RUN, lock, quoted, table};
use crate::program::Place;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::{Mutex, OnceLock};
use std::time::Instant;

/// A program that goes back and forth between distributions shows the same few phases again and again.
const MOST_DISTRIBUTIONS: usize = 2000;

/// Which ranks send to which.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pattern {
    /// Each to its neighbours.
    Shift,
    Broadcast,
    Reduction,
    /// An array goes from one distribution to another.
    Transpose,
    /// A whole array goes to one rank, or to all.
    Gather,
    /// Data decides, through an index array.
    Irregular,
    General,
}

/// How one dimension of an array is dealt out: in blocks, round and round the ranks along one axis of their grid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    pub extent: i64,
    pub block: i64,
    /// One if the dimension is not distributed.
    pub ranks: i64,
}

#[derive(Default)]
struct Totals {
    calls: u64,
    seconds: f64,
    /// Messages and bytes, by the rank that gets them.
    sent: BTreeMap<usize, [i64; 2]>,
}

struct Ledger {
    /// By place, array and pattern.
    sites: BTreeMap<(Place, String, Pattern), Totals>,
    /// What the exchange under way has sent.
    sent: Vec<(usize, usize)>,
    open_exchanges: usize,
    distributions: Vec<String>,
}

static LEDGER: Mutex<Ledger> =
    Mutex::new(Ledger { sites: BTreeMap::new(), sent: Vec::new(), open_exchanges: 0, distributions: Vec::new() });
static RANK: OnceLock<(usize, usize)> = OnceLock::new();

/// Each rank then writes a file of its own.
pub fn join_cluster(rank: usize, ranks: usize) {
    RANK.get_or_init(|| (rank, ranks));
}

pub(super) fn rank() -> (usize, usize) {
    RANK.get().copied().unwrap_or((0, 1))
}

/// One visit to a communication site, which lasts until this is dropped. One inside another counts as part of that.
#[must_use]
pub struct Exchange(Option<((Place, String, Pattern), Instant)>);

pub fn exchange(place: Place, array: &str, pattern: Pattern) -> Exchange {
    Exchange(RUN.get().map(|_| {
        lock(&LEDGER).open_exchanges += 1;
        ((place, array.to_owned(), pattern), Instant::now())
    }))
}

/// Notes a message of the exchange under way.
pub fn sent(to_rank: usize, bytes: usize) {
    if RUN.get().is_some() {
        let mut ledger = lock(&LEDGER);
        if ledger.open_exchanges > 0 {
            ledger.sent.push((to_rank, bytes));
        }
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let Some((site, start)) = self.0.take() else { return };
        let Ledger { sites, sent, open_exchanges, .. } = &mut *lock(&LEDGER);
        *open_exchanges -= 1;
        if *open_exchanges > 0 {
            return;
        }
        let totals = sites.entry(site).or_default();
        totals.calls += 1;
        totals.seconds += start.elapsed().as_secs_f64();
        for (rank, length) in sent.drain(..) {
            let [messages, bytes] = totals.sent.entry(rank).or_default();
            (*messages, *bytes) = (*messages + 1, *bytes + length as i64);
        }
    }
}

fn site(place: Place, array: &str) -> String {
    format!(r#""place":{},"array":{}"#, quoted(place.to_string().trim_end_matches(": ")), quoted(array))
}

/// Notes that an array has this distribution from now on.
pub fn distribution(place: Place, array: &str, axes: &[Axis]) {
    let Some(run) = RUN.get().filter(|_| rank().0 == 0) else { return };
    let mut ledger = lock(&LEDGER);
    if ledger.distributions.len() < MOST_DISTRIBUTIONS {
        let (site, at) = (site(place, array), run.start.elapsed().as_secs_f64());
        let axes = table(axes.iter().map(|axis| [axis.extent, axis.block, axis.ranks]));
        ledger.distributions.push(format!("{{\"distribution\":{{{site},\"at\":{at},\"axes\":{axes}}}}}\n"));
    }
}

pub(super) fn write(text: &mut String) {
    let ledger = lock(&LEDGER);
    for ((place, array, pattern), Totals { calls, seconds, sent }) in &ledger.sites {
        let (site, pattern) = (site(*place, array), format!("{pattern:?}").to_lowercase());
        let sent = table(sent.iter().map(|(&rank, &[messages, bytes])| [rank as i64, messages, bytes]));
        _ = writeln!(
            text,
            r#"{{"exchange":{{{site},"pattern":"{pattern}","calls":{calls},"seconds":{seconds},"sent":{sent}}}}}"#
        );
    }
    text.extend(ledger.distributions.iter().map(String::as_str));
}
