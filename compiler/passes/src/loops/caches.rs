//! The sizes of the caches of the machine that runs the program, for choosing tiles. No result may depend on them.

use super::reads;
use crate::normalize::tree::any_stmt;
use farro_abi::stages::cache_bytes;
use farro_analysis::jumps::IrregularLabels;
use farro_ir::Scalar;
use farro_ir::high::{Block, Call, Expr, Proc, Stmt, StmtKind, Var};
use itertools::Itertools;
use std::collections::BTreeMap;

/// The variable for each level that a pass has asked about.
#[derive(Default)]
pub(crate) struct Caches(BTreeMap<i64, Var>);

impl Caches {
    pub(crate) fn bytes(&mut self, level: i64, proc: &mut Proc) -> Expr {
        (*self.0.entry(level).or_insert_with(|| proc.new_var("cache", Scalar::I64))).into()
    }

    /// Sets the variables where the calls stand in no loop's way. Returns whether there are any.
    pub(crate) fn ask_on_entry(self, proc: &mut Proc) -> bool {
        let has_jumps_in = !self.0.is_empty() && !IrregularLabels::of(&proc.body).is_empty();
        for (&level, &var) in self.0.iter().rev() {
            let ask = StmtKind::Call(Call::runtime(cache_bytes::ENTRY, vec![level.into()], Some(var)));
            let block = if has_jumps_in { &mut proc.body } else { arm_that_needs(var, &mut proc.body) };
            block.insert(0, ask.at(proc.span));
        }
        !self.0.is_empty()
    }
}

/// The innermost block outside all loops that holds every read of `var`.
fn arm_that_needs(var: Var, block: &mut Block) -> &mut Block {
    let reads_itself = |stmt: &Stmt| stmt.exprs().iter().any(|expr| reads(expr, var));
    let needs = |block: &[Stmt]| any_stmt(block, &reads_itself);
    let only = block.iter().positions(|stmt| needs(std::slice::from_ref(stmt))).exactly_one().ok();
    let branch = only.filter(|&at| matches!(block[at].kind, StmtKind::If { .. }) && !reads_itself(&block[at]));
    match branch
        .and_then(|at| Some((at, block[at].blocks().into_iter().positions(|arm| needs(arm)).exactly_one().ok()?)))
    {
        Some((at, arm)) => arm_that_needs(var, block[at].blocks_mut().swap_remove(arm)),
        None => block,
    }
}
