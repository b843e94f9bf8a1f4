//! Keeps output to terminals, pipes and the standard streams prompt and in order.

use farro_abi::io::OUTPUT_UNIT;

use super::error::Result;
use super::file::Unit;
use super::file::table::Held;

unsafe extern "C" {
    static stdout: *mut libc::FILE;
    fn __fpending(stream: *mut libc::FILE) -> libc::size_t;
}

pub fn before_transfer(unit: &mut Unit) {
    if !unit.file.is_standard() {
        return;
    }
    if unit.file.descriptor() == libc::STDERR_FILENO {
        if let Some(output) = Held::without_waiting(OUTPUT_UNIT as i32).as_mut().and_then(|held| held.as_mut()) {
            output.file.flush_quietly();
        }
        return;
    }
    // SAFETY: C's standard output is a valid stream for the life of the process.
    if unit.file.descriptor() == libc::STDOUT_FILENO && unsafe { __fpending(stdout) } > 0 {
        // C code has printed since the last Fortran statement did.
        unit.file.flush_quietly();
        // SAFETY: as above.
        unsafe { libc::fflush(stdout) };
    }
}

/// Someone may be waiting at the other end of anything but a regular file.
pub fn after_write(unit: &mut Unit) -> Result {
    if !unit.file.is_regular() || unit.file.descriptor() == libc::STDERR_FILENO {
        unit.file.flush()?;
    }
    Ok(())
}
