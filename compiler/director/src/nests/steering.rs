//! How a plan file, a profile and the auto-tuner bear on the choice of threads and lanes.
//!
//! A profile or a tuner's hint must change no bit of a result. So the loops are surveyed with and without them, and the
//! informed survey counts only for the nests in which no choice affects rounding.

use super::survey::{Candidate, Surveyor};
use super::{Taken, explain};
use farro_analysis::observed::Observed;
use farro_analysis::parallel::Parallel;
use farro_analysis::reductions;
use farro_ir::Op;
use farro_ir::high::{Expr, Loop, Proc, Stmt, StmtKind, Var, walk};
use farro_passes::Settings;
use farro_passes::loops::{arithmetic, as_loop};
use farro_passes::normalize::tree::{any_stmt, assigned_vars};
use farro_source::{Remark, Span, Verdict};
use rustc_hash::FxHashMap;

// Each of these completes "..., since".
const FORBIDDEN: &str = "the plan forbids it";
const TUNED_OFF: &str = "tuning found that slower";
const FORCED_INSIDE: &str = "the plan leaves that to a loop inside it";

/// A loop that is forced onto threads counts as at least this many times the least work that pays.
const FORCED_WORK: i64 = 16;

impl Surveyor<'_> {
    pub(super) fn observed(&self) -> &Observed {
        if self.is_informed { &self.settings.plan.observed } else { Observed::NOTHING }
    }

    fn wish(&self, span: Span, verdict: Verdict) -> Option<bool> {
        let plan = self.settings.plan;
        plan.demand(span, verdict).or(plan.hint(span, verdict).filter(|_| self.is_informed))
    }

    pub(super) fn is_forced(&self, span: Span, verdict: Verdict) -> bool {
        self.wish(span, verdict) == Some(true)
    }

    /// Why the loop `stmt` must do without threads, or without lanes, as `verdict` says.
    pub(super) fn veto(&self, stmt: &Stmt, verdict: Verdict) -> Option<&'static str> {
        let plan = self.settings.plan;
        if plan.demands.is_empty() && plan.hints.is_empty() {
            return None;
        }
        // The loops of an array statement share a span. Its threads belong outside, and its lanes inside.
        let claims = |inner: &Stmt| {
            self.candidate(inner).is_some_and(|it| {
                let has_threads = it.threads.is_ok() || it.wavefront.is_some() || it.guarded.is_some();
                has_threads && self.is_forced(inner.span, Verdict::Threaded) && inner.span != stmt.span
                    || it.lanes.is_ok()
                        && self.is_forced(inner.span, Verdict::Vectorized)
                        && verdict == Verdict::Vectorized
            })
        };
        match self.wish(stmt.span, verdict) {
            Some(false) => Some(if plan.forbids(stmt.span, verdict) { FORBIDDEN } else { TUNED_OFF }),
            _ => any_stmt(stmt.blocks()[0], &claims).then_some(FORCED_INSIDE),
        }
    }

    pub(super) fn steer_threads(&self, stmt: &Stmt, candidate: &mut Candidate) {
        if let Some(reason) = self.veto(stmt, Verdict::Threaded) {
            (candidate.threads, candidate.wavefront, candidate.guarded) = (Err(reason), None, None);
        } else if self.is_forced(stmt.span, Verdict::Threaded) {
            if matches!(candidate.threads, Err(explain::TOO_LITTLE_WORK | explain::INNER_LOOP_IS_BETTER)) {
                candidate.threads = Ok(0.into());
            }
            let least = FORCED_WORK * self.settings.machine.costs.parallel_region as i64;
            let works = candidate.threads.iter_mut().chain(candidate.guarded.iter_mut().map(|it| &mut it.work));
            for work in works.chain(candidate.wavefront.iter_mut().map(|it| &mut it.work)) {
                *work = work.take().binary(Op::Max, least);
            }
        }
    }

    /// The work of a loop as a profile measured it, where the estimate could only guess.
    pub(super) fn measured_work(&self, span: Span, lp: &Loop) -> Option<Expr> {
        let seen = self.observed().of_loop(lp, span);
        let iteration = seen.cycles? / seen.trips?.max(1.0);
        let is_guessed = |stmt: &Stmt| matches!(stmt.kind, StmtKind::Call(_) | StmtKind::Repeat(_));
        any_stmt(&lp.body, &is_guessed).then(|| lp.count.clone() * iteration.ceil().min(1e9) as i64)
    }
}

/// Keeps, of the `informed` candidates, those of the nests that round alike however they are planned.
pub fn keep_exact(proc: &Proc, informed: &mut FxHashMap<Var, Candidate>, settings: &Settings) {
    let regroups = |lp: &Loop| {
        let is_sum = |var: Var| matches!(reductions::of_variable(&lp.body, var), Some(Op::Add | Op::Mul));
        let has_arrays = |parallel: &Parallel| !parallel.array_reductions.is_empty();
        let updates_arrays = |it: &Candidate| {
            it.parallel.as_ref().is_ok_and(has_arrays) || it.guarded.as_ref().is_some_and(|it| has_arrays(&it.parallel))
        };
        !settings.strict_arithmetic
            && (assigned_vars(&lp.body).into_iter().any(|var| var.ty.is_float() && is_sum(var))
                || informed.get(&lp.index).is_none_or(updates_arrays))
    };
    let is_own_on_lanes =
        |node: &Expr| matches!(*node, Expr::Op(Op::Math(it), ty, _) if arithmetic::has_vector_math(it, ty, settings));
    let rounds =
        |stmt: &Stmt| as_loop(stmt).is_some_and(regroups) || stmt.exprs().iter().any(|it| it.any(is_own_on_lanes));
    let mut inexact = Vec::new();
    walk(&proc.body, &mut |stmt| {
        let Some(lp) = as_loop(stmt) else { return };
        inexact.extend(any_stmt(std::slice::from_ref(stmt), &rounds).then_some(lp.index));
        // Whether a sum is jammed, and so regrouped, depends on the lanes of the loops inside it.
        if regroups(lp) {
            walk(&lp.body, &mut |inner| inexact.extend(as_loop(inner).map(|inner| inner.index)));
        }
    });
    inexact.iter().for_each(|index| _ = informed.remove(index));
}

/// Why `stmt` does not get the threads or lanes that the plan forces on it.
pub fn refusals(
    stmt: &Stmt,
    candidate: Option<&Candidate>,
    taken: Taken,
    proc: &Proc,
    settings: &Settings,
) -> Vec<Remark> {
    let forced = [Verdict::Threaded, Verdict::Vectorized].into_iter().filter(|&it| settings.plan.forces(stmt.span, it));
    let refusal = |verdict| {
        let Some(candidate) = candidate else { return explain::serial(stmt, None, proc) };
        let reason = match (verdict, &candidate.parallel) {
            (_, Err(obstacle)) => return Some(explain::blocked(stmt.span, obstacle, proc)),
            _ if taken.lanes => explain::OUTER_LOOP_HAS_LANES,
            (Verdict::Threaded, _) if taken.threads => explain::OUTER_LOOP_HAS_THREADS,
            (Verdict::Threaded, _) => *candidate.threads.as_ref().err()?,
            _ => *candidate.lanes.as_ref().err()?,
        };
        Some(Remark::new(stmt.span, verdict, reason))
    };
    forced.filter_map(|verdict| Some(refusal(verdict)?.refusing(verdict))).collect()
}
