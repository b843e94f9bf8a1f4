//! Keeps output to terminals, pipes and the standard streams prompt and in order.
//!
//! Someone may be waiting at the other end of anything but a regular file, so each statement's output goes there at
//! once. Only during a burst on standard output does a background thread pass it on in batches instead.

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::{Duration, Instant};

use farro_abi::io::OUTPUT_UNIT;

use super::error::Result;
use super::file::Unit;
use super::file::table::{Held, lock};

/// A burst is this many statements in one `PERIOD`, which is also the longest that its output waits.
const BURST_STATEMENTS: u32 = 256;
const PERIOD: Duration = Duration::from_millis(10);

/// Changed only while standard output is held.
static BATCHING: AtomicBool = AtomicBool::new(false);
static STATEMENTS: AtomicU32 = AtomicU32::new(0);

unsafe extern "C" {
    static stdout: *mut libc::FILE;
    fn __fpending(stream: *mut libc::FILE) -> libc::size_t;
}

pub fn before_transfer(unit: &mut Unit) {
    if unit.file.descriptor() == libc::STDOUT_FILENO {
        // SAFETY: C's standard output is a valid stream for the life of the process.
        unsafe {
            // C code has printed since the last Fortran statement did.
            if __fpending(stdout) > 0 {
                unit.file.flush_quietly();
                libc::fflush(stdout);
            }
        }
    } else if (unit.file.descriptor() == libc::STDERR_FILENO
        || BATCHING.load(Ordering::Relaxed) && !unit.file.is_regular())
        && let Some(output) = Held::without_waiting(OUTPUT_UNIT as i32).as_mut().and_then(|held| held.as_mut())
    {
        output.file.flush_quietly();
    }
}

pub fn after_write(unit: &mut Unit) -> Result {
    let waits = match unit.file.descriptor() {
        libc::STDERR_FILENO => false,
        libc::STDOUT_FILENO => unit.file.is_regular() || is_batching(),
        _ => unit.file.is_regular(),
    };
    if waits { Ok(()) } else { Ok(unit.file.flush()?) }
}

/// Counts a statement, and starts the background thread when a burst begins.
fn is_batching() -> bool {
    static LAST_CHECK: Mutex<Option<Instant>> = Mutex::new(None);
    let statements = STATEMENTS.load(Ordering::Relaxed).wrapping_add(1);
    STATEMENTS.store(statements, Ordering::Relaxed);
    if !BATCHING.load(Ordering::Relaxed)
        && statements.is_multiple_of(BURST_STATEMENTS)
        && lock(&LAST_CHECK).replace(Instant::now()).is_some_and(|last| last.elapsed() < PERIOD)
    {
        BATCHING.store(std::thread::Builder::new().spawn(pass_on_batches).is_ok(), Ordering::Relaxed);
    }
    BATCHING.load(Ordering::Relaxed)
}

/// Ends with the burst.
fn pass_on_batches() {
    let mut counted = STATEMENTS.load(Ordering::Relaxed);
    loop {
        std::thread::sleep(PERIOD);
        let mut output = Held::new(OUTPUT_UNIT as i32);
        output.iter_mut().for_each(|unit| unit.file.flush_quietly());
        let statements = STATEMENTS.load(Ordering::Relaxed);
        if statements.wrapping_sub(std::mem::replace(&mut counted, statements)) < BURST_STATEMENTS {
            return BATCHING.store(false, Ordering::Relaxed);
        }
    }
}
