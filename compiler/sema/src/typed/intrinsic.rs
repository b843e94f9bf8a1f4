//! The intrinsic procedures that can remain after folding, with their arguments in canonical order.
//!
//! Specific names and synonyms have become the generic procedure. KIND arguments are gone: the result's type tells.
//! Arguments in brackets are optional, and may also be optional dummies that are absent at run time.

use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum Intrinsic {
    // Elemental, numeric. Arguments that the standard wants alike have been converted to one type and kind.
    /// `(a)`
    Abs,
    /// `(z)`
    Aimag,
    /// `(a)`
    Aint,
    /// `(a)`
    Anint,
    /// `(a)`
    Ceiling,
    /// `(a)`
    Floor,
    /// `(a)`
    Nint,
    /// `(x, y)`: both real, of the result's kind.
    Cmplx,
    /// `(z)`
    Conjg,
    /// `(x, y)`
    Dim,
    /// `(a1, a2, ...)`: numbers or strings.
    Max,
    /// `(a1, a2, ...)`: numbers or strings.
    Min,
    /// `(a, p)`
    Mod,
    /// `(a, p)`
    Modulo,
    /// `(a, b)`
    Sign,
    /// `(tsource, fsource, mask)`
    Merge,

    // Elemental, mathematical.
    /// `(x)`
    Sqrt,
    /// `(x)`
    Exp,
    /// `(x)`
    Log,
    /// `(x)`
    Log10,
    /// `(x)`
    Sin,
    /// `(x)`
    Cos,
    /// `(x)`
    Tan,
    /// `(x)`
    Asin,
    /// `(x)`
    Acos,
    /// `(x)`
    Atan,
    /// `(y, x)`
    Atan2,
    /// `(x)`: these four take degrees.
    Sind,
    /// `(x)`
    Cosd,
    /// `(x)`
    Tand,
    /// `(x)`
    Cotand,
    /// `(x)`
    Sinh,
    /// `(x)`
    Cosh,
    /// `(x)`
    Tanh,
    /// `(x)`
    Asinh,
    /// `(x)`
    Acosh,
    /// `(x)`
    Atanh,
    /// `(x, y)`
    Hypot,
    /// `(x)`
    Erf,
    /// `(x)`
    Erfc,
    /// `(x)`
    ErfcScaled,
    /// `(x)`
    Gamma,
    /// `(x)`
    LogGamma,
    /// `(x)`
    BesselJ0,
    /// `(x)`
    BesselJ1,
    /// `(n, x)`
    BesselJn,
    /// `(x)`
    BesselY0,
    /// `(x)`
    BesselY1,
    /// `(n, x)`
    BesselYn,

    // Elemental, on the representation of reals.
    /// `(x)`
    Exponent,
    /// `(x)`
    Fraction,
    /// `(x, s)`
    Nearest,
    /// `(x)`
    Rrspacing,
    /// `(x, i)`
    Scale,
    /// `(x, i)`
    SetExponent,
    /// `(x)`
    Spacing,
    /// `(x)`
    Isnan,

    // Elemental, from IEEE_ARITHMETIC. The types of the IEEE modules hold one `INTEGER(8)`: see `farro_abi::ieee`.
    /// `(x)`
    IeeeClass,
    /// `(x, class)`
    IeeeValue,
    /// `(x)`
    IeeeIsFinite,
    /// `(x)`
    IeeeIsNegative,
    /// `(x)`
    IeeeIsNormal,
    /// `(x)`
    IeeeSignbit,
    /// `(x)`
    IeeeLogb,
    /// `(x, y)`
    IeeeNextAfter,
    /// `(x, y)`
    IeeeRem,
    /// `(x, [round])`
    IeeeRint,
    /// `(x, y)`
    IeeeUnordered,
    /// `(x, y)`: -1 if `x` is less, 0 if they are equal, and otherwise 1. A quiet NaN raises no flag.
    IeeeQuietOrder,
    /// `(x, y)`: the same, but any NaN raises IEEE_INVALID.
    IeeeSignalingOrder,
    /// `(a, b, c)`
    IeeeFma,
    /// `(x, y)`
    IeeeMaxNum,
    /// `(x, y)`
    IeeeMinNum,
    /// `(x, y)`
    IeeeMaxNumMag,
    /// `(x, y)`
    IeeeMinNumMag,

    // Elemental, on bits.
    /// `(i, j)`
    Iand,
    /// `(i, j)`
    Ior,
    /// `(i, j)`
    Ieor,
    /// `(i)`
    Not,
    /// `(i, pos)`
    Btest,
    /// `(i, pos)`
    Ibclr,
    /// `(i, pos)`
    Ibset,
    /// `(i, pos, len)`
    Ibits,
    /// `(i, shift)`
    Ishft,
    /// `(i, shift, [size])`
    Ishftc,
    /// `(i, shift)`
    Shiftl,
    /// `(i, shift)`
    Shiftr,
    /// `(i, shift)`
    Shifta,
    /// `(i, j, shift)`
    Dshiftl,
    /// `(i, j, shift)`
    Dshiftr,
    /// `(i)`
    Leadz,
    /// `(i)`
    Trailz,
    /// `(i)`
    Popcnt,
    /// `(i)`
    Poppar,
    /// `(i)`
    Maskl,
    /// `(i)`
    Maskr,
    /// `(i, j, mask)`
    MergeBits,
    /// `(i, j)`
    Bge,
    /// `(i, j)`
    Bgt,
    /// `(i, j)`
    Ble,
    /// `(i, j)`
    Blt,

    // Strings. LGE and its kin become comparisons.
    /// `(i)`: also ACHAR.
    Char,
    /// `(c)`: also IACHAR.
    Ichar,
    /// `(string)`
    Adjustl,
    /// `(string)`
    Adjustr,
    /// `(string, substring, [back])`
    Index,
    /// `(string, set, [back])`
    Scan,
    /// `(string, set, [back])`
    Verify,
    /// `(string)`
    Len,
    /// `(string)`
    LenTrim,
    /// `(string)`
    Trim,
    /// `(string, ncopies)`
    Repeat,
    /// `(name)`
    SelectedCharKind,

    // Inquiries that are not constant.
    /// `(array, [dim])`
    Size,
    /// `(source)`
    Shape,
    /// `(array, [dim])`
    Lbound,
    /// `(array, [dim])`
    Ubound,
    /// `(a)`
    Rank,
    /// `(array)`
    Allocated,
    /// `(pointer, [target])`
    Associated,
    /// `(a)`
    Present,
    /// `(array)`
    IsContiguous,
    /// `(a)`: in bits.
    StorageSize,
    /// `(x)`: in bytes, also C_SIZEOF.
    Sizeof,
    /// `(a, b)`
    SameTypeAs,
    /// `(a, mold)`
    ExtendsTypeOf,
    /// `(x)`: also C_LOC and C_FUNLOC, whose results are derived types.
    Loc,
    /// `(r)`
    SelectedIntKind,
    /// `([p], [r], [radix])`
    SelectedRealKind,

    // Reductions.
    /// `(mask, [dim])`
    All,
    /// `(mask, [dim])`
    Any,
    /// `(mask, [dim])`
    Count,
    /// `(mask, [dim])`
    Parity,
    /// `(array, [dim], [mask])`
    Sum,
    /// `(array, [dim], [mask])`
    Product,
    /// `(array, [dim], [mask])`
    Maxval,
    /// `(array, [dim], [mask])`
    Minval,
    /// `(array, [dim], [mask])`
    Iall,
    /// `(array, [dim], [mask])`
    Iany,
    /// `(array, [dim], [mask])`
    Iparity,
    /// `(x, [dim])`
    Norm2,
    /// `(array, [dim], [mask], [back])`
    Maxloc,
    /// `(array, [dim], [mask], [back])`
    Minloc,
    /// `(array, value, [dim], [mask], [back])`
    Findloc,
    /// `(vector_a, vector_b)`: both of the result's type.
    DotProduct,
    /// `(matrix_a, matrix_b)`: both of the result's type.
    Matmul,

    /// `(array, [dim], [mask], [identity], operation, x, y)`: `operation` is a call with the variables `x` and `y`.
    Reduce,

    // Array construction.
    /// `(matrix)`
    Transpose,
    /// `(source, shape, [pad], [order])`
    Reshape,
    /// `(source, dim, ncopies)`
    Spread,
    /// `(array, mask, [vector])`
    Pack,
    /// `(vector, mask, field)`
    Unpack,
    /// `(array, shift, [dim])`
    Cshift,
    /// `(array, shift, [boundary], [dim])`
    Eoshift,
    /// `(source, mold, [size])`
    Transfer,

    // Standard subroutines, and the functions that go with them.
    /// `(time)`
    CpuTime,
    /// `([count], [count_rate], [count_max])`
    SystemClock,
    /// `([date], [time], [zone], [values])`
    DateAndTime,
    /// `(harvest)`
    RandomNumber,
    /// `([size], [put], [get])`
    RandomSeed,
    /// `(repeatable, image_distinct)`
    RandomInit,
    /// `(from, frompos, len, to, topos)`
    Mvbits,
    /// `(from, to, [stat], [errmsg])`
    MoveAlloc,
    /// `()`: also IARGC.
    CommandArgumentCount,
    /// `([command], [length], [status])`
    GetCommand,
    /// `(number, [value], [length], [status])`: also GETARG.
    GetCommandArgument,
    /// `(name, [value], [length], [status], [trim_name])`: also GETENV.
    GetEnvironmentVariable,
    /// `(command, [wait], [exitstat], [cmdstat], [cmdmsg])`
    ExecuteCommandLine,

    // The floating-point state.
    /// `(flag, flag_value)`
    IeeeGetFlag,
    /// `(flag, flag_value)`
    IeeeSetFlag,
    /// `(flag, halting)`
    IeeeGetHaltingMode,
    /// `(flag, halting)`
    IeeeSetHaltingMode,
    /// `(round_value, [radix])`
    IeeeGetRoundingMode,
    /// `(round_value, [radix])`
    IeeeSetRoundingMode,
    /// `(gradual)`
    IeeeGetUnderflowMode,
    /// `(gradual)`
    IeeeSetUnderflowMode,
    /// `(status_value)`: also IEEE_GET_MODES.
    IeeeGetStatus,
    /// `(status_value)`
    IeeeSetStatus,
    /// `(modes)`
    IeeeSetModes,

    // ISO_C_BINDING.
    /// `(c_ptr_1, [c_ptr_2])`
    CAssociated,
    /// `(cptr, fptr, [shape])`
    CFPointer,
    /// `(cptr, fptr)`
    CFProcpointer,

    // GNU extensions. Where one is both a function and a subroutine, the subroutine's last argument is the
    // function's result, and its slot is `None` in a function reference.
    /// `()`
    Abort,
    /// `([status])`
    Exit,
    /// `([unit])`
    Flush,
    /// `(seconds)`
    Sleep,
    /// `(command, [status])`
    System,
    /// `(values, [time])`
    Etime,
    /// `(values, [time])`
    Dtime,
    /// `([time])`
    Second,
    /// `()`
    Time,
    /// `([date])`
    Fdate,
    /// `(values)`
    Idate,
    /// `(values)`
    Itime,
    /// `()`
    Getpid,
    /// `(c, [status])`
    Getcwd,
    /// `(name, [status])`
    Chdir,
    /// `(c, [status])`
    Hostnm,
    /// `(path, [status])`
    Unlink,
    /// `(path1, path2, [status])`
    Rename,
    /// `(name, mode)`
    Access,
    /// `(unit)`
    Isatty,
    /// `([flag])`
    Rand,
    /// `([flag])`
    Irand,
    /// `(seed)`
    Srand,
    /// `(size)`
    Malloc,
    /// `(ptr)`
    Free,
    /// `()`
    Getuid,
    /// `()`
    Getgid,
    /// `(c)`
    Getlog,
    /// `(pid, sig, [status])`
    Kill,
    /// `(number, handler, [status])`
    Signal,
    /// `(seconds, handler, [status])`
    Alarm,
    /// `()`
    Ierrno,
    /// `(result)`
    Gerror,
    /// `(string)`
    Perror,
    /// `(unit, name)`
    Ttynam,
    /// `(path1, path2, [status])`
    Link,
    /// `(path1, path2, [status])`
    Symlnk,
    /// `(name, mode, [status])`
    Chmod,
    /// `(mask, [old])`
    Umask,
    /// `(name, values, [status])`
    Stat,
    /// `(name, values, [status])`
    Lstat,
    /// `(unit, values, [status])`
    Fstat,
    /// `(unit)`
    Fnum,
    /// `(unit, [offset])`
    Ftell,
    /// `(unit, offset, whence, [status])`
    Fseek,
    /// `([unit], c, [status])`: also FGET.
    Fgetc,
    /// `([unit], c, [status])`: also FPUT.
    Fputc,
    /// `(time, [result])`
    Ctime,
    /// `(time, values)`
    Gmtime,
    /// `(time, values)`
    Ltime,
    /// `()`
    Mclock,
    /// `(x)`
    Secnds,
    /// `()`
    Backtrace,
    /// `(x)`: no program can call it. It finalizes a variable that is about to be assigned in parts.
    Finalize,
    /// `()`
    NumberOfProcessors,
    /// `()`: no program can call it. The widest vectors that the running program uses.
    VectorLevel,
    /// `(array, operation, x, y, [dim], [mask], [segment], [exclusive], [identity], is_suffix)`: the prefix and suffix
    /// functions of HPF. `operation` combines the variables `x`, the result so far, and `y`.
    Prefix,
    /// `(array, operation, x, y, base, [mask], indx1, ...)`
    Scatter,
    /// `(array, operation, x, y, [dim])`: `operation` says whether `y` must come before `x`.
    Grade,
    /// With the arguments of `Grade`.
    Sort,
    /// `([array], [input], [input], question, [output], ...)`: each question is a `farro_abi::mapping::Question`. The
    /// output of a function only has the shape of its result.
    MappingInquiry,
}

impl Intrinsic {
    /// Whether it applies to each element of array arguments.
    pub fn is_elemental(self) -> bool {
        use Intrinsic::*;
        self as u16 <= Verify as u16
            || matches!(self, LenTrim | Mvbits | IeeeGetFlag | IeeeSetFlag | IeeeGetHaltingMode | IeeeSetHaltingMode)
    }

    pub fn is_ieee_function(self) -> bool {
        (Intrinsic::IeeeClass as u16..=Intrinsic::IeeeMinNumMag as u16).contains(&(self as u16))
    }

    pub fn uses_float_state(self) -> bool {
        (Intrinsic::IeeeGetFlag as u16..=Intrinsic::IeeeSetModes as u16).contains(&(self as u16))
    }

    /// The arguments that count bits, and the values that they may have in an integer of this many bits.
    pub fn bit_counts(self, bits: i64) -> Option<(&'static [usize], RangeInclusive<i64>)> {
        use Intrinsic::*;
        Some(match self {
            Btest | Ibclr | Ibset => (&[1], 0..=bits - 1),
            Ishft | Ishftc => (&[1], -bits..=bits),
            Shiftl | Shiftr | Shifta => (&[1], 0..=bits),
            Dshiftl | Dshiftr => (&[2], 0..=bits),
            Ibits => (&[1, 2], 0..=bits),
            Mvbits => (&[1, 2, 4], 0..=bits),
            _ => return None,
        })
    }
}
