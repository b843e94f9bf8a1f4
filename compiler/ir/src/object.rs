//! Memory objects: which accesses may overlap.
//!
//! Every load and store names the object that it stays inside. Accesses to objects that cannot overlap are independent
//! whatever their addresses, so this table carries all of the source language's aliasing rules.

use crate::Symbol;
use crate::debug::Scope;
use cranelift_entity::{PrimaryMap, entity_impl};
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ObjectId(u32);
entity_impl!(ObjectId, "m");

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Storage {
    /// Part of a global. Two parts overlap when their ranges do.
    Static { symbol: Symbol, offset: u64, bytes: u64 },
    /// Memory of this activation. With no size, it exists only between a `Reserve` and a `Release`.
    Local { bytes: Option<u64> },
    /// What the procedure's parameter with this position points to. While the procedure runs, nothing that is written
    /// is reached both through it and through another object, unless both are targets.
    Param(u32),
    /// Memory reached only through an address stored in `owner`, `field` bytes into an element, where that is known.
    /// `field` is the `Ref::offset` of the reference that loads the address. The address may change; the object stays.
    Owned { owner: ObjectId, field: Option<i64> },
    /// Any target.
    Pointee,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Object {
    /// The user's name, or empty for a temporary.
    pub name: String,
    pub storage: Storage,
    /// Its address may be kept, so pointers and calls that are not given it may still reach it and all it owns.
    pub target: bool,
    /// Every access happens as written.
    pub volatile: bool,
    /// Nothing writes it while the procedure runs.
    pub read_only: bool,
    /// How many bytes of a `Param` may be read even where the program would not. Zero if it may be absent.
    pub readable_bytes: u64,
    /// Set when the address stored at the start of this object leads, not to memory that it owns, but into another
    /// object, at this `Ref::offset`. Descriptors of array arguments lend in this way.
    pub lends: Option<(ObjectId, i64)>,
    /// Set on static storage, and what it owns, once it is known that no other code reads what this procedure leaves there.
    pub unshared: bool,
    /// Other threads of the program may store to it at any time, so no store may be added where the program has none.
    pub raced: bool,
    /// Set on the record through which a debugger finds the procedure's variables. The text form leaves it out.
    pub describes: Option<Arc<Scope>>,
}

impl Object {
    pub fn new(name: impl Into<String>, storage: Storage) -> Object {
        let target = storage == Storage::Pointee;
        Object {
            name: name.into(),
            storage,
            target,
            volatile: false,
            read_only: false,
            readable_bytes: 0,
            lends: None,
            unshared: false,
            raced: false,
            describes: None,
        }
    }
}

/// The objects of one procedure.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Objects {
    table: PrimaryMap<ObjectId, Object>,
    /// Those with an owner, listed on first need after each change.
    #[serde(skip)]
    owned: std::sync::OnceLock<Vec<ObjectId>>,
}

impl PartialEq for Objects {
    fn eq(&self, other: &Objects) -> bool {
        self.table == other.table
    }
}

impl std::ops::Deref for Objects {
    type Target = PrimaryMap<ObjectId, Object>;
    fn deref(&self) -> &Self::Target {
        &self.table
    }
}

impl std::ops::DerefMut for Objects {
    fn deref_mut(&mut self) -> &mut Self::Target {
        self.owned.take();
        &mut self.table
    }
}

impl Objects {
    pub fn owner(&self, id: ObjectId) -> Option<ObjectId> {
        match self[id].storage {
            Storage::Owned { owner, .. } => Some(owner),
            _ => None,
        }
    }

    /// The objects that have an owner.
    pub fn owned(&self) -> &[ObjectId] {
        self.owned.get_or_init(|| self.keys().filter(|&id| self.owner(id).is_some()).collect())
    }

    /// `id`, its owner, that one's owner, and so on.
    pub fn chain(&self, id: ObjectId) -> impl Iterator<Item = ObjectId> {
        std::iter::successors(Some(id), |&id| self.owner(id))
    }

    pub fn root(&self, id: ObjectId) -> ObjectId {
        self.chain(id).last().unwrap_or(id)
    }

    pub fn is_target(&self, id: ObjectId) -> bool {
        self.chain(id).any(|id| self[id].target)
    }

    pub fn may_overlap(&self, a: ObjectId, b: ObjectId) -> bool {
        if a == b || self.may_point_into(a, b) || self.may_point_into(b, a) {
            return true;
        }
        match (&self[a].storage, &self[b].storage) {
            (
                Storage::Static { symbol, offset, bytes },
                Storage::Static { symbol: other, offset: other_offset, bytes: other_bytes },
            ) => symbol == other && *offset < other_offset + other_bytes && *other_offset < offset + bytes,
            (Storage::Param(a), Storage::Param(b)) => a == b,
            (Storage::Owned { owner, field }, Storage::Owned { owner: other, field: other_field }) => {
                // Offsets in different owners are counted from different places.
                let apart = owner == other && field.zip(*other_field).is_some_and(|(a, b)| a != b);
                !apart && self.may_overlap(*owner, *other)
            }
            _ => false,
        }
    }

    /// Whether `pointer` is a target of unknown identity, and `id` a target too.
    fn may_point_into(&self, pointer: ObjectId, id: ObjectId) -> bool {
        self.is_target(id)
            && self.is_target(pointer)
            && matches!(self[self.root(pointer)].storage, Storage::Pointee | Storage::Param(_))
    }

    /// The bytes of a static or local object, where they are fixed.
    pub fn size(&self, id: ObjectId) -> Option<i64> {
        match self[id].storage {
            Storage::Static { bytes, .. } | Storage::Local { bytes: Some(bytes) } => bytes.try_into().ok(),
            _ => None,
        }
    }

    /// How many bytes from its start may always be read.
    pub fn readable_bytes(&self, id: ObjectId) -> u64 {
        match self[id].storage {
            _ if self[id].volatile => 0,
            Storage::Static { bytes, .. } | Storage::Local { bytes: Some(bytes) } => bytes,
            _ => self[id].readable_bytes,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_shared_storage_and_targets_overlap() {
        let mut objects = Objects::default();
        let mut add = |storage, target| objects.push(Object { target, ..Object::new("", storage) });
        let part = |offset| Storage::Static { symbol: Symbol::new("block"), offset, bytes: 8 };
        let (first, straddling, second) = (add(part(0), false), add(part(4), false), add(part(8), true));
        let (argument, pointee) = (add(Storage::Param(0), false), add(Storage::Pointee, true));
        let owned = add(Storage::Owned { owner: second, field: Some(0) }, false);
        assert!(objects.may_overlap(first, straddling) && !objects.may_overlap(first, second));
        assert!(objects.may_overlap(pointee, second) && objects.may_overlap(owned, pointee));
        assert!(!objects.may_overlap(pointee, argument) && !objects.may_overlap(owned, second));
    }
}
