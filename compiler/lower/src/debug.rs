//! Describes a procedure's variables for a debugger, and fills the record that the description reads.

use crate::Lowerer;
use crate::descriptor::{Field, HeldLength};
use crate::section::Section;
use crate::variable::Binding;
use farro_abi::descriptor::{DIMENSION_BYTES, DIMENSIONS, SPAN};
use farro_ir::debug::{Axis, Contents, DataType, Encoding, Quantity, Scope, TypeIndex, Variable};
use farro_ir::high::{Expr, Ref};
use farro_ir::{ObjectId, Storage};
use farro_sema::typed::{self, Body, Declaration, Dimensions, ProcId, ProcedureKind, Program, Type, TypeId, VarId};
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// The description of one procedure, so far.
pub struct Description<'a> {
    program: &'a Program,
    scope: Scope,
    record: ObjectId,
    /// What the record holds.
    words: Vec<Expr>,
    known: FxHashMap<DataType, TypeIndex>,
    structures: FxHashMap<TypeId, TypeIndex>,
}

impl<'a> Lowerer<'a> {
    /// Describes the variables of this activation, once they all have their memory.
    pub fn describe_locals(&mut self, body: &Body, id: ProcId) -> Option<Description<'a>> {
        if !self.options.describe_variables {
            return None;
        }
        let procedure = &self.program[id];
        let mut description = Description {
            program: self.program,
            scope: Scope { is_main: procedure.kind == ProcedureKind::Main, ..Scope::default() },
            record: self.frame.proc.new_local(None),
            words: Vec::new(),
            known: FxHashMap::default(),
            structures: FxHashMap::default(),
        };
        let dummies = procedure.dummies.iter().flatten();
        // The index of an implied DO or the dummy of a statement function must not hide a variable of its name.
        let (program, all) =
            (self.program, dummies.clone().chain(&body.constants).chain(&body.variables).chain(&body.captured));
        for &id in all.unique_by(|&&id| &program[id].name) {
            let is_static = self.static_location(id).is_some();
            // These are otherwise given memory only where they are first used.
            if !is_static
                && matches!(self.program[id].storage, typed::Storage::InBlock { .. } | typed::Storage::Constant(_))
            {
                self.variable(id);
            }
            if let Some(bound) = self.frame.variables.get(&id).filter(|_| !is_static) {
                description.add_bound(id, &bound.binding, dummies.clone().contains(&id));
            }
        }
        let record = &mut self.frame.proc.objects[description.record];
        (record.storage, record.volatile) =
            (Storage::Local { bytes: Some(8 * description.words.len() as u64 + 8) }, true);
        // The last word is only there so that no record is empty.
        for (offset, word) in (0..).step_by(8).zip(description.words.drain(..).chain([0.into()])) {
            self.write(Ref::start(description.record).field(offset), word);
        }
        Some(description)
    }

    /// Adds the variables with static storage that the procedure declares or uses.
    pub fn describe_statics(&mut self, body: &Body, mut description: Description) {
        let used = self.frame.variables.keys().copied().sorted();
        for id in body.variables.iter().copied().chain(used).unique() {
            let Some((symbol, offset)) = self.static_location(id) else { continue };
            let decl = &self.program[id].decl;
            let length = self.program.storage_size(decl).map(|bytes| bytes as i64);
            if let Some(ty) = description.fixed_type(decl, length) {
                description.add(id, ty, Quantity::Symbol(symbol, offset as i64), false);
            }
        }
        self.frame.proc.objects[description.record].describes = Some(description.scope.into());
    }
}

impl Description<'_> {
    fn add(&mut self, id: VarId, ty: TypeIndex, address: Quantity, is_parameter: bool) {
        self.scope.variables.push(Variable { name: self.program[id].name.clone(), ty, address, is_parameter });
    }

    fn quantity(&mut self, value: Expr) -> Quantity {
        value.as_int().map(Quantity::Constant).unwrap_or_else(|| {
            self.words.push(value);
            Quantity::Record(8 * (self.words.len() as i64 - 1)).load()
        })
    }

    fn add_bound(&mut self, id: VarId, binding: &Binding, is_parameter: bool) {
        let decl = &self.program[id].decl;
        let (ty, address) = match binding {
            Binding::Direct(section) => (self.section_type(decl, section), section.start().address()),
            Binding::Held(holder) if holder.rank.is_some() => {
                let length = match &holder.length {
                    HeldLength::Fixed(length) => self.quantity(length.clone()),
                    HeldLength::Stored(at) => self.quantity(at.clone().address()).load(),
                };
                (self.held_type(decl, length), holder.at.clone().address())
            }
            _ => return,
        };
        if let Some(ty) = ty {
            let address = self.quantity(address);
            self.add(id, ty, address, is_parameter);
        }
    }

    fn intern(&mut self, ty: DataType) -> TypeIndex {
        *self.known.entry(ty).or_insert_with_key(|ty| {
            self.scope.types.push(ty.clone());
            self.scope.types.len() - 1
        })
    }

    /// `None` for a type that a debugger cannot show.
    fn element_type(&mut self, ty: Type, length: Quantity) -> Option<TypeIndex> {
        let (name, encoding) = match ty {
            Type::Integer(_) => ("integer", Encoding::Integer),
            Type::Real(_) => ("real", Encoding::Float),
            Type::Complex(_) => ("complex", Encoding::Complex),
            Type::Logical(_) => ("logical", Encoding::Boolean),
            Type::Character(1) => return Some(self.intern(DataType::Text { length, contents: Contents::InPlace })),
            _ => return Some(self.structure(ty.derived()?)),
        };
        let (name, bytes) = (format!("{name}(kind={})", ty.kind()?), self.program.size_of(ty));
        Some(self.intern(DataType::Number { name, encoding, bytes }))
    }

    fn structure(&mut self, id: TypeId) -> TypeIndex {
        if let Some(&known) = self.structures.get(&id) {
            return known;
        }
        // Its place is taken first, since a component may point to its own type.
        let (index, derived) = (self.scope.types.len(), &self.program[id]);
        self.structures.insert(id, index);
        self.scope.types.push(DataType::Pointer(index));
        let mut fields = Vec::new();
        for component in &derived.components {
            let length = component.length_offset.map(|offset| offset as i64 - component.offset as i64);
            fields.extend(
                self.fixed_type(&component.decl, length).map(|ty| (component.name.clone(), component.offset, ty)),
            );
        }
        self.scope.types[index] = DataType::Structure { name: derived.name.clone(), bytes: derived.size, fields };
        index
    }

    fn array_type(&mut self, element: TypeIndex, axes: Vec<Axis>, contents: Contents) -> TypeIndex {
        if axes.is_empty() { element } else { self.intern(DataType::Array { element, axes, contents }) }
    }

    fn section_type(&mut self, decl: &Declaration, section: &Section) -> Option<TypeIndex> {
        let length = self.quantity(section.element().length.clone());
        let element = self.element_type(decl.ty, length)?;
        let is_explicit = matches!(decl.dims, Dimensions::Explicit(_)) && !decl.ty.is_polymorphic();
        let axis = |(place, axis): (usize, &crate::section::Axis)| Axis {
            lower: self.quantity(axis.lower.clone()),
            upper: (!decl.is_assumed_size() || place + 1 < section.rank()).then(|| self.quantity(axis.upper())),
            stride: (!is_explicit).then(|| self.quantity(section.stride(place))),
        };
        let axes = section.axes.iter().enumerate().map(axis).collect();
        Some(self.array_type(element, axes, Contents::InPlace))
    }

    /// The type of a component or static variable, whose deferred length lies `length_offset` bytes from its start.
    fn fixed_type(&mut self, decl: &Declaration, length_offset: Option<i64>) -> Option<TypeIndex> {
        let length = match decl.constant_length() {
            None if decl.ty.is_character() => Quantity::Own(length_offset.filter(|_| decl.rank() == 0)?).load(),
            length => Quantity::Constant(length.unwrap_or(1)),
        };
        if decl.is_indirect() {
            return self.held_type(decl, length);
        }
        let element = self.element_type(decl.ty, length)?;
        let bounds = if let Dimensions::Explicit(bounds) = &decl.dims { &bounds[..] } else { &[] };
        let constant = |bound: &typed::Expr| bound.as_int().map(Quantity::Constant);
        let axes = bounds.iter().map(|bounds| {
            Some(Axis {
                lower: constant(&bounds.lower)?,
                upper: bounds.upper.as_ref().and_then(constant),
                stride: None,
            })
        });
        Some(self.array_type(element, axes.collect::<Option<_>>()?, Contents::InPlace))
    }

    fn held_type(&mut self, decl: &Declaration, length: Quantity) -> Option<TypeIndex> {
        let contents = if decl.is_pointer { Contents::Associated } else { Contents::Allocated };
        if decl.rank() == 0 && decl.ty == Type::Character(1) {
            return Some(self.intern(DataType::Text { length, contents }));
        }
        let element = self.element_type(decl.ty, length)?;
        if decl.rank() == 0 {
            return Some(self.intern(DataType::Pointer(element)));
        }
        let axis = |dimension| {
            let get = |field| Quantity::Own(DIMENSIONS + DIMENSION_BYTES * dimension + 8 * field as i64).load();
            let stride = Quantity::Product([get(Field::Stride), Quantity::Own(SPAN).load()].into());
            Axis { lower: get(Field::Lower), upper: Some(get(Field::Upper)), stride: Some(stride) }
        };
        Some(self.array_type(element, (0..decl.rank() as i64).map(axis).collect(), contents))
    }
}
