//! OpenMP's barriers, locks, shared loops and task queues.

use crate::{Marks, Scenario, automatic};
use farro_abi::openmp::{CANCEL_PARALLEL, CANCEL_SHARE, DYNAMIC, Region};
use std::sync::atomic::AtomicI64;

unsafe extern "C" {
    fn farro_omp_parallel(region: Region, frame: *const u8, threads: i64, binding: i32);
    fn farro_omp_task(code: Region, frame: *const u8, frame_bytes: i64, flags: i32, uses: *const i64, count: i64);
    safe fn farro_omp_barrier();
    safe fn farro_omp_cancel(kind: i32, is_requested: i32) -> i32;
    safe fn farro_omp_share(count: i64, schedule: i32, chunk: i64, is_ordered: i32);
    safe fn farro_omp_next_chunk(range: &mut [i64; 2]) -> i32;
    safe fn farro_omp_ordered();
    safe fn farro_omp_wait_for_children();
    safe fn farro_omp_begin_group();
    safe fn farro_omp_end_group();
    safe fn farro_omp_enter(lock: &AtomicI64);
    safe fn farro_omp_leave(lock: &AtomicI64);
}

pub const SCENARIOS: &[Scenario] = &[
    ("nobody passes a barrier early", barriers),
    ("a critical section holds one thread", critical),
    ("ordered iterations run once, in order", ordered),
    ("tasks end before what waits for them", tasks),
    ("a cancelled loop or region holds nobody", cancellation),
];

const THREADS: u32 = 3;

type Body<'a> = &'a (dyn Fn() + Sync);

unsafe extern "C" fn call(frame: *mut u8) {
    // SAFETY: the frame holds a body that outlives the region.
    unsafe { (*frame.cast::<Body>())() }
}

fn parallel(body: Body) {
    // SAFETY: any thread may run the body.
    unsafe { farro_omp_parallel(call, (&raw const body).cast(), THREADS.into(), 0) }
}

/// Each of `uses` is an address, and whether the task writes there.
fn task(uses: &[[i64; 2]], body: impl Fn() + Sync + 'static) {
    let body: Body = Box::leak(Box::new(body));
    // SAFETY: any thread may run the body, at any time.
    unsafe {
        farro_omp_task(
            call,
            (&raw const body).cast(),
            size_of::<Body>() as i64,
            0,
            uses.as_ptr().cast(),
            uses.len() as i64,
        )
    }
}

fn barriers() {
    for _ in 0..2 {
        let marks = Marks::default();
        parallel(&|| {
            for round in 0..2 {
                marks.add(round);
                farro_omp_barrier();
                assert_eq!(marks.get(round), THREADS);
            }
            marks.add(2);
        });
        assert_eq!(marks.get(2), THREADS);
        automatic::region(2);
    }
}

fn critical() {
    let (lock, marks) = (AtomicI64::new(0), Marks::default());
    parallel(&|| {
        for _ in 0..2 {
            farro_omp_enter(&lock);
            assert_eq!(marks.add(0), marks.add(1));
            farro_omp_leave(&lock);
        }
    });
}

/// Two loops, with no barrier between them.
fn ordered() {
    let marks = Marks::default();
    parallel(&|| {
        for which in 0..2 {
            let mut range = [0; 2];
            farro_omp_share(4, DYNAMIC, 1, 1);
            while farro_omp_next_chunk(&mut range) != 0 {
                farro_omp_ordered();
                assert_eq!(i64::from(marks.add(which)), range[0]);
            }
        }
    });
    assert!(marks.are_all(2, 4));
}

fn tasks() {
    let marks: &Marks = Box::leak(Box::default());
    let mark = move |at| move || _ = marks.add(at);
    parallel(&|| {
        match marks.add(15) {
            0 => {
                task(&[[8, 1]], mark(0));
                task(&[[8, 0]], move || assert_eq!((marks.get(0), marks.add(1)), (1, 0)));
                task(&[[8, 1]], move || assert_eq!((marks.get(1), marks.add(2)), (1, 0)));
                farro_omp_wait_for_children();
                assert!(marks.are_all(3, 1));
            }
            1 => {
                farro_omp_begin_group();
                task(&[], move || task(&[], mark(3)));
                farro_omp_end_group();
                assert_eq!(marks.get(3), 1);
            }
            _ => task(&[], move || task(&[], mark(4))),
        }
        farro_omp_barrier();
        assert!(marks.are_all(5, 1));
        task(&[], mark(5));
    });
    assert_eq!(marks.get(5), THREADS);
}

fn cancellation() {
    let marks: &Marks = Box::leak(Box::default());
    parallel(&|| {
        let mut range = [0; 2];
        farro_omp_share(5, DYNAMIC, 1, 0);
        while farro_omp_next_chunk(&mut range) != 0 && farro_omp_cancel(CANCEL_SHARE, (range[0] == 1).into()) == 0 {}
        farro_omp_barrier();
        farro_omp_share(4, DYNAMIC, 1, 0);
        while farro_omp_next_chunk(&mut range) != 0 {
            assert_eq!(farro_omp_cancel(CANCEL_SHARE, 0), 0);
            marks.add(range[0]);
        }
        task(&[], move || _ = marks.add(14));
        if farro_omp_cancel(CANCEL_PARALLEL, (marks.add(15) == 1).into()) == 0 {
            farro_omp_barrier();
            assert_eq!(farro_omp_cancel(CANCEL_PARALLEL, 0), 1);
        }
    });
    assert!(marks.are_all(4, 1));
}
