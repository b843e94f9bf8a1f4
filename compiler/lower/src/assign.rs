//! Intrinsic assignment, with reallocation, and pointer assignment.

use crate::Lowerer;
use crate::array::Array;
use crate::descriptor::{HeldLength, Holder};
use crate::overlap::Calls;
use crate::section::Section;
use crate::value::{Place, Value};
use farro_ir::Cond;
use farro_ir::high::{Expr, Ref};
use farro_sema::typed::{self, Bounds, ExprKind, Program, Type};

/// Whether `value` is computed element by element from all of `target`, and so has its shape.
fn has_shape_of(program: &Program, value: &typed::Expr, target: &typed::Expr) -> bool {
    let has = |operand: &typed::Expr| has_shape_of(program, operand, target);
    match &value.kind {
        ExprKind::Variable(_) | ExprKind::Component(..) => is_same_name(value, target),
        ExprKind::Parentheses(operand) | ExprKind::Unary(_, operand) | ExprKind::Convert(operand) => has(operand),
        ExprKind::Binary(_, left, right) | ExprKind::Compare(_, left, right) => has(left) || has(right),
        ExprKind::Call(call) if program[call.interface].is_elemental => {
            call.arguments.iter().filter_map(typed::Argument::expr).any(has)
        }
        ExprKind::Intrinsic(intrinsic, args) if intrinsic.is_elemental() => args.iter().flatten().any(has),
        _ => false,
    }
}

fn is_same_name(a: &typed::Expr, b: &typed::Expr) -> bool {
    match (&a.kind, &b.kind) {
        (ExprKind::Variable(a), ExprKind::Variable(b)) => a == b,
        (ExprKind::Component(a, first), ExprKind::Component(b, second)) => first == second && is_same_name(a, b),
        _ => false,
    }
}

/// Whether `holder`, which leads to `section`, is allocated with these extents.
fn has_extents(holder: &Holder, section: &Section, extents: &[Expr]) -> Expr {
    let tests = section.extents().into_iter().zip(extents).map(|(own, wanted)| own.compare(Cond::Eq, wanted.clone()));
    tests.fold(holder.is_set(), |all, test| all & test)
}

impl Lowerer<'_> {
    pub fn assignment(&mut self, target: &typed::Expr, value: &typed::Expr, reallocate: bool) {
        if reallocate && self.can_take_result(target, value) {
            return self.take_result(target, value);
        } else if !reallocate
            && target.rank() == 0
            && matches!(value.kind, ExprKind::Binary(typed::BinaryOp::Concat, ..))
        {
            return self.assign_concatenation(target, value);
        }
        let Some(array) = self.array_for(target, value, reallocate) else { return };
        let holder = if reallocate { self.holder(target) } else { None };
        let keeps_shape = target.rank() > 0 && (value.rank() == 0 || has_shape_of(self.program, value, target));
        let may_change = |holder: &Holder| {
            !keeps_shape || holder.ty.is_polymorphic() || matches!(holder.length, HeldLength::Stored(_))
        };
        if let Some(holder) =
            holder.as_ref().filter(|_| keeps_shape && (self.options.check_memory || self.options.check_pointers))
        {
            self.fail_if(
                !holder.is_set(),
                &format!("a scalar is assigned to the array '{}', which is not allocated", self.name_of(target)),
            );
        }
        let to = match holder {
            Some(holder) if may_change(&holder) => {
                return self.assign_allocatable(&holder, array, self.is_disposable(value), &self.name_of(target));
            }
            Some(holder) => self.target(&holder, &self.name_of(target)),
            None => self.section(target),
        };
        if to.rank() > 0 {
            self.assign_array(&to, array, None);
        } else if self.is_disposable(value) {
            let from = self.in_memory(array).first;
            self.move_in(to.first, from);
        } else {
            let value = array.into_value(self);
            self.assign_scalar(to.first, value);
        }
    }

    /// Whether `value` is an allocatable result whose memory can simply become that of `target`.
    fn can_take_result(&self, target: &typed::Expr, value: &typed::Expr) -> bool {
        let (Some(to), Some(from)) = (self.program.declaration_of(target), self.program.declaration_of(value)) else {
            return false;
        };
        let mut parts = std::iter::successors(Some(target), |part| part.base());
        let may_have_pointers = target.root_variable().is_none_or(|id| self.program[id].is_target)
            || parts.any(|part| self.program.declaration_of(part).is_some_and(|decl| decl.is_pointer));
        matches!(value.kind, ExprKind::Call(_))
            && to == from
            && !matches!(to.length, Some(typed::Length::Computed(_) | typed::Length::Assumed))
            && !may_have_pointers
            && target.root_variable().is_none_or(|id| !self.program.mappings.contains_key(&id))
            && !self.may_be_finalized(to.ty)
    }

    fn take_result(&mut self, target: &typed::Expr, value: &typed::Expr) {
        let [from, to] = [value, target].map(|side| self.pinned_holder(side));
        let (new, old) = (self.target(&from, "").rebased(), self.target(&to, &self.name_of(target)));
        let mut new = self.pin_section(new);
        let has_shape = self.pin(has_extents(&to, &old, &new.extents()));
        for (new, old) in new.axes.iter_mut().zip(old.axes) {
            new.lower = self.pin(has_shape.clone().select(old.lower, 1.into()));
        }
        self.deallocate_if_set(&to);
        self.take_bytes(to.at.clone(), from.at, 8.into());
        self.describe(&to, to.data(), &new);
    }

    /// Whether `value` is a temporary whose allocatable components can be taken instead of copied.
    pub fn is_disposable(&self, value: &typed::Expr) -> bool {
        let is_fresh =
            matches!(value.kind, ExprKind::Call(_) | ExprKind::Structure(_) | ExprKind::ArrayConstructor(..))
                && self.program.declaration_of(value).is_none_or(|decl| !decl.is_pointer);
        let is_deep = matches!(value.ty, Type::Derived(id) if self.program[id].has_allocatable);
        // Only a function's result is finalized.
        is_fresh && is_deep && !(matches!(value.kind, ExprKind::Call(_)) && self.may_be_finalized(value.ty))
    }

    /// Ends the old value of `to` and gives it the bytes of `from`, which then owns nothing.
    fn move_in(&mut self, to: Place, from: Place) {
        let to = self.pin_place(to);
        let bytes = self.element_bytes(&to.element);
        self.destroy(&to.clone().into());
        self.take_bytes(to.at, from.at, bytes);
    }

    fn take_bytes(&mut self, to: Ref, from: Ref, bytes: Expr) {
        let bytes = self.pin(bytes);
        self.move_bytes(to, from.clone(), bytes.clone());
        self.fill_bytes(from, 0, bytes);
    }

    /// Replaces the value of `to`, which `value` may be a part of.
    pub fn assign_scalar(&mut self, to: Place, value: Value) {
        if !self.needs_destruction(to.element.ty) {
            return self.store(to, value);
        }
        self.scoped(|l| {
            let copy = l.temporary(to.element.clone());
            l.initialize(copy.clone(), value);
            l.move_in(to, copy);
        });
    }

    /// Assigns the elements of `to` where `mask` is true, as if all of `from` were evaluated first.
    pub fn assign_array(&mut self, to: &Section, from: Array, mask: Option<&Array>) {
        let from = self.hoist(from);
        let extents = self.conform([&to.extents()[..], &from.extents].into_iter());
        let nest = |l: &mut Self, to: &Section, from: &Array| {
            l.for_each_masked(&extents, mask, |l, indices| l.assign_element(to, from, indices));
        };
        if mask.is_none() && self.is_finalized_as_array(to) {
            let copy = self.copy_to_temporary(&from).into();
            self.destroy(to);
            return self.initialize_array(to, &copy);
        }
        if self.emit_if_independent(|l| nest(l, to, &from), Calls::Elemental) {
            return;
        }
        let is_run =
            |section: &Section| section.is_packed && section.element().ty.is_numeric() && !self.options.cluster;
        if let Some(from) =
            from.section().filter(|from| mask.is_none() && from.rank() > 0 && is_run(from) && is_run(to))
        {
            // A shift within one array is a single move.
            let bytes = crate::array::product(&extents) * self.element_bytes(to.element());
            return self.copy_bytes(to.first.at.clone(), from.first.at.clone(), bytes);
        }
        let copy = self.masked_copy(&from, mask).into();
        let mut to = to.clone();
        for vector in to.axes.iter_mut().filter_map(|axis| axis.vector.as_mut()) {
            *vector = std::rc::Rc::new(self.copy_to_temporary(vector).into());
        }
        nest(self, &to, &copy);
    }

    pub fn assign_element(&mut self, to: &Section, from: &Array, indices: &[Expr]) {
        let value = from.at(self, indices);
        let place = to.at(self, indices);
        self.assign_scalar(place, value);
    }

    /// Like [`Self::for_each_index`], but only where `mask` is true.
    pub fn for_each_masked(&mut self, extents: &[Expr], mask: Option<&Array>, body: impl FnOnce(&mut Self, &[Expr])) {
        self.for_each_index(extents, |l, indices| {
            let is_chosen = mask.map_or(true.into(), |mask| l.settled(|l| mask.at(l, indices).truth()));
            l.when(is_chosen, |l| body(l, indices));
        });
    }

    /// A temporary that holds the elements of `array` where `mask` is true. No others are computed.
    pub fn masked_copy(&mut self, array: &Array, mask: Option<&Array>) -> Section {
        if mask.is_none() || array.rank() == 0 {
            return self.copy_to_temporary(array);
        }
        let copy = self.temporary_array(array.element.clone(), &array.extents);
        if self.owns_memory(array.element.ty) {
            let bytes = copy.size() * self.element_bytes(copy.element());
            self.fill_bytes(copy.start(), 0, bytes);
            self.defer_release(copy.clone());
        }
        self.for_each_masked(&copy.extents(), mask, |l, indices| {
            let value = array.at(l, indices);
            let place = copy.at(l, indices);
            l.initialize(place, value);
        });
        copy
    }

    /// Assigns to an allocatable, which takes on the shape, deferred length and dynamic type of `from`.
    /// A disposable value gives up its allocatable components.
    pub fn assign_allocatable(&mut self, holder: &Holder, from: Array, is_disposable: bool, name: &str) {
        let holder = &Holder { at: self.pin_ref(holder.at.clone()), ..holder.clone() };
        let old = self.target(holder, name);
        let bounds = if from.rank() == 0 { old.bounds() } else { from.bounds() };
        let mut bounds: Vec<_> =
            bounds.into_iter().map(|(lower, extent)| (self.pin(lower), self.pin(extent))).collect();
        let mut from = self.hoist(from);
        let element = self.element_for(holder, &from.element);
        if self.may_read(&from, old.first.at.object) {
            from = self.copy_to_temporary(&from).into();
        }
        let has_shape = has_extents(holder, &old, &bounds.iter().map(|(_, extent)| extent.clone()).collect::<Vec<_>>());
        let mut fits = has_shape.clone();
        if matches!(holder.length, HeldLength::Stored(_)) {
            fits = fits & old.element().length.clone().compare(Cond::Eq, element.length.clone());
        }
        if holder.ty.is_polymorphic() {
            fits = false.into();
            for ((lower, _), axis) in bounds.iter_mut().zip(&old.axes) {
                *lower = self.pin(has_shape.clone().select(axis.lower.clone(), lower.clone()));
            }
        }
        let renew = |l: &mut Self| {
            l.deallocate_if_set(holder);
            l.allocate_or_stop(holder, element, bounds, name);
        };
        if self.needs_destruction(holder.ty) {
            self.branch(fits, |l| l.destroy(&old), renew);
        } else {
            self.when(!fits, renew);
        }
        let to = self.target(holder, name);
        let to = if holder.ty.is_polymorphic() { self.pin_section(to) } else { to };
        match from.section().filter(|from| is_disposable && from.is_packed && from.rank() == to.rank()) {
            Some(from) => {
                let bytes = from.size() * self.element_bytes(from.element());
                self.take_bytes(to.start(), from.start(), bytes);
            }
            None => self.initialize_array(&to, &from),
        }
    }

    /// Gives an allocatable array of numbers these extents, with undefined values unless it has them already.
    pub fn reshape_allocatable(&mut self, holder: &Holder, extents: &[Expr], name: &str) {
        let old = self.target(holder, name);
        self.when(!has_extents(holder, &old, extents), |l| {
            l.deallocate_if_set(holder);
            let bounds = extents.iter().map(|extent| (1.into(), extent.clone())).collect();
            l.allocate_or_stop(holder, old.element().clone(), bounds, name);
        });
    }

    pub fn pointer_assignment(&mut self, pointer: &typed::Expr, bounds: &[Bounds], target: &typed::Expr) {
        let holder = self.holder(pointer).expect("the left side is a pointer");
        self.point(&holder, bounds, target);
    }

    pub fn point(&mut self, pointer: &Holder, bounds: &[Bounds], target: &typed::Expr) {
        if target.kind == ExprKind::Null {
            return self.nullify(pointer);
        }
        if pointer.ty.is_procedure() {
            let address = self.value(target).scalar();
            return self.write(pointer.at.clone(), address);
        }
        let (mut section, is_set) = match self.holder(target) {
            Some(holder) if holder.rank.is_some() => (self.target(&holder, &self.name_of(target)), holder.is_set()),
            _ => (self.section(target), true.into()),
        };
        let is_set = self.pin(is_set);
        if let (Type::Class(_), Type::Derived(_)) = (target.ty, pointer.ty) {
            section.first.element = crate::value::Element::of(pointer.ty);
        }
        let section = self.pin_section(section);
        let data = self.pin(section.start().address());
        if let (HeldLength::Fixed(length), Type::Character(_)) = (&pointer.length, pointer.ty) {
            self.when(is_set.clone(), |l| l.check_lengths(length, &section.element().length, "a pointer assignment"));
        }
        let bounds = self.explicit_bounds(bounds);
        let section = self.rebound(section, bounds);
        let pointer = Holder { at: self.pin_ref(pointer.at.clone()), ..pointer.clone() };
        if target.ty.is_polymorphic() || pointer.ty.is_polymorphic() {
            self.branch(is_set, |l| l.describe(&pointer, data, &section), |l| l.nullify(&pointer));
        } else {
            self.describe(&pointer, data, &section);
        }
    }

    /// `section` with new lower bounds or, when extents are given too, laid out in a new shape.
    fn rebound(&mut self, mut section: Section, bounds: Vec<(Expr, Expr)>) -> Section {
        let is_remapping =
            bounds.first().is_some_and(|(_, extent)| extent.as_int() != Some(crate::section::UNKNOWN_EXTENT));
        if !is_remapping {
            section.axes.iter_mut().zip(bounds).for_each(|(axis, (lower, _))| axis.lower = lower);
            return section;
        }
        if self.options.check_bounds
            && section.axes.iter().all(|axis| axis.extent.as_int() != Some(crate::section::UNKNOWN_EXTENT))
        {
            let (have, want) =
                (section.size(), bounds.iter().fold(Expr::from(1), |size, (_, extent)| size * extent.clone()));
            self.fail_with(
                have.clone().compare(Cond::Lt, want.clone()),
                "a pointer of {} elements is mapped onto a target of {}",
                &[&want, &have],
            );
        }
        let first = section.axes[0].clone();
        let mut units = first.units * first.step;
        section.axes.clear();
        for (lower, extent) in bounds {
            let next = self.pin(units.clone() * extent.clone());
            section.add_axis(lower, extent, units.clone(), first.span.clone(), units * first.span.clone());
            units = next;
        }
        section
    }

    /// Makes `to` lead where `from` does. They may differ in layout.
    pub fn copy_holder(&mut self, to: &Holder, from: &Holder) {
        let Some(rank) = from.rank.or(to.rank) else {
            return self.copy_assumed_rank(to, from);
        };
        let section = self.target(&from.with_rank(rank), "");
        self.branch(
            from.is_set(),
            |l| l.describe(to, from.data(), &section),
            |l| {
                l.nullify(to);
                if to.room != Some(0) {
                    l.describe_type(to, from.ty, rank);
                }
            },
        );
    }
}
