//! Sine, cosine and tangent. The sine and cosine of one angle share nearly all their work.

use super::lanes::Lanes;
use super::tables::{COS, HALF_PI, SIN};
use farro_ir::Cond::{Eq, Ge};
use farro_ir::MathFn;

/// `|x|` as `k` quarter turns and a rest of at most about an eighth of a turn.
struct Reduced<'a> {
    x: Lanes<'a>,
    /// Has `k` in its low bits.
    turns: Lanes<'a>,
    rest: Lanes<'a>,
    /// What rounding took from `rest`.
    lost: Lanes<'a>,
}

impl<'a> Reduced<'a> {
    fn new(x: Lanes<'a>) -> Reduced<'a> {
        let half_pi = x.numbers(&HALF_PI);
        let sum = x.abs().fma(std::f64::consts::FRAC_2_PI, x.rounder());
        let k = sum - x.rounder();
        let exact = k.fma(-half_pi[0], x.abs());
        let rest = k.fma(-half_pi[2], k.fma(-half_pi[1], exact));
        // Where the second step cancels, each of these differences is exact.
        let (second, second_lost) = k.exact_product(x.number(half_pi[1]));
        let (near, near_lost) = exact.exact_sum(-second);
        let lost = k.fma(-half_pi[2], (near - rest) - second_lost) + near_lost;
        Reduced { x, turns: sum.reinterpret(), rest, lost }
    }

    fn is_even(&self) -> Lanes<'a> {
        (self.turns & 1).is(Eq, 0)
    }

    /// Bit `position` of `k + ahead`, moved to where a float has its sign.
    fn sign(&self, ahead: i64, position: i64) -> Lanes<'a> {
        (self.turns + ahead) << (self.x.by_precision(31, 63) - position)
    }

    fn sine_and_cosine(&self) -> (Lanes<'a>, Lanes<'a>) {
        let square = self.rest * self.rest;
        (self.rest.odd_polynomial(&SIN), square.fma(square.polynomial(&COS), 1.0))
    }

    /// Three parts of pi are too few for huge angles.
    fn finish(&self, result: Lanes<'a>, function: MathFn) -> Lanes<'a> {
        result.or_library(self.x.abs().is(Ge, self.x.by_precision(1e5, 1e12)), function, &[self.x])
    }
}

pub fn sin(x: Lanes) -> Lanes {
    let angle = Reduced::new(x);
    let (sine, cosine) = angle.sine_and_cosine();
    angle.finish(cosine.unless(angle.is_even(), sine).flip_sign(angle.sign(0, 1) ^ x.reinterpret()), MathFn::Sin)
}

pub fn cos(x: Lanes) -> Lanes {
    let angle = Reduced::new(x);
    let (sine, cosine) = angle.sine_and_cosine();
    angle.finish(sine.unless(angle.is_even(), cosine).flip_sign(angle.sign(1, 1)), MathFn::Cos)
}

/// Divides a sine and a cosine that each keep what rounding lost.
pub fn tan(x: Lanes) -> Lanes {
    let angle = Reduced::new(x);
    let (r, is_even) = (angle.rest, angle.is_even());
    let (square, square_lost) = r.exact_product(r);
    let (sine, sine_lost) = r.exact_sum((r * square).fma(square.polynomial(&SIN), angle.lost));
    let slope = square.polynomial(&COS);
    let cosine = square.fma(slope, 1.0);
    let cosine_lost = square_lost.fma(-0.5, (-r).fma(angle.lost, square.fma(slope, x.number(1.0) - cosine)));
    let (above, above_lost) = (cosine.unless(is_even, sine), cosine_lost.unless(is_even, sine_lost));
    let (below, below_lost) = (sine.unless(is_even, cosine), sine_lost.unless(is_even, cosine_lost));
    let inverse = x.number(1.0) / below;
    let estimate = above * inverse;
    let residue = (-estimate).fma(below_lost, (-estimate).fma(below, above) + above_lost);
    angle.finish(residue.fma(inverse, estimate).flip_sign(angle.sign(0, 0) ^ x.reinterpret()), MathFn::Tan)
}
