//! How many threads to use, and how many CPUs there are to run them.

use std::num::NonZero;

/// More would only exhaust the address space with stacks.
pub const MOST_THREADS: usize = 1024;
/// Where Open MPI, MPICH and its kin, MVAPICH, Cray's PALS and Slurm say how many ranks a node has.
const RANKS_ON_NODE: [&str; 5] = [
    "OMPI_COMM_WORLD_LOCAL_SIZE",
    "MPI_LOCALNRANKS",
    "MV2_COMM_WORLD_LOCAL_SIZE",
    "PALS_LOCAL_SIZE",
    "SLURM_STEP_TASKS_PER_NODE",
];

#[derive(Clone, Copy)]
pub struct Size {
    pub threads: usize,
    pub cpus: usize,
}

impl Size {
    pub fn from_environment() -> Size {
        // This heeds both the affinity mask and the cgroup quota.
        let cpus = std::thread::available_parallelism().map_or(1, NonZero::get);
        let cpus = share_of_rank(cpus).unwrap_or(cpus);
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

/// Of the `allowed` CPUs, how many fall to this process when it is one of several ranks on its node. Ranks that are bound
/// to CPUs of their own keep them all.
fn share_of_rank(allowed: usize) -> Option<usize> {
    let (variable, ranks) =
        RANKS_ON_NODE.iter().find_map(|name| Some((name, leading_count(&std::env::var(name).ok()?)?)))?;
    let is_rank = |process: &i32| {
        let environment = std::fs::read(format!("/proc/{process}/environ")).unwrap_or_default();
        environment.split(|&byte| byte == 0).any(|setting| setting.starts_with(variable.as_bytes()))
    };
    // A script may stand between the launcher and the program.
    let mut ancestors = std::iter::successors(Some(std::process::id() as i32), |&process| parent_of(process));
    let pool = cpus_in_mask(ancestors.find(|process| !is_rank(process))?)?;
    let has_quota = allowed < cpus_in_mask(0)?;
    Some((if has_quota { allowed } else { pool } / ranks).clamp(1, allowed))
}

fn parent_of(process: i32) -> Option<i32> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    status.lines().find_map(|line| line.strip_prefix("PPid:"))?.trim().parse().ok().filter(|&parent| parent > 0)
}

/// Process 0 is this one.
fn cpus_in_mask(process: i32) -> Option<usize> {
    // SAFETY: an empty set is valid, and the call writes no more than its size.
    unsafe {
        let mut mask: libc::cpu_set_t = std::mem::zeroed();
        (libc::sched_getaffinity(process, size_of_val(&mask), &mut mask) == 0).then(|| libc::CPU_COUNT(&mask) as usize)
    }
}

/// Slurm writes lists such as `4(x2),3`.
fn leading_count(setting: &str) -> Option<usize> {
    requested_threads(setting.split('(').next()?)
}

/// The setting lists a count for each level of nesting. This is the outermost.
fn requested_threads(setting: &str) -> Option<usize> {
    setting.split(',').next()?.trim().parse().ok().map(NonZero::get)
}

#[test]
fn reads_the_outermost_count() {
    let counts = ["3", " 4 , 2", "0", "-1", "many", ""].map(requested_threads);
    assert_eq!(counts, [Some(3), Some(4), None, None, None, None]);
}
