//! The thread team, and the entry points that run parallel regions on it.

mod bell;
mod checks;
mod first_touch;
pub(crate) mod float_state;
mod governor;
mod graph;
mod inspect;
mod neighbours;
mod openmp;
mod overlay;
mod pipeline;
mod processor;
mod schedule;
mod shadow;
mod share;
mod size;
mod speculation;
pub(crate) mod stages;
mod team;
pub(crate) mod turns;
mod watch;
mod windows;

#[cfg(target_arch = "x86_64")]
pub use processor::has_avx512;
pub use processor::processor_level;

use farro_abi::implements;
use farro_abi::threads::{Cell, Task};
use governor::{Crew, Site, govern};
use share::Job;
use std::sync::LazyLock;
use team::Team;

static TEAM: LazyLock<Team> = LazyLock::new(|| {
    extern "C" fn in_child() {
        TEAM.retire();
    }
    // SAFETY: the handler only stores to an atomic, which is allowed after `fork`.
    unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    Team::new(size::Size::from_environment())
});

implements!(threads::team_run, farro_team_run);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_team_run(task: Task, context: *mut u8, pieces: i64) {
    // SAFETY: the compiler made `task` safe to call with `context` for distinct pieces at once.
    unsafe { run_governed(task as usize, Job { task, context }, pieces) }
}

/// Runs a region on the team, unless the governor finds that it is too brief for that. `code` tells regions apart.
///
/// # Safety
/// As for [`Team::run`].
unsafe fn run_governed(code: usize, job: Job, pieces: i64) {
    // SAFETY: promised by the caller.
    let run = |crew| unsafe {
        match crew {
            Crew::Team => TEAM.run(job, pieces),
            Crew::Alone => (0..pieces).for_each(|piece| (job.task)(job.context, piece)),
        }
    };
    if pieces > 1 && TEAM.available_threads() > 1 { govern(Site { code, size: pieces }, run) } else { run(Crew::Alone) }
}

implements!(threads::team_pipeline, farro_team_pipeline);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_team_pipeline(cell: Cell, context: *mut u8, rows: i64, columns: i64, manner: i64) {
    // SAFETY: the compiler made `cell` safe to call with `context` in any order that the entry point allows.
    let run_cell = |row, column| unsafe { cell(context, row, column) };
    govern(Site { code: cell as usize, size: rows * columns }, |crew| match crew {
        Crew::Team => pipeline::run(&TEAM, rows, columns, manner, &run_cell),
        Crew::Alone => pipeline::run_alone(rows, columns, &run_cell),
    });
}

implements!(threads::team_size, farro_team_size);
#[unsafe(no_mangle)]
extern "C" fn farro_team_size() -> i64 {
    TEAM.available_threads() as i64
}

#[cfg(test)]
mod tests;
