//! Takes apart a branch that holds several tasks, so that each waits only for the decision and for its own inputs.

use super::units::{Finder, unit_length};
use crate::loops::Writer;
use crate::normalize::tree::when;
use farro_ir::high::{Block, Stmt, StmtKind};

impl Finder<'_> {
    /// The positions of the branches in `block` that are worth taking apart.
    pub fn crowded_branches(&self, block: &[Stmt]) -> Vec<usize> {
        let is_crowded = |&at: &usize| {
            let (stmt, ways) = (&block[at], block[at].blocks());
            matches!(stmt.kind, StmtKind::If { .. })
                && !self.irregular.any_in(std::slice::from_ref(stmt))
                && ways.iter().all(|way| unit_lengths(way).is_some())
                && ways.iter().any(|way| self.heavy_statements(way).len() > 1)
        };
        let heavy = self.heavy_statements(block);
        if heavy.len() > 1 { heavy.into_iter().filter(is_crowded).collect() } else { Vec::new() }
    }
}

fn unit_lengths(mut block: &[Stmt]) -> Option<Vec<usize>> {
    let mut lengths = Vec::new();
    while !block.is_empty() {
        lengths.push(block.split_off(..unit_length(block)?)?.len());
    }
    Some(lengths)
}

/// Appends `branch`, which `crowded_branches` has named, as a test round each of its units.
pub fn take_apart(branch: Stmt, writer: &mut Writer) {
    let StmtKind::If { condition, then, otherwise } = branch.kind else { unreachable!("it is a branch") };
    writer.span = branch.span;
    let holds = writer.fix(condition);
    let fails = writer.fix(!holds.clone());
    for (guard, mut way) in [(holds, then), (fails, otherwise)] {
        for length in unit_lengths(&way).expect("it consists of units") {
            let unit: Block = way.drain(..length).collect();
            let span = unit[0].span;
            writer.block.push(when(guard.clone(), unit, span));
        }
    }
}
