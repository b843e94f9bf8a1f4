//! Default initialization, deep copy, finalization and automatic deallocation.
//!
//! The work on a derived type's components is done by helper procedures, made once a file, so types may be recursive.

use crate::Lowerer;
use crate::array::Array;
use crate::builder::is_null;
use crate::descriptor::{HeldLength, Holder, MAX_RANK};
use crate::dispatch::Slot;
use crate::section::Section;
use crate::signature::{Dummy, HiddenLength, Passing};
use crate::value::{Element, Place, Value};
use crate::variable::Binding;
use farro_abi::{memory, values};
use farro_ir::high::{Arg, Call, Callee, Expr, LoopKind, Proc, Ref, StmtKind};
use farro_ir::{Cond, Effect, Linkage, Scalar, Symbol};
use farro_sema::typed::{self, Dimensions, ProcId, Storage, Type, TypeId, VarId};
use rustc_hash::FxHashSet;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Helper {
    /// `(to, from)`: gives `to`, a copy of the bytes of `from`, allocatable components of its own.
    Clone,
    /// `(object)`: deallocates the allocatable components.
    Release,
    /// `(descriptor)`: runs the final subroutines on a contiguous object of any rank.
    Finalize,
}

impl Lowerer<'_> {
    pub fn owns_memory(&self, ty: Type) -> bool {
        ty.is_polymorphic() || matches!(ty, Type::Derived(id) if self.program[id].has_allocatable)
    }

    fn is_finalizable(&self, ty: Type) -> bool {
        ty.is_polymorphic() || matches!(ty, Type::Derived(id) if self.program[id].is_finalizable)
    }

    pub fn needs_destruction(&self, ty: Type) -> bool {
        self.owns_memory(ty) || self.is_finalizable(ty)
    }

    /// Whether destroying an object of this type may run a final subroutine, of its own or of a component.
    pub fn may_be_finalized(&self, ty: Type) -> bool {
        let (mut seen, mut pending) = (FxHashSet::default(), vec![ty]);
        while let Some(ty) = pending.pop() {
            if self.is_finalizable(ty) {
                return true;
            }
            if let Some(id) = ty.derived().filter(|&id| seen.insert(id)) {
                let held = self.program[id].components.iter().filter(|component| !component.decl.is_pointer);
                pending.extend(held.map(|component| component.decl.ty));
            }
        }
        false
    }

    pub fn is_finalized_as_array(&self, section: &Section) -> bool {
        self.is_finalizable(section.element().ty) && !section.has_vector_subscript()
    }

    /// Copies bytes that may include the addresses of allocatables, which then belong to `to`.
    pub fn move_bytes(&mut self, to: Ref, from: Ref, bytes: Expr) {
        self.run(values::move_bytes::ENTRY, vec![to.address(), from.address(), bytes]);
    }

    /// Gives the undefined `to` a deep copy of `value`.
    pub fn initialize(&mut self, to: Place, value: Value) {
        if !self.owns_memory(to.element.ty) {
            return self.store(to, value);
        }
        let Value::Stored(from) = value else { unreachable!("an object that may own memory is stored") };
        let from = self.pin_place(from);
        let to = self.pin_place(to);
        self.store(to.clone(), Value::Stored(from.clone()));
        let args = vec![Arg { value: to.address(), writable: true }, Arg { value: from.address(), writable: false }];
        self.call_helper(Helper::Clone, &to.element, |l, call| call(l, args));
    }

    pub fn default_initialize(&mut self, section: &Section) {
        let element = section.element().clone();
        if let Some(table) = element.table.clone() {
            let image = self.table_entry(table, Slot::DefaultValue);
            let image = Ref::new(self.tables_object(), self.pin(image));
            return self.when(!is_null(image.base.clone()), |l| {
                l.for_each_place(section, |l, place| l.store(place, Value::Stored(Place { at: image, element })));
            });
        }
        let Type::Derived(id) = element.ty else { return };
        let Some(image) = &self.program[id].default_image else { return };
        let bytes = self.program[id].size;
        if !image.is_zero() {
            let at = self.constant_image(image, bytes, element.ty);
            self.for_each_place(section, |l, place| l.store(place, Value::Stored(Place { at, element })));
        } else if section.is_packed {
            self.fill_bytes(section.start(), 0, section.size() * bytes as i64);
        } else {
            self.for_each_place(section, |l, place| l.fill_bytes(place.at, 0, (bytes as i64).into()));
        }
    }

    /// Deallocates the allocatable components of each element.
    pub fn release(&mut self, section: &Section) {
        if self.owns_memory(section.element().ty) {
            self.call_helper(Helper::Release, section.element(), |l, call| {
                l.for_each_place(section, |l, place| call(l, vec![Arg { value: place.address(), writable: true }]));
            });
        }
    }

    /// Finalizes, then releases.
    pub fn destroy(&mut self, section: &Section) {
        self.finalize(section);
        self.release(section);
    }

    /// For a temporary, which is not finalized.
    pub fn defer_release(&mut self, section: Section) {
        if self.owns_memory(section.element().ty) {
            self.defer(move |l| l.release(&section));
        }
    }

    pub fn defer_destroy(&mut self, section: Section) {
        if self.needs_destruction(section.element().ty) {
            self.defer(move |l| l.destroy(&section));
        }
    }

    /// The main program's variables outlive it. This leaves the addresses that one holds where a leak checker finds them.
    pub fn keep_in_sight(&mut self, id: VarId) {
        let variable = &self.program[id];
        if !matches!(variable.storage, Storage::Local) || variable.decl.ty.is_procedure() {
            return;
        }
        let holds_addresses = |id: TypeId| {
            self.program[id].has_allocatable || self.program[id].components.iter().any(|it| it.decl.is_pointer)
        };
        let is_deep = variable.decl.ty.derived().is_some_and(holds_addresses);
        let (from, bytes) = match self.variable(id).binding {
            Binding::Held(holder) => (holder.at, 8),
            Binding::Direct(section) if is_deep => (section.start(), self.static_bytes(id)),
            _ => return,
        };
        let keep = |l: &mut Self, word: Ref| l.run(memory::keep::ENTRY, vec![word.load(Scalar::I64)]);
        match (bytes / 8) as i64 {
            1 => keep(self, from),
            words => self.counted(LoopKind::Generated, words.into(), |l, at| keep(l, from.at(at, 8.into()))),
        }
    }

    /// Finalizes `variable`, unless it is an allocatable that is not allocated.
    pub fn finalize_variable(&mut self, variable: &typed::Expr) {
        let exists = self.holder(variable).map_or(true.into(), |holder| holder.is_set());
        self.when(exists, |l| {
            let section = l.section(variable);
            l.finalize(&section);
        });
    }

    fn finalize(&mut self, section: &Section) {
        match section.element().ty {
            Type::Derived(id) if self.program[id].is_finalizable => self.finalize_as(section, id),
            ty if ty.is_polymorphic() => self.call_helper(Helper::Finalize, section.element(), |l, call| {
                let is_contiguous = l.is_contiguous(section);
                let whole = |l: &mut Self, section: &Section| {
                    let descriptor = l.lend(section, Type::Assumed, None, true.into());
                    call(l, vec![Arg { value: descriptor.at.address(), writable: true }]);
                };
                l.branch(
                    is_contiguous,
                    |l| whole(l, section),
                    |l| {
                        let packed =
                            l.pack(section, &Dummy::implicit(Passing::Address, HiddenLength::None, ty), true.into());
                        whole(l, &packed);
                    },
                );
            }),
            _ => {}
        }
    }

    /// The final subroutine of this type itself for objects of rank `rank`.
    fn final_subroutine(&self, id: TypeId, rank: usize) -> Option<ProcId> {
        let program = self.program;
        let finals = || program[id].finals.iter().copied();
        let dummy =
            |procedure: ProcId| program[procedure].dummies.first().copied().flatten().map(|id| &program[id].decl);
        let has_rank = |&procedure: &ProcId| {
            dummy(procedure).is_some_and(|decl| decl.rank() == rank || decl.dims == Dimensions::AssumedRank)
        };
        finals().find(has_rank).or_else(|| finals().find(|&procedure| program[procedure].is_elemental))
    }

    /// The type's own final subroutine runs, then those of the components, then the parent's.
    fn finalize_as(&mut self, section: &Section, id: TypeId) {
        if let Some(subroutine) = self.final_subroutine(id, section.rank()) {
            self.scoped(|l| l.call_with(subroutine, vec![section.clone().into()]));
        }
        let derived = &self.program[id];
        let (parent, own) = derived.components.split_at(usize::from(derived.parent.is_some()));
        for component in own.iter().filter(|component| !component.decl.is_pointer) {
            if component.decl.is_allocatable && self.is_finalizable(component.decl.ty) {
                self.for_each_place(section, |l, place| {
                    let holder = l.component_holder(place.at, component);
                    l.call_component_deallocation(id, &holder);
                });
            } else if self.is_finalizable(component.decl.ty) {
                self.for_each_place(section, |l, place| {
                    let part = l.component(place.into(), component, "");
                    l.finalize(&part);
                });
            }
        }
        for component in parent {
            let part = self.component(section.clone(), component, "");
            self.finalize(&part);
        }
    }

    /// Deallocates a finalizable component in its turn, unless that would expand a recursive type without end.
    fn call_component_deallocation(&mut self, owner: TypeId, holder: &Holder) {
        if !self.frame.finalizing.contains(&owner) {
            self.frame.finalizing.push(owner);
            self.deallocate_if_set(holder);
            self.frame.finalizing.pop();
        }
    }

    /// Runs `body` with a way to call the helper of the dynamic type, unless that type needs none.
    fn call_helper(
        &mut self,
        helper: Helper,
        element: &Element,
        body: impl FnOnce(&mut Self, &dyn Fn(&mut Self, Vec<Arg>)),
    ) {
        let (callee, exists) = match (&element.table, element.ty) {
            (Some(table), _) => {
                let address = self.table_entry(table.clone(), Slot::Helper(helper));
                let address = self.pin(address);
                (Callee::Indirect(address.clone()), !is_null(address))
            }
            (None, ty) => match self.helper(helper, ty) {
                Some(symbol) => (Callee::Direct(symbol), true.into()),
                None => return,
            },
        };
        let is_quiet = helper == Helper::Clone || !self.may_be_finalized(element.ty);
        let effect = if is_quiet { Effect::WritesArguments } else { Effect::Anything };
        let call = |l: &mut Self, args| l.emit(StmtKind::Call(Call::new(callee.clone(), args, Vec::new(), effect)));
        self.when(exists, |l| body(l, &call));
    }

    /// The helper procedure of a type that is not polymorphic, unless it would do nothing.
    pub fn helper(&mut self, helper: Helper, ty: Type) -> Option<Symbol> {
        let is_needed = if helper == Helper::Finalize { self.is_finalizable(ty) } else { self.owns_memory(ty) };
        let id = ty.derived().filter(|_| is_needed)?;
        let suffix = match helper {
            Helper::Clone => "clone",
            Helper::Release => "release",
            Helper::Finalize => "finalize",
        };
        let symbol = Symbol::new(format!("{}.{suffix}", self.program[id].link_name));
        if self.statics.claim(&symbol) {
            self.define(Proc::new(symbol.clone(), Linkage::Internal, farro_source::Span::default()), |l| {
                let object = l.pointer_parameter("");
                match helper {
                    Helper::Clone => {
                        let from = l.pointer_parameter("");
                        l.clone_components(id, object, from);
                    }
                    Helper::Release => l.release_components(id, object),
                    Helper::Finalize => l.finalize_any_rank(id, object),
                }
            });
        }
        Some(symbol)
    }

    fn clone_components(&mut self, id: TypeId, to: Ref, from: Ref) {
        for component in self.program[id].components.iter().filter(|component| !component.decl.is_pointer) {
            if component.decl.is_allocatable {
                let [to, from] = [&to, &from].map(|parent| self.component_holder(parent.clone(), component));
                self.when(from.is_set(), |l| {
                    let source = l.target(&from, "");
                    let source = l.pin_section(source);
                    l.allocate_or_stop(&to, source.element().clone(), source.bounds(), &component.name);
                    let copy = l.target(&to, "");
                    l.initialize_array(&copy, &Array::from(source));
                });
            } else if self.owns_memory(component.decl.ty) {
                let [to, from] = [&to, &from].map(|parent| self.part_of(parent, id, component));
                self.initialize_array(&to, &from.into());
            }
        }
    }

    fn part_of(&mut self, parent: &Ref, id: TypeId, component: &typed::Component) -> Section {
        self.component(Place::new(parent.clone(), Type::Derived(id)).into(), component, "")
    }

    fn release_components(&mut self, id: TypeId, object: Ref) {
        for component in self.program[id].components.iter().filter(|component| !component.decl.is_pointer) {
            if component.decl.is_allocatable {
                let holder = self.component_holder(object.clone(), component);
                self.deallocate_if_set(&holder);
            } else if self.owns_memory(component.decl.ty) {
                let part = self.part_of(&object, id, component);
                self.release(&part);
            }
        }
    }

    /// Ranks for which neither the type nor an ancestor has a subroutine are all finalized alike.
    fn finalize_any_rank(&mut self, id: TypeId, descriptor: Ref) {
        let holder = Holder::new(descriptor, Type::Derived(id), None, HeldLength::Fixed(1.into()));
        let holder = Holder { is_contiguous: true, ..holder };
        let lineage: Vec<_> = std::iter::successors(Some(id), |&id| self.program[id].parent).collect();
        let choices = |rank| lineage.iter().map(|&id| self.final_subroutine(id, rank)).collect::<Vec<_>>();
        let ranks: Vec<_> = (0..MAX_RANK).filter(|&rank| rank == 0 || choices(rank) != choices(MAX_RANK)).collect();
        let done = self.frame.proc.new_label();
        for rank in ranks {
            self.when(holder.run_time_rank().compare(Cond::Eq, rank as i64), |l| {
                let section = l.target(&holder.with_rank(rank), "");
                l.scoped(|l| l.finalize_as(&section, id));
                l.emit(StmtKind::Goto(done));
            });
        }
        self.scoped(|l| {
            let flat = l.flattened(&holder);
            let bounds = flat.bounds().into_iter().chain(std::iter::repeat((1.into(), 1.into()))).take(MAX_RANK);
            let section = l.packed(Place { at: flat.start(), ..flat.first.clone() }, bounds.collect());
            l.finalize_as(&section, id);
        });
        self.emit(StmtKind::Label(done));
    }
}
