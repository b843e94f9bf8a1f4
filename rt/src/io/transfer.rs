//! READ and WRITE: checks the statement against its unit, positions the file, and routes items to their editing.

use farro_abi::io::{COUNTS_SIZE, Category, Editing, HANDLES_END, HANDLES_EOR, HANDLES_ERROR, Specifier};

use super::error::{Code, Result};
use super::file::unformatted::Record;
use super::file::{End, Unit};
use super::format::transfer::Cursor;
use super::item::Run;
use super::list::designator::DefinedElement;
use super::list::namelist::Namelist;
use super::list::read::Reader;
use super::list::write::Writer;
use super::modes::{Access, Action, Advance, Encoding, Form, Modes};
use super::specifiers::Specifiers;
use super::standard;
use super::text::line::LineState;
use super::text::{self, Medium, Text};

/// The state of a data transfer. Its buffers serve one statement after another.
pub struct Transfer {
    pub editing: Editing,
    pub text: text::State,
    pub cursor: Cursor,
    pub namelist: Namelist,
    pub reader: Reader,
    pub writer: Writer,
    pub record: Record,
    /// A child statement works within its parent's record.
    pub is_child: bool,
}

impl Transfer {
    pub fn new() -> Transfer {
        Transfer {
            editing: Editing::Unformatted,
            text: text::State::default(),
            cursor: Cursor::default(),
            namelist: Namelist::default(),
            reader: Reader::default(),
            writer: Writer::default(),
            record: Record::default(),
            is_child: false,
        }
    }

    /// After this succeeds, the transfer has the unit's unfinished record until `release`.
    #[inline]
    pub fn acquire(&mut self, medium: &mut Medium, given: &Specifiers, flags: i32) -> Result {
        let state = &mut self.text;
        (state.items, state.size, state.follows_list) = (0, 0, false);
        state.advance = given.keyword()?.unwrap_or_default();
        let only_eor = flags & (HANDLES_ERROR | HANDLES_END | HANDLES_EOR) == HANDLES_EOR;
        let needs_advance = (only_eor || flags & COUNTS_SIZE != 0) && given.has(Specifier::Advance);
        Code::MissingOption.fail_if(
            needs_advance && state.advance == Advance::Yes,
            "EOR and SIZE specifications require an ADVANCE specification of NO",
        )?;

        match medium {
            Medium::Internal(internal) => {
                let wide = internal.records.category == Category::Wide;
                state.modes = Modes::default();
                state.modes.change(given)?;
                (state.encoding, state.limit) =
                    if wide { (Encoding::Utf8, usize::MAX) } else { (Encoding::Default, internal.records.bytes) };
                state.line.reset();
            }
            Medium::File(unit) => {
                state.modes = unit.modes;
                state.modes.change(given)?;
                check(unit, self.editing, state.reading, given)?;
                position(unit, state.reading, given)?;
                let limit = unit.record_length.filter(|_| unit.access != Access::Stream);
                (state.encoding, state.limit) = (unit.encoding, limit.map_or(usize::MAX, |length| length as usize));
                std::mem::swap(&mut state.line, &mut unit.line);
            }
        }
        Ok(())
    }

    #[inline]
    pub fn begin(&mut self, medium: Medium) -> Result {
        match (self.editing, medium) {
            (Editing::Unformatted, Medium::File(unit)) if !self.is_child => self.record.begin(unit, self.text.reading),
            (Editing::Unformatted | Editing::Formatted, _) => Ok(()),
            (editing, medium) => {
                self.writer = Writer::default();
                self.reader.start(editing == Editing::Namelist);
                let text = &mut Text { state: &mut self.text, medium };
                match (editing, text.state.reading) {
                    (Editing::Namelist, true) => self.namelist.begin_reading(text, &mut self.reader),
                    (Editing::Namelist, false) => self.namelist.begin_writing(text),
                    _ => Ok(()),
                }
            }
        }
    }

    #[inline]
    pub fn items(&mut self, medium: Medium, run: Run) -> Result {
        match (self.editing, self.text.reading, medium) {
            (Editing::Unformatted, true, Medium::File(unit)) => self.record.read(unit, run),
            (Editing::Unformatted, false, Medium::File(unit)) => self.record.write(unit, run),
            (Editing::Formatted, true, medium) => self.cursor.read(&mut Text { state: &mut self.text, medium }, run),
            (Editing::Formatted, false, medium) => self.cursor.write(&mut Text { state: &mut self.text, medium }, run),
            (_, true, medium) => self.reader.read(&mut Text { state: &mut self.text, medium }, run),
            (_, false, medium) => self.writer.write(&mut Text { state: &mut self.text, medium }, run),
        }
    }

    /// # Safety
    /// `data` must be the namelist object just described.
    pub unsafe fn namelist_object(&mut self, medium: Medium, data: *mut u8) -> Result<Option<DefinedElement>> {
        let text = &mut Text { state: &mut self.text, medium };
        // SAFETY: passed on from the caller.
        unsafe {
            match text.state.reading {
                true => self.namelist.read_object(text, &mut self.reader, data),
                false => self.namelist.write_object(text, data),
            }
        }
    }

    pub fn finish(&mut self, medium: Medium) -> Result {
        let text = &mut Text { state: &mut self.text, medium };
        match (self.editing, text.state.reading, &mut text.medium) {
            (Editing::Unformatted, ..) if self.is_child => {}
            (Editing::Unformatted, true, Medium::File(unit)) => return self.record.end_reading(unit),
            (Editing::Unformatted, false, Medium::File(unit)) => return self.record.end_writing(unit),
            (Editing::Formatted, ..) => {
                self.cursor.finish(text)?;
                if self.cursor.keeps_record {
                    text.state.advance = Advance::No;
                }
            }
            (Editing::Namelist, false, _) => Namelist::end_writing(text)?,
            (Editing::ListDirected, true, _) => text.state.follows_list = self.is_child && self.reader.after_value,
            _ => {}
        }
        if self.is_child { Ok(()) } else { text.finish() }
    }

    /// After an error, keeps what was written and leaves the file between records.
    pub fn abandon(&mut self, medium: Medium) {
        if !self.text.reading && !self.text.line.bytes.is_empty() {
            // The first error is the one to report.
            let _ = Text { state: &mut self.text, medium }.next_record();
        }
        self.text.line.reset();
    }

    #[inline]
    pub fn release(&mut self, unit: &mut Unit) -> Result {
        std::mem::swap(&mut self.text.line, &mut unit.line);
        if self.text.reading {
            return Ok(());
        }
        // Cutting the file only now lets a large record reuse the pages of the one that it replaces.
        if unit.access == Access::Sequential && std::mem::replace(&mut unit.end, End::At) != End::At {
            unit.file.truncate()?;
        }
        standard::after_write(unit)
    }
}

fn check(unit: &mut Unit, editing: Editing, reading: bool, given: &Specifiers) -> Result {
    match (unit.action, reading) {
        (Action::Write, true) => return Code::BadAction.fail("Read not permitted on file opened for WRITE"),
        (Action::Read, false) => return Code::BadAction.fail("Write not permitted on file opened for READ"),
        _ => {}
    }
    let form = if editing == Editing::Unformatted { Form::Unformatted } else { Form::Formatted };
    let conflict = match (*unit.form.get_or_insert(form), unit.access, given.has(Specifier::Rec)) {
        (Form::Unformatted, ..) if editing == Editing::Namelist => {
            "Namelist formatting for unit connected with FORM='UNFORMATTED'"
        }
        (Form::Unformatted, ..) if form == Form::Formatted => "Format present for UNFORMATTED data transfer",
        (Form::Formatted, ..) if form == Form::Unformatted => "Missing format for FORMATTED data transfer",
        (_, Access::Direct, false) => {
            return Code::MissingOption.fail("Direct access data transfer requires record number");
        }
        (_, Access::Sequential, true) => "Record number not allowed for sequential access data transfer",
        (_, Access::Stream, true) => "Record number not allowed for stream access data transfer",
        (_, Access::Direct, _) if given.has(Specifier::Advance) => {
            "ADVANCE specification conflicts with sequential access"
        }
        _ if unit.end == End::WrittenPast || unit.end == End::ReadPast && reading => {
            "Sequential READ or WRITE not allowed after EOF marker, possibly use REWIND or BACKSPACE"
        }
        _ => return Ok(()),
    };
    Code::OptionConflict.fail(conflict)
}

fn position(unit: &mut Unit, reading: bool, given: &Specifiers) -> Result {
    match (unit.line.state, reading) {
        (LineState::Writing, true) if unit.access == Access::Sequential => {
            return Code::BadOption.fail("Cannot READ after a nonadvancing WRITE");
        }
        (LineState::Writing, true) | (LineState::Reading { .. }, false) => unit.drop_line()?,
        _ => {}
    }
    if let Some(position) = given.number(Specifier::Pos) {
        let message = "POS=specifier not allowed, Try OPEN with ACCESS='stream'";
        Code::BadOption.fail_if(unit.access != Access::Stream, message)?;
        Code::BadOption.fail_if(position <= 0, "POS=specifier must be positive")?;
        unit.line.reset();
        unit.file.seek(position as u64 - 1)?;
    }
    if let (Some(record), Some(length)) = (given.number(Specifier::Rec), unit.record_length) {
        Code::BadOption.fail_if(record <= 0, "Record number must be positive")?;
        let offset =
            (record - 1).checked_mul(length as i64).ok_or_else(|| Code::BadOption.error("Record number too large"))?;
        unit.line.reset();
        unit.file.seek(offset as u64)?;
        Code::BadOption.fail_if(reading && unit.file.available()?.is_empty(), "Non-existing record number")?;
    }

    Ok(())
}
