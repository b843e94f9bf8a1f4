//! Transformational intrinsics that rearrange the elements of constant arrays.

use super::{elements, integers, is_true, text};
use crate::checker::Checker;
use crate::typed::{Constant, Expr, Intrinsic};

/// The positions of the elements along `dim`, counted from 1, for each place in the other dimensions.
pub(super) fn lanes(array: &Expr, dim: i64) -> Option<Vec<Vec<usize>>> {
    let (extents, dim) = (array.constant_extents()?, usize::try_from(dim - 1).ok()?);
    let extent = *extents.get(dim)? as usize;
    let [inner, outer] = [&extents[..dim], &extents[dim + 1..]].map(|part| part.iter().product::<i64>() as usize);
    let lane = |index: usize| (0..extent).map(|step| index % inner + (index / inner * extent + step) * inner).collect();
    Some((0..inner * outer).map(lane).collect())
}

/// The element that goes with position `index` of an array: a scalar goes with all.
pub(super) fn element_at(expr: &Expr, index: usize) -> Option<&Constant> {
    elements(expr)?.get(if expr.rank() == 0 { 0 } else { index })
}

impl Checker<'_> {
    /// `result` has the call's type and, where known, shape.
    pub(super) fn transformational(
        &self,
        intrinsic: Intrinsic,
        arguments: &[Option<&Expr>],
        result: &Expr,
    ) -> Option<Constant> {
        let array = (*arguments.first()?)?;
        let source = elements(array)?;
        if intrinsic == Intrinsic::Transfer {
            return self.transfer(array, result);
        }
        arguments.iter().flatten().all(|argument| argument.as_constant().is_some()).then_some(())?;
        let result_size =
            || result.constant_extents()?.into_iter().try_fold(1i64, i64::checked_mul).filter(|&size| size >= 0);
        self.may_fold(result_size().unwrap_or(0) - source.len() as i64)?;
        let values: Vec<Constant> = match intrinsic {
            Intrinsic::Trim => {
                return Some(text::encode(text::trimmed(&text::characters(&source[0], array.ty)), array.ty));
            }
            Intrinsic::Repeat => {
                self.may_fold(result.length?)?;
                let copies = usize::try_from(arguments[1]?.as_int()?).ok()?;
                return Some(text::encode(&text::characters(&source[0], array.ty).repeat(copies), array.ty));
            }
            Intrinsic::Transpose => lanes(array, 2)?.concat().into_iter().map(|at| source[at].clone()).collect(),
            Intrinsic::Reshape => reshape(source, arguments, result_size()? as usize)?,
            Intrinsic::Spread => {
                let mut values = vec![Constant::Null; result_size()? as usize];
                for (lane, value) in lanes(result, arguments[1]?.as_int()?)?.into_iter().zip(source) {
                    lane.into_iter().for_each(|at| values[at] = value.clone());
                }
                values
            }
            Intrinsic::Pack => {
                let mask = arguments[1]?;
                let selected = source.iter().enumerate().filter(|(at, _)| element_at(mask, *at).is_some_and(is_true));
                let mut values: Vec<Constant> = selected.map(|(_, value)| value.clone()).collect();
                if let Some(vector) = arguments[2] {
                    values.extend_from_slice(elements(vector)?.get(values.len()..)?);
                }
                values
            }
            Intrinsic::Unpack => {
                let mut rest = source.iter();
                let mask = elements(arguments[1]?)?.iter().enumerate();
                mask.map(|(at, it)| if is_true(it) { rest.next() } else { element_at(arguments[2]?, at) }.cloned())
                    .collect::<Option<_>>()?
            }
            Intrinsic::Cshift => shift(array, arguments[1]?, arguments[2], None)?,
            Intrinsic::Eoshift => {
                let zero = self.zero(array.ty, array.span);
                let values = shift(array, arguments[1]?, arguments[3], Some(arguments[2].or(zero.as_ref())?))?;
                values.iter().map(|value| text::resized(value, array.length.unwrap_or(0), array.ty)).collect()
            }
            _ => return self.reduction(intrinsic, arguments, result),
        };
        Some(Constant::Array(values.into()))
    }
}

fn reshape(source: &[Constant], arguments: &[Option<&Expr>], size: usize) -> Option<Vec<Constant>> {
    let extents: Vec<usize> =
        integers(arguments[1]?)?.into_iter().map(|it| usize::try_from(it).ok()).collect::<Option<_>>()?;
    let order = arguments[3].map_or_else(|| Some((1..=extents.len() as i64).collect()), integers)?;
    let pad = arguments[2].and_then(elements).unwrap_or_default();
    let mut supply = source.iter().chain(pad.iter().cycle());
    let mut values = vec![Constant::Null; size];
    for count in 0..size {
        let (mut rest, mut position) = (count, 0);
        for dim in order.iter().map(|&dim| (dim as usize).wrapping_sub(1)) {
            position += rest % extents.get(dim)? * extents[..dim].iter().product::<usize>();
            rest /= extents[dim];
        }
        *values.get_mut(position)? = supply.next()?.clone();
    }
    Some(values)
}

/// Circular without a boundary.
fn shift(array: &Expr, shifts: &Expr, dim: Option<&Expr>, boundary: Option<&Expr>) -> Option<Vec<Constant>> {
    let source = elements(array)?;
    let mut values = source.to_vec();
    for (index, lane) in lanes(array, dim.map_or(Some(1), Expr::as_int)?)?.iter().enumerate() {
        let shift = super::int(element_at(shifts, index)?)?;
        for (step, &at) in lane.iter().enumerate() {
            let from = shift.saturating_add(step as i128);
            values[at] = match boundary {
                Some(boundary) if !(0..lane.len() as i128).contains(&from) => element_at(boundary, index)?.clone(),
                _ => source[lane[from.rem_euclid(lane.len() as i128) as usize]].clone(),
            };
        }
    }
    Some(values)
}
