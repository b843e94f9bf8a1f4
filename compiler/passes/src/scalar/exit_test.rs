//! Frees a counter that only decides when its loop ends, by testing another stepping variable or counting down to zero.

use super::editor::{Def, Editor, count_uses};
use super::induction::{Cycle, Induction};
use super::{CFG_AND_LOOPS, LowFacts};
use crate::{Context, Pass};
use farro_ir::low::{Cfg, Function, Terminator, Value};
use farro_ir::{Cond, Op, Scalar};

pub const PASS: Pass<Function> =
    Pass { name: "exit_test", needs: CFG_AND_LOOPS, invalidates: &[], after: &["loop_form", "dead_code"], run };

fn run(function: &mut Function, facts: &LowFacts, _: &mut Context) -> bool {
    let uses = count_uses(function);
    let mut editor = Editor::new(function, None);
    let is_idle = |counter: &Induction| uses[counter.param] == 1 && uses[counter.next] == 2;
    Cycle::all(facts.loops()).filter_map(|cycle| replace_test(&mut editor, facts.cfg(), &cycle, is_idle)).count() > 0
}

fn replace_test(editor: &mut Editor, cfg: &Cfg, cycle: &Cycle, is_idle: impl Fn(&Induction) -> bool) -> Option<()> {
    let Terminator::Branch { condition, then, .. } = &editor.function.blocks[cycle.latch].terminator else {
        return None;
    };
    let continues_if_true = then.to == cycle.header;
    let Def::Binary(Op::Cmp(cond), tested, limit) = editor.def(*condition) else { return None };
    let mut inductions = cycle.inductions(editor);
    inductions.retain(|induction| editor.ty(induction.param).scalar == Scalar::I64);
    let counter =
        *inductions.iter().find(|it| it.next == tested && is_idle(it) && editor.as_int(it.step) == Some(1))?;
    // A longer step could wrap around to the final value early, if the count is astronomical.
    let is_modest = cycle.exiting.len() == 1 || editor.range(limit).high < 1 << 40;
    let longest = if is_modest { 1 << 20 } else { 1 };
    let has_small_step =
        |it: &Induction| editor.as_int(it.step).is_some_and(|step| (1..=longest).contains(&step.unsigned_abs()));
    let other = inductions.iter().copied().find(|it| it.param != counter.param && has_small_step(it));
    if !cycle.is_invariant(editor, limit) || (other.is_none() && editor.as_const(limit).is_some()) {
        return None;
    }
    editor.block = cycle.preheader;
    let end = match if continues_if_true { cond } else { cond.negated() } {
        Cond::Ne => limit,
        Cond::Lt if is_guarded(editor, cfg, cycle, counter.start, limit) => limit,
        Cond::Lt => editor.binary_int(Op::Max, limit, editor.as_int(counter.start)?.checked_add(1)?),
        _ => return None,
    };
    let trips = editor.binary(Op::Sub, end, counter.start);
    let (next, end) = match other {
        Some(other) => {
            let step = other.step_in(editor);
            let distance = editor.binary(Op::Mul, trips, step);
            (other.next, editor.binary(Op::Add, other.start, distance))
        }
        None => {
            let [step, zero] = [-1, 0].map(|value| editor.int(Scalar::I64.into(), value));
            (cycle.add_induction(editor, trips, step).next, zero)
        }
    };
    editor.block = cycle.latch;
    let test = editor.compare(if continues_if_true { Cond::Ne } else { Cond::Eq }, next, end);
    if let Terminator::Branch { condition, .. } = &mut editor.function.blocks[cycle.latch].terminator {
        *condition = test;
    }
    Some(())
}

/// Whether the branch just before the loop enters it only if `start < limit`.
fn is_guarded(editor: &Editor, cfg: &Cfg, cycle: &Cycle, start: Value, limit: Value) -> bool {
    let &[guard] = cfg.predecessors(cycle.preheader) else { return false };
    let Terminator::Branch { condition, then, otherwise } = &editor.function.blocks[guard].terminator else {
        return false;
    };
    let Def::Binary(Op::Cmp(cond), a, b) = editor.def(*condition) else { return false };
    let cond = if then.to == cycle.preheader { cond } else { cond.negated() };
    let is_start =
        |value| value == start || editor.as_const(value).is_some_and(|it| editor.as_const(start) == Some(it));
    then.to != otherwise.to
        && ((cond == Cond::Lt && is_start(a) && b == limit) || (cond == Cond::Gt && a == limit && is_start(b)))
}
