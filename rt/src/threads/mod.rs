//! The thread team, and the entry points that run parallel regions on it.

mod bell;
pub(crate) mod float_state;
mod pipeline;
mod processor;
mod share;
mod size;
mod stages;
mod team;

pub use processor::processor_level;

use farro_abi::implements;
use farro_abi::threads::{Cell, Task};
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
    unsafe { TEAM.run(Job { task, context }, pieces) }
}

implements!(threads::team_pipeline, farro_team_pipeline);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_team_pipeline(cell: Cell, context: *mut u8, rows: i64, columns: i64) {
    // SAFETY: the compiler made `cell` safe to call with `context` in any order that the entry point allows.
    pipeline::run(&TEAM, rows, columns, &|row, column| unsafe { cell(context, row, column) });
}

implements!(threads::team_size, farro_team_size);
#[unsafe(no_mangle)]
extern "C" fn farro_team_size() -> i64 {
    TEAM.available_threads() as i64
}

#[cfg(test)]
mod tests;
