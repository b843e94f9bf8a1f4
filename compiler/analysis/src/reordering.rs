//! Whether the iterations of two loops, nested or side by side, may run in another order.

use crate::dependence::Meeting;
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
        let mut skew = 0;
        for (a, b) in self.conflicts()? {
            let distance = |level| match self.meeting(a, level, b, level) {
                Meeting::Never => Some(0),
                Meeting::Apart(distance) => distance.as_constant(),
                Meeting::Anytime => None,
            };
            let are_inside = self.is_within(a.scope, inner) && self.is_within(b.scope, inner);
            match (distance(outer), distance(inner)) {
                _ if !are_inside => return None,
                (Some(0), _) | (_, Some(0)) => {}
                (Some(down), Some(across)) => {
                    skew = skew.max((-across * down.signum() + down.abs() - 1).div_euclid(down.abs()));
                }
                _ => return None,
            }
        }
        Some(skew)
    }

    /// For a region of two loops with one count: the most iterations by which the second comes after the first to memory
    /// that they conflict on. `None` where it may come before, so running them as one loop would change the result.
    pub fn lag(&self, first: Var, second: Var) -> Option<i64> {
        let (first, second) = (self.scope_of(first)?, self.scope_of(second)?);
        let mut most = 0;
        for (a, b) in self.conflicts()?.into_iter().filter(|(a, b)| a.statement != b.statement) {
            match self.meeting(a, first, b, second) {
                Meeting::Never => {}
                Meeting::Apart(distance) if self.is_within(a.scope, first) && self.is_within(b.scope, second) => {
                    most = most.max(distance.as_constant().filter(|&distance| distance >= 0)?);
                }
                _ => return None,
            }
        }
        Some(most)
    }
}
