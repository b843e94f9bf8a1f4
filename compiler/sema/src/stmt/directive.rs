//! The directives before a DO loop, which promise what the compiler cannot prove.

use crate::checker::{Checked, Checker, check_all, suggest};
use crate::typed::*;
use farro_source::{Diagnostic, Span};
use farro_syntax::ast::{self, ArgumentValue, Sentinel};
use itertools::Itertools;

const CLAUSES: [(&str, &str); 5] = [
    ("independent", "independent"),
    ("private", "private(variable, ...)"),
    ("no_overlap", "no_overlap(first, second, ...)"),
    ("range", "range(integer_array, least, most)"),
    ("pure", "pure(procedure, ...)"),
];

impl Checker<'_> {
    /// What the directives before the statement at `span` promise.
    pub(super) fn promises(&mut self, span: Span) -> Vec<Promise> {
        let mut promises = Vec::new();
        for directive in self.directives.iter().filter(|directive| directive.before == span) {
            let is_foreign = matches!(directive.sentinel, Sentinel::Dir | Sentinel::Gcc);
            promises.extend(
                (is_foreign && directive.text.trim().eq_ignore_ascii_case("ivdep")).then_some(Promise::Forward),
            );
            promises.extend(directive.clauses.iter().flat_map(|clause| self.clause(clause).unwrap_or_default()));
        }
        promises
    }

    fn clause(&mut self, clause: &ast::Expr) -> Checked<Vec<Promise>> {
        let (head, arguments) = match &clause.kind {
            ast::ExprKind::Apply(head, arguments) => (&**head, &arguments[..]),
            _ => (clause, &[][..]),
        };
        let name = if let ast::ExprKind::Name(name) = &head.kind { name.text.as_str() } else { "" };
        let Some((_, form)) = CLAUSES.iter().find(|(known, _)| *known == name) else {
            let error =
                Diagnostic::error(head.span, format!("expected {}", CLAUSES.iter().map(|(name, _)| name).join(", ")));
            return Err(self.report(suggest(error, name, CLAUSES.map(|(name, _)| name))));
        };
        let arguments = check_all(arguments, |argument| match (&argument.keyword, &argument.value) {
            (None, ArgumentValue::Expr(value)) => Ok(value),
            _ => self.fail(argument.span, format!("expected `{form}`")),
        })?;
        match (name, &arguments[..]) {
            ("independent", []) => Ok(vec![Promise::Independent]),
            ("private", [_, ..]) => {
                check_all(arguments, |variable| self.promised_variable(variable).map(Promise::Private))
            }
            ("no_overlap", [_, _, ..]) => {
                let variables = check_all(arguments, |variable| self.promised_variable(variable))?;
                Ok(variables.into_iter().tuple_combinations().map(|(a, b)| Promise::Apart(a, b)).collect())
            }
            ("range", [array, least, most]) => {
                let array = self.promised_variable(array)?;
                if !array.ty.is_integer() || array.rank() == 0 {
                    return self.expected("an array of INTEGER", &array);
                }
                Ok(vec![Promise::Range { array, least: self.constant_int(least)?, most: self.constant_int(most)? }])
            }
            ("pure", [_, ..]) => check_all(arguments, |procedure| match &procedure.kind {
                ast::ExprKind::Name(name) => self.procedure_named(name).map(Promise::Pure),
                _ => self.fail(procedure.span, "expected the name of a procedure"),
            }),
            _ => self.fail(clause.span, format!("expected `{form}`")),
        }
    }

    /// A whole variable or component that the program already knows.
    fn promised_variable(&mut self, variable: &ast::Expr) -> Checked<Expr> {
        if let ast::ExprKind::Name(name) = &variable.kind
            && self.lookup(name)?.is_none()
        {
            return Err(self.unknown_name(&name.text, name.span, format!("cannot find the variable `{}`", name.text)));
        }
        match self.reference(variable)? {
            whole @ Expr { kind: ExprKind::Variable(_) | ExprKind::Component(..), .. } if !whole.ty.is_procedure() => {
                Ok(whole)
            }
            other => self.fail(other.span, "expected a whole variable or component"),
        }
    }
}
