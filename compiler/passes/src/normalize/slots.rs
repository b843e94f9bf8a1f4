//! The scalar parts of one object that a stretch of code accesses, and the variables that stand in for them.

use super::places::reinterpret;
use farro_ir::Scalar;
use farro_ir::high::{Expr, Proc, Ref, Stmt, StmtKind, Var};
use farro_source::Span;
use std::collections::BTreeMap;

pub struct Slot<T> {
    pub place: Ref,
    pub ty: Scalar,
    /// It shares bytes with an access of another size or start, and so must stay in memory.
    pub punned: bool,
    pub notes: T,
}

/// By offset and size.
pub struct Slots<T>(BTreeMap<(i64, i64), Slot<T>>);

impl<T> Default for Slots<T> {
    fn default() -> Self {
        Slots(BTreeMap::new())
    }
}

impl<T: Default> Slots<T> {
    pub fn note(&mut self, offset: i64, place: &Ref, ty: Scalar) -> &mut T {
        let new = || Slot { place: place.clone(), ty, punned: false, notes: T::default() };
        &mut self.0.entry((offset, ty.bytes())).or_insert_with(new).notes
    }

    /// The slots that share no bytes with others, with their offsets, in order.
    pub fn into_separate(self) -> Vec<(i64, Slot<T>)> {
        let mut slots: Vec<(i64, Slot<T>)> = self.0.into_iter().map(|((offset, _), slot)| (offset, slot)).collect();
        for at in 0..slots.len() {
            let end = slots[at].0.saturating_add(slots[at].1.ty.bytes());
            let overlapping = slots[at + 1..].iter().take_while(|(offset, _)| *offset < end).count();
            if overlapping > 0 {
                slots[at..=at + overlapping].iter_mut().for_each(|(_, slot)| slot.punned = true);
            }
        }
        slots.retain(|(_, slot)| !slot.punned);
        slots
    }
}

/// A variable that holds the value of `place`.
pub struct StandIn {
    pub var: Var,
    pub place: Ref,
}

impl StandIn {
    pub fn new<T>(slot: &Slot<T>, proc: &mut Proc) -> StandIn {
        StandIn { var: proc.new_var(proc.objects[slot.place.object].name.clone(), slot.ty), place: slot.place.clone() }
    }

    pub fn read(&self, ty: Scalar) -> Expr {
        reinterpret(self.var.into(), ty)
    }

    pub fn assign(&self, value: Expr) -> StmtKind {
        StmtKind::Assign(self.var, reinterpret(value, self.var.ty))
    }

    pub fn load(&self, span: Span) -> Stmt {
        self.assign(self.place.clone().load(self.var.ty)).at(span)
    }

    pub fn store(&self, span: Span) -> Stmt {
        StmtKind::Store(self.place.clone(), self.var.into()).at(span)
    }
}
