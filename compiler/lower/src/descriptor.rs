//! Pointers, allocatables and array descriptors, in gfortran's layout.

use crate::Lowerer;
use crate::builder::{ObjectKey, is_null, non_negative};
use crate::section::{Section, UNKNOWN_EXTENT};
use crate::value::{Element, Place};
use farro_abi::descriptor::{DIMENSION_BYTES, DIMENSIONS, ELEMENT_BYTES, OFFSET, RANK, SPAN, TYPE, VERSION};
use farro_ir::high::{Expr, Ref};
use farro_ir::{Object, ObjectId, Scalar, Storage};
use farro_sema::typed::{Declaration, Dimensions, Type, descriptor_size};

/// gfortran leaves this field zero. For a `TYPE(*)` dummy it has the exact code of a C descriptor.
const ATTRIBUTE: i64 = 30;
/// Where the type lies in the word that starts with the version.
const TYPE_SHIFT: i64 = 8 * (TYPE - VERSION);
pub const MAX_RANK: usize = 15;

/// The three numbers that a descriptor holds for each dimension.
#[derive(Clone, Copy)]
pub enum Field {
    Stride,
    Lower,
    Upper,
}

#[derive(Clone)]
pub enum HeldLength {
    Fixed(Expr),
    /// Deferred, and kept here.
    Stored(Ref),
}

/// The memory of a pointer, an allocatable or a descriptor: an address, then bounds, then a dispatch table.
#[derive(Clone)]
pub struct Holder {
    pub at: Ref,
    pub ty: Type,
    /// `None` for assumed rank.
    pub rank: Option<usize>,
    pub length: HeldLength,
    pub is_pointer: bool,
    pub is_contiguous: bool,
    /// The rank that there is room for, before the table.
    pub room: Option<usize>,
}

impl Holder {
    pub fn new(at: Ref, ty: Type, rank: Option<usize>, length: HeldLength) -> Holder {
        Holder { at, ty, rank, length, is_pointer: false, is_contiguous: false, room: rank }
    }

    /// An assumed-rank holder whose rank is now known.
    pub fn with_rank(&self, rank: usize) -> Holder {
        Holder { rank: Some(rank), ..self.clone() }
    }

    /// Whether a dummy of this type and rank finds all its parts where this holder has them.
    pub fn has_layout_of(&self, ty: Type, rank: Option<usize>) -> bool {
        if ty.is_polymorphic() {
            self.room == rank && self.ty.is_polymorphic() && (ty == Type::ClassAny) == (self.ty == Type::ClassAny)
        } else {
            self.room != Some(0) || rank == Some(0)
        }
    }

    pub fn declared(at: Ref, decl: &Declaration, length: HeldLength) -> Holder {
        let rank = (decl.dims != Dimensions::AssumedRank).then(|| decl.rank());
        let is_explicit = matches!(decl.dims, Dimensions::Explicit(_));
        let is_contiguous = decl.is_allocatable || decl.is_contiguous || is_explicit;
        Holder { is_pointer: decl.is_pointer, is_contiguous, ..Holder::new(at, decl.ty, rank, length) }
    }

    /// The address of the first element, or null.
    pub fn data(&self) -> Expr {
        self.at.clone().load(Scalar::PTR)
    }

    /// Whether it is allocated or associated.
    pub fn is_set(&self) -> Expr {
        !is_null(self.data())
    }

    fn word(&self, offset: i64) -> Ref {
        self.at.clone().field(offset)
    }

    /// Where a number of the dimension `dimension`, from 0, is kept.
    pub fn field(&self, dimension: Expr, field: Field) -> Ref {
        let first = self.word(DIMENSIONS + 8 * field as i64);
        match dimension.as_int() {
            Some(dimension) => first.field(dimension * DIMENSION_BYTES),
            None => Ref::new(first.object, first.address()).at(dimension, DIMENSION_BYTES.into()),
        }
    }

    pub fn get(&self, dimension: impl Into<Expr>, field: Field) -> Expr {
        self.field(dimension.into(), field).load(Scalar::I64)
    }

    /// Negative for an empty dimension, and [`UNKNOWN_EXTENT`] for the last of an assumed-size array.
    pub fn raw_extent(&self, dimension: Expr) -> Expr {
        self.get(dimension.clone(), Field::Upper) - self.get(dimension, Field::Lower) + 1
    }

    pub fn run_time_rank(&self) -> Expr {
        match self.rank {
            Some(rank) => (rank as i64).into(),
            None => self.word(RANK).load(Scalar::I8).convert(Scalar::I64),
        }
    }

    pub fn span(&self) -> Expr {
        self.word(SPAN).load(Scalar::I64)
    }

    fn table_offset(&self) -> i64 {
        table_offset(self.room)
    }

    /// Without a deferred length.
    pub fn bytes(&self) -> i64 {
        holder_bytes(self.ty, self.room)
    }

    /// The table is null while a polymorphic holder has never been set.
    pub fn element(&self) -> Element {
        let length = match (&self.length, self.ty) {
            (_, Type::ClassAny) => self.word(self.table_offset() + 8).load(Scalar::I64),
            (_, Type::Assumed) if self.room != Some(0) => self.word(ELEMENT_BYTES).load(Scalar::I64),
            (HeldLength::Fixed(length), _) => length.clone(),
            (HeldLength::Stored(at), _) => at.clone().load(Scalar::I64),
        };
        let table = self.ty.is_polymorphic().then(|| self.word(self.table_offset()).load(Scalar::PTR));
        let codes = (self.ty == Type::Assumed && self.room != Some(0))
            .then(|| self.word(VERSION).load(Scalar::I64) & Expr::from(-1_i64 << TYPE_SHIFT));
        Element { ty: self.ty, length, table, codes }
    }
}

fn table_offset(rank: Option<usize>) -> i64 {
    if rank == Some(0) { 8 } else { descriptor_size(rank.unwrap_or(MAX_RANK)) as i64 }
}

pub fn holder_bytes(ty: Type, rank: Option<usize>) -> i64 {
    table_offset(rank)
        + match ty {
            Type::Class(_) => 8,
            Type::ClassAny => 16,
            _ => 0,
        }
}

impl Lowerer<'_> {
    /// The object that `holder` leads to. `name` is used if this is its first mention.
    pub fn held_object(&mut self, holder: &Holder, name: &str) -> ObjectId {
        let (owner, offset) = (holder.at.object, holder.at.offset);
        let objects = &mut self.frame.proc.objects;
        if let (Some((lent, _)), 0) = (objects[owner].lends, offset) {
            return lent;
        }
        let (key, storage) = match holder.is_pointer {
            true => (ObjectKey::Pointee(owner, offset), Storage::Pointee),
            false => (ObjectKey::Owned(owner, offset), Storage::Owned { owner, field: Some(offset) }),
        };
        *self.frame.objects.entry(key).or_insert_with(|| {
            let Object { volatile, read_only, .. } = objects[owner];
            let read_only = read_only && !holder.is_pointer;
            objects.push(Object { volatile, read_only, ..Object::new(name, storage) })
        })
    }

    /// Records that the object which starts with the pointer `holder` owns nothing.
    pub fn mark_pointer(&mut self, holder: &Holder, name: &str) {
        let pointee = self.held_object(holder, name);
        self.frame.proc.objects[holder.at.object].lends = Some((pointee, 0));
    }

    /// What `holder` leads to. The section reads the descriptor whenever it is used.
    pub fn target(&mut self, holder: &Holder, name: &str) -> Section {
        if holder.ty.is_procedure() {
            return Place::new(holder.at.clone(), holder.ty).into();
        }
        let at = Ref { origin: holder.at.origin, ..Ref::new(self.held_object(holder, name), holder.data()) };
        let mut section = Section::from(Place { at, element: holder.element() });
        let rank = holder.rank.unwrap_or(0) as i64;
        if rank == 0 {
            return section;
        }
        section.is_packed = holder.is_contiguous;
        let has_fixed_span = holder.is_contiguous && !holder.ty.is_polymorphic();
        let span = if has_fixed_span { self.element_bytes(section.element()) } else { holder.span() };
        for dimension in 0..rank {
            let is_unit = dimension == 0 && holder.is_contiguous;
            let units = if is_unit { 1.into() } else { holder.get(dimension, Field::Stride) };
            let extent = non_negative(holder.raw_extent(dimension.into()));
            let stride = units.clone() * span.clone();
            section.add_axis(holder.get(dimension, Field::Lower), extent, units, span.clone(), stride);
        }
        section
    }

    /// An undefined holder that lasts until the end of the current scope. With no `length`, a string's is deferred.
    pub fn temporary_holder(&mut self, ty: Type, rank: Option<usize>, length: Option<Expr>) -> Holder {
        let at = self.scratch(holder_bytes(ty, rank).into());
        let length = match length {
            None if ty.is_character() => HeldLength::Stored(self.scratch(8.into())),
            length => HeldLength::Fixed(length.unwrap_or(1.into())),
        };
        Holder::new(at, ty, rank, length)
    }

    /// A disassociated pointer.
    pub fn null_holder(&mut self, ty: Type, rank: usize) -> Holder {
        let holder = Holder { is_pointer: true, ..self.temporary_holder(ty, Some(rank), None) };
        self.clear_holder(&holder);
        holder
    }

    /// Makes `holder` null, and all the rest of it defined.
    pub fn clear_holder(&mut self, holder: &Holder) {
        let mut words = vec![0];
        match holder.rank {
            Some(0) => words.extend((8..holder.bytes()).step_by(8)),
            _ => words.extend([OFFSET, ELEMENT_BYTES].into_iter().chain((SPAN..holder.bytes()).step_by(8))),
        }
        words.into_iter().for_each(|offset| self.write(holder.word(offset), 0));
        if let Some(rank @ 1..) = holder.rank {
            self.describe_type(holder, holder.ty, rank);
        }
        if let HeldLength::Stored(at) = &holder.length {
            self.write(at.clone(), 0);
        }
    }

    pub fn nullify(&mut self, holder: &Holder) {
        self.write(holder.at.clone(), 0);
        if holder.ty.is_polymorphic() {
            self.write(holder.word(holder.table_offset()), 0);
        }
    }

    /// A temporary descriptor or class container of `section`, for a dummy of type `ty` and rank `rank`.
    pub fn lend(&mut self, section: &Section, ty: Type, rank: Option<usize>, present: Expr) -> Holder {
        let holder = self.temporary_holder(ty, rank, Some(section.element().length.clone()));
        self.frame.proc.objects[holder.at.object].lends = Some((section.first.at.object, section.first.at.offset));
        self.when(present, |l| l.describe(&holder, section.start().address(), section));
        holder
    }

    /// Makes `holder` lead to `data`, which is laid out like `section`. The section must not read the holder.
    pub fn describe(&mut self, holder: &Holder, data: Expr, section: &Section) {
        self.write(holder.at.clone(), data);
        self.describe_element(holder, section.element());
        if holder.room != Some(0) {
            self.describe_shape(holder, section);
        }
    }

    /// Sets the deferred length and the dynamic type.
    pub fn describe_element(&mut self, holder: &Holder, element: &Element) {
        if let HeldLength::Stored(at) = &holder.length {
            self.write(at.clone(), element.length.clone());
        }
        if holder.ty.is_polymorphic() {
            // A null table stands for the declared type here too.
            let table = element.table.clone().unwrap_or_else(|| self.table_of(element));
            self.write(holder.word(holder.table_offset()), table);
        }
        if holder.ty == Type::ClassAny {
            self.write(holder.word(holder.table_offset() + 8), element.length.clone());
        }
    }

    pub fn copy_assumed_rank(&mut self, to: &Holder, from: &Holder) {
        self.copy_bytes(to.at.clone(), from.at.clone(), from.run_time_rank() * DIMENSION_BYTES + DIMENSIONS);
        self.describe_element(to, &from.element());
    }

    pub fn describe_type(&mut self, holder: &Holder, ty: Type, rank: usize) {
        self.describe_codes(holder, &Element::of(ty), rank);
    }

    fn describe_codes(&mut self, holder: &Holder, element: &Element, rank: usize) {
        let exact = if holder.ty == Type::Assumed { self.c_type(element.ty).into() } else { 0_i64 };
        let codes = element.ty.descriptor_code() << TYPE_SHIFT | exact << (8 * (ATTRIBUTE - VERSION));
        let codes = element.codes.clone().unwrap_or(codes.into());
        self.write(holder.word(VERSION), codes | Expr::from((rank as i64) << (8 * (RANK - VERSION))));
    }

    fn describe_shape(&mut self, holder: &Holder, section: &Section) {
        // A disassociated polymorphic pointer has no table to ask for its size.
        let span = section.axes.first().map(|axis| axis.span.clone());
        let bytes = match &span {
            Some(span) if section.element().table.is_some() => span.clone(),
            _ => self.element_bytes(section.element()),
        };
        let span = span.unwrap_or(bytes.clone());
        // gfortran's procedures count strides in elements, so do that wherever it is possible.
        let (span, scale) = match (span.as_int(), bytes.as_int()) {
            (Some(span), Some(bytes @ 1..)) if span % bytes == 0 => (bytes.into(), span / bytes),
            _ => (span, 1),
        };
        self.write(holder.word(ELEMENT_BYTES), bytes);
        self.describe_codes(holder, section.element(), section.rank());
        self.write(holder.word(SPAN), span);
        let mut offset = Expr::from(0);
        for (dimension, axis) in (0..).zip(&section.axes) {
            let stride = self.pin(axis.units.clone() * axis.step.clone() * scale);
            let is_unknown = axis.extent.as_int() == Some(UNKNOWN_EXTENT);
            let lower = if is_unknown { 1.into() } else { axis.lower.clone() };
            let upper = if is_unknown { UNKNOWN_EXTENT.into() } else { axis.upper() };
            offset = offset - lower.clone() * stride.clone();
            for (field, value) in [(Field::Stride, stride), (Field::Lower, lower), (Field::Upper, upper)] {
                self.write(holder.field(Expr::int(Scalar::I64, dimension), field), value);
            }
        }
        self.write(holder.word(OFFSET), offset);
    }
}
