//! Turns a branch on `a and b`, or `a or b`, into two branches, so that no truth value has to reach a register.

use super::editor::{Def, Editor, count_uses};
use super::{CFG_AND_LOOPS, LowFacts};
use crate::{Context, Pass};
use farro_ir::Op;
use farro_ir::low::{Block, Function, Terminator};

pub const PASS: Pass<Function> = Pass { name: "conditions", needs: &[], invalidates: CFG_AND_LOOPS, after: &[], run };

fn run(function: &mut Function, _: &LowFacts, _: &mut Context) -> bool {
    let uses = count_uses(function);
    let editor = Editor::new(function, None);
    let mut pending = editor.function.layout.clone();
    let mut changed = false;
    while let Some(block) = pending.pop() {
        let Terminator::Branch { condition, then, otherwise } = editor.function.blocks[block].terminator.clone() else {
            continue;
        };
        editor.function.blocks[block].terminator = match editor.def(condition) {
            Def::Unary(Op::Not, condition) => Terminator::Branch { condition, then: otherwise, otherwise: then },
            Def::Binary(op @ (Op::And | Op::Or), first, second) if uses[condition] == 1 => {
                let terminator =
                    Terminator::Branch { condition: second, then: then.clone(), otherwise: otherwise.clone() };
                let cold = editor.function.blocks[block].cold;
                let rest = editor.function.blocks.push(Block { terminator, cold, ..Block::default() });
                editor.function.layout.push(rest);
                pending.push(rest);
                let (then, otherwise) = if op == Op::And { (rest.into(), otherwise) } else { (then, rest.into()) };
                Terminator::Branch { condition: first, then, otherwise }
            }
            _ => continue,
        };
        pending.push(block);
        changed = true;
    }
    changed
}
