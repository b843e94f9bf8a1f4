//! What `--profile` and `--trace` measured in a run, merged over its ranks.

mod read;
mod records;

pub use read::ProfileError;

use farro_source::outline::{Handover, Role, Site};
use farro_source::{FileId, SourceMap, Span};
use indexmap::IndexSet;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

/// Where a statement starts. The file is a position in [`Profile::files`], and line 0 marks generated code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "(usize, u32, u32)", into = "(usize, u32, u32)")]
pub struct Spot {
    pub file: usize,
    pub line: u32,
    pub column: u32,
}

impl From<(usize, u32, u32)> for Spot {
    fn from((file, line, column): (usize, u32, u32)) -> Spot {
        Spot { file, line, column }
    }
}

impl From<Spot> for (usize, u32, u32) {
    fn from(spot: Spot) -> Self {
        (spot.file, spot.line, spot.column)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProfiledFile {
    pub path: String,
    /// BLAKE3 of its bytes, in hexadecimal.
    pub hash: String,
}

impl ProfiledFile {
    fn at(path: &Path) -> ProfiledFile {
        // A pipe has been read already.
        let bytes = path.is_file().then(|| std::fs::read(path).ok()).flatten().unwrap_or_default();
        let absolute = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        ProfiledFile { path: absolute.display().to_string(), hash: blake3::hash(&bytes).to_string() }
    }

    fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }
}

#[derive(Debug, Default)]
pub struct Profile {
    /// The files that it was read from.
    paths: Vec<PathBuf>,
    pub files: IndexSet<ProfiledFile>,
    pub ranks: usize,
    /// Zero if there is only a trace.
    pub seconds: f64,
    pub sites: IndexSet<Site<Spot>>,
    pub stacks: IndexSet<Stack>,
    pub threads: Vec<Thread>,
    /// The two counts of a trace, by site.
    counts: BTreeMap<usize, (u64, u64)>,
    /// In order of time.
    pub accesses: Vec<Access>,
    pub chosen_arrays: Vec<String>,
    /// By statement, the names of the arrays, and pattern.
    pub exchanges: BTreeMap<(Spot, Vec<String>, Pattern), Exchange>,
    /// In order of time.
    pub distributions: Vec<Distribution>,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Stack {
    /// Outermost first. That of a worker starts at the piece that it runs.
    pub sites: Vec<usize>,
    /// The last site has called the runtime or a library.
    pub is_outside: bool,
}

#[derive(Debug)]
pub struct Thread {
    pub rank: usize,
    /// Zero for the one that started the program.
    pub number: usize,
    /// Seconds after the start of rank 0.
    pub start: f64,
    /// Stacks in order of time, each with its seconds.
    pub samples: Vec<(usize, f64)>,
}

#[derive(Debug)]
pub struct Access {
    pub site: usize,
    pub base: i64,
    pub offset: i64,
    /// Zero for a dimension that the reference lacks.
    pub strides: [i64; 3],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Pattern {
    Shift,
    Broadcast,
    Reduction,
    General,
    Remap,
    Gather,
}

#[derive(Debug, Default)]
pub struct Exchange {
    /// The most on any rank.
    pub calls: u64,
    pub seconds: f64,
    /// Messages and bytes, by sender and receiver.
    pub sent: BTreeMap<(usize, usize), (u64, u64)>,
}

#[derive(Debug)]
pub struct Distribution {
    pub spot: Spot,
    pub array: String,
    /// Seconds into the run.
    pub at: f64,
    pub layout: Layout,
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Layout {
    pub bytes: u64,
    /// The rank to which each axis adds.
    pub first: usize,
    pub axes: Vec<Axis>,
}

/// A distributed dimension.
#[derive(Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Axis {
    /// The bytes from one position to the next.
    pub unit: u64,
    pub extent: u64,
    /// From the first position on, and perhaps not to the last: what each adds to a rank's number, and for how long.
    pub runs: Vec<(usize, u64)>,
}

/// What a thread is doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Activity {
    Parallel,
    Serial,
    Io,
    /// In code that farro did not compile for profiling.
    Opaque,
    Messages,
    /// Waiting for other threads, or handing work to them.
    Waiting,
    Idle,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LoopCost {
    /// Of all threads, with the loops inside and the callees, but without what workers do in regions that it starts.
    pub seconds: f64,
    pub entries: u64,
    pub iterations: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Odds {
    pub reached: u64,
    pub taken: u64,
}

impl Profile {
    pub fn loops(&self) -> BTreeMap<Spot, LoopCost> {
        let mut loops = BTreeMap::<_, LoopCost>::new();
        for &(stack, seconds) in self.threads.iter().flat_map(|thread| &thread.samples) {
            for &spot in self.stacks[stack].sites.iter().flat_map(|&site| &self.sites[site].loops).unique() {
                loops.entry(spot).or_default().seconds += seconds;
            }
        }
        for (spot, entries, iterations) in self.counts_of(Role::Loop) {
            let cost = loops.entry(spot).or_default();
            (cost.entries, cost.iterations) = (entries, iterations);
        }
        loops
    }

    pub fn branches(&self) -> BTreeMap<Spot, Odds> {
        self.counts_of(Role::Branch).map(|(spot, reached, taken)| (spot, Odds { reached, taken })).collect()
    }

    fn counts_of(&self, role: Role) -> impl Iterator<Item = (Spot, u64, u64)> {
        let counts = self.counts.iter().filter(move |(site, _)| self.sites[**site].role == role);
        counts.map(|(&site, &(first, second))| (self.sites[site].at, first, second))
    }

    pub fn activity(&self, stack: usize, thread: &Thread) -> Activity {
        let Stack { sites, is_outside } = &self.stacks[stack];
        let roles = || sites.iter().map(|&site| &self.sites[site].role);
        match roles().next_back() {
            None if thread.number > 0 => Activity::Idle,
            None => Activity::Opaque,
            Some(Role::Call(handover)) if *is_outside => match handover {
                Handover::Team | Handover::Wait => Activity::Waiting,
                Handover::Io => Activity::Io,
                Handover::Messages => Activity::Messages,
                Handover::Procedure => Activity::Opaque,
            },
            _ if thread.number > 0 || roles().any(|role| *role == Role::Call(Handover::Team)) => Activity::Parallel,
            _ => Activity::Serial,
        }
    }

    /// For each of [`Profile::files`], the one among `sources` that has its contents. Fails if a source has changed
    /// since the program was built, or if none is part of it.
    pub fn find_files(&self, sources: &SourceMap) -> Result<Vec<Option<FileId>>, ProfileError> {
        let ours = sources.files().iter().map(|file| ProfiledFile::at(&file.path)).collect_vec();
        let fail = |problem: String| Err(ProfileError { path: self.paths[0].clone(), problem });
        let find = |file: &ProfiledFile| {
            let copies = (0..).map(FileId).zip(&ours).filter(|(_, our)| our.hash == file.hash);
            copies.max_by_key(|(_, our)| (our.path == file.path, our.name() == file.name())).map(|(id, _)| id)
        };
        let found = self.files.iter().map(find).collect_vec();
        for (missing, _) in self.files.iter().zip(&found).filter(|(_, found)| found.is_none()) {
            let is_new = |our: &ProfiledFile| self.files.iter().all(|file| file.hash != our.hash);
            let has_changed =
                |our: &ProfiledFile| our.path == missing.path || our.name() == missing.name() && is_new(our);
            if let Some(changed) = ours.iter().position(has_changed) {
                let changed = sources.files()[changed].path.display();
                return fail(format!("it is stale, since {changed} has changed; build and run the program again"));
            }
        }
        if found.iter().all(Option::is_none) && !found.is_empty() {
            return fail(format!("it comes from another program, which has {}", self.files[0].name()));
        }
        Ok(found)
    }
}

/// The record that an object with these sites contributes to the profile file.
pub fn describe_object(sites: &[Site], arrays: &[String], sources: &SourceMap) -> Vec<u8> {
    let spot = |span: &Span| Spot { file: span.file.0 as usize, line: span.start.line, column: span.start.column };
    let site = |site: &Site| Site {
        at: spot(&site.at),
        loops: site.loops.iter().map(spot).collect(),
        role: site.role.clone(),
    };
    let object = records::Object {
        files: sources.files().iter().map(|file| ProfiledFile::at(&file.path)).collect(),
        sites: sites.iter().map(site).collect(),
        arrays: arrays.to_vec(),
    };
    serde_json::to_vec(&BTreeMap::from([("object", object)])).expect("a record holds only strings and numbers")
}
