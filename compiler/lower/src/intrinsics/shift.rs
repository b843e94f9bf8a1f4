//! CSHIFT and EOSHIFT. Each element chooses its source by comparing its own index, so a stencil needs no temporary.

use super::arguments::{Args, by_axis, pick, without};
use super::numeric::{is_negative, modulo};
use super::rearrange::readable_often;
use crate::Lowerer;
use crate::array::Array;
use crate::builder::{non_negative, zero};
use crate::destination::Destination;
use crate::section::Section;
use crate::value::{Element, Value, scalar_type};
use farro_ir::high::Expr;
use farro_ir::{Cond, Op};
use farro_sema::typed::Type;

const DISTANCE: Type = Type::Integer(8);

fn replaced(indices: &[Expr], axis: usize, index: Expr) -> Vec<Expr> {
    let mut indices = indices.to_vec();
    indices[axis] = index;
    indices
}

pub fn circular(l: &mut Lowerer, args: Args, destination: Option<&Destination>) -> Array {
    let array = l.array(&args[0]);
    let dim = args.number_or(l, 2, 1);
    let length = l.pin(pick(&dim, array.extents.iter().cloned()));
    // Within one length either way, a shift wraps at most once.
    let longest = length.as_int().unwrap_or(1).unsigned_abs();
    let period = length.clone().binary(Op::Max, 1);
    let shifts = l.map(&args[1], DISTANCE, move |l, shift| match shift.index() {
        shift if shift.as_int().is_some_and(|shift| shift.unsigned_abs() <= longest) => shift.into(),
        shift => modulo(l, shift, period.clone()).into(),
    });
    let shifts = readable_often(l, shifts);
    // Each line along the first axis may have a shift of its own.
    let is_rotation = |&axis: &usize| (shifts.rank() == 0 || axis == 0) && args[1].as_int().is_none();
    if let Some(axis) = dim.as_int().map(|dim| dim as usize - 1).filter(is_rotation)
        && destination.is_some()
        && !l.options.cluster
    {
        let result = l.result_array(destination, array.element.clone(), &array.extents);
        return rotate_into(l, result, &array, axis, &shifts);
    }
    by_axis(l, dim.clone(), array.rank(), |l, axis| {
        l.when(dim.clone().compare(Cond::Eq, axis as i64 + 1), |l| l.check_across(&shifts, &array, axis));
        let (array, shifts, length) = (array.clone(), shifts.clone(), length.clone());
        Array::computed(array.element.clone(), array.extents.clone(), move |l, indices| {
            let shift = shifts.at(l, &without(indices, axis)).index();
            let near = indices[axis].clone() + shift.clone();
            let (fits, wrapped) = match shift.as_int() {
                Some(..0) => (!is_negative(&near), near.clone() + length.clone()),
                _ => (near.clone().compare(Cond::Lt, length.clone()), near.clone() - length.clone()),
            };
            let read = |l: &mut Lowerer, index| {
                let index = l.pin(index);
                array.at(l, &replaced(indices, axis, index))
            };
            // Along the innermost loop, two plain loads vectorize where one with a chosen subscript would gather.
            if axis == 0 && array.section().is_some() && array.element.ty.is_numeric() {
                l.choose(fits, &array.element, |l| read(l, near), |l| read(l, wrapped))
            } else {
                read(l, fits.select(near, wrapped))
            }
        })
    })
}

/// With nothing to fuse into, a rotation is two plain copies. The `shifts` are within one length either way.
fn rotate_into(l: &mut Lowerer, result: Section, array: &Array, axis: usize, shifts: &Array) -> Array {
    let length = array.extents[axis].clone();
    // Each line along the first axis is finished while it is in the cache.
    let (inner, outer) = array.extents.split_at(axis + 1);
    l.for_each_index(outer, |l, outer| {
        let shift = shifts.at(l, outer).index();
        let shift = is_negative(&shift).select(shift.clone() + length.clone(), shift);
        let shift = l.pin(non_negative(shift).binary(Op::Min, length.clone()));
        let rest = l.pin(length - shift.clone());
        for (count, to, from) in [(rest.clone(), 0.into(), shift.clone()), (shift, rest, Expr::from(0))] {
            l.for_each_index(&replaced(inner, axis, count), |l, inner| {
                let [to, from] =
                    [to, from].map(|start| [&replaced(inner, axis, inner[axis].clone() + start), outer].concat());
                let (value, place) = (array.at(l, &from), result.at(l, &to));
                l.store(place, value);
            });
        }
    });
    result.into()
}

pub fn end_off(l: &mut Lowerer, args: Args) -> Array {
    let array = l.array(&args[0]);
    let shifts = l.map(&args[1], DISTANCE, |_, shift| shift.index().into());
    let shifts = readable_often(l, shifts);
    let default = default_boundary(l, &array.element);
    let boundary = args.array_or(l, 2, &default);
    let boundary = l.hoist(boundary);
    let dim = args.number_or(l, 3, 1);
    by_axis(l, dim.clone(), array.rank(), |l, axis| {
        l.when(dim.clone().compare(Cond::Eq, axis as i64 + 1), |l| {
            l.check_across(&shifts, &array, axis);
            args.with(l, 2, |l, _| l.check_across(&boundary, &array, axis));
        });
        let (array, shifts, boundary) = (array.clone(), shifts.clone(), boundary.clone());
        Array::computed(array.element.clone(), array.extents.clone(), move |l, indices| {
            let across = without(indices, axis);
            let shift = shifts.at(l, &across).index();
            let index = l.pin(indices[axis].clone() + shift.clone());
            let is_before_end = index.clone().compare(Cond::Lt, array.extents[axis].clone());
            let fits = match shift.as_int() {
                Some(..0) => !is_negative(&index),
                Some(_) => is_before_end,
                None => !is_negative(&index) & is_before_end,
            };
            l.choose(
                fits,
                &array.element,
                |l| array.at(l, &replaced(indices, axis, index)),
                |l| boundary.at(l, &across),
            )
        })
    })
}

fn default_boundary(l: &mut Lowerer, element: &Element) -> Array {
    let nothing = zero(scalar_type(element.ty));
    match element.ty {
        Type::Complex(_) => Array::single(Value::Complex(nothing.clone(), nothing), element.ty),
        Type::Integer(_) | Type::Real(_) | Type::Logical(_) => Array::single(nothing, element.ty),
        ty => {
            let place = l.temporary(element.clone());
            if ty.is_character() {
                l.blank(place.clone());
            }
            place.into()
        }
    }
}
