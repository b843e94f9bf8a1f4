//! Defines procedures: receives the arguments, sets up the variables, and returns the result.
//!
//! Each ENTRY is a procedure of its own, with a copy of the body, so that every one optimizes like any other.

use crate::Lowerer;
use crate::array::Array;
use crate::builder::is_null;
use crate::control::Destination;
use crate::descriptor::{HeldLength, Holder, MAX_RANK, holder_bytes};
use crate::section::Section;
use crate::signature::{Dummy, HiddenLength, Passing, Returning, Signature};
use crate::stacked;
use crate::value::{Element, Place};
use crate::variable::{Binding, Bound, Life};
use farro_abi::{program, threads};
use farro_ir::high::{Call, Callee, Expr, Proc, Ref, StmtKind, Var};
use farro_ir::{Cond, Effect, Linkage, Object, Scalar, Storage, Symbol};
use farro_sema::typed::{self, Body, Dimensions, Intent, ProcId, ProcedureKind, Type, VarId, Variable};
use rustc_hash::FxHashMap;

/// The caller's memory for a result, and the length that comes with it.
type HiddenResult = (Ref, Option<HeldLength>);

/// The parameters that carry one dummy or hidden result.
struct Received {
    values: Vec<Expr>,
    /// The object that the first of them points to.
    storage: Storage,
    flag: Option<Expr>,
    length: Option<HeldLength>,
}

/// Room for the largest result that travels in registers or that ENTRY points share.
const SHARED_RESULT_BYTES: u64 = 64;

/// Scalars and small arrays are taken to be as large as declared. Old code declares large ones freely.
const MOST_READABLE_BYTES: u64 = 128;

impl<'a> Lowerer<'a> {
    pub fn define_body(&mut self, body: &'a Body) {
        for &id in std::iter::once(&body.procedure).chain(&body.entries) {
            let procedure = &self.program[id];
            let _step = farro_source::steps::Step::begin("front", "lower", &procedure.name, procedure.span);
            let is_private = matches!(procedure.kind, ProcedureKind::Internal | ProcedureKind::Main);
            let linkage = if is_private { Linkage::Internal } else { Linkage::Export };
            let mut proc = Proc::new(Symbol::new(&procedure.link_name), linkage, procedure.span);
            proc.source_name = procedure.name.clone();
            self.define(proc, |l| l.procedure(body, id));
            let finished = self.module.procs.last().filter(|&proc| procedure.is_pure && self.is_self_contained(proc));
            self.self_contained.extend(finished.map(|proc| proc.name.clone()));
        }
        self.define_thunk(body);
        if self.program[body.procedure].kind == ProcedureKind::Main {
            self.define_c_main(body.procedure);
        }
    }

    pub fn parameter(&mut self, name: &str, ty: Scalar) -> Var {
        let var = self.frame.proc.new_var(name, ty);
        self.frame.proc.params.push(var);
        var
    }

    /// The storage of the object that the next parameter will point to.
    pub fn next_parameter(&self) -> Storage {
        Storage::Param(self.frame.proc.params.len() as u32)
    }

    /// A parameter that points to an object of its own.
    pub fn pointer_parameter(&mut self, name: &str) -> Ref {
        let object = Object::new(name, self.next_parameter());
        Ref::new(self.frame.proc.objects.push(object), self.parameter(name, Scalar::PTR).into())
    }

    fn define_c_main(&mut self, main: ProcId) {
        let main = &self.program[main];
        self.define(Proc::new(Symbol::new("main"), Linkage::Export, main.span), |l| {
            l.frame.proc.results = vec![Scalar::I32];
            let arguments = vec![l.parameter("argc", Scalar::I32).into(), l.parameter("argv", Scalar::PTR).into()];
            if let Some(level) = l.options.processor_level {
                l.run(threads::require_processor::ENTRY, vec![Expr::int(Scalar::I32, level.into())]);
            }
            l.run(program::program_start::ENTRY, arguments);
            for &(setting, value) in &l.options.settings {
                l.run(program::program_setting::ENTRY, vec![Expr::int(Scalar::I32, setting.into()), value.into()]);
            }
            let callee = Callee::Direct(Symbol::new(&main.link_name));
            l.emit(StmtKind::Call(Call::new(callee, Vec::new(), Vec::new(), Effect::Anything)));
            l.run(program::program_end::ENTRY, Vec::new());
        });
    }

    fn procedure(&mut self, body: &'a Body, id: ProcId) {
        let procedure = &self.program[id];
        let signature = Signature::of(self.program, procedure);
        let (hidden_result, mut received) = self.receive(procedure, &signature);
        self.receive_captured(body);
        let has_alternates =
            std::iter::once(&body.procedure).chain(&body.entries).any(|&id| self.program[id].dummies.contains(&None));
        self.frame.jumps.alternate = has_alternates.then(|| self.var_with(Expr::int(Scalar::I32, 0)));
        let shared_result = (!body.entries.is_empty()).then(|| self.frame.proc.new_local(Some(SHARED_RESULT_BYTES)));
        let life = if procedure.kind == ProcedureKind::Main { Life::Endless } else { Life::Scoped };
        let results = self.scoped(|l| {
            // Scalar dummies go first: statement order does not bind the bounds that mention them.
            let is_simple = |&&id: &&VarId| {
                let variable = &l.program[id];
                let decl = &variable.decl;
                matches!(variable.storage, typed::Storage::Dummy) && decl.rank() == 0 && decl.length.is_none()
            };
            let (simple, others): (Vec<&VarId>, Vec<_>) = body.variables.iter().partition(is_simple);
            for &id in simple.into_iter().chain(others) {
                let variable = &l.program[id];
                l.frame.definitions.clear();
                match variable.storage {
                    typed::Storage::Dummy => l.bind_dummy(id, received.remove(&id)),
                    typed::Storage::Result => l.bind_result(id, procedure, hidden_result.as_ref(), shared_result),
                    typed::Storage::Local => l.declare(id, life),
                    typed::Storage::InBlock { block, .. } if l.program[block].linkage.is_none() => {
                        l.start_equivalenced(id)
                    }
                    _ => {}
                }
            }
            if body.uses_float_state && life == Life::Scoped {
                crate::intrinsics::borrow_state(l);
            }
            l.check_recursion(body);
            l.publish_captured(body);
            l.map_on_entry(body);
            let description = l.describe_locals(body, id);
            l.before(Destination::Return, |l| {
                if id != body.procedure {
                    let label = l.frame.proc.new_label();
                    l.frame.jumps.entry = Some((id, label));
                    l.emit(StmtKind::Goto(label));
                }
                l.region(&body.stmts);
                l.frame.span = body.end;
            });
            if life == Life::Endless && !l.options.cluster {
                body.variables.iter().for_each(|&id| l.keep_in_sight(id));
            }
            if let Some(description) = description {
                l.describe_statics(body, description);
            }
            l.results(procedure, &signature, hidden_result.as_ref())
        });
        if let Some(order) = stacked::order(self.program, procedure, &signature) {
            self.reorder_parameters(&order);
        }
        self.frame.proc.results = results.iter().map(Expr::ty).collect();
        if !results.is_empty() {
            self.emit(StmtKind::Return(results));
        }
    }

    fn reorder_parameters(&mut self, order: &[stacked::Slot]) {
        let natural = std::mem::take(&mut self.frame.proc.params);
        let params = stacked::arranged(&natural, order, |ty| self.var(ty));
        for object in self.frame.proc.objects.values_mut() {
            if let Storage::Param(position) = &mut object.storage {
                let moved = params.iter().position(|&param| param == natural[*position as usize]);
                *position = moved.expect("every parameter is kept") as u32;
            }
        }
        self.frame.proc.params = params;
    }

    fn receive_values(&mut self, name: &str, registers: &[Scalar]) -> Received {
        let storage = self.next_parameter();
        let values = registers.iter().map(|&register| self.parameter(name, register).into()).collect();
        Received { values, storage, flag: None, length: None }
    }

    fn receive_length(&mut self, length: HiddenLength) -> Option<HeldLength> {
        match length {
            HiddenLength::None => None,
            HiddenLength::Value => Some(HeldLength::Fixed(self.parameter("", Scalar::I64).into())),
            HiddenLength::Address => Some(HeldLength::Stored(self.pointer_parameter(""))),
        }
    }

    /// Makes the parameters: those of a hidden result, and those of each dummy.
    fn receive(
        &mut self,
        procedure: &typed::Procedure,
        signature: &Signature,
    ) -> (Option<HiddenResult>, FxHashMap<VarId, (Dummy, Received)>) {
        let result = signature
            .has_hidden_result()
            .then(|| (self.pointer_parameter(&procedure.name), self.receive_length(signature.result_length)));
        let mut dummies = Vec::new();
        for (&id, dummy) in procedure.dummies.iter().flatten().zip(&signature.dummies) {
            let registers =
                if let Passing::Value(registers) = &dummy.passing { &registers[..] } else { &[Scalar::PTR] };
            dummies.push((id, (dummy.clone(), self.receive_values(&self.program[id].name, registers))));
        }
        for (_, (_, received)) in dummies.iter_mut().filter(|(_, (dummy, _))| dummy.has_presence_flag()) {
            received.flag =
                Some(Expr::from(self.parameter("", Scalar::I8)).compare(Cond::Ne, Expr::int(Scalar::I8, 0)));
        }
        for (_, (dummy, received)) in &mut dummies {
            received.length = self.receive_length(dummy.length);
        }
        (result, dummies.into_iter().collect())
    }

    /// Zeros that stand for a dummy of another ENTRY point, since bounds may still mention it.
    fn stand_in(&mut self, variable: &Variable) -> (Dummy, Received) {
        let dummy = Dummy::of(self.program, variable, false);
        let bytes = holder_bytes(Type::ClassAny, Some(MAX_RANK));
        let zeros = Ref::start(self.frame.proc.new_local(Some(bytes as u64)));
        self.fill_bytes(zeros.clone(), 0, bytes.into());
        let values = match &dummy.passing {
            Passing::Value(registers) => registers.iter().map(|&register| self.var(register).into()).collect(),
            _ => vec![self.var_with(zeros.clone().address()).into()],
        };
        self.frame.proc.objects[zeros.object].target = true;
        let length = match dummy.length {
            HiddenLength::None => None,
            HiddenLength::Value => Some(HeldLength::Fixed(self.var_with(0).into())),
            HiddenLength::Address => Some(HeldLength::Stored(zeros)),
        };
        let flag = Some(self.var_with(false).into());
        (dummy, Received { values, storage: Storage::Pointee, flag, length })
    }

    fn bind_dummy(&mut self, id: VarId, received: Option<(Dummy, Received)>) {
        let variable = &self.program[id];
        let is_received = received.is_some();
        let (dummy, Received { values, storage, flag, length }) = received.unwrap_or_else(|| self.stand_in(variable));
        let present = match dummy.is_optional {
            true => self.pin(flag.unwrap_or_else(|| !is_null(values[0].clone()))),
            false => true.into(),
        };
        if is_received {
            self.check_actual_length(variable, length.as_ref(), &present);
        }
        let binding = match dummy.passing {
            Passing::Procedure => {
                if let Some(HeldLength::Fixed(length)) = length {
                    self.frame.result_lengths.insert(id, length);
                }
                Binding::Value(values[0].clone().into())
            }
            Passing::Value(_) => {
                let storage = Storage::Local { bytes: Some(self.static_bytes(id)) };
                let place = Place::new(Ref::start(self.object_for(variable, storage)), dummy.ty);
                self.scoped(|l| {
                    let value = l.join_registers(values, dummy.ty);
                    l.store(place.clone(), value);
                });
                Binding::Direct(place.into())
            }
            Passing::Address | Passing::Holder | Passing::Descriptor => {
                let at = Ref::new(self.dummy_object(variable, &dummy, storage), values[0].clone());
                match dummy.passing {
                    _ if dummy.has_c_descriptor => self.bind_c_descriptor(variable, &dummy, at, present.clone()),
                    Passing::Descriptor => {
                        let assumed = if let Some(HeldLength::Fixed(length)) = length { Some(length) } else { None };
                        let length = HeldLength::Fixed(self.declared_length(variable.decl.length.as_ref(), assumed));
                        self.bind_described(variable, Holder::declared(at, &variable.decl, length), present.clone())
                    }
                    _ => self.bind_at(variable, at, length),
                }
            }
        };
        let binding = match binding {
            Binding::Direct(section) if variable.is_value && !matches!(dummy.passing, Passing::Value(_)) => {
                Binding::Direct(self.private_copy(section, present.clone()))
            }
            binding => binding,
        };
        if variable.intent == Some(Intent::Out) && is_received {
            self.when(present.clone(), |l| l.undefine(variable, &binding));
        }
        self.frame.variables.insert(id, Bound { binding, present });
    }

    fn check_actual_length(&mut self, dummy: &Variable, actual: Option<&HeldLength>, present: &Expr) {
        let (Some(HeldLength::Fixed(actual)), true) =
            (actual, self.options.check_bounds && dummy.decl.ty.is_character())
        else {
            return;
        };
        // The elements of an array may be regrouped.
        if !matches!(dummy.decl.dims, Dimensions::Explicit(_)) {
            let declared = self.declared_length(dummy.decl.length.as_ref(), Some(actual.clone()));
            let cond = if dummy.decl.is_indirect() || dummy.decl.rank() > 0 { Cond::Ne } else { Cond::Lt };
            let message = format!("the argument for '{}' has length {{}}, but {{}} is declared", dummy.name);
            // NULL() arrives with no length.
            let has_length = actual.clone().compare(Cond::Ne, 0) | !dummy.decl.is_indirect();
            self.fail_with(
                actual.clone().compare(cond, declared.clone()) & present.clone() & has_length,
                &message,
                &[actual, &declared],
            );
        }
    }

    fn dummy_object(&mut self, variable: &Variable, dummy: &Dummy, storage: Storage) -> farro_ir::ObjectId {
        let decl = &variable.decl;
        let readable = match dummy.passing {
            _ if dummy.is_optional || dummy.room().is_none() => None,
            Passing::Address if decl.ty.is_character() => None,
            Passing::Address => {
                self.program.storage_size(decl).filter(|&bytes| bytes <= MOST_READABLE_BYTES || decl.rank() == 0)
            }
            _ => Some(holder_bytes(decl.ty, dummy.rank) as u64),
        };
        let id = self.object_for(variable, storage);
        let object = &mut self.frame.proc.objects[id];
        object.readable_bytes = readable.unwrap_or(0);
        object.read_only = !dummy.is_writable() && !object.target && !object.volatile;
        id
    }

    /// An assumed-shape, assumed-rank or polymorphic dummy, whose descriptor is read once.
    pub fn bind_described(&mut self, variable: &Variable, holder: Holder, present: Expr) -> Binding {
        let decl = &variable.decl;
        if holder.rank.is_none() {
            return Binding::Held(holder);
        }
        let mut section = self.guarded(present, |l| {
            let section = l.target(&holder, &variable.name);
            let section = match &decl.dims {
                Dimensions::Explicit(bounds) if holder.is_contiguous || variable.decl.is_assumed_size() => {
                    let bounds = l.explicit_bounds(bounds);
                    l.packed(Place { at: section.start(), ..section.first }, bounds)
                }
                _ => section.rebased(),
            };
            l.pin_section(section)
        });
        if let Dimensions::AssumedShape(lowers) = &decl.dims {
            section.axes.iter_mut().zip(lowers).for_each(|(axis, lower)| axis.lower = self.pinned_index(lower));
        }
        Binding::Direct(section)
    }

    /// The callee's own copy of a VALUE dummy that came by address.
    fn private_copy(&mut self, actual: Section, present: Expr) -> Section {
        let element = actual.element().clone();
        let bytes = self.guarded(present.clone(), |l| {
            let bytes = actual.size() * l.element_bytes(&element);
            l.pin(bytes)
        });
        let first = Place { at: self.scratch(bytes), element };
        let mut copy = self.guarded(present.clone(), |l| {
            let copy = l.packed(first, actual.bounds());
            l.initialize_array(&copy, &Array::from(actual));
            copy
        });
        let owned = copy.clone();
        let is_present = present.clone();
        self.defer(move |l| l.when(is_present.clone(), |l| l.release(&owned)));
        copy.first.at.base = self.pin(present.select(copy.first.at.base.take(), 0.into()));
        copy
    }

    /// What INTENT(OUT) does on entry.
    fn undefine(&mut self, variable: &Variable, binding: &Binding) {
        match binding {
            Binding::Held(holder) if variable.decl.is_allocatable => self.deallocate_if_set(holder),
            Binding::Direct(section) if !variable.decl.is_assumed_size() => {
                self.destroy(section);
                self.default_initialize(section);
            }
            _ => {}
        }
    }

    fn bind_result(
        &mut self,
        id: VarId,
        procedure: &typed::Procedure,
        hidden: Option<&(Ref, Option<HeldLength>)>,
        shared: Option<farro_ir::ObjectId>,
    ) {
        let variable = &self.program[id];
        let decl = &variable.decl;
        let is_like_own = procedure.result.is_some_and(|own| self.program[own].decl.ty == decl.ty);
        let binding = match (hidden.filter(|_| is_like_own).cloned(), shared) {
            (Some((at, length)), _) => {
                self.frame.proc.objects[at.object].target |= variable.is_target;
                if decl.rank() > 0 && !decl.is_indirect() {
                    let holder = Holder::declared(at, decl, HeldLength::Fixed(1.into()));
                    let at = Ref::new(self.held_object(&holder, &variable.name), self.pin(holder.data()));
                    self.bind_at(variable, at, length)
                } else {
                    self.bind_at(variable, at, length)
                }
            }
            (None, Some(shared))
                if self.program.storage_size(decl).is_some_and(|bytes| bytes <= SHARED_RESULT_BYTES) =>
            {
                self.frame.proc.objects[shared].target |= variable.is_target;
                self.bind_at(variable, Ref::start(shared), None)
            }
            _ => return self.declare(id, Life::Returned),
        };
        self.frame.variables.insert(id, Bound::always(binding.clone()));
        self.start_life(variable, binding, Life::Returned);
    }

    /// What the procedure returns in registers, pinned.
    fn results(
        &mut self,
        procedure: &typed::Procedure,
        signature: &Signature,
        hidden: Option<&(Ref, Option<HeldLength>)>,
    ) -> Vec<Expr> {
        let result = procedure.result.map(|id| self.program.variable_expr(id, self.frame.span));
        let values = match (&signature.returning, result) {
            (Returning::Alternate, _) => self.frame.jumps.alternate.map(Expr::from).into_iter().collect(),
            (Returning::Value(registers), Some(result)) => {
                let value = self.value(&result);
                self.split_into_registers(value, result.ty, registers)
            }
            (Returning::Address, Some(result)) => {
                let holder = self.holder(&result).expect("the result is a pointer or allocatable");
                let handed = if holder.is_pointer { holder.at } else { self.handed_over(holder.at) };
                vec![handed.load(Scalar::PTR)]
            }
            // C callers may use the address of a structure that comes back through memory.
            (Returning::Memory, Some(result)) if !result.ty.is_character() => hidden
                .map_or(Vec::new(), |(at, _)| vec![at.base.clone(); crate::signature::memory_results(self.program)]),
            _ => Vec::new(),
        };
        values.into_iter().map(|value| self.pin(value)).collect()
    }

    /// Moves the address in a scalar allocatable out of it, in a way that the optimizer cannot look through.
    fn handed_over(&mut self, allocatable: Ref) -> Ref {
        let copy = self.temporary(Element::of(Type::Integer(8))).at;
        self.move_bytes(copy.clone(), allocatable, 8.into());
        copy
    }
}
