//! Turns a function's call of itself into a jump to its start, where at most an integer sum or product follows.
//!
//! The parameters then lead to other objects in each round, so no pass that reasons about memory may follow.

use super::{CFG_AND_LOOPS, LowFacts};
use crate::{Context, Pass};
use farro_analysis::reductions::identity;
use farro_ir::low::{Block, BlockId, Edge, Function, Inst, InstKind, Terminator, Value};
use farro_ir::{Op, Storage};
use rustc_hash::FxHashMap;

pub const PASS: Pass<Function> = Pass { name: "tail_calls", needs: &[], invalidates: CFG_AND_LOOPS, after: &[], run };

/// The most blocks that may lie between a call and the return.
const LONGEST_WAY: usize = 8;

/// A block with a last call.
struct Tail {
    block: BlockId,
    call: usize,
    /// What is then done to the result, with values from before the call.
    steps: Vec<(Op, Value)>,
}

fn run(function: &mut Function, _: &LowFacts, _: &mut Context) -> bool {
    let mut tails = Vec::from_iter(function.layout.iter().filter_map(|&block| tail_of(function, block)));
    // The next round would overwrite a local whose address it was given.
    let is_local = |kind: &InstKind| matches!(kind, InstKind::Base(object) if matches!(function.objects[*object].storage, Storage::Local { .. }));
    if tails.is_empty()
        || function.layout.iter().flat_map(|&block| &function.blocks[block].insts).any(|inst| is_local(&inst.kind))
    {
        return false;
    }
    let start = function.entry();
    let params =
        Vec::from_iter(function.blocks[start].params.iter().map(|&param| function.values.push(function.values[param])));
    let (entry, mut args) = (function.blocks.push(Block { params: params.clone(), ..Block::default() }), params);
    // What the rounds so far will do to the result is gathered in one more parameter.
    let op = tails.iter().find_map(|tail| Some(tail.steps.first()?.0));
    tails.retain(|tail| tail.steps.iter().all(|step| Some(step.0) == op));
    let pending = op.map(|op| {
        let (ty, pending) = (function.results[0], function.values.push(function.results[0]));
        function.blocks[start].params.push(pending);
        args.extend(identity(op, ty.scalar).map(|first| append(function, entry, InstKind::Const(first), &[])));
        (op, pending)
    });
    for Tail { block, call, steps } in tails {
        let mut args = function.blocks[block].insts[call].args.to_vec();
        function.blocks[block].insts.truncate(call);
        let take = |so_far, (op, operand)| append(function, block, InstKind::Op(op), &[so_far, operand]);
        args.extend(pending.map(|(_, pending)| steps.into_iter().fold(pending, take)));
        function.blocks[block].terminator = Terminator::Jump(Edge { to: start, args });
    }
    for block in function.layout.clone() {
        if let (Some((op, pending)), Terminator::Return(values)) = (pending, function.blocks[block].terminator.clone())
        {
            let result = append(function, block, InstKind::Op(op), &[values[0], pending]);
            function.blocks[block].terminator = Terminator::Return(vec![result]);
        }
    }
    function.blocks[entry].terminator = Terminator::Jump(Edge { to: start, args });
    function.layout.insert(0, entry);
    true
}

/// Computes a value of the function's own type at the end of `block`.
fn append(function: &mut Function, block: BlockId, kind: InstKind, args: &[Value]) -> Value {
    let result = function.values.push(function.results[0]);
    let inst = Inst { kind, args: args.into(), results: [result][..].into(), span: function.span };
    function.blocks[block].insts.push(inst);
    result
}

fn tail_of(function: &Function, block: BlockId) -> Option<Tail> {
    let (mut current, types) =
        (&function.blocks[block], |values: &[Value]| Vec::from_iter(values.iter().map(|&it| function.values[it])));
    let is_own =
        |inst: &Inst| matches!(&inst.kind, InstKind::Call { callee: Some(name), .. } if *name == function.name);
    let call = current.insts.iter().rposition(is_own)?;
    let (own, mut rest) = current.insts[call..].split_first()?;
    (types(&own.args) == types(&function.blocks[function.entry()].params)).then_some(())?;
    let (mut results, mut steps, mut passed) = (own.results.to_vec(), Vec::new(), FxHashMap::default());
    let mut late = results.clone();
    for _ in 0..LONGEST_WAY {
        let source = |value: &Value| *passed.get(value).unwrap_or(value);
        for inst in rest {
            let (InstKind::Op(op @ (Op::Add | Op::Mul)), &[result]) = (&inst.kind, &results[..]) else { return None };
            let other = source(&inst.args[1 - inst.args.iter().position(|arg| source(arg) == result)?]);
            (function.values[result].scalar.is_int() && !late.contains(&other)).then_some(())?;
            steps.push((*op, other));
            results = inst.results.to_vec();
            late.extend(&results);
        }
        match &current.terminator {
            Terminator::Return(values) if values.iter().map(source).eq(results.iter().copied()) => {
                return Some(Tail { block, call, steps });
            }
            Terminator::Jump(edge) => {
                let args = Vec::from_iter(edge.args.iter().map(source));
                (current, rest) = (&function.blocks[edge.to], &function.blocks[edge.to].insts[..]);
                passed.extend(current.params.iter().copied().zip(args));
            }
            _ => return None,
        }
    }
    None
}
