//! Starts and ends the program. Every way out flushes the files first, and fails if that loses data.

pub(crate) mod crash;
mod entry;
pub(crate) mod interrupt;
pub(crate) mod traps;

pub(crate) use entry::free_reserve;
use std::ffi::CStr;
use std::fmt::Display;
use std::io::Write;

/// The exit status after a run-time error.
const ERROR_STATUS: i32 = 2;

/// Reports a run-time error and exits with status 2.
pub fn fail(message: impl Display) -> ! {
    fail_at(Place::UNKNOWN, message)
}

/// Reports a run-time error at a place in the source and exits with status 2.
pub fn fail_at(place: Place, message: impl Display) -> ! {
    report_error(place, message);
    exit(ERROR_STATUS)
}

fn report_error(place: Place, message: impl Display) {
    report(format!("{place}Fortran runtime error: {message}\n").as_bytes());
}

/// Writes to standard error, after all that the program has written.
fn report(message: &[u8]) {
    crate::io::flush_all();
    // There is nowhere left to report a failure.
    let _ = std::io::stderr().write_all(message);
}

/// Returns whether all output reached its file.
fn finish_files() -> bool {
    let losses = crate::io::finish();
    losses.iter().for_each(|message| report_error(Place::UNKNOWN, message));
    losses.is_empty()
}

/// Flushes the files and exits.
pub fn exit(status: i32) -> ! {
    std::process::exit(if finish_files() || status != 0 { status } else { ERROR_STATUS })
}

/// Arranges for the files to be flushed when C code ends the program.
pub(crate) fn finish_at_exit() {
    extern "C" fn handler() {
        if !finish_files() {
            // SAFETY: both are always safe to call. An exit handler has no other way to change the status.
            unsafe {
                libc::fflush(std::ptr::null_mut());
                libc::_exit(ERROR_STATUS);
            }
        }
    }
    // SAFETY: the handler is a plain function.
    unsafe { libc::atexit(handler) };
}

/// A Fortran string.
///
/// # Safety
/// Unless `length` is zero or less, `text` must point to that many bytes.
pub(crate) unsafe fn text_at<'a>(text: *const u8, length: i64) -> &'a [u8] {
    // SAFETY: passed on from the caller.
    if length <= 0 { &[] } else { unsafe { std::slice::from_raw_parts(text, length as usize) } }
}

/// A `file:line` in the Fortran source. It displays as a prefix for a message.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place(*const u8);

// SAFETY: it points to a constant.
unsafe impl Send for Place {}

impl Place {
    pub const UNKNOWN: Place = Place(std::ptr::null());

    /// # Safety
    /// `text` is null, or a constant that ends in a zero byte.
    pub unsafe fn new(text: *const u8) -> Place {
        Place(text)
    }
}

impl Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        if self.0.is_null() {
            return Ok(());
        }
        // SAFETY: `new` was promised a constant that ends in a zero byte.
        write!(f, "{}: ", unsafe { CStr::from_ptr(self.0.cast()) }.to_string_lossy())
    }
}
