//! C descriptors, laid out and coded as in gfortran's `ISO_Fortran_binding.h`.

pub const MAX_RANK: usize = 15;
pub const VERSION: i32 = 1;

pub const ATTRIBUTE_POINTER: i8 = 0;
pub const ATTRIBUTE_ALLOCATABLE: i8 = 1;
pub const ATTRIBUTE_OTHER: i8 = 2;

/// A type's code is one of these, plus its kind shifted by `KIND_SHIFT`.
pub const TYPE_INTEGER: i16 = 1;
pub const TYPE_LOGICAL: i16 = 2;
pub const TYPE_REAL: i16 = 3;
pub const TYPE_COMPLEX: i16 = 4;
pub const TYPE_CHARACTER: i16 = 5;
pub const TYPE_STRUCT: i16 = 6;
pub const TYPE_C_PTR: i16 = 7;
pub const TYPE_C_FUNPTR: i16 = 8;
pub const TYPE_OTHER: i16 = -1;
pub const KIND_SHIFT: u32 = 8;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C)]
pub struct CDimension {
    pub lower: i64,
    /// -1 in the last dimension of an assumed-size array.
    pub extent: i64,
    /// In bytes.
    pub stride: i64,
}

/// `CFI_cdesc_t`, which `rank` dimensions follow.
#[repr(C)]
pub struct CDescriptor {
    pub data: *mut u8,
    pub element_bytes: i64,
    pub version: i32,
    pub rank: i8,
    pub attribute: i8,
    pub ty: i16,
}

/// Room for a C descriptor of any rank.
pub const C_DESCRIPTOR_BYTES: i64 = (size_of::<CDescriptor>() + MAX_RANK * size_of::<CDimension>()) as i64;

entry_points! {
    /// Describes in `to` what the Fortran descriptor `from` does. A `ty` of zero asks for the type that `from` records.
    Ordered fn to_c_descriptor(to: *mut CDescriptor, from: *const u8, rank: i64, element_bytes: i64, ty: i32, attribute: i32);
    /// Describes in `to` the elements of `from` with no gaps between them, which may take a copy.
    Ordered fn pack_c_descriptor(to: *mut CDescriptor, from: *const CDescriptor);
    /// Frees that copy, after returning its elements to `original` if `is_changed`.
    Ordered fn unpack_c_descriptor(packed: *const CDescriptor, original: *const CDescriptor, is_changed: i32);
    /// The reverse of `to_c_descriptor`. For `ATTRIBUTE_OTHER` the lower bounds become 1.
    Ordered fn from_c_descriptor(to: *mut u8, from: *const CDescriptor, attribute: i32);
}
