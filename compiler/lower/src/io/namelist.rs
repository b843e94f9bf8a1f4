//! Offers each member of a namelist group to the runtime, with its shape and components.

use super::{category, word};
use crate::Lowerer;
use crate::section::Section;
use farro_abi::io as abi;
use farro_ir::Cond;
use farro_ir::high::Expr;
use farro_sema::typed::{IoKind, Type, TypeId, VarId};

pub fn transfer(l: &mut Lowerer, handle: &Expr, members: &[(String, VarId)], kind: IoKind) {
    let offer_all = |l: &mut Lowerer| {
        for (name, variable) in members {
            let object = l.section(&l.program.variable_expr(*variable, l.frame.span));
            describe(l, handle, name, &object, 0, 0);
            l.run(abi::io_namelist_object::ENTRY, vec![handle.clone(), object.start().address()]);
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

fn describe(l: &mut Lowerer, handle: &Expr, name: &str, field: &Section, depth: i32, offset: u64) {
    let ty = field.element().ty;
    let (name, bytes) = (l.c_string(name), l.element_bytes(field.element()));
    let args = vec![handle.clone(), name, word(depth), category(ty), bytes, (offset as i64).into()];
    l.run(abi::io_namelist_field::ENTRY, args);
    for (axis, (lower, extent)) in field.bounds().into_iter().enumerate() {
        l.run(abi::io_namelist_dimension::ENTRY, vec![handle.clone(), lower, extent, field.stride(axis)]);
    }
    match ty {
        Type::Derived(id) => describe_components(l, handle, id, &field.first.clone().into(), depth + 1),
        _ if ty.kind().is_none() => l.unsupported("a polymorphic namelist object"),
        _ => {}
    }
}

/// Inherited components appear as the type's own.
fn describe_components(l: &mut Lowerer, handle: &Expr, id: TypeId, parent: &Section, depth: i32) {
    let derived = &l.program[id];
    if let Some(ancestor) = derived.parent {
        describe_components(l, handle, ancestor, parent, depth);
    }
    for component in derived.components.iter().skip(derived.parent.is_some().into()) {
        if component.decl.is_indirect() {
            return l.unsupported("a namelist object with a pointer or allocatable component");
        }
        let field = l.component(parent.clone(), component, "");
        describe(l, handle, &component.name, &field, depth, component.offset);
    }
}
