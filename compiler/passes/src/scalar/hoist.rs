//! Moves what a loop does not change, loads included, into its preheader.

use super::editor::Editor;
use super::memory::{Aliases, Place, Writes, is_speculable, may_raise};
use super::{CFG_AND_LOOPS, LowFacts};
use crate::{Context, Pass};
use cranelift_entity::PrimaryMap;
use farro_analysis::natural_loops::{LoopId, NaturalLoop};
use farro_ir::low::{BlockId, Function, Inst, InstKind};
use farro_ir::{Effect, Op};

pub const PASS: Pass<Function> =
    Pass { name: "hoist", needs: CFG_AND_LOOPS, invalidates: &[], after: &["loop_form"], run };

const MOST_INSTS_IN_OUTER: usize = 600;

/// Whether values are worth keeping for all of a loop. Around a large nest they would only be spilled and reloaded.
pub(super) fn is_worthwhile(function: &Function, found: &NaturalLoop) -> bool {
    found.is_innermost || found.size(function) <= MOST_INSTS_IN_OUTER
}

/// Whether the loop holds a call that may end the program, which the instructions after it may rely on.
pub(super) fn may_stop(function: &Function, found: &NaturalLoop) -> bool {
    let mut insts = found.blocks.iter().flat_map(|&block| &function.blocks[block].insts);
    insts.any(|inst| matches!(inst.kind, InstKind::Call { effect, .. } if effect >= Effect::Ordered))
}

struct Summary {
    writes: Writes,
    may_stop: bool,
}

fn run(function: &mut Function, facts: &LowFacts, context: &mut Context) -> bool {
    let (cfg, loops) = (facts.cfg(), facts.loops());
    let aliases = Aliases::new(function, cfg);
    let summarize = |found: &NaturalLoop| {
        is_worthwhile(function, found).then(|| Summary {
            writes: Writes::in_blocks(function, &found.blocks),
            may_stop: may_stop(function, found),
        })
    };
    let summaries: PrimaryMap<LoopId, Option<Summary>> = loops.values().map(summarize).collect();
    let mut editor = Editor::new(function, None);
    // The preheader of the innermost loop around `block`, if `inst` may go there.
    let step_out = |editor: &Editor, inst: &Inst, block: BlockId| {
        let id = loops.innermost(block)?;
        let Summary { writes, may_stop } = summaries[id].as_ref()?;
        if inst.args.iter().any(|&arg| loops.contains(id, editor.home(arg))) {
            return None;
        }
        let is_certain = !may_stop && loops[id].always_runs(cfg, block);
        let may_move = match inst.kind {
            InstKind::Load(_) => {
                !writes.may_change(&aliases, &editor.function.objects, Place::of(editor.function, inst)?)
                    && (is_certain || is_speculable(editor, inst))
            }
            InstKind::Op(Op::Math(_) | Op::OwnMath(_)) | InstKind::Call { effect: Effect::None, .. } => is_certain,
            InstKind::Op(_) if is_certain => true,
            _ => is_speculable(editor, inst) && !(context.settings.float_traps && may_raise(editor, inst)),
        };
        loops[id].preheader.filter(|_| may_move)
    };
    let mut changed = false;
    for &block in cfg.order.iter().filter(|&&block| loops.innermost(block).is_some()) {
        if editor.function.blocks[block].cold {
            continue;
        }
        for inst in std::mem::take(&mut editor.function.blocks[block].insts) {
            let places = std::iter::successors(Some(block), |&block| step_out(&editor, &inst, block));
            editor.block = places.last().unwrap_or(block);
            changed |= editor.block != block;
            editor.push(inst);
        }
    }
    changed
}
