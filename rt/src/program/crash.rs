//! On a fatal signal: flushes the files, says what happened and where, and dies of that signal.
//!
//! The handler is not async-signal-safe. The program is lost anyway, and an alarm ends it if the report hangs.

use std::backtrace::Backtrace;
use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use super::report;

/// Room for the handler when the program has overflowed its own stack. Untouched until then.
const STACK_BYTES: usize = 1 << 20;
const REPORT_SECONDS: u32 = 10;
const MOST_FRAMES: usize = 20;

/// The start of the undefined instruction that compiled code runs instead of dividing an integer by zero.
const TRAP: [u8; 2] = if cfg!(target_arch = "x86_64") { [0x0f, 0x0b] } else { [0x1f, 0xc1] };
/// C's `FPE_INTDIV`.
const DIVISION_BY_ZERO: c_int = 1;

const SIGNALS: [(c_int, &str); 5] = [
    (libc::SIGSEGV, "SIGSEGV: invalid memory reference"),
    (libc::SIGBUS, "SIGBUS: access to an undefined portion of a memory object"),
    (libc::SIGFPE, "SIGFPE: erroneous arithmetic operation"),
    (libc::SIGILL, "SIGILL: illegal instruction"),
    (libc::SIGABRT, "SIGABRT: process abort signal"),
];

pub fn install() {
    // SAFETY: the structures are fully set, the stack is never freed, and the handler has the SA_SIGINFO signature.
    unsafe {
        // Not from `malloc`, where a leak checker would report it.
        let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        let ss_sp = libc::mmap(null_mut(), STACK_BYTES, access, flags, -1, 0);
        let stack = libc::stack_t { ss_sp, ss_flags: 0, ss_size: STACK_BYTES };
        if ss_sp != libc::MAP_FAILED {
            libc::sigaltstack(&stack, null_mut());
        }
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = handle as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK;
        for (signal, _) in SIGNALS {
            libc::sigaction(signal, &action, null_mut());
        }
    }
}

/// What the `si_code` of a SIGFPE says.
fn arithmetic_fault(code: c_int) -> Option<&'static str> {
    const FAULTS: [&str; 7] = [
        "integer division by zero",
        "integer overflow",
        "floating-point division by zero",
        "floating-point overflow",
        "floating-point underflow",
        "inexact floating-point result",
        "invalid floating-point operation",
    ];
    FAULTS.get(usize::try_from(code - 1).ok()?).copied()
}

fn move_program_counter(context: &mut libc::ucontext_t, bytes: i64) {
    #[cfg(target_arch = "x86_64")]
    let counter = &mut context.uc_mcontext.gregs[libc::REG_RIP as usize];
    #[cfg(target_arch = "aarch64")]
    let counter = &mut context.uc_mcontext.pc;
    *counter = counter.wrapping_add(bytes as _);
}

extern "C" fn handle(signal: c_int, information: *mut libc::siginfo_t, context: *mut c_void) {
    // An earlier iteration may yet stop the program, and then this one would never have run.
    crate::threads::turns::await_turn_after_fault();
    // SAFETY: `alarm` is always safe, and the kernel passes valid information.
    let (signal, code) = unsafe {
        libc::alarm(REPORT_SECONDS);
        let information = &*information;
        let is_check =
            signal == libc::SIGILL && information.si_code > 0 && information.si_addr().cast::<[u8; 2]>().read() == TRAP;
        if is_check { (libc::SIGFPE, DIVISION_BY_ZERO) } else { (signal, information.si_code) }
    };
    // SAFETY: the kernel passes a valid context.
    let context = unsafe { &mut *context.cast() };
    // A backtrace takes each address for a return address, and looks up the byte before it.
    move_program_counter(context, 1);
    let description = SIGNALS.iter().find(|(number, _)| *number == signal).map_or("", |(_, text)| text);
    let fault =
        arithmetic_fault(code).filter(|_| signal == libc::SIGFPE).map_or(String::new(), |text| format!(" ({text})"));
    report(format!("\nProgram received signal {description}{fault}.\n").as_bytes());
    report_frames();
    move_program_counter(context, -1);
    // SAFETY: both are always safe to call. The signal is delivered when the handler returns, if not before.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

pub fn report_frames() {
    report(fortran_frames(&Backtrace::force_capture().to_string()).as_bytes());
}

/// Keeps, from the standard library's backtrace, the frames that are neither the runtime's nor the C library's.
fn fortran_frames(backtrace: &str) -> String {
    let mut frames: Vec<(&str, Option<&str>)> = Vec::new();
    for line in backtrace.lines().map(str::trim) {
        match (line.strip_prefix("at "), frames.last_mut()) {
            (Some(place), Some(frame)) => frame.1 = Some(place.trim_start_matches("./").trim_end_matches(":0")),
            _ => frames.push((line.split_once(": ").map_or(line, |(_, name)| name), None)),
        }
    }
    let has_main_program = frames.iter().any(|(name, _)| *name == "MAIN__");
    let is_foreign = |name: &str| {
        name == "main" && has_main_program
            || name.contains("::")
            || ["<", "farro_", "__libc", "_start", "__GI", "__pthread"].iter().any(|start| name.starts_with(start))
    };
    frames.retain(|(name, _)| !is_foreign(name));
    let mut text = String::new();
    for (name, place) in frames.iter().take(MOST_FRAMES) {
        // Internal procedures and outlined loops have suffixes.
        let name = name.split('.').next().unwrap_or(name);
        text += &place.map_or_else(|| format!("  in {name}\n"), |place| format!("  in {name} at {place}\n"));
    }
    if frames.iter().all(|(_, place)| place.is_none()) {
        text += "Compile and link with -g to see the file and line.\n";
    }
    text
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_programs_frames_are_shown() {
        let backtrace =
            "0: farro_rt::program::crash::handle\n1: <unknown>\n2: solve_.kernel0\n   at ./a.f90:7:0\n3: _start\n";
        assert_eq!(super::fortran_frames(backtrace), "  in solve_ at a.f90:7\n");
    }
}
