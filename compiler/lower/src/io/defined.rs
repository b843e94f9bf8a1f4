//! Items with a defined input/output procedure: one call of it for each element.

use super::word;
use crate::Lowerer;
use crate::array::Array;
use crate::value::{Element, Place};
use farro_abi::io::{self as abi, ChildArguments};
use farro_ir::high::Expr;
use farro_ir::{Cond, Scalar};
use farro_sema::typed::{Call, Type};
use std::mem::offset_of;

/// The number of dummy arguments of a procedure for formatted transfers.
const FORMATTED_DUMMIES: usize = 6;

pub fn transfer(l: &mut Lowerer, handle: &Expr, call: &Call) {
    let item = l.section(call.arguments[0].expr().expect("the item is the argument"));
    let item = l.pin_section(item);
    l.for_each_place(&item, |l, element| transfer_element(l, handle, call, element));
}

pub fn transfer_element(l: &mut Lowerer, handle: &Expr, call: &Call, element: Place) {
    let block = l.scratch((size_of::<ChildArguments>() as i64).into());
    let field = |offset: usize| block.clone().field(offset as i64);
    let integer = |offset| Place::new(field(offset), Type::Integer(4));
    let text = |offset, length| Place { at: field(offset), element: Element::text(Type::Character(1), length) };
    let args = vec![handle.clone(), block.clone().address()];
    let status = l.ask(abi::io_defined_begin::ENTRY, args.clone());
    l.when(status.compare(Cond::Eq, word(0)), |l| {
        let mut arguments: Vec<Array> = vec![element.into(), integer(offset_of!(ChildArguments, unit)).into()];
        if l.program[call.interface].dummies.len() == FORMATTED_DUMMIES {
            let length = l.pin(field(offset_of!(ChildArguments, iotype_length)).load(Scalar::I64));
            let count = l.pin(field(offset_of!(ChildArguments, value_count)).load(Scalar::I64));
            arguments.push(text(offset_of!(ChildArguments, iotype), length).into());
            arguments.push(l.packed(integer(offset_of!(ChildArguments, values)), vec![(1.into(), count)]).into());
        }
        arguments.push(integer(offset_of!(ChildArguments, iostat)).into());
        arguments.push(text(offset_of!(ChildArguments, iomsg), (abi::CHILD_TEXT_LENGTH as i64).into()).into());
        l.call_instead_with(call, arguments);
        l.run(abi::io_defined_end::ENTRY, args);
    });
}
