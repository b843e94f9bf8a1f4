//! The memory that statements may read and write, and whether they must keep their order.

use farro_ir::high::{Call, Expr, Reach, Stmt, StmtKind, walk};
use farro_ir::{Effect, ObjectId, Objects, Scalar, Storage};
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

pub type ObjectSet = IndexSet<ObjectId, FxBuildHasher>;

#[derive(Clone, Debug, Default)]
pub struct Effects {
    pub reads: ObjectSet,
    /// `Reserve` and `Release` count as writes.
    pub writes: ObjectSet,
    /// May also write objects that are not listed. `may_write` says which; `may_read` allows for unlisted reads too.
    pub unknown: bool,
    /// Does I/O, may stop the program, or touches volatile memory or hidden state.
    pub ordered: bool,
    unlisted_reads: Unlisted,
    unlisted_writes: Unlisted,
    /// Objects whose possessions are touched too, each with whether they are written. Empty once finished.
    owners: Vec<(ObjectId, bool)>,
}

/// What may be touched without being named, from least to most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unlisted {
    #[default]
    Nothing,
    Targets,
    /// Targets, static storage, and all that it owns.
    Globals,
}

impl Unlisted {
    pub fn covers(self, id: ObjectId, objects: &Objects) -> bool {
        match self {
            Unlisted::Nothing => false,
            Unlisted::Targets => objects.is_target(id),
            Unlisted::Globals => {
                objects.is_target(id) || matches!(objects[objects.root(id)].storage, Storage::Static { .. })
            }
        }
    }
}

impl Effects {
    pub fn of_block(block: &[Stmt], objects: &Objects) -> Effects {
        let mut effects = Effects::default();
        walk(block, &mut |stmt| effects.add_stmt(stmt, objects));
        effects.finish(objects)
    }

    /// What the callee does. The loads that compute the arguments are not included.
    pub fn of_call(call: &Call, objects: &Objects) -> Effects {
        let mut effects = Effects::default();
        effects.add_call(call, objects);
        effects.finish(objects)
    }

    pub fn may_read(&self, id: ObjectId, objects: &Objects) -> bool {
        self.unlisted_reads.covers(id, objects) || overlaps(&self.reads, id, objects)
    }

    pub fn may_write(&self, id: ObjectId, objects: &Objects) -> bool {
        !objects[id].read_only && (self.unlisted_writes.covers(id, objects) || overlaps(&self.writes, id, objects))
    }

    pub fn may_touch(&self, id: ObjectId, objects: &Objects) -> bool {
        self.may_read(id, objects) || self.may_write(id, objects)
    }

    pub fn unlisted_reads(&self) -> Unlisted {
        self.unlisted_reads
    }

    pub fn unlisted_writes(&self) -> Unlisted {
        self.unlisted_writes
    }

    fn add_stmt(&mut self, stmt: &Stmt, objects: &Objects) {
        for expr in stmt.exprs() {
            expr.walk(&mut |expr| {
                if let Expr::Load(_, place) = expr {
                    self.reads.insert(place.object);
                }
            });
        }
        match &stmt.kind {
            StmtKind::Store(to, _) | StmtKind::Fill { to, .. } => _ = self.writes.insert(to.object),
            StmtKind::Copy { to, from, .. } => {
                self.writes.insert(to.object);
                self.reads.insert(from.object);
            }
            StmtKind::Reserve { object, .. } | StmtKind::Release(object) => _ = self.writes.insert(*object),
            StmtKind::Call(call) => self.add_call(call, objects),
            _ => {}
        }
    }

    fn add_call(&mut self, call: &Call, objects: &Objects) {
        let (reads, writes) = visit_call(call, objects, &mut |reach| {
            self.touch(reach.object, reach.writable);
            self.owners.extend(reach.deep.then_some((reach.object, reach.writable)));
        });
        self.unlisted_reads = self.unlisted_reads.max(reads);
        self.unlisted_writes = self.unlisted_writes.max(writes);
        self.unknown |= writes != Unlisted::Nothing;
        self.ordered |= call.effect >= Effect::Ordered;
    }

    fn touch(&mut self, object: ObjectId, writable: bool) {
        self.reads.insert(object);
        if writable {
            self.writes.insert(object);
        }
    }

    fn finish(mut self, objects: &Objects) -> Effects {
        let mut owners = std::mem::take(&mut self.owners);
        owners.sort_unstable();
        owners.dedup();
        for &id in if owners.is_empty() { &[] } else { objects.owned() } {
            for above in objects.chain(id).skip(1) {
                let reached = owners.iter().filter(|&&(owner, _)| objects.may_overlap(owner, above));
                if let Some(writable) = reached.map(|&(_, writable)| writable).max() {
                    self.touch(id, writable);
                }
            }
        }
        self.ordered |= self.reads.iter().chain(&self.writes).any(|&id| objects[id].volatile);
        self
    }
}

/// The object that an argument points into, where the argument says.
pub fn addressed(argument: &Expr) -> Option<ObjectId> {
    match argument {
        Expr::Address(place) => Some(place.object),
        Expr::Base(object) => Some(*object),
        _ => None,
    }
}

/// Visits the objects that `call` is known to touch, and returns what else it may read and what else it may write.
pub fn visit_call(call: &Call, objects: &Objects, visit: &mut impl FnMut(Reach)) -> (Unlisted, Unlisted) {
    call.reaches.iter().copied().for_each(&mut *visit);
    let mut writes = match call.effect {
        Effect::None => return Default::default(),
        Effect::ReadsArguments | Effect::WritesArguments | Effect::Exits => Unlisted::Nothing,
        Effect::Ordered => Unlisted::Targets,
        Effect::Anything => Unlisted::Globals,
    };
    let mut reads = writes;
    for arg in &call.args {
        let writable = arg.writable && call.effect > Effect::ReadsArguments;
        // Such an argument may be a size or a pointer.
        if matches!(arg.value, Expr::Var(_) | Expr::Load(..) | Expr::Op(..)) && arg.value.ty() == Scalar::PTR {
            reads = reads.max(Unlisted::Targets);
            writes = writes.max(if writable { Unlisted::Targets } else { Unlisted::Nothing });
        }
        let passed = std::iter::successors(addressed(&arg.value), |&id| Some(objects[id].lends?.0));
        passed.take(objects.len()).for_each(|object| visit(Reach { object, writable, deep: true }));
    }
    (reads, writes)
}

fn overlaps(set: &ObjectSet, id: ObjectId, objects: &Objects) -> bool {
    let alone = matches!(objects[id].storage, Storage::Local { .. }) && !objects[id].target;
    set.contains(&id) || !alone && set.iter().any(|&other| objects.may_overlap(id, other))
}
