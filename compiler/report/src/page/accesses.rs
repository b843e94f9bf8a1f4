//! Sorts a trace's accesses by array, and turns their addresses into subscripts.

use super::{place, with};
use crate::profile::Access;
use crate::program::Program;
use crate::times::Times;
use farro_source::outline::Role;
use indexmap::{IndexMap, IndexSet};
use itertools::Itertools;
use serde_json::{Value, json};
use std::cmp::Reverse;

const MOST_ARRAYS: usize = 24;

/// An array as some references see it.
struct Array<'a> {
    names: IndexSet<&'a str>,
    base: i64,
    strides: [i64; 3],
    is_borrowed: bool,
    /// The greatest offset that was seen.
    reach: i64,
    /// Positions in the trace.
    accesses: Vec<usize>,
}

impl Array<'_> {
    fn rank(&self) -> usize {
        self.strides.iter().filter(|&&stride| stride > 0).count()
    }

    /// Counted from zero. Dimensions after the third fold into it.
    fn subscripts(&self, access: &Access) -> Option<[i64; 3]> {
        let mut rest = access.base.checked_add(access.offset)?.checked_sub(self.base).filter(|rest| *rest >= 0)?;
        let mut subscripts = [0; 3];
        for (dimension, stride) in
            self.strides.into_iter().enumerate().filter(|it| it.1 > 0).sorted_by_key(|it| Reverse(it.1))
        {
            (subscripts[dimension], rest) = (rest / stride, rest % stride);
        }
        Some(subscripts)
    }
}

pub fn arrays(program: &Program, times: &Times) -> Vec<Value> {
    let profile = times.profile;
    let mut views = IndexMap::<_, Array>::new();
    for (position, &Access { site, base, offset, strides }) in profile.accesses.iter().enumerate() {
        let Role::Access { array, is_borrowed, .. } = &profile.sites[site].role else { continue };
        let (names, is_borrowed) = (IndexSet::from([array.as_str()]), *is_borrowed);
        let view = Array { names, base, strides, is_borrowed, reach: 0, accesses: Vec::new() };
        let view = views.entry((array, base, strides)).or_insert(view);
        view.reach = view.reach.max(offset);
        view.accesses.push(position);
    }
    // A dummy argument joins the array that its memory is part of.
    let mut arrays: Vec<Array> = Vec::new();
    for view in views.into_values().sorted_by_key(|view| (view.is_borrowed, Reverse(view.rank()), Reverse(view.reach)))
    {
        let holds =
            |array: &&mut Array| view.is_borrowed && (0..=array.reach).contains(&view.base.wrapping_sub(array.base));
        match arrays.iter_mut().find(holds) {
            Some(array) => {
                array.reach = array.reach.max((view.base - array.base).saturating_add(view.reach));
                array.names.extend(view.names);
                array.accesses.extend(view.accesses);
            }
            None => arrays.push(view),
        }
    }
    let is_chosen = |array: &Array| profile.chosen_arrays.iter().any(|name| array.names.contains(name.as_str()));
    if arrays.iter().any(is_chosen) {
        arrays.retain(is_chosen);
    }
    arrays.sort_by_key(|array| Reverse(array.accesses.len() * array.rank().pow(2)));
    arrays.iter().take(MOST_ARRAYS).map(|array| describe(array, program, times)).collect()
}

fn describe(array: &Array, program: &Program, times: &Times) -> Value {
    let (profile, mut sources, mut samples) = (times.profile, IndexSet::new(), Vec::new());
    for &position in array.accesses.iter().sorted() {
        let (access, site) = (&profile.accesses[position], &profile.sites[profile.accesses[position].site]);
        if let (Some(id), Some([i, j, k])) = (times.statement_at(site.at), array.subscripts(access)) {
            let source = sources.insert_full((id, matches!(site.role, Role::Access { writes: true, .. }))).0;
            samples.extend([source as i64, i, j, k]);
        }
    }
    let sources = sources.iter().map(|&(id, writes)| with(place(program[id].span), json!({ "writes": writes })));
    json!({ "names": array.names, "rank": array.rank(), "sources": sources.collect::<Value>(), "samples": samples })
}
