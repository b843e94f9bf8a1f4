//! Scalar operations with no instruction: library calls for math and 128-bit types, and 32-bit forms of small integers.

use super::Legalizer;
use crate::definitions::Extension;
use farro_ir::low::Value;
use farro_ir::{Cond, Op, Scalar};

/// The letters by which libgcc's names refer to a type.
fn libgcc_mode(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::F32 => "sf",
        Scalar::F64 => "df",
        Scalar::F128 => "tf",
        Scalar::I128 => "ti",
        _ => "di",
    }
}

fn libm_name(double_name: impl std::fmt::Display, scalar: Scalar) -> String {
    match scalar {
        Scalar::F32 => format!("{double_name}f"),
        Scalar::F128 => format!("{double_name}f128"),
        _ => double_name.to_string(),
    }
}

impl Legalizer<'_> {
    pub(super) fn expand_scalar(&mut self, op: Op, ty: Scalar, args: &[Value]) -> Option<Value> {
        let from = self.ty(*args.first()?).scalar;
        match (op, from) {
            (Op::Math(function) | Op::OwnMath(function), _) => Some(self.call(&libm_name(function, ty), ty, args)),
            (Op::Convert, _) => self.expand_conversion(args[0], ty),
            (_, Scalar::F128) => self.expand_quad(op, args),
            (Op::Div, Scalar::I128) => Some(self.call("__divti3", ty, args)),
            (Op::Rem, Scalar::I128) => Some(self.call("__modti3", ty, args)),
            (Op::Min | Op::Max, Scalar::I128) => Some(self.select_extremum(op, args[0], args[1])),
            (Op::MulHigh | Op::MulHighUnsigned, Scalar::I128) => Some(self.high_product(op, args[0], args[1])),
            (_, Scalar::I8 | Scalar::I16) => self.promote(op, ty, args),
            _ => None,
        }
    }

    fn expand_conversion(&mut self, value: Value, to: Scalar) -> Option<Value> {
        let from = self.ty(value).scalar;
        if from.is_int() && to.is_int() {
            return None;
        }
        let by_library = from.bytes() == 16 || to.bytes() == 16;
        let least = if by_library { Scalar::I64 } else { Scalar::I32 };
        if [from, to].iter().any(|ty| ty.is_int() && ty.bytes() < least.bytes()) {
            let between = self.cast(Op::Convert, least, value);
            return Some(self.cast(Op::Convert, to, between));
        }
        if !by_library {
            return None;
        }
        let (source, target) = (libgcc_mode(from), libgcc_mode(to));
        let name = match (from, to) {
            _ if from.is_int() => format!("__float{source}{target}"),
            _ if to.is_int() => format!("__fix{source}{target}"),
            (_, Scalar::F128) => format!("__extend{source}{target}2"),
            _ => format!("__trunc{source}{target}2"),
        };
        Some(self.call(&name, to, &[value]))
    }

    fn expand_quad(&mut self, op: Op, args: &[Value]) -> Option<Value> {
        let name = match op {
            Op::Add => "__addtf3",
            Op::Sub => "__subtf3",
            Op::Mul => "__multf3",
            Op::Div => "__divtf3",
            Op::Fma => "fmaf128",
            Op::Sqrt => "sqrtf128",
            Op::Floor => "floorf128",
            Op::Ceil => "ceilf128",
            Op::Trunc => "truncf128",
            Op::RoundEven => "roundevenf128",
            Op::CopySign => "copysignf128",
            Op::Cmp(cond) => {
                let order = self.call(&format!("__{cond}tf2"), Scalar::I32, args);
                return Some(self.compare_with(cond, order, 0));
            }
            Op::Neg | Op::Abs => {
                let bits = self.cast(Op::Bitcast, Scalar::I128, args[0]);
                let (op, mask) = if op == Op::Neg { (Op::Xor, i128::MIN) } else { (Op::And, i128::MAX) };
                let bits = self.with_bits(op, bits, mask);
                return Some(self.cast(Op::Bitcast, Scalar::F128, bits));
            }
            _ => return None,
        };
        Some(self.call(name, Scalar::F128, args))
    }

    /// Does in 32 bits what depends on the bits above a small integer.
    pub(super) fn promote(&mut self, op: Op, ty: Scalar, args: &[Value]) -> Option<Value> {
        use Op::*;
        let widen = match op {
            Div | Rem | MulHigh | Abs | Min | Max | ShrArithmetic => Convert,
            MulHighUnsigned | ShrLogical | PopCount | LeadingZeros | TrailingZeros => ZeroExtend,
            _ => return None,
        };
        let wide: Vec<Value> = args.iter().map(|&arg| self.cast(widen, Scalar::I32, arg)).collect();
        let bits = i128::from(ty.bits());
        let result = match op {
            MulHigh | MulHighUnsigned => {
                let product = self.binary(Mul, wide[0], wide[1]);
                self.with_bits(ShrLogical, product, bits)
            }
            LeadingZeros => {
                let count = self.unary(op, wide[0]);
                self.with_bits(Add, count, bits - 32)
            }
            TrailingZeros => {
                let stopped = self.with_bits(Or, wide[0], 1 << bits);
                self.unary(op, stopped)
            }
            _ => self.op(op, self.ty(wide[0]), &wide),
        };
        Some(self.cast(Convert, ty, result))
    }

    /// `a < b ? a : b` for `Min`, and likewise for `Max`.
    pub(super) fn select_extremum(&mut self, op: Op, a: Value, b: Value) -> Value {
        let first_wins = self.compare(if op == Op::Min { Cond::Lt } else { Cond::Gt }, a, b);
        self.select(first_wins, a, b)
    }

    /// The machine's minimum and maximum give the second operand when either is NaN, which is half of what we need.
    pub(super) fn float_extremum(&mut self, op: Op, a: Value, b: Value) -> Value {
        let number = |value| self.definitions.constant(value)?.as_float().filter(|float| !float.is_nan());
        match (number(a), number(b)) {
            (_, Some(_)) => self.select_extremum(op, a, b),
            (Some(0.0), None) => {
                let second_wins = self.compare(if op == Op::Min { Cond::Le } else { Cond::Ge }, b, a);
                self.select(second_wins, b, a)
            }
            (Some(_), None) => self.select_extremum(op, b, a),
            (None, None) => {
                let extremum = self.select_extremum(op, a, b);
                let is_number = self.compare(Cond::Eq, b, b);
                self.select(is_number, extremum, a)
            }
        }
    }

    /// The low and high halves of an integer. The high one is `None` when it is known to be zero.
    pub(super) fn halves(&mut self, value: Value) -> (Value, Option<Value>) {
        let half = self.ty(value).scalar.bits() / 2;
        if half == 32 && self.definitions.is_extended(&self.function, value, Extension::Zero) {
            return (value, None);
        }
        (self.with_bits(Op::And, value, (1 << half) - 1), Some(self.with_bits(Op::ShrLogical, value, half.into())))
    }

    /// `MulHigh` or `MulHighUnsigned`, by long multiplication of halves.
    pub(super) fn high_product(&mut self, op: Op, a: Value, b: Value) -> Value {
        let half = i128::from(self.ty(a).scalar.bits() / 2);
        let ((a_low, a_high), (b_low, b_high)) = (self.halves(a), self.halves(b));
        let lowest = self.binary(Op::Mul, a_low, b_low);
        let mut middle = self.with_bits(Op::ShrLogical, lowest, half);
        let mut high = a_high.zip(b_high).map(|(a, b)| self.binary(Op::Mul, a, b));
        for (index, (low, other)) in [(b_low, a_high), (a_low, b_high)].into_iter().enumerate() {
            let Some(other) = other else { continue };
            let product = self.binary(Op::Mul, low, other);
            let sum = self.binary(Op::Add, product, middle);
            let carry = self.with_bits(Op::ShrLogical, sum, half);
            high = Some(high.map_or(carry, |high| self.binary(Op::Add, high, carry)));
            if index == 0 {
                middle = self.with_bits(Op::And, sum, (1 << half) - 1);
            }
        }
        let mut high = high.unwrap_or_else(|| self.bits_like(a, 0));
        if op == Op::MulHigh {
            // Read as unsigned, a negative factor is too large by one whole word.
            for (factor, factor_high, other) in [(a, a_high, b), (b, b_high, a)] {
                if factor_high.is_some() && self.definitions.int(factor).is_none_or(|int| int < 0) {
                    let negative = self.compare_with(Cond::Lt, factor, 0);
                    let excess = self.select_or_zero(negative, other);
                    high = self.binary(Op::Sub, high, excess);
                }
            }
        }
        high
    }
}
