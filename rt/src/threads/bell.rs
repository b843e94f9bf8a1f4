//! Waiting that is quick when the wait is short, and leaves the CPU to others when it is not.

use std::sync::atomic::{AtomicBool, AtomicU32, Ordering, fence};
use std::time::{Duration, Instant};

/// A few microseconds of polling, which covers the gap between two loops.
const POLLS: u32 = 256;

/// The part of [`Bell::wait_until`] before it sleeps. Returns whether `ready` came to hold.
pub fn poll(patience: Duration, ready: impl Fn() -> bool) -> bool {
    for _ in 0..POLLS {
        if ready() {
            return true;
        }
        std::hint::spin_loop();
    }
    let start = Instant::now();
    while start.elapsed() < patience {
        std::thread::yield_now();
        if ready() {
            return true;
        }
    }
    false
}

/// Where threads sleep until another changes what they wait for.
#[derive(Default)]
pub struct Bell {
    has_sleepers: AtomicBool,
    rings: AtomicU32,
}

impl Bell {
    /// Polls, then offers the CPU to other threads for as long as `patience`, then sleeps.
    ///
    /// Yielding is what keeps a crowded machine fast: the thread that we wait for may need this very CPU, and a
    /// thread that has only yielded costs nothing to wake.
    pub fn wait_until(&self, patience: Duration, ready: impl Fn() -> bool) {
        if !poll(patience, &ready) {
            self.sleep_until(ready);
        }
    }

    pub fn sleep_until(&self, ready: impl Fn() -> bool) {
        while !ready() {
            let rings = self.rings.load(Ordering::SeqCst);
            self.has_sleepers.store(true, Ordering::SeqCst);
            fence(Ordering::SeqCst);
            if !ready() {
                self.futex(libc::FUTEX_WAIT, rings);
            }
        }
    }

    /// Wakes the sleepers. One that is just falling asleep is missed, unless the change that it waits for was
    /// `SeqCst` or a `SeqCst` fence came after it.
    pub fn ring(&self) {
        if self.has_sleepers.load(Ordering::SeqCst) && self.has_sleepers.swap(false, Ordering::SeqCst) {
            self.rings.fetch_add(1, Ordering::SeqCst);
            self.futex(libc::FUTEX_WAKE, i32::MAX as u32);
        }
    }

    fn futex(&self, operation: i32, value: u32) {
        let forever = std::ptr::null::<libc::timespec>();
        // SAFETY: the address is that of a live 32-bit atomic.
        unsafe {
            libc::syscall(libc::SYS_futex, self.rings.as_ptr(), operation | libc::FUTEX_PRIVATE_FLAG, value, forever)
        };
    }
}
