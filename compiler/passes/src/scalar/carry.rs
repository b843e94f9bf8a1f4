//! Hands a value stored in one iteration straight to the next iteration's load of it, as in `x(i) = f(x(i-1))`.
//!
//! That takes the trip through memory out of the recurrence, which is what bounds such a loop's speed.

use super::address::{Linear, Sum};
use super::editor::Editor;
use super::induction::Cycle;
use super::memory::{Aliases, Place, Touch};
use super::{CFG_AND_LOOPS, LowFacts};
use crate::{Context, Pass};
use farro_ir::low::{BlockId, Cfg, Function, InstKind, Substitution, Value};
use itertools::Itertools;

pub const PASS: Pass<Function> =
    Pass { name: "carry", needs: CFG_AND_LOOPS, invalidates: &[], after: &["loop_form", "hoist"], run };

const MOST_STORES: usize = 48;
const MOST_CARRIED: usize = 12;

/// A dense load or store.
struct Reference {
    /// Its place among the loop's instructions.
    position: usize,
    block: BlockId,
    place: Place,
    address: Linear,
    value: Value,
}

impl Reference {
    fn is_apart_from(&self, other: &Reference) -> bool {
        let distance = self.address.base.minus(&other.address.base).as_constant();
        let size = |reference: &Reference| reference.place.bytes().end - reference.place.bytes().start;
        self.address.parts == other.address.parts && distance.is_some_and(|it| it >= size(other) || it <= -size(self))
    }
}

fn run(function: &mut Function, facts: &LowFacts, _: &mut Context) -> bool {
    let aliases = Aliases::new(function, facts.cfg());
    let mut editor = Editor::new(function, None);
    let mut substitution = Substitution::default();
    for cycle in
        Cycle::all(facts.loops()).filter(|cycle| runs_in_order(editor.function, facts.cfg(), cycle)).collect_vec()
    {
        for (load, first, stored) in recurrences(&editor, facts.cfg(), &aliases, &cycle) {
            let address = first.emit(&mut editor, &cycle);
            let access = Place { offset: 0, ..load.place }.access();
            let initial = editor.emit(InstKind::Load(access), &[address], load.place.ty);
            substitution.insert(load.value, editor.add_param(cycle.header, load.place.ty));
            editor.pass(cycle.preheader, cycle.header, initial);
            editor.pass(cycle.latch, cycle.header, stored);
        }
    }
    substitution.apply(function);
    !substitution.is_empty()
}

/// Whether an iteration only ever moves forward through the loop's list of blocks.
fn runs_in_order(function: &Function, cfg: &Cfg, cycle: &Cycle) -> bool {
    cycle.is_innermost
        && !super::hoist::may_stop(function, cycle)
        && cycle.blocks[1..]
            .iter()
            .all(|&block| cfg.predecessors(block).iter().all(|&it| cfg.rank(it) < cfg.rank(block)))
}

/// Each load that reads what the iteration before stored: with its first address, and the stored value.
fn recurrences(editor: &Editor, cfg: &Cfg, aliases: &Aliases, cycle: &Cycle) -> Vec<(Reference, Sum, Value)> {
    let function = &*editor.function;
    let insts = || cycle.blocks.iter().flat_map(|&at| function.blocks[at].insts.iter().map(move |inst| (at, inst)));
    let reference = |position, block, place: Place, value| Reference {
        position,
        block,
        place,
        address: Linear::of(editor, cycle, place.address, place.offset),
        value,
    };
    let (mut stores, mut vague_writes) = (Vec::new(), Vec::new());
    for (position, (block, inst)) in insts().enumerate() {
        match Touch::written_by(function, inst) {
            _ if stores.len() + vague_writes.len() > MOST_STORES => return Vec::new(),
            Some(Touch::Place(place)) => stores.push(reference(position, block, place, inst.args[1])),
            touch => vague_writes.extend(touch),
        }
    }
    let inductions = cycle.inductions(editor);
    let recurrence = |(position, (block, inst))| {
        let Some(Touch::Place(place)) = Touch::read_by(function, inst) else { return None };
        let related =
            stores.iter().filter(|it| function.objects.may_overlap(it.place.object, place.object)).collect_vec();
        if related.is_empty()
            || !cycle.always_runs(cfg, block)
            || vague_writes.iter().any(|&touch| aliases.changes(&function.objects, touch, place))
        {
            return None;
        }
        let load = reference(position, block, place, inst.results[0]);
        let (start, step) = load.address.progression(editor, &inductions)?;
        let next = Linear { base: load.address.base.plus(&step), parts: load.address.parts.clone() };
        let source = related.iter().rfind(|store| store.address == next && store.place.ty == place.ty)?;
        let survives = related.iter().all(|other| {
            (other.position <= source.position || other.is_apart_from(source))
                && (other.position > load.position || other.is_apart_from(&load))
        });
        let first = load.address.base.plus(&start);
        (survives && cfg.dominates(source.block, cycle.latch)).then_some((load, first, source.value))
    };
    insts().enumerate().filter_map(recurrence).take(MOST_CARRIED).collect()
}
