//! Decides where constants and the addresses of objects are made.
//!
//! Those that cost one instruction or none are made again next to their uses, where they tie up no register for long.
//! The others are made before the loops that use them.

use super::editor::{Def, Editor};
use super::hoist::is_worthwhile;
use super::{CFG_AND_LOOPS, LowFacts};
use crate::{Context, Pass};
use cranelift_entity::{PrimaryMap, SecondaryMap};
use farro_analysis::natural_loops::{LoopId, Loops, NaturalLoop};
use farro_ir::low::{BlockId, Function, InstKind, Value};
use farro_ir::{Op, Storage, Type};
use rustc_hash::FxHashMap;

pub const PASS: Pass<Function> =
    Pass { name: "constants", needs: CFG_AND_LOOPS, invalidates: &[], after: &["loop_form"], run };

/// How many addresses of objects one loop keeps in registers.
const MOST_BASES: usize = 6;

struct Placer<'a> {
    editor: Editor<'a>,
    loops: &'a Loops,
    /// Whether each loop should keep constants, and whether it makes calls.
    kinds: PrimaryMap<LoopId, (bool, bool)>,
    bases: SecondaryMap<BlockId, usize>,
    before_loops: FxHashMap<(BlockId, Def, Type), Value>,
    /// Those made in the current block since its last call.
    nearby: FxHashMap<(Def, Type), Value>,
}

fn is_call(kind: &InstKind) -> bool {
    matches!(kind, InstKind::Call { .. } | InstKind::Op(Op::Math(_)))
}

/// Whether any of these blocks that is not cold makes a call.
pub(super) fn has_calls(function: &Function, blocks: &[BlockId]) -> bool {
    let warm = blocks.iter().map(|&block| &function.blocks[block]).filter(|block| !block.cold);
    warm.flat_map(|block| &block.insts).any(|inst| is_call(&inst.kind))
}

fn run(function: &mut Function, facts: &LowFacts, _: &mut Context) -> bool {
    let classify = |found: &NaturalLoop| (is_worthwhile(function, found), has_calls(function, &found.blocks));
    let kinds = facts.loops().values().map(classify).collect();
    let mut placer = Placer {
        editor: Editor::new(function, None),
        loops: facts.loops(),
        kinds,
        bases: SecondaryMap::new(),
        before_loops: FxHashMap::default(),
        nearby: FxHashMap::default(),
    };
    for &block in &facts.cfg().order {
        placer.nearby.clear();
        for mut inst in std::mem::take(&mut placer.editor.function.blocks[block].insts) {
            if !matches!(inst.kind, InstKind::Const(_) | InstKind::Base(_)) {
                placer.editor.span = inst.span;
                inst.args.iter_mut().for_each(|arg| *arg = placer.provide(*arg, block));
                if is_call(&inst.kind) {
                    placer.nearby.clear();
                }
                placer.editor.function.blocks[block].insts.push(inst);
            }
        }
        let mut terminator = std::mem::take(&mut placer.editor.function.blocks[block].terminator);
        terminator.map_uses(|value| placer.provide(value, block));
        placer.editor.function.blocks[block].terminator = terminator;
    }
    true
}

impl Placer<'_> {
    /// What `block` should use in place of `value`.
    fn provide(&mut self, value: Value, block: BlockId) -> Value {
        let (def, ty) = (self.editor.def(value), self.editor.ty(value));
        let (kind, is_costly) = match def {
            Def::Const(constant) => (InstKind::Const(constant), ty.is_vector() || ty.scalar.is_float()),
            Def::Base(object) => {
                let in_frame =
                    matches!(self.editor.function.objects[object].storage, Storage::Local { bytes: Some(..64) });
                (InstKind::Base(object), !in_frame)
            }
            _ => return value,
        };
        if let Some(preheader) = self.preheader_for(block, def).filter(|_| is_costly) {
            if let Some(&made) = self.before_loops.get(&(preheader, def, ty)) {
                return made;
            }
            self.bases[preheader] += usize::from(matches!(def, Def::Base(_)));
            if matches!(def, Def::Const(_)) || self.bases[preheader] <= MOST_BASES {
                self.editor.block = preheader;
                return *self.before_loops.entry((preheader, def, ty)).or_insert(self.editor.emit(kind, &[], ty));
            }
        }
        self.editor.block = block;
        *self.nearby.entry((def, ty)).or_insert_with(|| self.editor.emit(kind, &[], ty))
    }

    fn preheader_for(&self, block: BlockId, def: Def) -> Option<BlockId> {
        let keeps = |&id: &LoopId| matches!(self.kinds[id], (true, false));
        // An address is cheap enough to make on each entry to the innermost loop.
        let levels = if matches!(def, Def::Base(_)) { 1 } else { usize::MAX };
        let outermost = self.loops.around(block).take(levels).take_while(keeps).last()?;
        self.loops[outermost].preheader.filter(|_| !self.editor.function.blocks[block].cold)
    }
}
