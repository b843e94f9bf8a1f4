//! Closures, with no memory that is both writable and executable. A page of identical stubs is followed by a page of
//! data, and each stub finds its own data one page on.

use farro_abi::implements;
use std::cell::RefCell;

const PAGE_BYTES: usize = 4096;
const STUB_BYTES: usize = 32;

/// `lea r11, [this stub + PAGE_BYTES]; jmp [r11]`
const STUB: [u8; 10] = {
    const LEA_BYTES: usize = 7;
    let [low, high] = ((PAGE_BYTES - LEA_BYTES) as u16).to_le_bytes();
    [0x4c, 0x8d, 0x1d, low, high, 0, 0, 0x41, 0xff, 0x23]
};

#[repr(C)]
struct Data {
    enter: unsafe extern "C" fn(),
    thunk: *const u8,
    frame: *mut u8,
}

thread_local!(static FREE_STUBS: RefCell<Vec<*mut u8>> = const { RefCell::new(Vec::new()) });

// Entering may change only r10 and r11, which carry no arguments.
std::arch::global_asm!(
    ".pushsection .tbss.farro_closure, \"awT\", @nobits",
    ".balign 8",
    "farro_closure_current: .zero 8",
    ".popsection",
    ".pushsection .text.farro_closure, \"ax\", @progbits",
    ".globl farro_closure_enter, farro_closure_read",
    ".hidden farro_closure_enter, farro_closure_read",
    "farro_closure_enter:",
    "mov r10, qword ptr [rip + farro_closure_current@gottpoff]",
    "mov qword ptr fs:[r10], r11",
    "jmp qword ptr [r11 + {thunk}]",
    "farro_closure_read:",
    "mov rax, qword ptr [rip + farro_closure_current@gottpoff]",
    "mov rax, qword ptr fs:[rax]",
    "ret",
    ".popsection",
    thunk = const std::mem::offset_of!(Data, thunk),
);

unsafe extern "C" {
    fn farro_closure_enter();
    fn farro_closure_read() -> *const Data;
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
        stubs.iter().for_each(|stub| stub.cast::<[u8; STUB.len()]>().write(STUB));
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
