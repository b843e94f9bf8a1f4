//! Works out an expression's rank, constant extents and constant length from those of its operands.

use crate::checker::Checker;
use crate::fold::{integers, trip_count};
use crate::typed::*;

type Extents = Vec<Option<i64>>;

/// The shape of an elementwise operation: whatever any operand knows.
fn merged<'e>(operands: impl IntoIterator<Item = &'e Expr>) -> Extents {
    operands.into_iter().fold(Vec::new(), |mut shape, operand| {
        shape.resize(shape.len().max(operand.rank()), None);
        shape.iter_mut().zip(&operand.shape).for_each(|(extent, other)| *extent = extent.or(*other));
        shape
    })
}

fn size(expr: &Expr) -> Option<i64> {
    expr.shape.iter().try_fold(1i64, |size, extent| size.checked_mul((*extent)?))
}

fn items_size(items: &[ArrayItem]) -> Option<i64> {
    items.iter().try_fold(0i64, |total, item| {
        total.checked_add(match item {
            ArrayItem::Value(value) => size(value)?,
            ArrayItem::Loop(control, items) => {
                trip_count(control.start.as_int()?, control.end.as_int()?, control.step.as_int()?)?
                    .checked_mul(items_size(items)?)?
            }
        })
    })
}

fn items_length(items: &[ArrayItem]) -> Option<i64> {
    items.iter().find_map(|item| match item {
        ArrayItem::Value(value) => value.length,
        ArrayItem::Loop(_, items) => items_length(items),
    })
}

/// How many values lie from `first` to `last`, if both are one variable and a constant, as in `i - 1:i + 1`.
fn window(first: &Expr, last: &Expr) -> Option<i64> {
    let split = |bound: &Expr| match &bound.kind {
        ExprKind::Binary(BinaryOp::Add, base, by) if let ExprKind::Variable(id) = base.kind => Some((id, by.as_int()?)),
        ExprKind::Binary(BinaryOp::Subtract, base, by) if let ExprKind::Variable(id) = base.kind => {
            Some((id, by.as_int()?.checked_neg()?))
        }
        &ExprKind::Variable(id) => Some((id, 0)),
        _ => None,
    };
    let ((variable, first), (same, last)) = (split(first)?, split(last)?);
    trip_count(first, last, 1).filter(|_| variable == same)
}

/// `shape` without the dimension `dim`.
fn without(shape: &[Option<i64>], dim: &Expr) -> Extents {
    match dim.as_int() {
        Some(dim) => (1..).zip(shape).filter(|(at, _)| *at != dim).map(|(_, extent)| *extent).collect(),
        None => vec![None; shape.len().saturating_sub(1)],
    }
}

impl Checker<'_> {
    pub(super) fn infer_shape(&self, expr: &Expr) -> Extents {
        match &expr.kind {
            ExprKind::Component(base, _) if base.rank() > 0 => base.shape.clone(),
            ExprKind::Index(base, _) if let Some(parent) = base.base().filter(|parent| parent.rank() > 0) => {
                parent.shape.clone()
            }
            ExprKind::Index(base, subscripts) => {
                let decl = self.program.declaration_of(base);
                let extent = |(dim, subscript): (usize, &Subscript)| match subscript {
                    Subscript::Element(_) => None,
                    Subscript::Vector(indices) => Some(indices.shape[0]),
                    Subscript::Range { lower: Some(lower), upper: Some(upper), stride: None }
                        if let Some(extent) = window(lower, upper) =>
                    {
                        Some(Some(extent))
                    }
                    Subscript::Range { .. } => {
                        let range = decl.and_then(|decl| crate::fold::constant_range(decl, dim, subscript));
                        Some(range.and_then(|(first, last, stride)| trip_count(first, last, stride)))
                    }
                };
                subscripts.iter().enumerate().filter_map(extent).collect()
            }
            ExprKind::Substring { base: operand, .. }
            | ExprKind::ComplexPart { base: operand, .. }
            | ExprKind::Parentheses(operand)
            | ExprKind::Unary(_, operand)
            | ExprKind::Convert(operand)
            | ExprKind::Let(_, operand) => operand.shape.clone(),
            ExprKind::Binary(_, left, right) | ExprKind::Compare(_, left, right) => merged([&**left, &**right]),
            ExprKind::Call(call) if self.program[call.interface].is_elemental => {
                merged(call.arguments.iter().filter_map(Argument::expr))
            }
            ExprKind::Call(call) if !call.result_extents.is_empty() => {
                call.result_extents.iter().map(|extent| extent.as_int().map(|extent| extent.max(0))).collect()
            }
            ExprKind::Variable(_) | ExprKind::Component(..) | ExprKind::Call(_) => {
                self.program.declaration_of(expr).map(Declaration::shape).unwrap_or_default()
            }
            ExprKind::Intrinsic(intrinsic, arguments) if intrinsic.is_elemental() => merged(arguments.iter().flatten()),
            ExprKind::Intrinsic(intrinsic, arguments) => {
                self.intrinsic_shape(*intrinsic, arguments).unwrap_or_default()
            }
            ExprKind::ArrayConstructor(_, items) => vec![items_size(items)],
            ExprKind::Constant(_) | ExprKind::Structure(_) | ExprKind::Procedure(_) | ExprKind::Null => Vec::new(),
        }
    }

    /// `None` for a scalar.
    fn intrinsic_shape(&self, intrinsic: Intrinsic, arguments: &[Option<Expr>]) -> Option<Extents> {
        use Intrinsic::*;
        let argument = |index: usize| arguments.get(index)?.as_ref();
        let first = argument(0)?;
        let rank = vec![(!self.is_assumed_rank(first)).then_some(first.rank() as i64)];
        Some(match intrinsic {
            All | Any | Count | Parity | Sum | Product | Maxval | Minval | Iall | Iany | Iparity | Norm2 | Reduce => {
                without(&first.shape, argument(1)?)
            }
            Maxloc | Minloc => argument(1).map_or(rank, |dim| without(&first.shape, dim)),
            Findloc => argument(2).map_or(rank, |dim| without(&first.shape, dim)),
            Shape | Lbound | Ubound if argument(1).is_none() => rank,
            Matmul => [first.shape.split_last()?.1, argument(1)?.shape.get(1..)?].concat(),
            MappingInquiry => argument(4)?.shape.clone(),
            Transpose => first.shape.iter().rev().copied().collect(),
            Reshape => match integers(argument(1)?) {
                Some(extents) => extents.into_iter().map(Some).collect(),
                None => vec![None; size(argument(1)?)? as usize],
            },
            Spread => match argument(1)?.as_int().filter(|dim| (1..=first.rank() as i64 + 1).contains(dim)) {
                Some(dim) => {
                    let mut shape = first.shape.clone();
                    shape.insert(dim as usize - 1, argument(2)?.as_int().map(|copies| copies.max(0)));
                    shape
                }
                None => vec![None; first.rank() + 1],
            },
            Pack => vec![argument(2).and_then(size)],
            Unpack => argument(1)?.shape.clone(),
            Cshift | Eoshift | Prefix | Sort => first.shape.clone(),
            Scatter => argument(4)?.shape.clone(),
            Grade if argument(4).is_some() => first.shape.clone(),
            Grade => vec![rank[0], size(first)],
            Transfer => match argument(2) {
                Some(count) => vec![count.as_int().map(|count| count.max(0))],
                None if argument(1)?.rank() == 0 => return None,
                None => {
                    let bytes =
                        size(first).zip(self.element_bytes(first)).and_then(|(count, each)| count.checked_mul(each));
                    let each = self.element_bytes(argument(1)?);
                    vec![bytes.zip(each).map(|(bytes, each)| if each == 0 { 0 } else { (bytes + each - 1) / each })]
                }
            },
            _ => return None,
        })
    }

    /// Bytes in one element of `expr`, when constant.
    pub fn element_bytes(&self, expr: &Expr) -> Option<i64> {
        let length = if expr.ty.is_character() { expr.length? } else { 1 };
        length
            .checked_mul(self.program.size_of(expr.ty) as i64)
            .filter(|_| expr.ty.kind().is_some() || matches!(expr.ty, Type::Derived(_)))
    }

    pub(super) fn infer_length(&self, expr: &Expr) -> Option<i64> {
        match &expr.kind {
            ExprKind::Variable(_) | ExprKind::Component(..) => self.program.declaration_of(expr)?.constant_length(),
            ExprKind::Index(operand, _)
            | ExprKind::Parentheses(operand)
            | ExprKind::Convert(operand)
            | ExprKind::Let(_, operand) => operand.length,
            ExprKind::Substring { start, end: Some(end), .. } if let Some(length) = window(start, end) => Some(length),
            ExprKind::Substring { base, start, end } => {
                trip_count(start.as_int()?, end.as_ref().map_or(base.length, |end| end.as_int())?, 1)
            }
            ExprKind::Binary(_, left, right) => left.length?.checked_add(right.length?),
            ExprKind::Call(call) => Some(call.result_length.as_ref()?.as_int()?.max(0)),
            ExprKind::ArrayConstructor(None, items) => items_length(items),
            ExprKind::ArrayConstructor(Some(spec), _) => match spec.length.as_ref()? {
                Length::Constant(length) => Some(*length),
                Length::Computed(length) => Some(length.as_int()?.max(0)),
                _ => None,
            },
            ExprKind::Intrinsic(intrinsic, arguments) => {
                let argument = |index: usize| arguments.get(index)?.as_ref();
                match intrinsic {
                    Intrinsic::Char => Some(1),
                    Intrinsic::Fdate | Intrinsic::Ctime => Some(24),
                    Intrinsic::Trim => None,
                    Intrinsic::Repeat => argument(0)?.length?.checked_mul(argument(1)?.as_int()?.max(0)),
                    Intrinsic::Transfer => argument(1)?.length,
                    Intrinsic::Scatter => argument(4)?.length,
                    Intrinsic::Max | Intrinsic::Min => {
                        arguments.iter().flatten().try_fold(0, |longest, it| Some(it.length?.max(longest)))
                    }
                    _ => argument(0)?.length,
                }
            }
            _ => None,
        }
    }
}
