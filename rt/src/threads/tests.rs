//! Holds the team to its promises under contention, nesting and sleep.

use super::share::Job;
use super::size::Size;
use super::team::Team;
use super::{float_state, pipeline};
use farro_abi::threads::{ROWS_EVEN, ROWS_MIRRORED};
use std::hint::black_box;
use std::sync::Barrier;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

fn team(threads: usize, cpus: usize) -> &'static Team {
    Box::leak(Box::new(Team::new(Size { threads, cpus })))
}

fn run<F: Fn(i64) + Sync>(team: &'static Team, pieces: i64, body: F) {
    unsafe extern "C" fn call<F: Fn(i64)>(body: *mut u8, piece: i64) {
        // SAFETY: the context is `body`, which outlives the region.
        unsafe { (*body.cast::<F>())(piece) }
    }
    // SAFETY: `body` is `Sync`.
    unsafe { team.run(Job { task: call::<F>, context: (&raw const body).cast_mut().cast() }, pieces) }
}

fn counters(count: i64) -> Vec<AtomicU32> {
    (0..count).map(|_| AtomicU32::new(0)).collect()
}

fn assert_each_piece_runs_once(team: &'static Team, pieces: i64) {
    let runs = counters(pieces);
    run(team, pieces, |piece| _ = runs[piece as usize].fetch_add(1, Relaxed));
    assert!(runs.iter().all(|count| count.load(Relaxed) == 1), "{pieces} pieces");
}

#[test]
fn each_piece_runs_once() {
    for team in [team(1, 2), team(2, 2), team(3, 3), team(7, 2)] {
        for round in 0..3000 {
            assert_each_piece_runs_once(team, [-1, 0, 1, 2, 3, 5, 64, 1024][round % 8]);
        }
    }
}

#[test]
fn sleeping_workers_wake_for_the_next_region() {
    let team = team(4, 2);
    for _ in 0..3 {
        let all_inside = Barrier::new(4);
        run(team, 4, |_| _ = all_inside.wait());
        std::thread::sleep(Duration::from_millis(20));
    }
    assert_each_piece_runs_once(team, 9);
}

#[test]
fn nested_and_concurrent_regions_complete() {
    let team = team(3, 3);
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| (0..200).for_each(|_| run(team, 6, |_| assert_each_piece_runs_once(team, 5))));
        }
    });
    run(team, 2, |_| assert_eq!(team.available_threads(), 1));
    assert_eq!(team.available_threads(), 3);
}

#[test]
fn a_retired_team_runs_on_the_caller() {
    let team = team(3, 3);
    team.retire();
    let caller = std::thread::current().id();
    run(team, 100, |_| assert_eq!(std::thread::current().id(), caller));
}

#[test]
fn workers_adopt_the_mode_and_return_their_flags() {
    let round_up = if cfg!(target_arch = "x86_64") { 1 << 14 } else { 1 << 54 };
    let team = team(2, 2);
    run(team, 2, |_| ());
    let (original, caller) = (float_state::get(), std::thread::current().id());
    let mode = original & !float_state::FLAGS | round_up;
    let (both_inside, seen) = (Barrier::new(2), AtomicU64::new(0));
    float_state::set(mode);
    run(team, 2, |_| {
        both_inside.wait();
        if std::thread::current().id() != caller {
            seen.store(float_state::get(), Relaxed);
            black_box(black_box(1.0f64) / black_box(0.0));
        }
    });
    let after = float_state::get();
    float_state::set(original);
    assert_eq!(seen.load(Relaxed), mode);
    assert_ne!(after & float_state::FLAGS, 0);
}

#[test]
fn pipeline_cells_follow_their_neighbours() {
    for team in [team(1, 1), team(2, 2), team(5, 5), team(7, 2)] {
        for (rows, columns) in [(0, 3), (3, 0), (1, 9), (9, 1), (2, 2), (300, 7), (40, 200)] {
            let (runs, manner) = (counters(rows * columns), if rows == 40 { ROWS_EVEN | ROWS_MIRRORED } else { 0 });
            let count = |row: i64, column: i64| &runs[(row * columns + column) as usize];
            pipeline::run(team, rows, columns, manner, &|row, column| {
                assert!(row == 0 || count(row - 1, column).load(Relaxed) == 1);
                assert!(column == 0 || count(row, column - 1).load(Relaxed) == 1);
                if (row + column) % 97 == 0 {
                    std::thread::sleep(Duration::from_micros(300));
                }
                count(row, column).fetch_add(1, Relaxed);
            });
            assert!(runs.iter().all(|count| count.load(Relaxed) == 1));
        }
    }
}
