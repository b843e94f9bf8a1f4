//! The values of character specifiers, and the modes that steer editing.

use farro_abi::io::Specifier;

use super::error::Result;
use super::specifiers::Specifiers;

/// The set of words that a specifier accepts.
pub trait Keyword: Copy + PartialEq + 'static {
    const SPECIFIER: Specifier;
    const WORDS: &[(Self, &str)];

    fn word(self) -> &'static str {
        Self::WORDS.iter().find(|(value, _)| *value == self).map_or("", |(_, word)| word)
    }
}

/// Declares a `Keyword` named after its specifier. The first word is the default.
macro_rules! keywords {
    ($($name:ident { $first:ident = $first_word:literal $(, $variant:ident = $word:literal)* $(,)? })*) => {$(
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub enum $name {
            #[default]
            $first,
            $($variant),*
        }

        impl Keyword for $name {
            const SPECIFIER: Specifier = Specifier::$name;
            const WORDS: &[(Self, &str)] = &[(Self::$first, $first_word), $((Self::$variant, $word)),*];
        }
    )*};
}

keywords! {
    Access { Sequential = "SEQUENTIAL", Direct = "DIRECT", Stream = "STREAM", Append = "APPEND" }
    Action { ReadWrite = "READWRITE", Read = "READ", Write = "WRITE" }
    Advance { Yes = "YES", No = "NO" }
    Asynchronous { No = "NO", Yes = "YES" }
    Blank { Null = "NULL", Zero = "ZERO" }
    Convert { Native = "NATIVE", Swap = "SWAP", BigEndian = "BIG_ENDIAN", LittleEndian = "LITTLE_ENDIAN" }
    Decimal { Point = "POINT", Comma = "COMMA" }
    Delim { Unspecified = "UNSPECIFIED", None = "NONE", Apostrophe = "APOSTROPHE", Quote = "QUOTE" }
    Encoding { Default = "DEFAULT", Utf8 = "UTF-8" }
    Form { Formatted = "FORMATTED", Unformatted = "UNFORMATTED" }
    Pad { Yes = "YES", No = "NO" }
    Position { AsIs = "ASIS", Rewind = "REWIND", Append = "APPEND" }
    Round {
        Unspecified = "UNSPECIFIED", Up = "UP", Down = "DOWN", Zero = "ZERO", Nearest = "NEAREST",
        Compatible = "COMPATIBLE", ProcessorDefined = "PROCESSOR_DEFINED",
    }
    Sign { ProcessorDefined = "PROCESSOR_DEFINED", Plus = "PLUS", Suppress = "SUPPRESS" }
    Status {
        Unknown = "UNKNOWN", Old = "OLD", New = "NEW", Replace = "REPLACE", Scratch = "SCRATCH", Keep = "KEEP",
        Delete = "DELETE",
    }
}

impl Convert {
    pub fn swaps(self) -> bool {
        self == Convert::Swap
            || self == if cfg!(target_endian = "little") { Self::BigEndian } else { Self::LittleEndian }
    }
}

impl Decimal {
    pub fn symbol(self) -> u8 {
        if self == Decimal::Comma { b',' } else { b'.' }
    }

    /// What separates values.
    pub fn separator(self) -> u8 {
        if self == Decimal::Comma { b';' } else { b',' }
    }
}

impl Delim {
    pub fn quote(self) -> Option<u8> {
        match self {
            Delim::Apostrophe => Some(b'\''),
            Delim::Quote => Some(b'"'),
            Delim::None | Delim::Unspecified => None,
        }
    }
}

impl Round {
    pub fn is_directed(self) -> bool {
        matches!(self, Round::Up | Round::Down | Round::Zero)
    }
}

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
