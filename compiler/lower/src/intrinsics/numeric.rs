//! The elemental functions that round, compare or take apart numbers.

use super::transcendental::library_call;
use crate::Lowerer;
use crate::arithmetic::{math, number};
use crate::builder::zero;
use crate::value::Value;
use farro_ir::high::Expr;
use farro_ir::{Cond, Const, MathFn, Op, Scalar};
use farro_sema::typed::Intrinsic;

/// The layout of an IEEE binary format.
#[derive(Clone, Copy)]
pub struct Format(pub Scalar);

impl Format {
    pub fn digits(self) -> u32 {
        match self.0 {
            Scalar::F32 => 24,
            Scalar::F64 => 53,
            _ => 113,
        }
    }

    /// As the MINEXPONENT function.
    fn min_exponent(self) -> i64 {
        3 - (1 << (self.0.bits() - self.digits() - 1))
    }

    /// `2 ** exponent`, which is a normal number.
    pub fn power_of_two(self, exponent: i64) -> Expr {
        Const::from_bits(self.0, ((exponent + 2 - self.min_exponent()) as u128) << (self.digits() - 1)).into()
    }

    pub fn tiny(self) -> Expr {
        self.power_of_two(self.min_exponent() - 1)
    }

    pub fn huge(self) -> Expr {
        self.just_below(f64::INFINITY)
    }

    pub fn signaling_nan(self) -> Expr {
        Const::from_bits(self.0, Const::float(self.0, f64::INFINITY).bits() | 1 << (self.digits() - 3)).into()
    }

    pub fn constant(self, value: f64) -> Expr {
        Const::float(self.0, value).into()
    }

    fn just_below(self, value: f64) -> Expr {
        Const::from_bits(self.0, Const::float(self.0, value).bits() - 1).into()
    }
}

pub fn is_negative(x: &Expr) -> Expr {
    x.clone().compare(Cond::Lt, zero(x.ty()))
}

pub fn is_zero(x: &Expr) -> Expr {
    x.clone().compare(Cond::Eq, zero(x.ty()))
}

/// `result` is the IR type of the function's value.
pub fn element(l: &mut Lowerer, intrinsic: Intrinsic, values: Vec<Value>, result: Scalar) -> Value {
    use Intrinsic::*;
    if let Value::Complex(re, im) = values[0].clone() {
        return match intrinsic {
            Aimag => im.into(),
            Conjg => Value::Complex(re, -im),
            _ => modulus(l, re, im).into(),
        };
    }
    let mut operands = values.into_iter().map(Value::scalar);
    let x = operands.next().expect("an elemental function has an argument");
    let value = match intrinsic {
        Max => operands.fold(x, |a, b| a.binary(Op::Max, b)),
        Min => operands.fold(x, |a, b| a.binary(Op::Min, b)),
        _ => match operands.next() {
            Some(y) if intrinsic == Cmplx => return Value::Complex(x, y),
            Some(y) => of_two(l, intrinsic, x, y),
            None => of_one(l, intrinsic, x),
        },
    };
    if intrinsic == Isnan { value.into() } else { value.convert(result).into() }
}

fn modulus(l: &mut Lowerer, re: Expr, im: Expr) -> Expr {
    if re.ty() != Scalar::F32 {
        return math(MathFn::Hypot, vec![re, im]);
    }
    // The squares of single-precision numbers neither overflow nor round in double precision.
    let [re, im] = [re, im].map(|part| l.pin(part.convert(Scalar::F64)));
    (re.clone() * re + im.clone() * im).unary(Op::Sqrt).convert(Scalar::F32)
}

fn of_one(l: &mut Lowerer, intrinsic: Intrinsic, x: Expr) -> Expr {
    use Intrinsic::*;
    let op = match intrinsic {
        Abs => Some(Op::Abs),
        Aint => Some(Op::Trunc),
        Ceiling => Some(Op::Ceil),
        Floor => Some(Op::Floor),
        _ => None,
    };
    if let Some(op) = op {
        return x.unary(op);
    }
    let (format, x) = (Format(x.ty()), l.pin(x));
    // Adding a half itself would round the number just below a half up to one.
    let rounded_away = || x.clone().unary(Op::Paren) + format.just_below(0.5).binary(Op::CopySign, x.clone());
    match intrinsic {
        Nint => rounded_away(),
        Anint => rounded_away().unary(Op::Trunc),
        Isnan => x.clone().compare(Cond::Ne, x),
        Exponent => {
            let exponent = exponent(l, &x);
            is_finite(&x).select(exponent, number(Scalar::I32, i32::MAX))
        }
        Fraction => with_exponent(l, x, 0.into()),
        Rrspacing => with_exponent(l, x.unary(Op::Abs), i64::from(format.digits()).into()),
        Spacing => {
            let place = exponent(l, &x).convert(Scalar::I64) - i64::from(format.digits());
            let spacing = scale(l, number(format.0, 1), place.binary(Op::Max, format.min_exponent() - 1));
            is_finite(&x).select(is_zero(&x).select(format.tiny(), spacing), format.constant(f64::NAN))
        }
        _ => unreachable!("{intrinsic} is not a numeric function of one argument"),
    }
}

fn of_two(l: &mut Lowerer, intrinsic: Intrinsic, x: Expr, y: Expr) -> Expr {
    use Intrinsic::*;
    let ty = x.ty();
    match (intrinsic, ty.is_float()) {
        (Mod, false) => x % y,
        (Mod, true) => math(MathFn::Fmod, vec![x, y]),
        (Modulo, _) => modulo(l, x, y),
        (Sign, true) if l.options.unsigned_zero => x.binary(Op::CopySign, y + zero(ty)),
        (Sign, true) => x.binary(Op::CopySign, y),
        (Sign, false) => {
            let magnitude = l.pin(x.unary(Op::Abs));
            is_negative(&y).select(-magnitude.clone(), magnitude)
        }
        (Dim, true) => {
            let difference = l.pin(x - y);
            difference.clone().compare(Cond::Le, zero(ty)).select(zero(ty), difference)
        }
        (Dim, false) => {
            let y = l.pin(y);
            x.binary(Op::Max, y.clone()) - y
        }
        (Scale, _) => scale(l, x, y.convert(Scalar::I64)),
        (SetExponent, _) => with_exponent(l, x, y.convert(Scalar::I64)),
        (Nearest, _) => {
            let direction = number(y.ty(), 1).binary(Op::CopySign, y).convert(ty);
            library_call(l, "nextafter", vec![x, direction * Format(ty).constant(f64::INFINITY)], ty)
        }
        _ => unreachable!("{intrinsic} is not a numeric function of two arguments"),
    }
}

pub fn modulo(l: &mut Lowerer, a: Expr, p: Expr) -> Expr {
    let (ty, p) = (a.ty(), l.pin(p));
    if p.as_int().is_some_and(|p| p > 0 && p.count_ones() == 1) {
        return a & (p - number(ty, 1));
    }
    let remainder = of_two(l, Intrinsic::Mod, a, p.clone());
    let remainder = l.pin(remainder);
    let is_positive = remainder.clone().compare(Cond::Gt, zero(ty));
    let signs_differ = (is_negative(&p) & is_positive) | (!is_negative(&p) & is_negative(&remainder));
    let value = signs_differ.select(remainder.clone() + p.clone(), remainder);
    if ty.is_float() { value.binary(Op::CopySign, p) } else { value }
}

pub fn is_finite(x: &Expr) -> Expr {
    x.clone().unary(Op::Abs).compare(Cond::Le, Format(x.ty()).huge())
}

pub fn bits(x: &Expr) -> Expr {
    x.clone().cast(Op::Bitcast, Scalar::int_of_bytes(x.ty().bytes()).expect("a real is as large as some integer"))
}

/// The bits of `x` once it is scaled to be normal, and how many places that took.
fn normalized(l: &mut Lowerer, x: &Expr) -> (Expr, Expr) {
    let (format, digits) = (Format(x.ty()), Format(x.ty()).digits());
    let is_subnormal = l.pin(bits(&x.clone().unary(Op::Abs)).compare(Cond::Lt, bits(&format.tiny())));
    let factor = is_subnormal.clone().select(format.power_of_two(digits.into()), format.constant(1.0));
    (bits(&(x.clone() * factor)), is_subnormal.select(number(Scalar::I32, digits as i32), zero(Scalar::I32)))
}

/// As EXPONENT for a finite `x`.
fn exponent(l: &mut Lowerer, x: &Expr) -> Expr {
    let (format, (normal, places)) = (Format(x.ty()), normalized(l, x));
    let shift = number(normal.ty(), format.digits() as i32 - 1);
    let biased = (normal & bits(&format.constant(f64::INFINITY))).binary(Op::ShrLogical, shift).convert(Scalar::I32);
    is_zero(x).select(zero(Scalar::I32), biased + Expr::int(Scalar::I32, format.min_exponent() - 1) - places)
}

pub fn scale(l: &mut Lowerer, x: Expr, exponent: Expr) -> Expr {
    let ty = x.ty();
    match exponent.as_int() {
        Some(exponent) if exponent.unsigned_abs() < 100 => x * Format(ty).power_of_two(exponent),
        _ => library_call(l, "scalbln", vec![x, exponent], ty),
    }
}

fn with_exponent(l: &mut Lowerer, x: Expr, new: Expr) -> Expr {
    let x = l.pin(x);
    let (format, (normal, _)) = (Format(x.ty()), normalized(l, &x));
    let fraction = normal & !bits(&format.constant(f64::INFINITY)) | bits(&format.constant(0.5));
    let scaled = scale(l, is_zero(&x).select(x.clone(), fraction.cast(Op::Bitcast, format.0)), new);
    is_finite(&x).select(scaled, format.constant(f64::NAN))
}
