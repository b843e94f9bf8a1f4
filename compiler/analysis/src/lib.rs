//! Facts about farro IR: effects, dependences and costs.

pub mod allocations;
pub mod bounds;
pub mod call_graph;
pub mod condition;
pub mod cost;
pub mod coverage;
pub mod dependence;
pub mod digest;
pub mod doubts;
pub mod effects;
pub mod footprint;
pub mod jumps;
pub mod liveness;
pub mod natural_loops;
pub mod observed;
pub mod ownership;
pub mod parallel;
pub mod poly;
pub mod readers;
pub mod reductions;
pub mod region;
pub mod reordering;
pub mod shapes;
pub mod strips;
pub mod summary;
pub mod surroundings;
