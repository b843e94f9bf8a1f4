//! Facts about farro IR: effects, dependences and costs.
