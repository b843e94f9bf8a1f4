//! The threads that run OpenMP regions. Those of an outermost region keep their numbers from one to the next.

use super::PATIENCE;
use super::library::{STACK, THREAD_LIMIT};
use crate::threads::bell::Bell;
use crate::threads::float_state;
use crossbeam::utils::CachePadded;
use std::cell::Cell;
use std::sync::atomic::{AtomicI64, AtomicPtr, AtomicU64, Ordering::Relaxed, Ordering::SeqCst};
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
    number: AtomicI64,
    bell: Bell,
}

type Workers = Vec<&'static CachePadded<Worker>>;

/// The idle workers of outermost regions, and of nested ones. Each list is a stack.
static IDLE: Mutex<[Workers; 2]> = Mutex::new([Vec::new(), Vec::new()]);
/// How many workers are in some crew.
static BUSY: AtomicI64 = AtomicI64::new(0);
static FINISHED: LazyLock<Bell> = LazyLock::new(Bell::default);

thread_local! {
    static IS_WORKER: Cell<bool> = const { Cell::new(false) };
}

pub fn is_worker() -> bool {
    IS_WORKER.get()
}

/// The workers that join the caller in one region.
pub struct Crew {
    workers: Workers,
    is_nested: bool,
}

fn spawn() -> Option<&'static CachePadded<Worker>> {
    let worker = &*Box::leak(Box::<CachePadded<Worker>>::default());
    std::thread::Builder::new().stack_size(*STACK).spawn(move || serve(worker)).ok().map(|_| worker)
}

impl Crew {
    /// `threads` counts the caller. There are fewer if the limit or the system refuses some.
    pub fn hire(threads: i64, is_nested: bool) -> Crew {
        let mut workers = Vec::new();
        if threads > 1 {
            let idle = &mut IDLE.lock().unwrap_or_else(PoisonError::into_inner)[usize::from(is_nested)];
            let wanted = threads.min(*THREAD_LIMIT - BUSY.load(SeqCst)) - 1;
            workers.extend((0..wanted).map_while(|_| idle.pop().or_else(spawn)));
            BUSY.fetch_add(workers.len() as i64, SeqCst);
        }
        Crew { workers, is_nested }
    }

    pub fn size(&self) -> i64 {
        self.workers.len() as i64 + 1
    }

    /// Calls `work` with each number below the size, at once. The caller takes 0.
    ///
    /// # Safety
    /// `work` may run on several threads.
    pub unsafe fn run(self, work: &dyn Fn(i64)) {
        let others = self.size() - 1;
        if others == 0 {
            return work(0);
        }
        let job =
            Job { work, float_state: float_state::get(), raised: AtomicU64::new(0), running: AtomicI64::new(others) };
        for (number, worker) in (1..).zip(&self.workers) {
            worker.number.store(number, Relaxed);
            worker.job.store(std::ptr::from_ref(&job).cast_mut().cast(), SeqCst);
            worker.bell.ring();
        }
        work(0);
        FINISHED.wait_until(*PATIENCE, || job.running.load(SeqCst) == 0);
        float_state::set(float_state::get() | job.raised.load(SeqCst));
        IDLE.lock().unwrap_or_else(PoisonError::into_inner)[usize::from(self.is_nested)]
            .extend(self.workers.iter().rev());
        BUSY.fetch_sub(others, SeqCst);
    }
}

fn serve(worker: &Worker) {
    IS_WORKER.set(true);
    crate::profile::enter_thread();
    loop {
        worker.bell.wait_until(*PATIENCE, || !worker.job.load(SeqCst).is_null());
        // SAFETY: `run` keeps the job alive until `running` falls, which is its last use here.
        let job = unsafe { &*worker.job.swap(std::ptr::null_mut(), SeqCst) };
        float_state::set(job.float_state);
        (job.work)(worker.number.load(Relaxed));
        job.raised.fetch_or(float_state::get() & float_state::FLAGS, SeqCst);
        job.running.fetch_sub(1, SeqCst);
        FINISHED.ring();
    }
}
