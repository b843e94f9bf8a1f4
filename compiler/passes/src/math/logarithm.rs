//! Logarithms, and powers by way of a logarithm with extra bits.

use super::exponential::{limit, precise_exp};
use super::lanes::Lanes;
use super::tables::{LN_2, LOG, LOG10_2, LOG10_E, LONG_LOG, TWO_THIRDS};
use farro_ir::Cond::{Eq, Ge, Lt, Ne};
use farro_ir::Op;

fn least_normal(x: Lanes) -> f64 {
    x.by_precision(f32::MIN_POSITIVE.into(), f64::MIN_POSITIVE)
}

fn is_positive_normal(x: Lanes) -> Lanes {
    x.is(Ge, least_normal(x)) & x.is(Lt, f64::INFINITY)
}

/// `k` and `f` such that `x = 2^k (1 + f)`, with `1 + f` between the roots of a half and of two.
///
/// Where `is_unusual`, `fallback` gives the number to split. For zero, infinity, a negative number or NaN, `k` is the
/// logarithm and `f` is zero.
fn split<'a>(x: Lanes<'a>, is_unusual: Lanes<'a>, fallback: impl FnOnce() -> Lanes<'a>) -> (Lanes<'a>, Lanes<'a>) {
    let fraction_bits = x.fraction_bits();
    let unit = (1i64 << fraction_bits) as f64;
    let zero_exponent = x.number(unit + x.exponent_bias() as f64);
    let [x, zero_exponent] = is_unusual.rarely([x, zero_exponent], || {
        let x = fallback();
        let is_tiny = x.is(Lt, least_normal(x));
        let scaled = x.unless(is_tiny, x * unit);
        let special = (-x).unless(x.is(Lt, 0.0), f64::NAN).unless(x.is(Eq, 0.0), f64::INFINITY);
        let is_regular = is_positive_normal(scaled);
        let zero_exponent = zero_exponent.unless(is_tiny, zero_exponent + fraction_bits as f64);
        [x.number(1.0).unless(is_regular, scaled), special.unless(is_regular, zero_exponent)]
    });
    let root_of_half = x.number(std::f64::consts::FRAC_1_SQRT_2).reinterpret();
    let shifted = x.reinterpret() + (x.number(1.0).reinterpret() - root_of_half);
    let k = ((shifted >> fraction_bits) | x.number(unit).reinterpret()).reinterpret() - zero_exponent;
    (k, ((shifted & ((1 << fraction_bits) - 1)) + root_of_half).reinterpret() - 1.0)
}

/// `s` and `t` such that `log(1 + f) = f + s t`.
fn correction(f: Lanes) -> (Lanes, Lanes) {
    let s = f / (f + 2.0);
    (s, (s * s).fma((s * s).polynomial(&LOG), -f))
}

pub fn log(x: Lanes) -> Lanes {
    let (k, f) = split(x, !is_positive_normal(x), || x);
    let ((s, t), ln_2) = (correction(f), x.numbers(&LN_2));
    k.fma(ln_2[0], s.fma(t, k * ln_2[1]) + f)
}

pub fn log10(x: Lanes) -> Lanes {
    let (k, f) = split(x, !is_positive_normal(x), || x);
    let ((s, t), of_2, of_e) = (correction(f), x.numbers(&LOG10_2), x.numbers(&LOG10_E));
    let small = (s * of_e[0]).fma(t, f.fma(of_e[1], k * of_2[1]));
    k.fma(of_2[0], f.fma(of_e[0], small))
}

/// `k ln 2 + log(1 + f)` in two parts, as `2 atanh(s)` for `s = f / (2 + f)`.
fn long_log<'a>(k: Lanes<'a>, f: Lanes<'a>) -> (Lanes<'a>, Lanes<'a>) {
    let (ln_2, two_thirds) = (f.numbers(&LN_2), f.numbers(&TWO_THIRDS));
    let inverse = f.number(1.0) / (f + 2.0);
    let s = f * inverse;
    let s_lost = (-s).fma(f, s.fma(-2.0, f)) * inverse;
    let (square, square_lost) = s.exact_product(s);
    let (cube, cube_lost) = s.exact_product(square);
    let higher = square.polynomial(&LONG_LOG);
    let factor = square.fma(higher, two_thirds[0]);
    let factor_lost = square.fma(higher, f.number(two_thirds[0]) - factor) + two_thirds[1];
    let (tail, tail_lost) = cube.exact_product(factor);
    let tail_lost = s.fma(square_lost, cube_lost).fma(factor, cube.fma(factor_lost, tail_lost));
    // The slope of `2 atanh` carries what `s` lost.
    let slope = square.fma(square.fma(2.0, 2.0), 2.0);
    let (head, head_lost) = (k * ln_2[0]).exact_sum(s + s);
    let (sum, sum_lost) = head.exact_sum(tail);
    (sum, k.fma(ln_2[1], s_lost.fma(slope, tail_lost) + (head_lost + sum_lost)))
}

pub fn pow<'a>(x: Lanes<'a>, y: Lanes<'a>) -> Lanes<'a> {
    let is_unusual = !(is_positive_normal(x) & y.abs().is(Lt, f64::INFINITY));
    let (k, f) = split(x, is_unusual, || x.abs());
    let (log, log_lost) = long_log(k, f);
    let (exponent, lost) = y.exact_product(log);
    let tail = x.number(0.0).unless(exponent.abs().is(Lt, limit(x)), y.fma(log_lost, lost));
    let size = precise_exp(exponent.at_most(limit(x)).at_least(-limit(x)), tail, 0);
    let special_cases = || {
        let is_fraction = |number: Lanes<'a>| number.unary(Op::Trunc).is(Ne, number);
        let is_one = y.is(Eq, 0.0) | x.is(Eq, 1.0) | (x.is(Eq, -1.0) & y.abs().is(Eq, f64::INFINITY));
        let is_undefined = x.is(Lt, 0.0) & x.is(Ne, f64::NEG_INFINITY) & is_fraction(y);
        let signed = size.unless(is_fraction(y * 0.5) & !is_fraction(y), size.flip_sign(x.reinterpret()));
        [signed.unless(is_undefined, f64::NAN).unless(is_one, 1.0)]
    };
    is_unusual.rarely([size], special_cases)[0]
}
