//! OpenMP's ATOMIC. Its statements work on a copy of the variable, which goes back only if no other thread came between.

use super::openmp::stmt;
use super::privates::assign;
use crate::checker::Checker;
use crate::typed::*;
use farro_source::Span;

fn without_spans(expr: &Expr) -> Expr {
    let mut copy = Expr { span: Span::default(), ..expr.clone() };
    copy.for_each_operand_mut(&mut |operand| *operand = without_spans(operand));
    copy
}

fn unconverted(expr: &Expr) -> &Expr {
    if let ExprKind::Convert(inner) = &expr.kind { inner } else { expr }
}

fn is_same(a: &Expr, b: &Expr) -> bool {
    a.root_variable().is_some() && a.root_variable() == b.root_variable() && without_spans(a) == without_spans(b)
}

/// The variable that the assignments are about, if it fits a machine word.
fn subject(body: &[Stmt], is_read: bool) -> Option<Expr> {
    let sides = body.iter().map(|stmt| match &stmt.kind {
        StmtKind::Assign { target, value, .. } if target.rank() == 0 => Some((target, unconverted(value))),
        _ => None,
    });
    let variable = match sides.collect::<Option<Vec<_>>>()?[..] {
        [(_, value)] if is_read => value,
        [(target, _)] => target,
        [(target, _), (_, captured)] | [(_, captured), (target, _)] if is_same(target, captured) => target,
        _ => return None,
    };
    let is_word = matches!(variable.ty, Type::Integer(..=8) | Type::Real(..=8) | Type::Logical(..=8));
    (is_word && variable.root_variable().is_some()).then(|| variable.clone())
}

impl Checker<'_> {
    pub(super) fn atomic(&mut self, mut body: Vec<Stmt>, is_read: bool, span: Span) -> StmtKind {
        let Some(variable) = subject(&body, is_read) else {
            return stmt(OpenMp::Exclusive("atomic".into(), body), span).kind;
        };
        let (mut variables, mut before) = (Vec::new(), Vec::new());
        let copy = self.own_variable(&mut variables, variable.ty, span);
        for step in &mut body {
            let StmtKind::Assign { target, value, reallocate } = &mut step.kind else { continue };
            if is_same(target, &variable) {
                (*target, *reallocate) = (copy.clone(), false);
            }
            self.isolate(value, (&variable, &copy), &mut variables, &mut before);
        }
        before.push(stmt(OpenMp::Atomic { variable: Box::new(variable), copy: variables[0], body }, span));
        StmtKind::Block { variables, body: before }
    }

    /// Puts the copy for the variable, and evaluates the other operands in `before`, as the rest may run many times.
    fn isolate(
        &mut self,
        expr: &mut Expr,
        (variable, copy): (&Expr, &Expr),
        variables: &mut Vec<VarId>,
        before: &mut Vec<Stmt>,
    ) {
        if is_same(expr, variable) {
            *expr = copy.clone();
        } else if expr.contains(&|part| is_same(part, variable)) {
            expr.for_each_operand_mut(&mut |operand| self.isolate(operand, (variable, copy), variables, before));
        } else if expr.rank() == 0 && expr.as_constant().is_none() && (expr.ty.is_numeric() || expr.ty.is_logical()) {
            let held = self.own_variable(variables, expr.ty, expr.span);
            before.push(assign(held.clone(), std::mem::replace(expr, held)));
        }
    }
}
