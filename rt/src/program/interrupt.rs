//! On a request to end, from a terminal, a batch system or a closed pipe: writes out the files' whole records, and dies of that signal.
//!
//! The handler may have cut into anything, so it allocates nothing and waits for no lock. A unit that is in mid-statement
//! is written when that statement ends, unless that takes over a second.

use std::ffi::c_int;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};

const PATIENCE_SECONDS: u32 = 1;

const SIGNALS: [(c_int, &str); 5] = [
    (libc::SIGINT, "\nProgram received signal SIGINT: interrupt.\n"),
    (libc::SIGTERM, "\nProgram received signal SIGTERM: request to end.\n"),
    (libc::SIGHUP, "\nProgram received signal SIGHUP: the terminal has closed.\n"),
    (libc::SIGXCPU, "\nProgram received signal SIGXCPU: processor time limit exceeded.\n"),
    // A reader that has seen enough, such as `head`, needs no message.
    (libc::SIGPIPE, ""),
];

/// The signal that has come, or 0.
static PENDING: AtomicI32 = AtomicI32::new(0);

/// Leaves alone a signal that is ignored, as under `nohup`, or that a library handles.
pub fn install() {
    for (signal, _) in SIGNALS {
        // SAFETY: the structure is plain data, and the handler takes the signal's number.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            if libc::sigaction(signal, null_mut(), &mut action) == 0 && action.sa_sigaction == libc::SIG_DFL {
                libc::signal(signal, handle as *const () as usize);
            }
        }
    }
}

extern "C" fn handle(signal: c_int) {
    // `timeout` and `mpirun` can deliver one request twice.
    if PENDING.compare_exchange(0, signal, SeqCst, SeqCst).is_ok() {
        // SAFETY: both are safe in a handler, and `die` takes the signal's number.
        unsafe {
            libc::signal(libc::SIGALRM, die as *const () as usize);
            libc::alarm(PATIENCE_SECONDS);
        }
        // The statement that met a closed pipe has nothing to wait for.
        if crate::io::flush_idle() || signal == libc::SIGPIPE {
            die(0);
        }
    }
}

/// For the end of each statement that has used a unit.
#[inline]
pub fn end_if_asked() {
    if PENDING.load(SeqCst) != 0 && crate::io::flush_idle() {
        die(0);
    }
}

static LINGER_MILLISECONDS: AtomicI32 = AtomicI32::new(0);

/// Leaves another process time to flush its files, since a launcher may kill the rest as soon as one has ended.
#[cfg(feature = "mpi")]
pub fn die_late() {
    LINGER_MILLISECONDS.store(300, SeqCst);
}

#[cold]
extern "C" fn die(_: c_int) {
    static IS_REPORTED: AtomicBool = AtomicBool::new(false);
    let signal = PENDING.load(SeqCst);
    let message = SIGNALS.iter().find(|(number, _)| *number == signal).map_or("", |(_, text)| text);
    // SAFETY: all are safe in a handler. The signal is blocked in its own handler, and is delivered when that returns.
    unsafe {
        if !IS_REPORTED.swap(true, SeqCst) {
            libc::write(libc::STDERR_FILENO, message.as_ptr().cast(), message.len());
        }
        libc::poll(null_mut(), 0, LINGER_MILLISECONDS.load(SeqCst));
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}
