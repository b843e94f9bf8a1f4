//! ALLOCATE and DEALLOCATE.

use crate::checker::{Checked, Checker, check_all};
use crate::typed::*;
use farro_source::Span;
use farro_syntax::ast;

#[derive(Default)]
struct AllocationOptions {
    stat: Option<Expr>,
    errmsg: Option<Expr>,
    source: Option<Expr>,
    is_mold: bool,
}

impl Checker<'_> {
    fn allocation_options(
        &mut self,
        options: &[(ast::Name, ast::Expr)],
        takes_source: bool,
    ) -> Checked<AllocationOptions> {
        let mut found = AllocationOptions::default();
        for (name, value) in options {
            let (slot, value) = match name.text.as_str() {
                "stat" => (&mut found.stat, self.scalar_variable(value, Type::is_integer, "INTEGER")?),
                "errmsg" => (&mut found.errmsg, self.scalar_variable(value, Type::is_character, "CHARACTER")?),
                "source" | "mold" if takes_source => (&mut found.source, self.expr(value)?),
                _ => return self.fail(name.span, format!("this statement has no option `{}`", name.text)),
            };
            if slot.replace(value).is_some() {
                return self.fail(name.span, "this option repeats an earlier one");
            }
            found.is_mold |= name.text == "mold";
        }
        Ok(found)
    }

    pub(super) fn scalar_variable(
        &mut self,
        variable: &ast::Expr,
        test: fn(Type) -> bool,
        wanted: &str,
    ) -> Checked<Expr> {
        let variable = self.variable_to_define(variable)?;
        if variable.rank() == 0 && test(variable.ty) {
            Ok(variable)
        } else {
            self.expected(format!("a scalar {wanted} variable"), &variable)
        }
    }

    fn require_allocatable(&self, object: &Expr) -> Checked<()> {
        if !self.is_allocatable(object) && !self.is_pointer(object) || object.ty.is_procedure() {
            let declared = object.root_variable().map_or_else(Span::default, |id| self.program[id].span);
            let error = farro_source::Diagnostic::error(object.span, "expected an ALLOCATABLE or a POINTER");
            return Err(self.report(error.with_label(declared, "declared here")));
        }
        self.require_definable(object, self.is_pointer(object))
    }

    pub(super) fn allocate(
        &mut self,
        spec: Option<&ast::TypeSpec>,
        objects: &[ast::Expr],
        options: &[(ast::Name, ast::Expr)],
    ) -> Checked<StmtKind> {
        let AllocationOptions { stat, errmsg, source, is_mold } = self.allocation_options(options, true)?;
        let type_spec = spec.map(|spec| self.type_spec(spec)).transpose()?;
        if let (Some(_), Some(source)) = (&type_spec, &source) {
            return self.fail(source.span, "ALLOCATE takes a type or a source, not both");
        }
        let dynamic_type = type_spec.as_ref().map(|spec| spec.ty).or(source.as_ref().map(|source| source.ty));
        let objects = check_all(objects, |object| {
            let (object, bounds) = self.object_with_bounds(object)?;
            self.require_allocatable(&object)?;
            let has_deferred_length =
                self.program.declaration_of(&object).is_some_and(|decl| decl.length == Some(Length::Deferred));
            let is_abstract =
                object.ty == Type::ClassAny || object.ty.derived().is_some_and(|id| self.program[id].is_abstract);
            let source_rank = source.as_ref().map_or(0, Expr::rank);
            let problem = match dynamic_type {
                Some(ty) if !self.is_type_compatible(object.ty, ty) => {
                    &format!("a {} cannot be allocated as {}", self.type_name(object.ty), self.type_name(ty))
                }
                None if has_deferred_length || is_abstract => "this needs a type or a SOURCE in ALLOCATE",
                _ if source_rank != 0 && source_rank != object.rank() => "this differs in rank from the source",
                _ if bounds.is_empty() && object.rank() != source_rank
                    || bounds.iter().any(|it| it.upper.is_none()) =>
                {
                    "an array needs its bounds in ALLOCATE"
                }
                _ => return Ok((object, bounds)),
            };
            self.fail(object.span, problem)
        })?;
        Ok(StmtKind::Allocate(Box::new(Allocate { objects, type_spec, source, is_mold, stat, errmsg })))
    }

    pub(super) fn deallocate(
        &mut self,
        objects: &[ast::Expr],
        options: &[(ast::Name, ast::Expr)],
    ) -> Checked<StmtKind> {
        let AllocationOptions { stat, errmsg, .. } = self.allocation_options(options, false)?;
        let objects = check_all(objects, |object| {
            let object = self.reference(object)?;
            self.require_allocatable(&object).map(|()| object)
        })?;
        Ok(StmtKind::Deallocate { objects, stat, errmsg })
    }
}
