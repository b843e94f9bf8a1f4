//! Calls an HPF_LOCAL procedure from global code: every rank runs it, on its own part of each assumed-shape argument.

use crate::Lowerer;
use crate::argument::{Actual, Supplied};
use crate::section::Section;
use crate::signature::{Dummy, Passing};
use crate::value::Place;
use crate::variable::{Binding, Bound};
use farro_abi::mapping as abi;
use farro_ir::high::{Callee, Expr, Ref};
use farro_ir::{Object, Op, Scalar, Storage};
use farro_sema::typed::{Dimensions, Model, ProcId, VarId};
use itertools::Itertools;

impl Lowerer<'_> {
    /// A pure one serves parallel loops as any function does, unless its interface maps an array.
    pub fn is_local_call(&self, interface: ProcId) -> bool {
        let (program, procedure) = (self.program, &self.program[interface]);
        let is_mapped = |id: &VarId| {
            program.mappings.contains_key(id) && matches!(program[*id].decl.dims, Dimensions::AssumedShape(_))
        };
        self.frame.obeys_mappings
            && procedure.model == Model::Local
            && (!procedure.is_pure || procedure.dummies.iter().flatten().any(is_mapped))
    }

    /// Leaves global code until the end of the current scope, and puts the local arrays in place of `actuals`.
    pub fn enter_local(
        &mut self,
        interface: ProcId,
        dummies: &[Dummy],
        callee: &Callee,
        actuals: &mut [Actual],
    ) -> Callee {
        self.map_as_interface_says(interface, actuals);
        for (actual, dummy) in actuals.iter_mut().zip(dummies) {
            let is_assumed_shape = dummy.passing == Passing::Descriptor && dummy.rank.is_some_and(|rank| rank > 0);
            if let Some(array) = actual.array().and_then(|array| array.section()).filter(|_| is_assumed_shape) {
                if dummy.ty.is_polymorphic() || self.owns_memory(dummy.ty) {
                    self.unsupported("passing a polymorphic array, or allocatable components, to a local procedure");
                }
                actual.supplied = Supplied::Data(self.local_part(array, dummy, actual.present.clone()).into());
            }
        }
        let procedure = match callee {
            Callee::Direct(symbol) => Expr::Function(symbol.clone()),
            Callee::Indirect(address) => address.clone(),
        };
        // The optimizer cannot see through this, so it never mixes the local code with the global.
        let address = self.ask(abi::local_begin::ENTRY, vec![procedure]);
        self.defer(|l| l.run(abi::local_end::ENTRY, Vec::new()));
        Callee::Indirect(address)
    }

    fn map_as_interface_says(&mut self, interface: ProcId, actuals: &mut [Actual]) {
        let program = self.program;
        let dummies = program[interface].dummies.iter().flatten().copied();
        let mut bound = Vec::new();
        for (id, actual) in dummies.zip(actuals) {
            let Supplied::Data(array) = &mut actual.supplied else { continue };
            let lowers = match &program[id].decl.dims {
                Dimensions::AssumedShape(lowers) => &lowers[..],
                _ if program[id].decl.rank() == 0 && !program[id].decl.ty.is_procedure() => &[],
                _ => continue,
            };
            let section = self.guarded(actual.present.clone(), |l| {
                let section = match array.section() {
                    Some(section) if section.has_vector_subscript() => l.copy_to_temporary(array),
                    _ => l.in_memory(array.clone()),
                };
                l.pin_section(section)
            });
            *array = section.clone().into();
            self.frame
                .variables
                .insert(id, Bound { binding: Binding::Direct(section.clone()), present: actual.present.clone() });
            bound.push((id, section, lowers));
        }
        // A lower bound may name any scalar argument.
        for (id, section, lowers) in &mut bound {
            section.axes.iter_mut().zip(*lowers).for_each(|(axis, lower)| axis.lower = self.pinned_index(lower));
            self.frame.variables.entry(*id).and_modify(|it| it.binding = Binding::Direct(section.clone()));
        }
        let is_own = |id: &VarId| {
            bound.iter().any(|(own, ..)| own == id)
                || program.mappings.get(id).is_some_and(|it| !it.is_in_module && !it.role.is_data())
        };
        let bases = |&(id, ..): &(VarId, _, _)| std::iter::successors(Some(id), |id| program.mappings.get(id)?.base());
        self.map_variables(&bound.iter().flat_map(bases).filter(is_own).unique().collect_vec());
    }

    fn local_part(&mut self, array: &Section, dummy: &Dummy, present: Expr) -> Section {
        let (start, words) = (array.start().address(), self.dimension_words(array, 0.into()));
        let local = self.guarded(present.clone(), |l| {
            let (bytes, dims) = (l.element_bytes(array.element()), (array.rank() as i64).into());
            l.ask(abi::local_part::ENTRY, vec![start.clone(), bytes, words.start().address(), dims])
        });
        let is_constant = self.frame.proc.objects[array.first.at.object].read_only;
        let is_written = Expr::from(dummy.is_writable() && !is_constant).cast(Op::ZeroExtend, Scalar::I32);
        self.defer(move |l| {
            l.when(present.clone(), |l| l.run(abi::local_return::ENTRY, vec![start.clone(), is_written.clone()]))
        });
        let extent = |dim: i64| {
            let extent = words.at(self, &[(3 * dim + 1).into()]).load().index();
            (1.into(), self.pin(extent))
        };
        let bounds = (0..array.rank() as i64).map(extent).collect();
        let object = self.frame.proc.objects.push(Object::new("", Storage::Pointee));
        self.packed(Place { at: Ref::new(object, local), element: array.element().clone() }, bounds)
    }
}
