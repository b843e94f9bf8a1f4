//! OpenMP. A parallel region becomes a procedure whose parameters are the shared variables, so that the optimizer
//! knows as much of them as it does of any dummies.

mod loops;
mod tasks;

pub use loops::Space;

use crate::Lowerer;
use crate::builder::Frame;
use crate::control::Destination;
use crate::descriptor::{HeldLength, Holder};
use crate::value::scalar_type;
use crate::variable::{Binding, Bound};
use farro_abi::{Entry, openmp as abi};
use farro_ir::high::{Arg, Call, Callee, Expr, Proc, Ref, StmtKind, walk, walk_mut};
use farro_ir::{Cond, Effect, Linkage, Object, ObjectId, Op, Scalar, Storage, Symbol};
use farro_sema::typed::{self, BinaryOp, ExprKind, OpenMp, Stmt, VarId};
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// A region's frame has a slot of this size for each parameter.
const SLOT_BYTES: i64 = 16;
const RUNTIME_PREFIX: &str = "farro_omp_";

/// What a region that is being built knows of the procedure around it.
pub struct Region {
    outer: Frame,
    /// The variables that it has asked for, in the order of its parameters.
    shared: Vec<VarId>,
    objects: FxHashMap<ObjectId, ObjectId>,
}

/// What the runtime needs to call a procedure that has been made from a construct.
struct Outlined {
    entry: Expr,
    frame: Expr,
    bytes: i64,
    /// The addresses in the frame, for the optimizer.
    exposed: Vec<Arg>,
}

fn word(value: i32) -> Expr {
    Expr::int(Scalar::I32, value.into())
}

/// What the statements of an ATOMIC add to the integer `copy`, with its sign, if that is all that they do to it.
fn addend(copy: VarId, body: &[Stmt]) -> Option<(&typed::Expr, i64)> {
    let is_copy = |expr: &typed::Expr| expr.kind == ExprKind::Variable(copy);
    let update = body.iter().find_map(|stmt| match &stmt.kind {
        typed::StmtKind::Assign { target, value, .. } if is_copy(target) && target.ty.is_integer() => Some(value),
        _ => None,
    })?;
    let found = match &update.kind {
        ExprKind::Binary(BinaryOp::Add, own, other) | ExprKind::Binary(BinaryOp::Add, other, own) if is_copy(own) => {
            (&**other, 1)
        }
        ExprKind::Binary(BinaryOp::Subtract, own, other) if is_copy(own) => (&**other, -1),
        _ => return None,
    };
    (!found.0.contains(&is_copy)).then_some(found)
}

fn fence() -> Call {
    Call::new(Callee::Direct(Symbol::new(Call::FENCE)), Vec::new(), Vec::new(), Effect::Anything)
}

/// Other threads may use whatever the parameters lead to, so each synchronization is given all of it.
pub fn expose_parameters(proc: &mut Proc) {
    let exposed = |(id, object): (ObjectId, &Object)| match object.storage {
        Storage::Param(position) if !object.read_only => {
            Some(Arg { value: Ref::new(id, proc.params[position as usize].into()).address(), writable: true })
        }
        _ => None,
    };
    let exposed: Vec<Arg> = proc.objects.iter().filter_map(exposed).collect();
    let callees =
        |entries: &[&Entry]| Vec::from_iter(entries.iter().map(|entry| Callee::Direct(Symbol::new(entry.symbol))));
    let waits = callees(&[abi::omp_barrier::ENTRY, abi::omp_wait_for_children::ENTRY, abi::omp_end_group::ENTRY]);
    let mut others = callees(&[
        abi::omp_flush::ENTRY,
        abi::omp_cancel::ENTRY,
        abi::omp_next_chunk::ENTRY,
        abi::omp_ordered::ENTRY,
        abi::omp_await::ENTRY,
        abi::omp_exchange::ENTRY,
        abi::omp_add::ENTRY,
        abi::omp_post::ENTRY,
        abi::omp_task::ENTRY,
        abi::omp_take_turn::ENTRY,
        abi::omp_pass_turn::ENTRY,
        abi::omp_enter::ENTRY,
        abi::omp_leave::ENTRY,
        abi::omp_broadcast::ENTRY,
    ]);
    others.push(fence().callee);
    // A callee may have shared its dummies with tasks that are still running.
    let mut lent: Vec<ObjectId> = Vec::new();
    walk(&proc.body, &mut |stmt| match &stmt.kind {
        StmtKind::Call(call) if call.effect == Effect::Anything => {
            lent.extend(call.args.iter().filter_map(|arg| match &arg.value {
                Expr::Address(at) if arg.writable => Some(proc.objects.root(at.object)),
                _ => None,
            }))
        }
        _ => {}
    });
    let is_variable = |id: &ObjectId| {
        matches!(proc.objects[*id].storage, Storage::Local { bytes: Some(_) }) && !proc.objects[*id].name.is_empty()
    };
    let lent: Vec<Arg> = lent
        .into_iter()
        .filter(is_variable)
        .unique()
        .map(|id| Arg { value: Ref::start(id).address(), writable: true })
        .collect();
    walk_mut(&mut proc.body, &mut |stmt| match &mut stmt.kind {
        StmtKind::Call(call) if waits.contains(&call.callee) => call.args.extend(exposed.iter().chain(&lent).cloned()),
        StmtKind::Call(call) if others.contains(&call.callee) => call.args.extend(exposed.iter().cloned()),
        _ => {}
    });
}

impl Lowerer<'_> {
    pub fn openmp(&mut self, construct: &OpenMp) {
        self.frame.synchronizes = true;
        match construct {
            OpenMp::Parallel { threads, binding, is_cancellable, body } => {
                self.parallel(threads.as_ref(), *binding, *is_cancellable, body)
            }
            OpenMp::Cancel { kind, is_requested } => {
                let is_requested = self.condition(is_requested);
                self.cancel(*kind, is_requested);
            }
            OpenMp::Share(share) => self.share(share),
            OpenMp::Barrier => {
                self.run(abi::omp_barrier::ENTRY, Vec::new());
                self.cancel(abi::CANCEL_PARALLEL, false.into());
            }
            OpenMp::Flush => self.run(abi::omp_flush::ENTRY, Vec::new()),
            OpenMp::Atomic { variable, copy, body } => self.atomic(variable, *copy, body),
            OpenMp::Workshare(body) => self.workshare(body),
            OpenMp::Task(task) => self.task(task),
            OpenMp::TaskWait => self.run(abi::omp_wait_for_children::ENTRY, Vec::new()),
            OpenMp::TaskGroup(body) => {
                self.between(abi::omp_begin_group::ENTRY, body, abi::omp_end_group::ENTRY, Vec::new())
            }
            OpenMp::Doacross(sink) => self.doacross(sink),
            OpenMp::Master(thread, body) => {
                let thread = self.index(thread);
                let is_master = self.is_thread(thread);
                self.when(is_master, |l| l.statements(body));
            }
            OpenMp::Ordered(body) => self.between(abi::omp_ordered::ENTRY, body, abi::omp_flush::ENTRY, Vec::new()),
            OpenMp::InTurn(body) => {
                self.between(abi::omp_take_turn::ENTRY, body, abi::omp_pass_turn::ENTRY, Vec::new())
            }
            OpenMp::Exclusive(name, body) => {
                let lock = self.zeroed_global(Symbol::new(format!("farro.{name}")), typed::Linkage::Common, 8);
                self.between(abi::omp_enter::ENTRY, body, abi::omp_leave::ENTRY, vec![lock.address()]);
            }
            OpenMp::Broadcast { variables, is_source } => {
                let is_source = match is_source {
                    Some(is_source) => self.condition(is_source),
                    None => self.is_thread(0.into()),
                };
                let is_source = self.pin(is_source);
                variables.iter().for_each(|&id| self.broadcast(id, is_source.clone()));
            }
        }
    }

    /// A point of cancellation. It is nothing in a construct that cannot be cancelled.
    fn cancel(&mut self, kind: i32, is_requested: Expr) {
        if self.is_before(Destination::Cancel(kind)) {
            let args = vec![word(kind), is_requested.cast(Op::ZeroExtend, Scalar::I32)];
            let is_cancelled = self.ask(abi::omp_cancel::ENTRY, args).compare(Cond::Ne, word(0));
            self.when(is_cancelled, |l| l.leave(Destination::Cancel(kind)));
        }
    }

    fn atomic(&mut self, variable: &typed::Expr, copy: VarId, body: &[Stmt]) {
        let shared = self.place(variable).at;
        let addend = addend(copy, body);
        let (shared, copy) = (self.pin_ref(shared), self.place(&self.program.variable_expr(copy, self.frame.span)).at);
        let (ty, bits) = (scalar_type(variable.ty), scalar_type(typed::Type::Integer(variable.ty.kind().unwrap_or(8))));
        let read = |at: &Ref| at.clone().load(ty).cast(Op::Bitcast, bits).convert(Scalar::I64);
        if let Some((addend, sign)) = addend {
            let addend = self.index(addend) * sign;
            let old = self.ask(abi::omp_add::ENTRY, vec![shared.address(), bits.bytes().into(), addend]);
            self.write(copy, old.convert(ty));
            return self.statements(body);
        }
        // Only a first guess, which the exchange puts right.
        let old = self.var_with(read(&shared));
        self.repeat(|l, done| {
            l.write(copy.clone(), Expr::from(old).convert(bits).cast(Op::Bitcast, ty));
            l.statements(body);
            let seen =
                l.ask(abi::omp_exchange::ENTRY, vec![shared.address(), bits.bytes().into(), old.into(), read(&copy)]);
            l.jump_if(seen.clone().compare(Cond::Eq, old), done);
            l.set(old, seen);
        });
    }

    fn is_thread(&mut self, number: Expr) -> Expr {
        self.ask(abi::omp_own_number::ENTRY, Vec::new()).compare(Cond::Eq, number)
    }

    fn between(&mut self, before: &Entry, body: &[Stmt], after: &Entry, args: Vec<Expr>) {
        self.run(before, args.clone());
        self.statements(body);
        self.run(after, args);
    }

    /// Emits a call that may set a lock or wait at a barrier, after which shared variables must be read again.
    pub fn fenced(&mut self, callee: &typed::Procedure, mut call: Call) {
        if ["get_thread_num", "get_num_threads"].map(Some).contains(&callee.link_name.strip_prefix(RUNTIME_PREFIX)) {
            // Each region is a procedure of its own, so these never change within one.
            call.effect = Effect::None;
        }
        let may_wait = match callee.link_name.starts_with(RUNTIME_PREFIX) {
            true => callee.name.ends_with("_lock"),
            false => self.frame.region.is_some() && !callee.is_pure,
        };
        self.frame.synchronizes |= may_wait;
        for call in [may_wait.then(fence), Some(call), may_wait.then(fence)].into_iter().flatten() {
            self.emit(StmtKind::Call(call));
        }
    }

    fn parallel(&mut self, threads: Option<&typed::Expr>, binding: i32, is_cancellable: bool, body: &[Stmt]) {
        let threads = threads.map_or(0.into(), |threads| self.pinned_index(threads));
        let Outlined { entry, frame, exposed, .. } = self.outlined(Vec::new(), |l, _| match is_cancellable {
            true => l.before(Destination::Cancel(abi::CANCEL_PARALLEL), |l| l.region(body)),
            false => l.region(body),
        });
        let mut call = Call::runtime(abi::omp_parallel::ENTRY, vec![entry, frame, threads, word(binding)], None);
        call.args.extend(exposed);
        self.emit(StmtKind::Call(call));
    }

    /// Makes a procedure of what `build` emits. That gets its own copies of `values`, and shares every variable.
    fn outlined(&mut self, values: Vec<Expr>, build: impl FnOnce(&mut Self, &[Expr])) -> Outlined {
        let stem = self.frame.proc.name.clone();
        let name =
            (0..).map(|number| Symbol::new(format!("{stem}.region{number}"))).find(|name| self.statics.claim(name));
        let (name, span) = (name.expect("some number is free"), self.frame.span);
        let mut proc = Proc::new(name.clone(), Linkage::Internal, span);
        proc.source_name = self.frame.proc.source_name.clone();

        let outer = std::mem::replace(&mut self.frame, Frame::new(proc));
        self.frame.region = Some(Box::new(Region { outer, shared: Vec::new(), objects: FxHashMap::default() }));
        let copies: Vec<Expr> = values.iter().map(|value| self.parameter("", value.ty()).into()).collect();
        self.scoped(|l| build(l, &copies));
        let Region { outer, shared, .. } = *self.frame.region.take().expect("the region is still open");
        // An associate name arrives apart from its selector, which may arrive too.
        if shared.iter().any(|&id| matches!(self.program[id].storage, typed::Storage::Associate)) {
            self.frame.proc.objects.values_mut().for_each(|object| object.target |= !object.name.is_empty());
        }
        self.finish_procedure(outer);

        let args: Vec<Arg> =
            values.into_iter().map(crate::argument::by_value).chain(self.arguments_for(shared)).collect();
        let bytes = SLOT_BYTES * args.len().max(1) as i64;
        let frame = self.scratch(bytes.into());
        for (slot, arg) in (0..).zip(&args) {
            self.write(frame.clone().field(slot * SLOT_BYTES), arg.value.clone());
        }
        let entry = Symbol::new(format!("{name}.entry"));
        self.define(Proc::new(entry.clone(), Linkage::Internal, span), |l| {
            let frame = l.pointer_parameter("");
            let load = |(slot, arg): (i64, &Arg)| Arg {
                value: frame.clone().field(slot * SLOT_BYTES).load(arg.value.ty()),
                writable: true,
            };
            let args = (0..).zip(&args).map(load).collect();
            l.emit(StmtKind::Call(Call::new(Callee::Direct(name), args, Vec::new(), Effect::Anything)));
        });
        let exposed = args.into_iter().filter(|arg| matches!(arg.value, Expr::Address(_))).collect();
        Outlined { entry: Expr::Function(entry), frame: frame.address(), bytes, exposed }
    }

    /// Inside a region, makes parameters for a variable of the procedure around it.
    pub fn shared_variable(&mut self, id: VarId) -> Option<Bound> {
        self.frame.region.as_ref()?;
        if matches!(self.program[id].storage, typed::Storage::Constant(_) | typed::Storage::Pointee(_))
            || self.static_location(id).is_some()
        {
            return None;
        }
        let mut region = self.frame.region.take()?;
        std::mem::swap(&mut self.frame, &mut region.outer);
        let bound = self.variable(id);
        std::mem::swap(&mut self.frame, &mut region.outer);
        let bound = self.receive_variable(id, bound, &region.outer.proc.objects, &mut region.objects);
        region.shared.push(id);
        self.frame.region = Some(region);
        Some(bound)
    }

    fn broadcast(&mut self, id: VarId, is_source: Expr) {
        let (binding, name) = (self.variable(id).binding, &self.program[id].name);
        let own = match &binding {
            Binding::Direct(section) => section.start(),
            Binding::Held(holder) => holder.at.clone(),
            Binding::Value(_) => return self.unsupported("copying this to other threads"),
        };
        let address = self.ask(
            abi::omp_broadcast::ENTRY,
            vec![own.clone().address(), is_source.clone().cast(Op::ZeroExtend, Scalar::I32)],
        );
        let theirs = Ref::new(self.frame.proc.objects.push(Object::new(name, Storage::Pointee)), address.clone());
        self.frame.proc.objects[own.object].target = true;
        self.when(!is_source, |l| match binding {
            Binding::Direct(to) => {
                let from = l.packed(crate::value::Place { at: theirs, element: to.element().clone() }, to.bounds());
                l.assign_array(&to, from.into(), None);
            }
            Binding::Held(to) => {
                let length = match to.length.clone() {
                    HeldLength::Stored(at) => {
                        HeldLength::Stored(Ref::new(theirs.object, address + (at.address() - own.address())))
                    }
                    fixed => fixed,
                };
                let from = Holder { at: theirs, length, ..to.clone() };
                if to.is_pointer {
                    return l.copy_holder(&to, &from);
                }
                let copy = |l: &mut Self| {
                    let values = l.target(&from, "").into();
                    l.assign_allocatable(&to, values, false, name);
                };
                l.branch(from.is_set(), copy, |l| l.deallocate_if_set(&to));
            }
            Binding::Value(_) => {}
        });
        self.run(abi::omp_barrier::ENTRY, Vec::new());
    }

    /// Where this thread has the variable that lies `offset` bytes into the global `symbol`.
    pub fn threadprivate(&mut self, id: VarId, symbol: Symbol, offset: u64) -> Ref {
        let variable = &self.program[id];
        let bytes = match variable.storage {
            typed::Storage::InBlock { block, .. } => self.program[block].size,
            _ => self.static_bytes(id),
        };
        let initial = self.initial_copy(id, &symbol);
        // The copy counts as owned by its part of the original, so it overlaps just the copies of what that overlaps.
        let part = Storage::Static { symbol: symbol.clone(), offset, bytes: self.static_bytes(id) };
        let owner = self.object_for(variable, part);
        self.frame.proc.objects[owner].target = true;
        let (original, initial) = (self.global(symbol, bytes, false), self.global(initial, 8, true));
        self.frame.proc.objects[original.object].target = true;
        let (mut lookup, address) = self.block(|l| {
            let copy = l
                .ask(abi::omp_threadprivate::ENTRY, vec![original.address(), (bytes as i64).into(), initial.address()]);
            l.pin(copy + offset as i64)
        });
        self.frame.prologue.append(&mut lookup);
        let object = self.object_for(variable, Storage::Owned { owner, field: None });
        Ref::new(object, address)
    }
}
