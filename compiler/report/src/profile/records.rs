//! The lines of a profile file, as the runtime writes them.

use super::{Layout, Pattern, ProfiledFile, Spot};
use farro_source::outline::Site;
use serde::{Deserialize, Serialize};

pub const FORMAT: u32 = 1;

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Record {
    Run(Run),
    Object(Object),
    Thread(Thread),
    /// A site with its two counts.
    Trips(Vec<(usize, u64, u64)>),
    /// A site, an address, the array's base and three strides.
    Accesses(Vec<(usize, i64, i64, i64, i64, i64)>),
    Exchange(Exchange),
    Distribution(Distribution),
    End,
}

#[derive(Clone, Copy, Deserialize)]
pub struct Run {
    pub format: u32,
    pub rank: usize,
    pub ranks: usize,
    /// In seconds since 1970.
    pub start: f64,
    pub seconds: f64,
}

/// What the compiler puts in an object. Sites are numbered on from those of the objects before it.
#[derive(Deserialize, Serialize)]
pub struct Object {
    pub files: Vec<ProfiledFile>,
    pub sites: Vec<Site<Spot>>,
    /// The arrays that `--trace` named.
    pub arrays: Vec<String>,
}

#[derive(Deserialize)]
pub struct Thread {
    pub period: f64,
    /// A tree of stacks: each node's number, its parent's or zero, and its site or -1 for code outside the program.
    pub nodes: Vec<(u32, u32, i64)>,
    /// Nodes in order of time, each with how many samples in a row found it.
    pub samples: Vec<(u32, u32)>,
}

#[derive(Deserialize)]
pub struct Exchange {
    pub site: usize,
    /// The sites that made them.
    pub arrays: Vec<usize>,
    pub pattern: Pattern,
    pub calls: u64,
    pub seconds: f64,
    /// A rank, with the messages and bytes that came from it.
    pub received: Vec<(usize, u64, u64)>,
}

#[derive(Deserialize)]
pub struct Distribution {
    pub site: usize,
    pub array: usize,
    pub at: f64,
    pub layout: Layout,
}
