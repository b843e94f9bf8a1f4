//! Copies DWARF sections into the object with their relocations, and writes the unwind table.

use super::{Writer, relocation_flags};
use crate::Error;
use crate::code::Code;
use gimli::LittleEndian;
use gimli::write::{
    CommonInformationEntry, EhFrame, EndianVec, FrameTable, RelocateWriter, Relocation, RelocationTarget,
};
use object::write::{SectionId, SymbolId};
use object::{RelocationKind, SectionKind};

/// A section as gimli writes it.
#[derive(Clone)]
pub struct Table {
    bytes: EndianVec<LittleEndian>,
    relocations: Vec<Relocation>,
}

impl Table {
    pub fn new() -> Table {
        Table { bytes: EndianVec::new(LittleEndian), relocations: Vec::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.bytes.slice().is_empty()
    }
}

impl RelocateWriter for Table {
    type Writer = EndianVec<LittleEndian>;

    fn writer(&self) -> &Self::Writer {
        &self.bytes
    }

    fn writer_mut(&mut self) -> &mut Self::Writer {
        &mut self.bytes
    }

    fn relocate(&mut self, relocation: Relocation) {
        self.relocations.push(relocation);
    }
}

impl Writer<'_> {
    pub(super) fn unwind_table(&mut self, mut common: CommonInformationEntry, codes: &[Code]) -> Result<(), Error> {
        // Absolute addresses would need relocating at start-up.
        common.fde_address_encoding = gimli::DW_EH_PE_pcrel | gimli::DW_EH_PE_sdata4;
        let mut frames = FrameTable::default();
        let common = frames.add_cie(common);
        for code in codes {
            frames.add_fde(common, code.unwind.clone());
        }
        let mut table = EhFrame(Table::new());
        frames.write_eh_frame(&mut table).map_err(Error::new)?;
        let section = self.add_table(".eh_frame", SectionKind::ReadOnlyData, 8, &table.0);
        self.relocate_table(section, &table.0, &self.functions.clone(), &[])
    }

    pub(super) fn add_table(&mut self, name: &str, kind: SectionKind, align: u64, table: &Table) -> SectionId {
        let section = self.object.add_section(Vec::new(), name.into(), kind);
        self.object.append_section_data(section, table.bytes.slice(), align);
        section
    }

    /// The table's addresses count in `symbols`, and its offsets lead into `sections`.
    pub(super) fn relocate_table(
        &mut self,
        section: SectionId,
        table: &Table,
        symbols: &[SymbolId],
        sections: &[(gimli::SectionId, SectionId)],
    ) -> Result<(), Error> {
        for relocation in &table.relocations {
            let (symbol, offset) = match relocation.target {
                // By way of its section, so that another library's symbol of the same name cannot stand in.
                RelocationTarget::Symbol(index) => {
                    self.object.symbol_section_and_offset(symbols[index]).unwrap_or((symbols[index], 0))
                }
                RelocationTarget::Section(target) => match sections.iter().find(|(id, _)| *id == target) {
                    Some(&(_, target)) => (self.object.section_symbol(target), 0),
                    None => return Err(Error::new(format!("{} is missing", target.name()))),
                },
            };
            let is_relative = relocation.eh_pe.is_some_and(|encoding| encoding.application() == gimli::DW_EH_PE_pcrel);
            let kind = if is_relative { RelocationKind::Relative } else { RelocationKind::Absolute };
            let flags = relocation_flags(kind, relocation.size);
            self.relocate(section, relocation.offset as u64, symbol, relocation.addend + offset as i64, flags)?;
        }
        Ok(())
    }
}
