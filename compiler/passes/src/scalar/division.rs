//! Replaces integer division and remainder by a constant with multiplications and shifts, in every lane.

use super::editor::{Editor, expand};
use super::range::Range;
use super::{CFG_AND_LOOPS, LowFacts};
use crate::{Context, Pass};
use farro_ir::low::{Function, Value};
use farro_ir::{Cond, Op, Scalar, Type};

pub const PASS: Pass<Function> = Pass { name: "division", needs: &[], invalidates: CFG_AND_LOOPS, after: &[], run };

fn run(function: &mut Function, _: &LowFacts, _: &mut Context) -> bool {
    let wanted = |op, ty: Type| matches!(op, Op::Div | Op::Rem) && ty.scalar.is_int() && ty.scalar != Scalar::I128;
    expand(function, wanted, |editor, op, args| {
        let (x, ty) = (args[0], editor.ty(args[0]));
        let Some(divisor) = editor.as_int(args[1]) else { return through_doubles(editor, op, x, args[1]) };
        let size =
            divisor.checked_abs().filter(|&size| size >= 2 && i128::from(size) <= Range::of_type(ty.scalar).high)?;
        let has_long_lanes = ty.is_vector() && ty.scalar == Scalar::I64;
        let result = if has_long_lanes && size.count_ones() > 1 && (1 << 10..1 << 32).contains(&size) {
            divide_long_lanes(editor, op, x, size)
        } else {
            divide(editor, op, x, size)
        };
        Some(if op == Op::Div && divisor < 0 { editor.unary(Op::Neg, result) } else { result })
    })
}

/// Vectors have no integer division, but a double holds any quotient of 32-bit integers exactly enough.
fn through_doubles(editor: &mut Editor, op: Op, x: Value, divisor: Value) -> Option<Value> {
    let ty = editor.ty(x);
    if !ty.is_vector() || ty.scalar != Scalar::I32 || i64::from(ty.lanes) * 8 > editor.function.isa.vector_bytes() {
        return None;
    }
    let [above, below] = [x, divisor].map(|value| editor.cast(Op::Convert, value, Scalar::F64));
    let ratio = editor.binary(Op::Div, above, below);
    let quotient = editor.cast(Op::Convert, ratio, Scalar::I32);
    Some(if op == Op::Div { quotient } else { remainder(editor, x, quotient, divisor) })
}

fn remainder(editor: &mut Editor, x: Value, quotient: Value, divisor: Value) -> Value {
    let multiple = editor.binary(Op::Mul, quotient, divisor);
    editor.binary(Op::Sub, x, multiple)
}

/// `x op divisor`, for a divisor of at least 2.
fn divide(editor: &mut Editor, op: Op, x: Value, divisor: i64) -> Value {
    let is_natural = editor.range(x).low >= 0;
    let quotient = match (divisor.count_ones(), is_natural) {
        (1, true) if op == Op::Rem => return editor.binary_int(Op::And, x, divisor - 1),
        (1, true) => editor.binary_int(Op::ShrLogical, x, divisor.ilog2().into()),
        (1, false) => {
            // Adding `divisor - 1` to a negative number makes the shift round toward zero.
            let (bits, power) = (i64::from(editor.ty(x).scalar.bits()), i64::from(divisor.ilog2()));
            let sign = if power == 1 { x } else { editor.binary_int(Op::ShrArithmetic, x, bits - 1) };
            let bias = editor.binary_int(Op::ShrLogical, sign, bits - power);
            let biased = editor.binary(Op::Add, x, bias);
            editor.binary_int(Op::ShrArithmetic, biased, power)
        }
        _ => {
            let floor = scale_down(editor, x, divisor);
            let sign = editor.binary_int(Op::ShrArithmetic, x, i64::from(editor.ty(x).scalar.bits()) - 1);
            if is_natural { floor } else { editor.binary(Op::Sub, floor, sign) }
        }
    };
    let divisor = editor.int(editor.ty(x), divisor);
    if op == Op::Div { quotient } else { remainder(editor, x, quotient, divisor) }
}

/// The least `shift` from `least` up, and a factor, such that `x * factor >> shift` is `x / divisor` for every `x` up to
/// `most`, and one less than that for negative ones down to `-most`.
fn reciprocal(divisor: i64, most: u128, least: u32) -> (u128, u32) {
    let divisor = divisor as u128;
    let factor = |shift: u32| (1 << shift) / divisor + 1;
    let shift = (least..127).find(|&shift| (factor(shift) * divisor - (1 << shift)) * most < 1 << shift);
    shift.map(|shift| (factor(shift), shift)).expect("a shift of the bits of both operands always serves")
}

/// `x / divisor` for a natural `x`, and one less for a negative one.
fn scale_down(editor: &mut Editor, x: Value, divisor: i64) -> Value {
    let (ty, range) = (editor.ty(x), editor.range(x));
    let most = range.low.unsigned_abs().max(range.high.unsigned_abs());
    let (factor, shift) = reciprocal(divisor, most, 0);
    if !ty.is_vector() && shift < 64 && factor.checked_mul(most).is_some_and(|product| product < 1 << 63) {
        let long = editor.cast(if range.low >= 0 { Op::ZeroExtend } else { Op::Convert }, x, Scalar::I64);
        let product = editor.binary_int(Op::Mul, long, factor as i64);
        let quotient = editor.binary_int(Op::ShrArithmetic, product, shift.into());
        return editor.cast(Op::Narrow, quotient, ty.scalar);
    }
    let bits = ty.scalar.bits();
    let (factor, shift) = reciprocal(divisor, most, bits);
    let high = match (range.low >= 0, factor >> (bits - 1)) {
        (true, _) => editor.binary_int(Op::MulHighUnsigned, x, factor as i64),
        (false, 0) => editor.binary_int(Op::MulHigh, x, factor as i64),
        // Read as signed, the factor falls short by one whole word.
        (false, _) => {
            let short = editor.binary_int(Op::MulHigh, x, factor as i64);
            editor.binary(Op::Add, short, x)
        }
    };
    editor.binary_int(if range.low >= 0 { Op::ShrLogical } else { Op::ShrArithmetic }, high, (shift - bits).into())
}

/// The high half of a 64-bit product takes a vector many steps. Where `x` is natural and the quotient has at most 30
/// bits, as in a congruential generator, one 32-bit product gives the quotient or one less.
fn divide_long_lanes(editor: &mut Editor, op: Op, x: Value, divisor: i64) -> Value {
    let (ty, power) = (editor.ty(x), i64::from(divisor.ilog2()));
    let top = editor.binary_int(Op::ShrLogical, x, power - 2);
    let low_half = editor.binary_int(Op::And, top, u32::MAX.into());
    let product = editor.binary_int(Op::Mul, low_half, ((1u128 << (power + 32)) / divisor as u128) as i64);
    let estimate = editor.binary_int(Op::ShrLogical, product, 34);
    let size = editor.int(ty, divisor);
    let rest = remainder(editor, x, estimate, size);
    let is_short = editor.compare_int(Cond::Gt, rest, divisor - 1);
    let (value, correction) = if op == Op::Div { (estimate, 1) } else { (rest, -divisor) };
    let [correction, zero] = [correction, 0].map(|value| editor.int(ty, value));
    let correction = editor.select(is_short, correction, zero);
    let usual = editor.binary(Op::Add, value, correction);
    let is_large = editor.compare_int(Cond::Gt, top, u32::MAX.into());
    let join = editor.begin_rare(is_large, &[usual]);
    let general = divide(editor, op, x, divisor);
    editor.end_rare(join, &[general])[0]
}
