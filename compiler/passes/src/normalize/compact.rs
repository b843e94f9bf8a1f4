//! Drops the variables and objects that nothing mentions, and numbers the rest in their old order.

use cranelift_entity::SecondaryMap;
use farro_ir::high::{Proc, Var, walk_mut};
use farro_ir::{ObjectId, Objects, Storage};

pub const COMPACT: crate::Pass<Proc> = super::pass("compact", |proc, _, _| run(proc));

fn run(proc: &mut Proc) -> bool {
    let mut vars: Vec<Option<u32>> = vec![None; proc.var_names.len()];
    let mut mentioned: Vec<ObjectId> = Vec::new();
    proc.params.iter().for_each(|param| vars[param.index as usize] = Some(0));
    walk_mut(&mut proc.body, &mut |stmt| {
        stmt.rename_vars(&mut |var| {
            vars[var.index as usize] = Some(0);
            var
        });
        stmt.rename_objects(&mut |id| {
            mentioned.push(id);
            id
        });
    });
    let mut ids: SecondaryMap<ObjectId, Option<ObjectId>> = SecondaryMap::new();
    while let Some(id) = mentioned.pop() {
        if ids[id].replace(id).is_none() {
            mentioned.extend(proc.objects.owner(id).into_iter().chain(proc.objects[id].lends.map(|(lent, _)| lent)));
        }
    }

    for (name, number) in std::mem::take(&mut proc.var_names).into_iter().zip(&mut vars) {
        if let Some(number) = number {
            *number = proc.var_names.len() as u32;
            proc.var_names.push(name);
        }
    }
    let mut objects = Objects::default();
    for (id, object) in proc.objects.iter() {
        ids[id] = ids[id].map(|_| objects.push(object.clone()));
    }
    let mut new_id = |id: ObjectId| ids[id].unwrap_or(id);
    for object in objects.values_mut() {
        object.lends = object.lends.map(|(lent, offset)| (new_id(lent), offset));
        if let Storage::Owned { owner, .. } = &mut object.storage {
            *owner = new_id(*owner);
        }
    }
    let changed = objects.len() < proc.objects.len() || proc.var_names.len() < vars.len();
    proc.objects = objects;
    if changed {
        let mut new_var = |var: Var| Var { index: vars[var.index as usize].unwrap_or(var.index), ..var };
        proc.params.iter_mut().for_each(|param| *param = new_var(*param));
        walk_mut(&mut proc.body, &mut |stmt| {
            stmt.rename_vars(&mut new_var);
            stmt.rename_objects(&mut new_id);
        });
    }
    changed
}
