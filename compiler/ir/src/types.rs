//! The types of values.

use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

/// Integers have no signedness of their own. `Bool` never lives in memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Display, EnumString, Serialize, Deserialize)]
#[strum(serialize_all = "lowercase")]
pub enum Scalar {
    Bool,
    I8,
    I16,
    I32,
    I64,
    I128,
    F32,
    F64,
    F128,
}

impl Scalar {
    /// Addresses are plain integers.
    pub const PTR: Scalar = Scalar::I64;

    pub fn bytes(self) -> i64 {
        match self {
            Scalar::Bool | Scalar::I8 => 1,
            Scalar::I16 => 2,
            Scalar::I32 | Scalar::F32 => 4,
            Scalar::I64 | Scalar::F64 => 8,
            Scalar::I128 | Scalar::F128 => 16,
        }
    }

    pub fn bits(self) -> u32 {
        if self == Scalar::Bool { 1 } else { self.bytes() as u32 * 8 }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Scalar::F32 | Scalar::F64 | Scalar::F128)
    }

    pub fn is_int(self) -> bool {
        !self.is_float() && self != Scalar::Bool
    }

    pub fn int_of_bytes(bytes: i64) -> Option<Scalar> {
        [Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64, Scalar::I128].into_iter().find(|ty| ty.bytes() == bytes)
    }

    pub fn by(self, lanes: u8) -> Type {
        Type { scalar: self, lanes }
    }
}

impl From<farro_abi::Scalar> for Scalar {
    fn from(scalar: farro_abi::Scalar) -> Scalar {
        match scalar {
            farro_abi::Scalar::I32 => Scalar::I32,
            farro_abi::Scalar::I64 | farro_abi::Scalar::Ptr => Scalar::I64,
            farro_abi::Scalar::F32 => Scalar::F32,
            farro_abi::Scalar::F64 => Scalar::F64,
        }
    }
}

/// A scalar, or in low IR a vector. A vector of `Bool` is a mask.
///
/// Vectors hold `Bool`, `I32`, `I64`, `F32` or `F64`. In a function with `n`-bit registers they have `n / 64` lanes, or
/// `n / 32` lanes of 32 bits. So `f32x4` fills half of an AVX2 register, and a mask's lane count gives its layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Type {
    pub scalar: Scalar,
    pub lanes: u8,
}

impl Type {
    /// Whether it fills a wide register with one byte for each lane, which only the simplest operations allow.
    pub fn has_byte_lanes(self) -> bool {
        self.lanes >= 32
    }

    pub fn is_vector(self) -> bool {
        self.lanes > 1
    }

    /// As many lanes, of `scalar`.
    pub fn with_scalar(self, scalar: Scalar) -> Type {
        scalar.by(self.lanes)
    }
}

impl From<Scalar> for Type {
    fn from(scalar: Scalar) -> Type {
        scalar.by(1)
    }
}

impl std::fmt::Display for Type {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        if self.is_vector() { write!(f, "{}x{}", self.scalar, self.lanes) } else { self.scalar.fmt(f) }
    }
}
