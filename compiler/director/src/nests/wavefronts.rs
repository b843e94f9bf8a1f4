//! Finds the loops whose dependences all point forward along the loops directly inside them.

use super::survey::{Around, Surveyor};
use farro_analysis::parallel::{self, Parallel};
use farro_analysis::region::Region;
use farro_ir::high::{Expr, Partials, Stmt, StmtKind, Var};
use farro_passes::loops::{as_loop, has_inner_loop};
use farro_passes::normalize::tree::assigned_vars;
use farro_passes::threads::pipeline::Wavefront;
use itertools::Itertools;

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
        let is_plain = |it: &Parallel| it.scratch.is_empty() && it.array_reductions.is_empty() && it.picks.is_empty();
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
        (!is_small).then(|| Wavefront { skew, width: width.to_expr(), work, partials })
    }
}
