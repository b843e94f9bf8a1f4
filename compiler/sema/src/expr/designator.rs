//! Names, subscripts, substrings and components.

use super::call::Callable;
use crate::checker::{Checked, Checker, check_all, suggest};
use crate::scope::Symbol;
use crate::typed::*;
use farro_source::{Diagnostic, Span};
use farro_syntax::ast::{self, ArgumentValue};

/// What stands before a parenthesized list.
pub(super) enum Applied {
    Data(Expr),
    Procedure(Callable),
}

fn has_range(arguments: &[ast::Argument]) -> bool {
    arguments.iter().any(|argument| matches!(argument.value, ArgumentValue::Range(_)))
}

impl Checker<'_> {
    pub(super) fn name(&mut self, name: &ast::Name) -> Checked<Expr> {
        let procedure = match self.lookup(name)? {
            Some(Symbol::Variable(id)) => return Ok(self.use_variable(id, name.span)),
            None => return self.variable_named(name).map(|id| self.use_variable(id, name.span)),
            Some(Symbol::Procedure(id)) => id,
            Some(Symbol::Intrinsic(intrinsic)) => self.intrinsic_wrapper(&intrinsic, name.span)?,
            Some(Symbol::Generic) => {
                return self.fail(name.span, format!("`{}` is generic, so it can only be called", name.text));
            }
            Some(Symbol::Arrangement(_)) => {
                return self.fail(name.span, format!("only HPF directives can name `{}`", name.text));
            }
            Some(_) => return self.fail(name.span, format!("`{}` is not a variable or a constant", name.text)),
        };
        self.note_procedure(procedure);
        self.escaping_procedures.insert(procedure);
        if !self.needs_constant {
            self.declare_procedure(procedure);
        }
        Ok(Expr::scalar(ExprKind::Procedure(procedure), Type::Procedure(procedure), name.span))
    }

    pub fn use_variable(&mut self, id: VarId, span: Span) -> Expr {
        let id = self.visible_copy(id, span);
        self.note_variable(id);
        self.program.variable_expr(id, span)
    }

    pub(super) fn apply(&mut self, base: &ast::Expr, arguments: &[ast::Argument], span: Span) -> Checked<Expr> {
        let applied = match &base.kind {
            ast::ExprKind::Name(name) => match self.lookup(name)? {
                Some(Symbol::Variable(id))
                    if self.program[id].decl.dims != Dimensions::Scalar || has_range(arguments) =>
                {
                    Applied::Data(self.use_variable(id, name.span))
                }
                Some(Symbol::StatementFunction(index)) => {
                    return self.statement_function_reference(index, arguments, span);
                }
                Some(Symbol::Arrangement(_)) => Applied::Data(self.name(name)?),
                None if has_range(arguments) => Applied::Data(self.name(name)?),
                _ => Applied::Procedure(Callable::Named(name.clone())),
            },
            ast::ExprKind::Component(object, name) => self.member(object, name, base.span)?,
            _ => Applied::Data(self.reference(base)?),
        };
        match applied {
            Applied::Procedure(callable) => self.function_reference(callable, arguments, span),
            Applied::Data(base) => self.select(base, arguments, span),
        }
    }

    /// `object%name` before a parenthesized list, or in a CALL.
    pub(super) fn member(&mut self, object: &ast::Expr, name: &ast::Name, span: Span) -> Checked<Applied> {
        let object = self.reference(object)?;
        let Some(ty) = object.ty.derived() else { return self.component_of(object, name, span).map(Applied::Data) };
        self.complete_type(ty)?;
        let is_generic = self.program[ty].generics.iter().any(|(generic, _)| *generic == name.text);
        if is_generic || self.find_binding(ty, &name.text).is_some() {
            return Ok(Applied::Procedure(Callable::Bound(self.settle(object), name.clone())));
        }
        let component = self.component_of(object.clone(), name, span)?;
        Ok(if component.ty.is_procedure() {
            Applied::Procedure(Callable::Component(object, component))
        } else {
            Applied::Data(component)
        })
    }

    fn select(&mut self, base: Expr, arguments: &[ast::Argument], span: Span) -> Checked<Expr> {
        let decl = self.program.declaration_of(&base).filter(|_| base.root_variable().is_some());
        let rank = decl.map_or(0, Declaration::rank);
        let ty = base.ty;
        if let (0, true, [ast::Argument { value: ArgumentValue::Range(range), .. }]) =
            (rank, ty.is_character(), arguments)
        {
            if let Some(stride) = &range.stride {
                return self.fail(stride.span, "a substring has no stride");
            }
            let start = range.lower.as_ref().map_or(Ok(Expr::integer(1, 4, span)), |start| self.scalar_index(start))?;
            let end = range.upper.as_ref().map(|end| self.scalar_index(end).map(Box::new)).transpose()?;
            self.check_substring_bounds(&base, &start, end.as_deref());
            return Ok(self.build(ExprKind::Substring { base: Box::new(base), start: Box::new(start), end }, ty, span));
        }
        if rank == 0 {
            return self.expected("an array of known rank or a string before these subscripts", &base);
        } else if arguments.len() != rank {
            let error = Diagnostic::error(
                span,
                format!("this array has rank {rank}, but the number of subscripts is {}", arguments.len()),
            );
            let declared = base.root_variable().map_or_else(Span::default, |id| self.program[id].span);
            return Err(self.report(error.with_label(declared, "declared here")));
        }
        let subscripts = check_all(arguments, |argument| self.subscript(argument))?;
        if self.is_whole_assumed_size(&base) && matches!(subscripts.last(), Some(Subscript::Range { upper: None, .. }))
        {
            return self.fail(span, "a section of an assumed-size array needs its last upper bound");
        }
        if base.base().is_some_and(|parent| parent.rank() > 0)
            && subscripts.iter().any(|it| !matches!(it, Subscript::Element(_)))
        {
            return self.fail(span, "only one part of a designator may be an array");
        }
        self.warn_of_bounds(&base, &subscripts);
        Ok(self.build(ExprKind::Index(Box::new(base), subscripts), ty, span))
    }

    fn warn_of_bounds(&self, base: &Expr, subscripts: &[Subscript]) {
        let Some(Declaration { dims: Dimensions::Explicit(bounds), .. }) = self.program.declaration_of(base) else {
            return;
        };
        for (bounds, subscript) in bounds.iter().zip(subscripts) {
            // Old code declares a dummy array as `x(1)` and means `x(*)`.
            if let Subscript::Element(index) = subscript
                && let (Some(at), Some(lower), Some(extent @ 2..)) =
                    (index.as_int(), bounds.lower.as_int(), bounds.constant_extent())
                && !(lower..=lower + (extent - 1)).contains(&at)
            {
                self.warn(
                    index.span,
                    format!("the subscript {at} is outside the bounds {lower}:{}", lower + (extent - 1)),
                );
            }
        }
    }

    /// An integer, or as an extension a real, which is truncated.
    fn index(&mut self, index: &ast::Expr) -> Checked<Expr> {
        let index = self.expr(index)?;
        match index.ty {
            Type::Integer(_) if index.rank() <= 1 => Ok(index),
            Type::Real(_) if index.rank() == 0 => Ok(self.cast(index, self.default_integer())),
            _ => self.expected("an INTEGER subscript", &index),
        }
    }

    fn scalar_index(&mut self, index: &ast::Expr) -> Checked<Expr> {
        let index = self.index(index)?;
        if index.rank() == 0 { Ok(index) } else { self.expected("a scalar INTEGER", &index) }
    }

    fn subscript(&mut self, argument: &ast::Argument) -> Checked<Subscript> {
        match (&argument.keyword, &argument.value) {
            (None, ArgumentValue::Expr(index)) => {
                let index = self.index(index)?;
                Ok(if index.rank() == 0 { Subscript::Element(index) } else { Subscript::Vector(index) })
            }
            (None, ArgumentValue::Range(range)) => {
                let mut part =
                    |it: &Option<ast::Expr>| it.as_ref().map(|it| self.scalar_index(it).map(Box::new)).transpose();
                let (lower, upper, stride) = (part(&range.lower)?, part(&range.upper)?, part(&range.stride)?);
                match &stride {
                    Some(stride) if stride.as_int() == Some(0) => self.fail(stride.span, "a stride cannot be zero"),
                    _ => Ok(Subscript::Range { lower, upper, stride }),
                }
            }
            _ => self.fail(argument.span, "expected a subscript"),
        }
    }

    pub(super) fn component_of(&mut self, base: Expr, name: &ast::Name, span: Span) -> Checked<Expr> {
        let Some(ty) = base.ty.derived() else { return self.inquiry_component(base, name, span) };
        self.complete_type(ty)?;
        let Some(path) = self.find_component(ty, &name.text) else {
            let ancestry = std::iter::successors(Some(&self.program[ty]), |it| it.parent.map(|id| &self.program[id]));
            let components = ancestry.flat_map(|it| &it.components).map(|component| component.name.as_str());
            let names = components.chain(self.program[ty].bindings.iter().map(|binding| binding.name.as_str()));
            let message = format!("the type `{}` has no component `{}`", self.program[ty].name, name.text);
            let error = Diagnostic::error(name.span, message).with_label(self.program[ty].span, "defined here");
            return Err(self.report(suggest(error, &name.text, names)));
        };
        path.into_iter().try_fold(base, |base, index| {
            let component = &self.program[base.ty.derived().unwrap_or(ty)].components[index];
            if !self.can_access(&component.private_to) {
                return self.fail(name.span, format!("the component `{}` is private", name.text));
            } else if base.rank() > 0 && component.decl.is_indirect() {
                return self.fail(name.span, "a pointer or allocatable component cannot be taken from a whole array");
            }
            Ok(self.build(ExprKind::Component(Box::new(base), index), component.decl.ty, span))
        })
    }

    /// `z%re`, `z%im`, `x%kind` and `s%len`.
    fn inquiry_component(&mut self, base: Expr, name: &ast::Name, span: Span) -> Checked<Expr> {
        match (name.text.as_str(), base.ty) {
            ("re" | "im", Type::Complex(kind)) => {
                let part = ExprKind::ComplexPart { base: Box::new(base), imaginary: name.text == "im" };
                Ok(self.build(part, Type::Real(kind), span))
            }
            ("len", Type::Character(_)) => {
                Ok(self.build(ExprKind::Intrinsic(Intrinsic::Len, vec![Some(base)]), self.default_integer(), span))
            }
            ("kind", ty) if let Some(kind) = ty.kind() => Ok(Expr::integer(kind.into(), self.integer_kind(), span)),
            _ => self.expected("a derived type before `%`", &base),
        }
    }

    /// Why `expr` cannot be given a value, if it cannot. `as_pointer` means that its association is to change.
    pub fn obstacle_to_defining(&self, expr: &Expr, as_pointer: bool) -> Option<Diagnostic> {
        let Some(id) = expr.root_variable() else {
            let is_variable = self.is_pointer(expr) && !as_pointer;
            let error = Diagnostic::error(expr.span, "expected a variable, which can be given a value");
            return (!is_variable).then(|| match &expr.kind {
                ExprKind::Call(call) => error.with_help(format!(
                    "`{}` is not declared as an array, so this is a call of a function",
                    self.program[call.interface].name
                )),
                _ => error,
            });
        };
        let variable = &self.program[id];
        let mut parts = std::iter::successors(Some(expr), |part| part.base()).skip(as_pointer.into());
        let problem = match variable.storage {
            Storage::Constant(_) => "it is a constant",
            _ if self.is_off_limits_to_pure(id) => "it outlives the call of this pure procedure",
            _ if parts.any(|part| self.is_pointer(part)) => return None,
            _ if variable.intent == Some(Intent::In) => "it is INTENT(IN)",
            _ if !self.can_access(&variable.protected_in) => "it is PROTECTED",
            _ => return None,
        };
        let error = Diagnostic::error(expr.span, format!("cannot change `{}`: {problem}", variable.name));
        Some(error.with_label(variable.span, "declared here"))
    }

    pub fn require_definable(&self, expr: &Expr, as_pointer: bool) -> Checked<()> {
        if expr.root_variable().is_some_and(|root| self.has_static_storage(root)) {
            self.flow.defines_static.set(true);
        }
        self.obstacle_to_defining(expr, as_pointer).map_or(Ok(()), |error| Err(self.report(error)))
    }
}
