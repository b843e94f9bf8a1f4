//! Keeps the elements of a local in registers, when its address goes nowhere and every access has a constant offset.

use super::editor::{Def, Editor};
use super::memory::{Aliases, Place};
use super::{CFG, LowFacts};
use crate::{Context, Pass};
use cranelift_entity::SecondaryMap;
use farro_ir::low::{Function, InstKind, Substitution, Variables};
use farro_ir::{ObjectId, Op};
use itertools::Itertools;
use rustc_hash::FxHashMap;

pub const PASS: Pass<Function> = Pass { name: "locals", needs: CFG, invalidates: &[], after: &[], run };

/// Locals with more elements would only be spilled again.
const MOST_ELEMENTS: usize = 64;

fn run(function: &mut Function, facts: &LowFacts, _: &mut Context) -> bool {
    let aliases = Aliases::new(function, facts.cfg());
    if !function.objects.keys().any(|object| aliases.is_private(object)) {
        return false;
    }
    let mut editor = Editor::new(function, None);
    let mut variables = Variables::default();
    let mut elements = FxHashMap::default();
    for place in separable_elements(&editor, &aliases) {
        elements.insert((place.object, place.offset), (variables.declare(place.ty), place.ty.scalar));
    }
    if elements.is_empty() {
        return false;
    }
    let mut substitution = Substitution::default();
    for &block in &facts.cfg().order {
        editor.block = block;
        for inst in std::mem::take(&mut editor.function.blocks[block].insts) {
            let Some(&(variable, held)) =
                inst.access().and_then(|access| elements.get(&(access.object, access.offset)))
            else {
                editor.push(inst);
                continue;
            };
            editor.span = inst.span;
            if let InstKind::Load(_) = inst.kind {
                let value = variables.get(&mut editor.function.values, block, variable);
                let wanted = editor.ty(inst.results[0]).scalar;
                substitution.insert(inst.results[0], editor.cast(Op::Bitcast, value, wanted));
            } else {
                variables.set(block, variable, editor.cast(Op::Bitcast, inst.args[1], held));
            }
        }
    }
    variables.resolve(function, substitution);
    true
}

/// The distinct places in those private locals whose accesses either coincide or stay apart.
fn separable_elements(editor: &Editor, aliases: &Aliases) -> Vec<Place> {
    let mut places = SecondaryMap::<ObjectId, Option<Vec<Place>>>::with_default(Some(Vec::new()));
    for inst in editor.function.insts() {
        let Some(object) = inst.access().map(|it| it.object).filter(|&it| aliases.is_private(it)) else { continue };
        let place = Place::of(editor.function, inst).filter(|place| editor.def(place.address) == Def::Base(object));
        match (place, &mut places[object]) {
            (Some(place), Some(places)) => places.push(place),
            (_, unknown) => *unknown = None,
        }
    }
    let mut elements = Vec::new();
    for mut places in places.values_mut().filter_map(Option::take) {
        // Where an element is copied as an integer but computed with as a float, the float is kept.
        places.sort_by_key(|place| (place.offset, !place.ty.scalar.is_float()));
        places.dedup_by(|a, b| a.bytes() == b.bytes() && a.ty.lanes == b.ty.lanes);
        if places.len() <= MOST_ELEMENTS && places.iter().tuple_windows().all(|(a, b)| a.bytes().end <= b.bytes().start)
        {
            elements.extend(places);
        }
    }
    elements
}
