//! Input and output statements, as the calls that `farro_abi::io` describes: begin, specifiers, items, queries, end.

mod defined;
mod items;
mod namelist;
mod specifiers;

use crate::Lowerer;
use crate::array::Array;
use crate::section::Section;
use farro_abi::io::{self as abi, Category, Editing, Verb};
use farro_ir::high::{Expr, StmtKind};
use farro_ir::{Cond, Scalar};
use farro_sema::typed::{self, IoFormat, IoKind, IoStmt, IoUnit, Specifier, Type};

pub fn statement(l: &mut Lowerer, stmt: &IoStmt) {
    let handle = begin(l, stmt);
    let internal = match &stmt.unit {
        IoUnit::Internal(variable) => Some(InternalUnit::attach(l, &handle, variable)),
        _ => None,
    };
    specifiers::give(l, &handle, stmt);
    match &stmt.format {
        IoFormat::Namelist(_, members, procedures) => namelist::transfer(l, &handle, members, procedures, stmt.kind),
        _ => items::transfer(l, &handle, stmt),
    }
    specifiers::receive(l, &handle, stmt);
    let records = internal.as_ref().map_or(0.into(), |internal| internal.records.start().address());
    let status = l.ask(abi::io_end::ENTRY, vec![handle, records]);
    if let (Some(InternalUnit { records, original: Some(original) }), IoKind::Write) = (internal, stmt.kind) {
        l.initialize_array(&original, &records.into());
    }
    if let Some(iostat) = stmt.specifier(Specifier::Iostat) {
        let place = l.place(iostat);
        specifiers::store_number(l, place, status.clone());
    }
    let branches =
        [(stmt.err, Cond::Gt, 0), (stmt.end, Cond::Eq, abi::IOSTAT_END), (stmt.eor, Cond::Eq, abi::IOSTAT_EOR)];
    for (label, cond, value) in branches {
        if let Some(label) = label {
            l.when(status.clone().compare(cond, word(value)), |l| l.go_to(label));
        }
    }
}

fn word(value: i32) -> Expr {
    Expr::int(Scalar::I32, value.into())
}

fn category(ty: Type) -> Expr {
    word(match ty {
        Type::Integer(_) => Category::Integer,
        Type::Logical(_) => Category::Logical,
        Type::Real(_) => Category::Real,
        Type::Complex(_) => Category::Complex,
        Type::Character(1) => Category::Character,
        Type::Character(_) => Category::Wide,
        _ => Category::Derived,
    } as i32)
}

/// Whether the program goes on after some kind of failure.
fn handles_failure(stmt: &IoStmt) -> bool {
    flags(stmt) & (abi::HANDLES_ERROR | abi::HANDLES_END | abi::HANDLES_EOR) != 0
}

fn flags(stmt: &IoStmt) -> i32 {
    let has = |specifier| stmt.specifier(specifier).is_some();
    let flags = [
        (abi::HANDLES_ERROR, has(Specifier::Iostat) || stmt.err.is_some()),
        (abi::HANDLES_END, has(Specifier::Iostat) || stmt.end.is_some()),
        (abi::HANDLES_EOR, has(Specifier::Iostat) || stmt.eor.is_some()),
        (abi::NEW_UNIT, has(Specifier::Newunit)),
        (abi::COUNTS_SIZE, has(Specifier::Size)),
        (abi::STRICT, stmt.is_strict),
    ];
    flags.into_iter().filter(|(_, is_set)| *is_set).map(|(flag, _)| flag).sum()
}

fn verb(stmt: &IoStmt) -> Verb {
    match stmt.kind {
        IoKind::Read => Verb::Read,
        IoKind::Write => Verb::Write,
        IoKind::Open => Verb::Open,
        IoKind::Close => Verb::Close,
        IoKind::Inquire if stmt.specifier(Specifier::Iolength).is_some() => Verb::Measure,
        IoKind::Inquire => Verb::Inquire,
        IoKind::Backspace => Verb::Backspace,
        IoKind::Endfile => Verb::Endfile,
        IoKind::Rewind => Verb::Rewind,
        IoKind::Flush => Verb::Flush,
        IoKind::Wait => Verb::Wait,
    }
}

/// Returns the statement's handle.
fn begin(l: &mut Lowerer, stmt: &IoStmt) -> Expr {
    let unit = match &stmt.unit {
        IoUnit::External(number) => l.pinned_index(number),
        _ if stmt.kind == IoKind::Read => abi::INPUT_UNIT.into(),
        _ => abi::OUTPUT_UNIT.into(),
    };
    let call = |l: &mut Lowerer, editing: Editing, text: Expr, length: Expr| {
        let (verb, editing, flags) = (word(verb(stmt) as i32), word(editing as i32), word(flags(stmt)));
        let args = vec![verb, editing, flags, unit.clone(), text, length, l.source_place()];
        l.ask(abi::io_begin::ENTRY, args)
    };
    let call_with_constant = |l: &mut Lowerer, editing, text: &[u8]| {
        let address = l.constant_bytes(text).address();
        call(l, editing, address, (text.len() as i64).into())
    };
    match &stmt.format {
        IoFormat::Unformatted => call(l, Editing::Unformatted, 0.into(), 0.into()),
        IoFormat::ListDirected => call(l, Editing::ListDirected, 0.into(), 0.into()),
        IoFormat::Namelist(group, ..) => call_with_constant(l, Editing::Namelist, group.as_bytes()),
        IoFormat::Text(format) => l.scoped(|l| {
            let text = l.array(format);
            let text = l.in_packed_memory(text);
            let start = text.start().address();
            let bytes = match format.base().filter(|_| format.rank() == 0 && !format.ty.is_character()) {
                Some(array) => {
                    let array = l.section(array);
                    array.start().address() + array.size() * l.element_bytes(array.element()) - start.clone()
                }
                None => text.size() * l.element_bytes(text.element()),
            };
            call(l, Editing::Formatted, start, bytes)
        }),
        IoFormat::Assigned(variable, formats) => {
            let (number, handle) = (l.pinned_index(variable), l.var_with(0));
            for (label, text) in formats {
                l.when(number.clone().compare(Cond::Eq, i64::from(label.0)), |l| {
                    let begun = call_with_constant(l, Editing::Formatted, text);
                    l.emit(StmtKind::Assign(handle, begun));
                });
            }
            l.fail_if(Expr::from(handle).compare(Cond::Eq, 0), "the variable has not been assigned a format label");
            handle.into()
        }
    }
}

struct InternalUnit {
    /// Evenly spaced.
    records: Section,
    /// The variable, if `records` is a copy of it.
    original: Option<Section>,
}

impl InternalUnit {
    fn attach(l: &mut Lowerer, handle: &Expr, variable: &typed::Expr) -> InternalUnit {
        let section = l.section(variable);
        let section = l.pin_section(section);
        let unit = match section.is_packed || section.rank() <= 1 && !section.has_vector_subscript() {
            true => InternalUnit { records: section, original: None },
            false => {
                InternalUnit { records: l.copy_to_temporary(&Array::from(section.clone())), original: Some(section) }
            }
        };
        let records = &unit.records;
        let bytes = l.element_bytes(records.element());
        let stride = if records.is_packed || records.rank() == 0 { bytes.clone() } else { records.stride(0) };
        let args =
            vec![handle.clone(), category(variable.ty), records.start().address(), bytes, records.size(), stride];
        l.run(abi::io_internal::ENTRY, args);
        unit
    }
}
