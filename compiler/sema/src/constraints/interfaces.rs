//! Rules that compare procedures: with a required interface, with the binding they override, and within a generic.

use crate::checker::{Checked, Checker};
use crate::typed::*;
use farro_source::{Diagnostic, Span};

impl Checker<'_> {
    fn dummies(&self, id: ProcId) -> Vec<&Variable> {
        self.program[id].dummies.iter().flatten().map(|&dummy| &self.program[dummy]).collect()
    }

    /// Whether the dummies and result are known, and can be trusted.
    fn is_declared(&self, id: ProcId) -> bool {
        let is_under_way = self.procedure_scopes.get(&id).is_some_and(|scope| !self.scopes[*scope].is_resolved);
        !is_under_way && !self.pending_procedures.contains_key(&id) && !self.broken_procedures.contains(&id)
    }

    /// How `given` departs from the interface `wanted`. The type of the dummy at `passed` may differ.
    fn interface_difference(&self, wanted: ProcId, given: ProcId, passed: Option<usize>) -> Option<String> {
        let (model, procedure) = (&self.program[wanted], &self.program[given]);
        (self.is_declared(wanted) && self.is_declared(given)).then_some(())?;
        let difference = |what: String, wanted: &Declaration, given: &Declaration| {
            let fits = self.is_type_compatible(wanted.ty, given.ty) && self.is_type_compatible(given.ty, wanted.ty);
            let may_be_function = wanted.ty.is_procedure() != given.ty.is_procedure();
            let [found, needed] = [given, wanted].map(|decl| self.describe(decl.ty, decl.rank()));
            (!fits && !may_be_function || wanted.rank() != given.rank())
                .then(|| format!("{what} is {found}, not {needed}"))
        };
        let result = match (model.result, procedure.result) {
            (Some(_), None) if procedure.is_explicit => Some("it is a subroutine, not a function".into()),
            (None, Some(_)) if model.is_explicit => Some("it is a function, not a subroutine".into()),
            (Some(a), Some(b)) => difference("its result".into(), &self.program[a].decl, &self.program[b].decl),
            _ => None,
        };
        if result.is_some() || !model.is_explicit || !procedure.is_explicit {
            return result;
        } else if model.dummies.len() != procedure.dummies.len() {
            return Some(format!("it has {} arguments, not {}", procedure.dummies.len(), model.dummies.len()));
        } else if model.is_pure && !procedure.is_pure {
            return Some("it is not PURE".into());
        }
        let pairs = self.dummies(wanted).into_iter().zip(self.dummies(given)).enumerate();
        let mut pairs = pairs.filter(|(position, _)| Some(*position) != passed);
        pairs.find_map(|(_, (a, b))| difference(format!("its argument `{}`", b.name), &a.decl, &b.decl))
    }

    /// A procedure that is passed or pointed at must have the interface that its receiver declares.
    pub fn require_interface(&mut self, receiver: Type, procedure: &Expr) -> Checked<()> {
        let (Type::Procedure(wanted), Type::Procedure(given)) = (receiver, procedure.ty) else { return Ok(()) };
        self.declare_procedure(wanted);
        let Some(difference) = self.interface_difference(wanted, given, None) else { return Ok(()) };
        let error =
            Diagnostic::error(procedure.span, format!("this procedure does not match the interface: {difference}"))
                .with_label(self.program[wanted].span, "the interface")
                .with_label(self.program[given].span, "the procedure");
        Err(self.report(error))
    }

    /// Checks the bindings and generics of the current scope, whose procedures have all been declared.
    pub fn check_interfaces(&self) {
        for &id in &self.current().types {
            if !self.pending_types.contains_key(&id) {
                self.check_bindings(id);
            }
        }
        for (key, span) in &self.current().generic_statements {
            self.check_generic(key, &self.current().generics[key], *span);
        }
    }

    fn check_bindings(&self, id: TypeId) {
        let ty = &self.program[id];
        let inherited = ty.parent.map_or(&[][..], |parent| &self.program[parent].bindings);
        for (slot, binding) in ty.bindings.iter().enumerate() {
            let overridden = inherited.get(slot).map(|it| it.procedure);
            if overridden == Some(binding.procedure) || !self.is_declared(binding.procedure) {
                continue;
            }
            let passed =
                binding.pass.map(|position| self.dummies(binding.procedure).get(position).map(|it| it.decl.ty));
            let problem = match passed {
                Some(passed) if passed != Some(Type::Class(id)) => {
                    Some(format!("its passed-object dummy must be CLASS({})", ty.name))
                }
                _ => overridden.and_then(|it| self.interface_difference(it, binding.procedure, binding.pass)),
            };
            if let Some(problem) = problem {
                let error = Diagnostic::error(
                    ty.span,
                    format!("the procedure does not suit the binding `{}`: {problem}", binding.name),
                );
                self.report(error.with_label(self.program[binding.procedure].span, "the procedure"));
            }
        }
        for &procedure in ty.finals.iter().filter(|&&procedure| self.is_declared(procedure)) {
            let takes_object = matches!(&self.dummies(procedure)[..], [only] if only.decl.ty == Type::Derived(id) && !only.decl.is_indirect());
            if !takes_object || self.program[procedure].result.is_some() {
                self.error(
                    self.program[procedure].span,
                    format!("a FINAL subroutine has one argument, of TYPE({})", ty.name),
                );
            }
        }
    }

    fn check_generic(&self, key: &str, specifics: &[ProcId], span: Span) {
        let is_local = |id: ProcId| !self.program[id].span.is_generated();
        let specifics: Vec<ProcId> =
            specifics.iter().copied().filter(|&id| self.is_declared(id) && self.program[id].is_explicit).collect();
        let dummies: Vec<Vec<&Variable>> = specifics.iter().map(|&id| self.dummies(id)).collect();
        for (index, &id) in specifics.iter().enumerate().filter(|(_, id)| is_local(**id)) {
            let procedure = &self.program[id];
            let (is_function, count) = (procedure.result.is_some(), procedure.dummies.len());
            let twin = (0..index).find(|&other| self.are_indistinguishable(&dummies[other], &dummies[index]));
            let problem = match twin.map(|other| &self.program[specifics[other]]) {
                _ if key.starts_with("operator(") && !(is_function && matches!(count, 1 | 2)) => {
                    "must be a function of one or two arguments".into()
                }
                _ if key.starts_with("assignment(") && (is_function || count != 2) => {
                    "must be a subroutine with two arguments".into()
                }
                Some(twin) if twin.link_name != procedure.link_name && twin.is_elemental == procedure.is_elemental => {
                    format!("cannot be told from `{}` by its arguments", twin.name)
                }
                _ => continue,
            };
            let error = Diagnostic::error(span, format!("in `{key}`, `{}` {problem}", procedure.name));
            self.report(error.with_label(procedure.span, "the procedure"));
        }
    }

    /// Whether the same positional arguments would suit both lists of dummies.
    fn are_indistinguishable(&self, a: &[&Variable], b: &[&Variable]) -> bool {
        let alike = |(a, b): (&&Variable, &&Variable)| {
            let (a, b) = (&a.decl, &b.decl);
            a.ty == b.ty
                && a.rank() == b.rank()
                && !(a.is_pointer && b.is_allocatable || a.is_allocatable && b.is_pointer)
        };
        let are_optional = |rest: &[&Variable]| rest.iter().all(|dummy| dummy.is_optional);
        let shared = a.len().min(b.len());
        a.iter().zip(b).all(alike) && are_optional(&a[shared..]) && are_optional(&b[shared..])
    }
}
