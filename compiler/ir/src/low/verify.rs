//! Checks the rules that passes and code generators rely on:
//!
//! - The layout lists each block once, every edge leads to one of them, and none leads to the entry.
//! - Each value is defined once, and its definition dominates its uses in reachable code.
//! - Edges pass what their blocks take, and returns give what the function declares.
//! - Operands and results have the types and lane counts that their instruction needs.
//! - Vectors have the lane counts that the function's registers allow.
//! - Objects exist, and only statics and sized locals have a base address.

use super::{Access, BlockId, Cfg, Function, Inst, InstKind, Spread, Terminator, Value};
use crate::{Op, Scalar, Storage, Type};
use cranelift_entity::{EntitySet, SecondaryMap};
use itertools::Itertools;

/// The first rule that `function` breaks, with the guilty line.
pub fn verify(function: &Function) -> Result<(), String> {
    check_layout(function)?;
    let cfg = Cfg::new(function);
    // The block that defines each value, and after how many of its instructions.
    let mut homes = SecondaryMap::<Value, Option<(BlockId, usize)>>::new();
    for &id in &function.layout {
        let block = &function.blocks[id];
        let results = (1..).zip(&block.insts).flat_map(|(at, inst)| inst.results.iter().map(move |value| (at, value)));
        for (at, &value) in block.params.iter().map(|param| (0, param)).chain(results) {
            if homes[value].replace((id, at)).is_some() {
                return Err(format!("{value} is defined twice"));
            }
            if !fits_registers(function, function.values[value]) {
                return Err(format!("{value} is of type {}, which fits no register", function.values[value]));
            }
        }
    }
    for &id in &cfg.order {
        let block = &function.blocks[id];
        let check_use = |at: usize, value: Value| match homes[value] {
            Some((home, after)) if if home == id { after <= at } else { cfg.dominates(home, id) } => Ok(()),
            _ => Err(format!("{value} is not defined on every path to its use in {id}")),
        };
        for (at, inst) in block.insts.iter().enumerate() {
            inst.args.iter().try_for_each(|&arg| check_use(at, arg))?;
            if !inst_is_well_typed(function, inst) {
                let operands = types(function, &inst.args).iter().join(", ");
                return Err(format!("wrong types ({operands}) or object in {id}: {}", function.inst_text(inst)));
            }
        }
        block.terminator.uses().try_for_each(|value| check_use(block.insts.len(), value))?;
        if !terminator_is_well_typed(function, &block.terminator) {
            return Err(format!("wrong types in {id}: {}", block.terminator));
        }
    }
    Ok(())
}

fn check_layout(function: &Function) -> Result<(), String> {
    let mut listed = EntitySet::new();
    let entry = *function.layout.first().ok_or("there is no entry block")?;
    if let Some(block) = function.layout.iter().find(|&&block| !listed.insert(block)) {
        return Err(format!("{block} is in the layout twice"));
    }
    let mut edges = function.layout.iter().flat_map(|&block| function.blocks[block].terminator.edges());
    match edges.find(|edge| edge.to == entry || !listed.contains(edge.to)) {
        Some(edge) => Err(format!("an edge leads to {}, which is the entry or not in the layout", edge.to)),
        None => Ok(()),
    }
}

fn fits_registers(function: &Function, ty: Type) -> bool {
    let wide_lanes = function.isa.vector_bytes() / 8;
    match ty.scalar {
        _ if ty.lanes == 1 => true,
        Scalar::I8 if ty.has_byte_lanes() => i64::from(ty.lanes) == function.isa.vector_bytes(),
        Scalar::Bool if ty.has_byte_lanes() => ty.lanes == 64 && function.isa == crate::Isa::Avx512,
        Scalar::F32 | Scalar::F64 if ty.scalar.bytes() * i64::from(ty.lanes) == 16 => true,
        Scalar::I64 | Scalar::F64 => i64::from(ty.lanes) == wide_lanes,
        Scalar::Bool | Scalar::I8 | Scalar::I16 | Scalar::I32 | Scalar::F32 => {
            [wide_lanes, 2 * wide_lanes].contains(&ty.lanes.into())
        }
        _ => false,
    }
}

fn types(function: &Function, values: &[Value]) -> Vec<Type> {
    values.iter().map(|&value| function.values[value]).collect()
}

fn terminator_is_well_typed(function: &Function, terminator: &Terminator) -> bool {
    let wanted = match terminator {
        Terminator::Branch { .. } => vec![Scalar::Bool.into()],
        Terminator::Table { .. } => vec![Scalar::I32.into()],
        Terminator::Return(_) => function.results.clone(),
        Terminator::Jump(_) | Terminator::Unreachable => Vec::new(),
    };
    let mut edges = terminator.edges().into_iter();
    types(function, terminator.operands()) == wanted
        && edges.all(|edge| types(function, &edge.args) == types(function, &function.blocks[edge.to].params))
}

fn inst_is_well_typed(function: &Function, inst: &Inst) -> bool {
    let (args, results) = (types(function, &inst.args), types(function, &inst.results));
    let address: Type = Scalar::PTR.into();
    match (&inst.kind, &args[..], &results[..]) {
        (InstKind::Const(constant), [], [result]) => constant.ty() == result.scalar,
        (InstKind::Op(op), _, &[result]) => op_is_well_typed(*op, &args, result),
        (InstKind::Base(object), [], &[result]) => {
            let storage = function.objects.get(*object).map(|object| &object.storage);
            result == address && matches!(storage, Some(Storage::Static { .. } | Storage::Local { bytes: Some(_) }))
        }
        (InstKind::Function(_), [], &[only]) | (InstKind::Prefetch, &[only], []) => only == address,
        (InstKind::Load(access), operands, [value]) | (InstKind::Store(access), [operands @ .., value], []) => {
            function.objects.is_valid(access.object) && access_is_well_typed(*access, operands, *value)
        }
        (InstKind::Shuffle(order), &[a, b], &[result]) => {
            let is_lane = |&lane: &u8| lane < 2 * result.lanes || lane == super::ANY_LANE;
            function.isa != crate::Isa::Base && result.is_vector() && [a, b] == [result; 2] && order.iter().all(is_lane)
        }
        (InstKind::Call { callee, .. }, ..) => {
            (callee.is_some() || args.last() == Some(&address)) && !args.iter().chain(&results).any(|ty| ty.is_vector())
        }
        _ => false,
    }
}

fn access_is_well_typed(access: Access, operands: &[Type], value: Type) -> bool {
    let mut wanted: Vec<Type> = vec![Scalar::PTR.into()];
    match access.spread {
        Spread::Packed => {}
        Spread::Strided => wanted.push(Scalar::I64.into()),
        Spread::Indexed { scale } if scale.is_power_of_two() && scale <= 8 => {
            let is_narrow = operands.get(1).is_some_and(|index| index.scalar == Scalar::I32);
            wanted.push(value.with_scalar(if is_narrow { Scalar::I32 } else { Scalar::I64 }));
        }
        Spread::Indexed { .. } => return false,
    }
    wanted.extend(access.masked.then(|| value.with_scalar(Scalar::Bool)));
    operands == wanted && value.scalar != Scalar::Bool && (value.is_vector() || access.is_dense())
}

fn op_is_well_typed(op: Op, args: &[Type], result: Type) -> bool {
    match (op, args) {
        (Op::Paren, _) => args == [result] && !result.is_vector(),
        (Op::Splat, &[scalar]) => result.is_vector() && scalar == result.scalar.into(),
        (Op::Iota, []) => result.is_vector() && result.scalar.is_int(),
        (Op::Extract(lane), &[vector]) => vector.is_vector() && lane < vector.lanes && result == vector.scalar.into(),
        (Op::Insert(lane), &[vector, scalar]) => {
            vector == result && vector.is_vector() && lane < vector.lanes && scalar == vector.scalar.into()
        }
        (Op::Reverse, &[vector]) => vector == result && vector.is_vector(),
        (Op::Any, &[mask]) => mask.is_vector() && mask.scalar == Scalar::Bool && result == Scalar::Bool.into(),
        _ => {
            args.iter().all(|arg| arg.lanes == result.lanes)
                && op.check_types(result.scalar, &args.iter().map(|arg| arg.scalar).collect_vec())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_rule_has_its_complaint() {
        for (body, complaint) in [
            ("jump block0(v0, v1)", "is the entry"),
            ("v0: i64 = const 1 return()", "defined twice"),
            ("v2: f64x4 = const 1f64 return()", "fits no register"),
            ("v2: i64 = neg(v2) return()", "not defined on every path"),
            ("branch v1, block1, block2 block1: v2: bool = not(v1) jump block2 block2: return(v2)", "on every path"),
            ("v2: i64 = add(v0, v1) return()", "wrong types (i64, bool)"),
            ("v2: i64 = load #0 (v0) return()", "or object"),
            ("jump block1(v1) block1(v2: i64): return()", "wrong types in block0"),
        ] {
            let text = format!("function export @f {{ block0(v0: i64, v1: bool): {body} }}");
            let error = verify(&text.parse().unwrap()).unwrap_err();
            assert!(error.contains(complaint), "{body}: {error}");
        }
    }
}
