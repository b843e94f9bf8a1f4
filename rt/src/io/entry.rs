//! The entry points of `farro_abi::io`. Each trusts its arguments to be as that module describes them.

use std::cell::RefCell;
use std::ffi::CStr;
use std::mem::ManuallyDrop;

use farro_abi::implements;
use farro_abi::io::{Category, ChildArguments, Editing, Specifier, Verb};

use super::item::{Run, assign_text};
use super::list::designator::{Dimension, Field};
use super::statement::Statement;
use super::text::Internal;
use crate::program::{Place, text_at};

thread_local! {
    /// Statements not in progress. There are several after a function in an I/O list has done I/O of its own.
    /// They are never dropped, so that exit handlers can still do I/O.
    static SPARE: ManuallyDrop<RefCell<Vec<*mut Statement>>> = const { ManuallyDrop::new(RefCell::new(Vec::new())) };
}

/// # Safety
/// `handle` must be from `farro_io_begin` on this thread, and not yet ended.
unsafe fn statement<'a>(handle: *mut u8) -> &'a mut Statement {
    // SAFETY: compiled code makes one call at a time on a statement.
    unsafe { &mut *handle.cast() }
}

implements!(io::io_begin, farro_io_begin);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_io_begin(
    verb: Verb,
    editing: Editing,
    flags: i32,
    unit: i64,
    text: *const u8,
    length: i64,
    place: *const u8,
) -> *mut u8 {
    let spare = SPARE.with(|spare| spare.borrow_mut().pop());
    let handle = spare.unwrap_or_else(|| Box::into_raw(Box::new(Statement::new()))).cast();
    // SAFETY: see the top of the file.
    unsafe { statement(handle).begin(verb, editing, flags, unit, text_at(text, length), Place::new(place)) };
    handle
}

implements!(io::io_internal, farro_io_internal);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_io_internal(
    handle: *mut u8,
    category: Category,
    data: *mut u8,
    bytes: i64,
    count: i64,
    stride: i64,
) {
    // SAFETY: see the top of the file.
    unsafe {
        statement(handle).internal =
            Some(Internal { records: Run::new(category, data, bytes, count, stride), passed: 0 })
    };
}

implements!(io::io_set_number, farro_io_set_number);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_io_set_number(handle: *mut u8, specifier: Specifier, value: i64) {
    // SAFETY: see the top of the file.
    unsafe { statement(handle) }.given.set_number(specifier, value);
}

implements!(io::io_set_text, farro_io_set_text);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_io_set_text(handle: *mut u8, specifier: Specifier, text: *const u8, length: i64) {
    // SAFETY: see the top of the file.
    unsafe { statement(handle).given.set_text(specifier, text_at(text, length)) };
}

implements!(io::io_write, farro_io_write);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_io_write(
    handle: *mut u8,
    category: Category,
    data: *const u8,
    bytes: i64,
    count: i64,
    stride: i64,
) -> i32 {
    // SAFETY: the statement's verb decides the direction, so the items are only read.
    unsafe { farro_io_read(handle, category, data.cast_mut(), bytes, count, stride) }
}

implements!(io::io_read, farro_io_read);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_io_read(
    handle: *mut u8,
    category: Category,
    data: *mut u8,
    bytes: i64,
    count: i64,
    stride: i64,
) -> i32 {
    // SAFETY: see the top of the file.
    let (statement, run) = unsafe { (statement(handle), Run::new(category, data, bytes, count, stride)) };
    statement.items(run);
    statement.iostat()
}

implements!(io::io_defined_begin, farro_io_defined_begin);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_io_defined_begin(handle: *mut u8, arguments: *mut ChildArguments) -> i32 {
    // SAFETY: see the top of the file. Any bytes are valid arguments.
    let (statement, arguments) = unsafe { (statement(handle), &mut *arguments) };
    statement.lend(arguments);
    statement.iostat()
}

implements!(io::io_defined_end, farro_io_defined_end);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_io_defined_end(handle: *mut u8, arguments: *const ChildArguments) {
    // SAFETY: see the top of the file.
    unsafe { statement(handle).take_back(&*arguments) };
}

implements!(io::io_namelist_field, farro_io_namelist_field);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_io_namelist_field(
    handle: *mut u8,
    name: *const u8,
    depth: i32,
    category: Category,
    bytes: i64,
    offset: i64,
) {
    // SAFETY: see the top of the file.
    let (statement, name) = unsafe { (statement(handle), CStr::from_ptr(name.cast()).to_string_lossy().into_owned()) };
    let field = Field { name, category, bytes, offset, dimensions: Vec::new(), components: Vec::new(), procedure: 0 };
    statement.transfer.namelist.describe(field, depth as usize);
}

implements!(io::io_namelist_dimension, farro_io_namelist_dimension);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_io_namelist_dimension(handle: *mut u8, lower: i64, extent: i64, stride: i64) {
    // SAFETY: see the top of the file.
    if let Some(field) = unsafe { statement(handle) }.transfer.namelist.field_at(usize::MAX) {
        field.dimensions.push(Dimension { lower, extent, stride });
    }
}

implements!(io::io_namelist_object, farro_io_namelist_object);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_io_namelist_object(handle: *mut u8, data: *mut u8) -> i64 {
    let mut found = None;
    // SAFETY: see the top of the file.
    unsafe { statement(handle).step(|transfer, medium| transfer.namelist_object(medium, data).map(|it| found = it)) };
    found.map_or(0, |it| (it.address as i64 - data as i64) << farro_abi::io::PROCEDURE_BITS | i64::from(it.procedure))
}

implements!(io::io_namelist_procedure, farro_io_namelist_procedure);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_io_namelist_procedure(handle: *mut u8, number: i32) {
    // SAFETY: see the top of the file.
    if let Some(field) = unsafe { statement(handle) }.transfer.namelist.field_at(usize::MAX) {
        field.procedure = number;
    }
}

implements!(io::io_namelist_again, farro_io_namelist_again);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_io_namelist_again(handle: *mut u8) -> i32 {
    let mut again = false;
    // SAFETY: see the top of the file.
    unsafe { statement(handle) }.step(|transfer, _| transfer.namelist.again().map(|answer| again = answer));
    again.into()
}

implements!(io::io_get_number, farro_io_get_number);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_io_get_number(handle: *mut u8, specifier: Specifier, old: i64) -> i64 {
    // SAFETY: see the top of the file.
    unsafe { statement(handle) }.number(specifier).unwrap_or(old)
}

implements!(io::io_get_text, farro_io_get_text);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_io_get_text(handle: *mut u8, specifier: Specifier, text: *mut u8, length: i64) {
    // SAFETY: see the top of the file.
    let (statement, mut variable) = unsafe { (statement(handle), Run::new(Category::Character, text, length, 1, 0)) };
    if let Some(answer) = statement.text(specifier) {
        assign_text(variable.item_mut(0), answer);
    }
}

implements!(io::io_end, farro_io_end);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_io_end(handle: *mut u8, _internal: *mut u8) -> i32 {
    // SAFETY: see the top of the file.
    let iostat = unsafe { statement(handle) }.end();
    SPARE.with(|spare| spare.borrow_mut().push(handle.cast()));
    iostat
}
