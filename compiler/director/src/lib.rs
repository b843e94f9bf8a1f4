//! Decides which passes run, in what order, and what becomes of each loop nest.

mod runner;

pub use farro_passes::Settings as Options;
