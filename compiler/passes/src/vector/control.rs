//! Control flow on lanes. A uniform branch stays a branch. Otherwise both ways run under masks, a jump parks its lanes
//! until its label, and an inner loop goes on while any lane is in it.

use super::stops::{complaint, has_checks};
use super::values::{Lanewise, Parts, Wide};
use super::widen::Widener;
use crate::flatten::emit_loop;
use crate::normalize::tree::{any_stmt, is_cycle, size};
use farro_analysis::shapes::{Role, Shape, escaping_labels};
use farro_ir::high::{Case, Expr, Label, Loop, Stmt, StmtKind, walk};
use farro_ir::low::Value;
use farro_ir::{Cond, Const, Op, Scalar};

/// Masked code of up to this many operations costs less than the branch that would skip it.
const WORTH_SKIPPING: usize = 24;
/// The most nodes in the ways of a branch that get a second copy with no masks.
const LARGEST_COPIED: usize = 1000;

fn loads(stmt: &Stmt) -> bool {
    stmt.exprs().iter().any(|expr| expr.any(|node| matches!(node, Expr::Load(..))))
}

fn touches_memory(stmt: &Stmt) -> bool {
    loads(stmt) || matches!(stmt.kind, StmtKind::Store(..))
}

impl Widener<'_> {
    /// Runs `block` for the active lanes, of which there is at least one unless `block` is harmless without.
    pub(super) fn block(&mut self, block: &[Stmt]) {
        if let Some(call) = complaint(block) {
            return self.fail(call);
        }
        let (entry, is_checked) = ((self.mask.clone(), self.divergent), has_checks(block));
        for stmt in block {
            if let StmtKind::Label(label) = stmt.kind {
                self.clear(label);
            }
        }
        let mut pending: Vec<Label> = Vec::new();
        let ends_run = |stmt: &Stmt| {
            let alone = std::slice::from_ref(stmt);
            !escaping_labels(alone).is_empty() || is_checked && has_checks(alone)
        };
        for piece in block.chunk_by(|stmt, next| !ends_run(stmt) && !matches!(next.kind, StmtKind::Label(_))) {
            let mut run = piece;
            if let StmtKind::Label(label) = piece[0].kind {
                pending.retain(|&other| other != label);
                run = &piece[1..];
            }
            (self.mask, self.divergent) = entry.clone();
            if is_checked {
                self.mask = Some(self.survivors(entry.0.clone()));
            }
            if pending.is_empty() && !(is_checked && self.divergent) {
                run.iter().for_each(|stmt| self.stmt(stmt));
            } else {
                let mask = self.without_waiting(&pending);
                self.masked(mask, self.needs_guard(run), |widener| run.iter().for_each(|stmt| widener.stmt(stmt)));
            }
            pending.extend(escaping_labels(run));
        }
        (self.mask, self.divergent) = entry;
    }

    fn clear(&mut self, label: Label) {
        let ty = Scalar::Bool.by(self.lanes);
        let none = self.out.code.constant(Const::bool(false), self.lanes);
        let waiting: Vec<_> = (0..self.parts).map(|_| self.out.code.declare(ty)).collect();
        waiting.iter().for_each(|&register| self.out.code.set(register, none));
        self.waiting.insert(label, waiting);
    }

    fn active(&mut self) -> Parts {
        let all = |widener: &mut Self| smallvec::smallvec![widener.out.code.constant(Const::bool(true), widener.lanes); widener.parts];
        self.mask.clone().unwrap_or_else(|| all(self))
    }

    /// The active lanes that are also in `lanes`, or with `keep` false, not in it.
    pub(super) fn restricted(&mut self, mask: Option<Parts>, lanes: Parts, keep: bool) -> Parts {
        let ty = Scalar::Bool.by(self.lanes);
        let part = |(part, lanes): (usize, Value)| {
            let lanes = if keep { lanes } else { self.out.code.op(Op::Not, ty, &[lanes]) };
            mask.as_ref().map_or(lanes, |mask| self.out.binary(Op::And, mask[part], lanes))
        };
        lanes.into_iter().enumerate().map(part).collect()
    }

    fn without_waiting(&mut self, labels: &[Label]) -> Parts {
        let mut mask = self.mask.clone();
        for label in labels {
            let waiting = self.waiting[label].iter().map(|&register| self.out.code.get(register)).collect();
            mask = Some(self.restricted(mask, waiting, false));
        }
        mask.unwrap_or_else(|| self.active())
    }

    pub(super) fn any(&mut self, mask: &Parts) -> Value {
        let merged = mask[1..].iter().fold(mask[0], |merged, &part| self.out.binary(Op::Or, merged, part));
        self.out.code.op(Op::Any, Scalar::Bool, &[merged])
    }

    pub(super) fn when(&mut self, condition: Value, then: impl FnOnce(&mut Self)) {
        let [body, join] = [(); 2].map(|()| self.out.code.new_block());
        self.out.code.branch(condition, body, join);
        self.out.code.switch_to(body);
        then(self);
        self.out.continue_in(join);
    }

    /// Emits code for the lanes of `mask`. With a guard, it is skipped if there are none.
    fn masked(&mut self, mask: Parts, is_guarded: bool, emit: impl FnOnce(&mut Self)) {
        let guard = is_guarded.then(|| self.any(&mask));
        let outer = (self.mask.replace(mask), std::mem::replace(&mut self.divergent, true));
        match guard {
            Some(any) => self.when(any, emit),
            None => emit(self),
        }
        (self.mask, self.divergent) = outer;
    }

    /// Whether `block` could trap, or would waste much time, with no lane active.
    fn needs_guard(&self, block: &[Stmt]) -> bool {
        let mut weight = 0;
        walk(block, &mut |stmt| {
            weight += match stmt.kind {
                StmtKind::Loop(_) | StmtKind::Repeat(_) => WORTH_SKIPPING,
                StmtKind::Store(ref to, ref value) if self.shapes.is_scattered(to, value.ty()) => WORTH_SKIPPING,
                StmtKind::Store(..) => 6,
                _ => 0,
            };
            for expr in stmt.exprs() {
                expr.walk(&mut |expr| {
                    let shape = || self.shapes.of_expr(expr, Role::Address);
                    weight += match expr {
                        Expr::Op(Op::Math(_) | Op::OwnMath(_), ..) => WORTH_SKIPPING,
                        Expr::Op(Op::Div | Op::Rem, ty, _) if ty.is_int() => WORTH_SKIPPING,
                        Expr::Load(..) if shape() == Shape::Uniform => WORTH_SKIPPING,
                        Expr::Load(ty, place) if self.shapes.is_scattered(place, *ty) => WORTH_SKIPPING,
                        Expr::Op(Op::Div | Op::Sqrt, ..) => WORTH_SKIPPING / 2,
                        Expr::Op(..) | Expr::Load(..) if shape() == Shape::Varying => 2,
                        _ => 0,
                    }
                });
            }
        });
        weight >= WORTH_SKIPPING
    }

    fn stmt(&mut self, stmt: &Stmt) {
        self.out.code.span = stmt.span;
        match &stmt.kind {
            StmtKind::Assign(var, value) => self.assign_expr(*var, value),
            StmtKind::Store(to, value) if self.shapes.is_shared_update(to, value) => {
                self.update_lane_by_lane(to, value)
            }
            StmtKind::Store(to, value) => self.store(to, value),
            StmtKind::If { condition, then, otherwise } => self.branch(condition, then, otherwise),
            StmtKind::Switch { value, cases, default } => {
                let as_branch = |otherwise, case: &Case| {
                    let bound = |cond, bound| value.clone().compare(cond, Expr::int(value.ty(), bound));
                    let in_range = |&(least, most): &(i64, i64)| bound(Cond::Ge, least) & bound(Cond::Le, most);
                    let condition = case.ranges.iter().map(in_range).fold(false.into(), |any: Expr, one| any | one);
                    vec![StmtKind::If { condition, then: case.body.clone(), otherwise }.at(stmt.span)]
                };
                self.block(&cases.iter().rev().fold(default.clone(), as_branch));
            }
            StmtKind::Loop(inner) if self.shapes.diverges(inner) => self.divergent_loop(&inner.body, Some(inner)),
            StmtKind::Loop(inner) => {
                let count = self.expr(&inner.count, Role::Address).first().expect("a uniform count is a scalar");
                let (index, zero) = (self.out.variable(inner.index), self.out.int(0));
                self.out.code.set(index, zero);
                let outer = self.inner_index.replace(inner.index);
                emit_loop(self, |widener| widener.out, index, count, 1, |widener| widener.block(&inner.body));
                self.inner_index = outer;
            }
            StmtKind::Repeat(body) => self.divergent_loop(body, None),
            StmtKind::Goto(label) => {
                for (active, register) in self.active().into_iter().zip(self.waiting[label].clone()) {
                    let waiting = self.out.code.get(register);
                    let waiting = self.out.binary(Op::Or, waiting, active);
                    self.out.code.set(register, waiting);
                }
            }
            StmtKind::Reserve { .. } | StmtKind::Release(_) => {}
            _ => unreachable!("the layout refuses other statements"),
        }
    }

    fn branch(&mut self, condition: &Expr, then: &[Stmt], otherwise: &[Stmt]) {
        let ways = [then, otherwise];
        let is_plain = |way: &&[Stmt]| escaping_labels(way).is_empty() && !any_stmt(way, &is_cycle);
        let is_dear = |way: &&[Stmt]| self.needs_guard(way) || any_stmt(way, &touches_memory);
        let may_copy = self.mask.is_none()
            && self.shapes.of_expr(condition, Role::Value) != Shape::Uniform
            && self.failures.is_none()
            && ways.iter().all(is_plain)
            && ways.iter().any(is_dear)
            && size(then) + size(otherwise) <= LARGEST_COPIED;
        let Some([lanes_agree, holds]) = may_copy.then(|| self.test_of_index(condition)).flatten() else {
            return self.branch_by_lane(condition, ways);
        };
        let [alike, mixed, join] = [(); 3].map(|()| self.out.code.new_block());
        self.out.code.branch(lanes_agree, alike, mixed);
        self.out.code.switch_to(alike);
        self.uniform_branch(holds, ways);
        self.out.code.jump(join);
        self.out.code.switch_to(mixed);
        self.out.code.function.blocks[mixed].cold = true;
        self.branch_by_lane(condition, ways);
        self.out.continue_in(join);
    }

    /// Where `condition` compares the index, as at the edge of a triangle or in `i /= j`, all but one group of lanes go
    /// one way together. Returns whether these do, and the condition in the first lane.
    fn test_of_index(&mut self, condition: &Expr) -> Option<[Value; 2]> {
        match condition {
            Expr::Op(Op::Cmp(cond), _, sides) if let Some(found) = self.comparison_of_index(*cond, sides) => {
                Some(found)
            }
            _ if self.shapes.of_expr(condition, Role::Value) == Shape::Uniform => {
                Some([self.out.code.constant(Const::bool(true), 1), self.expr(condition, Role::Value).first()?])
            }
            Expr::Op(Op::Not, _, args) => {
                let [lanes_agree, holds] = self.test_of_index(&args[0])?;
                Some([lanes_agree, self.out.code.op(Op::Not, Scalar::Bool, &[holds])])
            }
            Expr::Op(op @ (Op::And | Op::Or), _, args) => {
                let (a, b) = (self.test_of_index(&args[0])?, self.test_of_index(&args[1])?);
                Some([self.out.binary(Op::And, a[0], b[0]), self.out.binary(*op, a[1], b[1])])
            }
            _ => None,
        }
    }

    fn comparison_of_index(&mut self, cond: Cond, sides: &[Expr]) -> Option<[Value; 2]> {
        let ty = Some(sides[0].ty()).filter(|ty| matches!(ty, Scalar::I32 | Scalar::I64))?;
        let shapes = [0, 1].map(|side| self.shapes.of_expr(&sides[side], Role::Value));
        let moving = shapes.iter().position(|shape| *shape != Shape::Uniform)?;
        let (step, is_ordering) = (shapes[moving].step()?, matches!(cond, Cond::Lt | Cond::Le | Cond::Gt | Cond::Ge));
        let is_fit = step.abs() == 1 && shapes[1 - moving] == Shape::Uniform;
        (is_fit && (is_ordering || matches!(cond, Cond::Eq | Cond::Ne))).then_some(())?;
        let firsts = [0, 1].map(|side| match self.expr(&sides[side], Role::Value).lanewise {
            Lanewise::Affine { first, .. } => Some(first),
            _ => None,
        });
        let (firsts, lanes) = ([firsts[0]?, firsts[1]?], self.parts as i64 * i64::from(self.lanes));
        let (first, fixed) = (firsts[moving], firsts[1 - moving]);
        let [lanes, travel] = [lanes, (lanes - 1) * step].map(|count| self.out.code.constant(Const::int(ty, count), 1));
        // The lane in which the sides are equal.
        let meeting =
            if step > 0 { self.out.binary(Op::Sub, fixed, first) } else { self.out.binary(Op::Sub, first, fixed) };
        let mut lanes_agree = self.out.binary(Op::Cmp(Cond::Uge), meeting, lanes);
        if is_ordering && matches!(shapes[moving], Shape::Linear { wraps: true, .. }) {
            let last = self.out.binary(Op::Add, first, travel);
            let is_monotone = self.out.binary(Op::Cmp(if step > 0 { Cond::Gt } else { Cond::Lt }), last, first);
            lanes_agree = self.out.binary(Op::And, lanes_agree, is_monotone);
        }
        Some([lanes_agree, self.out.binary(Op::Cmp(cond), firsts[0], firsts[1])])
    }

    fn uniform_branch(&mut self, condition: Value, ways: [&[Stmt]; 2]) {
        let [then, otherwise, join] = [(); 3].map(|()| self.out.code.new_block());
        self.out.code.branch(condition, then, otherwise);
        for (block, way) in [then, otherwise].into_iter().zip(ways) {
            self.out.code.switch_to(block);
            self.block(way);
            self.out.code.jump(join);
        }
        self.out.code.switch_to(join);
    }

    fn branch_by_lane(&mut self, condition: &Expr, ways: [&[Stmt]; 2]) {
        // Such a branch is easy to predict, and the way not taken may lie outside its array, as the far end of a shift does.
        // A load from an unmapped page takes hundreds of cycles even with no lane active.
        let is_linear = |side: &Expr| self.shapes.of_expr(side, Role::Address) != Shape::Varying;
        let tests_index = matches!(condition, Expr::Op(Op::Cmp(_), _, sides) if sides.iter().all(is_linear));
        let condition = self.expr(condition, Role::Value);
        if let Some(condition) = condition.first() {
            return self.uniform_branch(condition, ways);
        }
        let condition = self.vectors(&condition);
        for (body, keep) in ways.into_iter().zip([true, false]).filter(|(body, _)| !body.is_empty()) {
            let mask = self.restricted(self.mask.clone(), condition.clone(), keep);
            let is_guarded = self.needs_guard(body) || tests_index && body.iter().any(loads);
            self.masked(mask, is_guarded, |widener| widener.block(body));
        }
    }

    /// A loop that lanes leave at different times. Its index, if it has one, stays uniform.
    fn divergent_loop(&mut self, body: &[Stmt], counted: Option<&Loop>) {
        let counter = counted.map(|lp| {
            let (count, index, zero) =
                (self.expr(&lp.count, Role::Address), self.out.variable(lp.index), self.out.int(0));
            self.out.code.set(index, zero);
            (index, count)
        });
        let [head, go_on, exit] = [(); 3].map(|()| self.out.code.new_block());
        self.out.continue_in(head);
        let mut mask = self.without_waiting(&escaping_labels(body));
        if has_checks(body) {
            mask = self.survivors(Some(mask));
        }
        if let Some((index, count)) = &counter {
            let args = [Wide::uniform(self.out.code.get(*index)), count.clone()];
            let is_below = self.op(Op::Cmp(Cond::Lt), Scalar::Bool, &args, Role::Value);
            let is_below = self.vectors(&is_below);
            mask = self.restricted(Some(mask), is_below, true);
        }
        let any = self.any(&mask);
        self.out.code.branch(any, go_on, exit);
        self.out.code.switch_to(go_on);
        let outer = (self.mask.replace(mask), std::mem::replace(&mut self.divergent, true));
        self.block(body);
        (self.mask, self.divergent) = outer;
        if let Some((index, _)) = counter {
            let (at, one) = (self.out.code.get(index), self.out.int(1));
            let next = self.out.binary(Op::Add, at, one);
            self.out.code.set(index, next);
        }
        self.out.code.jump(head);
        self.out.code.switch_to(exit);
    }
}
