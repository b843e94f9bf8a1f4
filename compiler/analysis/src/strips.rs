//! Whether the loops inside an outer one can be cut into strips that follow each other down it.

use crate::dependence::Meeting;
use crate::parallel::{LOOP, distinct_accesses};
use crate::region::{Access, Region, ScopeId};
use itertools::Itertools;

/// The pairs of references that one nest may cost.
const MOST_PAIRS: usize = 40_000;

impl Region<'_> {
    /// How far the strips must lean back on each iteration of the region's one loop, so that no dependence leads from a
    /// strip to an earlier one. `rows` are the loops to cut, in order.
    pub fn lean(&self, rows: &[ScopeId]) -> Option<i64> {
        let all = distinct_accesses(self).into_values().flatten();
        let row_of = |access: &Access| rows.iter().copied().find(|&row| self.is_within(access.scope, row));
        let mut accesses: Vec<(ScopeId, &Access)> =
            all.map(|it| Some((row_of(it.access)?, it.access))).collect::<Option<_>>()?;
        accesses.sort_by_key(|&(row, _)| row);
        let pairs = accesses.iter().enumerate().flat_map(|(at, a)| accesses[at..].iter().map(move |b| (*a, *b)));
        let pairs = pairs.filter(|((_, a), (_, b))| self.may_conflict(a, b)).take(MOST_PAIRS).collect_vec();
        (pairs.len() < MOST_PAIRS && self.ordered.is_none() && self.exit.is_none()).then_some(())?;
        let distance = |meeting| match meeting {
            Meeting::Never => Some(0),
            Meeting::Apart(distance) => distance.as_constant(),
            Meeting::Anytime => None,
        };
        pairs.into_iter().try_fold(0, |lean: i64, ((a_row, a), (b_row, b))| {
            let across = distance(self.meeting(a, a_row, b, b_row));
            if across == Some(0) {
                return Some(lean);
            }
            match distance(self.meeting(a, LOOP, b, LOOP))? {
                0 => (a_row == b_row || across? > 0).then_some(lean),
                down => Some(lean.max((-across? * down.signum() + down.abs() - 1).div_euclid(down.abs()))),
            }
        })
    }
}
