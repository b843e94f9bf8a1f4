//! Copies and renames statements, keeping each label and loop index unique in its procedure.

use super::{Assertion, Block, Expr, Proc, Stmt, StmtKind, Var, walk, walk_mut};
use crate::ObjectId;
use rustc_hash::FxHashMap;

impl Proc {
    /// A copy of `block` with fresh loop indices, and fresh labels for those that it defines.
    pub fn duplicate(&mut self, block: &[Stmt]) -> Block {
        let (mut labels, mut indices) = (FxHashMap::default(), FxHashMap::default());
        walk(block, &mut |stmt| match &stmt.kind {
            StmtKind::Label(label) => _ = labels.insert(*label, self.new_label()),
            StmtKind::Loop(inner) => _ = indices.insert(inner.index, self.var_like(inner.index)),
            _ => {}
        });
        let mut copy = block.to_vec();
        walk_mut(&mut copy, &mut |stmt| {
            if let StmtKind::Label(label) | StmtKind::Goto(label) = &mut stmt.kind {
                *label = labels.get(label).copied().unwrap_or(*label);
            }
            stmt.rename_vars(&mut |var| indices.get(&var).copied().unwrap_or(var));
        });
        copy
    }

    /// A new variable with the name and type of `var`.
    pub fn var_like(&mut self, var: Var) -> Var {
        self.new_var(self.var_name(var).to_owned(), var.ty)
    }
}

impl Stmt {
    /// Replaces each variable that this statement itself reads or assigns.
    pub fn rename_vars(&mut self, rename: &mut impl FnMut(Var) -> Var) {
        for expr in self.exprs_mut() {
            expr.walk_mut(&mut |expr| {
                if let Expr::Var(var) = expr {
                    *var = rename(*var);
                }
            });
        }
        self.assigned_mut().iter_mut().for_each(|var| *var = rename(*var));
        if let StmtKind::Loop(super::Loop { lanes: Some(lanes), .. }) = &mut self.kind {
            lanes.partials.vars_mut().for_each(|var| *var = rename(*var));
        }
    }

    /// Replaces each object that this statement itself names.
    pub fn rename_objects(&mut self, rename: &mut impl FnMut(ObjectId) -> ObjectId) {
        self.for_each_ref_mut(&mut |place| place.object = rename(place.object));
        for expr in self.exprs_mut() {
            expr.walk_mut(&mut |expr| {
                if let Expr::Base(object) = expr {
                    *object = rename(*object);
                }
            });
        }
        match &mut self.kind {
            StmtKind::Reserve { object, .. } | StmtKind::Release(object) => *object = rename(*object),
            StmtKind::Call(call) => call.reaches.iter_mut().for_each(|reach| reach.object = rename(reach.object)),
            StmtKind::Loop(lp) => lp.assertions.iter_mut().for_each(|assertion| match assertion {
                Assertion::Private(object) | Assertion::Range { object, .. } => *object = rename(*object),
                Assertion::Apart(a, b) => (*a, *b) = (rename(*a), rename(*b)),
                _ => {}
            }),
            _ => {}
        }
    }
}
