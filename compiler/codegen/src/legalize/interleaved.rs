//! Turns wide accesses with a constant stride, such as the parts of complex numbers or the components of points, into
//! packed accesses and shuffles. Those that reach neighbouring elements share the packed ones.

use super::Legalizer;
use super::shuffles::Sources;
use farro_ir::low::{Access, Inst, InstKind, Spread, Value, Values};
use farro_ir::{Cond, Const, Isa, Scalar, Type};
use itertools::Itertools;
use std::collections::VecDeque;

/// How many instructions apart the members of a group may be.
const REACH: usize = 300;
/// Where the stride is longer than a vector and a half, each lane has a packed access to itself. So many must share it.
const FEWEST_MEMBERS: usize = 3;
/// Every lane must be in reach of an offset.
const LONGEST_STEP: i64 = 1 << 22;

/// What the members of a group have in common.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Pattern {
    address: Value,
    stride: Value,
    mask: Option<Value>,
    ty: Type,
}

/// A group's mask, the bytes of an element, and for each lane of a packed access the lane of the mask that decides it.
pub(super) type SpreadMask = (Option<Value>, i64, Vec<Option<u8>>);

/// A packed access, and for each of its lanes the member and that member's lane.
struct Piece {
    offset: i32,
    owners: Vec<Option<(usize, u8)>>,
}

fn is_store(inst: &Inst) -> bool {
    matches!(inst.kind, InstKind::Store(_))
}

/// Over how many neighbouring elements a group may spread.
fn width(step: i64, ty: Type) -> i64 {
    if 2 * step.abs() <= 3 * i64::from(ty.lanes) { step.abs() } else { ty.lanes.into() }
}

impl Legalizer<'_> {
    /// Takes `first`, with the rest of its group from `later`. Gives it back if an access for each lane costs less.
    pub(super) fn interleave(&mut self, first: Inst, later: &mut VecDeque<Inst>) -> Option<Inst> {
        let Some((pattern, step)) = self.pattern(&first).and_then(|(it, _)| Some((it, self.step(it)?))) else {
            return Some(first);
        };
        let mut places = self.members(&first, pattern, step, later);
        // Groups that could each take stores from the other would go on passing them.
        if self.delayed.contains(&first.args) {
            places.truncate((0..).zip(&places).take_while(|(at, place)| at == *place).count());
        }
        let (count, lanes, has_masks) = (places.len() + 1, pattern.ty.lanes, self.function.isa == Isa::Avx512);
        let short = if has_masks { 6 + 2 * (lanes / 16) } else { 3 + lanes / 8 };
        let is_whole = count as i64 == width(step, pattern.ty);
        if step.abs() > short.into() && (count < FEWEST_MEMBERS || is_store(&first) && !has_masks && !is_whole) {
            return Some(first);
        }
        let mut group: Vec<Inst> = places.iter().rev().filter_map(|&place| later.remove(place)).collect();
        group.push(first);
        group.reverse();
        let passed = places.last().map_or(0, |last| last + 1 - places.len());
        if !is_store(&group[0]) {
            self.load_group(&group, pattern, step);
        } else if passed > 0 {
            // Stores wait for the last of them, and are found again there.
            self.delayed.extend(group.iter().map(|store| store.args.clone()));
            group.into_iter().rev().for_each(|store| later.insert(passed, store));
        } else if is_whole || pattern.mask.is_some() || has_masks {
            self.store_group(&group, pattern, step);
        } else {
            // AVX2's masked stores are slower than a store for each lane.
            group.into_iter().for_each(|store| self.inst(store));
        }
        None
    }

    fn pattern(&self, inst: &Inst) -> Option<(Pattern, Access)> {
        let access = inst.access().filter(|access| access.spread == Spread::Strided)?;
        let ty = self.ty(*inst.results.first().or(inst.args.last())?);
        let pattern =
            Pattern { address: inst.args[0], stride: inst.args[1], mask: access.masked.then(|| inst.args[2]), ty };
        (!self.function.objects[access.object].volatile).then_some((pattern, *access))
    }

    /// The stride in elements, if it is constant and the machine can shuffle them.
    fn step(&mut self, Pattern { stride, ty, .. }: Pattern) -> Option<i64> {
        let (stride, size) = (self.definitions.int(self.replaced.resolve(stride))?, ty.scalar.bytes());
        let can_shuffle = self.function.isa != Isa::Base && size >= 4 && stride % size == 0;
        (can_shuffle && (2..LONGEST_STEP).contains(&(stride / size).abs())).then_some(stride / size)
    }

    /// The places in `later` of the accesses that can be made together with `first`.
    fn members(&self, first: &Inst, pattern: Pattern, step: i64, later: &VecDeque<Inst>) -> Vec<usize> {
        let Some(own) = first.access() else { return Vec::new() };
        let (size, width) = (pattern.ty.scalar.bytes(), width(step, pattern.ty));
        // How many elements after `first` an access lies, if its lanes are laid out alike.
        let distance = |inst: &Inst| {
            let (other, access) = self.pattern(inst)?;
            let bytes = i64::from(access.offset) - i64::from(own.offset);
            (Pattern { mask: pattern.mask, ..other } == pattern && bytes % size == 0).then_some(bytes / size)
        };
        let shares_element = |apart: i64| apart % step == 0 && (apart / step).abs() < pattern.ty.lanes.into();
        let meets = |others: &[i64], at: i64| others.iter().any(|other| shares_element(at - other));
        let (mut places, mut taken, mut spoiled) = (Vec::new(), vec![0], Vec::new());
        for (place, inst) in later.iter().enumerate().take(REACH) {
            if taken.len() as i64 == width || matches!(inst.kind, InstKind::Call { .. }) {
                break;
            }
            let Some(access) = inst.access() else { continue };
            let is_alike = is_store(inst) == is_store(first)
                && access.object == own.object
                && self.pattern(inst).is_some_and(|(other, _)| other == pattern);
            let conflicts = is_store(inst) || is_store(first);
            match distance(inst) {
                Some(at)
                    if is_alike
                        && taken.iter().all(|other| (1..width).contains(&(at - other).abs()))
                        && (is_store(first) || !meets(&spoiled, at)) =>
                {
                    places.push(place);
                    taken.push(at);
                }
                Some(at) if is_store(first) && meets(&taken, at) => break,
                Some(at) => spoiled.extend(conflicts.then_some(at)),
                None if conflicts && self.function.objects.may_overlap(own.object, access.object) => break,
                None => {}
            }
        }
        places
    }

    fn load_group(&mut self, group: &[Inst], pattern: Pattern, step: i64) {
        let mut sources: Vec<Sources> = vec![vec![None; pattern.ty.lanes.into()]; group.len()];
        for piece in pieces(group, pattern.ty, step) {
            let (access, operands) = self.packed(&group[0], pattern, &piece, pattern.mask.is_some());
            let vector = self.push(InstKind::Load(access), &operands, &[pattern.ty])[0];
            for (place, (member, lane)) in (0..).zip(piece.owners).filter_map(|(place, owner)| Some((place, owner?))) {
                sources[member][usize::from(lane)] = Some((vector, place));
            }
        }
        for (load, value) in group.iter().zip(self.shuffle_all(pattern.ty, sources)) {
            self.replaced.insert(load.results[0], value);
        }
    }

    fn store_group(&mut self, group: &[Inst], pattern: Pattern, step: i64) {
        let values = group.iter().map(|store| self.replaced.resolve(store.args[store.args.len() - 1])).collect_vec();
        let pieces = pieces(group, pattern.ty, step);
        let sources = |piece: &Piece| piece.owners.iter().map(|it| it.map(|(at, lane)| (values[at], lane))).collect();
        for (piece, value) in pieces.iter().zip(self.shuffle_all(pattern.ty, pieces.iter().map(sources).collect())) {
            let is_masked = pattern.mask.is_some() || piece.owners.contains(&None);
            let (access, mut operands) = self.packed(&group[0], pattern, piece, is_masked);
            operands.push(value);
            self.push(InstKind::Store(access), &operands, &[]);
        }
    }

    /// The access for `piece`, with its address and, if it is `masked`, the lanes that active ones own.
    fn packed(&mut self, member: &Inst, pattern: Pattern, piece: &Piece, masked: bool) -> (Access, Values) {
        self.span = member.span;
        let object = member.access().expect("members are loads or stores").object;
        let mut operands: Values = [self.replaced.resolve(pattern.address)][..].into();
        if masked {
            let lanes = piece.owners.iter().map(|owner| owner.map(|(_, lane)| lane)).collect();
            operands.push(self.spread_mask((pattern.mask, pattern.ty.scalar.bytes(), lanes)));
        }
        (Access { offset: piece.offset, masked, ..Access::plain(object) }, operands)
    }

    fn spread_mask(&mut self, wanted: SpreadMask) -> Value {
        if let Some(&known) = self.spread_masks.get(&wanted) {
            return known;
        }
        let (mask, size, ref owners) = wanted;
        let ty = (if size == 8 { Scalar::I64 } else { Scalar::I32 }).by(owners.len() as u8);
        let [zero, mut active] = [0, -1].map(|bits| self.constant(Const::int(ty.scalar, bits), ty.lanes));
        if let Some(mask) = mask.map(|mask| self.replaced.resolve(mask)) {
            active = self.select(mask, active, zero);
        }
        let source = |(place, owner): (u8, &Option<u8>)| Some(owner.map_or((zero, place), |lane| (active, lane)));
        let spread = self.shuffle(ty, (0..).zip(owners).map(source).collect());
        let spread = self.compare(Cond::Lt, spread, zero);
        self.spread_masks.insert(wanted, spread);
        spread
    }
}

/// Covers the group's elements with whole vectors. The last moves back, so that none passes the last element.
fn pieces(group: &[Inst], ty: Type, step: i64) -> Vec<Piece> {
    let (size, lanes) = (ty.scalar.bytes(), i64::from(ty.lanes));
    let offsets = group.iter().filter_map(Inst::access).map(|access| i64::from(access.offset));
    let elements = offsets.enumerate().cartesian_product(0..ty.lanes);
    let elements = elements.map(|((member, at), lane)| (at + i64::from(lane) * step * size, member, lane));
    let (elements, mut pieces) = (elements.sorted().collect_vec(), Vec::<Piece>::new());
    let last_start = elements[elements.len() - 1].0 - (lanes - 1) * size;
    for (at, member, lane) in elements {
        if pieces.last().is_none_or(|piece| at >= i64::from(piece.offset) + lanes * size) {
            pieces.push(Piece { offset: at.min(last_start) as i32, owners: vec![None; ty.lanes.into()] });
        }
        let piece = pieces.last_mut().expect("one was just added");
        piece.owners[((at - i64::from(piece.offset)) / size) as usize] = Some((member, lane));
    }
    pieces
}
