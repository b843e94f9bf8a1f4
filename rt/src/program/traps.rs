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

pub fn enable(traps: i64) {
    let chosen = EXCEPTIONS.iter().filter(|(trap, ..)| traps & trap != 0);
    feenableexcept(chosen.map(|&(_, x86, arm)| if cfg!(target_arch = "x86_64") { x86 } else { arm }).sum());
}
