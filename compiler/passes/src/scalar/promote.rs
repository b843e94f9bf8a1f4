//! Keeps in a register what a loop stores at a fixed address.
//!
//! Its loads always go. Its stores move to the exits only if one is certain to run and nothing else reads the place, so
//! no write appears that the program, or another thread, did not expect.

use super::editor::Editor;
use super::hoist::may_stop;
use super::induction::Cycle;
use super::loop_form::funnel;
use super::memory::{Aliases, Place, Touch, is_inside_base};
use super::{CFG_AND_LOOPS, LowFacts};
use crate::{Context, Pass};
use farro_ir::low::{BlockId, Cfg, Function, Inst, InstKind, Substitution, Values, Variables};
use itertools::Itertools;

pub const PASS: Pass<Function> =
    Pass { name: "promote", needs: CFG_AND_LOOPS, invalidates: CFG_AND_LOOPS, after: &["loop_form", "hoist"], run };

const MOST_CANDIDATES: usize = 32;
const MOST_EXITS: usize = 6;

struct Use {
    block: BlockId,
    touch: Touch,
    writes: bool,
    /// A load that cannot trap.
    safe: bool,
}

struct Promotion {
    place: Place,
    defers_stores: bool,
}

fn run(function: &mut Function, facts: &LowFacts, _: &mut Context) -> bool {
    let aliases = Aliases::new(function, facts.cfg());
    let mut editor = Editor::new(function, None);
    let (mut variables, mut substitution) = (Variables::default(), Substitution::default());
    let mut changed = false;
    for cycle in Cycle::all(facts.loops()) {
        let promotions = choose(&editor, facts.cfg(), &aliases, &cycle);
        if !promotions.is_empty() {
            promote(&mut editor, &cycle, &promotions, &mut variables, &mut substitution);
            changed = true;
        }
    }
    if changed {
        variables.resolve(function, substitution);
    }
    changed
}

fn choose(editor: &Editor, cfg: &Cfg, aliases: &Aliases, cycle: &Cycle) -> Vec<Promotion> {
    let function = &*editor.function;
    let mut uses = Vec::new();
    for &block in &cycle.blocks {
        for inst in &function.blocks[block].insts {
            let safe = matches!(inst.kind, InstKind::Load(access) if access.safe);
            uses.extend(Touch::read_by(function, inst).map(|touch| Use { block, touch, writes: false, safe }));
            uses.extend(Touch::written_by(function, inst).map(|touch| Use { block, touch, writes: true, safe }));
        }
    }
    let candidates = uses.iter().filter_map(|it| match it.touch {
        Touch::Place(place) if it.writes && cycle.is_invariant(editor, place.address) => Some(place),
        _ => None,
    });
    let may_stop = may_stop(function, cycle);
    let consider = |place: Place| {
        let related = uses.iter().filter(|it| aliases.reaches(&function.objects, it.touch, place));
        let (own, others): (Vec<&Use>, Vec<&Use>) = related.partition(|it| it.touch == Touch::Place(place));
        let is_certain = |it: &&Use| !may_stop && cycle.always_runs(cfg, it.block);
        let is_readable = is_inside_base(editor, place) || own.iter().any(|it| it.safe || is_certain(it));
        let defers_stores = others.is_empty()
            && cycle.exiting.len() <= MOST_EXITS
            && (aliases.is_private(place.object) || own.iter().any(|it| it.writes && is_certain(it)));
        let gains = defers_stores || own.iter().any(|it| !it.writes);
        (is_readable && gains && !others.iter().any(|it| it.writes)).then_some(Promotion { place, defers_stores })
    };
    candidates.unique().take(MOST_CANDIDATES).filter_map(consider).collect()
}

fn promote(
    editor: &mut Editor,
    cycle: &Cycle,
    promotions: &[Promotion],
    variables: &mut Variables,
    substitution: &mut Substitution,
) {
    editor.block = cycle.preheader;
    let declare = |promotion: &Promotion| {
        let place = promotion.place;
        let variable = variables.declare(place.ty);
        variables.set(
            cycle.preheader,
            variable,
            editor.emit(InstKind::Load(place.access()), &[place.address], place.ty),
        );
        variable
    };
    let held = promotions.iter().map(declare).collect_vec();
    for &block in &cycle.blocks {
        let mut insts = std::mem::take(&mut editor.function.blocks[block].insts);
        insts.retain(|inst| {
            let place = Place::of(editor.function, inst);
            let Some(at) = promotions.iter().position(|promotion| Some(promotion.place) == place) else { return true };
            if let [result] = inst.results[..] {
                substitution.insert(result, variables.get(&mut editor.function.values, block, held[at]));
                return false;
            }
            variables.set(block, held[at], inst.args[1]);
            !promotions[at].defers_stores
        });
        editor.function.blocks[block].insts = insts;
    }
    if !promotions.iter().any(|promotion| promotion.defers_stores) {
        return;
    }
    for &from in &cycle.exiting {
        let edges = editor.function.blocks[from].terminator.edges();
        for to in edges.into_iter().map(|edge| edge.to).filter(|&to| !cycle.contains(to)).unique().collect_vec() {
            editor.block = funnel(editor.function, &[from], to);
            for (Promotion { place, .. }, &variable) in promotions.iter().zip(&held).filter(|it| it.0.defers_stores) {
                let args = [place.address, variables.get(&mut editor.function.values, editor.block, variable)];
                let kind = InstKind::Store(place.access());
                editor.push(Inst { kind, args: args[..].into(), results: Values::new(), span: editor.span });
            }
        }
    }
}
