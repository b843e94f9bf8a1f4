//! The entry points of `farro_abi::dist` and `farro_abi::mapping`. Each trusts its arguments to be as those describe.

use super::block::Block;
use super::hpf::{Axis, Bounds, Layout, Shape};
use super::job::Job;
use super::network::Network;
use super::plan::Plan;
use super::stream::Items;
use super::{Costs, JOB, agreement, with_job};
use crate::program::{Place, fail, fail_at};
use farro_abi::dist::{ANY_RANK, EVERY_RANK, Nest, READS, Subscript, Touch};
use farro_abi::implements;
use farro_abi::intrinsics::SEED_SIZE;
use farro_abi::io::{Category, Editing, Verb};
use farro_abi::mapping::Format;
use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

/// How long a rank that has failed waits for the leader to end the job.
const HEAD_START: Duration = Duration::from_secs(2);

static RANKS: AtomicI32 = AtomicI32::new(1);
/// The lowest of any rank.
static VECTOR_LEVEL: AtomicI32 = AtomicI32::new(i32::MAX);

unsafe extern "C" {
    fn farro_io_begin(
        verb: Verb,
        editing: Editing,
        flags: i32,
        unit: i64,
        text: *const u8,
        length: i64,
        place: *const u8,
    ) -> *mut u8;
    fn farro_io_write(
        statement: *mut u8,
        category: Category,
        data: *const u8,
        bytes: i64,
        count: i64,
        stride: i64,
    ) -> i32;
    fn farro_io_read(statement: *mut u8, category: Category, data: *mut u8, bytes: i64, count: i64, stride: i64)
    -> i32;
    fn farro_io_internal(statement: *mut u8, category: Category, data: *mut u8, bytes: i64, count: i64, stride: i64);
    fn farro_io_end(statement: *mut u8, internal: *mut u8) -> i32;
    fn farro_random_fill(to: *mut u8, count: i64, kind: i32);
    fn farro_random_get(seed: *mut u8, kind: i32);
    fn farro_random_put(seed: *const u8, kind: i32);
    safe fn farro_random_init(repeatable: i32);
    safe fn farro_team_size() -> i64;
    safe fn farro_vector_level() -> i32;
}
implements!(io::io_begin, farro_io_begin);
implements!(io::io_write, farro_io_write);
implements!(io::io_read, farro_io_read);
implements!(io::io_internal, farro_io_internal);
implements!(io::io_end, farro_io_end);
implements!(intrinsics::random_fill, farro_random_fill);
implements!(intrinsics::random_get, farro_random_get);
implements!(intrinsics::random_put, farro_random_put);
implements!(intrinsics::random_init, farro_random_init);
implements!(threads::team_size, farro_team_size);
implements!(threads::vector_level, farro_vector_level);

fn agree_on_seed() {
    let mut seed = [0u8; SEED_SIZE as usize * 4];
    // SAFETY: the seed has the size that both take.
    unsafe {
        farro_random_get(seed.as_mut_ptr(), 4);
        with_job(|job| job.network.broadcast(0, &mut seed));
        farro_random_put(seed.as_ptr(), 4);
    }
}

/// Lets the others go when code that only the leader runs ends the program.
extern "C" fn at_exit() {
    let awaited = |job: &mut Job| job.awaits_leader();
    if let Some(job) = JOB.with(|job| job.try_borrow_mut().ok()?.take_if(awaited)) {
        job.network.broadcast(0, &mut [1]);
    }
}

implements!(dist::dist_start, farro_dist_start);
#[unsafe(no_mangle)]
extern "C" fn farro_dist_start(message: i64, kilobyte: i64, least_work: i64) -> i32 {
    let Some(network) = Network::join().filter(|network| network.ranks > 1) else { return 1 };
    RANKS.store(network.ranks as i32, Ordering::Relaxed);
    VECTOR_LEVEL.store(network.gather(&[farro_vector_level()]).into_iter().fold(i32::MAX, i32::min), Ordering::Relaxed);
    let (is_alike, speeds) = (agreement::computes_alike(&network), agreement::speeds(&network, farro_team_size()));
    let costs = Costs { message, kilobyte, least_work, speeds: speeds.clone().unwrap_or_default() };
    JOB.with(|job| job.replace(Some(Job::new(network, costs))));
    if !is_alike || speeds.is_err() {
        farro_dist_finish();
        speeds.unwrap_or_else(|message| fail(message));
        eprintln!("warning: the ranks' math libraries round differently, so only the first rank runs the program");
        return 1;
    }
    agree_on_seed();
    // SAFETY: the handler is a plain function.
    unsafe { libc::atexit(at_exit) };
    farro_rank_count()
}

implements!(dist::dist_finish, farro_dist_finish);
#[unsafe(no_mangle)]
extern "C" fn farro_dist_finish() {
    if JOB.with(|job| job.take()).is_some_and(|job| job.rank != 0) {
        std::process::exit(0);
    }
}

implements!(dist::dist_falter, farro_dist_falter);
#[unsafe(no_mangle)]
extern "C" fn farro_dist_falter() {
    if with_job(|job| job.rank != 0) {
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
    with_job(|job| job.rank == 0).into()
}

implements!(dist::dist_enrol, farro_dist_enrol);
#[unsafe(no_mangle)]
extern "C" fn farro_dist_enrol(start: *const u8, bytes: i64, class: i64, turn: i64) {
    if !start.is_null() && bytes > 0 {
        with_job(|job| job.blocks.enrol(Block { address: start as i64, bytes, class, turn, ..Block::default() }));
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
    with_job(|job| job.blocks.find(address as i64).map_or(0, |block| block.address + block.bytes - address as i64))
}

implements!(dist::dist_gather, farro_dist_gather);
#[unsafe(no_mangle)]
extern "C" fn farro_dist_gather(class: i64) {
    with_job(|job| job.gather_class(class));
}

implements!(dist::dist_fetch, farro_dist_fetch);
#[unsafe(no_mangle)]
extern "C" fn farro_dist_fetch(address: *const u8, bytes: i64) {
    if with_job(|job| job.is_any_scattered([address as i64].into_iter())) {
        Items { address: address as i64, bytes, count: 1, stride: 0 }.begin(EVERY_RANK, READS);
    }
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
        let touches: Vec<_> = (0..nest.touches).map(touch).collect();
        let is_small = nest.runners == EVERY_RANK || nest.runners == ANY_RANK && nest.work < job.costs.least_work;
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

implements!(dist::dist_from_leader, farro_dist_from_leader);
#[unsafe(no_mangle)]
extern "C" fn farro_dist_from_leader(value: i32) -> i32 {
    let mut bytes = value.to_ne_bytes();
    with_job(|job| job.network.broadcast(0, &mut bytes));
    i32::from_ne_bytes(bytes)
}

implements!(dist::dist_io_begin, farro_dist_io_begin);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_dist_io_begin(
    verb: Verb,
    editing: Editing,
    flags: i32,
    unit: i64,
    text: *const u8,
    length: i64,
    place: *const u8,
) -> *mut u8 {
    with_job(|job| job.statements.push((verb, None)));
    match farro_dist_is_leader() {
        0 => std::ptr::null_mut(),
        // SAFETY: see the top of the file.
        _ => unsafe { farro_io_begin(verb, editing, flags, unit, text, length, place) },
    }
}

implements!(dist::dist_io_write, farro_dist_io_write);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_dist_io_write(
    statement: *mut u8,
    category: Category,
    data: *const u8,
    bytes: i64,
    count: i64,
    stride: i64,
) -> i32 {
    // SAFETY: these are some of the items that the caller gave.
    let write =
        |part: Items| unsafe { farro_io_write(statement, category, part.address as _, bytes, part.count, stride) };
    Items { address: data as i64, bytes, count, stride }.stream(false, write)
}

implements!(dist::dist_io_read, farro_dist_io_read);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_dist_io_read(
    statement: *mut u8,
    category: Category,
    data: *mut u8,
    bytes: i64,
    count: i64,
    stride: i64,
) -> i32 {
    // SAFETY: these are some of the items that the caller gave.
    let read =
        |part: Items| unsafe { farro_io_read(statement, category, part.address as _, bytes, part.count, stride) };
    Items { address: data as i64, bytes, count, stride }.stream(true, read)
}

implements!(dist::dist_io_internal, farro_dist_io_internal);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_dist_io_internal(
    statement: *mut u8,
    category: Category,
    data: *mut u8,
    bytes: i64,
    count: i64,
    stride: i64,
) {
    with_job(|job| {
        if let Some((Verb::Write, unit)) = job.statements.last_mut() {
            *unit = Some(Items { address: data as i64, bytes, count, stride });
        }
    });
    if farro_dist_is_leader() != 0 {
        // SAFETY: see the top of the file.
        unsafe { farro_io_internal(statement, category, data, bytes, count, stride) }
    }
}

implements!(dist::dist_io_end, farro_dist_io_end);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_dist_io_end(statement: *mut u8, internal: *mut u8) -> i32 {
    // SAFETY: see the top of the file.
    let end = || unsafe { farro_io_end(statement, internal) };
    match with_job(|job| job.statements.pop()?.1) {
        Some(unit) => unit.lead(true, end),
        None if farro_dist_is_leader() != 0 => end(),
        None => 0,
    }
}

implements!(dist::dist_random_fill, farro_dist_random_fill);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_dist_random_fill(to: *mut u8, count: i64, kind: i32) {
    let bytes = (kind as u64).next_power_of_two() as i64;
    // SAFETY: these are some of the reals that the caller gave.
    let fill = |part: Items| unsafe { farro_random_fill(part.address as _, part.count, kind) };
    Items { address: to as i64, bytes, count, stride: bytes }.fill_everywhere(fill);
}

implements!(dist::dist_random_init, farro_dist_random_init);
#[unsafe(no_mangle)]
extern "C" fn farro_dist_random_init(repeatable: i32) {
    farro_random_init(repeatable);
    agree_on_seed();
}

implements!(mapping::rank_count, farro_rank_count);
#[unsafe(no_mangle)]
extern "C" fn farro_rank_count() -> i32 {
    RANKS.load(Ordering::Relaxed)
}

implements!(mapping::check_processors, farro_check_processors);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_check_processors(place: *const u8, name: *const u8, processors: i64) {
    let ranks = farro_rank_count();
    if processors != i64::from(ranks) {
        farro_dist_finish();
        // SAFETY: see the top of the file.
        let (place, name) = unsafe { (Place::new(place), std::ffi::CStr::from_ptr(name.cast()).to_string_lossy()) };
        fail_at(place, format_args!("PROCESSORS '{name}' has {processors} processors, but the job has {ranks} ranks"));
    }
}

implements!(mapping::map_array, farro_map_array);
#[unsafe(no_mangle)]
extern "C" fn farro_map_array(start: *const u8, element_bytes: i64, is_dummy: i32) {
    let shape = Shape { start: start as i64, element_bytes, is_dummy: is_dummy != 0, dims: Vec::new() };
    with_job(|job| job.mappings.shape = shape);
}

implements!(mapping::map_dimension, farro_map_dimension);
#[unsafe(no_mangle)]
extern "C" fn farro_map_dimension(lower: i64, extent: i64, stride: i64) {
    with_job(|job| job.mappings.shape.dims.push(Bounds { lower, extent, stride }));
}

implements!(mapping::map_format, farro_map_format);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_map_format(format: Format, size: i64, processors: i64, table: *const u8, table_kind: i32) {
    let bytes = if matches!(format, Format::GenBlock | Format::Indirect) { size * i64::from(table_kind) } else { 0 };
    // SAFETY: see the top of the file.
    let entries = unsafe { crate::program::text_at(table, bytes) }.chunks(table_kind.max(1) as usize);
    let table =
        entries.map(|entry| entry.iter().take(8).rfold(0, |value, &byte| value << 8 | i64::from(byte))).collect();
    with_job(|job| job.mappings.layouts.push(Layout { format, size, processors, table }));
}

implements!(mapping::map_distribute, farro_map_distribute);
#[unsafe(no_mangle)]
extern "C" fn farro_map_distribute() {
    with_job(Job::distribute);
}

implements!(mapping::map_axis, farro_map_axis);
#[unsafe(no_mangle)]
extern "C" fn farro_map_axis(dimension: i64, scale: i64, offset: i64) {
    with_job(|job| job.mappings.axes.push(Axis { dimension, scale, offset }));
}

implements!(mapping::map_align, farro_map_align);
#[unsafe(no_mangle)]
extern "C" fn farro_map_align(target: *const u8) {
    with_job(|job| job.align(target as i64));
}

implements!(mapping::map_leave, farro_map_leave);
#[unsafe(no_mangle)]
extern "C" fn farro_map_leave(start: *const u8) {
    with_job(|job| job.leave(start as i64));
}
