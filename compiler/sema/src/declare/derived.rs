//! Derived type definitions: components, their layout and default initialization.

use super::{Draft, find_access, find_bind};
use crate::checker::{Checked, Checker, Reported, check_all};
use crate::scope::{ScopeId, ScopeKind, Symbol};
use crate::typed::{Component, Declaration, DerivedType, Image, Length, Type, TypeId};
use farro_source::Diagnostic;
use farro_syntax::ast::{self, AttributeKind, DeclKind};

/// A type that is not, or not yet, fit for use.
#[derive(Clone, Copy)]
pub(crate) enum PendingType<'a> {
    Waiting(ScopeId, &'a ast::TypeDefinition),
    UnderWay,
    Broken,
}

impl<'a> Checker<'a> {
    pub(super) fn announce_type(&mut self, definition: &'a ast::TypeDefinition) -> Checked<()> {
        let ast::Name { text: name, span } = &definition.name;
        let scope = self.current();
        let in_module = scope.kind == ScopeKind::Module;
        let link_name = if in_module {
            format!("__{}_MOD_{name}", scope.name)
        } else {
            let path: Vec<&str> = self.enclosing().map(|id| self.scopes[id].name.as_str()).collect();
            format!("__{name}.{}{}", path.join("."), self.program.types.len())
        };
        let id = self.program.types.push(DerivedType {
            name: name.clone(),
            link_name,
            module: self.module_name().filter(|_| in_module).map(str::to_owned),
            span: *span,
            is_abstract: definition.attributes.iter().any(|attribute| attribute.kind == AttributeKind::Abstract),
            is_sequence: definition.sequence,
            is_bind_c: find_bind(&definition.attributes).is_some(),
            ..DerivedType::default()
        });
        self.program.defined_types.push(id);
        self.pending_types.insert(id, PendingType::Waiting(self.scope, definition));
        self.set_access(name, find_access(&definition.attributes));
        self.current_mut().types.push(id);
        self.define_once(&definition.name, Symbol::Type(id))
    }

    /// Resolves a type's components and bindings, unless that has been done.
    pub fn complete_type(&mut self, id: TypeId) -> Checked<()> {
        match self.pending_types.get(&id).copied() {
            None => Ok(()),
            Some(PendingType::Broken) => Err(Reported),
            Some(PendingType::UnderWay) => {
                let ty = &self.program[id];
                let error = Diagnostic::error(ty.span, format!("the type `{}` contains itself", ty.name));
                Err(self.report(error.with_help("make the component a POINTER or ALLOCATABLE")))
            }
            Some(PendingType::Waiting(scope, definition)) => self.within(scope, |this| {
                this.pending_types.insert(id, PendingType::UnderWay);
                let outcome = this.components(id, definition).and_then(|()| {
                    this.pending_types.remove(&id);
                    this.bindings(id, definition)
                });
                if outcome.is_err() {
                    this.pending_types.insert(id, PendingType::Broken);
                }
                outcome
            }),
        }
    }

    fn components(&mut self, id: TypeId, definition: &'a ast::TypeDefinition) -> Checked<()> {
        for attribute in &definition.attributes {
            let AttributeKind::Extends(name) = &attribute.kind else { continue };
            let parent = self.type_named(name)?;
            self.complete_type(parent)?;
            if self.program[parent].is_sequence || self.program[parent].is_bind_c {
                return self.fail(name.span, "a SEQUENCE or BIND(C) type cannot be extended");
            }
            let component = new_component(name, Declaration::scalar(Type::Derived(parent)));
            self.program[id].parent = Some(parent);
            self.program[id].components.push(component);
        }
        check_all(&definition.components, |decl| {
            let mut model = Draft::default();
            let (attributes, entities) = match &decl.kind {
                DeclKind::Variables { type_spec, attributes, entities } => {
                    model.type_spec = Some(type_spec);
                    (attributes, entities)
                }
                DeclKind::Procedures { interface, attributes, entities } => {
                    model.set_interface(interface);
                    (attributes, entities)
                }
                _ => return self.fail(decl.span, "this statement cannot stand in a type definition"),
            };
            check_all(entities, |entity| {
                let Draft { type_spec, interface, .. } = model;
                let mut draft = Draft { span: entity.name.span, type_spec, interface, ..Draft::default() };
                draft.absorb(entity, attributes);
                let mut component = self.component(id, &entity.name, &draft, attributes)?;
                component.private_to = self.private_to(find_access(attributes), definition.private_components);
                self.program[id].components.push(component);
                Ok(())
            })
        })?;
        self.lay_out_type(id);
        Ok(())
    }

    pub(super) fn private_to(&self, access: Option<ast::Access>, private_by_default: bool) -> Option<String> {
        let is_private = access.map_or(private_by_default, |access| access == ast::Access::Private);
        self.module_name().filter(|_| is_private).map(str::to_owned)
    }

    fn component(
        &mut self,
        owner: TypeId,
        name: &ast::Name,
        draft: &Draft<'a>,
        attributes: &[ast::Attribute],
    ) -> Checked<Component> {
        let text = &name.text;
        let decl = match draft.interface {
            Some(_) => self.procedure_declaration(text, draft)?,
            None => self.declaration(text, draft)?,
        };
        let has_variable_length = matches!(decl.length, Some(Length::Computed(_) | Length::Assumed));
        if self.find_component(owner, text).is_some() {
            return self.fail(name.span, format!("the type already has a component `{text}`"));
        } else if self.program.storage_size(&decl).is_none() || has_variable_length {
            return self.fail(name.span, format!("the bounds and length of the component `{text}` must be constant"));
        } else if decl.ty.kind().is_none() && !matches!(decl.ty, Type::Derived(_)) && !decl.is_indirect() {
            return self.fail(name.span, format!("the component `{text}` must be a POINTER or ALLOCATABLE"));
        }
        let default = draft.initializer.map(|initializer| self.initial_value(initializer, &decl)).transpose()?;
        let pass = match decl.ty {
            Type::Procedure(interface) => self.passed_dummy(interface, attributes)?,
            _ => None,
        };
        Ok(Component { default, pass, ..new_component(name, decl) })
    }

    /// The indices that lead to a component, through the parent components that hold it.
    pub fn find_component(&self, ty: TypeId, name: &str) -> Option<Vec<usize>> {
        let definition = &self.program[ty];
        if let Some(index) = definition.components.iter().position(|component| component.name == name) {
            return Some(vec![index]);
        }
        let mut path = self.find_component(definition.parent?, name)?;
        path.insert(0, 0);
        Some(path)
    }

    pub fn lay_out_type(&mut self, id: TypeId) {
        let mut components = std::mem::take(&mut self.program[id].components);
        let program = &self.program;
        let (mut size, mut align) = (0u64, 1);
        let mut image = Image::default();
        let (mut has_default, mut has_allocatable, mut is_finalizable) = (false, false, false);
        for component in &mut components {
            let decl = &component.decl;
            align = align.max(program.storage_align(decl));
            component.offset = size.next_multiple_of(program.storage_align(decl));
            size = component.offset.saturating_add(program.storage_size(decl).unwrap_or(0));
            has_allocatable |= decl.is_allocatable;
            if let (Type::Derived(inner), false) = (decl.ty, decl.is_indirect()) {
                has_allocatable |= program[inner].has_allocatable;
                is_finalizable |= program[inner].is_finalizable;
            }
            if let Some(value) = &component.default {
                program.write_object(&mut image, component.offset, value, decl);
                has_default = true;
            } else if let Some(inner) = program.default_image(decl) {
                image.append(inner, component.offset);
                has_default = true;
            }
        }
        for component in components.iter_mut().filter(|component| component.decl.length == Some(Length::Deferred)) {
            component.length_offset = Some(size.next_multiple_of(8));
            component.default.iter().for_each(|value| image.write_length(component.length_offset, value));
            size = size.next_multiple_of(8) + 8;
        }
        let ty = &mut self.program[id];
        (ty.components, ty.size, ty.align) = (components, size.next_multiple_of(align), align);
        (ty.has_allocatable, ty.is_finalizable) = (has_allocatable, is_finalizable);
        ty.default_image = (has_default || has_allocatable).then_some(image);
    }
}

pub(crate) fn new_component(name: &ast::Name, decl: Declaration) -> Component {
    Component {
        name: name.text.clone(),
        span: name.span,
        decl,
        offset: 0,
        length_offset: None,
        default: None,
        private_to: None,
        pass: None,
    }
}
