//! Turns a label and the jumps back to it into a `Repeat`, unless a jump from above lands between them.

use super::jumps::{as_goto, as_label, count_jumps};
use super::tree::edit_body;
use farro_analysis::jumps::IrregularLabels;
use farro_ir::high::{Block, Label, Proc, StmtKind, walk, walk_mut};
use rustc_hash::FxHashMap;

pub const REPEATS: crate::Pass<Proc> = super::pass("repeats", |proc, _, _| run(proc));

/// Deeper nests of rebuilt loops are left as jumps.
const DEEPEST: usize = 24;

fn run(proc: &mut Proc) -> bool {
    let labels = proc.label_count;
    if !IrregularLabels::of(&proc.body).is_empty() {
        edit_body(proc, |proc, body| rebuild(body, &count_jumps(body), 0, proc));
    }
    proc.label_count != labels
}

/// The statements of a block that hold jumps to one of its labels.
#[derive(Clone, Copy)]
struct Sources {
    first: usize,
    last: usize,
    jumps: usize,
}

fn rebuild(block: &mut Block, totals: &FxHashMap<Label, usize>, depth: usize, proc: &mut Proc) {
    let mut ranges = if depth < DEEPEST { cycles(block, totals) } else { Vec::new() };
    while let Some((head, last)) = ranges.pop() {
        let (span, label) = (block[head].span.to(block[head + 1].span), as_label(&block[head]));
        let (next, exit) = (proc.new_label(), proc.new_label());
        let mut body: Block = block.drain(head + 1..=last).collect();
        walk_mut(&mut body, &mut |stmt| {
            if as_goto(stmt) == label {
                stmt.kind = StmtKind::Goto(next);
            }
        });
        body.extend([StmtKind::Goto(exit).at(span), StmtKind::Label(next).at(span)]);
        block.splice(head + 1..head + 1, [StmtKind::Repeat(body).at(span), StmtKind::Label(exit).at(span)]);
    }
    for stmt in block {
        let depth = depth + usize::from(matches!(stmt.kind, StmtKind::Repeat(_)));
        stmt.blocks_mut().into_iter().for_each(|inner| rebuild(inner, totals, depth, proc));
    }
}

/// The outermost loops of `block`, in order: where each one's label is, and its last statement.
fn cycles(block: &Block, totals: &FxHashMap<Label, usize>) -> Vec<(usize, usize)> {
    let labels: Vec<(usize, Label)> = (0..).zip(block).filter_map(|(at, stmt)| Some((at, as_label(stmt)?))).collect();
    let mut sources: FxHashMap<Label, Sources> = FxHashMap::default();
    for at in (0..block.len()).take_while(|_| !labels.is_empty()) {
        walk(&block[at..=at], &mut |stmt| {
            if let Some(label) = as_goto(stmt) {
                let known = sources.entry(label).or_insert(Sources { first: at, last: at, jumps: 0 });
                (known.last, known.jumps) = (at, known.jumps + 1);
            }
        });
    }
    let end_of = |number: usize| {
        let (head, label) = labels[number];
        let mut last = sources.get(&label).map(|from| from.last).filter(|&last| last > head)?;
        for (at, inner) in &labels[number + 1..] {
            match sources.get(inner) {
                _ if *at > last => break,
                Some(from) if from.first < head || totals.get(inner).is_some_and(|&all| all > from.jumps) => {
                    return None;
                }
                Some(from) => last = last.max(from.last),
                None => {}
            }
        }
        Some(last)
    };
    let mut found: Vec<(usize, usize)> = Vec::new();
    for (number, &(head, _)) in labels.iter().enumerate() {
        if found.last().is_none_or(|&(_, last)| last < head) {
            found.extend(end_of(number).map(|last| (head, last)));
        }
    }
    found
}
