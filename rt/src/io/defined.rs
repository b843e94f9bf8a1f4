//! Defined input/output. While the program's procedure runs, the parent statement lends its file and its place in
//! the record to the child statements on the same unit.

use std::cell::Cell;
use std::mem::ManuallyDrop;

use farro_abi::io::{ChildArguments, Editing};

use super::error::{Code, Error, Result};
use super::file::table::Held;
use super::file::unformatted::Record;
use super::text::{Internal, Medium, State, Text};
use super::transfer::Transfer;

/// What a parent hands to a child, and gets back.
pub struct Loan {
    pub number: i64,
    pub held: Option<Held>,
    pub internal: Option<Internal>,
    pub text: State,
    pub record: Record,
    pub formatted: bool,
}

thread_local! {
    /// The loan of the innermost parent, unless a child has it. No loan outlives its statement.
    static OFFERED: ManuallyDrop<Cell<Option<Box<Loan>>>> = const { ManuallyDrop::new(Cell::new(None)) };
}

/// Puts `loan` on offer, and returns what was.
pub fn exchange(loan: Option<Box<Loan>>) -> Option<Box<Loan>> {
    OFFERED.with(|offered| offered.replace(loan))
}

/// Takes the loan on offer, if it is for this unit.
#[inline]
pub fn claim(number: i64) -> Option<Box<Loan>> {
    let loan = exchange(None)?;
    if loan.number == number { Some(loan) } else { exchange(Some(loan)) }
}

/// Moves to the item's place in the record, and sets the arguments that depend on the editing.
pub fn prepare(transfer: &mut Transfer, medium: Medium, arguments: &mut ChildArguments) -> Result {
    let text = &mut Text { state: &mut transfer.text, medium };
    let (iotype, values): (&[u8], &[i32]) = match transfer.editing {
        Editing::Unformatted => (&[], &[]),
        Editing::Formatted => {
            let defined = transfer.cursor.next_defined(text)?;
            (&defined.iotype, &defined.values)
        }
        Editing::Namelist => {
            transfer.reader.after_value = true;
            (b"NAMELIST", &[])
        }
        _ if text.state.reading => {
            transfer.reader.skip_separator(text)?;
            transfer.reader.after_value = true;
            (b"LISTDIRECTED", &[])
        }
        _ => {
            transfer.writer.separate(text)?;
            (b"LISTDIRECTED", &[])
        }
    };
    let too_long = iotype.len() > arguments.iotype.len() || values.len() > arguments.values.len();
    Code::Format.fail_if(too_long, "DT edit descriptor is too long")?;
    arguments.iotype[..iotype.len()].copy_from_slice(iotype);
    arguments.values[..values.len()].copy_from_slice(values);
    (arguments.iotype_length, arguments.value_count) = (iotype.len() as i64, values.len() as i64);
    arguments.iostat = 0;
    arguments.iomsg.fill(b' ');
    Ok(())
}

/// What the procedure reported. A message with no error is left in `remark`, as gfortran passes that on too.
pub fn outcome(arguments: &ChildArguments, remark: &mut String) -> Result {
    let message = String::from_utf8_lossy(arguments.iomsg.trim_ascii_end()).into_owned();
    match arguments.iostat {
        0 if message.is_empty() => {}
        0 => *remark = message,
        iostat => return Err(Error::new(iostat, message)),
    }
    Ok(())
}

/// Whether this thread is inside the procedure of a defined transfer.
pub fn is_lending_a_unit() -> bool {
    let loan = exchange(None);
    let is_lending = loan.is_some();
    exchange(loan);
    is_lending
}
