//! The signature of every intrinsic procedure.
//!
//! A dummy is written `name:TYPES` and then any marks. The types are `I`nteger, `R`eal, comple`Z`, `L`ogical,
//! `C`haracter, `D`erived, `P`rocedure, or `*` for any data. Marks: `?` optional, `0` `1` `2` that rank, `+` any
//! array, `=` converted to one type with the others so marked, `!` given a value, `@` only inquired about.
//! `_` is a slot that this name leaves empty. A dummy called `kind` sets the result's kind and takes no slot.

use crate::typed::{BinaryOp, Comparison, Intrinsic, Intrinsic::*};
use Op::Run;
use Returns::{Character, Complex, Double, DoubleComplex, First, Int, Integer, Logical, Nothing, Part, Real, Single};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Op {
    Run(Intrinsic),
    /// To the result's type.
    Convert,
    MakeComplex,
    Dprod,
    Null,
    Compare(Comparison),
    Bitwise(Intrinsic, BinaryOp),
    /// Whether an IOSTAT value is this one.
    IsStatus(i64),
    /// A property of the argument's type and kind.
    Model(Property),
    /// A trigonometric function that works in degrees.
    Degrees(Intrinsic),
    Text(&'static str),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Property {
    BitSize,
    Digits,
    Epsilon,
    Huge,
    Kind,
    MaxExponent,
    MinExponent,
    NewLine,
    Precision,
    Radix,
    Range,
    Tiny,
}

/// A result type. A `kind` argument overrides its kind.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Returns {
    /// A subroutine.
    Nothing,
    /// The type of the argument at this position.
    Like(usize),
    First,
    /// The first argument's type, or for a complex one that of its parts.
    Part,
    Integer,
    /// An integer of this kind.
    Int(u8),
    Real,
    /// `REAL(4)`.
    Single,
    Double,
    Complex,
    DoubleComplex,
    Logical,
    Character,
    /// A type from ISO_C_BINDING.
    Address(&'static str),
}

/// Names, dummies, operation and result. A function and a subroutine may share a name; rows that share both are
/// told apart by the number of arguments.
pub(super) type Signature = (&'static str, &'static str, Op, Returns);

const REDUCTION_OF_NUMBERS: &str = "array:IRZ+ dim:I0? mask:L?";
const REDUCTION_OF_ORDERED: &str = "array:IRC+ dim:I0? mask:L?";
const REDUCTION_OF_BITS: &str = "array:I+ dim:I0? mask:L?";
const SEARCH: &str = "array:IRC+ dim:I0? mask:L? kind:I0? back:L0?";
const EXTREME: &str = "a1:IRC= a2:IRC= ...";
const STRINGS: &str = "string_a:C= string_b:C=";

#[rustfmt::skip]
pub(super) const SIGNATURES: &[Signature] = &[
    ("abs", "a:IRZ", Run(Abs), Part),
    ("aimag imag imagpart", "z:Z", Run(Aimag), Part),
    ("aint", "a:R kind:I0?", Run(Aint), First),
    ("anint", "a:R kind:I0?", Run(Anint), First),
    ("ceiling", "a:R kind:I0?", Run(Ceiling), Integer),
    ("floor", "a:R kind:I0?", Run(Floor), Integer),
    ("nint", "a:R kind:I0?", Run(Nint), Integer),
    ("conjg", "z:Z", Run(Conjg), First),
    ("dim", "x:IR= y:IR=", Run(Dim), First),
    ("max", EXTREME, Run(Max), First),
    ("min", EXTREME, Run(Min), First),
    ("mod", "a:IR= p:IR=", Run(Mod), First),
    ("modulo", "a:IR= p:IR=", Run(Modulo), First),
    ("sign", "a:IR= b:IR=", Run(Sign), First),
    ("merge", "tsource:*= fsource:*= mask:L", Run(Merge), First),
    ("dprod", "x:R y:R", Op::Dprod, Double),

    ("int", "a:IRZ kind:I0?", Op::Convert, Integer),
    ("int2 short", "a:IRZ", Op::Convert, Int(2)),
    ("long", "a:IRZ", Op::Convert, Int(4)),
    ("int8", "a:IRZ", Op::Convert, Int(8)),
    ("real realpart", "a:IRZ kind:I0?", Op::Convert, Real),
    ("float", "a:I", Op::Convert, Real),
    ("sngl", "a:R", Op::Convert, Real),
    ("dble dfloat dreal", "a:IRZ", Op::Convert, Double),
    ("logical", "l:L kind:I0?", Op::Convert, Logical),
    ("cmplx", "x:IRZ y:IR? kind:I0?", Op::MakeComplex, Complex),
    ("dcmplx", "x:IRZ y:IR?", Op::MakeComplex, DoubleComplex),
    ("complex", "x:IR= y:IR=", Op::MakeComplex, Complex),

    ("sqrt", "x:RZ", Run(Sqrt), First),
    ("exp", "x:RZ", Run(Exp), First),
    ("log", "x:RZ", Run(Log), First),
    ("log10", "x:R", Run(Log10), First),
    ("sin", "x:RZ", Run(Sin), First),
    ("cos", "x:RZ", Run(Cos), First),
    ("tan", "x:RZ", Run(Tan), First),
    ("asin", "x:RZ", Run(Asin), First),
    ("acos", "x:RZ", Run(Acos), First),
    ("atan", "x:RZ", Run(Atan), First),
    ("atan2 atan", "y:R= x:R=", Run(Atan2), First),
    ("sind dsind", "x:R", Op::Degrees(Sin), First),
    ("cosd dcosd", "x:R", Op::Degrees(Cos), First),
    ("tand dtand", "x:R", Op::Degrees(Tan), First),
    ("asind dasind", "x:R", Op::Degrees(Asin), First),
    ("acosd dacosd", "x:R", Op::Degrees(Acos), First),
    ("atand datand", "x:R", Op::Degrees(Atan), First),
    ("atan2d datan2d", "y:R= x:R=", Op::Degrees(Atan2), First),
    ("sinh", "x:RZ", Run(Sinh), First),
    ("cosh", "x:RZ", Run(Cosh), First),
    ("tanh", "x:RZ", Run(Tanh), First),
    ("asinh", "x:RZ", Run(Asinh), First),
    ("acosh", "x:RZ", Run(Acosh), First),
    ("atanh", "x:RZ", Run(Atanh), First),
    ("hypot", "x:R= y:R=", Run(Hypot), First),
    ("erf", "x:R", Run(Erf), First),
    ("erfc", "x:R", Run(Erfc), First),
    ("erfc_scaled", "x:R", Run(ErfcScaled), First),
    ("gamma", "x:R", Run(Gamma), First),
    ("log_gamma lgamma algama dlgama", "x:R", Run(LogGamma), First),
    ("bessel_j0 besj0 dbesj0", "x:R", Run(BesselJ0), First),
    ("bessel_j1 besj1 dbesj1", "x:R", Run(BesselJ1), First),
    ("bessel_jn besjn dbesjn", "n:I x:R", Run(BesselJn), Returns::Like(1)),
    ("bessel_y0 besy0 dbesy0", "x:R", Run(BesselY0), First),
    ("bessel_y1 besy1 dbesy1", "x:R", Run(BesselY1), First),
    ("bessel_yn besyn dbesyn", "n:I x:R", Run(BesselYn), Returns::Like(1)),

    ("exponent", "x:R", Run(Exponent), Integer),
    ("fraction", "x:R", Run(Fraction), First),
    ("nearest", "x:R s:R", Run(Nearest), First),
    ("rrspacing", "x:R", Run(Rrspacing), First),
    ("scale", "x:R i:I", Run(Scale), First),
    ("set_exponent", "x:R i:I", Run(SetExponent), First),
    ("spacing", "x:R", Run(Spacing), First),
    ("isnan", "x:R", Run(Isnan), Logical),

    ("iand", "i:I= j:I=", Run(Iand), First),
    ("ior", "i:I= j:I=", Run(Ior), First),
    ("ieor", "i:I= j:I=", Run(Ieor), First),
    ("and", "i:IL= j:IL=", Op::Bitwise(Iand, BinaryOp::And), First),
    ("or", "i:IL= j:IL=", Op::Bitwise(Ior, BinaryOp::Or), First),
    ("xor", "i:IL= j:IL=", Op::Bitwise(Ieor, BinaryOp::Neqv), First),
    ("not", "i:I", Run(Not), First),
    ("btest", "i:I pos:I", Run(Btest), Logical),
    ("ibclr", "i:I pos:I", Run(Ibclr), First),
    ("ibset", "i:I pos:I", Run(Ibset), First),
    ("ibits", "i:I pos:I len:I", Run(Ibits), First),
    ("ishft", "i:I shift:I", Run(Ishft), First),
    ("ishftc", "i:I shift:I size:I?", Run(Ishftc), First),
    ("shiftl lshift", "i:I shift:I", Run(Shiftl), First),
    ("shiftr", "i:I shift:I", Run(Shiftr), First),
    ("shifta rshift", "i:I shift:I", Run(Shifta), First),
    ("dshiftl", "i:I= j:I= shift:I", Run(Dshiftl), First),
    ("dshiftr", "i:I= j:I= shift:I", Run(Dshiftr), First),
    ("leadz", "i:I", Run(Leadz), Integer),
    ("trailz", "i:I", Run(Trailz), Integer),
    ("popcnt", "i:I", Run(Popcnt), Integer),
    ("poppar", "i:I", Run(Poppar), Integer),
    ("maskl", "i:I kind:I0?", Run(Maskl), Integer),
    ("maskr", "i:I kind:I0?", Run(Maskr), Integer),
    ("merge_bits", "i:I= j:I= mask:I=", Run(MergeBits), First),
    ("bge", "i:I j:I", Run(Bge), Logical),
    ("bgt", "i:I j:I", Run(Bgt), Logical),
    ("ble", "i:I j:I", Run(Ble), Logical),
    ("blt", "i:I j:I", Run(Blt), Logical),

    ("char achar", "i:I kind:I0?", Run(Char), Character),
    ("ichar iachar", "c:C kind:I0?", Run(Ichar), Integer),
    ("adjustl", "string:C", Run(Adjustl), First),
    ("adjustr", "string:C", Run(Adjustr), First),
    ("index", "string:C= substring:C= back:L? kind:I0?", Run(Index), Integer),
    ("scan", "string:C= set:C= back:L? kind:I0?", Run(Scan), Integer),
    ("verify", "string:C= set:C= back:L? kind:I0?", Run(Verify), Integer),
    ("len", "string:C@ kind:I0?", Run(Len), Integer),
    ("len_trim lnblnk", "string:C kind:I0?", Run(LenTrim), Integer),
    ("trim", "string:C0", Run(Trim), First),
    ("repeat", "string:C0 ncopies:I0", Run(Repeat), First),
    ("lge", STRINGS, Op::Compare(Comparison::Ge), Logical),
    ("lgt", STRINGS, Op::Compare(Comparison::Gt), Logical),
    ("lle", STRINGS, Op::Compare(Comparison::Le), Logical),
    ("llt", STRINGS, Op::Compare(Comparison::Lt), Logical),
    ("is_iostat_end", "i:I", Op::IsStatus(-1), Logical),
    ("is_iostat_eor", "i:I", Op::IsStatus(-2), Logical),

    ("bit_size", "i:I@", Op::Model(Property::BitSize), First),
    ("digits", "x:IR@", Op::Model(Property::Digits), Integer),
    ("epsilon", "x:R@", Op::Model(Property::Epsilon), First),
    ("huge", "x:IR@", Op::Model(Property::Huge), First),
    ("kind", "x:IRZLC@", Op::Model(Property::Kind), Integer),
    ("maxexponent", "x:R@", Op::Model(Property::MaxExponent), Integer),
    ("minexponent", "x:R@", Op::Model(Property::MinExponent), Integer),
    ("new_line", "a:C@", Op::Model(Property::NewLine), First),
    ("precision", "x:RZ@", Op::Model(Property::Precision), Integer),
    ("radix", "x:IR@", Op::Model(Property::Radix), Integer),
    ("range", "x:IRZ@", Op::Model(Property::Range), Integer),
    ("tiny", "x:R@", Op::Model(Property::Tiny), First),
    ("selected_char_kind", "name:C0", Run(SelectedCharKind), Integer),
    ("selected_int_kind", "r:I0", Run(SelectedIntKind), Integer),
    ("selected_real_kind", "p:I0? r:I0? radix:I0?", Run(SelectedRealKind), Integer),

    ("size", "array:*+@ dim:I0? kind:I0?", Run(Size), Integer),
    ("shape", "source:*@ kind:I0?", Run(Shape), Integer),
    ("lbound", "array:*+@ dim:I0? kind:I0?", Run(Lbound), Integer),
    ("ubound", "array:*+@ dim:I0? kind:I0?", Run(Ubound), Integer),
    ("rank", "a:*@", Run(Rank), Integer),
    ("allocated", "array:*@", Run(Allocated), Logical),
    ("associated", "pointer:*P@ target:*P@?", Run(Associated), Logical),
    ("present", "a:*P@", Run(Present), Logical),
    ("is_contiguous", "array:*+@", Run(IsContiguous), Logical),
    ("storage_size", "a:*@ kind:I0?", Run(StorageSize), Integer),
    ("sizeof", "x:*@", Run(Sizeof), Int(8)),
    ("same_type_as", "a:D@ b:D@", Run(SameTypeAs), Logical),
    ("extends_type_of", "a:D@ mold:D@", Run(ExtendsTypeOf), Logical),
    ("loc", "x:*P@", Run(Loc), Int(8)),
    ("null", "mold:*P@?", Op::Null, First),

    ("all", "mask:L+ dim:I0?", Run(All), First),
    ("any", "mask:L+ dim:I0?", Run(Any), First),
    ("count", "mask:L+ dim:I0? kind:I0?", Run(Count), Integer),
    ("parity", "mask:L+ dim:I0?", Run(Parity), First),
    ("sum", REDUCTION_OF_NUMBERS, Run(Sum), First),
    ("product", REDUCTION_OF_NUMBERS, Run(Product), First),
    ("maxval", REDUCTION_OF_ORDERED, Run(Maxval), First),
    ("minval", REDUCTION_OF_ORDERED, Run(Minval), First),
    ("iall", REDUCTION_OF_BITS, Run(Iall), First),
    ("iany", REDUCTION_OF_BITS, Run(Iany), First),
    ("iparity", REDUCTION_OF_BITS, Run(Iparity), First),
    ("norm2", "x:R+ dim:I0?", Run(Norm2), First),
    ("maxloc", SEARCH, Run(Maxloc), Integer),
    ("minloc", SEARCH, Run(Minloc), Integer),
    ("findloc", "array:IRZLC+= value:IRZLC0= dim:I0? mask:L? kind:I0? back:L0?", Run(Findloc), Integer),
    ("dot_product", "vector_a:IRZL1= vector_b:IRZL1=", Run(DotProduct), First),
    ("matmul", "matrix_a:IRZL+= matrix_b:IRZL+=", Run(Matmul), First),

    ("transpose", "matrix:*2", Run(Transpose), First),
    ("reshape", "source:*+= shape:I1 pad:*+=? order:I1?", Run(Reshape), First),
    ("spread", "source:* dim:I0 ncopies:I0", Run(Spread), First),
    ("pack", "array:*+= mask:L vector:*1=?", Run(Pack), First),
    ("unpack", "vector:*1= mask:L+ field:*=", Run(Unpack), First),
    ("cshift", "array:*+ shift:I dim:I0?", Run(Cshift), First),
    ("eoshift", "array:*+= shift:I boundary:*=? dim:I0?", Run(Eoshift), First),
    ("transfer", "source:* mold:*@ size:I0?", Run(Transfer), Returns::Like(1)),

    ("cpu_time", "time:R0!", Run(CpuTime), Nothing),
    ("system_clock", "count:I0!? count_rate:IR0!? count_max:I0!?", Run(SystemClock), Nothing),
    ("date_and_time", "date:C0!? time:C0!? zone:C0!? values:I1!?", Run(DateAndTime), Nothing),
    ("random_number", "harvest:R!", Run(RandomNumber), Nothing),
    ("random_seed", "size:I0!? put:I1? get:I1!?", Run(RandomSeed), Nothing),
    ("random_init", "repeatable:L0 image_distinct:L0", Run(RandomInit), Nothing),
    ("mvbits", "from:I frompos:I len:I to:I! topos:I", Run(Mvbits), Nothing),
    ("move_alloc", "from:*! to:*! stat:I0!? errmsg:C0!?", Run(MoveAlloc), Nothing),
    ("command_argument_count iargc", "", Run(CommandArgumentCount), Integer),
    ("get_command", "command:C0!? length:I0!? status:I0!?", Run(GetCommand), Nothing),
    ("get_command_argument", "number:I0 value:C0!? length:I0!? status:I0!?", Run(GetCommandArgument), Nothing),
    ("getarg", "pos:I0 value:C0! _ _", Run(GetCommandArgument), Nothing),
    ("get_environment_variable", "name:C0 value:C0!? length:I0!? status:I0!? trim_name:L0?", Run(GetEnvironmentVariable), Nothing),
    ("getenv", "name:C0 value:C0! _ _ _", Run(GetEnvironmentVariable), Nothing),
    ("execute_command_line", "command:C0 wait:L0? exitstat:I0!? cmdstat:I0!? cmdmsg:C0!?", Run(ExecuteCommandLine), Nothing),

    // A name that starts with `%` can be reached only through an intrinsic module.
    ("%c_associated", "c_ptr_1:D0 c_ptr_2:D0?", Run(CAssociated), Logical),
    ("%c_f_pointer", "cptr:D0 fptr:*@ shape:I1?", Run(CFPointer), Nothing),
    ("%c_f_procpointer", "cptr:D0 fptr:P@", Run(CFProcpointer), Nothing),
    ("%c_loc", "x:*@", Run(Loc), Returns::Address("c_ptr")),
    ("%c_funloc", "x:P@", Run(Loc), Returns::Address("c_funptr")),
    ("%c_sizeof", "x:*@", Run(Sizeof), Int(8)),
    ("%compiler_version", "", Op::Text(concat!("farro ", env!("CARGO_PKG_VERSION"))), Character),
    ("%compiler_options", "", Op::Text(""), Character),

    ("abort", "", Run(Abort), Nothing),
    ("exit", "status:I0?", Run(Exit), Nothing),
    ("flush", "unit:I0?", Run(Flush), Nothing),
    ("sleep", "seconds:I0", Run(Sleep), Nothing),
    ("system", "command:C0 status:I0!?", Run(System), Nothing),
    ("system", "command:C0 _", Run(System), Int(4)),
    ("etime", "values:R1! time:R0!", Run(Etime), Nothing),
    ("etime", "values:R1! _", Run(Etime), Single),
    ("dtime", "values:R1! time:R0!", Run(Dtime), Nothing),
    ("dtime", "values:R1! _", Run(Dtime), Single),
    ("second", "time:R0!", Run(Second), Nothing),
    ("second", "_", Run(Second), Single),
    ("time", "", Run(Time), Int(4)),
    ("time8", "", Run(Time), Int(8)),
    ("fdate", "date:C0!", Run(Fdate), Nothing),
    ("fdate", "_", Run(Fdate), Character),
    ("idate", "values:I1!", Run(Idate), Nothing),
    ("itime", "values:I1!", Run(Itime), Nothing),
    ("getpid", "", Run(Getpid), Int(4)),
    ("getcwd", "c:C0! status:I0!?", Run(Getcwd), Nothing),
    ("getcwd", "c:C0! _", Run(Getcwd), Int(4)),
    ("chdir", "name:C0 status:I0!?", Run(Chdir), Nothing),
    ("chdir", "name:C0 _", Run(Chdir), Int(4)),
    ("hostnm", "c:C0! status:I0!?", Run(Hostnm), Nothing),
    ("hostnm", "c:C0! _", Run(Hostnm), Int(4)),
    ("unlink", "path:C0 status:I0!?", Run(Unlink), Nothing),
    ("unlink", "path:C0 _", Run(Unlink), Int(4)),
    ("rename", "path1:C0 path2:C0 status:I0!?", Run(Rename), Nothing),
    ("rename", "path1:C0 path2:C0 _", Run(Rename), Int(4)),
    ("access", "name:C0 mode:C0", Run(Access), Int(4)),
    ("isatty", "unit:I0", Run(Isatty), Logical),
    ("rand ran", "flag:I0?", Run(Rand), Single),
    ("irand", "flag:I0?", Run(Irand), Int(4)),
    ("srand", "seed:I0", Run(Srand), Nothing),
    ("malloc", "size:I0", Run(Malloc), Int(8)),
    ("free", "ptr:I0", Run(Free), Nothing),
];

/// The specific names, by the type of their arguments. Each is `specific=generic`, or a generic name that is
/// specific too. All but the extrema can be passed as arguments.
pub(super) const SPECIFICS: &[(Returns, &str)] = &[
    (Integer, "iabs=abs idim=dim isign=sign mod max0=max min0=min amax0=max amin0=min"),
    (
        Real,
        "abs acos acosh aint alog=log alog10=log10 amod=mod anint asin asinh atan atan2 atanh cos cosh dim erf erfc \
         exp gamma nint sign sin sinh sqrt tan tanh dprod ifix=int amax1=max amin1=min max1=max min1=min",
    ),
    (
        Double,
        "dabs=abs dacos=acos dacosh=acosh dasin=asin dasinh=asinh datan=atan datan2=atan2 datanh=atanh dcos=cos \
         dcosh=cosh ddim=dim derf=erf derfc=erfc dexp=exp dgamma=gamma dint=aint dlog=log dlog10=log10 dmod=mod \
         dnint=anint dsign=sign dsin=sin dsinh=sinh dsqrt=sqrt dtan=tan dtanh=tanh idnint=nint idint=int dmax1=max \
         dmin1=min",
    ),
    (Complex, "aimag cabs=abs ccos=cos cexp=exp clog=log conjg csin=sin csqrt=sqrt"),
    (
        DoubleComplex,
        "cdabs=abs zabs=abs cdcos=cos zcos=cos cdexp=exp zexp=exp cdlog=log zlog=log cdsin=sin zsin=sin cdsqrt=sqrt \
         zsqrt=sqrt dconjg=conjg dimag=aimag",
    ),
    (Character, "len index"),
];

/// The specific names whose result is not that of their generic procedure.
pub(super) const CONVERTING_SPECIFICS: [(&str, Returns); 4] =
    [("amax0", Real), ("amin0", Real), ("max1", Integer), ("min1", Integer)];
