//! Which types go together, and the conversions between them.

use crate::checker::{Checked, Checker};
use crate::fold;
use crate::typed::{Constant, Declaration, Expr, ExprKind, Length, Type, TypeId};

/// The type in which an operation on two intrinsic types is carried out.
pub(crate) fn common_type(a: Type, b: Type) -> Option<Type> {
    use Type::*;
    Some(match (a, b) {
        (Typeless, other) | (other, Typeless) if other.kind().is_some() => other,
        (Integer(a), Integer(b)) => Integer(a.max(b)),
        (Logical(a), Logical(b)) => Logical(a.max(b)),
        (Real(a), Real(b)) => Real(a.max(b)),
        (Real(a) | Complex(a), Real(b) | Complex(b)) => Complex(a.max(b)),
        (Integer(_), other @ (Real(_) | Complex(_))) | (other @ (Real(_) | Complex(_)), Integer(_)) => other,
        (Character(a), Character(b)) if a == b => Character(a),
        _ => return None,
    })
}

impl Checker<'_> {
    /// Converts between intrinsic types that are known to allow it. A typeless constant keeps its bits.
    pub fn cast(&self, expr: Expr, ty: Type) -> Expr {
        let span = expr.span;
        let bytes = match (&expr.kind, expr.ty) {
            (_, from) if from == ty || ty.kind().is_none() => return expr,
            (ExprKind::Constant(Constant::Character(text)), Type::Typeless) if ty.is_character() => {
                return self.cast(fold::string(text, 1, span), ty);
            }
            (ExprKind::Constant(Constant::Character(text)), Type::Typeless) => [text, &[b' '; 32][..]].concat(),
            (ExprKind::Constant(Constant::Integer(bits)), Type::Typeless) => [bits.to_le_bytes(), [0; 16]].concat(),
            _ => return self.build(ExprKind::Convert(Box::new(expr)), ty, span),
        };
        fold::constant(self.decode(&bytes, ty, 1).unwrap_or(Constant::Null), ty, Vec::new(), span)
    }

    /// Gives a typeless constant the type that it has where nothing asks for another.
    pub fn default_typed(&self, expr: Expr) -> Checked<Expr> {
        let ty = match (&expr.kind, expr.ty) {
            (ExprKind::Constant(Constant::Integer(bits)), Type::Typeless) => {
                let bytes = (128 - bits.leading_zeros()).div_ceil(8).next_power_of_two() as u8;
                Type::Integer(bytes.max(self.integer_kind()))
            }
            (ExprKind::Constant(_), Type::Typeless) => Type::Character(1),
            (_, Type::Typeless) => return self.fail(expr.span, "NULL() needs a MOLD argument here, to give it a type"),
            _ => return Ok(expr),
        };
        Ok(self.cast(expr, ty))
    }

    /// Whether two definitions are one type. SEQUENCE and BIND(C) types may be defined more than once.
    pub fn same_derived_type(&self, a: TypeId, b: TypeId) -> bool {
        let (x, y) = (&self.program[a], &self.program[b]);
        let alike = |p: &Declaration, q: &Declaration| match (p.ty, q.ty) {
            (Type::Derived(p), Type::Derived(q)) => self.program[p].name == self.program[q].name,
            (p, q) => p == q || p.is_procedure() && q.is_procedure(),
        };
        a == b
            || (x.is_sequence && y.is_sequence || x.is_bind_c && y.is_bind_c)
                && (&x.name, x.size, x.components.len()) == (&y.name, y.size, y.components.len())
                && x.components.iter().zip(&y.components).all(|(p, q)| p.name == q.name && alike(&p.decl, &q.decl))
    }

    /// Whether an entity declared as `declared` can stand for one of type `actual`, with no conversion.
    pub fn is_type_compatible(&self, declared: Type, actual: Type) -> bool {
        match (declared, actual.derived()) {
            (Type::ClassAny | Type::Assumed, _) => !actual.is_procedure(),
            (Type::Class(ancestor), Some(actual)) => self.program.extends(actual, ancestor),
            (Type::Derived(declared), Some(actual)) => self.same_derived_type(declared, actual),
            (Type::Procedure(_), _) => actual.is_procedure(),
            _ => declared == actual,
        }
    }

    /// Whether intrinsic assignment can store a `from` in a `to`.
    pub fn is_assignable(&self, to: Type, from: Type) -> bool {
        let is_flag = |ty: Type| ty.is_integer() || ty.is_logical();
        to.is_numeric() && from.is_numeric()
            || is_flag(to) && is_flag(from)
            || to.is_character() && from.is_character()
            || to.kind().is_some() && from == Type::Typeless
            || self.is_type_compatible(to, from)
    }

    /// Converts as assignment does.
    pub fn convert(&self, value: Expr, ty: Type) -> Checked<Expr> {
        if value.kind == ExprKind::Null {
            self.fail(value.span, "NULL() is not a value; assign it to a pointer with `=>`")
        } else if !self.is_assignable(ty, value.ty) {
            self.expected(self.type_name(ty), &value)
        } else {
            self.default_typed(self.cast(self.unwrapped(value), ty))
        }
    }

    /// `value` as a constant with exactly the type, length and shape of `decl`.
    pub fn constant_for(&self, value: Expr, decl: &Declaration) -> Checked<Constant> {
        self.require_constant(&value)?;
        let value = self.convert(value, decl.ty)?;
        let has_variable_length = decl.length.as_ref().is_some_and(|length| !matches!(length, Length::Constant(_)));
        let Some(extents) = decl.constant_extents().filter(|_| !has_variable_length) else {
            return self.fail(value.span, "only something of constant shape and length can have a constant value");
        };
        if value.rank() > 0 && value.constant_extents().as_ref() != Some(&extents) {
            let [found, wanted] =
                [value.constant_extents().unwrap_or_default(), extents].map(|it| itertools::join(it, ", "));
            return self
                .fail(value.span, format!("this value has shape ({found}), but the declaration has ({wanted})"));
        }
        self.fit(&value, decl).ok_or_else(|| self.error(value.span, "this cannot be evaluated at compile time"))
    }
}
