//! gfortran's calling convention: how each dummy and each result travels.
//!
//! The parameters are, in order: the hidden result and its length, the dummies, a flag for each optional dummy that
//! is passed by value, the lengths of the character dummies, and what an internal procedure needs from its host.

use crate::Lowerer;
use crate::value::{Place, Value, scalar_type};
use farro_ir::Scalar;
use farro_ir::high::Expr;
use farro_sema::typed::{Declaration, Dimensions, Intent, Length, Procedure, Program, Type, Variable};

#[derive(Clone, PartialEq, Eq)]
pub enum Passing {
    /// The address of the first of contiguous elements.
    Address,
    /// In these registers.
    Value(Vec<Scalar>),
    /// The address of a pointer or allocatable.
    Holder,
    /// The address of a descriptor or class container of the actual argument.
    Descriptor,
    Procedure,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HiddenLength {
    None,
    Value,
    /// The address of a deferred length.
    Address,
}

/// What a caller must know of a dummy argument.
#[derive(Clone)]
pub struct Dummy {
    pub passing: Passing,
    pub length: HiddenLength,
    pub ty: Type,
    /// `None` for assumed rank.
    pub rank: Option<usize>,
    pub intent: Option<Intent>,
    pub is_optional: bool,
    pub is_pointer: bool,
    pub is_contiguous: bool,
    /// Its holder or descriptor is in C's form.
    pub has_c_descriptor: bool,
    /// AArch64 passes a large structure by value as the address of a copy.
    pub is_copied: bool,
}

#[derive(Clone, PartialEq, Eq)]
pub enum Returning {
    Nothing,
    /// The number of an alternate return.
    Alternate,
    Value(Vec<Scalar>),
    /// The address that a scalar pointer or allocatable holds.
    Address,
    /// Through a hidden address.
    Memory,
    /// Through a hidden descriptor, pointer or allocatable.
    Holder,
}

#[derive(Clone)]
pub struct Signature {
    pub dummies: Vec<Dummy>,
    pub returning: Returning,
    pub result_length: HiddenLength,
}

impl Dummy {
    /// A dummy of a procedure with an implicit interface.
    pub fn implicit(passing: Passing, length: HiddenLength, ty: Type) -> Dummy {
        let rank = Some(0);
        Dummy {
            passing,
            length,
            ty,
            rank,
            intent: None,
            is_optional: false,
            is_pointer: false,
            is_contiguous: false,
            has_c_descriptor: false,
            is_copied: false,
        }
    }

    pub fn of(program: &Program, variable: &Variable, is_bind_c: bool) -> Dummy {
        let decl = &variable.decl;
        let has_descriptor = matches!(decl.dims, Dimensions::AssumedShape(_) | Dimensions::AssumedRank)
            || (is_bind_c && decl.length == Some(Length::Assumed));
        let words = || crate::stacked::words(program, decl.ty).filter(|_| is_bind_c && decl.dims == Dimensions::Scalar);
        let registers = registers_for(program, decl).or_else(words).filter(|_| variable.is_value);
        let passing = match registers {
            _ if variable.is_unchecked => Passing::Address,
            _ if decl.is_indirect() => Passing::Holder,
            _ if decl.ty.is_procedure() => Passing::Procedure,
            _ if has_descriptor || decl.ty.is_polymorphic() => Passing::Descriptor,
            Some(registers) => Passing::Value(registers),
            None => Passing::Address,
        };
        let length = match decl.ty {
            _ if variable.is_unchecked => HiddenLength::None,
            Type::Procedure(interface) if !is_bind_c && returns_text(program, &program[interface]) => {
                HiddenLength::Value
            }
            _ => hidden_length(decl, is_bind_c),
        };
        Dummy {
            has_c_descriptor: is_bind_c
                && matches!(passing, Passing::Holder | Passing::Descriptor)
                && !decl.ty.is_procedure(),
            is_copied: program.is_for_aarch64 && is_bind_c && variable.is_value && passing == Passing::Address,
            passing,
            length,
            ty: decl.ty,
            rank: (decl.dims != Dimensions::AssumedRank).then(|| decl.rank()),
            intent: if variable.is_value { Some(Intent::In) } else { variable.intent },
            is_optional: variable.is_optional,
            is_pointer: decl.is_pointer,
            is_contiguous: decl.is_contiguous || matches!(decl.dims, Dimensions::Explicit(_)),
        }
    }

    /// The rank that its descriptor needs room for. One on its way to C is whole even for a scalar.
    pub fn room(&self) -> Option<usize> {
        self.rank.filter(|_| !self.has_c_descriptor)
    }

    pub fn has_presence_flag(&self) -> bool {
        self.is_optional && matches!(self.passing, Passing::Value(_))
    }

    pub fn is_writable(&self) -> bool {
        self.intent != Some(Intent::In)
    }
}

impl Signature {
    pub fn has_hidden_result(&self) -> bool {
        matches!(self.returning, Returning::Memory | Returning::Holder)
    }

    pub fn of(program: &Program, procedure: &Procedure) -> Signature {
        let mut signature = Signature::in_registers(program, procedure);
        if procedure.is_bind_c {
            crate::stacked::pack_reals(program, &mut signature);
        }
        signature
    }

    /// As if there were no end of them.
    fn in_registers(program: &Program, procedure: &Procedure) -> Signature {
        let dummies =
            procedure.dummies.iter().flatten().map(|&id| Dummy::of(program, &program[id], procedure.is_bind_c));
        let Some(decl) = procedure.result.map(|id| &program[id].decl) else {
            let returning = if procedure.dummies.contains(&None) { Returning::Alternate } else { Returning::Nothing };
            return Signature { dummies: dummies.collect(), returning, result_length: HiddenLength::None };
        };
        let is_text = decl.ty.is_character() && !procedure.is_bind_c;
        let is_old =
            |dummy: Dummy| !matches!(dummy.passing, Passing::Holder | Passing::Descriptor) && !dummy.is_optional;
        let is_f2c = procedure.is_f2c && !procedure.is_bind_c && dummies.clone().all(is_old);
        let returning = match registers_for(program, decl) {
            _ if decl.rank() > 0 || decl.ty.is_polymorphic() || (is_text && decl.is_indirect()) => Returning::Holder,
            _ if decl.is_indirect() => Returning::Address,
            _ if is_f2c && decl.ty.is_complex() => Returning::Memory,
            _ if is_f2c && decl.ty == Type::Real(4) => Returning::Value(vec![Scalar::F64]),
            _ if decl.ty.is_complex() => Returning::Value(vec![scalar_type(decl.ty); 2]),
            Some(registers) if !is_text => Returning::Value(registers),
            _ => Returning::Memory,
        };
        Signature { dummies: dummies.collect(), returning, result_length: hidden_length(decl, procedure.is_bind_c) }
    }
}

pub fn returns_text(program: &Program, procedure: &Procedure) -> bool {
    procedure.result.is_some_and(|result| program[result].decl.ty.is_character())
}

fn hidden_length(decl: &Declaration, is_bind_c: bool) -> HiddenLength {
    match decl.length {
        _ if is_bind_c => HiddenLength::None,
        None => HiddenLength::None,
        Some(Length::Deferred) => HiddenLength::Address,
        Some(_) => HiddenLength::Value,
    }
}

fn registers_for(program: &Program, decl: &Declaration) -> Option<Vec<Scalar>> {
    let is_small_scalar =
        decl.dims == Dimensions::Scalar && (decl.length.is_none() || decl.constant_length() == Some(1));
    if is_small_scalar { registers(program, decl.ty) } else { None }
}

/// The registers that hold a value of type `ty` in a C call, unless it travels in memory.
pub fn registers(program: &Program, ty: Type) -> Option<Vec<Scalar>> {
    let size = program.size_of(ty) as i64;
    let is_plain = ty.derived().is_none_or(|id| !program[id].has_allocatable);
    if program.is_for_aarch64
        && is_plain
        && let Some(real) = only_real(program, ty)
        && size <= 4 * real.bytes()
    {
        return Some(vec![real; (size / real.bytes()) as usize]);
    }
    match ty {
        Type::Complex(4) => return Some(vec![Scalar::F64]),
        Type::Complex(8) => return Some(vec![Scalar::F64; 2]),
        Type::Derived(id) if (1..=16).contains(&size) && !program[id].has_allocatable => {}
        Type::Complex(_) | Type::Derived(_) | Type::Class(_) | Type::ClassAny | Type::Assumed => return None,
        _ => return Some(vec![scalar_type(ty)]),
    }
    let mut has_integer = [program.is_for_aarch64; 2];
    mark_integers(program, ty, 0, &mut has_integer);
    let register = |word: i64| match ((size - 8 * word).min(8), has_integer[word as usize]) {
        (..=4, false) => Scalar::F32,
        (_, false) => Scalar::F64,
        (bytes, true) => Scalar::int_of_bytes((bytes as u64).next_power_of_two() as i64).unwrap_or(Scalar::I64),
    };
    Some((0..(size + 7) / 8).map(register).collect())
}

/// The type of the reals that `ty` consists of, if they are all alike. AArch64 passes up to four in a register each.
fn only_real(program: &Program, ty: Type) -> Option<Scalar> {
    match ty {
        Type::Real(_) | Type::Complex(_) => Some(scalar_type(ty)),
        Type::Derived(id) if program[id].size > 0 => {
            let part = |decl: &Declaration| (!decl.is_indirect()).then(|| only_real(program, decl.ty)).flatten();
            let mut parts = program[id].components.iter().map(|component| part(&component.decl));
            parts.next().flatten().filter(|&first| parts.all(|part| part == Some(first)))
        }
        _ => None,
    }
}

/// The results of a function that returns a structure through memory. Each is the structure's address.
pub fn memory_results(program: &Program) -> usize {
    if program.is_for_aarch64 { farro_ir::RESULTS_IN_MEMORY } else { 1 }
}

/// Where each of `registers` lies in the value that they hold.
fn offsets(program: &Program, registers: &[Scalar]) -> impl Iterator<Item = i64> + use<> {
    let step = if program.is_for_aarch64 && registers[0].is_float() { registers[0].bytes() } else { 8 };
    (0..).step_by(step as usize)
}

/// Marks the 8-byte words in which a derived type at `offset` has anything but reals.
fn mark_integers(program: &Program, ty: Type, offset: u64, words: &mut [bool; 2]) {
    for component in ty.derived().iter().flat_map(|&id| &program[id].components) {
        let (decl, start) = (&component.decl, offset + component.offset);
        let end = start + program.storage_size(decl).unwrap_or(0);
        match decl.ty {
            Type::Real(_) | Type::Complex(_) if !decl.is_pointer => {}
            Type::Derived(id) if !decl.is_pointer => (start..end)
                .step_by(program[id].size.max(1) as usize)
                .for_each(|element| mark_integers(program, decl.ty, element, words)),
            _ => (start..end).for_each(|byte| words[byte as usize / 8] = true),
        }
    }
}

impl Lowerer<'_> {
    /// Memory for a value of type `ty` that may be read and written a whole register at a time.
    fn padded(&mut self, ty: Type, registers: &[Scalar]) -> Place {
        Place::new(self.scratch(registers.iter().map(|register| register.bytes().max(8)).sum::<i64>().into()), ty)
    }

    pub fn split_into_registers(&mut self, value: Value, ty: Type, registers: &[Scalar]) -> Vec<Expr> {
        let place = match value {
            Value::Scalar(_) => return vec![value.bits(ty).convert(registers[0])],
            Value::Complex(re, im) if registers.len() == 2 => return vec![re, im],
            Value::Stored(place) if register_bytes(registers) == self.program.size_of(ty) as i64 => place,
            value => {
                let place = self.padded(ty, registers);
                self.store(place.clone(), value);
                place
            }
        };
        offsets(self.program, registers)
            .zip(registers)
            .map(|(at, &register)| place.at.clone().field(at).load(register))
            .collect()
    }

    pub fn join_registers(&mut self, mut values: Vec<Expr>, ty: Type) -> Value {
        match (ty, values.len()) {
            (Type::Complex(_), 2) => Value::Complex(values.remove(0), values.remove(0)),
            (Type::Complex(_) | Type::Derived(_), _) => {
                let registers: Vec<_> = values.iter().map(Expr::ty).collect();
                let (place, offsets) = (self.padded(ty, &registers), offsets(self.program, &registers));
                offsets.zip(values).for_each(|(at, value)| self.write(place.at.clone().field(at), value));
                place.load()
            }
            _ => values.remove(0).convert(scalar_type(ty)).into(),
        }
    }
}

fn register_bytes(registers: &[Scalar]) -> i64 {
    registers.iter().map(|register| register.bytes()).sum()
}
