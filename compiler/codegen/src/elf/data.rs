//! Puts each global in the section that suits it.
//!
//! On x86-64 large globals go to sections that the linker places last. Code reaches them through the global
//! offset table, so a program may have far more than 2 GB of them.

use super::{Writer, relocation_flags};
use crate::Error;
use farro_ir::{Global, Linkage};
use farro_targets::Arch;
use object::read::elf::{FileHeader, SectionHeader, Sym};
use object::write::{SectionId, StandardSection, SymbolSection};
use object::{LittleEndian, RelocationKind, SectionFlags, SectionKind, SymbolFlags, SymbolScope, elf};

const LARGE_BYTES: u64 = 1 << 22;

/// Not every linker knows large common symbols and large data, so only globals that risk overflow become those.
const HUGE_BYTES: u64 = 1 << 27;

const SHF_X86_64_LARGE: u32 = 0x1000_0000;
const SHN_X86_64_LCOMMON: u16 = 0xff02;

impl Writer<'_> {
    pub(super) fn has_large_sections(&self) -> bool {
        self.options.machine.arch == Arch::X86_64
    }

    pub(super) fn globals(&mut self, globals: &[Global]) -> Result<(), Error> {
        let (mut large_blank, mut large_data) = (None, None);
        for global in globals {
            let id = self.symbol(&global.name);
            let symbol = self.object.symbol_mut(id);
            if !symbol.is_undefined() {
                return Err(Error::new(format!("`{}` is defined twice", global.name)));
            }
            if global.linkage == Linkage::Internal {
                symbol.scope = SymbolScope::Compilation;
            }
            let (bytes, align) = (global.bytes.max(1), u64::from(global.align.max(1)));
            let is_blank = global.image.addresses.is_empty() && global.image.bytes.iter().all(|&byte| byte == 0);
            if is_blank && global.linkage == Linkage::Common {
                (symbol.section, symbol.size, symbol.value) = (SymbolSection::Common, bytes, align);
                // With the default type, `STT_COMMON`, an executable would not share it with its libraries.
                symbol.flags =
                    SymbolFlags::Elf { st_info: elf::STB_GLOBAL << 4 | elf::STT_OBJECT, st_other: elf::STV_DEFAULT };
            } else if is_blank && bytes >= LARGE_BYTES && self.has_large_sections() {
                let section =
                    *large_blank.get_or_insert_with(|| self.large_section(".lbss", SectionKind::UninitializedData));
                self.object.add_symbol_bss(id, section, bytes, align);
            } else if is_blank && !global.read_only {
                let section = self.object.section_id(StandardSection::UninitializedData);
                self.object.add_symbol_bss(id, section, bytes, align);
            } else {
                let section = if bytes >= HUGE_BYTES && self.has_large_sections() {
                    *large_data.get_or_insert_with(|| self.large_section(".ldata", SectionKind::Data))
                } else {
                    self.object.section_id(match global.read_only {
                        false => StandardSection::Data,
                        true if global.image.addresses.is_empty() => StandardSection::ReadOnlyData,
                        true => StandardSection::ReadOnlyDataWithRel,
                    })
                };
                let mut image = global.image.bytes.clone();
                image.resize(bytes as usize, 0);
                let start = self.object.add_symbol_data(id, section, &image, align);
                for (offset, target, addend) in &global.image.addresses {
                    let (target, flags) = (self.symbol(target), relocation_flags(RelocationKind::Absolute, 8));
                    self.relocate(section, start + offset, target, *addend, flags)?;
                }
            }
        }
        Ok(())
    }

    fn large_section(&mut self, name: &str, kind: SectionKind) -> SectionId {
        let section = self.object.add_section(Vec::new(), name.into(), kind);
        let sh_flags = (elf::SHF_ALLOC | elf::SHF_WRITE | SHF_X86_64_LARGE).into();
        self.object.section_mut(section).flags = SectionFlags::Elf { sh_flags };
        section
    }
}

/// Edits the finished file, because the object writer cannot express a large common symbol.
pub fn mark_large_commons(file: &mut [u8]) -> object::Result<()> {
    type Symbol = elf::Sym64<LittleEndian>;
    let sections = elf::FileHeader64::<LittleEndian>::parse(&*file)?.sections(LittleEndian, &*file)?;
    let symbols = sections.symbols(LittleEndian, &*file, elf::SHT_SYMTAB)?;
    let table = sections.section(symbols.section())?.sh_offset(LittleEndian) as usize;
    let is_large = |symbol: &Symbol| symbol.is_common(LittleEndian) && symbol.st_size(LittleEndian) >= HUGE_BYTES;
    let large: Vec<usize> =
        symbols.enumerate().filter(|(_, symbol)| is_large(symbol)).map(|(index, _)| index.0).collect();
    for index in large {
        let field = table + index * size_of::<Symbol>() + std::mem::offset_of!(Symbol, st_shndx);
        file[field..field + 2].copy_from_slice(&SHN_X86_64_LCOMMON.to_le_bytes());
    }
    Ok(())
}
