//! Local rewrites of one expression node or reference whose operands are already simple. None regroups floats.

use super::linear::{shortened, widen};
use farro_analysis::poly::Poly;
use farro_ir::high::{Dim, Expr, Ref};
use farro_ir::{Cond, Objects, Op, Scalar, Storage};

/// Returns whether the node changed.
pub fn simplify_node(expr: &mut Expr, objects: &Objects) -> bool {
    match expr {
        Expr::Address(place) => simplify_reference(place, true, objects),
        Expr::Load(_, place) => simplify_place(place, objects),
        Expr::Op(op, ty, args) => {
            let (op, ty, operands) = (*op, *ty, args.as_ptr());
            *expr = Expr::op(op, ty, std::mem::take(args));
            let Expr::Op(_, _, args) = &*expr else { return true };
            if args.as_ptr() != operands {
                return true;
            }
            identity(op, ty, args).or_else(|| collected(expr)).map(|simpler| *expr = simpler).is_some()
        }
        _ => false,
    }
}

fn collected(expr: &Expr) -> Option<Expr> {
    let Expr::Op(Op::Add | Op::Sub | Op::Mul, Scalar::I32 | Scalar::I64, args) = expr else { return None };
    let is_sum = |arg: &Expr| matches!(arg, Expr::Op(Op::Add | Op::Sub | Op::Mul | Op::Neg, ..));
    let promising = args.iter().any(is_sum) || args[0] == args[1];
    // Long sums would be collected once for each of their nodes.
    (promising && is_short(expr, &mut 24)).then(|| shortened(expr))?
}

fn is_short(expr: &Expr, budget: &mut usize) -> bool {
    match expr {
        Expr::Op(_, _, args) if *budget > 0 => {
            *budget -= 1;
            args.iter().all(|arg| is_short(arg, budget))
        }
        Expr::Op(..) | Expr::Load(..) => false,
        _ => true,
    }
}

fn identity(op: Op, ty: Scalar, args: &[Expr]) -> Option<Expr> {
    match (op, args) {
        (Op::Convert | Op::Narrow, [Expr::Op(inner @ (Op::Convert | Op::Narrow), middle, source)]) => {
            let source = &source[0];
            let keeps_value = *inner == Op::Narrow || source.ty() < *middle;
            if !(keeps_value && ty.is_int() && middle.is_int() && source.ty().is_int()) {
                return None;
            }
            let fits = ty < source.ty() && (op == Op::Narrow || ty > *middle);
            Some(source.clone().cast(if fits { Op::Narrow } else { Op::Convert }, ty))
        }
        (Op::Bitcast, [Expr::Op(Op::Bitcast, _, source)]) => Some(source[0].clone().cast(op, ty)),
        (Op::Not, [operand @ Expr::Op(Op::Not, ..)]) => Some(!operand.clone()),
        (Op::Not, [operand @ Expr::Op(Op::Cmp(_), _, sides)]) if !sides[0].ty().is_float() => Some(!operand.clone()),
        (Op::Min | Op::Max, [left, right]) if ty.is_int() => {
            let absorbs =
                left == right || matches!(left, Expr::Op(inner, _, args) if *inner == op && args.contains(right));
            absorbs.then(|| left.clone())
        }
        (Op::Cmp(cond), [left, right]) if left.ty().is_int() => compared(cond, left, right),
        _ => None,
    }
}

fn compared(cond: Cond, left: &Expr, right: &Expr) -> Option<Expr> {
    if left == right {
        return Some(Expr::from(0).compare(cond, 0));
    }
    let non_zero = match left {
        _ if right.as_int() != Some(0) || !matches!(cond, Cond::Eq | Cond::Ne) => return None,
        Expr::Op(Op::ZeroExtend, _, flag) if flag[0].ty() == Scalar::Bool => flag[0].clone(),
        Expr::Address(place) if place.dims.is_empty() && place.offset == 0 => place.base.clone().compare(Cond::Ne, 0),
        _ if is_never_null(left) => true.into(),
        _ => return None,
    };
    Some(if cond == Cond::Ne { non_zero } else { !non_zero })
}

fn is_never_null(address: &Expr) -> bool {
    match address {
        Expr::Base(_) | Expr::Function(_) => true,
        Expr::Address(place) => is_never_null(&place.base),
        _ => false,
    }
}

/// Widens the subscripts, and merges a base that is itself a reference.
pub fn simplify_place(place: &mut Ref, objects: &Objects) -> bool {
    simplify_reference(place, false, objects)
}

fn simplify_reference(place: &mut Ref, is_address: bool, objects: &Objects) -> bool {
    let mut changed = false;
    for dim in &mut place.dims {
        changed |= widen(&mut dim.index) | widen(&mut dim.stride);
    }
    let pointed_at = match &place.base {
        Expr::Address(whole) => Some(whole.object),
        Expr::Base(object) => Some(*object),
        _ => None,
    };
    // Owned memory may pass to another owner while a pointer still leads to it.
    if let Some(object) = pointed_at
        && objects[place.object].storage == Storage::Pointee
        && !objects[place.object].volatile
        && !matches!(objects[object].storage, Storage::Owned { .. } | Storage::Pointee)
    {
        place.object = object;
        changed = true;
    }
    while let Expr::Address(whole) = &mut place.base {
        let in_element = |dim: &Dim| dim.stride.as_int().is_none_or(|size| place.offset < size.abs());
        let axes: Vec<usize> = (0..whole.dims.len().min(32)).filter(|at| whole.axes >> at & 1 == 1).collect();
        let is_same_view = axes.len() == place.dims.len()
            && axes.iter().zip(&place.dims).all(|(&at, dim)| Poly::of(&whole.dims[at].stride) == Poly::of(&dim.stride));
        if (place.dims.is_empty() || is_same_view) && whole.dims.iter().all(in_element) {
            for (&at, dim) in axes.iter().zip(&mut place.dims) {
                whole.dims[at].index = whole.dims[at].index.take() + dim.index.take();
            }
            let own_axes = axes.iter().enumerate().map(|(own, at)| (place.axes >> own & 1) << at).sum();
            place.axes = if place.dims.is_empty() && is_address { whole.axes } else { own_axes };
            place.dims = std::mem::take(&mut whole.dims);
        } else if let Some(dims) = same_shape(whole, &place.dims).filter(|_| whole.offset == 0) {
            place.dims = dims;
        } else if !whole.dims.iter().all(|dim| dim.index.as_int() == Some(0)) {
            break;
        }
        place.offset += whole.offset;
        place.base = whole.base.take();
        changed = true;
    }
    changed
}

/// The subscripts of `whole` for the element at `dims` in a view that starts there, where the view has the leading
/// dimensions of `whole` and stays inside them. So it is when `a(1,1,k)` is passed for a matrix.
fn same_shape(whole: &Ref, dims: &[Dim]) -> Option<Vec<Dim>> {
    let mut merged = whole.dims.clone();
    for (at, dim) in dims.iter().enumerate() {
        let own = merged.get_mut(at).filter(|own| own.stride == dim.stride)?;
        let starts_at_first = own.index.as_int() == Some(0);
        own.index = own.index.take() + dim.index.clone();
        let reach = own.index.as_int().zip(own.stride.as_int()).map(|(index, stride)| index.saturating_mul(stride));
        let stays_inside = whole.dims.get(at + 1).is_none_or(|next| {
            starts_at_first && at + 1 < dims.len()
                || reach.zip(next.stride.as_int()).is_some_and(|(reach, end)| (0..end).contains(&reach))
        });
        stays_inside.then_some(())?;
    }
    (!dims.is_empty()).then_some(merged)
}
