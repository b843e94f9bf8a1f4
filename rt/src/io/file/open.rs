//! OPEN and CLOSE. A statement that fails leaves the file as it was.

use std::ffi::{CString, OsString};
use std::fs::{File, Metadata, OpenOptions};
use std::io;
use std::os::fd::FromRawFd;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use farro_abi::io::Specifier;

use super::buffer::{Buffer, identity};
use super::table::Held;
use super::{End, Unit};
use crate::io::error::{Code, Error, Result};
use crate::io::modes::{Access, Action, Asynchronous, Convert, Encoding, Form, Keyword, Modes, Position, Status};
use crate::io::specifiers::{Specifiers, spelling};

pub fn open(held: &mut Held, given: &Specifiers, is_new_unit: bool) -> Result {
    let status = given.keyword()?.unwrap_or_default();
    if matches!(status, Status::Keep | Status::Delete) {
        return Err(given.bad(Specifier::Status));
    }
    let number = held.number();
    let names_own_file = |unit: &Unit| given.path().is_none_or(|path| is_file_of(unit, path));
    match held.as_mut() {
        Some(unit) if names_own_file(unit) => reopen(unit, status, given),
        None if number < 0 && !is_new_unit => Code::BadOption.fail("Bad unit number in OPEN statement"),
        _ => connect(held, status, given).map(drop),
    }
}

/// The unit, after connecting it to `fort.N` if need be.
#[inline]
pub fn connected(held: &mut Held) -> Result<&mut Unit> {
    if held.is_none() {
        let message = "Unit number is negative and unit was not already opened with OPEN(NEWUNIT=...)";
        Code::BadOption.fail_if(held.number() < 0, message)?;
        connect(held, Status::Unknown, &Specifiers::new(farro_abi::io::Verb::Open))?.form = None;
    }
    Ok(held.as_mut().expect("just connected"))
}

fn is_file_of(unit: &Unit, path: &Path) -> bool {
    path.metadata().is_ok_and(|metadata| unit.file.identity() == Some(identity(&metadata)))
}

fn check_form(form: Form, given: &Specifiers) -> Result {
    let mut formatted_only = Modes::SPECIFIERS.into_iter().chain([Specifier::Encoding]);
    match formatted_only.find(|&specifier| form == Form::Unformatted && given.has(specifier)) {
        Some(specifier) => Code::OptionConflict
            .fail(format_args!("{} parameter conflicts with UNFORMATTED form in OPEN statement", spelling(specifier))),
        None => Ok(()),
    }
}

fn reopen(unit: &mut Unit, status: Status, given: &Specifiers) -> Result {
    fn cannot_change(specifier: Specifier) -> Result {
        Code::BadOption.fail(format_args!("Cannot change {} parameter in OPEN statement", spelling(specifier)))
    }
    fn keep<K: Keyword>(old: K, given: &Specifiers) -> Result {
        if given.keyword::<K>()?.is_some_and(|new| new != old) { cannot_change(K::SPECIFIER) } else { Ok(()) }
    }
    if !(matches!(status, Status::Old | Status::Unknown) || status == Status::Scratch && unit.scratch) {
        return cannot_change(Specifier::Status);
    }
    keep(unit.access, given)?;
    keep(unit.form.unwrap_or_default(), given)?;
    keep(unit.action, given)?;
    if let Some(length) = given.number(Specifier::Recl).map(|length| length as u64) {
        match unit.file.is_standard() {
            true => unit.record_length = Some(length),
            false if unit.record_length != Some(length) => return cannot_change(Specifier::Recl),
            false => {}
        }
    }
    check_form(unit.form.unwrap_or_default(), given)?;
    unit.modes.change(given)?;
    unit.encoding = given.keyword()?.unwrap_or(unit.encoding);
    move_to(unit, given.keyword()?.unwrap_or_default())
}

fn move_to(unit: &mut Unit, position: Position) -> Result {
    if position != Position::AsIs && unit.file.is_regular() {
        unit.end_line()?;
        unit.file.seek(if position == Position::Append { unit.file.size()? } else { 0 })?;
        (unit.position, unit.end) = (position, End::Before);
    }
    Ok(())
}

fn connect<'a>(held: &'a mut Held, status: Status, given: &Specifiers) -> Result<&'a mut Unit> {
    let (access, position) = match (given.keyword()?.unwrap_or_default(), given.keyword()?) {
        (Access::Append, None | Some(Position::Append)) => (Access::Sequential, Position::Append),
        (Access::Append, _) => return Code::BadOption.fail("Conflicting ACCESS and POSITION flags in OPEN statement"),
        (Access::Direct, Some(_)) => return Code::BadOption.fail("Cannot use POSITION with direct access files"),
        (access, position) => (access, position.unwrap_or_default()),
    };
    let form =
        given.keyword()?.unwrap_or(if access == Access::Sequential { Form::Formatted } else { Form::Unformatted });
    let mut modes = Modes::default();
    modes.change(given)?;
    let (encoding, asynchronous): (Option<Encoding>, Option<Asynchronous>) = (given.keyword()?, given.keyword()?);
    let (action, convert): (Option<Action>, Option<Convert>) = (given.keyword()?, given.keyword()?);
    check_form(form, given)?;
    let length = given.number(Specifier::Recl);
    let missing_length = access == Access::Direct && length.is_none();
    Code::MissingOption.fail_if(missing_length, "Missing RECL parameter in OPEN statement")?;
    let bad_length = length.is_some_and(|length| length <= 0);
    Code::BadOption.fail_if(bad_length, "RECL parameter is non-positive in OPEN statement")?;
    let named_scratch = status == Status::Scratch && given.has(Specifier::File);
    Code::BadOption.fail_if(named_scratch, "FILE parameter must not be present in OPEN statement")?;

    disconnect(held, false)?;
    let (metadata, file, name, action) = if status == Status::Scratch {
        let (file, name) = scratch_file().map_err(|error| Error::from(error).during("Cannot open scratch file"))?;
        (file.metadata()?, file, name, action.unwrap_or_default())
    } else {
        let name = given.path().map_or_else(|| format!("fort.{}", held.number()).into(), Path::to_path_buf);
        let (metadata, file, action) = named_file(&name, status, action)
            .map_err(|error| Error::from(error).during(format_args!("Cannot open file '{}'", name.display())))?;
        (metadata, file, name, action)
    };
    let mut unit = Unit::new(Buffer::new(file, metadata.is_file()), name, action);
    unit.scratch = status == Status::Scratch;
    (unit.access, unit.form, unit.modes) = (access, Some(form), modes);
    (unit.encoding, unit.asynchronous) = (encoding.unwrap_or_default(), asynchronous.unwrap_or_default());
    unit.record_length = length.map(|length| length as u64);
    unit.unformatted.convert = convert.unwrap_or(unit.unformatted.convert);
    let unit = held.connect(unit, identity(&metadata));
    move_to(unit, position)?;
    Ok(unit)
}

/// Without ACTION=, takes as much access as the file's permissions give.
fn named_file(name: &Path, status: Status, action: Option<Action>) -> io::Result<(Metadata, File, Action)> {
    let attempt = |action| {
        let creation = match status {
            Status::New => libc::O_CREAT | libc::O_EXCL,
            Status::Replace => libc::O_CREAT | libc::O_TRUNC,
            Status::Unknown if action != Action::Read => libc::O_CREAT,
            _ => 0,
        };
        let mut options = OpenOptions::new();
        let file =
            options.read(action != Action::Write).write(action != Action::Read).custom_flags(creation).open(name)?;
        let metadata = file.metadata()?;
        if metadata.is_dir() { Err(io::Error::from_raw_os_error(libc::EISDIR)) } else { Ok((metadata, file, action)) }
    };
    let denied = |error: &io::Error| matches!(error.raw_os_error(), Some(libc::EACCES | libc::EPERM | libc::EROFS));
    match attempt(action.unwrap_or_default()) {
        Err(error) if action.is_none() && denied(&error) => {
            attempt(Action::Read).or_else(|_| attempt(Action::Write)).map_err(|_| error)
        }
        result => result,
    }
}

/// A file that has already lost its name, so that nothing is left however the program ends.
fn scratch_file() -> io::Result<(File, PathBuf)> {
    let pattern = std::env::temp_dir().join("farro-XXXXXX").into_os_string().into_vec();
    let mut name = CString::new(pattern)?.into_bytes_with_nul();
    // SAFETY: `name` is a writable, terminated string.
    let descriptor = unsafe { libc::mkostemp(name.as_mut_ptr().cast(), libc::O_CLOEXEC) };
    if descriptor < 0 {
        return Err(io::Error::last_os_error());
    }
    // SAFETY: the descriptor is new, and nothing else owns it.
    let file = unsafe { File::from_raw_fd(descriptor) };
    name.pop();
    let name = PathBuf::from(OsString::from_vec(name));
    std::fs::remove_file(&name)?;
    Ok((file, name))
}

pub fn close(held: &mut Held, given: &Specifiers) -> Result {
    Code::BadUnit.fail_if(held.number() == -1, "Unit number is negative with no preceding OPEN(NEWUNIT=...)")?;
    match given.keyword()? {
        Some(Status::Keep) if held.as_ref().is_some_and(|unit| unit.scratch) => {
            disconnect(held, false)?;
            Code::BadOption.fail("Can't KEEP a scratch file on CLOSE")
        }
        None | Some(Status::Keep) => disconnect(held, false),
        Some(Status::Delete) => disconnect(held, true),
        Some(_) => Err(given.bad(Specifier::Status)),
    }
}

fn disconnect(held: &mut Held, delete: bool) -> Result {
    let Some(mut unit) = held.disconnect() else { return Ok(()) };
    let ended = if unit.file.is_standard() { Ok(()) } else { unit.end_line() };
    let delete = delete && !unit.scratch && !unit.file.is_standard();
    let closed = unit.file.close().map_err(Error::from);
    if delete {
        std::fs::remove_file(&unit.name).map_err(|error| Error::from(error).during("File cannot be deleted"))?;
    }
    ended.and(closed).map_err(|error| error.during(format_args!("Cannot write file '{}'", unit.name.display())))
}
