//! Tracks which vectors are known to lie spread out in memory, so that a strided load or a gather is made only once.

use super::editor::Editor;
use super::memory::Touch;
use farro_ir::low::{Access, Inst, InstKind, Spread, Value};
use farro_ir::{Const, Type};

const MOST_KNOWN: usize = 40;

/// The lanes of one access.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Lanes {
    access: Access,
    /// The address, and the stride or the indices.
    operands: [Value; 2],
    mask: Option<Value>,
    ty: Type,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Entry {
    lanes: Lanes,
    value: Value,
    /// Set when it was loaded, so that its inactive lanes are zero.
    is_loaded: bool,
}

impl Lanes {
    fn of(editor: &Editor, inst: &Inst) -> Option<Lanes> {
        let is_fit =
            |access: &&Access| access.spread != Spread::Packed && !editor.function.objects[access.object].volatile;
        let access = inst.access().filter(is_fit)?;
        let (ty, mask) = (editor.ty(*inst.results.first().or(inst.args.last())?), access.masked.then(|| inst.args[2]));
        Some(Lanes { access: Access { masked: false, ..*access }, operands: [inst.args[0], inst.args[1]], mask, ty })
    }

    /// Whether the two are different components of the same strided elements.
    fn are_components(self, other: Lanes, editor: &Editor) -> bool {
        let (gap, size) = (i64::from(self.access.offset.abs_diff(other.access.offset)), self.ty.scalar.bytes());
        (self.access.spread, other.access.spread) == (Spread::Strided, Spread::Strided)
            && (self.operands, self.ty) == (other.operands, other.ty)
            && editor.as_int(self.operands[1]).is_some_and(|stride| (size..=stride.abs() - size).contains(&gap))
    }
}

/// The value that `inst` would give, if it is a load of what is `known`.
pub fn load(known: &[Entry], editor: &mut Editor, inst: &Inst) -> Option<Value> {
    let wanted = Lanes::of(editor, inst).filter(|_| matches!(inst.kind, InstKind::Load(_)))?;
    let covers = |entry: &&Entry| entry.lanes == wanted || entry.lanes == Lanes { mask: None, ..wanted };
    let entry = known.iter().rfind(covers)?;
    let Some(mask) = wanted.mask.filter(|_| entry.lanes != wanted || !entry.is_loaded) else {
        return Some(entry.value);
    };
    let zero = editor.constant(Const::from_bits(wanted.ty.scalar, 0), wanted.ty.lanes);
    Some(editor.select(mask, entry.value, zero))
}

/// Notes what `inst` changes and reveals.
pub fn record(known: &mut Vec<Entry>, editor: &Editor, inst: &Inst) {
    let (own, is_loaded) = (Lanes::of(editor, inst), matches!(inst.kind, InstKind::Load(_)));
    if Touch::written_by(editor.function, inst).is_some() {
        known.retain(|entry| {
            inst.access().is_some_and(|it| !editor.function.objects.may_overlap(it.object, entry.lanes.access.object))
                || own.is_some_and(|own| own.are_components(entry.lanes, editor))
        });
    }
    // The lanes of a scatter, or of a store that stands still, may overwrite each other.
    let keeps_all_lanes =
        |own: &Lanes| own.access.spread == Spread::Strided && editor.as_int(own.operands[1]) != Some(0);
    if let Some(lanes) = own.filter(|own| is_loaded || keeps_all_lanes(own)) {
        known.drain(..usize::from(known.len() >= MOST_KNOWN));
        known.push(Entry {
            lanes,
            value: if is_loaded { inst.results[0] } else { inst.args[inst.args.len() - 1] },
            is_loaded,
        });
    }
}
