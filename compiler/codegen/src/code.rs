//! One function's machine code, in the form that both back ends hand to the object writer.

use crate::Error;
use farro_ir::{ObjectId, Objects, Storage, Symbol};
use farro_source::Span;
use gimli::write::{Address, FrameDescriptionEntry};

pub struct Code {
    /// Instructions, then constants and jump tables.
    pub bytes: Vec<u8>,
    /// Where the instructions end, as far as the back end can tell.
    pub instruction_bytes: usize,
    pub align: u64,
    pub relocations: Vec<Relocation>,
    /// In rising order: the offset at which the code for each span starts.
    pub lines: Vec<(u32, Span)>,
    pub unwind: FrameDescriptionEntry,
    /// The local that describes the variables, and its place.
    pub record: Option<(ObjectId, FrameSlot)>,
    /// The back end's own listing, on machines that we have no disassembler for.
    pub listing: Option<String>,
}

/// The frame pointer plus `offset`, rounded down to a multiple of `align`.
#[derive(Clone, Copy)]
pub struct FrameSlot {
    pub offset: i64,
    pub align: u64,
}

pub struct Relocation {
    pub offset: u32,
    /// An ELF relocation type.
    pub kind: u32,
    pub symbol: Symbol,
    pub addend: i64,
}

/// How unwind and debug tables name the start of the module's function at `index`.
pub fn function_address(index: usize) -> Address {
    Address::Symbol { symbol: index, addend: 0 }
}

/// Frames stay well within the reach of a 32-bit displacement.
pub const MAX_FRAME_BYTES: u64 = 1 << 30;

pub fn frame_too_large() -> Error {
    Error::new("its local variables need more than 1 GiB of stack")
}

/// Where the operand of a `Base` instruction lies.
pub enum Place<'a> {
    Static { symbol: &'a Symbol, offset: i64 },
    Stack { bytes: u64 },
}

impl Place<'_> {
    pub fn of(objects: &Objects, object: ObjectId) -> Place<'_> {
        match &objects[object].storage {
            Storage::Static { symbol, offset, .. } => Place::Static { symbol, offset: *offset as i64 },
            &Storage::Local { bytes: Some(bytes) } => Place::Stack { bytes },
            storage => unreachable!("{storage:?} has no fixed address"),
        }
    }
}
