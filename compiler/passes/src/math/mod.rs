//! farro's own math functions, written once for every lane count and both precisions.
//!
//! Results are within 2 ULP, denormals and special values included, and a lane's result never depends on its
//! neighbours. The code uses fused multiply-add, and neither tables in memory nor conversions between integers and floats.

mod exponential;
mod hypotenuse;
mod inverse_trigonometric;
mod lanes;
mod logarithm;
mod remainder;
mod tables;
mod trigonometric;

use crate::scalar::editor::expand_together;
use crate::scalar::{CFG_AND_LOOPS, LowFacts};
use crate::{Context, Pass};
use farro_ir::low::Function;
use farro_ir::{MathFn, Op, Scalar};
use lanes::{BUNDLE, Lanes};
use std::cell::RefCell;

pub const PASS: Pass<Function> = Pass { name: "math", needs: &[], invalidates: CFG_AND_LOOPS, after: &[], run };

enum Expansion {
    Unary(fn(Lanes) -> Lanes),
    Binary(for<'a> fn(Lanes<'a>, Lanes<'a>) -> Lanes<'a>),
}

fn expansion(function: MathFn) -> Option<Expansion> {
    use Expansion::{Binary, Unary};
    Some(match function {
        MathFn::Exp => Unary(exponential::exp),
        MathFn::Sinh => Unary(exponential::sinh),
        MathFn::Cosh => Unary(exponential::cosh),
        MathFn::Tanh => Unary(exponential::tanh),
        MathFn::Erf => Unary(exponential::erf),
        MathFn::Log => Unary(logarithm::log),
        MathFn::Log10 => Unary(logarithm::log10),
        MathFn::Pow => Binary(logarithm::pow),
        MathFn::Sin => Unary(trigonometric::sin),
        MathFn::Cos => Unary(trigonometric::cos),
        MathFn::Tan => Unary(trigonometric::tan),
        MathFn::Asin => Unary(inverse_trigonometric::asin),
        MathFn::Acos => Unary(inverse_trigonometric::acos),
        MathFn::Atan => Unary(inverse_trigonometric::atan),
        MathFn::Atan2 => Binary(inverse_trigonometric::atan2),
        MathFn::Hypot => Binary(hypotenuse::hypot),
        MathFn::Fmod => Binary(remainder::fmod),
        _ => return None,
    })
}

/// Whether `Op::OwnMath(function)` on `ty` becomes inline code.
pub fn has_own(function: MathFn, ty: Scalar) -> bool {
    matches!(ty, Scalar::F32 | Scalar::F64) && expansion(function).is_some()
}

fn run(function: &mut Function, _: &LowFacts, _: &mut Context) -> bool {
    let wanted = |op, ty: farro_ir::Type| matches!(op, Op::OwnMath(function) if has_own(function, ty.scalar));
    expand_together(function, wanted, BUNDLE, |editor, op, calls| {
        let Op::OwnMath(function) = op else { return None };
        let editor = RefCell::new(editor);
        let arg = |position: usize| Lanes::new(&editor, &calls.iter().map(|args| args[position]).collect::<Vec<_>>());
        let result = match expansion(function)? {
            Expansion::Unary(build) => build(arg(0)),
            Expansion::Binary(build) => build(arg(0), arg(1)),
        };
        Some(result.values())
    })
}
