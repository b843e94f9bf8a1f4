//! Finds out, while the program runs, whether brief regions gain from the team.
//!
//! That depends on what no estimate knows: how far apart the cores are, what else they run, and how much data the code
//! between the regions pulls back. So now and then the governor times a stretch of the whole program each way, and keeps
//! the faster. A region has the same pieces either way, so no result changes.

use std::sync::Mutex;
use std::time::{Duration, Instant};

/// A region that took longer when it last ran always gets the team.
const BRIEF: Duration = Duration::from_micros(60);
/// Lets workers wake and data move before a stretch is timed.
const SETTLING: Duration = Duration::from_micros(200);
const TRIAL: Duration = Duration::from_micros(700);
/// The time between trials doubles, within these bounds, for as long as they agree.
const SHORTEST_TERM: Duration = Duration::from_millis(4);
const LONGEST_TERM: Duration = Duration::from_millis(128);
const SITES: usize = 256;

static GOVERNOR: Mutex<Governor> = Mutex::new(Governor::new());

/// A region's code, and its size in any unit that grows with its work.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Site {
    pub code: usize,
    pub size: i64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Crew {
    Team,
    Alone,
}

#[derive(Clone, Copy)]
enum Phase {
    /// The chosen crew is at work, and is timed at the end of its term.
    Term,
    TimingChosen,
    Settling,
    TimingOther,
}

struct Governor {
    brief_sites: [Option<Site>; SITES],
    chosen: Crew,
    term: Duration,
    phase: Phase,
    phase_began: Option<Instant>,
    /// The sizes of this phase's regions, added up.
    done: i64,
    /// In size a second.
    chosen_rate: f64,
}

/// Calls `region` with the crew that should run it.
pub fn govern(site: Site, region: impl FnOnce(Crew)) {
    // The lock is taken when this region lies inside another, or beside one.
    let Ok(mut governor) = GOVERNOR.try_lock() else { return region(Crew::Team) };
    let start = Instant::now();
    region(governor.crew(site));
    governor.record(site, start, Instant::now());
}

impl Crew {
    fn other(self) -> Crew {
        if self == Crew::Team { Crew::Alone } else { Crew::Team }
    }
}

impl Site {
    fn slot(self) -> usize {
        (self.code / 16).wrapping_add(self.size as usize * 37) % SITES
    }
}

impl Governor {
    const fn new() -> Governor {
        Governor {
            brief_sites: [None; SITES],
            chosen: Crew::Team,
            term: Duration::ZERO,
            phase: Phase::Term,
            phase_began: None,
            done: 0,
            chosen_rate: 0.0,
        }
    }

    fn crew(&self, site: Site) -> Crew {
        match self.phase {
            _ if self.brief_sites[site.slot()] != Some(site) => Crew::Team,
            Phase::Term | Phase::TimingChosen => self.chosen,
            Phase::Settling | Phase::TimingOther => self.chosen.other(),
        }
    }

    fn record(&mut self, site: Site, start: Instant, end: Instant) {
        // One thread may take twice as long before the region stops being brief, or it could never be timed alone.
        let limit = if self.crew(site) == Crew::Alone { 2 * BRIEF } else { BRIEF };
        self.brief_sites[site.slot()] = (end - start < limit).then_some(site);
        self.done += site.size;
        let elapsed = end - *self.phase_began.get_or_insert(end);
        let rate = || self.done as f64 / elapsed.as_secs_f64();
        self.phase = match self.phase {
            Phase::Term if elapsed > self.term.max(SETTLING) => Phase::TimingChosen,
            Phase::TimingChosen if elapsed > TRIAL => {
                self.chosen_rate = rate();
                Phase::Settling
            }
            Phase::Settling if elapsed > SETTLING => Phase::TimingOther,
            Phase::TimingOther if elapsed > TRIAL => {
                if rate() > self.chosen_rate {
                    (self.chosen, self.term) = (self.chosen.other(), Duration::ZERO);
                }
                self.term = (2 * self.term).clamp(SHORTEST_TERM, LONGEST_TERM);
                Phase::Term
            }
            _ => return,
        };
        (self.phase_began, self.done) = (Some(end), 0);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The share of a long run of regions that one thread gets, where each takes so many microseconds.
    fn share_alone(on_team: u64, alone: u64) -> f64 {
        let (mut governor, mut now, site) = (Governor::new(), Instant::now(), Site { code: 64, size: 3 });
        let is_alone = |_: &u32| {
            let (crew, start) = (governor.crew(site), now);
            now += Duration::from_micros(if crew == Crew::Team { on_team } else { alone });
            governor.record(site, start, now);
            crew == Crew::Alone
        };
        (0..50_000).filter(is_alone).count() as f64 / 50_000.0
    }

    #[test]
    fn brief_regions_go_to_the_faster_crew_and_long_ones_to_the_team() {
        assert!(share_alone(6, 4) > 0.95);
        assert!(share_alone(4, 6) < 0.05);
        assert_eq!(share_alone(500, 400), 0.0);
    }
}
