//! Format specifications: parsed once, remembered, and followed item by item.

mod parse;
pub mod transfer;

use std::rc::Rc;

use super::error::Result;
use super::modes::{Blank, Decimal, Round, Sign};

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
enum Step {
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
const UNLIMITED: u32 = u32::MAX;

/// What `DT'name'(values)` passes to the program's procedure.
#[derive(Debug, PartialEq, Eq)]
pub struct Defined {
    pub iotype: Vec<u8>,
    pub values: Vec<i32>,
}

#[derive(Debug, Default)]
pub struct Format {
    source: Vec<u8>,
    steps: Vec<Step>,
    literals: Vec<u8>,
    defined: Vec<Defined>,
    /// Where control goes back to when items are left at the end.
    reversion: usize,
}

const CACHE_SIZE: usize = 251;

/// Recently used formats. The address of a text picks its place, and its content confirms it.
#[derive(Default)]
pub struct Cache(Vec<Option<Rc<Format>>>);

impl Cache {
    pub fn get(&mut self, source: &[u8]) -> Result<Rc<Format>> {
        self.0.resize(CACHE_SIZE, None);
        match &mut self.0[source.as_ptr().addr() % CACHE_SIZE] {
            Some(format) if format.source == source => Ok(format.clone()),
            place => Ok(place.insert(Rc::new(parse::parse(source)?)).clone()),
        }
    }
}
