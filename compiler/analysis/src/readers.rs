//! Whether anything can read what a loop leaves in a work array.

use crate::effects::Effects;
use crate::jumps::IrregularLabels;
use crate::parallel::LOOP;
use crate::region::Region;
use farro_ir::high::{Call, Callee, Expr, Proc, Stmt, StmtKind, Var, walk};
use farro_ir::{Effect, ObjectId, Objects, Storage};
use rustc_hash::FxHashSet;

/// Whether code outside the loop with `index` may read a value of `object` that it has not just written itself.
pub fn may_read_outside(proc: &Proc, index: Var, object: ObjectId, irregular: &IrregularLabels) -> bool {
    let objects = &proc.objects;
    let is_own = matches!(objects[objects.root(object)].storage, Storage::Local { .. }) || objects[object].unshared;
    !is_own
        || objects.is_target(object)
        || Readers { objects, index, object, irregular }.block(&proc.body)
        || objects.owner(object).is_some_and(|owner| may_change_hands(proc, object, owner))
}

/// Whether the address of `object` is put to any other use, as when MOVE_ALLOC gives the memory a new owner.
fn may_change_hands(proc: &Proc, object: ObjectId, owner: ObjectId) -> bool {
    let (mut places, mut copies, mut stored) = (Vec::new(), Vec::new(), Vec::new());
    walk(&proc.body, &mut |stmt| {
        for expr in stmt.exprs() {
            expr.walk(&mut |node| {
                if let Expr::Load(_, place) | Expr::Address(place) = node {
                    places.push(&**place);
                }
            });
        }
        match &stmt.kind {
            StmtKind::Assign(var, value) => copies.push((Expr::Var(*var), value)),
            StmtKind::Store(to, value) => {
                places.push(to);
                stored.extend((to.object != owner && proc.objects[to.object].lends.is_none()).then_some(value));
            }
            _ => {}
        }
    });
    let is_field = |value: &Expr| matches!(value, Expr::Load(_, place) if place.object == owner && place.offset == 0);
    let mut addresses: FxHashSet<&Expr> = places.iter().filter(|it| it.object == object).map(|it| &it.base).collect();
    loop {
        let known = addresses.len();
        for (var, value) in copies.iter().filter(|(_, value)| matches!(value, Expr::Var(_) | Expr::Load(..))) {
            if is_field(value) || addresses.contains(value) || addresses.contains(var) {
                addresses.extend([var, *value]);
            }
        }
        if addresses.len() == known {
            return stored.iter().any(|value| is_field(value) || addresses.contains(value))
                || places.iter().any(|place| place.object != object && addresses.contains(&place.base));
        }
    }
}

struct Readers<'a> {
    objects: &'a Objects,
    index: Var,
    object: ObjectId,
    irregular: &'a IrregularLabels,
}

impl Readers<'_> {
    fn block(&self, block: &[Stmt]) -> bool {
        block.iter().any(|stmt| match &stmt.kind {
            _ if self.reads(stmt) => true,
            StmtKind::Loop(lp) if lp.index == self.index => false,
            StmtKind::Loop(lp) => self.block(&lp.body) && !self.is_scratch_in(stmt),
            _ => stmt.blocks().into_iter().any(|inner| self.block(inner)),
        })
    }

    /// Whether `stmt` is a loop, apart from ours, that reads only what the same iteration wrote.
    fn is_scratch_in(&self, stmt: &Stmt) -> bool {
        let (alone, mut holds_ours) = (std::slice::from_ref(stmt), false);
        walk(alone, &mut |inner| holds_ours |= inner.assigned() == [self.index]);
        !holds_ours
            && !self.irregular.any_in(alone)
            && Region::of(alone, self.objects)
                .as_scratch(self.object, LOOP, None)
                .is_some_and(|it| it.is_always_covered)
    }

    /// Whether `stmt` itself reads the array, or hands it on.
    fn reads(&self, stmt: &Stmt) -> bool {
        let is_ours = |other| self.objects.may_overlap(self.object, other);
        let is_owner = |other| self.objects.chain(self.object).skip(1).any(|owner| owner == other);
        let loads = |node: &Expr| matches!(node, Expr::Load(_, place) if is_ours(place.object));
        stmt.exprs().iter().any(|expr| expr.any(loads))
            || match &stmt.kind {
                StmtKind::Copy { from, .. } => is_ours(from.object) || is_owner(from.object),
                StmtKind::Call(call) => !frees(call) && self.is_read_by(call),
                _ => false,
            }
    }

    fn is_read_by(&self, call: &Call) -> bool {
        // No other procedure can reach it unless it is given the way.
        let given = Call { effect: call.effect.min(Effect::WritesArguments), ..call.clone() };
        Effects::of_call(&given, self.objects).may_touch(self.object, self.objects)
    }
}

fn frees(call: &Call) -> bool {
    matches!(&call.callee, Callee::Direct(symbol) if symbol.as_str() == farro_abi::memory::free::ENTRY.symbol)
}
