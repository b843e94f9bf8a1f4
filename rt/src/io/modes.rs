//! The modes that steer editing.

use farro_abi::io::Specifier;
pub use farro_abi::keywords::*;

use super::error::Result;
use super::specifiers::Specifiers;

/// What OPEN sets for a connection, and a statement or its format may change for a while.
#[derive(Clone, Copy, Default)]
pub struct Modes {
    pub blank: Blank,
    pub decimal: Decimal,
    pub delim: Delim,
    pub pad: Pad,
    pub round: Round,
    pub sign: Sign,
    /// The P edit descriptor's factor.
    pub scale: i32,
}

impl Modes {
    pub const SPECIFIERS: [Specifier; 6] =
        [Specifier::Blank, Specifier::Decimal, Specifier::Delim, Specifier::Pad, Specifier::Round, Specifier::Sign];

    /// Sets the modes that the statement names.
    #[inline]
    pub fn change(&mut self, given: &Specifiers) -> Result {
        if !given.is_empty() {
            self.blank = given.keyword()?.unwrap_or(self.blank);
            self.decimal = given.keyword()?.unwrap_or(self.decimal);
            self.delim = given.keyword()?.unwrap_or(self.delim);
            self.pad = given.keyword()?.unwrap_or(self.pad);
            self.round = given.keyword()?.unwrap_or(self.round);
            self.sign = given.keyword()?.unwrap_or(self.sign);
        }
        Ok(())
    }
}
