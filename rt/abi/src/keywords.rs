//! The words that the character specifiers of input and output take.

use crate::io::Specifier;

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
