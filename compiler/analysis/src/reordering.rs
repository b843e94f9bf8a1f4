//! Whether the iterations of two loops, nested or side by side, may run in another order.

use crate::dependence::Meeting;
use crate::poly::Poly;
use crate::region::{Access, Region, ScopeId};
use farro_ir::high::Var;
use itertools::Itertools;

/// The pairs of references that one question may cost.
const MOST_PAIRS: usize = 10_000;

impl Region<'_> {
    /// Each pair of accesses that a dependence could order, the earlier first. `None` where there are too many, or
    /// where a statement must keep its place.
    fn conflicts(&self) -> Option<Vec<(&Access, &Access)>> {
        let key = |access: &&Access| (access.object, access.writes, access.place.clone(), self.loop_of(access.scope));
        let accesses: Vec<&Access> =
            self.accesses.iter().filter(|it| !self.is_temporary(it.object)).unique_by(key).collect();
        let writes = accesses.iter().filter(|access| access.writes).count();
        (self.ordered.is_none() && self.exit.is_none() && writes * accesses.len() <= MOST_PAIRS).then(|| {
            let pairs = accesses.iter().enumerate().flat_map(|(at, &a)| accesses[at..].iter().map(move |&b| (a, b)));
            pairs.filter(|(a, b)| self.may_conflict(a, b)).collect()
        })
    }

    /// How many iterations the loop `inner` must be shifted by, for each iteration of `outer`, so that no dependence
    /// runs forward in one and backward in the other. With a skew of zero they may be interchanged or tiled.
    pub fn skew(&self, outer: ScopeId, inner: ScopeId) -> Option<i64> {
        self.conflicts()?.into_iter().try_fold(0, |most, pair| Some(most.max(self.skew_for(pair, outer, inner)?)))
    }

    fn skew_for(&self, (a, b): (&Access, &Access), outer: ScopeId, inner: ScopeId) -> Option<i64> {
        let distance = |level| match self.meeting(a, level, b, level) {
            Meeting::Never => Some(0),
            Meeting::Apart(distance) => distance.as_constant(),
            Meeting::Anytime => None,
        };
        (self.is_within(a.scope, inner) && self.is_within(b.scope, inner)).then_some(())?;
        let down = distance(outer);
        match (down, distance(inner).or_else(|| self.leaning_distance((a, b), outer, down?, inner))) {
            (Some(0), _) | (_, Some(0)) => Some(0),
            (down, across) => Some((-across? * down?.signum() + down?.abs() - 1).div_euclid(down?.abs())),
        }
    }

    /// How many iterations of `inner` apart the two meet when they are `down` apart in `outer`, by a subscript that
    /// follows both loops.
    fn leaning_distance(&self, (a, b): (&Access, &Access), outer: ScopeId, down: i64, inner: ScopeId) -> Option<i64> {
        let (a, b) = (a.place.as_ref()?, b.place.as_ref()?);
        let (row, column) = (self.scopes[outer].counted()?.0, self.scopes[inner].counted()?.0);
        (self.have_one_shape(a, b) && a.offset == b.offset).then_some(())?;
        a.indices.iter().zip(&b.indices).find_map(|(x, y)| {
            let (step, start) = x.linear_in(column)?;
            let (same_step, later) = y.substitute(&row.into(), &(Poly::from(row) + down)).linear_in(column)?;
            (step == same_step
                && self.is_invariant(&start.linear_in(row).filter(|(lean, _)| lean.as_constant().is_some())?.1))
            .then_some(())?;
            (start - later).divide_exactly(step.as_constant().filter(|&step| step != 0)?)?.as_constant()
        })
    }

    /// Two accesses in `inner` whose order may change if it is interchanged with `outer`.
    pub fn against_interchange(&self, outer: ScopeId, inner: ScopeId) -> Option<(&Access, &Access)> {
        let mut inside = self.conflicts()?;
        inside.retain(|(a, b)| self.is_within(a.scope, inner) && self.is_within(b.scope, inner));
        inside.into_iter().find(|&pair| self.skew_for(pair, outer, inner).is_none_or(|skew| skew > 0))
    }

    /// For a region of two loops with one count: the most iterations by which the second comes after the first to memory
    /// that they conflict on. `None` where it may come before, so running them as one loop would change the result.
    pub fn lag(&self, first: Var, second: Var) -> Option<i64> {
        self.conflicts()?.into_iter().try_fold(0, |most, pair| Some(most.max(self.lag_for(pair, first, second)?)))
    }

    fn lag_for(&self, (a, b): (&Access, &Access), first: Var, second: Var) -> Option<i64> {
        if a.statement == b.statement {
            return Some(0);
        }
        let (first, second) = (self.scope_of(first)?, self.scope_of(second)?);
        match self.meeting(a, first, b, second) {
            Meeting::Never => Some(0),
            Meeting::Apart(distance) if self.is_within(a.scope, first) && self.is_within(b.scope, second) => {
                distance.as_constant().filter(|&distance| distance >= 0)
            }
            _ => None,
        }
    }

    /// Two accesses that do not meet in the same iteration of the two loops.
    pub fn against_fusion(&self, first: Var, second: Var) -> Option<(&Access, &Access)> {
        self.conflicts()?.into_iter().find(|&pair| self.lag_for(pair, first, second) != Some(0))
    }
}
