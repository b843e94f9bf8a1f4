//! Input and output, with gfortran's layouts, file formats and IOSTAT values.
//!
//! `entry` receives the calls of compiled code and passes them to a `statement`. A data `transfer` edits items under
//! a `format` or as a `list` into `text` records, or copies them unformatted, on a unit of `file`.

mod decimal;
mod defined;
mod entry;
mod error;
mod file;
mod format;
mod item;
mod list;
mod modes;
mod specifiers;
mod standard;
mod statement;
mod text;
mod transfer;

pub(crate) use defined::is_lending_a_unit;
pub(crate) use file::table::flush_idle;

use std::io::SeekFrom;

use farro_abi::program::{
    CONVERT_BIG_ENDIAN, CONVERT_LITTLE_ENDIAN, CONVERT_SWAP, SETTING_CONVERT, SETTING_RECORD_MARKER,
    SETTING_SUBRECORD_LENGTH, SETTING_UNSIGNED_ZERO,
};

use error::{Error, Result};
use file::table::{self, Held};
use file::{End, Unit};
use modes::Convert;

/// Applies a compiler option to the files opened from now on.
pub(crate) fn configure(setting: i32, value: i64) {
    let mut defaults = table::lock(&file::DEFAULTS);
    match (setting, value) {
        (SETTING_CONVERT, CONVERT_SWAP) => defaults.convert = Convert::Swap,
        (SETTING_CONVERT, CONVERT_BIG_ENDIAN) => defaults.convert = Convert::BigEndian,
        (SETTING_CONVERT, CONVERT_LITTLE_ENDIAN) => defaults.convert = Convert::LittleEndian,
        (SETTING_RECORD_MARKER, 4 | 8) => defaults.marker_bytes = value as usize,
        (SETTING_SUBRECORD_LENGTH, 1..) => defaults.subrecord_bytes = Some(value as u64),
        (SETTING_UNSIGNED_ZERO, _) => text::real::UNSIGNED_ZERO.store(value != 0, std::sync::atomic::Ordering::Relaxed),
        _ => {}
    }
}

/// Writes out the buffers of all units. What cannot be written is reported later.
pub fn flush_all() {
    table::all().for_each(|mut held| held.iter_mut().for_each(|unit| unit.file.flush_quietly()));
}

/// Ends open records and writes out all buffers, at exit. Returns a message for each file that lost data.
pub(crate) fn finish() -> Vec<String> {
    let finish_unit = |unit: &mut Unit| {
        let ended = if unit.file.is_standard() { Ok(()) } else { unit.end_line() };
        let error = ended.and_then(|()| Ok(unit.file.flush()?)).err()?;
        Some(format!("Cannot write file '{}': {}", unit.name.display(), error.message()))
    };
    table::all().filter_map(|mut held| finish_unit(held.as_mut()?)).collect()
}

/// Runs `action` on a connected unit. `None` if there is none, or if the action fails.
fn with_unit<T>(number: i64, action: impl FnOnce(&mut Unit) -> Result<T>) -> Option<T> {
    action(Held::new(number.try_into().ok()?).as_mut()?).ok()
}

/// The FLUSH subroutine.
pub fn flush_unit(number: i64) {
    with_unit(number, |unit| {
        unit.file.flush_quietly();
        Ok(())
    });
}

/// FNUM.
pub fn descriptor(number: i64) -> Option<i32> {
    with_unit(number, |unit| Ok(unit.file.descriptor()))
}

/// FTELL.
pub fn tell(number: i64) -> Option<u64> {
    with_unit(number, |unit| Ok(unit.offset()))
}

/// FSEEK. Returns whether it worked.
pub fn seek(number: i64, to: SeekFrom) -> bool {
    let seek = |unit: &mut Unit| {
        let offset = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(distance) => unit.offset().checked_add_signed(distance),
            SeekFrom::End(distance) => unit.file.size()?.checked_add_signed(distance),
        };
        unit.line.reset();
        unit.end = End::Before;
        Ok(unit.file.seek(offset.ok_or_else(Error::end_of_file)?)?)
    };
    with_unit(number, seek).is_some()
}

/// FGETC. `None` at the end of the file.
pub fn get_byte(number: i64) -> Option<u8> {
    let mut byte = [0];
    let count = with_unit(number, |unit| unit.drop_line().and_then(|()| Ok(unit.file.read(&mut byte)?)))?;
    (count == 1).then_some(byte[0])
}

/// FPUTC. Returns whether it worked.
pub fn put_byte(number: i64, byte: u8) -> bool {
    let put = |unit: &mut Unit| {
        unit.drop_line()?;
        unit.file.write(&[byte])?;
        standard::after_write(unit)
    };
    with_unit(number, put).is_some()
}
