//! Starts and ends the program. Every way out flushes the files first.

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
    crate::io::flush_all();
    let _ = writeln!(std::io::stderr(), "{place}Fortran runtime error: {message}");
    exit(ERROR_STATUS)
}

/// Flushes the files and exits.
pub fn exit(status: i32) -> ! {
    crate::io::flush_all();
    std::process::exit(status)
}

/// A `file:line` in the Fortran source. It displays as a prefix for a message.
#[derive(Clone, Copy)]
pub struct Place(*const u8);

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
