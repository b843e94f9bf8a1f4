//! Unformatted transfers, in gfortran's file layout.
//!
//! A sequential record is one or more subrecords, each with its length before and after it. The first length is
//! negative when another subrecord follows, and the second when another came before.

use super::Unit;
use crate::io::error::{Code, Error, Result};
use crate::io::item::{Run, load_integer};
use crate::io::modes::Access;

/// The most that a subrecord with 4-byte markers holds.
const SUBRECORD_BYTES: u64 = i32::MAX as u64 - 8;

/// How much is byte-swapped at a time. Every word size divides it.
const SWAP_BYTES: usize = 1 << 15;

/// Progress through one record.
#[derive(Default)]
pub struct Record {
    /// Bytes that the subrecord can still give or take.
    left: u64,
    /// Bytes that RECL= still allows to be written.
    allowed: u64,
    /// Offset of the first marker of the subrecord being written.
    start: u64,
    /// Reading: another subrecord follows. Writing: another came before.
    continued: bool,
    swapped: Vec<u8>,
}

fn corrupt() -> Error {
    Code::CorruptFile.error("Unformatted file structure has been corrupted")
}

fn too_short() -> Error {
    Code::ShortRecord.error("I/O past end of record on unformatted file")
}

fn swap_words(bytes: &mut [u8], word_bytes: usize) {
    match word_bytes {
        4 => bytes.as_chunks_mut().0.iter_mut().for_each(|word| *word = u32::from_le_bytes(*word).to_be_bytes()),
        8 => bytes.as_chunks_mut().0.iter_mut().for_each(|word| *word = u64::from_le_bytes(*word).to_be_bytes()),
        _ => bytes.chunks_exact_mut(word_bytes).for_each(<[u8]>::reverse),
    }
}

/// `None` at the end of the file.
fn read_marker(unit: &mut Unit) -> Result<Option<i64>> {
    let marker = &mut [0; 8][..unit.unformatted.marker_bytes];
    match unit.file.read(marker)? {
        0 => return Ok(None),
        count if count < marker.len() => return Err(corrupt()),
        _ if unit.unformatted.convert.swaps() => marker.reverse(),
        _ => {}
    }
    Ok(Some(load_integer(marker) as i64))
}

/// The marker is at the start of the result.
fn encode_marker(unit: &Unit, length: u64, negative: bool) -> [u8; 8] {
    let mut marker = if negative { length.wrapping_neg() } else { length }.to_le_bytes();
    if unit.unformatted.convert.swaps() {
        marker[..unit.unformatted.marker_bytes].reverse();
    }
    marker
}

impl Record {
    pub fn begin(&mut self, unit: &mut Unit, reading: bool) -> Result {
        self.continued = false;
        self.allowed = unit.record_length.filter(|_| unit.access != Access::Stream).unwrap_or(u64::MAX);
        self.left = self.allowed;
        match (unit.access, reading) {
            (Access::Sequential, true) => {
                let marker = read_marker(unit)?.ok_or_else(|| unit.meet_end())?;
                self.enter(marker);
                Ok(())
            }
            (Access::Sequential, false) => self.open_subrecord(unit),
            _ => Ok(()),
        }
    }

    fn enter(&mut self, marker: i64) {
        (self.left, self.continued) = (marker.unsigned_abs(), marker < 0);
    }

    /// Skips the rest of the subrecord, and enters the next one of the same record if there is one.
    fn next_subrecord(&mut self, unit: &mut Unit) -> Result<bool> {
        unit.file.skip(self.left + unit.unformatted.marker_bytes as u64)?;
        let continued = self.continued;
        if continued {
            self.enter(read_marker(unit)?.ok_or_else(corrupt)?);
        }
        Ok(continued)
    }

    pub fn read(&mut self, unit: &mut Unit, run: Run) -> Result {
        let word_bytes = if unit.unformatted.convert.swaps() { run.word_bytes() } else { 1 };
        let mut run = run.merged();
        for index in 0..run.count {
            let item = run.item_mut(index);
            self.read_bytes(unit, item)?;
            if word_bytes > 1 {
                swap_words(item, word_bytes);
            }
        }
        Ok(())
    }

    #[inline]
    fn read_bytes(&mut self, unit: &mut Unit, mut bytes: &mut [u8]) -> Result {
        loop {
            let (now, later) = bytes.split_at_mut(self.left.min(bytes.len() as u64) as usize);
            self.left -= now.len() as u64;
            if unit.file.read(now)? < now.len() {
                return Err(match unit.access {
                    Access::Stream => Error::end_of_file(),
                    Access::Direct => too_short(),
                    _ => corrupt(),
                });
            }
            if later.is_empty() {
                return Ok(());
            }
            if !self.continued {
                self.end_reading(unit)?;
                return Err(too_short());
            }
            self.next_subrecord(unit)?;
            bytes = later;
        }
    }

    pub fn end_reading(&mut self, unit: &mut Unit) -> Result {
        match unit.access {
            Access::Sequential => while self.next_subrecord(unit)? {},
            Access::Direct => unit.file.skip(self.left)?,
            _ => {}
        }
        Ok(())
    }

    fn open_subrecord(&mut self, unit: &mut Unit) -> Result {
        let natural = if unit.unformatted.marker_bytes == 4 { SUBRECORD_BYTES } else { u64::MAX };
        self.left = unit.unformatted.subrecord_bytes.unwrap_or(natural);
        self.start = unit.file.position();
        Ok(unit.file.write(&[0; 8][..unit.unformatted.marker_bytes])?)
    }

    fn close_subrecord(&mut self, unit: &mut Unit, more: bool) -> Result {
        let size = unit.unformatted.marker_bytes;
        let length = unit.file.position() - self.start - size as u64;
        unit.file.patch(self.start, &encode_marker(unit, length, more)[..size])?;
        unit.file.write(&encode_marker(unit, length, self.continued)[..size])?;
        self.continued = true;
        Ok(())
    }

    pub fn write(&mut self, unit: &mut Unit, run: Run) -> Result {
        let word_bytes = if unit.unformatted.convert.swaps() { run.word_bytes() } else { 1 };
        let run = run.merged();
        for index in 0..run.count {
            if word_bytes == 1 {
                self.write_bytes(unit, run.item(index))?;
                continue;
            }
            let mut swapped = std::mem::take(&mut self.swapped);
            for piece in run.item(index).chunks(SWAP_BYTES) {
                piece.clone_into(&mut swapped);
                swap_words(&mut swapped, word_bytes);
                self.write_bytes(unit, &swapped)?;
            }
            self.swapped = swapped;
        }
        Ok(())
    }

    #[inline]
    fn write_bytes(&mut self, unit: &mut Unit, mut bytes: &[u8]) -> Result {
        let Some(allowed) = self.allowed.checked_sub(bytes.len() as u64) else {
            if unit.access == Access::Direct {
                return Code::DirectEndOfRecord.fail("Write exceeds length of DIRECT access record");
            }
            self.write_part(unit, &bytes[..self.allowed as usize])?;
            return Err(too_short());
        };
        self.allowed = allowed;
        while bytes.len() as u64 > self.left {
            let (now, later) = bytes.split_at(self.left as usize);
            unit.file.write(now)?;
            self.close_subrecord(unit, true)?;
            self.open_subrecord(unit)?;
            bytes = later;
        }
        self.left -= bytes.len() as u64;
        Ok(unit.file.write(bytes)?)
    }

    /// Writes what fits within RECL= and ends the record, so that the file stays readable.
    #[cold]
    fn write_part(&mut self, unit: &mut Unit, bytes: &[u8]) -> Result {
        self.write_bytes(unit, bytes)?;
        self.end_writing(unit)
    }

    pub fn end_writing(&mut self, unit: &mut Unit) -> Result {
        match unit.access {
            Access::Sequential => self.close_subrecord(unit, false),
            Access::Direct => Ok(unit.file.write_repeated(0, self.left)?),
            _ => Ok(()),
        }
    }
}

pub fn backspace(unit: &mut Unit) -> Result {
    let size = unit.unformatted.marker_bytes as u64;
    while unit.file.position() > 0 {
        let end = unit.file.position();
        unit.file.seek(end.checked_sub(size).ok_or_else(corrupt)?)?;
        let marker = read_marker(unit)?.ok_or_else(corrupt)?;
        unit.file.seek(end.checked_sub(marker.unsigned_abs() + 2 * size).ok_or_else(corrupt)?)?;
        if marker >= 0 {
            break;
        }
    }
    Ok(())
}
