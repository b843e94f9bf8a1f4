//! Replaces a branch around a few cheap operations by selects, which cannot be mispredicted.

use super::editor::Editor;
use super::memory::{Place, is_speculable, may_raise};
use super::{CFG, CFG_AND_LOOPS, LowFacts};
use crate::{Context, Pass};
use farro_ir::Op;
use farro_ir::low::{BlockId, Cfg, Edge, Function, Inst, InstKind, Terminator, Value};
use itertools::Itertools;

pub const PASS: Pass<Function> = Pass { name: "if_convert", needs: CFG, invalidates: CFG_AND_LOOPS, after: &[], run };

/// For both arms and the selects together.
const MOST_COST: usize = 6;
const MOST_INSTS: usize = 24;
const DEPTH: u32 = 6;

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

fn is_store(inst: &Inst) -> bool {
    matches!(inst.kind, InstKind::Store(_))
}

/// Whether the same operations on the same values lead to both.
fn are_alike(editor: &Editor, a: Value, b: Value, depth: u32) -> bool {
    a == b
        || depth > 0
            && editor.ty(a) == editor.ty(b)
            && editor.def(a).parts().zip(editor.def(b).parts()).is_some_and(|((kind, args), (other_kind, others))| {
                kind == other_kind && args.iter().zip(others).all(|(&a, b)| are_alike(editor, a, b, depth - 1))
            })
}

/// Takes out the last access of each of two short arms, if both store a scalar at one place.
fn take_twin_stores(editor: &Editor, arms: &mut [Vec<&Inst>]) -> Option<[Inst; 2]> {
    let [first, second] = arms else { return None };
    let last_access = |arm: &[&Inst]| arm.iter().rposition(|inst| inst.access().is_some());
    let at = [last_access(first)?, last_access(second)?];
    let (a, b) = (first[at[0]], second[at[1]]);
    let (place, other) = (Place::of(editor.function, a)?, Place::of(editor.function, b)?);
    let are_twins = is_store(a)
        && is_store(b)
        && !place.ty.is_vector()
        && place.ty.scalar.bytes() <= 8
        && place == Place { address: place.address, ..other }
        && are_alike(editor, place.address, other.address, DEPTH);
    are_twins.then(|| [first.remove(at[0]).clone(), second.remove(at[1]).clone()])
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
    if arms.iter().any(|&arm| function.blocks[arm].insts.len() > MOST_INSTS) {
        return None;
    }
    let mut insts = arms.iter().map(|&arm| function.blocks[arm].insts.iter().collect_vec()).collect_vec();
    let stores = take_twin_stores(editor, &mut insts);
    let mut total = if stores.is_some() { 1 } else { 0 };
    for (side, inst) in insts.iter().enumerate().flat_map(|(side, arm)| arm.iter().map(move |inst| (side, *inst))) {
        let cost = cost(editor, inst).filter(|_| !(float_traps && may_raise(editor, inst)))?;
        // What both arms compute costs nothing more.
        let mut others = insts.get(1 - side).into_iter().flatten().flat_map(|other| &other.results);
        total += if others.any(|&other| are_alike(editor, inst.results[0], other, DEPTH)) { 0 } else { cost };
        if total > MOST_COST {
            return None;
        }
    }
    for (&a, _) in left.args.iter().zip(&right.args).filter(|(a, b)| a != b) {
        let ty = editor.ty(a);
        total += if ty.scalar.is_float() { 2 } else { 1 };
        if ty.is_vector() || ty.scalar.bytes() > 8 || total > MOST_COST {
            return None;
        }
    }
    editor.block = block;
    for arm in arms {
        let insts = std::mem::take(&mut editor.function.blocks[arm].insts);
        insts.into_iter().filter(|inst| !is_store(inst)).for_each(|inst| editor.push(inst));
    }
    if let Some([mut store, other]) = stores {
        store.args[1] = editor.select(condition, store.args[1], other.args[1]);
        editor.push(store);
    }
    let args = left.args.iter().zip(&right.args).map(|(&a, &b)| editor.select(condition, a, b)).collect();
    editor.function.blocks[block].terminator = Terminator::Jump(Edge { to: left.to, args });
    Some(())
}
