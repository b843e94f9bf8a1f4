//! Type-bound procedures: builds each type's dispatch table from its parent's.

use super::find_access;
use crate::checker::{Checked, Checker, check_all};
use crate::scope::generic_key;
use crate::typed::{Binding, ProcId, TypeId};
use farro_syntax::ast::{self, AttributeKind};

impl Checker<'_> {
    pub(super) fn bindings(&mut self, id: TypeId, definition: &ast::TypeDefinition) -> Checked<()> {
        if let Some(parent) = self.program[id].parent {
            self.program[id].bindings = self.program[parent].bindings.clone();
            self.program[id].generics = self.program[parent].generics.clone();
        }
        check_all(&definition.bindings, |binding| match binding {
            ast::Binding::Specific { name, interface, attributes, procedure } => {
                let procedure = match interface {
                    Some(interface) => self.interface_named(interface)?,
                    None => self.procedure_named(procedure.as_ref().unwrap_or(name))?,
                };
                let has = |kind| attributes.iter().any(|attribute| attribute.kind == kind);
                let binding = Binding {
                    name: name.text.clone(),
                    procedure,
                    is_deferred: has(AttributeKind::Deferred),
                    is_overridable: !has(AttributeKind::NonOverridable),
                    private_to: self.private_to(find_access(attributes), definition.private_bindings),
                    pass: self.passed_dummy(procedure, attributes)?,
                };
                self.add_binding(id, name, binding)
            }
            ast::Binding::Final(name) => {
                let procedure = self.procedure_named(name)?;
                self.program[id].finals.push(procedure);
                self.program[id].is_finalizable = true;
                Ok(())
            }
            ast::Binding::Generic(_) => Ok(()),
        })?;
        for binding in &definition.bindings {
            if let ast::Binding::Generic(generic) = binding {
                self.add_generic_binding(id, generic)?;
            }
        }
        let ty = &self.program[id];
        match ty.bindings.iter().find(|binding| binding.is_deferred && !ty.is_abstract) {
            Some(deferred) => self
                .fail(ty.span, format!("`{}` must be ABSTRACT or override the deferred `{}`", ty.name, deferred.name)),
            None => Ok(()),
        }
    }

    /// The slot of the binding that `name` means here. Another module's private binding is not seen.
    pub fn find_binding(&self, ty: TypeId, name: &str) -> Option<usize> {
        self.program[ty]
            .bindings
            .iter()
            .rposition(|binding| binding.name == name && self.can_access(&binding.private_to))
    }

    fn add_binding(&mut self, id: TypeId, name: &ast::Name, binding: Binding) -> Checked<()> {
        // As in gfortran, another module's private binding is overridden too.
        match self.program[id].bindings.iter().rposition(|inherited| inherited.name == name.text) {
            Some(slot) if !self.program[id].bindings[slot].is_overridable => {
                return self.fail(name.span, format!("`{}` is NON_OVERRIDABLE", name.text));
            }
            Some(slot) => self.program[id].bindings[slot] = binding,
            None => self.program[id].bindings.push(binding),
        }
        Ok(())
    }

    fn add_generic_binding(&mut self, id: TypeId, generic: &ast::Generic) -> Checked<()> {
        let slots = check_all(&generic.specifics, |name| {
            let slot = self.find_binding(id, &name.text);
            slot.ok_or_else(|| self.error(name.span, format!("the type has no binding `{}`", name.text)))
        })?;
        let key = generic_key(&generic.spec.kind);
        let generics = &mut self.program[id].generics;
        match generics.iter_mut().find(|(name, _)| *name == key) {
            Some((_, inherited)) => inherited.extend(slots),
            None => generics.push((key, slots)),
        }
        Ok(())
    }

    /// Which dummy receives the object, given a binding's or component's attributes.
    pub(super) fn passed_dummy(&self, procedure: ProcId, attributes: &[ast::Attribute]) -> Checked<Option<usize>> {
        for attribute in attributes {
            match &attribute.kind {
                AttributeKind::NoPass => return Ok(None),
                AttributeKind::Pass(Some(name)) => {
                    return match self.dummy_position(procedure, &name.text) {
                        None => self.fail(name.span, format!("the procedure has no dummy argument `{}`", name.text)),
                        position => Ok(position),
                    };
                }
                _ => {}
            }
        }
        Ok(Some(0))
    }
}
