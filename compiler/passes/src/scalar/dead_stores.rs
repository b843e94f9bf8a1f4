//! Removes stores that are overwritten later in their block before any read, and stores to locals that nothing reads.

use super::memory::{Aliases, Place, Touch};
use super::{CFG, LowFacts};
use crate::{Context, Pass};
use cranelift_entity::EntitySet;
use farro_ir::low::{Function, InstKind};

pub const PASS: Pass<Function> = Pass { name: "dead_stores", needs: CFG, invalidates: &[], after: &[], run };

/// How many later stores each store is compared with.
const WINDOW: usize = 32;

fn run(function: &mut Function, facts: &LowFacts, _: &mut Context) -> bool {
    let aliases = Aliases::new(function, facts.cfg());
    let mut loaded = EntitySet::new();
    for inst in function.insts() {
        if let InstKind::Load(access) = inst.kind {
            loaded.insert(access.object);
        }
    }
    let mut changed = false;
    for &block in &facts.cfg().order {
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        let mut overwritten: Vec<Place> = Vec::new();
        insts.reverse();
        insts.retain(|inst| {
            if let Some(touch) = Touch::read_by(function, inst) {
                overwritten.retain(|&place| !aliases.reaches(&function.objects, touch, place));
            }
            let Some(Touch::Place(place)) = Touch::written_by(function, inst) else { return true };
            let covers = |later: &Place| {
                later.address == place.address && later.offset <= place.offset && place.bytes().end <= later.bytes().end
            };
            if (aliases.is_private(place.object) && !loaded.contains(place.object)) || overwritten.iter().any(covers) {
                changed = true;
                return false;
            }
            if overwritten.len() == WINDOW {
                overwritten.remove(0);
            }
            overwritten.push(place);
            true
        });
        insts.reverse();
        function.blocks[block].insts = insts;
    }
    changed
}
