//! Start-up, STOP and run-time errors.
//!
//! A `place` is the text `file:line`, or null. Places, names and messages without a length end in a zero byte.

/// `program_setting`: byte order of unformatted files, one of the `CONVERT_` values.
pub const SETTING_CONVERT: i32 = 0;
/// `program_setting`: exceptions that raise SIGFPE, a sum of the `TRAP_` values.
pub const SETTING_TRAPS: i32 = 1;
/// `program_setting`: bytes in the record markers of unformatted files, 4 or 8.
pub const SETTING_RECORD_MARKER: i32 = 2;
/// `program_setting`: the most bytes in one subrecord of an unformatted file.
pub const SETTING_SUBRECORD_LENGTH: i32 = 3;
/// `program_setting`: 1 if a real whose printed digits are all zero gets no minus sign.
pub const SETTING_UNSIGNED_ZERO: i32 = 4;

pub const CONVERT_NATIVE: i64 = 0;
pub const CONVERT_SWAP: i64 = 1;
pub const CONVERT_BIG_ENDIAN: i64 = 2;
pub const CONVERT_LITTLE_ENDIAN: i64 = 3;

pub const TRAP_INVALID: i64 = 1;
pub const TRAP_DENORMAL: i64 = 2;
pub const TRAP_ZERO: i64 = 4;
pub const TRAP_OVERFLOW: i64 = 8;
pub const TRAP_UNDERFLOW: i64 = 16;
pub const TRAP_INEXACT: i64 = 32;

/// `how` flag: ERROR STOP rather than STOP.
pub const STOP_ERROR: i32 = 1;
/// `how` flag: QUIET=.TRUE., so print nothing.
pub const STOP_QUIET: i32 = 2;

entry_points! {
    /// The first call of a Fortran main program. Everything but crash reports works without it.
    Ordered fn program_start(argc: i32, argv: *const *const u8);
    /// Applies a compiler option that acts at run time. Call it after `program_start`.
    Ordered fn program_setting(setting: i32, value: i64);
    /// The END of the main program: flushes the files and exits with status 0.
    Exits fn program_end();
    /// STOP or ERROR STOP with an integer code.
    Exits fn stop_code(code: i64, how: i32);
    /// STOP or ERROR STOP with a text, or with no code when `text` is null.
    Exits fn stop_text(text: *const u8, length: i64, how: i32);
    /// PAUSE with an integer code.
    Ordered fn pause_code(code: i64);
    /// PAUSE with a text, or with no code when `text` is null.
    Ordered fn pause_text(text: *const u8, length: i64);
    /// Reports a run-time error and exits with status 2.
    Exits fn runtime_error(place: *const u8, message: *const u8);
    /// Like `runtime_error`, with the first three `{}` in `message` replaced by the values.
    Exits fn runtime_error_with(place: *const u8, message: *const u8, first: i64, second: i64, third: i64);
    /// Reports a subscript outside `lower..=upper`. `dimension` counts from 1; 0 means a substring.
    /// `upper` is `i64::MAX` for the last dimension of an assumed-size array.
    Exits fn bounds_error(place: *const u8, name: *const u8, dimension: i32, index: i64, lower: i64, upper: i64);
    /// Reports that there was no memory for the variable `name`, which may be null, and exits with status 1.
    Exits fn allocation_error(place: *const u8, name: *const u8, bytes: i64);
}
