//! Resolves type specifiers, kinds, lengths and array bounds.

use crate::checker::{Checked, Checker, check_all};
use crate::scope::Symbol;
use crate::typed::{Bounds, Declaration, Dimensions, Expr, Kind, Length, Type, TypeId, TypeSpec};
use farro_source::Span;
use farro_syntax::ast::{self, KindSelector, TypeKind, UpperBound};

const MAX_RANK: usize = 15;

impl Checker<'_> {
    /// A scalar of this type. `length` is the entity's own `*length`, which overrides the type's.
    pub fn declared_type(&mut self, spec: &ast::TypeSpec, length: Option<&ast::Length>) -> Checked<Declaration> {
        let decl = self.possibly_incomplete_type(spec, length)?;
        if let Some(id) = decl.ty.derived() {
            self.complete_type(id)?;
        }
        Ok(decl)
    }

    /// Like `declared_type`, for a pointer or allocatable component, whose type may still be unfinished.
    pub(super) fn possibly_incomplete_type(
        &mut self,
        spec: &ast::TypeSpec,
        own_length: Option<&ast::Length>,
    ) -> Checked<Declaration> {
        let (make, selector, default): (fn(Kind) -> Type, _, _) = match &spec.kind {
            TypeKind::Integer(selector) => (Type::Integer, selector, self.integer_kind()),
            TypeKind::Logical(selector) => (Type::Logical, selector, self.integer_kind()),
            TypeKind::Real(selector) => (Type::Real, selector, self.real_kind()),
            TypeKind::Complex(selector) => (Type::Complex, selector, self.real_kind()),
            TypeKind::DoublePrecision => (Type::Real, &None, self.double_kind()),
            TypeKind::DoubleComplex => (Type::Complex, &None, self.double_kind()),
            TypeKind::Character { length, kind } => {
                let kind = kind.as_ref().map_or(Ok(1), |kind| self.constant_int(kind))?;
                let ty = self.with_kind(Type::Character, kind, spec.span)?;
                let length = own_length.or(length.as_ref()).map_or(Ok(Length::Constant(1)), |it| self.length(it))?;
                return Ok(Declaration { length: Some(length), ..Declaration::scalar(ty) });
            }
            TypeKind::Derived(name) => return Ok(Declaration::scalar(Type::Derived(self.type_named(name)?))),
            TypeKind::Class(name) => return Ok(Declaration::scalar(Type::Class(self.type_named(name)?))),
            TypeKind::Unlimited => return Ok(Declaration::scalar(Type::ClassAny)),
            TypeKind::Assumed => return Ok(Declaration::scalar(Type::Assumed)),
        };
        let parts = if make(default).is_complex() { 2 } else { 1 };
        let kind = match (own_length, selector) {
            (Some(ast::Length::Expr(bytes)), _) => self.constant_int(bytes)? / parts,
            (Some(_), _) => return self.fail(spec.span, "only a CHARACTER entity has a length"),
            (None, Some(KindSelector::Bytes(bytes))) => i64::from(*bytes) / parts,
            (None, Some(KindSelector::Kind(kind))) => self.constant_int(kind)?,
            (None, None) => return Ok(Declaration::scalar(make(default))),
        };
        Ok(Declaration::scalar(self.with_kind(make, kind, spec.span)?))
    }

    /// The type as ALLOCATE, TYPE IS or an array constructor names it.
    pub fn type_spec(&mut self, spec: &ast::TypeSpec) -> Checked<TypeSpec> {
        let Declaration { ty, length, .. } = self.declared_type(spec, None)?;
        Ok(TypeSpec { ty, length })
    }

    pub fn with_kind(&self, make: fn(Kind) -> Type, kind: i64, span: Span) -> Checked<Type> {
        let (name, kinds): (_, &[i64]) = match make(0) {
            Type::Integer(_) => ("INTEGER", &[1, 2, 4, 8, 16]),
            Type::Logical(_) => ("LOGICAL", &[1, 2, 4, 8, 16]),
            Type::Character(_) => ("CHARACTER", &[1, 4]),
            _ if kind == 10 => return self.unsupported(span, "REAL(10), the x87 format; kinds 8 and 16 exist"),
            Type::Real(_) => ("REAL", &[4, 8, 16]),
            _ => ("COMPLEX", &[4, 8, 16]),
        };
        if kinds.contains(&kind) {
            return Ok(make(self.replaced_kind(make(kind as Kind))));
        }
        self.fail(span, format!("{name} has no kind {kind}; its kinds are {}", itertools::join(kinds, ", ")))
    }

    pub fn type_named(&mut self, name: &ast::Name) -> Checked<TypeId> {
        match self.lookup(name)? {
            Some(Symbol::Type(id)) => Ok(id),
            Some(_) => self.fail(name.span, format!("`{}` is not a derived type", name.text)),
            None => Err(self.unknown_name(&name.text, name.span, format!("cannot find the type `{}`", name.text))),
        }
    }

    fn length(&mut self, length: &ast::Length) -> Checked<Length> {
        Ok(match length {
            ast::Length::Assumed => Length::Assumed,
            ast::Length::Deferred => Length::Deferred,
            ast::Length::Expr(expr) => {
                let expr = self.scalar_integer(expr)?;
                expr.as_int().map_or_else(|| Length::Computed(Box::new(expr)), |n| Length::Constant(n.max(0)))
            }
        })
    }

    /// `is_indirect` tells deferred shape from assumed shape. Every `*` becomes a missing upper bound.
    pub fn dimensions(&mut self, shape: &ast::Shape, is_indirect: bool) -> Checked<Dimensions> {
        let dimensions = &shape.dimensions;
        let colons = dimensions.iter().filter(|dimension| dimension.upper == UpperBound::Colon).count();
        if dimensions.is_empty() {
            return Ok(Dimensions::AssumedRank);
        } else if dimensions.len() > MAX_RANK {
            return self.fail(shape.span, format!("an array has at most {MAX_RANK} dimensions"));
        } else if is_indirect {
            if colons < dimensions.len() || dimensions.iter().any(|dimension| dimension.lower.is_some()) {
                return self.fail(shape.span, "the bounds of a pointer or allocatable array must each be `:`");
            }
            return Ok(Dimensions::Deferred(colons));
        } else if colons != 0 && colons != dimensions.len() {
            return self.fail(shape.span, "either all upper bounds are given, or none");
        }
        let bounds = check_all(dimensions, |dimension| {
            let lower = match &dimension.lower {
                Some(lower) => self.scalar_integer(lower)?,
                None => Expr::integer(1, self.integer_kind(), shape.span),
            };
            let upper = match &dimension.upper {
                UpperBound::Expr(upper) => Some(self.scalar_integer(upper)?),
                _ => None,
            };
            Ok(Bounds { lower, upper })
        })?;
        if colons == 0 {
            return Ok(Dimensions::Explicit(bounds));
        }
        Ok(Dimensions::AssumedShape(bounds.into_iter().map(|bounds| bounds.lower).collect()))
    }
}
