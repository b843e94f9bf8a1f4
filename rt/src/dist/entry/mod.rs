//! The entry points of `farro_abi::dist`. Each trusts its arguments to be as that module describes them.

mod io;
mod local;
mod mapping;

pub use local::subject;

use super::block::Block;
use super::forecast::{Activity, Forecast};
use super::job::Job;
use super::network::Network;
use super::plan::Plan;
use super::stream::Items;
use super::{Costs, JOB, agreement, with_job};
use crate::program::fail;
use farro_abi::dist::{ANY_RANK, EVERY_RANK, Machine, Nest, READS, Subscript, Touch};
use farro_abi::ieee::{FIELD, FLAGS_AT};
use farro_abi::implements;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::time::Duration;

/// How long a rank that has failed waits for the leader to end the job.
const HEAD_START: Duration = Duration::from_secs(2);

static RANKS: AtomicI32 = AtomicI32::new(1);
/// Set if the program can see which rank holds what.
static SEES_MAPPINGS: AtomicBool = AtomicBool::new(false);
/// Set once the leader has parted from the others.
static IS_ALONE: AtomicBool = AtomicBool::new(false);
/// The lowest of any rank.
static VECTOR_LEVEL: AtomicI32 = AtomicI32::new(i32::MAX);

unsafe extern "C" {
    safe fn farro_float_state() -> i64;
    pub safe fn farro_team_size() -> i64;
    safe fn farro_vector_level() -> i32;
}
implements!(ieee::float_state, farro_float_state);
implements!(threads::team_size, farro_team_size);
implements!(threads::vector_level, farro_vector_level);

/// Lets the others go when code that only the leader runs ends the program.
extern "C" fn at_exit() {
    let awaited = |job: &mut Job| job.awaits_leader();
    if let Some(job) = JOB.with(|job| job.try_borrow_mut().ok()?.take_if(awaited)) {
        job.network.broadcast(0, &mut [1]);
    }
}

implements!(dist::dist_start, farro_dist_start);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_dist_start(machine: *const Machine, sees_mappings: i64) -> i32 {
    let (network, forecast) = (Network::join(), Forecast::requested().unwrap_or_else(|message| fail(message)));
    if forecast.is_some() && (network.ranks > 1 || sees_mappings != 0) {
        fail("a prediction needs one process, and a program with no local procedures or mapping inquiries");
    }
    if network.ranks == 1 && sees_mappings == 0 && forecast.is_none() {
        return 0;
    }
    if network.rank != 0 {
        crate::program::interrupt::die_late();
    }
    SEES_MAPPINGS.store(sees_mappings != 0, Ordering::Relaxed);
    VECTOR_LEVEL.store(network.gather(&[farro_vector_level()]).into_iter().fold(i32::MAX, i32::min), Ordering::Relaxed);
    let is_alike = agreement::computes_alike(&network);
    let speeds =
        forecast.as_ref().map_or_else(|| agreement::speeds(&network, farro_team_size()), |it| Ok(vec![1.0; it.ranks]));
    // SAFETY: see the top of the file.
    let costs = Costs { machine: unsafe { *machine }, speeds: speeds.clone().unwrap_or_default() };
    let job = Job::new(network, costs, forecast);
    RANKS.store(job.ranks as i32, Ordering::Relaxed);
    JOB.with(|slot| slot.replace(Some(job)));
    if !is_alike || speeds.is_err() {
        farro_dist_finish();
        speeds.unwrap_or_else(|message| fail(message));
        eprintln!("warning: the ranks' math libraries round differently, so only the first rank runs the program");
        return 0;
    }
    io::agree_on_seed();
    // SAFETY: the handler is a plain function.
    unsafe { libc::atexit(at_exit) };
    1
}

implements!(dist::dist_finish, farro_dist_finish);
#[unsafe(no_mangle)]
extern "C" fn farro_dist_finish() {
    if let Some(Job { network, forecast, costs, .. }) = JOB.with(|job| job.take()) {
        let is_leader = network.rank == 0;
        drop(network);
        if let Some(forecast) = forecast {
            crate::io::flush_all();
            eprintln!("{}", forecast.into_inner().report(&costs));
        }
        if !is_leader {
            std::process::exit(0);
        }
    }
    IS_ALONE.store(true, Ordering::Relaxed);
}

implements!(dist::dist_falter, farro_dist_falter);
#[unsafe(no_mangle)]
extern "C" fn farro_dist_falter() {
    if with_job(|job| !job.is_leader()) {
        std::thread::sleep(HEAD_START);
    }
}

implements!(dist::dist_is_in_step, farro_dist_is_in_step);
#[unsafe(no_mangle)]
extern "C" fn farro_dist_is_in_step() -> i32 {
    JOB.with(|job| job.borrow().is_some()).into()
}

implements!(dist::dist_vector_level, farro_dist_vector_level);
#[unsafe(no_mangle)]
extern "C" fn farro_dist_vector_level() -> i32 {
    farro_vector_level().min(VECTOR_LEVEL.load(Ordering::Relaxed))
}

implements!(dist::dist_is_leader, farro_dist_is_leader);
#[unsafe(no_mangle)]
extern "C" fn farro_dist_is_leader() -> i32 {
    with_job(|job| job.is_leader()).into()
}

implements!(dist::dist_enrol, farro_dist_enrol);
#[unsafe(no_mangle)]
extern "C" fn farro_dist_enrol(start: *const u8, bytes: i64, class: i64, turn: i64) {
    if !start.is_null() && bytes > 0 {
        with_job(|job| job.blocks.enrol(start as i64, Block::new(bytes, class, turn), job.rank));
    }
}

implements!(dist::dist_forget, farro_dist_forget);
#[unsafe(no_mangle)]
extern "C" fn farro_dist_forget(start: *const u8) {
    with_job(|job| job.blocks.forget(start as i64));
}

implements!(dist::dist_room, farro_dist_room);
#[unsafe(no_mangle)]
extern "C" fn farro_dist_room(address: *const u8) -> i64 {
    with_job(|job| job.blocks.find(address as i64).map_or(0, |block| block.address() + block.bytes - address as i64))
}

implements!(dist::dist_gather, farro_dist_gather);
#[unsafe(no_mangle)]
extern "C" fn farro_dist_gather(class: i64) {
    with_job(|job| job.gather_class(class));
}

implements!(dist::dist_fetch, farro_dist_fetch);
#[unsafe(no_mangle)]
extern "C" fn farro_dist_fetch(address: *const u8, bytes: i64, count: i64, stride: i64) {
    if with_job(|job| job.is_any_scattered([address as i64].into_iter())) {
        Items { address: address as i64, bytes, count, stride }.begin(EVERY_RANK, READS);
    }
}

implements!(dist::dist_fetch_value, farro_dist_fetch_value);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_dist_fetch_value(cell: *mut u8, address: *const u8, bytes: i64) {
    let moves = match with_job(|job| job.is_any_scattered([address as i64].into_iter())) {
        true => Items { address: address as i64, bytes, count: 1, stride: 0 }.moves_into(cell as i64),
        false => Vec::new(),
    };
    // SAFETY: see the top of the file.
    unsafe { super::deferral::copy(cell, address, bytes) };
    with_job(|job| job.exchange(moves, Some(Default::default())));
}

implements!(dist::dist_lend_queue, farro_dist_lend_queue);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_dist_lend_queue(queue: *mut u8) {
    // SAFETY: see the top of the file.
    unsafe { super::deferral::lend(queue) }
}

implements!(dist::dist_begin, farro_dist_begin);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_dist_begin(nest: *const Nest, words: i64) {
    // SAFETY: see the top of the file.
    let (nest, words, mut next) =
        unsafe { (&*nest, std::slice::from_raw_parts(nest.cast(), words as usize), nest.add(1).cast::<Touch>()) };
    // SAFETY: see the top of the file.
    let touch = |_| unsafe {
        let (touch, subscripts) = (&*next, next.add(1).cast::<Subscript>());
        next = subscripts.add(touch.subscripts as usize).cast();
        (touch, std::slice::from_raw_parts(subscripts, touch.subscripts as usize))
    };
    with_job(|job| {
        job.foresee(|forecast| forecast.turn_to(Activity::Planning));
        let touches: Vec<_> = (0..nest.touches).map(touch).collect();
        let is_small = nest.runners == EVERY_RANK
            || nest.runners == ANY_RANK && (nest.work < job.costs.machine.least_work || job.memo.is_futile(nest));
        let plan = match nest.runners {
            _ if is_small && !job.is_any_scattered(touches.iter().map(|(touch, _)| touch.anchor)) => {
                (Plan::unshared(nest).into(), false)
            }
            EVERY_RANK | ANY_RANK => job.remembered_plan(nest, &touches, words),
            _ => (job.plan(nest, &touches).into(), true),
        };
        job.begin(nest, plan);
    });
}

implements!(dist::dist_next, farro_dist_next);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_dist_next(piece: *mut i64) -> i32 {
    let found = with_job(|job| job.next_piece().map(|runs| runs.map(|run| [run.start, run.end - run.start])));
    // SAFETY: see the top of the file.
    found.map(|found| unsafe { piece.cast::<[[i64; 2]; _]>().write(found) }).is_some().into()
}

implements!(dist::dist_marks_needed, farro_dist_marks_needed);
#[unsafe(no_mangle)]
extern "C" fn farro_dist_marks_needed(site: i64, anchor: *const u8, token: i64) -> i64 {
    with_job(|job| job.marks_needed(site, anchor as i64, token)).unwrap_or(-1)
}

implements!(dist::dist_note_marks, farro_dist_note_marks);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_dist_note_marks(site: i64, anchor: *const u8, marks: *const u8) -> i64 {
    // SAFETY: see the top of the file.
    with_job(|job| job.note_marks(site, anchor as i64, unsafe { &*marks.cast() }))
}

implements!(dist::dist_fetch_marked, farro_dist_fetch_marked);
#[unsafe(no_mangle)]
extern "C" fn farro_dist_fetch_marked(site: i64, anchor: *const u8) {
    with_job(|job| job.fetch_marked(site, anchor as i64));
}

implements!(dist::dist_end, farro_dist_end);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_dist_end(results: *mut u8) -> i64 {
    let mut has_exited = [0];
    with_job(|job| job.awaits_leader().then(|| job.network.broadcast(0, &mut has_exited)));
    if has_exited != [0] {
        farro_dist_finish();
    }
    with_job(|job| match job.result_bytes() * job.ranks {
        0 => job.end(&mut []),
        // SAFETY: see the top of the file.
        bytes => job.end(unsafe { std::slice::from_raw_parts_mut(results, bytes) }),
    }) as i64
}

implements!(dist::dist_float_state, farro_dist_float_state);
#[unsafe(no_mangle)]
extern "C" fn farro_dist_float_state() -> i64 {
    crate::threads::stages::flush_all();
    let own = farro_float_state();
    with_job(|job| job.network.gather(&[own])).into_iter().fold(own, |all, state| all | state & FIELD << FLAGS_AT)
}

implements!(dist::dist_from_leader, farro_dist_from_leader);
#[unsafe(no_mangle)]
extern "C" fn farro_dist_from_leader(value: i32) -> i32 {
    let mut bytes = value.to_ne_bytes();
    with_job(|job| job.network.broadcast(0, &mut bytes));
    i32::from_ne_bytes(bytes)
}
