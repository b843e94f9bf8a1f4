//! Finds the jumps that are not structured, which loop passes must keep away from.

use farro_ir::high::{Label, Stmt, StmtKind, walk};
use rustc_hash::FxHashSet;

/// The labels that a backward jump, or one into a block, goes to.
#[derive(Debug, Default)]
pub struct IrregularLabels(FxHashSet<Label>);

impl IrregularLabels {
    pub fn of(body: &[Stmt]) -> IrregularLabels {
        let mut irregular = IrregularLabels::default();
        irregular.search(body, &mut FxHashSet::default());
        irregular
    }

    fn search(&mut self, block: &[Stmt], ahead: &mut FxHashSet<Label>) {
        ahead.extend(block.iter().filter_map(|stmt| match stmt.kind {
            StmtKind::Label(label) => Some(label),
            _ => None,
        }));
        for stmt in block {
            match stmt.kind {
                StmtKind::Label(label) => _ = ahead.remove(&label),
                StmtKind::Goto(label) if !ahead.contains(&label) => _ = self.0.insert(label),
                _ => stmt.blocks().into_iter().for_each(|inner| self.search(inner, ahead)),
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, label: Label) -> bool {
        self.0.contains(&label)
    }

    /// Whether `block` defines one of them.
    pub fn any_in(&self, block: &[Stmt]) -> bool {
        let mut found = false;
        if !self.0.is_empty() {
            walk(block, &mut |stmt| found |= matches!(stmt.kind, StmtKind::Label(label) if self.0.contains(&label)));
        }
        found
    }
}
