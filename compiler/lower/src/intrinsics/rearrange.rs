//! TRANSPOSE, RESHAPE, SPREAD, PACK, UNPACK and TRANSFER.

use super::arguments::{Args, by_axis, inserted, integers, pick, without};
use crate::Lowerer;
use crate::array::{Array, product};
use crate::builder::non_negative;
use crate::destination::Destination;
use crate::section::Section;
use crate::value::{Element, Place, scalar_type};
use farro_abi::intrinsics as abi;
use farro_ir::high::{Expr, LoopKind, Ref};
use farro_ir::{Cond, Op, Scalar};
use farro_sema::typed::{self, Type};

/// `array`, evaluated into a temporary if reading an element would compute it.
pub fn readable_often(l: &mut Lowerer, array: Array) -> Array {
    if array.rank() == 0 { l.hoist(array) } else { l.in_memory(array).into() }
}

pub fn transposed(matrix: Array) -> Array {
    let extents = matrix.extents.iter().rev().cloned().collect();
    Array::computed(matrix.element.clone(), extents, move |l, at| matrix.at(l, &[at[1].clone(), at[0].clone()]))
}

pub fn spread(l: &mut Lowerer, args: Args) -> Array {
    let source = l.array(&args[0]);
    let source = readable_often(l, source);
    let (dim, copies) = (l.pinned_index(&args[1]), l.index(&args[2]));
    let copies = l.pin(non_negative(copies));
    by_axis(l, dim, source.rank() + 1, |_, axis| {
        let (source, extents) = (source.clone(), inserted(&source.extents, axis, copies.clone()));
        Array::computed(source.element.clone(), extents, move |l, indices| source.at(l, &without(indices, axis)))
    })
}

/// The elements of `array` as a vector.
pub fn flattened(l: &mut Lowerer, array: Array) -> Array {
    if array.rank() == 1 {
        return array;
    }
    let section = l.in_packed_memory(array);
    let start = section.start();
    let at = Ref { origin: start.origin, ..Ref::new(start.object, start.address()) };
    let size = l.pin(section.size());
    l.packed(Place { at, element: section.element().clone() }, vec![(1.into(), size)]).into()
}

pub fn reshape(l: &mut Lowerer, args: Args, result: &typed::Expr) -> Array {
    let source = l.array(&args[0]);
    let source = flattened(l, source);
    let extents: Vec<Expr> = match result.constant_extents() {
        Some(extents) => extents.into_iter().map(Expr::from).collect(),
        None => {
            let shape = l.array(&args[1]);
            integers(l, &shape, result.rank()).into_iter().map(|extent| l.pin(non_negative(extent))).collect()
        }
    };
    let weights = weights(l, args, &extents);
    let (element, size) = (source.element.clone(), l.pin(source.size()));
    let pad = args.get(2).map(|pad| {
        let pad = l.array(pad);
        flattened(l, pad)
    });
    if l.options.check_bounds && pad.is_none() {
        l.fail_if(size.clone().compare(Cond::Lt, product(&extents)), "the SOURCE of RESHAPE has too few elements");
    }
    Array::computed(element.clone(), extents, move |l, indices| {
        let terms = indices.iter().zip(&weights).map(|(index, weight)| index.clone() * weight.clone());
        let position = l.pin(terms.fold(0.into(), |sum: Expr, term| sum + term));
        let from_source = |l: &mut Lowerer| source.at(l, std::slice::from_ref(&position));
        let Some(pad) = &pad else { return from_source(l) };
        l.choose(position.clone().compare(Cond::Lt, size.clone()), &element, from_source, |l| {
            let position = l.pin((position.clone() - size.clone()) % pad.size().binary(Op::Max, 1));
            pad.at(l, &[position])
        })
    })
}

/// How far a step along each axis of RESHAPE's result moves in its source.
fn weights(l: &mut Lowerer, args: Args, extents: &[Expr]) -> Vec<Expr> {
    let natural = Array::computed(Element::of(Type::Integer(8)), vec![(extents.len() as i64).into()], |_, index| {
        (index[0].clone() + 1).into()
    });
    let mut order = integers(l, &natural, extents.len());
    if let Some(given) = args.get(3) {
        let present = args.is_present(l, 3);
        let given = l.array(given);
        let given = l.guarded(present.clone(), |l| integers(l, &given, extents.len()));
        order = given
            .into_iter()
            .zip(order)
            .map(|(given, natural)| l.pin(present.clone().select(given, natural)))
            .collect();
    }
    if l.options.check_bounds {
        let is_given =
            |number: i64| order.iter().fold(Expr::from(false), |any, dim| any | dim.clone().compare(Cond::Eq, number));
        let is_complete = (1..=order.len() as i64).fold(Expr::from(true), |all, number| all & is_given(number));
        l.fail_if(!is_complete, "the ORDER of RESHAPE does not name each dimension once");
    }
    let (mut weights, mut weight) = (vec![Expr::from(0); extents.len()], Expr::from(1));
    for dim in order {
        for (number, own) in (1_i64..).zip(&mut weights) {
            *own = l.pin(dim.clone().compare(Cond::Eq, number).select(weight.clone(), own.take()));
        }
        weight = l.pin(weight * pick(&dim, extents.iter().cloned()));
    }
    weights
}

/// What the runtime's PACK and UNPACK take besides the result, if both arrays suit them. A few elements do not.
fn plain_operands(l: &Lowerer, source: &Array, mask: &Array) -> Option<Vec<Expr>> {
    const FEWEST: i64 = 32;
    let start = |array: &Array| Some(array.section().filter(|section| section.is_packed)?.start().address());
    let bytes = match source.element.ty {
        ty @ (Type::Integer(_) | Type::Real(_) | Type::Logical(_)) => scalar_type(ty).bytes(),
        ty @ Type::Complex(_) => 2 * scalar_type(ty).bytes(),
        _ => return None,
    };
    let suits = matches!(bytes, 4 | 8)
        && mask.rank() > 0
        && mask.element.ty == Type::Logical(4)
        && mask.size().as_int().is_none_or(|size| size >= FEWEST)
        && !l.options.cluster
        && !l.options.check_bounds;
    suits.then_some(vec![start(source)?, start(mask)?, mask.size(), bytes.into()])
}

pub fn pack(l: &mut Lowerer, args: Args) -> Array {
    let array = l.array(&args[0]);
    let mask = args.mask(l, 1, &array).expect("PACK has a mask");
    let filler = args.get(2).map(|vector| (args.is_present(l, 2), l.array(vector)));
    let least = filler.as_ref().map_or(0.into(), |(present, vector)| present.clone().select(vector.size(), 0.into()));
    let least = l.pin(least);
    let mut result = l.temporary_array(array.element.clone(), &[array.size().binary(Op::Max, least.clone())]);
    let count = l.var_with(0);
    let append = |l: &mut Lowerer, result: &Section, from: &Array, indices: &[Expr], taken: Expr| {
        let (value, place) = (from.at(l, indices), result.at(l, &[count.into()]));
        l.initialize(place, value);
        l.set(count, Expr::from(count) + taken);
    };
    if let Some(operands) = plain_operands(l, &array, &mask) {
        let taken = l.ask(abi::pack::ENTRY, [vec![result.start().address()], operands].concat());
        l.set(count, taken);
    } else if array.section().is_some() && array.element.ty.is_numeric() {
        // Writing every element, and moving on only after a wanted one, leaves no branch to mispredict.
        l.for_each_index(&array.extents, |l, indices| {
            let is_wanted = mask.at(l, indices).truth();
            append(l, &result, &array, indices, is_wanted.cast(Op::ZeroExtend, Scalar::I64));
        });
    } else {
        l.for_each_masked(&array.extents, Some(&mask), |l, indices| append(l, &result, &array, indices, 1.into()));
    }
    if let Some((_, vector)) = &filler {
        l.counted(LoopKind::Array, least - count, |l, _| append(l, &result, vector, &[count.into()], 1.into()));
    }
    result.axes[0].extent = l.var_with(count).into();
    l.defer_release(result.clone());
    result.into()
}

pub fn unpack(l: &mut Lowerer, args: Args, destination: Option<&Destination>) -> Array {
    let [vector, mask, field] = [0, 1, 2].map(|position| l.array(&args[position]));
    let field = l.hoist(field);
    l.conform([&mask.extents[..], &field.extents].into_iter());
    let result = l.result_array(destination, vector.element.clone(), &mask.extents);
    if let Some(operands) = plain_operands(l, &vector, &mask) {
        l.initialize_array(&result, &field);
        l.run(abi::unpack::ENTRY, [vec![result.start().address()], operands].concat());
        return result.into();
    }
    let next = l.var_with(0);
    l.for_each_index(&mask.extents, |l, indices| {
        let (is_wanted, place) = (mask.at(l, indices).truth(), result.at(l, indices));
        let from_vector = |l: &mut Lowerer| {
            if l.options.check_bounds {
                l.fail_if(
                    Expr::from(next).compare(Cond::Ge, vector.size()),
                    "the VECTOR of UNPACK has too few elements",
                );
            }
            let value = vector.at(l, &[next.into()]);
            l.initialize(place.clone(), value);
            l.set(next, Expr::from(next) + 1);
        };
        l.branch(is_wanted, from_vector, |l| {
            let value = field.at(l, indices);
            l.initialize(place.clone(), value);
        });
    });
    l.defer_release(result.clone());
    result.into()
}

pub fn transfer(l: &mut Lowerer, args: Args, result: &typed::Expr, destination: Option<&Destination>) -> Array {
    let source = l.array(&args[0]);
    let (from, to) = (args[0].ty, result.ty);
    let is_word = |ty: Type| matches!(ty, Type::Integer(_) | Type::Real(_) | Type::Logical(_));
    if source.rank() == 0 && result.rank() == 0 && is_word(from) && is_word(to) && from.kind() == to.kind() {
        return Array::single(source.into_value(l).bits(from).cast(Op::Bitcast, scalar_type(to)), to);
    }
    let element = match result.length {
        Some(length) => Element::text(to, length.into()),
        None if to.is_character() || to.is_polymorphic() => l.element_of(&args[1]),
        None => Element::of(to),
    };
    let source = l.in_packed_memory(source);
    let available = source.size() * l.element_bytes(source.element());
    let (available, each) = (l.pin(available), l.element_bytes(&element));
    let extents = match result.shape[..] {
        [] => Vec::new(),
        [Some(extent)] => vec![extent.into()],
        _ => {
            let divisor = l.pin(each.clone().binary(Op::Max, 1));
            let enough = (available.clone() + divisor.clone() - 1) / divisor;
            vec![non_negative(args.number_or(l, 2, enough))]
        }
    };
    let copy = l.result_array(destination, element, &extents);
    l.copy_bytes(copy.start(), source.start(), available.binary(Op::Min, copy.size() * each));
    copy.into()
}
