//! Keeps local objects in variables: scalars, components, and small arrays with constant subscripts.
//!
//! Calls and block moves still use the object's memory. It is brought up to date before them, or at every store when
//! none is in a loop, and read back after them.

use super::places::{Access, fixed_offset, for_each_access};
use super::slots::{Slots, StandIn};
use super::tree::{edit_body, is_cycle, rewrite_upwards, zero};
use farro_ir::high::{Block, Expr, Proc, Ref, Stmt, StmtKind};
use farro_ir::{Const, ObjectId, Scalar, Storage};
use farro_source::Span;
use itertools::Itertools;
use std::collections::BTreeMap;
use std::ops::Range;

pub const PROMOTE_LOCALS: crate::Pass<Proc> = super::pass("promote_locals", |proc, _, _| run(proc));

/// The most parts of an object whose memory is used too, and the most moves that those uses may need.
const MOST_PARTS: usize = 64;
const MOST_MOVES: usize = 4096;
const WHOLE: Range<i64> = i64::MIN..i64::MAX;

fn run(proc: &mut Proc) -> bool {
    let mut census = Census::new();
    take_census(&proc.body, false, proc, &mut census);
    let promoted: Promoted = (census.into_iter())
        .filter(|(_, uses)| !uses.in_memory)
        .map(|(id, uses)| (id, choose(id, uses, proc)))
        .filter(|(_, parts)| !parts.is_empty())
        .collect();
    if !promoted.is_empty() {
        edit_body(proc, |proc, body| {
            rewrite_upwards(body, &mut |stmt, out| {
                Rewriter { promoted: &promoted, proc, span: stmt.span, out }.stmt(stmt)
            });
        });
    }
    !promoted.is_empty()
}

#[derive(Default)]
struct Notes {
    /// It is read other than to refresh a variable after a call.
    read: bool,
    stored_in_loop: bool,
}

#[derive(Default)]
struct Uses {
    slots: Slots<Notes>,
    in_memory: bool,
    /// How many calls and block moves use it.
    whole_uses: usize,
    copied_from: Vec<Range<i64>>,
}

type Census = BTreeMap<ObjectId, Uses>;

fn take_census(block: &[Stmt], in_loop: bool, proc: &Proc, census: &mut Census) {
    // The objects that the last statement, but for refreshing loads, used as a whole.
    let mut just_used: Vec<ObjectId> = Vec::new();
    for stmt in block {
        let refreshes =
            matches!(&stmt.kind, StmtKind::Assign(_, Expr::Load(_, place)) if just_used.contains(&place.object));
        if !refreshes {
            just_used.clear();
        }
        for_each_access(stmt, &mut |access| {
            let id = match access {
                Access::Load(place, _) | Access::Store(place, _) | Access::Bulk { place, .. } => place.object,
                Access::Passed(id) | Access::Escapes(id) => id,
            };
            let object = &proc.objects[id];
            if !matches!(object.storage, Storage::Local { .. }) || object.volatile {
                return;
            }
            let uses = census.entry(id).or_default();
            match access {
                Access::Load(place, ty) | Access::Store(place, ty) => match fixed_offset(place, proc) {
                    Some(offset) if !uses.in_memory => {
                        let (notes, is_load) = (uses.slots.note(offset, place, ty), matches!(access, Access::Load(..)));
                        notes.read |= is_load && !refreshes;
                        notes.stored_in_loop |= !is_load && in_loop;
                    }
                    _ => uses.in_memory = true,
                },
                Access::Escapes(_) => uses.in_memory = true,
                Access::Passed(_) if object.target => uses.in_memory = true,
                Access::Passed(_) | Access::Bulk { .. } => {
                    if let Access::Bulk { place, bytes, writes: false } = access {
                        uses.copied_from.extend(extent(place, bytes, proc));
                    }
                    uses.whole_uses += 1;
                    just_used.push(id);
                }
            }
        });
        stmt.blocks().into_iter().for_each(|inner| take_census(inner, in_loop || is_cycle(stmt), proc, census));
    }
}

fn extent(place: &Ref, bytes: Option<i64>, proc: &Proc) -> Option<Range<i64>> {
    let start = fixed_offset(place, proc)?;
    Some(start..start.checked_add(bytes?)?)
}

struct Part {
    bytes: Range<i64>,
    stand_in: StandIn,
    /// Stores go to memory as well, so it is always up to date.
    writes_through: bool,
}

type Promoted = BTreeMap<ObjectId, Vec<Part>>;

fn holds(outer: &Range<i64>, inner: &Range<i64>) -> bool {
    outer.start <= inner.start && inner.end <= outer.end
}

/// Whether the `parts` that lie in `range` fill it, each at a multiple of its size.
fn tiles(parts: impl Iterator<Item = Range<i64>>, range: &Range<i64>) -> bool {
    let aligned = parts.filter(|part| holds(range, part) && (part.start - range.start) % (part.end - part.start) == 0);
    aligned.map(|part| part.end - part.start).sum::<i64>() == range.end - range.start
}

fn choose(id: ObjectId, uses: Uses, proc: &mut Proc) -> Vec<Part> {
    let slots = uses.slots.into_separate().into_iter();
    let mut slots = slots.map(|(offset, slot)| (offset..offset.saturating_add(slot.ty.bytes()), slot)).collect_vec();
    let mut split = Vec::new();
    if uses.whole_uses > 0 {
        if slots.len() > MOST_PARTS || slots.len() > 2 && slots.len() * uses.whole_uses > MOST_MOVES {
            return Vec::new();
        }
        slots.retain(|(bytes, _)| holds(&(0..proc.objects.readable_bytes(id) as i64), bytes));
        split = uses.copied_from;
        split.retain(|range| tiles(slots.iter().map(|(bytes, _)| bytes.clone()), range));
        slots.retain(|(bytes, slot)| slot.notes.read || split.iter().any(|range| holds(range, bytes)));
    }
    let may_write_through = uses.whole_uses > split.len();
    let parts = slots.into_iter().map(|(bytes, slot)| Part {
        bytes,
        stand_in: StandIn::new(&slot, proc),
        writes_through: may_write_through && !slot.notes.stored_in_loop,
    });
    parts.collect()
}

struct Rewriter<'a> {
    promoted: &'a Promoted,
    proc: &'a mut Proc,
    span: Span,
    out: &'a mut Block,
}

impl<'a> Rewriter<'a> {
    fn parts(&self, id: ObjectId, range: Range<i64>) -> impl Iterator<Item = &'a Part> + use<'a> {
        let all = self.promoted.get(&id).map_or(&[][..], Vec::as_slice);
        all.iter().filter(move |part| part.bytes.start < range.end && range.start < part.bytes.end)
    }

    fn part(&self, place: &Ref, ty: Scalar) -> Option<&'a Part> {
        let (parts, offset) = (self.promoted.get(&place.object)?, fixed_offset(place, self.proc)?);
        let part = &parts[parts.binary_search_by_key(&offset, |part| part.bytes.start).ok()?];
        (part.stand_in.var.ty.bytes() == ty.bytes()).then_some(part)
    }

    fn read(&self, expr: &mut Expr) {
        if let Expr::Load(ty, place) = expr
            && let Some(part) = self.part(place, *ty)
        {
            *expr = part.stand_in.read(*ty);
        }
    }

    fn flush(&mut self, parts: impl Iterator<Item = &'a Part>) {
        self.out.extend(parts.filter(|part| !part.writes_through).map(|part| part.stand_in.store(self.span)));
    }

    fn stmt(&mut self, mut stmt: Stmt) {
        stmt.exprs_mut().into_iter().for_each(|expr| expr.walk_mut(&mut |node| self.read(node)));
        let mut after = Vec::new();
        match &mut stmt.kind {
            StmtKind::Store(place, value) => {
                if let Some(part) = self.part(place, value.ty()) {
                    stmt.kind = part.stand_in.assign(value.take());
                    after.extend(part.writes_through.then(|| part.stand_in.store(self.span)));
                }
            }
            StmtKind::Reserve { object, .. } => {
                after.extend(self.parts(*object, WHOLE).map(|part| zero(part.stand_in.var, self.span)));
            }
            StmtKind::Call(call) => {
                let passed = call
                    .args
                    .iter()
                    .filter_map(|arg| Some((farro_analysis::effects::addressed(&arg.value)?, arg.writable)));
                for (id, writable) in passed.sorted().rev().dedup_by(|a, b| a.0 == b.0) {
                    self.flush(self.parts(id, WHOLE));
                    after.extend(self.parts(id, WHOLE).filter(|_| writable).map(|part| part.stand_in.load(self.span)));
                }
            }
            StmtKind::Fill { to, byte, bytes } => {
                let repeated = byte.as_const().map(|byte| u128::MAX / 255 * byte.bits());
                after = self.overwrite(to, bytes, &mut |_, _, ty| Some(Const::from_bits(ty, repeated?).into()));
            }
            StmtKind::Copy { to, from, bytes } => {
                let source = extent(from, bytes.as_int(), self.proc);
                if source.as_ref().is_some_and(|source| self.scatter(to, from.object, source)) {
                    return;
                }
                self.flush(self.parts(from.object, source.unwrap_or(WHOLE)));
                after = self.overwrite(to, bytes, &mut |this, offset, ty| {
                    let mut value = element(from, offset, ty)?.load(ty);
                    this.read(&mut value);
                    super::tree::name(&mut value, this.proc, this.span, this.out);
                    Some(value)
                });
            }
            _ => {}
        }
        self.out.push(stmt);
        self.out.extend(after);
    }

    /// Prepares for a block move into `to`, and returns what must follow it. `value` may tell what lands at an offset.
    fn overwrite(
        &mut self,
        to: &Ref,
        bytes: &Expr,
        value: &mut impl FnMut(&mut Self, i64, Scalar) -> Option<Expr>,
    ) -> Block {
        let range = extent(to, bytes.as_int(), self.proc);
        let mut after = Vec::new();
        for part in self.parts(to.object, range.clone().unwrap_or(WHOLE)) {
            let covering = range.as_ref().filter(|range| holds(range, &part.bytes));
            self.flush(covering.is_none().then_some(part).into_iter());
            let known = covering.and_then(|range| value(self, part.bytes.start - range.start, part.stand_in.var.ty));
            after
                .push(known.map_or_else(|| part.stand_in.load(self.span), |it| part.stand_in.assign(it).at(self.span)));
        }
        after
    }

    /// Replaces a copy by stores, if variables hold all of its source.
    fn scatter(&mut self, to: &Ref, from: ObjectId, source: &Range<i64>) -> bool {
        let parts = self.parts(from, source.clone()).collect_vec();
        if parts.is_empty() || to.object == from || !tiles(parts.iter().map(|part| part.bytes.clone()), source) {
            return false;
        }
        // The stores must land on whole parts of the destination, or on none.
        let lands = |part: &&Part| element(to, part.bytes.start - source.start, part.stand_in.var.ty);
        let Some(places) = parts.iter().map(lands).collect::<Option<Vec<Ref>>>() else { return false };
        let fits = |(place, part): (&Ref, &&Part)| {
            let ty = part.stand_in.var.ty;
            let mut met = self.parts(to.object, extent(place, Some(ty.bytes()), self.proc).unwrap_or(WHOLE));
            self.part(place, ty).is_some() || met.next().is_none()
        };
        let is_steady = !to.operands().any(|operand| operand.any(|node| matches!(node, Expr::Load(..))));
        if !is_steady || !places.iter().zip(&parts).all(fits) {
            return false;
        }
        for (place, part) in places.into_iter().zip(parts) {
            self.stmt(StmtKind::Store(place, part.stand_in.var.into()).at(self.span));
        }
        true
    }
}

/// The `ty` that lies `offset` bytes after `start`, which may be in a later element of an array.
fn element(start: &Ref, offset: i64, ty: Scalar) -> Option<Ref> {
    let view = Ref { origin: start.origin, ..Ref::new(start.object, start.clone().address()) };
    (offset % ty.bytes() == 0).then(|| view.at((offset / ty.bytes()).into(), ty.bytes().into()))
}
