//! Runs READ and WRITE statements on internal units, through the entry points that compiled code calls.

use farro_abi::io::{Category, Editing, HANDLES_END, HANDLES_EOR, HANDLES_ERROR, Specifier, Verb};
use farro_rt as _;
use std::ffi::{CStr, c_char};
use std::ptr::null;

unsafe extern "C" {
    fn farro_io_begin(
        _: Verb,
        _: Editing,
        flags: i32,
        unit: i64,
        text: *const u8,
        length: i64,
        _: *const u8,
    ) -> *mut u8;
    fn farro_io_internal(statement: *mut u8, _: Category, data: *mut u8, bytes: i64, records: i64, stride: i64);
    fn farro_io_set_text(statement: *mut u8, _: Specifier, text: *const u8, length: i64);
    fn farro_io_read(statement: *mut u8, _: Category, data: *mut u8, bytes: i64, count: i64, stride: i64) -> i32;
    fn farro_io_write(statement: *mut u8, _: Category, data: *const u8, bytes: i64, count: i64, stride: i64) -> i32;
    fn farro_io_namelist_field(
        statement: *mut u8,
        name: *const c_char,
        depth: i32,
        _: Category,
        bytes: i64,
        offset: i64,
    );
    fn farro_io_namelist_dimension(statement: *mut u8, lower: i64, extent: i64, stride: i64);
    fn farro_io_namelist_object(statement: *mut u8, data: *mut u8) -> i64;
    fn farro_io_namelist_again(statement: *mut u8) -> i32;
    fn farro_io_end(statement: *mut u8, internal: *mut u8) -> i32;
}

const TYPES: [(&CStr, Category, i64); 12] = [
    (c"i", Category::Integer, 4),
    (c"x", Category::Real, 8),
    (c"s", Category::Character, 7),
    (c"r", Category::Real, 4),
    (c"l", Category::Logical, 4),
    (c"z", Category::Complex, 16),
    (c"b", Category::Integer, 1),
    (c"n", Category::Integer, 8),
    (c"h", Category::Integer, 16),
    (c"q", Category::Real, 16),
    (c"w", Category::Wide, 12),
    (c"e", Category::Character, 0),
];
const ITEMS: usize = 6;
const GUARD: [u8; 64] = [0xa5; 64];

/// Memory that the runtime is given, with bytes on both sides that it must leave alone.
struct Guarded(Vec<u8>);

impl Guarded {
    fn new(contents: impl IntoIterator<Item = u8>) -> Guarded {
        Guarded(GUARD.into_iter().chain(contents).chain(GUARD).collect())
    }

    fn start(&mut self) -> *mut u8 {
        self.0[GUARD.len()..].as_mut_ptr()
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        assert!(self.0.starts_with(&GUARD) && self.0.ends_with(&GUARD), "the runtime wrote out of bounds");
    }
}

/// Makes each line of `input` a record. `text` is the format or the group's name.
fn statement(verb: Verb, editing: Editing, text: &[u8], input: &[u8], items: impl FnOnce(*mut u8)) {
    let lines: Vec<_> = input.split(|&byte| byte == b'\n').collect();
    let length = lines.iter().map(|line| line.len()).max().unwrap_or(0);
    let padded = lines.iter().flat_map(|line| line.iter().copied().chain(std::iter::repeat(b' ')).take(length));
    let (mut unit, flags) = (Guarded::new(padded), HANDLES_ERROR | HANDLES_END | HANDLES_EOR);
    // SAFETY: the calls come in the order that `farro_abi::io` gives, and the unit has these records.
    unsafe {
        let statement = farro_io_begin(verb, editing, flags, -1, text.as_ptr(), text.len() as i64, null());
        farro_io_internal(
            statement,
            Category::Character,
            unit.start(),
            length as i64,
            lines.len() as i64,
            length as i64,
        );
        if input.ends_with(b";") {
            farro_io_set_text(statement, Specifier::Decimal, b"comma".as_ptr(), 5);
        }
        items(statement);
        farro_io_end(statement, unit.start());
    }
}

/// Transfers items of one type, with their bits taken from `values`.
fn transfer(verb: Verb, statement: *mut u8, (_, category, bytes): (&CStr, Category, i64), count: usize, values: &[u8]) {
    let mut items = Guarded::new(values.iter().copied().chain([0]).cycle().take(count * bytes as usize));
    // SAFETY: there are so many items, and any bits are valid in them.
    unsafe {
        match verb {
            Verb::Read => farro_io_read(statement, category, items.start(), bytes, count as i64, bytes),
            _ => farro_io_write(statement, category, items.start(), bytes, count as i64, bytes),
        }
    };
}

/// Runs one statement on each type, and one on all of them.
fn statements(verb: Verb, editing: Editing, text: &[u8], input: &[u8], values: &[u8]) {
    for ty in TYPES {
        statement(verb, editing, text, input, |statement| transfer(verb, statement, ty, ITEMS, values));
    }
    statement(verb, editing, text, input, |it| TYPES.into_iter().for_each(|ty| transfer(verb, it, ty, 1, values)));
}

/// The first line is the format. The rest is both the text to read and the bits to write.
pub fn format(bytes: &[u8]) {
    static BLANK: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| format!("{:120}\n", "").repeat(3));
    let (format, rest) = bytes.split_at(bytes.iter().position(|&byte| byte == b'\n').map_or(bytes.len(), |at| at + 1));
    statements(Verb::Read, Editing::Formatted, format, rest, &[]);
    statements(Verb::Write, Editing::Formatted, format, BLANK.as_bytes(), rest);
}

pub fn list_input(bytes: &[u8]) {
    statements(Verb::Read, Editing::ListDirected, b"", bytes, &[]);
}

/// The group `g` has a 2 by 3 array of each type, and then `t`, an array of a derived type with a scalar of each.
pub fn namelist_input(bytes: &[u8]) {
    let record: i64 = TYPES.iter().map(|(_, _, bytes)| bytes).sum();
    // SAFETY: each object has the memory that its description says.
    let offer = |statement, (name, category, bytes): (&CStr, Category, i64)| unsafe {
        farro_io_namelist_field(statement, name.as_ptr(), 0, category, bytes, 0);
        farro_io_namelist_dimension(statement, 1, 2, bytes);
        farro_io_namelist_dimension(statement, -1, 3, 2 * bytes);
        let mut offset = 0;
        for (name, part, bytes) in TYPES.into_iter().filter(|_| category == Category::Derived) {
            farro_io_namelist_field(statement, name.as_ptr(), 1, part, bytes, offset);
            offset += bytes;
        }
        farro_io_namelist_object(statement, Guarded::new(vec![0; ITEMS * bytes as usize]).start());
    };
    statement(Verb::Read, Editing::Namelist, b"g", bytes, |statement| {
        loop {
            TYPES.into_iter().chain([(c"t", Category::Derived, record)]).for_each(|object| offer(statement, object));
            // SAFETY: the statement is under way.
            if unsafe { farro_io_namelist_again(statement) } == 0 {
                break;
            }
        }
    });
}
