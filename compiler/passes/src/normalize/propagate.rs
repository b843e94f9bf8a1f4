//! Gives each quantity one form wherever it is used.
//!
//! Constants, copies, addresses and short integer expressions replace the variables that hold them. A load, or a
//! longer integer expression, is replaced by a variable that already holds its value. Floating-point operations stay
//! in their own statements. Branches that a constant decides are resolved.

use super::linear::widen;
use super::simplify::{simplify_node, simplify_place};
use super::tree::{edit_body, expr_size, is_cycle, is_leaf, name, never_completes};
use super::writes::{Time, WriteLog};
use farro_analysis::jumps::IrregularLabels;
use farro_ir::Op;
use farro_ir::high::{Block, Callee, Expr, Label, Proc, Stmt, StmtKind, Var};
use rustc_hash::FxHashMap;

pub const PROPAGATE: crate::Pass<Proc> = super::pass("propagate", |proc, _, _| run(proc));

/// The most nodes of a number, and of an address, that are copied to each use.
const LARGEST_NUMBER: usize = 32;
const LARGEST_ADDRESS: usize = 256;

fn run(proc: &mut Proc) -> bool {
    edit_body(proc, |proc, body| {
        let mut propagator = Propagator {
            log: WriteLog::new(&proc.objects),
            irregular: IrregularLabels::of(body),
            proc,
            values: FxHashMap::default(),
            holders: FxHashMap::default(),
            standing: Vec::new(),
            first_jump: FxHashMap::default(),
            changed: false,
        };
        propagator.block(body);
        propagator.changed
    })
}

/// What the statement at `time` made true.
struct Fact {
    value: Expr,
    time: Time,
}

struct Propagator<'a> {
    proc: &'a mut Proc,
    log: WriteLog,
    irregular: IrregularLabels,
    values: FxHashMap<Var, Fact>,
    /// A cheaper form of each expression.
    holders: FxHashMap<Expr, Fact>,
    /// The times of the facts whose statements lie on every path to here, in order.
    standing: Vec<Time>,
    first_jump: FxHashMap<Label, Time>,
    changed: bool,
}

impl Propagator<'_> {
    fn block(&mut self, block: &mut Block) {
        let start = self.log.now();
        for stmt in std::mem::replace(block, Vec::with_capacity(block.len())) {
            self.stmt(stmt, block);
        }
        self.forget_after(start);
    }

    fn forget_after(&mut self, time: Time) {
        self.standing.truncate(self.standing.partition_point(|&made| made <= time));
    }

    fn stmt(&mut self, mut stmt: Stmt, out: &mut Block) {
        stmt.exprs_mut().into_iter().for_each(|expr| self.expr(expr));
        if let StmtKind::Assign(_, value) = &mut stmt.kind
            && is_loaded_subscript(value)
            && let Some(known) = self.holder_of(value)
        {
            (*value, self.changed) = (known.clone(), true);
        }
        self.finish_operands(&mut stmt, out);
        if let Some(taken) = self.decided(&mut stmt) {
            self.changed = true;
            return taken.into_iter().for_each(|stmt| self.stmt(stmt, out));
        }
        match stmt.kind {
            StmtKind::Label(label) if self.irregular.contains(label) => self.standing.clear(),
            StmtKind::Label(label) => self.forget_after(self.first_jump.get(&label).copied().unwrap_or(Time::MAX)),
            StmtKind::Goto(label) => _ = self.first_jump.entry(label).or_insert(self.log.now()),
            _ if is_cycle(&stmt) => {
                let whole = std::slice::from_ref(&stmt);
                self.log.record_all(whole, self.proc);
                if self.irregular.any_in(whole) {
                    self.standing.clear();
                }
            }
            _ => self.learn(&stmt),
        }
        match &mut stmt.kind {
            StmtKind::If { condition, then, otherwise } if is_worth_holding(condition) => {
                self.branches(condition, then, otherwise);
            }
            _ => stmt.blocks_mut().into_iter().for_each(|inner| self.block(inner)),
        }
        out.push(stmt);
    }

    /// A comparison is known in its branches, and after a branch that never completes.
    fn branches(&mut self, comparison: &Expr, then: &mut Block, otherwise: &mut Block) {
        let start = self.log.now();
        for (branch, holds) in [(&mut *then, true), (&mut *otherwise, false)] {
            if !branch.is_empty() {
                self.assume(comparison, holds, start);
                self.block(branch);
                self.forget_after(start);
            }
        }
        if otherwise.is_empty() && never_completes(then) {
            self.assume(comparison, false, start);
        }
    }

    fn assume(&mut self, comparison: &Expr, holds: bool, tested: Time) {
        if matches!(comparison, Expr::Op(Op::Cmp(_), ..)) && !self.log.changed_since(comparison, tested + 1, self.proc)
        {
            let time = self.log.record_all(&[], self.proc);
            self.holders.insert(comparison.clone(), Fact { value: holds.into(), time });
            self.holders.insert(!comparison.clone(), Fact { value: (!holds).into(), time });
            self.standing.push(time);
        }
    }

    /// Simplifies the parts of a statement that are not whole expressions.
    fn finish_operands(&mut self, stmt: &mut Stmt, out: &mut Block) {
        let objects = &self.proc.objects;
        match &mut stmt.kind {
            StmtKind::Store(to, _) | StmtKind::Fill { to, .. } => self.changed |= simplify_place(to, objects),
            StmtKind::Copy { to, from, .. } => {
                self.changed |= simplify_place(to, objects) | simplify_place(from, objects)
            }
            StmtKind::Loop(inner) => {
                self.changed |= widen(&mut inner.count);
                // A negative count means the same as zero.
                while let Expr::Op(Op::Max, _, args) = &mut inner.count
                    && let Some(at) = args.iter().position(|arg| arg.as_int() == Some(0))
                {
                    inner.count = args.swap_remove(1 - at);
                }
            }
            StmtKind::Call(call) => {
                if let Callee::Indirect(Expr::Function(symbol)) = &call.callee {
                    call.callee = Callee::Direct(symbol.clone());
                }
            }
            // With its loads in variables of their own, the value can go to its uses.
            StmtKind::Assign(var, value)
                if !matches!(value, Expr::Load(..))
                    && !value.any(|it| *it == Expr::Var(*var))
                    && !is_cheap(value, &|_| false)
                    && is_cheap(value, &|load| is_component(load, value)) =>
            {
                self.name_loads(value, stmt.span, out);
            }
            _ => {}
        }
    }

    fn name_loads(&mut self, expr: &mut Expr, span: farro_source::Span, out: &mut Block) {
        if !matches!(expr, Expr::Load(..)) {
            return expr.for_each_operand_mut(|operand| self.name_loads(operand, span, out));
        }
        self.expr(expr);
        if matches!(expr, Expr::Load(..)) {
            name(expr, self.proc, span, out);
            out.last().into_iter().for_each(|assignment| self.learn(assignment));
            self.changed = true;
        }
    }

    /// The statements that are left of `stmt`, if a constant chooses among its blocks.
    fn decided(&self, stmt: &mut Stmt) -> Option<Block> {
        let taken = match &stmt.kind {
            StmtKind::Assign(var, Expr::Var(source)) if var == source => None,
            StmtKind::If { condition, .. } => Some(usize::from(!condition.as_bool()?)),
            StmtKind::Switch { value, cases, .. } => {
                let value = value.as_int()?;
                let chosen =
                    cases.iter().position(|case| case.ranges.iter().any(|&(low, high)| low <= value && value <= high));
                Some(chosen.unwrap_or(cases.len()))
            }
            StmtKind::Loop(inner) if inner.count.as_int()? <= 0 => None,
            StmtKind::Copy { bytes, .. } | StmtKind::Fill { bytes, .. } if bytes.as_int()? == 0 => None,
            _ => return None,
        };
        let entered = self.irregular.any_in(std::slice::from_ref(stmt));
        (!entered).then(|| taken.map_or_else(Vec::new, |at| std::mem::take(stmt.blocks_mut()[at])))
    }

    fn learn(&mut self, stmt: &Stmt) {
        let time = self.log.record(stmt, self.proc);
        // Explanations name the variables that are left.
        if let StmtKind::Assign(var, Expr::Var(source)) = stmt.kind
            && self.proc.var_name(source).is_empty()
        {
            self.proc.var_names[source.index as usize] = self.proc.var_name(var).to_owned();
        }
        match &stmt.kind {
            StmtKind::Assign(var, value) if is_portable(value) => {
                self.values.insert(*var, Fact { value: value.clone(), time });
            }
            StmtKind::Assign(var, value) if is_worth_holding(value) || is_loaded_subscript(value) => {
                self.holders.insert(value.clone(), Fact { value: (*var).into(), time });
            }
            StmtKind::Store(place, value) if is_portable(value) => {
                self.holders.insert(place.clone().load(value.ty()), Fact { value: value.clone(), time });
            }
            _ => return,
        }
        self.standing.push(time);
    }

    fn expr(&mut self, expr: &mut Expr) {
        expr.for_each_operand_mut(|operand| self.expr(operand));
        self.changed |= simplify_node(expr, &self.proc.objects);
        if let Some(known) = self.lookup(expr) {
            *expr = known.clone();
            self.changed = true;
        }
    }

    fn lookup(&self, expr: &Expr) -> Option<&Expr> {
        let Expr::Var(var) = expr else { return is_worth_holding(expr).then(|| self.holder_of(expr))? };
        let fact = self.values.get(var).filter(|fact| self.stands(fact))?;
        // The statement that made a fact also wrote its left side, which does not spoil it.
        let spoiled =
            self.log.assigned_since(*var, fact.time + 1) || self.log.changed_since(&fact.value, fact.time, self.proc);
        (!spoiled).then_some(&fact.value)
    }

    fn holder_of(&self, expr: &Expr) -> Option<&Expr> {
        let changed = |expr: &Expr, time| self.log.changed_since(expr, time, self.proc);
        let fact = self.holders.get(expr).filter(|fact| self.stands(fact))?;
        let mut spoiled = changed(expr, fact.time + 1) || changed(&fact.value, fact.time + 1);
        expr.for_each_operand(|operand| spoiled |= changed(operand, fact.time));
        (!spoiled).then_some(&fact.value)
    }

    fn stands(&self, fact: &Fact) -> bool {
        self.standing.binary_search(&fact.time).is_ok()
    }
}

fn is_cheap_op(op: Op, args: &[Expr]) -> bool {
    use Op::*;
    match op {
        Add | Sub | Mul | Neg | Min | Max | Narrow | ZeroExtend | Convert => !args[0].ty().is_float(),
        And | Or | Not => args[0].ty() == farro_ir::Scalar::Bool,
        Cmp(_) => true,
        _ => false,
    }
}

/// Whether `expr` is integer or logical arithmetic on variables and on the loads that `allow` accepts.
fn is_cheap(expr: &Expr, allow: &impl Fn(&Expr) -> bool) -> bool {
    match expr {
        Expr::Op(op, ty, args) => {
            !ty.is_float() && is_cheap_op(*op, args) && args.iter().all(|arg| is_cheap(arg, allow))
        }
        Expr::Address(place) => place.operands().all(|operand| is_cheap(operand, allow)),
        Expr::Load(..) => allow(expr),
        _ => true,
    }
}

/// Whether `load` is a part of `whole` that deserves a name: anything in an address, or else an integer scalar.
fn is_component(load: &Expr, whole: &Expr) -> bool {
    let is_scalar = matches!(load, Expr::Load(_, place) if place.dims.iter().all(|dim| dim.index.as_int().is_some()));
    matches!(whole, Expr::Address(_)) || is_scalar && load.ty().is_int()
}

fn is_portable(value: &Expr) -> bool {
    let limit = if matches!(value, Expr::Address(_)) { LARGEST_ADDRESS } else { LARGEST_NUMBER };
    is_leaf(value) || is_cheap(value, &|_| false) && expr_size(value) <= limit
}

/// As both sides of `f(:, node(e)) = f(:, node(e)) + x` compute. With one variable for the two, that is plainly an update.
fn is_loaded_subscript(value: &Expr) -> bool {
    matches!(value, Expr::Op(_, farro_ir::Scalar::I64, _)) && is_cheap(value, &|_| true) && !is_cheap(value, &|_| false)
}

fn is_worth_holding(expr: &Expr) -> bool {
    match expr {
        Expr::Load(..) => true,
        Expr::Op(Op::Cmp(_), _, sides) => sides[0].ty().is_int() && sides.iter().all(is_leaf),
        _ => super::hoist::is_costly_integer(expr),
    }
}
