//! Gives every loop a preheader and a single latch of its own, which is where the loop passes put their code.

use super::{CFG_AND_LOOPS, LowFacts};
use crate::{Context, Pass};
use farro_ir::low::{Block, BlockId, Edge, Function, Terminator};
use itertools::Itertools;

pub const PASS: Pass<Function> =
    Pass { name: "loop_form", needs: CFG_AND_LOOPS, invalidates: CFG_AND_LOOPS, after: &[], run };

fn run(function: &mut Function, facts: &LowFacts, _: &mut Context) -> bool {
    let block_count = function.layout.len();
    for (id, found) in facts.loops().iter() {
        if found.preheader.is_none() {
            let predecessors = facts.cfg().predecessors(found.header).iter().copied();
            let entries: Vec<_> = predecessors.filter(|&from| !facts.cfg().dominates(found.header, from)).collect();
            funnel(function, &entries, found.header);
        }
        if found.latch().is_none_or(|latch| facts.loops().innermost(latch) != Some(id)) {
            funnel(function, &found.latches, found.header);
        }
    }
    function.layout.len() != block_count
}

/// Leads the edges from `sources` to `target` through a new block, which it returns.
pub(super) fn funnel(function: &mut Function, sources: &[BlockId], target: BlockId) -> BlockId {
    let block = function.blocks.push(Block { cold: function.blocks[target].cold, ..Block::default() });
    function.layout.push(block);
    let edges = sources.iter().flat_map(|&from| function.blocks[from].terminator.edges());
    let args = match edges.filter(|edge| edge.to == target).exactly_one().ok().cloned() {
        // One edge needs no parameters, which would hide what it passes.
        Some(only) => only.args,
        None => {
            let params = function.blocks[target].params.clone();
            params.into_iter().map(|param| function.add_param(block, function.values[param])).collect()
        }
    };
    let param_count = function.blocks[block].params.len();
    for &from in sources {
        for edge in function.blocks[from].terminator.edges_mut().into_iter().filter(|edge| edge.to == target) {
            edge.to = block;
            edge.args.truncate(param_count);
        }
    }
    function.blocks[block].terminator = Terminator::Jump(Edge { to: target, args });
    block
}
