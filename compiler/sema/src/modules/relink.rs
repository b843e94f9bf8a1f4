//! Renumbers the ids inside an entity as it moves between a program and a module file, and forgets its spans.

use super::Exports;
use crate::scope::Symbol;
use crate::typed::*;
use cranelift_entity::EntityRef;
use farro_source::Span;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Table {
    Variables,
    Procedures,
    Types,
    Blocks,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Entity {
    Variable(Variable),
    Procedure(Procedure),
    Type(DerivedType),
    Block(StorageBlock),
    Mapped(Variable, Mapping),
}

/// Maps an index into one of the tables to its new value.
pub(super) struct Relinker<F: FnMut(Table, usize) -> usize>(pub F);

impl<F: FnMut(Table, usize) -> usize> Relinker<F> {
    fn id<Id: EntityRef>(&mut self, table: Table, id: &mut Id) {
        *id = Id::new((self.0)(table, id.index()));
    }

    fn variable_id(&mut self, id: &mut VarId) {
        self.id(Table::Variables, id);
    }

    fn procedure_id(&mut self, id: &mut ProcId) {
        self.id(Table::Procedures, id);
    }

    pub fn exports(&mut self, exports: &mut Exports) {
        for symbol in exports.symbols.values_mut() {
            match symbol {
                Symbol::Variable(id) | Symbol::Arrangement(id) => self.variable_id(id),
                Symbol::Procedure(id) => self.procedure_id(id),
                Symbol::Type(id) => self.id(Table::Types, id),
                Symbol::Namelist(_, members) => members.iter_mut().for_each(|(_, id)| self.variable_id(id)),
                _ => {}
            }
        }
        exports.generics.values_mut().flatten().for_each(|id| self.procedure_id(id));
    }

    pub fn entity(&mut self, entity: &mut Entity) {
        match entity {
            Entity::Variable(variable) => self.variable(variable),
            Entity::Mapped(variable, mapping) => {
                self.variable(variable);
                mapping.base_mut().into_iter().for_each(|id| self.variable_id(id));
                mapping.for_each_expr_mut(&mut |expr| self.expr(expr));
            }
            Entity::Procedure(procedure) => {
                procedure.span = Span::default();
                procedure.dummies.iter_mut().flatten().chain(&mut procedure.result).for_each(|id| self.variable_id(id));
            }
            Entity::Type(ty) => self.derived_type(ty),
            Entity::Block(block) => block.span = Span::default(),
        }
    }

    fn variable(&mut self, variable: &mut Variable) {
        variable.span = Span::default();
        self.declaration(&mut variable.decl);
        match &mut variable.storage {
            Storage::InBlock { block, .. } => self.id(Table::Blocks, block),
            Storage::Constant(value) => self.constant(value),
            Storage::Pointee(pointer) => self.variable_id(pointer),
            _ => {}
        }
    }

    fn derived_type(&mut self, ty: &mut DerivedType) {
        ty.span = Span::default();
        ty.parent.iter_mut().for_each(|parent| self.id(Table::Types, parent));
        for component in &mut ty.components {
            component.span = Span::default();
            self.declaration(&mut component.decl);
            component.default.iter_mut().for_each(|value| self.constant(value));
        }
        let bound = ty.bindings.iter_mut().map(|binding| &mut binding.procedure);
        bound.chain(&mut ty.finals).for_each(|id| self.procedure_id(id));
        ty.default_image.iter_mut().flat_map(|image| &mut image.addresses).for_each(|(_, it)| self.address(it));
    }

    fn declaration(&mut self, decl: &mut Declaration) {
        self.ty(&mut decl.ty);
        decl.for_each_expr_mut(&mut |expr| self.expr(expr));
    }

    fn ty(&mut self, ty: &mut Type) {
        match ty {
            Type::Derived(id) | Type::Class(id) => self.id(Table::Types, id),
            Type::Procedure(id) => self.procedure_id(id),
            _ => {}
        }
    }

    fn address(&mut self, address: &mut Address) {
        match address {
            Address::Variable(id, _) => self.variable_id(id),
            Address::Procedure(id) => self.procedure_id(id),
            Address::Table(ty) => self.ty(ty),
        }
    }

    fn constant(&mut self, value: &mut Constant) {
        match value {
            Constant::Address(address) => self.address(address),
            Constant::Pointer(pointer) => {
                let Pointer { target, image } = std::rc::Rc::make_mut(pointer);
                self.expr(target);
                image.addresses.iter_mut().for_each(|(_, address)| self.address(address));
            }
            Constant::Array(parts) if !matches!(parts.first(), Some(Constant::Structure(_))) => {}
            Constant::Array(parts) | Constant::Structure(parts) => {
                std::rc::Rc::make_mut(parts).iter_mut().for_each(|part| self.constant(part));
            }
            _ => {}
        }
    }

    fn expr(&mut self, expr: &mut Expr) {
        expr.span = Span::default();
        self.ty(&mut expr.ty);
        match &mut expr.kind {
            ExprKind::Constant(value) => self.constant(value),
            ExprKind::Variable(id) => self.variable_id(id),
            ExprKind::Procedure(id) => self.procedure_id(id),
            ExprKind::Call(call) => self.procedure_id(&mut call.interface),
            ExprKind::Let(bindings, _) => bindings.iter_mut().for_each(|(id, _)| self.variable_id(id)),
            ExprKind::ArrayConstructor(spec, items) => {
                spec.iter_mut().for_each(|spec| self.ty(&mut spec.ty));
                self.loop_variables(items);
            }
            _ => {}
        }
        expr.for_each_operand_mut(&mut |operand| self.expr(operand));
    }

    fn loop_variables(&mut self, items: &mut [ArrayItem]) {
        for item in items {
            if let ArrayItem::Loop(control, items) = item {
                self.variable_id(&mut control.variable);
                self.loop_variables(items);
            }
        }
    }
}
