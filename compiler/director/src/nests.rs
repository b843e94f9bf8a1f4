//! Plans each loop nest: which loop goes to threads, which to vector lanes, and what must be tested or copied for that.
//!
//! Every loop is analysed first, inner ones first, and priced with and without lanes. Threads then go to the outermost
//! loop that can use them, and lanes to the loops where they are cheapest.

use crate::explain;
use farro_analysis::cost::{NOMINAL_LANES, Pricer, assumed_count};
use farro_analysis::jumps::IrregularLabels;
use farro_analysis::liveness::Liveness;
use farro_analysis::parallel::{self, LOOP, Obstacle, Parallel, Surroundings};
use farro_analysis::poly::Poly;
use farro_analysis::region::Region;
use farro_analysis::shapes::Shapes;
use farro_ir::high::{Block, Expr, Lanes, Loop, LoopKind, Partials, Pick, Proc, Stmt, StmtKind, Var, walk, walk_mut};
use farro_ir::{ObjectId, Scalar, Storage};
use farro_passes::loops::{Writer, arithmetic, privatize};
use farro_passes::threads::doall::{Doall, run_on_team};
use farro_passes::vector::layout::Layout;
use farro_passes::{Context, HighAnalysis, HighFacts, Pass, Settings};
use farro_source::{Remark, Span, Verdict};
use rustc_hash::FxHashMap;

pub const PASS: Pass<Proc> = Pass {
    name: "nests",
    needs: &[HighAnalysis::Liveness],
    invalidates: &[HighAnalysis::Liveness],
    // All versions of a loop must round alike.
    after: &["contract"],
    run,
};

/// The most statements that go on lanes together, since each is compiled several times over.
const MOST_STATEMENTS_ON_LANES: usize = 1200;
/// The largest work array of constant size that each lane gets a copy of.
const MOST_BYTES_A_LANE: i64 = 1 << 17;
/// A loop with fewer iterations leaves the threads to a loop inside it, if there is one.
const FEWEST_FOR_THREADS: i64 = 8;

/// What is known of one loop.
struct Candidate {
    parallel: Result<Parallel, Obstacle>,
    /// The error says why not.
    lanes: Result<OnLanes, &'static str>,
    /// The work in cycles, or why threads cannot help.
    threads: Result<Expr, &'static str>,
    /// Cycles on one thread, with lanes here or further in.
    price: f64,
}

struct OnLanes {
    shapes: Shapes,
    layout: Layout,
    speedup: f64,
    /// The size of each object that the loop reserves.
    reserved: Vec<(ObjectId, Poly)>,
}

/// What the loops around a statement have taken.
#[derive(Clone, Copy, Default)]
struct Taken {
    threads: bool,
    lanes: bool,
}

struct Planner<'a> {
    settings: &'a Settings,
    liveness: &'a Liveness,
    irregular: IrregularLabels,
    mentions: FxHashMap<ObjectId, usize>,
    candidates: FxHashMap<Var, Candidate>,
}

fn run(proc: &mut Proc, facts: &HighFacts, context: &mut Context) -> bool {
    let mut body = std::mem::take(&mut proc.body);
    let mut planner = Planner {
        settings: context.settings,
        liveness: facts.liveness(),
        irregular: IrregularLabels::of(&body),
        mentions: count_mentions(&body),
        candidates: Default::default(),
    };
    planner.survey(&body, proc);
    planner.apply(&mut body, Taken::default(), proc, context);
    proc.body = body;
    true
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
    planner: &'a Planner<'a>,
    proc: &'a Proc,
    lp: &'a Loop,
}

impl Surroundings for Around<'_> {
    fn reads_variable(&self, var: Var) -> bool {
        self.planner.liveness.is_live_after(self.lp.index, var)
    }

    fn may_read_object(&self, object: ObjectId) -> bool {
        let is_plain_local = matches!(self.proc.objects[object].storage, Storage::Local { .. });
        !is_plain_local
            || self.proc.objects.is_target(object)
            || self.planner.mentions.get(&object) != count_mentions(&self.lp.body).get(&object)
    }

    fn allows_regrouping(&self) -> bool {
        !self.planner.settings.strict_arithmetic
    }
}

impl Planner<'_> {
    fn survey(&mut self, block: &[Stmt], proc: &Proc) {
        for stmt in block {
            stmt.blocks().into_iter().for_each(|inner| self.survey(inner, proc));
            if let StmtKind::Loop(lp) = &stmt.kind
                && !self.irregular.any_in(&lp.body)
            {
                let candidate = self.consider(stmt, lp, assumed_count(lp, block), proc);
                self.candidates.insert(lp.index, candidate);
            }
        }
    }

    fn consider(&self, stmt: &Stmt, lp: &Loop, count: f64, proc: &Proc) -> Candidate {
        let (nest, costs) = (std::slice::from_ref(stmt), &self.settings.machine.costs);
        let has_vector_math = |function, ty| arithmetic::has_vector_math(function, ty, self.settings);
        let pricer = Pricer { costs, has_vector_math: &has_vector_math, shapes: None };
        let inner_price = |inner: &Loop| self.candidates.get(&inner.index).map(|candidate| candidate.price);
        let mut iteration = pricer.block(&lp.body, lp.index, &inner_price) + costs.operation;
        let region = Region::of(nest, &proc.objects);
        let parallel = parallel::analyze(&region, lp, &Around { planner: self, proc, lp });
        if region.exposed.keys().any(|var| var.ty.is_float()) {
            iteration = iteration.max(costs.latency);
        }
        let mut candidate = Candidate { lanes: Err(""), threads: Err(""), price: count * iteration, parallel };
        let Ok(parallel) = &candidate.parallel else { return candidate };

        candidate.lanes = on_lanes(lp, parallel, &region).and_then(|mut lanes| {
            let pricer = Pricer { shapes: Some(&lanes.shapes), ..pricer };
            let width = NOMINAL_LANES * 8.0 / lanes.layout.widest as f64;
            let vector = pricer.block(&lp.body, lp.index, &|_| None) + costs.operation;
            let overhead = 4.0 + 12.0 * (parallel.reductions.len() + parallel.picks.len()) as f64;
            let price = (count / width).ceil() * vector + overhead;
            lanes.speedup = (count * (pricer_without_lanes(&pricer, lp) + costs.operation) / price).max(1.0);
            (price < 0.9 * candidate.price).then(|| (candidate.price = price, lanes).1).ok_or(explain::LANES_DO_NOT_PAY)
        });
        let own_speedup = candidate.lanes.as_ref().ok().map(|lanes| lanes.speedup);
        let speedup = |inner: &Loop| match own_speedup {
            Some(speedup) => {
                if inner.index == lp.index {
                    speedup
                } else {
                    1.0
                }
            }
            None => {
                self.candidates.get(&inner.index).and_then(|it| it.lanes.as_ref().ok()).map_or(1.0, |it| it.speedup)
            }
        };
        let work = pricer.work(&region, nest, 0, &speedup).to_expr();
        let most_work =
            most_iterations(&region).filter(|_| region.scopes.iter().filter(|it| it.counted().is_some()).count() == 1);
        let most_work =
            work.as_int().map(|work| work as f64).or(most_work.map(|most| most as f64 * candidate.price / count));
        candidate.threads = match () {
            () if !self.settings.threads => Err(explain::THREADS_ARE_OFF),
            () if parallel.lockstep.is_some() => Err(explain::NEEDS_LOCKSTEP),
            () if most_work.is_some_and(|most| most < costs.parallel_region) => Err(explain::TOO_LITTLE_WORK),
            () if lp.count.as_int().is_some_and(|count| count < FEWEST_FOR_THREADS) && self.has_threads(&lp.body) => {
                Err(explain::INNER_LOOP_IS_BETTER)
            }
            () => Ok(work),
        };
        candidate
    }

    fn has_threads(&self, block: &[Stmt]) -> bool {
        let mut found = false;
        walk(block, &mut |stmt| {
            if let StmtKind::Loop(lp) = &stmt.kind {
                found |= self.candidates.get(&lp.index).is_some_and(|candidate| candidate.threads.is_ok());
            }
        });
        found
    }

    fn apply(&mut self, block: &mut Block, taken: Taken, proc: &mut Proc, context: &mut Context) {
        for mut stmt in std::mem::take(block) {
            let candidate = match &stmt.kind {
                StmtKind::Loop(lp) => self.candidates.remove(&lp.index),
                _ => None,
            };
            let (mut remarks, span) = (Vec::new(), stmt.span);
            let is_reported = matches!(&stmt.kind, StmtKind::Loop(lp) if lp.kind != LoopKind::Generated);
            match (stmt.kind, candidate) {
                (StmtKind::Loop(lp), Some(Candidate { parallel: Ok(parallel), lanes, threads, .. })) => {
                    let lanes = if taken.lanes { Err(explain::OUTER_LOOP_HAS_LANES) } else { lanes };
                    let threads =
                        if taken.threads || taken.lanes { Err(explain::OUTER_LOOP_HAS_THREADS) } else { threads };
                    remarks = explain::parallel(span, &parallel, threads.as_ref().err(), lanes.as_ref().err(), proc);
                    let plan = Plan { parallel, lanes: lanes.ok(), work: threads.ok() };
                    block.extend(self.transform(lp, span, plan, taken, proc, context));
                }
                (kind, candidate) => {
                    stmt.kind = kind;
                    match (&stmt.kind, candidate) {
                        (_, Some(Candidate { parallel: Err(obstacle), .. })) => {
                            remarks.push(explain::serial(span, &obstacle, proc))
                        }
                        (StmtKind::Loop(_), _) => {
                            remarks.push(Remark::new(span, Verdict::Serial, explain::IRREGULAR_JUMPS))
                        }
                        (StmtKind::Repeat(_), _) => {
                            context.remarks.push(Remark::new(span, Verdict::Serial, explain::NO_COUNT))
                        }
                        _ => {}
                    }
                    stmt.blocks_mut().into_iter().for_each(|inner| self.apply(inner, taken, proc, context));
                    block.push(stmt);
                }
            }
            context.remarks.extend(remarks.into_iter().filter(|_| is_reported));
        }
    }

    fn transform(
        &mut self,
        mut lp: Loop,
        span: Span,
        plan: Plan,
        taken: Taken,
        proc: &mut Proc,
        context: &mut Context,
    ) -> Block {
        let Plan { parallel, lanes, work } = plan;
        let inside = Taken { threads: taken.threads || work.is_some(), lanes: taken.lanes || lanes.is_some() };
        self.apply(&mut lp.body, inside, proc, context);
        if lanes.is_none() && work.is_none() {
            return vec![StmtKind::Loop(lp).at(span)];
        }
        if let Some(lanes) = &lanes {
            arithmetic::use_vector_math(&mut lp, &lanes.shapes, self.settings);
        }
        let mut writer = Writer::new(proc, span);
        lp.count = writer.fix(lp.count);
        let mut condition = parallel.independence.to_expr() & parallel.assumptions.to_expr();
        let mut when = Expr::from(true);
        // A region of one piece is the serial loop, unless the loop itself has changed.
        if lanes.is_none() && parallel.scratch.is_empty() && parallel.array_reductions.is_empty() {
            std::mem::swap(&mut when, &mut condition);
        }
        let serial = (condition != true.into()).then(|| writer.proc.duplicate(&[StmtKind::Loop(lp.clone()).at(span)]));
        let changed = writer.nested(|writer| {
            if let Some(lanes) = &lanes {
                fix_reserved_sizes(&mut lp.body, &lanes.reserved, writer);
            }
            parallel.scratch.iter().for_each(|scratch| privatize::privatize(&mut lp, scratch, writer));
            let picks =
                parallel.picks.into_iter().map(|(order, vars)| privatize::stamp(&mut lp, order, vars, writer.proc));
            let partials = Partials { picks: picks.collect(), reductions: parallel.reductions };
            let mut granule = 1;
            if let Some(OnLanes { layout, .. }) = lanes {
                let regrouped = partials.reductions.iter().filter(|reduction| reduction.var.ty.is_float()).count();
                let group = (regrouped > 0).then(|| layout.fixed_group(regrouped));
                granule = group.unwrap_or(layout.group(farro_ir::Isa::Avx512)).into();
                lp.lanes = Some(Box::new(Lanes { group, partials: partials.clone() }));
            }
            match work {
                Some(work) => {
                    let doall = Doall { when, work, granule, partials: &partials, arrays: &parallel.array_reductions };
                    run_on_team(lp, doall, writer, context);
                }
                None => writer.push(StmtKind::Loop(lp)),
            }
        });
        writer.branch(condition, changed, serial.unwrap_or_default());
        writer.block
    }
}

struct Plan {
    parallel: Parallel,
    lanes: Option<OnLanes>,
    /// Set when the loop goes to threads.
    work: Option<Expr>,
}

fn pricer_without_lanes(pricer: &Pricer, lp: &Loop) -> f64 {
    Pricer { shapes: None, ..*pricer }.block(&lp.body, lp.index, &|_| None)
}

/// Whether `lp`, which `region` consists of, can run on lanes, whatever that costs.
fn on_lanes(lp: &Loop, parallel: &Parallel, region: &Region) -> Result<OnLanes, &'static str> {
    if !parallel.array_reductions.is_empty() {
        return Err(explain::ACCUMULATES_INTO_ARRAY);
    }
    let mut statements = 0;
    walk(&lp.body, &mut |_| statements += 1);
    if statements > MOST_STATEMENTS_ON_LANES {
        return Err(explain::TOO_MUCH_CODE);
    }
    let reserved = region.reserved.iter().map(|(&object, bytes)| Some((object, bytes.clone()?)));
    let reserved: Vec<(ObjectId, Poly)> = reserved.collect::<Option<_>>().ok_or(explain::UNFIT_WORK_SPACE)?;
    let is_direct = |access: &farro_analysis::region::Access| {
        access.place.as_ref().is_some_and(|place| place.address.split(&Expr::Base(access.object)).0 == 1.into())
    };
    let scratch_sizes = parallel.scratch.iter().map(|scratch| &scratch.extent.most - &scratch.extent.least);
    let is_modest = |bytes: Poly| {
        bytes.constant() <= MOST_BYTES_A_LANE.into() && bytes.terms().iter().all(|(factors, _)| factors.len() == 1)
    };
    if !region.accesses.iter().filter(|access| region.is_temporary(access.object)).all(is_direct)
        || !scratch_sizes.chain(reserved.iter().map(|(_, bytes)| bytes.clone())).all(is_modest)
    {
        return Err(explain::UNFIT_WORK_SPACE);
    }
    // Stamps do not exist yet; any `I64` stands for them here.
    let stamp = Var { index: u32::MAX, ty: Scalar::I64 };
    let picks = parallel.picks.iter().map(|(order, vars)| Pick { stamp, vars: vars.clone(), order: *order });
    let partials = Partials { reductions: parallel.reductions.clone(), picks: picks.collect() };
    let shapes = Shapes::of(lp, partials.vars(), parallel.scratch.iter().map(|scratch| scratch.object));
    let layout = Layout::of(lp, &shapes, &partials, region.objects)?;
    Ok(OnLanes { shapes, layout, speedup: 1.0, reserved })
}

/// Computes the sizes of the objects that `body` reserves before the loop, where lanes set aside their memory.
fn fix_reserved_sizes(body: &mut Block, sizes: &[(ObjectId, Poly)], before: &mut Writer) {
    let sizes: FxHashMap<ObjectId, Expr> =
        sizes.iter().map(|(object, bytes)| (*object, before.fix(bytes.to_expr()))).collect();
    walk_mut(body, &mut |stmt| {
        if let StmtKind::Reserve { object, bytes } = &mut stmt.kind {
            *bytes = sizes[object].clone();
        }
    });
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
