//! Every operation on every type, with its operands in memory, in registers, and constant.

use crate::suite::{Case, Expected, Random, Suite, stored};
use crate::target::Target;
use farro_ir::low::Value;
use farro_ir::{Cond, Const, Isa, MathFn, Op, Scalar, Type, fold};

const EDGES: usize = 12;
const SAMPLES: usize = EDGES * EDGES + 32;

#[derive(Clone)]
pub struct Signature {
    pub op: Op,
    pub params: Vec<Type>,
    pub result: Type,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Operands {
    InMemory,
    InRegisters,
    /// The operand at this place is always this sample.
    Constant(usize, usize),
    /// Computed in `F128`, which rounds to the same `F64`.
    Quadruple,
    /// The result steers a branch, whose block for this outcome comes first.
    Branching(bool),
}

fn lanewise_ops(scalar: Scalar) -> Vec<Op> {
    use Op::*;
    let mut ops = vec![Cmp(Cond::Eq), Cmp(Cond::Ne)];
    if scalar != Scalar::Bool {
        ops.extend([Add, Sub, Mul, Div, Neg, Abs, Min, Max]);
        ops.extend([Cond::Lt, Cond::Le, Cond::Gt, Cond::Ge].map(Cmp));
    }
    if scalar.is_float() {
        ops.extend([Fma, Sqrt, Floor, Ceil, Trunc, RoundEven, CopySign, Math(MathFn::Fmod)]);
    } else {
        ops.extend([And, Or, Xor, Not]);
    }
    if scalar.is_int() {
        ops.extend([Rem, Shl, ShrLogical, ShrArithmetic, PopCount, LeadingZeros, TrailingZeros]);
        ops.extend([MulHigh, MulHighUnsigned, Cmp(Cond::Ult), Cmp(Cond::Ule), Cmp(Cond::Ugt), Cmp(Cond::Uge)]);
    }
    ops
}

fn conversions(from: Scalar, to: Scalar) -> impl Iterator<Item = Op> {
    let are_numbers = from != Scalar::Bool && to != Scalar::Bool;
    let allowed = [
        (Op::Convert, are_numbers && from != to),
        (Op::ZeroExtend, !from.is_float() && to.is_int() && to.bits() > from.bits()),
        (Op::Bitcast, are_numbers && from.is_float() != to.is_float() && from.bits() == to.bits()),
    ];
    allowed.into_iter().filter_map(|(op, is_allowed)| is_allowed.then_some(op))
}

/// Every well-typed operation on this many lanes.
pub fn signatures(target: &Target, lanes: u8) -> Vec<Signature> {
    let (mut all, mask) = (Vec::new(), Scalar::Bool.by(lanes));
    let mut add = |op, params: &[Type], result| all.push(Signature { op, params: params.to_vec(), result });
    let types = || target.scalars().into_iter().map(|scalar| scalar.by(lanes)).filter(|&ty| target.holds(ty));
    for ty in types() {
        for op in lanewise_ops(ty.scalar) {
            add(op, &vec![ty; op.arity()], if matches!(op, Op::Cmp(_)) { mask } else { ty });
        }
        add(Op::Select, &[mask, ty, ty], ty);
        for to in types() {
            conversions(ty.scalar, to.scalar).for_each(|op| add(op, &[ty], to));
        }
        if lanes > 1 {
            let scalar = ty.scalar.into();
            add(Op::Splat, &[scalar], ty);
            add(Op::Reverse, &[ty], ty);
            for lane in 0..lanes {
                add(Op::Extract(lane), &[ty], scalar);
                add(Op::Insert(lane), &[ty, scalar], ty);
            }
            match ty.scalar {
                Scalar::Bool => add(Op::Any, &[ty], scalar),
                Scalar::I32 | Scalar::I64 => add(Op::Iota, &[], ty),
                _ => {}
            }
        }
    }
    all
}

fn evaluate_lane(op: Op, scalar: Scalar, args: &[Const]) -> Expected {
    let float = |place: usize| args[place].as_float().unwrap_or_default();
    match fold(op, scalar, args) {
        Some(constant) => Expected::Exactly(constant),
        None if op == Op::Math(MathFn::Fmod) => Expected::Exactly(Const::float(scalar, float(0) % float(1))),
        None if scalar.is_float() => Expected::Nan(scalar),
        // The IR leaves this open, but a program must not print differently on another instruction set.
        None if op == Op::Convert && matches!(scalar, Scalar::I32 | Scalar::I64) => {
            Expected::Exactly(Const::from_bits(scalar, 1 << (scalar.bits() - 1)))
        }
        None => Expected::Unspecified(scalar),
    }
}

/// The lanes of the result, given those of each operand.
pub fn evaluate(&Signature { op, result, .. }: &Signature, args: &[&[Const]]) -> Vec<Expected> {
    let lane = |lane: u8| {
        let place = usize::from(lane);
        Expected::Exactly(match op {
            Op::Splat => args[0][0],
            Op::Iota => Const::int(result.scalar, lane.into()),
            Op::Reverse => args[0][args[0].len() - 1 - place],
            Op::Extract(at) => args[0][usize::from(at)],
            Op::Insert(at) => args[usize::from(at == lane)][if at == lane { 0 } else { place }],
            Op::Any => Const::bool(args[0].contains(&Const::bool(true))),
            _ => return evaluate_lane(op, result.scalar, &args.iter().map(|arg| arg[place]).collect::<Vec<_>>()),
        })
    };
    (0..result.lanes).map(lane).collect()
}

fn edge_values(scalar: Scalar) -> [Const; EDGES] {
    if scalar.is_float() {
        let (big, huge) = (2147483648.0, -9.3e18);
        let values = [0.0, -0.0, 1.0, -2.5, 0.5, 3.5, 1e-40, big, huge, f64::INFINITY, f64::NAN, 4503599627370497.0];
        return values.map(|value| Const::float(scalar, value));
    }
    let least = 1u128 << (scalar.bits() - 1);
    [0, 1, 2, 7, u128::MAX, -100i128 as u128, least, least - 1, least + 1, 0xffff_ffff, 1 << 31, (1 << 53) + 1]
        .map(|bits| Const::from_bits(scalar, bits))
}

/// Each pair of edge values meets in the first two operands.
fn samples(op: Op, scalar: Scalar, place: usize) -> Vec<Const> {
    let (edges, mut random) = (edge_values(scalar), Random(place as u64));
    let paired = (0..EDGES * EDGES).map(|index| edges[[index / EDGES, index, index * 5 / 7][place] % EDGES]);
    let admissible = |value: Const| match op {
        Op::Div | Op::Rem if place == 1 && scalar.is_int() && matches!(value.signed(), 0 | -1) => {
            Const::int(scalar, -3)
        }
        Op::Shl | Op::ShrLogical | Op::ShrArithmetic if place == 1 => {
            Const::from_bits(scalar, value.bits() % u128::from(scalar.bits()))
        }
        _ => value,
    };
    paired.chain(std::iter::repeat_with(|| random.constant(scalar))).take(SAMPLES).map(admissible).collect()
}

fn apply(case: &mut Case, signature: &Signature, operands: Operands, mut args: Vec<Value>) -> Value {
    let builder = &mut case.builder;
    let widened =
        |ty: Type| if operands == Operands::Quadruple && ty.scalar == Scalar::F64 { Scalar::F128.into() } else { ty };
    for (arg, &ty) in args.iter_mut().zip(&signature.params).filter(|(_, ty)| widened(**ty) != **ty) {
        *arg = builder.op(Op::Convert, widened(ty), &[*arg]);
    }
    let result = builder.op(signature.op, widened(signature.result), &args);
    if builder.type_of(result) == signature.result {
        result
    } else {
        builder.op(Op::Convert, signature.result, &[result])
    }
}

fn store_by_branching(case: &mut Case, target: Value, condition: Value, first: bool) {
    let [if_false, if_true, join] = [(); 3].map(|()| case.builder.new_block());
    case.builder.branch(condition, if_true, if_false);
    for outcome in [first, !first] {
        case.builder.switch_to(if outcome { if_true } else { if_false });
        let value = case.builder.constant(Const::bool(outcome), 1);
        case.store(target, 0, value);
        case.builder.jump(join);
    }
    case.builder.switch_to(join);
}

fn add_case(suite: &mut Suite, signature: &Signature, lanes: u8, operands: Operands) {
    let Signature { op, ref params, result } = *signature;
    let names: Vec<String> = params.iter().map(Type::to_string).collect();
    let mut case = suite.start(format!("{op:?}({}) -> {result} {operands:?}", names.join(", ")));
    let mut inputs: Vec<_> = params.iter().enumerate().map(|(place, ty)| samples(op, ty.scalar, place)).collect();
    if let Operands::Constant(place, sample) = operands {
        inputs[place] = vec![inputs[place][sample]; SAMPLES];
    }
    let arrays: Vec<Value> = inputs.iter().map(|values| suite.array(&mut case, values)).collect();
    case.repeat(SAMPLES, lanes, |case, index| {
        let target = case.element(case.output, index, result.scalar);
        let operand = |(place, &ty): (usize, &Type)| match operands {
            Operands::Constant(fixed, _) if fixed == place => case.builder.constant(inputs[place][0], ty.lanes),
            _ => {
                let address = case.element(arrays[place], index, ty.scalar);
                case.load(ty, address, 0)
            }
        };
        let args = params.iter().enumerate().map(operand).collect();
        if operands == Operands::InRegisters {
            // No load moves past a store.
            let zero = case.builder.constant(Const::int(Scalar::I8, 0), 1);
            case.store(target, 0, zero);
        }
        let value = apply(case, signature, operands, args);
        match operands {
            Operands::Branching(first) => store_by_branching(case, target, value, first),
            _ => case.store(target, 0, value),
        }
    });
    let group = |start: usize| {
        let args: Vec<_> = inputs.iter().zip(params).map(|(all, ty)| &all[start..][..ty.lanes.into()]).collect();
        let untouched = Expected::Exactly(Const::int(stored(result.scalar), 0));
        evaluate(signature, &args).into_iter().chain(std::iter::repeat(untouched)).take(lanes.into())
    };
    let expected = (0..SAMPLES).step_by(lanes.into()).flat_map(group).collect();
    suite.finish(case, expected);
}

/// What scalar code may do on 128 bits of reals, in a function with wider vectors.
fn is_bundle(&Signature { op, result, .. }: &Signature) -> bool {
    use Op::*;
    matches!(op, Add | Sub | Mul | Div | Fma | Neg | Abs | Sqrt | Splat | Insert(_) | Reverse)
        && [Scalar::F32.by(4), Scalar::F64.by(2)].contains(&result)
}

pub fn add(suite: &mut Suite) {
    let counts = suite.target.lane_counts();
    for lanes in counts.into_iter().chain([2, 4].into_iter().filter(|lanes| !counts.contains(lanes))) {
        for signature in
            signatures(suite.target, lanes).into_iter().filter(|it| counts.contains(&lanes) || is_bundle(it))
        {
            let mut forms = vec![Operands::InMemory, Operands::InRegisters];
            if signature.params.len() > 1 && !matches!(signature.op, Op::Insert(_)) {
                let last = signature.params.len() - 1;
                forms.extend(
                    [(0, 0), (0, 5 * EDGES), (last, 0), (last, 3), (last, SAMPLES - 1)]
                        .map(|(p, s)| Operands::Constant(p, s)),
                );
            }
            if signature.result == Scalar::Bool.into() {
                forms.extend([true, false].map(Operands::Branching));
            }
            let has_double = signature.params.iter().chain([&signature.result]).any(|&ty| ty == Scalar::F64.into());
            let rounds_alike = match signature.op {
                Op::Fma | Op::Bitcast => false,
                Op::Convert => !signature.result.scalar.is_int() && signature.params[0].scalar != Scalar::I128,
                _ => lanes == 1,
            };
            if suite.target.isa == Isa::Base && has_double && rounds_alike {
                forms.push(Operands::Quadruple);
            }
            forms.into_iter().for_each(|operands| add_case(suite, &signature, lanes, operands));
        }
    }
}
