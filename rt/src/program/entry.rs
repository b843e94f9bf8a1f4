//! The entry points of `farro_abi::program`. Each trusts its arguments to be as that module describes them.

use std::borrow::Cow;
use std::ffi::CStr;
use std::sync::atomic::{AtomicPtr, Ordering};

use farro_abi::implements;
use farro_abi::io::INPUT_UNIT;
use farro_abi::program::{SETTING_TRAPS, STOP_ERROR, STOP_QUIET};

use super::{Place, crash, exit, fail_at, report, report_error, text_at, traps};

/// # Safety
/// `text` must end in a zero byte.
unsafe fn terminated<'a>(text: *const u8) -> Cow<'a, str> {
    // SAFETY: passed on from the caller.
    unsafe { CStr::from_ptr(text.cast()) }.to_string_lossy()
}

implements!(program::program_start, farro_program_start);
#[unsafe(no_mangle)]
extern "C" fn farro_program_start(_argc: i32, _argv: *const *const u8) {
    crash::install();
    super::interrupt::install();
    crate::memory::prepare_statics();
    // SAFETY: any size is allowed.
    RESERVE.store(unsafe { libc::malloc(RESERVE_BYTES) }, Ordering::Relaxed);
}

/// Set aside for the output of a program that has used up its memory.
static RESERVE: AtomicPtr<libc::c_void> = AtomicPtr::new(std::ptr::null_mut());
const RESERVE_BYTES: usize = 32 << 10;

#[cold]
pub fn free_reserve() {
    // SAFETY: the block is null or came from `malloc`, and only one caller gets it.
    unsafe { libc::free(RESERVE.swap(std::ptr::null_mut(), Ordering::Relaxed)) }
}

implements!(program::program_setting, farro_program_setting);
#[unsafe(no_mangle)]
extern "C" fn farro_program_setting(setting: i32, value: i64) {
    if setting == SETTING_TRAPS { traps::enable(value) } else { crate::io::configure(setting, value) }
}

implements!(program::program_end, farro_program_end);
#[unsafe(no_mangle)]
extern "C" fn farro_program_end() {
    exit(0)
}

fn stop(code: Option<&[u8]>, how: i32, status: i32) -> ! {
    let error = how & STOP_ERROR != 0;
    if how & STOP_QUIET == 0 && (error || code.is_some()) {
        report(&[if error { "ERROR STOP " } else { "STOP " }.as_bytes(), code.unwrap_or_default(), b"\n"].concat());
    }
    exit(status)
}

implements!(program::stop_code, farro_stop_code);
#[unsafe(no_mangle)]
extern "C" fn farro_stop_code(code: i64, how: i32) {
    stop(Some(code.to_string().as_bytes()), how, code as i32)
}

implements!(program::stop_text, farro_stop_text);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_stop_text(text: *const u8, length: i64, how: i32) {
    // SAFETY: see the top of the file.
    let code = (!text.is_null()).then(|| unsafe { text_at(text, length) });
    stop(code, how, (how & STOP_ERROR != 0).into())
}

fn pause(code: &[u8]) {
    report(&[b"PAUSE ", code, b"\nTo resume execution, type go.  Other input will terminate the job.\n"].concat());
    let answer: Vec<u8> =
        std::iter::from_fn(|| crate::io::get_byte(INPUT_UNIT)).take_while(|&byte| byte != b'\n').collect();
    if answer.trim_ascii() != b"go" {
        exit(0);
    }
    report(b"RESUMED\n");
}

implements!(program::pause_code, farro_pause_code);
#[unsafe(no_mangle)]
extern "C" fn farro_pause_code(code: i64) {
    pause(code.to_string().as_bytes());
}

implements!(program::pause_text, farro_pause_text);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_pause_text(text: *const u8, length: i64) {
    // SAFETY: see the top of the file.
    pause(if text.is_null() { &[] } else { unsafe { text_at(text, length) } });
}

implements!(program::runtime_error, farro_runtime_error);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_runtime_error(place: *const u8, message: *const u8) {
    // SAFETY: see the top of the file.
    unsafe { fail_at(Place::new(place), terminated(message)) }
}

implements!(program::runtime_error_with, farro_runtime_error_with);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_runtime_error_with(
    place: *const u8,
    message: *const u8,
    first: i64,
    second: i64,
    third: i64,
) {
    // SAFETY: see the top of the file.
    let (place, message) = unsafe { (Place::new(place), terminated(message).into_owned()) };
    fail_at(
        place,
        [first, second, third].iter().fold(message, |text, value| text.replacen("{}", &value.to_string(), 1)),
    )
}

implements!(program::bounds_error, farro_bounds_error);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_bounds_error(
    place: *const u8,
    name: *const u8,
    dimension: i32,
    index: i64,
    lower: i64,
    upper: i64,
) {
    // SAFETY: see the top of the file.
    let (place, name) = unsafe { (Place::new(place), terminated(name)) };
    let upper = if upper == i64::MAX { "*".to_owned() } else { upper.to_string() };
    let what = match dimension {
        0 => format!("Substring index {index} of '{name}'"),
        _ => format!("Index {index} of dimension {dimension} of array '{name}'"),
    };
    fail_at(place, format_args!("{what} is outside its bounds {lower}:{upper}"))
}

implements!(program::allocation_error, farro_allocation_error);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_allocation_error(place: *const u8, name: *const u8, bytes: i64) {
    // SAFETY: see the top of the file.
    let (place, name) = unsafe { (Place::new(place), (!name.is_null()).then(|| terminated(name))) };
    let purpose = name.map_or(String::new(), |name| format!(" for '{name}'"));
    report_error(place, format_args!("Cannot allocate {bytes} bytes of memory{purpose}"));
    exit(1)
}
