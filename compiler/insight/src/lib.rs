//! What reports need from the IR: a program's outline, advice on its blocked loops, and instruments to profile it.
//!
//! The results are the plain data of `farro-source`, which `farro-report` shows.

pub mod advice;
pub mod outline;
pub mod profile;
