//! THREADPRIVATE variables. The initial thread uses the original, and a worker makes its copy on first use.

use std::cell::RefCell;

thread_local! {
    /// Each original with its copy, in order of address.
    static COPIES: RefCell<Vec<(*const u8, *mut u8)>> = const { RefCell::new(Vec::new()) };
}

entries! {
    fn omp_threadprivate(original: *const u8, bytes: i64, initial: *const i64) -> *mut u8 {
        if !super::crew::is_worker() {
            return original.cast_mut();
        }
        COPIES.with_borrow_mut(|copies| {
            let position = copies.binary_search_by_key(&original, |&(original, _)| original).unwrap_or_else(|position| {
                let copy = crate::memory::allocate(bytes as usize);
                if copy.is_null() {
                    crate::program::fail("no memory for a THREADPRIVATE variable");
                }
                // SAFETY: the copy has `bytes`, and compiled code passes a count that its bytes follow.
                unsafe {
                    copy.write_bytes(0, bytes as usize);
                    copy.copy_from(initial.add(1).cast(), initial.read().min(bytes) as usize);
                }
                copies.insert(position, (original, copy));
                position
            });
            copies[position].1
        })
    }
}
