//! Runs a program on the ranks of an MPI job. `farro_abi::dist` gives the model.
//!
//! All ranks make the same calls with the same sizes, so each can work out what every other does, and no rank ever has
//! to ask for data. From the bottom up: a `set` holds subscripts, a `section` is a product of sets, a `tract` says who
//! owns a stretch of a `block`, a `view` is one reference of a nest, and a `plan` holds all that a nest needs.

mod adopt;
mod agreement;
mod block;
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

pub use entry::subject;
use job::Job;
use std::cell::RefCell;
use std::mem::ManuallyDrop;

/// In cycles.
pub struct Costs {
    message: i64,
    kilobyte: i64,
    /// The least for which sharing a nest pays.
    least_work: i64,
    /// In a second.
    hertz: i64,
    /// By rank, with a mean of one.
    speeds: Vec<f64>,
}

impl Costs {
    fn of_message(&self, bytes: i64) -> i64 {
        if bytes > 0 { self.message + (bytes >> 10).saturating_mul(self.kilobyte) } else { 0 }
    }
}

thread_local! {
    /// Never dropped: a rank that fails must not wait for the others.
    static JOB: ManuallyDrop<RefCell<Option<Job>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

fn with_job<T>(task: impl FnOnce(&mut Job) -> T) -> T {
    JOB.with(|job| task(job.borrow_mut().as_mut().expect("only the main thread of a job comes here")))
}
