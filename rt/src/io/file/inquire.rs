//! The answers of INQUIRE, as gfortran gives them.

use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use farro_abi::io::Specifier;

use super::buffer::identity;
use super::table::{self, Held};
use super::{End, Unit};
use crate::io::modes::{Access, Action, Delim, Encoding, Form, Keyword, Position, Round};

/// RECL= of a sequential file that was opened without one. Cut to 32 bits, it is still huge.
const DEFAULT_RECORD_LENGTH: i64 = 0x7fff_ffff_7fff_ffff;

/// The unit to which a file is connected.
pub fn unit_of(path: &Path) -> Option<Held> {
    table::unit_of(identity(&path.metadata().ok()?)).map(Held::new)
}

pub struct Inquiry<'a> {
    /// FILE=, in an inquiry by file.
    pub path: Option<&'a Path>,
    /// `None` for a number that no unit can have.
    pub held: Option<&'a Held>,
}

impl<'a> Inquiry<'a> {
    fn unit(&self) -> Option<&'a Unit> {
        self.held?.as_ref()
    }

    /// Answers an integer or logical specifier.
    pub fn number(&self, specifier: Specifier) -> Option<i64> {
        let unit = self.unit();
        Some(match specifier {
            Specifier::Exist => match self.path {
                Some(path) => path.exists().into(),
                None => self.held.is_some_and(|held| held.number() >= 0 || held.is_some()).into(),
            },
            Specifier::Opened => unit.is_some().into(),
            Specifier::Named => unit.map_or(self.path.is_some(), |unit| !unit.scratch).into(),
            Specifier::Number => self.held.filter(|held| held.is_some()).map_or(-1, |held| held.number().into()),
            Specifier::Pending => 0,
            Specifier::Recl => unit.map_or(-1, |unit| match unit.access {
                Access::Stream => -2,
                _ => unit.record_length.map_or(DEFAULT_RECORD_LENGTH, |length| length as i64),
            }),
            Specifier::NextRec => match unit.map(|unit| (unit.access, unit.record_length, unit.offset())) {
                Some((Access::Direct, Some(length), offset)) => offset.div_ceil(length) as i64 + 1,
                _ => 0,
            },
            Specifier::Pos => unit?.offset() as i64 + 1,
            Specifier::Size => match unit {
                Some(unit) => unit.file.size().map_or(-1, |size| size as i64),
                None => self.path.and_then(|path| path.metadata().ok()).map_or(-1, |file| file.len() as i64),
            },
            _ => return None,
        })
    }

    /// Answers a character specifier.
    pub fn text(&self, specifier: Specifier) -> Option<&'a [u8]> {
        match (specifier, self.unit()) {
            (Specifier::Name, Some(unit)) => (!unit.scratch).then(|| unit.name.as_os_str().as_bytes()),
            (Specifier::Name, None) => Some(self.path?.as_os_str().as_bytes()),
            (_, Some(unit)) => Some(describe_unit(unit, specifier).as_bytes()),
            (_, None) => Some(describe_unconnected(self.path, specifier).as_bytes()),
        }
    }
}

fn yes_or_no(condition: bool) -> &'static str {
    if condition { "YES" } else { "NO" }
}

fn describe_unit(unit: &Unit, specifier: Specifier) -> &'static str {
    let form = unit.form.unwrap_or_default();
    match specifier {
        Specifier::Access => unit.access.word(),
        Specifier::Action => unit.action.word(),
        Specifier::Asynchronous => unit.asynchronous.word(),
        Specifier::Form => form.word(),
        Specifier::Sequential => yes_or_no(unit.access == Access::Sequential),
        Specifier::Direct => yes_or_no(unit.access == Access::Direct),
        Specifier::Stream => yes_or_no(unit.access == Access::Stream),
        Specifier::Formatted => yes_or_no(form == Form::Formatted),
        Specifier::Unformatted => yes_or_no(form == Form::Unformatted),
        Specifier::Read => yes_or_no(unit.action != Action::Write),
        Specifier::Write => yes_or_no(unit.action != Action::Read),
        Specifier::ReadWrite => yes_or_no(unit.action == Action::ReadWrite),
        Specifier::Convert if unit.unformatted.convert.swaps() == cfg!(target_endian = "little") => "BIG_ENDIAN",
        Specifier::Convert => "LITTLE_ENDIAN",
        Specifier::Position if unit.access != Access::Direct => position(unit),
        Specifier::Sign => unit.modes.sign.word(),
        Specifier::Round if unit.modes.round == Round::Unspecified => Round::ProcessorDefined.word(),
        Specifier::Round => unit.modes.round.word(),
        _ if form == Form::Unformatted => "UNDEFINED",
        Specifier::Blank => unit.modes.blank.word(),
        Specifier::Decimal => unit.modes.decimal.word(),
        Specifier::Delim if unit.modes.delim == Delim::Unspecified => Delim::None.word(),
        Specifier::Delim => unit.modes.delim.word(),
        Specifier::Pad => unit.modes.pad.word(),
        Specifier::Encoding if unit.encoding == Encoding::Default => "UNKNOWN",
        Specifier::Encoding => unit.encoding.word(),
        Specifier::CarriageControl => "LIST",
        _ => "UNDEFINED",
    }
}

fn position(unit: &Unit) -> &'static str {
    let at_end = unit.end != End::Before || unit.file.size().is_ok_and(|size| size == unit.offset());
    match unit.offset() {
        0 if unit.end == End::Before => unit.position.word(),
        _ if at_end => Position::Append.word(),
        _ if unit.position == Position::AsIs => unit.position.word(),
        _ => "UNSPECIFIED",
    }
}

fn describe_unconnected(path: Option<&Path>, specifier: Specifier) -> &'static str {
    let permits = |mode| {
        let Some(name) = path.and_then(|path| CString::new(path.as_os_str().as_bytes()).ok()) else { return "UNKNOWN" };
        // SAFETY: `name` is a terminated string.
        yes_or_no(unsafe { libc::access(name.as_ptr(), mode) } == 0)
    };
    match specifier {
        Specifier::Read => permits(libc::R_OK),
        Specifier::Write => permits(libc::W_OK),
        Specifier::ReadWrite => permits(libc::R_OK | libc::W_OK),
        Specifier::Sequential
        | Specifier::Direct
        | Specifier::Stream
        | Specifier::Formatted
        | Specifier::Unformatted => {
            if path.is_some_and(Path::is_dir) {
                "NO"
            } else {
                "UNKNOWN"
            }
        }
        Specifier::Encoding | Specifier::Convert => "UNKNOWN",
        _ => "UNDEFINED",
    }
}
