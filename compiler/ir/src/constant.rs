//! Scalar constants, compared by their bits.

use crate::Scalar;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Const {
    ty: Scalar,
    // Two halves, because a `u128` would align every expression to 16 bytes.
    high: u64,
    low: u64,
}

impl Const {
    /// Keeps as many low bits of `bits` as `ty` has.
    pub fn from_bits(ty: Scalar, bits: u128) -> Const {
        let bits = bits & (u128::MAX >> (128 - ty.bits()));
        Const { ty, high: (bits >> 64) as u64, low: bits as u64 }
    }

    pub fn int(ty: Scalar, value: i64) -> Const {
        Const::from_bits(ty, value as i128 as u128)
    }

    pub fn bool(value: bool) -> Const {
        Const::from_bits(Scalar::Bool, value.into())
    }

    /// `value` rounded to the floating-point type `ty`.
    pub fn float(ty: Scalar, value: f64) -> Const {
        use rustc_apfloat::{Float, FloatConvert, ieee};
        let bits = match ty {
            Scalar::F32 => (value as f32).to_bits().into(),
            Scalar::F64 => value.to_bits().into(),
            _ => {
                let quad: ieee::Quad = ieee::Double::from_bits(value.to_bits().into()).convert(&mut false).value;
                quad.to_bits()
            }
        };
        Const::from_bits(ty, bits)
    }

    /// The small whole number `value` in any type.
    pub fn number(ty: Scalar, value: i32) -> Const {
        if ty.is_float() { Const::float(ty, value.into()) } else { Const::int(ty, value.into()) }
    }

    pub fn ty(self) -> Scalar {
        self.ty
    }

    pub fn bits(self) -> u128 {
        u128::from(self.high) << 64 | u128::from(self.low)
    }

    /// The bits, sign-extended.
    pub fn signed(self) -> i128 {
        let unused = 128 - self.ty.bits();
        (self.bits() << unused) as i128 >> unused
    }

    /// The value of an integer that fits in 64 bits.
    pub fn as_int(self) -> Option<i64> {
        self.ty.is_int().then(|| self.signed().try_into().ok())?
    }

    pub fn as_bool(self) -> Option<bool> {
        (self.ty == Scalar::Bool).then_some(self.low != 0)
    }

    /// The exact value of an `F32` or `F64`.
    pub fn as_float(self) -> Option<f64> {
        match self.ty {
            Scalar::F32 => Some(f32::from_bits(self.low as u32).into()),
            Scalar::F64 => Some(f64::from_bits(self.low)),
            _ => None,
        }
    }
}
