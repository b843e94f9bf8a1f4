//! The team that runs parallel loops, wavefronts and task graphs.

use crate::{Marks, Scenario};
use farro_abi::threads::{Cell, Neighbour, Task, TaskNode};
use farro_model_std::thread;

unsafe extern "C" {
    fn farro_team_run(task: Task, context: *mut u8, pieces: i64);
    fn farro_team_run_in_turn(task: Task, context: *mut u8, pieces: i64);
    fn farro_team_run_graph(task: Task, context: *mut u8, pieces: i64, nodes: *const TaskNode);
    fn farro_team_run_neighbours(loops: *const Neighbour, count: i64);
    fn farro_team_pipeline(cell: Cell, context: *mut u8, rows: i64, columns: i64, manner: i64);
    safe fn farro_await_turn();
}

pub const SCENARIOS: &[Scenario] = &[
    ("each piece runs once, before its region ends", successive_regions),
    ("a sleeping worker wakes for the next region", workers_wake),
    ("host threads and nested regions share the team", several_callers),
    ("pieces take their turns in order", turns),
    ("a cell follows its neighbours", wavefront),
    ("a piece follows those beside it in earlier loops", neighbours),
    ("a task follows those that it needs", graph),
];

type Body<'a> = &'a (dyn Fn(i64) + Sync);

unsafe extern "C" fn call(body: *mut u8, piece: i64) {
    // SAFETY: `context` made it from a body that outlives the region.
    unsafe { (*body.cast::<Body>())(piece) }
}

fn context<T>(body: &T) -> *mut u8 {
    std::ptr::from_ref(body).cast_mut().cast()
}

fn run(pieces: i64, body: Body) {
    // SAFETY: any thread may run the body.
    unsafe { farro_team_run(call, context(&body), pieces) }
}

pub fn region(pieces: i64) {
    let marks = Marks::default();
    run(pieces, &|piece| _ = marks.add(piece));
    assert!(marks.are_all(pieces, 1));
}

fn successive_regions() {
    [3, 2, 7].into_iter().for_each(region);
}

/// Two pieces that wait for each other need two threads.
fn workers_wake() {
    for _ in 0..3 {
        let marks = Marks::default();
        run(2, &|_| {
            marks.add(0);
            while marks.get(0) < 2 {
                thread::yield_now();
            }
        });
    }
}

fn several_callers() {
    let other = thread::spawn(|| [2, 3].into_iter().for_each(region));
    run(2, &|_| region(2));
    region(3);
    other.join().expect("it does not panic");
}

fn turns() {
    let marks = Marks::default();
    let body: Body = &|piece| {
        if piece != 2 {
            farro_await_turn();
            assert!(marks.are_all(piece, 1));
        }
        marks.add(piece);
    };
    // SAFETY: any thread may run the body.
    unsafe { farro_team_run_in_turn(call, context(&body), 5) };
    assert!(marks.are_all(5, 1));
}

/// Each row's mark counts its finished cells. There are enough rows for a thread to leave.
fn wavefront() {
    const ROWS: i64 = 12;
    unsafe extern "C" fn cell(marks: *mut u8, row: i64, column: i64) {
        // SAFETY: the marks outlive the region.
        let marks = unsafe { &*marks.cast::<Marks>() };
        assert!(row == 0 || marks.get(row - 1) > column as u32);
        assert_eq!(marks.add(row), column as u32);
    }
    let marks = Marks::default();
    // SAFETY: any thread may run a cell.
    unsafe { farro_team_pipeline(cell, context(&marks), ROWS, 3, 0) };
    assert!(marks.are_all(ROWS, 3));
}

/// Three loops of four pieces, each of which needs its own and the adjacent ones of the loop before.
fn neighbours() {
    let marks = &Marks::default();
    let bodies = [0, 1, 2].map(|at: i64| {
        move |piece: i64| {
            let mut beside = (piece - 1).max(0)..(piece + 2).min(4);
            assert!(at == 0 || beside.all(|other| marks.get(4 * (at - 1) + other) == 1));
            marks.add(4 * at + piece);
        }
    });
    let bodies = bodies.each_ref().map(|body| body as Body);
    let cut = |at: usize| Neighbour {
        task: call,
        context: context(&bodies[at]),
        pieces: 4,
        size: 8,
        needs: (1 << at) / 2,
        reach: 1,
    };
    // SAFETY: any thread may run a body.
    unsafe { farro_team_run_neighbours([0, 1, 2].map(cut).as_ptr(), 3) };
    assert!(marks.are_all(12, 1));
}

/// One task has a parallel loop that others may help with, and one prints.
fn graph() {
    const NEEDS: [u64; 5] = [0, 0, 0b1, 0b110, 0];
    let nodes = NEEDS.map(|needs| TaskNode { needs, work: 1 << 20, bytes: 64, guard: std::ptr::null(), deciders: 0 });
    let marks = Marks::default();
    let body: Body = &|task| {
        assert!((0..task).all(|other| NEEDS[task as usize] >> other & 1 == 0 || marks.get(other) == 1));
        match task {
            1 => region(3),
            4 => farro_await_turn(),
            _ => {}
        }
        assert!(task != 4 || marks.are_all(task, 1));
        marks.add(task);
    };
    // SAFETY: any thread may run the body, and each task has a node.
    unsafe { farro_team_run_graph(call, context(&body), 5, nodes.as_ptr()) };
    assert!(marks.are_all(5, 1));
}
