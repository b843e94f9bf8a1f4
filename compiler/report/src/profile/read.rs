//! Reads profile files, checks them, and merges the ranks of a run.

use super::records::{self, FORMAT, Record, Run};
use super::{Access, Distribution, Exchange, Pattern, Profile, Spot, Stack, Thread};
use farro_source::outline::{Role, Site};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fmt;
use std::path::{Path, PathBuf};

/// The ranks of one run are alive together, though their clocks may differ by this many seconds.
const CLOCK_SKEW: f64 = 1.0;

#[derive(Debug)]
pub struct ProfileError {
    pub(super) path: PathBuf,
    pub(super) problem: String,
}

impl fmt::Display for ProfileError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "cannot use the profile {}: {}", self.path.display(), self.problem)
    }
}

impl std::error::Error for ProfileError {}

impl Profile {
    /// Reads at most one profile and one trace. The files of the other ranks lie beside the first rank's.
    pub fn read(paths: &[impl AsRef<Path>]) -> Result<Profile, ProfileError> {
        let mut profile = Profile { ranks: 1, ..Profile::default() };
        for path in paths.iter().map(AsRef::as_ref) {
            let first = profile.read_rank(path, 0, None)?;
            for rank in 1..first.ranks {
                profile.read_rank(&path.with_added_extension(rank.to_string()), rank, Some(first))?;
            }
        }
        Ok(profile)
    }

    fn read_rank(&mut self, path: &Path, rank: usize, first: Option<Run>) -> Result<Run, ProfileError> {
        self.paths.push(path.to_owned());
        let run = parse(path).and_then(|(run, records)| {
            let first = first.unwrap_or(run);
            let overlaps = (run.start - first.start).abs() <= run.seconds.max(first.seconds) + CLOCK_SKEW;
            let has_times = records.iter().any(|record| matches!(record, Record::Thread(_)));
            if run.rank != rank && rank == 0 {
                return Err(format!("it is that of rank {}; name the file of rank 0", run.rank));
            } else if (run.rank, run.ranks) != (rank, first.ranks) || !overlaps {
                return Err("it comes from another run than that of rank 0; run the program again".to_owned());
            } else if rank == 0 && has_times && !self.threads.is_empty() {
                return Err("another file has given the times already; name one run".to_owned());
            }
            let mut merger = Merger {
                profile: self,
                run,
                delay: run.start - first.start,
                sites: Vec::new(),
                exchanges: BTreeMap::new(),
            };
            let merged = records.into_iter().try_for_each(|record| merger.add(record));
            merged.map(|()| run).ok_or_else(|| "it is damaged: its records do not agree".to_owned())
        });
        run.map_err(|problem| ProfileError { path: path.to_owned(), problem })
    }
}

fn parse(path: &Path) -> Result<(Run, Vec<Record>), String> {
    const CUT_SHORT: &str = "it is cut short, as when a disk fills up; run the program again";
    let bytes = std::fs::read(path).map_err(|error| error.to_string())?;
    let mut records = serde_json::Deserializer::from_slice(&bytes).into_iter::<Record>();
    let run = match records.next() {
        Some(Ok(Record::Run(run))) if run.format == FORMAT => run,
        Some(Ok(Record::Run(_))) => return Err("another version of farro made it; build and run again".to_owned()),
        Some(Err(error)) if error.is_eof() => return Err(CUT_SHORT.to_owned()),
        None => return Err(CUT_SHORT.to_owned()),
        Some(_) => return Err("it is not a file that --profile or --trace made".to_owned()),
    };
    match records.collect::<Result<Vec<_>, _>>() {
        Ok(records) if matches!(records.last(), Some(Record::End)) => Ok((run, records)),
        Err(error) if !error.is_eof() => Err(format!("it is damaged on line {}", error.line())),
        _ => Err(CUT_SHORT.to_owned()),
    }
}

/// Adds one file's records. Each method gives `None` for a number that names nothing.
struct Merger<'a> {
    profile: &'a mut Profile,
    run: Run,
    /// How long after rank 0 this rank began.
    delay: f64,
    /// The profile's number for each of the file's sites.
    sites: Vec<usize>,
    /// This rank's calls and seconds.
    exchanges: BTreeMap<(Spot, Vec<String>, Pattern), (u64, f64)>,
}

impl Merger<'_> {
    fn add(&mut self, record: Record) -> Option<()> {
        match record {
            Record::Object(object) => self.object(object)?,
            Record::Thread(thread) => self.thread(thread)?,
            Record::Trips(trips) => {
                for (site, entries, iterations) in trips {
                    let counts = self.profile.counts.entry(*self.sites.get(site)?).or_default();
                    *counts = (counts.0.checked_add(entries)?, counts.1.checked_add(iterations)?);
                }
            }
            // Each rank has addresses of its own.
            Record::Accesses(_) if self.run.rank > 0 => {}
            Record::Accesses(accesses) => {
                for (site, address, base, first, second, third) in accesses {
                    let (site, offset) = (*self.sites.get(site)?, address.checked_sub(base)?);
                    self.profile.accesses.push(Access { site, base, offset, strides: [first, second, third] });
                }
            }
            Record::Exchange(exchange) => self.exchange(exchange)?,
            Record::Distribution(records::Distribution { site, array, at, layout }) => {
                let distribution = Distribution { spot: self.site(site)?.at, array: self.array(array)?, at, layout };
                self.profile.distributions.push(distribution);
            }
            Record::Run(_) => return None,
            Record::End => self.profile.ranks = self.profile.ranks.max(self.run.ranks),
        }
        Some(())
    }

    fn object(&mut self, object: records::Object) -> Option<()> {
        let Profile { files, sites, chosen_arrays, .. } = self.profile;
        let numbers: Vec<usize> = object.files.into_iter().map(|file| files.insert_full(file).0).collect();
        let renumber = |spot: &Spot| Some(Spot { file: *numbers.get(spot.file)?, ..*spot });
        for Site { at, loops, role } in object.sites {
            let site = Site { at: renumber(&at)?, loops: loops.iter().map(renumber).collect::<Option<_>>()?, role };
            self.sites.push(sites.insert_full(site).0);
        }
        chosen_arrays.extend(object.arrays);
        Some(())
    }

    fn thread(&mut self, thread: records::Thread) -> Option<()> {
        (thread.period > 0.0).then_some(())?;
        let nodes: HashMap<_, _> = thread.nodes.iter().map(|&(node, parent, site)| (node, (parent, site))).collect();
        let (mut stacks, mut samples) = (HashMap::new(), Vec::new());
        for (node, count) in thread.samples {
            let stack = match stacks.get(&node) {
                Some(&known) => known,
                None => self.stack(node, &nodes)?,
            };
            stacks.insert(node, stack);
            samples.push((stack, thread.period * f64::from(count)));
        }
        let Run { rank, seconds, .. } = self.run;
        let number = self.profile.threads.iter().filter(|other| other.rank == rank).count();
        self.profile.threads.push(Thread { rank, number, start: self.delay, samples });
        self.profile.seconds = self.profile.seconds.max(seconds);
        Some(())
    }

    fn stack(&mut self, mut node: u32, nodes: &HashMap<u32, (u32, i64)>) -> Option<usize> {
        let mut stack = Stack { sites: Vec::new(), is_outside: false };
        for _ in 0..=nodes.len() {
            if node == 0 {
                stack.sites.reverse();
                return Some(self.profile.stacks.insert_full(stack).0);
            }
            let (parent, site) = *nodes.get(&node)?;
            match usize::try_from(site) {
                Ok(site) => stack.sites.push(*self.sites.get(site)?),
                Err(_) => stack.is_outside = true,
            }
            node = parent;
        }
        None
    }

    fn site(&self, number: usize) -> Option<&Site<Spot>> {
        self.profile.sites.get_index(*self.sites.get(number)?)
    }

    fn array(&self, site: usize) -> Option<String> {
        if let Role::Array(name) = &self.site(site)?.role { Some(name.clone()) } else { None }
    }

    fn exchange(&mut self, record: records::Exchange) -> Option<()> {
        let records::Exchange { site, arrays, pattern, calls, seconds, received } = record;
        let arrays: BTreeSet<_> = arrays.into_iter().map(|site| self.array(site)).collect::<Option<_>>()?;
        let key = (self.site(site)?.at, Vec::from_iter(arrays), pattern);
        // Several sites may stand for one statement.
        let own = self.exchanges.entry(key.clone()).or_default();
        *own = (own.0.checked_add(calls)?, own.1 + seconds);
        let exchange: &mut Exchange = self.profile.exchanges.entry(key).or_default();
        (exchange.calls, exchange.seconds) = (exchange.calls.max(own.0), exchange.seconds.max(own.1));
        for (from, messages, bytes) in received {
            (from < self.run.ranks).then_some(())?;
            let totals = exchange.sent.entry((from, self.run.rank)).or_default();
            *totals = (totals.0.checked_add(messages)?, totals.1.checked_add(bytes)?);
        }
        Some(())
    }
}
