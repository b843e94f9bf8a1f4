//! Decides which procedure a call or function reference means, and builds the call.

use super::arguments::Ranks;
use super::designator::Applied;
use super::{Actual, ActualValue};
use crate::checker::{Checked, Checker, Reported, check_all};
use crate::intrinsics::Usage;
use crate::scope::Symbol;
use crate::typed::*;
use farro_source::{Diagnostic, Span};
use farro_syntax::ast;

/// What a call names, before its arguments pick a specific procedure.
pub(super) enum Callable {
    Named(ast::Name),
    /// An object and the name of a specific or generic binding.
    Bound(Expr, ast::Name),
    /// An object and its procedure pointer component.
    Component(Expr, Expr),
}

pub(crate) struct Target {
    callee: Callee,
    interface: ProcId,
}

enum Resolved {
    Procedure(Target),
    Intrinsic(String),
    Constructor(TypeId),
}

fn direct(interface: ProcId) -> Target {
    Target { callee: Callee::Direct, interface }
}

impl Checker<'_> {
    pub(super) fn function_reference(
        &mut self,
        callable: Callable,
        arguments: &[ast::Argument],
        span: Span,
    ) -> Checked<Expr> {
        let mut actuals = self.actuals(arguments)?;
        match self.resolve(callable, &mut actuals, Usage::Function, span)? {
            Resolved::Procedure(target) => self.function_call(target, actuals, span),
            Resolved::Intrinsic(name) => self.intrinsic_function(&name, actuals, span),
            Resolved::Constructor(ty) => self.structure_constructor(ty, actuals, span),
        }
    }

    pub fn call_statement(
        &mut self,
        procedure: &ast::Expr,
        arguments: &[ast::Argument],
        span: Span,
    ) -> Checked<StmtKind> {
        let callable = match &procedure.kind {
            ast::ExprKind::Name(name) => Callable::Named(name.clone()),
            ast::ExprKind::Component(object, name) => match self.member(object, name, procedure.span)? {
                Applied::Procedure(callable) => callable,
                Applied::Data(data) => return self.expected("a subroutine", &data),
            },
            _ => return self.fail(procedure.span, "expected a subroutine"),
        };
        let mut actuals = self.actuals(arguments)?;
        match self.resolve(callable, &mut actuals, Usage::Subroutine, span)? {
            Resolved::Procedure(target) => self.subroutine_call(target, actuals, span),
            Resolved::Intrinsic(name) => self.intrinsic_subroutine(&name, actuals, span),
            Resolved::Constructor(_) => self.fail(procedure.span, "expected a subroutine, found a type"),
        }
    }

    fn resolve(
        &mut self,
        callable: Callable,
        actuals: &mut Vec<Actual>,
        usage: Usage,
        span: Span,
    ) -> Checked<Resolved> {
        match callable {
            Callable::Named(name) => self.resolve_name(&name, actuals, usage, span),
            Callable::Bound(object, name) => {
                self.resolve_binding(object, &name, actuals, span).map(Resolved::Procedure)
            }
            Callable::Component(object, pointer) => {
                let pass = match &pointer.kind {
                    ExprKind::Component(base, index) => {
                        base.ty.derived().and_then(|ty| self.program[ty].components[*index].pass)
                    }
                    _ => None,
                };
                let Type::Procedure(interface) = pointer.ty else { return self.expected("a procedure", &pointer) };
                self.explicit_interface(interface)?;
                *actuals = self.with_passed_object(interface, pass, &object, actuals);
                Ok(Resolved::Procedure(Target { callee: Callee::Indirect(pointer), interface }))
            }
        }
    }

    fn resolve_name(&mut self, name: &ast::Name, actuals: &[Actual], usage: Usage, span: Span) -> Checked<Resolved> {
        let text = name.text.as_str();
        let symbol = self.lookup(name)?;
        let specifics = self.generic_specifics(text);
        if let Some(index) = self.choose_specific(&specifics, |_, _| None, actuals)? {
            return Ok(Resolved::Procedure(direct(specifics[index])));
        }
        let id = match symbol {
            Some(Symbol::Type(ty)) => return Ok(Resolved::Constructor(ty)),
            Some(Symbol::Intrinsic(intrinsic)) => return Ok(Resolved::Intrinsic(intrinsic)),
            Some(Symbol::Procedure(id)) if specifics.is_empty() => id,
            Some(Symbol::Variable(id)) if self.program[id].decl.ty.is_procedure() => {
                return self.indirect(id, name.span);
            }
            Some(Symbol::Variable(id)) => return self.reinterpret_as_procedure(id, name, usage),
            None | Some(Symbol::Generic | Symbol::Procedure(_)) if self.is_intrinsic(text, usage) => {
                self.warn_of_namesake(name);
                return Ok(Resolved::Intrinsic(text.into()));
            }
            Some(Symbol::Generic | Symbol::Procedure(_)) => {
                return Err(self.no_specific(text, &specifics, actuals, span));
            }
            None => self.implicit_external(name, usage)?,
            Some(_) => return self.fail(name.span, format!("`{text}` is not a procedure")),
        };
        Ok(Resolved::Procedure(direct(id)))
    }

    fn warn_of_namesake(&self, intrinsic: &ast::Name) {
        if self.defined_externals.contains(intrinsic.text.as_str()) {
            let message =
                format!("this calls the intrinsic `{}`, not the procedure that the file defines", intrinsic.text);
            self.report(
                Diagnostic::warning(intrinsic.span, message).with_help("to call that one, declare it EXTERNAL"),
            );
        }
    }

    fn indirect(&mut self, id: VarId, span: Span) -> Checked<Resolved> {
        let pointer = self.use_variable(id, span);
        let Type::Procedure(interface) = pointer.ty else { return self.expected("a procedure", &pointer) };
        Ok(Resolved::Procedure(Target { callee: Callee::Indirect(pointer), interface }))
    }

    fn implicit_external(&mut self, name: &ast::Name, usage: Usage) -> Checked<ProcId> {
        let text = &name.text;
        if self.enclosing().any(|id| self.scopes[id].requires_external || self.scopes[id].lacks_module) {
            return Err(self.unknown_name(text, name.span, format!("`{text}` is not declared as a procedure")));
        }
        let result = (usage == Usage::Function).then(|| self.implicit_declaration(text, name.span)).transpose()?;
        let id = self.add_procedure(text, name.span, ProcedureKind::External);
        if let Some(result) = result {
            self.set_result(id, result);
        }
        let unit = self.unit_scope();
        self.scopes[unit].symbols.insert(text.clone(), Symbol::Procedure(id));
        Ok(id)
    }

    /// A name that has only been given a type is a function if it is used as one.
    fn reinterpret_as_procedure(&mut self, id: VarId, name: &ast::Name, usage: Usage) -> Checked<Resolved> {
        let Variable { decl, storage, span, intent, .. } = self.program[id].clone();
        let home = self.declaring_scope(&name.text).unwrap_or(self.scope);
        let is_dummy = matches!(storage, Storage::Dummy);
        let is_bare = matches!(storage, Storage::Local | Storage::Dummy | Storage::Static { image: None, .. })
            && decl.rank() == 0
            && !decl.is_indirect()
            && intent.is_none()
            && !self.scopes[home].referenced_variables.contains(&id)
            && self.scopes[home].variables.contains(&id);
        if !is_bare || usage == Usage::Subroutine && !is_dummy {
            let wanted = if usage == Usage::Function { "an array or a function" } else { "a subroutine" };
            let error = Diagnostic::error(name.span, format!("`{}` is not {wanted}", name.text));
            return Err(self.report(error.with_label(span, "it is a variable, declared here")));
        }
        let kind = if is_dummy { ProcedureKind::Interface } else { ProcedureKind::External };
        let procedure = self.add_procedure(&name.text, span, kind);
        if usage == Usage::Function {
            self.set_result(procedure, decl);
        }
        if is_dummy {
            self.program[id].decl = Declaration::scalar(Type::Procedure(procedure));
            return self.indirect(id, name.span);
        }
        let (symbol, resolved) = if self.is_intrinsic(&name.text, usage) {
            self.warn_of_namesake(name);
            (Symbol::Intrinsic(name.text.clone()), Resolved::Intrinsic(name.text.clone()))
        } else {
            (Symbol::Procedure(procedure), Resolved::Procedure(direct(procedure)))
        };
        self.scopes[home].variables.retain(|&variable| variable != id);
        self.scopes[home].symbols.insert(name.text.clone(), symbol);
        Ok(resolved)
    }

    /// The first candidate that accepts the arguments, preferring one that is not elemental. `adjusted` may give a
    /// candidate arguments of its own.
    fn choose_specific(
        &mut self,
        candidates: &[ProcId],
        adjusted: impl Fn(&Self, usize) -> Option<Vec<Actual>>,
        actuals: &[Actual],
    ) -> Checked<Option<usize>> {
        for &id in candidates {
            self.explicit_interface(id)?;
        }
        let mut order: Vec<usize> = (0..candidates.len()).collect();
        order.sort_by_key(|&index| self.program[candidates[index]].is_elemental);
        Ok(order.into_iter().find(|&index| {
            let adjusted = adjusted(self, index);
            self.pair_arguments(
                candidates[index],
                adjusted.as_deref().unwrap_or(actuals),
                Ranks::Exact,
                Span::default(),
            )
            .is_ok()
        }))
    }

    fn no_specific(&self, name: &str, specifics: &[ProcId], actuals: &[Actual], span: Span) -> Reported {
        if let [only] = specifics
            && let Err(error) = self.pair_arguments(*only, actuals, Ranks::Exact, span)
        {
            return self.report(*error);
        }
        let types =
            itertools::join(actuals.iter().filter_map(Actual::expr).map(|it| self.describe(it.ty, it.rank())), ", ");
        let error = Diagnostic::error(span, format!("no specific procedure of `{name}` takes ({types})"));
        let names = itertools::join(specifics.iter().take(8).map(|&id| format!("`{}`", self.program[id].name)), ", ");
        self.report(error.with_help(format!("the candidates include {names}")))
    }

    fn with_passed_object(
        &self,
        procedure: ProcId,
        pass: Option<usize>,
        object: &Expr,
        actuals: &[Actual],
    ) -> Vec<Actual> {
        let mut all = actuals.to_vec();
        if let Some((position, Some(dummy))) = pass.and_then(|at| Some((at, *self.program[procedure].dummies.get(at)?)))
        {
            let mut passed = Actual::positional(object.clone());
            if position <= actuals.iter().take_while(|actual| actual.keyword.is_none()).count() {
                all.insert(position, passed);
            } else {
                passed.keyword = Some(self.program[dummy].name.clone());
                all.push(passed);
            }
        }
        all
    }

    pub fn generic_slots(&self, ty: TypeId, key: &str) -> Option<Vec<usize>> {
        self.program[ty].generics.iter().find(|(name, _)| name == key).map(|(_, slots)| slots.clone())
    }

    fn bound_procedures(&self, ty: TypeId, slots: &[usize]) -> Vec<ProcId> {
        slots.iter().map(|&slot| self.program[ty].bindings[slot].procedure).collect()
    }

    fn resolve_binding(
        &mut self,
        object: Expr,
        name: &ast::Name,
        actuals: &mut Vec<Actual>,
        span: Span,
    ) -> Checked<Target> {
        let Some(ty) = object.ty.derived() else { return self.expected("a derived type", &object) };
        let arguments_for = |this: &Self, slot: usize| {
            let binding = &this.program[ty].bindings[slot];
            this.with_passed_object(binding.procedure, binding.pass, &object, actuals)
        };
        let slot = match (self.generic_slots(ty, &name.text), self.find_binding(ty, &name.text)) {
            (None, Some(slot)) => slot,
            (slots, _) => {
                let slots = slots.unwrap_or_default();
                let specifics = self.bound_procedures(ty, &slots);
                match self.choose_specific(&specifics, |this, index| Some(arguments_for(this, slots[index])), &[])? {
                    Some(index) => slots[index],
                    None => return Err(self.no_specific(&name.text, &specifics, &arguments_for(self, slots[0]), span)),
                }
            }
        };
        self.explicit_interface(self.program[ty].bindings[slot].procedure)?;
        *actuals = arguments_for(self, slot);
        self.dispatch(object, ty, slot)
    }

    fn dispatch(&self, object: Expr, ty: TypeId, slot: usize) -> Checked<Target> {
        let binding = &self.program[ty].bindings[slot];
        if object.ty.is_polymorphic() && binding.is_overridable {
            let callee = Callee::Bound { object, slot, passed: binding.pass };
            Ok(Target { callee, interface: binding.procedure })
        } else if binding.is_deferred {
            self.fail(object.span, format!("`{}` is deferred, so the object must be polymorphic", binding.name))
        } else {
            Ok(direct(binding.procedure))
        }
    }

    /// The procedure for an operator or assignment: one bound to an operand's type, or else from an interface.
    pub fn resolve_operator(&mut self, key: &str, actuals: &[Actual]) -> Checked<Option<Target>> {
        if let Some(target) = self.resolve_bound_operator(key, actuals)? {
            return Ok(Some(target));
        }
        let specifics = self.generic_specifics(key);
        Ok(self.choose_specific(&specifics, |_, _| None, actuals)?.map(|index| direct(specifics[index])))
    }

    pub fn resolve_bound_operator(&mut self, key: &str, actuals: &[Actual]) -> Checked<Option<Target>> {
        for (position, object) in actuals.iter().filter_map(Actual::expr).enumerate() {
            let Some(ty) = object.ty.derived() else { continue };
            self.complete_type(ty)?;
            let mut slots = self.generic_slots(ty, key).unwrap_or_default();
            slots.retain(|&slot| self.program[ty].bindings[slot].pass == Some(position));
            if let Some(index) = self.choose_specific(&self.bound_procedures(ty, &slots), |_, _| None, actuals)? {
                return self.dispatch(object.clone(), ty, slots[index]).map(Some);
            }
        }
        Ok(None)
    }

    /// The defined input/output procedure for an item, under a key such as `write(formatted)`.
    pub fn defined_io(&mut self, key: &str, item: &Expr) -> Checked<Option<Call>> {
        let Some(ty) = item.ty.derived() else { return Ok(None) };
        let mut target =
            self.generic_slots(ty, key).map(|slots| self.dispatch(item.clone(), ty, slots[0])).transpose()?;
        for id in self.generic_specifics(key) {
            self.explicit_interface(id)?;
            let first = self.program[id].dummies.first().copied().flatten();
            if target.is_none()
                && first.is_some_and(|dummy| self.is_type_compatible(self.program[dummy].decl.ty, item.ty))
            {
                target = Some(direct(id));
            }
        }
        let Some(Target { callee, interface }) = target else { return Ok(None) };
        self.explicit_interface(interface)?;
        let arguments = vec![Argument::Normal(item.clone())];
        Ok(Some(Call { callee, interface, arguments, result_length: None, result_extents: Vec::new() }))
    }

    /// A reference to a function that is given as an expression.
    pub fn call_of(&mut self, function: Expr, actuals: Vec<Actual>, span: Span) -> Checked<Expr> {
        let Type::Procedure(interface) = function.ty else { return self.expected("a function", &function) };
        let callee =
            if matches!(function.kind, ExprKind::Procedure(_)) { Callee::Direct } else { Callee::Indirect(function) };
        self.function_call(Target { callee, interface }, actuals, span)
    }

    pub(super) fn function_call(&mut self, target: Target, actuals: Vec<Actual>, span: Span) -> Checked<Expr> {
        let id = target.interface;
        self.explicit_interface(id)?;
        let result = match self.program[id].result {
            Some(result) => result,
            None if self.program[id].is_explicit => {
                return Err(self.wrong_usage(id, "is a subroutine; use CALL", span));
            }
            None => {
                let decl = self.implicit_declaration(&self.program[id].name.clone(), span)?;
                self.set_result(id, decl)
            }
        };
        if let Some(label) = actuals.iter().find(|actual| actual.expr().is_none()) {
            return self.fail(label.span, "a function has no alternate returns");
        }
        let (call, _) = self.make_call(target, actuals, span)?;
        Ok(self.with_result(call, result, span))
    }

    pub fn subroutine_call(&mut self, target: Target, actuals: Vec<Actual>, span: Span) -> Checked<StmtKind> {
        self.explicit_interface(target.interface)?;
        if self.program[target.interface].result.is_some() {
            return Err(self.wrong_usage(target.interface, "is a function, so it cannot be called with CALL", span));
        }
        let (call, alternate_returns) = self.make_call(target, actuals, span)?;
        Ok(StmtKind::Call { call: Box::new(call), alternate_returns })
    }

    fn wrong_usage(&self, id: ProcId, problem: &str, span: Span) -> Reported {
        let procedure = &self.program[id];
        self.report(
            Diagnostic::error(span, format!("`{}` {problem}", procedure.name))
                .with_label(procedure.span, "declared here"),
        )
    }

    fn make_call(&mut self, target: Target, actuals: Vec<Actual>, span: Span) -> Checked<(Call, Vec<Label>)> {
        let Target { mut callee, interface } = target;
        if let Some(&variable) = self.procedure_variables.get(&interface) {
            callee = Callee::Indirect(self.use_variable(variable, span));
        }
        if callee == Callee::Direct && self.scopes[self.unit_scope()].procedure == Some(interface) {
            self.make_reentrant(interface);
        }
        let procedure = &self.program[interface];
        let (is_explicit, is_elemental) = (procedure.is_explicit, procedure.is_elemental);
        if !procedure.is_pure {
            let is_quiet = callee == Callee::Direct && self.quiet_procedures.contains(&interface);
            self.flow.effect_count += u32::from(!is_quiet);
            self.require_impure(span, || format!("call `{}`, which is not PURE", procedure.name))?;
        }
        let mut paired: Vec<(Option<VarId>, Option<Actual>)> = if is_explicit {
            let pairs =
                self.pair_arguments(interface, &actuals, Ranks::Sequence, span).map_err(|error| self.report(*error))?;
            let mut actuals: Vec<Option<Actual>> = actuals.into_iter().map(Some).collect();
            procedure
                .dummies
                .iter()
                .zip(pairs)
                .map(|(dummy, pair)| (*dummy, pair.and_then(|it| actuals[it].take())))
                .collect()
        } else if let Some(named) = actuals.iter().find(|actual| actual.keyword.is_some()) {
            return self.fail(named.span, format!("a keyword needs an explicit interface for `{}`", procedure.name));
        } else {
            actuals.into_iter().map(|actual| (None, Some(actual))).collect()
        };
        let mut labels = Vec::new();
        paired.retain(|(_, actual)| match actual {
            Some(Actual { value: ActualValue::Label(label), .. }) => {
                labels.push(*label);
                false
            }
            _ => true,
        });
        let arguments =
            check_all(paired, |(dummy, actual)| actual.map_or(Ok(Argument::Absent), |it| self.argument(dummy, it)))?;
        if is_elemental {
            self.conform(arguments.iter().filter_map(Argument::expr))?;
        }
        let call = Call { callee, interface, arguments, result_length: None, result_extents: Vec::new() };
        self.note_lent_targets(&call);
        if call.callee == Callee::Direct {
            self.note_procedure(interface);
            self.note_pending_buffers(&call);
            if !is_explicit {
                self.note_external_call(&call, span);
            }
        }
        Ok((call, labels))
    }
}
