//! A task becomes a procedure, as a parallel region does. Its maker gives its private copies their first values:
//! numbers travel as arguments, and the rest on the heap, where the task ends their lives.

use super::{Outlined, word};
use crate::Lowerer;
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
        if task.nest.is_none() {
            return self.spawn(task, Vec::new());
        }
        let count = match &task.count {
            Some(count) => self.index(count).binary(Op::Max, 1),
            None => self.ask(abi::omp_default_task_count::ENTRY, Vec::new()),
        };
        let count = self.pin(count);
        self.counted(LoopKind::Generated, count.clone(), |l, number| l.spawn(task, vec![number, count]));
    }

    /// For a TASKLOOP, `part` is this task's number and how many there are.
    fn spawn(&mut self, task: &Task, part: Vec<Expr>) {
        let flag = |l: &mut Self, condition: &Option<typed::Expr>, flag| {
            let is_set = condition.as_ref().map_or(false.into(), |condition| l.condition(condition));
            l.pin(is_set.select(word(flag), word(0)))
        };
        let flags = flag(self, &task.is_undeferred, abi::TASK_UNDEFERRED) | flag(self, &task.is_final, abi::TASK_FINAL);
        let uses = self.dependences(&task.dependences);
        let (numbers, others): (Vec<VarId>, Vec<_>) = task.given.iter().partition(|&&id| is_number(&self.program[id]));
        numbers.iter().for_each(|&id| self.declare(id, Life::Scoped));
        others.iter().for_each(|&id| self.declare_on_heap(id));
        self.statements(&task.setup);
        let place = |l: &mut Self, id| l.place(&l.program.variable_expr(id, l.frame.span));
        let part_count = part.len();
        let mut values = part;
        for &id in &numbers {
            let Place { at, element } = place(self, id);
            values.push(at.load(scalar_type(element.ty)));
        }
        let Outlined { entry, frame, bytes, exposed } = self.outlined(values, |l, values| {
            for (&id, value) in numbers.iter().zip(&values[part_count..]) {
                l.declare(id, Life::Scoped);
                let at = place(l, id).at;
                l.write(at, value.clone());
            }
            others.iter().for_each(|&id| l.defer(move |l| l.end_on_heap(id)));
            l.block_construct(&task.own, &task.body);
            if let (Some(nest), [number, count]) = (&task.nest, &values[..part_count]) {
                let space = l.space(nest, nest.collapsed);
                let size = l.pin(space.size());
                let [start, end] = [0, 1].map(|step| {
                    let before = number.clone() + step;
                    let extra = before.clone().binary(Op::Min, size.clone().binary(Op::Rem, count.clone()));
                    l.pin(before * (size.clone() / count.clone()) + extra)
                });
                l.when(start.clone().compare(Cond::Lt, end.clone()), |l| l.iterations(nest, &space, start, end));
            }
        });
        // The task may use these at any time until it has been waited for.
        for arg in &exposed {
            if let Expr::Address(at) = &arg.value {
                self.frame.proc.objects[at.object].target = true;
            }
        }
        let count = (task.dependences.len() as i64).into();
        let mut call = Call::runtime(abi::omp_task::ENTRY, vec![entry, frame, bytes.into(), flags, uses, count], None);
        call.args.extend(exposed);
        self.emit(StmtKind::Call(call));
    }

    /// The address of a pair for each: where it starts, and whether the task writes it.
    fn dependences(&mut self, dependences: &[(typed::Expr, bool)]) -> Expr {
        if dependences.is_empty() {
            return 0.into();
        }
        let pairs = self.scratch((16 * dependences.len() as i64).into());
        for (offset, (variable, writes)) in (0..).step_by(16).zip(dependences) {
            let start = self.section(variable).start();
            // Its address now matters, so it must stay in memory.
            self.frame.proc.objects[start.object].target = true;
            self.write(pairs.clone().field(offset), start.address());
            self.write(pairs.clone().field(offset + 8), i64::from(*writes));
        }
        pairs.address()
    }

    fn declare_on_heap(&mut self, id: VarId) {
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
