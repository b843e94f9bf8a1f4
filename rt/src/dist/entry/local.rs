//! The entry points for calls of HPF_LOCAL procedures. Each trusts its arguments to be as `farro_abi::mapping` has them.

use super::io::agree_on_seed;
use crate::dist::JOB;
use crate::dist::job::Job;
use crate::dist::local::{Global, Part};
use crate::hpf::spread::{Bounds, Spread};
use crate::hpf::{Subject, dimensions};
use farro_abi::implements;
use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex, MutexGuard};

/// What any thread of a local procedure may ask about.
struct Local {
    rank: i64,
    ranks: i64,
    parts: Vec<Part>,
}

static LOCAL: Mutex<Local> = Mutex::new(Local { rank: 0, ranks: 1, parts: Vec::new() });

thread_local! {
    /// For each local call under way, the job that it has left, if it was made in step.
    static LEFT: ManuallyDrop<RefCell<Vec<Option<Job>>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

fn local() -> MutexGuard<'static, Local> {
    LOCAL.lock().expect("a panic ends the program")
}

fn if_in_step<T>(task: impl FnOnce(&mut Job) -> T) -> Option<T> {
    JOB.with(|job| job.borrow_mut().as_mut().map(task))
}

/// The array at `start`, for an inquiry.
pub fn subject(start: i64, dims: &[Bounds]) -> Option<Arc<Subject>> {
    let (local, extents) = (local(), || dims.iter().map(|dim| dim.extent));
    let is_it =
        |part: &&Part| part.start == start && part.subject.shares.iter().map(|it| it.len() as i64).eq(extents());
    local.parts.iter().rfind(is_it).map(|part| part.subject.clone()).or_else(|| {
        let global = if_in_step(|job| (job.spread_of(start, dims), job.rank as i64));
        let (spread, rank) = global.unwrap_or_else(|| (Spread::unmapped(dims, local.ranks), local.rank));
        Some(Subject { spread, rank, shares: Vec::new() }.into())
    })
}

implements!(mapping::local_part, farro_local_part);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_local_part(array: *mut u8, element_bytes: i64, words: *mut i64, dims: i64) -> *mut u8 {
    // SAFETY: see the top of the file.
    let global = Global { start: array as i64, element_bytes, dims: unsafe { dimensions(words, dims) } };
    let fetch = |job: &mut Job| {
        let spread = job.spread_of(global.start, &global.dims);
        job.fetch_shares(&global, &spread);
        (spread, job.rank as i64)
    };
    let (spread, rank) = if_in_step(fetch).unwrap_or_else(|| (Spread::unmapped(&global.dims, 1), 0));
    crate::threads::stages::flush_all();
    // SAFETY: see the top of the file. The rank has just fetched its share.
    let part = unsafe { Part::of(global, spread, rank) };
    for (dim, share) in part.subject.shares.iter().enumerate() {
        // SAFETY: see the top of the file.
        unsafe { words.add(3 * dim + 1).write(share.len() as i64) };
    }
    let start = part.start;
    local().parts.push(part);
    start as *mut u8
}

implements!(mapping::local_begin, farro_local_begin);
#[unsafe(no_mangle)]
extern "C" fn farro_local_begin(procedure: *const u8) -> *const u8 {
    let job = JOB.with(|job| job.take());
    if let Some(job) = &job {
        let mut local = local();
        (local.rank, local.ranks) = (job.rank as i64, job.ranks as i64);
    }
    LEFT.with(|left| left.borrow_mut().push(job));
    procedure
}

implements!(mapping::local_end, farro_local_end);
#[unsafe(no_mangle)]
extern "C" fn farro_local_end() {
    if let Some(job) = LEFT.with(|left| left.borrow_mut().pop()).flatten() {
        JOB.with(|slot| slot.replace(Some(job)));
        // The ranks may have drawn different amounts of random numbers.
        agree_on_seed();
    }
}

implements!(mapping::local_return, farro_local_return);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_local_return(_array: *mut u8, is_written: i32) {
    let part = local().parts.pop().expect("it follows `local_part`");
    if is_written != 0 {
        // SAFETY: see the top of the file.
        unsafe { part.copy_back() };
        if_in_step(|job| job.return_shares(&part));
    }
}
