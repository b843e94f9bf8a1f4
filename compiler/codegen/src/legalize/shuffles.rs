//! Makes vectors out of the lanes of many others, with shuffles of two at a time.

use super::Legalizer;
use farro_ir::Type;
use farro_ir::low::{ANY_LANE, InstKind, Value};
use itertools::Itertools;

/// For each lane of a wanted vector, the vector and the lane that it comes from.
pub(super) type Sources = Vec<Option<(Value, u8)>>;

fn vectors(wanted: &[Sources]) -> Vec<Value> {
    wanted.iter().flatten().flatten().map(|&(vector, _)| vector).unique().collect()
}

impl Legalizer<'_> {
    /// Several vectors at once. They share their early shuffles, so a transposition of n vectors takes n log n.
    pub(super) fn shuffle_all(&mut self, ty: Type, mut wanted: Vec<Sources>) -> Vec<Value> {
        let mut sharers = usize::from(ty.lanes) / 2;
        while sharers > 1 {
            wanted.chunks_mut(sharers).for_each(|some| self.halve_sources(ty, some));
            sharers /= 2;
        }
        wanted.into_iter().map(|sources| self.shuffle(ty, sources)).collect()
    }

    /// Joins pairs of sources where that spares more than one of `wanted` a shuffle.
    fn halve_sources(&mut self, ty: Type, wanted: &mut [Sources]) {
        let all = vectors(wanted).into_iter().sorted().collect_vec();
        let (early, late) = all.split_at(all.len().div_ceil(2));
        for pair in early.iter().zip(late).map(|(&a, &b)| [a, b]) {
            let gains = |own: Vec<Value>| own.len() > 2 && pair.iter().all(|it| own.contains(it));
            let taken = wanted.iter().flatten().flatten().copied().filter(|(vector, _)| pair.contains(vector));
            let taken = taken.sorted().dedup().collect_vec();
            if taken.len() > ty.lanes.into() || wanted.chunks(1).filter(|it| gains(vectors(it))).count() < 2 {
                continue;
            }
            let joined = self.shuffle(ty, taken.iter().copied().map(Some).collect());
            for source in wanted.iter_mut().flatten().flatten() {
                *source = taken.binary_search(source).map_or(*source, |lane| (joined, lane as u8));
            }
        }
    }

    pub(super) fn shuffle(&mut self, ty: Type, mut sources: Sources) -> Value {
        loop {
            let vectors = vectors(std::slice::from_ref(&sources));
            let pair = [vectors[0], vectors[vectors.len().min(2) - 1]];
            let mut order = [ANY_LANE; 16];
            for (taken, source) in order.iter_mut().zip(&sources) {
                if let Some((vector, lane)) = source
                    && let Some(side) = pair.iter().position(|it| it == vector)
                {
                    *taken = lane + side as u8 * ty.lanes;
                }
            }
            let joined = self.push(InstKind::Shuffle(order), &pair, &[ty])[0];
            if vectors.len() <= 2 {
                return joined;
            }
            for (place, source) in (0..).zip(&mut sources).filter(|(place, _)| order[usize::from(*place)] != ANY_LANE) {
                *source = Some((joined, place));
            }
        }
    }
}
