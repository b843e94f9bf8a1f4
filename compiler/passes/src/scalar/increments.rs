//! Steps each induction variable after its last use, so that the old and the new value can share a register.

use super::editor::{Def, Editor};
use super::induction::{Cycle, Induction};
use super::{CFG_AND_LOOPS, LowFacts};
use crate::{Context, Pass};
use farro_ir::Op;
use farro_ir::low::{Function, Inst, InstKind, Value};

pub const PASS: Pass<Function> =
    Pass { name: "increments", needs: CFG_AND_LOOPS, invalidates: &[], after: &["loop_form"], run };

fn run(function: &mut Function, facts: &LowFacts, _: &mut Context) -> bool {
    let mut editor = Editor::new(function, None);
    let mut changed = false;
    for cycle in Cycle::all(facts.loops()) {
        for induction in cycle.inductions(&editor) {
            let insts = cycle.blocks.iter().flat_map(|&block| &editor.function.blocks[block].insts);
            let mut later = insts.skip_while(|inst| inst.results[..] != [induction.next]).skip(1);
            // An addressing mode takes in the operations behind an address, so a later access counts as a use.
            if later.any(|inst| inst.args.contains(&induction.param) || inst.access().is_some()) {
                changed |= postpone(&mut editor, &cycle, induction);
            }
        }
    }
    changed
}

fn postpone(editor: &mut Editor, cycle: &Cycle, induction: Induction) -> bool {
    let Induction { param, step, next, .. } = induction;
    let latch = &mut editor.function.blocks[cycle.latch];
    let test = latch.terminator.operands().first().copied();
    let is_test = |inst: &Inst| {
        matches!(inst.kind, InstKind::Op(Op::Cmp(_))) && Some(inst.results[0]) == test && inst.args.contains(&next)
    };
    let moves = |inst: &Inst| inst.results[..] == [next] || is_test(inst);
    let is_needed = |inst: &Inst| !moves(inst) && inst.args.iter().any(|&arg| arg == next || Some(arg) == test);
    if latch.insts.iter().any(|inst| inst.results[..] == [next]) && !latch.insts.iter().any(is_needed) {
        latch.insts.sort_by_key(moves);
        return true;
    }
    let insts = cycle.blocks.iter().flat_map(|&block| &editor.function.blocks[block].insts);
    if insts.filter(|inst| inst.args.contains(&param)).count() < 2 {
        return false;
    }
    // The body needs the new value early too, so the latch computes it again.
    editor.block = cycle.latch;
    let fresh = editor.emit(InstKind::Op(Op::Add), &[param, step], editor.ty(param));
    let renew = |value: Value| if value == next { fresh } else { value };
    let fresh_test = test.and_then(|test| match editor.def(test) {
        Def::Binary(op @ Op::Cmp(_), a, b) => Some(editor.emit(InstKind::Op(op), &[a, b].map(renew), editor.ty(test))),
        _ => None,
    });
    let terminator = &mut editor.function.blocks[cycle.latch].terminator;
    terminator.map_uses(|value| fresh_test.filter(|_| Some(value) == test).unwrap_or_else(|| renew(value)));
    true
}
