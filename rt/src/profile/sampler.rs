//! Interrupts each thread at fixed times, and notes the sites on its stack.
//!
//! The timers follow the wall clock, so waiting and input count too. A thread's samples lie in order of time. When they
//! fill their room, every second one is dropped, so a run of any length takes the same memory.

use super::{Object, RUN, lock, objects, table};
use farro_abi::implements;
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::fmt::Write;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::Duration;

const PERIOD: Duration = Duration::from_millis(4);
const MOST_SAMPLES: usize = 1 << 15;
const MOST_NODES: usize = 1 << 15;
const MOST_FRAMES: usize = 128;
/// The site of code that farro did not compile for profiling: the runtime, and libraries.
const OUTSIDE: u32 = u32::MAX;

pub(super) struct Function {
    code: Range<usize>,
    rows: &'static [u64],
}

/// Only its own thread writes this, in the signal handler.
struct Thread {
    /// A hash table that holds the tree of stacks. A node has its parent's number in the high half and one more than its
    /// site in the low half, plus one. Its number is one more than its position.
    nodes: Box<[AtomicU64]>,
    used_nodes: AtomicU32,
    /// Nodes, or zero from before the thread began.
    samples: Box<[AtomicU32]>,
    filled: AtomicU32,
    /// A sample stands for two to this power of periods.
    thinning: AtomicU32,
}

static THREADS: Mutex<Vec<&'static Thread>> = Mutex::new(Vec::new());
/// Set by a profiled object, so that other programs do not link the sampler.
static START_THREAD: OnceLock<fn()> = OnceLock::new();
static HAS_ENDED: AtomicBool = AtomicBool::new(false);

thread_local! {
    static OWN: Cell<Option<&'static Thread>> = const { Cell::new(None) };
}

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: extern "C" fn(*mut c_void, *mut c_void) -> c_int, data: *mut c_void) -> c_int;
    fn _Unwind_GetIPInfo(frame: *mut c_void, is_interrupted: *mut c_int) -> usize;
}

implements!(profile::profile_object, farro_profile_object);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_profile_object(notes: *const u8, bytes: i64, sites: i64, code_map: *const u64) {
    // SAFETY: the compiler passes its constant tables, laid out as `farro_abi::profile` says.
    unsafe { Object { code: functions(code_map), ..Object::new(notes, bytes, sites) } }.add("farro.profile");
    if START_THREAD.set(start_thread).is_ok() {
        // The unwinder may allocate on its first use, which a signal handler must not.
        Stack::capture();
        // SAFETY: the structure is fully set, and the handler has the SA_SIGINFO signature.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = take_sample as *const () as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
            libc::sigaction(libc::SIGPROF, &action, std::ptr::null_mut());
        }
        start_thread();
    }
}

/// # Safety
/// `code_map` is an object's [`farro_abi::profile::CODE_MAP`].
unsafe fn functions(code_map: *const u64) -> Vec<Function> {
    let mut next = code_map;
    // SAFETY: the counts in the table say how many words follow.
    let mut take = |words: u64| unsafe {
        let taken = std::slice::from_raw_parts(next, words as usize);
        next = next.add(words as usize);
        taken
    };
    let mut functions = Vec::new();
    for _ in 0..take(1)[0] {
        let head = take(3);
        functions.push(Function { code: head[0] as usize..(head[0] + head[1]) as usize, rows: take(head[2]) });
    }
    functions.sort_by_key(|function| function.code.start);
    functions
}

/// Has the calling thread sampled from now on, if the program is being profiled.
pub fn enter_thread() {
    if let Some(start) = START_THREAD.get() {
        start();
    }
}

fn start_thread() {
    let thread = Box::leak(Box::new(Thread {
        nodes: (0..MOST_NODES).map(|_| AtomicU64::new(0)).collect(),
        used_nodes: AtomicU32::new(0),
        samples: (0..MOST_SAMPLES).map(|_| AtomicU32::new(0)).collect(),
        filled: AtomicU32::new(0),
        thinning: AtomicU32::new(0),
    }));
    thread.fill(0);
    lock(&THREADS).push(thread);
    OWN.set(Some(thread));
    let period = libc::timespec { tv_sec: 0, tv_nsec: PERIOD.as_nanos() as _ };
    // SAFETY: the structures are fully set. A thread that gets no timer has no samples.
    unsafe {
        let (mut event, mut timer): (libc::sigevent, libc::timer_t) = std::mem::zeroed();
        (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_THREAD_ID, libc::SIGPROF);
        event.sigev_notify_thread_id = libc::gettid();
        if libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer) == 0 {
            libc::timer_settime(
                timer,
                0,
                &libc::itimerspec { it_interval: period, it_value: period },
                &mut std::mem::zeroed(),
            );
        }
    }
}

fn site_at(address: usize) -> Option<u32> {
    objects().find_map(|object| {
        let function = object.code.get(object.code.partition_point(|it| it.code.end <= address))?;
        let offset = address.checked_sub(function.code.start)? as u64;
        let row = function.rows[..function.rows.partition_point(|row| row >> 32 <= offset)].last()?;
        Some(object.first_site + *row as u32)
    })
}

/// The sites of the interrupted code, innermost first.
struct Stack {
    sites: [u32; MOST_FRAMES],
    depth: usize,
}

impl Stack {
    fn capture() -> Stack {
        const GO_ON: c_int = 0;
        const STOP: c_int = 5;
        extern "C" fn visit(frame: *mut c_void, stack: *mut c_void) -> c_int {
            let mut is_interrupted = 0;
            // SAFETY: the unwinder passes a live frame, and the stack that `capture` gave it.
            let (address, stack) =
                unsafe { (_Unwind_GetIPInfo(frame, &mut is_interrupted), &mut *stack.cast::<Stack>()) };
            let is_interrupted = is_interrupted != 0;
            // Other addresses are those to return to, which may belong to the next statement.
            let site = site_at(address.wrapping_sub(usize::from(!is_interrupted)));
            if let Some(site) = site.or(is_interrupted.then_some(OUTSIDE)) {
                stack.sites[stack.depth] = site;
                stack.depth += 1;
            }
            // SAFETY: the address is that of an instruction of ours.
            let has_left = is_interrupted && site.is_some() && unsafe { is_leaving(address) };
            if has_left || stack.depth == MOST_FRAMES { STOP } else { GO_ON }
        }
        let mut stack = Stack { sites: [0; MOST_FRAMES], depth: 0 };
        // SAFETY: `visit` takes the data for what it is.
        unsafe { _Unwind_Backtrace(visit, (&raw mut stack).cast()) };
        stack
    }
}

/// Whether the instruction is one that follows the release of a frame. Our unwind tables do not cover those.
///
/// # Safety
/// `address` is that of an instruction.
unsafe fn is_leaving(address: usize) -> bool {
    const RETURN: &[u8] = if cfg!(target_arch = "x86_64") { &[0xc3] } else { &[0xc0, 0x03, 0x5f, 0xd6] };
    // SAFETY: no instruction is shorter than a return.
    unsafe { std::slice::from_raw_parts(address as *const u8, RETURN.len()) == RETURN }
}

extern "C" fn take_sample(_: c_int, _: *mut libc::siginfo_t, _: *mut c_void) {
    let Some(thread) = OWN.get().filter(|_| !HAS_ENDED.load(Relaxed)) else { return };
    let stack = Stack::capture();
    thread.fill(stack.sites[..stack.depth].iter().rev().fold(0, |parent, &site| thread.node(parent, site)));
}

impl Thread {
    /// Once the table is crowded, a new stack counts as its nearest known caller.
    fn node(&self, parent: u32, site: u32) -> u32 {
        let key = (u64::from(parent) << 32 | u64::from(site.wrapping_add(1))) + 1;
        let mut position = (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize;
        loop {
            position = (position + 1) % MOST_NODES;
            match self.nodes[position].load(Relaxed) {
                0 if self.used_nodes.load(Relaxed) as usize >= MOST_NODES * 3 / 4 => return parent,
                0 => {
                    self.nodes[position].store(key, Relaxed);
                    self.used_nodes.fetch_add(1, Relaxed);
                }
                other if other != key => continue,
                _ => {}
            }
            return position as u32 + 1;
        }
    }

    /// Gives all time up to now to `node`. A thread that missed samples had no CPU, and so has not moved.
    fn fill(&self, node: u32) {
        let periods = RUN.get().map_or(0, |run| run.start.elapsed().as_nanos() / PERIOD.as_nanos()) as usize;
        while periods >> self.thinning.load(Relaxed) > MOST_SAMPLES {
            let kept = self.filled.load(Relaxed) as usize / 2;
            (0..kept).for_each(|at| self.samples[at].store(self.samples[2 * at].load(Relaxed), Relaxed));
            self.filled.store(kept as u32, Relaxed);
            self.thinning.fetch_add(1, Relaxed);
        }
        let end = periods >> self.thinning.load(Relaxed);
        let start = self.filled.swap(end as u32, Relaxed) as usize;
        self.samples[start.min(end)..end].iter().for_each(|sample| sample.store(node, Relaxed));
    }
}

pub(super) fn write(text: &mut String) {
    HAS_ENDED.store(true, Relaxed);
    for thread in lock(&THREADS).iter() {
        let nodes = (1..).zip(&thread.nodes).filter_map(|(number, node)| {
            let key = node.load(Relaxed).checked_sub(1)?;
            Some([number, (key >> 32) as i64, i64::from(key as u32) - 1])
        });
        let samples = &thread.samples[..thread.filled.load(Relaxed) as usize];
        let samples: Vec<u32> = samples.iter().map(|sample| sample.load(Relaxed)).collect();
        let runs = table(samples.chunk_by(u32::eq).map(|run| [run[0].into(), run.len() as i64]));
        let (period, nodes) = (PERIOD.as_secs_f64() * f64::from(1 << thread.thinning.load(Relaxed)), table(nodes));
        _ = writeln!(text, r#"{{"thread":{{"period":{period},"nodes":{nodes},"samples":{runs}}}}}"#);
    }
}
