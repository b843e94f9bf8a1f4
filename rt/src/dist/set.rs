//! Sets of subscripts or iterations. Blocks and cyclic deals take constant space and time.

use farro_abi::dist::FAR;
use std::rc::Rc;

pub type Range = std::ops::Range<i64>;

pub const EVERYTHING: Range = -FAR..FAR;

#[derive(Clone, Debug, PartialEq)]
pub struct Set {
    within: Range,
    pattern: Pattern,
}

#[derive(Clone, Debug, PartialEq)]
enum Pattern {
    All,
    /// The `width` numbers from `phase` on, again and again.
    Periodic {
        period: i64,
        phase: i64,
        width: i64,
    },
    /// Sorted, with gaps between them.
    Listed(Rc<[Range]>),
}

/// Takes `x` to `(offset + x * factor) / divisor`, rounded down. The divisor is positive.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Line {
    pub offset: i64,
    pub factor: i64,
    pub divisor: i64,
}

fn near(value: i128) -> i64 {
    value.clamp((-FAR).into(), FAR.into()) as i64
}

impl Line {
    pub fn at(self, x: i64) -> i64 {
        near((i128::from(self.offset) + i128::from(x) * i128::from(self.factor)).div_euclid(self.divisor.into()))
    }

    /// What it takes `range`, which is not empty, into.
    pub fn over(self, range: &Range) -> Range {
        let (a, b) = (self.at(range.start), self.at(range.end - 1));
        a.min(b)..a.max(b) + 1
    }

    /// All that it takes into `range`. The factor is not zero.
    pub fn leading_into(self, range: &Range) -> Range {
        let factor = i128::from(self.factor);
        let [start, end] = [range.start, range.end].map(|y| match i128::from(y) * i128::from(self.divisor) {
            _ if y.abs() >= FAR => y.signum() * self.factor.signum() * FAR,
            edge if factor > 0 => near(-(i128::from(self.offset) - edge).div_euclid(factor)),
            edge => near((i128::from(self.offset) - edge).div_euclid(-factor) + 1),
        });
        if factor > 0 { start..end } else { end..start }
    }
}

pub fn overlap(a: &Range, b: &Range) -> Range {
    a.start.max(b.start)..a.end.min(b.end)
}

pub fn length(range: &Range) -> i64 {
    (range.end - range.start).max(0)
}

impl From<Range> for Set {
    fn from(within: Range) -> Set {
        Set { within, pattern: Pattern::All }
    }
}

impl FromIterator<Range> for Set {
    fn from_iter<I: IntoIterator<Item = Range>>(ranges: I) -> Set {
        let mut list: Vec<Range> = ranges.into_iter().filter(|range| !range.is_empty()).collect();
        list.sort_by_key(|range| range.start);
        list.dedup_by(|next, last| {
            let joins = next.start <= last.end;
            last.end = if joins { last.end.max(next.end) } else { last.end };
            joins
        });
        match &list[..] {
            [] => (0..0).into(),
            [only] => only.clone().into(),
            [first, .., last] => Set { within: first.start..last.end, pattern: Pattern::Listed(list.into()) },
        }
    }
}

impl Set {
    pub fn periodic(period: i64, phase: i64, width: i64) -> Set {
        let phase = phase.rem_euclid(period);
        let pattern = if width >= period { Pattern::All } else { Pattern::Periodic { period, phase, width } };
        Set { within: EVERYTHING, pattern }
    }

    /// A range that holds it all.
    pub fn bounds(&self) -> &Range {
        &self.within
    }

    pub fn clipped(&self, range: &Range) -> Set {
        Set { within: overlap(&self.within, range), pattern: self.pattern.clone() }
    }

    /// The first run of members from `from` on.
    pub fn next_run(&self, from: i64) -> Option<Range> {
        let from = from.max(self.within.start);
        let run = match &self.pattern {
            Pattern::All => EVERYTHING,
            &Pattern::Periodic { period, phase, width } => {
                let into = (from - phase).rem_euclid(period);
                let start = from - into + if into < width { 0 } else { period };
                start..start + width
            }
            Pattern::Listed(list) => list.get(list.partition_point(|run| run.end <= from))?.clone(),
        };
        Some(overlap(&run, &(from..self.within.end))).filter(|run| !run.is_empty())
    }

    pub fn runs(&self) -> impl Iterator<Item = Range> {
        std::iter::successors(self.next_run(-FAR), |run| self.next_run(run.end))
    }

    pub fn only_run(&self) -> Option<Range> {
        self.next_run(-FAR).filter(|run| self.next_run(run.end).is_none())
    }

    pub fn is_empty(&self) -> bool {
        self.next_run(-FAR).is_none()
    }

    pub fn contains(&self, member: i64) -> bool {
        self.next_run(member).is_some_and(|run| run.start == member)
    }

    pub fn len(&self) -> i64 {
        match self.pattern {
            Pattern::Periodic { period, phase, width } => {
                let below =
                    |end: i64| (end - phase).div_euclid(period) * width + (end - phase).rem_euclid(period).min(width);
                (below(self.within.end) - below(self.within.start)).max(0)
            }
            _ => self.runs().map(|run| length(&run)).sum(),
        }
    }

    /// One of the two must be bounded.
    pub fn meet(&self, other: &Set) -> Set {
        match (&self.pattern, &other.pattern) {
            (Pattern::All, _) => other.clipped(&self.within),
            (_, Pattern::All) => self.clipped(&other.within),
            (
                &Pattern::Periodic { period, phase, width },
                &Pattern::Periodic { period: other_period, phase: other_phase, width: other_width },
            ) if period == other_period && width + other_width <= period + 1 => {
                let ahead = (other_phase - phase).rem_euclid(period);
                let (phase, width) = match ahead < width {
                    true => (other_phase, other_width.min(width - ahead)),
                    false => (phase, width.min(ahead + other_width - period)),
                };
                let within = if width > 0 { overlap(&self.within, &other.within) } else { 0..0 };
                Set::periodic(period, phase, width).clipped(&within)
            }
            _ => {
                let own = self.clipped(&other.within);
                own.runs().flat_map(|run| other.clipped(&run).runs().collect::<Vec<_>>()).collect()
            }
        }
    }

    pub fn covers(&self, other: &Set) -> bool {
        self.meet(other).len() == other.len()
    }

    /// At least all that lies between `low` and `high` at some member. The set must be bounded.
    pub fn image(&self, low: Line, high: Line) -> Set {
        let between = |run: &Range| low.over(run).start..high.over(run).end;
        match self.pattern {
            _ if self.is_empty() => (0..0).into(),
            _ if low.factor == 0 && high.factor == 0 => between(&self.within).into(),
            Pattern::Periodic { period, phase, width }
                if low.factor == high.factor && low.divisor == 1 && low.offset <= high.offset =>
            {
                let first = between(&(phase..phase + width));
                Set::periodic(period * low.factor.abs(), first.start, length(&first)).clipped(&between(&self.within))
            }
            _ => self.runs().map(|run| between(&run)).collect(),
        }
    }

    /// All of `domain`, which is not empty, that `line` takes into the set. Beyond the domain, sets that share out all
    /// numbers still give sets that do.
    pub fn preimage(&self, line: Line, domain: &Range) -> Set {
        match self.pattern {
            _ if self.within.is_empty() => (0..0).into(),
            Pattern::All => line.leading_into(&self.within).into(),
            Pattern::Periodic { period, phase, width } if (period * line.divisor) % line.factor == 0 => {
                let first = line.leading_into(&(phase..phase + width));
                let within = if first.is_empty() { 0..0 } else { line.leading_into(&self.within) };
                Set::periodic(period * line.divisor / line.factor.abs(), first.start, length(&first)).clipped(&within)
            }
            _ => Set::stretched(self.clipped(&line.over(domain)).runs().map(|run| line.leading_into(&run)), domain),
        }
    }

    /// The parts of `runs` in `domain`. One that reaches an end of it goes on for ever.
    pub fn stretched(runs: impl Iterator<Item = Range>, domain: &Range) -> Set {
        let stretch = |run: Range| {
            (if run.start == domain.start { -FAR } else { run.start })..(if run.end == domain.end {
                FAR
            } else {
                run.end
            })
        };
        runs.map(|run| overlap(&run, domain)).filter(|run| !run.is_empty()).map(stretch).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const WINDOW: Range = -20..40;

    fn members(set: &Set) -> Vec<i64> {
        set.clipped(&WINDOW).runs().flatten().collect()
    }

    fn samples() -> Vec<Set> {
        let mut sets: Vec<Set> = vec![(0..0).into(), (-3..17).into(), [0..2, 5..6, 9..30].into_iter().collect()];
        for period in [2, 5, 6] {
            sets.extend(
                (0..period).flat_map(|phase| (1..period).map(move |width| Set::periodic(period, phase, width))),
            );
        }
        sets.iter().map(|set| set.clipped(&(-7..23))).collect()
    }

    #[test]
    fn sets_meet_and_count_as_their_members_do() {
        for a in samples() {
            assert_eq!(a.len(), members(&a).len() as i64);
            for b in samples() {
                let common: Vec<i64> = members(&a).into_iter().filter(|&x| b.contains(x)).collect();
                assert_eq!(members(&a.meet(&b)), common, "{a:?} {b:?}");
            }
        }
    }

    #[test]
    fn images_hold_all_values_and_preimages_are_exact() {
        for set in samples() {
            for (factor, divisor) in [(1, 1), (-1, 1), (2, 1), (-3, 1), (1, 2), (3, 4), (-2, 3)] {
                let line = Line { offset: 3, factor, divisor };
                let taken_in: Vec<i64> = WINDOW.filter(|&x| set.contains(line.at(x))).collect();
                assert_eq!(members(&set.preimage(line, &WINDOW)), taken_in, "{set:?} {line:?}");
                let high = Line { offset: 4, ..line };
                let image = set.image(line, high);
                assert!(members(&set).iter().all(|&x| image.contains(line.at(x)) && image.contains(high.at(x))));
            }
        }
    }
}
