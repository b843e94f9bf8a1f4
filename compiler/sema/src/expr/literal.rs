//! Literal constants.

use crate::checker::{Checked, Checker};
use crate::fold::{self, real};
use crate::typed::{Constant, Expr, ExprKind, Intrinsic, Kind, Type};
use farro_source::{Diagnostic, Span};
use farro_syntax::ast::{self, ExponentLetter, KindSuffix};

fn scalar(value: Constant, ty: Type, span: Span) -> Expr {
    Expr::scalar(ExprKind::Constant(value), ty, span)
}

impl Checker<'_> {
    fn literal_type(
        &mut self,
        make: fn(Kind) -> Type,
        suffix: Option<&KindSuffix>,
        default: Kind,
        span: Span,
    ) -> Checked<Type> {
        let kind = match suffix {
            None => return Ok(make(default)),
            Some(KindSuffix::Number(kind)) => (*kind).into(),
            Some(KindSuffix::Name(name)) => {
                self.constant_int(&ast::Expr { kind: ast::ExprKind::Name(name.clone()), span })?
            }
        };
        self.with_kind(make, kind, span)
    }

    /// The sign is part of the literal here, so that the most negative integer can be written.
    pub(super) fn integer_literal(
        &mut self,
        digits: &str,
        kind: Option<&KindSuffix>,
        negative: bool,
        span: Span,
    ) -> Checked<Expr> {
        let ty = self.literal_type(Type::Integer, kind, self.integer_kind(), span)?;
        let value = digits.parse::<i128>().ok().map(|value| if negative { -value } else { value });
        match value.filter(|&value| fold::wrap(value, ty) == value || self.options.no_range_check) {
            Some(value) => {
                self.wrapped_literals.extend((fold::wrap(value, ty) != value).then_some((span, value)));
                Ok(scalar(Constant::Integer(fold::wrap(value, ty)), ty, span))
            }
            None => Err(self.report(
                Diagnostic::error(span, format!("this integer is too large for {}", self.type_name(ty)))
                    .with_help(format!("give it a larger kind, as in {digits}_8")),
            )),
        }
    }

    /// A literal that is too large for its kind keeps its value if it is assigned to a wider one, as in gfortran.
    pub fn unwrapped(&self, value: Expr) -> Expr {
        match (self.wrapped_literals.get(&value.span), &value.kind) {
            (Some(&whole), ExprKind::Constant(Constant::Integer(_))) => {
                scalar(Constant::Integer(whole), Type::Integer(16), value.span)
            }
            _ => value,
        }
    }

    pub(super) fn real_literal(
        &mut self,
        text: &str,
        letter: ExponentLetter,
        kind: Option<&KindSuffix>,
        span: Span,
    ) -> Checked<Expr> {
        let default = match letter {
            ExponentLetter::E => self.real_kind(),
            ExponentLetter::D => self.double_kind(),
            ExponentLetter::Q => 16,
        };
        let ty = self.literal_type(Type::Real, kind, default, span)?;
        match real::parse(text, fold::kind_of(ty)) {
            Some(bits) => Ok(scalar(Constant::Real(bits), ty, span)),
            None => self.fail(span, format!("this number is too large for {}", self.type_name(ty))),
        }
    }

    pub(super) fn logical_literal(&mut self, value: bool, kind: Option<&KindSuffix>, span: Span) -> Checked<Expr> {
        Ok(scalar(Constant::Logical(value), self.literal_type(Type::Logical, kind, self.integer_kind(), span)?, span))
    }

    pub(super) fn string_literal(&mut self, codes: &[u32], kind: Option<&KindSuffix>, span: Span) -> Checked<Expr> {
        let ty = self.literal_type(Type::Character, kind, 1, span)?;
        if ty == Type::Character(1) && codes.iter().any(|&code| code > 255) {
            return self.fail(span, "this string has a character that needs kind 4");
        }
        Ok(fold::constant(fold::encode(codes, ty), ty, Vec::new(), span))
    }

    pub(super) fn boz_literal(&self, radix: u32, digits: &str, span: Span) -> Checked<Expr> {
        match u128::from_str_radix(digits, radix) {
            Ok(bits) => Ok(scalar(Constant::Integer(bits as i128), Type::Typeless, span)),
            Err(_) => self.fail(span, "this constant has more than 128 bits"),
        }
    }

    pub(super) fn complex_literal(&mut self, re: &ast::Expr, im: &ast::Expr, span: Span) -> Checked<Expr> {
        let is_part = |ty: Type| ty.is_integer() || ty.is_real();
        let parts = [self.scalar(re, is_part, "REAL")?, self.scalar(im, is_part, "REAL")?];
        let kinds = parts.iter().filter(|part| part.ty.is_real()).filter_map(|part| part.ty.kind());
        let kind = kinds.max().unwrap_or(self.real_kind());
        let parts = parts.map(|part| Some(self.cast(part, Type::Real(kind))));
        Ok(self.build(ExprKind::Intrinsic(Intrinsic::Cmplx, parts.into()), Type::Complex(kind), span))
    }
}
