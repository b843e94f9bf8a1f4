//! Which instructions may touch the same memory, and which may run where the program would not run them.

use super::editor::{Def, Editor};
use cranelift_entity::{EntitySet, SecondaryMap};
use farro_ir::low::{Access, BlockId, Cfg, Function, Inst, InstKind, Spread, Value};
use farro_ir::{Effect, ObjectId, Objects, Op, Storage, Type};

/// A run of bytes that a load or store covers entirely.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub address: Value,
    pub offset: i32,
    pub ty: Type,
    pub object: ObjectId,
    /// Only these lanes are covered.
    pub mask: Option<Value>,
}

impl Place {
    /// `None` for any access that is masked, spread out or volatile, and for other instructions.
    pub fn of(function: &Function, inst: &Inst) -> Option<Place> {
        Place::under_mask(function, inst).filter(|place| place.mask.is_none())
    }

    /// Like `of`, but the access may be masked.
    pub fn under_mask(function: &Function, inst: &Inst) -> Option<Place> {
        let &Access { object, offset, masked, .. } = inst
            .access()
            .filter(|access| access.spread == Spread::Packed && !function.objects[access.object].volatile)?;
        let ty = function.values[*inst.results.first().or(inst.args.last())?];
        Some(Place { address: inst.args[0], offset, ty, object, mask: masked.then(|| inst.args[1]) })
    }

    pub fn bytes(self) -> std::ops::Range<i64> {
        self.offset.into()..i64::from(self.offset) + self.ty.scalar.bytes() * i64::from(self.ty.lanes)
    }

    /// Both addresses must have been computed in the same iteration of any loop that changes them.
    pub fn may_overlap(self, other: Place, objects: &Objects) -> bool {
        if self.address == other.address {
            self.bytes().start < other.bytes().end && other.bytes().start < self.bytes().end
        } else {
            objects.may_overlap(self.object, other.object)
        }
    }

    pub fn access(self) -> Access {
        Access { offset: self.offset, ..Access::plain(self.object) }
    }
}

/// One way in which an instruction uses memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Touch {
    Place(Place),
    Object(ObjectId),
    /// Whatever a callee can reach.
    Call,
}

impl Touch {
    fn of_access(function: &Function, inst: &Inst, access: Access) -> Touch {
        Place::of(function, inst).map_or(Touch::Object(access.object), Touch::Place)
    }

    pub fn written_by(function: &Function, inst: &Inst) -> Option<Touch> {
        match inst.kind {
            InstKind::Store(access) => Some(Touch::of_access(function, inst, access)),
            InstKind::Call { effect, .. } if effect >= Effect::WritesArguments => Some(Touch::Call),
            _ => None,
        }
    }

    pub fn read_by(function: &Function, inst: &Inst) -> Option<Touch> {
        match inst.kind {
            InstKind::Load(access) => Some(Touch::of_access(function, inst, access)),
            InstKind::Call { effect, .. } if effect >= Effect::ReadsArguments => Some(Touch::Call),
            _ => None,
        }
    }
}

/// The locals that nothing but this function's own loads and stores can reach.
pub struct Aliases {
    private: EntitySet<ObjectId>,
}

impl Aliases {
    pub fn new(function: &Function, cfg: &Cfg) -> Aliases {
        let (mut private, mut escaped) = (EntitySet::new(), Vec::new());
        let mut origins = SecondaryMap::<Value, Option<ObjectId>>::new();
        for block in cfg.order.iter().map(|&block| &function.blocks[block]) {
            for inst in &block.insts {
                let mut args = &inst.args[..];
                match inst.kind {
                    InstKind::Base(object) if matches!(function.objects[object].storage, Storage::Local { .. }) => {
                        private.insert(object);
                        origins[inst.results[0]] = Some(object);
                    }
                    InstKind::Op(Op::Add | Op::Sub) if origins[args[0]].and(origins[args[1]]).is_none() => {
                        origins[inst.results[0]] = origins[args[0]].or(origins[args[1]]);
                        continue;
                    }
                    InstKind::Load(access) | InstKind::Store(access) if origins[args[0]] == Some(access.object) => {
                        args = &args[1..];
                    }
                    InstKind::Load(access) | InstKind::Store(access) => escaped.push(access.object),
                    _ => {}
                }
                escaped.extend(args.iter().filter_map(|&arg| origins[arg]));
            }
            escaped.extend(block.terminator.uses().filter_map(|value| origins[value]));
        }
        escaped.into_iter().for_each(|object| _ = private.remove(object));
        Aliases { private }
    }

    pub fn is_private(&self, object: ObjectId) -> bool {
        self.private.contains(object)
    }

    pub fn reaches(&self, objects: &Objects, touch: Touch, place: Place) -> bool {
        match touch {
            Touch::Place(other) => place.may_overlap(other, objects),
            Touch::Object(object) => objects.may_overlap(object, place.object),
            Touch::Call => !self.is_private(place.object),
        }
    }

    /// Whether a write to `touch` may change what `place` holds.
    pub fn changes(&self, objects: &Objects, touch: Touch, place: Place) -> bool {
        !objects[place.object].read_only && self.reaches(objects, touch, place)
    }
}

/// What some blocks may write.
pub struct Writes {
    /// `None` when there are too many to go through.
    touches: Option<Vec<Touch>>,
}

impl Writes {
    const MOST: usize = 96;

    /// Only to be asked about places whose addresses are computed outside `blocks`.
    pub fn in_blocks(function: &Function, blocks: &[BlockId]) -> Writes {
        let mut touches = Vec::new();
        let insts = blocks.iter().flat_map(|&block| &function.blocks[block].insts);
        for touch in insts.filter_map(|inst| Touch::written_by(function, inst)) {
            // Past half the limit, precision gives way so that many stores to few objects still fit.
            let touch = match touch {
                Touch::Place(place) if touches.len() >= Writes::MOST / 2 => Touch::Object(place.object),
                _ => touch,
            };
            if !touches.contains(&touch) {
                touches.push(touch);
            }
            if touches.len() > Writes::MOST {
                return Writes { touches: None };
            }
        }
        Writes { touches: Some(touches) }
    }

    pub fn may_change(&self, aliases: &Aliases, objects: &Objects, place: Place) -> bool {
        match &self.touches {
            Some(touches) => touches.iter().any(|&touch| aliases.changes(objects, touch, place)),
            None => !objects[place.object].read_only,
        }
    }
}

/// Whether `inst` has to run even when nothing uses its results.
pub fn has_effect(objects: &Objects, inst: &Inst) -> bool {
    match inst.kind {
        InstKind::Store(_) | InstKind::Prefetch => true,
        InstKind::Load(access) => objects[access.object].volatile,
        InstKind::Call { effect, .. } => effect >= Effect::WritesArguments,
        _ => false,
    }
}

/// Whether `inst` has no effect and cannot trap, wherever its operands are available.
pub fn is_speculable(editor: &Editor, inst: &Inst) -> bool {
    match inst.kind {
        InstKind::Op(Op::Div | Op::Rem) if editor.ty(inst.args[1]).scalar.is_int() => {
            editor.as_int(inst.args[1]).is_some_and(|divisor| divisor != 0 && divisor != -1)
        }
        InstKind::Const(_) | InstKind::Op(_) | InstKind::Base(_) | InstKind::Function(_) => true,
        InstKind::Load(access) => {
            Place::of(editor.function, inst).is_some_and(|place| access.safe || is_inside_base(editor, place))
        }
        _ => false,
    }
}

/// Whether `inst` may raise a floating-point exception, which `-ffpe-trap` turns into a trap.
pub fn may_raise(editor: &Editor, inst: &Inst) -> bool {
    matches!(inst.kind, InstKind::Op(op) if !matches!(op, Op::Select | Op::Splat | Op::Bitcast | Op::Neg | Op::Abs))
        && inst.args.iter().any(|&arg| editor.ty(arg).scalar.is_float())
}

/// Whether `place` lies at a fixed position within a static or local object.
pub fn is_inside_base(editor: &Editor, place: Place) -> bool {
    editor.def(place.address) == Def::Base(place.object)
        && place.offset >= 0
        && place.bytes().end as u64 <= editor.function.objects.readable_bytes(place.object)
}
