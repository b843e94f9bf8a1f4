//! What a procedure may read and write, in terms that its callers can use.

use crate::effects::{Unlisted, visit_call};
use farro_ir::high::{Call, Callee, Expr, Proc, Reach, StmtKind, walk};
use farro_ir::{Effect, Object, ObjectId, Objects, Storage};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// A procedure that names more globals is taken to touch them all.
const MOST_REACHES: usize = 400;

pub struct Summary {
    effect: Effect,
    /// By position.
    written_params: Vec<bool>,
    /// Its objects are the summarized procedure's.
    reaches: Vec<Reach>,
}

impl Summary {
    pub fn of(proc: &Proc) -> Summary {
        let objects = &proc.objects;
        let mut touched: BTreeMap<(ObjectId, bool), bool> = BTreeMap::new();
        let mut touch = |object, writable, deep| *touched.entry((object, deep)).or_default() |= writable;
        // Never `None`, which would let callers move a call that may trap.
        let (mut effect, mut writes) = (Effect::ReadsArguments, Unlisted::Nothing);
        walk(&proc.body, &mut |stmt| {
            for expr in stmt.exprs() {
                expr.walk(&mut |node| {
                    if let Expr::Load(_, place) = node {
                        touch(place.object, false, false);
                    }
                });
            }
            match &stmt.kind {
                StmtKind::Store(to, _) | StmtKind::Fill { to, .. } => touch(to.object, true, false),
                StmtKind::Copy { to, from, .. } => {
                    touch(to.object, true, false);
                    touch(from.object, false, false);
                }
                StmtKind::Call(call) => {
                    // Beyond its arguments, a recursive call does what the rest of the body does.
                    let own = (call.callee == Callee::Direct(proc.name.clone()))
                        .then(|| Call { effect: call.effect.min(Effect::WritesArguments), ..call.clone() });
                    let call = own.as_ref().unwrap_or(call);
                    let (_, unlisted) = visit_call(call, objects, &mut |it| touch(it.object, it.writable, it.deep));
                    writes = writes.max(unlisted);
                    effect = effect.max(if call.effect == Effect::Exits { Effect::Ordered } else { call.effect });
                }
                _ => {}
            }
        });

        let mut summary = Summary { effect, written_params: vec![false; proc.params.len()], reaches: Vec::new() };
        let mut writes_targets = writes != Unlisted::Nothing;
        for ((object, deep), writable) in touched {
            if objects[object].volatile {
                summary.effect = summary.effect.max(Effect::Ordered);
            }
            match objects[objects.root(object)].storage {
                Storage::Param(position) => summary.written_params[position as usize] |= writable,
                Storage::Static { .. } if objects[object].read_only => {}
                Storage::Static { .. } | Storage::Pointee => summary.reaches.push(Reach { object, writable, deep }),
                Storage::Local { .. } | Storage::Owned { .. } => {}
            }
            writes_targets |= writable && objects[objects.root(object)].storage == Storage::Pointee;
        }
        for (id, _) in objects.iter().filter(|&(id, _)| writes_targets && objects.is_target(id)) {
            if let Storage::Param(position) = objects[objects.root(id)].storage {
                summary.written_params[position as usize] = true;
            }
        }
        summary.finish(writes != Unlisted::Nothing, proc)
    }

    fn finish(mut self, writes_unlisted: bool, proc: &Proc) -> Summary {
        // A parameter with no object is a pointer of unknown identity, which may be passed on.
        let mut has_object = vec![false; proc.params.len()];
        for object in proc.objects.values() {
            if let Storage::Param(position) = object.storage {
                has_object[position as usize] = true;
            }
        }
        for (written, has_object) in self.written_params.iter_mut().zip(has_object) {
            *written |= writes_unlisted && !has_object;
        }
        if self.reaches.len() > MOST_REACHES {
            self.effect = Effect::Anything;
        } else if writes_unlisted {
            self.effect = self.effect.max(Effect::Ordered);
        } else if self.written_params.contains(&true) || self.reaches.iter().any(|reach| reach.writable) {
            self.effect = self.effect.max(Effect::WritesArguments);
        }
        if self.effect == Effect::Anything {
            self.reaches.clear();
        }
        self
    }

    /// The positions in `Way::Reach` count these.
    pub fn reaches(&self) -> &[Reach] {
        &self.reaches
    }

    pub fn effect(&self) -> Effect {
        self.effect
    }

    /// Tightens `call`, a call of `callee` that matches its signature.
    pub fn apply(&self, callee: &Proc, call: &mut Call, caller: &mut Interner) {
        call.args.iter_mut().zip(&self.written_params).for_each(|(arg, written)| arg.writable &= written);
        if call.effect == Effect::Anything {
            call.effect = self.effect;
            let import = |reach: &Reach| Reach { object: caller.import(reach.object, &callee.objects), ..*reach };
            call.reaches = self.reaches.iter().map(import).collect();
        }
    }
}

/// Finds or adds, in one procedure, the objects that are not tied to an activation.
pub struct Interner<'a> {
    pub objects: &'a mut Objects,
    known: FxHashMap<Storage, ObjectId>,
}

impl Interner<'_> {
    pub fn new(objects: &mut Objects) -> Interner<'_> {
        let shared = objects.iter().rev().filter(|(_, object)| !matches!(object.storage, Storage::Local { .. }));
        Interner { known: shared.map(|(id, object)| (object.storage.clone(), id)).collect(), objects }
    }

    /// The object with `storage`, which is at least as much a target and as volatile as `model`.
    pub fn intern(&mut self, storage: Storage, model: &Object) -> ObjectId {
        let id = *self.known.entry(storage).or_insert_with_key(|storage| {
            let read_only = model.read_only && matches!(storage, Storage::Static { .. });
            self.objects.push(Object { read_only, ..Object::new(model.name.clone(), storage.clone()) })
        });
        self.objects[id].target |= model.target;
        self.objects[id].volatile |= model.volatile;
        id
    }

    /// The counterpart of another procedure's object, whose root is static or a pointee.
    pub fn import(&mut self, id: ObjectId, from: &Objects) -> ObjectId {
        let storage = match from[id].storage {
            Storage::Owned { owner, field } => Storage::Owned { owner: self.import(owner, from), field },
            ref storage => storage.clone(),
        };
        let imported = self.intern(storage, &from[id]);
        if let (Some((lent, offset)), None) = (from[id].lends, self.objects[imported].lends)
            && from[lent].storage == Storage::Pointee
        {
            self.objects[imported].lends = Some((self.intern(Storage::Pointee, &from[lent]), offset));
        }
        imported
    }
}
