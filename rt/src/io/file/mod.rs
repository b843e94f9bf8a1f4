//! Units, the files behind them, and the statements that connect, position and describe them.

pub mod buffer;
pub mod inquire;
pub mod open;
pub mod position;
pub mod table;
pub mod unformatted;

use std::path::PathBuf;
use std::sync::Mutex;

use super::error::{Error, Result};
use super::modes::{Access, Action, Asynchronous, Convert, Encoding, Form, Modes, Position};
use super::text::line::{Line, LineState};
use buffer::Buffer;

/// What compiler options chose for unformatted files.
#[derive(Clone, Copy)]
pub struct Defaults {
    pub convert: Convert,
    pub marker_bytes: usize,
    pub subrecord_bytes: Option<u64>,
}

pub static DEFAULTS: Mutex<Defaults> =
    Mutex::new(Defaults { convert: Convert::Native, marker_bytes: 4, subrecord_bytes: None });

/// Where a sequential file stands with respect to its endfile record.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum End {
    Before,
    /// Just written, so nothing follows.
    At,
    /// A READ has met the end. Old programs go on to append.
    ReadPast,
    /// After ENDFILE.
    WrittenPast,
}

/// A connection to a file.
pub struct Unit {
    pub file: Buffer,
    pub name: PathBuf,
    pub scratch: bool,
    pub access: Access,
    pub action: Action,
    /// A file that was never opened takes the form of its first transfer.
    pub form: Option<Form>,
    pub encoding: Encoding,
    pub asynchronous: Asynchronous,
    pub position: Position,
    pub modes: Modes,
    pub record_length: Option<u64>,
    pub unformatted: Defaults,
    pub end: End,
    /// The record that nonadvancing transfers have left unfinished.
    pub line: Line,
}

impl Unit {
    pub fn new(file: Buffer, name: PathBuf, action: Action) -> Unit {
        Unit {
            file,
            name,
            scratch: false,
            access: Access::Sequential,
            action,
            form: Some(Form::Formatted),
            encoding: Encoding::Default,
            asynchronous: Asynchronous::No,
            position: Position::AsIs,
            modes: Modes::default(),
            record_length: None,
            unformatted: *table::lock(&DEFAULTS),
            end: End::Before,
            line: Line::default(),
        }
    }

    /// The offset in the file that the program has reached.
    pub fn offset(&self) -> u64 {
        match self.line.state {
            LineState::Reading { origin } => origin + self.line.at.min(self.line.bytes.len()) as u64,
            LineState::Writing | LineState::Between => self.file.position(),
        }
    }

    /// Forgets an unfinished record, and leaves the file where the program believes it to be.
    pub fn drop_line(&mut self) -> Result {
        let offset = self.offset();
        self.line.reset();
        Ok(self.file.seek(offset)?)
    }

    /// Ends the record that a nonadvancing WRITE has left open.
    pub fn end_line(&mut self) -> Result {
        if self.line.state == LineState::Writing && self.access == Access::Sequential {
            self.line.bytes.push(b'\n');
            self.file.write(&self.line.bytes)?;
        }
        self.drop_line()
    }

    /// Notes that a READ found no more records.
    pub fn meet_end(&mut self) -> Error {
        if self.access == Access::Sequential && !self.file.is_terminal() {
            self.end = End::ReadPast;
        }
        Error::end_of_file()
    }
}
