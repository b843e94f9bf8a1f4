//! Keeps memory that a loop writes at a fixed place in a variable while the loop runs.
//!
//! The loop must touch the object in no other way. An argument may be a constant, or belong to another thread, so it is
//! written back only if the loop surely stored it or changed its bits.

use super::jumps::as_goto;
use super::places::{Access, for_each_access, is_readable};
use super::slots::{Slot, Slots, StandIn};
use super::tree::{always_completes, cycle_body, defined_labels, edit_body, is_leaf, name, rewrite_upwards, when};
use super::writes::WriteLog;
use farro_analysis::effects::Effects;
use farro_analysis::jumps::IrregularLabels;
use farro_ir::high::{Block, Expr, Label, Proc, Ref, Stmt, StmtKind, walk};
use farro_ir::{Cond, Object, ObjectId, Scalar, Storage};
use farro_source::Span;
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;

/// Scalar globals and arguments, over the outermost loop possible.
pub const PROMOTE_SCALARS: crate::Pass<Proc> = super::pass("promote_scalars", |proc, _, _| run(proc, Scope::Scalars));
/// Array elements too, as in `c(i,j) = c(i,j) + ...`. This makes nests imperfect, so it belongs after restructuring.
pub const PROMOTE_ELEMENTS: crate::Pass<Proc> =
    super::pass("promote_elements", |proc, _, _| run(proc, Scope::Elements));

const MOST_PARTS: usize = 32;

#[derive(Clone, Copy, PartialEq)]
enum Scope {
    Scalars,
    Elements,
}

fn run(proc: &mut Proc, scope: Scope) -> bool {
    edit_body(proc, |proc, body| {
        let (log, irregular) = (WriteLog::new(&proc.objects), IrregularLabels::of(body));
        let mut promoter = Promoter { proc, scope, log, irregular, changed: false };
        promoter.block(body);
        promoter.changed
    })
}

/// What each pass through the body does before it can leave.
#[derive(Default)]
struct Notes {
    stored: bool,
    surely_accessed: bool,
    surely_stored: bool,
    /// Whether some access lies outside the branches that leave the loop.
    recurs: bool,
}

/// Whether `stmt` leaves a loop that has the labels `inside`.
fn leaves(stmt: &Stmt, inside: &FxHashSet<Label>) -> bool {
    matches!(stmt.kind, StmtKind::Return(_)) || as_goto(stmt).is_some_and(|label| !inside.contains(&label))
}

/// The statements in the branches of `body` that end by leaving it. An earlier round's write-backs are among them.
fn on_the_way_out(body: &Block) -> FxHashSet<*const Stmt> {
    let (inside, mut found) = (defined_labels(body), FxHashSet::default());
    walk(body, &mut |stmt| {
        let arms = stmt
            .blocks()
            .into_iter()
            .filter(|arm| cycle_body(stmt).is_none() && arm.last().is_some_and(|last| leaves(last, &inside)));
        arms.for_each(|arm| walk(arm, &mut |inner| _ = found.insert(std::ptr::from_ref(inner))));
    });
    found
}

/// The accesses to one object, while they all lie at constant distances from one `anchor`.
struct Uses {
    anchor: Ref,
    slots: Slots<Notes>,
}

/// Splits a reference into the part that is not constant and a distance in bytes.
fn anchored(place: &Ref) -> (Ref, i64) {
    let (mut anchor, mut distance) = (Ref::new(place.object, place.base.clone()), place.offset);
    for dim in &place.dims {
        match dim.index.as_int().zip(dim.stride.as_int()) {
            Some((index, stride)) => distance = distance.wrapping_add(index.wrapping_mul(stride)),
            None => anchor.dims.push(dim.clone()),
        }
    }
    (anchor, distance)
}

struct Promoter<'a> {
    proc: &'a mut Proc,
    scope: Scope,
    log: WriteLog,
    irregular: IrregularLabels,
    changed: bool,
}

impl Promoter<'_> {
    fn block(&mut self, block: &mut Block) {
        for mut stmt in std::mem::replace(block, Vec::with_capacity(block.len())) {
            let chosen = self.choose(&stmt);
            let (before, after) = self.substitute(&mut stmt, &chosen);
            stmt.blocks_mut().into_iter().for_each(|inner| self.block(inner));
            let (span, mut test) = (stmt.span, None);
            if let StmtKind::Loop(inner) = &mut stmt.kind
                && chosen.iter().any(|(_, slot)| !is_readable(&slot.place, slot.ty, self.proc))
                && inner.count.as_int().is_none_or(|count| count <= 0)
            {
                // A count that comes from an array must go on showing that, since such loops are taken to be short.
                let is_listed = |count: &Expr| count.any(|node| matches!(node, Expr::Load(..)));
                if let Some(StmtKind::Assign(var, count)) = block.last().map(|last| &last.kind)
                    && inner.count == (*var).into()
                    && is_listed(count)
                    && !crate::loops::reads(count, *var)
                {
                    inner.count = count.clone();
                } else if !is_leaf(&inner.count) && !is_listed(&inner.count) {
                    name(&mut inner.count, self.proc, span, block);
                }
                test = Some(inner.count.clone().compare(Cond::Gt, 0));
            }
            let whole = before.into_iter().chain([stmt]).chain(after);
            match test {
                Some(test) => block.push(when(test, whole.collect(), span)),
                None => block.extend(whole),
            }
        }
    }

    fn census(&self, body: &Block) -> BTreeMap<ObjectId, Option<Uses>> {
        let mut census: BTreeMap<ObjectId, Option<Uses>> = BTreeMap::new();
        let (mut reached, way_out) = (true, on_the_way_out(body));
        for top in body {
            walk(std::slice::from_ref(top), &mut |stmt| {
                let sure = reached && std::ptr::eq(stmt, top);
                for_each_access(stmt, &mut |access| match access {
                    Access::Load(place, ty) | Access::Store(place, ty) => {
                        let is_store = matches!(access, Access::Store(..));
                        let wanted = self.scope == Scope::Elements || is_readable(place, ty, self.proc);
                        let first = || wanted.then(|| Uses { anchor: anchored(place).0, slots: Slots::default() });
                        let entry = census.entry(place.object).or_insert_with(first);
                        match entry.as_mut().map(|uses| (uses, anchored(place))) {
                            Some((uses, (anchor, distance))) if uses.anchor == anchor => {
                                let notes = uses.slots.note(distance, place, ty);
                                notes.stored |= is_store;
                                notes.recurs |= !way_out.contains(&std::ptr::from_ref(stmt));
                                notes.surely_accessed |= sure;
                                notes.surely_stored |= sure && is_store;
                            }
                            _ => *entry = None,
                        }
                    }
                    Access::Bulk { place: &Ref { object, .. }, .. }
                    | Access::Passed(object)
                    | Access::Escapes(object) => {
                        census.insert(object, None);
                    }
                });
            });
            reached = reached && always_completes(top);
        }
        census
    }

    /// The slots to promote over `cycle`, with their distances from their anchors.
    fn choose(&mut self, cycle: &Stmt) -> Vec<(i64, Slot<Notes>)> {
        let is_vector = matches!(&cycle.kind, StmtKind::Loop(inner) if inner.lanes.is_some());
        let Some(body) = cycle_body(cycle).filter(|body| !is_vector && !self.irregular.any_in(body)) else {
            return Vec::new();
        };
        let census = self.census(body);
        let touched: Vec<ObjectId> = census.keys().copied().collect();
        let (proc, objects) = (&*self.proc, &self.proc.objects);
        let mut chosen = Vec::new();
        for (id, uses) in census.into_iter().filter_map(|(id, uses)| Some((id, uses?))) {
            let mut slots = uses.slots.into_separate();
            let is_safe = |slot: &Slot<Notes>| {
                is_readable(&slot.place, slot.ty, proc) || self.scope == Scope::Elements && slot.notes.surely_accessed
            };
            slots.retain(|(_, slot)| slot.notes.stored && slot.notes.recurs && is_safe(slot));
            let is_alone = || !touched.iter().any(|&other| other != id && objects.may_overlap(id, other));
            if (1..=MOST_PARTS).contains(&slots.len()) && !objects[id].volatile && !objects[id].read_only && is_alone()
            {
                chosen.extend(slots);
            }
        }
        if !chosen.is_empty() {
            let time = self.log.record_all(std::slice::from_ref(cycle), proc);
            chosen
                .retain(|(_, slot)| !slot.place.operands().any(|operand| self.log.changed_since(operand, time, proc)));
            walk(body, &mut |stmt| {
                if let (StmtKind::Call(call), false) = (&stmt.kind, chosen.is_empty()) {
                    let effects = Effects::of_call(call, objects);
                    chosen.retain(|(_, slot)| !effects.may_touch(slot.place.object, objects));
                }
            });
        }
        chosen
    }

    /// Rewrites the body of `cycle`, and returns the loads that go before it and the stores that go after.
    fn substitute(&mut self, cycle: &mut Stmt, chosen: &[(i64, Slot<Notes>)]) -> (Block, Block) {
        if chosen.is_empty() {
            return Default::default();
        }
        self.changed = true;
        let span = cycle.span;
        let runs = match &cycle.kind {
            StmtKind::Loop(inner) => inner.count.as_int().is_some_and(|count| count > 0),
            _ => true,
        };
        let (mut stand_ins, mut before, mut after) = (BTreeMap::new(), Vec::new(), Vec::new());
        for (distance, slot) in chosen {
            let stand_in = StandIn::new(slot, self.proc);
            let Object { storage, raced, .. } = &self.proc.objects[slot.place.object];
            let readable = is_readable(&slot.place, slot.ty, self.proc);
            let is_writable = readable && !raced && matches!(storage, Storage::Static { .. } | Storage::Local { .. });
            let stores = is_writable || slot.notes.surely_stored && (runs || !readable);
            before.push(stand_in.load(span));
            after.push(if stores {
                stand_in.store(span)
            } else {
                store_if_changed(&stand_in, &mut before, self.proc, span)
            });
            stand_ins.insert((slot.place.object, *distance), stand_in);
        }
        let find = |place: &Ref| {
            let is_promoted = chosen.iter().any(|(_, slot)| slot.place.object == place.object);
            is_promoted.then(|| stand_ins.get(&(place.object, anchored(place).1)))?
        };
        let body = cycle.blocks_mut().remove(0);
        let inside = defined_labels(body);
        rewrite_upwards(body, &mut |mut stmt, out| {
            for expr in stmt.exprs_mut() {
                expr.walk_mut(&mut |node| {
                    if let Expr::Load(ty, place) = node
                        && let Some(stand_in) = find(place)
                    {
                        *node = stand_in.read(*ty);
                    }
                });
            }
            if let StmtKind::Store(place, value) = &mut stmt.kind
                && let Some(stand_in) = find(place)
            {
                stmt.kind = stand_in.assign(value.take());
            }
            if leaves(&stmt, &inside) {
                out.extend(after.iter().cloned());
            }
            out.push(stmt);
        });
        (before, after)
    }
}

/// Compares with the value that the loop began with. Memory may by now hold another thread's.
fn store_if_changed(stand_in: &StandIn, before: &mut Block, proc: &mut Proc, span: Span) -> Stmt {
    let ty = stand_in.var.ty;
    let bits = Scalar::int_of_bytes(ty.bytes()).unwrap_or(ty);
    let first = proc.temp(bits);
    before.push(StmtKind::Assign(first, stand_in.read(bits)).at(span));
    when(stand_in.read(bits).compare(Cond::Ne, first), vec![stand_in.store(span)], span)
}
