//! The threads that run OpenMP regions. Each keeps its number for as long as the program runs.

use super::PATIENCE;
use crate::threads::bell::Bell;
use crate::threads::float_state;
use crate::threads::size::MOST_THREADS;
use crate::threads::team::WORKER_STACK;
use crossbeam::utils::CachePadded;
use std::cell::Cell;
use std::sync::atomic::{AtomicI64, AtomicPtr, AtomicU64, Ordering::SeqCst};
use std::sync::{LazyLock, Mutex, PoisonError};

struct Job<'a> {
    work: &'a dyn Fn(i64),
    float_state: u64,
    raised: AtomicU64,
    running: AtomicI64,
}

#[derive(Default)]
struct Worker {
    /// Null while it has nothing to do.
    job: AtomicPtr<Job<'static>>,
    bell: Bell,
}

static WORKERS: Mutex<Vec<&'static CachePadded<Worker>>> = Mutex::new(Vec::new());
static FINISHED: LazyLock<Bell> = LazyLock::new(Bell::default);

thread_local! {
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

pub fn is_worker() -> bool {
    IS_WORKER.get()
}

/// The size of a team that wants `threads`, the caller included. It is smaller if the system refuses a thread.
pub fn hire(threads: i64) -> i64 {
    if threads == 1 {
        return 1;
    }
    let mut workers = WORKERS.lock().unwrap_or_else(PoisonError::into_inner);
    while workers.len() + 1 < MOST_THREADS.min(threads as usize) {
        let (worker, number) = (&*Box::leak(Box::<CachePadded<Worker>>::default()), workers.len() as i64 + 1);
        if std::thread::Builder::new().stack_size(WORKER_STACK).spawn(move || serve(worker, number)).is_err() {
            break;
        }
        workers.push(worker);
    }
    threads.min(workers.len() as i64 + 1)
}

/// Calls `work` with each number below `threads`, which have been hired, at once. The caller takes 0.
///
/// # Safety
/// `work` may run on several threads, and no other call with several threads is under way.
pub unsafe fn run(threads: i64, work: &dyn Fn(i64)) {
    if threads == 1 {
        return work(0);
    }
    let job =
        Job { work, float_state: float_state::get(), raised: AtomicU64::new(0), running: AtomicI64::new(threads - 1) };
    for worker in &WORKERS.lock().unwrap_or_else(PoisonError::into_inner)[..threads as usize - 1] {
        worker.job.store(std::ptr::from_ref(&job).cast_mut().cast(), SeqCst);
        worker.bell.ring();
    }
    work(0);
    FINISHED.wait_until(PATIENCE, || job.running.load(SeqCst) == 0);
    float_state::set(float_state::get() | job.raised.load(SeqCst));
}

fn serve(worker: &Worker, number: i64) {
    IS_WORKER.set(true);
    crate::profile::enter_thread();
    loop {
        worker.bell.wait_until(PATIENCE, || !worker.job.load(SeqCst).is_null());
        // SAFETY: `run` keeps the job alive until `running` falls, which is its last use here.
        let job = unsafe { &*worker.job.swap(std::ptr::null_mut(), SeqCst) };
        float_state::set(job.float_state);
        (job.work)(number);
        job.raised.fetch_or(float_state::get() & float_state::FLAGS, SeqCst);
        job.running.fetch_sub(1, SeqCst);
        FINISHED.ring();
    }
}
