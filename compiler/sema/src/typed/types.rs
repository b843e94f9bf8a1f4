//! Types, and their sizes under gfortran's layout.

use super::{Constant, Declaration, Expr, Image, ProcId, Program, TypeId};
use farro_source::Span;
use serde::{Deserialize, Serialize};

/// Bytes in an integer, a logical, a real, one part of a complex, or one character.
pub type Kind = u8;

/// A type without its character length, which declarations and expressions hold beside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Type {
    /// Kinds 1, 2, 4, 8 and 16.
    Integer(Kind),
    /// Kinds 4, 8 and 16.
    Real(Kind),
    Complex(Kind),
    /// Kinds 1, 2, 4, 8 and 16. True is 1.
    Logical(Kind),
    /// Kinds 1 and 4.
    Character(Kind),
    /// `TYPE(t)`. `C_PTR` and `C_FUNPTR` are derived types with one `INTEGER(8)` component.
    Derived(TypeId),
    /// `CLASS(t)`.
    Class(TypeId),
    /// `CLASS(*)`.
    ClassAny,
    /// `TYPE(*)`.
    Assumed,
    /// A procedure, dummy procedure or procedure pointer, with its interface.
    Procedure(ProcId),
    /// A BOZ or Hollerith constant, or `NULL()`, before its context gives it a type. Never in a finished program.
    Typeless,
}

impl Type {
    /// The kind of an intrinsic type.
    pub fn kind(self) -> Option<Kind> {
        match self {
            Type::Integer(k) | Type::Real(k) | Type::Complex(k) | Type::Logical(k) | Type::Character(k) => Some(k),
            _ => None,
        }
    }

    /// The declared type of `TYPE(t)` or `CLASS(t)`.
    pub fn derived(self) -> Option<TypeId> {
        match self {
            Type::Derived(id) | Type::Class(id) => Some(id),
            _ => None,
        }
    }

    /// What gfortran's descriptor records.
    pub fn descriptor_code(self) -> i64 {
        match self {
            Type::Integer(_) => 1,
            Type::Logical(_) => 2,
            Type::Real(_) => 3,
            Type::Complex(_) => 4,
            Type::Derived(_) | Type::Class(_) => 5,
            Type::Character(_) => 6,
            Type::ClassAny => 7,
            Type::Procedure(_) => 8,
            Type::Assumed | Type::Typeless => 11,
        }
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Type::Integer(_))
    }

    pub fn is_real(self) -> bool {
        matches!(self, Type::Real(_))
    }

    pub fn is_complex(self) -> bool {
        matches!(self, Type::Complex(_))
    }

    pub fn is_logical(self) -> bool {
        matches!(self, Type::Logical(_))
    }

    pub fn is_character(self) -> bool {
        matches!(self, Type::Character(_))
    }

    pub fn is_numeric(self) -> bool {
        matches!(self, Type::Integer(_) | Type::Real(_) | Type::Complex(_))
    }

    pub fn is_polymorphic(self) -> bool {
        matches!(self, Type::Class(_) | Type::ClassAny)
    }

    pub fn is_procedure(self) -> bool {
        matches!(self, Type::Procedure(_))
    }
}

/// A declared length, in characters.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Length {
    /// Never negative.
    Constant(i64),
    /// An integer evaluated on entry; a negative value means 0.
    Computed(Box<Expr>),
    /// `*`: from the actual argument, the caller or the selector.
    Assumed,
    /// `:`: set by allocation or pointer assignment.
    Deferred,
}

/// A type as ALLOCATE or an array constructor names it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TypeSpec {
    pub ty: Type,
    pub length: Option<Length>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct DerivedType {
    pub name: String,
    /// Unique in the whole executable: a stem for the symbols of the type's dispatch table and helpers.
    pub link_name: String,
    /// The module that defines it, if it is defined in the specification part of one.
    pub module: Option<String>,
    pub span: Span,
    /// When present, component 0 is the parent as a whole; inherited components are reached through it.
    pub parent: Option<TypeId>,
    pub components: Vec<Component>,
    pub size: u64,
    pub align: u64,
    /// The dispatch table. The parent's slots come first, in the same order.
    pub bindings: Vec<Binding>,
    /// Generic bindings, inherited ones included, each with its slots. Calls are already resolved.
    pub generics: Vec<(String, Vec<usize>)>,
    /// This type's own FINAL subroutines.
    pub finals: Vec<ProcId>,
    /// A fresh object, if any component at any depth has a default value or is allocatable.
    pub default_image: Option<Image>,
    /// Whether a component at any depth, not looking through pointers, is allocatable.
    pub has_allocatable: bool,
    /// Whether the type, its parent or a component that is neither pointer nor allocatable has a FINAL subroutine.
    pub is_finalizable: bool,
    pub is_abstract: bool,
    pub is_sequence: bool,
    pub is_bind_c: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Component {
    pub name: String,
    pub span: Span,
    /// Explicit bounds and lengths are constant.
    pub decl: Declaration,
    pub offset: u64,
    /// Where the `INTEGER(8)` length of a deferred-length component lies.
    pub length_offset: Option<u64>,
    pub default: Option<Constant>,
    /// The module outside which the component cannot be named.
    pub private_to: Option<String>,
    /// For a procedure pointer: which dummy receives the object. Calls already include that argument.
    pub pass: Option<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Binding {
    pub name: String,
    /// For a deferred binding, only an interface.
    pub procedure: ProcId,
    pub is_deferred: bool,
    pub is_overridable: bool,
    pub private_to: Option<String>,
    /// Which dummy receives the object. Calls already include that argument.
    pub pass: Option<usize>,
}

/// Bytes in gfortran's array descriptor.
pub const fn descriptor_size(rank: usize) -> u64 {
    farro_abi::descriptor::size(rank as i64) as u64
}

impl Program {
    /// Bytes in one element: for a character type, in one character; for `CLASS(t)`, in the declared type.
    pub fn size_of(&self, ty: Type) -> u64 {
        match ty {
            Type::Integer(k) | Type::Real(k) | Type::Logical(k) | Type::Character(k) => k.into(),
            Type::Complex(k) => 2 * u64::from(k),
            Type::Derived(id) | Type::Class(id) => self[id].size,
            Type::Procedure(_) => 8,
            Type::ClassAny | Type::Assumed | Type::Typeless => 0,
        }
    }

    pub fn align_of(&self, ty: Type) -> u64 {
        match (ty.kind(), ty.derived()) {
            (Some(kind), _) => kind.into(),
            (_, Some(id)) => self[id].align.max(1),
            _ => 8,
        }
    }

    /// Bytes that a variable or component occupies, when constant.
    ///
    /// A pointer or allocatable is an address if scalar and a descriptor otherwise. If polymorphic, the address of
    /// the dispatch table follows, and for `CLASS(*)` then an 8-byte character length. A deferred length is not
    /// included.
    pub fn storage_size(&self, decl: &Declaration) -> Option<u64> {
        if decl.is_indirect() {
            let data = if decl.rank() == 0 { 8 } else { descriptor_size(decl.rank()) };
            return Some(match decl.ty {
                Type::Class(_) => data + 8,
                Type::ClassAny => data + 16,
                _ => data,
            });
        }
        let extents = decl.constant_extents()?;
        extents.iter().try_fold(self.element_size(decl)?, |size, &extent| size.checked_mul(extent as u64))
    }

    /// Bytes in one element, when constant.
    pub fn element_size(&self, decl: &Declaration) -> Option<u64> {
        let length = if decl.ty.is_character() { decl.constant_length()? } else { 1 };
        self.size_of(decl.ty).checked_mul(length as u64)
    }

    pub fn storage_align(&self, decl: &Declaration) -> u64 {
        if decl.is_indirect() { 8 } else { self.align_of(decl.ty) }
    }

    /// Whether `ty` is `ancestor` or an extension of it.
    pub fn extends(&self, ty: TypeId, ancestor: TypeId) -> bool {
        std::iter::successors(Some(ty), |&id| self[id].parent).any(|id| id == ancestor)
    }
}
