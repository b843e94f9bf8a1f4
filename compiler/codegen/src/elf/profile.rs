//! What an object that is built for profiling needs: its constructor, and a map from its code to sites.

use super::{Writer, relocation_flags};
use crate::Error;
use crate::code::Code;
use farro_abi::profile::{CODE_MAP, CONSTRUCTOR};
use farro_ir::low::Module;
use farro_ir::{Global, Image, Linkage, Symbol};
use object::{RelocationKind, SectionFlags, SectionKind, elf};

impl Writer<'_> {
    pub(super) fn profile_tables(&mut self, module: &Module, codes: &[Code]) -> Result<(), Error> {
        let Some(constructor) = module.functions.iter().position(|it| it.name.as_str() == CONSTRUCTOR) else {
            return Ok(());
        };
        let section =
            self.object.add_section(Vec::new(), b".init_array".to_vec(), SectionKind::Elf(elf::SHT_INIT_ARRAY));
        self.object.section_mut(section).flags =
            SectionFlags::Elf { sh_flags: (elf::SHF_ALLOC | elf::SHF_WRITE).into() };
        self.object.append_section_data(section, &[0; 8], 8);
        self.relocate(section, 0, self.functions[constructor], 0, relocation_flags(RelocationKind::Absolute, 8))?;
        if self.object.symbol_id(CODE_MAP.as_bytes()).is_some() {
            self.globals(&[code_map(module, codes)])
        } else {
            Ok(())
        }
    }
}

fn code_map(module: &Module, codes: &[Code]) -> Global {
    let (mut words, mut addresses) = (vec![codes.len() as u64], Vec::new());
    for (function, code) in module.functions.iter().zip(codes) {
        let start = [(0, function.span)];
        let rows = start.iter().chain(&code.lines).filter_map(|&(offset, span)| Some((offset, span.site()?)));
        let mut rows: Vec<_> = rows.collect();
        rows.dedup_by_key(|&mut (_, site)| site);
        addresses.push((8 * words.len() as u64, function.name.clone(), 0));
        words.extend([0, code.bytes.len() as u64, rows.len() as u64]);
        words.extend(rows.into_iter().map(|(offset, site)| u64::from(offset) << 32 | u64::from(site)));
    }
    let image = Image { bytes: words.iter().flat_map(|word| word.to_le_bytes()).collect(), addresses };
    let (name, bytes) = (Symbol::new(CODE_MAP), 8 * words.len() as u64);
    Global { name, linkage: Linkage::Internal, bytes, align: 8, read_only: true, image }
}
