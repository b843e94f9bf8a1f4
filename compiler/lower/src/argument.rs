//! Evaluates actual arguments, and puts each in the form that its dummy expects.

use crate::Lowerer;
use crate::array::Array;
use crate::builder::zero;
use crate::descriptor::{HeldLength, Holder};
use crate::section::Section;
use crate::signature::{Dummy, HiddenLength, Passing};
use crate::value::Place;
use farro_ir::high::{Arg, Expr, Ref};
use farro_sema::typed::{self, ExprKind, Intent, Type};

/// An evaluated actual argument.
#[derive(Clone)]
pub struct Actual {
    pub supplied: Supplied,
    pub present: Expr,
}

#[derive(Clone)]
pub enum Supplied {
    Nothing,
    Data(Array),
    Holder(Holder),
    /// With the length of its result, if that is a string.
    Procedure(Expr, Expr),
}

/// The arguments of one call, sorted by where they go.
#[derive(Default)]
pub struct Passed {
    pub values: Vec<Arg>,
    pub flags: Vec<Arg>,
    pub lengths: Vec<Arg>,
    /// The INTENT(OUT) allocatables, each with its presence. They are deallocated once all arguments are evaluated.
    pub undefined: Vec<(Holder, Expr)>,
}

pub fn by_value(value: Expr) -> Arg {
    Arg { value, writable: false }
}

/// The address of `at`, or null unless `present`.
fn address_if(present: Expr, at: Ref) -> Expr {
    let is_null_when_absent = at.dims.is_empty() && at.offset == 0 && matches!(at.base, Expr::Var(_));
    if present.as_bool() == Some(true) || is_null_when_absent {
        return at.address();
    }
    let base = present.select(Ref { offset: 0, ..at.clone() }.address(), (-at.offset).into());
    Ref { base, dims: Vec::new(), ..at }.address()
}

impl Actual {
    pub fn absent() -> Actual {
        Actual { supplied: Supplied::Nothing, present: false.into() }
    }

    pub fn data(array: Array) -> Actual {
        Actual { supplied: Supplied::Data(array), present: true.into() }
    }

    pub fn array(&self) -> Option<&Array> {
        if let Supplied::Data(array) = &self.supplied { Some(array) } else { None }
    }

    /// The variable's elements, if they must be side by side for `dummy` and may not be.
    pub fn scattered(&self, dummy: &Dummy) -> Option<&Section> {
        let section = self.array()?.section()?;
        let is_polymorphic = section.element().table.is_some() && dummy.ty.is_polymorphic();
        let needs_packing = dummy.passing == Passing::Address || (dummy.is_contiguous && !dummy.is_pointer);
        let has_gaps = !section.is_packed || (section.element().table.is_some() && !is_polymorphic);
        (needs_packing && has_gaps && section.rank() > 0).then_some(section)
    }
}

impl Lowerer<'_> {
    pub fn actual(&mut self, expr: &typed::Expr, dummy: &Dummy) -> Actual {
        let mut present = self.presence(expr);
        let holder = if dummy.passing == Passing::Holder || dummy.is_optional || self.is_assumed_rank(expr) {
            self.holder(expr)
        } else {
            None
        };
        let supplied = match (&dummy.passing, holder) {
            (Passing::Holder, Some(holder)) => Supplied::Holder(holder),
            (_, Some(holder)) if holder.rank.is_none() => Supplied::Holder(holder),
            (_, Some(_)) if expr.kind == ExprKind::Null && dummy.rank.is_some() => return Actual::absent(),
            (_, Some(holder)) => {
                let is_set = self.guarded(present, |l| l.pin(holder.is_set()));
                present = is_set;
                let name = self.name_of(expr);
                let section = self.guarded(present.clone(), |l| {
                    let section = l.target(&holder, &name);
                    l.pin_section(section)
                });
                Supplied::Data(section.into())
            }
            (_, None) => {
                if self.options.check_pointers && !dummy.is_optional {
                    self.fail_if(
                        !present.clone(),
                        &format!("the optional argument '{}' is not present", self.name_of(expr)),
                    );
                }
                Supplied::Data(self.array(expr))
            }
        };
        let supplied = match (supplied, expr.ty) {
            (Supplied::Data(address), Type::Procedure(interface)) => {
                let address = self.guarded(present.clone(), |l| {
                    let address = address.into_value(l).scalar();
                    l.pin(address)
                });
                Supplied::Procedure(address, self.result_length_of(expr, interface))
            }
            (Supplied::Data(array), _) => Supplied::Data(self.view_as(array, dummy)),
            (supplied, _) => supplied,
        };
        Actual { supplied, present }
    }

    pub fn is_assumed_rank(&self, expr: &typed::Expr) -> bool {
        self.program.declaration_of(expr).is_some_and(|decl| decl.dims == typed::Dimensions::AssumedRank)
    }

    /// A polymorphic actual argument gives only its declared part to a dummy that is not polymorphic.
    fn view_as(&mut self, array: Array, dummy: &Dummy) -> Array {
        match (array.element.ty, dummy.ty) {
            (Type::Class(id), Type::Derived(_)) => {
                let mut section = array.section().cloned().unwrap_or_else(|| self.copy_to_temporary(&array));
                section.first.element = crate::value::Element::of(Type::Derived(id));
                Section { is_packed: section.rank() == 0, ..section }.into()
            }
            _ => array,
        }
    }

    /// The length of the strings that a procedure returns, where the caller knows it.
    pub fn result_length_of(&mut self, procedure: &typed::Expr, interface: typed::ProcId) -> Expr {
        let declared = self.program[interface].result.and_then(|result| self.program[result].decl.constant_length());
        let received = procedure.root_variable().and_then(|id| self.frame.result_lengths.get(&id).cloned());
        declared.map(Expr::from).or(received).unwrap_or(0.into())
    }

    /// A copy of `section` with no gaps. It is copied back at the end of the scope if the callee may change it.
    pub fn pack(&mut self, section: &Section, dummy: &Dummy, present: Expr) -> Section {
        let section = self.pin_section(section.clone());
        let extents: Vec<_> =
            section.extents().into_iter().map(|extent| present.clone().select(extent, 0.into())).collect();
        let copy = self.temporary_array(section.element().clone(), &extents);
        self.shuttle(&copy, &section, &copy.extents());
        let is_constant = self.frame.proc.objects[section.first.at.object].read_only;
        if dummy.is_writable() && !is_constant && !section.has_vector_subscript() {
            let copy = copy.clone();
            self.defer(move |l| l.shuttle(&section, &copy, &copy.extents()));
        }
        copy
    }

    /// Copies the bytes of each element. What they own changes hands.
    fn shuttle(&mut self, to: &Section, from: &Section, extents: &[Expr]) {
        self.for_each_index(extents, |l, indices| {
            let (to, from) = (to.at(l, indices), from.at(l, indices));
            if l.owns_memory(to.element.ty) {
                let bytes = l.element_bytes(&to.element);
                l.move_bytes(to.at, from.at, bytes);
            } else {
                l.store(to, from.load());
            }
        });
    }

    pub fn pass(&mut self, actual: Actual, dummy: &Dummy, passed: &mut Passed) {
        let Actual { supplied, present } = actual;
        if dummy.has_presence_flag() {
            passed.flags.push(by_value(present.clone().cast(farro_ir::Op::ZeroExtend, farro_ir::Scalar::I8)));
        }
        let mut writable = dummy.is_writable();
        let (address, length) = match (supplied, &dummy.passing) {
            (supplied, Passing::Value(registers)) => {
                let values = match supplied {
                    Supplied::Data(array) => self.guarded(present, |l| {
                        let value = array.into_value(l);
                        let values = l.split_into_registers(value, dummy.ty, registers);
                        values.into_iter().map(|value| l.pin(value)).collect()
                    }),
                    Supplied::Procedure(address, _) => vec![address],
                    _ => registers.iter().map(|&register| zero(register)).collect(),
                };
                passed.values.extend(values.into_iter().map(by_value));
                passed.lengths.extend((dummy.length != HiddenLength::None).then(|| by_value(1.into())));
                return;
            }
            (Supplied::Nothing, _) => (0.into(), HeldLength::Fixed(0.into())),
            (Supplied::Procedure(address, length), Passing::Holder) => {
                (self.place_of(address.into(), dummy.ty).address(), HeldLength::Fixed(length))
            }
            (Supplied::Procedure(address, length), _) => (address, HeldLength::Fixed(length)),
            (Supplied::Holder(holder), Passing::Address) => {
                (Ref::new(self.held_object(&holder, ""), holder.data()).address(), holder.length)
            }
            (Supplied::Holder(holder), _) => {
                let is_undefined =
                    dummy.intent == Some(Intent::Out) && !dummy.is_pointer && dummy.passing == Passing::Holder;
                let holder = if is_undefined { Holder { at: self.pin_ref(holder.at), ..holder } } else { holder };
                let (ty, holder) = (holder.ty, self.adapt_holder(holder, dummy, present.clone()));
                if is_undefined && dummy.has_c_descriptor {
                    self.when(present.clone(), |l| l.deallocate_if_set(&holder));
                } else if is_undefined {
                    passed.undefined.push((holder.clone(), present.clone()));
                }
                self.passed_holder(holder, ty, dummy, &present)
            }
            (Supplied::Data(array), passing) => {
                let section = self.in_memory(array);
                writable &= !self.frame.proc.objects[section.first.at.object].read_only;
                let length = HeldLength::Fixed(section.element().length.clone());
                if *passing == Passing::Address {
                    (address_if(present.clone(), section.start()), length)
                } else {
                    let section = if *passing == Passing::Holder { section } else { self.with_rank_of(section, dummy) };
                    let room = if dummy.has_c_descriptor { dummy.room().map(|_| section.rank()) } else { dummy.room() };
                    let holder = self.lend(&section, dummy.ty, room, present.clone());
                    (self.passed_holder(holder, section.element().ty, dummy, &present).0, length)
                }
            }
        };
        passed.values.push(Arg { value: address, writable });
        match (dummy.length, length) {
            (HiddenLength::None, _) => {}
            (HiddenLength::Value, HeldLength::Fixed(length)) => passed.lengths.push(by_value(length)),
            (HiddenLength::Value, HeldLength::Stored(at)) => {
                let length = self.guarded(present, |l| l.pin(at.load(farro_ir::Scalar::I64)));
                passed.lengths.push(by_value(length));
            }
            (HiddenLength::Address, HeldLength::Stored(at)) => {
                passed.lengths.push(Arg { value: at.address(), writable })
            }
            (HiddenLength::Address, HeldLength::Fixed(length)) => {
                let Place { at, .. } = self.place_of(length.into(), Type::Integer(8));
                passed.lengths.push(Arg { value: at.address(), writable });
            }
        }
    }

    /// The address and the length that carry `holder`, whose elements have the type `ty`.
    fn passed_holder(&mut self, holder: Holder, ty: Type, dummy: &Dummy, present: &Expr) -> (Expr, HeldLength) {
        let length = holder.length.clone();
        let at = if dummy.has_c_descriptor { self.c_descriptor(holder, ty, dummy, present.clone()) } else { holder.at };
        (address_if(present.clone(), at), length)
    }

    /// `section` as a dummy with a descriptor sees it. One of explicit shape may differ from it in rank.
    fn with_rank_of(&mut self, section: Section, dummy: &Dummy) -> Section {
        match dummy.rank {
            // A C descriptor describes the actual argument, as gfortran's does.
            Some(rank) if rank != section.rank() && !(dummy.has_c_descriptor && section.rank() > 0) => {
                let extents = std::iter::once(section.size()).chain(std::iter::repeat(1.into()));
                let bounds = extents.map(|extent| (1.into(), extent)).take(rank).collect();
                self.packed(Place { at: section.start(), ..section.first }, bounds)
            }
            _ => section.rebased(),
        }
    }

    /// `holder` in the layout of `dummy`: itself, or a copy that is copied back at the end of the scope.
    fn adapt_holder(&mut self, holder: Holder, dummy: &Dummy, present: Expr) -> Holder {
        if holder.has_layout_of(dummy.ty, dummy.room()) {
            if let (None, Some(rank), Passing::Holder) = (dummy.rank, holder.rank, &dummy.passing) {
                // A descriptor that starts as zeros does not yet tell its rank.
                self.when(present.clone(), |l| l.when(!holder.is_set(), |l| l.describe_type(&holder, holder.ty, rank)));
            }
            return holder;
        }
        let holder = Holder { at: self.pin_ref(holder.at), ..holder };
        let length = if let HeldLength::Fixed(length) = &holder.length { Some(length.clone()) } else { None };
        let room = self.temporary_holder(dummy.ty, dummy.room(), length);
        let copy = Holder { length: holder.length.clone(), rank: room.rank.or(holder.rank), ..room };
        let lent = self.held_object(&holder, "");
        self.frame.proc.objects[copy.at.object].lends = Some((lent, 0));
        self.when(present.clone(), |l| l.copy_holder(&copy, &holder));
        if dummy.is_writable() && dummy.passing == Passing::Holder {
            let copy = copy.clone();
            self.defer(move |l| l.when(present.clone(), |l| l.copy_holder(&holder, &copy)));
        }
        copy
    }
}
