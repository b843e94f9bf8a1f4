//! Locks that live in the program's own integers.

use super::PATIENCE;
use crate::threads::bell::Bell;
use std::cell::Cell;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed, Ordering::SeqCst};

static RELEASED: LazyLock<Bell> = LazyLock::new(Bell::default);

/// Never 0.
fn this_thread() -> u32 {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    thread_local!(static NUMBER: Cell<u32> = Cell::new(COUNT.fetch_add(1, Relaxed) + 1));
    NUMBER.get()
}

/// The thread that holds it, or 0.
#[repr(transparent)]
pub struct Lock(AtomicU32);

impl Lock {
    pub fn clear(&self) {
        self.0.store(0, SeqCst);
    }

    pub fn try_take(&self) -> bool {
        self.0.compare_exchange(0, this_thread(), SeqCst, SeqCst).is_ok()
    }

    pub fn take(&self) {
        while !self.try_take() {
            RELEASED.wait_until(PATIENCE, || self.0.load(SeqCst) == 0);
        }
    }

    pub fn release(&self) {
        self.clear();
        RELEASED.ring();
    }
}

/// A lock that its holder may take again.
#[repr(C)]
pub struct NestedLock {
    lock: Lock,
    depth: AtomicU32,
}

impl NestedLock {
    pub fn clear(&self) {
        self.depth.store(0, Relaxed);
        self.lock.clear();
    }

    /// Returns how many times it is now held, or 0 if another thread has it and `waits` is not set.
    pub fn take(&self, waits: bool) -> u32 {
        if self.lock.0.load(Relaxed) != this_thread() {
            if waits {
                self.lock.take();
            } else if !self.lock.try_take() {
                return 0;
            }
        }
        self.deepen(1)
    }

    pub fn release(&self) {
        if self.deepen(-1) == 0 {
            self.lock.release();
        }
    }

    /// Only the holder touches the depth.
    fn deepen(&self, by: i32) -> u32 {
        let depth = self.depth.load(Relaxed).wrapping_add_signed(by);
        self.depth.store(depth, Relaxed);
        depth
    }
}

entries! {
    fn omp_enter(lock: *mut i64) {
        // SAFETY: compiled code passes a lock.
        unsafe { &*lock.cast::<NestedLock>() }.take(true);
    }

    fn omp_leave(lock: *mut i64) {
        // SAFETY: compiled code passes a lock.
        unsafe { &*lock.cast::<NestedLock>() }.release();
    }
}
