//! Builds the value of an intrinsic function from its checked arguments.

use super::Reference;
use super::table::{Op, Property, Returns};
use crate::checker::{Checked, Checker};
use crate::fold::real::Model;
use crate::fold::{self, INTEGER_RANGES, kind_of};
use crate::scope::Symbol;
use crate::typed::*;
use farro_source::Span;

fn maker(ty: Type) -> fn(Kind) -> Type {
    match ty {
        Type::Integer(_) => Type::Integer,
        Type::Real(_) => Type::Real,
        Type::Complex(_) => Type::Complex,
        Type::Logical(_) => Type::Logical,
        _ => Type::Character,
    }
}

impl Checker<'_> {
    /// A result type that does not depend on the arguments.
    pub(super) fn plain_type(&self, returns: Returns) -> Type {
        match returns {
            Returns::Int(kind) => Type::Integer(kind),
            Returns::Real => Type::Real(self.real_kind()),
            Returns::Single => Type::Real(4),
            Returns::Double => Type::Real(self.double_kind()),
            Returns::Complex => Type::Complex(self.real_kind()),
            Returns::DoubleComplex => Type::Complex(self.double_kind()),
            Returns::Logical => self.default_logical(),
            Returns::Character => Type::Character(1),
            _ => self.default_integer(),
        }
    }

    fn result_type(&mut self, name: &str, reference: &Reference) -> Checked<Type> {
        let type_at =
            |index: usize| reference.arguments.get(index).and_then(Option::as_ref).map_or(Type::Typeless, |it| it.ty);
        let ty = match (reference.returns, type_at(0)) {
            (Returns::Part | Returns::Real, Type::Complex(kind)) => Type::Real(kind),
            (Returns::First | Returns::Part, first) => first,
            (Returns::Like(index), _) => type_at(index),
            (Returns::Complex, Type::Real(kind)) if name == "complex" => Type::Complex(kind),
            (Returns::Named(module, name), _) => {
                match self.intrinsic_module(module, reference.span)?.symbols.get(name) {
                    Some(Symbol::Type(id)) => Type::Derived(*id),
                    _ => Type::Integer(8),
                }
            }
            (returns, _) => self.plain_type(returns),
        };
        let Some(kind) = &reference.kind else { return Ok(ty) };
        self.require_constant(kind)?;
        self.with_kind(maker(ty), kind.as_int().map_or_else(|| self.expected("a scalar INTEGER", kind), Ok)?, kind.span)
    }

    pub(super) fn intrinsic_result(&mut self, name: &str, reference: Reference) -> Checked<Expr> {
        let ty = self.result_type(name, &reference)?;
        let Reference { op, arguments, span, .. } = reference;
        if let Op::Run(intrinsic) = op {
            return Ok(self.build(ExprKind::Intrinsic(intrinsic, arguments), ty, span));
        } else if let Op::Mapping(inquiry) = op {
            return Ok(self.mapping_function(inquiry, arguments, ty, span));
        } else if op == Op::Hpf {
            return self.hpf_function(name, arguments, ty, span);
        }
        if let Some(value) = self.composite(op, &arguments, ty, span)? {
            return Ok(value);
        }
        let mut given = arguments.into_iter().flatten();
        let binary = |op, a, b| {
            self.build(ExprKind::Binary(op, Box::new(self.cast(a, ty)), Box::new(self.cast(b, ty))), ty, span)
        };
        let compare = |op, a, b| self.build(ExprKind::Compare(op, Box::new(a), Box::new(b)), ty, span);
        let value = match (op, given.next(), given.next()) {
            (Op::Text(text), ..) => fold::string(text.as_bytes(), 1, span),
            (Op::Null, Some(mold), _) => Expr { kind: ExprKind::Null, shape: vec![None; mold.rank()], ..mold },
            (Op::Convert | Op::MakeComplex, Some(x), None) if x.ty == ty => self.parenthesized(x),
            (Op::Convert, Some(x), _) => self.cast(self.without_bounds(x), ty),
            (Op::MakeComplex, Some(x), None) if x.ty != Type::Typeless => self.cast(self.without_bounds(x), ty),
            (Op::MakeComplex, Some(x), y) => {
                if x.ty.is_complex() {
                    return self.fail(span, "with a COMPLEX first argument there can be no second");
                }
                let part = Type::Real(kind_of(ty));
                let y = y.map(|y| self.zero_if_absent(y, part)).or_else(|| self.zero(part, span));
                self.intrinsic_call(Intrinsic::Cmplx, [Some(self.cast(x, part)), y], ty, span)
            }
            (Op::Dprod, Some(x), Some(y)) => binary(BinaryOp::Multiply, x, y),
            (Op::Bitwise(_, op), Some(i), Some(j)) if ty.is_logical() => binary(op, i, j),
            (Op::Bitwise(intrinsic, _), i, j) => self.intrinsic_call(intrinsic, [i, j], ty, span),
            (Op::Compare(op), Some(a), Some(b)) => compare(op, a, b),
            (Op::IsStatus(status), Some(i), _) => {
                let status = Expr::integer(status, kind_of(i.ty), span);
                compare(Comparison::Eq, i, status)
            }
            (Op::Model(property), Some(x), _) => self.model_property(property, x.ty, ty, span),
            (Op::Degrees(function), Some(x), y) => {
                let factor = Constant::Real(radians_per_degree(kind_of(ty)));
                let factor = fold::constant(factor, ty, Vec::new(), span);
                let arguments = [x].into_iter().chain(y).map(Some).collect();
                binary(BinaryOp::Divide, self.build(ExprKind::Intrinsic(function, arguments), ty, span), factor)
            }
            _ => Expr::scalar(ExprKind::Null, Type::Typeless, span),
        };
        Ok(Expr { span, ..value })
    }

    /// Unlike the conversion in an assignment, a function's result starts at 1.
    fn without_bounds(&self, array: Expr) -> Expr {
        if array.rank() > 0 && self.program.declaration_of(&array).is_some() {
            self.parenthesized(array)
        } else {
            array
        }
    }

    /// `y` in the type `part`. An absent optional dummy counts as zero or false.
    pub(super) fn zero_if_absent(&self, y: Expr, part: Type) -> Expr {
        let span = y.span;
        if !matches!(y.kind, ExprKind::Variable(id) if self.program[id].is_optional && y.rank() == 0) {
            return self.cast(y, part);
        }
        let present = self.intrinsic_call(Intrinsic::Present, [Some(y.clone())], self.default_logical(), span);
        self.intrinsic_call(
            Intrinsic::Merge,
            [Some(self.cast(y, part)), self.zero(part, span), Some(present)],
            part,
            span,
        )
    }

    pub(super) fn model_property(&self, property: Property, subject: Type, ty: Type, span: Span) -> Expr {
        let kind = kind_of(subject);
        let (model, bits) = (Model::of(kind), 8 * i128::from(kind));
        let value = match (property, subject.is_integer()) {
            (Property::NewLine, _) => return self.cast(fold::string(b"\n", 1, span), ty),
            (Property::Epsilon, _) => model.epsilon().constant(kind),
            (Property::Tiny, _) => model.tiny().constant(kind),
            (Property::Huge, false) => model.huge().constant(kind),
            (Property::Huge, true) => Constant::Integer(i128::MAX >> (128 - bits)),
            (Property::BitSize, _) => Constant::Integer(bits),
            (Property::Digits, true) => Constant::Integer(bits - 1),
            (Property::Digits, false) => Constant::Integer(model.digits.into()),
            (Property::Kind, _) => Constant::Integer(kind.into()),
            (Property::MaxExponent, _) => Constant::Integer(model.max_exponent.into()),
            (Property::MinExponent, _) => Constant::Integer(model.min_exponent.into()),
            (Property::Precision, _) => Constant::Integer(model.precision.into()),
            (Property::Radix, _) => Constant::Integer(2),
            (Property::Range, true) => Constant::Integer(INTEGER_RANGES[kind.ilog2() as usize].1.into()),
            (Property::Range, false) => Constant::Integer(model.range.into()),
        };
        fold::constant(value, ty, Vec::new(), span)
    }
}
