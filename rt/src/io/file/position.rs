//! REWIND, BACKSPACE, ENDFILE and FLUSH.

use super::table::Held;
use super::{End, Unit, open, unformatted};
use crate::io::error::{Code, Result};
use crate::io::modes::{Access, Action, Form, Position};
use crate::io::text::line::LineState;

pub fn rewind(held: &mut Held) -> Result {
    let Some(unit) = held.as_mut() else { return Ok(()) };
    Code::BadOption.fail_if(unit.access == Access::Direct, "Cannot REWIND a file opened for DIRECT access")?;
    unit.end_line()?;
    if unit.file.is_regular() || unit.action == Action::Read {
        unit.file.seek(0)?;
    }
    (unit.end, unit.position) = (End::Before, Position::Rewind);
    Ok(unit.file.synchronize()?)
}

pub fn backspace(held: &mut Held) -> Result {
    let Some(unit) = held.as_mut() else { return Code::BadUnit.fail("Unattached unit") };
    let unformatted = unit.form == Some(Form::Unformatted);
    Code::OptionConflict.fail_if(unit.access == Access::Direct, "Cannot BACKSPACE a file opened for DIRECT access")?;
    let unformatted_stream = unformatted && unit.access == Access::Stream;
    Code::OptionConflict.fail_if(unformatted_stream, "Cannot BACKSPACE an unformatted stream file")?;
    if matches!(std::mem::replace(&mut unit.end, End::Before), End::ReadPast | End::WrittenPast) {
        return Ok(());
    }
    if unformatted { unformatted::backspace(unit) } else { backspace_line(unit) }
}

fn backspace_line(unit: &mut Unit) -> Result {
    if let LineState::Reading { origin } = unit.line.state {
        unit.line.reset();
        return Ok(unit.file.seek(origin)?);
    }
    unit.end_line()?;
    unit.file.seek(unit.file.position().saturating_sub(1))?;
    Ok(unit.file.seek_line_start()?)
}

pub fn endfile(held: &mut Held) -> Result {
    let unit = open::connected(held)?;
    let direct = unit.access == Access::Direct;
    Code::OptionConflict.fail_if(direct, "Cannot perform ENDFILE on a file opened for DIRECT access")?;
    let past = unit.end == End::WrittenPast;
    Code::OptionConflict.fail_if(past, "Cannot perform ENDFILE on a file already positioned after the EOF marker")?;
    match unit.line.state {
        LineState::Reading { .. } if unit.access == Access::Sequential => unit.line.reset(),
        _ => unit.end_line()?,
    }
    unit.file.truncate()?;
    if unit.access == Access::Sequential {
        unit.end = End::WrittenPast;
    }
    Ok(unit.file.flush()?)
}

pub fn flush(held: &mut Held) -> Result {
    let Some(unit) = held.as_mut() else { return Code::NoFlush.fail("Specified UNIT in FLUSH is not connected") };
    Ok(unit.file.synchronize()?)
}
