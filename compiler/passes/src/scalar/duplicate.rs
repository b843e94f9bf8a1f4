//! Copies blocks, and afterwards gives every use the copy of its value that reaches it.

use cranelift_entity::SecondaryMap;
use farro_ir::low::{BlockId, Function, Substitution, Value, Variable, Variables};
use rustc_hash::FxHashMap;

/// Until `finish`, a use of a value from another block stands for whichever copy of that value ran last.
#[derive(Default)]
pub struct Duplicator {
    variables: Variables,
    /// For each value that has or is a copy: the variable that they all set, and its own block.
    copies: SecondaryMap<Value, Option<(Variable, BlockId)>>,
}

impl Duplicator {
    /// A copy of `original` with values of its own and the same successors. Nothing leads to it yet.
    pub fn copy(&mut self, function: &mut Function, original: BlockId) -> BlockId {
        let id = function.blocks.next_key();
        let mut block = function.blocks[original].clone();
        let mut renamed = FxHashMap::default();
        for value in block.params.iter_mut().chain(block.insts.iter_mut().flat_map(|inst| &mut inst.results)) {
            let ty = function.values[*value];
            let (variable, _) = *self.copies[*value].get_or_insert_with(|| {
                let variable = self.variables.declare(ty);
                self.variables.set(original, variable, *value);
                (variable, original)
            });
            let copy = function.values.push(ty);
            self.variables.set(id, variable, copy);
            self.copies[copy] = Some((variable, id));
            renamed.insert(std::mem::replace(value, copy), copy);
        }
        block.map_uses(|value| renamed.get(&value).copied().unwrap_or(value));
        function.layout.push(id);
        function.blocks.push(block)
    }

    /// Restores SSA form and drops unreachable blocks.
    pub fn finish(mut self, function: &mut Function) {
        for &block in &function.layout {
            function.blocks[block].map_uses(|value| match self.copies[value] {
                Some((variable, home)) if home != block => self.variables.get(&mut function.values, block, variable),
                _ => value,
            });
        }
        self.variables.resolve(function, Substitution::default());
    }
}

/// Makes every edge from `block` to `old` lead to `new`.
pub fn redirect(function: &mut Function, block: BlockId, old: BlockId, new: BlockId) {
    let edges = function.blocks[block].terminator.edges_mut();
    edges.into_iter().filter(|edge| edge.to == old).for_each(|edge| edge.to = new);
}
