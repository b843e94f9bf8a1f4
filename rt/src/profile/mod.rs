//! Gathers a profile while the program runs, and writes it at the end. docs/profiling.md describes the file.
//!
//! Nothing here runs, or is even linked, unless an object was built with `--profile` or `--trace`.

mod cluster;
mod sampler;
mod trace;

pub use cluster::{Axis, Exchange, Pattern, distribution, exchange, is_on, join_cluster, wish};
pub use sampler::enter_thread;

use std::path::PathBuf;
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Instant, SystemTime};

const FORMAT: u32 = 1;

struct Run {
    start: Instant,
    /// In seconds since 1970, to line up the ranks.
    epoch: f64,
    /// The child of a `fork` must not write its parent's profile.
    process: u32,
    /// Absolute, since the program may change its folder.
    path: PathBuf,
}

/// An object of the program that was built for profiling.
struct Object {
    notes: &'static [u8],
    /// Sites are numbered through all objects, in the order of their arrival.
    first_site: u32,
    sites: u32,
    code: Vec<sampler::Function>,
    counts: &'static [std::sync::atomic::AtomicI64],
    previous: Option<&'static Object>,
}

static RUN: OnceLock<Run> = OnceLock::new();
/// A list that a signal handler can walk without a lock.
static LAST_OBJECT: AtomicPtr<Object> = AtomicPtr::new(std::ptr::null_mut());

fn objects() -> impl Iterator<Item = &'static Object> {
    // SAFETY: only `add` stores the pointer, and it leaks what that points to.
    std::iter::successors(unsafe { LAST_OBJECT.load(Ordering::Acquire).as_ref() }, |object| object.previous)
}

/// The number in the profile of a site of the object that has these notes.
fn site_number(notes: *const u8, site: i64) -> i64 {
    objects().find(|object| object.notes.as_ptr() == notes).map_or(0, |object| object.first_site.into()) + site
}

impl Object {
    /// # Safety
    /// `notes` points to that many constant bytes.
    unsafe fn new(notes: *const u8, bytes: i64, sites: i64) -> Object {
        let previous = objects().next();
        Object {
            // SAFETY: promised by the caller.
            notes: unsafe { crate::program::text_at(notes, bytes) },
            first_site: previous.map_or(0, |it| it.first_site + it.sites),
            sites: sites as u32,
            code: Vec::new(),
            counts: &[],
            previous,
        }
    }

    /// The loader runs constructors one at a time. The first object decides the file's default name.
    fn add(self, default_name: &str) {
        LAST_OBJECT.store(Box::leak(Box::new(self)), Ordering::Release);
        RUN.get_or_init(|| {
            let name = std::env::var_os("FARRO_PROFILE").filter(|name| !name.is_empty());
            let path = PathBuf::from(name.unwrap_or(default_name.into()));
            // SAFETY: the handler is a plain function.
            unsafe { libc::atexit(finish) };
            Run {
                start: Instant::now(),
                epoch: SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs_f64(),
                process: std::process::id(),
                path: std::path::absolute(&path).unwrap_or(path),
            }
        });
    }
}

extern "C" fn finish() {
    let Some(run) = RUN.get().filter(|run| run.process == std::process::id()) else { return };
    let ((rank, ranks), seconds, epoch) = (cluster::rank(), run.start.elapsed().as_secs_f64(), run.epoch);
    let mut text = format!(
        "{{\"run\":{{\"format\":{FORMAT},\"rank\":{rank},\"ranks\":{ranks},\"start\":{epoch},\"seconds\":{seconds}}}}}\n"
    );
    for object in objects().collect::<Vec<_>>().into_iter().rev() {
        text.extend([&*String::from_utf8_lossy(object.notes), "\n"]);
    }
    sampler::write(&mut text);
    trace::write(&mut text);
    cluster::write(&mut text);
    text += "\"end\"\n";
    let path = if rank == 0 { run.path.clone() } else { run.path.with_added_extension(rank.to_string()) };
    // Some file systems wait for the disk when a file that was cut to nothing is closed.
    if path.symlink_metadata().is_ok_and(|old| old.is_file()) {
        _ = std::fs::remove_file(&path);
    }
    if let Err(error) = std::fs::write(&path, text) {
        eprintln!("Fortran runtime warning: cannot write the profile {}: {error}", path.display());
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A JSON array of arrays of numbers.
fn table<const N: usize>(rows: impl IntoIterator<Item = [i64; N]>) -> String {
    format!("{:?}", rows.into_iter().collect::<Vec<_>>()).replace(' ', "")
}
