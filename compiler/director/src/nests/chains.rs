//! Finds the time loops whose sweeps are bound by memory, and so gain from being fused across steps.

use super::survey::Candidate;
use farro_analysis::bounds::Interval;
use farro_analysis::cost::Pricer;
use farro_analysis::jumps::IrregularLabels;
use farro_analysis::parallel::LOOP;
use farro_analysis::region::{Access, Region};
use farro_ir::high::{Expr, Partials, Proc, Stmt, StmtKind, Var};
use farro_ir::{ObjectId, Op, Storage};
use farro_passes::Settings;
use farro_passes::loops::{as_loop, has_inner_loop};
use farro_passes::normalize::tree::{any_stmt, is_cycle, loop_depth};
use farro_passes::threads::stages::{Chain, Sweep};
use farro_source::Verdict;
use rustc_hash::{FxHashMap, FxHashSet};

/// Each stage takes code to describe it.
const MOST_SWEEPS: usize = 48;
const CACHE_LINE: i64 = 64;
/// A shorter loop goes over the fields of a grid, and the sweeps lie inside it.
const FEWEST_ROWS: i64 = 8;

struct Finder<'a> {
    candidates: &'a FxHashMap<Var, Candidate>,
    proc: &'a Proc,
    settings: &'a Settings,
    chain: Chain,
    arrays: FxHashSet<ObjectId>,
    has_factorization: bool,
}

pub fn find(stmt: &Stmt, candidates: &FxHashMap<Var, Candidate>, proc: &Proc, settings: &Settings) -> Option<Chain> {
    let alone = std::slice::from_ref(stmt);
    let is_surveyed = |stmt: &Stmt| as_loop(stmt).is_none_or(|lp| candidates.contains_key(&lp.index));
    let is_time_loop = is_cycle(stmt) && !farro_passes::cluster::is_over_pieces(stmt);
    if !is_time_loop || loop_depth(stmt.blocks()[0]) < 2 || any_stmt(stmt.blocks()[0], &|inner| !is_surveyed(inner)) {
        return None;
    }
    let chain = Chain { sweeps: Default::default(), arrays: 0, depth: 0, has_threads: settings.threads };
    let mut finder = Finder { candidates, proc, settings, chain, arrays: Default::default(), has_factorization: false };
    finder.block(stmt.blocks()[0]);
    let bytes = finder.arrays.iter().try_fold(0, |total, &array| match proc.objects[array].storage {
        Storage::Static { bytes, .. } | Storage::Local { bytes: Some(bytes) } => Some(total + bytes),
        _ => None,
    });
    // Deferred, a wavefront would lose its threads.
    let is_wavefront = |stmt: &Stmt| as_loop(stmt).is_some_and(|lp| candidates[&lp.index].wavefront.is_some());
    // Smaller arrays stay in cache anyway.
    let fewest_bytes = 2 * (u64::from(settings.machine.caches.second_kib) << 10);
    let plan = settings.plan;
    let is_ruled_out =
        |stmt: &Stmt| plan.forbids(stmt.span, Verdict::Tiled) || plan.demand(stmt.span, Verdict::Threaded).is_some();
    let is_forced = any_stmt(alone, &|stmt| plan.forces(stmt.span, Verdict::Tiled));
    let is_worthwhile = !any_stmt(alone, &is_ruled_out)
        && finder.chain.depth >= 2
        && !finder.has_factorization
        && !any_stmt(stmt.blocks()[0], &|inner| {
            is_wavefront(inner) && loop_depth(std::slice::from_ref(inner)) < finder.chain.depth
        })
        && finder.chain.sweeps.len() <= MOST_SWEEPS
        && bytes.is_none_or(|bytes| bytes >= fewest_bytes || is_forced);
    (is_worthwhile && !IrregularLabels::of(alone).any_in(alone))
        .then_some(Chain { arrays: finder.arrays.len() as i64, ..finder.chain })
}

impl Finder<'_> {
    fn block(&mut self, block: &[Stmt]) {
        for stmt in block {
            let candidate = as_loop(stmt).map(|lp| &self.candidates[&lp.index]);
            let is_over_fields =
                as_loop(stmt).and_then(|lp| lp.count.as_int()).is_some_and(|count| count < FEWEST_ROWS);
            match candidate {
                Some(_) if is_over_fields => self.block(stmt.blocks()[0]),
                Some(candidate) if candidate.parallel.is_ok() => _ = self.sweep(stmt, candidate),
                Some(candidate) if candidate.wavefront.is_some() || candidate.guarded.is_some() => {}
                _ => stmt.blocks().into_iter().for_each(|inner| self.block(inner)),
            }
        }
    }

    /// Adds `stmt` to the chain if it streams through the rows of arrays, doing little with each element.
    fn sweep(&mut self, stmt: &Stmt, candidate: &Candidate) -> Option<()> {
        let (lp, alone) = (as_loop(stmt)?, std::slice::from_ref(stmt));
        let parallel = candidate.parallel.as_ref().ok()?;
        let is_plain = parallel.lockstep.is_none()
            && !parallel.may_stop
            && parallel.scratch.is_empty()
            && parallel.array_reductions.is_empty()
            && parallel.picks.is_empty();
        let is_heavy = |stmt: &Stmt| {
            let is_recurrence = |inner| !has_inner_loop(inner) && self.candidates[&inner.index].parallel.is_err();
            matches!(stmt.kind, StmtKind::Call(_))
                || as_loop(stmt).is_some_and(is_recurrence)
                || stmt.exprs().iter().any(|expr| expr.any(|node| matches!(node, Expr::Op(Op::Math(_), ..))))
        };
        if !is_plain || has_inner_loop(lp) && (candidate.lanes.is_ok() || any_stmt(&lp.body, &is_heavy)) {
            return None;
        }
        let region = Region::of(alone, &self.proc.objects);
        let row_dimension =
            |access: &Access| access.place.as_ref()?.indices.iter().rposition(|subscript| subscript.mentions(lp.index));
        // Loops that only cut a row into segments add no dimension.
        let loops_round = |access: &Access| {
            region.enclosing(access.scope).filter(|&at| region.scopes[at].counted().is_some()).count()
        };
        let depth = region.accesses.iter().map(loops_round).max()?;
        let is_row =
            |access: &&Access| row_dimension(access).is_some_and(|dimension| dimension >= 1 && dimension + 1 >= depth);
        // Statements for the ends of a row may come first.
        let row = region.accesses.iter().filter(is_row).rev().max_by_key(|access| loops_round(access))?;
        let stride = &row.place.as_ref()?.strides[row_dimension(row)?];
        let is_fixed = |access: &Access| {
            access.place.as_ref().is_some_and(|place| place.address.atoms().all(|atom| region.home(atom) != Some(LOOP)))
        };
        // A sweep that reads one fixed row of an array that it writes is part of a factorization, which has no seams.
        let writes = |object| region.effects.may_write(object, region.objects);
        if region.accesses.iter().any(|it| is_fixed(it) && writes(it.object) && !region.is_temporary(it.object)) {
            self.has_factorization = true;
            return None;
        }
        let mut width = region.is_known_at_entry(stride).then(|| stride.to_expr().unary(Op::Abs))?;
        // Old programs declare arrays far larger than the part that they use.
        let used = region.sweep(&Interval::point(&row.place.as_ref()?.address), row.scope, LOOP);
        if let Some(used) = used.map(|used| used.most - used.least).filter(|used| region.is_known_at_entry(used)) {
            width = width.binary(Op::Min, used.to_expr().binary(Op::Max, CACHE_LINE));
        }
        let speedup = |inner: &farro_ir::high::Loop| {
            if inner.index == lp.index {
                1.0
            } else {
                self.candidates[&inner.index].lanes.as_ref().map_or(1.0, |lanes| lanes.speedup)
            }
        };
        let sweep = Sweep {
            when: parallel.independence.to_expr(),
            work: Pricer::scalar(&self.settings.machine.costs).work(&region, alone, &speedup).to_expr(),
            width,
            partials: Partials { reductions: parallel.reductions.clone(), picks: Vec::new() },
        };
        self.chain.depth = self.chain.depth.max(depth);
        self.chain.sweeps.insert(lp.index, sweep);
        self.arrays.extend(region.accesses.iter().filter(is_row).map(|access| access.object));
        Some(())
    }
}
