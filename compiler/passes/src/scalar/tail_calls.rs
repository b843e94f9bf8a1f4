//! Turns a function's call of itself into a jump to its start, where it only returns afterwards.
//!
//! The parameters then lead to other objects in each round, so no pass that reasons about memory may follow.

use super::{CFG_AND_LOOPS, LowFacts};
use crate::{Context, Pass};
use farro_ir::Storage;
use farro_ir::low::{Block, BlockId, Edge, Function, InstKind, Terminator, Value};

pub const PASS: Pass<Function> = Pass { name: "tail_calls", needs: &[], invalidates: CFG_AND_LOOPS, after: &[], run };

fn run(function: &mut Function, _: &LowFacts, _: &mut Context) -> bool {
    let tails = Vec::from_iter(function.layout.iter().copied().filter(|&block| ends_in_own_call(function, block)));
    // The next round would overwrite a local whose address it was given.
    let is_local = |kind: &InstKind| matches!(kind, InstKind::Base(object) if matches!(function.objects[*object].storage, Storage::Local { .. }));
    if tails.is_empty()
        || function.layout.iter().flat_map(|&block| &function.blocks[block].insts).any(|inst| is_local(&inst.kind))
    {
        return false;
    }
    let start = function.entry();
    for block in tails {
        let block = &mut function.blocks[block];
        let args = block.insts.pop().map(|call| call.args.to_vec()).unwrap_or_default();
        block.terminator = Terminator::Jump(Edge { to: start, args });
    }
    let params =
        Vec::from_iter(function.blocks[start].params.iter().map(|&param| function.values.push(function.values[param])));
    let terminator = Terminator::Jump(Edge { to: start, args: params.clone() });
    function.layout.insert(0, function.blocks.push(Block { params, terminator, ..Block::default() }));
    true
}

fn ends_in_own_call(function: &Function, block: BlockId) -> bool {
    let block = &function.blocks[block];
    let Some(call) = block.insts.last() else { return false };
    let types = |values: &[Value]| Vec::from_iter(values.iter().map(|&value| function.values[value]));
    let returns_results = match &block.terminator {
        Terminator::Return(values) => values[..] == call.results[..],
        Terminator::Jump(edge) => {
            let next = &function.blocks[edge.to];
            next.insts.is_empty()
                && edge.args[..] == call.results[..]
                && matches!(&next.terminator, Terminator::Return(values) if *values == next.params)
        }
        _ => false,
    };
    matches!(&call.kind, InstKind::Call { callee: Some(callee), .. } if *callee == function.name)
        && returns_results
        && types(&call.args) == types(&function.blocks[function.entry()].params)
}
