//! A log of when each variable and each part of memory was last changed, for passes that walk forwards.

use super::places::fixed_offset;
use cranelift_entity::SecondaryMap;
use farro_analysis::effects::{Unlisted, visit_call};
use farro_ir::high::{Expr, Proc, Ref, Stmt, StmtKind, Var, walk};
use farro_ir::{ObjectId, Objects, Scalar, Storage};
use rustc_hash::FxHashMap;

/// Counts from one; zero is "never".
pub type Time = u32;

/// Writes to fixed places are tracked in words of this many bytes.
const WORD: i64 = 4;
/// A longer write counts as one to the whole object.
const LONGEST_TRACKED: i64 = 256;

#[derive(Clone, Copy, Default)]
struct History {
    /// The last write to an unknown part.
    anywhere: Time,
    /// The last write of any kind.
    somewhere: Time,
    reserved: Time,
}

#[derive(Default)]
pub struct WriteLog {
    now: Time,
    variables: Vec<Time>,
    objects: SecondaryMap<ObjectId, History>,
    words: FxHashMap<(ObjectId, i64), Time>,
    targets: Time,
    globals: Time,
    /// The objects that are not plain locals, and so may overlap or belong to others.
    shared: Vec<ObjectId>,
    /// What else a write changes, by the object and whether its possessions are written too.
    affected: FxHashMap<(ObjectId, bool), Vec<ObjectId>>,
}

impl WriteLog {
    pub fn new(objects: &Objects) -> WriteLog {
        let plain = |id: &ObjectId| matches!(objects[*id].storage, Storage::Local { .. }) && !objects[*id].target;
        WriteLog {
            shared: objects.keys().filter(|id| !plain(id) && !objects[*id].read_only).collect(),
            ..Self::default()
        }
    }

    pub fn now(&self) -> Time {
        self.now
    }

    /// Logs all that `block` may change, at one new time, which it returns.
    pub fn record_all(&mut self, block: &[Stmt], proc: &Proc) -> Time {
        self.now += 1;
        walk(block, &mut |stmt| self.log(stmt, proc));
        self.now
    }

    /// Logs what `stmt` itself changes, at a new time, which it returns.
    pub fn record(&mut self, stmt: &Stmt, proc: &Proc) -> Time {
        self.now += 1;
        self.log(stmt, proc);
        self.now
    }

    fn log(&mut self, stmt: &Stmt, proc: &Proc) {
        self.variables.resize(proc.var_names.len(), 0);
        stmt.assigned().iter().for_each(|var| self.variables[var.index as usize] = self.now);
        match &stmt.kind {
            StmtKind::Store(to, value) => self.write_part(to, Some(value.ty().bytes()), proc),
            StmtKind::Copy { to, bytes, .. } | StmtKind::Fill { to, bytes, .. } => {
                self.write_part(to, bytes.as_int(), proc);
            }
            StmtKind::Reserve { object, .. } | StmtKind::Release(object) => {
                self.objects[*object] = History { anywhere: self.now, somewhere: self.now, reserved: self.now };
            }
            StmtKind::Call(call) => {
                let (_, unlisted) = visit_call(call, &proc.objects, &mut |reach| {
                    if reach.writable {
                        self.write_whole(reach.object);
                        self.write_others(reach.object, reach.deep, &proc.objects);
                    }
                });
                match unlisted {
                    Unlisted::Nothing => {}
                    Unlisted::Targets => self.targets = self.now,
                    Unlisted::Globals => self.globals = self.now,
                }
            }
            _ => {}
        }
    }

    fn write_part(&mut self, place: &Ref, bytes: Option<i64>, proc: &Proc) {
        match fixed_offset(place, proc).zip(bytes.filter(|&bytes| bytes <= LONGEST_TRACKED)) {
            Some((offset, bytes)) => {
                self.objects[place.object].somewhere = self.now;
                self.words.extend(words(offset, bytes).map(|word| ((place.object, word), self.now)));
            }
            None => self.write_whole(place.object),
        }
        self.write_others(place.object, false, &proc.objects);
    }

    fn write_whole(&mut self, object: ObjectId) {
        let history = &mut self.objects[object];
        (history.anywhere, history.somewhere) = (self.now, self.now);
    }

    fn write_others(&mut self, object: ObjectId, deep: bool, objects: &Objects) {
        if !deep && self.shared.binary_search(&object).is_err() {
            return;
        }
        let affected = self.affected.entry((object, deep)).or_insert_with(|| {
            let owned =
                |id: &ObjectId| deep && objects.chain(*id).skip(1).any(|above| objects.may_overlap(object, above));
            let written: Vec<ObjectId> = self.shared.iter().copied().filter(owned).chain([object]).collect();
            let overlaps = |id: &ObjectId| *id != object && written.iter().any(|&it| objects.may_overlap(*id, it));
            self.shared.iter().copied().filter(overlaps).collect()
        });
        for &id in affected.iter() {
            let history = &mut self.objects[id];
            (history.anywhere, history.somewhere) = (self.now, self.now);
        }
    }

    pub fn assigned_since(&self, var: Var, time: Time) -> bool {
        self.variables.get(var.index as usize).is_some_and(|&assigned| assigned >= time)
    }

    /// Whether the bytes at `place` may have changed at or after `time`.
    pub fn written_since(&self, place: &Ref, ty: Scalar, time: Time, proc: &Proc) -> bool {
        let (id, objects) = (place.object, &proc.objects);
        let history = self.objects[id];
        let in_words = |offset| words(offset, ty.bytes()).any(|word| self.words.get(&(id, word)) >= Some(&time));
        objects[id].volatile
            || !objects[id].read_only
                && (history.anywhere >= time
                    || self.globals >= time && Unlisted::Globals.covers(id, objects)
                    || self.targets >= time && Unlisted::Targets.covers(id, objects)
                    || history.somewhere >= time && fixed_offset(place, proc).is_none_or(in_words))
    }

    /// Whether `expr` may have a different value now than just before `time`.
    pub fn changed_since(&self, expr: &Expr, time: Time, proc: &Proc) -> bool {
        expr.any(|node| match node {
            Expr::Var(var) => self.assigned_since(*var, time),
            Expr::Base(object) => self.objects[*object].reserved >= time,
            Expr::Load(ty, place) => self.written_since(place, *ty, time, proc),
            _ => false,
        })
    }
}

fn words(offset: i64, bytes: i64) -> std::ops::RangeInclusive<i64> {
    offset.div_euclid(WORD)..=offset.saturating_add(bytes - 1).div_euclid(WORD)
}
