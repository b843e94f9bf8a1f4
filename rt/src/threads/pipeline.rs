//! Wavefronts: a cell runs after the one before it in its row and the one above it.
//!
//! Threads claim rows in order, so the row that one waits for always belongs to a thread that has started. They
//! take their first turns so that each gets the same memory in a backward sweep as in a forward one: fetching it from
//! another core's cache can cost more than the sweep.

use super::bell::{self, Bell};
use super::share::Job;
use super::team::{JOIN_PATIENCE, Team};
use crossbeam::utils::CachePadded;
use farro_abi::threads::{ROWS_EVEN, ROWS_INDEPENDENT, ROWS_MIRRORED};
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering, fence};
use std::time::Duration;

/// A thread leaves after this many rows in a row that did not overlap the row above. It is taking turns with its
/// neighbour on one CPU, which is slower than leaving all the rows to one of them.
const TURNS_BEFORE_LEAVING: u32 = 4;

struct Pipeline<'a> {
    cell: &'a dyn Fn(i64, i64),
    rows: i64,
    columns: i64,
    next_row: CachePadded<AtomicI64>,
    threads_inside: AtomicUsize,
    /// For row `r`, slot `r % len` holds `r * columns` plus the number of its finished cells. Rows finish in order
    /// and at most `len` are under way, so a slot only grows.
    progress: Box<[CachePadded<AtomicI64>]>,
    advanced: CachePadded<Bell>,
}

/// Calls `cell`, from several threads, for each row and column.
pub fn run(team: &'static Team, rows: i64, columns: i64, manner: i64, cell: &dyn Fn(i64, i64)) {
    let width = (team.simultaneous_threads() as i64).min(rows).min(columns);
    let row_of = |member: i64| if manner & ROWS_MIRRORED == 0 { member } else { rows - 1 - member };
    if manner & ROWS_INDEPENDENT != 0 {
        let run_row: &dyn Fn(i64) = &|member| (0..columns).for_each(|column| cell(row_of(member), column));
        // SAFETY: the rows are independent.
        return unsafe { team.run(Job::of(&run_row), rows) };
    }
    if width < 2 {
        return run_alone(rows, columns, cell);
    }
    if manner & ROWS_EVEN != 0 && rows > width && rows % width == 0 {
        // Each thread takes neighbouring rows as one, so that it borders on only two others.
        let each = rows / width;
        let together = |group: i64, column| (group * each..(group + 1) * each).for_each(|row| cell(row, column));
        return run(team, width, columns, manner, &together);
    }
    let pipeline = Pipeline {
        cell,
        rows,
        columns,
        next_row: CachePadded::default(),
        threads_inside: AtomicUsize::new(0),
        progress: (0..width).map(|_| CachePadded::default()).collect(),
        advanced: CachePadded::default(),
    };
    let take_part: &dyn Fn(i64) = &|member| {
        // If the thread whose turn comes first is asleep, another takes its row.
        bell::poll(Duration::ZERO, || pipeline.next_row.load(Ordering::Relaxed) >= row_of(member) % width);
        pipeline.run_rows();
    };
    // SAFETY: threads share the pipeline through its atomics, which put the cells in order.
    unsafe { team.run(Job::of(&take_part), width) };
}

pub fn run_alone(rows: i64, columns: i64, cell: &dyn Fn(i64, i64)) {
    (0..rows).for_each(|row| (0..columns).for_each(|column| cell(row, column)));
}

impl Pipeline<'_> {
    fn run_rows(&self) {
        self.threads_inside.fetch_add(1, Ordering::Relaxed);
        let mut turns = 0;
        while turns < TURNS_BEFORE_LEAVING || !self.try_leave() {
            let row = self.next_row.fetch_add(1, Ordering::AcqRel);
            if row >= self.rows {
                return;
            }
            turns = if self.run_row(row) { turns + 1 } else { 0 };
        }
    }

    /// The last thread must stay.
    fn try_leave(&self) -> bool {
        self.threads_inside.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |n| (n > 1).then(|| n - 1)).is_ok()
    }

    fn slot(&self, row: i64) -> &AtomicI64 {
        &self.progress[row.rem_euclid(self.progress.len() as i64) as usize]
    }

    /// Returns whether the row above went from not started to finished while this thread waited.
    fn run_row(&self, row: i64) -> bool {
        let (own, above) = (self.slot(row), self.slot(row - 1));
        let finished_above = || above.load(Ordering::Acquire) - (row - 1) * self.columns;
        // Row 0 sees a whole row above it, because the slots start at zero.
        let mut clear = finished_above();
        let mut took_turns = false;
        for column in 0..self.columns {
            if column >= clear {
                self.advanced.wait_until(JOIN_PATIENCE, || finished_above() > column);
                clear = finished_above();
                took_turns |= column == 0 && clear >= self.columns;
            }
            (self.cell)(row, column);
            own.store(row * self.columns + column + 1, Ordering::Release);
            // Without a fence this may miss a sleeper. The next cell wakes it, or the end of the row.
            self.advanced.ring();
        }
        fence(Ordering::SeqCst);
        self.advanced.ring();
        took_turns
    }
}
