//! Tracks which values are known to lie in memory, as a walk goes forward through a function.

use super::editor::{Def, Editor};
use super::memory::{Aliases, Place, Touch, Writes};
use super::spread;
use cranelift_entity::SecondaryMap;
use farro_analysis::natural_loops::Loops;
use farro_ir::low::{BlockId, Inst, InstKind, Value};
use farro_ir::{Const, Op, Type};
use rustc_hash::FxHashSet;

/// The most places remembered at once. It bounds both the work and the registers that reuse ties up.
const MOST_PLACES: usize = 40;
/// Joins with more predecessors remember only what all of them agree on.
const MOST_MERGED: usize = 4;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Contents {
    Value(Value),
    /// An index into `Available::merges`.
    Merged(usize),
}

/// A block parameter that is made only if a load comes to need it.
struct Merge {
    block: BlockId,
    incoming: Vec<(BlockId, Contents)>,
    param: Option<Value>,
}

type Known = Vec<(Place, Contents)>;

pub struct Available {
    aliases: Aliases,
    /// The oldest first.
    known: Known,
    at_end: SecondaryMap<BlockId, Option<Known>>,
    merges: Vec<Merge>,
    spread: Vec<spread::Entry>,
    spread_at_end: SecondaryMap<BlockId, Vec<spread::Entry>>,
    /// The results of masked loads, each with its mask.
    cleared: FxHashSet<(Value, Value)>,
}

impl Available {
    pub fn new(aliases: Aliases) -> Available {
        Available {
            aliases,
            known: Vec::new(),
            at_end: SecondaryMap::new(),
            merges: Vec::new(),
            spread: Vec::new(),
            spread_at_end: SecondaryMap::new(),
            cleared: FxHashSet::default(),
        }
    }

    /// Starts the editor's block, which control enters from `entries`, back edges aside.
    pub fn enter(&mut self, editor: &Editor, loops: &Loops, entries: &[BlockId]) {
        let block = editor.block;
        let Some(states) = entries.iter().map(|&from| self.at_end[from].as_ref()).collect::<Option<Vec<_>>>() else {
            return;
        };
        let Some((first, rest)) = states.split_first() else { return };
        let around = loops.headed_by(block);
        if around.is_none() {
            let is_common =
                |entry: &&spread::Entry| entries.iter().all(|&from| self.spread_at_end[from].contains(entry));
            self.spread = self.spread_at_end[entries[0]].iter().filter(is_common).copied().collect();
        }
        let find = |known: &Known, place| known.iter().find(|it| it.0 == place).map(|it| it.1);
        for &(place, contents) in first.iter() {
            if rest.iter().all(|known| find(known, place) == Some(contents)) {
                self.known.push((place, contents));
            } else if around.is_none()
                && entries.len() <= MOST_MERGED
                && let Some(incoming) =
                    entries.iter().zip(&states).map(|(&from, known)| Some((from, find(known, place)?))).collect()
            {
                self.known.push((place, Contents::Merged(self.merges.len())));
                self.merges.push(Merge { block, incoming, param: None });
            }
        }
        if let Some(id) = around.filter(|_| !self.known.is_empty()) {
            let writes = Writes::in_blocks(editor.function, &loops[id].blocks);
            self.known.retain(|&(place, _)| !writes.may_change(&self.aliases, &editor.function.objects, place));
        }
    }

    pub fn leave(&mut self, block: BlockId) {
        self.at_end[block] = Some(std::mem::take(&mut self.known));
        self.spread_at_end[block] = std::mem::take(&mut self.spread);
    }

    /// The value that `inst` would give, if it is a strided load or a gather.
    pub fn spread_load(&self, editor: &mut Editor, inst: &Inst) -> Option<Value> {
        spread::load(&self.spread, editor, inst)
    }

    /// The value that a load from `place` would give.
    pub fn load(&mut self, editor: &mut Editor, place: Place) -> Option<Value> {
        let covers = |known: Place| {
            let (outer, inner) = (known.bytes(), place.bytes());
            match known.mask {
                Some(_) => holds_lanes(editor, known, place),
                None => known.address == place.address && outer.start <= inner.start && inner.end <= outer.end,
            }
        };
        let &(known, contents) = self.known.iter().rfind(|(known, _)| covers(*known))?;
        let scalars = !known.ty.is_vector() && !place.ty.is_vector() && place.mask.is_none();
        if known.ty == place.ty {
            let value = self.materialize(editor, contents, known.ty);
            let Some(mask) = place.mask.filter(|&mask| !self.cleared.contains(&(value, mask))) else {
                return Some(value);
            };
            let zero = editor.constant(Const::from_bits(place.ty.scalar, 0), place.ty.lanes);
            Some(editor.select(mask, value, zero))
        } else if let Contents::Value(value) = contents
            && let Some(constant) = editor.as_const(value).filter(|_| scalars)
        {
            let bits = constant.bits() >> (8 * (place.offset - known.offset));
            Some(editor.constant(Const::from_bits(place.ty.scalar, bits), 1))
        } else if scalars && known.bytes() == place.bytes() {
            let value = self.materialize(editor, contents, known.ty);
            Some(editor.cast(Op::Bitcast, value, place.ty.scalar))
        } else {
            None
        }
    }

    /// Whether `place` already holds `value`.
    pub fn holds(&self, place: Place, value: Value) -> bool {
        self.known.contains(&(place, Contents::Value(value)))
    }

    /// Notes what `inst` changes and reveals.
    pub fn record(&mut self, editor: &mut Editor, inst: &Inst) {
        spread::record(&mut self.spread, editor, inst);
        let place = Place::under_mask(editor.function, inst);
        let mut learned = place.map(|place| (place, *inst.results.first().unwrap_or(&inst.args[inst.args.len() - 1])));
        if let Some((place @ Place { mask: Some(mask), .. }, value)) = learned {
            let is_wider = |known: Place| known != place && holds_lanes(editor, known, place);
            if matches!(inst.kind, InstKind::Load(_)) {
                self.cleared.insert((value, mask));
            } else if let Some(&(wider, Contents::Value(old))) = self.known.iter().rfind(|it| is_wider(it.0)) {
                // The other lanes keep what they are known to hold.
                learned = Some((wider, editor.select(mask, value, old)));
            }
        }
        if let Some(touch) = Touch::written_by(editor.function, inst).map(|touch| place.map_or(touch, Touch::Place)) {
            self.known.retain(|&(place, _)| !self.aliases.changes(&editor.function.objects, touch, place));
        }
        if let Some((place, value)) = learned {
            if self.known.len() >= MOST_PLACES {
                self.known.remove(0);
            }
            self.known.push((place, Contents::Value(value)));
        }
    }

    fn materialize(&mut self, editor: &mut Editor, contents: Contents, ty: Type) -> Value {
        let mut unfilled = Vec::new();
        let result = self.value_of(editor, contents, ty, &mut unfilled);
        while let Some(merge) = unfilled.pop() {
            for (from, contents) in std::mem::take(&mut self.merges[merge].incoming) {
                let value = self.value_of(editor, contents, ty, &mut unfilled);
                editor.pass(from, self.merges[merge].block, value);
            }
        }
        result
    }

    fn value_of(&mut self, editor: &mut Editor, contents: Contents, ty: Type, unfilled: &mut Vec<usize>) -> Value {
        match contents {
            Contents::Value(value) => value,
            Contents::Merged(index) => {
                let Merge { block, param, .. } = &mut self.merges[index];
                *param.get_or_insert_with(|| {
                    unfilled.push(index);
                    editor.add_param(*block, ty)
                })
            }
        }
    }
}

/// Whether `outer` is the same vector as `inner`, with at least its lanes.
fn holds_lanes(editor: &Editor, outer: Place, inner: Place) -> bool {
    fn implies(editor: &Editor, narrow: Value, wide: Value, depth: u32) -> bool {
        narrow == wide
            || matches!(editor.def(narrow), Def::Binary(Op::And, a, b)
                if depth > 0 && [a, b].into_iter().any(|part| implies(editor, part, wide, depth - 1)))
    }
    (outer.address, outer.offset, outer.ty) == (inner.address, inner.offset, inner.ty)
        && outer.mask.is_none_or(|wide| inner.mask.is_some_and(|narrow| implies(editor, narrow, wide, 4)))
}
