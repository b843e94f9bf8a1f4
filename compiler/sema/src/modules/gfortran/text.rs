//! The text of a gfortran module file: compressed, and made of words, quoted strings and nested lists.

use super::{DAMAGED, Read};
use std::io::Read as _;

const VERSIONS: [&str; 2] = ["GFORTRAN module version '15'", "GFORTRAN module version '16'"];
/// Far beyond any real file, and low enough to recurse on.
const DEEPEST: usize = 200;
const MOST_BYTES: u64 = 1 << 28;

pub enum Node<'t> {
    Word(&'t str),
    /// Still with its escapes.
    Quoted(&'t str),
    List(Vec<Node<'t>>),
}

pub fn is_compressed(bytes: &[u8]) -> bool {
    bytes.starts_with(b"\x1f\x8b")
}

/// The text after the first line.
pub fn decompress(bytes: &[u8]) -> Read<String> {
    let mut text = Vec::new();
    flate2::read::GzDecoder::new(bytes).take(MOST_BYTES).read_to_end(&mut text).map_err(|_| DAMAGED)?;
    let text = String::from_utf8_lossy(&text);
    let (_, rest) = text
        .split_once('\n')
        .filter(|(heading, _)| VERSIONS.iter().any(|version| heading.starts_with(version)))
        .ok_or("another compiler wrote it, and not one of gfortran 8 to 16")?;
    Ok(rest.into())
}

pub fn parse(text: &str) -> Read<Vec<Node<'_>>> {
    let (mut open, mut list, mut rest) = (Vec::new(), Vec::new(), text.trim_start());
    while let Some(first) = rest.bytes().next() {
        let mut length = 1;
        match first {
            b'(' if open.len() < DEEPEST => open.push(std::mem::take(&mut list)),
            b')' => {
                let inner = std::mem::replace(&mut list, open.pop().ok_or(DAMAGED)?);
                list.push(Node::List(inner));
            }
            b'(' => return Err(DAMAGED),
            b'\'' => {
                length = 0;
                while rest[length..].starts_with('\'') {
                    length += rest[length + 1..].find('\'').ok_or(DAMAGED)? + 2;
                }
                list.push(Node::Quoted(&rest[1..length - 1]));
            }
            _ => {
                length = rest.find(|it: char| it.is_whitespace() || "()".contains(it)).unwrap_or(rest.len());
                list.push(Node::Word(&rest[..length]));
            }
        }
        rest = rest[length..].trim_start();
    }
    if open.is_empty() { Ok(list) } else { Err(DAMAGED) }
}

impl<'t> Node<'t> {
    /// Empty unless it is a list.
    pub fn items(&self) -> &[Node<'t>] {
        if let Node::List(items) = self { items } else { &[] }
    }

    pub fn at(&self, position: usize) -> Read<&Node<'t>> {
        self.items().get(position).ok_or(DAMAGED)
    }

    /// Empty for a list.
    pub fn text(&self) -> &'t str {
        if let Node::Word(text) | Node::Quoted(text) = self { text } else { "" }
    }

    pub fn word(&self, position: usize) -> Read<&'t str> {
        Ok(self.at(position)?.text())
    }

    pub fn number<T: std::str::FromStr>(&self) -> Read<T> {
        self.text().parse().map_err(|_| DAMAGED)
    }

    pub fn has(&self, word: &str) -> bool {
        self.items().iter().any(|item| item.text() == word)
    }

    /// The codes of a string's characters.
    pub fn characters(&self) -> Read<Vec<u32>> {
        let (mut codes, mut rest) = (Vec::new(), self.text());
        while let Some(first) = rest.chars().next() {
            let (code, length) = match rest.strip_prefix("\\U") {
                Some(digits) => (digits.get(..8).and_then(|it| u32::from_str_radix(it, 16).ok()).ok_or(DAMAGED)?, 10),
                None => (first.into(), if "\\'".contains(first) { 2 } else { first.len_utf8() }),
            };
            codes.push(code);
            rest = rest.get(length..).ok_or(DAMAGED)?;
        }
        Ok(codes)
    }
}
