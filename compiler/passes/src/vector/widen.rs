//! Emits a loop with its iterations on lanes: a main loop over whole groups, then a masked loop over the rest.
//!
//! Iteration `i` always adds to partial result `i mod group`, and the partial results are combined as a tree that pairs
//! `i` with `i + group / 2`. So the bits of a reduction do not depend on the width of the registers.

use super::layout::Layout;
use super::values::{Lanewise, Parts, Wide};
use crate::flatten::{Flattener, emit_loop};
use farro_analysis::reductions;
use farro_analysis::shapes::{Role, Shape, Shapes};
use farro_ir::high::{Expr, Label, Lanes, Loop, Partials, StmtKind, Var, walk};
use farro_ir::low::{Value, Variable};
use farro_ir::{Cond, ObjectId, Op, Scalar};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

/// Where the lanes' copies of a private object lie, element by element.
#[derive(Clone, Copy)]
pub(super) struct Interleaved {
    pub(super) object: ObjectId,
    pub(super) start: Value,
}

/// The state of one copy of the loop's body.
pub(super) struct Widener<'a> {
    pub(super) out: &'a mut Flattener,
    pub(super) shapes: &'a Shapes,
    /// The lanes of one register.
    pub(super) lanes: u8,
    /// The registers that hold one varying value.
    pub(super) parts: usize,
    /// The lanes that private objects are laid out for.
    pub(super) group: i64,
    pub(super) private: IndexMap<ObjectId, Interleaved>,
    /// The active lanes. `None` when all are.
    pub(super) mask: Option<Parts>,
    /// Whether lanes may be inactive for another reason than that the loop has run out.
    pub(super) divergent: bool,
    /// For each label, the lanes that wait there.
    pub(super) waiting: FxHashMap<Label, Vec<Variable>>,
    /// The registers of each varying variable, and the step of each linear one whose step is not a constant.
    pub(super) registers: FxHashMap<Var, Vec<Variable>>,
}

pub(crate) fn widen(out: &mut Flattener, lp: &Loop, plan: &Lanes) {
    let shapes = Shapes::of(lp, plan.partials.vars(), std::iter::empty());
    let function = &out.code.function;
    let layout = Layout::of(lp, &shapes, &plan.partials, &function.objects).expect("the loop was planned for lanes");
    let (lanes, group) = (layout.register_lanes(function.isa), plan.group.unwrap_or(layout.group(function.isa)));
    let mut widener = Widener {
        out,
        shapes: &shapes,
        lanes: lanes as u8,
        parts: (group / lanes) as usize,
        group: group.into(),
        private: IndexMap::new(),
        mask: None,
        divergent: false,
        waiting: Default::default(),
        registers: Default::default(),
    };
    let count = widener.out.expr(&lp.count);
    let zero = widener.out.int(0);
    let runs = widener.out.binary(Op::Cmp(Cond::Gt), count, zero);
    widener.when(runs, |widener| {
        widener.reserve_private(lp);
        for (var, start) in plan.partials.vars().zip(reductions::starts(&plan.partials)) {
            let start = Wide::uniform(widener.out.expr(&start));
            widener.assign(var, start);
        }
        widener.loops(lp, count, &plan.partials);
        widener.combine(&plan.partials);
        widener.private.values().rev().for_each(|private| widener.out.release(private.object));
    });
}

impl Widener<'_> {
    fn reserve_private(&mut self, lp: &Loop) {
        walk(&lp.body, &mut |stmt| {
            if let StmtKind::Reserve { object, bytes } = &stmt.kind
                && !self.private.contains_key(object)
            {
                let bytes = bytes.clone() * self.group;
                let wide = self.out.new_local(bytes.as_int().map(|bytes| bytes.max(0) as u64));
                let bytes = self.out.expr(&bytes);
                self.out.reserve(wide, bytes);
                self.private.insert(*object, Interleaved { object: wide, start: self.out.expr(&Expr::Base(wide)) });
            }
        });
    }

    fn loops(&mut self, lp: &Loop, count: Value, partials: &Partials) {
        let (index, zero, slack) = (self.out.variable(lp.index), self.out.int(0), self.out.int(self.group - 1));
        self.out.code.set(index, zero);
        let known = lp.count.as_int();
        if known.is_none_or(|count| count >= self.group) {
            let limit = self.out.binary(Op::Sub, count, slack);
            emit_loop(self, |widener| widener.out, index, limit, self.group, |widener| widener.block(&lp.body));
        }
        if known.is_some_and(|count| count % self.group == 0) {
            return;
        }
        let all_parts = std::mem::replace(&mut self.parts, 1);
        emit_loop(
            self,
            |widener| widener.out,
            index,
            count,
            self.lanes.into(),
            |widener| {
                widener.mask = Some(widener.lanes_below(index, count));
                widener.block(&lp.body);
                partials.vars().for_each(|var| widener.rotate(var));
            },
        );
        (self.parts, self.mask) = (all_parts, None);
    }

    /// The mask of the lanes, from `index` on, that lie below `count`.
    fn lanes_below(&mut self, index: Variable, count: Value) -> Parts {
        let (at, lanes) = (self.out.code.get(index), self.out.int(self.lanes.into()));
        let left = self.out.binary(Op::Sub, count, at);
        let mut left = self.out.binary(Op::Min, left, lanes);
        let register = self.out.code.function.isa.vector_bytes();
        let ty = if register / i64::from(self.lanes) == 8 { Scalar::I64 } else { Scalar::I32 };
        if ty == Scalar::I32 {
            left = self.out.code.op(Op::Narrow, ty, &[left]);
        }
        let left = self.out.code.op(Op::Splat, ty.by(self.lanes), &[left]);
        let iota = self.out.code.op(Op::Iota, ty.by(self.lanes), &[]);
        smallvec::smallvec![self.out.binary(Op::Cmp(Cond::Gt), left, iota)]
    }

    /// Brings the next register of partial results to the front. The tree that combines them ignores such turns.
    fn rotate(&mut self, var: Var) {
        let registers = &self.registers[&var];
        let values: Vec<Value> = registers.iter().map(|&register| self.out.code.get(register)).collect();
        registers
            .iter()
            .zip(values.iter().cycle().skip(1))
            .for_each(|(&register, &value)| self.out.code.set(register, value));
    }

    fn combine(&mut self, partials: &Partials) {
        let vars: Vec<Var> = partials.vars().collect();
        let register = |widener: &mut Self, var: Var, part: usize| widener.out.code.get(widener.registers[&var][part]);
        let shares = (0..self.parts).map(|part| vars.iter().map(|&var| register(self, var, part)).collect()).collect();
        let vectors = self.tree(partials, shares, self.lanes);
        let mut extract = |lane| {
            let scalars = vars.iter().zip(&vectors);
            scalars.map(|(var, &vector)| self.out.code.op(Op::Extract(lane), var.ty, &[vector])).collect()
        };
        let shares = (0..self.lanes).map(&mut extract).collect();
        let total = self.tree(partials, shares, 1);
        let incoming = reductions::incoming(partials).map(|value| self.out.expr(&value)).collect();
        let result = self.tree(partials, vec![incoming, total], 1);
        vars.into_iter().zip(result).for_each(|(var, value)| self.out.set(var, value));
    }

    /// Combines `shares`, each a value of `lanes` lanes for every variable of `partials`, into one.
    fn tree(&mut self, partials: &Partials, mut shares: Vec<Vec<Value>>, lanes: u8) -> Vec<Value> {
        let twin = |var: Var| Var { index: !var.index, ..var };
        let formulas = reductions::combine(partials, |var| twin(var).into());
        while shares.len() > 1 {
            let others = shares.split_off(shares.len() / 2);
            for (share, other) in shares.iter_mut().zip(others) {
                let own = partials.vars().zip(share.iter().copied());
                let bound = own.chain(partials.vars().map(twin).zip(other)).collect();
                *share = formulas.iter().map(|formula| self.evaluate(formula, &bound, lanes)).collect();
            }
        }
        shares.swap_remove(0)
    }

    fn evaluate(&mut self, formula: &Expr, bound: &FxHashMap<Var, Value>, lanes: u8) -> Value {
        match formula {
            Expr::Op(op, ty, args) => {
                let args: Vec<Value> = args.iter().map(|arg| self.evaluate(arg, bound, lanes)).collect();
                self.out.code.op(*op, ty.by(lanes), &args)
            }
            Expr::Var(var) => bound[var],
            _ => unreachable!("partial results combine through operations on variables"),
        }
    }

    pub(super) fn read(&mut self, var: Var) -> Wide {
        match self.shapes.of_var(var) {
            Shape::Varying => {
                let registers = self.registers_of(var);
                Wide::varying(registers[..self.parts].iter().map(|&register| self.out.code.get(register)).collect())
            }
            shape => {
                let first = self.out.expr(&var.into());
                let step =
                    shape.step().is_none().then(|| self.registers_of(var)[0]).map(|step| self.out.code.get(step));
                Wide { shape, lanewise: Lanewise::Affine { first, step }, constant: None }
            }
        }
    }

    pub(super) fn assign_expr(&mut self, var: Var, value: &Expr) {
        let value = self.expr(value, Role::Value);
        self.assign(var, value);
    }

    fn assign(&mut self, var: Var, value: Wide) {
        let shape = self.shapes.of_var(var);
        if let (Lanewise::Affine { first, .. }, false) = (&value.lanewise, shape == Shape::Varying) {
            self.out.set(var, *first);
            if shape.step().is_none() {
                let (register, step) = (self.registers_of(var)[0], self.step(&value));
                self.out.code.set(register, step);
            }
            return;
        }
        let (registers, values) = (self.registers_of(var), self.vectors(&value));
        // Past the loop's end, only partial results must not change.
        let keeps_old = self.shapes.is_merged(var) && (self.divergent || self.shapes.is_partial(var));
        for (part, (&register, mut value)) in registers.iter().zip(values).enumerate() {
            if let Some(mask) = self.mask.as_ref().filter(|_| keeps_old) {
                let old = self.out.code.get(register);
                value = self.out.code.op(Op::Select, var.ty.by(self.lanes), &[mask[part], value, old]);
            }
            self.out.code.set(register, value);
        }
    }

    fn registers_of(&mut self, var: Var) -> Vec<Variable> {
        let (lanes, count) = match self.shapes.of_var(var) {
            Shape::Varying => (self.lanes, self.group / i64::from(self.lanes)),
            _ => (1, 1),
        };
        let declare = || (0..count).map(|_| self.out.code.declare(var.ty.by(lanes))).collect();
        self.registers.entry(var).or_insert_with(declare).clone()
    }
}
