//! GNU's procedures on files, folders and units.

use super::{assign, os_name};
use crate::io;
use std::ffi::CString;
use std::io::{Error, Result};
use std::os::unix::ffi::OsStrExt;

/// 0, or the `errno` of a failure.
fn status(result: Result<()>) -> i32 {
    result.map_or_else(|error| error.raw_os_error().unwrap_or(libc::EINVAL), |()| 0)
}

/// Turns the result of a C function that sets `errno` into Rust's.
fn checked(result: i32) -> Result<()> {
    if result < 0 { Err(Error::last_os_error()) } else { Ok(()) }
}

/// A name that does not fit is an error.
fn assign_whole(text: &mut [u8], name: &[u8]) -> Result<()> {
    assign(text, name);
    if name.len() <= text.len() { Ok(()) } else { Err(Error::from_raw_os_error(libc::ERANGE)) }
}

fn check_access(path: &[u8], mode: &[u8]) -> Result<()> {
    let wanted = mode.iter().try_fold(libc::F_OK, |wanted, letter| match letter.to_ascii_lowercase() {
        b'r' => Ok(wanted | libc::R_OK),
        b'w' => Ok(wanted | libc::W_OK),
        b'x' => Ok(wanted | libc::X_OK),
        b' ' => Ok(wanted),
        _ => Err(Error::from_raw_os_error(-1)),
    })?;
    let path = CString::new(os_name(path).as_bytes())?;
    // SAFETY: `path` ends in a zero byte.
    checked(unsafe { libc::access(path.as_ptr(), wanted) })
}

entries! {
    fn current_folder(text: Buffer) -> i32 {
        status(std::env::current_dir().and_then(|folder| assign_whole(text, folder.as_os_str().as_bytes())))
    }

    fn host_name(text: Buffer) -> i32 {
        let mut name = [0_u8; 256];
        // SAFETY: the size is that of `name`.
        let found = checked(unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len()) });
        status(found.and_then(|()| assign_whole(text, os_name(&name).as_bytes())))
    }

    fn change_folder(path: Text) -> i32 {
        status(std::env::set_current_dir(os_name(path)))
    }

    fn unlink(path: Text) -> i32 {
        status(std::fs::remove_file(os_name(path)))
    }

    fn rename(from: Text, to: Text) -> i32 {
        status(std::fs::rename(os_name(from), os_name(to)))
    }

    fn access(path: Text, mode: Text) -> i32 {
        status(check_access(path, mode))
    }

    fn flush_unit(unit: i64) {
        io::flush_unit(unit);
    }

    fn flush_all() {
        io::flush_all();
    }

    fn is_terminal(unit: i64) -> i32 {
        // SAFETY: `isatty` accepts any number.
        io::descriptor(unit).map_or(0, |descriptor| unsafe { libc::isatty(descriptor) })
    }
}
