//! The length of a vector of two components.

use super::lanes::Lanes;
use farro_ir::Cond::{Eq, Ge, Le};
use farro_ir::{MathFn, Op};

pub fn hypot<'a>(x: Lanes<'a>, y: Lanes<'a>) -> Lanes<'a> {
    let squares = x.fma(x, y * y);
    // Within these bounds, no square overflows and none that underflows would have counted.
    let [least, most] = x.by_precision([1e-28, 1e38], [1e-280, 1e308]);
    let is_easy = squares.is(Ge, least) & squares.is(Le, most) | (x.abs() + y.abs()).is(Eq, 0.0);
    squares.unary(Op::Sqrt).or_library(!is_easy, MathFn::Hypot, &[x, y])
}
