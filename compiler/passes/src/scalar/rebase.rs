//! Where a loop uses its counter only to form `start + counter` or `start - counter`, steps that value itself.
//!
//! Arrays are then indexed from their own bases, with nothing to prepare before a short loop. The counter is left with
//! only its exit test, which `exit_test` moves.

use super::editor::{Def, Editor};
use super::induction::{Cycle, Induction};
use super::{CFG_AND_LOOPS, LowFacts};
use crate::{Context, Pass};
use farro_ir::Op;
use farro_ir::low::{Function, Substitution, Value};
use itertools::Itertools;

pub const PASS: Pass<Function> =
    Pass { name: "rebase", needs: CFG_AND_LOOPS, invalidates: &[], after: &["loop_form", "dead_code"], run };

fn run(function: &mut Function, facts: &LowFacts, _: &mut Context) -> bool {
    let mut editor = Editor::new(function, None);
    let mut substitution = Substitution::default();
    for cycle in Cycle::all(facts.loops()) {
        for counter in cycle.inductions(&editor) {
            if let Some((derived, op, origin)) = only_use(&editor, &cycle, counter) {
                editor.block = cycle.preheader;
                let origin = editor.as_const(origin).map_or(origin, |constant| editor.constant(constant, 1));
                let start = editor.binary(op, origin, counter.start);
                let step = counter.step_in(&mut editor);
                let step = if op == Op::Sub { editor.unary(Op::Neg, step) } else { step };
                substitution.insert(derived, cycle.add_induction(&mut editor, start, step).param);
            }
        }
    }
    substitution.apply(function);
    !substitution.is_empty()
}

/// The one value, `origin op counter`, that the loop computes from `counter` apart from its successor.
fn only_use(editor: &Editor, cycle: &Cycle, counter: Induction) -> Option<(Value, Op, Value)> {
    let insts = cycle.blocks.iter().flat_map(|&block| &editor.function.blocks[block].insts);
    let users = insts.filter(|inst| inst.args.contains(&counter.param) && inst.results[..] != [counter.next]);
    let user = users.exactly_one().ok()?;
    let (op, origin) = match Def::of(user) {
        Def::Binary(op @ (Op::Add | Op::Sub), origin, other) if other == counter.param => (op, origin),
        Def::Binary(Op::Add, _, origin) => (Op::Add, origin),
        _ => return None,
    };
    (editor.as_const(origin).is_some() || cycle.is_invariant(editor, origin)).then_some((user.results[0], op, origin))
}
