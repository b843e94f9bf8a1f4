//! Turns forward jumps into `If`s where that needs no copying, and drops unused labels and unreachable code.
//!
//! An `If` with a branch that never completes ends up with that branch alone: `if (done) goto exit`.

use super::jumps::{as_goto, as_label, count_jumps};
use super::tree::{any_stmt, never_completes};
use farro_ir::high::{Block, Label, Proc, Stmt, StmtKind, walk};
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::VecDeque;

pub const BRANCHES: crate::Pass<Proc> = super::pass("branches", |proc, _, _| run(proc));

/// Limits on the nesting that this pass builds, and on the statements that it looks over for one jump.
const DEEPEST: usize = 40;
const FARTHEST: usize = 1000;

fn run(proc: &mut Proc) -> bool {
    let mut tidier = Tidier { jumps: count_jumps(&proc.body), changed: false };
    tidier.block(&mut proc.body, &[], 0);
    tidier.changed
}

struct Tidier {
    jumps: FxHashMap<Label, usize>,
    changed: bool,
}

impl Tidier {
    /// `follow` holds the labels that control reaches when it runs off the end of `block`.
    fn block(&mut self, block: &mut Block, follow: &[Label], depth: usize) {
        let own: FxHashSet<Label> = block.iter().filter_map(as_label).collect();
        let mut rest = VecDeque::from(std::mem::replace(block, Vec::with_capacity(block.len())));
        while let Some(mut stmt) = rest.pop_front() {
            let whole = std::slice::from_ref(&stmt);
            let is_needed = match stmt.kind {
                StmtKind::Label(label) => self.is_used(label),
                _ if never_completes(block) => any_stmt(whole, &|it| as_label(it).is_some_and(|it| self.is_used(it))),
                StmtKind::Goto(label) => !next_labels(&rest, follow).contains(&label),
                _ => true,
            };
            if !is_needed {
                self.discard(whole);
                continue;
            }
            let waiting = rest.len();
            if let StmtKind::If { then, otherwise, .. } = &mut stmt.kind
                && depth < DEEPEST
            {
                let is_near = |label: &Label| own.contains(label) || follow.contains(label);
                let target = |branch: &Block| branch.last().and_then(as_goto).filter(is_near);
                match (target(then), target(otherwise)) {
                    (Some(label), _) if !never_completes(otherwise) => self.absorb(label, otherwise, &mut rest, follow),
                    (_, Some(label)) if !never_completes(then) => self.absorb(label, then, &mut rest, follow),
                    _ => {}
                }
            }
            let is_branch = matches!(stmt.kind, StmtKind::If { .. } | StmtKind::Switch { .. });
            let next = if is_branch { next_labels(&rest, follow) } else { Vec::new() };
            stmt.blocks_mut().into_iter().for_each(|inner| self.block(inner, &next, depth + 1));
            let moved_out = self.settle(&mut stmt);
            // What was absorbed may end in a jump of its own, over what becomes the other branch.
            if rest.len() < waiting && stmt.blocks()[0].last().and_then(as_goto).is_some() {
                [stmt].into_iter().chain(moved_out).rev().for_each(|stmt| rest.push_front(stmt));
            } else {
                block.push(stmt);
                block.extend(moved_out);
            }
        }
    }

    fn is_used(&self, label: Label) -> bool {
        self.jumps.get(&label).is_some_and(|&count| count > 0)
    }

    fn discard(&mut self, block: &[Stmt]) {
        walk(block, &mut |stmt| {
            if let Some(count) = as_goto(stmt).and_then(|label| self.jumps.get_mut(&label)) {
                *count -= 1;
            }
        });
        self.changed = true;
    }

    /// Moves what the jump to `label` skips from `rest` to the end of the `other` branch, if nothing else enters it.
    fn absorb(&mut self, label: Label, other: &mut Block, rest: &mut VecDeque<Stmt>, follow: &[Label]) {
        let rest_slice = rest.make_contiguous();
        let found = rest_slice.iter().take(FARTHEST).position(|stmt| as_label(stmt) == Some(label));
        let Some(end) = found.or(follow.contains(&label).then_some(rest_slice.len())) else { return };
        let end = rest_slice[..end].iter().rposition(|stmt| as_label(stmt).is_none()).map_or(0, |last| last + 1);
        let mut labels = rest_slice[..end].iter().filter_map(as_label).filter(|&it| self.is_used(it)).peekable();
        if labels.peek().is_some() {
            let counts = [count_jumps(&rest_slice[..end]), count_jumps(other)];
            if labels.any(|it| counts.iter().filter_map(|counts| counts.get(&it)).sum::<usize>() < self.jumps[&it]) {
                return;
            }
        }
        self.changed |= end > 0;
        other.extend(rest.drain(..end));
    }

    /// Puts the only branch, or the one that never completes, first. Returns the other if it can simply follow.
    fn settle(&mut self, stmt: &mut Stmt) -> Block {
        let StmtKind::If { condition, then, otherwise } = &mut stmt.kind else { return Vec::new() };
        if !otherwise.is_empty() && (then.is_empty() || never_completes(otherwise) && !never_completes(then)) {
            *condition = !condition.take();
            std::mem::swap(then, otherwise);
            self.changed = true;
        }
        let moved_out = if never_completes(then) { std::mem::take(otherwise) } else { Vec::new() };
        self.changed |= !moved_out.is_empty();
        moved_out
    }
}

/// The labels that control reaches before it runs anything in `rest`.
fn next_labels(rest: &VecDeque<Stmt>, follow: &[Label]) -> Vec<Label> {
    let mut labels: Vec<Label> = rest.iter().map_while(as_label).collect();
    if labels.len() == rest.len() {
        labels.extend(follow);
    }
    labels
}
