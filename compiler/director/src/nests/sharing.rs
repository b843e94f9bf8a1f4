//! Plans the statements of a block that run together: task graphs, and parallel loops that share a region.

use super::survey::Candidate;
use super::{Planner, Taken};
use farro_ir::high::{Block, Loop, Proc, Stmt};
use farro_passes::Context;
use farro_passes::loops::{Writer, as_loop, has_inner_loop};
use farro_passes::threads::neighbours::{self, Link};
use farro_passes::threads::tasks;
use farro_source::{Remark, Verdict};
use rustc_hash::FxHashMap;

impl Planner<'_> {
    fn with_finder<T>(&self, proc: &Proc, context: &Context, search: impl FnOnce(&tasks::Finder) -> T) -> T {
        let is_parallel = |_: &Stmt, lp: &Loop| self.candidates.get(&lp.index).is_some_and(Candidate::can_use_threads);
        let (Planner { reads, irregular, .. }, settings) = (self, context.settings);
        search(&tasks::Finder { reads, irregular, objects: &proc.objects, settings, is_parallel: &is_parallel })
    }

    /// The task graphs in `block`, by the position of their first statements.
    pub(super) fn graphs(
        &self,
        block: &mut Block,
        proc: &mut Proc,
        context: &Context,
    ) -> FxHashMap<usize, tasks::Graph> {
        let crowded = self.with_finder(proc, context, |finder| finder.crowded_branches(block));
        if !crowded.is_empty() {
            let mut writer = Writer::new(proc, Default::default());
            for (at, stmt) in block.iter().cloned().enumerate() {
                if crowded.contains(&at) { tasks::take_apart(stmt, &mut writer) } else { writer.block.push(stmt) }
            }
            let apart = writer.block;
            let graphs = self.with_finder(proc, context, |finder| finder.graphs(&apart));
            if !graphs.is_empty() {
                *block = apart;
                return graphs;
            }
        }
        self.with_finder(proc, context, |finder| finder.graphs(block))
    }

    /// The loops that can share a region, if `block` starts with one.
    pub(super) fn neighbours(&self, block: &[Stmt], proc: &Proc) -> Vec<Link> {
        let may_share = |stmt: &Stmt| {
            let lp = as_loop(stmt).filter(|lp| has_inner_loop(lp) && !self.informed.contains_key(&lp.index));
            lp.and_then(|lp| self.candidates.get(&lp.index)).is_some_and(is_plain)
        };
        if block.first().is_some_and(may_share) {
            neighbours::find(block, &proc.objects, may_share)
        } else {
            Vec::new()
        }
    }

    pub(super) fn share_region(
        &mut self,
        links: &[Link],
        members: Block,
        taken: Taken,
        writer: &mut Writer,
        context: &mut Context,
    ) {
        let spans: Vec<_> = links.iter().map(|link| members[link.position].span).collect();
        for (link, pair) in links[1..].iter().zip(spans.windows(2)) {
            let wait = if link.needs == 0 { "with no barrier" } else { "and a piece waits only for those beside it" };
            let reason = format!("it shares a region with the loop on {{@0}}, {wait}");
            if super::explain::is_reported(&members[link.position]) {
                context
                    .remarks
                    .push(Remark { quotes: vec![pair[0]], ..Remark::new(pair[1], Verdict::Threaded, reason) });
            }
        }
        // The region runs the pieces of every loop, so none may have a plain version instead.
        members.iter().filter_map(as_loop).for_each(|lp| _ = self.brief.remove(&lp.index));
        self.cuts = Some(Vec::new());
        members.into_iter().for_each(|stmt| self.stmt(stmt, taken, writer, context));
        let cuts = self.cuts.take().filter(|cuts| cuts.len() == links.len()).expect("each loop has been cut");
        neighbours::run(links, cuts, writer);
    }
}

fn is_plain(candidate: &Candidate) -> bool {
    let Candidate { parallel: Ok(parallel), threads: Ok(_), is_batch: false, lanes, .. } = candidate else {
        return false;
    };
    parallel.independence.is_true()
        && parallel.assumptions.is_true()
        && !parallel.may_stop
        && parallel.picks.is_empty()
        && parallel.array_reductions.is_empty()
        && parallel.scratch.is_empty()
        && !lanes.as_ref().is_ok_and(|lanes| lanes.condition() != true.into())
}
