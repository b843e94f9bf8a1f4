//! Binds each variable to a memory object that carries its aliasing facts, and starts and ends local lives.

use crate::builder::{ObjectKey, non_negative};
use crate::descriptor::{HeldLength, Holder};
use crate::section::{Section, UNKNOWN_EXTENT};
use crate::value::{Element, Place, Value, scalar_type};
use crate::{InitialReal, Lowerer};
use farro_ir::high::{Expr, Origin, Ref, StmtKind};
use farro_ir::{Const, Object, ObjectId, Storage};
use farro_sema::typed::{self, Bounds, Constant, Declaration, Dimensions, Length, Type, VarId, Variable};

#[derive(Clone)]
pub enum Binding {
    /// Memory that stays where it is for as long as the name is in scope.
    Direct(Section),
    /// A pointer, an allocatable or an assumed-rank dummy.
    Held(Holder),
    /// A dummy procedure, or the index of a FORALL or array constructor, or the dummy of a statement function.
    Value(Value),
}

#[derive(Clone)]
pub struct Bound {
    pub binding: Binding,
    /// False for an optional dummy that is absent.
    pub present: Expr,
}

impl Bound {
    pub fn always(binding: Binding) -> Bound {
        Bound { binding, present: true.into() }
    }
}

/// Whether a local variable is finalized and deallocated when its scope ends.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Life {
    Scoped,
    /// A function result, which its caller ends.
    Returned,
    /// In the main program.
    Endless,
}

/// Larger local variables stay off the machine stack.
const MOST_STACK_BYTES: u64 = 1 << 18;

impl Lowerer<'_> {
    pub fn variable(&mut self, id: VarId) -> Bound {
        if let Some(bound) = self.frame.variables.get(&id) {
            return bound.clone();
        }
        if let Some(bound) = self.shared_variable(id) {
            return bound;
        }
        let variable = &self.program[id];
        let at = match &variable.storage {
            typed::Storage::Pointee(pointer) => {
                let at = self.cray_pointee(id, *pointer);
                if variable.decl.ty.is_procedure() {
                    return Bound::always(Binding::Value(at.base.into()));
                }
                return Bound::always(self.bind_at(variable, at, None));
            }
            typed::Storage::Constant(constant) => self.stored_constant(constant, variable.decl.ty),
            _ => self.fixed_storage(id),
        };
        let bound = Bound::always(self.bind_at(variable, at, None));
        self.frame.variables.insert(id, bound.clone());
        bound
    }

    pub fn object_for(&mut self, variable: &Variable, storage: Storage) -> ObjectId {
        let object = Object::new(&variable.name, storage);
        let (target, volatile) = (object.target || variable.is_target, variable.is_volatile);
        self.frame.proc.objects.push(Object { target, volatile, ..object })
    }

    /// The memory of a variable whose size is constant.
    fn fixed_storage(&mut self, id: VarId) -> Ref {
        let (variable, bytes) = (&self.program[id], self.static_bytes(id));
        if let Some((symbol, offset)) = self.static_location(id) {
            if variable.is_threadprivate {
                return self.threadprivate(id, symbol, offset);
            }
            return Ref::start(self.object_for(variable, Storage::Static { symbol, offset, bytes }));
        }
        let typed::Storage::InBlock { block, offset } = variable.storage else {
            return Ref::start(self.object_for(variable, Storage::Local { bytes: Some(bytes) }));
        };
        let objects = &mut self.frame.proc.objects;
        let storage = Storage::Local { bytes: Some(self.program[block].size) };
        let group = self.frame.objects.entry(ObjectKey::Equivalence(block));
        let object = *group.or_insert_with(|| objects.push(Object::new(&variable.name, storage)));
        objects[object].target |= variable.is_target;
        objects[object].volatile |= variable.is_volatile;
        // Members get bases of their own, since offsets from one base mean components of one element.
        let start = Ref::start(object);
        if offset == 0 { start } else { Ref::new(object, start.field(offset as i64).address()) }
    }

    fn cray_pointee(&mut self, id: VarId, pointer: VarId) -> Ref {
        let address = self.index(&self.program.variable_expr(pointer, self.frame.span));
        let key = ObjectKey::CrayPointee(id);
        let known = self.frame.objects.get(&key).copied();
        let object = known.unwrap_or_else(|| self.object_for(&self.program[id], Storage::Pointee));
        self.frame.objects.insert(key, object);
        Ref::new(object, address)
    }

    /// Each dimension's lower bound and extent, pinned.
    pub fn explicit_bounds(&mut self, bounds: &[Bounds]) -> Vec<(Expr, Expr)> {
        let evaluate = |bounds: &Bounds| {
            let lower = self.pinned_index(&bounds.lower);
            let Some(upper) = &bounds.upper else { return (lower, UNKNOWN_EXTENT.into()) };
            let extent = non_negative(self.index(upper) - (lower.clone() - 1));
            (lower, self.pin(extent))
        };
        bounds.iter().map(evaluate).collect()
    }

    /// A declared length, pinned. `assumed` stands for `*`.
    pub fn declared_length(&mut self, length: Option<&Length>, assumed: Option<Expr>) -> Expr {
        match length {
            Some(Length::Constant(length)) => (*length).into(),
            Some(Length::Computed(length)) => {
                let length = non_negative(self.index(length));
                self.pin(length)
            }
            Some(Length::Assumed | Length::Deferred) => assumed.unwrap_or(0.into()),
            None => 1.into(),
        }
    }

    pub fn declared_bounds(&mut self, decl: &Declaration) -> Vec<(Expr, Expr)> {
        match &decl.dims {
            Dimensions::Explicit(bounds) => self.explicit_bounds(bounds),
            _ => Vec::new(),
        }
    }

    /// Binds a variable that has no descriptor but its own to the memory `at`. A deferred length follows it there,
    /// unless `length` says otherwise.
    pub fn bind_at(&mut self, variable: &Variable, mut at: Ref, length: Option<HeldLength>) -> Binding {
        let decl = &variable.decl;
        at.origin = Origin(variable.span);
        let length = match length {
            Some(HeldLength::Fixed(assumed)) => {
                HeldLength::Fixed(self.declared_length(decl.length.as_ref(), Some(assumed)))
            }
            Some(stored) => stored,
            None if decl.length == Some(Length::Deferred) => {
                HeldLength::Stored(at.clone().field(self.program.storage_size(decl).unwrap_or(0) as i64))
            }
            None => HeldLength::Fixed(self.declared_length(decl.length.as_ref(), None)),
        };
        match length {
            HeldLength::Fixed(length) if !decl.is_indirect() => {
                let bounds = self.declared_bounds(decl);
                Binding::Direct(self.packed(Place { at, element: Element::text(decl.ty, length) }, bounds))
            }
            length => {
                let holder = Holder::declared(at, decl, length);
                if decl.is_pointer {
                    self.mark_pointer(&holder, &variable.name);
                }
                Binding::Held(holder)
            }
        }
    }

    /// Gives a local variable or function result its memory and its first value, in the current scope.
    pub fn declare(&mut self, id: VarId, life: Life) {
        let variable = &self.program[id];
        let is_automatic = self.program.storage_size(&variable.decl).is_none_or(|bytes| bytes > MOST_STACK_BYTES);
        let binding = if is_automatic {
            Binding::Direct(self.automatic(variable))
        } else {
            let at = self.fixed_storage(id);
            self.bind_at(variable, at, None)
        };
        self.frame.variables.insert(id, Bound::always(binding.clone()));
        self.start_life(variable, binding, life);
    }

    /// Only the default values of a derived type apply to a local variable that shares its memory.
    pub fn start_equivalenced(&mut self, id: VarId) {
        if self.program[id].decl.ty.derived().is_some()
            && let Binding::Direct(section) = self.variable(id).binding
        {
            self.default_initialize(&section);
        }
    }

    fn automatic(&mut self, variable: &Variable) -> Section {
        let object = self.object_for(variable, Storage::Local { bytes: None });
        let element = Element::text(variable.decl.ty, self.declared_length(variable.decl.length.as_ref(), None));
        let bounds = self.declared_bounds(&variable.decl);
        let section = self.packed(Place { at: Ref::start(object), element }, bounds);
        let bytes = section.size() * self.element_bytes(section.element());
        self.emit(StmtKind::Reserve { object, bytes });
        self.defer(move |l| l.emit(StmtKind::Release(object)));
        section
    }

    pub fn start_life(&mut self, variable: &Variable, binding: Binding, life: Life) {
        match binding {
            Binding::Held(holder) => {
                self.clear_holder(&holder);
                if variable.decl.is_allocatable && life == Life::Scoped {
                    self.defer(move |l| l.deallocate_if_set(&holder));
                }
            }
            Binding::Direct(section) => {
                let is_aggregate = section.rank() > 0 || variable.decl.ty.derived().is_some();
                if let Some(first) = self.requested_value(variable.decl.ty) {
                    self.fill_with_constant(&section, &first);
                } else if life == Life::Endless && (is_aggregate || variable.decl.ty.is_character()) {
                    // gfortran keeps these static, and old programs count on finding zeros.
                    let bytes = section.size() * self.element_bytes(section.element());
                    self.fill_bytes(section.start(), 0, bytes);
                }
                let ty = variable.decl.ty;
                match ty.derived().and_then(|_| self.requested_image(&Declaration::scalar(ty))) {
                    Some(image) => {
                        let at = self.constant_image(&image, self.program.size_of(ty), ty);
                        self.initialize_bytes(&section, Place::new(at, ty));
                    }
                    None => self.default_initialize(&section),
                }
                if life == Life::Scoped {
                    self.defer_destroy(section);
                }
            }
            Binding::Value(_) => {}
        }
    }

    fn initialize_bytes(&mut self, section: &Section, model: Place) {
        self.for_each_place(section, |l, place| l.store(place, Value::Stored(model)));
    }

    fn fill_with_constant(&mut self, section: &Section, constant: &Constant) {
        let ty = section.element().ty;
        let value = self.scalar_constant(constant, ty);
        self.for_each_place(section, |l, place| match ty {
            Type::Character(_) => {
                l.counted(farro_ir::high::LoopKind::Generated, place.element.length.clone(), |l, at| {
                    l.write(place.character(at), value.scalar());
                })
            }
            _ => l.store(place, value),
        });
    }

    /// What the options want in a number, logical or character that the program leaves undefined.
    fn requested_value(&self, ty: Type) -> Option<Constant> {
        let real = || Some(requested_real(self.options.init_real?, ty));
        match ty {
            Type::Integer(_) => Some(Constant::Integer(self.options.init_integer?.into())),
            Type::Logical(_) => Some(Constant::Logical(self.options.init_logical?)),
            Type::Real(_) => Some(Constant::Real(real()?)),
            Type::Complex(_) => Some(Constant::Complex(real()?, real()?)),
            Type::Character(kind) => {
                Some(Constant::Character(u32::from(self.options.init_character?).to_le_bytes()[..kind.into()].into()))
            }
            _ => None,
        }
    }

    /// Like [`Self::requested_value`], for a whole saved variable or a derived type.
    pub fn requested_image(&self, decl: &Declaration) -> Option<typed::Image> {
        let (element, size) = match decl.ty {
            _ if decl.is_indirect() => return None,
            Type::Derived(id) if self.options.init_derived => {
                let derived = &self.program[id];
                let mut image = derived.default_image.clone().unwrap_or_default();
                for component in derived.components.iter().filter(|component| component.default.is_none()) {
                    image.append(self.requested_image(&component.decl).unwrap_or_default(), component.offset);
                }
                (image, derived.size)
            }
            ty => self.program.image_of(&self.requested_value(ty)?, ty),
        };
        let mut image = typed::Image::default();
        image.repeat(&element, size, 0, self.program.storage_size(decl)?.checked_div(size)?);
        Some(image)
    }
}

fn requested_real(value: InitialReal, ty: Type) -> u128 {
    let bits = |value| Const::float(scalar_type(ty), value).bits();
    match value {
        InitialReal::Zero => 0,
        InitialReal::Infinity => bits(f64::INFINITY),
        InitialReal::NegativeInfinity => bits(f64::NEG_INFINITY),
        InitialReal::Nan => bits(f64::NAN),
        InitialReal::SignalingNan => {
            crate::intrinsics::Format(scalar_type(ty)).signaling_nan().as_const().map_or(0, Const::bits)
        }
    }
}
