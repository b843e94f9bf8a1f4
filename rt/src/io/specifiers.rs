//! The specifiers that a statement was given, copied out of the program's storage.

use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use farro_abi::io::{Specifier, Verb};

use super::error::{Code, Error, Result};
use super::modes::Keyword;

pub struct Specifiers {
    verb: Verb,
    /// One bit for each specifier given.
    present: u64,
    numbers: Vec<(Specifier, i64)>,
    texts: Vec<(Specifier, Range<usize>)>,
    characters: Vec<u8>,
}

impl Specifiers {
    pub fn new(verb: Verb) -> Specifiers {
        Specifiers { verb, present: 0, numbers: Vec::new(), texts: Vec::new(), characters: Vec::new() }
    }

    pub fn reset(&mut self, verb: Verb) {
        (self.verb, self.present) = (verb, 0);
        self.numbers.clear();
        self.texts.clear();
        self.characters.clear();
    }

    pub fn set_number(&mut self, specifier: Specifier, value: i64) {
        self.present |= 1 << specifier as u32;
        self.numbers.push((specifier, value));
    }

    pub fn set_text(&mut self, specifier: Specifier, text: &[u8]) {
        self.present |= 1 << specifier as u32;
        let start = self.characters.len();
        self.characters.extend_from_slice(text.trim_ascii_end());
        self.texts.push((specifier, start..self.characters.len()));
    }

    pub fn is_empty(&self) -> bool {
        self.present == 0
    }

    pub fn has(&self, specifier: Specifier) -> bool {
        self.present >> specifier as u32 & 1 == 1
    }

    pub fn number(&self, specifier: Specifier) -> Option<i64> {
        self.numbers.iter().find(|(given, _)| *given == specifier).map(|(_, value)| *value)
    }

    fn text(&self, specifier: Specifier) -> Option<&[u8]> {
        self.texts.iter().find(|(given, _)| *given == specifier).map(|(_, range)| &self.characters[range.clone()])
    }

    /// FILE=. As in C, a zero byte ends it.
    pub fn path(&self) -> Option<&Path> {
        let name = self.text(Specifier::File)?.split(|&byte| byte == 0).next()?;
        Some(Path::new(OsStr::from_bytes(name)))
    }

    #[inline]
    pub fn keyword<K: Keyword>(&self) -> Result<Option<K>> {
        let Some(text) = self.text(K::SPECIFIER) else { return Ok(None) };
        let found = K::WORDS.iter().find(|(_, word)| word.as_bytes().eq_ignore_ascii_case(text));
        found.map(|(value, _)| Some(*value)).ok_or_else(|| self.bad(K::SPECIFIER))
    }

    pub fn bad(&self, specifier: Specifier) -> Error {
        let statement = match self.verb {
            Verb::Open => "OPEN",
            Verb::Close => "CLOSE",
            _ => "data transfer",
        };
        Code::BadOption.error(format_args!("Bad {} parameter in {statement} statement", spelling(specifier)))
    }
}

pub fn spelling(specifier: Specifier) -> String {
    format!("{specifier:?}").to_ascii_uppercase()
}
