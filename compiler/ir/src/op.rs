//! The operations that both IRs share. None has a side effect; only integer division can trap.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

/// On floats, every comparison with NaN is false, but for `Ne`. The `U` forms compare integers as unsigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumString, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
pub enum Cond {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    Ult,
    Ule,
    Ugt,
    Uge,
}

impl Cond {
    /// The same test with its operands exchanged.
    pub fn swapped(self) -> Cond {
        use Cond::*;
        match self {
            Eq | Ne => self,
            Lt => Gt,
            Le => Ge,
            Gt => Lt,
            Ge => Le,
            Ult => Ugt,
            Ule => Uge,
            Ugt => Ult,
            Uge => Ule,
        }
    }

    /// The opposite test on integers. On floats it holds only for `Eq` and `Ne`.
    pub fn negated(self) -> Cond {
        use Cond::*;
        match self {
            Eq => Ne,
            Ne => Eq,
            Lt => Ge,
            Le => Gt,
            Gt => Le,
            Ge => Lt,
            Ult => Uge,
            Ule => Ugt,
            Ugt => Ule,
            Uge => Ult,
        }
    }
}

/// Functions of the C math library on floats of one type. Each prints as its `double` name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumString, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
pub enum MathFn {
    Exp,
    Log,
    Log10,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Asinh,
    Acosh,
    Atanh,
    Erf,
    Erfc,
    Tgamma,
    Lgamma,
    Pow,
    Atan2,
    Hypot,
    Fmod,
}

impl MathFn {
    pub fn arity(self) -> usize {
        if matches!(self, MathFn::Pow | MathFn::Atan2 | MathFn::Hypot | MathFn::Fmod) { 2 } else { 1 }
    }
}

/// Unless a variant says otherwise, operands and result have one type, and vectors work lane by lane. Integer
/// arithmetic wraps; floating-point arithmetic is IEEE, rounded to nearest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Op {
    Add,
    Sub,
    Mul,
    /// Integers: signed, toward zero. Traps on a zero divisor, and may on overflow.
    Div,
    /// The remainder of integer `Div`.
    Rem,
    /// The high half of the signed product.
    MulHigh,
    /// The high half of the unsigned product.
    MulHighUnsigned,
    Neg,
    Abs,
    /// Signed on integers. On floats a NaN operand is ignored; of two zeros, the second is the result.
    Min,
    Max,
    /// Bitwise on integers, logical on `Bool`.
    And,
    Or,
    Xor,
    Not,
    /// A count outside `0..bits` gives an unspecified value.
    Shl,
    ShrLogical,
    ShrArithmetic,
    PopCount,
    /// The number of bits, for zero.
    LeadingZeros,
    TrailingZeros,
    /// `a * b + c` with one rounding.
    Fma,
    Sqrt,
    Floor,
    Ceil,
    Trunc,
    RoundEven,
    /// The first operand's magnitude with the second's sign.
    CopySign,
    /// A call to the C library.
    Math(MathFn),
    /// farro's own implementation, which gives the same bits at every lane count.
    OwnMath(MathFn),
    /// Yields `Bool`. `Eq` and `Ne` accept `Bool` operands too.
    Cmp(Cond),
    /// `condition, if_true, if_false`. Both arms are evaluated. A vector result needs a mask.
    Select,
    /// Between signed integers and floats of any sizes. Integers wrap; floats go to integers toward zero, and give an
    /// unspecified value when out of range.
    Convert,
    /// To a smaller integer that is known to hold the value, so widening it again gives the operand back.
    Narrow,
    /// From `Bool` or an integer to a larger integer.
    ZeroExtend,
    /// Between an integer and a float of one size.
    Bitcast,
    /// The operand, with no fusion or regrouping across this node. In low IR, it has a register of its own.
    Paren,
    /// A vector with the scalar operand in every lane.
    Splat,
    /// No operand: the integers 0, 1, 2 and so on.
    Iota,
    /// One lane, as a scalar.
    Extract(u8),
    /// `vector, scalar`: the vector with one lane replaced.
    Insert(u8),
    /// The lanes in opposite order.
    Reverse,
    /// Whether any lane of a mask is set.
    Any,
}

impl Op {
    pub fn arity(self) -> usize {
        use Op::*;
        match self {
            Iota => 0,
            Fma | Select => 3,
            Math(function) | OwnMath(function) => function.arity(),
            Add | Sub | Mul | Div | Rem | MulHigh | MulHighUnsigned | Min | Max | And | Or | Xor | Shl | ShrLogical
            | ShrArithmetic | CopySign | Cmp(_) | Insert(_) => 2,
            _ => 1,
        }
    }
}
