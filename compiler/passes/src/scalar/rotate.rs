//! Moves a loop's test from its top to its bottom, leaving a copy to guard the entry.
//!
//! An iteration then takes one branch, and the body is known to run once the loop is entered, so its loads can move out.

use super::duplicate::{Duplicator, redirect};
use super::induction::Cycle;
use super::{CFG_AND_LOOPS, LowFacts};
use crate::{Context, Pass};
use farro_ir::low::{BlockId, Function, Terminator};

pub const PASS: Pass<Function> =
    Pass { name: "rotate", needs: CFG_AND_LOOPS, invalidates: CFG_AND_LOOPS, after: &["loop_form"], run };

const MOST_INSTS: usize = 32;

fn run(function: &mut Function, facts: &LowFacts, _: &mut Context) -> bool {
    let mut duplicator = Duplicator::default();
    let mut changed = false;
    for cycle in Cycle::all(facts.loops()) {
        let has_usual_exit = |block: BlockId| {
            let edges = function.blocks[block].terminator.edges();
            edges.iter().any(|edge| !cycle.contains(edge.to) && !function.blocks[edge.to].cold)
        };
        let header = &function.blocks[cycle.header];
        if header.insts.len() > MOST_INSTS
            || !matches!(header.terminator, Terminator::Branch { .. })
            || !has_usual_exit(cycle.header)
            || has_usual_exit(cycle.latch)
        {
            continue;
        }
        let guard = duplicator.copy(function, cycle.header);
        redirect(function, cycle.preheader, cycle.header, guard);
        changed = true;
    }
    if changed {
        duplicator.finish(function);
    }
    changed
}
