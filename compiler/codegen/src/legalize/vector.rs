//! Vector operations with no instruction: a short exact sequence where there is one, and otherwise lane by lane.

use super::Legalizer;
use farro_ir::low::{Value, Values};
use farro_ir::{Cond, Const, Isa, Op, Scalar, Type};
use farro_targets::Arch;

impl Legalizer<'_> {
    pub(super) fn expand_vector(&mut self, op: Op, ty: Type, args: &[Value]) -> Option<Value> {
        use Op::*;
        let (&a, &b) = (args.first()?, args.last()?);
        let (from, isa) = (self.ty(a).scalar, self.function.isa);
        let no_long_forms = from == Scalar::I64 && isa != Isa::Avx512;
        Some(match op {
            Select | Splat | Insert(_) | Reverse if ty.scalar == Scalar::Bool => self.expand_mask(op, ty, args),
            ZeroExtend if from == Scalar::Bool => self.mask_to_integers(a, ty.scalar, 1),
            Convert => return self.expand_vector_conversion(a, ty),
            Math(_) | OwnMath(_) => self.lane_by_lane(op, ty, args),
            Div | Rem if from.is_int() => self.lane_by_lane(op, ty, args),
            Floor | Ceil | Trunc | RoundEven if self.machine.arch == Arch::X86_64 && self.machine.level < 2 => {
                return (isa == Isa::Base).then(|| self.lane_by_lane(op, ty, args));
            }
            MulHigh | MulHighUnsigned if isa == Isa::Base => self.lane_by_lane(op, ty, args),
            MulHigh | MulHighUnsigned if from == Scalar::I64 => self.high_product(op, a, b),
            Shl | ShrLogical | ShrArithmetic if isa == Isa::Base && !self.is_uniform(b) => {
                self.lane_by_lane(op, ty, args)
            }
            Mul if no_long_forms && isa == Isa::Avx2 => return self.long_product(a, b),
            Min | Max if no_long_forms => self.select_extremum(op, a, b),
            Abs if no_long_forms && isa == Isa::Avx2 => {
                let (negative, negated) = (self.compare_with(Cond::Lt, a, 0), self.unary(Neg, a));
                self.select(negative, negated, a)
            }
            ShrArithmetic if no_long_forms && isa == Isa::Avx2 => {
                let negative = self.compare_with(Cond::Lt, a, 0);
                let sign = self.mask_to_integers(negative, from, -1);
                if self.definitions.int(b) == Some(63) {
                    return Some(sign);
                }
                let positive = self.binary(Xor, a, sign);
                let shifted = self.binary(ShrLogical, positive, b);
                self.binary(Xor, shifted, sign)
            }
            Cmp(cond) if isa != Isa::Avx512 => {
                let signed = match cond {
                    Cond::Ult => Cond::Lt,
                    Cond::Ule => Cond::Le,
                    Cond::Ugt => Cond::Gt,
                    Cond::Uge => Cond::Ge,
                    _ => return None,
                };
                let [a, b] = [a, b].map(|value| self.with_bits(Xor, value, 1 << (from.bits() - 1)));
                self.compare(signed, a, b)
            }
            PopCount => self.count_ones(a),
            TrailingZeros => {
                let (below, inverse) = (self.with_bits(Add, a, -1), self.unary(Not, a));
                let trailing = self.binary(And, inverse, below);
                self.count_ones(trailing)
            }
            LeadingZeros => {
                let smeared = self.fold_down(Or, a, 1);
                let leading = self.unary(Not, smeared);
                self.count_ones(leading)
            }
            _ => return None,
        })
    }

    fn is_uniform(&self, value: Value) -> bool {
        self.definitions.constant(value).is_some() || self.definitions.operand_of(Op::Splat, value).is_some()
    }

    /// Whether a register holds as many 64-bit lanes as `ty` has lanes.
    pub(super) fn has_long_lanes(&self, ty: Type) -> bool {
        i64::from(ty.lanes) * 8 <= self.function.isa.vector_bytes()
    }

    pub(super) fn lane(&mut self, vector: Value, lane: u8) -> Value {
        if let Some(constant) = self.definitions.constant(vector) {
            return self.constant(constant, 1);
        }
        match self.definitions.op(vector) {
            Some((Op::Splat, &[scalar])) => scalar,
            Some((Op::Insert(at), &[_, scalar])) if at == lane => scalar,
            Some((Op::Insert(_), &[rest, _])) => self.lane(rest, lane),
            _ => self.op(Op::Extract(lane), self.ty(vector).scalar.into(), &[vector]),
        }
    }

    pub(super) fn assemble(&mut self, ty: Type, lanes: &[Value]) -> Value {
        let first = self.op(Op::Splat, ty, &lanes[..1]);
        (1..ty.lanes).fold(first, |vector, lane| self.op(Op::Insert(lane), ty, &[vector, lanes[usize::from(lane)]]))
    }

    fn lane_by_lane(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        // Taking every lane out first spares the vectors from being saved around calls.
        let operands: Vec<Values> =
            (0..ty.lanes).map(|lane| args.iter().map(|&arg| self.lane(arg, lane)).collect()).collect();
        let lanes: Vec<Value> = operands.iter().map(|args| self.op(op, ty.scalar.into(), args)).collect();
        self.assemble(ty, &lanes)
    }

    /// `set` in the lanes where `mask` is set, and zero in the others.
    fn mask_to_integers(&mut self, mask: Value, scalar: Scalar, set: i64) -> Value {
        let set = self.constant(Const::int(scalar, set), self.ty(mask).lanes);
        self.select_or_zero(mask, set)
    }

    /// Masks have only logical operations; lanes move about as integers.
    fn expand_mask(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        if let (Op::Select, &[condition, a, b]) = (op, args) {
            let opposite = self.unary(Op::Not, condition);
            let (a, b) = (self.binary(Op::And, condition, a), self.binary(Op::And, opposite, b));
            return self.binary(Op::Or, a, b);
        }
        let scalar = match () {
            _ if ty.has_byte_lanes() => Scalar::I8,
            _ if self.has_long_lanes(ty) => Scalar::I64,
            _ => Scalar::I32,
        };
        let args: Values = args.iter().map(|&arg| self.cast(Op::ZeroExtend, scalar, arg)).collect();
        let integers = self.op(op, ty.with_scalar(scalar), &args);
        self.compare_with(Cond::Gt, integers, 0)
    }

    fn expand_vector_conversion(&mut self, value: Value, ty: Type) -> Option<Value> {
        use Scalar::*;
        Some(match (self.function.isa, self.ty(value).scalar, ty.scalar) {
            (Isa::Avx2, I64, F64) => self.long_to_double(value),
            (Isa::Avx2, F64, I64) => self.double_to_long(value),
            (Isa::Avx2, F32, I64) => {
                let double = self.cast(Op::Convert, F64, value);
                self.double_to_long(double)
            }
            (Isa::Base | Isa::Avx2, I64, F32) | (Isa::Base, F32 | F64, I64) => {
                self.lane_by_lane(Op::Convert, ty, &[value])
            }
            (_, F64, I32) if self.machine.arch != Arch::X86_64 => self.lane_by_lane(Op::Convert, ty, &[value]),
            _ => return None,
        })
    }

    /// Plants each half in the mantissa of a power of two. Only the last addition rounds.
    fn long_to_double(&mut self, value: Value) -> Value {
        const TWO_TO_52: i128 = 0x4330_0000_0000_0000;
        const TWO_TO_84_AND_63: i128 = 0x4530_0000_8000_0000;
        const ALL_THREE: i128 = 0x4530_0000_8010_0000;
        let (low, high) = self.halves(value);
        let low = self.with_bits(Op::Or, low, TWO_TO_52);
        let low = self.cast(Op::Bitcast, Scalar::F64, low);
        let Some(high) = high else { return self.with_bits(Op::Sub, low, TWO_TO_52) };
        let high = self.with_bits(Op::Xor, high, TWO_TO_84_AND_63);
        let high = self.cast(Op::Bitcast, Scalar::F64, high);
        let high = self.with_bits(Op::Sub, high, ALL_THREE);
        self.binary(Op::Add, high, low)
    }

    /// Shifts the mantissa into place. It relies on AVX2's shifts, which give zero for a count past 63.
    fn double_to_long(&mut self, value: Value) -> Value {
        const EXPONENT_OF_2_TO_63: i128 = 1023 + 63;
        let bits = self.cast(Op::Bitcast, Scalar::I64, value);
        let exponent = self.with_bits(Op::ShrLogical, bits, 52);
        let exponent = self.with_bits(Op::And, exponent, 0x7ff);
        let limit = self.bits_like(bits, EXPONENT_OF_2_TO_63);
        let count = self.binary(Op::Sub, limit, exponent);
        let mantissa = self.with_bits(Op::Shl, bits, 11);
        let least = self.bits_like(bits, i64::MIN.into());
        let mantissa = self.binary(Op::Or, mantissa, least);
        let magnitude = self.binary(Op::ShrLogical, mantissa, count);
        let (negative, negated) = (self.compare_with(Cond::Lt, bits, 0), self.unary(Op::Neg, magnitude));
        let signed = self.select(negative, negated, magnitude);
        let in_range = self.compare(Cond::Lt, exponent, limit);
        self.select(in_range, signed, least)
    }

    /// AVX2 multiplies only the low halves of 64-bit lanes.
    fn long_product(&mut self, a: Value, b: Value) -> Option<Value> {
        if self.definitions.half_product(&self.function, a, b).is_some() {
            return None;
        }
        let ((a_low, a_high), (b_low, b_high)) = (self.halves(a), self.halves(b));
        let crossed = [(a_high, b_low), (b_high, a_low)].map(|(high, low)| Some(self.binary(Op::Mul, high?, low)));
        let crossed = crossed.into_iter().flatten().reduce(|x, y| self.binary(Op::Add, x, y))?;
        let (high, low) = (self.with_bits(Op::Shl, crossed, 32), self.binary(Op::Mul, a_low, b_low));
        Some(self.binary(Op::Add, high, low))
    }

    /// Combines `value` with itself shifted right by `first`, by twice that, and so on.
    fn fold_down(&mut self, op: Op, value: Value, first: u32) -> Value {
        (first.ilog2()..self.ty(value).scalar.bits().ilog2()).fold(value, |value, power| {
            let shifted = self.with_bits(Op::ShrLogical, value, 1 << power);
            self.binary(op, value, shifted)
        })
    }

    fn count_ones(&mut self, mut value: Value) -> Value {
        for (width, fields) in [(1, 0x5555_5555_5555_5555), (2, 0x3333_3333_3333_3333), (4, 0x0f0f_0f0f_0f0f_0f0f)] {
            let shifted = self.with_bits(Op::ShrLogical, value, width);
            let [even, odd] = [value, shifted].map(|part| self.with_bits(Op::And, part, fields));
            value = self.binary(Op::Add, even, odd);
        }
        let total = self.fold_down(Op::Add, value, 8);
        self.with_bits(Op::And, total, 0x7f)
    }
}
