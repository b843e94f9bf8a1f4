//! The procedures of the IEEE modules. Numbers are classified by their bits, which raises no exception.

use super::arguments::{Args, as_type};
use super::numeric::{Format, bits, is_negative};
use super::transcendental::library_call;
use crate::Lowerer;
use crate::builder::zero;
use crate::value::Value;
use farro_abi::ieee::*;
use farro_abi::program::TRAP_INVALID;
use farro_ir::high::Expr;
use farro_ir::{Cond, Const, Op};
use farro_sema::typed::{Intrinsic, Intrinsic::*, Type};

/// The bits without the sign, which sort as the magnitudes do.
fn magnitude(x: &Expr) -> Expr {
    bits(x) & Const::from_bits(bits(x).ty(), u128::MAX >> (129 - x.ty().bits()))
}

fn is_nan(x: &Expr) -> Expr {
    magnitude(x).compare(Cond::Gt, bits(&Format(x.ty()).constant(f64::INFINITY)))
}

/// `cases[code]`, or else `otherwise`.
fn by_code(code: &Expr, cases: impl IntoIterator<Item = (i64, Expr)>, otherwise: Expr) -> Expr {
    cases.into_iter().fold(otherwise, |rest, (case, value)| code.clone().compare(Cond::Eq, case).select(value, rest))
}

/// An elemental function, with the result type `ty`.
pub fn element(l: &mut Lowerer, intrinsic: Intrinsic, values: Vec<Value>, ty: Type) -> Value {
    let operands: Vec<Expr> = values.into_iter().map(|value| l.pin(value.scalar())).collect();
    let (x, y) = (operands[0].clone(), operands[operands.len().min(2) - 1].clone());
    let (real, format) = (x.ty(), Format(x.ty()));
    let infinity = format.constant(f64::INFINITY);
    let is_below = |limit: &Expr| magnitude(&x).compare(Cond::Lt, bits(limit));
    let is_zero = magnitude(&x).compare(Cond::Eq, zero(bits(&x).ty()));
    let value = match intrinsic {
        IeeeIsFinite => is_below(&infinity),
        IeeeIsNormal => is_zero | (is_below(&infinity) & !is_below(&format.tiny())),
        IeeeSignbit => is_negative(&bits(&x)),
        IeeeIsNegative => is_negative(&bits(&x)) & !is_nan(&x),
        IeeeUnordered => is_nan(&x) | is_nan(&y),
        IeeeClass => {
            let unbounded = is_below(&infinity).select(POSITIVE_NORMAL.into(), POSITIVE_INFINITY.into());
            let nonzero = is_below(&format.tiny()).select(POSITIVE_SUBNORMAL.into(), unbounded);
            let positive = l.pin(is_zero.select(POSITIVE_ZERO.into(), nonzero));
            let signed =
                is_negative(&bits(&x)).select(Expr::from(NEGATIVE_ZERO + POSITIVE_ZERO) - positive.clone(), positive);
            let nan = is_below(&format.constant(f64::NAN)).select(SIGNALING_NAN.into(), QUIET_NAN.into());
            return Value::Stored(l.place_of(is_nan(&x).select(nan, signed).into(), ty));
        }
        IeeeValue => example_of(&y, format),
        IeeeLogb => library_call(l, "logb", vec![x], real),
        IeeeRem => library_call(l, "remainder", vec![x, y], real),
        IeeeFma => Expr::op(Op::Fma, real, operands),
        IeeeNextAfter => {
            let [from, to] = [&x, &y].map(|operand| operand.clone().convert(real.max(y.ty())));
            let side = from.clone().compare(Cond::Lt, to.clone()).select(infinity.clone(), -infinity);
            let goal = from.compare(Cond::Eq, to).select(x.clone(), is_nan(&y).select(format.constant(f64::NAN), side));
            library_call(l, "nextafter", vec![x, goal], real)
        }
        // An absent ROUND repeats the first argument.
        IeeeRint if y.ty().is_float() => {
            let mode = field(l, ROUNDING_AT);
            rounded(l, x, mode)
        }
        IeeeRint => rounded(l, x, y),
        IeeeQuietOrder | IeeeSignalingOrder => {
            let unordered = l.pin(is_nan(&x) | is_nan(&y));
            if intrinsic == IeeeSignalingOrder {
                l.when(unordered.clone(), |l| change_state(l, TRAP_INVALID.into(), TRAP_INVALID.into()));
            }
            // Software comparisons signal on a NaN, so 1 and 0 take the place of such a pair.
            let common = real.max(y.ty());
            let [x, y] = [(x, 1.0), (y, 0.0)].map(|(operand, stand_in)| {
                l.pin(unordered.clone().select(Format(common).constant(stand_in), operand.convert(common)))
            });
            let otherwise = x.clone().compare(Cond::Eq, y.clone()).select(0.into(), 1.into());
            x.compare(Cond::Lt, y).select((-1).into(), otherwise)
        }
        IeeeMaxNum => library_call(l, "fmax", vec![x, y], real),
        IeeeMinNum => library_call(l, "fmin", vec![x, y], real),
        IeeeMaxNumMag => library_call(l, "fmaxmag", vec![x, y], real),
        IeeeMinNumMag => library_call(l, "fminmag", vec![x, y], real),
        _ => unreachable!("{intrinsic} is not an IEEE function"),
    };
    as_type(value, ty)
}

fn example_of(class: &Expr, format: Format) -> Expr {
    let subnormal = Expr::from(Const::from_bits(format.0, 1 << (format.digits() - 2)));
    let positives = [
        (POSITIVE_ZERO, format.constant(0.0)),
        (POSITIVE_SUBNORMAL, subnormal),
        (POSITIVE_NORMAL, format.constant(42.0)),
        (POSITIVE_INFINITY, format.constant(f64::INFINITY)),
    ];
    let negatives = positives.clone().map(|(class, value)| (NEGATIVE_ZERO + POSITIVE_ZERO - class, -value));
    let cases = positives.into_iter().chain(negatives).chain([(SIGNALING_NAN, format.signaling_nan())]);
    by_code(class, cases, format.constant(f64::NAN))
}

fn rounded(l: &mut Lowerer, x: Expr, mode: Expr) -> Expr {
    let away = library_call(l, "round", vec![x.clone()], x.ty());
    let modes = [(DOWN, Op::Floor), (UP, Op::Ceil), (TO_ZERO, Op::Trunc), (NEAREST, Op::RoundEven)];
    by_code(&mode, modes.map(|(mode, op)| (mode, x.clone().unary(op))), away)
}

fn field(l: &mut Lowerer, at: i64) -> Expr {
    match at {
        // Ranks pool their flags.
        FLAGS_AT if !l.options.cluster => l.ask(raised_exceptions::ENTRY, Vec::new()),
        _ => l.ask(float_state::ENTRY, Vec::new()).binary(Op::ShrLogical, at) & FIELD,
    }
}

/// Gives the bits of the state that are set in `mask` the values that they have in `new`.
fn change_state(l: &mut Lowerer, mask: Expr, new: Expr) {
    let (mask, old) = (l.pin(mask), l.ask(float_state::ENTRY, Vec::new()));
    l.run(set_float_state::ENTRY, vec![(old & !mask.clone()) | (new & mask)]);
}

pub fn subroutine(l: &mut Lowerer, intrinsic: Intrinsic, args: Args) {
    let at = if matches!(intrinsic, IeeeGetFlag | IeeeSetFlag) { FLAGS_AT } else { HALTING_AT };
    let answer = match intrinsic {
        IeeeGetFlag | IeeeGetHaltingMode => {
            let (state, to) = (field(l, at), l.section(&args[1]));
            let is_set =
                l.map(&args[0], args[1].ty, move |_, flag| (flag.scalar() & state.clone()).compare(Cond::Ne, 0).into());
            return l.assign_array(&to, is_set, None);
        }
        IeeeSetFlag | IeeeSetHaltingMode => {
            let (flags, values) = (l.array(&args[0]), l.array(&args[1]));
            let values = l.hoist(values);
            return l.for_each_index(&flags.extents, |l, indices| {
                let (flag, value) = (flags.at(l, indices).scalar(), values.at(l, indices).truth());
                change_state(l, flag.binary(Op::Shl, at), value.select((-1).into(), 0.into()));
            });
        }
        IeeeGetRoundingMode => field(l, ROUNDING_AT),
        IeeeGetUnderflowMode => field(l, GRADUAL_AT).compare(Cond::Ne, 0),
        IeeeGetStatus => l.ask(float_state::ENTRY, Vec::new()),
        _ => {
            let value = l.value(&args[0]);
            let (mask, new) = match intrinsic {
                IeeeSetRoundingMode => {
                    let is_binary = args.number_or(l, 1, 2).compare(Cond::Eq, 2);
                    (
                        is_binary.select((FIELD << ROUNDING_AT).into(), 0.into()),
                        value.scalar().binary(Op::Shl, ROUNDING_AT),
                    )
                }
                IeeeSetUnderflowMode => ((1 << GRADUAL_AT).into(), value.truth().select((-1).into(), 0.into())),
                IeeeSetModes => ((!(FIELD << FLAGS_AT)).into(), value.scalar()),
                _ => ((-1).into(), value.scalar()),
            };
            return change_state(l, mask, new);
        }
    };
    args.put(l, 0, answer);
}

/// A procedure starts with quiet flags. Its caller gets its own modes back, and the flags of both.
pub fn borrow_state(l: &mut Lowerer) {
    const FLAGS: i64 = FIELD << FLAGS_AT;
    let callers = l.ask(float_state::ENTRY, Vec::new());
    l.run(set_float_state::ENTRY, vec![callers.clone() & !FLAGS]);
    l.defer(move |l| change_state(l, callers.clone() | !FLAGS, callers.clone()));
}
