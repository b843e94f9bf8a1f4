//! Plans each loop nest: which loop goes to threads, which to vector lanes, and what must be tested or copied for that.
//!
//! `survey` analyses every loop, inner ones first, and prices it with and without lanes. Threads then go to the outermost
//! loop that can use them: a parallel loop, a wavefront, or the sweeps of a time loop (`chains`). Lanes go to the loops
//! where they are cheapest.

mod chains;
mod explain;
mod guarded;
mod lanes;
mod rows;
mod sharing;
mod steering;
mod survey;
mod wavefronts;

use farro_analysis::jumps::IrregularLabels;
use farro_analysis::liveness::Liveness;
use farro_analysis::parallel::Parallel;
use farro_ir::Cond;
use farro_ir::high::{Block, Expr, Lanes, Loop, Partials, Proc, Stmt, StmtKind, Var, walk};
use farro_passes::loops::{Writer, arithmetic, as_loop, brief, privatize};
use farro_passes::threads::doall::{Cut, Doall, cut_for_later, run_on_team};
use farro_passes::threads::{pipeline, stages, tasks};
use farro_passes::{Context, HighAnalysis, HighFacts, Pass, Reads};
use farro_source::{Remark, Verdict};
use guarded::{Guarded, Guards};
use lanes::OnLanes;
use rustc_hash::FxHashMap;
use survey::Candidate;

pub const PASS: Pass<Proc> = Pass {
    name: "nests",
    needs: &[HighAnalysis::Liveness],
    invalidates: &[HighAnalysis::Liveness],
    // All versions of a loop must round alike.
    after: &["contract"],
    run,
};

/// Batches get threads if there are at least so many, and if their private arrays are no larger than this.
const FEWEST_BATCHES: i64 = 16;
const MOST_BYTES_A_BATCH: i64 = 4 << 20;

/// What the loops around a statement have taken.
#[derive(Clone, Copy, Default)]
struct Taken {
    threads: bool,
    lanes: bool,
    /// Set inside a time loop whose sweeps are deferred.
    stages: bool,
}

struct Plan {
    parallel: Parallel,
    lanes: Option<OnLanes>,
    /// Set when the loop goes to threads.
    work: Option<Expr>,
    guards: Guards,
    is_batch: bool,
    fallback: FxHashMap<Var, Candidate>,
}

struct Planner<'a> {
    /// By loop index. A loop that irregular jumps enter has none.
    candidates: FxHashMap<Var, Candidate>,
    /// Those that take their place, by what a profile or the tuner found.
    informed: FxHashMap<Var, Candidate>,
    /// When each nest that may be too short for threads and lanes is so.
    brief: FxHashMap<Var, Expr>,
    reads: &'a Reads,
    irregular: &'a IrregularLabels,
    /// Set while the loops of a shared region are planned, to collect them.
    cuts: Option<Vec<Cut>>,
}

fn run(proc: &mut Proc, facts: &HighFacts, context: &mut Context) -> bool {
    let (settings, mut informed) = (context.settings, FxHashMap::default());
    let mut candidates = survey::survey(proc, facts.liveness(), settings, false);
    let renewed = rows::privatize_buffers(proc, &candidates).then(|| Liveness::of(proc));
    if let Some(liveness) = &renewed {
        candidates = survey::survey(proc, liveness, settings, false);
    }
    let (liveness, reads) = (renewed.as_ref().unwrap_or(facts.liveness()), Reads::of(&proc.body));
    if !settings.plan.hints.is_empty() || !settings.plan.observed.0.is_empty() {
        informed = survey::survey(proc, liveness, settings, true);
        steering::keep_exact(proc, &mut informed, settings);
    }
    let mut body = std::mem::take(&mut proc.body);
    let irregular = IrregularLabels::of(&body);
    let mut brief = FxHashMap::default();
    brief::find(&body, &mut brief);
    Planner { candidates, informed, brief, reads: &reads, irregular: &irregular, cuts: None }.block(
        &mut body,
        Taken::default(),
        proc,
        context,
    );
    proc.body = body;
    true
}

fn suits_batches(lp: &Loop, parallel: &Parallel) -> Expr {
    let bytes = parallel.scratch.iter().fold(Expr::from(0), |sum, it| sum + it.extent.length().to_expr());
    lp.count.clone().compare(Cond::Ge, FEWEST_BATCHES) & bytes.compare(Cond::Le, MOST_BYTES_A_BATCH)
}

impl Planner<'_> {
    fn block(&mut self, block: &mut Block, taken: Taken, proc: &mut Proc, context: &mut Context) {
        let is_free = !taken.threads && !taken.lanes && !taken.stages && context.settings.threads;
        let mut graphs = if is_free { self.graphs(block, proc, context) } else { Default::default() };
        let (mut writer, mut rest) = (Writer::new(proc, Default::default()), std::mem::take(block).into_iter());
        let length = rest.len();
        while rest.len() > 0 {
            let at = length - rest.len();
            if let Some(graph) = graphs.remove(&at) {
                let plan = |stmt| writer.nested(|writer| self.stmt(stmt, taken, writer, context));
                let planned = rest.by_ref().take(graph.length).map(plan).collect();
                tasks::write(graph, planned, &mut writer, context);
                continue;
            }
            let before_graph = graphs.keys().min().map_or(rest.len(), |next| next - at);
            let may_share = is_free && self.cuts.is_none() && !context.settings.cluster;
            let links =
                if may_share { self.neighbours(&rest.as_slice()[..before_graph], writer.proc) } else { Vec::new() };
            match links.last().map(|last| last.position) {
                Some(last) => {
                    self.share_region(&links, rest.by_ref().take(last + 1).collect(), taken, &mut writer, context)
                }
                None => rest.next().into_iter().for_each(|stmt| self.stmt(stmt, taken, &mut writer, context)),
            }
        }
        *block = writer.block;
    }

    fn stmt(&mut self, mut stmt: Stmt, taken: Taken, writer: &mut Writer, context: &mut Context) {
        let (span, is_free) = (stmt.span, !taken.threads && !taken.lanes);
        writer.span = span;
        if let Some(lp) = as_loop(&stmt).filter(|_| is_free && !taken.stages)
            && let Some(is_brief) = self.brief.remove(&lp.index)
            && self.candidates.get(&lp.index).is_some_and(Candidate::can_use_threads)
        {
            return brief::branch(stmt, is_brief, writer, |stmt, writer| self.stmt(stmt, taken, writer, context));
        }
        // A chain rests on the plans that its sweeps had when it was found.
        if !taken.stages && as_loop(&stmt).is_some_and(|lp| self.informed.contains_key(&lp.index)) {
            walk(std::slice::from_ref(&stmt), &mut |inner| {
                self.candidates.extend(as_loop(inner).and_then(|lp| self.informed.remove_entry(&lp.index)));
            });
        }
        let candidate = match &stmt.kind {
            StmtKind::Loop(lp) => self.candidates.remove(&lp.index),
            _ => None,
        };
        let is_reported = explain::is_reported(&stmt);
        context.remarks.extend(steering::refusals(&stmt, candidate.as_ref(), taken, writer.proc, context.settings));
        let prices = candidate.as_ref().map_or(Vec::new(), |it| it.prices(it.lanes.is_ok() && !taken.lanes));
        let mut report = |remarks: Vec<Remark>| {
            let remarks = remarks.into_iter().filter(|_| is_reported);
            context.remarks.extend(remarks.map(|remark| Remark { prices: prices.clone(), ..remark }));
        };
        match (stmt.kind, candidate) {
            (
                StmtKind::Loop(lp),
                Some(Candidate { wavefront: Some(wavefront), .. } | Candidate { strips: Some(wavefront), .. }),
            ) if is_free && (!wavefront.is_independent || !taken.stages && self.cuts.is_none()) => {
                let reason = if wavefront.is_independent { explain::BESIDE_WAVEFRONT } else { explain::WAVEFRONT };
                report(vec![Remark::new(span, Verdict::Threaded, reason)]);
                return pipeline::run_as_wavefront(lp, wavefront, writer, context, |body, writer, context| {
                    self.block(body, Taken { threads: true, ..taken }, writer.proc, context);
                });
            }
            (
                StmtKind::Loop(lp),
                Some(Candidate { parallel: Ok(parallel), lanes, threads, fallback, is_batch, .. }),
            ) => {
                let lanes = if taken.lanes { Err(explain::OUTER_LOOP_HAS_LANES) } else { lanes };
                let threads = if is_free { threads } else { Err(explain::OUTER_LOOP_HAS_THREADS) };
                let guards = Guards { in_turn: parallel.may_stop, ..Guards::default() };
                report(explain::parallel(span, &parallel, threads.as_ref().err(), lanes.as_ref().err(), writer.proc));
                return self.parallel(
                    lp,
                    Plan {
                        parallel,
                        lanes: lanes.ok(),
                        is_batch: is_batch && threads.is_ok(),
                        work: threads.ok(),
                        guards,
                        fallback,
                    },
                    taken,
                    writer,
                    context,
                );
            }
            (
                StmtKind::Loop(lp),
                Some(Candidate { guarded: Some(Guarded { parallel, work, guards }), fallback, is_batch, .. }),
            ) if is_free => {
                report(vec![explain::guarded(span, &parallel, &guards, writer.proc)]);
                return self.parallel(
                    lp,
                    Plan { parallel, lanes: None, work: Some(work), is_batch, guards, fallback },
                    taken,
                    writer,
                    context,
                );
            }
            (kind, candidate) => {
                stmt.kind = kind;
                report(explain::serial(&stmt, candidate.as_ref(), writer.proc).into_iter().collect());
            }
        }
        let chain =
            (is_free && !taken.stages).then(|| chains::find(&stmt, &self.candidates, writer.proc, context.settings));
        if let Some(chain) = chain.flatten() {
            let (reads, remarks) = (self.reads, explain::chain(&stmt, &chain, &self.candidates, writer.proc));
            let mut finish = |block: &mut Block, threads: bool, proc: &mut Proc, context: &mut Context| {
                self.block(block, Taken { threads, stages: true, ..taken }, proc, context);
            };
            let Some(unfit) = stages::defer(stmt, &chain, reads, writer, context, &mut finish) else {
                return context.remarks.extend(remarks);
            };
            stmt = unfit;
        }
        stmt.blocks_mut().into_iter().for_each(|inner| self.block(inner, taken, writer.proc, context));
        writer.block.push(stmt);
    }

    /// The body of `lp` as it would be planned if `lp` itself were serial. It earns no remarks.
    fn fallback(
        &self,
        lp: &Loop,
        candidates: FxHashMap<Var, Candidate>,
        taken: Taken,
        proc: &mut Proc,
        context: &mut Context,
    ) -> Block {
        let (mut body, remarks) = (lp.body.clone(), context.remarks.len());
        let mut planner =
            Planner { candidates, informed: FxHashMap::default(), brief: FxHashMap::default(), cuts: None, ..*self };
        planner.block(&mut body, taken, proc, context);
        context.remarks.truncate(remarks);
        body
    }

    fn parallel(&mut self, mut lp: Loop, plan: Plan, taken: Taken, writer: &mut Writer, context: &mut Context) {
        let Plan { mut parallel, lanes, work, guards: Guards { in_turn, inspectors, watch }, is_batch, fallback } =
            plan;
        let fallback = (!fallback.is_empty() && (lanes.is_some() || work.is_some())).then(|| {
            self.fallback(&lp, fallback, Taken { stages: taken.stages || !is_batch, ..taken }, writer.proc, context)
        });
        let inside = Taken { threads: taken.threads || work.is_some(), lanes: taken.lanes || lanes.is_some(), ..taken };
        self.block(&mut lp.body, inside, writer.proc, context);
        if lanes.is_none() && work.is_none() {
            return writer.push(StmtKind::Loop(lp));
        }
        if let Some(lanes) = &lanes {
            arithmetic::use_vector_math(&mut lp, &lanes.shapes, context.settings);
        }
        lp.count = writer.fix(lp.count);
        let mut condition = parallel.independence.to_expr()
            & parallel.assumptions.to_expr()
            & if is_batch { suits_batches(&lp, &parallel) } else { true.into() }
            & lanes.as_ref().map_or(true.into(), OnLanes::condition);
        let (mut when, mut is_safe) = (Expr::from(true), Expr::from(true));
        for (inspector, work) in inspectors.into_iter().zip(work.iter().cycle()) {
            let tested = if inspector.is_brief() { &mut condition } else { &mut is_safe };
            let (verdict, scratch) = inspector.run(&lp, work, writer, context);
            *tested = tested.take() & verdict;
            parallel.scratch.extend(scratch);
        }
        // A region of one piece is the serial loop, unless the loop itself has changed.
        if lanes.is_none() && fallback.is_none() && parallel.scratch.is_empty() && parallel.array_reductions.is_empty()
        {
            std::mem::swap(&mut when, &mut condition);
        }
        let serial = (condition != true.into()).then(|| {
            let serial = Loop { body: fallback.unwrap_or_else(|| lp.body.clone()), ..lp.clone() };
            writer.proc.duplicate(&[StmtKind::Loop(serial).at(writer.span)])
        });
        let changed = writer.nested(|writer| {
            if let Some(lanes) = &lanes {
                lanes.prepare(&mut lp, writer);
            }
            parallel.scratch.iter().for_each(|scratch| privatize::privatize(&mut lp, scratch, writer));
            let picks =
                parallel.picks.into_iter().map(|(order, vars)| privatize::stamp(&mut lp, order, vars, writer.proc));
            let partials = Partials { picks: picks.collect(), reductions: parallel.reductions };
            let mut granule = 1;
            if let Some(OnLanes { layout, .. }) = lanes {
                let regrouped = partials.reductions.iter().filter(|reduction| reduction.var.ty.is_float()).count();
                let group = (regrouped > 0 || layout.has_shared_floats).then(|| layout.fixed_group(regrouped));
                granule = group.unwrap_or(layout.group(farro_ir::Isa::Avx512)).into();
                lp.lanes = Some(Box::new(Lanes { group, partials: partials.clone() }));
            }
            match work {
                Some(work) => {
                    let arrays = &parallel.array_reductions;
                    let doall = Doall {
                        when,
                        work,
                        granule,
                        partials: &partials,
                        arrays,
                        in_turn,
                        is_safe,
                        watch: watch.as_ref(),
                    };
                    match &mut self.cuts {
                        Some(cuts) => cuts.push(cut_for_later(lp, doall, writer, context)),
                        None => run_on_team(lp, doall, writer, context),
                    }
                }
                None => writer.push(StmtKind::Loop(lp)),
            }
        });
        writer.branch(condition, changed, serial.unwrap_or_default());
    }
}
