//! Writes functions, globals and the tables that describe them into one ELF object.

mod data;
mod debug;
mod profile;
mod tables;
mod variables;

use crate::code::Code;
use crate::{Error, Options};
use cranelift_codegen::isa::OwnedTargetIsa;
use cranelift_module::Module as _;
use cranelift_object::{ObjectBuilder, ObjectModule};
use farro_ir::low::Module;
use farro_ir::{Linkage, Symbol};
use object::write::{self, Object, SectionId, StandardSection, SymbolId, SymbolSection};
use object::{RelocationFlags, SymbolFlags, SymbolKind, SymbolScope};
use std::os::unix::ffi::OsStrExt;

struct Writer<'a> {
    object: Object<'static>,
    options: &'a Options<'a>,
    /// By place in the module.
    functions: Vec<SymbolId>,
}

pub fn write(module: &Module, codes: &[Code], options: &Options, target: OwnedTargetIsa) -> Result<Vec<u8>, Error> {
    let common_frame = target.create_systemv_cie().ok_or_else(|| Error::new("the target has no unwind tables"))?;
    let mut writer = Writer::with_functions(module, codes, options, target)?;
    writer.globals(&module.globals)?;
    let text = writer.object.section_id(StandardSection::Text);
    for (index, code) in codes.iter().enumerate() {
        let start = writer.object.symbol(writer.functions[index]).value;
        for relocation in &code.relocations {
            let symbol = writer.symbol(&relocation.symbol);
            let flags = RelocationFlags::Elf { r_type: relocation.kind };
            writer.relocate(text, start + u64::from(relocation.offset), symbol, relocation.addend, flags)?;
        }
    }
    writer.profile_tables(module, codes)?;
    writer.unwind_table(common_frame, codes)?;
    if options.debug_info && !codes.is_empty() {
        writer.debug_tables(module, codes)?;
    }
    if let Some((name, contents)) = options.attachment {
        let id = writer.object.add_section(Vec::new(), name.into(), object::SectionKind::Other);
        writer.object.append_section_data(id, contents, 1);
        writer.object.section_mut(id).flags = object::SectionFlags::Elf { sh_flags: object::elf::SHF_EXCLUDE.into() };
    }
    let mut bytes = writer.object.write().map_err(Error::new)?;
    if writer.has_large_sections() {
        data::mark_large_commons(&mut bytes).map_err(Error::new)?;
    }
    Ok(bytes)
}

impl<'a> Writer<'a> {
    fn with_functions(
        module: &Module,
        codes: &[Code],
        options: &'a Options,
        target: OwnedTargetIsa,
    ) -> Result<Writer<'a>, Error> {
        let name = options.sources.first().and_then(|path| path.file_name()).unwrap_or_default();
        let builder = ObjectBuilder::new(target, name.as_bytes(), cranelift_module::default_libcall_names());
        let mut container = ObjectModule::new(builder.map_err(Error::new)?);
        // Calls carry their own signatures, so the container need know none.
        let signature = container.make_signature();
        let mut ids = Vec::new();
        for (function, code) in module.functions.iter().zip(codes) {
            let linkage = match function.linkage {
                Linkage::Internal => cranelift_module::Linkage::Local,
                Linkage::Export | Linkage::Common => cranelift_module::Linkage::Export,
            };
            let id = container.declare_function(function.name.as_str(), linkage, &signature).map_err(Error::new)?;
            container.define_function_bytes(id, code.align, &code.bytes, &[]).map_err(Error::new)?;
            ids.push(id);
        }
        let product = container.finish();
        let functions = ids.into_iter().map(|id| product.function_symbol(id)).collect();
        Ok(Writer { object: product.object, options, functions })
    }

    /// The symbol of this name, which is imported unless something defines it.
    fn symbol(&mut self, name: &Symbol) -> SymbolId {
        let name = name.as_str().as_bytes();
        self.object.symbol_id(name).unwrap_or_else(|| {
            self.object.add_symbol(write::Symbol {
                name: name.to_vec(),
                value: 0,
                size: 0,
                kind: SymbolKind::Data,
                scope: SymbolScope::Dynamic,
                weak: false,
                section: SymbolSection::Undefined,
                flags: SymbolFlags::None,
            })
        })
    }

    fn relocate(
        &mut self,
        section: SectionId,
        offset: u64,
        symbol: SymbolId,
        addend: i64,
        flags: RelocationFlags,
    ) -> Result<(), Error> {
        self.object.add_relocation(section, write::Relocation { offset, symbol, addend, flags }).map_err(Error::new)
    }
}

fn relocation_flags(kind: object::RelocationKind, bytes: u8) -> RelocationFlags {
    RelocationFlags::Generic { kind, encoding: object::RelocationEncoding::Generic, size: 8 * bytes }
}
