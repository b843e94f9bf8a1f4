//! Turns a draft into a variable, a named constant or a procedure.

use super::{Draft, Interface, Role};
use crate::checker::{Checked, Checker};
use crate::scope::{ScopeId, ScopeKind, Symbol};
use crate::typed::*;
use farro_source::Diagnostic;
use farro_syntax::ast::{self, AttributeKind as Attribute};

/// gfortran keeps a local variable of more bytes than this in static memory.
const LARGEST_STACK_VARIABLE: u64 = 65536;

impl<'a> Checker<'a> {
    /// Resolves the declaration of `name` in `scope`, unless that has been done or is under way.
    pub fn resolve_draft(&mut self, scope: ScopeId, name: &str) {
        let Some(draft) = self.scopes[scope].drafts.get_mut(name).and_then(Option::take) else { return };
        let needed_constant = std::mem::take(&mut self.needs_constant);
        // A call inside an OpenMP construct may be the first to need the callee's declarations, which lie outside it.
        let is_outside = self.scopes[scope].kind != ScopeKind::Block;
        let environments = is_outside.then(|| std::mem::take(&mut self.flow.environments));
        self.within(scope, |this| {
            if this.resolve_entity(name, &draft).is_err() {
                this.define(name, Symbol::Broken);
            }
        });
        self.needs_constant = needed_constant;
        self.flow.environments.extend(environments.into_iter().flatten());
    }

    fn resolve_entity(&mut self, name: &str, draft: &Draft<'a>) -> Checked<()> {
        if draft.has(&Attribute::Intrinsic) {
            if !crate::intrinsics::exists(name) {
                return self.fail(draft.span, format!("there is no intrinsic procedure `{name}`"));
            }
            self.define(name, Symbol::Intrinsic(name.into()));
            return Ok(());
        }
        let is_procedure = draft.interface.is_some() || draft.has(&Attribute::External);
        let is_data = draft.role != Role::Local || draft.has(&Attribute::Pointer) || draft.pointed_at_by.is_some();
        if is_procedure && !is_data {
            let id = self.declared_procedure(name, draft)?;
            self.define(name, Symbol::Procedure(id));
            return Ok(());
        }
        let decl = if is_procedure { self.procedure_declaration(name, draft)? } else { self.declaration(name, draft)? };
        let is_constant =
            draft.value.is_some() || draft.has(&Attribute::Parameter) || matches!(draft.role, Role::Enumerator(_));
        self.check_attributes(name, draft, &decl, is_constant)?;

        let storage = match (draft.role, draft.pointed_at_by) {
            (Role::Dummy, _) => Storage::Dummy,
            (Role::Result, _) => Storage::Result,
            (_, Some(pointer)) => Storage::Pointee(self.variable_named(pointer)?),
            _ => Storage::Local,
        };
        let id = self.add_variable(name, draft.span, decl, storage);
        self.apply_attributes(id, draft);
        // The initializer may inquire about the variable itself.
        self.define(name, Symbol::Variable(id));
        if is_constant {
            return self.named_constant(id, draft);
        }
        self.current_mut().variables.push(id);
        if matches!(self.program[id].storage, Storage::Local) && !draft.in_common && !draft.has(&Attribute::Automatic) {
            let label = draft.bind().map(|bind| self.binding_label(bind, name)).transpose()?.flatten();
            self.choose_storage(id, draft.has(&Attribute::Save), label)?;
        }
        match draft.initializer {
            Some(ast::Initializer::Data(values)) => self.initialize_from_list(id, values),
            Some(initializer) => {
                let value = self.initial_value(initializer, &self.program[id].decl.clone())?;
                self.initialize(id, &value)
            }
            None => Ok(()),
        }
    }

    /// The type, length, bounds and indirection of a data object or component.
    pub(super) fn declaration(&mut self, name: &str, draft: &Draft<'a>) -> Checked<Declaration> {
        let (is_pointer, is_allocatable) = (draft.has(&Attribute::Pointer), draft.has(&Attribute::Allocatable));
        let is_indirect = is_pointer || is_allocatable;
        let scalar = match draft.type_spec {
            Some(spec) if is_indirect => self.possibly_incomplete_type(spec, draft.length)?,
            Some(spec) => self.declared_type(spec, draft.length)?,
            None if matches!(draft.role, Role::Enumerator(_)) => Declaration::scalar(Type::Integer(4)),
            None if draft.is_cray_pointer => Declaration::scalar(Type::Integer(8)),
            None => self.implicit_declaration(name, draft.span)?,
        };
        let dims = draft.shape.map_or(Ok(Dimensions::Scalar), |shape| self.dimensions(shape, is_indirect))?;
        Ok(Declaration { dims, is_pointer, is_allocatable, is_contiguous: draft.has(&Attribute::Contiguous), ..scalar })
    }

    /// The declaration of a dummy procedure or a procedure pointer.
    pub(super) fn procedure_declaration(&mut self, name: &str, draft: &Draft<'a>) -> Checked<Declaration> {
        let interface = match draft.interface {
            Some(Interface::Body(id)) => {
                self.program[id].kind = ProcedureKind::Interface;
                id
            }
            Some(Interface::Named(model)) => self.interface_named(model)?,
            _ => self.implicit_interface(name, draft, ProcedureKind::Interface)?,
        };
        Ok(Declaration {
            is_pointer: draft.has(&Attribute::Pointer),
            ..Declaration::scalar(Type::Procedure(interface))
        })
    }

    fn declared_procedure(&mut self, name: &str, draft: &Draft<'a>) -> Checked<ProcId> {
        match draft.interface {
            Some(Interface::Body(id)) => Ok(id),
            Some(Interface::Named(model)) => {
                let model = self.interface_named(model)?;
                self.declare_procedure(model);
                let id = self.add_procedure(name, draft.span, ProcedureKind::External);
                let Procedure { name, link_name, span, kind, .. } = self.program[id].clone();
                self.program[id] = Procedure { name, link_name, span, kind, ..self.program[model].clone() };
                if let Some(bind) = draft.bind() {
                    self.bind_procedure(id, bind)?;
                } else if self.program[id].is_bind_c {
                    self.program[id].link_name = self.program[id].name.clone();
                }
                Ok(id)
            }
            _ => self.implicit_interface(name, draft, ProcedureKind::External),
        }
    }

    /// A procedure about which at most the result's type is known.
    fn implicit_interface(&mut self, name: &str, draft: &Draft<'a>, kind: ProcedureKind) -> Checked<ProcId> {
        let id = self.add_procedure(name, draft.span, kind);
        if let Some(spec) = draft.type_spec {
            let result = self.possibly_incomplete_type(spec, draft.length)?;
            self.set_result(id, result);
        }
        Ok(id)
    }

    fn check_attributes(&self, name: &str, draft: &Draft, decl: &Declaration, is_constant: bool) -> Checked<()> {
        let is_dummy = draft.role == Role::Dummy;
        let is_local = draft.role == Role::Local && !is_constant;
        for attribute in &draft.attributes {
            let problem = match attribute.kind {
                Attribute::Intent(_) | Attribute::Optional | Attribute::Value if !is_dummy => "is not a dummy argument",
                Attribute::Save if !is_local => "is not a local variable",
                Attribute::Allocatable | Attribute::Target if decl.is_pointer => "is a pointer",
                Attribute::Allocatable | Attribute::Pointer | Attribute::Target if is_constant => "is a constant",
                _ => continue,
            };
            let error = Diagnostic::error(draft.span, format!("`{name}` {problem}, so it cannot have this attribute"));
            return Err(self.report(error.with_label(attribute.span, "the attribute")));
        }
        let inner_star = matches!(&decl.dims, Dimensions::Explicit(bounds)
            if bounds.iter().rev().skip(1).any(|bounds| bounds.upper.is_none()));
        let problem = match (&decl.dims, &decl.length) {
            _ if is_constant && (is_dummy || draft.role == Role::Result) => "cannot be a constant",
            _ if is_constant => return Ok(()),
            _ if inner_star => "may have `*` only as its last upper bound",
            _ if draft.initializer.is_some() && !is_local => "is not a local variable, so it cannot be initialized",
            _ if draft.in_common && (!is_local || decl.is_allocatable) => "cannot be in COMMON",
            (Dimensions::AssumedShape(_), _) if !is_dummy => {
                "has `:` bounds, so it must be ALLOCATABLE, POINTER or a dummy"
            }
            (Dimensions::AssumedRank, _) if !is_dummy => "has assumed rank, so it must be a dummy argument",
            _ if decl.is_assumed_size() && !is_dummy && draft.pointed_at_by.is_none() => {
                "has assumed size, so it must be a dummy argument"
            }
            (_, Some(Length::Assumed)) if is_local && draft.pointed_at_by.is_none() => {
                "has length `*`, so it must be a dummy argument or a constant"
            }
            (_, Some(Length::Deferred)) if !decl.is_indirect() => {
                "has length `:`, so it must be ALLOCATABLE or POINTER"
            }
            _ if decl.ty.is_polymorphic() && !is_dummy && !decl.is_indirect() => {
                "is polymorphic, so it must be ALLOCATABLE, POINTER or a dummy"
            }
            _ if matches!(decl.ty, Type::Derived(id) if self.program[id].is_abstract) => {
                "has an ABSTRACT type, so it must be declared with CLASS"
            }
            (Dimensions::Scalar | Dimensions::Explicit(_), _) if decl.is_contiguous => {
                "can be CONTIGUOUS only as an array pointer or with assumed shape"
            }
            _ if draft.pointed_at_by.is_some() => return Ok(()),
            _ => return self.check_bounds_are_available(name, decl),
        };
        self.fail(draft.span, format!("`{name}` {problem}"))
    }

    /// A bound or length is evaluated on entry, before any local variable has a value.
    fn check_bounds_are_available(&self, name: &str, decl: &Declaration) -> Checked<()> {
        let mut result = Ok(());
        decl.clone().for_each_expr_mut(&mut |expr| {
            if let ExprKind::Variable(id) = expr.kind
                && matches!(self.program[id].storage, Storage::Local)
                && self.current().variables.contains(&id)
                && !self.current().common_members.contains(&id)
            {
                let local = &self.program[id].name;
                result =
                    self.fail(expr.span, format!("the size of `{name}` cannot depend on the local variable `{local}`"));
            }
        });
        result
    }

    fn apply_attributes(&mut self, id: VarId, draft: &Draft) {
        let module = self.module_name().map(str::to_owned);
        if draft.in_common {
            self.current_mut().common_members.insert(id);
        }
        let variable = &mut self.program[id];
        for attribute in &draft.attributes {
            match attribute.kind {
                Attribute::Intent(ast::Intent::In) => variable.intent = Some(Intent::In),
                Attribute::Intent(ast::Intent::Out) => variable.intent = Some(Intent::Out),
                Attribute::Intent(ast::Intent::InOut) => variable.intent = Some(Intent::InOut),
                Attribute::Optional => variable.is_optional = true,
                Attribute::Value => variable.is_value = true,
                Attribute::Target => variable.is_target = true,
                Attribute::Volatile | Attribute::Asynchronous => variable.is_volatile = true,
                Attribute::Protected => variable.protected_in = module.clone(),
                _ => {}
            }
        }
    }

    fn named_constant(&mut self, id: VarId, draft: &Draft<'a>) -> Checked<()> {
        let value = match (draft.value, draft.initializer, draft.role) {
            (Some(value), ..) | (_, Some(ast::Initializer::Value(value)), _) => self.constant_operand(value)?,
            (_, _, Role::Enumerator(None)) => Expr::integer(0, 4, draft.span),
            (_, _, Role::Enumerator(Some(previous))) => {
                let previous = ast::Expr { kind: ast::ExprKind::Name(previous.clone()), span: draft.span };
                Expr::integer(self.constant_int(&previous)? + 1, 4, draft.span)
            }
            _ => return self.fail(draft.span, format!("the constant `{}` needs a value", self.program[id].name)),
        };
        let mut decl = self.program[id].decl.clone();
        if decl.length == Some(Length::Assumed) {
            let hollerith = self.default_typed(value.clone())?;
            let word = if value.ty == Type::Typeless { self.integer_kind().into() } else { 1 };
            decl.length = Some(Length::Constant((hollerith.length.unwrap_or(0) as u64).next_multiple_of(word) as i64));
        }
        if let Dimensions::Explicit(bounds) = &mut decl.dims {
            for (bounds, extent) in bounds.iter_mut().zip(&value.shape).filter(|(bounds, _)| bounds.upper.is_none()) {
                let upper = bounds.lower.as_int().zip(*extent).map(|(lower, extent)| lower + extent - 1);
                bounds.upper = upper.map(|upper| Expr::integer(upper, 8, draft.span));
            }
        }
        let value = self.constant_for(value, &decl)?;
        self.program[id].decl = decl;
        self.program[id].storage = Storage::Constant(value);
        self.current_mut().constants.push(id);
        Ok(())
    }

    /// Gives a local or module variable static storage where the language or gfortran's habits call for it.
    pub fn choose_storage(&mut self, id: VarId, is_saved: bool, binding_label: Option<String>) -> Checked<()> {
        let unit = &self.scopes[self.unit_scope()];
        let variable = &self.program[id];
        let decl = &variable.decl;
        let size = self.program.storage_size(decl).filter(|_| !matches!(decl.length, Some(Length::Computed(_))));
        let is_reentrant = unit.procedure.is_some_and(|id| self.program[id].is_recursive || self.program[id].is_pure);
        let is_large =
            size.is_some_and(|size| size > self.options.largest_stack_variable.unwrap_or(LARGEST_STACK_VARIABLE));
        // The one way for a variable of the main program to have a size that is not constant.
        let mut counts_processors = false;
        decl.clone().for_each_expr_mut(&mut |bound| {
            counts_processors |=
                bound.contains(&|part| matches!(part.kind, ExprKind::Intrinsic(Intrinsic::NumberOfProcessors, _)));
        });
        let is_saved = is_saved
            || size.is_some() && self.current().saves_all
            || match self.current().kind {
                ScopeKind::Module | ScopeKind::BlockData => true,
                // A target may be that of a pointer's initializer.
                ScopeKind::Main => {
                    is_large || variable.is_target && !decl.is_indirect() || size.is_none() && !counts_processors
                }
                ScopeKind::Procedure | ScopeKind::Block => self.options.no_automatic && !is_reentrant && size.is_some(),
                _ => false,
            };
        let starts_afresh = decl
            .ty
            .derived()
            .map(|id| &self.program[id])
            .is_some_and(|ty| ty.default_image.is_some() || ty.is_finalizable);
        let is_static_by_habit =
            self.current().kind == ScopeKind::Procedure && is_large && !is_reentrant && !self.options.recursive;
        if is_saved || is_static_by_habit && !starts_afresh {
            self.make_static(id, binding_label)?;
            self.program[id].is_saved = is_saved;
        }
        Ok(())
    }

    /// A procedure that calls itself is recursive, whether or not it says so.
    pub fn make_reentrant(&mut self, procedure: ProcId) {
        if std::mem::replace(&mut self.program[procedure].is_recursive, true) {
            return;
        }
        for &id in &self.scopes[self.unit_scope()].variables {
            let variable = &mut self.program.variables[id];
            if matches!(variable.storage, Storage::Static { .. }) && !variable.is_saved {
                variable.storage = Storage::Local;
            }
        }
    }

    /// Gives a local variable static storage, with its default initialization.
    pub fn make_static(&mut self, id: VarId, binding_label: Option<String>) -> Checked<()> {
        self.program[id].is_saved = true;
        let variable = &self.program[id];
        let Variable { name, span, decl, .. } = variable;
        match variable.storage {
            Storage::Local => {}
            Storage::Static { linkage, .. } if linkage != Linkage::Imported => return Ok(()),
            _ => return self.fail(*span, format!("`{name}` is not a local variable, so it cannot be initialized")),
        }
        if self.program.storage_size(decl).is_none() || matches!(decl.length, Some(Length::Computed(_))) {
            return self.fail(*span, format!("`{name}` lives as long as the program, so its size must be constant"));
        }
        let unit = &self.scopes[self.unit_scope()];
        let (symbol, linkage) = match binding_label {
            Some(label) => (label, Linkage::Common),
            None if unit.kind == ScopeKind::Module => (format!("__{}_MOD_{name}", unit.name), Linkage::Exported),
            None => (format!("{}.{name}.{}", unit.name, id.as_u32()), Linkage::Private),
        };
        let image = self.program.default_image(decl).filter(|image| !image.is_zero());
        self.program[id].storage = Storage::Static { symbol, linkage, image };
        Ok(())
    }

    /// The symbol that BIND(C) asks for. An empty NAME asks for none.
    pub fn binding_label(&mut self, bind: &ast::Bind, name: &str) -> Checked<Option<String>> {
        let Some(label) = &bind.name else { return Ok(Some(name.into())) };
        let label = self.constant_expr(label)?;
        let Some(Constant::Character(bytes)) = label.as_constant() else { return self.expected("a string", &label) };
        Ok(Some(String::from_utf8_lossy(bytes).trim().to_owned()).filter(|label| !label.is_empty()))
    }

    pub fn set_result(&mut self, procedure: ProcId, decl: Declaration) -> VarId {
        let (name, span) = (self.program[procedure].name.clone(), self.program[procedure].span);
        let result = self.add_variable(&name, span, decl, Storage::Result);
        self.program[procedure].result = Some(result);
        result
    }
}
