//! Input and output on the leader. Distributed arrays pass through it a bounded part at a time.

use super::network::Move;
use super::plan::Plan;
use super::with_job;
use farro_abi::dist::{EVERY_RANK, FAR, LEADER, MAY_WRITE, MOST_AXES, Nest, READS, Subscript, Touch};
use std::rc::Rc;

const CHUNK_BYTES: i64 = 1 << 20;

/// `count` items of `bytes` each, `stride` bytes apart.
#[derive(Clone, Copy)]
pub struct Items {
    pub address: i64,
    pub bytes: i64,
    pub count: i64,
    pub stride: i64,
}

impl Items {
    fn chunks(self) -> impl Iterator<Item = Items> {
        let most = (CHUNK_BYTES / self.bytes.max(1)).max(1);
        (0..self.count.max(1)).step_by(most as usize).map(move |first| Items {
            address: self.address + first * self.stride,
            count: most.min(self.count - first),
            ..self
        })
    }

    fn is_distributed(self) -> bool {
        with_job(|job| job.blocks.find(self.address).is_some_and(|block| !block.tracts.borrow().is_empty()))
    }

    /// For a nest that does nothing but touch them. One that only reads may reach beyond their block.
    fn plan(self, runners: i64, mode: i64) -> (Nest, Rc<Plan>) {
        let nest = Nest {
            site: 0,
            runners,
            work: 0,
            result_bytes: 0,
            counts: [1; MOST_AXES],
            ordered: 0,
            is_copy: 0,
            touches: 1,
        };
        let active = [[0, FAR]; MOST_AXES];
        let touch = Touch { anchor: self.address, offset: 0, mode, is_exact: 1, active, subscripts: 2 };
        let subscripts = [(1, self.bytes), (self.stride, self.count)].map(|(stride, count)| Subscript {
            stride,
            axis: 0,
            low: 0,
            low_step: 0,
            high: count - 1,
            high_step: 0,
            divisor: 1,
            room: 0,
        });
        let plan = with_job(|job| job.plan(&nest, &[(&touch, &subscripts[..])]));
        (nest, plan.into())
    }

    pub fn begin(self, runners: i64, mode: i64) -> Rc<Plan> {
        let (nest, plan) = self.plan(runners, mode);
        with_job(|job| job.begin(&nest, (plan.clone(), true)));
        plan
    }

    /// The moves that complete a copy of them at `cell`, which each rank has made from its own memory.
    pub fn moves_into(self, cell: i64) -> Vec<Rc<Move>> {
        let (_, plan) = self.plan(EVERY_RANK, READS);
        let lacking = plan.steps[0].fetches.iter().filter(|fetch| !fetch.tract.has(&fetch.copies));
        let moved = |it: &Rc<Move>| {
            Rc::new(Move { address: it.address + cell - self.address, section: it.section.clone(), ..**it })
        };
        let moves =
            lacking.inspect(|fetch| super::notes::fetch(fetch)).flat_map(|fetch| &fetch.moves).map(moved).collect();
        with_job(|job| job.account(&plan, 0, true));
        moves
    }

    /// Has the leader run `transfer`, which may read them. If it `writes`, the others then get the new values.
    pub fn lead(self, writes: bool, transfer: impl FnOnce() -> i32) -> i32 {
        let is_leader = with_job(|job| job.is_leader());
        if !writes && !self.is_distributed() {
            return if is_leader { transfer() } else { 0 };
        }
        let plan = self.begin(LEADER, if writes { MAY_WRITE } else { READS });
        let status = if is_leader { transfer() } else { 0 };
        with_job(|job| {
            job.end(&mut []);
            plan.steps[0].fetches.iter().for_each(|fetch| fetch.tract.spoil(&fetch.copies.span));
            plan.steps[0].uses.iter().for_each(|it| job.tidy(&it.block, &it.tract, 1));
        });
        status
    }

    /// Like `lead`. Returns the leader's last status, which an error makes stick.
    pub fn stream(self, writes: bool, transfer: impl Fn(Items) -> i32) -> i32 {
        match self.is_distributed() {
            true => self.chunks().fold(0, |_, chunk| chunk.lead(writes, || transfer(chunk))),
            false => self.lead(writes, || transfer(self)),
        }
    }

    /// Has every rank `fill` them, and keep only the pages that it has a part in.
    pub fn fill_everywhere(self, fill: impl Fn(Items)) {
        for chunk in self.chunks() {
            fill(chunk);
            with_job(|job| {
                let Some(block) = job.blocks.find(chunk.address).filter(|_| self.count * self.bytes >= CHUNK_BYTES)
                else {
                    return;
                };
                let span = chunk.address - block.address()..chunk.address - block.address() + chunk.count * chunk.bytes;
                for (stretch, tract) in block.stretches(&span) {
                    if let Some(tract) = tract.filter(|tract| !tract.is_whole.get()) {
                        tract.spoil(&span);
                        job.release_foreign(block, &tract, &super::set::overlap(&span, &stretch));
                    }
                }
            });
        }
    }
}
