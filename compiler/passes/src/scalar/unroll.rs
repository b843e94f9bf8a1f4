//! Replaces a small innermost loop with a constant trip count by that many copies of its body.

use super::duplicate::Duplicator;
use super::editor::Editor;
use super::induction::Cycle;
use super::{CFG_AND_LOOPS, LowFacts};
use crate::{Context, Pass};
use farro_ir::Op;
use farro_ir::low::{BlockId, Edge, Function, Inst, InstKind, Terminator};
use itertools::Itertools;
use rustc_hash::FxHashMap;

pub const PASS: Pass<Function> =
    Pass { name: "unroll", needs: CFG_AND_LOOPS, invalidates: CFG_AND_LOOPS, after: &[], run };

const MOST_TRIPS: usize = 16;
/// In units of `weight`, for all the copies after the first.
const MOST_GROWTH: usize = 200;

fn run(function: &mut Function, facts: &LowFacts, _: &mut Context) -> bool {
    let editor = Editor::new(function, None);
    let chosen =
        Cycle::all(facts.loops()).filter_map(|cycle| Some((trip_count(&editor, &cycle)?, cycle))).collect_vec();
    if chosen.is_empty() {
        return false;
    }
    let mut duplicator = Duplicator::default();
    for (trips, cycle) in &chosen {
        let mut iterations: Vec<FxHashMap<BlockId, BlockId>> = vec![cycle.blocks.iter().map(|&it| (it, it)).collect()];
        for _ in 1..*trips {
            iterations.push(cycle.blocks.iter().map(|&block| (block, duplicator.copy(function, block))).collect());
        }
        for (trip, copies) in iterations.iter().enumerate() {
            let following = iterations.get(trip + 1).map(|copies| copies[&cycle.header]);
            let latch = &mut function.blocks[copies[&cycle.latch]].terminator;
            let taken =
                latch.edges().into_iter().find(|edge| (edge.to == cycle.header) == following.is_some()).cloned();
            let taken = taken.map(|edge| Edge { to: following.unwrap_or(edge.to), ..edge });
            *latch = taken.map_or(Terminator::Unreachable, Terminator::Jump);
            for block in cycle.blocks.iter().filter(|&&block| block != cycle.latch) {
                for edge in function.blocks[copies[block]].terminator.edges_mut() {
                    edge.to = copies.get(&edge.to).copied().unwrap_or(edge.to);
                }
            }
        }
    }
    duplicator.finish(function);
    true
}

/// Roughly what an instruction adds to a copy, once the counter is a constant.
fn weight(editor: &Editor, inst: &Inst) -> usize {
    match inst.kind {
        InstKind::Const(_) | InstKind::Base(_) | InstKind::Op(Op::Narrow) => 0,
        InstKind::Op(Op::Add | Op::Shl) if editor.ty(inst.results[0]) == farro_ir::Scalar::PTR.into() => 0,
        InstKind::Call { .. } | InstKind::Op(Op::Math(_) | Op::OwnMath(_)) => 40,
        _ => 1,
    }
}

/// Found by running the loop's test, if the loop is worth unrolling.
fn trip_count(editor: &Editor, cycle: &Cycle) -> Option<usize> {
    let blocks = &editor.function.blocks;
    let Terminator::Branch { condition, then, otherwise } = &blocks[cycle.latch].terminator else { return None };
    if !cycle.is_innermost || (cycle.contains(then.to) && cycle.contains(otherwise.to)) {
        return None;
    }
    let inductions = cycle.inductions(editor);
    let mut known = inductions.iter().filter_map(|it| Some((it.param, editor.as_const(it.start)?))).collect_vec();
    let insts = cycle.blocks.iter().flat_map(|&block| &blocks[block].insts);
    let size = insts.map(|inst| weight(editor, inst)).sum::<usize>() + 4 * (cycle.blocks.len() - 1);
    for trips in (1..=MOST_TRIPS).take_while(|trips| (trips - 1) * size <= MOST_GROWTH) {
        if editor.evaluate(*condition, &known, 4)?.as_bool()? != (then.to == cycle.header) {
            return Some(trips);
        }
        known = inductions.iter().filter_map(|it| Some((it.param, editor.evaluate(it.next, &known, 1)?))).collect();
    }
    None
}
