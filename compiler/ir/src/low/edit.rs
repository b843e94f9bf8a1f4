//! Small questions about functions, and the edits that many passes share.

use super::{Access, Block, BlockId, Cfg, Function, Inst, InstKind, Spread, Terminator, Value};
use crate::{Isa, Linkage, ObjectId, Objects, Symbol, Type};
use cranelift_entity::packed_option::PackedOption;
use cranelift_entity::{PrimaryMap, SecondaryMap};
use farro_source::Span;

impl Function {
    /// An exported function with no blocks and no results.
    pub fn new(name: Symbol) -> Function {
        Function {
            source_name: name.to_string(),
            name,
            span: Span::default(),
            linkage: Linkage::Export,
            isa: Isa::Base,
            narrower: None,
            results: Vec::new(),
            objects: Objects::default(),
            values: PrimaryMap::new(),
            blocks: PrimaryMap::new(),
            layout: Vec::new(),
        }
    }

    pub fn entry(&self) -> BlockId {
        self.layout[0]
    }

    pub fn add_param(&mut self, block: BlockId, ty: Type) -> Value {
        let value = self.values.push(ty);
        self.blocks[block].params.push(value);
        value
    }

    /// Every instruction, in layout order.
    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.layout.iter().flat_map(|&block| &self.blocks[block].insts)
    }

    /// Drops the other parameters of every block but the entry, with their arguments. Returns whether there were any.
    pub fn retain_params(&mut self, keep: impl Fn(Value) -> bool) -> bool {
        if self.layout[1..].iter().all(|&block| self.blocks[block].params.iter().all(|&param| keep(param))) {
            return false;
        }
        for &block in &self.layout {
            let mut terminator = std::mem::take(&mut self.blocks[block].terminator);
            for edge in terminator.edges_mut() {
                let mut params = self.blocks[edge.to].params.iter();
                edge.args.retain(|_| params.next().is_some_and(|&param| keep(param)));
            }
            self.blocks[block].terminator = terminator;
        }
        self.layout[1..].iter().for_each(|&block| self.blocks[block].params.retain(|&param| keep(param)));
        true
    }

    /// Empties the blocks that the entry does not reach, and takes them out of the layout.
    pub fn remove_unreachable(&mut self, cfg: &Cfg) {
        for block in self.layout.extract_if(.., |block| !cfg.is_reachable(*block)) {
            self.blocks[block] = Block::default();
        }
    }
}

impl Block {
    /// Every use of a value, the terminator's included.
    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.insts.iter().flat_map(|inst| inst.args.iter().copied()).chain(self.terminator.uses())
    }

    /// The parameters, then the instructions' results.
    pub fn definitions(&self) -> impl Iterator<Item = Value> {
        self.params.iter().chain(self.insts.iter().flat_map(|inst| &inst.results)).copied()
    }

    pub fn map_uses(&mut self, mut map: impl FnMut(Value) -> Value) {
        for arg in self.insts.iter_mut().flat_map(|inst| &mut inst.args) {
            *arg = map(*arg);
        }
        self.terminator.map_uses(map);
    }
}

impl Terminator {
    /// The values that the terminator itself reads, leaving out those that its edges pass.
    pub fn operands(&self) -> &[Value] {
        match self {
            Terminator::Branch { condition: value, .. } | Terminator::Table { index: value, .. } => {
                std::slice::from_ref(value)
            }
            Terminator::Return(values) => values,
            Terminator::Jump(_) | Terminator::Unreachable => &[],
        }
    }

    pub fn uses(&self) -> impl Iterator<Item = Value> {
        self.operands().iter().chain(self.edges().into_iter().flat_map(|edge| &edge.args)).copied()
    }

    pub fn map_uses(&mut self, mut map: impl FnMut(Value) -> Value) {
        match self {
            Terminator::Branch { condition: value, .. } | Terminator::Table { index: value, .. } => {
                *value = map(*value)
            }
            Terminator::Return(values) => values.iter_mut().for_each(|value| *value = map(*value)),
            Terminator::Jump(_) | Terminator::Unreachable => {}
        }
        for arg in self.edges_mut().into_iter().flat_map(|edge| &mut edge.args) {
            *arg = map(*arg);
        }
    }
}

impl Inst {
    /// An instruction with one result.
    pub fn new(kind: InstKind, args: &[Value], result: Value, span: Span) -> Inst {
        Inst { kind, args: args.into(), results: smallvec::smallvec![result], span }
    }

    pub fn access(&self) -> Option<&Access> {
        match &self.kind {
            InstKind::Load(access) | InstKind::Store(access) => Some(access),
            _ => None,
        }
    }

    pub fn access_mut(&mut self) -> Option<&mut Access> {
        match &mut self.kind {
            InstKind::Load(access) | InstKind::Store(access) => Some(access),
            _ => None,
        }
    }
}

impl Access {
    /// A packed access with no offset and no mask, which may trap.
    pub fn plain(object: ObjectId) -> Access {
        Access { object, offset: 0, spread: Spread::Packed, masked: false, safe: false }
    }

    /// Whether it covers all the bytes of its type, side by side.
    pub fn is_dense(self) -> bool {
        self.spread == Spread::Packed && !self.masked
    }
}

/// Values that stand for other values.
#[derive(Default)]
pub struct Substitution {
    replacements: SecondaryMap<Value, PackedOption<Value>>,
}

impl Substitution {
    pub fn insert(&mut self, old: Value, new: Value) {
        let new = self.resolve(new);
        if old != new {
            self.replacements[old] = new.into();
        }
    }

    /// The end of the chain of replacements that starts at `value`.
    pub fn resolve(&mut self, mut value: Value) -> Value {
        while let Some(next) = self.replacements[value].expand() {
            let skip = self.replacements[next].expand().unwrap_or(next);
            self.replacements[value] = skip.into();
            value = skip;
        }
        value
    }

    pub fn is_empty(&self) -> bool {
        self.replacements.is_empty()
    }

    /// Rewrites every use in `function`.
    pub fn apply(&mut self, function: &mut Function) {
        if !self.is_empty() {
            for &block in &function.layout {
                function.blocks[block].map_uses(|value| self.resolve(value));
            }
        }
    }
}
