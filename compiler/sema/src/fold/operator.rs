//! Operators and conversions on scalar constants.

use super::elementary::{complex_function, exp, log};
use super::real::{Complex, Real, integer_power};
use super::{kind_of, text, wrap};
use crate::checker::Checker;
use crate::typed::{BinaryOp, Comparison, Constant, Expr, Intrinsic, Type, UnaryOp};
use std::cmp::Ordering;
use std::ops::{Add, Div, Mul, Sub};

pub(super) fn unary(op: UnaryOp, value: &Constant, ty: Type) -> Option<Constant> {
    let sign = 1 << (8 * u32::from(kind_of(ty)) - 1);
    Some(match (op, value) {
        (UnaryOp::Not, Constant::Logical(value)) => Constant::Logical(!value),
        (UnaryOp::Negate, Constant::Integer(value)) => Constant::Integer(wrap(value.wrapping_neg(), ty)),
        (UnaryOp::Negate, Constant::Real(bits)) => Constant::Real(bits ^ sign),
        (UnaryOp::Negate, Constant::Complex(re, im)) => Constant::Complex(re ^ sign, im ^ sign),
        _ => return None,
    })
}

pub(super) fn convert(value: &Constant, from: Type, to: Type) -> Option<Constant> {
    let number = || Complex::of(value, kind_of(from));
    Some(match (value, to) {
        (Constant::Integer(value), Type::Integer(_)) => Constant::Integer(wrap(*value, to)),
        (Constant::Integer(value), Type::Logical(_)) => Constant::Logical(*value != 0),
        (Constant::Logical(value), Type::Integer(_)) => Constant::Integer((*value).into()),
        (Constant::Logical(_), Type::Logical(_)) => value.clone(),
        (Constant::Character(_), _) => text::encode(&text::characters(value, from), to),
        (_, Type::Integer(_)) => Constant::Integer(number()?.re.to_integer().filter(|&it| wrap(it, to) == it)?),
        (_, Type::Real(kind)) => number()?.re.constant(kind),
        (_, Type::Complex(kind)) => number()?.constant(kind),
        _ => return None,
    })
}

fn arithmetic<T: Add<Output = T> + Sub<Output = T> + Mul<Output = T> + Div<Output = T>>(
    op: BinaryOp,
    a: T,
    b: T,
) -> Option<T> {
    match op {
        BinaryOp::Add => Some(a + b),
        BinaryOp::Subtract => Some(a - b),
        BinaryOp::Multiply => Some(a * b),
        BinaryOp::Divide => Some(a / b),
        _ => None,
    }
}

/// Before wrapping to the kind.
fn integer_binary(op: BinaryOp, a: i128, b: i128) -> Option<i128> {
    match op {
        BinaryOp::Add => Some(a.wrapping_add(b)),
        BinaryOp::Subtract => Some(a.wrapping_sub(b)),
        BinaryOp::Multiply => Some(a.wrapping_mul(b)),
        BinaryOp::Divide => a.checked_div(b),
        BinaryOp::Power if a.unsigned_abs() == 1 => Some(if b % 2 == 0 { 1 } else { a }),
        BinaryOp::Power if b < 0 => (a != 0).then_some(0),
        BinaryOp::Power => Some(a.wrapping_pow(u32::try_from(b).ok()?)),
        _ => None,
    }
}

fn real_power(base: Real, exponent: Real) -> Option<Real> {
    match exponent.to_integer().filter(|&whole| Real::from(whole) == exponent) {
        Some(whole) => Some(integer_power(base, whole)),
        None if base == Real::ZERO => (exponent > Real::ZERO).then_some(Real::ZERO),
        None => exp(exponent * log(base)?),
    }
}

pub(super) fn binary(op: BinaryOp, left: &Constant, right: &Constant, ty: Type) -> Option<Constant> {
    let kind = kind_of(ty);
    Some(match (left, right) {
        (Constant::Integer(a), Constant::Integer(b)) => Constant::Integer(wrap(integer_binary(op, *a, *b)?, ty)),
        (Constant::Character(a), Constant::Character(b)) => Constant::Character([&a[..], b].concat().into()),
        (Constant::Logical(a), Constant::Logical(b)) => Constant::Logical(match op {
            BinaryOp::And => *a && *b,
            BinaryOp::Or => *a || *b,
            BinaryOp::Eqv => a == b,
            _ => a != b,
        }),
        _ => {
            let (a, b) = (Complex::of(left, kind)?, Complex::of(right, kind)?);
            match (op, ty, right) {
                (BinaryOp::Power, Type::Real(_), _) => real_power(a.re, b.re)?.constant(kind),
                (_, Type::Real(_), _) => arithmetic(op, a.re, b.re)?.constant(kind),
                (BinaryOp::Power, _, Constant::Integer(exponent)) => integer_power(a, *exponent).constant(kind),
                (BinaryOp::Power, ..) => {
                    complex_function(Intrinsic::Exp, b * complex_function(Intrinsic::Log, a)?)?.constant(kind)
                }
                _ => arithmetic(op, a, b)?.constant(kind),
            }
        }
    })
}

/// `None` when either is NaN, or for complex numbers that differ.
pub(crate) fn order(left: &Constant, right: &Constant, ty: Type) -> Option<Ordering> {
    match (left, right) {
        (Constant::Integer(a), Constant::Integer(b)) => Some(a.cmp(b)),
        (Constant::Logical(a), Constant::Logical(b)) => Some(a.cmp(b)),
        (Constant::Character(_), _) => Some(text::compare(left, right, ty)),
        _ => {
            let (a, b) = (Complex::of(left, kind_of(ty))?, Complex::of(right, kind_of(ty))?);
            a.re.partial_cmp(&b.re).filter(|_| a.im == b.im)
        }
    }
}

pub(super) fn compare(op: Comparison, left: &Constant, right: &Constant, ty: Type) -> bool {
    let test = match op {
        Comparison::Eq => Ordering::is_eq,
        Comparison::Ne => Ordering::is_ne,
        Comparison::Lt => Ordering::is_lt,
        Comparison::Le => Ordering::is_le,
        Comparison::Gt => Ordering::is_gt,
        Comparison::Ge => Ordering::is_ge,
    };
    order(left, right, ty).map_or(op == Comparison::Ne, test)
}

impl Checker<'_> {
    /// `binary` for the expression `at`, with a warning when integer arithmetic goes wrong.
    pub(super) fn checked_binary(
        &self,
        op: BinaryOp,
        left: &Constant,
        right: &Constant,
        at: &Expr,
    ) -> Option<Constant> {
        if let (Constant::Integer(a), Constant::Integer(b)) = (left, right) {
            match integer_binary(op, *a, *b) {
                None if op == BinaryOp::Divide => self.warn(at.span, "this divides by zero"),
                Some(exact) if wrap(exact, at.ty) != exact => {
                    self.warn(at.span, format!("this overflows {} and wraps around", self.type_name(at.ty)));
                }
                _ => {}
            }
        }
        binary(op, left, right, at.ty)
    }
}
