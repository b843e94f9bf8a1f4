//! The exact remainder of a division that rounds toward zero.

use super::lanes::Lanes;
use farro_ir::Cond::Lt;
use farro_ir::{MathFn, Op};

/// While the quotient is an exact integer, it is right or one too large, and one fused step leaves the exact rest.
pub fn fmod<'a>(x: Lanes<'a>, y: Lanes<'a>) -> Lanes<'a> {
    let ratio = x.abs() / y.abs();
    let rest = (-ratio.unary(Op::Trunc)).fma(y.abs(), x.abs());
    let is_easy = ratio.is(Lt, (1i64 << x.fraction_bits()) as f64) & y.abs().is(Lt, f64::INFINITY);
    rest.unless(rest.is(Lt, 0.0), rest + y.abs()).flip_sign(x.reinterpret()).or_library(!is_easy, MathFn::Fmod, &[x, y])
}
