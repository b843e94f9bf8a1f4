//! Tests assertions about a loop while it runs, byte by byte.

use farro_abi::implements;
use farro_abi::threads::{RULE_APART, RULE_PRIVATE};
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hasher};

const BYTES_A_PAGE: usize = 256;

struct Check {
    rule: i32,
    pages: BTreeMap<usize, Box<[History; BYTES_A_PAGE]>>,
}

/// The last positions at which a byte was read and written, or zero.
type Positions = [i32; 2];

#[derive(Clone, Copy, Default)]
struct History {
    turn: i64,
    in_turn: Positions,
    /// In earlier turns, or for `RULE_APART` in the other.
    before: Positions,
}

impl History {
    fn breaks(&mut self, rule: i32, turn: i64, position: i32, writes: bool) -> bool {
        if std::mem::replace(&mut self.turn, turn) != turn {
            let ([read, written], earlier) = (std::mem::take(&mut self.in_turn), self.before);
            if rule == RULE_APART {
                (self.in_turn, self.before) = (earlier, [read, written]);
            } else {
                self.before = [earlier[0].max(read), earlier[1].max(written)];
            }
        }
        let last = &mut self.in_turn[usize::from(writes)];
        *last = position.max(*last);
        match rule {
            RULE_PRIVATE => self.in_turn[1] == 0,
            _ => self.before[1] >= position || writes && self.before[0] >= position,
        }
    }
}

implements!(threads::check_begin, farro_check_begin);
#[unsafe(no_mangle)]
extern "C" fn farro_check_begin(rule: i32) -> *mut u8 {
    Box::into_raw(Box::new(Check { rule, pages: BTreeMap::new() })).cast()
}

implements!(threads::check_touch, farro_check_touch);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_check_touch(
    check: *mut u8,
    turn: i64,
    position: i32,
    writes: i32,
    address: i64,
    bytes: i64,
) -> i32 {
    // SAFETY: it came from `farro_check_begin`, and has not ended.
    let Check { rule, pages } = unsafe { &mut *check.cast::<Check>() };
    let breaks = |at: usize| {
        let page = pages.entry(at / BYTES_A_PAGE).or_insert_with(|| Box::new([History::default(); BYTES_A_PAGE]));
        page[at % BYTES_A_PAGE].breaks(*rule, turn, position, writes != 0)
    };
    (address as usize..(address + bytes) as usize).any(breaks).into()
}

implements!(threads::check_end, farro_check_end);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_check_end(check: *mut u8) {
    // SAFETY: it came from `farro_check_begin`, and is not used again.
    drop(unsafe { Box::from_raw(check.cast::<Check>()) });
}

implements!(threads::check_sum, farro_check_sum);
#[unsafe(no_mangle)]
unsafe extern "C" fn farro_check_sum(start: *const u8, bytes: i64) -> i64 {
    let mut hasher = DefaultHasher::new();
    // SAFETY: the compiler passes a whole static object.
    hasher.write(unsafe { std::slice::from_raw_parts(start, bytes as usize) });
    hasher.finish() as i64
}
