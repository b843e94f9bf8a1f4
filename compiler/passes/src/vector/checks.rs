//! Checks on lanes. A lane that fails one drops out with all later lanes, and the earlier ones finish their iterations,
//! since they may fail too. The earliest then complains.

use super::values::{Parts, Wide};
use super::widen::Widener;
use farro_analysis::shapes::{Role, Shape};
use farro_ir::high::{Call, Callee, Expr, Stmt};
use farro_ir::low::{BlockId, InstKind, Terminator, Value, Variable};
use farro_ir::{Cond, Const, Op, Scalar};

/// What one group of lanes knows of its failures.
pub(super) struct Failures {
    /// The first lane that has failed, as an `I32`, or else the number of lanes.
    first: Variable,
    /// Which of `complaints` it must make.
    chosen: Variable,
    /// Where the complaint is made.
    end: BlockId,
    /// Each call, and its arguments in that lane.
    complaints: Vec<(Call, Vec<Variable>)>,
}

impl Widener<'_> {
    /// Runs `body`, which has checks, as a whole iteration.
    pub(super) fn checked_iteration(&mut self, body: &[Stmt]) {
        let [first, chosen] = [(); 2].map(|()| self.out.code.declare(Scalar::I32));
        let all = self.lane_number(self.group);
        [first, chosen].into_iter().for_each(|variable| self.out.code.set(variable, all));
        let end = self.out.code.new_block();
        self.failures = Some(Failures { first, chosen, end, complaints: Vec::new() });
        self.block(body);
        self.out.continue_in(end);
        let complaints = self.failures.take().into_iter().flat_map(|failures| failures.complaints);
        for (position, (call, args)) in (0..).zip(complaints) {
            let (chosen, own) = (self.out.code.get(chosen), self.lane_number(-1 - position));
            let is_chosen = self.out.binary(Op::Cmp(Cond::Eq), chosen, own);
            self.when(is_chosen, |widener| {
                let Callee::Direct(callee) = call.callee else { unreachable!("a complaint is outlined") };
                let args: Vec<Value> = args.into_iter().map(|arg| widener.out.code.get(arg)).collect();
                widener.out.code.push(InstKind::Call { callee: Some(callee), effect: call.effect }, &args, &[]);
                widener.out.code.terminate(Terminator::Unreachable);
            });
        }
    }

    fn lane_number(&mut self, lane: i64) -> Value {
        self.out.code.constant(Const::int(Scalar::I32, lane), 1)
    }

    fn lane_numbers(&mut self) -> Wide {
        Wide { shape: Shape::INDEX, ..Wide::uniform(self.lane_number(0)) }
    }

    /// The lanes of `mask` that come before any that has failed.
    pub(super) fn survivors(&mut self, mask: Option<Parts>) -> Parts {
        let first = self.failures.as_ref().expect("the iteration has checks").first;
        let args = [self.lane_numbers(), Wide::uniform(self.out.code.get(first))];
        let is_before = self.op(Op::Cmp(Cond::Lt), Scalar::Bool, &args, Role::Value);
        let is_before = self.vectors(&is_before);
        self.restricted(mask, is_before, true)
    }

    /// Notes that the active lanes have failed, and would make `call`.
    pub(super) fn fail(&mut self, call: &Call) {
        let failed = self.survivors(self.mask.clone());
        let any = self.any(&failed);
        self.when(any, |widener| {
            let (lanes, none) = (widener.lane_numbers(), Wide::uniform(widener.lane_number(widener.group)));
            let candidates = widener.op(Op::Select, Scalar::I32, &[Wide::varying(failed), lanes, none], Role::Value);
            let candidates = widener.spill(&candidates, Scalar::I32);
            let mut lane = widener.lane_of(&candidates, 0);
            for other in 1..widener.parts as i64 * i64::from(widener.lanes) {
                let other = widener.lane_of(&candidates, other);
                lane = widener.out.binary(Op::Min, lane, other);
            }
            let args = call.args.iter().map(|arg| widener.keep(&arg.value, lane)).collect();
            let failures = widener.failures.as_mut().expect("the iteration has checks");
            failures.complaints.push((call.clone(), args));
            let (first, chosen, own) = (failures.first, failures.chosen, -(failures.complaints.len() as i64));
            let (end, own) = (failures.end, widener.lane_number(own));
            widener.out.code.set(first, lane);
            widener.out.code.set(chosen, own);
            // Code outside branches counts on lane 0.
            let (zero, rest) = (widener.lane_number(0), widener.out.code.new_block());
            let is_first = widener.out.binary(Op::Cmp(Cond::Eq), lane, zero);
            widener.out.code.branch(is_first, end, rest);
            widener.out.code.switch_to(rest);
        });
    }

    /// A new variable with the value that `expr` has in `lane`.
    fn keep(&mut self, expr: &Expr, lane: Value) -> Variable {
        let (wide, variable) = (self.expr(expr, Role::Value), self.out.code.declare(expr.ty()));
        let value = match wide.first() {
            Some(first) if wide.shape == Shape::Uniform => first,
            Some(first) => {
                let (step, lane) = (self.step(&wide), self.out.code.op(Op::Convert, Scalar::I64, &[lane]));
                let lane =
                    if expr.ty() == Scalar::I64 { lane } else { self.out.code.op(Op::Narrow, expr.ty(), &[lane]) };
                let distance = self.out.binary(Op::Mul, step, lane);
                self.out.binary(Op::Add, first, distance)
            }
            None => {
                let spilled = self.spill(&wide, expr.ty());
                self.any_lane_of(&spilled, lane)
            }
        };
        self.out.code.set(variable, value);
        variable
    }
}
