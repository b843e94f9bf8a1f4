//! Host association. An internal procedure gets the host's variables, with their bounds, as extra parameters.
//!
//! One that is passed as an argument has no way to get them, short of an executable stack. So its host also leaves
//! them in a frame, where a thunk finds them. The frame is static, unless the host can be active more than once: then
//! each activation has its own, and the runtime gives it an address that leads there.

use crate::Lowerer;
use crate::descriptor::HeldLength;
use crate::signature::{HiddenLength, Passing, Signature};
use crate::value::Value;
use crate::variable::{Binding, Bound};
use farro_abi::closure;
use farro_ir::high::{Arg, Call, Callee, Expr, Proc, Ref, StmtKind};
use farro_ir::{Effect, Linkage, Object, ObjectId, Objects, Scalar, Storage, Symbol};
use farro_sema::typed::{self, Body, ProcId, ProcedureKind, VarId};
use rustc_hash::FxHashMap;

/// A host's variables, as patterns for the bindings of its internal procedures.
pub struct Host {
    variables: FxHashMap<VarId, Bound>,
    objects: Objects,
}

/// What a binding depends on.
enum Part<'b> {
    Memory(&'b mut Ref),
    Number(&'b mut Expr),
}

/// A frame has a slot of this size for each parameter.
const SLOT_BYTES: i64 = 8;

/// Visits the parts that are not constant.
fn for_each_part(bound: &mut Bound, visit: &mut impl FnMut(Part)) {
    let mut visit = |part: Part| {
        if !matches!(part, Part::Number(Expr::Const(_))) {
            visit(part);
        }
    };
    visit(Part::Number(&mut bound.present));
    match &mut bound.binding {
        Binding::Direct(section) => {
            visit(Part::Memory(&mut section.first.at));
            section.for_each_number(&mut |number| visit(Part::Number(number)));
        }
        Binding::Held(holder) => {
            visit(Part::Memory(&mut holder.at));
            visit(match &mut holder.length {
                HeldLength::Fixed(length) => Part::Number(length),
                HeldLength::Stored(at) => Part::Memory(at),
            });
        }
        Binding::Value(Value::Scalar(address)) => visit(Part::Number(address)),
        Binding::Value(_) => {}
    }
}

/// `Bool` is neither passed nor stored.
fn passed_type(number: &Expr) -> Scalar {
    if number.ty() == Scalar::Bool { Scalar::I8 } else { number.ty() }
}

impl<'a> Lowerer<'a> {
    fn captured_by(&self, body: &'a Body) -> impl Iterator<Item = VarId> + use<'a> {
        let program = self.program;
        body.captured.iter().copied().filter(move |&id| !matches!(program[id].storage, typed::Storage::Pointee(_)))
    }

    fn internal_bodies(&self, host: &Body) -> impl Iterator<Item = &'a Body> + use<'a> {
        self.internals.get(&host.procedure).cloned().unwrap_or_default().into_iter()
    }

    /// The extra arguments in a call of `callee`.
    pub fn captured_arguments(&mut self, callee: ProcId) -> Vec<Arg> {
        self.arguments_for(self.bodies.get(&callee).map(|body| self.captured_by(body)).into_iter().flatten())
    }

    /// What [`Self::receive_variable`] expects for each of `variables`.
    pub fn arguments_for(&mut self, variables: impl IntoIterator<Item = VarId>) -> Vec<Arg> {
        let mut args = Vec::new();
        for id in variables {
            for_each_part(&mut self.variable(id), &mut |part| {
                args.push(match part {
                    Part::Memory(at) => {
                        let writable = !self.frame.proc.objects[at.object].read_only;
                        Arg { value: Ref { dims: Vec::new(), ..at.clone() }.address(), writable }
                    }
                    Part::Number(number) => Arg {
                        value: number.clone().cast(farro_ir::Op::ZeroExtend, passed_type(number)),
                        writable: false,
                    },
                });
            });
        }
        args
    }

    /// Makes the extra parameters of an internal procedure, and binds the host's variables to them.
    pub fn receive_captured(&mut self, body: &'a Body) {
        let Some((host_id, host)) = body.host.and_then(|host| self.hosts.remove_entry(&host)) else { return };
        let mut own_objects: FxHashMap<ObjectId, ObjectId> = FxHashMap::default();
        for id in self.captured_by(body) {
            self.receive_variable(id, host.variables[&id].clone(), &host.objects, &mut own_objects);
        }
        self.hosts.insert(host_id, host);
    }

    /// Binds `id` to new parameters. It is `bound` in another procedure, whose `objects` have `own_objects` here.
    pub fn receive_variable(
        &mut self,
        id: VarId,
        mut bound: Bound,
        objects: &Objects,
        own_objects: &mut FxHashMap<ObjectId, ObjectId>,
    ) -> Bound {
        for_each_part(&mut bound, &mut |part| match part {
            Part::Memory(at) => {
                let original = &objects[at.object];
                let is_whole = at.offset == 0 && at.base == Expr::Base(at.object);
                let object = Object {
                    storage: self.next_parameter(),
                    target: objects.is_target(at.object),
                    readable_bytes: if is_whole { objects.readable_bytes(at.object) } else { original.readable_bytes },
                    lends: None,
                    ..original.clone()
                };
                at.object = *own_objects.entry(at.object).or_insert_with(|| self.frame.proc.objects.push(object));
                (at.base, at.offset) = (self.parameter(&original.name, Scalar::PTR).into(), 0);
            }
            Part::Number(number) => {
                let passed = Value::Scalar(self.parameter("", passed_type(number)).into());
                *number = if number.ty() == Scalar::Bool { passed.truth() } else { passed.scalar() };
            }
        });
        if let Binding::Held(holder) = &bound.binding
            && holder.is_pointer
        {
            self.mark_pointer(holder, &self.program[id].name);
        }
        self.frame.variables.insert(id, bound.clone());
        bound
    }

    /// Makes the variables of `host`, which are all bound, available to its internal procedures.
    pub fn publish_captured(&mut self, host: &'a Body) {
        let mut variables = FxHashMap::default();
        for internal in self.internal_bodies(host) {
            variables.extend(self.captured_by(internal).map(|id| (id, self.variable(id))));
            if self.needs_thunk(internal) {
                self.fill_frame(internal);
            }
        }
        if !variables.is_empty() {
            self.hosts.insert(host.procedure, Host { variables, objects: self.frame.proc.objects.clone() });
        }
    }

    fn needs_thunk(&self, body: &'a Body) -> bool {
        body.escapes && self.captured_by(body).next().is_some()
    }

    fn static_frame(&mut self, procedure: ProcId, slots: usize) -> Ref {
        let name = Symbol::new(format!("{}.frame", self.program[procedure].link_name));
        self.zeroed_global(name, typed::Linkage::Private, slots as u64 * SLOT_BYTES as u64)
    }

    fn needs_closure(&self, body: &'a Body) -> bool {
        let is_reentrant =
            |host: &typed::Procedure| host.is_recursive || self.options.reentrant && host.kind != ProcedureKind::Main;
        self.needs_thunk(body) && body.host.is_some_and(|host| is_reentrant(&self.program[host]))
    }

    fn fill_frame(&mut self, body: &'a Body) {
        let (procedure, needs_closure) = (body.procedure, self.needs_closure(body));
        let args = self.captured_arguments(procedure);
        let frame = match needs_closure {
            true => self.scratch((args.len() as i64 * SLOT_BYTES).into()),
            false => self.static_frame(procedure, args.len()),
        };
        for (slot, Arg { value, .. }) in (0..).zip(args) {
            if let Expr::Address(at) = &value {
                self.frame.proc.objects[at.object].target = true;
            }
            let slot = frame.clone().field(slot * SLOT_BYTES);
            if needs_closure { self.write(slot, value) } else { self.write_until_return(slot, value) }
        }
        if needs_closure {
            self.frame.proc.objects[frame.object].target = true;
            let thunk = Expr::Function(self.thunk_symbol(procedure));
            let address = self.ask(closure::open_closure::ENTRY, vec![thunk, frame.address()]);
            self.frame.closures.insert(procedure, address.clone());
            let newest = self.newest_closure(procedure);
            self.write_until_return(newest, address.clone());
            self.defer(move |l| l.run(closure::close_closure::ENTRY, vec![address.clone()]));
        }
    }

    /// Where the host's other internal procedures, and its parallel regions, find the address of `procedure`.
    fn newest_closure(&mut self, procedure: ProcId) -> Ref {
        self.static_frame(procedure, 1)
    }

    /// Old programs recurse without saying so, and the older activation then needs its value back.
    fn write_until_return(&mut self, at: Ref, value: Expr) {
        let old = self.pin(at.clone().load(value.ty()));
        self.write(at.clone(), value);
        self.defer(move |l| l.write(at.clone(), old.clone()));
    }

    fn thunk_symbol(&self, procedure: ProcId) -> Symbol {
        Symbol::new(format!("{}.thunk", self.program[procedure].link_name))
    }

    /// An address at which `procedure` can be called with no extra arguments.
    pub fn procedure_address(&mut self, procedure: ProcId) -> Expr {
        if let Some(address) = self.frame.closures.get(&procedure) {
            return address.clone();
        }
        match self.bodies.get(&procedure) {
            Some(body) if self.needs_closure(body) => self.newest_closure(procedure).load(Scalar::PTR),
            Some(body) if self.needs_thunk(body) => Expr::Function(self.thunk_symbol(procedure)),
            _ => Expr::Function(Symbol::new(&self.program[procedure].link_name)),
        }
    }

    /// Follows the definition of `body`.
    pub fn define_thunk(&mut self, body: &'a Body) {
        let Some(target) = self.module.procs.last().filter(|_| self.needs_thunk(body)) else { return };
        let (callee, results) = (Callee::Direct(target.name.clone()), target.results.clone());
        let params: Vec<_> = target.params.iter().map(|param| param.ty).collect();
        let proc = Proc::new(self.thunk_symbol(body.procedure), Linkage::Internal, target.span);
        let signature = Signature::of(self.program, &self.program[body.procedure]);
        let order = crate::stacked::order(self.program, &self.program[body.procedure], &signature).unwrap_or_default();
        let padding = order.iter().filter(|slot| matches!(slot, crate::stacked::Slot::Padding(_))).count();
        let (own, captured) = params.split_at(parameter_count(&signature) + padding);
        self.define(proc, |l| {
            let frame = if l.needs_closure(body) {
                let object = l.frame.proc.objects.push(Object::new("", Storage::Pointee));
                Ref::new(object, l.ask(closure::closure_frame::ENTRY, Vec::new()))
            } else {
                l.static_frame(body.procedure, captured.len())
            };
            let mut args = Vec::new();
            for &ty in own {
                let value =
                    if ty == Scalar::PTR { l.pointer_parameter("").address() } else { l.parameter("", ty).into() };
                args.push(Arg { value, writable: true });
            }
            let slots = (0..).zip(captured).map(|(slot, &ty)| frame.clone().field(slot * SLOT_BYTES).load(ty));
            args.extend(slots.map(|value| Arg { value, writable: true }));
            let vars: Vec<_> = results.iter().map(|&ty| l.var(ty)).collect();
            l.emit(StmtKind::Call(Call::new(callee, args, vars.clone(), Effect::Anything)));
            l.emit(StmtKind::Return(vars.into_iter().map(Expr::from).collect()));
            l.frame.proc.results = results;
        });
    }
}

/// How many parameters come before the captured ones.
fn parameter_count(signature: &Signature) -> usize {
    let length = |length| usize::from(length != HiddenLength::None);
    let dummies = signature.dummies.iter().map(|dummy| {
        let values = if let Passing::Value(registers) = &dummy.passing { registers.len() } else { 1 };
        values + usize::from(dummy.has_presence_flag()) + length(dummy.length)
    });

    dummies.sum::<usize>() + usize::from(signature.has_hidden_result()) + length(signature.result_length)
}
