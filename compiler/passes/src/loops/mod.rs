//! Transformations of loop nests in high IR.

pub mod accumulate;
pub mod arithmetic;
pub mod brief;
pub mod colours;
pub mod components;
pub mod crossing;
pub mod edges;
pub mod fuse;
pub mod interchange;
pub mod jam;
pub mod long_rows;
pub mod lookahead;
pub mod overlap_tests;
pub mod panels;
pub mod planes;
pub mod precompute;
pub mod privatize;
pub mod products;
pub mod reroll;
pub mod reverse;
pub mod segments;
pub mod selects;
pub mod signs;
pub mod strips;
pub mod temporaries;
pub mod tiles;
pub mod unit_step;
pub mod unswitch;

mod caches;
pub(crate) mod distribute;
mod points;
mod triangles;

use crate::normalize::tree::{any_stmt, assigned_vars, edit_body, is_cycle, rewrite_upwards, walk_exprs_mut};
use farro_analysis::jumps::IrregularLabels;
use farro_analysis::poly::Poly;
use farro_ir::high::{Block, Expr, Loop, LoopKind, Proc, Stmt, StmtKind, Var, walk, walk_mut};
use farro_source::Span;
use rustc_hash::{FxHashMap, FxHashSet};

/// Appends generated statements to a block.
pub struct Writer<'a> {
    pub proc: &'a mut Proc,
    pub span: Span,
    pub block: Block,
}

impl Writer<'_> {
    pub fn new(proc: &mut Proc, span: Span) -> Writer<'_> {
        Writer { proc, span, block: Block::new() }
    }

    pub fn push(&mut self, kind: StmtKind) {
        self.block.push(kind.at(self.span));
    }

    pub fn assign(&mut self, var: Var, value: Expr) {
        self.push(StmtKind::Assign(var, value));
    }

    /// Evaluates `value` here, into a variable that nothing else assigns.
    pub fn fix(&mut self, value: Expr) -> Expr {
        if value.as_const().is_some() { value } else { self.variable(value).into() }
    }

    pub fn variable(&mut self, value: Expr) -> Var {
        let var = self.proc.temp(value.ty());
        self.assign(var, value);
        var
    }

    /// What `write` appends, as a block of its own.
    pub fn nested(&mut self, write: impl FnOnce(&mut Self)) -> Block {
        let outer = std::mem::take(&mut self.block);
        write(self);
        std::mem::replace(&mut self.block, outer)
    }

    pub fn branch(&mut self, condition: Expr, then: Block, otherwise: Block) {
        match condition.as_bool() {
            Some(holds) => self.block.extend(if holds { then } else { otherwise }),
            None => self.push(StmtKind::If { condition, then, otherwise }),
        }
    }

    pub fn when(&mut self, condition: Expr, then: impl FnOnce(&mut Self)) {
        let then = self.nested(then);
        self.branch(condition, then, Block::new());
    }

    /// A generated loop, whose `body` is given the index.
    pub fn repeat(&mut self, count: Expr, body: impl FnOnce(&mut Self, Expr)) {
        self.repeat_as(LoopKind::Generated, count, body);
    }

    pub fn repeat_as(&mut self, kind: LoopKind, count: Expr, body: impl FnOnce(&mut Self, Expr)) {
        let index = self.proc.temp(farro_ir::Scalar::I64);
        let body = self.nested(|writer| body(writer, index.into()));
        self.push(StmtKind::Loop(Loop::new(kind, index, count, body)));
    }
}

/// Lets `rewrite` replace each loop that is free of irregular jumps and of assertions, inner loops first. It is given the block so far, and
/// appends what the loop becomes.
pub(crate) fn rewrite_loops(proc: &mut Proc, mut rewrite: impl FnMut(Loop, &mut Writer)) {
    let irregular = IrregularLabels::of(&proc.body);
    rewrite_all_loops(proc, |lp, writer| match irregular.any_in(&lp.body) || has_assertions(&lp) {
        true => writer.push(StmtKind::Loop(lp)),
        false => rewrite(lp, writer),
    });
}

pub(crate) fn rewrite_all_loops(proc: &mut Proc, mut rewrite: impl FnMut(Loop, &mut Writer)) {
    edit_body(proc, |proc, body| {
        rewrite_upwards(body, &mut |stmt, out| match stmt.kind {
            StmtKind::Loop(lp) => {
                let mut writer = Writer { proc, span: stmt.span, block: std::mem::take(out) };
                rewrite(lp, &mut writer);
                *out = writer.block;
            }
            _ => out.push(stmt),
        });
    });
}

pub fn as_loop(stmt: &Stmt) -> Option<&Loop> {
    match &stmt.kind {
        StmtKind::Loop(lp) => Some(lp),
        _ => None,
    }
}

pub fn has_inner_loop(lp: &Loop) -> bool {
    any_stmt(&lp.body, &is_cycle)
}

pub fn reads(expr: &Expr, var: Var) -> bool {
    expr.any(|node| *node == Expr::Var(var))
}

pub(crate) fn divide_up(dividend: Expr, divisor: Expr) -> Expr {
    (dividend + (divisor.clone() - 1)) / divisor
}

/// Replaces each read of `var` in `block`.
pub fn substitute(block: &mut [Stmt], var: Var, value: &Expr) {
    walk_exprs_mut(block, &mut |expr| {
        if *expr == Expr::Var(var) {
            *expr = value.clone();
        }
    });
}

/// Makes `lp` run only `count` of its iterations, from `first` on.
pub fn restrict(lp: &mut Loop, first: &Expr, count: Expr) {
    substitute(&mut lp.body, lp.index, &(first.clone() + lp.index));
    lp.count = count;
}

/// The user's assertions speak of the nest as it was written.
pub(crate) fn has_assertions(lp: &Loop) -> bool {
    !lp.assertions.is_empty() || any_stmt(&lp.body, &|stmt| as_loop(stmt).is_some_and(|it| !it.assertions.is_empty()))
}

/// Collects like terms in each subscript and count, so that an index which cancels out is no longer read.
pub(crate) fn tidy_subscripts(block: &mut [Stmt]) {
    let tidy = |expr: &mut Expr| *expr = Poly::of(expr).to_expr();
    walk_mut(block, &mut |stmt| {
        stmt.for_each_ref_mut(&mut |place| place.dims.iter_mut().for_each(|dim| tidy(&mut dim.index)));
        if let StmtKind::Loop(lp) = &mut stmt.kind {
            tidy(&mut lp.count);
        }
    });
}

/// Gives `block` new variables in place of all that it assigns. Returns the new one for each old one.
pub(crate) fn rename_assigned(block: &mut [Stmt], proc: &mut Proc) -> FxHashMap<Var, Var> {
    let mut assigned: Vec<Var> = assigned_vars(block).into_iter().collect();
    assigned.sort_unstable();
    let renamed: FxHashMap<Var, Var> = assigned.into_iter().map(|var| (var, proc.var_like(var))).collect();
    walk_mut(block, &mut |stmt| stmt.rename_vars(&mut |var| renamed.get(&var).copied().unwrap_or(var)));
    renamed
}

/// The indices of the loops that run on lanes, and of the loops inside those.
pub(crate) fn loops_on_lanes(block: &[Stmt]) -> FxHashSet<Var> {
    let mut indices = FxHashSet::default();
    walk(block, &mut |stmt| {
        if as_loop(stmt).is_some_and(|lp| lp.lanes.is_some()) {
            walk(std::slice::from_ref(stmt), &mut |inner| indices.extend(as_loop(inner).map(|lp| lp.index)));
        }
    });
    indices
}
