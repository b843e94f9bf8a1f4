//! Branches, and the System V convention for parameters, calls and results.

use super::Selector;
use crate::wide::machine::{Arg, Args, Base, Kind, Mem, Reg};
use crate::wide::registers::{ARGUMENTS, Class, Physical, R11, RAX, RDX};
use cranelift_entity::EntityRef;
use farro_ir::low::{BlockId, Edge, Function, InstKind, Terminator, Value};
use farro_ir::{Op, Scalar, Symbol};

const RESULTS: [Physical; 2] = [RAX, RDX];

enum Slot {
    Register(Physical),
    /// At this offset among the arguments in memory.
    Stack(i32),
}

/// Where each of `values` travels, given the general registers to fill.
fn slots<'a>(
    function: &'a Function,
    values: &'a [Value],
    general: &'a [Physical],
) -> impl Iterator<Item = (Value, Slot)> {
    let (mut general, mut floats) = (general.iter().copied(), (0..8).map(Physical::vector));
    let mut offsets = (0..).step_by(8);
    values.iter().map(move |&value| {
        let register = if function.values[value].scalar.is_float() { floats.next() } else { general.next() };
        (value, register.map_or_else(|| Slot::Stack(offsets.next().unwrap_or_default()), Slot::Register))
    })
}

/// Enough room for the arguments that any of the function's calls passes in memory.
pub fn outgoing_bytes(function: &Function) -> u64 {
    let calls = function.insts().filter(|inst| matches!(inst.kind, InstKind::Call { .. }));
    let in_memory = |args| slots(function, args, &ARGUMENTS).filter(|(_, slot)| matches!(slot, Slot::Stack(_))).count();
    8 * calls.map(|call| in_memory(&call.args)).max().unwrap_or(0) as u64
}

impl Selector<'_> {
    pub(super) fn parameters(&mut self, params: &[Value]) {
        let outputs = self.arrivals(params, &ARGUMENTS);
        self.push(Kind::Entry, outputs);
        for (param, slot) in slots(self.function, params, &ARGUMENTS) {
            if let (Slot::Stack(offset), true) = (slot, self.needed[param]) {
                let loaded = self.read(self.ty(param), Mem::at(Base::Incoming, offset));
                self.define(param, loaded);
            }
        }
    }

    fn arrivals(&mut self, values: &[Value], general: &[Physical]) -> Args {
        let places = slots(self.function, values, general);
        let arrival = |(value, slot)| match slot {
            Slot::Register(register) if self.needed[value] => Some(Arg::Out(self.home(value), register)),
            _ => None,
        };
        places.filter_map(arrival).collect()
    }

    /// C expects small integers to come extended to 32 bits.
    fn passed(&mut self, value: Value) -> Reg {
        if self.bytes(self.ty(value)) < 4 {
            self.convert(Op::Convert, Scalar::I32.into(), value)
        } else {
            self.reg(value)
        }
    }

    fn departures(&mut self, values: &[Value], general: &[Physical]) -> Args {
        for (value, slot) in slots(self.function, values, general) {
            if let Slot::Stack(offset) = slot {
                self.write(Mem::at(Base::Stack, offset), value);
            }
        }
        let places = slots(self.function, values, general);
        let departure = |(value, slot)| match slot {
            Slot::Register(register) => Some(Arg::In(self.passed(value), register)),
            Slot::Stack(_) => None,
        };
        places.filter_map(departure).collect()
    }

    pub(super) fn call(&mut self, callee: &Option<Symbol>, operands: &[Value], results: &[Value]) {
        let (args, address) = operands.split_at(operands.len() - usize::from(callee.is_none()));
        let mut operands = self.departures(args, &ARGUMENTS);
        operands.extend(address.iter().map(|&address| Arg::In(self.reg(address), R11)));
        operands.extend(self.arrivals(results, &RESULTS));
        self.push(Kind::Call(callee.clone()), operands);
    }

    pub(super) fn terminator(&mut self, from: BlockId, terminator: &Terminator) {
        let number = self.number(from);
        if let Terminator::Jump(edge) = terminator {
            return self.jump(from, number, edge);
        }
        self.edge_blocks(from, &terminator.edges());
        match *terminator {
            Terminator::Branch { condition, .. } => {
                let condition = self.test(condition);
                self.push(Kind::Branch(condition), Args::new());
            }
            Terminator::Table { index, .. } => {
                let [start, entry] = [self.temp(Class::General, 8), self.temp(Class::General, 8)].map(Arg::EarlyDef);
                let index = Arg::Use(self.reg(index));
                self.push(Kind::Table, [index, start, entry][..].into());
            }
            Terminator::Return(ref values) => {
                let inputs = self.departures(values, &RESULTS);
                self.push(Kind::Return, inputs);
            }
            Terminator::Jump(_) | Terminator::Unreachable => self.push(Kind::Trap, Args::new()),
        }
    }

    /// Fills the blocks that follow that of `from`, one for each edge.
    fn edge_blocks(&mut self, from: BlockId, edges: &[&Edge]) {
        let source = self.number(from);
        for (number, edge) in (source + 1..).zip(edges) {
            self.jump(from, number, edge);
            let cold = self.is_cold(from) || self.is_cold(edge.to);
            let innermost = self.loops.around(from).find(|&id| self.loops.contains(id, edge.to)).map(EntityRef::index);
            let block = &mut self.kernel.blocks[number];
            (block.insts, block.cold, block.innermost) = (std::mem::take(&mut self.out), cold, innermost);
            self.kernel.blocks[source].successors.push(number);
        }
    }

    fn jump(&mut self, from: BlockId, number: usize, edge: &Edge) {
        // A constant that is passed on needs a register of its own, not the one that this loop keeps it in.
        let here = self.here.block.take();
        let arguments = edge.args.iter().map(|&arg| self.reg(arg)).collect();
        self.here.block = here;
        self.enter(from, edge.to);
        self.push(Kind::Jump, Args::new());
        let to = self.number(edge.to);
        let block = &mut self.kernel.blocks[number];
        (block.arguments, block.successors) = (arguments, vec![to]);
    }
}
