//! Chooses what the registers hold at the start of a block.

use super::{Allocator, FAR, State};
use crate::wide::registers::{CALLEE_SAVED, Class, Physical, Registers, Virtual};
use std::cmp::Reverse;

/// A value to have in a register, and the register that it arrives in.
type Resident = (Virtual, Option<Physical>);

impl Allocator<'_> {
    pub(super) fn enter(&mut self) {
        let (block, facts) = (self.block, &self.lives.blocks[self.block]);
        let done = facts.predecessors.iter().filter_map(|&before| Some((before, self.exits[before].as_ref()?)));
        let rank = |&(before, exit): &(usize, &State)| (self.lives.blocks[before].heat > 0, exit.occupied.len());
        let Some((from, exit)) = done.max_by_key(rank) else { return };
        self.state = exit.clone();
        if facts.predecessors.len() == 1 && self.kernel.blocks[block].params.is_empty() {
            for register in self.state.occupied.iter() {
                if self.state.holders[register.index()].is_some_and(|id| !self.lives.is_live_in(id, block)) {
                    self.state.put(register, None, false);
                }
            }
            return;
        }
        let arriving = std::mem::replace(&mut self.state, State::EMPTY);
        let params = self.kernel.blocks[block].params.iter().zip(&self.lives.blocks[from].arguments);
        let used = params.filter(|(param, _)| !self.lives.values[param.id.index()].uses.is_empty());
        let params: Vec<Resident> = used.map(|(param, &arg)| (param.id, arriving.find(arg))).collect();
        let heads = self.kernel.blocks[block].innermost.filter(|&id| self.kernel.loops[id].header == block);
        let residents = match heads {
            Some(id) => {
                Class::ALL.into_iter().flat_map(|class| self.loop_residents(id, class, &params, &arriving)).collect()
            }
            None => self.join_residents(params, &arriving),
        };
        self.seat(residents, heads.is_some_and(|id| self.lives.loops[id].has_call));
    }

    /// What each way into this block that is done, and is as likely, leaves in the registers.
    fn likely_exits(&self) -> impl Iterator<Item = &State> {
        let facts = &self.lives.blocks[self.block];
        let likely = facts.predecessors.iter().filter(|&&before| self.lives.blocks[before].heat > 0 || facts.heat == 0);
        likely.filter_map(|&before| self.exits[before].as_ref())
    }

    /// Keeps what every way in has in a register, and what one has if this loop will use it.
    fn join_residents(&self, params: Vec<Resident>, arriving: &State) -> Vec<Resident> {
        let is_kept = |id| {
            self.lives.is_live_in(id, self.block)
                && (self.likely_exits().all(|exit| exit.find(id).is_some()) || self.distance(id) < FAR / 2)
        };
        let kept = arriving.contents().filter(|&(_, id)| is_kept(id)).map(|(register, id)| (id, Some(register)));
        let params = params.into_iter().filter(|&(id, register)| register.is_some() || self.distance(id) < FAR / 2);
        let mut residents: Vec<Resident> = kept.chain(params).collect();
        residents.sort_by_key(|&(_, register)| register.is_none());
        residents
    }

    /// The loop's parameters, and then the values from outside that it uses most, as far as its own values leave room.
    fn loop_residents(&self, id: usize, class: Class, params: &[Resident], arriving: &State) -> Vec<Resident> {
        let (facts, registers) = (&self.lives.loops[id], self.registers(class).len());
        let heat = self.lives.blocks[self.block].heat;
        let weight = |id: Virtual| -> u64 {
            let uses = self.lives.values[id.index()].uses_from(facts.positions.start).iter();
            let within = uses.take_while(|used| used.position < facts.positions.end);
            let deeper = |block: u32| self.lives.blocks[block as usize].heat.saturating_sub(heat).min(8);
            within.map(|used| (2 - u64::from(used.accepts_slot)) << (3 * deeper(used.block))).sum()
        };
        let live_in = self.lives.blocks[self.block].live_in.iter().filter(|id| id.class == class);
        let mut outsiders: Vec<(u64, Resident)> = live_in.map(|&id| (weight(id), (id, arriving.find(id)))).collect();
        let mut room = (registers + outsiders.len()).saturating_sub(facts.pressure[class as usize]);
        outsiders.retain(|&(weight, (_, register))| weight > 0 || register.is_some());
        outsiders.sort_by_key(|&(weight, (_, register))| (Reverse(weight), register.is_none()));
        if outsiders.get(room).is_some_and(|&(weight, _)| weight > 0) && !facts.has_call {
            // Those that are left out need a register to pass through.
            room = room.saturating_sub(1);
        }
        let mut residents: Vec<Resident> = params.iter().copied().filter(|(id, _)| id.class == class).collect();
        residents.sort_by_cached_key(|&(id, _)| self.distance(id));
        residents.truncate(registers.saturating_sub(3));
        residents.extend(outsiders.into_iter().take(room).map(|(_, resident)| resident));
        residents
    }

    /// Gives each resident a register, while they last: the one that it arrives in, if it can.
    fn seat(&mut self, residents: Vec<Resident>, has_call: bool) {
        let block = self.block;
        let is_param = |id: Virtual| self.lives.values[id.index()].block == block;
        let mut taken = Registers::NONE;
        let mut seats: Vec<Option<Physical>> = vec![None; residents.len()];
        // Where a parameter's argument lives on, the argument keeps the register.
        for params in [false, true] {
            for (seat, &(id, register)) in
                seats.iter_mut().zip(&residents).filter(|(_, (id, _))| is_param(*id) == params)
            {
                let must_move = |register| has_call && id.class == Class::General && !CALLEE_SAVED.contains(register);
                *seat = register.filter(|&register| !taken.contains(register) && !must_move(register));
                taken = taken | seat.iter().copied().collect();
            }
        }
        for (seat, (id, _)) in seats.into_iter().zip(residents) {
            let Some(register) = seat.or_else(|| self.choose(id, self.registers(id.class) & !taken, has_call)) else {
                continue;
            };
            taken.set(register, true);
            let is_stored = !is_param(id) && self.likely_exits().all(|exit| exit.is_in_slot(id));
            self.assign(register, id, is_stored);
            self.homes[self.families[id.index()]] = Some(register);
        }
    }
}
