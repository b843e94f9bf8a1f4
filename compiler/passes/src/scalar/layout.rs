//! Orders blocks so that each loop lies together, the likelier successor follows its branch, and cold blocks come last.

use super::{CFG_AND_LOOPS, LowFacts};
use crate::{Context, Pass};
use cranelift_entity::EntitySet;
use farro_ir::low::{BlockId, Function};
use itertools::Itertools;

pub const PASS: Pass<Function> = Pass { name: "layout", needs: CFG_AND_LOOPS, invalidates: &[], after: &[], run };

/// A reverse postorder. The successor that the search enters last comes first in it.
fn run(function: &mut Function, facts: &LowFacts, _: &mut Context) -> bool {
    let likelihood = |block: BlockId| (!function.blocks[block].cold, facts.loops().around(block).count());
    let (mut order, mut entered) = (Vec::new(), EntitySet::new());
    let mut stack = vec![(function.entry(), false)];
    while let Some((block, is_done)) = stack.pop() {
        if is_done {
            order.push(block);
        } else if entered.insert(block) {
            stack.push((block, true));
            let successors = function.blocks[block].terminator.edges().into_iter().map(|edge| edge.to);
            stack.extend(successors.sorted_by_key(|&to| std::cmp::Reverse(likelihood(to))).map(|to| (to, false)));
        }
    }
    order.reverse();
    order[1..].sort_by_key(|&block| function.blocks[block].cold);
    std::mem::replace(&mut function.layout, order) != function.layout
}
