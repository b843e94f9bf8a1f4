//! GNU's procedures on files, folders and units.

use super::{assign, os_name, slice_mut};
use crate::io;
use farro_abi::intrinsics::STATUS_VALUES;
use std::ffi::CString;
use std::fs::Metadata;
use std::io::{Error, Result, SeekFrom};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::process::{Command, Stdio};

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

/// A name for the file behind a unit.
fn unit_path(unit: i64) -> Result<String> {
    let descriptor = io::descriptor(unit).ok_or(Error::from_raw_os_error(libc::EBADF))?;
    Ok(format!("/proc/self/fd/{descriptor}"))
}

/// # Safety
/// `values` has room for `STATUS_VALUES` integers.
unsafe fn describe(file: Result<Metadata>, values: *mut i64) -> i32 {
    // SAFETY: the caller's promise.
    let values = unsafe { slice_mut(values, STATUS_VALUES) };
    status(file.map(|it| {
        let identity =
            [it.dev(), it.ino(), it.mode().into(), it.nlink(), it.uid().into(), it.gid().into(), it.rdev(), it.size()];
        values[..8].copy_from_slice(&identity.map(|value| value as i64));
        values[8..].copy_from_slice(&[it.atime(), it.mtime(), it.ctime(), it.blksize() as i64, it.blocks() as i64]);
    }))
}

fn zero_if(succeeded: bool) -> i32 {
    if succeeded { 0 } else { -1 }
}

entries! {
    fn link(from: Text, to: Text) -> i32 {
        status(std::fs::hard_link(os_name(from), os_name(to)))
    }

    fn symbolic_link(from: Text, to: Text) -> i32 {
        status(std::os::unix::fs::symlink(os_name(from), os_name(to)))
    }

    fn change_mode(path: Text, mode: Text) -> i32 {
        let ended = Command::new("chmod").arg("--").args([os_name(mode), os_name(path)]).stderr(Stdio::null()).status();
        (!ended.is_ok_and(|ended| ended.success())).into()
    }

    fn umask(mask: i32) -> i32 {
        // SAFETY: `umask` accepts any number.
        unsafe { libc::umask(mask as libc::mode_t) as i32 }
    }

    fn file_status(path: Text, follows_links: i32, values: *mut i64) -> i32 {
        let read = if follows_links != 0 { std::fs::metadata } else { std::fs::symlink_metadata };
        // SAFETY: compiled code passes room for all the values.
        unsafe { describe(read(os_name(path)), values) }
    }

    fn unit_status(unit: i64, values: *mut i64) -> i32 {
        io::flush_unit(unit);
        // SAFETY: compiled code passes room for all the values.
        unsafe { describe(unit_path(unit).and_then(std::fs::metadata), values) }
    }

    fn terminal_name(unit: i64, text: Buffer) {
        let name = unit_path(unit).and_then(std::fs::read_link).ok().filter(|_| is_terminal(unit));
        assign(text, name.unwrap_or_default().as_os_str().as_bytes());
    }

    fn unit_descriptor(unit: i64) -> i32 {
        io::descriptor(unit).unwrap_or(-1)
    }

    fn tell(unit: i64) -> i64 {
        io::tell(unit).map_or(-1, |offset| offset as i64)
    }

    fn seek(unit: i64, offset: i64, whence: i32) -> i32 {
        let to = match whence {
            libc::SEEK_SET => u64::try_from(offset).ok().map(SeekFrom::Start),
            libc::SEEK_CUR => Some(SeekFrom::Current(offset)),
            libc::SEEK_END => Some(SeekFrom::End(offset)),
            _ => None,
        };
        zero_if(to.is_some_and(|to| io::seek(unit, to)))
    }

    fn get_byte(unit: i64, text: Buffer) -> i32 {
        let byte = io::get_byte(unit);
        assign(text, byte.as_slice());
        zero_if(byte.is_some())
    }

    fn put_byte(unit: i64, text: Text) -> i32 {
        zero_if(text.first().is_some_and(|&byte| io::put_byte(unit, byte)))
    }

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
        is_terminal(unit).into()
    }
}

fn is_terminal(unit: i64) -> bool {
    // SAFETY: `isatty` accepts any number.
    io::descriptor(unit).is_some_and(|descriptor| unsafe { libc::isatty(descriptor) } != 0)
}
