//! Marks the static storage that only one procedure reads, so that its work arrays there need no last values.

use super::places::{Access, for_each_access};
use farro_ir::high::{Module, Proc, walk};
use farro_ir::{Linkage, ObjectId, Storage, Symbol};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// Nothing may be inlined afterwards.
pub fn mark_unshared(module: &mut Module) {
    let internal = module.globals.iter().filter(|global| global.linkage == Linkage::Internal);
    let mut readers: FxHashMap<Symbol, Vec<(usize, Range<u64>)>> =
        internal.map(|it| (it.name.clone(), Vec::new())).collect();
    for (_, symbol, _) in module.globals.iter().flat_map(|global| &global.image.addresses) {
        readers.remove(symbol);
    }
    for (position, proc) in module.procs.iter().enumerate() {
        for (symbol, bytes) in read_by(proc).into_iter().filter_map(|id| part(id, proc)) {
            readers.get_mut(&symbol).into_iter().for_each(|all| all.push((position, bytes.clone())));
        }
    }
    for (position, proc) in module.procs.iter_mut().enumerate() {
        for id in proc.objects.keys().collect::<Vec<_>>() {
            proc.objects[id].unshared = part(id, proc).is_some_and(|(symbol, bytes)| {
                let is_harmless = |(reader, other): &(usize, Range<u64>)| {
                    *reader == position || other.end <= bytes.start || bytes.end <= other.start
                };
                readers.get(&symbol).is_some_and(|all| all.iter().all(is_harmless))
            });
        }
    }
}

/// The static storage that is, or owns, the object.
fn part(id: ObjectId, proc: &Proc) -> Option<(Symbol, Range<u64>)> {
    let Storage::Static { symbol, offset, bytes } = &proc.objects[proc.objects.root(id)].storage else { return None };
    Some((symbol.clone(), *offset..offset + bytes))
}

fn read_by(proc: &Proc) -> FxHashSet<ObjectId> {
    let mut read = FxHashSet::default();
    walk(&proc.body, &mut |stmt| {
        for_each_access(stmt, &mut |access| match access {
            Access::Load(place, _) | Access::Bulk { place, writes: false, .. } => _ = read.insert(place.object),
            Access::Passed(object) | Access::Escapes(object) => _ = read.insert(object),
            Access::Store(..) | Access::Bulk { .. } => {}
        });
    });
    read
}
