//! Facts about farro IR: effects, dependences and costs.

pub mod effects;
pub mod liveness;
