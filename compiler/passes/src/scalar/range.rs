//! Bounds on integers, read off the few operations that lead to them.

use super::editor::{Def, Editor};
use farro_ir::low::Value;
use farro_ir::{Op, Scalar};

const DEPTH: u32 = 5;

/// Inclusive and signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub low: i128,
    pub high: i128,
}

impl Range {
    pub fn of_type(ty: Scalar) -> Range {
        let high = i128::MAX >> (128 - ty.bits());
        Range { low: !high, high }
    }

    pub fn fits(self, ty: Scalar) -> bool {
        let all = Range::of_type(ty);
        all.low <= self.low && self.high <= all.high
    }

    fn spanning(ends: [i128; 4]) -> Range {
        Range { low: ends.into_iter().fold(i128::MAX, i128::min), high: ends.into_iter().fold(i128::MIN, i128::max) }
    }
}

impl Editor<'_> {
    /// Bounds on every lane of the integer `value`.
    pub fn range(&self, value: Value) -> Range {
        self.range_within(value, DEPTH)
    }

    fn range_within(&self, value: Value, depth: u32) -> Range {
        let ty = self.ty(value).scalar;
        let computed = match self.def(value) {
            Def::Const(constant) => Some(Range { low: constant.signed(), high: constant.signed() }),
            def if depth > 0 && ty.bits() <= 64 => self.range_of_op(def, ty, depth - 1),
            _ => None,
        };
        computed.filter(|range| range.fits(ty)).unwrap_or(Range::of_type(ty))
    }

    /// The result may lie outside `ty`, where the operation can wrap.
    fn range_of_op(&self, def: Def, ty: Scalar, depth: u32) -> Option<Range> {
        let range = |value| self.range_within(value, depth);
        let between = |low, high| Some(Range { low, high });
        match def {
            Def::Unary(Op::Convert | Op::Narrow | Op::Splat, a) if self.ty(a).scalar.is_int() => Some(range(a)),
            Def::Unary(Op::ZeroExtend, a) => match self.ty(a).scalar {
                from if from.is_int() && range(a).low >= 0 => Some(range(a)),
                from => between(0, (1 << from.bits()) - 1),
            },
            Def::Unary(Op::PopCount | Op::LeadingZeros | Op::TrailingZeros, _) => between(0, ty.bits().into()),
            Def::Ternary(Op::Select, _, a, b) => {
                let (a, b) = (range(a), range(b));
                Some(Range::spanning([a.low, a.high, b.low, b.high]))
            }
            Def::Binary(op, a, b) => {
                let (a, b) = (range(a), range(b));
                let count = u32::try_from(b.low).ok().filter(|&count| b.low == b.high && count < ty.bits());
                match op {
                    Op::Add => between(a.low + b.low, a.high + b.high),
                    Op::Sub => between(a.low - b.high, a.high - b.low),
                    Op::Mul => Some(Range::spanning([a.low * b.low, a.low * b.high, a.high * b.low, a.high * b.high])),
                    Op::Div if b.low > 0 => {
                        Some(Range::spanning([a.low / b.low, a.low / b.high, a.high / b.low, a.high / b.high]))
                    }
                    Op::Rem => {
                        let most = (b.low.abs().max(b.high.abs()) - 1).max(0);
                        between(a.low.clamp(-most, 0), a.high.clamp(0, most))
                    }
                    Op::Min => between(a.low.min(b.low), a.high.min(b.high)),
                    Op::Max => between(a.low.max(b.low), a.high.max(b.high)),
                    Op::And => between(0, [a, b].iter().filter(|it| it.low >= 0).map(|it| it.high).min()?),
                    Op::Or | Op::Xor if a.low >= 0 && b.low >= 0 => {
                        between(0, ((a.high | b.high) as u128 + 1).next_power_of_two() as i128 - 1)
                    }
                    Op::Shl => between(a.low << count?, a.high << count?),
                    Op::ShrLogical if a.low < 0 => between(0, ((1 << ty.bits()) - 1) >> count?),
                    Op::ShrLogical | Op::ShrArithmetic => between(a.low >> count?, a.high >> count?),
                    _ => None,
                }
            }
            _ => None,
        }
    }
}
