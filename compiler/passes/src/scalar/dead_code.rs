//! Removes the instructions and block parameters that no effect depends on.

use super::LowFacts;
use super::memory::has_effect;
use crate::{Context, Pass};
use cranelift_entity::{EntitySet, SecondaryMap};
use farro_ir::low::{BlockId, Edge, Function, Value};

pub const PASS: Pass<Function> = Pass { name: "dead_code", needs: &[], invalidates: &[], after: &[], run };

#[derive(Clone, Copy, Default)]
enum Source<'a> {
    #[default]
    Unknown,
    Operands(&'a [Value]),
    Param(BlockId, usize),
}

fn run(function: &mut Function, _: &LowFacts, _: &mut Context) -> bool {
    let live = live_values(function);
    let mut changed = function.retain_params(|param| live.contains(param));
    for &block in &function.layout {
        let insts = &mut function.blocks[block].insts;
        let before = insts.len();
        insts.retain(|inst| inst.results.iter().any(|&it| live.contains(it)) || has_effect(&function.objects, inst));
        changed |= insts.len() != before;
    }
    changed
}

fn live_values(function: &Function) -> EntitySet<Value> {
    let mut sources = SecondaryMap::with_capacity(function.values.len());
    let mut incoming = SecondaryMap::<BlockId, Vec<&Edge>>::new();
    let mut pending = Vec::new();
    for &id in &function.layout {
        let block = &function.blocks[id];
        block.params.iter().enumerate().for_each(|(position, &param)| sources[param] = Source::Param(id, position));
        for inst in &block.insts {
            if has_effect(&function.objects, inst) {
                pending.extend(&inst.args);
            } else {
                inst.results.iter().for_each(|&result| sources[result] = Source::Operands(&inst.args));
            }
        }
        pending.extend(block.terminator.operands());
        let edges = block.terminator.edges().into_iter();
        edges.filter(|edge| !edge.args.is_empty()).for_each(|edge| incoming[edge.to].push(edge));
    }
    let mut live = EntitySet::with_capacity(function.values.len());
    while let Some(value) = pending.pop() {
        if live.insert(value) {
            match sources[value] {
                Source::Operands(operands) => pending.extend(operands),
                Source::Param(block, position) => {
                    pending.extend(incoming[block].iter().map(|edge| edge.args[position]))
                }
                Source::Unknown => {}
            }
        }
    }
    live
}
