//! Elemental intrinsic functions on scalar constants.

use super::elementary::{atan2, complex_function, hypot, real_function, special_function};
use super::real::{Complex, Model, Real};
use super::{int, is_true, kind_of, operator, text, wrap};
use crate::typed::{Constant, Intrinsic, Intrinsic::*, Type};
use rustc_apfloat::{Float, Round};
use std::cmp::Ordering;

/// `types` are those of the arguments.
pub(super) fn evaluate(
    intrinsic: Intrinsic,
    arguments: &[Option<&Constant>],
    types: &[Type],
    result: Type,
) -> Option<Constant> {
    let value = match (intrinsic, types[0]) {
        (Merge, _) => return arguments[usize::from(!is_true(arguments[2]?))].cloned(),
        (Max | Min, ty) => {
            let wanted = if intrinsic == Max { Ordering::Greater } else { Ordering::Less };
            let best = arguments
                .iter()
                .flatten()
                .copied()
                .reduce(|best, it| if is_better(it, best, wanted, ty) { it } else { best })?;
            let longest = arguments.iter().flatten().map(|it| text::characters(it, ty).len()).max()?;
            text::resized(best, longest as i64, ty)
        }
        (Char, _) => text::from_code(arguments[0]?, result)?,
        (BesselJn | BesselYn, _) => {
            special(intrinsic, i32::try_from(int(arguments[0]?)?).ok()?, arguments[1]?, result)?
        }
        (_, Type::Character(_)) => text::elemental(intrinsic, arguments, types[0])?,
        (_, Type::Integer(_)) => integer(intrinsic, arguments, types, result)?,
        (_, Type::Real(_)) => real(intrinsic, arguments, types, result)?,
        (_, Type::Complex(kind)) => {
            let z = Complex::of(arguments[0]?, kind)?;
            match intrinsic {
                Abs => hypot(z.re, z.im)?.constant(kind),
                Aimag => z.im.constant(kind),
                Conjg => z.conjugate().constant(kind),
                _ => complex_function(intrinsic, z)?.constant(kind),
            }
        }
        _ => return None,
    };
    Some(int(&value).map_or(value, |value| Constant::Integer(wrap(value, result))))
}

/// Whether `candidate` should replace `best` in the search for an extreme. Any number replaces NaN.
pub(super) fn is_better(candidate: &Constant, best: &Constant, wanted: Ordering, ty: Type) -> bool {
    let is_number = |value| operator::order(value, value, ty).is_some();
    operator::order(candidate, best, ty) == Some(wanted) || !is_number(best) && is_number(candidate)
}

fn special(intrinsic: Intrinsic, order: i32, x: &Constant, ty: Type) -> Option<Constant> {
    let kind = Some(kind_of(ty)).filter(|&kind| kind <= 8)?;
    Some(Real::from_f64(special_function(intrinsic, order, Complex::of(x, kind)?.re.to_f64())?).constant(kind))
}

fn real(intrinsic: Intrinsic, arguments: &[Option<&Constant>], types: &[Type], result: Type) -> Option<Constant> {
    let argument = |index: usize| Some(Complex::of(arguments[index]?, kind_of(types[index]))?.re);
    let (x, kind) = (argument(0)?, kind_of(types[0]));
    let model = Model::of(kind);
    let whole = |direction| x.round(direction).to_integer().filter(|&it| wrap(it, result) == it).map(Constant::Integer);
    let power = || Some(int(arguments[1]?)?.clamp(-50000, 50000) as i32);
    let finite = x.0.is_finite().then_some(x);
    let value = match intrinsic {
        Ceiling => return whole(Round::TowardPositive),
        Floor => return whole(Round::TowardNegative),
        Nint => return whole(Round::NearestTiesToAway),
        Exponent => return Some(Constant::Integer(finite?.exponent().into())),
        Isnan => return Some(Constant::Logical(x.0.is_nan())),
        IeeeIsFinite => return Some(Constant::Logical(x.0.is_finite())),
        Cmplx => return Some(Complex { re: x, im: argument(1)? }.constant(kind)),
        Nearest => {
            let Constant::Real(bits) = arguments[0]? else { return None };
            let is_downward = argument(1)?.0.is_negative();
            let smallest = u128::from(is_downward) << (8 * u32::from(kind) - 1) | 1;
            let is_outward = x.0.is_negative() == is_downward;
            return Some(Constant::Real(if x.0.is_zero() {
                smallest
            } else if is_outward {
                finite.and(Some(bits + 1))?
            } else {
                bits - 1
            }));
        }
        Abs => x.abs(),
        Aint => x.round(Round::TowardZero),
        Anint => x.round(Round::NearestTiesToAway),
        Sign => x.with_sign_of(argument(1)?),
        Dim => Some(x - argument(1)?).filter(|&excess| excess > Real::ZERO).unwrap_or(Real::ZERO),
        Mod | Modulo => {
            let divisor = argument(1).filter(|divisor| !divisor.0.is_zero())?;
            let rest = Real(x.0.c_fmod(divisor.0).value);
            match intrinsic {
                Modulo if rest.0.is_zero() => rest.with_sign_of(divisor),
                Modulo if rest.0.is_negative() != divisor.0.is_negative() => rest + divisor,
                _ => rest,
            }
        }
        Atan2 => atan2(x, argument(1)?)?,
        Hypot => hypot(x, argument(1)?)?,
        Fraction => finite?.scale(-x.exponent()),
        Rrspacing => finite?.abs().scale(model.digits - x.exponent()),
        Scale => x.scale(power()?),
        SetExponent => finite?.scale(power()? - x.exponent()),
        Spacing if x.0.is_zero() => model.tiny(),
        Spacing => Real::from(1).scale((finite?.exponent() - model.digits).max(model.min_exponent - 1)),
        _ => {
            return real_function(intrinsic, x)
                .map(|it| it.constant(kind))
                .or_else(|| special(intrinsic, 0, arguments[0]?, result));
        }
    };
    Some(value.constant(kind_of(result)))
}

/// The lowest `count` bits.
fn mask(count: u32) -> u128 {
    u128::MAX.unbounded_shr(128 - count.min(128))
}

fn integer(intrinsic: Intrinsic, arguments: &[Option<&Constant>], types: &[Type], result: Type) -> Option<Constant> {
    let width_of = |ty: Type| 8 * u32::from(kind_of(ty));
    let width = width_of(types[0]);
    let value = |index: usize| int(arguments[index]?);
    let bits = |index: usize| Some(value(index)? as u128 & mask(width_of(types[index])));
    let count = |index: usize| u32::try_from(value(index)?).ok().filter(|&count| count <= 128);
    let (a, unsigned) = (value(0)?, bits(0)?);
    let truth = |holds| Some(Constant::Logical(holds));
    let answer = match intrinsic {
        Btest => return truth(unsigned.unbounded_shr(count(1)?) & 1 == 1),
        Bge => return truth(unsigned >= bits(1)?),
        Bgt => return truth(unsigned > bits(1)?),
        Ble => return truth(unsigned <= bits(1)?),
        Blt => return truth(unsigned < bits(1)?),
        Abs => a.wrapping_abs() as u128,
        Sign => (if value(1)? < 0 { a.wrapping_abs().wrapping_neg() } else { a.wrapping_abs() }) as u128,
        Dim => a.saturating_sub(value(1)?).max(0) as u128,
        Mod => a.checked_rem(value(1)?)? as u128,
        Modulo => {
            let (rest, divisor) = (a.checked_rem(value(1)?)?, value(1)?);
            (if rest != 0 && (rest < 0) != (divisor < 0) { rest + divisor } else { rest }) as u128
        }
        Iand => unsigned & bits(1)?,
        Ior => unsigned | bits(1)?,
        Ieor => unsigned ^ bits(1)?,
        Not => !unsigned,
        Ibclr => unsigned & !1u128.unbounded_shl(count(1)?),
        Ibset => unsigned | 1u128.unbounded_shl(count(1)?),
        Ibits => unsigned.unbounded_shr(count(1)?) & mask(count(2)?),
        Ishft if value(1)? < 0 => unsigned.unbounded_shr(u32::try_from(value(1)?.unsigned_abs()).ok()?),
        Ishft | Shiftl => unsigned.unbounded_shl(count(1)?),
        Shiftr => unsigned.unbounded_shr(count(1)?),
        Shifta => a.unbounded_shr(count(1)?) as u128,
        Ishftc => {
            let size = if arguments[2].is_some() { count(2)? } else { width };
            let (field, shift) = (unsigned & mask(size), value(1)?.checked_rem_euclid(size.into())? as u32);
            unsigned & !mask(size) | (field << shift | field.unbounded_shr(size - shift)) & mask(size)
        }
        Dshiftl | Dshiftr => {
            let rest = width.checked_sub(count(2)?)?;
            let left = if intrinsic == Dshiftl { width - rest } else { rest };
            unsigned.unbounded_shl(left) | bits(1)?.unbounded_shr(width - left)
        }
        Leadz => (unsigned.leading_zeros() - (128 - width)).into(),
        Trailz => unsigned.trailing_zeros().min(width).into(),
        Popcnt => unsigned.count_ones().into(),
        Poppar => (unsigned.count_ones() % 2).into(),
        Maskr => mask(count(0)?),
        Maskl => !mask(width_of(result).checked_sub(count(0)?)?),
        MergeBits => unsigned & bits(2)? | bits(1)? & !bits(2)?,
        _ => return None,
    };
    Some(Constant::Integer(answer as i128))
}
