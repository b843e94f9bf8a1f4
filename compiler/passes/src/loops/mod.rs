//! Transformations of loop nests in high IR.

pub mod arithmetic;
pub mod privatize;

use farro_ir::high::{Block, Expr, Loop, LoopKind, Proc, Stmt, StmtKind, Var, walk_mut};
use farro_source::Span;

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
        let index = self.proc.temp(farro_ir::Scalar::I64);
        let body = self.nested(|writer| body(writer, index.into()));
        self.push(StmtKind::Loop(Loop::new(LoopKind::Generated, index, count, body)));
    }
}

/// Rewrites every node of every expression in `block`, operands first.
pub fn rewrite_exprs(block: &mut [Stmt], rewrite: &mut impl FnMut(&mut Expr)) {
    walk_mut(block, &mut |stmt| stmt.exprs_mut().into_iter().for_each(|expr| expr.walk_mut(rewrite)));
}

/// Replaces each read of `var` in `block`.
pub fn substitute(block: &mut [Stmt], var: Var, value: &Expr) {
    rewrite_exprs(block, &mut |expr| {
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
