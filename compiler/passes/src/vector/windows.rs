//! Takes the vectors that lie between two loaded ones, as `u(i)` does between `u(i-1)` and `u(i+1)`, by shuffling those.
//!
//! Nearly every 512-bit load of a stencil straddles two cache lines, and so costs twice as much as a shuffle.

use crate::scalar::LowFacts;
use crate::scalar::memory::{Place, Touch};
use crate::{Context, Pass};
use farro_ir::low::{Function, Inst, InstKind, Value};
use farro_ir::{Isa, ObjectId, Type};
use indexmap::IndexMap;

pub const PASS: Pass<Function> = Pass { name: "windows", needs: &[], invalidates: &[], after: &[], run };

const VECTOR_BYTES: i64 = 64;

/// The offsets and positions of loads from one address, with no store between them.
type Row = Vec<(i64, usize)>;

fn run(function: &mut Function, _: &LowFacts, _: &mut Context) -> bool {
    let mut changed = false;
    for block in function.layout.clone().into_iter().filter(|_| function.isa == Isa::Avx512).collect::<Vec<_>>() {
        let mut insts = std::mem::take(&mut function.blocks[block].insts);
        // Where each instruction must come: an outer load goes up to the first shuffle that needs it.
        let mut ranks: Vec<(usize, bool)> = (0..insts.len()).map(|at| (at, true)).collect();
        for (ty, mut row) in rows(&insts, function) {
            row.sort_unstable();
            let mut rest = &row[..];
            while let [(start, low), ..] = *rest {
                let last = rest.iter().rposition(|&(offset, _)| offset - start <= VECTOR_BYTES).unwrap_or(0);
                let (end, high) = rest[last];
                let lanes_to = |offset: i64| ((offset - start) / ty.scalar.bytes()) as u8;
                for &(offset, at) in rest.get(1..last).unwrap_or_default() {
                    let source = |lane: usize| match lanes_to(offset) + lane as u8 % ty.lanes {
                        element if element < ty.lanes => element,
                        element => ty.lanes + element - lanes_to(end),
                    };
                    insts[at].kind = InstKind::Shuffle(std::array::from_fn(source));
                    insts[at].args = smallvec::smallvec![insts[low].results[0], insts[high].results[0]];
                    [low, high].into_iter().for_each(|outer| ranks[outer] = ranks[outer].min((at, false)));
                    changed = true;
                }
                rest = &rest[last.max(1)..];
            }
        }
        let mut ranked: Vec<_> = ranks.into_iter().zip(insts).collect();
        ranked.sort_by_key(|(rank, _)| *rank);
        function.blocks[block].insts = ranked.into_iter().map(|(_, inst)| inst).collect();
    }
    changed
}

fn rows(insts: &[Inst], function: &Function) -> Vec<(Type, Row)> {
    let (mut open, mut closed) = (IndexMap::<(ObjectId, Value, Type, i64), Row>::new(), Vec::new());
    for (at, inst) in insts.iter().enumerate() {
        if let Some(touch) = Touch::written_by(function, inst) {
            let is_spared = |object| matches!(touch, Touch::Place(Place { object: it, .. }) if !function.objects.may_overlap(it, object));
            closed.extend(open.extract_if(.., |&(object, ..), _| !is_spared(object)));
        }
        if let (InstKind::Load(_), Some(place)) = (&inst.kind, Place::of(function, inst)) {
            let (ty, offset) = (function.values[inst.results[0]], place.bytes().start);
            if ty.scalar.bytes() >= 4 && ty.scalar.bytes() * i64::from(ty.lanes) == VECTOR_BYTES {
                open.entry((place.object, place.address, ty, offset.rem_euclid(ty.scalar.bytes())))
                    .or_default()
                    .push((offset, at));
            }
        }
    }
    closed.into_iter().chain(open).filter(|(_, row)| row.len() > 2).map(|((_, _, ty, _), row)| (ty, row)).collect()
}
