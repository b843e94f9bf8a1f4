//! Moves values from where a block leaves them to where its successor expects them.

use super::{Allocator, Location, Move, Step};
use crate::wide::machine::Kind;
use crate::wide::registers::{CALLEE_SAVED, Registers};
use smallvec::SmallVec;

/// Room for any register.
const SPARE_BYTES: u32 = 64;

impl Allocator<'_> {
    /// Only a jump can lead to a block that other edges reach too.
    pub(super) fn reconcile(&mut self, block: usize) {
        let source = &self.kernel.blocks[block];
        let Some(&to) =
            source.successors.first().filter(|_| source.insts.last().is_some_and(|last| last.kind == Kind::Jump))
        else {
            return;
        };
        let Some((exit, entry)) = self.exits[block].take().zip(self.entries[to].clone()) else { return };
        (self.block, self.state) = (block, exit.clone());
        let mut moves: SmallVec<[Move; 8]> = SmallVec::new();
        for (register, id) in exit.contents() {
            if self.lives.is_live_in(id, to) && entry.is_in_slot(id) {
                moves.extend(self.store(id, register));
            }
        }
        for (register, id) in entry.contents().filter(|&(_, id)| self.lives.is_live_in(id, to)) {
            let from = self.location(id);
            moves.push(self.transfer(id, Location::Register(register), from));
        }
        for (param, &arg) in self.kernel.blocks[to].params.iter().zip(&self.lives.blocks[block].arguments) {
            if self.lives.values[param.id.index()].uses.is_empty() {
                continue;
            }
            let target = entry.find(param.id).map_or_else(|| self.slot(param.id), Location::Register);
            let is_in_slot = exit.is_in_slot(arg) || self.stored_early[arg.index()];
            if !(is_in_slot && self.slot(arg) == target) {
                let from = self.location(arg);
                moves.push(Move { bytes: param.bytes, ..self.transfer(arg, target, from) });
            }
        }
        let jump = self.result.steps[block].pop();
        self.move_all(&mut moves, entry.occupied);
        self.result.steps[block].extend(jump);
    }

    fn spare_slot(&mut self, number: u32) -> Location {
        let first = self.spare_slots.unwrap_or_else(|| self.new_slot(2 * SPARE_BYTES));
        self.spare_slots = Some(first);
        Location::Slot(first + number * SPARE_BYTES)
    }

    /// Makes the moves as if all at once. The `kept` registers are not disturbed, unless a move leads there.
    pub(super) fn move_all(&mut self, moves: &mut SmallVec<[Move; 8]>, kept: Registers) {
        let ends = moves.iter().flat_map(|step| [step.to, step.from]);
        let named = ends.filter_map(|end| if let Location::Register(register) = end { Some(register) } else { None });
        let mut busy = kept | named.collect() | CALLEE_SAVED & !self.result.used;
        moves.retain(|step| step.to != step.from);
        while let Some(&last) = moves.last() {
            if let Some(ready) = moves.iter().rposition(|step| moves.iter().all(|other| other.from != step.to)) {
                let step = moves.swap_remove(ready);
                self.move_one(step, busy);
                continue;
            }
            // What is left goes round in circles. Setting one value aside opens one, which then unwinds whole.
            let free = (self.registers(last.class) & !busy).first();
            let aside = free.map_or_else(|| self.spare_slot(0), Location::Register);
            self.move_one(Move { to: aside, ..last }, busy);
            busy = busy | free.into_iter().collect();
            moves.iter_mut().filter(|step| step.from == last.from).for_each(|step| step.from = aside);
        }
    }

    fn move_one(&mut self, step: Move, busy: Registers) {
        let steps: &[Move] = match (step.to, step.from) {
            (Location::Slot(_), Location::Slot(_)) => {
                let registers = self.registers(step.class);
                let through = registers.preferring(!busy).first().expect("a class in use has registers");
                let (load, store) = (
                    Move { to: Location::Register(through), ..step },
                    Move { from: Location::Register(through), ..step },
                );
                if busy.contains(through) {
                    let save = Move { to: self.spare_slot(1), bytes: self.kernel.vector_bytes, ..store };
                    &[save, load, store, Move { to: save.from, from: save.to, ..save }]
                } else {
                    &[load, store]
                }
            }
            _ => &[step],
        };
        self.result.steps[self.block].extend(steps.iter().copied().map(Step::Move));
    }
}
