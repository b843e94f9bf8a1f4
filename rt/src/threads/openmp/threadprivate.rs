//! THREADPRIVATE variables. The initial thread uses the original, and a worker makes its copy on first use.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ptr::{null, null_mut};

const RECENT_BITS: u32 = 7;

thread_local! {
    /// The copy of each original.
    static COPIES: RefCell<BTreeMap<*const u8, *mut u8>> = const { RefCell::new(BTreeMap::new()) };
    /// The same, by a hash of the original's address, since a procedure asks on every call.
    static RECENT: [Cell<(*const u8, *mut u8)>; 1 << RECENT_BITS] = const { [const { Cell::new((null(), null_mut())) }; _] };
}

/// # Safety
/// As for `omp_threadprivate`.
#[cold]
unsafe fn find(original: *const u8, bytes: i64, initial: *const i64) -> *mut u8 {
    if !super::crew::is_worker() {
        return original.cast_mut();
    }
    let make = || {
        let copy = crate::memory::allocate(bytes as usize);
        if copy.is_null() {
            crate::program::fail("no memory for a THREADPRIVATE variable");
        }
        // SAFETY: the copy has `bytes`, and compiled code passes a count that its bytes follow.
        unsafe {
            copy.write_bytes(0, bytes as usize);
            copy.copy_from(initial.add(1).cast(), initial.read().min(bytes) as usize);
        }
        copy
    };
    COPIES.with_borrow_mut(|copies| *copies.entry(original).or_insert_with(make))
}

entries! {
    fn omp_threadprivate(original: *const u8, bytes: i64, initial: *const i64) -> *mut u8 {
        let hash = (original.addr() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - RECENT_BITS);
        RECENT.with(|recent| {
            let slot = &recent[hash as usize];
            if slot.get().0 != original {
                // SAFETY: the same arguments.
                slot.set((original, unsafe { find(original, bytes, initial) }));
            }
            slot.get().1
        })
    }
}
