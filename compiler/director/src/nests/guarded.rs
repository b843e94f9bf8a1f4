//! Loops that can use threads only with the runtime's help: those whose input and output must wait its turn, and those
//! that an inspector must clear.

use super::survey::{Around, Surveyor};
use farro_analysis::cost::Pricer;
use farro_analysis::parallel::{self, Obstacle, Parallel};
use farro_analysis::region::Region;
use farro_ir::high::{Expr, Loop, Stmt, StmtKind, walk_mut};
use farro_ir::{Cond, Effect};
use farro_passes::normalize::tree::{always_orders, any_stmt};
use farro_passes::threads::inspect::{self, Inspector};

/// Where every iteration does input or output, what comes before that must outweigh the rest by this much.
const HEAD_START: f64 = 4.0;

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
        let (lp, threshold) = (around.lp, self.settings.machine.costs.parallel_region);
        let may_pay = match *obstacle {
            Obstacle::Ordered(_) => region.opaque.is_none() && self.leaves_time_to_overlap(lp, region),
            Obstacle::Memory { object, .. } => parallel::is_worth_inspecting(region, object),
            _ => false,
        };
        if !may_pay || !self.settings.threads {
            return Err(None);
        }
        let parallel = parallel::analyze_for_threads(region, lp, around).map_err(Some)?;
        let inspectors = inspect::plan(lp, &parallel.doubtful, region).ok_or(None)?;
        let in_turn = region.ordered.is_some();
        let mut work = if in_turn { self.work_between_turns(nest) } else { self.work(nest, region, 1.0) };
        if always_orders(&lp.body) {
            let is_heavy = work.clone().compare(Cond::Ge, lp.count.clone() * (threshold as i64 / 2));
            work = is_heavy.select(work, 0.into());
        }
        let refusal = self.refuse_threads(lp, nest[0].span, &parallel, work.as_int().map(|work| work as f64));
        refusal.map_or(Ok(Guarded { parallel, work, guards: Guards { in_turn, inspectors } }), |_| Err(None))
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
