//! Running one program on many ranks.
//!
//! Every rank runs every statement and addresses every array whole, but touches only its own part of a distributed one.
//! Before a statement that may use distributed memory, all ranks describe it to the runtime as a [`Nest`]. The runtime
//! decides which rank runs which iterations, and brings each the data that it lacks.

use crate::io::{Category, Editing, Verb};

/// How many loops of one nest may be cut.
pub const MOST_AXES: usize = 3;
/// Beyond any subscript or size.
pub const FAR: i64 = 1 << 42;

/// The most that `dist_fetch_value` copies.
pub const VALUE_BYTES: usize = 16;

/// A smaller block is distributed only by a directive.
pub const SMALLEST_DISTRIBUTED: i64 = 16 << 10;

/// How many marks a dry run has for an array, and the largest element that it may mark.
pub const MARKS: usize = 1 << 13;
pub const MARKED_ELEMENT: i64 = 16;

/// A 64-bit variable, which has bit `class % 64` set if some rank lacks part of a block of that class.
pub const SCATTERED_CLASSES: &str = "farro_dist_scattered_classes";

/// `Nest::runners`: every rank runs all of it.
pub const EVERY_RANK: i64 = 0;
/// `Nest::runners`: each iteration may run on any one rank.
pub const ANY_RANK: i64 = 1;
/// `Nest::runners`: only rank 0, the leader, runs it.
pub const LEADER: i64 = 2;
/// `Nest::runners`: as `LEADER`, and it may end the program.
pub const LEADER_MAY_EXIT: i64 = 3;

pub const READS: i64 = 0;
pub const MAY_WRITE: i64 = 1;
/// `Touch::mode`: every byte that it describes is written.
pub const FILLS: i64 = 2;

/// A statement, followed in memory by its [`Touch`]es. Every field of these records is 8 bytes.
#[repr(C)]
pub struct Nest {
    /// Numbers the statement within the program.
    pub site: i64,
    pub runners: i64,
    /// In cycles.
    pub work: i64,
    /// The size of one rank's partial results.
    pub result_bytes: i64,
    /// The iterations along each axis, which is a loop that may be cut. One for an axis not in use.
    pub counts: [i64; MOST_AXES],
    /// Has a bit for each axis along which iterations may depend on earlier ones, though never on later ones.
    pub ordered: i64,
    /// Whether each iteration only copies what it reads, in order, to what it writes.
    pub is_copy: i64,
    pub touches: i64,
}

/// The bytes at `anchor + offset + sum(index * stride)` that a nest may read or write, followed by the [`Subscript`]s.
#[repr(C)]
pub struct Touch {
    /// An address in the array.
    pub anchor: i64,
    pub offset: i64,
    /// `READS`, `MAY_WRITE` or `FILLS`.
    pub mode: i64,
    /// Whether all of it surely exists, so that it need not lie in an enrolled block.
    pub is_exact: i64,
    /// The first and the last iteration of each axis that make the access.
    pub active: [[i64; 2]; MOST_AXES],
    pub subscripts: i64,
}

/// On iteration `t` of `axis`, the index lies between `low + t * low_step` and `high + t * high_step`, each divided by
/// `divisor` and rounded down.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Subscript {
    pub stride: i64,
    pub axis: i64,
    pub low: i64,
    pub low_step: i64,
    pub high: i64,
    pub high_step: i64,
    pub divisor: i64,
    /// If not zero, the bounds may overstate the index. It is still not negative, and if this many bytes are more than
    /// a stride, the dimension fits in them.
    pub room: i64,
}

/// What the target's description says. Times are in cycles.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Machine {
    pub message: i64,
    /// For each further kilobyte of a message.
    pub message_kilobyte: i64,
    /// For each kilobyte that a nest streams from beyond `cache_bytes`.
    pub memory_kilobyte: i64,
    pub cache_bytes: i64,
    /// The least for which sharing a nest pays.
    pub least_work: i64,
    pub hertz: i64,
}

entry_points! {
    /// Joins the other ranks, given a [`Machine`]. Returns whether there is a job, which even one rank has if the
    /// program `sees_mappings`.
    Ordered fn dist_start(machine: *const Machine, sees_mappings: i64) -> i32;
    /// Parts from the other ranks. Only the leader returns.
    Ordered fn dist_finish();
    /// Comes before an error that other ranks may not have, and gives the leader time to report it first.
    Ordered fn dist_falter();
    /// Whether there is a job, and all its ranks are at this statement.
    Ordered fn dist_is_in_step() -> i32;
    Ordered fn dist_is_leader() -> i32;
    /// Stands in for `vector_level` where the program itself chooses by it: the lowest of any rank.
    None fn dist_vector_level() -> i32;

    /// Makes a block of memory known. `class` numbers those that the compiler cannot tell apart. If `turn` is not
    /// zero, an automatic distribution deals it cyclically, that many positions at a time.
    Ordered fn dist_enrol(start: *const u8, bytes: i64, class: i64, turn: i64);
    /// Ends the life of the block that starts there, if there is one.
    Ordered fn dist_forget(start: *const u8);
    /// The bytes from `address` to the end of its block; zero if it is in none.
    Ordered fn dist_room(address: *const u8) -> i64;
    /// Gives every rank `count` runs of `bytes` each, `stride` bytes apart.
    Ordered fn dist_fetch(address: *const u8, bytes: i64, count: i64, stride: i64);
    /// Copies the bytes to `cell` on every rank. Unlike a read of the array, that leaves the rows around them free to be tiled.
    Ordered fn dist_fetch_value(cell: *mut u8, address: *const u8, bytes: i64);
    /// Gives every rank all blocks of a class.
    Ordered fn dist_gather(class: i64);

    /// Tells `dist_begin` and `dist_end` of the stages that wait to run, as [`crate::stages`] has them, until null is
    /// lent. They may add their messages to those. Any other message waits until all stages have run.
    Ordered fn dist_lend_queue(queue: *mut u8);
    /// Starts a nest. Unless it is for `EVERY_RANK`, `dist_end` must follow.
    Ordered fn dist_begin(nest: *const Nest, words: i64);
    /// Writes the first iteration and the count of each axis for this rank's next piece. Zero when there is none,
    /// after which those of a nest with no ordered axis start again.
    Ordered fn dist_next(piece: *mut i64) -> i32;
    /// After `dist_begin`, for an array that the nest reads through data. Negative if the dry run that gave `token` will
    /// do. Otherwise one must follow, in which mark `i` stands for the bytes from `anchor + (i << result)` on.
    Ordered fn dist_marks_needed(site: i64, anchor: *const u8, token: i64) -> i64;
    /// Returns the token of this dry run, which is not zero.
    Ordered fn dist_note_marks(site: i64, anchor: *const u8, marks: *const u8) -> i64;
    Ordered fn dist_fetch_marked(site: i64, anchor: *const u8);
    /// Hands on what the nest wrote. `results` holds this rank's, and has room for those of all. Returns how many it
    /// holds afterwards: the leader's, or one for each rank that had a part in the nest.
    Ordered fn dist_end(results: *mut u8) -> i64;
    Ordered fn dist_from_leader(value: i32) -> i32;

    /// These stand in for the entry points without `dist_`. The leader does the transfer, a bounded part at a time, and
    /// only its result counts.
    Ordered fn dist_io_begin(
        verb: Verb, editing: Editing, flags: i32, unit: i64, text: *const u8, length: i64, place: *const u8,
    ) -> *mut u8;
    Ordered fn dist_io_write(statement: *mut u8, category: Category, data: *const u8, bytes: i64, count: i64, stride: i64) -> i32;
    Ordered fn dist_io_read(statement: *mut u8, category: Category, data: *mut u8, bytes: i64, count: i64, stride: i64) -> i32;
    Ordered fn dist_io_internal(statement: *mut u8, category: Category, data: *mut u8, bytes: i64, records: i64, stride: i64);
    Ordered fn dist_io_end(statement: *mut u8, internal: *mut u8) -> i32;
    Ordered fn dist_random_fill(to: *mut u8, count: i64, kind: i32);
    Ordered fn dist_random_init(repeatable: i32);
    /// An exception counts as raised if any rank has raised it.
    Ordered fn dist_float_state() -> i64;
}
