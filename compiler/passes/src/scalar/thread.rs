//! Gives an edge its own copy of a small join that ends in a branch, where the edge's arguments settle that branch.
//!
//! This is what turns a logical flag, such as an inlined function's result, back into plain control flow.

use super::duplicate::{Duplicator, redirect};
use super::editor::{Def, Editor};
use super::{CFG_AND_LOOPS, LowFacts};
use crate::{Context, Pass};
use farro_ir::low::{Block, BlockId, Edge, Function, InstKind, Terminator, Value};
use farro_ir::{Const, Op, Scalar};
use itertools::Itertools;

pub const PASS: Pass<Function> =
    Pass { name: "thread", needs: CFG_AND_LOOPS, invalidates: CFG_AND_LOOPS, after: &[], run };

const MOST_INSTS: usize = 8;
const MOST_PREDECESSORS: usize = 16;
const DEPTH: u32 = 4;

fn run(function: &mut Function, facts: &LowFacts, _: &mut Context) -> bool {
    let (cfg, editor) = (facts.cfg(), Editor::new(function, None));
    let mut chosen: Vec<(BlockId, BlockId)> = Vec::new();
    // Later joins go first, so that the copy of a block inherits the edges already redirected.
    for &join in cfg.order.iter().rev() {
        let (block, predecessors) = (&editor.function.blocks[join], cfg.predecessors(join));
        let size = block.insts.iter().filter(|inst| !matches!(inst.kind, InstKind::Const(_))).count();
        // Copying a loop's header would give the loop a second entry.
        let is_forward = || predecessors.iter().all(|&from| cfg.rank(from) < cfg.rank(join));
        if size > MOST_INSTS || !(2..=MOST_PREDECESSORS).contains(&predecessors.len()) || !is_forward() {
            continue;
        }
        let is_latch = facts.loops().innermost(join).is_some_and(|id| facts.loops()[id].latches.contains(&join));
        for &from in predecessors {
            let terminator = &editor.function.blocks[from].terminator;
            if let Ok(edge) = terminator.edges().into_iter().filter(|edge| edge.to == join).exactly_one()
                && settles(&editor, terminator, edge, block, is_latch)
            {
                chosen.push((from, join));
            }
        }
    }
    if chosen.is_empty() {
        return false;
    }
    let mut duplicator = Duplicator::default();
    for (from, join) in chosen {
        let copy = duplicator.copy(function, join);
        redirect(function, from, join, copy);
    }
    duplicator.finish(function);
    true
}

/// Whether, coming along `edge` of `from`, the branch that ends `join` is known or tests only an existing condition.
fn settles(editor: &Editor, from: &Terminator, edge: &Edge, join: &Block, is_latch: bool) -> bool {
    let (Terminator::Branch { condition: tested, .. } | Terminator::Table { index: tested, .. }) = join.terminator
    else {
        return false;
    };
    let mut known: Vec<(Value, Const)> = Vec::new();
    if let Terminator::Branch { condition, then, .. } = from {
        known.push((*condition, Const::bool(then.to == edge.to)));
    }
    for (&param, &arg) in join.params.iter().zip(&edge.args) {
        let is_flag = match editor.def(arg) {
            Def::Unary(Op::ZeroExtend, flag) => editor.ty(flag).scalar == Scalar::Bool,
            _ => editor.ty(arg).scalar == Scalar::Bool,
        };
        // Any outcome will do for a flag: the question is only whether the branch depends on more than it.
        let stand_in = (is_flag && !is_latch).then(|| Const::int(editor.ty(arg).scalar, 1));
        known.extend(editor.as_const(arg).or(stand_in).map(|constant| (param, constant)));
    }
    !known.is_empty() && editor.evaluate(tested, &known, DEPTH).is_some()
}
