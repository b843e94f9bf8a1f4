//! Runs low IR that is scalar but for bundles, so that tests can compare what a function does before and after a pass.

use farro_ir::low::{Edge, Function, Inst, InstKind, Terminator, Value};
use farro_ir::{Const, Effect, Op, Scalar, Storage, Type, fold};
use std::collections::{BTreeMap, HashMap};

/// Each object lies at a multiple of this.
const OBJECT_SPACING: i64 = 1 << 24;

/// Everything that a caller could see.
#[derive(Debug, Default, PartialEq)]
pub struct Outcome {
    results: Vec<Const>,
    calls: Vec<(InstKind, Vec<Const>)>,
    /// The bytes that changed.
    memory: BTreeMap<i64, u8>,
}

/// Untouched memory holds doubles between 1 and 2.
fn initial_byte(address: i64) -> u8 {
    let word = 0x3ff << 52 | ((address >> 3) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 12;
    word.to_le_bytes()[address as usize % 8]
}

fn address_of(object: farro_ir::ObjectId) -> i64 {
    (i64::from(object.as_u32()) + 1) * OBJECT_SPACING + OBJECT_SPACING / 2
}

/// Parameters that an object names get its address, and the others get `numbers` in turn.
pub fn run(function: &Function, numbers: &[i64]) -> Outcome {
    let mut machine =
        Machine { function, values: HashMap::new(), vectors: HashMap::new(), outcome: Outcome::default() };
    let mut numbers = numbers.iter().copied().cycle();
    let mut block = &function.blocks[function.entry()];
    for (position, &param) in (0..).zip(&block.params) {
        let object = function.objects.iter().find(|(_, object)| object.storage == Storage::Param(position));
        let number = object.map(|(id, _)| address_of(id)).or_else(|| numbers.next()).unwrap();
        let ty = function.values[param].scalar;
        machine
            .values
            .insert(param, if ty.is_float() { Const::float(ty, number as f64) } else { Const::int(ty, number) });
    }
    for _ in 0..100_000 {
        block.insts.iter().for_each(|inst| machine.execute(inst));
        let operands = machine.read(block.terminator.operands());
        let Edge { to, args } = match &block.terminator {
            Terminator::Jump(edge) => edge,
            Terminator::Branch { then, otherwise, .. } => [otherwise, then][operands[0].bits() as usize],
            Terminator::Table { cases, default, .. } => cases.get(operands[0].bits() as usize).unwrap_or(default),
            Terminator::Return(_) | Terminator::Unreachable => return machine.finish(operands),
        };
        block = &function.blocks[*to];
        machine.values.extend(block.params.iter().copied().zip(machine.read(args)));
    }
    panic!("{} does not end", function.name);
}

struct Machine<'a> {
    function: &'a Function,
    values: HashMap<Value, Const>,
    vectors: HashMap<Value, Vec<Const>>,
    outcome: Outcome,
}

impl Machine<'_> {
    fn read(&self, values: &[Value]) -> Vec<Const> {
        values.iter().map(|value| self.values[value]).collect()
    }

    fn store(&mut self, address: i64, value: Const) {
        self.outcome.memory.extend((address..address + value.ty().bytes()).zip(value.bits().to_le_bytes()));
    }

    fn load(&self, address: i64, ty: Scalar) -> Const {
        let bytes = (address..address + ty.bytes()).rev();
        let bytes = bytes.map(|at| self.outcome.memory.get(&at).copied().unwrap_or(initial_byte(at)));
        Const::from_bits(ty, bytes.fold(0, |bits, byte| bits << 8 | u128::from(byte)))
    }

    fn execute_on_lanes(&mut self, inst: &Inst, ty: Type) {
        let lane_of = |machine: &Self, value, lane: usize| match machine.vectors.get(&value) {
            Some(lanes) => lanes[lane],
            None => machine.values[&value],
        };
        let mut lanes = Vec::new();
        for lane in 0..usize::from(ty.lanes) {
            let args: Vec<Const> = inst.args.iter().map(|&arg| lane_of(self, arg, lane)).collect();
            let address = |offset: i32| args[0].signed() as i64 + i64::from(offset) + lane as i64 * ty.scalar.bytes();
            match inst.kind {
                InstKind::Store(access) => self.store(address(access.offset), args[1]),
                InstKind::Load(access) => lanes.push(self.load(address(access.offset), ty.scalar)),
                InstKind::Const(constant) => lanes.push(constant),
                InstKind::Op(Op::Splat) => lanes.push(args[0]),
                InstKind::Op(Op::Insert(at)) => lanes.push(args[usize::from(usize::from(at) == lane)]),
                InstKind::Op(Op::Reverse) => lanes.insert(0, args[0]),
                InstKind::Op(op) => lanes.extend(fold(op, ty.scalar, &args)),
                _ => panic!("the interpreter cannot run {inst:?}"),
            }
        }
        self.vectors.extend(inst.results.first().map(|&result| (result, lanes)));
    }

    fn execute(&mut self, inst: &Inst) {
        let mut types = inst.results.iter().chain(&inst.args).map(|&value| self.function.values[value]);
        if let Some(ty) = types.find(|ty| ty.is_vector()) {
            return self.execute_on_lanes(inst, ty);
        }
        let args = self.read(&inst.args);
        let ty = inst.results.first().map_or(Scalar::I64, |&result| self.function.values[result].scalar);
        let address = |offset: i32| args[0].signed() as i64 + i64::from(offset);
        let result = match inst.kind {
            InstKind::Const(constant) => constant,
            InstKind::Op(op) if ty.is_float() => fold(op, ty, &args).unwrap_or(Const::float(ty, f64::NAN)),
            InstKind::Op(op) => fold(op, ty, &args).unwrap_or_else(|| panic!("{op} traps on {args:?}")),
            InstKind::Base(object) => Const::int(ty, address_of(object)),
            InstKind::Load(access) => self.load(address(access.offset), ty),
            InstKind::Store(access) => return self.store(address(access.offset), args[1]),
            // A callee that may write counts up the word that its argument points to.
            InstKind::Call { effect, .. } if effect >= Effect::WritesArguments => {
                let seen = self.load(address(0), Scalar::I64);
                self.store(address(0), Const::from_bits(Scalar::I64, seen.bits() + 1));
                return self.outcome.calls.push((inst.kind.clone(), vec![args[0], seen]));
            }
            _ => panic!("the interpreter cannot run {inst:?}"),
        };
        self.values.insert(inst.results[0], result);
    }

    fn finish(mut self, results: Vec<Const>) -> Outcome {
        let locals = self.function.objects.iter().filter(|(_, object)| matches!(object.storage, Storage::Local { .. }));
        let locals: Vec<i64> = locals.map(|(id, _)| address_of(id) / OBJECT_SPACING).collect();
        self.outcome.memory.retain(|&at, byte| *byte != initial_byte(at) && !locals.contains(&(at / OBJECT_SPACING)));
        Outcome { results, ..self.outcome }
    }
}
