//! Dispatch tables: one for each dynamic type, with its identity, size, helpers and bindings.
//!
//! Every file defines the tables that it needs, so types are told apart by a hash of their names, not by address.

use crate::Lowerer;
use crate::builder::{ObjectKey, is_null};
use crate::lifetime::Helper;
use crate::value::Element;
use farro_ir::high::{Expr, Ref};
use farro_ir::{Cond, Global, Image, Linkage, Object, ObjectId, Scalar, Storage, Symbol};
use farro_sema::typed::Type;

/// A word of a table. An address that is not needed is null.
#[derive(Clone, Copy)]
pub enum Slot {
    Identity,
    Size,
    Parent,
    DefaultValue,
    Helper(Helper),
    Binding(usize),
}

impl Slot {
    fn offset(self) -> u64 {
        8 * match self {
            Slot::Identity => 0,
            Slot::Size => 1,
            Slot::Parent => 2,
            Slot::DefaultValue => 3,
            Slot::Helper(helper) => 4 + helper as u64,
            Slot::Binding(slot) => 7 + slot as u64,
        }
    }
}

/// FNV-1a.
fn hash(name: &str) -> i64 {
    name.bytes().fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
        as i64
}

impl Lowerer<'_> {
    fn type_name(&self, ty: Type) -> String {
        let class = match ty {
            Type::Derived(id) | Type::Class(id) => return self.program[id].link_name.clone(),
            Type::Integer(_) => "integer",
            Type::Real(_) => "real",
            Type::Complex(_) => "complex",
            Type::Logical(_) => "logical",
            Type::Character(_) => "character",
            _ => "unlimited",
        };
        format!("{class}.{}", ty.kind().unwrap_or(0))
    }

    /// The table of `ty`, or of its declared type.
    pub fn table_symbol(&mut self, ty: Type) -> Symbol {
        let name = Symbol::new(format!("{}.table", self.type_name(ty)));
        if self.statics.claim(&name) {
            self.define_table(name.clone(), ty.derived().map_or(ty, Type::Derived));
        }
        name
    }

    fn define_table(&mut self, name: Symbol, ty: Type) {
        let derived = ty.derived().map(|id| &self.program[id]);
        let (size, mut entries) = (self.program.size_of(ty), Vec::new());
        if let Some(derived) = derived {
            entries.extend(derived.parent.map(|parent| (Slot::Parent, self.table_symbol(Type::Derived(parent)))));
            if let Some(image) = &derived.default_image {
                entries.push((Slot::DefaultValue, self.image_symbol(image, size, ty)));
            }
            for helper in [Helper::Clone, Helper::Release, Helper::Finalize] {
                entries.extend(self.helper(helper, ty).map(|symbol| (Slot::Helper(helper), symbol)));
            }
            for (slot, binding) in derived.bindings.iter().enumerate().filter(|(_, binding)| !binding.is_deferred) {
                entries.push((Slot::Binding(slot), Symbol::new(&self.program[binding.procedure].link_name)));
            }
        }
        let bytes = Slot::Binding(derived.map_or(0, |derived| derived.bindings.len())).offset();
        let mut contents = [hash(&self.type_name(ty)).to_le_bytes(), size.to_le_bytes()].concat();
        contents.resize(bytes as usize, 0);
        let addresses = entries.into_iter().map(|(slot, symbol)| (slot.offset(), symbol, 0)).collect();
        let image = Image { bytes: contents, addresses };
        self.module.globals.push(Global { name, linkage: Linkage::Internal, bytes, align: 8, read_only: true, image });
    }

    /// Stands for all tables and default values, when they are reached through an address.
    pub fn tables_object(&mut self) -> ObjectId {
        let objects = &mut self.frame.proc.objects;
        let new = || objects.push(Object { read_only: true, ..Object::new("", Storage::Pointee) });
        *self.frame.objects.entry(ObjectKey::DispatchTables).or_insert_with(new)
    }

    pub fn table_entry(&mut self, table: Expr, slot: Slot) -> Expr {
        Ref::new(self.tables_object(), table).field(slot.offset() as i64).load(Scalar::I64)
    }

    pub fn dynamic_size(&mut self, table: Expr) -> Expr {
        self.table_entry(table, Slot::Size)
    }

    /// The table of the dynamic type. That of an unallocated or disassociated object is its declared type.
    pub fn table_of(&mut self, element: &Element) -> Expr {
        let symbol = self.table_symbol(element.ty);
        let declared = self.global(symbol, Slot::Binding(0).offset(), true).address();
        match element.table.clone().map(|table| self.pin(table)) {
            Some(table) => self.pin(is_null(table.clone()).select(declared, table)),
            None => declared,
        }
    }

    pub fn binding_address(&mut self, object: &Element, slot: usize, is_passed: bool) -> Expr {
        let table = object.table.clone().filter(|_| is_passed).unwrap_or_else(|| self.table_of(object));
        self.table_entry(table, Slot::Binding(slot))
    }

    pub fn same_type(&mut self, table: Expr, other: Expr) -> Expr {
        self.table_entry(table, Slot::Identity).compare(Cond::Eq, self.table_entry(other, Slot::Identity))
    }

    pub fn is_type(&mut self, table: Expr, ty: Type) -> Expr {
        self.table_entry(table, Slot::Identity).compare(Cond::Eq, hash(&self.type_name(ty)))
    }

    /// Whether the type of `table` is that of `ancestor` or an extension of it.
    pub fn extends_type(&mut self, table: Expr, ancestor: Expr) -> Expr {
        let is_unlimited = self.is_type(ancestor.clone(), Type::ClassAny);
        let identity = self.table_entry(ancestor, Slot::Identity);
        let identity = self.pin(identity);
        self.has_ancestor(table, identity) | is_unlimited
    }

    pub fn is_extension_of(&mut self, table: Expr, ty: Type) -> Expr {
        self.has_ancestor(table, hash(&self.type_name(ty)).into())
    }

    fn has_ancestor(&mut self, table: Expr, identity: Expr) -> Expr {
        let current = self.var_with(table);
        self.repeat(|l, done| {
            l.jump_if(is_null(current.into()), done);
            let is_found = l.table_entry(current.into(), Slot::Identity).compare(Cond::Eq, identity);
            l.jump_if(is_found, done);
            let parent = l.table_entry(current.into(), Slot::Parent);
            l.set(current, parent);
        });
        !is_null(current.into())
    }
}
