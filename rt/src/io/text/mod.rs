//! Formatted records, in a file or in a character variable, and the fields in them.

pub mod characters;
pub mod line;
pub mod number;
pub mod read;
pub mod real;
pub mod write;

use std::ops::Range;

use farro_abi::io::Category;

use super::error::{Error, Result};
use super::file::Unit;
use super::item::{Run, assign_text};
use super::modes::{Access, Advance, Encoding, Modes, Pad};
use line::{Line, LineState};

const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// An internal unit, with the number of records that have been passed.
pub struct Internal {
    pub records: Run,
    pub passed: usize,
}

pub enum Medium<'a> {
    File(&'a mut Unit),
    Internal(&'a mut Internal),
}

/// What a formatted statement keeps from one item to the next.
#[derive(Default)]
pub struct State {
    pub line: Line,
    pub reading: bool,
    pub advance: Advance,
    pub modes: Modes,
    pub encoding: Encoding,
    /// The longest record that may be written.
    pub limit: usize,
    /// The number of the current item, for messages.
    pub items: usize,
    /// Characters read, for SIZE=.
    pub size: usize,
    /// The last child statement was a list-directed READ.
    pub follows_list: bool,
    /// Space in which fields are put together.
    pub field: Vec<u8>,
    pub digits: Vec<u8>,
}

pub struct Text<'a> {
    pub state: &'a mut State,
    pub medium: Medium<'a>,
}

impl Text<'_> {
    /// A column holds one character, however many bytes that has.
    #[inline]
    pub fn move_by(&mut self, columns: isize) -> Result {
        let bytes = if self.state.encoding == Encoding::Utf8 { self.bytes_in(columns)? } else { columns };
        let line = &mut self.state.line;
        line.at = line.at.saturating_add_signed(bytes).max(line.left);
        Ok(())
    }

    pub fn move_to(&mut self, column: usize) -> Result {
        self.state.line.at = self.state.line.left;
        self.move_by(column as isize)
    }

    /// The bytes in so many columns of UTF-8 after this one, or before it.
    fn bytes_in(&mut self, columns: isize) -> Result<isize> {
        if self.state.reading {
            self.fetch()?;
        }
        let (line, count) = (&self.state.line, columns.unsigned_abs());
        let extra = |text| characters::decode(text, Encoding::Utf8).map(|(_, bytes)| bytes as isize - 1);
        if columns >= 0 {
            return Ok(columns + extra(line.rest()).take(count).sum::<isize>());
        }
        let blanks = line.at.saturating_sub(line.bytes.len());
        let before: Vec<isize> = extra(&line.bytes[..line.at - blanks]).collect();
        Ok(columns - before.iter().rev().take(count.saturating_sub(blanks)).sum::<isize>())
    }

    pub fn next_record(&mut self) -> Result {
        if self.state.reading {
            self.fetch()?
        } else {
            self.send_record()?
        }
        self.state.line.reset();
        Ok(())
    }

    /// Leaves the record as the end of the statement should.
    pub fn finish(&mut self) -> Result {
        match (self.state.advance, self.state.reading, &self.medium) {
            (_, true, Medium::Internal(_)) => Ok(()),
            (Advance::Yes, ..) | (.., Medium::Internal(_)) => self.next_record(),
            (Advance::No, true, _) => {
                let line = &mut self.state.line;
                line.left = line.at;
                Ok(())
            }
            (Advance::No, false, _) => {
                self.space(0)?;
                self.send_part()
            }
        }
    }

    /// Moves past the next `count` columns, which the caller must set.
    #[inline]
    pub fn space(&mut self, count: usize) -> Result<&mut [u8]> {
        let line = &mut self.state.line;
        let range = line.at..line.at + count;
        if line.sent + range.end > self.state.limit {
            return Err(Error::end_of_record());
        }
        if range.end > line.bytes.len() {
            line.bytes.resize(range.end, b' ');
        }
        line.at = range.end;
        Ok(&mut line.bytes[range])
    }

    #[inline]
    pub fn put(&mut self, text: &[u8]) -> Result {
        let line = &mut self.state.line;
        if line.at == line.bytes.len() && line.sent + line.at + text.len() <= self.state.limit {
            line.bytes.extend_from_slice(text);
            line.at += text.len();
        } else {
            self.space(text.len())?.copy_from_slice(text);
        }
        Ok(())
    }

    /// Writes the field that `build` puts together.
    #[inline]
    pub fn put_with(&mut self, build: impl FnOnce(&mut Vec<u8>, &mut State) -> Result) -> Result {
        let mut field = std::mem::take(&mut self.state.field);
        field.clear();
        let result = build(&mut field, self.state).and_then(|()| self.put(&field));
        self.state.field = field;
        result
    }

    /// Passes what comes before the current column to the file, and keeps the record open.
    pub fn send_part(&mut self) -> Result {
        let Medium::File(unit) = &mut self.medium else { return Ok(()) };
        let line = &mut self.state.line;
        let result = unit.file.write(line.bytes.drain(..line.at).as_slice());
        (line.state, line.sent, line.at, line.left) = (LineState::Writing, line.sent + line.at, 0, 0);
        Ok(result?)
    }

    fn send_record(&mut self) -> Result {
        let line = &mut self.state.line;
        match &mut self.medium {
            Medium::File(unit) if unit.access == Access::Direct => {
                unit.file.write(&line.bytes)?;
                unit.file.write_repeated(b' ', (self.state.limit - line.sent - line.bytes.len()) as u64)?;
            }
            Medium::File(unit) => {
                line.bytes.push(b'\n');
                unit.file.write(&line.bytes)?;
                if unit.access == Access::Stream {
                    unit.file.truncate()?;
                }
            }
            Medium::Internal(internal) => {
                let index = internal.next_index()?;
                let wide = internal.records.category == Category::Wide;
                let record = internal.records.item_mut(index);
                if !wide {
                    assign_text(record, &line.bytes);
                } else if !characters::assign(record, Category::Wide, &line.bytes, Encoding::Utf8) {
                    return Err(Error::end_of_record());
                }
            }
        }
        Ok(())
    }

    /// Makes sure that the current record has been read.
    #[inline]
    pub fn fetch(&mut self) -> Result {
        if self.state.line.state == LineState::Between { self.fetch_next() } else { Ok(()) }
    }

    fn fetch_next(&mut self) -> Result {
        let bytes = &mut self.state.line.bytes;
        let mut origin = 0;
        match &mut self.medium {
            Medium::File(unit) if unit.access == Access::Direct => {
                origin = unit.file.position();
                bytes.resize(self.state.limit, b' ');
                if unit.file.read(bytes)? == 0 {
                    return Err(Error::end_of_file());
                }
            }
            Medium::File(unit) => {
                origin = unit.file.position();
                if !unit.file.read_line(bytes)? {
                    return Err(unit.meet_end());
                }

                if origin == 0 && bytes.starts_with(BYTE_ORDER_MARK) {
                    origin = bytes.drain(..BYTE_ORDER_MARK.len()).count() as u64;
                }
            }
            Medium::Internal(internal) => {
                let index = internal.next_index()?;
                let record = internal.records.item(index);
                if record.is_empty() && self.state.modes.pad == Pad::No {
                    return Err(Error::end_of_file());
                }
                characters::encode(bytes, internal.records.category, record, Encoding::Utf8);
            }
        }
        self.state.line.state = LineState::Reading { origin };
        Ok(())
    }

    /// Moves past a field of `width` bytes and returns the part of the record that it covers, which may be shorter.
    /// A `separator` ends it early.
    #[inline]
    pub fn take(&mut self, width: usize, separator: Option<u8>) -> Result<Taken> {
        self.fetch()?;
        let state = &mut *self.state;
        let start = state.line.at.min(state.line.bytes.len());
        let field = &state.line.rest()[..width.min(state.line.rest().len())];
        let early_end = separator.filter(|separator| field.contains(separator));
        let early_end = early_end.and_then(|separator| field.iter().position(|&byte| byte == separator));
        let length = early_end.unwrap_or(field.len());
        let short = early_end.is_none() && length < width;
        state.line.at += early_end.map_or(width, |length| length + 1);
        state.size += length;
        if short && state.modes.pad == Pad::No {
            return Err(Error::end_of_record());
        }
        let padding = if short { width - length } else { 0 };
        Ok(Taken { range: start..start + length, padding, ends_statement: short && state.advance == Advance::No })
    }
}

pub struct Taken {
    pub range: Range<usize>,
    /// The blanks that stand in for what the record lacks.
    pub padding: usize,
    /// A nonadvancing READ has met the end of the record. The item still gets its value.
    pub ends_statement: bool,
}

impl Internal {
    fn next_index(&mut self) -> Result<usize> {
        if self.passed == self.records.count {
            return Err(Error::end_of_file());
        }
        self.passed += 1;
        Ok(self.passed - 1)
    }
}
