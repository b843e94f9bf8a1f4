//! Specification parts: gathers what the statements say about each name, then resolves every name.

mod bindings;
mod derived;
mod entity;
mod procedure;
mod type_spec;
mod uses;

pub(crate) use derived::{PendingType, new_component};
pub(crate) use procedure::{PendingProcedure, is_separate};

use crate::checker::{Checked, Checker, check_all};
use crate::scope::{ScopeKind, Symbol, generic_key};
use crate::typed::{ProcId, ProcedureKind};
use farro_source::{Diagnostic, Span};
use farro_syntax::ast::{self, AttributeKind, DeclKind};

/// Everything that a scope's statements say about one name.
#[derive(Default)]
pub(crate) struct Draft<'a> {
    span: Span,
    role: Role<'a>,
    type_spec: Option<&'a ast::TypeSpec>,
    length: Option<&'a ast::Length>,
    shape: Option<&'a ast::Shape>,
    initializer: Option<&'a ast::Initializer>,
    /// From a PARAMETER statement or an enumerator.
    value: Option<&'a ast::Expr>,
    attributes: Vec<&'a ast::Attribute>,
    interface: Option<Interface<'a>>,
    is_cray_pointer: bool,
    /// The pointer of a Cray pointee.
    pointed_at_by: Option<&'a ast::Name>,
    in_common: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Role<'a> {
    #[default]
    Local,
    Dummy,
    Result,
    /// With the enumerator before it.
    Enumerator(Option<&'a ast::Name>),
}

#[derive(Clone, Copy)]
enum Interface<'a> {
    Implicit,
    Named(&'a ast::Name),
    Body(ProcId),
}

impl<'a> Draft<'a> {
    fn has(&self, kind: &AttributeKind) -> bool {
        self.attributes.iter().any(|attribute| attribute.kind == *kind)
    }

    fn bind(&self) -> Option<&'a ast::Bind> {
        find_bind(self.attributes.iter().copied())
    }

    /// What a type declaration or PROCEDURE statement says about one of its entities.
    fn absorb(&mut self, entity: &'a ast::Entity, attributes: &'a [ast::Attribute]) {
        let common_shape = attributes.iter().find_map(|attribute| match &attribute.kind {
            AttributeKind::Dimension(shape) => Some(shape),
            _ => None,
        });
        self.shape = entity.shape.as_ref().or(common_shape).or(self.shape);
        self.length = entity.length.as_ref().or(self.length);
        self.initializer = entity.initializer.as_ref().or(self.initializer);
        self.attributes.extend(attributes);
    }

    fn set_interface(&mut self, interface: &'a ast::ProcedureInterface) {
        self.interface = Some(Interface::Implicit);
        match interface {
            ast::ProcedureInterface::Implicit => {}
            ast::ProcedureInterface::Named(name) => self.interface = Some(Interface::Named(name)),
            ast::ProcedureInterface::Typed(spec) => self.type_spec = Some(spec),
        }
    }
}

fn find_bind<'a>(attributes: impl IntoIterator<Item = &'a ast::Attribute>) -> Option<&'a ast::Bind> {
    attributes.into_iter().find_map(|attribute| match &attribute.kind {
        AttributeKind::Bind(bind) => Some(bind),
        _ => None,
    })
}

fn find_access(attributes: &[ast::Attribute]) -> Option<ast::Access> {
    attributes.iter().find_map(|attribute| match attribute.kind {
        AttributeKind::Access(access) => Some(access),
        _ => None,
    })
}

/// What remains to be done once every name of a scope has been seen.
#[derive(Default)]
struct Deferred<'a> {
    interface_bodies: Vec<ProcId>,
    generics: Vec<(String, &'a [ast::Name])>,
}

impl<'a> Checker<'a> {
    /// Declares everything in the current scope and lays out its storage.
    pub fn specification_part(&mut self, decls: &'a [ast::Decl], contains: &'a [ast::Unit]) {
        let deferred = self.gather(decls, contains);
        self.resolve_all(decls, deferred);
    }

    fn gather(&mut self, decls: &'a [ast::Decl], contains: &'a [ast::Unit]) -> Deferred<'a> {
        self.use_modules(decls);
        let mut deferred = Deferred::default();
        for decl in decls {
            let _ = self.gather_decl(decl, &mut deferred);
        }
        let kind =
            if self.current().kind == ScopeKind::Module { ProcedureKind::Module } else { ProcedureKind::Internal };
        for unit in contains {
            let ids = self.announce_procedure(unit, kind);
            for &id in &ids {
                let name = ast::Name { text: self.program[id].name.clone(), span: self.program[id].span };
                if !is_separate(unit)
                    || self.declaring_scope(&name.text).is_none()
                        && !self.enclosing().any(|id| self.scopes[id].lacks_module)
                {
                    let _ = self.define_once(&name, Symbol::Procedure(id));
                }
            }
            self.current_mut().contained.push(ids);
        }
        deferred
    }

    fn resolve_all(&mut self, decls: &'a [ast::Decl], deferred: Deferred<'a>) {
        for (key, names) in deferred.generics {
            for id in names.iter().filter_map(|name| self.specific_named(name).ok()).collect::<Vec<_>>() {
                self.add_specific(&key, id);
            }
        }
        for index in 0..self.current().drafts.len() {
            let name = self.current().drafts.get_index(index).map(|(name, _)| *name);
            self.resolve_draft(self.scope, name.unwrap_or_default());
        }
        for id in self.current().types.clone() {
            let _ = self.complete_type(id);
        }
        for id in deferred.interface_bodies {
            self.declare_procedure(id);
        }
        for decl in decls {
            if let DeclKind::Namelist(groups) = &decl.kind {
                let _ = check_all(groups, |group| self.namelist(group));
            }
        }
        self.declare_arrangements(decls);
        for decl in decls {
            let _ = match &decl.kind {
                DeclKind::Data(sets) => check_all(sets, |set| self.data_set(&set.objects, &set.values)),
                DeclKind::Access { items, .. } => check_all(items, |item| self.require_declared(item)),
                _ => continue,
            };
        }
        self.lay_out_blocks(decls);
        self.map_variables(decls);
        for decl in decls {
            if let DeclKind::Threadprivate(items) = &decl.kind {
                let _ = self.make_threadprivate(items);
            }
        }
    }

    fn gather_decl(&mut self, decl: &'a ast::Decl, deferred: &mut Deferred<'a>) -> Checked<()> {
        match &decl.kind {
            DeclKind::Use(_)
            | DeclKind::Data(_)
            | DeclKind::Namelist(_)
            | DeclKind::Threadprivate(_)
            | DeclKind::Hpf(_) => {}
            DeclKind::Reduction(_) => return self.unsupported(decl.span, "DECLARE REDUCTION in a BLOCK"),
            DeclKind::Import(import) => {
                let imports = &mut self.current_mut().imports;
                match import {
                    ast::Import::All => *imports = None,
                    ast::Import::None => *imports = Some(Vec::new()),
                    ast::Import::Names(names) => {
                        imports.iter_mut().for_each(|list| list.extend(names.iter().map(|name| name.text.as_str())));
                    }
                }
            }
            DeclKind::ImplicitNone { types, externals } => {
                self.current_mut().implicit_none |= types;
                self.current_mut().requires_external |= externals;
            }
            DeclKind::Implicit(rules) => self.current_mut().implicit_rules.extend(rules),
            DeclKind::Variables { type_spec, attributes, entities } => {
                check_all(entities, |entity| {
                    self.gather_entity(entity, attributes)?;
                    self.set_type(&entity.name, type_spec)
                })?;
            }
            DeclKind::Attribute { attribute, entities, common_blocks } => {
                if attribute.kind == AttributeKind::Save && entities.is_empty() && common_blocks.is_empty() {
                    self.current_mut().saves_all = true;
                }
                check_all(entities, |entity| self.gather_attribute(entity, attribute))?;
            }
            DeclKind::Dimension(entities) => drop(check_all(entities, |entity| self.gather_entity(entity, &[]))?),
            DeclKind::Access { access, items } => {
                if self.current().kind != ScopeKind::Module {
                    return self.fail(decl.span, "PUBLIC and PRIVATE are allowed only in a module");
                }
                let scope = self.current_mut();
                if items.is_empty() {
                    scope.is_private_by_default = *access == ast::Access::Private;
                }
                scope.access.extend(items.iter().map(|item| (generic_key(&item.kind), *access)));
            }
            DeclKind::Parameter(definitions) => {
                check_all(definitions, |(name, value)| self.draft(name).map(|draft| draft.value = Some(value)))?;
            }
            DeclKind::Common(groups) => {
                check_all(groups.iter().flat_map(|group| &group.members), |member| {
                    self.gather_entity(member, &[])?;
                    if std::mem::replace(&mut self.draft(&member.name)?.in_common, true) {
                        return self.fail(member.name.span, format!("`{}` is already in COMMON", member.name.text));
                    }
                    Ok(())
                })?;
            }
            DeclKind::Equivalence(sets) => {
                check_all(sets.iter().flatten().filter_map(leading_name), |name| self.draft(name).map(drop))?;
            }
            DeclKind::CrayPointers(pairs) => {
                for (pointer, pointee) in pairs {
                    self.draft(pointer)?.is_cray_pointer = true;
                    self.gather_entity(pointee, &[])?;
                    self.draft(&pointee.name)?.pointed_at_by = Some(pointer);
                }
            }
            DeclKind::Procedures { interface, attributes, entities } => {
                for entity in entities {
                    self.gather_entity(entity, attributes)?;
                    self.draft(&entity.name)?.set_interface(interface);
                }
            }
            DeclKind::Generic(generic) => {
                let key = generic_key(&generic.spec.kind);
                self.set_access(&key, generic.access);
                self.declare_generic(&key, generic.spec.span);
                deferred.generics.push((key, &generic.specifics));
            }
            DeclKind::Type(definition) => self.announce_type(definition)?,
            DeclKind::Interface(interface) => self.gather_interface(interface, deferred)?,
            DeclKind::Enum(enumerators) => {
                let mut previous = None;
                for (name, value) in enumerators {
                    let draft = self.draft(name)?;
                    (draft.role, draft.value) = (Role::Enumerator(previous), value.as_ref());
                    previous = Some(name);
                }
            }
        }
        Ok(())
    }

    fn gather_interface(&mut self, interface: &'a ast::Interface, deferred: &mut Deferred<'a>) -> Checked<()> {
        let key = match &interface.kind {
            ast::InterfaceKind::Generic(spec) => Some((generic_key(&spec.kind), spec.span)),
            _ => None,
        };
        if let Some((key, span)) = &key {
            self.declare_generic(key, *span);
            deferred.generics.push((key.clone(), &interface.procedures));
        }
        for unit in &interface.bodies {
            let Some(name) = unit.kind.name() else { continue };
            let id = self.announce_interface_body(unit, interface.kind == ast::InterfaceKind::Abstract);
            deferred.interface_bodies.push(id);
            if self.draft(name)?.interface.replace(Interface::Body(id)).is_some() {
                return self.fail(name.span, format!("`{}` already has an interface", name.text));
            }
            if let Some((key, _)) = &key {
                deferred.generics.push((key.clone(), std::slice::from_ref(name)));
            }
        }
        Ok(())
    }

    fn declare_generic(&mut self, key: &str, span: Span) {
        let scope = self.current_mut();
        scope.generics.entry(key.into()).or_default();
        if scope.generic_statements.iter().all(|(known, _)| known != key) {
            scope.generic_statements.push((key.into(), span));
        }
    }

    pub fn add_specific(&mut self, key: &str, id: ProcId) {
        let specifics = self.current_mut().generics.entry(key.into()).or_default();
        if !specifics.contains(&id) {
            specifics.push(id);
        }
    }

    fn draft(&mut self, name: &'a ast::Name) -> Checked<&mut Draft<'a>> {
        if let Some(symbol) = self.current().symbols.get(&name.text) {
            return Err(self.redeclared(name, self.symbol_span(symbol)));
        }
        let slot = self.current_mut().drafts.entry(&name.text).or_default();
        Ok(slot.get_or_insert_with(|| Box::new(Draft { span: name.span, ..Draft::default() })))
    }

    pub fn define_once(&mut self, name: &ast::Name, symbol: Symbol) -> Checked<()> {
        let scope = self.current();
        let drafted = scope.drafts.get(name.text.as_str()).and_then(|draft| Some(draft.as_ref()?.span));
        if let Some(first) = scope.symbols.get(&name.text).map(|symbol| self.symbol_span(symbol)).or(drafted) {
            return Err(self.redeclared(name, first));
        }
        self.define(&name.text, symbol);
        Ok(())
    }

    fn symbol_span(&self, symbol: &Symbol) -> Span {
        match symbol {
            Symbol::Variable(id) | Symbol::Arrangement(id) => self.program[*id].span,
            Symbol::Procedure(id) => self.program[*id].span,
            Symbol::Type(id) => self.program[*id].span,
            _ => Span::default(),
        }
    }

    fn redeclared(&self, name: &ast::Name, first: Span) -> crate::checker::Reported {
        let place = if first.is_generated() { " in a used module" } else { "" };
        let error = Diagnostic::error(name.span, format!("`{}` is already declared{place}", name.text));
        self.report(error.with_label(first, "declared here"))
    }

    fn set_access(&mut self, name: &str, access: Option<ast::Access>) {
        self.current_mut().access.extend(access.map(|access| (name.to_owned(), access)));
    }

    fn set_type(&mut self, name: &'a ast::Name, spec: &'a ast::TypeSpec) -> Checked<()> {
        let draft = self.draft(name)?;
        if draft.type_spec.replace(spec).is_some() {
            let first = draft.span;
            return Err(self.redeclared(name, first));
        }
        draft.span = name.span;
        Ok(())
    }

    fn gather_entity(&mut self, entity: &'a ast::Entity, attributes: &'a [ast::Attribute]) -> Checked<()> {
        self.set_access(&entity.name.text, find_access(attributes));
        let draft = self.draft(&entity.name)?;
        if let (Some(first), Some(second)) = (draft.shape, &entity.shape) {
            let error = Diagnostic::error(second.span, format!("`{}` already has dimensions", entity.name.text));
            return Err(self.report(error.with_label(first.span, "given here")));
        }
        draft.absorb(entity, attributes);
        Ok(())
    }

    fn gather_attribute(&mut self, entity: &'a ast::Entity, attribute: &'a ast::Attribute) -> Checked<()> {
        // These two may be given to a variable of a host or module, without declaring a new one.
        if matches!(attribute.kind, AttributeKind::Volatile | AttributeKind::Asynchronous)
            && !self.current().drafts.contains_key(entity.name.text.as_str())
            && let Some(Symbol::Variable(id)) = self.lookup(&entity.name)?
        {
            self.program[id].is_volatile = true;
            return Ok(());
        }
        self.gather_entity(entity, std::slice::from_ref(attribute))
    }

    fn namelist(&mut self, group: &ast::NamelistGroup) -> Checked<()> {
        let added = check_all(&group.members, |name| Ok((name.text.clone(), self.variable_named(name)?)))?;
        match self.current_mut().symbols.get_mut(&group.name.text) {
            Some(Symbol::Namelist(_, members)) => members.extend(added),
            _ => self.define_once(&group.name, Symbol::Namelist(group.name.text.clone(), added))?,
        }
        Ok(())
    }

    /// A name in an access statement is a variable if it is nothing else.
    fn require_declared(&mut self, item: &ast::GenericSpec) -> Checked<()> {
        if let ast::GenericKind::Name(text) = &item.kind
            && !self.current().declares(text)
        {
            self.variable_named(&ast::Name { text: text.clone(), span: item.span })?;
        }
        Ok(())
    }
}

/// The name that a designator starts with.
pub(crate) fn leading_name(expr: &ast::Expr) -> Option<&ast::Name> {
    match &expr.kind {
        ast::ExprKind::Name(name) => Some(name),
        ast::ExprKind::Apply(base, _) | ast::ExprKind::Component(base, _) => leading_name(base),
        _ => None,
    }
}
