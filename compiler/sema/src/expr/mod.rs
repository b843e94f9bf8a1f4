//! Types expressions. The entry points differ in how much they leave to the context.

mod arguments;
mod call;
mod constructor;
mod convert;
mod designator;
mod literal;
mod operator;
mod result;
mod shape;
mod statement_function;

pub(crate) use arguments::{Actual, ActualValue};
pub(crate) use convert::common_type;
pub(crate) use operator::operator_text;
pub(crate) use statement_function::StatementFunction;

use crate::checker::{Checked, Checker};
use crate::typed::{Dimensions, Expr, ExprKind, Type};
use farro_source::{Diagnostic, Span};
use farro_syntax::ast::{self, ExprKind as Syntax};

impl Checker<'_> {
    /// Any expression, as written: it may be typeless, a procedure, or a named constant that is still a variable.
    pub fn reference(&mut self, expr: &ast::Expr) -> Checked<Expr> {
        let span = expr.span;
        match &expr.kind {
            Syntax::Name(name) => self.name(name),
            Syntax::Apply(base, arguments) => self.apply(base, arguments, span),
            Syntax::Component(base, name) => {
                let base = self.reference(base)?;
                self.component_of(base, name, span)
            }
            Syntax::Parenthesized(inner) => self.operand(inner).map(|inner| Expr { span, ..self.parenthesized(inner) }),
            Syntax::Array { element_type, items } => self.array_constructor(element_type.as_deref(), items, span),
            Syntax::ImpliedDo(_) => self.fail(span, "an implied DO belongs in an array constructor, I/O list or DATA"),
            Syntax::Unary(op, operand) => self.unary(*op, operand, span),
            Syntax::Binary(..) => self.operator_chain(expr),
            Syntax::DefinedUnary(name, operand) => self.defined_operator(name, &[operand], span),
            Syntax::DefinedBinary(name, left, right) => self.defined_operator(name, &[left, right], span),
            Syntax::Complex(re, im) => self.complex_literal(re, im, span),
            Syntax::Integer { digits, kind } => self.integer_literal(digits, kind.as_ref(), false, span),
            Syntax::Real { text, exponent, kind } => self.real_literal(text, *exponent, kind.as_ref(), span),
            Syntax::Logical { value, kind } => self.logical_literal(*value, kind.as_ref(), span),
            Syntax::String { codes, kind } => self.string_literal(codes, kind.as_ref(), span),
            Syntax::Hollerith(bytes) => Ok(Expr { ty: Type::Typeless, ..crate::fold::string(bytes, 1, span) }),
            Syntax::Boz { radix, digits } => self.boz_literal(*radix, digits, span),
        }
    }

    pub fn parenthesized(&self, inner: Expr) -> Expr {
        let (ty, span) = (inner.ty, inner.span);
        self.build(ExprKind::Parentheses(Box::new(inner)), ty, span)
    }

    /// A value, which may still be typeless.
    pub fn operand(&mut self, expr: &ast::Expr) -> Checked<Expr> {
        let expr = self.reference(expr)?;
        self.as_value(expr)
    }

    pub fn as_value(&self, expr: Expr) -> Checked<Expr> {
        if expr.ty.is_procedure() {
            let error = Diagnostic::error(expr.span, "expected a value, found a procedure");
            return Err(self.report(error.with_help("to call it, add a list of arguments in parentheses")));
        } else if self.is_whole_assumed_size(&expr) {
            return self.fail(expr.span, "an assumed-size array has no last upper bound, so it needs subscripts here");
        } else if self.is_assumed_rank(&expr) {
            return self.fail(expr.span, "an assumed-rank array can only be passed on or inquired about");
        }
        Ok(self.settle(expr))
    }

    /// A value with a type.
    pub fn expr(&mut self, expr: &ast::Expr) -> Checked<Expr> {
        let expr = self.operand(expr)?;
        self.default_typed(expr)
    }

    /// A scalar whose type passes `test`.
    pub fn scalar(&mut self, expr: &ast::Expr, test: fn(Type) -> bool, wanted: &str) -> Checked<Expr> {
        let expr = self.expr(expr)?;
        if expr.rank() == 0 && test(expr.ty) { Ok(expr) } else { self.expected(format!("a scalar {wanted}"), &expr) }
    }

    pub fn scalar_integer(&mut self, expr: &ast::Expr) -> Checked<Expr> {
        self.scalar(expr, Type::is_integer, "INTEGER")
    }

    pub fn condition(&mut self, expr: &ast::Expr) -> Checked<Expr> {
        self.scalar(expr, Type::is_logical, "LOGICAL")
    }

    pub fn in_constant_context<T>(&mut self, action: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.needs_constant, true);
        let result = action(self);
        self.needs_constant = outer;
        result
    }

    /// A constant, which may still be typeless.
    pub fn constant_operand(&mut self, expr: &ast::Expr) -> Checked<Expr> {
        let expr = self.in_constant_context(|this| this.operand(expr))?;
        self.require_constant(&expr)?;
        Ok(expr)
    }

    pub fn constant_expr(&mut self, expr: &ast::Expr) -> Checked<Expr> {
        let expr = self.constant_operand(expr)?;
        self.default_typed(expr)
    }

    pub fn constant_int(&mut self, expr: &ast::Expr) -> Checked<i64> {
        let expr = self.constant_expr(expr)?;
        expr.as_int().map_or_else(|| self.expected("a scalar INTEGER", &expr), Ok)
    }

    /// Points at the innermost part that keeps `expr` from being constant.
    pub fn require_constant(&self, expr: &Expr) -> Checked<()> {
        let message = match &expr.kind {
            ExprKind::Constant(_) => return Ok(()),
            ExprKind::Variable(id) => format!("expected a constant, but `{}` is a variable", self.program[*id].name),
            ExprKind::Call(_) => "expected a constant, but this calls a function that is not intrinsic".into(),
            _ => {
                let mut outcome = Ok(());
                expr.for_each_operand(&mut |operand| {
                    outcome = outcome.and_then(|()| self.require_constant(&self.settle(operand.clone())));
                });
                outcome?;
                "expected a constant, but this cannot be evaluated at compile time".into()
            }
        };
        self.fail(expr.span, message)
    }

    /// The one way to make an expression from its operands: works out its shape and length, and folds it.
    pub fn build(&self, kind: ExprKind, ty: Type, span: Span) -> Expr {
        let mut expr = Expr::scalar(kind, ty, span);
        expr.shape = self.infer_shape(&expr);
        if ty.is_character() {
            expr.length = self.infer_length(&expr);
        }
        self.fold(expr)
    }

    pub fn is_whole_assumed_size(&self, expr: &Expr) -> bool {
        matches!(expr.kind, ExprKind::Variable(id) if self.program[id].decl.is_assumed_size())
    }

    pub fn is_assumed_rank(&self, expr: &Expr) -> bool {
        matches!(expr.kind, ExprKind::Variable(id) if self.program[id].decl.dims == Dimensions::AssumedRank)
    }

    pub fn is_pointer(&self, expr: &Expr) -> bool {
        self.program.declaration_of(expr).is_some_and(|decl| decl.is_pointer)
    }

    pub fn is_allocatable(&self, expr: &Expr) -> bool {
        expr.root_variable().is_some() && self.program.declaration_of(expr).is_some_and(|decl| decl.is_allocatable)
    }

    /// Fails unless the arrays among `operands` have the same rank and, as far as is known, extents.
    pub fn conform<'e>(&self, operands: impl IntoIterator<Item = &'e Expr>) -> Checked<()> {
        let mut arrays = operands.into_iter().filter(|operand| operand.rank() > 0);
        let Some(first) = arrays.next() else { return Ok(()) };
        let differs = |other: &&Expr| {
            other.rank() != first.rank()
                || other.shape.iter().zip(&first.shape).any(|(a, b)| a.is_some() && b.is_some() && a != b)
        };
        let Some(other) = arrays.find(differs) else { return Ok(()) };
        let text =
            |expr: &Expr| itertools::join(expr.shape.iter().map(|it| it.map_or(":".into(), |n| n.to_string())), ", ");
        let error = Diagnostic::error(other.span, format!("the shapes differ: this array's is ({})", text(other)));
        Err(self.report(error.with_label(first.span, format!("this one's is ({})", text(first)))))
    }
}
