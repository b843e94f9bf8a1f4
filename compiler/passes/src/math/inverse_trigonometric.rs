//! Arcsine, arccosine and arctangent.

use super::lanes::Lanes;
use super::tables::{ASIN, ATAN, HALF_PI};
use farro_ir::Cond::{Eq, Gt, Le, Lt};
use farro_ir::Op;

/// `quarters * pi/2 + factor * asin(s)`, where `s` is `|x|` up to a half, and `sqrt((1 - |x|) / 2)` beyond.
fn from_arcsine<'a>(x: Lanes<'a>, quarters: Lanes<'a>, factor: Lanes<'a>) -> Lanes<'a> {
    let (is_small, half_pi) = (is_small(x), x.numbers(&HALF_PI));
    let folded = x.abs().fma(-0.5, 0.5);
    let (square, s) = (folded.unless(is_small, x * x), folded.unary(Op::Sqrt).unless(is_small, x.abs()));
    let scaled = factor * s;
    quarters.fma(half_pi[0], scaled) + (scaled * square).fma(square.polynomial(&ASIN), quarters * half_pi[1])
}

fn is_small(x: Lanes) -> Lanes {
    x.abs().is(Le, 0.5)
}

pub fn asin(x: Lanes) -> Lanes {
    let (quarters, factor) = (x.number(1.0).unless(is_small(x), 0.0), x.number(-2.0).unless(is_small(x), 1.0));
    from_arcsine(x, quarters, factor).flip_sign(x.reinterpret())
}

pub fn acos(x: Lanes) -> Lanes {
    let quarters = x.number(0.0).unless(x.is(Lt, 0.0), 2.0).unless(is_small(x), 1.0);
    from_arcsine(x, quarters, x.number(2.0).unless(is_small(x), -1.0).flip_sign(x.reinterpret()))
}

/// `eighths` and `t`, at most a half in size, such that `atan(rise / run) = eighths * pi/4 + atan(t)`.
fn reduce_slope<'a>(rise: Lanes<'a>, run: Lanes<'a>) -> (Lanes<'a>, Lanes<'a>) {
    let (is_flat, is_steep) = ((rise + rise).is(Lt, run), rise.is(Gt, run + run));
    let above = (rise - run).unless(is_flat, rise).unless(is_steep, -run);
    let below = (rise + run).unless(is_flat, run).unless(is_steep, rise);
    (rise.number(1.0).unless(is_flat, 0.0).unless(is_steep, 2.0), above / below)
}

fn from_arctangent<'a>(eighths: Lanes<'a>, t: Lanes<'a>) -> Lanes<'a> {
    let half_pi = t.numbers(&HALF_PI);
    eighths.fma(half_pi[0] / 2.0, t) + (t * (t * t)).fma((t * t).polynomial(&ATAN), eighths * (half_pi[1] / 2.0))
}

pub fn atan(x: Lanes) -> Lanes {
    let (eighths, t) = reduce_slope(x.abs(), x.number(1.0));
    from_arctangent(eighths, t).flip_sign(x.reinterpret())
}

pub fn atan2<'a>(y: Lanes<'a>, x: Lanes<'a>) -> Lanes<'a> {
    let total = y.abs() + x.abs();
    let (is_zero, is_huge) = (total.is(Eq, 0.0), total.is(Eq, f64::INFINITY));
    let [rise, run] = (is_zero | is_huge).rarely([y.abs(), x.abs()], || {
        let is_infinite = |side: Lanes<'a>| side.abs().is(Eq, f64::INFINITY);
        let shrink = x.number(0.5).unless(is_infinite(x) | is_infinite(y), 0.0);
        let tame = |side: Lanes<'a>| side.abs().unless(is_huge, (side.abs() * shrink).unless(is_infinite(side), 1.0));
        [tame(y), tame(x).unless(is_zero, 1.0)]
    });
    let (eighths, t) = reduce_slope(rise, run);
    let eighths = eighths.unless(x.reinterpret().is(Lt, 0), x.number(4.0) - eighths);
    from_arctangent(eighths, t.flip_sign(x.reinterpret())).abs().flip_sign(y.reinterpret())
}
