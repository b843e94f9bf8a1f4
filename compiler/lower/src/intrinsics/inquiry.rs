//! The functions that ask about an argument's shape, size, type or status without reading its elements.

use super::arguments::{Args, as_type, check_dim, pick, vector};
use super::numeric::is_zero;
use super::pointers;
use crate::Lowerer;
use crate::array::Array;
use crate::builder::{non_negative, unclamped};
use crate::descriptor::{Field, Holder};
use crate::section::UNKNOWN_EXTENT;
use crate::value::Element;
use farro_abi::intrinsics as abi;
use farro_ir::high::{Expr, LoopKind};
use farro_ir::{Cond, Op};
use farro_sema::typed::{self, Intrinsic, Type};

/// Each kind with its decimal range.
const INTEGER_KINDS: [(i64, i64); 5] = [(1, 2), (2, 4), (4, 9), (8, 18), (16, 38)];
/// Each kind with its decimal precision and range.
const REAL_KINDS: [(i64, i64, i64); 3] = [(4, 6, 37), (8, 15, 307), (16, 33, 4931)];

/// The descriptor of an assumed-rank argument.
fn any_rank(l: &mut Lowerer, arg: &typed::Expr) -> Option<Holder> {
    l.is_assumed_rank(arg).then(|| l.holder(arg))?
}

/// The lower bound and extent along the axis `axis`, from 0, of an assumed-rank argument.
fn axis_of(l: &Lowerer, arg: &typed::Expr, holder: &Holder, axis: Expr) -> (Expr, Expr) {
    let extent = holder.raw_extent(axis.clone());
    if l.program.declaration_of(arg).is_some_and(|decl| decl.is_pointer || decl.is_allocatable) {
        return (holder.get(axis, Field::Lower), non_negative(extent));
    }
    let is_last = (axis.clone() + 1).compare(Cond::Eq, holder.run_time_rank());
    let is_unknown = is_last & holder.get(axis, Field::Upper).compare(Cond::Eq, UNKNOWN_EXTENT);
    (1.into(), (is_unknown & extent.clone().compare(Cond::Lt, 0)).select(UNKNOWN_EXTENT.into(), non_negative(extent)))
}

fn size(l: &mut Lowerer, arg: &typed::Expr) -> Expr {
    let Some(holder) = any_rank(l, arg) else { return l.array(arg).size() };
    let size = l.var_with(1);
    l.counted(LoopKind::Generated, holder.run_time_rank(), |l, axis| {
        l.set(size, Expr::from(size) * axis_of(l, arg, &holder, axis).1);
    });
    size.into()
}

fn bound(intrinsic: Intrinsic, (lower, extent): (Expr, Expr)) -> Expr {
    let upper = match &unclamped(extent.clone()) {
        // A descriptor's extent is made from its bounds.
        Expr::Op(Op::Add, _, sum)
            if sum[1].as_int() == Some(1)
                && let Expr::Op(Op::Sub, _, ends) = &sum[0]
                && ends[1] == lower =>
        {
            ends[0].clone()
        }
        extent => lower.clone() + extent.clone() - 1,
    };
    let is_empty =
        if matches!(upper, Expr::Load(..)) { upper.clone().compare(Cond::Lt, lower.clone()) } else { is_zero(&extent) };
    match intrinsic {
        Intrinsic::Lbound => is_empty.select(1.into(), lower),
        Intrinsic::Ubound if lower.as_int() != Some(1) => is_empty.select(0.into(), upper),
        _ => extent,
    }
}

/// SIZE, SHAPE, LBOUND and UBOUND.
pub fn bounds(l: &mut Lowerer, intrinsic: Intrinsic, args: Args, ty: Type) -> Array {
    let arg = &args[0];
    let single = |value| Array::single(as_type(value, ty), ty);
    if intrinsic == Intrinsic::Size && args.get(1).is_none() {
        return single(size(l, arg));
    }
    let dim = args.get(1).map(|_| args.number_or(l, 1, 1));
    if let Some(holder) = any_rank(l, arg) {
        let (arg, rank) = (arg.clone(), l.pin(holder.run_time_rank()));
        let all = Array::computed(Element::of(ty), vec![rank.clone()], move |l, axis| {
            as_type(bound(intrinsic, axis_of(l, &arg, &holder, axis[0].clone())), ty)
        });
        let Some(dim) = dim else { return l.copy_to_temporary(&all).into() };
        if l.options.check_bounds {
            check_dim(l, &dim, rank);
        }
        return Array::single(all.at(l, &[dim - 1]), ty);
    }
    let array = l.array(arg);
    let has_bounds = arg.root_variable().is_some() || l.program.declaration_of(arg).is_some_and(|decl| decl.is_pointer);
    let axes = match array.section() {
        Some(section) if has_bounds => section.bounds(),
        _ => array.extents.iter().map(|extent| (1.into(), extent.clone())).collect(),
    };
    let values = axes.into_iter().map(|axis| bound(intrinsic, axis));
    let Some(dim) = dim else { return vector(l, values.collect(), ty) };
    if l.options.check_bounds {
        check_dim(l, &dim, (array.rank() as i64).into());
    }
    let value = pick(&dim, values);
    single(if intrinsic == Intrinsic::Size { args.is_present(l, 1).select(value, array.size()) } else { value })
}

fn element_bytes(l: &mut Lowerer, arg: &typed::Expr) -> Expr {
    let mut element = l.element_of(arg);
    element.table = element.table.is_some().then(|| l.table_of(&element));
    l.element_bytes(&element)
}

fn table(l: &mut Lowerer, arg: &typed::Expr) -> Expr {
    let element = l.element_of(arg);
    let table = l.table_of(&element);
    l.pin(table)
}

/// The integer or `Bool` that an inquiry gives, or `None` if `intrinsic` is not one.
pub fn scalar(l: &mut Lowerer, intrinsic: Intrinsic, args: Args) -> Option<Expr> {
    use Intrinsic::*;
    Some(match intrinsic {
        Len => l.element_of(&args[0]).length,
        Rank => any_rank(l, &args[0]).map_or((args[0].rank() as i64).into(), |holder| holder.run_time_rank()),
        Present => args.is_present(l, 0),
        Allocated => l.holder(&args[0]).expect("the argument is allocatable").is_set(),
        Associated => pointers::associated(l, args),
        CAssociated => pointers::c_associated(l, args),
        IsContiguous => is_contiguous(l, &args[0]),
        StorageSize => element_bytes(l, &args[0]) * 8,
        Sizeof => element_bytes(l, &args[0]) * size(l, &args[0]),
        SameTypeAs | ExtendsTypeOf => {
            let (a, b) = (table(l, &args[0]), table(l, &args[1]));
            if intrinsic == SameTypeAs { l.same_type(a, b) } else { l.extends_type(a, b) }
        }
        SelectedCharKind => {
            let name = args.text(l, 0);
            l.ask(abi::selected_char_kind::ENTRY, name)
        }
        SelectedIntKind => {
            let wanted = l.pinned_index(&args[0]);
            let choose =
                |other, &(kind, range): &(i64, i64)| wanted.clone().compare(Cond::Le, range).select(kind.into(), other);
            INTEGER_KINDS.iter().rev().fold((-1).into(), choose)
        }
        SelectedRealKind => selected_real_kind(l, args),
        _ => return None,
    })
}

fn is_contiguous(l: &mut Lowerer, arg: &typed::Expr) -> Expr {
    let Some(holder) = any_rank(l, arg) else {
        let section = l.section(arg);
        return l.is_contiguous(&section);
    };
    let bytes = element_bytes(l, arg);
    let (expected, fits) = (l.var_with(bytes), l.var_with(true));
    l.counted(LoopKind::Generated, holder.run_time_rank(), |l, axis| {
        let stride = holder.get(axis.clone(), Field::Stride) * holder.span();
        let extent = l.pin(holder.raw_extent(axis));
        l.set(fits, Expr::from(fits) & (stride.compare(Cond::Eq, expected) | extent.clone().compare(Cond::Le, 1)));
        l.set(expected, extent * expected);
    });
    fits.into()
}

fn selected_real_kind(l: &mut Lowerer, args: Args) -> Expr {
    let [precision, range, radix] =
        [(0, 0), (1, 0), (2, 2)].map(|(position, default)| args.number_or(l, position, default));
    let exceeds = |wanted: &Expr, most: i64| wanted.clone().compare(Cond::Gt, most);
    let [.., (_, most_digits, widest)] = REAL_KINDS;
    let flag = |test: Expr| test.cast(Op::ZeroExtend, farro_ir::Scalar::I64);
    let shortfall = -(flag(exceeds(&precision, most_digits)) + flag(exceeds(&range, widest)) * 2);
    let kind = REAL_KINDS.iter().rev().fold(shortfall, |other, &(kind, digits, reach)| {
        (exceeds(&precision, digits) | exceeds(&range, reach)).select(other, kind.into())
    });
    radix.compare(Cond::Eq, 2).select(kind, (-5).into())
}
