//! Addresses for internal procedures whose host may be active more than once.

entry_points! {
    /// Returns an address that leads to `thunk`, and makes `frame` the calling thread's `closure_frame` on the way.
    Ordered fn open_closure(thunk: *const u8, frame: *mut u8) -> *mut u8;
    /// Frees the address for reuse. The thread that opened it closes it.
    Ordered fn close_closure(address: *const u8);
    /// The frame of the closure that this thread called last.
    Ordered fn closure_frame() -> *mut u8;
}
