//! The macros that exist before any `-D`: gfortran's on a 64-bit target, since programs test them to learn which
//! extensions and which ABI they have, and `__FARRO__`.

use super::macros::Macros;

const CONSTANTS: &[(&str, &str)] = &[
    ("__FARRO__", "1"),
    ("__GFORTRAN__", "1"),
    ("__GNUC__", "12"),
    ("__GNUC_MINOR__", "2"),
    ("__GNUC_PATCHLEVEL__", "0"),
    ("__VERSION__", concat!("\"farro ", env!("CARGO_PKG_VERSION"), "\"")),
    ("_LANGUAGE_FORTRAN", "1"),
    ("__STDC_HOSTED__", "0"),
    ("_LP64", "1"),
    ("__LP64__", "1"),
    ("__CHAR_BIT__", "8"),
    ("__ORDER_LITTLE_ENDIAN__", "1234"),
    ("__ORDER_BIG_ENDIAN__", "4321"),
    ("__ORDER_PDP_ENDIAN__", "3412"),
    ("__BYTE_ORDER__", "__ORDER_LITTLE_ENDIAN__"),
    ("__FLOAT_WORD_ORDER__", "__ORDER_LITTLE_ENDIAN__"),
    ("__FINITE_MATH_ONLY__", "0"),
    ("__SIZEOF_SHORT__", "2"),
    ("__SIZEOF_INT__", "4"),
    ("__SIZEOF_LONG__", "8"),
    ("__SIZEOF_LONG_LONG__", "8"),
    ("__SIZEOF_FLOAT__", "4"),
    ("__SIZEOF_DOUBLE__", "8"),
    ("__SIZEOF_LONG_DOUBLE__", "16"),
    ("__SIZEOF_POINTER__", "8"),
    ("__SIZEOF_SIZE_T__", "8"),
    ("__GFC_INT_1__", "1"),
    ("__GFC_INT_2__", "1"),
    ("__GFC_INT_8__", "1"),
    ("__GFC_REAL_16__", "1"),
    // GCC's spelling of an unknown time. The real one would make every build differ.
    ("__DATE__", "\"??? ?? ????\""),
    ("__TIME__", "\"??:??:??\""),
];

pub fn macros() -> Macros {
    let mut macros = Macros::default();
    for (name, body) in CONSTANTS {
        macros.define_object(name, body);
    }
    macros
}
