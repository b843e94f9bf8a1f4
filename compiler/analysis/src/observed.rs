//! What a profiled run saw of the program's loops and branches.

use farro_ir::high::{Loop, LoopKind};
use farro_source::{FileId, Position, Span};
use std::collections::BTreeMap;

/// Where a statement starts.
pub type Site = (FileId, Position);

pub fn site(span: Span) -> Site {
    (span.file, span.start)
}

/// Each figure is a mean over the run.
#[derive(Clone, Copy, Debug, Default)]
pub struct Seen {
    /// A loop's iterations each time that it starts.
    pub trips: Option<f64>,
    /// The time that a loop takes on one thread, each time that it starts.
    pub cycles: Option<f64>,
    /// The share of a conditional's runs that take its first block.
    pub odds: Option<f64>,
}

#[derive(Clone, Debug, Default)]
pub struct Observed(pub BTreeMap<Site, Seen>);

impl Observed {
    pub const NOTHING: &Observed = &Observed(BTreeMap::new());

    /// Other loops share their span with those around them, so only one that the user wrote has figures of its own.
    pub fn of_loop(&self, lp: &Loop, span: Span) -> Seen {
        if lp.kind == LoopKind::Counted { self.at(span) } else { Seen::default() }
    }

    pub fn at(&self, span: Span) -> Seen {
        self.0.get(&site(span)).copied().unwrap_or_default()
    }
}
