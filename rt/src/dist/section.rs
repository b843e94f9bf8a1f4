//! Parts of a block of memory that are a product of one set of subscripts for each dimension.

use super::set::{Range, Set, length, overlap};

/// The bytes at `start + sum(index * stride)`, counted from the start of a block.
#[derive(Clone, Debug, PartialEq)]
pub struct Section {
    pub start: i64,
    /// By rising stride, the first of which is 1. What lies inside one step of a dimension never reaches the next.
    pub dims: Vec<(i64, Set)>,
}

impl Section {
    pub fn of_bytes(bytes: Range) -> Section {
        Section { start: 0, dims: vec![(1, bytes.into())] }
    }

    pub fn is_empty(&self) -> bool {
        self.dims.iter().any(|(_, set)| set.is_empty())
    }

    pub fn bytes(&self) -> i64 {
        self.dims.iter().map(|(_, set)| set.len()).product()
    }

    /// A range that holds it all.
    pub fn span(&self) -> Range {
        let widen = |span: Range, (stride, set): &(i64, Set)| {
            span.start + set.bounds().start * stride..span.end + (set.bounds().end - 1) * stride
        };
        self.dims.iter().fold(self.start..self.start + 1, widen)
    }

    /// Whether no step of a dimension lands inside the one before.
    pub fn is_nested(&self) -> bool {
        let mut inside = 1;
        self.dims.iter().all(|(stride, set)| {
            let steps = length(set.bounds()) - 1;
            let fits = steps <= 0 || inside <= *stride;
            inside = inside.saturating_add(steps.max(0).saturating_mul(*stride));
            fits
        })
    }

    /// The two sets of each dimension, where both sections have the same dimensions.
    fn beside<'a>(&'a self, other: &'a Section) -> Option<impl Iterator<Item = (i64, &'a Set, &'a Set)>> {
        let strides = |section: &'a Section| section.dims.iter().map(|(stride, _)| *stride);
        (self.start == other.start && strides(self).eq(strides(other)))
            .then(|| self.dims.iter().zip(&other.dims).map(|((stride, a), (_, b))| (*stride, a, b)))
    }

    /// The part that `other`, which has the same dimensions, holds too.
    pub fn meet(&self, other: &Section) -> Section {
        let dims = self.dims.iter().zip(&other.dims).map(|((stride, a), (_, b))| (*stride, a.meet(b)));
        Section { start: self.start, dims: dims.collect() }
    }

    /// False where that is not plain.
    pub fn covers(&self, other: &Section) -> bool {
        other.is_empty()
            || self.beside(other).is_some_and(|mut dims| dims.all(|(_, a, b)| a.covers(b)))
            || self.only_run().is_some_and(|run| overlap(&run, &other.span()) == other.span())
    }

    /// False where that is not plain.
    pub fn is_apart_from(&self, other: &Section) -> bool {
        if self.is_empty() || other.is_empty() || overlap(&self.span(), &other.span()).is_empty() {
            return true;
        }
        let Some(dims) = self.beside(other) else { return false };
        let join = |a: &Range, b: &Range| Set::from(a.start.min(b.start)..a.end.max(b.end));
        let both =
            Section { start: 0, dims: dims.map(|(stride, a, b)| (stride, join(a.bounds(), b.bounds()))).collect() };
        both.is_nested() && self.meet(other).is_empty()
    }

    /// Appends sections that together hold just the part of this one in `span`. Each dimension must be one run.
    pub fn split_into(&self, span: &Range, parts: &mut Vec<Section>) {
        let own = self.span();
        let inside = overlap(&own, span);
        if inside == own {
            return parts.push(self.clone());
        }
        let outer = self.dims.iter().rposition(|(_, set)| length(set.bounds()) > 1);
        let Some(outer) = outer.filter(|_| !inside.is_empty()) else { return };
        let (stride, all) = (self.dims[outer].0, self.dims[outer].1.bounds());
        let slab = own.start - all.start * stride..own.end - (all.end - 1) * stride;
        let from = |byte: i64| -(-byte).div_euclid(stride);
        let whole = overlap(all, &(from(span.start - slab.start)..from(span.end - slab.end + 1)));
        let touching = overlap(all, &(from(span.start - slab.end + 1)..from(span.end - slab.start)));
        let with = |range: Range| {
            let mut part = self.clone();
            part.dims[outer].1 = range.into();
            part
        };
        let edges =
            if whole.is_empty() { [touching, 0..0] } else { [touching.start..whole.start, whole.end..touching.end] };
        parts.extend((!whole.is_empty()).then(|| with(whole)));
        edges.into_iter().flatten().for_each(|index| with(index..index + 1).split_into(span, parts));
    }

    /// The longest run at the start that the first dimensions make, and how many of them that takes.
    fn first_run(&self) -> (Range, usize) {
        let mut run = self.start..self.start + 1;
        for (taken, (stride, set)) in self.dims.iter().enumerate() {
            match set.only_run().filter(|steps| length(steps) == 1 || *stride == length(&run)) {
                Some(steps) => run = run.start + steps.start * stride..run.end + (steps.end - 1) * stride,
                None => return (run, taken),
            }
        }
        (run, self.dims.len())
    }

    /// About how long its runs are.
    pub fn run_length(&self) -> i64 {
        let (run, taken) = self.first_run();
        let next =
            self.dims.get(taken).filter(|(stride, _)| *stride == length(&run)).and_then(|(_, set)| set.runs().next());
        length(&run) * next.map_or(1, |steps| length(&steps))
    }

    pub fn only_run(&self) -> Option<Range> {
        let (run, taken) = self.first_run();
        (taken == self.dims.len()).then_some(run)
    }

    /// Visits its bytes in order, some at a time.
    pub fn for_each_run(&self, visit: &mut impl FnMut(Range)) {
        fn repeat(run: Range, dims: &[(i64, Set)], visit: &mut impl FnMut(Range)) {
            let Some(((stride, set), inner)) = dims.split_last() else { return visit(run) };
            for steps in set.runs() {
                if inner.is_empty() && *stride == length(&run) {
                    visit(run.start + steps.start * stride..run.start + steps.end * stride);
                } else {
                    steps.for_each(|index| repeat(run.start + index * stride..run.end + index * stride, inner, visit));
                }
            }
        }
        let (run, taken) = self.first_run();
        repeat(run, &self.dims[taken..], visit);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(section: &Section) -> Vec<i64> {
        let mut all = Vec::new();
        section.for_each_run(&mut |run| all.extend(run));
        all
    }

    #[test]
    fn a_split_keeps_just_the_bytes_in_the_span() {
        let section = Section { start: 3, dims: vec![(1, (0..2).into()), (4, (1..4).into()), (20, (0..4).into())] };
        for span in (0..90).flat_map(|start| (start..90).map(move |end| start..end)) {
            let mut parts = Vec::new();
            section.split_into(&span, &mut parts);
            let mut found: Vec<i64> = parts.iter().flat_map(bytes).collect();
            found.sort_unstable();
            assert_eq!(found, bytes(&section).into_iter().filter(|byte| span.contains(byte)).collect::<Vec<_>>());
        }
    }
}
