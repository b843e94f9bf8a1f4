//! Real and complex arithmetic on constants.
//!
//! Everything is computed in quadruple precision and then rounded to the kind. For the basic operations that gives
//! exactly the result of computing in the kind itself.

use crate::typed::{Constant, Kind};
use rustc_apfloat::ieee::{Double, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round};
use std::ops::{Add, Div, Mul, Neg, Sub};

/// The parameters of a real kind in the standard's model.
pub(crate) struct Model {
    pub kind: Kind,
    pub digits: i32,
    pub min_exponent: i32,
    pub max_exponent: i32,
    pub precision: i32,
    pub range: i32,
}

pub(crate) const MODELS: [Model; 3] = [
    Model { kind: 4, digits: 24, min_exponent: -125, max_exponent: 128, precision: 6, range: 37 },
    Model { kind: 8, digits: 53, min_exponent: -1021, max_exponent: 1024, precision: 15, range: 307 },
    Model { kind: 16, digits: 113, min_exponent: -16381, max_exponent: 16384, precision: 33, range: 4931 },
];

impl Model {
    pub fn of(kind: Kind) -> &'static Model {
        MODELS.iter().find(|model| model.kind == kind).unwrap_or(&MODELS[0])
    }

    pub fn epsilon(&self) -> Real {
        Real::from(1).scale(1 - self.digits)
    }

    pub fn tiny(&self) -> Real {
        Real::from(1).scale(self.min_exponent - 1)
    }

    pub fn huge(&self) -> Real {
        (Real::from(2) - self.epsilon()).scale(self.max_exponent - 1)
    }
}

/// The bits of a decimal literal, unless it overflows.
pub(crate) fn parse(text: &str, kind: Kind) -> Option<u128> {
    match kind {
        4 => text.parse::<f32>().ok().filter(|value| value.is_finite()).map(|value| value.to_bits().into()),
        8 => text.parse::<f64>().ok().filter(|value| value.is_finite()).map(|value| value.to_bits().into()),
        _ => text.parse::<Quad>().ok().filter(|value| value.is_finite()).map(Quad::to_bits),
    }
}

#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) struct Real(pub Quad);

impl Real {
    pub const ZERO: Real = Real(Quad::ZERO);

    pub fn from_bits(bits: u128, kind: Kind) -> Real {
        Real(match kind {
            4 => Single::from_bits(bits).convert(&mut false).value,
            8 => Double::from_bits(bits).convert(&mut false).value,
            _ => Quad::from_bits(bits),
        })
    }

    pub fn to_bits(self, kind: Kind) -> u128 {
        match kind {
            4 => FloatConvert::<Single>::convert(self.0, &mut false).value.to_bits(),
            8 => FloatConvert::<Double>::convert(self.0, &mut false).value.to_bits(),
            _ => self.0.to_bits(),
        }
    }

    pub fn from_f64(value: f64) -> Real {
        Real::from_bits(value.to_bits().into(), 8)
    }

    pub fn to_f64(self) -> f64 {
        f64::from_bits(self.to_bits(8) as u64)
    }

    pub fn constant(self, kind: Kind) -> Constant {
        Constant::Real(self.to_bits(kind))
    }

    pub fn round(self, direction: Round) -> Real {
        Real(self.0.round_to_integral(direction).value)
    }

    /// Truncates. `None` for infinity and NaN.
    pub fn to_integer(self) -> Option<i128> {
        self.0.is_finite().then(|| self.0.to_i128(128).value)
    }

    pub fn abs(self) -> Real {
        Real(self.0.abs())
    }

    pub fn with_sign_of(self, other: Real) -> Real {
        Real(self.0.copy_sign(other.0))
    }

    /// Times two to the power `exponent`.
    pub fn scale(self, exponent: i32) -> Real {
        Real(self.0.scalbn(exponent))
    }

    /// The `e` that puts the magnitude in [2**(e-1), 2**e); 0 for zero.
    pub fn exponent(self) -> i32 {
        if self.0.is_finite_non_zero() { self.0.ilogb() + 1 } else { 0 }
    }
}

impl From<i128> for Real {
    fn from(value: i128) -> Real {
        Real(Quad::from_i128(value).value)
    }
}

macro_rules! real_operators {
    ($($operator:ident $method:ident),*) => {$(
        impl $operator for Real {
            type Output = Real;
            fn $method(self, other: Real) -> Real {
                Real(self.0.$method(other.0).value)
            }
        }
    )*};
}
real_operators!(Add add, Sub sub, Mul mul, Div div);

impl Neg for Real {
    type Output = Real;
    fn neg(self) -> Real {
        Real(-self.0)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Complex {
    pub re: Real,
    pub im: Real,
}

impl Complex {
    /// Any number, as a complex one.
    pub fn of(value: &Constant, kind: Kind) -> Option<Complex> {
        match *value {
            Constant::Integer(value) => Some(Real::from(value).into()),
            Constant::Real(bits) => Some(Real::from_bits(bits, kind).into()),
            Constant::Complex(re, im) => Some(Complex { re: Real::from_bits(re, kind), im: Real::from_bits(im, kind) }),
            _ => None,
        }
    }

    pub fn constant(self, kind: Kind) -> Constant {
        Constant::Complex(self.re.to_bits(kind), self.im.to_bits(kind))
    }

    pub fn conjugate(self) -> Complex {
        Complex { re: self.re, im: -self.im }
    }
}

impl From<Real> for Complex {
    fn from(re: Real) -> Complex {
        Complex { re, im: Real::ZERO }
    }
}

impl Add for Complex {
    type Output = Complex;
    fn add(self, other: Complex) -> Complex {
        Complex { re: self.re + other.re, im: self.im + other.im }
    }
}

impl Sub for Complex {
    type Output = Complex;
    fn sub(self, other: Complex) -> Complex {
        Complex { re: self.re - other.re, im: self.im - other.im }
    }
}

impl Mul for Complex {
    type Output = Complex;
    fn mul(self, other: Complex) -> Complex {
        Complex { re: self.re * other.re - self.im * other.im, im: self.re * other.im + self.im * other.re }
    }
}

impl Div for Complex {
    type Output = Complex;
    fn div(self, other: Complex) -> Complex {
        let (product, norm) = (self.mul(other.conjugate()), other.mul(other.conjugate()).re);
        Complex { re: product.re / norm, im: product.im / norm }
    }
}

/// `base` to an integer power, by repeated squaring.
pub(super) fn integer_power<T: Copy + From<Real> + Mul<Output = T> + Div<Output = T>>(
    mut base: T,
    exponent: i128,
) -> T {
    let one = T::from(Real::from(1));
    let mut result = one;
    for bit in 0..128 - exponent.unsigned_abs().leading_zeros() {
        if exponent.unsigned_abs() >> bit & 1 == 1 {
            result = result * base;
        }
        base = base * base;
    }
    if exponent < 0 { one / result } else { result }
}
