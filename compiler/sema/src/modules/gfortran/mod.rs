//! Reads gfortran's module files, so that programs can use the system's MPI, netCDF, HDF5 and the like.
//!
//! Calls and data follow gfortran's conventions already. A name that needs more, such as a dispatch table, is an error
//! where it is used. Entities are known by their module and name, so one that two files hold is loaded once.

mod entities;
mod record;
mod text;
mod values;

use super::Exports;
use super::relink::Table;
use crate::checker::Checker;
use crate::scope::Symbol;
use crate::typed::{ProcId, Type, TypeId, VarId};
use cranelift_entity::EntityRef;
use farro_source::Span;
use indexmap::IndexMap;
use record::{Id, Record, Sections};
use rustc_hash::FxHashMap;
pub(super) use text::is_compressed;

/// The error completes "cannot use it:".
type Read<T> = Result<T, &'static str>;

const DAMAGED: &str = "it is damaged";

struct Reader<'r, 'a> {
    checker: &'r mut Checker<'a>,
    file: &'r Sections<'r>,
    loaded: FxHashMap<Id, Symbol>,
    /// What the current public name has led to. It counts as loaded only once all of it has proved usable.
    pending: IndexMap<Id, Symbol>,
    /// Whether the bounds and lengths of dummies matter, as they do to a result that may be declared by them.
    needs_exact_dummies: bool,
}

impl Checker<'_> {
    pub(super) fn read_gfortran_module(&mut self, bytes: &[u8]) -> Read<Exports> {
        let text = text::decompress(bytes)?;
        let nodes = text::parse(&text)?;
        let file = &Sections::of(&nodes)?;
        let (loaded, pending) = Default::default();
        Reader { checker: self, file, loaded, pending, needs_exact_dummies: false }.exports()
    }
}

/// What tells an entity of a module from all others.
fn identity(record: &Record) -> Option<String> {
    (!record.module.is_empty() && !record.has("DUMMY")).then(|| format!("{}::{}", record.module, record.name))
}

impl<'r> Reader<'r, '_> {
    fn exports(&mut self) -> Read<Exports> {
        let (mut exports, file) = (Exports::default(), self.file);
        for (key, specifics) in &file.generics {
            for specific in *specifics {
                match self.public(specific.number()?) {
                    Ok(Symbol::Procedure(id)) => exports.generics.entry(key.clone()).or_default().push(id),
                    Err(reason) => _ = exports.symbols.insert(key.clone(), Symbol::Unusable(reason.into())),
                    Ok(_) => {}
                }
            }
        }
        // The other specifics of a generic name are still of use.
        exports.symbols.retain(|key, _| !exports.generics.contains_key(key));
        for &(name, id) in file.public.iter().filter(|(name, _)| name.starts_with(char::is_alphabetic)) {
            let record = self.record(id)?;
            if record.flavour() != "MODULE" && (!record.has("GENERIC") || self.loaded.contains_key(&id)) {
                let symbol = self.public(id).unwrap_or_else(|reason| Symbol::Unusable(reason.into()));
                exports.symbols.insert(name.to_ascii_lowercase(), symbol);
            }
        }
        Ok(exports)
    }

    fn record(&self, id: Id) -> Read<Record<'r>> {
        self.file.records.get(&id).copied().ok_or(DAMAGED)
    }

    fn public(&mut self, id: Id) -> Read<Symbol> {
        let symbol = self.symbol(id);
        let mut types = self.pending_types();
        let pending = std::mem::take(&mut self.pending);
        let symbol = symbol?;

        for (id, symbol) in pending {
            let (table, index) = match symbol {
                Symbol::Variable(id) => (Table::Variables, id.index()),
                Symbol::Procedure(id) => (Table::Procedures, id.index()),
                Symbol::Type(id) => (Table::Types, id.index()),
                _ => continue,
            };
            if let Some(identity) = identity(&self.record(id)?) {
                self.checker.modules.identities.record_by_name(identity, table, index);
            }
            self.loaded.insert(id, symbol);
        }
        while let Some(ty) = types.pop() {
            self.lay_out(ty, &mut types);
        }
        Ok(symbol)
    }

    fn pending_types(&self) -> Vec<TypeId> {
        self.pending
            .values()
            .filter_map(|symbol| if let Symbol::Type(ty) = symbol { Some(*ty) } else { None })
            .collect()
    }

    /// Lays out `ty`, after those of `waiting` that it contains.
    fn lay_out(&mut self, ty: TypeId, waiting: &mut Vec<TypeId>) {
        let held = self.checker.program[ty].components.iter().filter(|component| !component.decl.is_indirect());
        for inner in Vec::from_iter(held.filter_map(|component| component.decl.ty.derived())) {
            if let Some(position) = waiting.iter().position(|&other| other == inner) {
                self.lay_out(waiting.swap_remove(position), waiting);
            }
        }
        self.checker.lay_out_type(ty);
    }

    fn symbol(&mut self, id: Id) -> Read<Symbol> {
        if let Some(symbol) = self.loaded.get(&id).or(self.pending.get(&id)) {
            return Ok(symbol.clone());
        }
        let record = self.record(id)?;
        let module = record.module.trim_start_matches('_');
        if crate::intrinsics::MODULES.contains(&module) {
            let exports = self.checker.intrinsic_module(module, Span::default()).map_err(|_| DAMAGED)?;
            let symbol = exports.symbols.get(&record.name.to_ascii_lowercase());
            return symbol.cloned().ok_or("farro's intrinsic module lacks it");
        } else if record.has("INTRINSIC") {
            return Ok(Symbol::Intrinsic(record.name.into()));
        }
        let known = identity(&record).and_then(|it| self.checker.modules.identities.find_by_name(&it));
        let is_procedure = record.flavour() == "PROCEDURE" && !record.has("DUMMY") && !record.has("PROC_POINTER");
        match (record.flavour(), known) {
            ("DERIVED", Some(index)) => Ok(Symbol::Type(TypeId::new(index))),
            ("DERIVED", None) => self.derived_type(id, &record).map(Symbol::Type),
            (_, Some(index)) if is_procedure => Ok(Symbol::Procedure(ProcId::new(index))),
            (_, None) if is_procedure => self.procedure(id, &record).map(Symbol::Procedure),
            (_, Some(index)) => Ok(Symbol::Variable(VarId::new(index))),
            ("VARIABLE" | "PARAMETER" | "PROCEDURE", None) => self.variable(id, &record).map(Symbol::Variable),
            _ => Err("it is a namelist group or a DEC structure"),
        }
    }

    fn variable_id(&mut self, id: Id) -> Read<VarId> {
        if let Symbol::Variable(id) = self.symbol(id)? { Ok(id) } else { Err(DAMAGED) }
    }

    fn type_id(&mut self, id: Id) -> Read<Type> {
        if self.record(id)?.module.trim_start_matches('_').starts_with("ieee_") {
            return Err("it needs a type of gfortran's IEEE modules");
        }
        if let Symbol::Type(id) = self.symbol(id)? { Ok(Type::Derived(id)) } else { Err(DAMAGED) }
    }
}
