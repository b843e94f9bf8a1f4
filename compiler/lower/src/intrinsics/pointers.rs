//! ASSOCIATED, LOC, and the procedures of ISO_C_BINDING.

use super::arguments::{Args, integers};
use crate::Lowerer;
use crate::array::Array;
use crate::builder::{is_null, non_negative};
use crate::value::Place;
use farro_ir::Cond;
use farro_ir::high::{Expr, Ref};
use farro_sema::typed::{self, Type};

fn address_of(l: &mut Lowerer, arg: &typed::Expr) -> Expr {
    match l.holder(arg) {
        Some(holder) if holder.rank.is_none() => holder.data(),
        Some(holder) => l.target(&holder, &l.name_of(arg)).start().address(),
        None if arg.ty.is_procedure() => l.value(arg).scalar(),
        None => l.section(arg).start().address(),
    }
}

/// LOC, C_LOC and C_FUNLOC.
pub fn address(l: &mut Lowerer, arg: &typed::Expr, ty: Type) -> Array {
    let address = address_of(l, arg);
    if ty.is_integer() { Array::single(address, ty) } else { l.place_of(address.into(), ty).into() }
}

/// `is_set`, and also what `matches` says of the second argument if that is present.
fn with_second(
    l: &mut Lowerer,
    args: Args,
    is_set: Expr,
    matches: impl FnOnce(&mut Lowerer, &typed::Expr) -> Expr,
) -> Expr {
    if args.get(1).is_none() {
        return is_set;
    }
    let result = l.var_with(is_set);
    l.when(result.into(), |l| {
        args.with(l, 1, |l, second| {
            let matches = matches(l, second);
            l.set(result, matches);
        });
    });
    result.into()
}

pub fn associated(l: &mut Lowerer, args: Args) -> Expr {
    let pointer = l.holder(&args[0]).expect("the argument is a pointer");
    with_second(l, args, pointer.is_set(), |l, target| {
        if pointer.ty.is_procedure() {
            return pointer.data().compare(Cond::Eq, l.value(target).scalar());
        }
        let other = match l.holder(target) {
            Some(holder) => l.target(&holder.with_rank(holder.rank.or(pointer.rank).unwrap_or(0)), ""),
            None => l.section(target),
        };
        let own = l.target(&pointer.with_rank(other.rank()), "");
        let mut same = pointer.data().compare(Cond::Eq, other.start().address());
        same = same & pointer.run_time_rank().compare(Cond::Eq, other.rank() as i64);
        if pointer.ty.is_character() {
            same = same & own.element().length.clone().compare(Cond::Gt, 0);
        }
        for (axis, (extent, other_extent)) in own.extents().into_iter().zip(other.extents()).enumerate() {
            let extent = l.pin(extent);
            let in_step = own.stride(axis).compare(Cond::Eq, other.stride(axis)) | extent.clone().compare(Cond::Eq, 1);
            same = same & extent.clone().compare(Cond::Gt, 0) & extent.compare(Cond::Eq, other_extent) & in_step;
        }
        same
    })
}

pub fn c_associated(l: &mut Lowerer, args: Args) -> Expr {
    let address = l.value(&args[0]).scalar();
    let address = l.pin(address);
    with_second(l, args, !is_null(address.clone()), |l, other| address.compare(Cond::Eq, l.value(other).scalar()))
}

/// C_F_POINTER and C_F_PROCPOINTER.
pub fn from_c(l: &mut Lowerer, args: Args) {
    let address = l.value(&args[0]).scalar();
    let address = l.pin(address);
    let pointer = l.holder(&args[1]).expect("the argument is a pointer");
    let Some(shape) = args.get(2) else { return l.write(pointer.at, address) };
    let shape = l.array(shape);
    let extents = integers(l, &shape, args[1].rank());
    let bounds = extents.into_iter().map(|extent| (1.into(), l.pin(non_negative(extent)))).collect();
    let at = Ref::new(l.held_object(&pointer, &l.name_of(&args[1])), address.clone());
    let element = l.pin_element(pointer.element());
    let section = l.packed(Place { at, element }, bounds);
    l.describe(&pointer, address, &section);
}
