//! Where each virtual register is defined, used and live, and how many are live at once in each loop.
//!
//! Instructions are numbered in layout order. Liveness is exact. What is said of loops assumes that each lies together,
//! and only steers choices.

use crate::wide::machine::{Arg, Base, Kernel, Kind, Reg};
use crate::wide::registers::{CALLEE_SAVED, Class, Physical, Virtual};
use smallvec::SmallVec;
use std::ops::Range;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Register,
    RegisterOrSlot,
    In(Physical),
    /// The input of the `Tied` result just before it.
    Overwritten,
    Def,
    EarlyDef,
    Tied,
    Out(Physical),
}

impl Need {
    pub fn is_result(self) -> bool {
        matches!(self, Need::Def | Need::EarlyDef | Need::Tied | Need::Out(_))
    }
}

#[derive(Clone, Copy)]
pub struct Operand {
    pub id: Virtual,
    pub need: Need,
    /// Nothing reads it after this instruction.
    pub dies: bool,
}

#[derive(Clone, Copy)]
pub struct Use {
    pub position: u32,
    pub block: u32,
    pub accepts_slot: bool,
}

#[derive(Clone, Default)]
pub struct Life {
    pub block: usize,
    /// The first position at which it may be read.
    pub start: u32,
    /// In rising order.
    pub uses: SmallVec<[Use; 2]>,
    /// The most that any instruction reads or writes.
    pub bytes: u8,
}

impl Life {
    pub fn uses_from(&self, position: u32) -> &[Use] {
        &self.uses[self.uses.partition_point(|used| used.position < position)..]
    }
}

#[derive(Clone, Default)]
pub struct BlockFacts {
    pub positions: Range<u32>,
    pub predecessors: SmallVec<[usize; 2]>,
    /// What its jump passes.
    pub arguments: Vec<Virtual>,
    /// In rising order, without its parameters.
    pub live_in: Vec<Virtual>,
    live_out: Vec<Virtual>,
    /// Zero if it is cold, and otherwise one more than the number of loops around it.
    pub heat: u32,
}

/// These leave out the loop's cold blocks.
#[derive(Clone, Default)]
pub struct LoopFacts {
    pub positions: Range<u32>,
    /// By class: the most registers that it needs at once, counting those that a call destroys.
    pub pressure: [usize; 3],
    pub has_call: bool,
}

pub struct Lives {
    pub operands: Vec<Operand>,
    /// By position: where its operands start. One more marks the end.
    operand_starts: Vec<usize>,
    pub values: Vec<Life>,
    pub blocks: Vec<BlockFacts>,
    pub loops: Vec<LoopFacts>,
    /// The positions of the calls in blocks that are not cold.
    calls: Vec<u32>,
}

fn has(sorted: &[Virtual], id: Virtual) -> bool {
    sorted.binary_search_by_key(&id.number, |id| id.number).is_ok()
}

impl Lives {
    pub fn new(kernel: &Kernel) -> Lives {
        let mut lives = Lives {
            operands: Vec::new(),
            operand_starts: vec![0],
            values: vec![Life::default(); kernel.aliases.len()],
            blocks: vec![BlockFacts::default(); kernel.blocks.len()],
            loops: vec![LoopFacts::default(); kernel.loops.len()],
            calls: Vec::new(),
        };
        let mut ids = Vec::new();
        (0..kernel.blocks.len()).for_each(|block| lives.scan(kernel, block, &mut ids));
        ids.sort_unstable_by_key(|id| id.number);
        ids.into_iter().for_each(|id| lives.spread(id));
        (0..kernel.blocks.len()).for_each(|block| lives.measure(kernel, block));
        lives
    }

    /// Numbers a block's instructions, and adds what it defines to `ids`.
    fn scan(&mut self, kernel: &Kernel, index: usize, ids: &mut Vec<Virtual>) {
        let (block, start) = (&kernel.blocks[index], self.operand_starts.len() as u32 - 1);
        let end = start + block.insts.len() as u32;
        let mut note = |lives: &mut Lives, reg: Reg, need: Need, position: u32| {
            let id = kernel.resolve(reg.id);
            let life = &mut lives.values[id.index()];
            life.bytes = life.bytes.max(reg.bytes);
            if need.is_result() {
                (life.block, life.start) = (index, position);
                ids.push(id);
            } else {
                life.uses.push(Use { position, block: index as u32, accepts_slot: need == Need::RegisterOrSlot });
            }
            id
        };
        block.params.iter().for_each(|&param| _ = note(self, param, Need::Def, start));
        for (position, inst) in (start..).zip(&block.insts) {
            for (reg, need) in inst.args.iter().flat_map(|&arg| needs(arg)).flatten() {
                let id = note(self, reg, need, position + u32::from(need.is_result()));
                self.operands.push(Operand { id, need, dies: false });
            }
            self.operand_starts.push(self.operands.len());
            self.calls.extend((matches!(inst.kind, Kind::Call(_)) && !block.cold).then_some(position));
        }
        let arguments = block.arguments.iter().map(|&arg| note(self, arg, Need::RegisterOrSlot, end - 1)).collect();
        let facts = &mut self.blocks[index];
        (facts.positions, facts.arguments) = (start..end, arguments);
        facts.heat = if block.cold { 0 } else { 1 + kernel.loops_around(index).count() as u32 };
        block.successors.iter().for_each(|&successor| self.blocks[successor].predecessors.push(index));
    }

    /// Marks `id` live along every path from its definition to a use.
    fn spread(&mut self, id: Virtual) {
        let life = &self.values[id.index()];
        let elsewhere = life.uses.iter().map(|used| used.block as usize).filter(|&block| block != life.block);
        let mut pending: SmallVec<[usize; 16]> = elsewhere.collect();
        while let Some(block) = pending.pop() {
            if block == life.block || self.blocks[block].live_in.last() == Some(&id) {
                continue;
            }
            self.blocks[block].live_in.push(id);
            for place in 0..self.blocks[block].predecessors.len() {
                let before = self.blocks[block].predecessors[place];
                if self.blocks[before].live_out.last() != Some(&id) {
                    self.blocks[before].live_out.push(id);
                    pending.push(before);
                }
            }
        }
    }

    /// Finds the operands that die in a block, and adds its pressure to its loops.
    fn measure(&mut self, kernel: &Kernel, index: usize) {
        let (block, positions) = (&kernel.blocks[index], self.blocks[index].positions.clone());
        let mut live = [0; 3];
        let params = block.params.iter().map(|param| &param.id).filter(|&&id| self.is_live(id, index, positions.start));
        self.blocks[index].live_in.iter().chain(params).for_each(|id| live[id.class as usize] += 1);
        let (mut most, mut has_call) = (live, false);
        for (position, inst) in positions.clone().zip(&block.insts) {
            let (range, mut results) = (self.operand_range(position), [0; 3]);
            for place in range.clone() {
                let Operand { id, need, .. } = self.operands[place];
                let dies = !self.is_live(id, index, position + 1);
                self.operands[place].dies = dies;
                let is_repeat = || self.operands[range.start..place].iter().any(|earlier| earlier.id == id);
                results[id.class as usize] += usize::from(need.is_result() && !dies);
                live[id.class as usize] -= usize::from(!need.is_result() && dies && !is_repeat());
            }
            let is_call = matches!(inst.kind, Kind::Call(_));
            has_call |= is_call;
            for class in Class::ALL {
                let destroyed = if is_call { (class.registers(kernel.has_avx512) & !CALLEE_SAVED).len() } else { 0 };
                let class = class as usize;
                most[class] = most[class].max(live[class] + results[class].max(destroyed));
                live[class] += results[class];
            }
        }
        for id in kernel.loops_around(index).filter(|&id| !block.cold || kernel.blocks[kernel.loops[id].header].cold) {
            let facts = &mut self.loops[id];
            let start = if facts.positions.is_empty() { positions.start } else { facts.positions.start };
            facts.positions = start..positions.end;
            facts.pressure = std::array::from_fn(|class| facts.pressure[class].max(most[class]));
            facts.has_call |= has_call;
        }
    }

    pub fn operand_range(&self, position: u32) -> Range<usize> {
        self.operand_starts[position as usize]..self.operand_starts[position as usize + 1]
    }

    pub fn is_live_in(&self, id: Virtual, block: usize) -> bool {
        has(&self.blocks[block].live_in, id)
    }

    /// Whether `id`, which is defined by then, may be read at or after `position` in `block`.
    fn is_live(&self, id: Virtual, block: usize, position: u32) -> bool {
        let facts = &self.blocks[block];
        let next = self.values[id.index()].uses_from(position).first();
        next.is_some_and(|used| used.position < facts.positions.end) || has(&facts.live_out, id)
    }

    /// Whether the two ever need to exist at once. If they do, one is live where the other is defined.
    pub fn interfere(&self, a: Virtual, b: Virtual) -> bool {
        [(a, b), (b, a)].into_iter().any(|(old, new)| {
            let (life, Life { block, start, .. }) = (&self.values[old.index()], &self.values[new.index()]);
            let is_simultaneous = life.block == *block && life.start == *start;
            let exists = if life.block == *block { life.start <= *start } else { self.is_live_in(old, *block) };
            is_simultaneous || exists && self.is_live(old, *block, *start)
        })
    }

    /// Whether a call comes between `position` and the last use of `id` in the layout.
    pub fn crosses_call(&self, id: Virtual, position: u32) -> bool {
        let call = self.calls.get(self.calls.partition_point(|&call| call < position));
        call.zip(self.values[id.index()].uses.last()).is_some_and(|(&call, last)| call < last.position)
    }
}

/// `emit` takes the places of operands in this same order.
fn needs(arg: Arg) -> [Option<(Reg, Need)>; 2] {
    let unsized_reg = |id| Reg { id, bytes: 0 };
    let one = |reg, need| [Some((reg, need)), None];
    match arg {
        Arg::Def(reg) => one(reg, Need::Def),
        Arg::EarlyDef(reg) => one(reg, Need::EarlyDef),
        Arg::Tied(reg, input) => [Some((reg, Need::Tied)), Some((Reg { id: input, ..reg }, Need::Overwritten))],
        Arg::Use(reg) => one(reg, Need::Register),
        Arg::Any(reg) => one(reg, Need::RegisterOrSlot),
        Arg::Mem(mem) => {
            let base = if let Base::Reg(base) = mem.base { Some(unsized_reg(base)) } else { None };
            [base, mem.index].map(|reg| Some((reg?, Need::Register)))
        }
        Arg::Merging(mask) | Arg::Zeroing(mask) => one(unsized_reg(mask), Need::Register),
        Arg::In(reg, register) => one(reg, Need::In(register)),
        Arg::Out(reg, register) => one(reg, Need::Out(register)),
        Arg::Same | Arg::Imm(_) => [None; 2],
    }
}
