//! Finds the loops whose dependences all point forward along the loops directly inside them.

use super::survey::{Around, Surveyor};
use farro_analysis::parallel::{self, Parallel};
use farro_analysis::region::Region;
use farro_ir::high::{Expr, Partials, Stmt, StmtKind, Var};
use farro_passes::loops::{as_loop, has_inner_loop};
use farro_passes::normalize::tree::{assigned_vars, loop_depth};
use farro_passes::threads::pipeline::Wavefront;
use itertools::Itertools;

fn is_plain(parallel: &Parallel) -> bool {
    parallel.scratch.is_empty() && parallel.array_reductions.is_empty() && parallel.picks.is_empty()
}

impl Surveyor<'_> {
    /// The plan for the loop that `nest` and `region` consist of, which carries dependences.
    pub(super) fn wavefront(&self, nest: &[Stmt], region: &Region, around: &Around) -> Option<Wavefront> {
        let (rows, formulas): (Vec<&Stmt>, Vec<&Stmt>) =
            around.lp.body.iter().partition(|stmt| as_loop(stmt).is_some());
        let scopes: Vec<_> = rows.iter().map(|row| region.scope_of(as_loop(row)?.index)).collect::<Option<_>>()?;
        let counts = scopes.iter().map(|&scope| region.scopes[scope].counted().map(|(_, count)| count));
        let width = counts
            .dedup()
            .exactly_one()
            .ok()?
            .filter(|count| self.settings.threads && region.is_known_at_entry(count))?;
        let verdicts: Vec<_> = rows.iter().map(|row| Some(&self.candidate(row)?.parallel)).collect::<Option<_>>()?;
        // Several loops that are all parallel do better with threads of their own.
        let are_planes =
            rows.iter().all(|row| as_loop(row).is_some_and(has_inner_loop)) && verdicts.iter().any(|it| it.is_err());
        if !verdicts.iter().copied().flatten().all(is_plain) || rows.len() > 1 && !are_planes {
            return None;
        }
        let variables =
            parallel::classify_variables(region, around.lp, around).ok().filter(|it| it.picks.is_empty())?;

        // Each strip works out the formulas for itself, and only reductions pass from one row to another.
        let set_in_rows: Vec<Var> = rows.iter().flat_map(|row| assigned_vars(std::slice::from_ref(*row))).collect();
        let is_formula = |stmt: &&Stmt| match &stmt.kind {
            StmtKind::Assign(var, value) => {
                !region.exposed.contains_key(var)
                    && !value.any(|node| matches!(node, Expr::Var(it) if set_in_rows.contains(it)))
            }
            _ => false,
        };
        let stands_alone = |row: &&Stmt| {
            let inputs = Region::of(std::slice::from_ref(*row), region.objects).inputs;
            inputs.iter().all(|var| !set_in_rows.contains(var) || region.exposed.contains_key(var))
        };
        (formulas.iter().all(is_formula) && rows.iter().all(stands_alone)).then_some(())?;
        let (skew, work) = (region.lean(&scopes)?, self.work(nest, region, 1.5));
        let is_small =
            work.as_int().is_some_and(|work| (work as f64) < 4.0 * self.settings.machine.costs.parallel_region);
        let partials = Partials { reductions: variables.reductions, picks: Vec::new() };
        let (row, width) = (as_loop(rows[0])?.index, width.to_expr());
        let written = region.accesses.iter().filter(|it| it.writes).filter_map(|it| it.place.as_ref());
        let steps = written.flat_map(|place| &place.indices).filter_map(|index| index.linear_in(row)?.0.as_constant());
        let is_mirrored = steps.map(i64::signum).sum::<i64>() < 0;
        (!is_small).then_some(Wavefront { skew, width, work, partials, is_mirrored, is_independent: false })
    }

    /// The plan for `stmt` if it is a parallel nest, and `block` has a wavefront over the same rows. Cut alike, the two
    /// leave each thread the same memory.
    pub(super) fn beside_wavefront(&self, stmt: &Stmt, block: &[Stmt]) -> Option<Wavefront> {
        let is_free = |stmt: &Stmt| {
            let parallel = self.candidate(stmt).and_then(|it| it.parallel.as_ref().ok());
            parallel.is_some_and(|it| {
                it.independence.is_true() && it.assumptions.is_true() && it.lockstep.is_none() && !it.may_stop
            })
        };
        let (lp, candidate) = (as_loop(stmt)?, self.candidate(stmt)?);
        let has_only_threads = candidate.threads.is_ok() && candidate.lanes.is_err();
        let is_plain = candidate.parallel.as_ref().is_ok_and(is_plain);
        let row = lp.body.iter().find(|inner| as_loop(inner).is_some())?;
        (has_only_threads && is_plain && is_free(stmt) && is_free(row)).then_some(())?;
        let settled = block.iter().filter_map(|other| {
            let (wavefront, outer) = (self.candidate(other)?.wavefront.as_ref()?, as_loop(other)?);
            (wavefront.has_settled_strips() && loop_depth(&outer.body) == loop_depth(&lp.body)).then_some(wavefront)
        });
        let (widths, nest) = (settled.map(|it| &it.width).collect_vec(), std::slice::from_ref(stmt));
        let region = (!widths.is_empty()).then(|| Region::of(nest, &self.proc.objects))?;
        let own = self.wavefront(nest, &region, &self.frame.around(lp, true))?;
        (own.has_settled_strips() && widths.contains(&&own.width)).then_some(Wavefront { is_independent: true, ..own })
    }
}
