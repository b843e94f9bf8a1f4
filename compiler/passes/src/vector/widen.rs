//! Emits a loop with its iterations on lanes: a main loop over whole groups, and a masked loop over the rest.
//!
//! Iteration `i` always adds to partial result `i mod group`, and the partial results are combined as a tree that pairs
//! `i` with `i + group / 2`. So the bits of a reduction do not depend on the width of the registers.

use super::checks::Failures;
use super::layout::Layout;
use super::row_ends::{may_end_before_unused_page, updates_in_place};
use super::stops::has_checks;
use super::values::{Lanewise, Parts, Wide};
use crate::flatten::{Flattener, address_arithmetic, emit_loop};
use crate::normalize::tree::{assigned_vars, is_steady};
use farro_analysis::reductions;
use farro_analysis::region::cannot_trap;
use farro_analysis::shapes::{Role, Shape, Shapes};
use farro_ir::high::{Expr, Label, Lanes, Loop, Partials, Reduction, StmtKind, Var, walk};
use farro_ir::low::{ANY_LANE, InstKind, Value, Variable};
use farro_ir::{Cond, Const, Isa, ObjectId, Op, Scalar};
use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

/// In a shorter loop, aligned stores do not repay an extra masked step.
const SHORTEST_ALIGNED: i64 = 128;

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
    /// The index of the innermost loop around the current statement, other than the loop on lanes.
    pub(super) inner_index: Option<Var>,
    /// For each label, the lanes that wait there.
    pub(super) waiting: FxHashMap<Label, Vec<Variable>>,
    /// The registers of each varying variable, and the step of each linear one whose step is not a constant.
    pub(super) registers: FxHashMap<Var, Vec<Variable>>,
    /// The variables that were last assigned an entry of a table of indices.
    pub(super) listed: FxHashSet<Var>,
    /// Set inside an iteration that has checks.
    pub(super) failures: Option<Failures>,
    /// Whether masks serve the whole loop, and not only what is less than a group.
    is_always_masked: bool,
}

pub(crate) fn widen(out: &mut Flattener, lp: &Loop, plan: &Lanes) {
    let shapes = Shapes::of(lp, plan.partials.vars(), std::iter::empty());
    let function = &out.code.function;
    let layout = Layout::of(lp, &shapes, &plan.partials, &function.objects).expect("the loop was planned for lanes");
    let isa = function.isa;
    let (lanes, group) = (layout.register_lanes(isa), plan.group.unwrap_or(layout.group(isa)));
    let mut widener = Widener {
        out,
        shapes: &shapes,
        lanes: lanes as u8,
        parts: (group / lanes) as usize,
        group: group.into(),
        private: IndexMap::new(),
        mask: None,
        divergent: false,
        inner_index: None,
        waiting: Default::default(),
        registers: Default::default(),
        failures: None,
        is_always_masked: layout.is_always_masked(),
        listed: Default::default(),
    };
    let count = widener.out.expr(&lp.count);
    let short = if lp.count.as_int().is_some() { 0 } else { layout.most_scalar_iterations(&plan.partials, isa) };
    let [limit, zero] = [short, 0].map(|count| widener.out.int(count));
    let is_long = widener.out.binary(Op::Cmp(Cond::Gt), count, limit);
    let [on_lanes, plain, join] = [(); 3].map(|()| widener.out.code.new_block());
    let (index, has_plain_tail) = (
        widener.out.variable(lp.index),
        layout.has_costly_masks(&plan.partials, isa)
            && lp.count.as_int().is_none_or(|count| count % i64::from(group) != 0),
    );
    widener.out.code.set(index, zero);
    widener.out.code.branch(is_long, on_lanes, plain);
    widener.out.code.switch_to(on_lanes);
    widener.reserve_private(lp);
    for (var, start) in plan.partials.vars().zip(reductions::starts(&plan.partials)) {
        let start = Wide::uniform(widener.out.expr(&start));
        widener.assign(var, start);
    }
    if has_plain_tail {
        widener.whole_groups(lp, count)
    } else {
        widener.loops(lp, count, plan, layout)
    }
    widener.combine(&plan.partials);
    widener.private.values().rev().for_each(|private| widener.out.release(private.object));
    widener.out.code.jump(if has_plain_tail { plain } else { join });
    widener.out.code.switch_to(plain);
    if short > 0 || has_plain_tail {
        emit_loop(widener.out, |out| out, index, count, 1, |out| out.block(&lp.body));
    }
    widener.out.continue_in(join);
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

    fn loops(&mut self, lp: &Loop, count: Value, plan: &Lanes, layout: Layout) {
        let (index, zero) = (self.out.variable(lp.index), self.out.int(0));
        let known = lp.count.as_int();
        if known.is_some_and(|count| count % self.group == 0) {
            return self.whole_groups(lp, count);
        }
        let all_parts = self.parts;
        let masked_parts = match () {
            () if layout.has_shared_floats => all_parts,
            () if layout.is_always_masked() => all_parts.min(2),
            () => 1,
        };
        if layout.is_always_masked() || known.is_some_and(|count| count < self.group) {
            return self.masked_groups(lp, count, masked_parts, plan);
        }
        // A masked store reaches past the end of its row, and a load from the start of the next must wait for it.
        let is_free = plan.partials.vars().next().is_none() && !layout.has_shared_floats;
        let tail = (is_free && updates_in_place(lp, &self.out.code.function.objects)).then(|| {
            let whole = self.out.int(-self.group);
            self.out.binary(Op::And, count, whole)
        });
        let head = (plan.group.is_none() && layout.is_streaming()).then(|| self.misaligned_head(lp)).flatten();
        // The end of a long row is not yet in cache, and going there first would upset the prefetcher.
        let head = head.or(tail.filter(|_| known.is_none_or(|count| count >= SHORTEST_ALIGNED)).map(|_| zero));
        match (head, tail) {
            (None, None) => {
                self.whole_groups(lp, count);
                self.masked_groups(lp, count, masked_parts, plan);
            }
            (None, Some(tail)) => {
                self.out.code.set(index, tail);
                self.masked_groups(lp, count, masked_parts, plan);
                self.out.code.set(index, zero);
                self.whole_groups(lp, tail);
            }
            (Some(head), _) => {
                let shortest = self.out.int(SHORTEST_ALIGNED);
                let is_long = self.out.binary(Op::Cmp(Cond::Ge), count, shortest);
                let short = tail.map_or([zero, zero, zero, count], |tail| [tail, count, zero, tail]);
                let choose = |(long, short)| self.out.code.op(Op::Select, Scalar::I64, &[is_long, long, short]);
                let bounds: Vec<Value> = [zero, head, head, count].into_iter().zip(short).map(choose).collect();
                self.masked_round_whole(lp, [bounds[0], bounds[1]], [bounds[2], bounds[3]], masked_parts, plan);
            }
        }
    }

    /// Runs one range under masks, and then another in whole groups, with the same masked loop for what those leave.
    fn masked_round_whole(
        &mut self,
        lp: &Loop,
        masked_range: [Value; 2],
        [start, end]: [Value; 2],
        parts: usize,
        plan: &Lanes,
    ) {
        let (index, [stop, resume]) =
            (self.out.variable(lp.index), [(); 2].map(|()| self.out.code.declare(Scalar::I64)));
        let [masked, whole, exit] = [(); 3].map(|()| self.out.code.new_block());
        [(index, masked_range[0]), (stop, masked_range[1]), (resume, start)]
            .into_iter()
            .for_each(|(var, value)| self.out.code.set(var, value));
        self.out.continue_in(masked);
        let [limit, next] = [stop, resume].map(|var| self.out.code.get(var));
        self.masked_groups(lp, limit, parts, plan);
        let goes_on = self.out.binary(Op::Cmp(Cond::Lt), next, end);
        self.out.code.branch(goes_on, whole, exit);
        self.out.code.switch_to(whole);
        self.out.code.set(index, next);
        self.whole_groups(lp, end);
        [stop, resume].into_iter().for_each(|var| self.out.code.set(var, end));
        self.out.code.jump(masked);
        self.out.code.switch_to(exit);
    }

    /// How many iterations a long loop takes to bring its first store to the start of a register's width in memory.
    fn misaligned_head(&mut self, lp: &Loop) -> Option<Value> {
        let changing = assigned_vars(&lp.body);
        let (place, size) = lp.body.iter().find_map(|stmt| match &stmt.kind {
            StmtKind::Store(to, value) => Some((to, value.ty().bytes())),
            _ => None,
        })?;
        let is_fit = self.shapes.of_address(place).step() == Some(size)
            && !self.private.contains_key(&place.object)
            && place
                .operands()
                .all(|operand| is_steady(operand, &changing) && cannot_trap(operand, &self.out.code.function.objects))
            && lp.count.as_int().is_none_or(|count| count >= SHORTEST_ALIGNED);
        is_fit.then(|| {
            let elements = address_arithmetic(place).binary(Op::ShrLogical, i64::from(size.ilog2()));
            self.out.expr(&(-elements & (i64::from(self.lanes) - 1)))
        })
    }

    fn whole_groups(&mut self, lp: &Loop, count: Value) {
        let (index, slack) = (self.out.variable(lp.index), self.out.int(self.group - 1));
        let limit = self.out.binary(Op::Sub, count, slack);
        emit_loop(self, |widener| widener.out, index, limit, self.group, |widener| widener.iteration(lp));
    }

    fn iteration(&mut self, lp: &Loop) {
        if has_checks(&lp.body) { self.checked_iteration(&lp.body) } else { self.block(&lp.body) }
    }

    /// Runs the iterations below `end`, `parts` registers at a time.
    fn masked_groups(&mut self, lp: &Loop, end: Value, parts: usize, plan: &Lanes) {
        let (index, all_parts) = (self.out.variable(lp.index), std::mem::replace(&mut self.parts, parts));
        let width = parts as i64 * i64::from(self.lanes);
        // Fixed groups tie each iteration to its lane, and checks count on the first lane.
        let steps_back = plan.group.is_none()
            && !has_checks(&lp.body)
            && lp.count.as_int().is_none_or(|count| count > width)
            && may_end_before_unused_page(lp, self.shapes);
        let step = |widener: &mut Self| {
            let at = widener.out.code.get(index);
            let first = if steps_back { widener.stepped_back(at, end, width) } else { at };
            widener.mask = Some(widener.lanes_between(first, at, end));
            widener.out.code.set(index, first);
            widener.iteration(lp);
            widener.out.code.set(index, at);
            // Only where the grouping is fixed does it matter which register an iteration goes to.
            plan.partials.vars().filter(|_| plan.group.is_some()).for_each(|var| widener.rotate(var));
        };
        emit_loop(self, |widener| widener.out, index, end, width, step);
        (self.parts, self.mask) = (all_parts, None);
    }

    /// Where `width` lanes start if the idle ones go to iterations before `at`, and not to those from `end` on.
    fn stepped_back(&mut self, at: Value, end: Value, width: i64) -> Value {
        let [width, zero] = [width, 0].map(|count| self.out.int(count));
        let last = self.out.binary(Op::Sub, end, width);
        let last = self.out.binary(Op::Max, last, zero);
        self.out.binary(Op::Min, at, last)
    }

    /// The mask of the iterations from `at` and below `end`, where the first lane has iteration `first`.
    fn lanes_between(&mut self, first: Value, at: Value, end: Value) -> Parts {
        let (mut left, ty) = (self.out.binary(Op::Sub, end, at), self.lane_integer());
        if ty != Scalar::I64 && self.is_always_masked {
            let most = self.out.int(self.group);
            left = self.out.binary(Op::Min, left, most);
        }
        let (behind, cond) =
            if first == at { (self.out.int(0), Cond::Gt) } else { (self.out.binary(Op::Sub, first, at), Cond::Ugt) };
        let [left, behind] = [left, behind]
            .map(|count| if ty == Scalar::I64 { count } else { self.out.code.op(Op::Narrow, ty, &[count]) });
        let lane = Wide { shape: Shape::INDEX, ..Wide::uniform(behind) };
        let is_inside = self.op(Op::Cmp(cond), Scalar::Bool, &[Wide::uniform(left), lane], Role::Value);
        self.vectors(&is_inside)
    }

    /// Brings the next registers of partial results to the front. The tree that combines them ignores such turns.
    fn rotate(&mut self, var: Var) {
        let registers = &self.registers[&var];
        let values: Vec<Value> = registers.iter().map(|&register| self.out.code.get(register)).collect();
        let turned = registers.iter().zip(values.iter().cycle().skip(self.parts));
        turned.for_each(|(&register, &value)| self.out.code.set(register, value));
    }

    fn combine(&mut self, partials: &Partials) {
        let vars: Vec<Var> = partials.vars().collect();
        let register = |widener: &mut Self, var: Var, part: usize| widener.out.code.get(widener.registers[&var][part]);
        let shares = (0..self.parts).map(|part| vars.iter().map(|&var| register(self, var, part)).collect()).collect();
        let vectors = self.tree(partials, shares, self.lanes);
        let is_flag = |it: &Reduction| it.var.ty == Scalar::Bool && matches!(it.op, Op::Or | Op::And);
        let total = if partials.picks.is_empty() && partials.reductions.iter().all(is_flag) {
            partials.reductions.iter().zip(vectors).map(|(it, mask)| self.any_or_all(it.op, mask)).collect()
        } else {
            self.across_lanes(partials, vectors)
        };
        let incoming = reductions::incoming(partials).map(|value| self.out.expr(&value)).collect();
        let result = self.tree(partials, vec![incoming, total], 1);
        vars.into_iter().zip(result).for_each(|(var, value)| self.out.set(var, value));
    }

    fn any_or_all(&mut self, op: Op, mask: Value) -> Value {
        let flipped = |out: &mut Flattener, value| match op {
            Op::And => out.code.op(Op::Not, out.code.type_of(value), &[value]),
            _ => value,
        };
        let deciding = flipped(self.out, mask);
        let any = self.out.code.op(Op::Any, Scalar::Bool, &[deciding]);
        flipped(self.out, any)
    }

    /// Combines the lanes of `vectors`, of which there is one for each variable of `partials`.
    fn across_lanes(&mut self, partials: &Partials, mut vectors: Vec<Value>) -> Vec<Value> {
        let is_movable = |var: Var| var.ty == Scalar::Bool || var.ty.bytes() >= 4;
        let can_shuffle = self.out.code.function.isa != Isa::Base && partials.vars().all(is_movable);
        let mut lanes = self.lanes;
        while lanes > 1 && can_shuffle {
            lanes /= 2;
            let halves = vectors.iter().map(|&all| self.upper_half(all, lanes)).collect();
            vectors = self.tree(partials, vec![vectors, halves], self.lanes);
        }
        let mut extract = |lane| {
            let scalars = partials.vars().zip(&vectors);
            scalars.map(|(var, &vector)| self.out.code.op(Op::Extract(lane), var.ty, &[vector])).collect()
        };
        let shares = (0..lanes).map(&mut extract).collect();
        self.tree(partials, shares, 1)
    }

    /// The lanes of `vector` from `half` up to twice that, at its start.
    fn upper_half(&mut self, vector: Value, half: u8) -> Value {
        let ty = self.out.code.type_of(vector);
        if ty.scalar == Scalar::Bool {
            let integer = self.lane_integer();
            let integers = self.out.code.op(Op::ZeroExtend, ty.with_scalar(integer), &[vector]);
            let (moved, zero) =
                (self.upper_half(integers, half), self.out.code.constant(Const::int(integer, 0), ty.lanes));
            return self.out.binary(Op::Cmp(Cond::Ne), moved, zero);
        }
        let order =
            InstKind::Shuffle(std::array::from_fn(
                |lane| if lane < half.into() { lane as u8 + half } else { ANY_LANE },
            ));
        self.out.code.push(order, &[vector, vector], &[ty])[0]
    }

    /// The integer type that fills a lane.
    fn lane_integer(&self) -> Scalar {
        let bytes = self.out.code.function.isa.vector_bytes() / i64::from(self.lanes);
        Scalar::int_of_bytes(bytes).expect("lanes divide a register")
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

    pub(super) fn evaluate(&mut self, formula: &Expr, bound: &FxHashMap<Var, Value>, lanes: u8) -> Value {
        match formula {
            Expr::Op(Op::Paren, _, args) => self.evaluate(&args[0], bound, lanes),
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
        let (is_listed, value) = (self.is_listed(value), self.expr(value, Role::Value));
        self.assign(var, value);
        if is_listed {
            self.listed.insert(var)
        } else {
            self.listed.remove(&var)
        };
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
