//! Reductions, searches and products of constant arrays.

use super::array::{element_at, lanes};
use super::elemental::{self, is_better};
use super::elementary::hypot;
use super::real::{Complex, Model, Real};
use super::{elements, is_true, kind_of, operator, text, wrap};
use crate::checker::Checker;
use crate::typed::{BinaryOp, Constant, Expr, Intrinsic, Intrinsic::*, Type};
use std::cmp::Ordering;

/// A small whole number in any numeric or logical type.
fn small(value: i128, ty: Type) -> Option<Constant> {
    operator::convert(&Constant::Integer(value), Type::Integer(4), ty)
}

/// What MAXVAL or MINVAL gives for no elements.
fn extreme_of_nothing(is_max: bool, result: &Expr) -> Option<Constant> {
    let ty = result.ty;
    Some(match ty {
        Type::Integer(kind) => {
            Constant::Integer(wrap((1i128 << (8 * u32::from(kind) - 1)).wrapping_sub((!is_max).into()), ty))
        }
        Type::Real(kind) => Model::of(kind).huge().with_sign_of(Real::from(if is_max { -1 } else { 1 })).constant(kind),
        _ => text::encode(
            &vec![if is_max { 0 } else { u32::MAX >> (32 - 8 * kind_of(ty)) }; result.length? as usize],
            ty,
        ),
    })
}

fn dot<'c>(mut pairs: impl Iterator<Item = (Constant, &'c Constant)>, ty: Type) -> Option<Constant> {
    let (add, multiply) =
        if ty.is_logical() { (BinaryOp::Or, BinaryOp::And) } else { (BinaryOp::Add, BinaryOp::Multiply) };
    pairs
        .try_fold(small(0, ty)?, |sum, (a, b)| operator::binary(add, &sum, &operator::binary(multiply, &a, b, ty)?, ty))
}

fn reduce<'c>(intrinsic: Intrinsic, mut values: impl Iterator<Item = &'c Constant>, result: &Expr) -> Option<Constant> {
    let ty = result.ty;
    let mut with_operator =
        |op, start| values.try_fold(small(start, ty)?, |total, it| operator::binary(op, &total, it, ty));
    match intrinsic {
        All => with_operator(BinaryOp::And, 1),
        Any => with_operator(BinaryOp::Or, 0),
        Parity => with_operator(BinaryOp::Neqv, 0),
        Sum => with_operator(BinaryOp::Add, 0),
        Product => with_operator(BinaryOp::Multiply, 1),
        Count => small(values.filter(|it| is_true(it)).count() as i128, ty),
        Iall | Iany | Iparity => {
            let (op, start) =
                if intrinsic == Iall { (Iand, -1) } else { (if intrinsic == Iany { Ior } else { Ieor }, 0) };
            values.try_fold(small(start, ty)?, |total, it| {
                elemental::evaluate(op, &[Some(&total), Some(it)], &[ty, ty], ty)
            })
        }
        Norm2 => Some(
            values
                .try_fold(Real::ZERO, |norm, it| hypot(norm, Complex::of(it, kind_of(ty))?.re))?
                .constant(kind_of(ty)),
        ),
        _ => {
            let wanted = if intrinsic == Maxval { Ordering::Greater } else { Ordering::Less };
            let best = values.reduce(|best, it| if is_better(it, best, wanted, ty) { it } else { best });
            best.cloned().or_else(|| extreme_of_nothing(intrinsic == Maxval, result))
        }
    }
}

impl Checker<'_> {
    pub(super) fn reduction(
        &self,
        intrinsic: Intrinsic,
        arguments: &[Option<&Expr>],
        result: &Expr,
    ) -> Option<Constant> {
        let array = arguments[0]?;
        let (source, ty) = (elements(array)?, array.ty);
        let options = match intrinsic {
            DotProduct => {
                let conjugate = |it: &Constant| {
                    Complex::of(it, kind_of(ty))
                        .filter(|_| ty.is_complex())
                        .map_or(it.clone(), |z| z.conjugate().constant(kind_of(ty)))
                };
                return dot(source.iter().map(conjugate).zip(elements(arguments[1]?)?), ty);
            }
            Matmul => return matmul(array, arguments[1]?),
            All | Any | Count | Parity | Sum | Product | Maxval | Minval | Iall | Iany | Iparity | Norm2 | Maxloc
            | Minloc => &arguments[1..],
            Findloc => &arguments[2..],
            _ => return None,
        };
        let [dim, mask, back] = [0, 1, 2].map(|index| options.get(index).copied().flatten());
        let is_selected = |at: usize| mask.is_none_or(|mask| element_at(mask, at).is_some_and(is_true));
        let locate = |lane: &[usize]| {
            let mut steps: Vec<usize> = (0..lane.len()).filter(|&step| is_selected(lane[step])).collect();
            if back.and_then(Expr::as_constant).is_some_and(is_true) {
                steps.reverse();
            }
            let value = |step: usize| &source[lane[step]];
            let wanted = if intrinsic == Maxloc { Ordering::Greater } else { Ordering::Less };
            match arguments[1].and_then(Expr::as_constant).filter(|_| intrinsic == Findloc) {
                Some(sought) => {
                    steps.into_iter().find(|&step| operator::order(value(step), sought, ty) == Some(Ordering::Equal))
                }
                None => steps
                    .into_iter()
                    .reduce(|best, it| if is_better(value(it), value(best), wanted, ty) { it } else { best }),
            }
        };
        let is_search = matches!(intrinsic, Maxloc | Minloc | Findloc);
        let whole: Vec<usize> = (0..source.len()).collect();
        if is_search && dim.is_none() {
            let mut rest = locate(&whole);
            let subscript = |extent: i64| {
                let index = rest.map_or(0, |rest| rest % extent as usize + 1);
                rest = rest.map(|rest| rest / extent as usize);
                Constant::Integer(index as i128)
            };
            return Some(Constant::Array(array.constant_extents()?.into_iter().map(subscript).collect()));
        }
        let in_lane = |lane: &Vec<usize>| match is_search {
            true => Some(Constant::Integer(locate(lane).map_or(0, |step| step as i128 + 1))),
            false => reduce(intrinsic, lane.iter().filter(|&&at| is_selected(at)).map(|&at| &source[at]), result),
        };
        match dim.filter(|_| result.rank() > 0) {
            Some(dim) => lanes(array, dim.as_int()?)?.iter().map(in_lane).collect::<Option<_>>().map(Constant::Array),
            None => in_lane(&whole),
        }
    }
}

fn matmul(left: &Expr, right: &Expr) -> Option<Constant> {
    let (rows, columns) = (lanes(left, left.rank() as i64)?, lanes(right, 1)?);
    let (a, b) = (elements(left)?, elements(right)?);
    let entries = itertools::iproduct!(&columns, &rows);
    let entries =
        entries.map(|(column, row)| dot(row.iter().zip(column).map(|(&i, &j)| (a[i].clone(), &b[j])), left.ty));
    entries.collect::<Option<_>>().map(Constant::Array)
}
