//! Lets a value that must lie whole in memory be built straight in the variable that it is assigned to.

use crate::Lowerer;
use crate::array::Array;
use crate::section::Section;
use crate::value::Element;
use farro_ir::Symbol;
use farro_ir::high::Expr;
use farro_sema::typed::{self, Callee, ExprKind, Storage, Subscript};

/// The left side of an assignment, which nothing on the right can reach.
#[derive(Clone)]
pub struct Destination {
    /// Tells the right side from the expressions within it.
    value: *const typed::Expr,
    target: typed::Expr,
    reallocates: bool,
}

/// The array of which `section` takes neighbouring elements along the first dimension.
fn array_of_line(section: &typed::Expr) -> Option<&typed::Expr> {
    let ExprKind::Index(array, subscripts) = &section.kind else { return None };
    let [Subscript::Range { stride: None, .. }, rest @ ..] = &subscripts[..] else { return None };
    rest.iter().all(|subscript| matches!(subscript, Subscript::Element(_))).then_some(array)
}

impl Lowerer<'_> {
    /// Evaluates `value`. `None` if that has assigned it to `target` too.
    pub fn array_for(&mut self, target: &typed::Expr, value: &typed::Expr, reallocates: bool) -> Option<Array> {
        // What has a fixed shape may stay in registers, and a call would hide which column it writes.
        let is_flexible = matches!(value.kind, ExprKind::Intrinsic(..) | ExprKind::ArrayConstructor(..))
            && value.constant_extents().is_none()
            && !self.options.cluster;
        let whole = array_of_line(target).filter(|_| is_flexible).unwrap_or(target);
        let is_packed = self
            .program
            .declaration_of(whole)
            .is_some_and(|decl| decl.is_allocatable || matches!(decl.dims, typed::Dimensions::Explicit(_)));
        let takes_array = target.rank() > 0
            && value.rank() > 0
            && is_packed
            && whole.base().is_none_or(|base| base.rank() == 0)
            && (target.ty.is_numeric() || target.ty.is_logical())
            && (is_flexible || matches!(value.kind, ExprKind::Call(_) | ExprKind::Intrinsic(..)));
        if !takes_array || !self.is_out_of_reach(target, value) {
            return Some(self.array(value));
        }
        self.frame.destination = Some(Destination { value, target: target.clone(), reallocates });
        let array = self.array(value);
        self.frame.destination = None;
        let Some(filled) = self.frame.filled.take() else { return Some(array) };
        // What is not in memory is a last step on each element.
        if array.section().is_none() {
            self.initialize_array(&filled, &array);
        }
        None
    }

    fn is_out_of_reach(&self, target: &typed::Expr, value: &typed::Expr) -> bool {
        let program = self.program;
        let Some(id) = target.root_variable().filter(|_| !self.options.check_bounds) else { return false };
        let variable = &program[id];
        let has_one_name = !variable.is_target
            && !variable.is_volatile
            && matches!(variable.storage, Storage::Local | Storage::Dummy | Storage::Result | Storage::Static { .. })
            && std::iter::successors(Some(target), |part| part.base())
                .all(|part| program.declaration_of(part).is_none_or(|decl| !decl.is_pointer));
        let is_hidden = || {
            // As in gfortran, a dummy that brings a value in may be known to the function by another name.
            let is_own = match variable.storage {
                Storage::Static { .. } => false,
                Storage::Dummy => variable.intent == Some(typed::Intent::Out),
                _ => true,
            };
            is_own && program.bodies.iter().all(|body| !body.captured.contains(&id))
        };
        let may_reach = |part: &typed::Expr| match &part.kind {
            ExprKind::Variable(other) => {
                *other == id || matches!(program[*other].storage, Storage::Associate | Storage::Pointee(_))
            }
            ExprKind::Call(call) => {
                let name = Symbol::new(&program[call.interface].link_name);
                let keeps_to_itself = call.callee == Callee::Direct && self.self_contained.contains(&name);
                !keeps_to_itself && !is_hidden()
            }
            _ => false,
        };
        has_one_name && !target.contains(&|part| matches!(part.kind, ExprKind::Call(_))) && !value.contains(&may_reach)
    }

    /// The destination of `value`, if it has one. Call this before evaluating anything within it.
    pub fn destination_of(&mut self, value: &typed::Expr) -> Option<Destination> {
        self.frame.destination.take_if(|destination| std::ptr::eq(destination.value, value))
    }

    /// Packed memory for a result.
    pub fn result_array(&mut self, destination: Option<&Destination>, element: Element, extents: &[Expr]) -> Section {
        let Some(Destination { target, reallocates, .. }) = destination else {
            return self.temporary_array(element, extents);
        };
        let extents: Vec<_> = extents.iter().map(|extent| self.pin(extent.clone())).collect();
        if let Some(holder) = self.holder(target).filter(|_| *reallocates) {
            self.reshape_allocatable(&holder, &extents, &self.name_of(target));
        }
        let section = self.section(target).rebased();
        let section = self.pin_section(section);
        self.frame.filled = Some(section.clone());
        section
    }
}
