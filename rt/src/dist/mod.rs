//! Runs a program on the ranks of an MPI job. `farro_abi::dist` gives the model.
//!
//! All ranks make the same calls with the same sizes, so each can work out what every other does, and no rank ever has
//! to ask for data. From the bottom up: a `set` holds subscripts, a `section` is a product of sets, a `tract` says who
//! owns a stretch of a `block`, a `view` is one reference of a nest, and a `plan` holds all that a nest needs.

mod adopt;
mod agreement;
mod block;
mod costs;
mod deferral;
mod entry;
mod forecast;
mod grid;
mod hpf;
mod inspection;
mod job;
mod local;
mod memo;
mod network;
mod notes;
mod partition;
mod plan;
mod rent;
mod routes;
mod schedule;
mod section;
mod set;
mod stream;
mod tract;
mod transpose;
mod view;

use costs::Costs;
pub use entry::subject;
use job::Job;
use std::cell::RefCell;
use std::mem::ManuallyDrop;

thread_local! {
    /// Never dropped: a rank that fails must not wait for the others.
    static JOB: ManuallyDrop<RefCell<Option<Job>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

fn with_job<T>(task: impl FnOnce(&mut Job) -> T) -> T {
    JOB.with(|job| task(job.borrow_mut().as_mut().expect("only the main thread of a job comes here")))
}
