//! Tidies control flow: drops parameters that only ever get one value, jumps past empty blocks, and joins blocks that
//! always run one after the other.

use super::editor::count_uses;
use super::{CFG, CFG_AND_LOOPS, LowFacts};
use crate::{Context, Pass};
use cranelift_entity::SecondaryMap;
use farro_ir::low::{BlockId, Cfg, Edge, Function, Substitution, Terminator, Value};

pub const PASS: Pass<Function> = Pass { name: "clean", needs: CFG, invalidates: CFG_AND_LOOPS, after: &[], run };

fn run(function: &mut Function, facts: &LowFacts, _: &mut Context) -> bool {
    let block_count = function.layout.len();
    function.remove_unreachable(facts.cfg());
    let mut substitution = Substitution::default();
    drop_copied_params(function, facts.cfg(), &mut substitution);
    substitution.apply(function);
    let bypassed = bypass_empty_blocks(function, facts.cfg());
    if bypassed {
        function.remove_unreachable(&Cfg::new(function));
    }
    let mut joined = Substitution::default();
    join_chains(function, &mut joined);
    joined.apply(function);
    bypassed || !substitution.is_empty() || function.layout.len() != block_count
}

/// Assumes at first that back edges bring nothing new, so a value that nested loops only pass around is found too.
fn drop_copied_params(function: &mut Function, cfg: &Cfg, substitution: &mut Substitution) {
    // The one value that each parameter is known to copy: itself, once it has been given two.
    let mut sources = SecondaryMap::<Value, Option<Value>>::new();
    let mut receivers = SecondaryMap::<Value, Vec<Value>>::new();
    let mut offers = Vec::new();
    for edge in cfg.order.iter().flat_map(|&block| function.blocks[block].terminator.edges()) {
        offers.extend(edge.args.iter().copied().zip(function.blocks[edge.to].params.iter().copied()));
    }
    let mut givers = SecondaryMap::<Value, Vec<Value>>::new();
    for &(arg, param) in &offers {
        givers[param].push(arg);
    }
    for &(arg, param) in offers.iter().filter(|(arg, _)| !givers[*arg].is_empty()) {
        receivers[arg].push(param);
    }
    // Visiting in order settles a parameter before those that it feeds, but for back edges.
    let params: Vec<Value> = cfg.order[1..].iter().flat_map(|&block| &function.blocks[block].params).copied().collect();
    let mut ranks = SecondaryMap::<Value, usize>::new();
    params.iter().enumerate().for_each(|(rank, &param)| ranks[param] = rank);
    let mut pending: std::collections::BTreeSet<usize> = (0..params.len()).collect();
    let mut revisions = SecondaryMap::<Value, u8>::new();
    while let Some(param) = pending.pop_first().map(|rank| params[rank]) {
        let given =
            givers[param].iter().filter_map(|&arg| if givers[arg].is_empty() { Some(arg) } else { sources[arg] });
        let source = given.filter(|&arg| arg != param).reduce(|a, b| if a == b { a } else { param });
        if source != sources[param] && sources[param] != Some(param) {
            revisions[param] += 1;
            sources[param] = if revisions[param] > MOST_REVISIONS { Some(param) } else { source };
            pending.extend(receivers[param].iter().map(|&receiver| ranks[receiver]));
        }
    }
    params.iter().for_each(|&param| substitution.insert(param, sources[param].unwrap_or(param)));
    if !substitution.is_empty() {
        function.retain_params(|param| sources[param].is_none_or(|source| source == param));
    }
}

/// A parameter whose source changes more often is kept, which bounds the work.
const MOST_REVISIONS: u8 = 8;

fn bypass_empty_blocks(function: &mut Function, cfg: &Cfg) -> bool {
    let uses = count_uses(function);
    let mut changed = false;
    for &block in cfg.order.iter().rev() {
        let mut terminator = std::mem::take(&mut function.blocks[block].terminator);
        for edge in terminator.edges_mut() {
            let target = &function.blocks[edge.to];
            let Terminator::Jump(onward) = &target.terminator else { continue };
            let only_passed_on =
                |&param: &Value| onward.args.iter().filter(|&&arg| arg == param).count() == uses[param] as usize;
            let keeps_hint = target.cold && !function.blocks[onward.to].cold;
            if target.insts.is_empty()
                && onward.to != edge.to
                && !keeps_hint
                && target.params.iter().all(only_passed_on)
            {
                let incoming =
                    |&arg| target.params.iter().position(|&param| param == arg).map_or(arg, |at| edge.args[at]);
                *edge = Edge { to: onward.to, args: onward.args.iter().map(incoming).collect() };
                changed = true;
            }
        }
        if let Terminator::Branch { then, otherwise, .. } = &terminator
            && then == otherwise
        {
            (terminator, changed) = (Terminator::Jump(then.clone()), true);
        }
        function.blocks[block].terminator = terminator;
    }
    changed
}

fn join_chains(function: &mut Function, substitution: &mut Substitution) {
    let mut entries = SecondaryMap::<BlockId, u32>::new();
    for edge in function.layout.iter().flat_map(|&block| function.blocks[block].terminator.edges()) {
        entries[edge.to] += 1;
    }
    let follower = |function: &Function, block: BlockId| match &function.blocks[block].terminator {
        Terminator::Jump(edge) if entries[edge.to] == 1 => Some(edge.to),
        _ => None,
    };
    let mut absorbed = cranelift_entity::EntitySet::new();
    function.layout.iter().filter_map(|&block| follower(function, block)).for_each(|next| _ = absorbed.insert(next));
    function.layout.retain(|&block| !absorbed.contains(block));
    for block in function.layout.clone() {
        while let Some(next) = follower(function, block) {
            let next = std::mem::take(&mut function.blocks[next]);
            let block = &mut function.blocks[block];
            let jump = std::mem::replace(&mut block.terminator, next.terminator);
            next.params.iter().zip(jump.uses()).for_each(|(&param, arg)| substitution.insert(param, arg));
            block.insts.extend(next.insts);
            block.cold |= next.cold;
        }
    }
}
