//! Stand-ins for the entry points of input, output and random numbers. Each trusts its arguments as those do.

use super::farro_dist_is_leader;
use crate::dist::stream::Items;
use crate::dist::with_job;
use farro_abi::implements;
use farro_abi::intrinsics::SEED_SIZE;
use farro_abi::io::{Category, Editing, Verb};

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

pub fn agree_on_seed() {
    let mut seed = [0u8; SEED_SIZE as usize * 4];
    // SAFETY: the seed has the size that both take.
    unsafe {
        farro_random_get(seed.as_mut_ptr(), 4);
        with_job(|job| job.network.broadcast(0, &mut seed));
        farro_random_put(seed.as_ptr(), 4);
    }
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
