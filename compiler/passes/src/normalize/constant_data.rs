//! Replaces loads from static data that nothing writes by its initial contents.

use super::places::{Access, fixed_offset, for_each_access, is_readable};
use super::tree::{edit_body, walk_exprs_mut};
use farro_analysis::effects::visit_call;
use farro_ir::high::{Expr, Proc, StmtKind, walk};
use farro_ir::{Const, Global, Linkage, ObjectId, Scalar, Storage, Symbol};
use rustc_hash::{FxHashMap, FxHashSet};

pub struct ConstantData<'a> {
    globals: FxHashMap<&'a Symbol, &'a Global>,
    procedures: FxHashSet<Symbol>,
}

impl<'a> ConstantData<'a> {
    /// The data that is declared read-only.
    pub fn declared(globals: &'a [Global], procs: &[Proc]) -> Self {
        let globals = globals.iter().filter(|global| global.read_only).map(|global| (&global.name, global));
        ConstantData { globals: globals.collect(), procedures: procs.iter().map(|proc| proc.name.clone()).collect() }
    }

    /// Also the internal data that `procs` never write.
    pub fn proven(globals: &'a [Global], procs: &[Proc]) -> Self {
        let mut data = ConstantData::declared(globals, procs);
        let internal = globals.iter().filter(|global| global.linkage == Linkage::Internal);
        data.globals.extend(internal.map(|global| (&global.name, global)));
        for (_, symbol, _) in globals.iter().flat_map(|global| &global.image.addresses) {
            data.note_write(symbol);
        }
        for proc in procs {
            let mut written = FxHashSet::default();
            walk(&proc.body, &mut |stmt| {
                for_each_access(stmt, &mut |access| match access {
                    Access::Store(place, _) | Access::Bulk { place, writes: true, .. } => {
                        _ = written.insert(place.object)
                    }
                    Access::Escapes(object) => _ = written.insert(object),
                    _ => {}
                });
                if let StmtKind::Call(call) = &stmt.kind {
                    visit_call(call, &proc.objects, &mut |reach| {
                        written.extend(reach.writable.then_some(reach.object))
                    });
                }
            });
            for (id, object) in proc.objects.iter() {
                if let Storage::Static { symbol, .. } = &object.storage
                    && (written.contains(&id) || object.target || object.volatile)
                {
                    data.note_write(symbol);
                }
            }
        }
        data
    }

    /// Old code runs on from one member of a COMMON block into the next, so a write spoils the whole global.
    fn note_write(&mut self, symbol: &Symbol) {
        if self.globals.get(symbol).is_some_and(|global| !global.read_only) {
            self.globals.remove(symbol);
        }
    }

    /// Returns whether `proc` changed.
    pub fn fold_loads(&self, proc: &mut Proc) -> bool {
        let constant: FxHashMap<ObjectId, _> =
            proc.objects.iter().filter_map(|(id, it)| Some((id, self.start(&it.storage)?))).collect();
        if constant.is_empty() {
            return false;
        }
        let mut changed = false;
        edit_body(proc, |proc, body| {
            walk_exprs_mut(body, &mut |expr| {
                if let Expr::Load(ty, place) = expr
                    && let Some(&(global, start)) = constant.get(&place.object)
                    && is_readable(place, *ty, proc)
                    && let Some(value) =
                        fixed_offset(place, proc).and_then(|at| self.read(global, start + at as u64, *ty))
                {
                    (*expr, changed) = (value, true);
                }
            });
        });
        changed
    }

    /// Where `storage` starts, if it is constant.
    fn start(&self, storage: &Storage) -> Option<(&'a Global, u64)> {
        let Storage::Static { symbol, offset, .. } = storage else { return None };
        Some((self.globals.get(symbol)?, *offset))
    }

    fn read(&self, global: &Global, offset: u64, ty: Scalar) -> Option<Expr> {
        let bytes = offset..offset + ty.bytes() as u64;
        let pointer = Scalar::PTR.bytes() as u64;
        if let Some((at, symbol, addend)) =
            global.image.addresses.iter().find(|(at, ..)| *at < bytes.end && offset < at + pointer)
        {
            let is_procedure = (*at, *addend, ty) == (offset, 0, Scalar::PTR) && self.procedures.contains(symbol);
            return is_procedure.then(|| Expr::Function(symbol.clone()));
        }
        let byte = |at: u64| u128::from(global.image.bytes.get(at as usize).copied().unwrap_or(0));
        Some(Const::from_bits(ty, bytes.rev().fold(0, |bits, at| bits << 8 | byte(at))).into())
    }
}
