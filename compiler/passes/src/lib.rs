//! Transformations of farro IR, one a file. `farro-director` decides which run, and in what order.

mod pass;

pub use pass::{Context, HighAnalysis, HighFacts, Pass, Settings, Unit};
