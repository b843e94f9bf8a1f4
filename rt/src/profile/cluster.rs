//! Counts what a rank of a cluster program receives, and notes how its arrays are distributed.
//!
//! A profiled program says which site it has come to before each call that may communicate, and which site makes each
//! array. The runtime for clusters then needs to give only addresses.

use super::{RUN, lock, site_number, table};
use farro_abi::implements;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::Instant;

/// A program that goes back and forth between distributions shows the same few phases again and again.
const MOST_DISTRIBUTIONS: usize = 2000;

/// Which ranks send to which, from cheap to costly.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Pattern {
    /// Each gets the edges of its neighbours' parts.
    Shift,
    Broadcast,
    Reduction,
    General,
    /// An array goes from one distribution to another.
    Remap,
    /// Every rank gets a whole array.
    Gather,
}

/// How a distributed dimension is dealt out.
pub struct Axis {
    /// The bytes from one position to the next.
    pub unit: i64,
    pub extent: i64,
    /// From the first position on, and perhaps not to the last: what each adds to a rank's number, and for how long.
    pub runs: Vec<[i64; 2]>,
}

#[derive(Default)]
struct Totals {
    calls: u64,
    seconds: f64,
    /// Messages and bytes, by the rank that sent them.
    received: BTreeMap<usize, [i64; 2]>,
}

/// A site, the sites that made the arrays, and a pattern.
type Key = (i64, Vec<i64>, Pattern);

struct Ledger {
    /// The site that made the array at each address.
    arrays: BTreeMap<i64, i64>,
    /// Where and why each array was last asked for. Its messages may wait until later.
    wishes: BTreeMap<i64, (i64, Pattern)>,
    totals: BTreeMap<Key, Totals>,
    distributions: Vec<String>,
}

static LEDGER: Mutex<Ledger> = Mutex::new(Ledger {
    arrays: BTreeMap::new(),
    wishes: BTreeMap::new(),
    totals: BTreeMap::new(),
    distributions: Vec::new(),
});
static RANK: OnceLock<(usize, usize)> = OnceLock::new();
/// Negative until the program has named one.
static SITE: AtomicI64 = AtomicI64::new(-1);

implements!(profile::profile_visit, farro_profile_visit);
#[unsafe(no_mangle)]
extern "C" fn farro_profile_visit(notes: *const u8, site: i64) {
    SITE.store(site_number(notes, site), Relaxed);
}

implements!(profile::profile_array, farro_profile_array);
#[unsafe(no_mangle)]
extern "C" fn farro_profile_array(notes: *const u8, site: i64, start: i64) {
    lock(&LEDGER).arrays.insert(start, site_number(notes, site));
}

/// Each rank then writes a file of its own.
pub fn join_cluster(rank: usize, ranks: usize) {
    RANK.get_or_init(|| (rank, ranks));
}

pub(super) fn rank() -> (usize, usize) {
    RANK.get().copied().unwrap_or((0, 1))
}

pub fn is_on() -> bool {
    SITE.load(Relaxed) >= 0
}

/// Notes why the array that starts at `array` is about to travel.
pub fn wish(array: i64, pattern: Pattern) {
    lock(&LEDGER).wishes.insert(array, (SITE.load(Relaxed), pattern));
}

/// One round of messages, which lasts until this is dropped.
#[must_use]
pub struct Exchange {
    key: Key,
    received: Vec<(usize, usize)>,
    start: Instant,
}

/// `received` has the sender and the bytes of each message. A wish for any of the `arrays` overrules `pattern`.
pub fn exchange(pattern: Pattern, arrays: impl Iterator<Item = i64>, received: Vec<(usize, usize)>) -> Exchange {
    let ledger = lock(&LEDGER);
    let (mut makers, mut wish) = (Vec::new(), None);
    for array in arrays {
        makers.extend(ledger.arrays.get(&array));
        wish = wish.max(ledger.wishes.get(&array).map(|&(site, pattern)| (pattern, site)));
    }
    makers.sort_unstable();
    makers.dedup();
    let (pattern, site) = wish.unwrap_or((pattern, SITE.load(Relaxed)));
    Exchange { key: (site, makers, pattern), received, start: Instant::now() }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let mut ledger = lock(&LEDGER);
        let totals = ledger.totals.entry((self.key.0, std::mem::take(&mut self.key.1), self.key.2)).or_default();
        totals.calls += 1;
        totals.seconds += self.start.elapsed().as_secs_f64();
        for &(rank, length) in &self.received {
            let [messages, bytes] = totals.received.entry(rank).or_default();
            (*messages, *bytes) = (*messages + 1, *bytes + length as i64);
        }
    }
}

/// Notes that `bytes` of the array that starts at `array` have this distribution from now on.
pub fn distribution(array: i64, bytes: i64, first_rank: usize, axes: impl Iterator<Item = Axis>) {
    let mut ledger = lock(&LEDGER);
    let has_room = rank().0 == 0 && ledger.distributions.len() < MOST_DISTRIBUTIONS;
    let Some((run, array)) = RUN.get().zip(ledger.arrays.get(&array).copied()).filter(|_| has_room) else { return };
    let axes = axes.map(|it| format!(r#"{{"unit":{},"extent":{},"runs":{}}}"#, it.unit, it.extent, table(it.runs)));
    let (site, at, axes) = (SITE.load(Relaxed), run.start.elapsed().as_secs_f64(), axes.collect::<Vec<_>>().join(","));
    ledger.distributions.push(format!(
        r#"{{"distribution":{{"site":{site},"array":{array},"at":{at},"layout":{{"bytes":{bytes},"first":{first_rank},"axes":[{axes}]}}}}}}"#
    ));
}

pub(super) fn write(text: &mut String) {
    let ledger = lock(&LEDGER);
    for ((site, arrays, pattern), Totals { calls, seconds, received }) in &ledger.totals {
        let pattern = format!("{pattern:?}").to_lowercase();
        let received = table(received.iter().map(|(&rank, &[messages, bytes])| [rank as i64, messages, bytes]));
        let fields = format!(r#""site":{site},"arrays":{arrays:?},"pattern":"{pattern}","calls":{calls}"#);
        _ = writeln!(text, r#"{{"exchange":{{{fields},"seconds":{seconds},"received":{received}}}}}"#);
    }
    ledger.distributions.iter().for_each(|line| _ = writeln!(text, "{line}"));
}
