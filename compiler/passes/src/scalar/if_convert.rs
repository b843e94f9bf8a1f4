//! Replaces a branch around a few cheap operations by selects, which cannot be mispredicted.

use super::editor::Editor;
use super::memory::{is_speculable, may_raise};
use super::{CFG, CFG_AND_LOOPS, LowFacts};
use crate::{Context, Pass};
use farro_ir::Op;
use farro_ir::low::{BlockId, Cfg, Edge, Function, Inst, InstKind, Terminator};
use itertools::Itertools;

pub const PASS: Pass<Function> = Pass { name: "if_convert", needs: CFG, invalidates: CFG_AND_LOOPS, after: &[], run };

/// For both arms and the selects together.
const MOST_COST: usize = 6;

fn run(function: &mut Function, facts: &LowFacts, context: &mut Context) -> bool {
    let mut editor = Editor::new(function, None);
    let convert = |&block| convert(&mut editor, facts.cfg(), block, context.settings.float_traps);
    let changed = facts.cfg().order.iter().rev().filter_map(convert).count() > 0;
    if changed {
        function.remove_unreachable(&Cfg::new(function));
    }
    changed
}

/// One side of a branch: the block that only it runs, if there is one, and the edge that leaves it.
fn arm(function: &Function, cfg: &Cfg, edge: &Edge) -> (Option<BlockId>, Edge) {
    let block = &function.blocks[edge.to];
    match &block.terminator {
        Terminator::Jump(onward) if cfg.predecessors(edge.to).len() == 1 && block.params.is_empty() && !block.cold => {
            (Some(edge.to), onward.clone())
        }
        _ => (None, edge.clone()),
    }
}

fn cost(editor: &Editor, inst: &Inst) -> Option<usize> {
    let is_plain = |&value| !editor.ty(value).is_vector() && editor.ty(value).scalar.bytes() <= 8;
    if !is_speculable(editor, inst) || !inst.args.iter().chain(&inst.results).all(is_plain) {
        return None;
    }
    match inst.kind {
        InstKind::Const(_) | InstKind::Base(_) | InstKind::Op(Op::Narrow) => Some(0),
        InstKind::Op(Op::Div | Op::Rem | Op::Sqrt | Op::Math(_) | Op::OwnMath(_)) => None,
        _ if editor.ty(inst.results[0]).scalar.is_float() => Some(2),
        _ => Some(1),
    }
}

fn convert(editor: &mut Editor, cfg: &Cfg, block: BlockId, float_traps: bool) -> Option<()> {
    let function = &*editor.function;
    let Terminator::Branch { condition, ref then, ref otherwise } = function.blocks[block].terminator else {
        return None;
    };
    let ((first, left), (second, right)) = (arm(function, cfg, then), arm(function, cfg, otherwise));
    if left.to != right.to {
        return None;
    }
    let arms = first.into_iter().chain(second).dedup().collect_vec();
    let mut costs = arms
        .iter()
        .flat_map(|&arm| &function.blocks[arm].insts)
        .map(|inst| cost(editor, inst).filter(|_| !(float_traps && may_raise(editor, inst))));
    let mut total = costs.try_fold(0, |total, cost| Some(total + cost?).filter(|&total| total <= MOST_COST))?;
    for (&a, _) in left.args.iter().zip(&right.args).filter(|(a, b)| a != b) {
        let ty = editor.ty(a);
        total += if ty.scalar.is_float() { 2 } else { 1 };
        if ty.is_vector() || ty.scalar.bytes() > 8 || total > MOST_COST {
            return None;
        }
    }
    editor.block = block;
    for arm in arms {
        std::mem::take(&mut editor.function.blocks[arm].insts).into_iter().for_each(|inst| editor.push(inst));
    }
    let args = left.args.iter().zip(&right.args).map(|(&a, &b)| editor.select(condition, a, b)).collect();
    editor.function.blocks[block].terminator = Terminator::Jump(Edge { to: left.to, args });
    Some(())
}
