//! Evaluates operations on constants, exactly as the machine would.

use crate::{Cond, Const, Op, Scalar};
use std::cmp::Ordering;

/// The result of `op`, of type `ty`. `None` where it would trap, is unspecified, or depends on a library.
pub fn fold(op: Op, ty: Scalar, args: &[Const]) -> Option<Const> {
    let first = *args.first()?;
    match op {
        Op::Paren => Some(first),
        Op::Select => Some(args[if first.as_bool()? { 1 } else { 2 }]),
        Op::Bitcast | Op::ZeroExtend => Some(Const::from_bits(ty, first.bits())),
        Op::Convert | Op::Narrow => convert(first, ty),
        Op::Cmp(cond) => compare(cond, first, args[1]).map(Const::bool),
        _ if ty.is_float() => fold_float(op, ty, args),
        _ => fold_int(op, ty, first, *args.last()?),
    }
}

fn convert(value: Const, ty: Scalar) -> Option<Const> {
    match (value.ty().is_float(), ty) {
        (false, Scalar::F32) => Some(Const::float(ty, (value.signed() as f32).into())),
        (false, Scalar::F64) => Some(Const::float(ty, value.signed() as f64)),
        (false, Scalar::F128) => None,
        (false, _) => Some(Const::from_bits(ty, value.signed() as u128)),
        (true, _) if ty.is_float() => Some(Const::float(ty, value.as_float()?)),
        (true, _) => {
            let float = value.as_float()?;
            (float.abs() < 2f64.powi(ty.bits() as i32 - 1)).then(|| Const::from_bits(ty, float as i128 as u128))
        }
    }
}

fn compare(cond: Cond, a: Const, b: Const) -> Option<bool> {
    let order = match cond {
        _ if a.ty().is_float() => a.as_float()?.partial_cmp(&b.as_float()?),
        Cond::Ult | Cond::Ule | Cond::Ugt | Cond::Uge => Some(a.bits().cmp(&b.bits())),
        _ => Some(a.signed().cmp(&b.signed())),
    };
    Some(match cond {
        Cond::Eq => order.is_some_and(Ordering::is_eq),
        Cond::Ne => !order.is_some_and(Ordering::is_eq),
        Cond::Lt | Cond::Ult => order.is_some_and(Ordering::is_lt),
        Cond::Le | Cond::Ule => order.is_some_and(Ordering::is_le),
        Cond::Gt | Cond::Ugt => order.is_some_and(Ordering::is_gt),
        Cond::Ge | Cond::Uge => order.is_some_and(Ordering::is_ge),
    })
}

fn fold_int(op: Op, ty: Scalar, first: Const, last: Const) -> Option<Const> {
    let (a, b, bits) = (first.signed(), last.signed(), ty.bits());
    let count = u32::try_from(b).ok().filter(|&count| count < bits);
    let value = match op {
        Op::Add => a.wrapping_add(b),
        Op::Sub => a.wrapping_sub(b),
        Op::Mul => a.wrapping_mul(b),
        Op::Div => a.checked_div(b)?,
        Op::Rem => a.checked_rem(b)?,
        Op::MulHigh if bits <= 64 => (a * b) >> bits,
        Op::MulHighUnsigned if bits <= 64 => ((first.bits() * last.bits()) >> bits) as i128,
        Op::Neg => a.wrapping_neg(),
        Op::Abs => a.wrapping_abs(),
        Op::Min => a.min(b),
        Op::Max => a.max(b),
        Op::And => a & b,
        Op::Or => a | b,
        Op::Xor => a ^ b,
        Op::Not => !a,
        Op::Shl => a << count?,
        Op::ShrLogical => (first.bits() >> count?) as i128,
        Op::ShrArithmetic => a >> count?,
        Op::PopCount => first.bits().count_ones().into(),
        Op::LeadingZeros => (first.bits().leading_zeros() - (128 - bits)).into(),
        Op::TrailingZeros => first.bits().trailing_zeros().min(bits).into(),
        _ => return None,
    };
    Some(Const::from_bits(ty, value as u128))
}

/// Single precision goes through double, which is wide enough that rounding twice changes nothing but for `Fma`.
fn fold_float(op: Op, ty: Scalar, args: &[Const]) -> Option<Const> {
    let (a, b) = (args[0].as_float()?, args[args.len().min(2) - 1].as_float()?);
    let value = match op {
        Op::Add => a + b,
        Op::Sub => a - b,
        Op::Mul => a * b,
        Op::Div => a / b,
        Op::Neg => -a,
        Op::Abs => a.abs(),
        Op::Min if a < b || b.is_nan() => a,
        Op::Max if a > b || b.is_nan() => a,
        Op::Min | Op::Max => b,
        Op::Fma if ty == Scalar::F32 => (a as f32).mul_add(b as f32, args[2].as_float()? as f32).into(),
        Op::Fma => a.mul_add(b, args[2].as_float()?),
        Op::Sqrt => a.sqrt(),
        Op::Floor => a.floor(),
        Op::Ceil => a.ceil(),
        Op::Trunc => a.trunc(),
        Op::RoundEven => a.round_ties_even(),
        Op::CopySign => a.copysign(b),
        _ => return None,
    };
    // The sign and payload of a NaN are the target's to choose.
    (!value.is_nan()).then(|| Const::float(ty, value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn integers_wrap_and_traps_stay() {
        let int = |value| Const::int(Scalar::I32, value);
        assert_eq!(fold(Op::Add, Scalar::I32, &[int(i32::MAX.into()), int(1)]), Some(int(i32::MIN.into())));
        assert_eq!(fold(Op::ShrLogical, Scalar::I32, &[int(-1), int(28)]), Some(int(15)));
        assert_eq!(fold(Op::Div, Scalar::I32, &[int(1), int(0)]), None);
    }

    #[test]
    fn nan_is_unordered_and_ignored_by_max() {
        let (nan, one) = (Const::float(Scalar::F64, f64::NAN), Const::float(Scalar::F64, 1.0));
        assert_eq!(fold(Op::Cmp(Cond::Ge), Scalar::Bool, &[nan, one]), Some(Const::bool(false)));
        assert_eq!(fold(Op::Max, Scalar::F64, &[one, nan]), Some(one));
        assert_eq!(fold(Op::Max, Scalar::F64, &[nan, one]), Some(one));
    }
}
