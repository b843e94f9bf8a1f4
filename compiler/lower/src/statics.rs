//! Static data: saved variables, COMMON blocks and constants. Each is defined when first used.

use crate::Lowerer;
use crate::array::Array;
use crate::builder::ObjectKey;
use crate::value::{Element, Place, Value, scalar_type};
use farro_ir::high::{Expr, Ref};
use farro_ir::{Const, Global, Image, Linkage, Object, Storage, Symbol};
use farro_sema::typed::{self, Address, BlockId, Constant, Type, VarId};
use rustc_hash::{FxHashMap, FxHashSet};

#[derive(Default)]
pub struct Statics {
    /// The data and helper procedures that are defined, or being defined.
    defined: FxHashSet<Symbol>,
    constants: FxHashMap<(Vec<u8>, u32), Symbol>,
}

impl Statics {
    /// True the first time only.
    pub fn claim(&mut self, symbol: &Symbol) -> bool {
        self.defined.insert(symbol.clone())
    }
}

/// Arrays of this size or more start on a cache line.
const LARGE_BYTES: u64 = 256;

/// Where the last part of an image that is not zero ends.
fn written_bytes(image: &typed::Image) -> u64 {
    let written = image.runs.iter().filter(|run| run.bytes.iter().any(|&byte| byte != 0));
    let ends = written.map(|run| run.offset + run.bytes.len() as u64 * run.repeat);
    ends.chain(image.addresses.iter().map(|(offset, _)| offset + 8)).max().unwrap_or(0)
}

impl Lowerer<'_> {
    /// Defines what other files may use even if this one does not.
    pub fn define_exported_data(&mut self) {
        let program = self.program;
        for &id in &program.statics {
            self.static_location(id);
        }
        for (id, variable) in &program.variables {
            if variable.is_threadprivate
                && let Some((symbol, _)) = self.static_location(id)
            {
                self.initial_copy(id, &symbol);
            }
        }
        for (id, block) in &program.blocks {
            if matches!(block.linkage, Some(typed::Linkage::Exported | typed::Linkage::Common)) {
                self.block_symbol(id);
            }
        }
    }

    /// The symbol and offset of a variable with static storage.
    pub fn static_location(&mut self, id: VarId) -> Option<(Symbol, u64)> {
        let variable = &self.program[id];
        match &variable.storage {
            typed::Storage::Static { symbol, linkage, image } => {
                let symbol = Symbol::new(symbol);
                if *linkage != typed::Linkage::Imported && self.statics.claim(&symbol) {
                    let is_bare = image.is_none() && *linkage == typed::Linkage::Private;
                    let requested = if is_bare { self.requested_image(&variable.decl) } else { None };
                    let (bytes, align) = (self.static_bytes(id), self.program.storage_align(&variable.decl));
                    self.define_data(symbol.clone(), *linkage, bytes, align, requested.as_ref().or(image.as_ref()));
                }
                Some((symbol, 0))
            }
            typed::Storage::InBlock { block, offset } => Some((self.block_symbol(*block)?, *offset)),
            _ => None,
        }
    }

    /// The size of a variable of constant size, with its deferred length.
    pub fn static_bytes(&self, id: VarId) -> u64 {
        let decl = &self.program[id].decl;
        let length_bytes = if decl.length == Some(typed::Length::Deferred) { 8 } else { 0 };
        self.program.storage_size(decl).unwrap_or(0) + length_bytes
    }

    fn block_symbol(&mut self, id: BlockId) -> Option<Symbol> {
        let block = &self.program[id];
        let (symbol, linkage) = (Symbol::new(&block.symbol), block.linkage?);
        if linkage != typed::Linkage::Imported && self.statics.claim(&symbol) {
            self.define_data(symbol.clone(), linkage, block.size, block.align, block.image.as_ref());
        }
        Some(symbol)
    }

    fn define_data(
        &mut self,
        name: Symbol,
        linkage: typed::Linkage,
        bytes: u64,
        align: u64,
        image: Option<&typed::Image>,
    ) {
        let linkage = match linkage {
            typed::Linkage::Private => Linkage::Internal,
            typed::Linkage::Common if image.is_none() => Linkage::Common,
            _ => Linkage::Export,
        };
        let image = image.map(|image| self.image(image, bytes)).unwrap_or_default();
        let align = if bytes >= LARGE_BYTES { farro_abi::memory::ALIGNMENT as u32 } else { align.max(8) as u32 };
        self.module.globals.push(Global { name, linkage, bytes, align, read_only: false, image });
    }

    fn image(&mut self, image: &typed::Image, bytes: u64) -> Image {
        let end = written_bytes(image);
        let mut resolve = |&(offset, address): &(u64, Address)| {
            let (symbol, addend) = self.resolve(address)?;
            Some((offset, symbol, addend as i64))
        };
        Image {
            bytes: image.to_bytes(end.min(bytes)),
            addresses: image.addresses.iter().filter_map(&mut resolve).collect(),
        }
    }

    fn resolve(&mut self, address: Address) -> Option<(Symbol, u64)> {
        match address {
            Address::Variable(id, offset) => self.static_location(id).map(|(symbol, start)| (symbol, start + offset)),
            Address::Procedure(id) => Some((Symbol::new(&self.program[id].link_name), 0)),
            Address::Table(ty) => Some((self.table_symbol(ty), 0)),
        }
    }

    /// The start of a global that no variable names.
    pub fn global(&mut self, symbol: Symbol, bytes: u64, read_only: bool) -> Ref {
        let objects = &mut self.frame.proc.objects;
        Ref::start(*self.frame.objects.entry(ObjectKey::Global(symbol.clone())).or_insert_with(|| {
            objects.push(Object { read_only, ..Object::new("", Storage::Static { symbol, offset: 0, bytes }) })
        }))
    }

    pub fn zeroed_global(&mut self, symbol: Symbol, linkage: typed::Linkage, bytes: u64) -> Ref {
        if self.statics.claim(&symbol) {
            self.define_data(symbol.clone(), linkage, bytes, 8, None);
        }
        self.global(symbol, bytes, false)
    }

    /// What each thread's copy of the global `symbol`, which holds `id`, starts as: a count, and that many bytes.
    pub fn initial_copy(&mut self, id: VarId, symbol: &Symbol) -> Symbol {
        let (linkage, image) = match &self.program[id].storage {
            typed::Storage::Static { linkage, image, .. } => (Some(*linkage), image),
            typed::Storage::InBlock { block, .. } => (self.program[*block].linkage, &self.program[*block].image),
            _ => unreachable!("a THREADPRIVATE variable is static"),
        };
        let name = Symbol::new(format!("{symbol}.initial"));
        if let Some(linkage) =
            linkage.filter(|&linkage| linkage != typed::Linkage::Imported && self.statics.claim(&name))
        {
            let bytes = image.as_ref().map_or(0, written_bytes);
            let counted = image.clone().map(|image| {
                let mut counted = self.program.image_of(&Constant::Integer(bytes.into()), Type::Integer(8)).0;
                counted.append(image, 8);
                counted
            });
            self.define_data(name.clone(), linkage, 8 + bytes, 8, counted.as_ref());
        }
        name
    }

    fn constant_symbol(&mut self, image: Image, align: u32) -> Symbol {
        let bytes = image.bytes.len() as u64;
        let key = image.addresses.is_empty().then(|| (image.bytes.clone(), align));
        let known = key.as_ref().and_then(|key| self.statics.constants.get(key)).cloned();
        known.unwrap_or_else(|| {
            let name = Symbol::new(format!("constant.{}", self.module.globals.len()));
            self.statics.constants.extend(key.map(|key| (key, name.clone())));
            let linkage = Linkage::Internal;
            self.module.globals.push(Global { name: name.clone(), linkage, bytes, align, read_only: true, image });
            name
        })
    }

    pub fn constant_bytes(&mut self, bytes: &[u8]) -> Ref {
        let symbol = self.constant_symbol(Image { bytes: bytes.to_vec(), addresses: Vec::new() }, 1);
        self.global(symbol, bytes.len() as u64, true)
    }

    /// The address of `text` followed by a zero byte.
    pub fn c_string(&mut self, text: &str) -> Expr {
        self.constant_bytes(&[text.as_bytes(), &[0]].concat()).address()
    }

    /// Read-only memory that holds `image`, of objects of type `ty`.
    pub fn constant_image(&mut self, image: &typed::Image, bytes: u64, ty: Type) -> Ref {
        let symbol = self.image_symbol(image, bytes, ty);
        self.global(symbol, bytes, true)
    }

    pub fn image_symbol(&mut self, image: &typed::Image, bytes: u64, ty: Type) -> Symbol {
        let mut image = self.image(image, bytes);
        image.bytes.resize(bytes as usize, 0);
        self.constant_symbol(image, self.program.align_of(ty) as u32)
    }

    /// Read-only memory that holds `constant`.
    pub fn stored_constant(&mut self, constant: &Constant, ty: Type) -> Ref {
        let (image, bytes) = self.program.image_of(constant, ty);
        self.constant_image(&image, bytes, ty)
    }

    pub fn scalar_constant(&mut self, constant: &Constant, ty: Type) -> Value {
        let scalar = scalar_type(ty);
        let number = |bits: u128| Expr::from(Const::from_bits(scalar, bits));
        match constant {
            Constant::Integer(value) => number(*value as u128).into(),
            Constant::Real(bits) => number(*bits).into(),
            Constant::Complex(re, im) => Value::Complex(number(*re), number(*im)),
            Constant::Logical(value) => Expr::from(*value).into(),
            Constant::Character(bytes) if bytes.len() as i64 == scalar.bytes() => {
                number(bytes.iter().rfold(0, |code, &byte| code << 8 | u128::from(byte))).into()
            }
            Constant::Character(bytes) => {
                let element = Element::text(ty, (bytes.len() as i64 / scalar.bytes()).into());
                Value::Stored(Place { at: self.stored_constant(constant, ty), element })
            }
            _ => Place::new(self.stored_constant(constant, ty), ty).load(),
        }
    }

    pub fn constant(&mut self, constant: &Constant, expr: &typed::Expr) -> Array {
        if expr.rank() == 0 {
            return Array::single(self.scalar_constant(constant, expr.ty), expr.ty);
        }
        let element = Element::text(expr.ty, expr.length.unwrap_or(1).into());
        let first = Place { at: self.stored_constant(constant, expr.ty), element };
        self.packed(first, expr.shape.iter().map(|extent| (1.into(), extent.unwrap_or(0).into())).collect()).into()
    }
}
