//! Regroups integer sums, extrema and bitwise chains so that the operand from the previous iteration is used last.
//!
//! In `min(left + 1, above, diagonal)`, only one operation then waits for `left`.

use super::editor::{Def, Editor, count_uses};
use super::induction::Cycle;
use super::{CFG_AND_LOOPS, LowFacts};
use crate::{Context, Pass};
use cranelift_entity::EntitySet;
use farro_ir::Op;
use farro_ir::low::{Function, Inst, Value};

pub const PASS: Pass<Function> =
    Pass { name: "recurrence", needs: CFG_AND_LOOPS, invalidates: &[], after: &["loop_form"], run };

fn run(function: &mut Function, facts: &LowFacts, _: &mut Context) -> bool {
    let uses = count_uses(function);
    let mut editor = Editor::new(function, None);
    let mut changed = false;
    for cycle in Cycle::all(facts.loops()).filter(|cycle| cycle.is_innermost) {
        let mut late = EntitySet::new();
        late.extend(editor.function.blocks[cycle.header].params.iter().copied());
        cycle.inductions(&editor).iter().for_each(|induction| _ = late.remove(induction.param));
        for &block in &cycle.blocks {
            editor.block = block;
            for mut inst in std::mem::take(&mut editor.function.blocks[block].insts) {
                if inst.args.iter().any(|&arg| late.contains(arg)) {
                    late.extend(inst.results.iter().copied());
                    changed |= regroup(&mut editor, &mut inst, &late, |value| uses[value] == 1).is_some();
                }
                editor.push(inst);
            }
        }
    }
    changed
}

/// Turns `(late op b) op c` into `late op (b op c)`.
fn regroup(
    editor: &mut Editor,
    inst: &mut Inst,
    late: &EntitySet<Value>,
    is_single: impl Fn(Value) -> bool,
) -> Option<()> {
    let Def::Binary(op @ (Op::Add | Op::Min | Op::Max | Op::And | Op::Or | Op::Xor), x, y) = Def::of(inst) else {
        return None;
    };
    let split = |x, y| [(x, y), (y, x)].into_iter().find(|&(a, b)| late.contains(a) && !late.contains(b));
    let (inner, c) = split(x, y).filter(|&(inner, _)| is_single(inner) && editor.ty(inner).scalar.is_int())?;
    let Def::Binary(inner_op, x, y) = editor.def(inner) else { return None };
    let (first, b) = split(x, y).filter(|_| inner_op == op && editor.home(inner) == editor.block)?;
    // A constant addend costs nothing where the sum is an address.
    if op == Op::Add && editor.as_const(c).is_some() {
        return None;
    }
    editor.span = inst.span;
    inst.args = [first, editor.binary(op, b, c)][..].into();
    Some(())
}
