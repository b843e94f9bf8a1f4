//! A task becomes a procedure, as a parallel region does. Its maker gives its private copies their first values:
//! numbers travel as arguments, and the rest on the heap, where the task ends their lives.

use super::{Outlined, word};
use crate::Lowerer;
use crate::control::Destination;
use crate::section::Section;
use crate::value::{Element, Place, scalar_type};
use crate::variable::{Binding, Bound, Life};
use farro_abi::{memory, openmp as abi, program};
use farro_ir::high::{Call, Expr, LoopKind, Ref, StmtKind};
use farro_ir::{Cond, Op, Scalar, Storage};
use farro_sema::typed::{self, Task, Type, VarId};

fn is_number(variable: &typed::Variable) -> bool {
    let decl = &variable.decl;
    matches!(decl.ty, Type::Integer(_) | Type::Real(_) | Type::Logical(_)) && decl.rank() == 0 && !decl.is_indirect()
}

impl Lowerer<'_> {
    pub(super) fn task(&mut self, task: &Task) {
        // Stands for the whole of the reductions, in the dependences that put their parts in order.
        let whole = if task.combine.is_empty() { 0.into() } else { self.scratch(8.into()).address() };
        if task.nest.is_none() {
            return self.spawn(task, Vec::new(), whole);
        }
        let count = match &task.count {
            Some(count) => self.index(count).binary(Op::Max, 1),
            None => self.ask(abi::omp_default_task_count::ENTRY, Vec::new()),
        };
        let count = self.pin(count);
        self.counted(LoopKind::Generated, count.clone(), |l, number| l.spawn(task, vec![number, count], whole));
    }

    /// For a TASKLOOP, `part` is this task's number and how many there are.
    fn spawn(&mut self, task: &Task, part: Vec<Expr>, whole: Expr) {
        let flag = |l: &mut Self, condition: &Option<typed::Expr>, flag| {
            let is_set = condition.as_ref().map_or(false.into(), |condition| l.condition(condition));
            l.pin(is_set.select(word(flag), word(0)))
        };
        let flags = flag(self, &task.is_undeferred, abi::TASK_UNDEFERRED) | flag(self, &task.is_final, abi::TASK_FINAL);
        let mut uses = Vec::from_iter(task.dependences.iter().map(|(it, writes)| (self.identity(it), *writes)));
        let given = task.given.iter().filter(|id| !task.partial.contains(id));
        let (numbers, others): (Vec<VarId>, Vec<_>) = given.partition(|&&id| is_number(&self.program[id]));
        numbers.iter().for_each(|&id| self.declare(id, Life::Scoped));
        others.iter().for_each(|&id| _ = self.declare_on_heap(id));
        let partial = Vec::from_iter(task.partial.iter().map(|&id| (self.declare_on_heap(id), true)));
        self.statements(&task.setup);
        let place = |l: &mut Self, id| l.place(&l.program.variable_expr(id, l.frame.span));
        let part_count = part.len();
        let mut values = part;
        for &id in &numbers {
            let Place { at, element } = place(self, id);
            values.push(at.load(scalar_type(element.ty)));
        }
        let work = self.outlined(values, |l, values| {
            for (&id, value) in numbers.iter().zip(&values[part_count..]) {
                l.declare(id, Life::Scoped);
                let at = place(l, id).at;
                l.write(at, value.clone());
            }
            others.iter().for_each(|&id| l.defer(move |l| l.end_on_heap(id)));
            l.before(Destination::Cancel(abi::CANCEL_GROUP), |l| {
                l.block_construct(&task.own, &task.body);
                if let (Some(nest), [number, count]) = (&task.nest, &values[..part_count]) {
                    l.part_of_nest(nest, number, count);
                }
            });
        });
        uses.extend(partial.iter().cloned());
        let owns_memory = word(abi::TASK_OWNS_MEMORY);
        self.launch(work, if others.is_empty() { flags.clone() } else { flags.clone() | owns_memory.clone() }, uses);
        if !task.combine.is_empty() {
            // A second task waits for the first, and for the one that added the part before, so runs repeat.
            let combine = self.outlined(Vec::new(), |l, _| {
                l.statements(&task.combine);
                task.partial.iter().for_each(|&id| l.end_on_heap(id));
            });
            self.launch(combine, flags | owns_memory, [partial, vec![(whole, true)]].concat());
        }
    }

    /// Runs the part with this `number`, of `count` that are as equal as can be.
    fn part_of_nest(&mut self, nest: &typed::Nest, number: &Expr, count: &Expr) {
        let space = self.space(nest, nest.collapsed);
        let size = self.pin(space.size());
        let [start, end] = [0, 1].map(|step| {
            let before = number.clone() + step;
            let extra = before.clone().binary(Op::Min, size.clone().binary(Op::Rem, count.clone()));
            self.pin(before * (size.clone() / count.clone()) + extra)
        });
        self.when(start.clone().compare(Cond::Lt, end.clone()), |l| l.iterations(nest, &space, start, end));
    }

    /// `uses` are its dependences: each an address, with whether the task writes there.
    fn launch(&mut self, Outlined { entry, frame, bytes, exposed }: Outlined, flags: Expr, uses: Vec<(Expr, bool)>) {
        // The task may use these at any time until it has been waited for.
        for arg in &exposed {
            if let Expr::Address(at) = &arg.value {
                self.frame.proc.objects[at.object].target = true;
            }
        }
        let (count, mut address) = (uses.len() as i64, 0.into());
        if count > 0 {
            let pairs = self.scratch((16 * count).into());
            for (offset, (start, writes)) in (0..).step_by(16).zip(uses) {
                self.write(pairs.clone().field(offset), start);
                self.write(pairs.clone().field(offset + 8), i64::from(writes));
            }
            address = pairs.address();
        }
        let args = vec![entry, frame, bytes.into(), flags, address, count.into()];
        let mut call = Call::runtime(abi::omp_task::ENTRY, args, None);
        call.args.extend(exposed);
        self.emit(StmtKind::Call(call));
    }

    /// The address by which dependences know a variable.
    fn identity(&mut self, variable: &typed::Expr) -> Expr {
        let start = self.section(variable).start();
        // Its address now matters, so it must stay in memory.
        self.frame.proc.objects[start.object].target = true;
        self.pin(start.address())
    }

    /// Returns its address.
    fn declare_on_heap(&mut self, id: VarId) -> Expr {
        let (variable, decl) = (&self.program[id], &self.program[id].decl);
        let (object, address) = (self.object_for(variable, Storage::Pointee), self.var(Scalar::PTR));
        let at = Ref::new(object, address.into());
        let (binding, bytes) = if decl.is_indirect() {
            (self.bind_at(variable, at, None), (self.static_bytes(id) as i64).into())
        } else {
            let element = Element::text(decl.ty, self.declared_length(decl.length.as_ref(), None));
            let bounds = self.declared_bounds(decl);
            let section: Section = self.packed(Place { at, element }, bounds);
            let bytes = section.size() * self.element_bytes(section.element());
            (Binding::Direct(section), self.pin(bytes))
        };
        let memory = self.ask(memory::allocate::ENTRY, vec![Expr::clone(&bytes)]);
        self.when(crate::builder::is_null(memory.clone()), |l| {
            let args = vec![l.source_place(), l.c_string(&variable.name), bytes];
            l.run(program::allocation_error::ENTRY, args);
        });
        self.set(address, memory);
        self.frame.variables.insert(id, Bound::always(binding.clone()));
        self.start_life(variable, binding, Life::Returned);
        address.into()
    }

    fn end_on_heap(&mut self, id: VarId) {
        let at = match self.variable(id).binding {
            Binding::Direct(section) => {
                self.destroy(&section);
                section.start()
            }
            Binding::Held(holder) => {
                self.when((!holder.is_pointer).into(), |l| l.deallocate_if_set(&holder));
                holder.at
            }
            Binding::Value(_) => unreachable!("it has memory"),
        };
        self.run(memory::free::ENTRY, vec![at.address()]);
    }
}
