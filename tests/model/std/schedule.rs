//! Runs one schedule, and stands in for the kernel's futexes, so that a lost wake-up shows as a deadlock.

use shuttle::rand::{Rng, thread_rng};
use shuttle::scheduler::RandomScheduler;
use shuttle::sync::{Condvar, Mutex};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_long;
use std::time::Duration;

/// Longer than any spin of the runtime's that ends by itself.
const MOST_POLLS: u32 = 1000;

// Shuttle runs all its threads on one real one.
thread_local! {
    /// One point in this many offers a switch, since some faults need a thread to run far ahead.
    static STICKINESS: Cell<u32> = const { Cell::new(1) };
    static TICK: Cell<Duration> = const { Cell::new(Duration::ZERO) };
    static CLOCK: Cell<Duration> = const { Cell::new(Duration::ZERO) };
    /// How long the running thread has been spinning.
    static POLLS: Cell<u32> = const { Cell::new(0) };
}

/// Runs `scenario` under the schedule of `seed`, and ends the process, since the runtime's workers never end.
pub fn run_and_exit(seed: u64, scenario: fn()) -> ! {
    STICKINESS.set([1, 3, 9, 27][seed as usize % 4]);
    // With the longer tick, a waiting thread goes to sleep at once.
    TICK.set(Duration::from_micros([70, 2000, 2000][seed as usize % 3]));
    let mut config = shuttle::Config::new();
    (config.stack_size, config.failure_persistence) = (1 << 20, shuttle::FailurePersistence::None);
    shuttle::Runner::new(RandomScheduler::new_from_seed(seed, 1), config).run(move || {
        scenario();
        // SAFETY: it is always safe.
        unsafe { libc::_exit(0) }
    });
    unreachable!("the scenario ends the process")
}

/// Nobody else runs during a spin, or hardly a schedule would get a thread to sleep.
pub fn poll() {
    if POLLS.replace(POLLS.get() + 1) >= MOST_POLLS {
        POLLS.set(0);
        shuttle::thread::yield_now();
    }
}

pub fn before_load() {
    if POLLS.get() == 0 {
        before_change();
    }
}

pub fn before_change() {
    POLLS.set(0);
    if thread_rng().gen_ratio(1, STICKINESS.get()) {
        shuttle::thread::sleep(Duration::ZERO);
    }
}

pub fn tick() -> Duration {
    POLLS.set(0);
    CLOCK.replace(CLOCK.get() + TICK.get())
}

/// Replaces the C library's function. Threads wait only through the runtime's own calls, so others may fail.
///
/// # Safety
/// A futex must be a live, aligned word.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn syscall(number: c_long, word: *const u32, operation: i32, value: u32) -> c_long {
    /// How often each word has been woken.
    static WAKES: Mutex<BTreeMap<usize, u64>> = Mutex::new(BTreeMap::new());
    static WOKEN: Condvar = Condvar::new();
    if number != libc::SYS_futex {
        // SAFETY: it is this thread's own.
        unsafe { *libc::__errno_location() = libc::ENOSYS };
        return -1;
    }
    let mut wakes = WAKES.lock().expect("a panic ends the process");
    let seen = *wakes.entry(word.addr()).or_default();
    if operation & !libc::FUTEX_PRIVATE_FLAG == libc::FUTEX_WAKE {
        wakes.insert(word.addr(), seen + 1);
        WOKEN.notify_all();
    // SAFETY: promised by the caller.
    } else if unsafe { *word } == value {
        drop(WOKEN.wait_while(wakes, |wakes| wakes[&word.addr()] == seen));
    }
    0
}
