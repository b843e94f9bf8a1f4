//! Keeps a bounded sample of the array accesses that a traced program makes, spread evenly over its run.

use super::{Object, lock, objects, site_number, table};
use farro_abi::implements;
use std::fmt::Write;
use std::sync::Mutex;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

const MOST_ACCESSES: usize = 80_000;

struct Trace {
    /// Each starts with the number of its sample.
    accesses: Vec<[i64; 7]>,
    samples: i64,
    /// The mean number of statements from one sample to the next.
    gap: u64,
    random: u64,
}

static TRACE: Mutex<Trace> = Mutex::new(Trace { accesses: Vec::new(), samples: 0, gap: 1, random: 1 });

implements!(profile::trace_object, farro_trace_object);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_trace_object(notes: *const u8, bytes: i64, sites: i64, counts: *const i64) {
    // SAFETY: the compiler passes its static tables, laid out as `farro_abi::profile` says.
    let object = unsafe {
        let counts = std::slice::from_raw_parts(counts.cast::<AtomicI64>(), 2 * sites as usize);
        Object { counts, ..Object::new(notes, bytes, sites) }
    };
    object.add("farro.trace");
}

implements!(profile::trace_sample, farro_trace_sample);
#[unsafe(no_mangle)]
extern "C" fn farro_trace_sample() -> i64 {
    let mut trace = lock(&TRACE);
    // A fixed gap, or a fixed choice of survivors, would fall into step with the program's loops.
    trace.random = trace.random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
    if trace.accesses.len() >= MOST_ACCESSES {
        let salt = trace.random | 1;
        trace
            .accesses
            .retain(|[sample, ..]| (*sample as u64).wrapping_mul(salt).rotate_left(29).wrapping_mul(salt) >> 63 == 0);
        trace.gap *= 2;
    }
    trace.samples += 1;
    (1 + (trace.random >> 20) % (2 * trace.gap - 1)) as i64
}

implements!(profile::trace_access, farro_trace_access);
#[unsafe(no_mangle)]
extern "C" fn farro_trace_access(
    notes: *const u8,
    site: i64,
    address: i64,
    base: i64,
    first: i64,
    second: i64,
    third: i64,
) {
    let mut trace = lock(&TRACE);
    let access = [trace.samples, site_number(notes, site), address, base, first, second, third];
    trace.accesses.push(access);
}

pub(super) fn write(text: &mut String) {
    for object in objects().filter(|object| !object.counts.is_empty()) {
        let counts = (object.first_site.into()..).zip(object.counts.chunks(2));
        let trips = counts.map(|(site, counts)| [site, counts[0].load(Relaxed), counts[1].load(Relaxed)]);
        _ = writeln!(text, r#"{{"trips":{}}}"#, table(trips.filter(|&[_, entries, _]| entries > 0)));
    }
    let trace = lock(&TRACE);
    if !trace.accesses.is_empty() {
        let accesses = table(trace.accesses.iter().map(|&[_, rest @ ..]| rest));
        _ = writeln!(text, r#"{{"accesses":{accesses}}}"#);
    }
}
