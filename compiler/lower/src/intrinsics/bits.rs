//! The bit intrinsics. Fortran allows a shift by the whole width, which the IR does not.

use super::arguments::Args;
use super::numeric::is_negative;
use crate::Lowerer;
use crate::arithmetic::number;
use crate::builder::zero;
use crate::value::{Element, Value};
use farro_ir::high::Expr;
use farro_ir::{Cond, Op, Scalar};
use farro_sema::typed::Intrinsic;

/// The type of bit counts and positions.
const COUNT: Scalar = Scalar::I32;

fn width(ty: Scalar) -> Expr {
    number(COUNT, ty.bits() as i32)
}

/// Gives zero when `count`, which is cheap to copy, is not from 0 to the width less one.
fn shift(op: Op, word: Expr, count: Expr) -> Expr {
    let ty = word.ty();
    count.clone().compare(Cond::Ult, width(ty)).select(word.binary(op, count.convert(ty)), zero(ty))
}

fn left(word: Expr, count: Expr) -> Expr {
    shift(Op::Shl, word, count)
}

fn right(word: Expr, count: Expr) -> Expr {
    shift(Op::ShrLogical, word, count)
}

fn low_bits(ty: Scalar, count: Expr) -> Expr {
    !left(number(ty, -1), count)
}

fn blend(mask: Expr, if_set: Expr, if_clear: Expr) -> Expr {
    (if_set & mask.clone()) | (if_clear & !mask)
}

/// `result` is the IR type of the function's value.
pub fn element(l: &mut Lowerer, intrinsic: Intrinsic, values: Vec<Value>, result: Scalar) -> Expr {
    use Intrinsic::*;
    let is_read_once = matches!(intrinsic, Iand | Ior | Ieor | Not);
    let operand = |value: Value| if is_read_once { value.scalar() } else { l.pin(value.scalar()) };
    let operands: Vec<Expr> = values.into_iter().map(operand).collect();
    let (i, ty) = (operands[0].clone(), operands[0].ty());
    let j = || operands[1].clone();
    let count = |position: usize| operands[position].clone().convert(COUNT);
    let bit = || number(ty, 1).binary(Op::Shl, j().convert(ty));
    let unsigned = |cond| {
        let wider = ty.max(j().ty());
        i.clone().cast(Op::ZeroExtend, wider).compare(cond, j().cast(Op::ZeroExtend, wider))
    };
    match intrinsic {
        Iand => i & j(),
        Ior => i | j(),
        Ieor => i.binary(Op::Xor, j()),
        Not => !i,
        Btest => (i & bit()).compare(Cond::Ne, zero(ty)),
        Ibclr => i & !bit(),
        Ibset => i | bit(),
        Ibits => right(i, count(1)) & low_bits(ty, count(2)),
        Ishft => is_negative(&count(1)).select(right(i.clone(), -count(1)), left(i, count(1))),
        Ishftc => rotate(l, i, count(1), count(2)),
        Shiftl => left(i, count(1)),
        Shiftr => right(i, count(1)),
        Shifta => i.binary(Op::ShrArithmetic, count(1).binary(Op::Min, width(ty) - number(COUNT, 1)).convert(ty)),
        Dshiftl => left(i, count(2)) | right(j(), width(ty) - count(2)),
        Dshiftr => left(i, width(ty) - count(2)) | right(j(), count(2)),
        Leadz => i.unary(Op::LeadingZeros).convert(result),
        Trailz => i.unary(Op::TrailingZeros).convert(result),
        Popcnt => i.unary(Op::PopCount).convert(result),
        Poppar => (i.unary(Op::PopCount) & number(ty, 1)).convert(result),
        Maskl => !right(number(result, -1), count(0)),
        Maskr => low_bits(result, count(0)),
        MergeBits => blend(operands[2].clone(), i, j()),
        Bge => unsigned(Cond::Uge),
        Bgt => unsigned(Cond::Ugt),
        Ble => unsigned(Cond::Ule),
        Blt => unsigned(Cond::Ult),
        _ => unreachable!("{intrinsic} is not a bit function"),
    }
}

/// Rotates the lowest `size` bits of `word` to the left.
fn rotate(l: &mut Lowerer, word: Expr, by: Expr, size: Expr) -> Expr {
    let by = l.pin(is_negative(&by).select(by.clone() + size.clone(), by));
    let mask = l.pin(low_bits(word.ty(), size.clone()));
    let rotated = left(word.clone(), by.clone()) | right(word.clone() & mask.clone(), size - by);
    blend(mask, rotated, word)
}

pub fn move_bits(l: &mut Lowerer, args: Args) {
    let to = l.section(&args[3]);
    let mut operands = [0, 1, 2, 4].map(|position| l.array(&args[position])).to_vec();
    operands.insert(3, to.clone().into());
    let moved = l.elementwise(operands, Element::of(args[3].ty), |l, values| {
        l.check_bit_counts(Intrinsic::Mvbits, &values);
        let [from, from_position, length, to, to_position] =
            [0, 1, 2, 3, 4].map(|at| l.pin(values[at].clone().scalar()));
        let [from_position, length, to_position] = [from_position, length, to_position].map(|n| n.convert(COUNT));
        let mask = l.pin(left(low_bits(to.ty(), length), to_position.clone()));
        blend(mask, left(right(from, from_position), to_position), to).into()
    });
    l.assign_array(&to, moved, None);
}
