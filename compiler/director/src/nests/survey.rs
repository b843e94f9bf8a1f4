//! Analyses and prices every loop of a procedure, inner loops first.

use super::explain;
use super::lanes::{self, OnLanes};
use farro_analysis::cost::{Pricer, assumed_count, recurrence_latency};
use farro_analysis::jumps::IrregularLabels;
use farro_analysis::liveness::Liveness;
use farro_analysis::parallel::{self, LOOP, Obstacle, Parallel, Surroundings};
use farro_analysis::region::Region;
use farro_ir::high::{Expr, Loop, Partials, Proc, Stmt, StmtKind, Var, walk};
use farro_ir::{ObjectId, Storage};
use farro_passes::Settings;
use farro_passes::loops::{as_loop, has_inner_loop};
use farro_passes::normalize::tree::any_stmt;
use farro_passes::threads::pipeline::Wavefront;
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
    /// Cycles on one thread, with lanes here or further in.
    price: f64,
}

pub fn survey(proc: &Proc, liveness: &Liveness, settings: &Settings) -> FxHashMap<Var, Candidate> {
    let (irregular, mentions) = (IrregularLabels::of(&proc.body), count_mentions(&proc.body));
    let mut surveyor = Surveyor { proc, settings, liveness, irregular, mentions, candidates: Default::default() };
    surveyor.block(&proc.body);
    surveyor.candidates
}

struct Surveyor<'a> {
    proc: &'a Proc,
    settings: &'a Settings,
    liveness: &'a Liveness,
    irregular: IrregularLabels,
    mentions: FxHashMap<ObjectId, usize>,
    candidates: FxHashMap<Var, Candidate>,
}

/// How often each object is read or has its address taken.
fn count_mentions(block: &[Stmt]) -> FxHashMap<ObjectId, usize> {
    let mut mentions = FxHashMap::default();
    walk(block, &mut |stmt| {
        let mut mention = |object| *mentions.entry(object).or_default() += 1;
        for expr in stmt.exprs() {
            expr.walk(&mut |expr| {
                if let Expr::Load(_, place) | Expr::Address(place) = expr {
                    mention(place.object);
                }
            });
        }
        match &stmt.kind {
            StmtKind::Copy { from, .. } => mention(from.object),
            StmtKind::Call(call) => {
                call.reaches.iter().for_each(|reach| mention(reach.object));
                let bases = call
                    .args
                    .iter()
                    .filter_map(|arg| if let Expr::Base(object) = arg.value { Some(object) } else { None });
                bases.for_each(mention);
            }
            _ => {}
        }
    });
    mentions
}

struct Around<'a> {
    surveyor: &'a Surveyor<'a>,
    lp: &'a Loop,
}

impl Surroundings for Around<'_> {
    fn reads_variable(&self, var: Var) -> bool {
        self.surveyor.liveness.is_live_after(self.lp.index, var)
    }

    fn may_read_object(&self, object: ObjectId) -> bool {
        let objects = &self.surveyor.proc.objects;
        !matches!(objects[object].storage, Storage::Local { .. })
            || objects.is_target(object)
            || self.surveyor.mentions.get(&object) != count_mentions(&self.lp.body).get(&object)
    }

    fn allows_regrouping(&self) -> bool {
        !self.surveyor.settings.strict_arithmetic
    }
}

impl Surveyor<'_> {
    fn block(&mut self, block: &[Stmt]) {
        for stmt in block {
            stmt.blocks().into_iter().for_each(|inner| self.block(inner));
            if let Some(lp) = as_loop(stmt).filter(|lp| !self.irregular.any_in(&lp.body)) {
                let candidate = self.consider(stmt, lp, assumed_count(lp, block));
                self.candidates.insert(lp.index, candidate);
            }
        }
    }

    fn consider(&self, stmt: &Stmt, lp: &Loop, count: f64) -> Candidate {
        let (nest, costs) = (std::slice::from_ref(stmt), &self.settings.machine.costs);
        let inner_price = |inner: &Loop| self.candidates.get(&inner.index).map(|candidate| candidate.price);
        let mut iteration = Pricer::scalar(costs).block(&lp.body, lp.index, &inner_price) + costs.operation;
        let (region, around) = (Region::of(nest, &self.proc.objects), Around { surveyor: self, lp });
        let parallel = parallel::analyze(&region, lp, &around);
        if !has_inner_loop(lp) {
            iteration = iteration.max(recurrence_latency(lp, &region, costs));
        }
        let mut candidate =
            Candidate { lanes: Err(""), threads: Err(""), wavefront: None, price: count * iteration, parallel };
        let parallel = match &candidate.parallel {
            Ok(parallel) => parallel,
            Err(Obstacle::Memory { .. }) => {
                return Candidate { wavefront: self.wavefront(nest, &region, &around), ..candidate };
            }
            Err(_) => return candidate,
        };
        let lanes = lanes::consider(lp, count, parallel, &region, self.settings);
        candidate.lanes = lanes
            .and_then(|lanes| (lanes.price < 0.9 * candidate.price).then_some(lanes).ok_or(explain::LANES_DO_NOT_PAY));
        candidate.price = candidate.lanes.as_ref().map_or(candidate.price, |lanes| lanes.price);
        let work = match &candidate.lanes {
            Ok(lanes) => Pricer::scalar(costs)
                .work(&region, nest, 0, &|it| if it.index == lp.index { lanes.speedup } else { 1.0 })
                .to_expr(),
            Err(_) => self.work(nest, &region, 1.0),
        };
        let most_work =
            most_iterations(&region).filter(|_| !has_inner_loop(lp)).map(|most| most as f64 * candidate.price / count);
        let has_threads = |stmt: &Stmt| self.candidate(stmt).is_some_and(|candidate| candidate.threads.is_ok());
        candidate.threads = if !self.settings.threads {
            Err(explain::THREADS_ARE_OFF)
        } else if parallel.lockstep.is_some() {
            Err(explain::NEEDS_LOCKSTEP)
        } else if work.as_int().map(|work| work as f64).or(most_work).is_some_and(|most| most < costs.parallel_region) {
            Err(explain::TOO_LITTLE_WORK)
        } else if lp.count.as_int().is_some_and(|count| count < FEWEST_FOR_THREADS) && any_stmt(&lp.body, &has_threads)
        {
            Err(explain::INNER_LOOP_IS_BETTER)
        } else {
            Ok(work)
        };
        candidate
    }

    fn candidate(&self, stmt: &Stmt) -> Option<&Candidate> {
        self.candidates.get(&as_loop(stmt)?.index)
    }

    /// The cycles that `nest` takes with the lanes planned inside it. Serial innermost loops take `slowdown` times as long
    /// as their operations alone would.
    fn work(&self, nest: &[Stmt], region: &Region, slowdown: f64) -> Expr {
        let speedup = |lp: &Loop| match self.candidates.get(&lp.index).map(|candidate| &candidate.lanes) {
            Some(Ok(lanes)) => lanes.speedup,
            _ if has_inner_loop(lp) => 1.0,
            _ => 1.0 / slowdown,
        };
        Pricer::scalar(&self.settings.machine.costs).work(region, nest, 0, &speedup).to_expr()
    }

    /// The plan for a loop that carries dependences, if they all point forward along the one loop inside it.
    fn wavefront(&self, nest: &[Stmt], region: &Region, around: &Around) -> Option<Wavefront> {
        let (last, formulas) = around.lp.body.split_last().filter(|_| self.settings.threads)?;
        let inner = region.scope_of(as_loop(last)?.index)?;
        let width =
            region.scopes[inner].counted().map(|(_, count)| count).filter(|count| region.is_known_at_entry(count))?;
        let variables =
            parallel::classify_variables(region, around.lp, around).ok().filter(|it| it.picks.is_empty())?;
        let partials = Partials { reductions: variables.reductions, picks: Vec::new() };
        let inner_alone = Region::of(std::slice::from_ref(last), region.objects);
        let is_formula =
            |stmt: &Stmt| matches!(stmt.kind, StmtKind::Assign(var, _) if !region.exposed.contains_key(&var));
        let is_simple = formulas.iter().all(is_formula)
            && inner_alone.exposed.keys().all(|var| region.exposed.contains_key(var))
            && self
                .candidate(last)?
                .parallel
                .as_ref()
                .is_ok_and(|it| it.scratch.is_empty() && it.array_reductions.is_empty() && it.picks.is_empty())
                | self.candidate(last)?.parallel.is_err();
        let (skew, work) = (region.skew(LOOP, inner).filter(|_| is_simple)?, self.work(nest, region, 1.5));
        let is_small =
            work.as_int().is_some_and(|work| (work as f64) < 4.0 * self.settings.machine.costs.parallel_region);
        (!is_small).then(|| Wavefront { skew, width: width.to_expr(), work, partials })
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
