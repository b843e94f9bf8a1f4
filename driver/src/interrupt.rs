//! Ends the compiler tidily on an interrupt, or when memory runs out: no temporary file stays behind.

use signal_hook::consts::{SIGABRT, SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use signal_hook::low_level;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

/// How long a thread that aborts waits for the watcher to end the process.
const TIDYING: Duration = Duration::from_secs(2);

static TEMPORARIES: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

fn temporaries() -> MutexGuard<'static, Vec<PathBuf>> {
    TEMPORARIES.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A file or folder that is removed if a signal ends the compiler before this is dropped.
pub struct Temporary(PathBuf);

impl Temporary {
    pub fn new(path: &Path) -> Temporary {
        temporaries().push(path.to_owned());
        Temporary(path.to_owned())
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        temporaries().retain(|path| *path != self.0);
    }
}

/// As under `nohup`, or in the background of a script.
fn is_ignored(signal: i32) -> bool {
    // SAFETY: the structure is plain data, and the call only fills it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

pub fn watch() -> std::io::Result<()> {
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP, SIGABRT].into_iter().filter(|&it| !is_ignored(it)))?;
    // SAFETY: sleeping is safe in a handler.
    unsafe { low_level::register(SIGABRT, || std::thread::sleep(TIDYING)) }?;
    let watcher = move || {
        let Some(signal) = signals.forever().next() else { return };
        // Holding the list keeps other threads from starting new files.
        let paths = temporaries();
        paths.iter().for_each(|path| _ = std::fs::remove_file(path).or_else(|_| std::fs::remove_dir_all(path)));
        // Rust aborts when it gets no memory or overflows a stack, and has said which.
        if signal == SIGABRT {
            eprintln!("farro: error: out of memory; -O0, -fno-lto or smaller procedures need less");
            low_level::exit(1);
        }
        _ = low_level::emulate_default_handler(signal);
    };
    std::thread::Builder::new().spawn(watcher).map(drop)
}
