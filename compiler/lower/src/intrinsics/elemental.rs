//! Applies the elemental functions to each element of their arguments.

use super::arguments::{Args, logical};
use super::{bits, ieee, numeric, strings, transcendental};
use crate::Lowerer;
use crate::array::Array;
use crate::value::{Element, scalar_type};
use farro_ir::Op;
use farro_ir::high::Expr;
use farro_sema::typed::{Intrinsic, Type};

pub fn function(l: &mut Lowerer, intrinsic: Intrinsic, args: Args, ty: Type) -> Array {
    use Intrinsic::*;
    if intrinsic == Merge {
        return merge(l, args);
    }
    let mut operands = vec![l.array(&args[0])];
    for position in 1..args.0.len() {
        let default = match intrinsic {
            Index | Scan | Verify => logical(false),
            Ishftc => {
                let size_type = args.get(position).map_or(Type::Integer(4), |size| size.ty);
                Array::single(Expr::int(scalar_type(size_type), scalar_type(ty).bits().into()), size_type)
            }
            _ => operands[0].clone(),
        };
        let is_given = args.get(position).is_some();
        if intrinsic == IeeeRint && is_given {
            operands.push(l.array(&args[position]));
        } else {
            operands.push(args.array_or(l, position, &default));
        }
    }
    let lengths = operands.iter().map(|operand| operand.element.length.clone());
    let length = match lengths.reduce(|a, b| a.binary(Op::Max, b)) {
        Some(longest) if ty.is_character() => l.pin(longest),
        _ => 1.into(),
    };
    let (element, first_type) = (Element::text(ty, length), args[0].ty);
    l.elementwise(operands, element.clone(), move |l, values| match intrinsic {
        _ if intrinsic.is_ieee_function() => ieee::element(l, intrinsic, values, ty),
        _ if intrinsic == Char || first_type.is_character() => {
            strings::element(l, intrinsic, values, first_type, &element)
        }
        Iand | Ior | Ieor | Not | Btest | Ibclr | Ibset | Ibits | Ishft | Ishftc | Shiftl | Shiftr | Shifta
        | Dshiftl | Dshiftr | Leadz | Trailz | Popcnt | Poppar | Maskl | Maskr | MergeBits | Bge | Bgt | Ble | Blt => {
            l.check_bit_counts(intrinsic, &values);
            bits::element(l, intrinsic, values, scalar_type(ty)).into()
        }
        _ => match transcendental::element(l, intrinsic, &values) {
            Some(value) => value,
            None => numeric::element(l, intrinsic, values, scalar_type(ty)),
        },
    })
}

fn merge(l: &mut Lowerer, args: Args) -> Array {
    let operands = [0, 1, 2].map(|position| l.array(&args[position]));
    let extents = l.conform(operands.iter().map(|operand| &operand.extents[..]));
    let element = operands[0].element.clone();
    l.check_lengths(&element.length, &operands[1].element.length, "MERGE");
    let [if_true, if_false, mask] =
        if extents.is_empty() { operands } else { operands.map(|operand| l.hoist(operand)) };
    // Programs count on `merge(a(i), 0, i <= n)` not reading what it does not choose.
    let merged = Array::computed(element.clone(), extents, move |l, indices| {
        let condition = l.settled(|l| mask.at(l, indices).truth());
        l.choose(condition, &element, |l| if_true.at(l, indices), |l| if_false.at(l, indices))
    });
    l.hoist(merged)
}
