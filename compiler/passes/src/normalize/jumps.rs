//! Where the jumps of a block lead.

use super::tree::defined_labels;
use farro_ir::high::{Label, Stmt, StmtKind, walk};
use rustc_hash::FxHashMap;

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
