//! Describes procedures and source lines in DWARF, for debuggers and profilers.

use super::Writer;
use super::tables::Table;
use crate::code::{Code, function_address};
use crate::{Error, Options};
use farro_ir::low::{Function, Module};
use farro_ir::{Linkage, Symbol};
use farro_source::Span;
use farro_targets::Arch;
use gimli::write::{
    AttributeValue, DwarfUnit, FileId, LineProgram, LineString, Range, RangeList, Sections, UnitEntryId,
};
use object::SectionKind;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

const ENCODING: gimli::Encoding = gimli::Encoding { address_size: 8, format: gimli::Format::Dwarf32, version: 4 };

fn path_bytes(path: &Path) -> Vec<u8> {
    let bytes = path.as_os_str().as_bytes();
    // DWARF has no way to write an empty name.
    if bytes.is_empty() { b".".to_vec() } else { bytes.to_vec() }
}

pub(super) fn string(text: impl Into<Vec<u8>>) -> AttributeValue {
    AttributeValue::String(text.into())
}

pub(super) struct Describer {
    pub dwarf: DwarfUnit,
    pub frame_pointer: gimli::Register,
    /// The type of array bounds.
    pub index_type: UnitEntryId,
    /// What addresses count in: the functions, and then data.
    symbols: Vec<Symbol>,
    /// By our own `FileId`.
    files: Vec<FileId>,
}

impl Writer<'_> {
    pub(super) fn debug_tables(&mut self, module: &Module, codes: &[Code]) -> Result<(), Error> {
        let directory = std::env::current_dir().map_err(Error::new)?;
        let mut describer = Describer::new(&directory, self.options, module, codes);
        for (index, (function, code)) in module.functions.iter().zip(codes).enumerate() {
            let procedure = describer.procedure(index, function, code);
            if let Some((object, slot)) = code.record
                && let Some(scope) = &function.objects[object].describes
            {
                describer.variables(procedure, scope, slot);
            }
            describer.lines(index, function, code);
        }
        let mut tables = Sections::new(Table::new());
        describer.dwarf.write(&mut tables).map_err(Error::new)?;
        let mut sections = Vec::new();
        tables.for_each(|id, table| {
            if !table.is_empty() {
                sections.push((id, self.add_table(id.name(), SectionKind::Debug, 1, table)));
            }
            Ok::<(), Error>(())
        })?;
        let symbols: Vec<_> = describer.symbols.iter().map(|name| self.symbol(name)).collect();
        for &(id, section) in &sections {
            if let Some(table) = tables.get(id) {
                self.relocate_table(section, table, &symbols, &sections)?;
            }
        }
        Ok(())
    }
}

impl Describer {
    fn new(directory: &Path, options: &Options, module: &Module, codes: &[Code]) -> Describer {
        let sources = options.sources;
        let name = path_bytes(sources.first().map_or(Path::new(""), |path| path));
        let mut dwarf = DwarfUnit::new(ENCODING);
        let (folder, file) = (LineString::String(path_bytes(directory)), LineString::String(name.clone()));
        let mut program = LineProgram::new(ENCODING, gimli::LineEncoding::default(), folder, None, file, None);
        let folder = program.default_directory();
        let files =
            sources.iter().map(|path| program.add_file(LineString::String(path_bytes(path)), folder, None)).collect();
        dwarf.unit.line_program = program;
        let range = |(index, code): (usize, &Code)| Range::StartLength {
            begin: function_address(index),
            length: code.bytes.len() as u64,
        };
        let ranges = dwarf.unit.ranges.add(RangeList(codes.iter().enumerate().map(range).collect()));
        let root = dwarf.unit.get_mut(dwarf.unit.root());
        root.set(gimli::DW_AT_producer, string(concat!("farro ", env!("CARGO_PKG_VERSION"))));
        root.set(gimli::DW_AT_language, AttributeValue::Language(gimli::DW_LANG_Fortran08));
        root.set(gimli::DW_AT_identifier_case, AttributeValue::IdentifierCase(gimli::DW_ID_down_case));
        root.set(gimli::DW_AT_name, string(name));
        root.set(gimli::DW_AT_comp_dir, string(path_bytes(directory)));
        root.set(gimli::DW_AT_ranges, AttributeValue::RangeListRef(ranges));
        let index_type = dwarf.unit.add(dwarf.unit.root(), gimli::DW_TAG_base_type);
        let entry = dwarf.unit.get_mut(index_type);
        entry.set(gimli::DW_AT_name, string("integer(kind=8)"));
        entry.set(gimli::DW_AT_encoding, AttributeValue::Encoding(gimli::DW_ATE_signed));
        entry.set(gimli::DW_AT_byte_size, AttributeValue::Udata(8));
        let frame_pointer = match options.machine.arch {
            Arch::X86_64 => gimli::X86_64::RBP,
            Arch::Aarch64 => gimli::AArch64::X29,
        };
        let symbols = module.functions.iter().map(|function| function.name.clone()).collect();
        Describer { dwarf, frame_pointer, index_type, symbols, files }
    }

    /// The number by which an address names `symbol`.
    pub fn data_symbol(&mut self, symbol: &Symbol) -> usize {
        self.symbols.push(symbol.clone());
        self.symbols.len() - 1
    }

    fn file(&self, span: Span) -> Option<FileId> {
        self.files.get(span.file.0 as usize).copied().filter(|_| !span.is_generated())
    }

    fn procedure(&mut self, index: usize, function: &Function, code: &Code) -> UnitEntryId {
        let file = self.file(function.span);
        let id = self.dwarf.unit.add(self.dwarf.unit.root(), gimli::DW_TAG_subprogram);
        let entry = self.dwarf.unit.get_mut(id);
        entry.set(gimli::DW_AT_name, string(function.source_name.as_str()));
        entry.set(gimli::DW_AT_linkage_name, string(function.name.as_str()));
        entry.set(gimli::DW_AT_external, AttributeValue::Flag(function.linkage != Linkage::Internal));
        entry.set(gimli::DW_AT_low_pc, AttributeValue::Address(function_address(index)));
        entry.set(gimli::DW_AT_high_pc, AttributeValue::Udata(code.bytes.len() as u64));
        if file.is_some() {
            entry.set(gimli::DW_AT_decl_file, AttributeValue::FileIndex(file));
            entry.set(gimli::DW_AT_decl_line, AttributeValue::Udata(function.span.start.line.into()));
        }
        id
    }

    fn lines(&mut self, index: usize, function: &Function, code: &Code) {
        let mut rows: Vec<_> = [(0, function.span)]
            .iter()
            .chain(&code.lines)
            .filter_map(|&(offset, span)| Some((offset, self.file(span)?, span.start.line)))
            .collect();
        rows.dedup_by_key(|&mut (_, file, line)| (file, line));
        let program = &mut self.dwarf.unit.line_program;
        program.begin_sequence(Some(function_address(index)));
        for (number, (offset, file, line)) in rows.into_iter().enumerate() {
            let row = program.row();
            (row.address_offset, row.file, row.line) = (offset.into(), file, line.into());
            row.prologue_end = number == 1;
            program.generate_row();
        }
        program.end_sequence(code.bytes.len() as u64);
    }
}
