//! Gives virtual registers real ones, in one pass that favours inner loops.
//!
//! Each block starts from what an earlier block left in the registers. When one is needed and none is free, the value
//! whose next use is furthest away goes to the stack. A loop's head chooses afresh what stays in registers, so that
//! what the loop does not use is stored before it. Last, moves on the edges reconcile each block with its successor.

mod edges;
mod entry;
mod families;
mod lives;

use super::machine::{Kernel, Kind};
use super::registers::{CALLEE_SAVED, Class, Physical, Registers, Virtual};
use lives::{Lives, Need, Operand};
use smallvec::SmallVec;
use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

/// The distance that leaving a loop adds to a use.
const FAR: u64 = 1 << 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Location {
    Register(Physical),
    /// At this offset among the spills.
    Slot(u32),
}

#[derive(Clone, Copy)]
pub struct Move {
    pub to: Location,
    pub from: Location,
    pub class: Class,
    pub bytes: u8,
}

#[derive(Clone)]
pub enum Step {
    /// At least one end is a register.
    Move(Move),
    /// The block's instruction with this index, and where `Allocation::places` has its operands.
    Inst(usize, Range<usize>),
}

pub struct Allocation {
    /// By block.
    pub steps: Vec<Vec<Step>>,
    pub places: Vec<Location>,
    pub spill_bytes: u32,
    pub used: Registers,
}

/// What the registers hold. Every other live value is in its slot.
#[derive(Clone)]
struct State {
    holders: [Option<Virtual>; Physical::COUNT],
    occupied: Registers,
    /// Those whose value is in its slot too.
    stored: Registers,
}

impl State {
    const EMPTY: State = State { holders: [None; Physical::COUNT], occupied: Registers::NONE, stored: Registers::NONE };

    fn contents(&self) -> impl Iterator<Item = (Physical, Virtual)> {
        self.occupied.iter().filter_map(|register| Some((register, self.holders[register.index()]?)))
    }

    fn find(&self, id: Virtual) -> Option<Physical> {
        (self.occupied & id.class.registers(true)).iter().find(|register| self.holders[register.index()] == Some(id))
    }

    fn is_in_slot(&self, id: Virtual) -> bool {
        self.find(id).is_none_or(|register| self.stored.contains(register))
    }

    fn put(&mut self, register: Physical, id: Option<Virtual>, is_stored: bool) {
        self.holders[register.index()] = id;
        self.occupied.set(register, id.is_some());
        self.stored.set(register, is_stored);
    }
}

/// Which register would save a move later.
#[derive(Clone, Copy)]
enum Wish {
    Fixed(Physical),
    Like(Virtual),
}

struct Allocator<'a> {
    kernel: &'a Kernel,
    lives: &'a Lives,
    families: Vec<usize>,
    /// By family: its register at the start of the latest block to have chosen one.
    homes: Vec<Option<Physical>>,
    /// By family: its slot's size, and its offset once it has one.
    slots: Vec<(u8, Option<u32>)>,
    /// Two slots for moves that go round in a circle, or that find no free register.
    spare_slots: Option<u32>,
    wishes: Vec<Option<Wish>>,
    /// By virtual register: whether it is stored as soon as it is defined, and so is always in its slot.
    stored_early: Vec<bool>,
    entries: Vec<Option<State>>,
    exits: Vec<Option<State>>,
    state: State,
    block: usize,
    position: u32,
    result: Allocation,
}

pub fn allocate(kernel: &Kernel) -> Allocation {
    let lives = &Lives::new(kernel);
    let (values, blocks) = (lives.values.len(), kernel.blocks.len());
    let (steps, places) = (vec![Vec::new(); blocks], vec![Location::Slot(0); lives.operands.len()]);
    let mut allocator = Allocator {
        kernel,
        lives,
        families: families::families(kernel, lives),
        homes: vec![None; values],
        slots: vec![(8, None); values],
        spare_slots: None,
        wishes: vec![None; values],
        stored_early: vec![false; values],
        entries: vec![None; blocks],
        exits: vec![None; blocks],
        state: State::EMPTY,
        block: 0,
        position: 0,
        result: Allocation { steps, places, spill_bytes: 0, used: Registers::NONE },
    };
    allocator.survey();
    // In layout order, but never before some way into the block is done.
    let mut ready = BinaryHeap::from([Reverse(0)]);
    while let Some(Reverse(block)) = ready.pop() {
        if allocator.exits[block].is_none() {
            allocator.block(block);
            ready.extend(kernel.blocks[block].successors.iter().copied().map(Reverse));
        }
    }
    (0..blocks).for_each(|block| allocator.reconcile(block));
    (0..blocks).for_each(|block| allocator.add_early_stores(block));
    allocator.result
}

impl Allocator<'_> {
    fn survey(&mut self) {
        for (life, &family) in self.lives.values.iter().zip(&self.families) {
            self.slots[family].0 = self.slots[family].0.max(life.bytes);
        }
        for (place, operand) in self.lives.operands.iter().enumerate().filter(|(_, operand)| operand.dies) {
            match operand.need {
                Need::In(register) => self.wishes[operand.id.index()] = Some(Wish::Fixed(register)),
                Need::Overwritten => {
                    self.wishes[operand.id.index()] = Some(Wish::Like(self.lives.operands[place - 1].id))
                }
                _ => {}
            }
        }
    }

    fn block(&mut self, block: usize) {
        let positions = self.lives.blocks[block].positions.clone();
        (self.block, self.position) = (block, positions.start);
        self.enter();
        self.entries[block] = Some(self.state.clone());
        for (index, position) in positions.enumerate() {
            self.position = position;
            let operands = self.lives.operand_range(position);
            self.inst(operands.clone(), matches!(self.kernel.blocks[block].insts[index].kind, Kind::Call(_)));
            self.result.steps[block].push(Step::Inst(index, operands));
        }
        self.exits[block] = Some(self.state.clone());
    }

    fn inst(&mut self, range: Range<usize>, is_call: bool) {
        let operands = &self.lives.operands[range.clone()];
        let with = |need| range.clone().zip(operands).filter(move |(_, operand)| operand.need == need);
        let fixed = self.fill_fixed_registers(range.clone(), is_call);
        let mut locked = fixed | operands.iter().filter_map(|operand| self.state.find(operand.id)).collect();
        for (place, operand) in with(Need::Register) {
            let register = self.state.find(operand.id).unwrap_or_else(|| self.reload(operand.id, locked));
            locked.set(register, true);
            self.result.places[place] = Location::Register(register);
        }
        for (place, operand) in with(Need::RegisterOrSlot) {
            self.result.places[place] = self.location(operand.id);
        }
        for (place, operand) in with(Need::EarlyDef) {
            locked.set(self.define(place, operand.id, locked), true);
        }
        for (place, operand) in with(Need::Tied) {
            self.tie(place, operand.id, self.lives.operands[place + 1], locked);
        }
        self.release(operands.iter().filter(|operand| !operand.need.is_result()));
        for (place, operand) in with(Need::Def) {
            self.define(place, operand.id, Registers::NONE);
        }
        for operand in operands {
            if let Need::Out(register) = operand.need {
                self.assign(register, operand.id, false);
            }
        }
        self.release(operands.iter().filter(|operand| operand.need.is_result()));
    }

    /// Clears the registers that the instruction names or destroys, puts its inputs in them, and gives them.
    fn fill_fixed_registers(&mut self, range: Range<usize>, is_call: bool) -> Registers {
        let operands = &self.lives.operands[range.clone()];
        let (mut fixed, mut moves) =
            (if is_call { !CALLEE_SAVED } else { Registers::NONE }, SmallVec::<[Move; 8]>::new());
        for (place, operand) in range.zip(operands) {
            if let Need::In(register) | Need::Out(register) = operand.need {
                fixed.set(register, true);
                self.result.places[place] = Location::Register(register);
                if !operand.need.is_result() {
                    let from = self.location(operand.id);
                    moves.push(self.transfer(operand.id, Location::Register(register), from));
                }
            }
        }
        if fixed == Registers::NONE {
            return fixed;
        }
        let busy = fixed | operands.iter().filter_map(|operand| self.state.find(operand.id)).collect();
        for register in (fixed & self.state.occupied).iter() {
            let Some(id) = self.state.holders[register.index()] else { continue };
            let mut mentions = operands.iter().filter(|operand| operand.id == id).peekable();
            if mentions.peek().is_none() || mentions.any(|used| !used.dies || !matches!(used.need, Need::In(_))) {
                self.relocate(register, id, busy);
            }
            self.state.put(register, None, false);
        }
        self.move_all(&mut moves, self.state.occupied);
        fixed
    }

    /// Moves a value out of the way, to a register if one is free or holds something that is needed much later.
    fn relocate(&mut self, from: Physical, id: Virtual, busy: Registers) {
        let open = self.registers(id.class) & !busy;
        let distance = self.distance(id);
        let is_worth_it = open & !self.state.occupied != Registers::NONE
            || self.furthest(open).is_some_and(|(_, furthest)| furthest / FAR > distance / FAR);
        if !is_worth_it || self.lives.blocks[self.block].heat == 0 && self.state.stored.contains(from) {
            return self.evict(from);
        }
        let to = self.take_register(id, busy);
        self.copy(id, Location::Register(to), Location::Register(from));
        self.assign(to, id, self.state.stored.contains(from));
    }

    /// Gives `result` a register that starts out holding `input`.
    fn tie(&mut self, place: usize, result: Virtual, input: Operand, locked: Registers) {
        let from = self.location(input.id);
        let register = match from {
            Location::Register(register) if input.dies => register,
            Location::Register(register) if self.is_least_needed(register, locked) => {
                self.evict(register);
                register
            }
            _ => self.take_register(result, locked),
        };
        self.copy(input.id, Location::Register(register), from);
        self.assign(register, result, false);
        self.result.places[place..place + 2].fill(Location::Register(register));
    }

    /// Whether the value in `register` is the one to give up, if another register of its class is wanted.
    fn is_least_needed(&self, register: Physical, mut locked: Registers) -> bool {
        locked.set(register, false);
        let open = self.registers(register.class()) & !locked;
        open & !self.state.occupied == Registers::NONE
            && self.furthest(open).is_some_and(|(found, _)| found == register)
    }

    fn release<'o>(&mut self, operands: impl Iterator<Item = &'o Operand>) {
        for operand in operands.filter(|operand| operand.dies) {
            if let Some(register) = self.state.find(operand.id) {
                self.state.put(register, None, false);
            }
        }
    }

    fn define(&mut self, place: usize, id: Virtual, locked: Registers) -> Physical {
        let register = self.take_register(id, locked);
        self.assign(register, id, false);
        self.result.places[place] = Location::Register(register);
        register
    }

    fn reload(&mut self, id: Virtual, locked: Registers) -> Physical {
        let (register, slot) = (self.take_register(id, locked), self.slot(id));
        self.copy(id, Location::Register(register), slot);
        self.assign(register, id, true);
        register
    }

    fn assign(&mut self, register: Physical, id: Virtual, is_stored: bool) {
        self.state.put(register, Some(id), is_stored);
        self.result.used.set(register, true);
        self.homes[self.families[id.index()]].get_or_insert(register);
    }

    /// A cold block makes do without the registers that every call would then have to save.
    fn registers(&self, class: Class) -> Registers {
        let unsaved =
            if self.kernel.blocks[self.block].cold { CALLEE_SAVED & !self.result.used } else { Registers::NONE };
        class.registers(self.kernel.has_avx512) & !unsaved
    }

    /// A register for `id`, which is made free if none is.
    fn take_register(&mut self, id: Virtual, locked: Registers) -> Physical {
        let open = self.registers(id.class) & !locked;
        self.choose(id, open & !self.state.occupied, self.lives.crosses_call(id, self.position + 1)).unwrap_or_else(
            || {
                let (register, _) = self.furthest(open).expect("no instruction needs every register");
                self.evict(register);
                register
            },
        )
    }

    /// The best of the `free` registers for `id`.
    fn choose(&self, id: Virtual, free: Registers, crosses_call: bool) -> Option<Physical> {
        let free = if crosses_call { free.preferring(CALLEE_SAVED) } else { free };
        let mut like = id;
        for _ in 0..8 {
            let fixed = if let Some(Wish::Fixed(register)) = self.wishes[like.index()] { Some(register) } else { None };
            let wanted =
                self.homes[self.families[like.index()]].into_iter().chain(fixed).find(|&home| free.contains(home));
            match self.wishes[like.index()] {
                _ if wanted.is_some() => return wanted,
                Some(Wish::Like(next)) => like = next,
                _ => break,
            }
        }
        // The loop will want its own registers back for the next iteration.
        let claimed = self.loop_entry().map_or(Registers::NONE, |entry| entry.occupied);
        free.preferring(!claimed).preferring(!CALLEE_SAVED).first()
    }

    /// The registers at the head of the innermost loop around this block.
    fn loop_entry(&self) -> Option<&State> {
        self.entries[self.kernel.loops[self.kernel.blocks[self.block].innermost?].header].as_ref()
    }

    /// Of the values in these registers, the one that can wait longest, and how long.
    fn furthest(&self, among: Registers) -> Option<(Physical, u64)> {
        let candidates = self.state.contents().filter(|&(register, _)| among.contains(register));
        candidates.map(|(register, id)| (register, self.distance(id))).max_by_key(|&(_, distance)| distance)
    }

    /// About how many instructions will run before `id` is needed again.
    fn distance(&self, id: Virtual) -> u64 {
        let life = &self.lives.values[id.index()];
        let next = life.uses_from(self.position + 1).first();
        // An operand that may be read from its slot costs no extra instruction there.
        let scaled = |distance: u32, accepts_slot| u64::from(distance) * if accepts_slot { 3 } else { 1 };
        let mut penalty = 0;
        for id_of_loop in self.kernel.loops_around(self.block) {
            let span = &self.lives.loops[id_of_loop].positions;
            if next.is_some_and(|next| next.position < span.end) {
                break;
            }
            let again = life.uses_from(span.start).first().filter(|used| used.position < span.end);
            if let Some(again) = again.filter(|_| life.start <= span.start) {
                let header = self.entries[self.kernel.loops[id_of_loop].header].as_ref();
                let is_resident = header.is_some_and(|header| header.find(id).is_some());
                let around = span.end.saturating_sub(self.position) + (again.position - span.start);
                return penalty + if is_resident { scaled(around, again.accepts_slot) } else { FAR / 2 };
            }
            penalty += FAR;
        }
        penalty + next.map_or(FAR / 2, |next| scaled(next.position - self.position, next.accepts_slot))
    }

    fn evict(&mut self, register: Physical) {
        if let Some(id) = self.state.holders[register.index()]
            && let Some(store) = self.store(id, register)
        {
            self.result.steps[self.block].push(Step::Move(store));
        }
        self.state.put(register, None, false);
    }

    /// The move that puts `id` in its slot, unless it is there, or can be put there as cheaply where it is defined.
    fn store(&mut self, id: Virtual, from: Physical) -> Option<Move> {
        if self.state.stored.contains(from) {
            return None;
        }
        let heat = |block: usize| self.lives.blocks[block].heat;
        self.stored_early[id.index()] |= heat(self.lives.values[id.index()].block) <= heat(self.block);
        let slot = self.slot(id);
        (!self.stored_early[id.index()]).then(|| self.transfer(id, slot, Location::Register(from)))
    }

    fn new_slot(&mut self, bytes: u32) -> u32 {
        let offset = self.result.spill_bytes.next_multiple_of(bytes);
        self.result.spill_bytes = offset + bytes;
        offset
    }

    fn slot(&mut self, id: Virtual) -> Location {
        let family = self.families[id.index()];
        let (bytes, offset) = self.slots[family];
        let offset = offset.unwrap_or_else(|| self.new_slot(bytes.into()));
        self.slots[family].1 = Some(offset);
        Location::Slot(offset)
    }

    fn location(&mut self, id: Virtual) -> Location {
        self.state.find(id).map_or_else(|| self.slot(id), Location::Register)
    }

    fn transfer(&self, id: Virtual, to: Location, from: Location) -> Move {
        Move { to, from, class: id.class, bytes: self.lives.values[id.index()].bytes }
    }

    fn copy(&mut self, id: Virtual, to: Location, from: Location) {
        if to != from {
            let copy = self.transfer(id, to, from);
            self.result.steps[self.block].push(Step::Move(copy));
        }
    }

    fn add_early_stores(&mut self, block: usize) {
        let entry = self.entries[block].take().unwrap_or(State::EMPTY);
        self.block = block;
        let steps = std::mem::take(&mut self.result.steps[block]);
        for param in &self.kernel.blocks[block].params {
            if let Some(register) = entry.find(param.id) {
                self.store_early(param.id, Location::Register(register));
            }
        }
        for step in steps {
            let operands = if let Step::Inst(_, operands) = &step { operands.clone() } else { 0..0 };
            self.result.steps[block].push(step);
            for place in operands.filter(|&place| self.lives.operands[place].need.is_result()) {
                self.store_early(self.lives.operands[place].id, self.result.places[place]);
            }
        }
    }

    fn store_early(&mut self, id: Virtual, from: Location) {
        if self.stored_early[id.index()] {
            let slot = self.slot(id);
            self.copy(id, slot, from);
        }
    }
}
