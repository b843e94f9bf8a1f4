//! RANDOM_NUMBER and RANDOM_SEED.

use super::arguments::Args;
use crate::Lowerer;
use crate::arithmetic;
use crate::value::{Element, scalar_type};
use farro_abi::intrinsics as abi;
use farro_ir::high::{Expr, Ref};
use farro_ir::{Cond, Op, Scalar};
use farro_sema::typed::{self, Type};

fn kind(ty: Type) -> Expr {
    arithmetic::number(Scalar::I32, scalar_type(ty).bytes() as i32)
}

pub fn number(l: &mut Lowerer, harvest: &typed::Expr) {
    let (section, ty) = (l.section(harvest), harvest.ty);
    let fill = |l: &mut Lowerer, at: Ref, count| l.run(abi::random_fill::ENTRY, vec![at.address(), count, kind(ty)]);
    let one_by_one = |l: &mut Lowerer| {
        l.for_each_place(&section, |l, place| {
            let entry = match ty {
                Type::Real(4) => abi::random_real4::ENTRY,
                Type::Real(8) => abi::random_real8::ENTRY,
                _ => return fill(l, place.at, 1.into()),
            };
            let value = l.ask(entry, Vec::new());
            l.write(place.at, value);
        });
    };
    let is_packed_array = l.is_contiguous(&section) & (section.rank() > 0);
    l.branch(is_packed_array, |l| fill(l, section.start(), section.size()), one_by_one);
}

pub fn seed(l: &mut Lowerer, args: Args) {
    let size = |ty: Type| abi::SEED_SIZE * 4 / scalar_type(ty).bytes();
    let check_size = |l: &mut Lowerer, given: Expr, ty| {
        l.fail_if(given.compare(Cond::Lt, size(ty)), "the array given to RANDOM_SEED is too small");
    };
    let count = (0..3)
        .fold(Expr::from(0), |count, position| count + args.is_present(l, position).cast(Op::ZeroExtend, Scalar::I64));
    l.fail_if(count.clone().compare(Cond::Gt, 1), "RANDOM_SEED takes at most one argument");
    if let Some(arg) = args.get(0) {
        args.put(l, 0, size(arg.ty).into());
    }
    args.with(l, 1, |l, put| {
        let seed = l.array(put);
        check_size(l, seed.size(), put.ty);
        let seed = l.in_packed_memory(seed);
        l.run(abi::random_put::ENTRY, vec![seed.start().address(), kind(put.ty)]);
    });
    args.with(l, 2, |l, get| {
        let (to, seed) = (l.section(get), l.temporary_array(Element::of(get.ty), &[size(get.ty).into()]));
        check_size(l, to.size(), get.ty);
        l.run(abi::random_get::ENTRY, vec![seed.start().address(), kind(get.ty)]);
        let seed = seed.into();
        l.for_each_index(&[size(get.ty).into()], |l, indices| l.assign_element(&to, &seed, indices));
    });
    l.when(count.compare(Cond::Eq, 0), |l| l.run(abi::random_init::ENTRY, vec![arithmetic::number(Scalar::I32, 0)]));
}
