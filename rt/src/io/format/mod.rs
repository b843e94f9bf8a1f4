//! Format specifications: parsed once, remembered, and followed item by item.

pub mod transfer;

use std::rc::Rc;

use farro_abi::format::{Defined, Format, Problem, Step, UNLIMITED};
pub use farro_abi::format::{Edit, Letter};

use super::error::{Code, Result};

const CACHE_SIZE: usize = 251;

/// Recently used formats. The address of a text picks its place, and its content confirms it.
#[derive(Default)]
pub struct Cache(Vec<Option<Rc<Format>>>);

impl Cache {
    pub fn get(&mut self, source: &[u8], is_strict: bool) -> Result<Rc<Format>> {
        self.0.resize(CACHE_SIZE, None);
        let format = match &mut self.0[source.as_ptr().addr() % CACHE_SIZE] {
            Some(format) if format.source == source => format.clone(),
            place => place.insert(Rc::new(parse(source)?)).clone(),
        };
        match &format.liberty {
            Some(liberty) if is_strict => refuse(source, liberty),
            _ => Ok(format),
        }
    }
}

fn parse(source: &[u8]) -> Result<Format> {
    farro_abi::format::parse(source).or_else(|problem| refuse(source, &problem))
}

#[cold]
fn refuse<T>(source: &[u8], Problem { message, position }: &Problem) -> Result<T> {
    let shown = String::from_utf8_lossy(source.trim_ascii_end());
    Code::Format.fail(format_args!("{message}\n{shown}\n{:>1$}", '^', shown.len().min(*position)))
}

#[test]
fn errors_point_at_their_cause() {
    let error = parse(b"(i3,q)").unwrap_err();
    assert_eq!(error.message(), "Unexpected element 'Q' in format\n(i3,q)\n    ^");
    assert_eq!(error.iostat(), Code::Format as i32);
}
