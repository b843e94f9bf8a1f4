//! Marks as cold the blocks that can only end the program or lead to cold blocks, and those that only cold ones reach.

use super::{CFG, LowFacts};
use crate::{Context, Pass};
use farro_ir::low::{Function, Terminator};

pub const PASS: Pass<Function> = Pass { name: "cold", needs: CFG, invalidates: &[], after: &[], run };

/// A back edge counts as warm, so no loop ever turns cold, not even one that runs just before a `STOP`.
fn run(function: &mut Function, facts: &LowFacts, _: &mut Context) -> bool {
    let (cfg, blocks) = (facts.cfg(), &mut function.blocks);
    let mut changed = false;
    for &block in &cfg.order[1..] {
        if cfg.predecessors(block).iter().all(|&from| blocks[from].cold) {
            changed |= !std::mem::replace(&mut blocks[block].cold, true);
        }
    }
    for &block in cfg.order[1..].iter().rev() {
        let terminator = &blocks[block].terminator;
        if !matches!(terminator, Terminator::Return(_)) && terminator.edges().iter().all(|edge| blocks[edge.to].cold) {
            changed |= !std::mem::replace(&mut blocks[block].cold, true);
        }
    }
    changed
}
