//! The intrinsic functions of strings.

use super::arguments::{Args, as_type};
use crate::Lowerer;
use crate::arithmetic::number;
use crate::array::Array;
use crate::value::{Element, Place, Value, scalar_type};
use farro_abi::intrinsics as abi;
use farro_ir::high::Expr;
use farro_ir::{Cond, Op, Scalar};
use farro_sema::typed::{Intrinsic, Type};

fn kind(ty: Type) -> Expr {
    number(Scalar::I32, scalar_type(ty).bytes() as i32)
}

fn pinned_place(l: &mut Lowerer, value: Value, ty: Type) -> Place {
    let place = l.place_of(value, ty);
    l.pin_place(place)
}

/// An elemental function whose first argument has type `ty`.
pub fn element(l: &mut Lowerer, intrinsic: Intrinsic, mut values: Vec<Value>, ty: Type, result: &Element) -> Value {
    use Intrinsic::*;
    let first = values.remove(0);
    let integer = match intrinsic {
        Char => return low_bits(first.scalar(), scalar_type(result.ty)).into(),
        Ichar => first.scalar().cast(Op::ZeroExtend, Scalar::I64),
        LenTrim => {
            let text = l.place_of(first, ty);
            l.trimmed_length(&text)
        }
        Index | Scan | Verify => search(l, intrinsic, [first, values.remove(0), values.remove(0)], ty),
        Adjustl | Adjustr => return Value::Stored(adjust(l, intrinsic, first, ty)),
        Max | Min => {
            let best = l.temporary(result.clone());
            l.store(best.clone(), first);
            values.into_iter().for_each(|value| keep_extreme(l, &best, value, intrinsic == Max));
            return Value::Stored(best);
        }
        _ => unreachable!("{intrinsic} is not an elemental function of strings"),
    };
    as_type(integer, result.ty)
}

/// The integer `code` cut to `ty`, computed in that type where it can be, so that a vector holds more of them.
fn low_bits(code: Expr, ty: Scalar) -> Expr {
    match code {
        Expr::Op(op @ (Op::Add | Op::Sub | Op::And | Op::Or | Op::Xor), wide, args) if wide > ty => {
            args.into_iter().map(|arg| low_bits(arg, ty)).reduce(|a, b| a.binary(op, b)).expect("it has two operands")
        }
        Expr::Op(Op::Convert | Op::Narrow | Op::ZeroExtend, wide, mut args)
            if wide > ty && args[0].ty().is_int() && args[0].ty() >= ty =>
        {
            low_bits(args.remove(0), ty)
        }
        code => code.convert(ty),
    }
}

/// Replaces `best` by `value` if that sorts later, or for the least, earlier.
pub fn keep_extreme(l: &mut Lowerer, best: &Place, value: Value, greatest: bool) {
    let order = if greatest { Cond::Gt } else { Cond::Lt };
    let is_better = l.compare_text(order, best.element.ty, value.clone(), Value::Stored(best.clone()));
    l.when(is_better, |l| l.store(best.clone(), value));
}

fn search(l: &mut Lowerer, intrinsic: Intrinsic, [text, wanted, back]: [Value; 3], ty: Type) -> Expr {
    let entry = match intrinsic {
        Intrinsic::Index => abi::text_index::ENTRY,
        Intrinsic::Scan => abi::text_scan::ENTRY,
        _ => abi::text_verify::ENTRY,
    };
    let (text, wanted) = (l.place_of(text, ty), l.place_of(wanted, ty));
    let back = back.truth().cast(Op::ZeroExtend, Scalar::I32);
    l.ask(entry, vec![text.address(), text.element.length, wanted.address(), wanted.element.length, back, kind(ty)])
}

fn adjust(l: &mut Lowerer, intrinsic: Intrinsic, text: Value, ty: Type) -> Place {
    let text = pinned_place(l, text, ty);
    let (length, result) = (text.element.length.clone(), l.temporary(text.element.clone()));
    if intrinsic == Intrinsic::Adjustl {
        let blanks = l.ask(abi::text_leading_blanks::ENTRY, vec![text.address(), length.clone(), kind(ty)]);
        l.store(result.clone(), Value::Stored(text.part(blanks.clone(), length - blanks)));
    } else {
        let kept = l.trimmed_length(&text);
        let blanks = l.pin(length - kept.clone());
        l.blank(result.part(0.into(), blanks.clone()));
        l.store(result.part(blanks, kept.clone()), Value::Stored(text.part(0.into(), kept)));
    }
    result
}

pub fn trim(l: &mut Lowerer, args: Args) -> Array {
    let text = l.value(&args[0]);
    let mut text = pinned_place(l, text, args[0].ty);
    text.element.length = l.trimmed_length(&text);
    // As a computed value it is read in place, and copied only by those who need memory of their own.
    Array::computed(text.element.clone(), Vec::new(), move |_, _| Value::Stored(text.clone()))
}

pub fn repeat(l: &mut Lowerer, args: Args) -> Array {
    let text = l.value(&args[0]);
    let text = pinned_place(l, text, args[0].ty);
    let copies = l.pinned_index(&args[1]);
    l.fail_if(copies.clone().compare(Cond::Lt, 0), "Argument NCOPIES of REPEAT intrinsic is negative");
    let result = l.temporary(Element::text(args[0].ty, text.element.length.clone() * copies.clone()));
    let bytes = l.element_bytes(&text.element);
    l.run(abi::text_repeat::ENTRY, vec![result.address(), text.address(), bytes, copies]);
    result.into()
}
