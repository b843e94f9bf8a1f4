//! The command line, the environment, other programs, and sudden ends.

use super::{assign, os_name};
use crate::{io, program};
use std::ffi::{CStr, OsStr};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::ptr::NonNull;

/// Assigns `value` to `text`, and gives its whole length or -1.
fn deliver(value: Option<impl AsRef<OsStr>>, text: &mut [u8]) -> i64 {
    let value = value.as_ref().map(AsRef::as_ref);
    assign(text, value.unwrap_or_default().as_bytes());
    value.map_or(-1, |value| value.len() as i64)
}

/// The files are flushed first, so that the command sees them and its output follows the program's.
fn shell(command: &[u8]) -> Command {
    io::flush_all();
    let mut shell = Command::new("/bin/sh");
    shell.arg("-c").arg(os_name(command));
    shell
}

/// The exit status if it waited; or else gfortran's CMDSTAT and a message.
fn execute(command: &[u8], wait: bool) -> (Option<i32>, Option<(i32, &'static str)>) {
    /// The shell's statuses for a command that it cannot run or cannot find.
    const NOT_RUN: [i32; 2] = [126, 127];
    let not_started = (None, Some((1, "Termination status of the command-language interpreter cannot be obtained")));
    let Ok(mut child) = shell(command).spawn() else { return not_started };
    if !wait {
        std::thread::spawn(move || child.wait());
        return (None, None);
    }
    let Ok(status) = child.wait() else { return not_started };
    let code = status.code().unwrap_or(status.into_raw());
    (Some(code), NOT_RUN.contains(&code).then_some((3, "Invalid command line")))
}

fn error_number() -> i32 {
    std::io::Error::last_os_error().raw_os_error().unwrap_or(0)
}

fn error_text() -> Vec<u8> {
    // SAFETY: `strerror` gives a string for any number, which is copied before another call can change it.
    unsafe { CStr::from_ptr(libc::strerror(error_number())) }.to_bytes().to_vec()
}

entries! {
    fn user_id() -> i32 {
        // SAFETY: it cannot fail.
        unsafe { libc::getuid() as i32 }
    }

    fn group_id() -> i32 {
        // SAFETY: it cannot fail.
        unsafe { libc::getgid() as i32 }
    }

    fn login_name(text: Buffer) {
        // C's own way needs shared libraries, even in a static program.
        deliver(std::env::var_os("LOGNAME").or_else(|| std::env::var_os("USER")), text);
    }

    fn kill(process: i32, signal: i32) -> i32 {
        io::flush_all();
        // SAFETY: `kill` accepts any numbers.
        if unsafe { libc::kill(process, signal) } == 0 { 0 } else { error_number() }
    }

    fn signal(signal: i32, handler: i64) -> i64 {
        // SAFETY: the program vouches for its handler.
        unsafe { libc::signal(signal, handler as libc::sighandler_t) as i64 }
    }

    fn alarm(seconds: i32, handler: i64) -> i32 {
        // SAFETY: the program vouches for its handler.
        unsafe {
            libc::signal(libc::SIGALRM, handler as libc::sighandler_t);
            libc::alarm(seconds as u32) as i32
        }
    }

    fn error_number() -> i32 {
        error_number()
    }

    fn error_text(text: Buffer) {
        assign(text, &error_text());
    }

    fn print_error(prefix: Text) {
        // There is nowhere left to report a failure.
        let _ = std::io::stderr().write_all(&[prefix, b": ", &error_text(), b"\n"].concat());
    }

    fn argument_count() -> i64 {
        std::env::args_os().len().saturating_sub(1) as i64
    }

    fn argument(number: i64, text: Buffer) -> i64 {
        deliver(usize::try_from(number).ok().and_then(|number| std::env::args_os().nth(number)), text)
    }

    fn command(text: Buffer) -> i64 {
        deliver(Some(Vec::from_iter(std::env::args_os()).join(OsStr::new(" "))), text)
    }

    fn environment_variable(name: Text, trim: i32, text: Buffer) -> i64 {
        let name = if trim != 0 { os_name(name).as_bytes() } else { name };
        let mut ended = [0; 64];
        if name.len() >= ended.len() || name.contains(&0) {
            return deliver(std::env::var_os(OsStr::from_bytes(name)), text);
        }
        ended[..name.len()].copy_from_slice(name);
        // SAFETY: the name ends in a zero, and the value is copied before this thread can change the environment.
        let value = unsafe { NonNull::new(libc::getenv(ended.as_ptr().cast())).map(|value| CStr::from_ptr(value.as_ptr())) };
        deliver(value.map(|value| OsStr::from_bytes(value.to_bytes())), text)
    }

    fn system(command: Text) -> i32 {
        shell(command).status().map_or(-1, ExitStatusExt::into_raw)
    }

    fn execute_command(command: Text, wait: i32, exit_status: *mut i32, recover: i32, message: Buffer) -> i32 {
        let (status, failure) = execute(command, wait != 0);
        if let Some(status) = status {
            // SAFETY: compiled code passes room for an integer.
            unsafe { exit_status.write(status) };
        }
        let Some((code, reason)) = failure else { return 0 };
        if recover == 0 {
            program::fail(format_args!("EXECUTE_COMMAND_LINE: {reason}"));
        }
        assign(message, reason.as_bytes());
        code
    }

    fn backtrace() {
        program::crash::report_frames();
    }

    fn abort() {
        io::flush_all();
        std::process::abort();
    }

    fn exit(status: i32) {
        program::exit(status);
    }

    fn process_id() -> i32 {
        std::process::id() as i32
    }
}
