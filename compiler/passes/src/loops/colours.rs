//! Takes the rows of a red-black sweep out of order. Lanes store every other element under a mask, and a load that
//! overlaps such a store waits until it has reached the cache, so a short row should not directly follow its neighbour.

use super::fuse::is_plainly_parallel;
use super::{as_loop, has_inner_loop, loops_on_lanes, rewrite_loops, substitute};
use crate::normalize::tree::any_stmt;
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_analysis::parallel::LOOP;
use farro_analysis::poly::Poly;
use farro_analysis::reductions;
use farro_analysis::region::{Access, Region};
use farro_ir::Cond;
use farro_ir::high::{Expr, Proc, Stmt, StmtKind, Var};
use farro_source::{Remark, Verdict};

/// Rows go round a band in leaps, which are long enough for stores that reach past the end of a row.
const BAND: i64 = 8;
const LEAP: i64 = 3;

pub const PASS: Pass<Proc> =
    Pass { name: "colours", needs: &[HighAnalysis::Liveness], invalidates: &[HighAnalysis::Liveness], after: &[], run };

fn run(proc: &mut Proc, facts: &HighFacts, context: &mut Context) -> bool {
    let (on_lanes, mut changed) = (loops_on_lanes(&proc.body), false);
    rewrite_loops(proc, |mut lp, writer| {
        let is_row = |stmt: &Stmt| as_loop(stmt).is_none_or(|it| it.lanes.is_some() && !has_inner_loop(it));
        if !on_lanes.contains(&lp.index) && has_inner_loop(&lp) && !any_stmt(&lp.body, &|stmt| !is_row(stmt)) {
            let whole = [StmtKind::Loop(lp.clone()).at(writer.span)];
            let region = Region::of(&whole, &writer.proc.objects);
            let is_free = |var: &Var| match region.exposed.contains_key(var) {
                true => reductions::of_variable(&lp.body, *var).is_some() && !context.settings.strict_arithmetic,
                false => !facts.liveness().is_live_after(lp.index, *var) || region.scope_of(*var).is_some(),
            };
            if reads_row_before(&region, lp.index)
                && region.assigned.keys().all(is_free)
                && is_plainly_parallel(&whole[0], region.objects)
            {
                lp.count = writer.fix(lp.count);
                let (turn, row) = (Expr::from(lp.index), writer.proc.var_like(lp.index));
                let dealt = (turn.clone() & -BAND) + ((turn.clone() * LEAP) & (BAND - 1));
                let is_in_band = turn.clone().compare(Cond::Lt, lp.count.clone() & -BAND);
                substitute(&mut lp.body, lp.index, &row.into());
                lp.body.insert(0, StmtKind::Assign(row, is_in_band.select(dealt, turn)).at(writer.span));
                let reason = "in each band of rows, every third one runs before those between";
                context.remarks.extend(lp.kind.is_reported().then(|| Remark::new(writer.span, Verdict::Split, reason)));
                changed = true;
            }
        }
        writer.push(StmtKind::Loop(lp));
    });
    changed
}

/// Whether an iteration of the region's loop loads from the row that the one before it stores to.
fn reads_row_before(region: &Region, index: Var) -> bool {
    let row = |access: &Access| access.place.as_ref()?.indices.get(1).filter(|it| it.mentions(index)).cloned();
    let inside = || region.accesses.iter().filter(|access| region.loop_of(access.scope) != LOOP);
    inside().filter(|access| access.writes).any(|store| {
        let before = row(store).map(|row| row.substitute(&index.into(), &(Poly::from(index) - 1)));
        before.is_some() && inside().any(|load| !load.writes && load.object == store.object && row(load) == before)
    })
}
