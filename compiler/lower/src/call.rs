//! Calls procedures, elemental ones too, and receives their results.

use crate::Lowerer;
use crate::argument::{Actual, Passed, Supplied, by_value};
use crate::array::Array;
use crate::builder::{non_negative, zero};
use crate::descriptor::{HeldLength, Holder};
use crate::destination::Destination;
use crate::section::Section;
use crate::signature::{Dummy, HiddenLength, Passing, Returning, Signature, memory_results, registers, returns_text};
use crate::stacked;
use crate::value::{Element, Value};
use farro_ir::high::{Arg, Call, Callee, Expr, Var};
use farro_ir::{Effect, Scalar, Symbol};
use farro_sema::typed::{self, Argument, ProcId, ProcedureKind, Type};
use std::rc::Rc;

/// A call whose arguments are evaluated.
#[derive(Clone)]
struct Prepared {
    callee: Callee,
    interface: ProcId,
    signature: Signature,
    actuals: Vec<Actual>,
    /// Of a character result that is not deferred; otherwise 1.
    result_length: Expr,
    result_extents: Vec<Expr>,
    destination: Option<Destination>,
}

enum Returned {
    Nothing,
    Value(Value),
    Memory(Section),
    Holder(Holder),
}

impl Lowerer<'_> {
    /// How an argument travels to a procedure with an implicit interface.
    fn implicit_dummy(&self, argument: &Argument) -> Dummy {
        let ty = argument.expr().map_or(Type::Typeless, |expr| expr.ty);
        let (passing, has_length) = match (argument, ty) {
            (_, Type::Procedure(interface)) => {
                (Passing::Procedure, returns_text(self.program, &self.program[interface]))
            }
            (Argument::ByValue(_), _) => (registers(self.program, ty).map_or(Passing::Address, Passing::Value), false),
            (Argument::Normal(_), _) => (Passing::Address, ty.is_character()),
            _ => (Passing::Address, false),
        };
        let ty = if let Type::Class(id) = ty { Type::Derived(id) } else { ty };
        Dummy::implicit(passing, if has_length { HiddenLength::Value } else { HiddenLength::None }, ty)
    }

    fn prepare(&mut self, call: &typed::Call) -> Prepared {
        let procedure = &self.program[call.interface];
        let mut signature = Signature::of(self.program, procedure);
        if !procedure.is_explicit {
            signature.dummies = call.arguments.iter().map(|argument| self.implicit_dummy(argument)).collect();
        }
        for (dummy, argument) in signature.dummies.iter_mut().zip(&call.arguments) {
            if matches!(argument, Argument::ByValue(_) | Argument::ByReference(_)) && dummy.length == HiddenLength::None
            {
                *dummy = self.implicit_dummy(argument);
            }
        }
        self.check_interoperable(call, &signature);
        let mut actuals = Vec::new();
        for (argument, dummy) in call.arguments.iter().zip(&signature.dummies) {
            actuals.push(argument.expr().map_or(Actual::absent(), |expr| self.actual(expr, dummy)));
        }
        let callee = self.callee(call, &actuals);
        let result_length = match (&call.result_length, &call.callee) {
            (Some(length), _) => non_negative(self.index(length)),
            (None, typed::Callee::Indirect(pointer)) if signature.result_length == HiddenLength::Value => {
                self.result_length_of(pointer, call.interface)
            }
            _ => 1.into(),
        };
        let result_extents = call.result_extents.iter().map(|extent| non_negative(self.index(extent))).collect();
        let result_length = self.pin(result_length);
        Prepared {
            callee,
            interface: call.interface,
            signature,
            actuals,
            result_length,
            result_extents,
            destination: None,
        }
    }

    /// What `stacked` cannot pass would go by address, where C does not look for it.
    fn check_interoperable(&mut self, call: &typed::Call, signature: &Signature) {
        let procedure = &self.program[call.interface];
        let is_foreign = procedure.is_bind_c && procedure.kind == ProcedureKind::External;
        let is_defined_here =
            || self.program.bodies.iter().any(|body| self.program[body.procedure].link_name == procedure.link_name);
        let mut dummies = procedure.dummies.iter().flatten().zip(&signature.dummies);
        if is_foreign
            && dummies
                .any(|(&id, dummy)| self.program[id].is_value && dummy.passing == Passing::Address && !dummy.is_copied)
            && !is_defined_here()
        {
            self.unsupported("passing an argument this large, or this strictly aligned, by value to a C function");
        }
    }

    fn callee(&mut self, call: &typed::Call, actuals: &[Actual]) -> Callee {
        let address = match &call.callee {
            typed::Callee::Direct => return Callee::Direct(Symbol::new(&self.program[call.interface].link_name)),
            typed::Callee::Indirect(pointer) => self.value(pointer).scalar(),
            typed::Callee::Bound { object, slot, passed } => {
                let element = match passed.and_then(|position| actuals[position].array()) {
                    Some(array) => array.element.clone(),
                    None => self.element_of(object),
                };
                self.binding_address(&element, *slot, passed.is_some())
            }
        };
        Callee::Indirect(self.pin(address))
    }

    /// A call of a procedure that the program does not write out, such as a final subroutine.
    pub fn call_with(&mut self, procedure: ProcId, arguments: Vec<Array>) {
        let callee = Callee::Direct(Symbol::new(&self.program[procedure].link_name));
        self.call_subroutine(callee, procedure, arguments.into_iter().map(Actual::data).collect());
    }

    fn call_subroutine(&mut self, callee: Callee, interface: ProcId, actuals: Vec<Actual>) {
        self.run_prepared(Prepared {
            callee,
            interface,
            signature: Signature::of(self.program, &self.program[interface]),
            actuals,
            result_length: 1.into(),
            result_extents: Vec::new(),
            destination: None,
        });
    }

    /// Calls the procedure that `call` names, with other arguments.
    pub fn call_instead_with(&mut self, call: &typed::Call, arguments: Vec<Array>) {
        let actuals: Vec<_> = arguments.into_iter().map(Actual::data).collect();
        let callee = self.callee(call, &actuals);
        self.call_subroutine(callee, call.interface, actuals);
    }

    pub fn call_statement(&mut self, call: &typed::Call, alternate_returns: &[typed::Label]) {
        if alternate_returns.is_empty() {
            let prepared = self.prepare(call);
            return self.run_prepared(prepared);
        }
        let chosen = self.settled(|l| {
            let mut prepared = l.prepare(call);
            prepared.signature.returning = Returning::Alternate;
            l.invoke(&prepared, prepared.actuals.clone()).into_array(l, Type::Integer(4)).into_value(l).scalar()
        });
        self.go_to_one_of(chosen, (1..).zip(alternate_returns.iter().copied()), Vec::new());
    }

    fn run_prepared(&mut self, mut prepared: Prepared) {
        let extents = self.elemental_extents(&mut prepared);
        if extents.is_empty() {
            self.invoke(&prepared, prepared.actuals.clone());
        } else {
            self.elemental_subroutine(prepared, &extents, None);
        }
    }

    /// An elemental subroutine, for the elements where `mask` is true.
    pub fn masked_call(&mut self, call: &typed::Call, mask: impl FnOnce(&mut Self, &[Expr]) -> Array) {
        let mut prepared = self.prepare(call);
        let extents = self.elemental_extents(&mut prepared);
        let mask = mask(self, &extents);
        self.elemental_subroutine(prepared, &extents, Some(&mask));
    }

    fn elemental_subroutine(&mut self, mut prepared: Prepared, extents: &[Expr], mask: Option<&Array>) {
        let nest = |l: &mut Self, prepared: &Prepared| {
            l.for_each_masked(extents, mask, |l, indices| {
                l.invoke_element(prepared, indices);
            });
        };
        if self.emit_if_independent(|l| nest(l, &prepared), crate::overlap::Calls::Ordered) {
            return;
        }
        // The values of the arguments must be those from before the first call.
        for (actual, dummy) in prepared.actuals.iter_mut().zip(&prepared.signature.dummies) {
            if let (Supplied::Data(array), Some(true)) = (&mut actual.supplied, actual.present.as_bool())
                && !dummy.is_writable()
            {
                *array = self.masked_copy(array, mask).into();
            }
        }
        nest(self, &prepared);
    }

    /// The shape that an elemental call runs over, after which its scalar arguments are evaluated. Empty otherwise.
    fn elemental_extents(&mut self, prepared: &mut Prepared) -> Vec<Expr> {
        let arrays = || prepared.actuals.iter().filter_map(|actual| Some((actual.array()?, &actual.present)));
        let Some((first, _)) = arrays().find(|(array, _)| array.rank() > 0) else { return Vec::new() };
        if !self.program[prepared.interface].is_elemental {
            return Vec::new();
        }
        let certain = arrays().filter(|(array, present)| array.rank() > 0 && present.as_bool() == Some(true));
        let shapes: Vec<_> = certain.map(|(array, _)| &array.extents[..]).collect();
        let extents = if shapes.is_empty() { first.extents.clone() } else { self.conform(shapes.into_iter()) };
        for (actual, dummy) in prepared.actuals.iter_mut().zip(&prepared.signature.dummies) {
            let Supplied::Data(array) = &mut actual.supplied else { continue };
            match array.section() {
                _ if array.rank() > 0 => {}
                Some(section)
                    if dummy.is_writable() || actual.present.as_bool().is_none() || self.is_target(section) =>
                {
                    *array = self.pin_section(section.clone()).into();
                }
                _ => *array = self.hoist(array.clone()),
            }
        }
        extents
    }

    fn is_target(&self, section: &Section) -> bool {
        self.frame.proc.objects.is_target(section.first.at.object)
    }

    fn invoke_element(&mut self, prepared: &Prepared, indices: &[Expr]) -> Returned {
        let mut actuals = prepared.actuals.clone();
        for actual in &mut actuals {
            let Supplied::Data(array) = &mut actual.supplied else { continue };
            *array = match array.section() {
                Some(section) => section.at(self, indices).into(),
                None => Array::single(array.at(self, indices), array.element.ty),
            };
        }
        self.invoke(prepared, actuals)
    }

    pub fn function_reference(&mut self, call: &typed::Call, expr: &typed::Expr) -> Array {
        let destination = self.destination_of(expr);
        let mut prepared = self.prepare(call);
        let (ty, extents) = (expr.ty, self.elemental_extents(&mut prepared));
        if extents.is_empty() {
            prepared.destination = destination;
            return self.invoke(&prepared, prepared.actuals.clone()).into_array(self, ty);
        }
        let element = Element::text(ty, prepared.result_length.clone());
        let is_pure = self.program[call.interface].is_pure;
        let prepared = Rc::new(prepared);
        let array = Array::computed(element, extents, move |l, indices| {
            l.invoke_element(&prepared, indices).into_array(l, ty).into_value(l)
        });
        // An impure function must run exactly once for each element, in order.
        if is_pure { array } else { self.copy_to_temporary(&array).into() }
    }

    /// The pointer or allocatable that a function returns.
    pub fn held_result(&mut self, call: &typed::Call) -> Option<Holder> {
        let prepared = self.prepare(call);
        match self.invoke(&prepared, prepared.actuals.clone()) {
            Returned::Holder(holder) => Some(holder),
            _ => None,
        }
    }

    /// Makes one call. What it returns lasts until the end of the current scope.
    fn invoke(&mut self, prepared: &Prepared, actuals: Vec<Actual>) -> Returned {
        let result = self.program[prepared.interface].result.map(|id| &self.program[id].decl);
        let ty = result.map_or(Type::Integer(4), |decl| decl.ty);
        let (hidden, returned) = self.result_storage(prepared, result);
        let registers = match &prepared.signature.returning {
            Returning::Alternate => vec![Scalar::I32],
            Returning::Value(registers) => registers.clone(),
            Returning::Address => vec![Scalar::PTR],
            Returning::Memory if !ty.is_character() => vec![Scalar::PTR; memory_results(self.program)],
            _ => Vec::new(),
        };
        let results: Vec<_> = registers.into_iter().map(|register| self.var(register)).collect();
        if self.is_local_call(prepared.interface) {
            if result.is_some_and(|decl| decl.rank() > 0) {
                self.unsupported("calling a local function that returns an array");
            }
            self.scoped(|l| {
                let mut actuals = actuals;
                let callee =
                    l.enter_local(prepared.interface, &prepared.signature.dummies, &prepared.callee, &mut actuals);
                l.call_contiguous(&Prepared { callee, ..prepared.clone() }, actuals, &hidden, &results);
            });
        } else {
            self.call_contiguous(prepared, actuals, &hidden, &results);
        }
        let returned = match (&prepared.signature.returning, returned) {
            (Returning::Address, Returned::Holder(holder)) => {
                self.write(holder.at.clone(), results[0]);
                Returned::Holder(holder)
            }
            (Returning::Alternate | Returning::Value(_), _) => {
                Returned::Value(self.join_registers(results.into_iter().map(Expr::from).collect(), ty))
            }
            (_, returned) => returned,
        };
        match &returned {
            Returned::Holder(holder) if !holder.is_pointer => {
                let holder = holder.clone();
                self.defer(move |l| l.deallocate_if_set(&holder));
            }
            Returned::Memory(section) => self.defer_destroy(section.clone()),
            Returned::Value(Value::Stored(place)) => self.defer_destroy(place.clone().into()),
            _ => {}
        }
        returned
    }

    /// The hidden arguments for a result, and the memory that they lead to.
    fn result_storage(&mut self, prepared: &Prepared, result: Option<&typed::Declaration>) -> (Vec<Arg>, Returned) {
        let Signature { returning, result_length, .. } = &prepared.signature;
        let (Some(decl), Returning::Memory | Returning::Holder | Returning::Address) = (result, returning) else {
            return (Vec::new(), Returned::Nothing);
        };
        let length = prepared.result_length.clone();
        let (at, length, returned) = if decl.is_indirect() {
            let length = (*result_length != HiddenLength::Address).then_some(length);
            let temporary = self.temporary_holder(decl.ty, Some(decl.rank()), length);
            let holder = Holder::declared(temporary.at, decl, temporary.length);
            if holder.is_pointer {
                self.mark_pointer(&holder, "");
            }
            self.write(holder.at.clone(), 0);
            (holder.at.clone(), holder.length.clone(), Returned::Holder(holder))
        } else {
            let section = self.result_array(
                prepared.destination.as_ref(),
                Element::text(decl.ty, length.clone()),
                &prepared.result_extents,
            );
            let at = match decl.rank() {
                0 => section.start(),
                rank => self.lend(&section, decl.ty, Some(rank), true.into()).at,
            };
            (at, HeldLength::Fixed(length), Returned::Memory(section))
        };
        let mut hidden = vec![Arg { value: at.address(), writable: true }];
        match length {
            _ if *returning == Returning::Address => hidden.clear(),
            _ if *result_length == HiddenLength::None => {}
            HeldLength::Fixed(length) => hidden.push(by_value(length)),
            HeldLength::Stored(at) => hidden.push(Arg { value: at.address(), writable: true }),
        }
        (hidden, returned)
    }

    /// Calls with the arguments in place if all that must be contiguous turn out to be, and with copies otherwise.
    fn call_contiguous(&mut self, prepared: &Prepared, actuals: Vec<Actual>, hidden: &[Arg], results: &[Var]) {
        let dummies = &prepared.signature.dummies;
        let mut tests = Vec::new();
        for (position, (actual, dummy)) in actuals.iter().zip(dummies).enumerate() {
            if let Some(section) = actual.scattered(dummy) {
                tests.push((position, self.is_contiguous(section) | !actual.present.clone()));
            }
        }
        let doubtful = tests.iter().map(|(_, test)| test).filter(|test| test.as_bool().is_none());
        let all_in_place = doubtful.cloned().fold(Expr::from(true), |all, test| all & test);
        let call = |l: &mut Self, doubt: bool| {
            let mut actuals = actuals.clone();
            for (position, test) in &tests {
                let (actual, dummy) = (&mut actuals[*position], &dummies[*position]);
                if let (Some(section), false) = (actual.scattered(dummy), test.as_bool().unwrap_or(doubt)) {
                    actual.supplied = Supplied::Data(l.pack(section, dummy, actual.present.clone()).into());
                }
            }
            l.emit_call(prepared, actuals, hidden, results);
        };
        self.branch(all_in_place, |l| call(l, true), |l| call(l, false));
    }

    fn emit_call(&mut self, prepared: &Prepared, actuals: Vec<Actual>, hidden: &[Arg], results: &[Var]) {
        let mut passed = Passed { values: hidden.to_vec(), ..Passed::default() };
        for (mut actual, dummy) in actuals.into_iter().zip(&prepared.signature.dummies) {
            if let (Supplied::Data(array), true) = (&mut actual.supplied, dummy.is_copied) {
                *array = self.copy_to_temporary(array).into();
            }
            self.pass(actual, dummy, &mut passed);
        }
        let captured = match prepared.callee {
            Callee::Direct(_) => self.captured_arguments(prepared.interface),
            Callee::Indirect(_) => Vec::new(),
        };
        let mut args = [passed.values, passed.flags, passed.lengths, captured].concat();
        if let Some(order) = stacked::order(self.program, &self.program[prepared.interface], &prepared.signature) {
            args = stacked::arranged(&args, &order, |ty| by_value(zero(ty)));
        }
        for (holder, present) in passed.undefined {
            for arg in &mut args {
                match &mut arg.value {
                    Expr::Address(at) => at.operands_mut().for_each(|operand| self.pin_in_place(operand)),
                    value => self.pin_in_place(value),
                }
            }
            self.when(present, |l| l.deallocate_if_set(&holder));
        }
        let call = Call::new(prepared.callee.clone(), args, results.to_vec(), Effect::Anything);
        self.fenced(&self.program[prepared.interface], call);
    }
}

impl Returned {
    fn into_array(self, l: &mut Lowerer, ty: Type) -> Array {
        match self {
            Returned::Value(value) => Array::single(value, ty),
            Returned::Memory(section) => section.into(),
            Returned::Holder(holder) => l.target(&holder, "").rebased().into(),
            Returned::Nothing => unreachable!("a function returns something"),
        }
    }
}
