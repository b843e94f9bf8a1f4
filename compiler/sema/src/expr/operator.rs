//! Intrinsic and defined operators.

use super::{Actual, common_type};
use crate::checker::{Checked, Checker, check_all};
use crate::typed::{BinaryOp, Comparison, Expr, ExprKind, Type, UnaryOp};
use farro_source::{Diagnostic, Span};
use farro_syntax::ast::{self, BinaryOp as Op};

pub(crate) fn operator_text(op: Op) -> &'static str {
    meaning(op).0
}

enum Meaning {
    Arithmetic(BinaryOp),
    Logical(BinaryOp),
    Compare(Comparison),
    Concat,
}

fn meaning(op: Op) -> (&'static str, Meaning) {
    match op {
        Op::Add => ("+", Meaning::Arithmetic(BinaryOp::Add)),
        Op::Subtract => ("-", Meaning::Arithmetic(BinaryOp::Subtract)),
        Op::Multiply => ("*", Meaning::Arithmetic(BinaryOp::Multiply)),
        Op::Divide => ("/", Meaning::Arithmetic(BinaryOp::Divide)),
        Op::Power => ("**", Meaning::Arithmetic(BinaryOp::Power)),
        Op::Concat => ("//", Meaning::Concat),
        Op::Eq => ("==", Meaning::Compare(Comparison::Eq)),
        Op::Ne => ("/=", Meaning::Compare(Comparison::Ne)),
        Op::Lt => ("<", Meaning::Compare(Comparison::Lt)),
        Op::Le => ("<=", Meaning::Compare(Comparison::Le)),
        Op::Gt => (">", Meaning::Compare(Comparison::Gt)),
        Op::Ge => (">=", Meaning::Compare(Comparison::Ge)),
        Op::And => (".and.", Meaning::Logical(BinaryOp::And)),
        Op::Or => (".or.", Meaning::Logical(BinaryOp::Or)),
        Op::Eqv => (".eqv.", Meaning::Logical(BinaryOp::Eqv)),
        Op::Neqv => (".neqv.", Meaning::Logical(BinaryOp::Neqv)),
    }
}

impl Checker<'_> {
    pub(super) fn unary(&mut self, op: ast::UnaryOp, operand: &ast::Expr, span: Span) -> Checked<Expr> {
        if let (ast::UnaryOp::Minus, ast::ExprKind::Integer { digits, kind }) = (op, &operand.kind) {
            return self.integer_literal(digits, kind.as_ref(), true, span);
        }
        let operand = self.expr(operand)?;
        let ty = operand.ty;
        let kind = match op {
            ast::UnaryOp::Plus if ty.is_numeric() => ExprKind::Parentheses(Box::new(operand)),
            ast::UnaryOp::Minus if ty.is_numeric() => ExprKind::Unary(UnaryOp::Negate, Box::new(operand)),
            ast::UnaryOp::Not if ty.is_logical() => ExprKind::Unary(UnaryOp::Not, Box::new(operand)),
            ast::UnaryOp::Plus => return self.overloaded("+", vec![operand], span),
            ast::UnaryOp::Minus => return self.overloaded("-", vec![operand], span),
            ast::UnaryOp::Not => return self.overloaded(".not.", vec![operand], span),
        };
        Ok(self.build(kind, ty, span))
    }

    /// Walks down the left operands without recursion, since generated code has sums of thousands of terms.
    pub(super) fn operator_chain(&mut self, expr: &ast::Expr) -> Checked<Expr> {
        let mut steps = Vec::new();
        let mut first = expr;
        while let ast::ExprKind::Binary(op, left, right) = &first.kind {
            steps.push((*op, &**right, first.span));
            first = left;
        }
        let mut result = self.operand(first);
        for (op, right, span) in steps.into_iter().rev() {
            let right = self.operand(right);
            result = result.and_then(|left| self.binary(op, left, right?, span));
        }
        result
    }

    pub fn binary(&mut self, op: Op, left: Expr, right: Expr, span: Span) -> Checked<Expr> {
        let (text, meaning) = meaning(op);
        let left = if right.ty == Type::Typeless { self.default_typed(left)? } else { left };
        let (left, right) = match op {
            Op::Eq | Op::Ne if left.ty == right.ty => (self.ieee_code(left), self.ieee_code(right)),
            _ => (left, right),
        };
        let common = common_type(left.ty, right.ty).filter(|&ty| match meaning {
            Meaning::Arithmetic(_) => ty.is_numeric(),
            Meaning::Logical(_) => ty.is_logical(),
            Meaning::Concat => ty.is_character(),
            Meaning::Compare(Comparison::Eq | Comparison::Ne) => !ty.is_logical(),
            Meaning::Compare(_) => !ty.is_logical() && !ty.is_complex(),
        });
        let ranks_differ = left.rank() != right.rank() && left.rank() > 0 && right.rank() > 0;
        let Some(ty) = common.filter(|_| !ranks_differ) else { return self.overloaded(text, vec![left, right], span) };
        self.conform([&left, &right])?;
        let keeps_exponent = op == Op::Power && right.ty.is_integer() && !ty.is_integer();
        let left = Box::new(self.convert(left, ty)?);
        let right = Box::new(if keeps_exponent { right } else { self.convert(right, ty)? });
        Ok(match meaning {
            Meaning::Arithmetic(op) | Meaning::Logical(op) => self.build(ExprKind::Binary(op, left, right), ty, span),
            Meaning::Concat => self.build(ExprKind::Binary(BinaryOp::Concat, left, right), ty, span),
            Meaning::Compare(op) => self.build(ExprKind::Compare(op, left, right), self.default_logical(), span),
        })
    }

    pub(super) fn defined_operator(&mut self, name: &ast::Name, operands: &[&ast::Expr], span: Span) -> Checked<Expr> {
        let operands = check_all(operands, |operand| self.expr(operand))?;
        self.overloaded(&format!(".{}.", name.text), operands, span)
    }

    fn overloaded(&mut self, text: &str, operands: Vec<Expr>, span: Span) -> Checked<Expr> {
        let actuals: Vec<Actual> = operands.into_iter().map(Actual::positional).collect();
        if let Some(target) = self.resolve_operator(&format!("operator({text})"), &actuals)? {
            return self.function_call(target, actuals, span);
        }
        let operands = || actuals.iter().filter_map(Actual::expr);
        let types = itertools::join(operands().map(|it| self.describe(it.ty, it.rank())), " and ");
        let error = Diagnostic::error(span, format!("`{text}` is not defined for {types}"));
        if matches!(text, "==" | "/=") && operands().all(|operand| operand.ty.is_logical()) {
            return Err(self.report(error.with_help("compare logicals with .eqv. or .neqv.")));
        }
        Err(self.report(error))
    }
}
