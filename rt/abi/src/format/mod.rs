//! Format specifications, which the compiler checks and the runtime follows.

mod parse;

use crate::keywords::{Blank, Decimal, Round, Sign};
use alloc::vec::Vec;
pub use parse::{Problem, parse};

/// The letters of a data edit descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Letter {
    A,
    L,
    I,
    /// B, O or Z, with the bits in one digit.
    Radix(u8),
    F,
    E,
    D,
    En,
    Es,
    G,
    /// DT, with its index in `Format::defined`.
    Defined(u16),
}

/// A data edit descriptor, as in `Ew.dEe`. For integers, `digits` is the `m` of `Iw.m`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Edit {
    pub letter: Letter,
    pub width: Option<u32>,
    pub digits: Option<u32>,
    pub exponent: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    Data {
        edit: Edit,
        repeat: u32,
    },
    /// A range of `Format::literals`.
    Literal {
        start: u32,
        end: u32,
    },
    /// X, TR and, when negative, TL.
    Move(i32),
    Tab(u32),
    Slash(u32),
    Colon,
    Dollar,
    Scale(i32),
    Blank(Blank),
    Decimal(Decimal),
    Round(Round),
    Sign(Sign),
    Open {
        repeat: u32,
    },
    /// `first` is the index of the first step inside the group.
    Close {
        first: u32,
    },
    End,
}

/// The `repeat` of `*( )`.
pub const UNLIMITED: u32 = u32::MAX;

/// What `DT'name'(values)` passes to the program's procedure.
#[derive(Debug, PartialEq, Eq)]
pub struct Defined {
    pub iotype: Vec<u8>,
    pub values: Vec<i32>,
}

#[derive(Debug, Default)]
pub struct Format {
    pub source: Vec<u8>,
    pub steps: Vec<Step>,
    pub literals: Vec<u8>,
    pub defined: Vec<Defined>,
    /// Where control goes back to when items are left at the end.
    pub reversion: usize,
    /// The first thing in it that only old programs may write.
    pub liberty: Option<Problem>,
}
