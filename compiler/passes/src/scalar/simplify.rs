//! Algebraic identities. Each gives the same bits for every input, but for the sign and payload of a NaN.
//!
//! Operands arrive simplified, with a constant second where they commute.

use super::editor::{Def, Editor};
use super::range::Range;
use farro_ir::low::Value;
use farro_ir::{Cond, Const, Op, Scalar, Type, fold};

/// A cheaper value equal to `def`, if there is one.
pub fn simplify(editor: &mut Editor, def: Def, ty: Type) -> Option<Value> {
    if let Some(constant) = fold_constants(editor, def, ty) {
        return Some(editor.constant(constant, ty.lanes));
    }
    match def {
        Def::Unary(op @ (Op::Convert | Op::Narrow | Op::ZeroExtend | Op::Bitcast), a) => cast(editor, op, a, ty),
        Def::Unary(op, a) => unary(editor, op, a),
        Def::Binary(Op::Cmp(cond), a, b) => comparison(editor, cond, a, b),
        Def::Binary(op, a, b) if ty.scalar.is_float() => float(editor, op, a, b),
        Def::Binary(op @ (Op::And | Op::Or | Op::Xor), a, b) => bitwise(editor, op, a, b),
        Def::Binary(op, a, b) => match editor.as_int(b) {
            Some(constant) => integer_with_constant(editor, op, a, constant),
            None => integer(editor, op, a, b),
        },
        Def::Ternary(Op::Select, condition, a, b) => select(editor, condition, a, b),
        Def::Ternary(Op::Fma, a, b, c) => {
            let (_, other) = [(a, b), (b, a)].into_iter().find(|&(one, _)| editor.as_float(one) == Some(1.0))?;
            Some(editor.binary(Op::Add, other, c))
        }
        _ => None,
    }
}

fn fold_constants(editor: &Editor, def: Def, ty: Type) -> Option<Const> {
    let constant = |value| editor.as_const(value);
    match def {
        Def::Unary(Op::Splat | Op::Extract(_) | Op::Reverse | Op::Any, a) => constant(a),
        Def::Unary(op, a) => fold(op, ty.scalar, &[constant(a)?]),
        Def::Binary(op, a, b) => fold(op, ty.scalar, &[constant(a)?, constant(b)?]),
        Def::Ternary(op, a, b, c) => fold(op, ty.scalar, &[constant(a)?, constant(b)?, constant(c)?]),
        _ => None,
    }
}

fn unary(editor: &mut Editor, op: Op, a: Value) -> Option<Value> {
    let is_int = editor.ty(a).scalar.is_int();
    Some(match (op, editor.def(a)) {
        (Op::Neg | Op::Not | Op::Reverse, Def::Unary(inner, x)) if inner == op => x,
        (Op::Extract(_) | Op::Any, Def::Unary(Op::Splat, x)) => x,
        (Op::Reverse, Def::Unary(Op::Splat, _)) => a,
        (Op::Extract(lane), Def::Binary(Op::Insert(inserted), _, x)) if lane == inserted => x,
        (Op::Extract(lane), Def::Iota) => editor.int(editor.ty(a).scalar.into(), lane.into()),
        (Op::Abs, Def::Unary(Op::Abs | Op::Neg, x)) => editor.unary(Op::Abs, x),
        (Op::Abs, _) if is_int && editor.range(a).low >= 0 => a,
        (Op::Neg, Def::Binary(Op::Sub, x, y)) if is_int => editor.binary(Op::Sub, y, x),
        (Op::Not, Def::Binary(Op::Cmp(cond), x, y))
            if !editor.ty(x).scalar.is_float() || matches!(cond, Cond::Eq | Cond::Ne) =>
        {
            editor.compare(cond.negated(), x, y)
        }
        _ => return None,
    })
}

fn cast(editor: &mut Editor, op: Op, a: Value, ty: Type) -> Option<Value> {
    let (from, to) = (editor.ty(a).scalar, ty.scalar);
    if from == to {
        return Some(a);
    }
    let Def::Unary(inner, x) = editor.def(a) else { return None };
    let source = editor.ty(x).scalar;
    let integers = from.is_int() && to.is_int();
    // Whether `a` is the same number as `x`.
    let exact = match inner {
        Op::Narrow => true,
        Op::Convert if source.is_int() && from.is_int() => editor.range(x).fits(from),
        _ => false,
    };
    Some(match (op, inner) {
        (Op::Bitcast, Op::Bitcast) => x,
        (Op::Convert, Op::Convert) if source == to && to.is_float() && from.is_float() && from > to => x,
        (Op::Narrow, _) if exact && source.bits() > to.bits() => editor.cast(Op::Narrow, x, to),
        (Op::Convert, Op::Narrow) if integers && from < to && to < source => editor.cast(Op::Narrow, x, to),
        (Op::Convert | Op::Narrow, _) if exact && integers => editor.cast(Op::Convert, x, to),
        (Op::ZeroExtend, Op::ZeroExtend) => editor.cast(Op::ZeroExtend, x, to),
        (Op::Convert | Op::Narrow, Op::ZeroExtend) if integers => {
            editor.cast(if source < to { Op::ZeroExtend } else { Op::Convert }, x, to)
        }
        _ => return None,
    })
}

fn float(editor: &mut Editor, op: Op, a: Value, b: Value) -> Option<Value> {
    let ty = editor.ty(a);
    if let (Op::Add | Op::Sub, Def::Unary(Op::Neg, y)) = (op, editor.def(b)) {
        return Some(editor.binary(if op == Op::Add { Op::Sub } else { Op::Add }, a, y));
    }
    if let (Op::Add, Def::Unary(Op::Neg, x)) = (op, editor.def(a)) {
        return Some(editor.binary(Op::Sub, b, x));
    }
    if matches!(op, Op::Insert(_)) {
        return None;
    }
    let constant = editor.as_float(b)?;
    let scale_by = |editor: &mut Editor, op, x, factor| {
        let factor = editor.constant(Const::float(ty.scalar, factor), ty.lanes);
        editor.binary(op, x, factor)
    };
    Some(match op {
        Op::Add if constant == 0.0 && constant.is_sign_negative() => a,
        Op::Sub if constant == 0.0 && constant.is_sign_positive() => a,
        Op::Mul if constant == 1.0 => a,
        Op::Mul if constant == -1.0 => editor.unary(Op::Neg, a),
        Op::Mul if constant == 2.0 => editor.binary(Op::Add, a, a),
        Op::Mul | Op::Div if let Def::Unary(Op::Neg, x) = editor.def(a) => scale_by(editor, op, x, -constant),
        Op::Div if has_exact_reciprocal(constant) => scale_by(editor, Op::Mul, a, constant.recip()),
        Op::CopySign if constant.is_sign_positive() && !constant.is_nan() => editor.unary(Op::Abs, a),
        _ => return None,
    })
}

/// Whether it is a power of two whose reciprocal is normal even in single precision.
fn has_exact_reciprocal(value: f64) -> bool {
    value.to_bits() << 12 == 0 && (value as f32).is_normal() && (value.recip() as f32).is_normal()
}

fn bitwise(editor: &mut Editor, op: Op, a: Value, b: Value) -> Option<Value> {
    let ty = editor.ty(a);
    if a == b {
        return Some(if op == Op::Xor { editor.int(ty, 0) } else { a });
    }
    if let (Def::Unary(Op::ZeroExtend, x), Def::Unary(Op::ZeroExtend, y)) = (editor.def(a), editor.def(b))
        && editor.ty(x) == editor.ty(y)
    {
        let narrow = editor.binary(op, x, y);
        return Some(editor.cast(Op::ZeroExtend, narrow, ty.scalar));
    }
    for (known, test) in [(a, b), (b, a)].into_iter().filter(|_| op == Op::And) {
        // A masked load that took its value from an earlier one has lanes cleared that nothing looks at.
        if let Def::Binary(Op::Cmp(cond), x, y) = editor.def(test)
            && let Def::Ternary(Op::Select, condition, chosen, _) = editor.def(x)
            && condition == known
            && ty.is_vector()
        {
            let test = editor.compare(cond, chosen, y);
            return Some(editor.binary(Op::And, known, test));
        }
    }
    let mask = editor.as_const(b)?.signed();
    Some(match (op, mask, editor.def(a)) {
        (Op::And, 0, _) | (Op::Or, -1, _) => b,
        (Op::And, -1, _) | (Op::Or | Op::Xor, 0, _) => a,
        (Op::Xor, -1, _) => editor.unary(Op::Not, a),
        (_, _, Def::Binary(inner, x, first)) if inner == op && editor.as_const(first).is_some() => {
            let both = editor.binary(op, first, b);
            editor.binary(op, x, both)
        }
        (Op::And, 1.., _) if mask & mask.wrapping_add(1) == 0 && editor.range(a).low >= 0 => {
            (editor.range(a).high <= mask).then_some(a)?
        }
        _ => return None,
    })
}

fn integer_with_constant(editor: &mut Editor, op: Op, a: Value, constant: i64) -> Option<Value> {
    let ty = editor.ty(a);
    // Constants are combined in 64 bits.
    let inner = match editor.def(a) {
        Def::Binary(inner, x, first) if ty.scalar != Scalar::I128 => editor.as_int(first).map(|it| (inner, x, it)),
        _ => None,
    };
    let is_count = |count: i64| (0..i64::from(ty.scalar.bits())).contains(&count);
    Some(match (op, constant, inner) {
        (Op::Add | Op::Sub | Op::Shl | Op::ShrLogical | Op::ShrArithmetic, 0, _) | (Op::Mul | Op::Div, 1, _) => a,
        (Op::Mul, 0, _) | (Op::Rem, 1 | -1, _) => editor.int(ty, 0),
        (Op::Mul | Op::Div, -1, _) => editor.unary(Op::Neg, a),
        (Op::Sub, ..) => editor.binary_int(Op::Add, a, constant.checked_neg()?),
        (Op::Add, _, Some((Op::Add, x, first))) => editor.binary_int(Op::Add, x, first.wrapping_add(constant)),
        (Op::Mul, _, Some((Op::Mul, x, first))) => editor.binary_int(Op::Mul, x, first.wrapping_mul(constant)),
        (Op::Mul, 2.., _) if constant.count_ones() == 1 => editor.binary_int(Op::Shl, a, constant.ilog2().into()),
        (Op::Shl | Op::ShrLogical | Op::ShrArithmetic, _, Some((inner, x, first)))
            if inner == op && is_count(first) && is_count(constant) && is_count(first + constant) =>
        {
            editor.binary_int(op, x, first + constant)
        }
        (Op::Min | Op::Max, ..) => {
            let Range { low, high } = editor.range(a);
            let is_below = (high <= constant.into()).then_some(true).or((low >= constant.into()).then_some(false))?;
            if is_below == (op == Op::Min) { a } else { editor.int(ty, constant) }
        }
        _ => return None,
    })
}

fn integer(editor: &mut Editor, op: Op, a: Value, b: Value) -> Option<Value> {
    let ((left, left_addend), (right, right_addend)) = (editor.split_addend(a), editor.split_addend(b));
    Some(match (op, editor.def(a), editor.def(b)) {
        (Op::Min | Op::Max, ..) if a == b => a,
        (Op::Sub, ..) if left == right => editor.int(editor.ty(a), left_addend.checked_sub(right_addend)?),
        (Op::Sub, ..) if editor.as_int(a) == Some(0) => editor.unary(Op::Neg, b),
        (Op::Sub, Def::Binary(Op::Add, x, y), _) if x == b || y == b => [x, y][usize::from(x == b)],
        (Op::Sub, _, Def::Binary(Op::Sub, x, y)) if x == a => y,
        (Op::Add, Def::Binary(Op::Sub, x, y), _) if y == b => x,
        (Op::Add, _, Def::Binary(Op::Sub, x, y)) if y == a => x,
        (Op::Add, _, Def::Unary(Op::Neg, y)) => editor.binary(Op::Sub, a, y),
        (Op::Add, Def::Unary(Op::Neg, x), _) => editor.binary(Op::Sub, b, x),
        (Op::Sub, _, Def::Unary(Op::Neg, y)) => editor.binary(Op::Add, a, y),
        _ => return None,
    })
}

fn comparison(editor: &mut Editor, cond: Cond, a: Value, b: Value) -> Option<Value> {
    let ty = editor.ty(a);
    let is_equality = matches!(cond, Cond::Eq | Cond::Ne);
    if ty.scalar.is_float() {
        return None;
    }
    if ty.scalar == Scalar::Bool {
        let keeps = editor.as_const(b)?.as_bool()? == (cond == Cond::Eq);
        return Some(if keeps { a } else { editor.unary(Op::Not, a) });
    }
    let known = if a == b {
        Some(matches!(cond, Cond::Eq | Cond::Le | Cond::Ge | Cond::Ule | Cond::Uge))
    } else {
        decide(cond, editor.range(a), editor.range(b))
    };
    if let Some(known) = known {
        return Some(editor.constant(Const::bool(known), ty.lanes));
    }
    // Extending both sides keeps their order. Narrow vectors have no comparisons of their own.
    if let (Def::Unary(op @ (Op::Convert | Op::ZeroExtend), x), false) = (editor.def(a), ty.is_vector())
        && let from = editor.ty(x).scalar
        && from.is_int()
        && from < ty.scalar
        && (op == Op::Convert || is_equality)
    {
        let narrow = match editor.def(b) {
            Def::Unary(other, y) if other == op && editor.ty(y).scalar == from => Some(y),
            Def::Const(_) if editor.range(b).fits(from) => Some(editor.cast(Op::Convert, b, from)),
            _ => None,
        };
        if let Some(y) = narrow {
            return Some(editor.compare(cond, x, y));
        }
    }
    let constant = editor.as_int(b)?;
    Some(match editor.def(a) {
        Def::Unary(Op::ZeroExtend, flag) if editor.ty(flag).scalar == Scalar::Bool => {
            let [if_true, if_false] = [1, 0].map(|value| editor.int(ty, value));
            compare_choice(editor, cond, [flag, if_true, if_false], b)
        }
        Def::Ternary(Op::Select, flag, x, y) if editor.as_const(x).and(editor.as_const(y)).is_some() => {
            compare_choice(editor, cond, [flag, x, y], b)
        }
        // An extent is clamped at zero, which a comparison seldom needs.
        Def::Binary(Op::Max, x, floor) if let Some(floor) = editor.as_int(floor) => match cond {
            Cond::Eq if floor == constant => editor.compare(Cond::Le, x, b),
            Cond::Ne if floor == constant => editor.compare(Cond::Gt, x, b),
            Cond::Gt | Cond::Le if floor <= constant => editor.compare(cond, x, b),
            Cond::Eq | Cond::Ne | Cond::Lt | Cond::Ge if floor < constant => editor.compare(cond, x, b),
            _ => return None,
        },
        Def::Binary(Op::Sub | Op::Xor, x, y) if is_equality && constant == 0 => editor.compare(cond, x, y),
        Def::Binary(Op::Rem, x, divisor) if is_equality && constant == 0 => {
            let divisor = editor.as_int(divisor).filter(|&it| it > 0 && it.count_ones() == 1)?;
            let low_bits = editor.binary_int(Op::And, x, divisor - 1);
            editor.compare(cond, low_bits, b)
        }
        _ => return None,
    })
}

/// Compares a choice between two constants with a third.
fn compare_choice(editor: &mut Editor, cond: Cond, [flag, x, y]: [Value; 3], other: Value) -> Value {
    let (if_true, if_false) = (editor.compare(cond, x, other), editor.compare(cond, y, other));
    editor.select(flag, if_true, if_false)
}

/// The outcome of a comparison, where the ranges of its operands settle it.
fn decide(cond: Cond, a: Range, b: Range) -> Option<bool> {
    match cond {
        Cond::Eq => (a.high < b.low || b.high < a.low).then_some(false),
        Cond::Lt if a.high < b.low => Some(true),
        Cond::Lt => (a.low >= b.high).then_some(false),
        Cond::Ult => decide(Cond::Lt, a, b).filter(|_| a.low >= 0 && b.low >= 0),
        Cond::Gt | Cond::Ugt => decide(cond.swapped(), b, a),
        Cond::Ne | Cond::Le | Cond::Ge | Cond::Ule | Cond::Uge => decide(cond.negated(), a, b).map(|known| !known),
    }
}

fn are_opposite(editor: &Editor, a: Value, b: Value) -> bool {
    match (editor.def(a), editor.def(b)) {
        (Def::Binary(Op::Cmp(first), x, y), Def::Binary(Op::Cmp(second), v, w)) => {
            editor.ty(x).scalar.is_int() && (first.negated(), x, y) == (second, v, w)
        }
        _ => false,
    }
}

fn select(editor: &mut Editor, condition: Value, a: Value, b: Value) -> Option<Value> {
    let ty = editor.ty(a);
    let flag = |value| editor.as_const(value).and_then(Const::as_bool);
    Some(match (editor.def(condition), flag(a), flag(b)) {
        _ if a == b || flag(condition) == Some(true) => a,
        _ if flag(condition) == Some(false) => b,
        (Def::Unary(Op::Not, opposite), ..) => editor.select(opposite, b, a),
        _ if a == condition => editor.binary(Op::Or, condition, b),
        _ if b == condition => editor.binary(Op::And, condition, a),
        (_, Some(true), _) => editor.binary(Op::Or, condition, b),
        (_, _, Some(false)) => editor.binary(Op::And, condition, a),
        (_, Some(false), _) => {
            let opposite = editor.unary(Op::Not, condition);
            editor.binary(Op::And, opposite, b)
        }
        (Def::Binary(Op::Cmp(cond), x, y), ..) if ty.scalar.is_int() && [(a, b), (b, a)].contains(&(x, y)) => {
            match if x == a { cond } else { cond.swapped() } {
                Cond::Eq => b,
                Cond::Ne => a,
                Cond::Lt | Cond::Le => editor.binary(Op::Min, a, b),
                Cond::Gt | Cond::Ge => editor.binary(Op::Max, a, b),
                _ => return None,
            }
        }
        _ => match (editor.def(a), editor.def(b)) {
            (Def::Ternary(Op::Select, inner, x, _), _) if inner == condition => editor.select(condition, x, b),
            (_, Def::Ternary(Op::Select, inner, _, y)) if inner == condition => editor.select(condition, a, y),
            (_, Def::Ternary(Op::Select, inner, x, _)) if are_opposite(editor, inner, condition) => {
                editor.select(inner, x, a)
            }
            (Def::Binary(Op::Add, x, one), _) if x == b && editor.as_int(one) == Some(1) && !ty.is_vector() => {
                let step = editor.cast(Op::ZeroExtend, condition, ty.scalar);
                editor.binary(Op::Add, b, step)
            }
            _ if (editor.as_int(a), editor.as_int(b)) == (Some(1), Some(0)) && !ty.is_vector() => {
                editor.cast(Op::ZeroExtend, condition, ty.scalar)
            }
            _ => return None,
        },
    })
}
