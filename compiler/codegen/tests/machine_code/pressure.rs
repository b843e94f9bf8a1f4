//! Random chains of operations, with more live values than registers, across branches and calls.
//!
//! These reach the patterns that join several instructions, and the forms that read a spilled operand.

use crate::operations::{Signature, evaluate, signatures};
use crate::suite::{Case, Expected, Random, Suite, stored};
use farro_ir::low::Value;
use farro_ir::{Const, Op, Scalar, Type};

const PROGRAMS: u64 = 120;
const STEPS: usize = 150;

#[derive(Clone)]
struct Known {
    value: Value,
    ty: Type,
    lanes: Vec<Const>,
}

struct Generator<'a, 'b> {
    suite: &'a mut Suite<'b>,
    random: Random,
    known: Vec<Known>,
}

impl Generator<'_, '_> {
    fn operand(&mut self, case: &mut Case, ty: Type) -> Known {
        let candidates: Vec<&Known> = self.known.iter().filter(|known| known.ty == ty).collect();
        let choice = self.random.bits() % 8;
        match candidates.last() {
            Some(&latest) if choice < 3 => return latest.clone(),
            Some(_) if choice < 6 => return self.random.pick(&candidates).clone(),
            _ => {}
        }
        if choice == 6 {
            let constant = Const::number(ty.scalar, self.random.pick(&[0, -1, 1, 3, 8, 31]));
            return Known {
                value: case.builder.constant(constant, ty.lanes),
                ty,
                lanes: vec![constant; ty.lanes.into()],
            };
        }
        let lanes: Vec<Const> = (0..ty.lanes).map(|_| self.random.constant(ty.scalar)).collect();
        let array = self.suite.array(case, &lanes);
        Known { value: case.load(ty, array, 0), ty, lanes }
    }

    /// Adds the operation, unless its result would be unspecified.
    fn step(&mut self, case: &mut Case, signature: &Signature) {
        let args: Vec<Known> = signature.params.iter().map(|&ty| self.operand(case, ty)).collect();
        let overflows =
            matches!(signature.op, Op::Div | Op::Rem) && args[1].lanes.iter().any(|lane| lane.signed() == -1);
        let exact = |expected| match expected {
            Expected::Exactly(lane) if !overflows && !lane.as_float().is_some_and(f64::is_nan) => Some(lane),
            _ => None,
        };
        let operands: Vec<&[Const]> = args.iter().map(|arg| &arg.lanes[..]).collect();
        let Some(lanes) = evaluate(signature, &operands).into_iter().map(exact).collect() else { return };
        let values: Vec<Value> = args.iter().map(|arg| arg.value).collect();
        let ty = signature.result;
        self.known.push(Known { value: case.builder.op(signature.op, ty, &values), ty, lanes });
    }

    /// Chooses between two values with a branch.
    fn merge(&mut self, case: &mut Case, ty: Type) {
        let [condition, a, b] = [Scalar::Bool.into(), ty, ty].map(|ty| self.operand(case, ty));
        let builder = &mut case.builder;
        let (chosen, then, join) = (builder.declare(ty), builder.new_block(), builder.new_block());
        builder.set(chosen, b.value);
        builder.branch(condition.value, then, join);
        builder.switch_to(then);
        builder.function.blocks[then].cold = self.random.bits().is_multiple_of(4);
        builder.set(chosen, a.value);
        builder.jump(join);
        builder.switch_to(join);
        let lanes = if condition.lanes[0] == Const::bool(true) { a.lanes } else { b.lanes };
        self.known.push(Known { value: builder.get(chosen), ty, lanes });
    }

    /// Stores some of the values, so that the others are left with a single use.
    fn store(&mut self, case: &mut Case) -> Vec<Expected> {
        let (mut expected, mut offset) = (Vec::new(), 0);
        for known in self.known.iter().filter(|_| !self.random.bits().is_multiple_of(3)) {
            case.store(case.output, offset, known.value);
            offset += stored(known.ty.scalar).bytes() * i64::from(known.ty.lanes);
            expected.extend(known.lanes.iter().copied().map(Expected::Exactly));
        }
        expected
    }
}

pub fn add(suite: &mut Suite) {
    let by_lanes = suite.target.lane_counts().map(|lanes| signatures(suite.target, lanes));
    for seed in 0..PROGRAMS {
        let (mut case, mut expected) = (suite.start(format!("random program {seed}")), Vec::new());
        let mut generator = Generator { suite, random: Random(seed), known: Vec::new() };
        let all = &by_lanes[seed as usize % 3];
        // A few types at a time, so that results often become operands.
        let types = [Scalar::Bool, generator.random.pick(all).result.scalar, generator.random.pick(all).result.scalar];
        let is_chosen = |signature: &&Signature| {
            signature.params.iter().chain([&signature.result]).all(|ty| types.contains(&ty.scalar))
                && !matches!(signature.op, Op::Extract(2..) | Op::Insert(2..))
        };
        let mut menu: Vec<&Signature> = all.iter().filter(is_chosen).collect();
        let joining: Vec<_> = menu.iter().copied().filter(|s| matches!(s.op, Op::Select | Op::Fma | Op::Neg)).collect();
        menu.extend(joining.repeat(4));
        case.repeat(2, 1, |case, _| {
            for step in 1..=STEPS {
                let signature = generator.random.pick(&menu);
                if step % 32 == 0 { generator.merge(case, signature.result) } else { generator.step(case, signature) }
            }
            expected = generator.store(case);
        });
        suite.finish(case, expected);
    }
}
