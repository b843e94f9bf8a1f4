//! `-ffpe-trap`: makes floating-point exceptions raise SIGFPE. Threads started later inherit the choice.

use farro_abi::program::{TRAP_DENORMAL, TRAP_INEXACT, TRAP_INVALID, TRAP_OVERFLOW, TRAP_UNDERFLOW, TRAP_ZERO};

#[link(name = "m")]
unsafe extern "C" {
    safe fn feenableexcept(exceptions: libc::c_int) -> libc::c_int;
}

/// The values of C's `FE_` macros on x86-64 and on AArch64.
const EXCEPTIONS: [(i64, i32, i32); 6] = [
    (TRAP_INVALID, 1, 1),
    (TRAP_DENORMAL, 2, 0),
    (TRAP_ZERO, 4, 2),
    (TRAP_OVERFLOW, 8, 4),
    (TRAP_UNDERFLOW, 16, 8),
    (TRAP_INEXACT, 32, 16),
];

fn native_exceptions() -> impl Iterator<Item = (i64, i32)> {
    EXCEPTIONS.iter().map(|&(trap, x86, arm)| (trap, if cfg!(target_arch = "x86_64") { x86 } else { arm }))
}

pub fn to_native(traps: i64) -> i32 {
    native_exceptions().filter(|(trap, _)| traps & trap != 0).map(|(_, native)| native).sum()
}

pub fn from_native(exceptions: i32) -> i64 {
    native_exceptions().filter(|(_, native)| exceptions & native != 0).map(|(trap, _)| trap).sum()
}

pub fn enable(traps: i64) {
    feenableexcept(to_native(traps));
}
