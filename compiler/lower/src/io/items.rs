//! Input and output lists. Arrays, and implied DO loops that step evenly through one, take one call for each run.

use super::{category, defined, handles_failure, word};
use crate::Lowerer;
use crate::section::Section;
use crate::value::Place;
use farro_abi::io as abi;
use farro_ir::Cond;
use farro_ir::high::{Expr, Label, LoopKind, StmtKind};
use farro_sema::typed::{
    self, BinaryOp, ExprKind, IoFormat, IoItem, IoKind, IoStmt, LoopControl, Subscript, Type, VarId,
};

pub fn transfer(l: &mut Lowerer, handle: &Expr, stmt: &IoStmt) {
    let stops_early = stmt.kind == IoKind::Read && handles_failure(stmt) && !stmt.items.is_empty();
    let exit = stops_early.then(|| (l.frame.proc.new_label(), l.depth()));
    // Old programs count formatted input by the value that the DO variable has at the end of the file.
    let keeps_loops = l.options.check_bounds || stops_early && !matches!(stmt.format, IoFormat::Unformatted);
    List { handle, reads: stmt.kind == IoKind::Read, exit, keeps_loops }.items(l, &stmt.items);
    if let Some((label, _)) = exit {
        l.emit(StmtKind::Label(label));
    }
}

struct List<'a> {
    handle: &'a Expr,
    reads: bool,
    /// The end of the list and its depth of cleanups, for a READ that goes on after a failure.
    exit: Option<(Label, usize)>,
    keeps_loops: bool,
}

impl List<'_> {
    fn items(&self, l: &mut Lowerer, items: &[IoItem]) {
        for item in items {
            l.scoped(|l| match item {
                IoItem::Value(value) => self.value(l, value),
                IoItem::Defined(call) => defined::transfer(l, self.handle, call),
                IoItem::Loop(control, items) => match &items[..] {
                    [IoItem::Value(element)] if !self.keeps_loops && steps_evenly(l, element, control.variable) => {
                        self.stepping_element(l, control, element);
                    }
                    _ => l.do_loop(control, LoopKind::Generated, |l| self.items(l, items)),
                },
            });
        }
    }

    fn value(&self, l: &mut Lowerer, value: &typed::Expr) {
        let is_number = value.rank() == 0 && (value.ty.is_numeric() || value.ty.is_logical());
        if !is_number || self.reads && !matches!(value.kind, ExprKind::Variable(_)) {
            let section = l.section(value);
            return self.section(l, section);
        }
        // The runtime gets the address of a copy, so that the variable can stay in a register.
        let number = l.value(value);
        let copy = l.place_of(number, value.ty);
        let status = self.call(l, &copy, 1.into(), 0.into());
        if self.reads {
            let variable = l.place(value);
            l.store(variable, copy.load());
        }
        self.check(l, status);
    }

    fn section(&self, l: &mut Lowerer, section: Section) {
        // Reading may change what the subscripts are computed from.
        let section =
            if section.rank() > 0 || section.element().ty.kind().is_none() { l.pin_section(section) } else { section };
        if let Type::Derived(id) = section.element().ty {
            let components = &l.program[id].components;
            return l.for_each_place(&section, |l, place| {
                for component in components {
                    let part = l.component(place.clone().into(), component, "");
                    self.section(l, part);
                }
            });
        }
        if section.element().ty.kind().is_none() {
            l.unsupported("a polymorphic item without defined input/output");
        } else if section.has_vector_subscript() {
            l.for_each_place(&section, |l, place| self.run(l, &place, 1.into(), 0.into()));
        } else if section.is_packed || section.rank() == 0 {
            let bytes = l.element_bytes(section.element());
            let first = Place { at: section.start(), element: section.element().clone() };
            self.run(l, &first, section.size(), bytes);
        } else {
            let extents = section.extents();
            l.for_each_index(&extents[1..], |l, outer| {
                let first = section.at(l, &[&[0.into()], outer].concat());
                self.run(l, &first, extents[0].clone(), section.stride(0));
            });
        }
    }

    /// `(element, control)` as one run.
    fn stepping_element(&self, l: &mut Lowerer, control: &LoopControl, element: &typed::Expr) {
        let range = l.range(control);
        l.when(range.count.clone().compare(Cond::Gt, 0), |l| {
            let [first, second] = [0, 1].map(|iteration| {
                let value = l.pin(range.at(iteration.into()));
                l.with_value(control.variable, value.into(), |l| l.place(element))
            });
            let steps = first.at.dims.iter().zip(second.at.dims);
            let stride = steps.fold(0.into(), |sum: Expr, (first, second)| {
                sum + (second.index - first.index.clone()) * second.stride
            });
            self.run(l, &first, range.count.clone(), stride);
        });
        let variable = l.place(&l.program.variable_expr(control.variable, l.frame.span));
        l.write(variable.at, range.last());
    }

    fn run(&self, l: &mut Lowerer, first: &Place, count: Expr, stride: Expr) {
        let status = self.call(l, first, count, stride);
        self.check(l, status);
    }

    fn call(&self, l: &mut Lowerer, first: &Place, count: Expr, stride: Expr) -> Expr {
        let element = &first.element;
        let args =
            vec![self.handle.clone(), category(element.ty), first.address(), l.element_bytes(element), count, stride];
        l.ask(if self.reads { abi::io_read::ENTRY } else { abi::io_write::ENTRY }, args)
    }

    fn check(&self, l: &mut Lowerer, status: Expr) {
        if let Some((label, depth)) = self.exit {
            l.when(status.compare(Cond::Ne, word(0)), |l| {
                l.unwind_to(depth);
                l.emit(StmtKind::Goto(label));
            });
        }
    }
}

/// Whether `element` is a scalar of intrinsic type whose address is a linear function of the integer `variable`.
fn steps_evenly(l: &Lowerer, element: &typed::Expr, variable: VarId) -> bool {
    let is_simple = element.rank() == 0 && element.ty.kind().is_some() && l.program[variable].decl.ty.is_integer();
    is_simple && element.base().is_some() && address_degree(l, element, variable) == Some(1)
}

/// 0 for an address that does not depend on `variable`, 1 for one that is linear in it, and otherwise `None`.
fn address_degree(l: &Lowerer, designator: &typed::Expr, variable: VarId) -> Option<u32> {
    match &designator.kind {
        ExprKind::Variable(id) => (*id != variable).then_some(0),
        ExprKind::Component(base, _) => {
            let is_indirect = l.program.declaration_of(designator)?.is_indirect();
            address_degree(l, base, variable).filter(|&degree| degree == 0 || !is_indirect)
        }
        ExprKind::Index(base, subscripts) => {
            subscripts.iter().try_fold(address_degree(l, base, variable)?, |most, subscript| match subscript {
                Subscript::Element(index) => Some(most.max(degree(index, variable).filter(|&degree| degree <= 1)?)),
                _ => None,
            })
        }
        _ => None,
    }
}

/// The degree of an integer polynomial in `variable`.
fn degree(expr: &typed::Expr, variable: VarId) -> Option<u32> {
    match &expr.kind {
        _ if !expr.ty.is_integer() => None,
        ExprKind::Constant(_) => Some(0),
        ExprKind::Variable(id) => Some((*id == variable).into()),
        ExprKind::Parentheses(inner) | ExprKind::Unary(_, inner) | ExprKind::Convert(inner) => degree(inner, variable),
        ExprKind::Binary(BinaryOp::Add | BinaryOp::Subtract, left, right) => {
            Some(degree(left, variable)?.max(degree(right, variable)?))
        }
        ExprKind::Binary(BinaryOp::Multiply, left, right) => Some(degree(left, variable)? + degree(right, variable)?),
        _ => None,
    }
}
