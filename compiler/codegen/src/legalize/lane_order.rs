//! Lets AVX2 vectors that come from shuffles, and go only to shuffles, hold their middle quarters exchanged.
//!
//! Arithmetic does not mind the order of lanes. In this one, the parts of complex numbers come apart and go together
//! again with no lane crossing the middle of a register.

use crate::definitions::Definitions;
use cranelift_entity::{EntitySet, SecondaryMap};
use farro_ir::low::{ANY_LANE, Cfg, Function, Inst, InstKind, Value};
use farro_ir::{Op, Type};

type Order = [u8; 16];

pub fn exchange_quarters(function: &mut Function, cfg: &Cfg, definitions: &mut Definitions) {
    let mut insts = cfg.order.iter().flat_map(|&id| &function.blocks[id].insts);
    if !insts.any(|inst| matches!(inst.kind, InstKind::Shuffle(_))) {
        return;
    }
    let exchanged = free_values(function, cfg);
    for &id in &cfg.order {
        for inst in &mut function.blocks[id].insts {
            let InstKind::Shuffle(order) = &mut inst.kind else { continue };
            let ty = function.values[inst.results[0]];
            if inst.args.iter().any(|&arg| exchanged.contains(arg)) {
                *order = from_exchanged(*order, ty);
            }
            if exchanged.contains(inst.results[0]) {
                *order = to_exchanged(*order, ty);
            }
            definitions.record(inst);
        }
    }
}

/// The vectors whose quarters can all be exchanged together, to the gain of each shuffle that makes or reads them.
fn free_values(function: &Function, cfg: &Cfg) -> EntitySet<Value> {
    let (mut free, mut uniform, mut pinned) = (EntitySet::new(), EntitySet::new(), Vec::new());
    let mut tied: SecondaryMap<Value, Vec<Value>> = SecondaryMap::new();
    for block in cfg.order.iter().map(|&id| &function.blocks[id]) {
        pinned.extend(block.params.iter().copied().chain(block.terminator.uses()));
        for inst in &block.insts {
            let mut alike: Vec<Value> = inst.args.iter().copied().filter(|&arg| !uniform.contains(arg)).collect();
            match inst.kind {
                InstKind::Const(_) | InstKind::Op(Op::Splat) => _ = uniform.insert(inst.results[0]),
                InstKind::Shuffle(order) => {
                    let (result, ty) = (inst.results[0], function.values[inst.results[0]]);
                    free.insert(result);
                    pinned.extend((!keeps_to_halves(to_exchanged(order, ty), ty)).then_some(result));
                    pinned.extend(alike.first().filter(|_| !keeps_to_halves(from_exchanged(order, ty), ty)));
                }
                _ if !works_by_lane(inst, function) => pinned.extend(alike.drain(..).chain(inst.results.clone())),
                _ if alike.is_empty() => _ = uniform.insert(inst.results[0]),
                _ => {
                    free.insert(inst.results[0]);
                    alike.push(inst.results[0]);
                }
            }
            alike.iter().for_each(|&value| tied[value].extend(&alike));
        }
    }
    while let Some(value) = pinned.pop() {
        free.remove(value);
        pinned.append(&mut tied[value]);
    }
    free
}

fn works_by_lane(inst: &Inst, function: &Function) -> bool {
    let InstKind::Op(op) = inst.kind else { return false };
    let ty = function.values[inst.results[0]];
    let knows_places = matches!(op, Op::Iota | Op::Insert(_) | Op::Reverse);
    ty.is_vector() && !knows_places && inst.args.iter().all(|&arg| function.values[arg].lanes == ty.lanes)
}

fn keeps_to_halves(order: Order, ty: Type) -> bool {
    let half = |lane: u8| lane % ty.lanes / (ty.lanes / 2);
    let stays = |(lane, from): (u8, u8)| from == ANY_LANE || half(lane) == half(from);
    ty.scalar.bytes() * i64::from(ty.lanes) == 32 && (0..ty.lanes).zip(order).all(stays)
}

/// Where a lane of either operand goes, and comes back from.
fn exchange(lane: u8, ty: Type) -> u8 {
    let quarter = ty.lanes / 4;
    match (lane % ty.lanes).checked_div(quarter) {
        _ if lane == ANY_LANE => lane,
        Some(1) => lane + quarter,
        Some(2) => lane - quarter,
        _ => lane,
    }
}

fn from_exchanged(order: Order, ty: Type) -> Order {
    order.map(|from| exchange(from, ty))
}

fn to_exchanged(order: Order, ty: Type) -> Order {
    std::array::from_fn(|lane| order[usize::from(exchange(lane as u8, ty))])
}
