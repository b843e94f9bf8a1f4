//! Gives an innermost loop its own copies of the values that it reads from outside.
//!
//! Cranelift keeps a value that lives across a call or a crowded stretch on the stack, and reloads it at every use. A
//! copy that lives only in the loop gets a register.

use super::constants::has_calls;
use super::editor::{Def, Editor};
use super::induction::Cycle;
use super::{CFG_AND_LOOPS, LowFacts};
use crate::{Context, Pass};
use farro_ir::low::{Function, InstKind, Value};
use farro_ir::{Isa, Op};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;

pub const PASS: Pass<Function> =
    Pass { name: "copies", needs: CFG_AND_LOOPS, invalidates: &[], after: &["loop_form", "constants"], run };

/// Of each kind, integer or float: how many registers a loop's parameters and copies may take together.
const REGISTERS: usize = 11;
/// A smaller function with no calls has registers to spare.
const CROWDED_FROM: usize = 150;

fn run(function: &mut Function, facts: &LowFacts, _: &mut Context) -> bool {
    if function.isa != Isa::Base || !has_calls(function, &function.layout) && function.insts().count() < CROWDED_FROM {
        return false;
    }
    let mut editor = Editor::new(function, None);
    let mut changed = false;
    for cycle in Cycle::all(facts.loops()).filter(|cycle| cycle.is_innermost) {
        if has_calls(editor.function, &cycle.blocks) || editor.function.blocks[cycle.header].cold {
            continue;
        }
        let copies = make_copies(&mut editor, &cycle);
        changed |= !copies.is_empty();
        for &block in &cycle.blocks {
            for inst in &mut editor.function.blocks[block].insts {
                inst.args.iter_mut().for_each(|arg| *arg = copies.get(arg).copied().unwrap_or(*arg));
            }
        }
    }
    changed
}

fn make_copies(editor: &mut Editor, cycle: &Cycle) -> FxHashMap<Value, Value> {
    let blocks = cycle.blocks.iter().map(|&block| &editor.function.blocks[block]).filter(|block| !block.cold);
    let read = blocks.flat_map(|block| &block.insts).flat_map(|inst| &inst.args).copied();
    let outsiders: IndexSet<Value> = read.filter(|&value| cycle.is_invariant(editor, value)).collect();
    let kind = |editor: &Editor, value| usize::from(editor.ty(value).scalar.is_float());
    let mut taken = [0; 2];
    editor.function.blocks[cycle.header].params.iter().for_each(|&param| taken[kind(editor, param)] += 1);
    editor.block = cycle.preheader;
    editor.span = Default::default();
    let copy = |value| {
        let (ty, taken) = (editor.ty(value), &mut taken[kind(editor, value)]);
        *taken += 1;
        let is_far = editor.home(value) != cycle.preheader && !matches!(editor.def(value), Def::Const(_));
        let fits = *taken <= REGISTERS && !ty.is_vector() && ty.scalar.bytes() <= 8;
        (is_far && fits).then(|| (value, editor.emit(InstKind::Op(Op::Paren), &[value], ty)))
    };
    outsiders.into_iter().filter_map(copy).collect()
}
