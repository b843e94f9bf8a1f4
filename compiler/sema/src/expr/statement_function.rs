//! Statement functions, which are expanded at each reference.

use super::ActualValue;
use crate::checker::{Checked, Checker, check_all};
use crate::scope::{ScopeId, Symbol};
use crate::typed::{Declaration, Expr, ExprKind, Length, Storage, VarId};
use farro_source::{Diagnostic, Span};
use farro_syntax::ast;

#[derive(Clone)]
pub(crate) struct StatementFunction<'a> {
    name: &'a ast::Name,
    scope: ScopeId,
    dummies: Vec<(&'a ast::Name, Declaration)>,
    result: Declaration,
    value: &'a ast::Expr,
    is_expanding: bool,
}

fn plain_name(argument: &ast::Argument) -> Option<&ast::Name> {
    match (&argument.keyword, &argument.value) {
        (None, ast::ArgumentValue::Expr(ast::Expr { kind: ast::ExprKind::Name(name), .. })) => Some(name),
        _ => None,
    }
}

impl<'a> Checker<'a> {
    /// Defines the statement function `target = value`, if that is what it is, and tells whether it was.
    pub fn statement_function(&mut self, target: &'a ast::Expr, value: &'a ast::Expr) -> Checked<bool> {
        let ast::ExprKind::Apply(base, arguments) = &target.kind else { return Ok(false) };
        let (ast::ExprKind::Name(name), Some(names)) =
            (&base.kind, arguments.iter().map(plain_name).collect::<Option<Vec<_>>>())
        else {
            return Ok(false);
        };
        let variable = match self.lookup(name)? {
            Some(Symbol::Variable(id))
                if self.program[id].decl.rank() == 0 && !self.program[id].decl.ty.is_procedure() =>
            {
                Some(id)
            }
            None if !self.enclosing().any(|id| self.scopes[id].lacks_module) => None,
            _ => return Ok(false),
        };
        if variable.is_some_and(|id| !matches!(self.program[id].storage, Storage::Local | Storage::Static { .. })) {
            return Ok(false);
        }
        let result = self.type_of_name(name)?;
        let dummies = check_all(names, |dummy| Ok((dummy, self.type_of_name(dummy)?)))?;
        self.current_mut().variables.retain(|&id| Some(id) != variable);
        self.define(&name.text, Symbol::StatementFunction(self.statement_functions.len()));
        self.statement_functions.push(StatementFunction {
            name,
            scope: self.scope,
            dummies,
            result,
            value,
            is_expanding: false,
        });
        Ok(true)
    }

    pub(super) fn statement_function_reference(
        &mut self,
        index: usize,
        arguments: &[ast::Argument],
        span: Span,
    ) -> Checked<Expr> {
        let actuals = self.actuals(arguments)?;
        let function = self.statement_functions[index].clone();
        let name = function.name;
        if function.is_expanding {
            return self.fail(span, format!("the statement function `{}` refers to itself", name.text));
        } else if actuals.len() != function.dummies.len() {
            let error = Diagnostic::error(span, format!("`{}` takes {} arguments", name.text, function.dummies.len()));
            return Err(self.report(error.with_label(name.span, "defined here")));
        }
        let mut bindings = check_all(function.dummies.iter().zip(actuals), |((dummy, decl), actual)| {
            let ActualValue::Expr(actual) = actual.value else { return self.fail(actual.span, "expected a value") };
            let actual = self.as_value(actual)?;
            self.bind_temporary(dummy, decl, actual)
        })?;

        self.statement_functions[index].is_expanding = true;
        let value = self.within(function.scope, |this| {
            this.within_construct(|this| {
                for ((dummy, _), (id, _)) in function.dummies.iter().zip(&bindings) {
                    this.define(&dummy.text, Symbol::Variable(*id));
                }
                this.operand(function.value)
            })
        });
        self.statement_functions[index].is_expanding = false;

        let ty = function.result.ty;
        let mut value = self.convert(value?, ty)?;
        // The reference may be in an internal procedure, which then needs these variables from its host.
        let mut variables = Vec::new();
        value.collect_variables(&mut variables);
        variables.into_iter().for_each(|id| self.note_variable(id));
        if ty.is_character() || value.rank() > 0 {
            bindings.push(self.bind_temporary(name, &function.result, value)?);
            value = self.program.variable_expr(bindings[bindings.len() - 1].0, span);
        }
        Ok(self.build(ExprKind::Let(bindings, Box::new(self.parenthesized(value))), ty, span))
    }

    fn bind_temporary(&mut self, name: &ast::Name, decl: &Declaration, value: Expr) -> Checked<(VarId, Expr)> {
        if value.rank() > 0 {
            return self.expected("a scalar", &value);
        } else if decl.length.as_ref().is_some_and(|length| !matches!(length, Length::Constant(_))) {
            return self
                .fail(name.span, format!("`{}` must have a constant length in a statement function", name.text));
        }
        Ok((self.add_temporary(&name.text, name.span, decl.clone()), self.convert(value, decl.ty)?))
    }
}
