//! Which labels are reached by jumps that are not structured, and where jumps lead.

use super::tree::{any_stmt, defined_labels};
use farro_ir::high::{Label, Stmt, StmtKind, walk};
use rustc_hash::{FxHashMap, FxHashSet};

/// The labels that some jump reaches from below or from outside their block.
#[derive(Default)]
pub struct WildLabels(FxHashSet<Label>);

impl WildLabels {
    pub fn of(body: &[Stmt]) -> WildLabels {
        let mut wild = WildLabels::default();
        wild.scan(body, &mut FxHashSet::default());
        wild
    }

    fn scan(&mut self, block: &[Stmt], ahead: &mut FxHashSet<Label>) {
        ahead.extend(block.iter().filter_map(as_label));
        for stmt in block {
            match stmt.kind {
                StmtKind::Label(label) => _ = ahead.remove(&label),
                StmtKind::Goto(label) if !ahead.contains(&label) => _ = self.0.insert(label),
                _ => stmt.blocks().into_iter().for_each(|inner| self.scan(inner, ahead)),
            }
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn contains(&self, label: Label) -> bool {
        self.0.contains(&label)
    }

    pub fn any_in(&self, block: &[Stmt]) -> bool {
        !self.is_empty() && any_stmt(block, &|stmt| as_label(stmt).is_some_and(|label| self.contains(label)))
    }
}

pub fn as_label(stmt: &Stmt) -> Option<Label> {
    if let StmtKind::Label(label) = stmt.kind { Some(label) } else { None }
}

pub fn as_goto(stmt: &Stmt) -> Option<Label> {
    if let StmtKind::Goto(label) = stmt.kind { Some(label) } else { None }
}

/// How many jumps in `block` lead to each label.
pub fn count_jumps(block: &[Stmt]) -> FxHashMap<Label, usize> {
    let mut counts = FxHashMap::default();
    walk(block, &mut |stmt| as_goto(stmt).into_iter().for_each(|label| *counts.entry(label).or_default() += 1));
    counts
}

/// Whether a jump in `block` leads out of it.
pub fn jumps_out(block: &[Stmt]) -> bool {
    let jumps = count_jumps(block);
    !jumps.is_empty() && {
        let inside = defined_labels(block);
        jumps.keys().any(|label| !inside.contains(label))
    }
}

/// Whether a jump before `block[at]` lands after it, in the same block.
pub fn is_skipped(block: &[Stmt], at: usize) -> bool {
    let mut later = block[at..].iter().filter_map(as_label).peekable();
    later.peek().is_some() && {
        let jumps = count_jumps(&block[..at]);
        later.any(|label| jumps.contains_key(&label))
    }
}
