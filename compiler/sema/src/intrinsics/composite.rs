//! The intrinsic functions that are written in terms of others, and so fold as those do.

use super::table::{Op, Property};
use crate::checker::{Checked, Checker};
use crate::expr::Actual;
use crate::fold::{self, kind_of};
use crate::typed::{Intrinsic::*, *};
use farro_source::Span;
use farro_syntax::ast::BinaryOp as Operator;

impl Checker<'_> {
    /// `None` if `op` is not one of them.
    pub(super) fn composite(
        &mut self,
        op: Op,
        arguments: &[Option<Expr>],
        ty: Type,
        span: Span,
    ) -> Checked<Option<Expr>> {
        let argument = |position: usize| arguments.get(position).cloned().flatten();
        let number = |value: i64| Expr::integer(value, 8, span);
        let truth = |holds| fold::constant(Constant::Logical(holds), ty, Vec::new(), span);
        Ok(Some(match (op, argument(0), argument(1)) {
            (Op::Cotangent, x, _) => {
                let tangent = self.intrinsic_call(Tan, [x], ty, span);
                self.binary(Operator::Divide, number(1), tangent, span)?
            }
            (Op::Orders(function), Some(first), Some(last)) => {
                let variable = self.add_temporary("order", span, Declaration::scalar(Type::Integer(8)));
                let [start, end] = [first, last].map(|bound| self.cast(bound, Type::Integer(8)));
                let value = self.intrinsic_call(
                    function,
                    [Some(self.program.variable_expr(variable, span)), argument(2)],
                    ty,
                    span,
                );
                let item = ArrayItem::Loop(
                    Box::new(LoopControl { variable, start, end, step: number(1) }),
                    vec![ArrayItem::Value(value)],
                );
                self.build(ExprKind::ArrayConstructor(None, vec![item]), ty, span)
            }
            (Op::OutOfRange, Some(x), Some(mold)) => self.out_of_range(x, mold.ty, argument(2), span)?,
            (Op::Reduce, Some(array), Some(operation)) => self.reduce(array, operation, &arguments[2..5], span)?,
            (Op::SelectedLogicalKind, Some(bits), _) => {
                [16, 8, 4, 2, 1].into_iter().try_fold(self.cast(number(-1), ty), |larger, kind| {
                    let fits = self.binary(Operator::Le, bits.clone(), number(8 * kind), span)?;
                    Ok(self.merge(self.cast(number(kind), ty), larger, fits))
                })?
            }
            (Op::CString, Some(string), as_is) => {
                let [whole, trimmed] = [Len, LenTrim]
                    .map(|length| self.intrinsic_call(length, [Some(string.clone())], Type::Integer(8), span));
                let end = match as_is {
                    Some(as_is) => self.merge(whole, trimmed, self.zero_if_absent(as_is, self.default_logical())),
                    None => trimmed,
                };
                let kept = ExprKind::Substring {
                    base: Box::new(string),
                    start: Box::new(number(1)),
                    end: Some(Box::new(end)),
                };
                self.binary(
                    Operator::Concat,
                    self.settle(self.build(kept, ty, span)),
                    fold::string(&[0], 1, span),
                    span,
                )?
            }
            (Op::InFirstKind(function), x, Some(y)) => {
                self.intrinsic_call(function, [x, Some(self.cast(y, ty))], ty, span)
            }
            (Op::Next(direction), x, _) => {
                self.intrinsic_call(Nearest, [x, Some(self.cast(number(direction), ty))], ty, span)
            }
            (Op::RoundToInteger, Some(a), round) => {
                let real = a.ty;
                self.cast(self.intrinsic_call(IeeeRint, [Some(a), round], real, span), ty)
            }
            (Op::Signaling(comparison) | Op::Quiet(comparison), a, b) => {
                let function = if matches!(op, Op::Quiet(_)) { IeeeQuietOrder } else { IeeeSignalingOrder };
                // An unordered pair counts as greater, so only the tests for less fail on it.
                let (comparison, pair) = match comparison {
                    Comparison::Gt => (Comparison::Lt, [b, a]),
                    Comparison::Ge => (Comparison::Le, [b, a]),
                    _ => (comparison, [a, b]),
                };
                let order = self.intrinsic_call(function, pair, Type::Integer(8), span);
                self.build(ExprKind::Compare(comparison, Box::new(order), Box::new(number(0))), ty, span)
            }
            (Op::Supported, ..) => truth(true),
            // Few Arm processors can trap.
            (Op::SupportsHalting, ..) => truth(!self.options.aarch64),
            (Op::ProcessorCount | Op::ProcessorShape, dim, _) => {
                self.processor_count(dim, op == Op::ProcessorShape, ty, span)?
            }
            (Op::SupportsUnderflowControl, x, _) => truth(x.is_some_and(|x| x.ty != Type::Real(16))),
            (Op::SupportsRounding, Some(mode), _) => {
                let index =
                    self.binary(Operator::Subtract, self.ieee_code(mode), number(farro_abi::ieee::DOWN), span)?;
                self.intrinsic_call(Blt, [Some(index), Some(number(4))], ty, span)
            }
            _ => return Ok(None),
        }))
    }

    fn merge(&self, if_true: Expr, if_false: Expr, mask: Expr) -> Expr {
        let (ty, span) = (if_true.ty, if_true.span);
        self.intrinsic_call(Merge, [Some(if_true), Some(if_false), Some(mask)], ty, span)
    }

    fn out_of_range(&mut self, x: Expr, mold: Type, round: Option<Expr>, span: Span) -> Checked<Expr> {
        let ty = x.ty;
        let [largest, own_largest] = [mold, ty].map(|ty| self.model_property(Property::Huge, ty, ty, span));
        let apply = |function| self.intrinsic_call(function, [Some(x.clone())], ty, span);
        let (first, second) = match (ty, mold) {
            (Type::Real(_), Type::Real(_)) => {
                let size = apply(Abs);
                (
                    self.binary(Operator::Gt, size.clone(), largest, span)?,
                    self.binary(Operator::Le, size, own_largest, span)?,
                )
            }
            (Type::Real(_), _) => {
                let whole = match round {
                    Some(round) => {
                        self.merge(apply(Anint), apply(Aint), self.zero_if_absent(round, self.default_logical()))
                    }
                    None => apply(Aint),
                };
                let bits = Expr::integer(8 * i64::from(kind_of(mold)) - 1, 4, span);
                let [below, above] = [-1, 1].map(|sign| {
                    self.intrinsic_call(
                        Scale,
                        [Some(self.cast(Expr::integer(sign, 4, span), ty)), Some(bits.clone())],
                        ty,
                        span,
                    )
                });
                // Written so that NaN is out of range.
                let (high_enough, low_enough) = (
                    self.binary(Operator::Ge, whole.clone(), below, span)?,
                    self.binary(Operator::Lt, whole, above, span)?,
                );
                let fits = self.binary(Operator::And, high_enough, low_enough, span)?;
                return Ok(self.build(ExprKind::Unary(UnaryOp::Not, Box::new(fits)), self.default_logical(), span));
            }
            // Every integer is within the range of every real.
            _ => {
                let narrowed = if mold.is_integer() { self.cast(x.clone(), mold) } else { x.clone() };
                return self.binary(Operator::Ne, narrowed, x, span);
            }
        };
        self.binary(Operator::And, first, second, span)
    }

    /// `options` are DIM, MASK and IDENTITY.
    fn reduce(&mut self, array: Expr, operation: Expr, options: &[Option<Expr>], span: Span) -> Checked<Expr> {
        let ty = array.ty;
        let length = ty.is_character().then(|| array.length.map_or(Length::Assumed, Length::Constant));
        let operands = ["x", "y"].map(|name| {
            let id = self.add_variable(
                name,
                span,
                Declaration { length: length.clone(), ..Declaration::scalar(ty) },
                Storage::Associate,
            );
            self.program.variable_expr(id, span)
        });
        let call = self.call_of(operation, operands.iter().cloned().map(Actual::positional).collect(), span)?;
        if call.ty != ty || call.rank() > 0 {
            return self.expected(format!("an operation that gives a scalar {}", self.type_name(ty)), &call);
        }
        let mut arguments = [&[Some(array)], options, &[Some(call)], &operands.map(Some)].concat();
        self.apply_rules(Reduce, &mut arguments, span)?;
        Ok(self.build(ExprKind::Intrinsic(Reduce, arguments), ty, span))
    }
}
