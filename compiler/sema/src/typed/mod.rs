//! The typed program: one source file with every name resolved, every expression typed and all storage laid out.
//!
//! It needs nothing from the syntax tree. Entities from used modules sit in the same tables as the file's own, so
//! the tables hold much that the file never touches: start from [`Program::bodies`], [`Program::statics`] and
//! [`Program::defined_types`], and declare the rest on first reference.

mod constant;
mod entity;
mod expr;
mod hpf;
mod intrinsic;
mod io;
mod openmp;
mod stmt;
mod types;
mod walk;

pub use constant::*;
pub use entity::*;
pub use expr::*;
pub use hpf::*;
pub use intrinsic::*;
pub use io::*;
pub use openmp::*;
pub use stmt::*;
pub use types::*;

use cranelift_entity::{PrimaryMap, entity_impl};
use serde::{Deserialize, Serialize};
use std::ops::{Index, IndexMut};

#[derive(Debug, Default)]
pub struct Program {
    pub variables: PrimaryMap<VarId, Variable>,
    pub procedures: PrimaryMap<ProcId, Procedure>,
    pub types: PrimaryMap<TypeId, DerivedType>,
    pub blocks: PrimaryMap<BlockId, StorageBlock>,
    /// What HPF directives say of variables, templates and processors.
    pub mappings: std::collections::BTreeMap<VarId, Mapping>,
    /// The code of this file. A host comes before its internal procedures.
    pub bodies: Vec<Body>,
    /// The module variables that this file must define even if it never uses them. The same goes for every block
    /// whose linkage is `Exported` or `Common`.
    pub statics: Vec<VarId>,
    /// The derived types that this file defines.
    pub defined_types: Vec<TypeId>,
    pub module_files: Vec<ModuleFile>,
    /// The module files that were read, for `-M`.
    pub modules_read: Vec<std::path::PathBuf>,
    /// Whether calls follow the C convention of AArch64, and not that of x86-64.
    pub is_for_aarch64: bool,
    /// Whether any procedure may be running on several of OpenMP's threads.
    pub has_openmp: bool,
}

/// A module file to write: its name within the module directory, and its contents.
#[derive(Debug)]
pub struct ModuleFile {
    pub name: String,
    pub bytes: Vec<u8>,
}

macro_rules! tables {
    ($($id:ident $prefix:literal => $field:ident: $entity:ty;)*) => {$(
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $id(u32);
        entity_impl!($id, $prefix);

        impl Index<$id> for Program {
            type Output = $entity;
            fn index(&self, id: $id) -> &$entity {
                &self.$field[id]
            }
        }

        impl IndexMut<$id> for Program {
            fn index_mut(&mut self, id: $id) -> &mut $entity {
                &mut self.$field[id]
            }
        }
    )*};
}

tables! {
    VarId "var" => variables: Variable;
    ProcId "proc" => procedures: Procedure;
    TypeId "type" => types: DerivedType;
    BlockId "block" => blocks: StorageBlock;
}
