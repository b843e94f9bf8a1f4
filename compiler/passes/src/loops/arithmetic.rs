//! Settles how floats are rounded. It happens before a loop gets versions, so all of them compute alike.

use crate::normalize::tree::walk_exprs_mut;
use crate::{Context, HighFacts, Pass, Settings};
use farro_analysis::shapes::{Role, Shape, Shapes};
use farro_ir::high::{Expr, Loop, Proc};
use farro_ir::{MathFn, Op, Scalar};

/// Fuses a product with the sum that it is an operand of. Parentheses keep them apart.
pub const CONTRACT: Pass<Proc> = Pass { name: "contract", needs: &[], invalidates: &[], after: &[], run: contract };

fn may_round_differently(settings: &Settings) -> bool {
    !settings.strict_arithmetic && settings.machine.fused_multiply_add
}

fn contract(proc: &mut Proc, _: &HighFacts, context: &mut Context) -> bool {
    if !may_round_differently(context.settings) {
        return false;
    }
    walk_exprs_mut(&mut proc.body, &mut |expr| {
        // Even on one lane, these are much quicker than the C library's.
        if let Expr::Op(op, Scalar::F32 | Scalar::F64, _) = expr
            && let Op::Math(function @ (MathFn::Fmod | MathFn::Tanh)) = *op
            && !context.settings.float_traps
        {
            *op = Op::OwnMath(function);
        }
        let Expr::Op(op @ (Op::Add | Op::Sub), ty @ (Scalar::F32 | Scalar::F64), args) = expr else { return };
        // The later product tends to be the last to be ready, so fusing it shortens the critical path most.
        let Some(at) = args.iter().rposition(|arg| matches!(arg, Expr::Op(Op::Mul, ..))) else { return };
        let (mut addend, Expr::Op(_, _, mut factors)) = (args[1 - at].take(), args[at].take()) else { return };
        match (*op, at) {
            (Op::Sub, 0) => addend = -addend,
            (Op::Sub, _) => factors[0] = -factors[0].take(),
            _ => {}
        }
        factors.push(addend);
        *expr = Expr::Op(Op::Fma, *ty, factors);
    });
    true
}

pub fn has_vector_math(function: MathFn, ty: Scalar, settings: &Settings) -> bool {
    may_round_differently(settings) && crate::math::has_own(function, ty)
}

/// Switches the math functions that differ between the lanes of `lp` to farro's own.
pub fn use_vector_math(lp: &mut Loop, shapes: &Shapes, settings: &Settings) {
    walk_exprs_mut(&mut lp.body, &mut |expr| {
        if let Expr::Op(Op::Math(function), ty, _) = *expr
            && has_vector_math(function, ty, settings)
            && shapes.of_expr(expr, Role::Value) == Shape::Varying
            && let Expr::Op(op, ..) = expr
        {
            *op = Op::OwnMath(function);
        }
    });
}
