//! Loops that can use threads only with the runtime's help: those whose input and output must wait its turn, and those
//! that an inspector must clear, or that must be watched as they run.

use super::survey::{Around, Surveyor};
use farro_analysis::cost::Pricer;
use farro_analysis::doubts::is_rarely_carried;
use farro_analysis::parallel::{self, LOOP, Obstacle, Parallel};
use farro_analysis::reductions;
use farro_analysis::region::{Access, Region};
use farro_ir::high::{Expr, Loop, Stmt, StmtKind, walk_mut};
use farro_ir::{Cond, Effect, ObjectId};
use farro_passes::loops::as_loop;
use farro_passes::normalize::tree::{always_orders, any_stmt, is_cycle};
use farro_passes::threads::inspect::{self, Inspector};
use farro_passes::threads::watch::{Array, Watch};
use itertools::Itertools;

/// Where every iteration does input or output, what comes before that must outweigh the rest by this much.
const HEAD_START: f64 = 4.0;

/// The cycles that an iteration must take for each element that it scatters or guesses, to repay a visit to the runtime.
const CYCLES_A_MARK: f64 = 150.0;

/// The tests would take a good part of a lighter iteration.
const LIGHTEST_WATCHED: f64 = 60.0;

pub struct Guarded {
    pub parallel: Parallel,
    /// In cycles.
    pub work: Expr,
    pub guards: Guards,
}

#[derive(Default)]
pub struct Guards {
    pub in_turn: bool,
    pub inspectors: Vec<Inspector>,
    pub watch: Option<Watch>,
}

impl Surveyor<'_> {
    /// The plan for `lp`, which `nest` consists of and `obstacle` blocks. An error gives a deeper obstacle, if any.
    pub(super) fn guarded(
        &self,
        nest: &[Stmt],
        region: &Region,
        obstacle: &Obstacle,
        around: &Around,
    ) -> Result<Guarded, Option<Obstacle>> {
        let lp = around.lp;
        let may_pay = match *obstacle {
            Obstacle::Ordered(_) => region.opaque.is_none() && self.leaves_time_to_overlap(lp, region),
            Obstacle::Memory { object, .. } => {
                parallel::is_worth_inspecting(region, object)
                    || region.looks_private(object)
                    || reductions::of_updates(&lp.body, object).is_some()
            }
            Obstacle::Variable(var) => is_rarely_carried(&lp.body, var),
            _ => false,
        };
        if !may_pay || !self.settings.threads {
            return Err(None);
        }
        // What may well fail must not take the threads from loops that are sure of them.
        let may_gamble = region.takes_slices()
            || !self.has_long_threaded_loop(lp)
            || self.price_inside(&lp.body, true) <= 0.2 * self.price_of_iteration(lp);
        let analysis = parallel::analyze_for_threads(region, lp, around);
        let deeper = analysis.as_ref().err().cloned();
        let inspected = analysis.ok().and_then(|it| Some((inspect::plan(lp, &it.doubtful, region)?, it)));
        let is_sure = inspected.as_ref().is_some_and(|(inspectors, _)| inspectors.iter().all(Inspector::is_brief));
        let watched = (!is_sure && may_gamble).then(|| self.watched(region, around)).flatten();
        let (parallel, inspectors, watch) = match (watched, inspected) {
            (Some((parallel, inspectors, watch)), _) => (parallel, inspectors, Some(watch)),
            (None, Some((inspectors, parallel))) => (parallel, inspectors, None),
            (None, None) => return Err(deeper),
        };
        let (in_turn, threshold) = (region.ordered.is_some(), self.settings.machine.costs.parallel_region);
        let mut work = if in_turn { self.work_between_turns(nest) } else { self.work(nest, region, 1.0) };
        if always_orders(&lp.body) {
            let is_heavy = work.clone().compare(Cond::Ge, lp.count.clone() * (threshold as i64 / 2));
            work = is_heavy.select(work, 0.into());
        }
        let refusal = self.refuse_threads(lp, nest[0].span, &parallel, work.as_int().map(|work| work as f64));
        refusal.map_or(Ok(Guarded { parallel, work, guards: Guards { in_turn, inspectors, watch } }), |_| Err(None))
    }

    /// The plan that watches some arrays or variables, if that beats any that only inspects.
    fn watched(&self, region: &Region, around: &Around) -> Option<(Parallel, Vec<Inspector>, Watch)> {
        let lp = around.lp;
        let mut parallel = parallel::analyze_hopefully(region, lp, around).ok().filter(|_| lp.assertions.is_empty())?;
        let (mut watched, variables) = (parallel.watched.clone(), parallel.rarely_carried.clone());
        let price = self.price_of_iteration(lp);
        let is_heavy = |objects: &[ObjectId]| {
            let accesses = objects.iter().filter_map(|&it| region.watchable(it)).flatten().collect_vec();
            price >= CYCLES_A_MARK * accesses.len() as f64
        };
        let is_scattered = |object: ObjectId| {
            let mut accesses = region.accesses.iter().filter(|it| it.object == object);
            let has_data = |it: &Access| it.place.as_ref().is_some_and(|place| region.has_unknown(&place.address));
            accesses.clone().all(|it| region.loop_of(it.scope) == LOOP) && accesses.any(has_data)
        };
        // A piece that may be rolled back must keep all its stores to itself.
        let is_shared =
            |&it: &ObjectId| !region.is_temporary(it) && parallel.scratch.iter().all(|own| own.object != it);
        let written = region.effects.writes.iter().copied().filter(is_shared).collect_vec();
        let guesses = !parallel.doubtful.is_empty()
            && variables.is_empty()
            && parallel.array_reductions.is_empty()
            && parallel.scratch.iter().all(|it| it.last_iteration_wins.is_none())
            && written.iter().all(|&it| is_scattered(it) || !parallel.doubtful.contains(&it))
            && is_heavy(&written)
            && region.survives_wrong_guesses(lp, &written);
        if guesses {
            (watched, parallel.doubtful) = (written, Vec::new());
        }
        let is_lost = |&mut it: &mut ObjectId| {
            inspect::plan(lp, &[it], region).is_none() && region.only_scatters_into(it) && is_heavy(&[it])
        };
        watched.extend(parallel.doubtful.extract_if(.., is_lost));
        let has_any = !watched.is_empty() || !variables.is_empty();
        (has_any && price >= LIGHTEST_WATCHED && self.price_of_lost_lanes(region, lp, &watched) <= 0.5 * price)
            .then_some(())?;
        let arrays = watched.into_iter().map(|object| Array::of(object, region)).collect::<Option<_>>()?;
        // A dry run cannot know what a variable carries.
        let inspectors =
            inspect::plan(lp, &parallel.doubtful, region).filter(|it| it.is_empty() || variables.is_empty())?;
        Some((parallel, inspectors, Watch { arrays, variables, guesses }))
    }

    /// The cycles that loops inside `lp` would lose with their lanes, since only each iteration can test its accesses.
    fn price_of_lost_lanes(&self, region: &Region, lp: &Loop, watched: &[ObjectId]) -> f64 {
        let accesses = watched.iter().filter_map(|&it| region.watchable(it)).concat();
        self.total_inside(&lp.body, &|stmt, candidate| {
            let (scope, lanes) = (region.scope_of(as_loop(stmt)?.index)?, candidate.lanes.as_ref().ok()?);
            let is_irregular = |it: &&Access| {
                let mut atoms = it.place.iter().flat_map(|place| place.address.atoms());
                it.scope != scope || atoms.any(|atom| region.unknown(atom).is_some_and(|it| it.home == scope))
            };
            let loses = accesses.iter().filter(|it| region.is_within(it.scope, scope)).any(is_irregular);
            loses.then_some(lanes.price * (lanes.speedup - 1.0))
        })
    }

    /// Whether `lp` holds a nest that can use threads, as a time loop does.
    pub(super) fn has_long_threaded_loop(&self, lp: &Loop) -> bool {
        let is_nest = |stmt: &Stmt| stmt.blocks().into_iter().any(|inner| any_stmt(inner, &is_cycle));
        any_stmt(&lp.body, &|stmt| self.candidate(stmt).is_some_and(|it| it.threads.is_ok()) && is_nest(stmt))
    }

    /// Whether iterations would do more than wait for their turns.
    fn leaves_time_to_overlap(&self, lp: &Loop, region: &Region) -> bool {
        let goes_on_with_a_statement = any_stmt(&lp.body, &|stmt| match &stmt.kind {
            StmtKind::Call(call) if call.effect == Effect::Ordered && call.digest.is_none() => call
                .args
                .iter()
                .any(|arg| arg.writable && matches!(arg.value, Expr::Var(var) if region.inputs.contains(&var))),
            _ => false,
        });
        let waits = |stmt: &Stmt| always_orders(std::slice::from_ref(stmt));
        let (before, after) = lp.body.split_at(lp.body.iter().position(waits).unwrap_or(lp.body.len()));
        let price = |stmts: Vec<Stmt>| Pricer::scalar(&self.settings.machine.costs).block(&stmts, lp.index, &|_| None);
        let is_long = |stmt: &Stmt| {
            matches!(&stmt.kind, StmtKind::Call(call) if call.digest.is_some()) || !stmt.blocks().is_empty()
        };
        let after: Vec<Stmt> = after.iter().filter(|stmt| is_long(stmt)).cloned().collect();
        !goes_on_with_a_statement
            && (before.len() == lp.body.len() || before.iter().any(is_long))
            && price(before.to_vec()) >= HEAD_START * price(after)
    }

    /// The cycles that `nest` takes without its input and output, and the branches that lead to them.
    fn work_between_turns(&self, nest: &[Stmt]) -> Expr {
        let mut nest = nest.to_vec();
        walk_mut(&mut nest, &mut |stmt| {
            let is_branch = matches!(stmt.kind, StmtKind::If { .. } | StmtKind::Switch { .. });
            for block in stmt.blocks_mut() {
                let is_cold = is_branch && always_orders(block);
                let is_ordered = |inner: &Stmt| inner.blocks().is_empty() && always_orders(std::slice::from_ref(inner));
                block.retain(|inner| !is_cold && !is_ordered(inner));
            }
        });
        self.work(&nest, &Region::of(&nest, &self.proc.objects), 1.0)
    }
}
