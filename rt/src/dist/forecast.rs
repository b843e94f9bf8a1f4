//! Predicts a job's run time from a rehearsal: one process runs everything, and plans as one of many ranks would.
//!
//! The run supplies the sizes and the order of the nests. The plans give each one's balance and messages, and the static
//! estimator prices them. The first figure scales those prices to the time that the nests took here; the second does not.

use super::Costs;
use super::costs::Load;
use super::network::Move;
use super::plan::Plan;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::{Duration, Instant};

const RANKS: &str = "FARRO_PREDICT_RANKS";
/// The lists of a plan grow with the ranks.
const MOST_RANKS: usize = 1 << 16;
/// Messages to different ranks overlap, so each further one costs only this share of the first.
const FURTHER_MESSAGE: f64 = 0.25;
/// Sweeps that run in tiles find their rows in the last-level cache, which is about this much faster than memory.
const GAIN_OF_TILES: i64 = 2;

#[derive(Clone, Copy, PartialEq)]
pub enum Activity {
    /// What every rank does, or waits for.
    Replicated,
    Nest,
    Planning,
}

pub struct Forecast {
    pub ranks: usize,
    activity: Activity,
    since: Instant,
    /// By activity.
    times: [Duration; 3],
    /// The estimated cycles of all nests on one thread, and of the slowest rank's part in them.
    work: f64,
    longest_work: f64,
    /// In cycles.
    waiting: f64,
    messages: u64,
    bytes: i64,
}

impl Activity {
    /// Where a time loop queues its nests, they may run at any moment.
    pub fn between_nests() -> Activity {
        if super::deferral::is_lent() { Activity::Nest } else { Activity::Replicated }
    }
}

impl Forecast {
    /// If the environment asks for one.
    pub fn requested() -> Result<Option<Forecast>, String> {
        let Some(setting) = std::env::var_os(RANKS) else { return Ok(None) };
        let ranks =
            setting.to_str().and_then(|text| text.trim().parse().ok()).filter(|it| (1..=MOST_RANKS).contains(it));
        Ok(Some(Forecast {
            ranks: ranks.ok_or(format!("{RANKS} must be a number from 1 to {MOST_RANKS}"))?,
            activity: Activity::Replicated,
            since: Instant::now(),
            times: Default::default(),
            work: 0.0,
            longest_work: 0.0,
            waiting: 0.0,
            messages: 0,
            bytes: 0,
        }))
    }

    pub fn turn_to(&mut self, activity: Activity) {
        let since = std::mem::replace(&mut self.since, Instant::now());
        self.times[std::mem::replace(&mut self.activity, activity) as usize] += self.since - since;
    }

    pub fn note_nest(&mut self, plan: &Plan, costs: &Costs) {
        let tiles = if super::deferral::is_lent() { GAIN_OF_TILES } else { 1 };
        let load = Load { work: plan.load.work.max(1), bytes: plan.load.bytes / tiles };
        self.work += costs.of_share(load, 1.0);
        self.longest_work += costs.of_share(load, plan.longest_share);
    }

    /// In each round, what comes in or what goes out counts, whichever is more.
    pub fn note_exchange(&mut self, moves: &[Rc<Move>], costs: &Costs) {
        let mut rounds: BTreeMap<u32, [BTreeMap<usize, i64>; 2]> = BTreeMap::new();
        for it in moves {
            *rounds.entry(it.round).or_default()[usize::from(it.is_outgoing)].entry(it.peer).or_default() +=
                it.section.bytes();
        }
        let scattered = moves.iter().filter(|it| it.is_outgoing && it.section.only_run().is_none());
        self.waiting += costs.of_packing(scattered.map(|it| it.section.bytes()).sum());
        let mut done = 0;
        for (round, ways) in rounds {
            let (messages, bytes) = ways.iter().map(|way| (way.len(), way.values().sum())).max().unwrap_or_default();
            // The rounds that it had no part in brought the data nearer.
            self.waiting += f64::from(round - done) * costs.of_message(bytes) as f64;
            self.note(messages, bytes, costs);
            done = round + 1;
        }
    }

    /// A broadcast or a gather, which goes along a tree.
    pub fn note_collective(&mut self, bytes: usize, costs: &Costs) {
        let levels = self.ranks.next_power_of_two().ilog2() as usize;
        (0..levels).for_each(|_| self.note(1, bytes.div_ceil(levels) as i64, costs));
    }

    fn note(&mut self, messages: usize, bytes: i64, costs: &Costs) {
        self.waiting +=
            costs.of_message(bytes) as f64 + FURTHER_MESSAGE * (messages - 1) as f64 * costs.machine.message as f64;
        (self.messages, self.bytes) = (self.messages + messages as u64, self.bytes + bytes);
    }

    pub fn report(mut self, costs: &Costs) -> String {
        self.turn_to(Activity::Planning);
        let [replicated, nests, planning] = self.times.map(|time| time.as_secs_f64());
        let (hertz, threads) = (costs.machine.hertz as f64, super::entry::farro_team_size() as f64);
        let (estimated, waiting) = (self.longest_work / threads / hertz, self.waiting / hertz);
        let (shared, rest) = (nests * self.longest_work / self.work.max(1.0), replicated + planning + waiting);
        let Forecast { ranks, messages, bytes, .. } = self;
        format!(
            "predicted for {ranks} ranks: {:.3} s\n  shared loops {shared:.3} s, other code {replicated:.3} s, \
             planning {planning:.3} s, messages {waiting:.3} s ({messages} with {bytes} bytes, on one rank)\n  \
             by the machine's description alone: {:.3} s, with shared loops {estimated:.3} s",
            shared + rest,
            estimated + rest,
        )
    }
}
