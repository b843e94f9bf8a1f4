//! Moves a loop's test from its top to its bottom, leaving a copy to guard the entry.
//!
//! An iteration then takes one branch, and the body is known to run once the loop is entered, so its loads can move out.

use super::duplicate::{Duplicator, redirect};
use super::{CFG_AND_LOOPS, LowFacts};
use crate::{Context, Pass};
use farro_ir::low::{BlockId, Function, Terminator};

pub const PASS: Pass<Function> =
    Pass { name: "rotate", needs: CFG_AND_LOOPS, invalidates: CFG_AND_LOOPS, after: &[], run };

const MOST_INSTS: usize = 32;

fn run(function: &mut Function, facts: &LowFacts, _: &mut Context) -> bool {
    let loops = facts.loops();
    let mut duplicator = Duplicator::default();
    let mut changed = false;
    for (id, found) in loops.iter() {
        let has_usual_exit = |block: BlockId| {
            let edges = function.blocks[block].terminator.edges();
            edges.iter().any(|edge| !loops.contains(id, edge.to) && !function.blocks[edge.to].cold)
        };
        let header = &function.blocks[found.header];
        if header.insts.len() > MOST_INSTS
            || !matches!(header.terminator, Terminator::Branch { .. })
            || !has_usual_exit(found.header)
            || found.latches.iter().any(|&latch| has_usual_exit(latch))
            // The new header must be this loop's alone, and the test must be entered from no other loop's header.
            || header.terminator.edges().iter().any(|edge| loops.headed_by(edge.to).is_some())
        {
            continue;
        }
        let guard = duplicator.copy(function, found.header);
        for &from in facts.cfg().predecessors(found.header).iter().filter(|&&from| !loops.contains(id, from)) {
            redirect(function, from, found.header, guard);
        }
        changed = true;
    }
    if changed {
        duplicator.finish(function);
    }
    changed
}
