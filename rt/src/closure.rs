//! Closures, with no memory that is both writable and executable. A page of identical stubs is followed by a page of
//! data, and each stub finds its own data one page on.

use farro_abi::implements;
use std::cell::RefCell;

/// The largest page that the system may use.
const PAGE_BYTES: usize = if cfg!(target_arch = "aarch64") { 1 << 16 } else { 1 << 12 };
const STUB_BYTES: usize = 32;

/// `lea r11, [this stub + PAGE_BYTES]; jmp [r11]`
#[cfg(target_arch = "x86_64")]
const STUB: [u8; 10] = {
    const LEA_BYTES: usize = 7;
    let [low, high] = ((PAGE_BYTES - LEA_BYTES) as u16).to_le_bytes();
    [0x4c, 0x8d, 0x1d, low, high, 0, 0, 0x41, 0xff, 0x23]
};

/// `adr x17, this stub + PAGE_BYTES; ldr x16, [x17]; br x16`
#[cfg(target_arch = "aarch64")]
const STUB: [u32; 3] = [0x1000_0011 | (PAGE_BYTES as u32 >> 2) << 5, 0xf940_0230, 0xd61f_0200];

#[repr(C)]
struct Data {
    enter: unsafe extern "C" fn(),
    thunk: *const u8,
    frame: *mut u8,
}

thread_local!(static FREE_STUBS: RefCell<Vec<*mut u8>> = const { RefCell::new(Vec::new()) });

/// Defines the code that notes the current closure and goes on to its thunk, and the code that reads the note.
macro_rules! closure_code {
    ($enter:literal, $read:literal) => {
        std::arch::global_asm!(
            ".pushsection .tbss.farro_closure, \"awT\", @nobits",
            ".balign 8",
            "farro_closure_current: .zero 8",
            ".popsection",
            ".pushsection .text.farro_closure, \"ax\", @progbits",
            ".balign 4",
            ".globl farro_closure_enter, farro_closure_read",
            ".hidden farro_closure_enter, farro_closure_read",
            "farro_closure_enter:",
            $enter,
            "farro_closure_read:",
            $read,
            ".popsection",
            thunk = const std::mem::offset_of!(Data, thunk),
        );
    };
}

// Entering may change only r10 and r11, which carry no arguments.
#[cfg(target_arch = "x86_64")]
closure_code!(
    "mov r10, qword ptr [rip + farro_closure_current@gottpoff]
     mov qword ptr fs:[r10], r11
     jmp qword ptr [r11 + {thunk}]",
    "mov rax, qword ptr [rip + farro_closure_current@gottpoff]
     mov rax, qword ptr fs:[rax]
     ret"
);

// Here those are x15 to x17.
#[cfg(target_arch = "aarch64")]
closure_code!(
    "adrp x15, :gottprel:farro_closure_current
     ldr x15, [x15, :gottprel_lo12:farro_closure_current]
     mrs x16, tpidr_el0
     str x17, [x16, x15]
     ldr x16, [x17, {thunk}]
     br x16",
    "adrp x0, :gottprel:farro_closure_current
     ldr x0, [x0, :gottprel_lo12:farro_closure_current]
     mrs x1, tpidr_el0
     ldr x0, [x1, x0]
     ret"
);

unsafe extern "C" {
    fn farro_closure_enter();
    fn farro_closure_read() -> *const Data;
    /// From the C compiler's library: makes new instructions visible to the processor.
    fn __clear_cache(start: *mut libc::c_void, end: *mut libc::c_void);
}

/// Maps a page of stubs and their data.
fn new_stubs() -> Vec<*mut u8> {
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new mapping disturbs nothing.
    let pages = unsafe { libc::mmap(std::ptr::null_mut(), 2 * PAGE_BYTES, access, flags, -1, 0) };
    if pages == libc::MAP_FAILED {
        crate::program::fail("no memory is left for the address of an internal procedure");
    }
    let stubs: Vec<_> = (0..PAGE_BYTES).step_by(STUB_BYTES).map(|at| pages.cast::<u8>().wrapping_add(at)).collect();
    // SAFETY: each stub lies in the first page, which is writable and not yet in use.
    let refused = unsafe {
        stubs.iter().for_each(|&stub| std::ptr::write(stub.cast(), STUB));
        __clear_cache(pages, pages.byte_add(PAGE_BYTES));
        libc::mprotect(pages, PAGE_BYTES, libc::PROT_READ | libc::PROT_EXEC) != 0
    };
    if refused {
        crate::program::fail("the system forbids the executable page that the address of an internal procedure needs");
    }
    stubs
}

implements!(closure::open_closure, farro_open_closure);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_open_closure(thunk: *const u8, frame: *mut u8) -> *mut u8 {
    let stub = FREE_STUBS.with_borrow_mut(|free| {
        if free.is_empty() {
            *free = new_stubs();
        }
        free.pop().expect("a page has stubs")
    });
    // SAFETY: the stub's data is mapped, and nobody else has the stub.
    unsafe { stub.add(PAGE_BYTES).cast::<Data>().write(Data { enter: farro_closure_enter, thunk, frame }) };
    stub
}

implements!(closure::close_closure, farro_close_closure);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_close_closure(address: *const u8) {
    FREE_STUBS.with_borrow_mut(|free| free.push(address.cast_mut()));
}

implements!(closure::closure_frame, farro_closure_frame);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_closure_frame() -> *mut u8 {
    // SAFETY: only a thunk asks, and it was entered through a stub.
    unsafe { (*farro_closure_read()).frame }
}
