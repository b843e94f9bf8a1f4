//! The loops of a low-IR function, and how they nest.
//!
//! A loop is a header with the blocks that lead back to it and that it dominates. A cycle with two entries is no loop.

use cranelift_entity::{PrimaryMap, SecondaryMap, entity_impl};
use farro_ir::low::{BlockId, Cfg, Function, Terminator};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LoopId(u32);
entity_impl!(LoopId, "loop");

pub struct NaturalLoop {
    pub header: BlockId,
    pub parent: Option<LoopId>,
    pub is_innermost: bool,
    /// In reverse postorder, with those of inner loops.
    pub blocks: Vec<BlockId>,
    /// The blocks with an edge back to the header.
    pub latches: Vec<BlockId>,
    /// The blocks with an edge out of the loop.
    pub exiting: Vec<BlockId>,
    /// The only way in, if that block leads nowhere else.
    pub preheader: Option<BlockId>,
    /// The nearest block that dominates every latch and exit.
    last_certain: BlockId,
}

impl NaturalLoop {
    pub fn latch(&self) -> Option<BlockId> {
        match self.latches[..] {
            [latch] => Some(latch),
            _ => None,
        }
    }

    /// How many instructions it holds.
    pub fn size(&self, function: &Function) -> usize {
        self.blocks.iter().map(|&block| function.blocks[block].insts.len()).sum()
    }

    /// Whether `block` has run by the time that the first iteration ends, in whatever way.
    pub fn always_runs(&self, cfg: &Cfg, block: BlockId) -> bool {
        cfg.dominates(block, self.last_certain)
    }
}

/// Inner loops come before those that hold them.
pub struct Loops {
    loops: PrimaryMap<LoopId, NaturalLoop>,
    innermost: SecondaryMap<BlockId, Option<LoopId>>,
}

impl std::ops::Deref for Loops {
    type Target = PrimaryMap<LoopId, NaturalLoop>;
    fn deref(&self) -> &Self::Target {
        &self.loops
    }
}

impl Loops {
    pub fn new(function: &Function, cfg: &Cfg) -> Loops {
        let mut all = Loops { loops: PrimaryMap::new(), innermost: SecondaryMap::new() };
        for &header in cfg.order.iter().rev() {
            let (latches, entries): (Vec<_>, Vec<_>) =
                cfg.predecessors(header).iter().partition(|&&from| cfg.dominates(header, from));
            if latches.is_empty() {
                continue;
            }
            let preheader = match entries[..] {
                [only] if matches!(function.blocks[only].terminator, Terminator::Jump(_)) => Some(only),
                _ => None,
            };
            let id = all.loops.push(NaturalLoop {
                header,
                parent: None,
                is_innermost: true,
                blocks: Vec::new(),
                last_certain: latches[0],
                latches,
                exiting: Vec::new(),
                preheader,
            });
            all.claim_blocks(cfg, id);
        }
        for &block in &cfg.order {
            let edges = function.blocks[block].terminator.edges();
            let mut around = all.innermost[block];
            while let Some(id) = around {
                if edges.iter().any(|edge| !all.contains(id, edge.to)) {
                    all.loops[id].exiting.push(block);
                }
                all.loops[id].blocks.push(block);
                around = all.loops[id].parent;
            }
        }
        for found in all.loops.values_mut() {
            for &end in found.exiting.iter().chain(&found.latches) {
                while !cfg.dominates(found.last_certain, end) {
                    found.last_certain = cfg.dominator(found.last_certain).unwrap_or(found.header);
                }
            }
        }
        all
    }

    /// Walks back from the latches, stepping over the loops already found.
    fn claim_blocks(&mut self, cfg: &Cfg, id: LoopId) {
        self.innermost[self.loops[id].header] = Some(id);
        let mut pending = self.loops[id].latches.clone();
        while let Some(block) = pending.pop() {
            match self.around(block).last() {
                None => {
                    self.innermost[block] = Some(id);
                    pending.extend(cfg.predecessors(block));
                }
                Some(inner) if inner != id => {
                    self.loops[inner].parent = Some(id);
                    self.loops[id].is_innermost = false;
                    pending.extend(cfg.predecessors(self.loops[inner].header));
                }
                Some(_) => {}
            }
        }
    }

    pub fn innermost(&self, block: BlockId) -> Option<LoopId> {
        self.innermost[block]
    }

    /// The loops that hold `block`, innermost first.
    pub fn around(&self, block: BlockId) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.innermost[block], |&id| self.loops[id].parent)
    }

    pub fn contains(&self, id: LoopId, block: BlockId) -> bool {
        self.around(block).find(|&around| around >= id) == Some(id)
    }

    /// The loop that starts at `block`.
    pub fn headed_by(&self, block: BlockId) -> Option<LoopId> {
        self.innermost[block].filter(|&id| self.loops[id].header == block)
    }
}
