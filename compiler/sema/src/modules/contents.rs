//! What a module file holds: the exported names and every entity that they lead to, so that it stands alone.
//!
//! An entity is known everywhere by the file that first held it and its position there. One that arrives through
//! two modules is therefore loaded once, and a fingerprint of each such file shows when one of them is out of date.

use super::Exports;
use super::file::Fingerprint;
use super::relink::{Entity, Relinker, Table};
use crate::checker::{Checked, Checker};
use crate::typed::{BlockId, Linkage, ProcId, Storage, TypeId, VarId};
use cranelift_entity::EntityRef;
use farro_source::{Diagnostic, Span};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};

/// An index into a list of files, and a position among that file's entities.
type Identity = (usize, usize);

#[derive(Serialize, Deserialize)]
pub(super) struct Contents {
    /// The files that identities refer to. This file itself has no fingerprint here.
    origins: Vec<(String, Option<Fingerprint>)>,
    /// Within the file, an id of any kind is an index into this list.
    entities: Vec<(Identity, Entity)>,
    exports: Exports,
}

impl Entity {
    fn table(&self) -> Table {
        match self {
            Entity::Variable(_) | Entity::Mapped(..) => Table::Variables,
            Entity::Procedure(_) => Table::Procedures,
            Entity::Type(_) => Table::Types,
            Entity::Block(_) => Table::Blocks,
        }
    }
}

impl Contents {
    /// Whether each index leads to a file, or to an entity of the right kind.
    pub fn is_closed(&mut self) -> bool {
        let tables: Vec<Table> = self.entities.iter().map(|(_, entity)| entity.table()).collect();
        let mut is_closed = self.entities.iter().all(|((origin, _), _)| *origin < self.origins.len());
        let mut relinker = Relinker(|table, index| {
            is_closed &= tables.get(index) == Some(&table);
            index
        });
        self.entities.iter_mut().for_each(|(_, entity)| relinker.entity(entity));
        relinker.exports(&mut self.exports);
        is_closed
    }
}

#[derive(Default)]
pub(super) struct Identities {
    origins: IndexMap<String, Option<Fingerprint>, FxBuildHasher>,
    of_entity: FxHashMap<(Table, usize), Identity>,
    /// The index of each identity's entity in its table.
    entity_of: FxHashMap<Identity, usize>,
}

impl Identities {
    pub fn set_fingerprint(&mut self, origin: &str, fingerprint: Fingerprint) {
        self.origins.insert(origin.into(), Some(fingerprint));
    }

    pub fn is_published(&self, id: VarId) -> bool {
        self.of_entity.contains_key(&(Table::Variables, id.index()))
    }

    /// For an entity of another compiler's module, which has no position in a file of ours.
    pub fn record_by_name(&mut self, name: String, table: Table, index: usize) {
        let (origin, _) = self.origins.insert_full(name, Some(Fingerprint::default()));
        self.record(table, index, (origin, 0));
    }

    pub fn find_by_name(&self, name: &str) -> Option<usize> {
        self.entity_of.get(&(self.origins.get_index_of(name)?, 0)).copied()
    }

    fn record(&mut self, table: Table, index: usize, identity: Identity) {
        self.of_entity.insert((table, index), identity);
        self.entity_of.insert(identity, index);
    }
}

impl Checker<'_> {
    pub(super) fn pack(&mut self, file_name: &str, exports: &Exports) -> Contents {
        let (own, _) = self.modules.identities.origins.insert_full(file_name.into(), None);
        let mut reached: IndexSet<(Table, usize), FxBuildHasher> = IndexSet::default();
        let mut origins: IndexSet<usize, FxBuildHasher> = IndexSet::from_iter([own]);
        let mut exports = exports.clone();
        Relinker(|table, index| reached.insert_full((table, index)).0).exports(&mut exports);
        // The main program maps the arrays of all modules, even those that it cannot name.
        let mapped =
            self.program.mappings.iter().filter(|(_, mapping)| mapping.is_in_module && file_name.ends_with("mod"));
        reached.extend(mapped.map(|(id, _)| (Table::Variables, id.index())));
        let mut entities = Vec::new();
        while let Some(&(table, index)) = reached.get_index(entities.len()) {
            let mut entity = self.as_seen_from_outside(table, index);
            Relinker(|table, index| reached.insert_full((table, index)).0).entity(&mut entity);
            let identities = &mut self.modules.identities;
            // A COMMON block belongs to no module: its symbol identifies it.
            let is_common = matches!(&entity, Entity::Block(block) if block.linkage == Some(Linkage::Common));
            let known = identities.of_entity.get(&(table, index)).copied().filter(|_| !is_common);
            let (origin, position) = known.unwrap_or((own, entities.len()));
            identities.record(table, index, (origin, position));
            entities.push(((origins.insert_full(origin).0, position), entity));
        }
        let known = &self.modules.identities.origins;
        let origins = origins.into_iter().filter_map(|origin| known.get_index(origin));
        Contents {
            origins: origins.map(|(name, fingerprint)| (name.clone(), *fingerprint)).collect(),
            entities,
            exports,
        }
    }

    /// A copy of an entity without the storage that only its own object file defines.
    fn as_seen_from_outside(&self, table: Table, index: usize) -> Entity {
        match table {
            Table::Procedures => Entity::Procedure(self.program[ProcId::new(index)].clone()),
            Table::Types => Entity::Type(self.program[TypeId::new(index)].clone()),
            Table::Variables => {
                let mut variable = self.program[VarId::new(index)].clone();
                if let Storage::Static { linkage, image, .. } = &mut variable.storage {
                    (*linkage, *image) = (Linkage::Imported, None);
                }
                match self.program.mappings.get(&VarId::new(index)) {
                    Some(mapping) => Entity::Mapped(variable, mapping.clone()),
                    None => Entity::Variable(variable),
                }
            }
            Table::Blocks => {
                let mut block = self.program[BlockId::new(index)].clone();
                let is_common = self.common_blocks.contains_key(&block.symbol);
                (block.linkage, block.image) =
                    (Some(if is_common { Linkage::Common } else { Linkage::Imported }), None);
                Entity::Block(block)
            }
        }
    }

    pub(super) fn unpack(
        &mut self,
        file_name: &str,
        contents: Contents,
        own: Fingerprint,
        span: Span,
    ) -> Checked<Exports> {
        let Contents { origins, entities, mut exports } = contents;
        let mut origin_indices = Vec::new();
        for (name, fingerprint) in origins {
            if crate::intrinsics::MODULES.contains(&name.as_str()) {
                self.intrinsic_module(&name, span)?;
            }
            let fingerprint = Some(fingerprint.unwrap_or(own));
            let entry = self.modules.identities.origins.entry(name.clone());
            origin_indices.push(entry.index());
            if *entry.or_insert(fingerprint) != fingerprint {
                let culprit = if name == file_name { "a module used earlier" } else { file_name };
                let error =
                    Diagnostic::error(span, format!("{culprit} was compiled against another version of {name}"));
                return Err(self.report(error.with_help(format!("recompile the modules that use {name}"))));
            }
        }

        // Entities refer to each other in cycles, so all get their ids before any is added.
        let mut indices = Vec::with_capacity(entities.len());
        let mut fresh = Vec::new();
        let mut lengths = [self.program.variables.len(), self.program.procedures.len(), self.program.types.len()];
        for ((origin, position), entity) in entities {
            let identity = (origin_indices[origin], position);
            if let Some(&index) = self.modules.identities.entity_of.get(&identity) {
                indices.push(index);
                continue;
            }
            let table = entity.table();
            let index = match &entity {
                Entity::Block(block) if block.linkage == Some(Linkage::Common) => {
                    let id = self.common_block(&block.symbol, Span::default());
                    let merged = &mut self.program[id];
                    (merged.size, merged.align) = (merged.size.max(block.size), merged.align.max(block.align));
                    id.index()
                }
                Entity::Block(block) => self.program.blocks.push(block.clone()).index(),
                _ => {
                    lengths[table as usize] += 1;
                    lengths[table as usize] - 1
                }
            };
            self.modules.identities.record(table, index, identity);
            indices.push(index);
            fresh.push(entity);
        }
        let mut relinker = Relinker(|_, index: usize| indices[index]);
        for mut entity in fresh {
            relinker.entity(&mut entity);
            match entity {
                Entity::Variable(variable) => _ = self.program.variables.push(variable),
                Entity::Procedure(procedure) => _ = self.program.procedures.push(procedure),
                Entity::Type(ty) => _ = self.program.types.push(ty),
                Entity::Block(_) => {}
                Entity::Mapped(variable, mapping) => {
                    _ = self.program.mappings.insert(self.program.variables.push(variable), mapping)
                }
            }
        }
        relinker.exports(&mut exports);
        Ok(exports)
    }
}

#[cfg(test)]
mod tests {
    use super::super::file;
    use super::*;
    use crate::scope::Symbol;

    #[test]
    fn a_name_that_leads_nowhere_makes_a_file_damaged() {
        let mut contents = Contents { origins: Vec::new(), entities: Vec::new(), exports: Exports::default() };
        assert!(file::decode(&file::encode(&contents).0).is_ok());
        contents.exports.symbols.insert("x".into(), Symbol::Variable(VarId::new(0)));
        assert_eq!(file::decode(&file::encode(&contents).0).err().as_deref(), Some("it is damaged"));
    }
}
