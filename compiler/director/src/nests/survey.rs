//! Analyses and prices every loop of a procedure, inner loops first.

use super::explain;
use super::guarded::Guarded;
use super::lanes::{self, OnLanes};
use farro_analysis::cost::{Pricer, assumed_count, recurrence_latency};
use farro_analysis::liveness::Liveness;
use farro_analysis::parallel::{self, ArrayReduction, LOOP, Obstacle, Parallel};
use farro_analysis::region::{Access, Region};
pub(super) use farro_analysis::surroundings::Around;
use farro_analysis::surroundings::Frame;
use farro_ir::Storage;
use farro_ir::high::{Expr, Loop, LoopKind, Proc, Stmt, StmtKind, Var};
use farro_passes::Settings;
use farro_passes::loops::{as_loop, has_inner_loop};
use farro_passes::normalize::tree::{any_stmt, is_cycle};
use farro_passes::threads::pipeline::Wavefront;
use farro_passes::vector::stops;
use farro_source::{Price, Span, Verdict};
use rustc_hash::FxHashMap;

/// A loop with fewer iterations leaves the threads to a loop inside it, if there is one.
const FEWEST_FOR_THREADS: i64 = 8;

/// What is known of one loop.
pub struct Candidate {
    pub parallel: Result<Parallel, Obstacle>,
    /// Each error says why not.
    pub lanes: Result<OnLanes, &'static str>,
    /// The work in cycles.
    pub threads: Result<Expr, &'static str>,
    pub wavefront: Option<Wavefront>,
    /// Set for a parallel nest that is cut like a wavefront beside it.
    pub strips: Option<Wavefront>,
    pub guarded: Option<Guarded>,
    /// The loops inside, surveyed again for the version that runs if this one's tests fail. It may be empty.
    pub fallback: FxHashMap<Var, Candidate>,
    /// It repeats a parallel loop over the same data, as batches do. If it runs only a few times, that loop gets the threads.
    pub is_batch: bool,
    /// Cycles on one thread, with lanes here or further in.
    price: f64,
    /// The prices with no lanes here, and with them.
    pub compared: Option<[f64; 2]>,
}

impl Candidate {
    pub fn can_use_threads(&self) -> bool {
        self.threads.is_ok() || self.guarded.is_some() || self.wavefront.is_some()
    }

    pub fn prices(&self, has_lanes: bool) -> Vec<Price> {
        let plans = [("no lanes here", !has_lanes), ("lanes here", has_lanes)].into_iter();
        let price = |((plan, kept), cycles): (_, f64)| Price { plan, cycles: cycles.round() as u64, kept };
        plans.zip(self.compared.into_iter().flatten()).map(price).collect()
    }
}

/// An informed survey heeds the profile and the tuner's hints.
pub fn survey(proc: &Proc, liveness: &Liveness, settings: &Settings, is_informed: bool) -> FxHashMap<Var, Candidate> {
    let mut surveyor = Surveyor {
        proc,
        settings,
        is_informed,
        frame: Frame::of(proc, liveness, !settings.strict_arithmetic),
        depth: 0,
        wants_fallbacks: true,
        is_in_batch: false,
        candidates: Default::default(),
    };
    surveyor.block(&proc.body);
    surveyor.candidates
}

pub(super) struct Surveyor<'a> {
    pub proc: &'a Proc,
    pub settings: &'a Settings,
    pub is_informed: bool,
    pub frame: Frame<'a>,
    /// How many loops lie around the statement at hand.
    depth: usize,
    /// A fallback has none of its own, or code would double with each level.
    wants_fallbacks: bool,
    /// Set in the fallback of a batch.
    is_in_batch: bool,
    candidates: FxHashMap<Var, Candidate>,
}

impl Surveyor<'_> {
    fn block(&mut self, block: &[Stmt]) {
        for stmt in block {
            self.inside(stmt);
            if let Some(lp) = as_loop(stmt).filter(|lp| !self.frame.irregular.any_in(&lp.body)) {
                let mut candidate = self.consider(stmt, lp, assumed_count(lp, stmt.span, block, self.observed()));
                self.steer_threads(stmt, &mut candidate);
                if self.wants_fallbacks && self.may_fall_back(&candidate, lp) {
                    let surveyed = std::mem::take(&mut self.candidates);
                    // A batch's fallback is the usual plan wherever the batches are few.
                    let is_in_batch = std::mem::replace(&mut self.is_in_batch, true);
                    self.wants_fallbacks = candidate.is_batch;
                    self.inside(stmt);
                    (self.wants_fallbacks, self.is_in_batch) = (true, is_in_batch);
                    candidate.fallback = std::mem::replace(&mut self.candidates, surveyed);
                }
                self.candidates.insert(lp.index, candidate);
            }
        }
        let has_wavefront = block.iter().any(|stmt| self.candidate(stmt).is_some_and(|it| it.wavefront.is_some()));
        for (stmt, lp) in block.iter().filter_map(|it| Some((it, as_loop(it).filter(|_| has_wavefront)?))) {
            let strips = self.beside_wavefront(stmt, block).filter(|_| self.depth > 0);
            self.candidates.entry(lp.index).and_modify(|candidate| candidate.strips = strips);
        }
    }

    /// Whether the plan rests on a test that may well fail, and takes threads or lanes from the loops inside.
    fn may_fall_back(&self, candidate: &Candidate, lp: &Loop) -> bool {
        let is_tested = |it: &Parallel| !it.independence.is_true() || it.scratch.iter().any(|it| !it.is_always_covered);
        let is_in_doubt = match (&candidate.parallel, &candidate.guarded) {
            (Ok(parallel), _) => is_tested(parallel),
            (_, Some(it)) => is_tested(&it.parallel) || it.guards.inspectors.iter().any(|it| it.is_brief()),
            _ => false,
        };
        let has_threads = candidate.threads.is_ok() || candidate.guarded.is_some();
        let loses = |inner: &Candidate| {
            inner.lanes.is_ok() && candidate.lanes.is_ok() || inner.can_use_threads() && has_threads
        };
        candidate.is_batch || is_in_doubt && any_stmt(&lp.body, &|stmt| self.candidate(stmt).is_some_and(loses))
    }

    fn inside(&mut self, stmt: &Stmt) {
        self.depth += usize::from(is_cycle(stmt));
        stmt.blocks().into_iter().for_each(|inner| self.block(inner));
        self.depth -= usize::from(is_cycle(stmt));
    }

    fn consider(&self, stmt: &Stmt, lp: &Loop, count: f64) -> Candidate {
        let (nest, costs) = (std::slice::from_ref(stmt), &self.settings.machine.costs);
        let mut iteration = self.price_of_iteration(lp) + costs.operation;
        let (region, around) = (Region::of(nest, &self.proc.objects), self.frame.around(lp, self.depth > 0));
        let parallel = match region.ordered.is_some() && stops::are_all_checks(&lp.body) {
            true => parallel::analyze_for_threads(&region, lp, &around).map(|it| Parallel { may_stop: true, ..it }),
            false => parallel::analyze(&region, lp, &around),
        };
        if !has_inner_loop(lp) {
            iteration = iteration.max(recurrence_latency(lp, &region, costs));
        }
        let mut candidate = Candidate {
            lanes: Err(""),
            threads: Err(""),
            wavefront: None,
            strips: None,
            guarded: None,
            fallback: Default::default(),
            is_batch: false,
            price: count * iteration,
            compared: None,
            parallel,
        };
        let parallel = match &candidate.parallel {
            Ok(parallel) => parallel,
            Err(Obstacle::Memory { .. }) if let Some(wavefront) = self.wavefront(nest, &region, &around) => {
                return Candidate { wavefront: Some(wavefront), ..candidate };
            }
            Err(obstacle) => {
                return match self.guarded(nest, &region, obstacle, &around) {
                    Ok(guarded) => {
                        let is_batch = !self.is_in_batch
                            && guarded.guards.watch.is_some()
                            && lp.count.as_int().is_none()
                            && self.has_long_threaded_loop(lp);
                        Candidate { guarded: Some(guarded), is_batch, ..candidate }
                    }
                    Err(Some(deeper)) => Candidate { parallel: Err(deeper), ..candidate },
                    Err(None) => candidate,
                };
            }
        };
        let is_forced = self.is_forced(stmt.span, Verdict::Vectorized);
        let lanes = lanes::consider(lp, count, parallel, &region, self.settings, self.observed(), is_forced);
        candidate.compared = lanes.as_ref().ok().map(|lanes| [candidate.price, lanes.price]);
        let lanes = self.veto(stmt, Verdict::Vectorized).map_or(lanes, Err);
        candidate.lanes = lanes.and_then(|lanes| {
            (is_forced || lanes.price < 0.9 * candidate.price).then_some(lanes).ok_or(explain::LANES_DO_NOT_PAY)
        });
        candidate.price = candidate.lanes.as_ref().map_or(candidate.price, |lanes| lanes.price);
        // The test of a window cannot run on lanes.
        let is_on_lanes = |array: &ArrayReduction| candidate.lanes.is_ok() || self.updates_on_lanes(lp, array);
        let on_lanes: Vec<bool> = parallel.array_reductions.iter().map(is_on_lanes).collect();
        let Ok(parallel) = &mut candidate.parallel else { unreachable!("it was found to be parallel") };
        for (array, _) in parallel.array_reductions.iter_mut().zip(on_lanes).filter(|(_, is_on_lanes)| *is_on_lanes) {
            array.extent = array.extent.take().or(array.whole.clone());
        }
        let work = match &candidate.lanes {
            _ if let Some(work) = self.measured_work(stmt.span, lp) => work,
            Ok(lanes) => self
                .pricer()
                .work(&region, nest, &|it| if it.index == lp.index { lanes.speedup } else { 1.0 })
                .to_expr(),
            Err(_) => self.work(nest, &region, 1.0),
        };
        let most_work = upper_bound(&lp.count)
            .or_else(|| most_iterations(&region))
            .filter(|_| !has_inner_loop(lp) && region.calls.is_empty())
            .map(|most| most as f64 * candidate.price / count);
        let refusal = self.refuse_threads(lp, stmt.span, parallel, work.as_int().map(|work| work as f64).or(most_work));
        candidate.threads = refusal.map_or(Ok(work), Err);
        let is_sliced = |access: &Access| {
            region.loop_of(access.scope) != LOOP
                && access.place.as_ref().is_some_and(|it| it.address.mentions(lp.index))
        };
        candidate.is_batch = !self.is_in_batch
            && lp.kind == LoopKind::Counted
            && candidate.threads.is_ok()
            && lp.count.as_int().is_none()
            && self.price_inside(&lp.body, true) >= (0.5 * iteration).max(costs.parallel_region / 4.0)
            && !region.accesses.iter().any(is_sliced);
        candidate
    }

    /// Why a loop with independent iterations, which takes `most_work` cycles or fewer, should not go to threads.
    pub(super) fn refuse_threads(
        &self,
        lp: &Loop,
        span: Span,
        parallel: &Parallel,
        most_work: Option<f64>,
    ) -> Option<&'static str> {
        let is_better_inside = || self.price_inside(&lp.body, true) > 0.5 * self.price_inside(&lp.body, false);
        let count = lp.count.as_int().or(self.observed().of_loop(lp, span).trips.map(|trips| trips as i64));
        if !self.settings.threads {
            Some(explain::THREADS_ARE_OFF)
        } else if parallel.lockstep.is_some() {
            Some(explain::NEEDS_LOCKSTEP)
        } else if most_work.is_some_and(|most| most < self.settings.machine.costs.parallel_region) {
            Some(explain::TOO_LITTLE_WORK)
        } else if count.is_some_and(|count| count < FEWEST_FOR_THREADS) && is_better_inside() {
            Some(explain::INNER_LOOP_IS_BETTER)
        } else if parallel
            .array_reductions
            .iter()
            .any(|array| array.extent.is_none() && self.updates_on_lanes(lp, array))
        {
            Some(explain::WINDOW_ON_LANES)
        } else {
            None
        }
    }

    /// Whether a loop inside `lp` updates `array` on lanes.
    fn updates_on_lanes(&self, lp: &Loop, array: &ArrayReduction) -> bool {
        let updates = |stmt: &Stmt| matches!(&stmt.kind, StmtKind::Store(to, _) if to.object == array.object);
        let has_lanes = |stmt: &Stmt| self.candidate(stmt).is_some_and(|candidate| candidate.lanes.is_ok());
        any_stmt(&lp.body, &|stmt| has_lanes(stmt) && any_stmt(stmt.blocks()[0], &updates))
    }

    pub(super) fn price_of_iteration(&self, lp: &Loop) -> f64 {
        self.pricer().block(&lp.body, lp.index, &|inner| self.candidates.get(&inner.index).map(|it| it.price))
    }

    fn pricer(&self) -> Pricer<'_> {
        Pricer { observed: self.observed(), ..Pricer::scalar(&self.settings.machine.costs) }
    }

    /// The cycles of the loops in `block`, or of just the parts of them that can use threads.
    pub(super) fn price_inside(&self, block: &[Stmt], only_threaded: bool) -> f64 {
        self.total_inside(block, &|_, it| (!only_threaded || it.can_use_threads()).then_some(it.price))
    }

    /// The sum of `price` over the outermost loops in `block` that have one, for each time that they run.
    pub(super) fn total_inside(&self, block: &[Stmt], price: &impl Fn(&Stmt, &Candidate) -> Option<f64>) -> f64 {
        let total = |stmt: &Stmt| match (self.candidate(stmt).and_then(|it| price(stmt, it)), &stmt.kind) {
            (Some(price), _) => price,
            (_, StmtKind::Loop(lp)) => {
                assumed_count(lp, stmt.span, block, self.observed()) * self.total_inside(&lp.body, price)
            }
            (_, StmtKind::Repeat(body)) => self.pricer().repeats(stmt) * self.total_inside(body, price),
            _ => {
                stmt.blocks().iter().map(|it| self.total_inside(it, price)).sum::<f64>()
                    / stmt.blocks().len().max(1) as f64
            }
        };
        block.iter().map(total).sum()
    }

    pub(super) fn candidate(&self, stmt: &Stmt) -> Option<&Candidate> {
        self.candidates.get(&as_loop(stmt)?.index)
    }

    /// The cycles that `nest` takes with the lanes planned inside it. Serial innermost loops take `slowdown` times as long
    /// as their operations alone would.
    pub(super) fn work(&self, nest: &[Stmt], region: &Region, slowdown: f64) -> Expr {
        let speedup = |lp: &Loop| match self.candidates.get(&lp.index).map(|candidate| &candidate.lanes) {
            Some(Ok(lanes)) => lanes.speedup,
            _ if has_inner_loop(lp) => 1.0,
            _ => 1.0 / slowdown,
        };
        (self.pricer().work(region, nest, &speedup) + region.work_of_calls()).to_expr()
    }
}

fn upper_bound(count: &Expr) -> Option<i64> {
    match count {
        Expr::Op(farro_ir::Op::Min, _, args) => args.iter().filter_map(Expr::as_int).min(),
        _ => None,
    }
}

/// A bound on the count of the loop that `region` consists of, from the size of an array that it walks through.
fn most_iterations(region: &Region) -> Option<i64> {
    let (index, _) = region.scopes[LOOP].counted()?;
    let bounds = region.accesses.iter().filter(|access| access.scope == LOOP).filter_map(|access| {
        let (Storage::Static { bytes, .. } | Storage::Local { bytes: Some(bytes) }) =
            region.objects[access.object].storage
        else {
            return None;
        };
        let (step, start) = access.place.as_ref()?.address.linear_in(index)?;
        (bytes as i64).checked_div(step.as_constant()?.abs()).filter(|_| region.is_invariant(&start))
    });
    bounds.min()
}
