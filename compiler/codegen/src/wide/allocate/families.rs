//! Groups each block parameter with the arguments that it can share a register and a stack slot with.

use super::lives::Lives;
use crate::wide::machine::Kernel;
use crate::wide::registers::Virtual;
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// Joining two families compares every pair of their members.
const MOST_PAIRS: usize = 200;

/// By virtual register: the one that heads its family. No two members are ever live at once.
pub fn families(kernel: &Kernel, lives: &Lives) -> Vec<usize> {
    let mut heads: Vec<usize> = (0..lives.values.len()).collect();
    let mut members: FxHashMap<usize, Vec<Virtual>> = FxHashMap::default();
    let mut jumps: Vec<usize> = (0..kernel.blocks.len()).filter(|&at| !lives.blocks[at].arguments.is_empty()).collect();
    jumps.sort_by_key(|&block| Reverse(lives.blocks[block].heat));
    for block in jumps {
        let params = &kernel.blocks[kernel.blocks[block].successors[0]].params;
        for (param, &arg) in params.iter().zip(&lives.blocks[block].arguments) {
            let (first, second) = (heads[param.id.index()], heads[arg.index()]);
            if first == second {
                continue;
            }
            let mut ours = members.remove(&first).unwrap_or_else(|| vec![param.id]);
            let theirs = members.remove(&second).unwrap_or_else(|| vec![arg]);
            if ours.len() * theirs.len() > MOST_PAIRS
                || ours.iter().any(|&a| theirs.iter().any(|&b| lives.interfere(a, b)))
            {
                members.insert(second, theirs);
            } else {
                theirs.iter().for_each(|member| heads[member.index()] = first);
                ours.extend(theirs);
            }
            members.insert(first, ours);
        }
    }
    heads
}
