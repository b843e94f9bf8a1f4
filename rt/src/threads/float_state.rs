//! A thread's rounding mode, traps and exception flags, as one word.
//!
//! Workers adopt the caller's word and hand back the flags that they raise, so a region behaves as if one thread
//! had run it.

use std::arch::asm;

/// The bits that record exceptions.
#[cfg(target_arch = "x86_64")]
pub const FLAGS: u64 = 0x3f;
#[cfg(target_arch = "aarch64")]
pub const FLAGS: u64 = 0x9f;

#[cfg(target_arch = "x86_64")]
pub fn get() -> u64 {
    let mut state = 0u32;
    // SAFETY: stores four bytes to `state`.
    unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut state, options(nostack, preserves_flags)) };
    state.into()
}

#[cfg(target_arch = "x86_64")]
pub fn set(state: u64) {
    let state = state as u32;
    // SAFETY: the word came from `get`, so no reserved bit is set, and the team does no arithmetic of its own.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const state, options(nostack, readonly)) };
}

#[cfg(target_arch = "aarch64")]
pub fn get() -> u64 {
    let (control, status): (u64, u64);
    // SAFETY: only reads two registers.
    unsafe { asm!("mrs {}, fpcr", "mrs {}, fpsr", out(reg) control, out(reg) status, options(nostack)) };
    control << 32 | status
}

#[cfg(target_arch = "aarch64")]
pub fn set(state: u64) {
    // SAFETY: the word came from `get`, so no reserved bit is set, and the team does no arithmetic of its own.
    unsafe { asm!("msr fpcr, {}", "msr fpsr, {}", in(reg) state >> 32, in(reg) state & 0xffff_ffff, options(nostack)) };
}
