//! Moves an operation or load past a branch when only one side of the branch needs it.

use super::memory::{Touch, has_effect};
use super::{CFG, LowFacts};
use crate::{Context, Pass};
use cranelift_entity::SecondaryMap;
use farro_ir::Effect;
use farro_ir::low::{BlockId, Cfg, Function, Inst, InstKind, Terminator, Value};

pub const PASS: Pass<Function> = Pass { name: "sink", needs: CFG, invalidates: &[], after: &[], run };

/// How many branches an operation may pass.
const MOST_STEPS: usize = 8;

/// The first and last places, in the dominator tree's preorder, of the blocks that use a value.
type Extent = Option<(u32, u32)>;

fn run(function: &mut Function, facts: &LowFacts, _: &mut Context) -> bool {
    let cfg = facts.cfg();
    let mut extents = SecondaryMap::<Value, Extent>::with_capacity(function.values.len());
    let note_use = |extent: &mut Extent, block| {
        let place = cfg.subtree(block).start;
        *extent = Some(extent.map_or((place, place), |(first, last)| (first.min(place), last.max(place))));
    };
    // Each block's instructions, last first.
    let mut reversed = SecondaryMap::<BlockId, Vec<Inst>>::new();
    let mut changed = false;
    for &block in cfg.order.iter().rev() {
        function.blocks[block].terminator.uses().for_each(|value| note_use(&mut extents[value], block));
        let mut written_later = false;
        for inst in std::mem::take(&mut function.blocks[block].insts).into_iter().rev() {
            let steps = match inst.kind {
                InstKind::Op(_) => MOST_STEPS,
                InstKind::Call { effect: Effect::None, .. } if inst.results.len() == 1 => MOST_STEPS,
                InstKind::Load(_) if !written_later && !has_effect(&function.objects, &inst) => 1,
                _ => 0,
            };
            written_later |= Touch::written_by(function, &inst).is_some();
            let deeper = |&block: &BlockId| side_with(function, cfg, block, extents[*inst.results.first()?]?);
            let target = std::iter::successors(Some(block), deeper).take(steps + 1).last().unwrap_or(block);
            inst.args.iter().for_each(|&arg| note_use(&mut extents[arg], target));
            changed |= target != block;
            reversed[target].push(inst);
        }
    }
    for &block in &cfg.order {
        function.blocks[block].insts.extend(reversed[block].drain(..).rev());
    }
    changed
}

/// The successor that only the branch of `block` leads to and that dominates all of `extent`.
fn side_with(function: &Function, cfg: &Cfg, block: BlockId, (first, last): (u32, u32)) -> Option<BlockId> {
    let Terminator::Branch { then, otherwise, .. } = &function.blocks[block].terminator else { return None };
    [then.to, otherwise.to].into_iter().find(|&side| {
        cfg.predecessors(side).len() == 1 && cfg.subtree(side).contains(&first) && cfg.subtree(side).contains(&last)
    })
}
