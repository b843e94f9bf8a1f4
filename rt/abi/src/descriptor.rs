//! Offsets in an array descriptor, as gfortran lays it out. The address of the first element comes first.

pub const OFFSET: i64 = 8;
pub const ELEMENT_BYTES: i64 = 16;
/// It starts a word that also holds the rank and the type.
pub const VERSION: i64 = 24;
pub const RANK: i64 = 28;
pub const TYPE: i64 = 29;
/// The bytes that strides count in.
pub const SPAN: i64 = 32;
/// Each dimension has a stride, a lower bound and an upper bound.
pub const DIMENSIONS: i64 = 40;
pub const DIMENSION_BYTES: i64 = 24;

pub const fn size(rank: i64) -> i64 {
    DIMENSIONS + rank * DIMENSION_BYTES
}
