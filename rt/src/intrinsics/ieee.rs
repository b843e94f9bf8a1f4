//! The floating-point state. It goes through the C library, whose quadruple precision also uses the x87's flags.

use crate::program::traps::{from_native, to_native};
use crate::threads::float_state;
use farro_abi::ieee::*;
use farro_abi::implements;
use libc::c_int;

#[link(name = "m")]
unsafe extern "C" {
    safe fn fetestexcept(exceptions: c_int) -> c_int;
    safe fn feclearexcept(exceptions: c_int) -> c_int;
    safe fn fesetexcept(exceptions: c_int) -> c_int;
    safe fn fegetexcept() -> c_int;
    safe fn feenableexcept(exceptions: c_int) -> c_int;
    safe fn fedisableexcept(exceptions: c_int) -> c_int;
    safe fn fegetround() -> c_int;
    safe fn fesetround(mode: c_int) -> c_int;
}

const IS_X86: bool = cfg!(target_arch = "x86_64");
/// Each rounding mode with C's value for it.
const ROUNDINGS: [(i64, c_int); 4] = match IS_X86 {
    true => [(NEAREST, 0), (DOWN, 0x400), (UP, 0x800), (TO_ZERO, 0xc00)],
    false => [(NEAREST, 0), (UP, 0x40_0000), (DOWN, 0x80_0000), (TO_ZERO, 0xc0_0000)],
};
const FLUSH_TO_ZERO: u64 = if IS_X86 { 1 << 15 } else { 1 << 56 };

implements!(ieee::raised_exceptions, farro_raised_exceptions);
#[unsafe(no_mangle)]
extern "C" fn farro_raised_exceptions() -> i64 {
    from_native(fetestexcept(to_native(FIELD)))
}

implements!(ieee::float_state, farro_float_state);
#[unsafe(no_mangle)]
extern "C" fn farro_float_state() -> i64 {
    let rounding = ROUNDINGS.iter().find(|(_, native)| *native == fegetround()).map_or(0, |(mode, _)| *mode);
    farro_raised_exceptions() << FLAGS_AT
        | from_native(fegetexcept()) << HALTING_AT
        | rounding << ROUNDING_AT
        | i64::from(float_state::get() & FLUSH_TO_ZERO == 0) << GRADUAL_AT
}

implements!(ieee::set_float_state, farro_set_float_state);
#[unsafe(no_mangle)]
extern "C" fn farro_set_float_state(state: i64) {
    let field = |at: i64| state >> at & FIELD;
    fedisableexcept(to_native(FIELD));
    feclearexcept(to_native(FIELD));
    feenableexcept(to_native(field(HALTING_AT)));
    fesetexcept(to_native(field(FLAGS_AT)));
    if let Some(&(_, native)) = ROUNDINGS.iter().find(|(mode, _)| *mode == field(ROUNDING_AT)) {
        fesetround(native);
    }
    float_state::set(float_state::get() & !FLUSH_TO_ZERO | if field(GRADUAL_AT) == 0 { FLUSH_TO_ZERO } else { 0 });
}
