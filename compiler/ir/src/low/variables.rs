//! Turns mutable variables into SSA values, with block parameters only where a read needs them.

use super::{BlockId, Cfg, Function, Inst, InstKind, Substitution, Value};
use crate::{Const, Type};
use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Variable(u32);
entity_impl!(Variable, "var");

struct History {
    ty: Type,
    /// The blocks that set the variable.
    writers: SmallVec<[BlockId; 2]>,
    /// Values that stand for the variable at the start of a block, until `resolve` replaces them.
    reads: Vec<(BlockId, Value)>,
}

/// Reads and writes must be given in order within each block; blocks may come in any order.
#[derive(Default)]
pub struct Variables {
    histories: PrimaryMap<Variable, History>,
    /// The latest value in each block, and whether the block wrote it.
    latest: FxHashMap<(Variable, BlockId), (Value, bool)>,
}

impl Variables {
    pub fn declare(&mut self, ty: Type) -> Variable {
        self.histories.push(History { ty, writers: SmallVec::new(), reads: Vec::new() })
    }

    pub fn get(&mut self, values: &mut PrimaryMap<Value, Type>, block: BlockId, variable: Variable) -> Value {
        let history = &mut self.histories[variable];
        let read = || {
            let placeholder = values.push(history.ty);
            history.reads.push((block, placeholder));
            (placeholder, false)
        };
        self.latest.entry((variable, block)).or_insert_with(read).0
    }

    pub fn set(&mut self, block: BlockId, variable: Variable, value: Value) {
        if !self.latest.insert((variable, block), (value, true)).is_some_and(|(_, written)| written) {
            self.histories[variable].writers.push(block);
        }
    }

    /// Drops unreachable blocks, and gives each read the value that reaches it: zero where none does. Applies
    /// `substitution` along the way.
    pub fn resolve(self, function: &mut Function, mut substitution: Substitution) {
        let cfg = Cfg::new(function);
        function.remove_unreachable(&cfg);
        let frontiers = cfg.frontiers();
        let mut zeros = FxHashMap::default();
        let mut zero_insts = Vec::new();
        // The last variable for which each block was found to be a join.
        let mut joins = SecondaryMap::<BlockId, Option<Variable>>::new();
        for (variable, history) in self.histories.iter().filter(|(_, history)| !history.reads.is_empty()) {
            let mut sites: Vec<BlockId> = history.writers.iter().copied().filter(|&at| cfg.is_reachable(at)).collect();
            let mut next = 0;
            while let Some(&site) = sites.get(next) {
                next += 1;
                sites.extend(frontiers[site].iter().filter(|&&join| joins[join].replace(variable) != Some(variable)));
            }
            let nearest = NearestSite::new(&cfg, sites);
            let mut params = FxHashMap::default();
            let mut unfilled = Vec::new();
            let mut reaching = |function: &mut Function, unfilled: &mut Vec<BlockId>, block, at_start: bool| {
                let from_join = at_start && joins[block] == Some(variable);
                let above = if at_start && !from_join { cfg.dominator(block) } else { Some(block) };
                let Some(site) = above.and_then(|block| nearest.find(&cfg, block)) else {
                    return *zeros.entry(history.ty).or_insert_with(|| {
                        let zero = function.values.push(history.ty);
                        let kind = InstKind::Const(Const::from_bits(history.ty.scalar, 0));
                        zero_insts.push(Inst::new(kind, &[], zero, function.span));
                        zero
                    });
                };
                match self.latest.get(&(variable, site)) {
                    Some(&(value, true)) if !from_join => value,
                    _ => *params.entry(site).or_insert_with(|| {
                        unfilled.push(site);
                        function.add_param(site, history.ty)
                    }),
                }
            };
            for &(block, placeholder) in history.reads.iter().filter(|(block, _)| cfg.is_reachable(*block)) {
                substitution.insert(placeholder, reaching(function, &mut unfilled, block, true));
            }
            while let Some(join) = unfilled.pop() {
                for &from in cfg.predecessors(join) {
                    let value = reaching(function, &mut unfilled, from, false);
                    let edges = function.blocks[from].terminator.edges_mut();
                    edges.into_iter().filter(|edge| edge.to == join).for_each(|edge| edge.args.push(value));
                }
            }
        }
        let entry = function.entry();
        function.blocks[entry].insts.splice(..0, zero_insts);
        substitution.apply(function);
    }
}

/// Finds, among some blocks, the nearest one that dominates a given block.
struct NearestSite {
    /// The answer from each place in the dominator tree's preorder onward.
    steps: Vec<(u32, Option<BlockId>)>,
}

impl NearestSite {
    fn new(cfg: &Cfg, mut sites: Vec<BlockId>) -> NearestSite {
        sites.sort_unstable_by_key(|&site| cfg.subtree(site).start);
        sites.dedup();
        let (mut steps, mut open) = (vec![(0, None)], Vec::new());
        for site in sites.into_iter().map(Some).chain([None]) {
            let start = site.map_or(u32::MAX, |site| cfg.subtree(site).start);
            while let Some(closed) = open.pop_if(|open| cfg.subtree(*open).end <= start) {
                steps.push((cfg.subtree(closed).end, open.last().copied()));
            }
            steps.push((start, site));
            open.extend(site);
        }
        NearestSite { steps }
    }

    fn find(&self, cfg: &Cfg, block: BlockId) -> Option<BlockId> {
        self.steps[self.steps.partition_point(|&(start, _)| start <= cfg.subtree(block).start) - 1].1
    }
}
