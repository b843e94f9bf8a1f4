//! The variables that step by a fixed amount in each iteration of a loop.

use super::editor::{Def, Editor};
use farro_analysis::natural_loops::{LoopId, Loops, NaturalLoop};
use farro_ir::Op;
use farro_ir::low::{BlockId, Edge, Function, Value};

#[derive(Clone, Copy)]
pub struct Induction {
    pub param: Value,
    pub start: Value,
    /// A constant, or a value from outside the loop.
    pub step: Value,
    /// `param + step`, which the back edge passes.
    pub next: Value,
}

/// A loop with a preheader and one latch.
pub struct Cycle<'a> {
    pub id: LoopId,
    pub preheader: BlockId,
    pub latch: BlockId,
    pub loops: &'a Loops,
}

impl std::ops::Deref for Cycle<'_> {
    type Target = NaturalLoop;
    fn deref(&self) -> &NaturalLoop {
        &self.loops[self.id]
    }
}

impl<'a> Cycle<'a> {
    /// Outer loops first.
    pub fn all(loops: &'a Loops) -> impl Iterator<Item = Cycle<'a>> {
        loops
            .iter()
            .rev()
            .filter_map(|(id, it)| Some(Cycle { id, preheader: it.preheader?, latch: it.latch()?, loops }))
    }

    pub fn contains(&self, block: BlockId) -> bool {
        self.loops.contains(self.id, block)
    }

    /// Its blocks that lie in no inner loop.
    pub fn own_blocks(&self) -> impl Iterator<Item = BlockId> {
        self.blocks.iter().copied().filter(|&block| self.loops.innermost(block) == Some(self.id))
    }

    pub fn is_invariant(&self, editor: &Editor, value: Value) -> bool {
        !self.contains(editor.home(value))
    }

    /// The edge from `from` to the header, unless there are several.
    pub fn edge_from<'f>(&self, function: &'f Function, from: BlockId) -> Option<&'f Edge> {
        let mut edges = function.blocks[from].terminator.edges().into_iter().filter(|edge| edge.to == self.header);
        edges.next().filter(|_| edges.next().is_none())
    }

    /// Only scalar integers.
    pub fn inductions(&self, editor: &Editor) -> Vec<Induction> {
        let edges = [self.preheader, self.latch].map(|from| self.edge_from(editor.function, from));
        let [Some(entry), Some(back)] = edges else { return Vec::new() };
        let induction = |(&param, &start, &next)| {
            let Def::Binary(Op::Add, a, b) = editor.def(next) else { return None };
            let step = [(a, b), (b, a)].into_iter().find(|&(first, _)| first == param)?.1;
            let is_fixed = editor.as_const(step).is_some() || self.is_invariant(editor, step);
            let ty = editor.ty(param);
            (is_fixed && ty.scalar.is_int() && !ty.is_vector()).then_some(Induction { param, start, step, next })
        };
        itertools::izip!(&editor.function.blocks[self.header].params, &entry.args, &back.args)
            .filter_map(induction)
            .collect()
    }

    /// Adds a variable that starts at `start` and grows by `step`. Both are available in the preheader.
    pub fn add_induction(&self, editor: &mut Editor, start: Value, step: Value) -> Induction {
        let param = editor.add_param(self.header, editor.ty(start));
        editor.block = self.latch;
        let next = editor.binary(Op::Add, param, step);
        editor.pass(self.preheader, self.header, start);
        editor.pass(self.latch, self.header, next);
        Induction { param, start, step, next }
    }
}

impl Induction {
    /// The step, as a value that the editor's block may use.
    pub fn step_in(self, editor: &mut Editor) -> Value {
        editor.as_const(self.step).map_or(self.step, |step| editor.constant(step, 1))
    }
}
