//! The exponential, and the functions built on it.

use super::lanes::Lanes;
use super::tables::{ERF, EXP, LN_2, LOG_ERFC, SINH, TANH};
use farro_ir::Cond::Lt;

/// A little past where the exponential overflows or rounds to zero, whichever is further from zero.
pub fn limit(x: Lanes) -> f64 {
    x.by_precision(105.0, 747.0)
}

/// `x` as `k ln 2 + rest`, where the first part of `ln 2` has been taken off exactly and the second not yet.
struct Reduced<'a> {
    k: Lanes<'a>,
    rest: Lanes<'a>,
    /// Has `k` plus twice the exponent bias in its low bits.
    biased: Lanes<'a>,
}

impl<'a> Reduced<'a> {
    fn new(x: Lanes<'a>) -> Reduced<'a> {
        let rounder = x.rounder() + 2.0 * x.exponent_bias() as f64;
        let sum = x.fma(std::f64::consts::LOG2_E, rounder);
        let k = sum - rounder;
        Reduced { k, rest: k.fma(-x.numbers(&LN_2)[0], x), biased: sum.reinterpret() }
    }

    fn exp_of_rest(&self) -> Lanes<'a> {
        let r = self.k.fma(-self.k.numbers(&LN_2)[1], self.rest);
        r.polynomial(&EXP).fma(r, 1.0).fma(r, 1.0)
    }

    /// `value * 2^(k + extra)`, in two steps so that it overflows and underflows as it should.
    fn scale(&self, value: Lanes<'a>, extra: i64) -> Lanes<'a> {
        let half = self.biased >> 1;
        let power = |exponent: Lanes<'a>| (exponent << value.fraction_bits()).reinterpret();
        value * power(half) * power(self.biased - half + extra)
    }
}

pub fn exp(x: Lanes) -> Lanes {
    let reduced = Reduced::new(x.at_most(limit(x)).at_least(-limit(x)));
    reduced.scale(reduced.exp_of_rest(), 0)
}

/// For an `x` whose exponential is known to be normal, or NaN.
fn exp_in_range(x: Lanes) -> Lanes {
    let reduced = Reduced::new(x);
    reduced.exp_of_rest() * ((reduced.biased - x.exponent_bias()) << x.fraction_bits()).reinterpret()
}

/// `exp(x + tail) * 2^extra`, nearly correctly rounded, for `x` within the limit and a small `tail`.
pub fn precise_exp<'a>(x: Lanes<'a>, tail: Lanes<'a>, extra: i64) -> Lanes<'a> {
    let reduced = Reduced::new(x);
    let (r, r_lost) = reduced.rest.exact_sum(reduced.k.fma(-x.numbers(&LN_2)[1], tail));
    let (linear, linear_lost) = x.number(1.0).exact_sum(r);
    reduced.scale(linear + (r * r).fma(r.polynomial(&EXP), linear_lost + r_lost), extra)
}

/// `exp(|x|) / 2` and `exp(-|x|) / 2`.
fn halves(x: Lanes) -> (Lanes, Lanes) {
    let large = precise_exp(x.abs().at_most(limit(x)), x.number(0.0), -1);
    (large, x.number(0.25) / large)
}

pub fn cosh(x: Lanes) -> Lanes {
    let (large, small) = halves(x);
    large + small
}

pub fn sinh(x: Lanes) -> Lanes {
    let (large, small) = halves(x);
    (large - small).unless(x.abs().is(Lt, 1.0), x.abs().odd_polynomial(&SINH)).flip_sign(x.reinterpret())
}

pub fn tanh(x: Lanes) -> Lanes {
    let size = x.abs().at_most(20.0);
    let large = x.number(1.0) - x.number(2.0) / (exp_in_range(size + size) + 1.0);
    large.unless(size.is(Lt, 0.625), size.odd_polynomial(&TANH)).flip_sign(x.reinterpret())
}

pub fn erf(x: Lanes) -> Lanes {
    let size = x.abs().at_most(x.by_precision(4.0, 6.0));
    let large = x.number(1.0) - exp_in_range((size - 1.0).polynomial(&LOG_ERFC));
    large.unless(size.is(Lt, 1.0), size.fma((size * size).polynomial(&ERF), size)).flip_sign(x.reinterpret())
}
