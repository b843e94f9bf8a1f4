//! Makes the pieces of a loop reach some arrays through views, which let the runtime deal with any dependence.
//!
//! Before each access, a piece tests that it has marked those bytes, and otherwise tells the runtime. Variables that may
//! carry a value pass through memory that is watched in the same way. The code is the same whether or not the runtime
//! gives the piece copies, so no digit depends on that.

use super::slice::{Touch, for_each_place};
use crate::loops::privatize::for_each_access;
use crate::loops::{Writer, has_inner_loop, reads};
use crate::normalize::tree::{any_stmt, rewrite_upwards};
use crate::outline::{load_value, store_value};
use farro_abi::Entry;
use farro_abi::threads::{View, WIDEST_MARK, view_settle, view_touch, views_open};
use farro_analysis::effects::Effects;
use farro_analysis::parallel::LOOP;
use farro_analysis::region::{Access, Agent, Region};
use farro_ir::high::{Block, Call, Expr, Loop, Reach, Ref, Stmt, StmtKind, Var, walk_mut};
use farro_ir::{Cond, Object, ObjectId, Op, Scalar, Storage};
use farro_source::Span;
use itertools::Itertools;
use std::mem::offset_of;

/// The bytes that each variable takes in memory.
const CELL: i64 = 16;

pub struct Watch {
    pub arrays: Vec<Array>,
    pub variables: Vec<Var>,
    /// A piece reads without waiting, and may be rolled back.
    pub guesses: bool,
}

#[derive(Clone)]
pub struct Array {
    pub object: ObjectId,
    /// The references that read only what the loop never writes.
    bystanders: Vec<Span>,
    widest: i64,
}

impl Array {
    /// `region` consists of the loop.
    pub fn of(object: ObjectId, region: &Region) -> Option<Array> {
        let watched = region.watchable(object)?;
        let spans = region.accesses.iter().filter(|it| it.object == object).map(|it| it.span).unique();
        let bystanders = spans.filter(|span| !span.is_generated() && watched.iter().all(|it| it.span != *span));
        let sizes = watched.iter().filter_map(|it| it.place.as_ref()?.bytes.as_constant());
        Some(Array { object, bystanders: bystanders.collect(), widest: sizes.max().unwrap_or(1).clamp(1, CELL) })
    }

    fn watches(&self, object: ObjectId, span: Span) -> bool {
        object == self.object && !self.bystanders.contains(&span)
    }
}

/// An array, with the variables that hold the most used parts of its view.
struct Viewed {
    array: Array,
    view: Ref,
    marks: ObjectId,
    dense_start: Var,
    /// An access no wider than `Array::widest` is marked if it starts within so many bytes.
    dense_bytes: Var,
    shift: Var,
}

impl Watch {
    fn cell(&self, cells: ObjectId, var: Var) -> Option<Ref> {
        Some(Ref::start(cells).field(self.variables.iter().position(|&it| it == var)? as i64 * CELL))
    }

    /// Puts the variables in new memory, and returns that.
    pub(super) fn store_variables(&self, writer: &mut Writer) -> ObjectId {
        let cells = writer.proc.new_local(Some(self.variables.len() as u64 * CELL as u64));
        self.variables.iter().for_each(|&var| {
            self.cell(cells, var).into_iter().for_each(|cell| writer.push(store_value(cell, var.into())))
        });
        cells
    }

    pub(super) fn load_variables(&self, cells: ObjectId, writer: &mut Writer) {
        self.variables.iter().for_each(|&var| {
            self.cell(cells, var).into_iter().for_each(|cell| writer.assign(var, load_value(cell, var.ty)))
        });
    }

    /// Appends the start of a piece that runs `lp`. Returns the object that its end must release.
    pub(super) fn instrument(&self, lp: &mut Loop, cells: ObjectId, writer: &mut Writer) -> ObjectId {
        self.pass_through_memory(&mut lp.body, cells);
        // Analysis knows a reference with no origin by its statement.
        walk_mut(&mut lp.body, &mut |stmt| {
            let span = stmt.span;
            stmt.for_each_ref_mut(&mut |place| {
                if place.origin.0.is_generated() {
                    place.origin.0 = span;
                }
            });
        });
        let widest = self.variables.iter().map(|var| var.ty.bytes().max(4)).max();
        let of_variables = widest.map(|widest| Array { object: cells, bystanders: Vec::new(), widest });
        let arrays = self.arrays.iter().cloned().chain(of_variables).collect_vec();
        let (count, size) = (arrays.len() as i64, size_of::<View>() as i64);
        let views = writer.proc.new_local(Some((count * size) as u64));
        let marks = writer.proc.objects.push(Object::new("", Storage::Owned { owner: views, field: None }));
        writer.push(StmtKind::Reserve { object: views, bytes: (count * size).into() });
        super::call_runtime(writer, views_open::ENTRY, vec![Ref::start(views).address(), count.into()]);
        let view = |(at, array)| {
            let [dense_start, dense_bytes, shift] = [(); 3].map(|()| writer.proc.temp(Scalar::I64));
            let viewed =
                Viewed { array, view: Ref::start(views).field(at * size), marks, dense_start, dense_bytes, shift };
            viewed.refresh(writer);
            viewed
        };
        let all = (0i64..).zip(arrays).map(view).collect_vec();
        lp.body = writer.nested(|writer| check_block(std::mem::take(&mut lp.body), &all, writer));
        for Viewed { array, shift, .. } in &all {
            for_each_access(&mut lp.body, array.object, &mut |place, _| {
                if array.watches(place.object, place.origin.0) {
                    place.base = place.base.take() + *shift;
                }
            });
        }
        views
    }

    /// Loads each variable before it is read, and stores it once it is assigned.
    fn pass_through_memory(&self, body: &mut Block, cells: ObjectId) {
        let read_by = |stmt: &Stmt| {
            self.variables.iter().copied().filter(|&var| stmt.exprs().iter().any(|it| reads(it, var))).collect_vec()
        };
        let uses = |it: &Stmt| !read_by(it).is_empty() || it.assigned().iter().any(|var| self.variables.contains(var));
        walk_mut(body, &mut |stmt| match &mut stmt.kind {
            StmtKind::Loop(inner) if any_stmt(&inner.body, &uses) => inner.lanes = None,
            _ => {}
        });
        rewrite_upwards(body, &mut |stmt, out| {
            let load = |var: Var| Some(StmtKind::Assign(var, load_value(self.cell(cells, var)?, var.ty)).at(stmt.span));
            let store = |&var: &Var| Some(store_value(self.cell(cells, var)?, var.into()).at(stmt.span));
            out.extend(read_by(&stmt).into_iter().filter_map(load));
            let stores = stmt.assigned().iter().filter_map(store).collect_vec();
            out.extend(std::iter::once(stmt).chain(stores));
        });
    }
}

/// Appends `block` with a test before each access.
fn check_block(block: Block, all: &[Viewed], writer: &mut Writer) {
    for mut stmt in block {
        let mut touches = Vec::new();
        for_each_place(&stmt, &mut |place, bytes, writes| {
            let slot = all.iter().position(|it| it.array.watches(place.object, place.origin.0));
            touches.extend(slot.map(|slot| super::slice::touch(slot, place, bytes, writes)));
        });
        // A mark for a write must not hide a read of the same statement.
        touches.sort_by_key(|touch| touch.writes);
        let is_known = |at: usize, it: &Touch| {
            touches[..at].iter().any(|old| (&old.address, &old.bytes) == (&it.address, &it.bytes))
        };
        for (_, touch) in touches.iter().enumerate().filter(|(at, it)| !is_known(*at, it)) {
            all[touch.slot].check(touch.clone(), writer);
        }
        if let StmtKind::Call(call) = &stmt.kind {
            let effects = Effects::of_call(call, &writer.proc.objects);
            for viewed in all {
                if effects.may_touch(viewed.array.object, &writer.proc.objects) {
                    viewed.call(view_settle::ENTRY, Vec::new(), writer);
                }
            }
        }
        match runs_on_lanes(&stmt, all, writer) {
            Some(runs) => runs.into_iter().for_each(|run| all[run.slot].check(run, writer)),
            None => {
                if let StmtKind::Loop(inner) = &mut stmt.kind {
                    inner.lanes = None;
                }
                for inner in stmt.blocks_mut() {
                    *inner = writer.nested(|writer| check_block(std::mem::take(inner), all, writer));
                }
            }
        }
        writer.block.push(stmt);
    }
}

/// All that `stmt` touches of the arrays, reads first, if it is a loop on lanes and that can be told beforehand.
fn runs_on_lanes(stmt: &Stmt, all: &[Viewed], writer: &Writer) -> Option<Vec<Touch>> {
    let lp = crate::loops::as_loop(stmt).filter(|lp| lp.lanes.is_some())?;
    let region = Region::of(std::slice::from_ref(stmt), &writer.proc.objects);
    let slot_of = |it: &Access| all.iter().position(|own| own.array.watches(it.object, it.span));
    let mut runs: Vec<Touch> = Vec::new();
    for (slot, access) in region.accesses.iter().filter_map(|access| Some((slot_of(access)?, access))) {
        let is_sure = access.scope == LOOP && access.agent == Agent::Statement && !has_inner_loop(lp);
        let place = access.place.as_ref().filter(|_| is_sure && region.ordered.is_none())?;
        let (step, start) = place.address.linear_in(lp.index)?;
        let parts = [&start, &place.bytes, &step];
        let loads = |node: &Expr| matches!(node, Expr::Load(..));
        parts.iter().all(|it| region.is_known_at_entry(it) && !it.to_expr().any(loads)).then_some(())?;
        let [address, bytes, stride] = parts.map(|it| it.to_expr());
        let run = Touch { slot, writes: access.writes, address, bytes, count: lp.count.clone(), stride };
        if !runs.iter().any(|old| *old == Touch { writes: old.writes, ..run.clone() }) {
            runs.push(run);
        }
    }
    runs.sort_by_key(|run| run.writes);
    Some(runs)
}

impl Viewed {
    fn field(&self, offset: usize) -> Expr {
        self.view.clone().field(offset as i64).load(Scalar::I64)
    }

    fn refresh(&self, writer: &mut Writer) {
        let starts = self.field(offset_of!(View, dense_bytes)) - (self.array.widest - 1);
        writer.assign(self.dense_start, self.field(offset_of!(View, dense_start)));
        writer.assign(self.dense_bytes, starts.binary(Op::Max, 0));
        writer.assign(self.shift, self.field(offset_of!(View, shift)));
    }

    fn call(&self, entry: &Entry, args: Vec<Expr>, writer: &mut Writer) {
        let call = Call::runtime(entry, [vec![self.view.clone().address()], args].concat(), None);
        let reaches = vec![Reach { object: self.array.object, writable: true, deep: false }];
        writer.push(StmtKind::Call(Call { reaches, ..call }));
        self.refresh(writer);
    }

    fn check(&self, touch: Touch, writer: &mut Writer) {
        let Touch { writes, address, bytes, count, stride, .. } = touch;
        let is_loose = |at: Expr| (at - self.dense_start).compare(Cond::Uge, self.dense_bytes);
        let (address, size) = (writer.fix(address), bytes.as_int().filter(|&size| size <= self.array.widest));
        let mut may_miss = is_loose(address.clone());
        if count != 1.into() {
            may_miss = may_miss | is_loose(address.clone() + (count.clone() - 1) * stride.clone());
        }
        if size.is_none() {
            may_miss =
                if count == 1.into() { may_miss | is_loose(address.clone() + bytes.clone() - 1) } else { true.into() };
        }
        let marks = size.filter(|&size| size <= WIDEST_MARK && count == 1.into()).and_then(Scalar::int_of_bytes);
        writer.when(may_miss, |writer| {
            let misses = writer.variable(true.into());
            if let Some(ty) = marks {
                let offset = address.clone() - self.field(offset_of!(View, start));
                writer.when(offset.compare(Cond::Ult, self.field(offset_of!(View, bytes))), |writer| {
                    let mark = Ref::new(self.marks, address.clone() + self.field(offset_of!(View, mark_shift)));
                    writer.assign(misses, mark.load(ty).compare(Cond::Ne, Expr::int(ty, -1)));
                });
            }
            let args = vec![Expr::int(Scalar::I32, writes.into()), address, bytes, count, stride];
            writer.when(misses.into(), |writer| self.call(view_touch::ENTRY, args, writer));
        });
    }
}
