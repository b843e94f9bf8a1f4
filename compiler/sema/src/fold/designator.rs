//! Folds named constants, and their elements, sections, substrings and components.

use super::{elements_of, integers, kind_of, replaced, trip_count};
use crate::checker::Checker;
use crate::typed::*;

fn constant_bounds(decl: &Declaration, dim: usize) -> (Option<i64>, Option<i64>) {
    match &decl.dims {
        Dimensions::Explicit(bounds) if let Some(bounds) = bounds.get(dim) => {
            (bounds.lower.as_int(), bounds.upper.as_ref().and_then(Expr::as_int))
        }
        Dimensions::AssumedShape(lower) => (lower.get(dim).and_then(Expr::as_int), None),
        _ => (None, None),
    }
}

/// The first index, last index and stride of a range in one dimension of an array.
pub(crate) fn constant_range(decl: &Declaration, dim: usize, range: &Subscript) -> Option<(i64, i64, i64)> {
    let Subscript::Range { lower, upper, stride } = range else { return None };
    let (first, last) = constant_bounds(decl, dim);
    let or_default = |part: &Option<Box<Expr>>, default| part.as_ref().map_or(default, |part| part.as_int());
    Some((or_default(lower, first)?, or_default(upper, last)?, or_default(stride, Some(1))?))
}

/// Where the selected elements stand in array element order, if the subscripts are constant and in bounds.
pub(crate) fn selected_positions(decl: &Declaration, subscripts: &[Subscript]) -> Option<Vec<usize>> {
    let mut positions = vec![0];
    let mut stride = 1;
    for (dim, subscript) in subscripts.iter().enumerate() {
        let (Some(lower), Some(upper)) = constant_bounds(decl, dim) else { return None };
        let offset = |index: i64| (lower..=upper).contains(&index).then(|| (index - lower) as usize * stride);
        let offsets: Vec<usize> = match subscript {
            Subscript::Element(index) | Subscript::Vector(index) => {
                integers(index)?.into_iter().map(offset).collect::<Option<_>>()?
            }
            Subscript::Range { .. } => {
                let (first, last, step) = constant_range(decl, dim, subscript)?;
                (0..trip_count(first, last, step)?).map(|trip| offset(first + trip * step)).collect::<Option<_>>()?
            }
        };
        positions = offsets.iter().flat_map(|offset| positions.iter().map(move |inner| inner + offset)).collect();
        stride *= trip_count(lower, upper, 1)? as usize;
    }
    Some(positions)
}

/// Applies `part` to a scalar, or to each element of an array.
fn each(value: &Constant, part: impl Fn(&Constant) -> Option<Constant>) -> Option<Constant> {
    match value {
        Constant::Array(elements) => elements.iter().map(part).collect::<Option<_>>().map(Constant::Array),
        scalar => part(scalar),
    }
}

impl Checker<'_> {
    /// Replaces a designator by its value, if it is a constant part of a constant.
    pub fn settle(&self, expr: Expr) -> Expr {
        match self.designated_value(&expr).filter(|_| expr.as_constant().is_none()) {
            Some(value) => replaced(expr, value),
            None => expr,
        }
    }

    fn designated_value(&self, expr: &Expr) -> Option<Constant> {
        match &expr.kind {
            ExprKind::Constant(value) => Some(value.clone()),
            ExprKind::Variable(id) if let Storage::Constant(value) = &self.program[*id].storage => Some(value.clone()),
            ExprKind::Component(base, index) => each(&self.designated_value(base)?, |whole| match whole {
                Constant::Structure(parts) if !self.program.declaration_of(expr)?.is_indirect() => {
                    parts.get(*index).cloned()
                }
                _ => None,
            }),
            ExprKind::Index(base, subscripts) => {
                let array = self.designated_value(base)?;
                let positions = selected_positions(self.program.declaration_of(base)?, subscripts)?;
                let element = |array: &Constant, position: usize| elements_of(array).get(position).cloned();
                match (expr.rank(), base.base().map_or(0, Expr::rank)) {
                    (0, _) => element(&array, positions[0]),
                    (_, 0) => {
                        positions.into_iter().map(|at| element(&array, at)).collect::<Option<_>>().map(Constant::Array)
                    }
                    _ => each(&array, |inner| element(inner, positions[0])),
                }
            }
            ExprKind::Substring { base, start, .. } => {
                let value = self.designated_value(base)?;
                let width = usize::from(kind_of(expr.ty));
                let (start, length) = (start.as_int()?, expr.length? as usize * width);
                let skipped = if length == 0 { 0 } else { usize::try_from(start - 1).ok()? * width };
                each(&value, |text| match text {
                    Constant::Character(bytes) => {
                        Some(Constant::Character(bytes.get(skipped..skipped + length)?.into()))
                    }
                    _ => None,
                })
            }
            ExprKind::ComplexPart { base, imaginary } => each(&self.designated_value(base)?, |number| match number {
                Constant::Complex(re, im) => Some(Constant::Real(if *imaginary { *im } else { *re })),
                _ => None,
            }),
            _ => None,
        }
    }
}
