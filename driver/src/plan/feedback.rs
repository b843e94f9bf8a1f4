//! `--feedback`: turns the counts and times of profiled runs into figures that the planner prices with.

use anyhow::Result;
use farro_director::plan::{Observed, Site};
use farro_report::Profile;
use farro_report::profile::Spot;
use farro_source::{Position, SourceMap};
use farro_targets::Machine;

/// A shorter time rests on too few samples.
const FEWEST_SECONDS: f64 = 0.01;

pub fn observed(profile: &Profile, sources: &SourceMap, machine: &Machine) -> Result<Observed> {
    let files = profile.find_files(sources)?;
    let site =
        |Spot { file, line, column }: Spot| -> Option<Site> { Some(((*files.get(file)?)?, Position { line, column })) };
    let mut observed = Observed::default();
    for (spot, cost) in profile.loops().into_iter().filter(|(_, cost)| cost.entries > 0) {
        let Some(site) = site(spot) else { continue };
        let (seen, entries) = (observed.0.entry(site).or_default(), cost.entries as f64);
        seen.trips = Some(cost.iterations as f64 / entries);
        seen.cycles = (cost.seconds >= FEWEST_SECONDS).then(|| cost.seconds * machine.gigahertz * 1e9 / entries);
    }
    for (spot, odds) in profile.branches().into_iter().filter(|(_, odds)| odds.reached > 0) {
        let Some(site) = site(spot) else { continue };
        observed.0.entry(site).or_default().odds = Some((odds.taken as f64 / odds.reached as f64).min(1.0));
    }
    Ok(observed)
}
