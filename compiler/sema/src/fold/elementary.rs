//! Elementary functions in quadruple precision, so that folded single and double results are correctly rounded in
//! all but the rarest cases, whatever the host's math library does. Each gives `None` outside its domain.

use super::real::{Complex, Real};
use crate::typed::Intrinsic;
use rustc_apfloat::{Float, Round};

/// Each constant is followed by what its rounding left out.
const HALF_PI: [u128; 2] = [0x3fff_921f_b544_42d1_8469_898c_c517_01b8, 0x3f8c_cd12_9024_e088_a67c_c740_20bb_ea64];
const LN_2: [u128; 2] = [0x3ffe_62e4_2fef_a39e_f357_93c7_6730_07e6, 0xbf8a_2a17_e197_9b31_ace9_3a4e_be5d_148f];

fn quad(bits: u128) -> Real {
    Real::from_bits(bits, 16)
}

fn int(value: i128) -> Real {
    Real::from(value)
}

/// `a * b + c`, rounded once.
fn fused(a: Real, b: Real, c: Real) -> Real {
    Real(a.0.mul_add(b.0, c.0).value)
}

/// Splits `x` into a whole number of periods and a remainder of at most half a period.
fn reduce(x: Real, period: [u128; 2]) -> Option<(i128, Real)> {
    let count = (x / quad(period[0])).round(Round::NearestTiesToEven);
    let remainder =
        if count == Real::ZERO { x } else { period.iter().fold(x, |rest, &part| fused(-count, quad(part), rest)) };
    Some((count.to_integer().filter(|count| count.unsigned_abs() < 1 << 80)?, remainder))
}

/// Sums the series that starts with `first`, where `next(term, n)` is term `n`. The smallest terms are added first.
fn series(first: Real, mut next: impl FnMut(Real, i128) -> Real) -> Real {
    let mut terms = vec![first];
    while let Some(&last) = terms.last().filter(|last| last.abs() > first.abs().scale(-116)) {
        terms.push(next(last, terms.len() as i128));
    }
    terms.into_iter().rev().reduce(|sum, term| sum + term).unwrap_or(first)
}

/// `x + x * square / 3 + ...`: the inverse hyperbolic tangent or, with a negative square, the inverse tangent.
fn odd_series(x: Real, square: Real) -> Real {
    let mut power = x;
    series(x, |_, n| {
        power = power * square;
        power / int(2 * n + 1)
    })
}

fn sqrt(x: Real) -> Option<Real> {
    if !x.0.is_finite_non_zero() || x.0.is_negative() {
        return (x >= Real::ZERO).then_some(x);
    }
    let half_exponent = x.exponent() / 2;
    let x = x.scale(-2 * half_exponent);
    let root = (0..2).fold(Real::from_f64(x.to_f64().sqrt()), |root, _| root + fused(-root, root, x) / root.scale(1));
    Some(root.scale(half_exponent))
}

pub(super) fn exp(x: Real) -> Option<Real> {
    let (count, rest) = reduce(x, LN_2)?;
    Some(series(int(1), |term, n| term * rest / int(n)).scale(count.clamp(-40000, 40000) as i32))
}

pub(super) fn log(x: Real) -> Option<Real> {
    (x > Real::ZERO && x.0.is_finite()).then_some(())?;
    let exponent = (x * Real::from_f64(0.7)).exponent();
    let ratio = (x.scale(-exponent) - int(1)) / (x.scale(-exponent) + int(1));
    let rest = odd_series(ratio, ratio * ratio).scale(1);
    Some(LN_2.iter().rev().fold(rest, |sum, &part| fused(int(exponent.into()), quad(part), sum)))
}

/// `log(1 + x)`, accurate for small `x`.
fn log_of_one_plus(x: Real) -> Option<Real> {
    let ratio = x / (int(2) + x);
    if x.abs() < int(1).scale(-2) { Some(odd_series(ratio, ratio * ratio).scale(1)) } else { log(int(1) + x) }
}

/// The sine of `x` plus some quarter turns.
fn sine(x: Real, quarter_turns: i128) -> Option<Real> {
    let (count, rest) = reduce(x, HALF_PI)?;
    let quadrant = (count + quarter_turns).rem_euclid(4);
    let odd = 1 - quadrant % 2;
    let value = series(if odd == 1 { rest } else { int(1) }, |term, n| {
        -term * rest * rest / int((2 * n + odd - 1) * (2 * n + odd))
    });
    Some(if quadrant >= 2 { -value } else { value })
}

/// Whole quarter turns come off exactly.
fn sine_of_degrees(x: Real, quarter_turns: i128) -> Option<Real> {
    let x = Real(x.0.c_fmod(int(360).0).value);
    let count = (x / int(90)).round(Round::NearestTiesToEven);
    let radians = (x - count * int(90)) * quad(crate::typed::radians_per_degree(16));
    Some(sine(radians, count.to_integer()? + quarter_turns)? + Real::ZERO)
}

fn sinh(x: Real) -> Option<Real> {
    if x.abs() < int(1) {
        return Some(series(x, |term, n| term * x * x / int(2 * n * (2 * n + 1))));
    }
    Some((exp(x)? - exp(-x)?).scale(-1))
}

fn cosh(x: Real) -> Option<Real> {
    Some((exp(x)? + exp(-x)?).scale(-1))
}

pub(super) fn hypot(x: Real, y: Real) -> Option<Real> {
    let exponent = x.exponent().max(y.exponent());
    let (x, y) = (x.scale(-exponent), y.scale(-exponent));
    Some(sqrt(fused(x, x, y * y))?.scale(exponent))
}

pub(super) fn atan2(y: Real, x: Real) -> Option<Real> {
    let (a, b, right_angle) = (y.abs(), x.abs(), quad(HALF_PI[0]));
    let (small, large) = if a > b { (b, a) } else { (a, b) };
    // Beyond tan(pi/8), measure from the diagonal so that the series converges quickly.
    let is_near_diagonal = small > large * Real::from_f64(0.4142);
    let ratio = if is_near_diagonal { (small - large) / (small + large) } else { small / large };
    (!ratio.0.is_nan()).then_some(())?;
    let mut angle =
        odd_series(ratio, -ratio * ratio) + if is_near_diagonal { right_angle.scale(-1) } else { Real::ZERO };
    if a > b {
        angle = right_angle - angle;
    }
    Some(if x.0.is_negative() { right_angle.scale(1) - angle } else { angle }.with_sign_of(y))
}

pub(super) fn real_function(function: Intrinsic, x: Real) -> Option<Real> {
    let (one, size) = (int(1), x.abs());
    x.0.is_finite().then_some(())?;
    match function {
        Intrinsic::Sqrt => sqrt(x),
        Intrinsic::Exp => exp(x),
        Intrinsic::Log => log(x),
        Intrinsic::Log10 => Some(log(x)? / log(int(10))?),
        Intrinsic::Sin => sine(x, 0),
        Intrinsic::Cos => sine(x, 1),
        Intrinsic::Tan => Some(sine(x, 0)? / sine(x, 1)?),
        Intrinsic::Sind => sine_of_degrees(x, 0),
        Intrinsic::Cosd => sine_of_degrees(x, 1),
        Intrinsic::Tand => Some(sine_of_degrees(x, 0)? / sine_of_degrees(x, 1)?),
        Intrinsic::Cotand => Some(sine_of_degrees(x, 1)? / sine_of_degrees(x, 0)?),
        Intrinsic::Asin => atan2(x, sqrt(fused(-x, x, one))?),
        Intrinsic::Acos => atan2(sqrt(fused(-x, x, one))?, x),
        Intrinsic::Atan => atan2(x, one),
        Intrinsic::Sinh => sinh(x),
        Intrinsic::Cosh => cosh(x),
        Intrinsic::Tanh if size > int(50) => Some(one.with_sign_of(x)),
        Intrinsic::Tanh => Some(sinh(x)? / cosh(x)?),
        Intrinsic::Asinh => Some(log_of_one_plus(size + x * x / (one + hypot(x, one)?))?.with_sign_of(x)),
        Intrinsic::Acosh if x >= one => log_of_one_plus(x - one + sqrt(fused(x, x, -one))?),
        Intrinsic::Atanh if size < one => {
            Some(log_of_one_plus(size.scale(1) / (one - size))?.scale(-1).with_sign_of(x))
        }
        _ => None,
    }
}

/// The functions that are folded only to double precision.
pub(super) fn special_function(function: Intrinsic, order: i32, x: f64) -> Option<f64> {
    let value = match function {
        Intrinsic::Erf => libm::erf(x),
        Intrinsic::Erfc => libm::erfc(x),
        Intrinsic::ErfcScaled if x < 25.0 => {
            (exp(Real::from_f64(x) * Real::from_f64(x))? * Real::from_f64(libm::erfc(x))).to_f64()
        }
        Intrinsic::Gamma => libm::tgamma(x),
        Intrinsic::LogGamma => libm::lgamma(x),
        Intrinsic::BesselJ0 => libm::j0(x),
        Intrinsic::BesselJ1 => libm::j1(x),
        Intrinsic::BesselJn => libm::jn(order, x),
        Intrinsic::BesselY0 => libm::y0(x),
        Intrinsic::BesselY1 => libm::y1(x),
        Intrinsic::BesselYn => libm::yn(order, x),
        _ => return None,
    };
    value.is_finite().then_some(value)
}

pub(super) fn complex_function(function: Intrinsic, z: Complex) -> Option<Complex> {
    let Complex { re: x, im: y } = z;
    let apply = complex_function;
    let (one_plus, one_minus) = (Complex { re: int(1) + x, im: y }, Complex { re: int(1) - x, im: -y });
    let times_i = |z: Complex| Complex { re: -z.im, im: z.re };
    let over_i = |z: Complex| Complex { re: z.im, im: -z.re };
    Some(match function {
        Intrinsic::Sqrt if z == Real::ZERO.into() => z,
        Intrinsic::Sqrt => {
            let large = sqrt((x.abs() + hypot(x, y)?).scale(-1))?;
            let small = y.abs() / large.scale(1);
            let (re, im) = if x >= Real::ZERO { (large, small) } else { (small, large) };
            Complex { re, im: im.with_sign_of(y) }
        }
        Intrinsic::Exp => Complex { re: exp(x)? * sine(y, 1)?, im: exp(x)? * sine(y, 0)? },
        Intrinsic::Log => Complex { re: log(hypot(x, y)?)?, im: atan2(y, x)? },
        Intrinsic::Sinh => Complex { re: sinh(x)? * sine(y, 1)?, im: cosh(x)? * sine(y, 0)? },
        Intrinsic::Cosh => Complex { re: cosh(x)? * sine(y, 1)?, im: sinh(x)? * sine(y, 0)? },
        Intrinsic::Tanh => apply(Intrinsic::Sinh, z)? / apply(Intrinsic::Cosh, z)?,
        Intrinsic::Sin => over_i(apply(Intrinsic::Sinh, times_i(z))?),
        Intrinsic::Cos => apply(Intrinsic::Cosh, times_i(z))?,
        Intrinsic::Tan => over_i(apply(Intrinsic::Tanh, times_i(z))?),
        Intrinsic::Asin | Intrinsic::Acos | Intrinsic::Acosh => {
            // Kahan's formulas, which respect the sign of zero on the branch cuts.
            let (below, above) = (apply(Intrinsic::Sqrt, one_minus)?, apply(Intrinsic::Sqrt, one_plus)?);
            let im = real_function(Intrinsic::Asinh, (below.conjugate() * above).im)?;
            let angle = atan2(below.re, above.re)?.scale(1);
            match function {
                Intrinsic::Asin => Complex { re: atan2(x, (below * above).re)?, im },
                Intrinsic::Acos => Complex { re: angle, im: -im },
                _ => Complex { re: im.abs(), im: angle.with_sign_of(y) },
            }
        }
        Intrinsic::Asinh => over_i(apply(Intrinsic::Asin, times_i(z))?),
        Intrinsic::Atanh => (apply(Intrinsic::Log, one_plus)? - apply(Intrinsic::Log, one_minus)?) / int(2).into(),
        Intrinsic::Atan => over_i(apply(Intrinsic::Atanh, times_i(z))?),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_known_values_to_quadruple_precision() {
        let cases = [
            (Intrinsic::Sqrt, "2", "1.41421356237309504880168872420969807857"),
            (Intrinsic::Exp, "100", "2.68811714181613544841262555158001358736e43"),
            (Intrinsic::Log, "10", "2.30258509299404568401799145468436420760"),
            (Intrinsic::Sin, "1e22", "-0.85220084976718880177270589375302936826"),
            (Intrinsic::Cos, "1", "0.54030230586813971740093660744297660373"),
            (Intrinsic::Acos, "-1", "3.14159265358979323846264338327950288420"),
            (Intrinsic::Atan, "0.5", "0.46364760900080611621425623146121440203"),
        ];
        for (function, x, expected) in cases {
            let [x, expected] = [x, expected].map(|text| Real(text.parse().unwrap()));
            let error = (real_function(function, x).unwrap() - expected) / expected;
            assert!(error.abs() < int(1).scale(-110), "{function} is off by {}", error.0);
        }
    }
}
