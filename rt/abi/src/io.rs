//! Input and output statements.
//!
//! Every statement is `io_begin`, then its specifiers, then its items, then its queries, then `io_end`. After an
//! error the remaining calls do nothing. The runtime keeps no pointer after a call returns, except the place and the
//! internal unit; `io_end` takes the unit again, so the optimizer sees how long it is in use.

/// Declares an enumeration that crosses the boundary as an `i32`.
macro_rules! coded {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident),* $(,)? }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        #[repr(i32)]
        pub enum $name {
            $($(#[$variant_doc])* $variant),*
        }

        impl $name {
            /// By code.
            pub const ALL: &[$name] = &[$($name::$variant),*];
        }

        impl $crate::Passed for $name {
            const PARAM: $crate::Param = <i32 as $crate::Passed>::PARAM;
        }
    };
}

coded! {
    /// The kind of statement.
    Verb {
        Read,
        Write,
        Open,
        Close,
        /// INQUIRE by unit, or by file when `Specifier::File` is set.
        Inquire,
        /// INQUIRE (IOLENGTH=): the items are measured, and `Specifier::Size` is their length.
        Measure,
        Rewind,
        Backspace,
        Endfile,
        Flush,
        Wait,
    }
}

coded! {
    /// How a READ or WRITE edits its items.
    Editing {
        Unformatted,
        /// The text passed to `io_begin` is the format.
        Formatted,
        ListDirected,
        /// The text passed to `io_begin` is the name of the group.
        Namelist,
    }
}

coded! {
    /// The type of an item. Its size in bytes gives the kind, or the length of a character item.
    Category {
        Integer,
        Logical,
        Real,
        Complex,
        Character,
        /// CHARACTER(KIND=4).
        Wide,
        /// Only in a namelist.
        Derived,
    }
}

coded! {
    /// A keyword of a control list.
    Specifier {
        Access, Action, Advance, Asynchronous, Blank, CarriageControl, Convert, Decimal, Delim, Direct, Encoding,
        Exist, File, Form, Formatted, Id, Iomsg, Name, Named, NewUnit, NextRec, Number, Opened, Pad, Pending, Pos,
        Position, Read, ReadWrite, Rec, Recl, Round, Sequential, Sign, Size, Status, Stream, Unformatted, Write,
    }
}

/// Flag of `io_begin`: the program handles errors, with ERR= or IOSTAT=.
pub const HANDLES_ERROR: i32 = 1;
/// Flag of `io_begin`: the program handles the end of the file, with END= or IOSTAT=.
pub const HANDLES_END: i32 = 2;
/// Flag of `io_begin`: the program handles the end of the record, with EOR= or IOSTAT=.
pub const HANDLES_EOR: i32 = 4;
/// Flag of `io_begin`: OPEN has NEWUNIT=.
pub const NEW_UNIT: i32 = 8;
/// Flag of `io_begin`: READ has SIZE=.
pub const COUNTS_SIZE: i32 = 16;
/// A format's liberties are errors, and so is a separator straight after the name of a namelist group.
pub const STRICT: i32 = 32;

pub const IOSTAT_END: i32 = -1;
pub const IOSTAT_EOR: i32 = -2;

pub const ERROR_UNIT: i64 = 0;
pub const INPUT_UNIT: i64 = 5;
pub const OUTPUT_UNIT: i64 = 6;

pub const PROCEDURE_BITS: u32 = 16;

pub const CHILD_TEXT_LENGTH: usize = 256;

/// Storage for the arguments of a defined input/output procedure.
#[repr(C)]
pub struct ChildArguments {
    pub iotype_length: i64,
    pub value_count: i64,
    pub unit: i32,
    pub iostat: i32,
    pub values: [i32; 64],
    pub iotype: [u8; CHILD_TEXT_LENGTH],
    pub iomsg: [u8; CHILD_TEXT_LENGTH],
}

entry_points! {
    /// Starts a statement. `place` is as in [`crate::program`].
    Ordered fn io_begin(
        verb: Verb, editing: Editing, flags: i32, unit: i64, text: *const u8, length: i64, place: *const u8,
    ) -> *mut u8;
    /// Makes the statement use `records` character variables of `bytes` each, `stride` bytes apart, as its unit.
    Ordered fn io_internal(statement: *mut u8, category: Category, data: *mut u8, bytes: i64, records: i64, stride: i64);
    /// Gives an integer specifier.
    Ordered fn io_set_number(statement: *mut u8, specifier: Specifier, value: i64);
    /// Gives a character specifier.
    Ordered fn io_set_text(statement: *mut u8, specifier: Specifier, text: *const u8, length: i64);
    /// Writes `count` items of `bytes` each, `stride` bytes apart. Returns the IOSTAT value so far.
    Ordered fn io_write(statement: *mut u8, category: Category, data: *const u8, bytes: i64, count: i64, stride: i64) -> i32;
    /// Reads `count` items of `bytes` each, `stride` bytes apart. Returns the IOSTAT value so far.
    /// An item for which the input has no value keeps its old one.
    Ordered fn io_read(statement: *mut u8, category: Category, data: *mut u8, bytes: i64, count: i64, stride: i64) -> i32;
    /// Prepares for a call of a defined input/output procedure. Returns the IOSTAT value so far; unless that is zero,
    /// skip the call and `io_defined_end`.
    Ordered fn io_defined_begin(statement: *mut u8, arguments: *mut ChildArguments) -> i32;
    /// Takes up the statement again after that call.
    Ordered fn io_defined_end(statement: *mut u8, arguments: *const ChildArguments);
    /// Describes the next namelist object (`depth` 0) or, in order, a component `depth` levels inside it, `offset`
    /// bytes into its parent.
    Ordered fn io_namelist_field(
        statement: *mut u8, name: *const u8, depth: i32, category: Category, bytes: i64, offset: i64,
    );
    /// Adds a dimension to the field described last. `stride` is in bytes.
    Ordered fn io_namelist_dimension(statement: *mut u8, lower: i64, extent: i64, stride: i64);
    /// Gives the field described last a defined input/output procedure, which the program knows by this `number`.
    Ordered fn io_namelist_procedure(statement: *mut u8, number: i32);
    /// Writes the object just described, or reads it if the input names it next. Returns 0 when that is done, and
    /// otherwise a procedure's number in the low [`PROCEDURE_BITS`], with an element's offset from `data` above them.
    /// The program must then run that procedure on that element, and call again.
    Ordered fn io_namelist_object(statement: *mut u8, data: *mut u8) -> i64;
    /// Nonzero when a namelist READ must be offered all the objects once more.
    Ordered fn io_namelist_again(statement: *mut u8) -> i32;
    /// Completes the statement and answers an integer or logical specifier. Gives `old` where there is no answer.
    Ordered fn io_get_number(statement: *mut u8, specifier: Specifier, old: i64) -> i64;
    /// Completes the statement and answers a character specifier. Leaves `text` alone where there is no answer.
    Ordered fn io_get_text(statement: *mut u8, specifier: Specifier, text: *mut u8, length: i64);
    /// Completes and releases the statement, and returns its IOSTAT value. `internal` is the internal unit, or null.
    Ordered fn io_end(statement: *mut u8, internal: *mut u8) -> i32;
}
