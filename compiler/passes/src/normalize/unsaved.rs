//! Turns a saved scalar into a variable where no value passes from one call to the next, as under a blanket SAVE.

use super::places::{Access, for_each_access};
use super::tree::{rewrite_upwards, walk_exprs, walk_exprs_mut};
use farro_analysis::effects::Effects;
use farro_ir::high::{Expr, Proc, Ref, StmtKind, Var, walk};
use farro_ir::{ObjectId, Scalar, Storage};
use std::collections::BTreeMap;

type Scalars = BTreeMap<ObjectId, Scalar>;

/// `proc` has its unshared objects marked. `sweep` removes dead code. Returns whether there was any such scalar.
pub fn unsave(proc: &mut Proc, mut sweep: impl FnMut(&mut Proc)) -> bool {
    let mut scalars = candidates(proc);
    // A value comes from an earlier call just if a load on entry survives. A scalar that stays may keep another's value.
    while !scalars.is_empty() {
        let (mut trial, count) = (proc.clone(), scalars.len());
        let loads = convert(&mut trial, &scalars)
            .into_iter()
            .map(|(object, var)| StmtKind::Assign(var, Ref::start(object).load(var.ty)).at(proc.span));
        trial.body.splice(0..0, loads.collect::<Vec<_>>());
        sweep(&mut trial);
        walk_exprs(&trial.body, &mut |node| {
            if let Expr::Load(_, place) = node {
                scalars.remove(&place.object);
            }
        });
        if scalars.len() == count {
            return !convert(proc, &scalars).is_empty();
        }
    }
    false
}

/// The static scalars that only `proc` reads, that it writes, and that nothing else touches while it runs.
fn candidates(proc: &Proc) -> Scalars {
    let (objects, mut uses) = (&proc.objects, BTreeMap::<ObjectId, (Option<Scalar>, bool)>::new());
    walk(&proc.body, &mut |stmt| {
        for_each_access(stmt, &mut |access| match access {
            Access::Load(place, ty) | Access::Store(place, ty) => {
                let (known, is_stored) = uses.entry(place.object).or_insert((Some(ty), false));
                *known = known.filter(|&known| known == ty && *place == Ref::start(place.object));
                *is_stored |= matches!(access, Access::Store(..));
            }
            Access::Bulk { place: &Ref { object, .. }, .. } | Access::Passed(object) | Access::Escapes(object) => {
                uses.insert(object, (None, false));
            }
        });
    });
    let is_private = |id: ObjectId| {
        let object = &objects[id];
        matches!(object.storage, Storage::Static { .. })
            && object.unshared
            && !object.target
            && !object.volatile
            && uses.keys().all(|&other| other == id || !objects.may_overlap(id, other))
    };
    let plain =
        uses.iter().filter_map(|(&id, &(ty, is_stored))| Some((id, ty.filter(|_| is_stored && is_private(id))?)));
    let mut scalars: Scalars = plain.collect();
    walk(&proc.body, &mut |stmt| {
        if let (StmtKind::Call(call), false) = (&stmt.kind, scalars.is_empty()) {
            let effects = Effects::of_call(call, objects);
            scalars.retain(|&id, _| !effects.may_touch(id, objects));
        }
    });
    scalars
}

fn convert(proc: &mut Proc, scalars: &Scalars) -> BTreeMap<ObjectId, Var> {
    let variable = |(&id, &ty): (&ObjectId, &Scalar)| (id, proc.new_var(proc.objects[id].name.clone(), ty));
    let vars: BTreeMap<ObjectId, Var> = scalars.iter().map(variable).collect();
    walk_exprs_mut(&mut proc.body, &mut |node| {
        if let Expr::Load(_, place) = node
            && let Some(&var) = vars.get(&place.object)
        {
            *node = var.into();
        }
    });
    rewrite_upwards(&mut proc.body, &mut |stmt, out| match stmt.kind {
        StmtKind::Store(to, value) if vars.contains_key(&to.object) => {
            out.push(StmtKind::Assign(vars[&to.object], value).at(stmt.span))
        }
        _ => out.push(stmt),
    });
    vars
}
