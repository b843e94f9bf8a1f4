//! Reverses a parallel loop that walks an array one way, beside a serial loop that walks it the other. Then both reach
//! each part of the array at the same stage, as a wavefront across them needs.

use crate::loops::reverse::reversed;
use crate::loops::{as_loop, has_inner_loop, rewrite_loops};
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_analysis::liveness::Liveness;
use farro_analysis::parallel::{self, LOOP, Obstacle, Unconstrained};
use farro_analysis::region::Region;
use farro_ir::high::{Proc, Stmt, StmtKind};
use farro_ir::{ObjectId, Objects};
use itertools::Itertools;
use rustc_hash::FxHashSet;

pub const PASS: Pass<Proc> = Pass {
    name: "directions",
    needs: &[HighAnalysis::Liveness],
    invalidates: &[HighAnalysis::Liveness],
    after: &[],
    run,
};

fn run(proc: &mut Proc, facts: &HighFacts, context: &mut Context) -> bool {
    let mut changed = false;
    rewrite_loops(proc, |mut lp, writer| {
        if context.settings.threads {
            for (at, turned) in against_the_flow(&lp.body, &writer.proc.objects, facts.liveness()) {
                (lp.body[at], changed) = (turned, true);
            }
        }
        writer.push(StmtKind::Loop(lp));
    });
    changed
}

/// Each array and dimension that the region's one loop steps along, with whether it goes up.
fn walks(region: &Region) -> FxHashSet<(ObjectId, usize, bool)> {
    let Some((index, _)) = region.scopes[LOOP].counted() else { return Default::default() };
    let places = region.accesses.iter().filter_map(|access| Some((access.object, access.place.as_ref()?)));
    let subscripts =
        places.flat_map(|(object, place)| place.indices.iter().enumerate().map(move |(dim, it)| (object, dim, it)));
    let steps = subscripts
        .filter_map(|(object, dim, subscript)| Some((object, dim, subscript.linear_in(index)?.0.as_constant()?)));
    steps.filter(|&(.., step)| step != 0).map(|(object, dim, step)| (object, dim, step > 0)).collect()
}

/// The loops to reverse, turned round, with their positions in `body`.
fn against_the_flow(body: &[Stmt], objects: &Objects, liveness: &Liveness) -> Vec<(usize, Stmt)> {
    let rows = body.iter().enumerate().filter_map(|(at, stmt)| Some((at, as_loop(stmt)?))).collect_vec();
    if rows.len() < 2 || !rows.iter().all(|(_, row)| has_inner_loop(row)) {
        return Vec::new();
    }
    let rows = rows.into_iter().map(|(at, row)| (at, row, Region::of(&body[at..=at], objects))).collect_vec();
    let walked = rows.iter().map(|(.., region)| walks(region)).collect_vec();
    let are_opposed =
        |a: usize, b: usize| walked[a].iter().any(|&(object, dim, up)| walked[b].contains(&(object, dim, !up)));
    let verdict = |of: usize| parallel::analyze(&rows[of].2, rows[of].1, &Unconstrained);
    let opposed = (0..rows.len()).filter(|&a| (0..rows.len()).any(|b| a != b && are_opposed(a, b))).collect_vec();
    let Some(&serial) = opposed.iter().find(|&&at| matches!(verdict(at), Err(Obstacle::Memory { .. }))) else {
        return Vec::new();
    };
    let turned = |of: usize| {
        let (at, row, region) = &rows[of];
        let is_live = region.assigned.keys().any(|&var| liveness.is_live_after(row.index, var));
        Some((*at, reversed(&body[*at], objects).filter(|_| !is_live)?))
    };
    opposed.into_iter().filter(|&at| are_opposed(at, serial)).filter_map(turned).collect()
}
