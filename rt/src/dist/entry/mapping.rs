//! The entry points of `farro_abi::mapping`. Each trusts its arguments to be as that module describes them.

use super::{IS_ALONE, RANKS, SEES_MAPPINGS, farro_dist_finish};
use crate::dist::hpf::Shape;
use crate::dist::job::Job;
use crate::dist::with_job;
use crate::hpf::spread::{Axis, Bounds, Layout};
use crate::program::{Place, fail_at};
use farro_abi::implements;
use farro_abi::mapping::Format;
use std::sync::atomic::Ordering;

implements!(mapping::rank_count, farro_rank_count);
#[unsafe(no_mangle)]
extern "C" fn farro_rank_count() -> i32 {
    let holds_all = IS_ALONE.load(Ordering::Relaxed) && SEES_MAPPINGS.load(Ordering::Relaxed);
    if holds_all { 1 } else { RANKS.load(Ordering::Relaxed) }
}

implements!(mapping::check_processors, farro_check_processors);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_check_processors(place: *const u8, name: *const u8, processors: i64) {
    let ranks = RANKS.load(Ordering::Relaxed);
    if processors != ranks.into() && processors != farro_rank_count().into() {
        farro_dist_finish();
        // SAFETY: see the top of the file.
        let (place, name) = unsafe { (Place::new(place), std::ffi::CStr::from_ptr(name.cast()).to_string_lossy()) };
        fail_at(place, format_args!("PROCESSORS '{name}' has {processors} processors, but the job has {ranks} ranks"));
    }
}

implements!(mapping::map_array, farro_map_array);
#[unsafe(no_mangle)]
extern "C" fn farro_map_array(start: *const u8, element_bytes: i64, is_dummy: i32, is_dynamic: i32) {
    let (is_dummy, is_dynamic) = (is_dummy != 0, is_dynamic != 0);
    let shape = Shape { start: start as i64, element_bytes, is_dummy, is_dynamic, dims: Vec::new() };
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
