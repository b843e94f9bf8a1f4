//! Lets the exchange of edges wait with the sweeps of a time loop, so that each rank still tiles across time steps.
//!
//! The rows that need nothing from other ranks take many steps first. The rows near the edges follow, step by step,
//! with the messages between them. Every rank sends in the program's order, however long it waits.

use super::network::{self, Move};
use super::set::Range;
use crate::threads::stages::{Queue, flush_all};
use farro_abi::dist::VALUE_BYTES;
use farro_abi::stages::{Kernel, NO_THREADS, Stage, Touch};
use std::cell::Cell;
use std::ptr::null_mut;
use std::rc::Rc;

/// How thick the edges that wait may grow, together.
const THICKEST: Thickness = Thickness { bytes: 6 << 20, share: 0.25 };

/// Of the edges that an exchange brings the rank that gets most.
#[derive(Clone, Copy, Default)]
pub struct Thickness {
    pub bytes: i64,
    /// Of its own part of an array.
    pub share: f64,
}

thread_local! {
    static LENT: Cell<*mut Queue> = const { Cell::new(null_mut()) };
    /// The queue that holds messages, and how many exchanges those are.
    static WAITING: Cell<(*mut Queue, usize)> = const { Cell::new((null_mut(), 0)) };
    /// The same on all ranks, so that they catch up together.
    static GROWN: Cell<Thickness> = const { Cell::new(Thickness { bytes: 0, share: 0.0 }) };
}

/// # Safety
/// `queue` is null, or stays alive until null is lent.
pub unsafe fn lend(queue: *mut u8) {
    LENT.set(queue.cast());
}

pub fn is_lent() -> bool {
    !LENT.get().is_null()
}

unsafe extern "C" fn run_deferred(context: *mut u8, _: i64, _: i64) {
    // SAFETY: `defer` leaked the moves for this one call, and its caller vouched for them.
    unsafe { network::exchange(&mut Box::from_raw(context.cast::<*mut Vec<Rc<Move>>>().read())) };
    let (queue, count) = WAITING.get();
    WAITING.set((queue, count - 1));
}

fn touch(origin: i64, stride: i64, addresses: Range, writes: bool) -> Touch {
    let (low, high, offsets) = (addresses.start, addresses.end - 1, std::ptr::null());
    Touch { origin, stride, low, low_step: 0, high, high_step: 0, offsets, writes: writes.into() }
}

/// A stage that calls `kernel` once. The queue copies `context`.
fn stage<T>(kernel: Kernel, context: &mut T) -> Stage {
    let (context, context_bytes) = (std::ptr::from_mut(context).cast(), size_of::<T>() as i64);
    Stage { kernel, context, context_bytes, count: 1, work: 0, threshold: NO_THREADS, row_bytes: 0, touches: 0 }
}

/// Hands the moves back if they cannot wait.
fn defer(moves: Vec<Rc<Move>>) -> Option<Vec<Rc<Move>>> {
    let (lent, (waiting, count)) = (LENT.get(), WAITING.get());
    if lent.is_null() || count > 0 && waiting != lent {
        return Some(moves);
    }
    let touch = |it: &Rc<Move>| {
        let (span, stride) = (it.section.span(), it.section.dims[it.section.dims.len() - 1].0);
        touch(it.address + it.section.start, stride, it.address + span.start..it.address + span.end, !it.is_outgoing)
    };
    let touches: Vec<Touch> = moves.iter().map(touch).collect();
    let mut moves = Box::into_raw(Box::new(moves));
    // SAFETY: the queue is lent, and the moves are still ours if it refuses them.
    unsafe {
        if !(*lent).accept_in_seam(&stage(run_deferred, &mut moves), &touches) {
            return Some(*Box::from_raw(moves));
        }
    }
    WAITING.set((lent, count + 1));
    None
}

/// A value on its way from an array to a cell.
#[derive(Clone, Copy)]
struct Snapshot {
    from: *const u8,
    kept: *mut [u8; VALUE_BYTES],
    cell: *mut u8,
    bytes: usize,
}

unsafe extern "C" fn take_snapshot(context: *mut u8, _: i64, _: i64) {
    // SAFETY: `copy` made the context, and its caller vouched for the addresses.
    unsafe {
        let Snapshot { from, kept, bytes, .. } = *context.cast();
        from.copy_to(kept.cast(), bytes);
    }
}

unsafe extern "C" fn deliver_snapshot(context: *mut u8, _: i64, _: i64) {
    // SAFETY: as above. This is the last use of what `copy` leaked.
    unsafe {
        let Snapshot { kept, cell, bytes, .. } = *context.cast();
        cell.copy_from(Box::from_raw(kept).as_ptr(), bytes);
    }
}

/// Reads the bytes when their tile runs, but writes the cell only when the messages do.
///
/// # Safety
/// Both stay alive until the stages have run.
pub unsafe fn copy(cell: *mut u8, from: *const u8, bytes: i64) {
    let mut snapshot = Snapshot { from, kept: Box::into_raw(Box::default()), cell, bytes: bytes as usize };
    let [source, target] =
        [(from as i64, false), (cell as i64, true)].map(|(at, writes)| touch(at, bytes, at..at + bytes, writes));
    let [take, deliver] = [take_snapshot, deliver_snapshot].map(|kernel| stage(kernel, &mut snapshot));
    let run_now = |stage: &Stage| {
        flush_all();
        // SAFETY: promised by the caller.
        unsafe { (stage.kernel)(stage.context, 0, 1) }
    };
    // SAFETY: a queue that is lent is alive. Each use ends before the next flush.
    let queue = || unsafe { LENT.get().as_mut() };
    if !queue().is_some_and(|queue| queue.accept(&take, &[source])) {
        run_now(&take);
    }
    if !queue().is_some_and(|queue| queue.accept_in_seam(&deliver, &[target])) {
        run_now(&deliver);
    }
}

/// Makes `moves` now, or later if they only bring `edges`.
///
/// # Safety
/// As for [`network::exchange`].
pub unsafe fn exchange(moves: Vec<Rc<Move>>, edges: Option<Thickness>) {
    let is_thin = |it: &Thickness| it.bytes <= THICKEST.bytes && it.share <= THICKEST.share;
    let edges = edges.filter(is_thin);
    if let Some(edges) = edges {
        let old = GROWN.get();
        GROWN.set(
            Some(Thickness { bytes: old.bytes + edges.bytes, share: old.share + edges.share })
                .filter(is_thin)
                .unwrap_or_else(|| {
                    flush_all();
                    edges
                }),
        );
    }
    let now = if moves.is_empty() {
        None
    } else if edges.is_some() {
        defer(moves)
    } else {
        Some(moves)
    };
    if let Some(mut moves) = now {
        flush_all();
        // SAFETY: promised by the caller.
        unsafe { network::exchange(&mut moves) }
    }
}
