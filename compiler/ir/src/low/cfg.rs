//! The shape of a function's control flow: predecessors, a visiting order and dominators.

use super::{BlockId, Function};
use cranelift_entity::SecondaryMap;
use smallvec::SmallVec;

const NONE: u32 = u32::MAX;

#[derive(Clone)]
struct Node {
    predecessors: SmallVec<[BlockId; 2]>,
    /// The place in `Cfg::order`, or `NONE` when unreachable.
    rank: u32,
    dominator: Option<BlockId>,
    /// The blocks that this one dominates have the numbers `first..end` in a preorder of the dominator tree.
    first: u32,
    end: u32,
}

impl Default for Node {
    fn default() -> Node {
        Node { predecessors: SmallVec::new(), rank: NONE, dominator: None, first: 0, end: 0 }
    }
}

/// Covers the blocks that the entry reaches. Any change to an edge's destination makes it stale.
pub struct Cfg {
    /// Reverse postorder: a block comes after its dominators, and after its predecessors but for back edges.
    pub order: Vec<BlockId>,
    nodes: SecondaryMap<BlockId, Node>,
}

impl Cfg {
    pub fn new(function: &Function) -> Cfg {
        let mut cfg = Cfg { order: Vec::new(), nodes: SecondaryMap::with_capacity(function.blocks.len()) };
        let mut number = SecondaryMap::with_default(NONE);
        let (mut preorder, mut parents) = (Vec::new(), Vec::new());
        let mut stack = vec![(function.entry(), Some(0))];
        while let Some((block, parent)) = stack.pop() {
            let Some(parent) = parent else {
                cfg.order.push(block);
                continue;
            };
            if number[block] != NONE {
                continue;
            }
            number[block] = preorder.len() as u32;
            preorder.push(block);
            parents.push(parent);
            stack.push((block, None));
            for edge in function.blocks[block].terminator.edges() {
                let predecessors = &mut cfg.nodes[edge.to].predecessors;
                if predecessors.last() != Some(&block) {
                    predecessors.push(block);
                    stack.push((edge.to, Some(number[block])));
                }
            }
        }
        cfg.order.reverse();
        for (rank, &block) in (0..).zip(&cfg.order) {
            cfg.nodes[block].rank = rank;
        }
        let dominators = semi_nca(&parents, |at| cfg.predecessors(preorder[at]).iter().map(|&from| number[from]));
        for (&block, dominator) in preorder.iter().zip(dominators).skip(1) {
            cfg.nodes[block].dominator = Some(preorder[dominator as usize]);
        }
        cfg.number_dominator_tree();
        cfg
    }

    fn number_dominator_tree(&mut self) {
        let mut sizes = SecondaryMap::<BlockId, u32>::with_default(1);
        for &block in self.order.iter().rev() {
            if let Some(dominator) = self.nodes[block].dominator {
                sizes[dominator] += sizes[block];
            }
        }
        // Each `end` grows to its final value as the block's children take their numbers.
        for &block in &self.order {
            let first = self.nodes[block].dominator.map_or(0, |dominator| {
                let next = &mut self.nodes[dominator].end;
                std::mem::replace(next, *next + sizes[block])
            });
            (self.nodes[block].first, self.nodes[block].end) = (first, first + 1);
        }
    }

    /// Each block with an edge to `block`, once.
    pub fn predecessors(&self, block: BlockId) -> &[BlockId] {
        &self.nodes[block].predecessors
    }

    pub fn is_reachable(&self, block: BlockId) -> bool {
        self.nodes[block].rank != NONE
    }

    /// The place of `block` in `order`.
    pub fn rank(&self, block: BlockId) -> u32 {
        self.nodes[block].rank
    }

    /// The nearest other block that every path to `block` passes.
    pub fn dominator(&self, block: BlockId) -> Option<BlockId> {
        self.nodes[block].dominator
    }

    /// Every reachable block dominates itself.
    pub fn dominates(&self, a: BlockId, b: BlockId) -> bool {
        self.is_reachable(b) && self.subtree(a).contains(&self.nodes[b].first)
    }

    /// The places in `tree_order` of the blocks that `block` dominates.
    pub fn subtree(&self, block: BlockId) -> std::ops::Range<u32> {
        self.nodes[block].first..self.nodes[block].end
    }

    /// A preorder of the dominator tree, with siblings as in `order`.
    pub fn tree_order(&self) -> Vec<BlockId> {
        let mut blocks = self.order.clone();
        for &block in &self.order {
            blocks[self.nodes[block].first as usize] = block;
        }
        blocks
    }

    /// For each block, the joins where its dominance ends.
    pub fn frontiers(&self) -> SecondaryMap<BlockId, SmallVec<[BlockId; 2]>> {
        let mut frontiers = SecondaryMap::<BlockId, SmallVec<[BlockId; 2]>>::new();
        for &join in &self.order {
            for &from in self.predecessors(join) {
                for block in std::iter::successors(Some(from), |&block| self.dominator(block)) {
                    if Some(block) == self.dominator(join) || frontiers[block].last() == Some(&join) {
                        break;
                    }
                    frontiers[block].push(join);
                }
            }
        }
        frontiers
    }
}

/// Immediate dominators by the Semi-NCA method. Nodes are numbered in the preorder of a depth-first tree.
fn semi_nca<I: Iterator<Item = u32>>(parents: &[u32], predecessors: impl Fn(usize) -> I) -> Vec<u32> {
    let mut semi: Vec<u32> = (0..parents.len() as u32).collect();
    let (mut least, mut ancestor, mut path) = (semi.clone(), parents.to_vec(), Vec::new());
    for node in (1..parents.len()).rev() {
        for from in predecessors(node) {
            let mut at = from as usize;
            while at > node && ancestor[at] as usize > node {
                path.push(at);
                at = ancestor[at] as usize;
            }
            while let Some(below) = path.pop() {
                least[below] = least[below].min(least[at]);
                ancestor[below] = ancestor[at];
                at = below;
            }
            semi[node] = semi[node].min(least[at]);
        }
        least[node] = semi[node];
    }
    let mut dominators = parents.to_vec();
    for node in 1..parents.len() {
        while dominators[node] > semi[node] {
            dominators[node] = dominators[dominators[node] as usize];
        }
    }
    dominators
}
