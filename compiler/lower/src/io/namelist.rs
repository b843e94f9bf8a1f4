//! Offers each member of a namelist group to the runtime, with its shape and components.

use super::{category, defined, word};
use crate::Lowerer;
use crate::section::Section;
use crate::value::{Element, Place};
use farro_abi::io as abi;
use farro_ir::Cond;
use farro_ir::high::{Expr, Ref};
use farro_sema::typed::{Call, IoKind, Type, TypeId, VarId};

pub fn transfer(l: &mut Lowerer, handle: &Expr, members: &[(String, VarId)], procedures: &[Call], kind: IoKind) {
    let offer_all = |l: &mut Lowerer| {
        for (name, variable) in members {
            let object = l.section(&l.program.variable_expr(*variable, l.frame.span));
            let mut description = Description { handle, procedures, defined: Vec::new() };
            description.field(l, name, &object, 0, 0);
            description.offer(l, &object);
        }
    };
    if kind == IoKind::Write {
        return offer_all(l);
    }
    l.repeat(|l, done| {
        l.scoped(offer_all);
        let again = l.ask(abi::io_namelist_again::ENTRY, vec![handle.clone()]);
        l.jump_if(again.compare(Cond::Eq, word(0)), done);
    });
}

struct Description<'a> {
    handle: &'a Expr,
    procedures: &'a [Call],
    /// The fields that have a procedure, which the runtime numbers from 1.
    defined: Vec<(&'a Call, Element)>,
}

impl Description<'_> {
    fn field(&mut self, l: &mut Lowerer, name: &str, field: &Section, depth: i32, offset: u64) {
        let (ty, handle) = (field.element().ty, self.handle);
        let (name, bytes) = (l.c_string(name), l.element_bytes(field.element()));
        let args = vec![handle.clone(), name, word(depth), category(ty), bytes, (offset as i64).into()];
        l.run(abi::io_namelist_field::ENTRY, args);
        for (axis, (lower, extent)) in field.bounds().into_iter().enumerate() {
            l.run(abi::io_namelist_dimension::ENTRY, vec![handle.clone(), lower, extent, field.stride(axis)]);
        }
        if let Some(call) = self.procedures.iter().find(|call| call.arguments[0].expr().is_some_and(|it| it.ty == ty)) {
            self.defined.push((call, field.element().clone()));
            l.run(abi::io_namelist_procedure::ENTRY, vec![handle.clone(), word(self.defined.len() as i32)]);
        } else if let Type::Derived(id) = ty {
            self.components(l, id, &field.first.clone().into(), depth + 1);
        }
    }

    /// Inherited components appear as the type's own.
    fn components(&mut self, l: &mut Lowerer, id: TypeId, parent: &Section, depth: i32) {
        let derived = &l.program[id];
        if let Some(ancestor) = derived.parent {
            self.components(l, ancestor, parent, depth);
        }
        for component in derived.components.iter().skip(derived.parent.is_some().into()) {
            if component.decl.is_indirect() {
                return l.unsupported("a namelist object whose parent type alone has defined input/output");
            }
            let field = l.component(parent.clone(), component, "");
            self.field(l, &component.name, &field, depth, component.offset);
        }
    }

    fn offer(self, l: &mut Lowerer, object: &Section) {
        let start = object.start();
        let args = vec![self.handle.clone(), start.clone().address()];
        if self.defined.is_empty() {
            return l.run(abi::io_namelist_object::ENTRY, args);
        }
        l.repeat(|l, done| {
            let answer = l.ask(abi::io_namelist_object::ENTRY, args);
            l.jump_if(answer.clone().compare(Cond::Eq, 0), done);
            let unit = 1_i64 << abi::PROCEDURE_BITS;
            let number = l.pin(answer.clone() & Expr::from(unit - 1));
            let at = Ref::new(start.object, l.pin(start.address() + (answer - number.clone()) / unit));
            for (own, (call, element)) in (1_i64..).zip(self.defined) {
                let place = Place { at: at.clone(), element };
                l.when(number.clone().compare(Cond::Eq, own), |l| {
                    defined::transfer_element(l, self.handle, call, place)
                });
            }
        });
    }
}
