//! How many threads to use, and how many CPUs there are to run them.

use std::num::NonZero;

/// More would only exhaust the address space with stacks.
pub const MOST_THREADS: usize = 1024;

#[derive(Clone, Copy)]
pub struct Size {
    pub threads: usize,
    pub cpus: usize,
}

impl Size {
    pub fn from_environment() -> Size {
        // This heeds both the affinity mask and the cgroup quota.
        let cpus = std::thread::available_parallelism().map_or(1, NonZero::get);
        let setting = std::env::var("OMP_NUM_THREADS").unwrap_or_default();
        let threads = requested_threads(&setting).unwrap_or_else(|| {
            if !setting.trim().is_empty() {
                eprintln!("warning: ignoring OMP_NUM_THREADS={setting}: it is not a positive whole number");
            }
            cpus
        });
        Size { threads: threads.min(MOST_THREADS), cpus }
    }
}

/// The setting lists a count for each level of nesting. Only the outermost level gets threads.
fn requested_threads(setting: &str) -> Option<usize> {
    setting.split(',').next()?.trim().parse().ok().map(NonZero::get)
}

#[test]
fn reads_the_outermost_count() {
    let counts = ["3", " 4 , 2", "0", "-1", "many", ""].map(requested_threads);
    assert_eq!(counts, [Some(3), Some(4), None, None, None, None]);
}
