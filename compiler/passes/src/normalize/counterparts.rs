//! Finds, for each object of a procedure that is being inlined, the caller's object for the same memory.

use farro_analysis::effects::addressed;
use farro_analysis::summary::Interner;
use farro_ir::high::{Arg, Expr};
use farro_ir::{Object, ObjectId, Objects, Storage};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy)]
struct Counterpart {
    object: ObjectId,
    /// What the caller adds to the `Ref::offset`s of the callee.
    shift: i64,
}

pub struct Counterparts<'a, 'b> {
    pub caller: &'a mut Interner<'b>,
    callee: &'a Objects,
    args: &'a [Arg],
    known: FxHashMap<ObjectId, Counterpart>,
}

impl<'a, 'b> Counterparts<'a, 'b> {
    pub fn new(caller: &'a mut Interner<'b>, callee: &'a Objects, args: &'a [Arg]) -> Self {
        Counterparts { caller, callee, args, known: FxHashMap::default() }
    }

    pub fn of(&mut self, id: ObjectId) -> ObjectId {
        self.counterpart(id).object
    }

    fn counterpart(&mut self, id: ObjectId) -> Counterpart {
        if let Some(&known) = self.known.get(&id) {
            return known;
        }
        let model = &self.callee[id];
        let whole = |object| Counterpart { object, shift: 0 };
        let found = match model.storage {
            Storage::Static { .. } | Storage::Pointee => whole(self.caller.import(id, self.callee)),
            Storage::Local { .. } => whole(self.caller.objects.push(Object { lends: None, ..model.clone() })),
            Storage::Param(position) => self.argument(&self.args[position as usize].value),
            Storage::Owned { owner, field } => {
                let owner = self.counterpart(owner);
                let field = field.map(|field| field + owner.shift);
                match self.caller.objects[owner.object].lends {
                    Some((object, offset)) if field.is_none_or(|it| it == 0) => Counterpart { object, shift: offset },
                    _ => whole(self.caller.intern(Storage::Owned { owner: owner.object, field }, model)),
                }
            }
        };
        self.known.insert(id, found);
        if let (Storage::Local { .. }, Some((lent, offset))) = (&model.storage, model.lends) {
            let lent = self.counterpart(lent);
            self.caller.objects[found.object].lends = Some((lent.object, offset + lent.shift));
        }
        found
    }

    fn argument(&mut self, value: &Expr) -> Counterpart {
        let unknown = || self.caller.intern(Storage::Pointee, &Object::new("", Storage::Pointee));
        let shift = if let Expr::Address(place) = value { place.offset } else { 0 };
        Counterpart { object: addressed(value).unwrap_or_else(unknown), shift }
    }
}
