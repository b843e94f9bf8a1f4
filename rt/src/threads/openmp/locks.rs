//! Locks that live in the program's own integers, and the exchange that ATOMIC is made of.

use super::PATIENCE;
use crate::threads::bell::poll;
use std::cell::Cell;
use std::sync::atomic::{
    AtomicI8, AtomicI16, AtomicI32, AtomicI64, AtomicU32,
    Ordering::{Relaxed, Release, SeqCst},
};
use std::time::Duration;

/// A thread that has waited long looks again this often. Nobody wakes it, so that a release is one plain store.
const NAP: Duration = Duration::from_micros(100);

/// Never 0.
fn this_thread() -> u32 {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    thread_local!(static NUMBER: Cell<u32> = Cell::new(COUNT.fetch_add(1, Relaxed) + 1));
    NUMBER.get()
}

/// Leaves a contested cache line to the thread that has it, which then gets through many steps at its own speed.
#[cold]
fn stand_back() {
    const PAUSES: u32 = 32;
    (0..PAUSES).for_each(|_| std::hint::spin_loop());
}

/// The thread that holds it, or 0.
#[derive(Default)]
#[repr(transparent)]
pub struct Lock(AtomicU32);

impl Lock {
    pub fn clear(&self) {
        self.0.store(0, Release);
    }

    pub fn try_take(&self) -> bool {
        self.0.compare_exchange(0, this_thread(), SeqCst, SeqCst).is_ok()
    }

    pub fn take(&self) {
        let mut is_contested = false;
        while !self.try_take() {
            if std::mem::replace(&mut is_contested, true) {
                stand_back();
            }
            let is_free = || self.0.load(SeqCst) == 0;
            if !poll(*PATIENCE, is_free) {
                while !is_free() {
                    std::thread::sleep(NAP);
                }
            }
        }
    }

    pub fn release(&self) {
        self.clear();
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

/// # Safety
/// `address` must lead to an integer of `bytes`.
unsafe fn exchange(address: *mut u8, bytes: i64, old: i64, new: i64) -> i64 {
    macro_rules! exchange_as {
        ($atomic:ty, $integer:ty) => {{
            // SAFETY: promised by the caller, and the address is aligned.
            let (word, old, new) = (unsafe { <$atomic>::from_ptr(address.cast()) }, old as $integer, new as $integer);
            let seen = if old == new {
                word.load(SeqCst)
            } else {
                word.compare_exchange(old, new, SeqCst, SeqCst).unwrap_or_else(|seen| {
                    stand_back();
                    Some(word.load(SeqCst)).filter(|&newer| newer != old).unwrap_or(seen)
                })
            };
            seen.into()
        }};
    }
    match bytes {
        _ if !address.addr().is_multiple_of(bytes as usize) => {
            // Only a COMMON block that breaks the alignment rules leads here.
            static UNALIGNED: Lock = Lock(AtomicU32::new(0));
            UNALIGNED.take();
            let mut aligned = 0_i64;
            let copy = (&raw mut aligned).cast::<u8>();
            // SAFETY: promised by the caller, and the copy is aligned.
            let seen = unsafe {
                copy.copy_from(address, bytes as usize);
                let seen = exchange(copy, bytes, old, new);
                address.copy_from(copy, bytes as usize);
                seen
            };
            UNALIGNED.release();
            seen
        }
        1 => exchange_as!(AtomicI8, i8),
        2 => exchange_as!(AtomicI16, i16),
        4 => exchange_as!(AtomicI32, i32),
        _ => exchange_as!(AtomicI64, i64),
    }
}

entries! {
    fn omp_exchange(address: *mut u8, bytes: i64, old: i64, new: i64) -> i64 {
        // SAFETY: compiled code passes such an integer.
        unsafe { exchange(address, bytes, old, new) }
    }

    fn omp_add(address: *mut u8, bytes: i64, addend: i64) -> i64 {
        // SAFETY: compiled code passes such an integer, and each of these cases is aligned.
        unsafe {
            match bytes {
                4 if address.cast::<i32>().is_aligned() => AtomicI32::from_ptr(address.cast()).fetch_add(addend as i32, SeqCst).into(),
                8 if address.cast::<i64>().is_aligned() => AtomicI64::from_ptr(address.cast()).fetch_add(addend, SeqCst),
                _ => {
                    let mut old = 0_i64;
                    while let seen = exchange(address, bytes, old, old.wrapping_add(addend)) && seen != old {
                        old = seen;
                    }
                    old
                }
            }
        }
    }

    fn omp_enter(lock: *mut i64) {
        // SAFETY: compiled code passes a lock.
        unsafe { &*lock.cast::<NestedLock>() }.take(true);
    }

    fn omp_leave(lock: *mut i64) {
        // SAFETY: compiled code passes a lock.
        unsafe { &*lock.cast::<NestedLock>() }.release();
    }
}
