//! Removes what has no effect: unread assignments, writes to unread local objects, and empty branches and loops.

use super::places::{Access, for_each_access};
use crate::{HighAnalysis, HighFacts, Pass};
use cranelift_entity::SecondaryMap;
use farro_ir::high::{Block, Proc, Ref, Stmt, StmtKind, walk};
use farro_ir::{ObjectId, Storage};

pub const DEAD: Pass<Proc> =
    Pass { needs: &[HighAnalysis::Liveness], ..super::pass("dead", |proc, facts, _| run(proc, facts)) };

fn run(proc: &mut Proc, facts: &HighFacts) -> bool {
    let unread = unread_locals(proc);
    let mut sweeper =
        Sweeper { dead: facts.liveness().dead_assignments().iter(), unread, owners: owners(proc), changed: false };
    let objects = &proc.objects;
    let any_volatile = objects.values().any(|object| object.volatile);
    let is_volatile = |stmt: &Stmt| {
        let mut found = false;
        if any_volatile {
            for_each_access(stmt, &mut |access| {
                found |= matches!(access, Access::Load(place, _) if objects[place.object].volatile)
            });
        }
        found
    };
    sweeper.block(&mut proc.body, &is_volatile);
    sweeper.changed
}

fn unread_locals(proc: &Proc) -> SecondaryMap<ObjectId, bool> {
    let mut unread = SecondaryMap::new();
    for (id, object) in proc.objects.iter() {
        // A target that nothing takes the address of is out of every pointer's reach.
        unread[id] = matches!(object.storage, Storage::Local { .. }) && !object.volatile;
    }
    walk(&proc.body, &mut |stmt| {
        for_each_access(stmt, &mut |access| match access {
            Access::Load(place, _) | Access::Bulk { place, writes: false, .. } => unread[place.object] = false,
            Access::Passed(object) | Access::Escapes(object) => unread[object] = false,
            Access::Store(..) | Access::Bulk { .. } => {}
        });
    });
    unread
}

/// The objects that own memory in use. Their lives show how long that memory is theirs.
fn owners(proc: &Proc) -> SecondaryMap<ObjectId, bool> {
    let mut owners = SecondaryMap::new();
    walk(&proc.body, &mut |stmt| {
        for_each_access(stmt, &mut |access| {
            if let Access::Store(&Ref { object, .. }, _)
            | Access::Bulk { place: &Ref { object, .. }, .. }
            | Access::Passed(object) = access
            {
                proc.objects.chain(object).skip(1).for_each(|owner| owners[owner] = true);
            }
        });
    });
    owners
}

struct Sweeper<'a> {
    dead: std::slice::Iter<'a, bool>,
    unread: SecondaryMap<ObjectId, bool>,
    owners: SecondaryMap<ObjectId, bool>,
    changed: bool,
}

impl Sweeper<'_> {
    fn block(&mut self, block: &mut Block, is_volatile: &impl Fn(&Stmt) -> bool) {
        block.retain_mut(|stmt| {
            let is_unread = self.dead.next() == Some(&true);
            stmt.blocks_mut().into_iter().for_each(|inner| self.block(inner, is_volatile));
            let is_dead = match &stmt.kind {
                StmtKind::Store(to, _) | StmtKind::Copy { to, .. } | StmtKind::Fill { to, .. } => {
                    self.unread[to.object]
                }
                StmtKind::Reserve { object, .. } | StmtKind::Release(object) => {
                    self.unread[*object] && !self.owners[*object]
                }
                StmtKind::If { .. } | StmtKind::Switch { .. } | StmtKind::Loop(_) => {
                    stmt.blocks().iter().all(|inner| inner.is_empty())
                }
                _ => is_unread,
            };
            let remove = is_dead && !is_volatile(stmt);
            self.changed |= remove;
            !remove
        });
    }
}
