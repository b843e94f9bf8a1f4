//! The numbers behind the types of the IEEE modules, and the floating-point state as one word.
//!
//! An exception is one of `program`'s `TRAP_` values.

/// The values of `IEEE_CLASS_TYPE`, in gfortran's order.
pub const SIGNALING_NAN: i64 = 1;
pub const QUIET_NAN: i64 = 2;
pub const NEGATIVE_INFINITY: i64 = 3;
pub const NEGATIVE_NORMAL: i64 = 4;
pub const NEGATIVE_SUBNORMAL: i64 = 5;
pub const NEGATIVE_ZERO: i64 = 6;
pub const POSITIVE_ZERO: i64 = 7;
pub const POSITIVE_SUBNORMAL: i64 = 8;
pub const POSITIVE_NORMAL: i64 = 9;
pub const POSITIVE_INFINITY: i64 = 10;

/// The values of `IEEE_ROUND_TYPE`. The processor has all but the last.
pub const DOWN: i64 = 1;
pub const NEAREST: i64 = 2;
pub const TO_ZERO: i64 = 3;
pub const UP: i64 = 4;
pub const AWAY: i64 = 5;

/// The state has fields of 8 bits, which start at these bits.
pub const FIELD: i64 = 0xff;
/// The exceptions that have occurred.
pub const FLAGS_AT: i64 = 0;
/// The exceptions that end the program.
pub const HALTING_AT: i64 = 8;
pub const ROUNDING_AT: i64 = 16;
/// 1 if underflow is gradual.
pub const GRADUAL_AT: i64 = 24;

entry_points! {
    Ordered fn float_state() -> i64;
    /// Only the field at `FLAGS_AT`, which is quicker.
    Ordered fn raised_exceptions() -> i64;
    Ordered fn set_float_state(state: i64);
}
