//! Transformations of farro IR, one a file. `farro-director` decides which run, and in what order.

pub mod cluster;
pub mod loops;
pub mod math;
pub mod normalize;
pub mod plan;
pub mod scalar;
pub mod threads;
pub mod vector;

mod flatten;
mod outline;
mod pass;

pub use flatten::flatten;
pub use outline::Reads;
pub use pass::{Context, HighAnalysis, HighFacts, Pass, Settings, Unit};
