//! Moves characters of either kind between items and records.

use farro_abi::io::Category;

use crate::io::item::assign_text;
use crate::io::modes::Encoding;

pub fn bytes_each(category: Category) -> usize {
    if category == Category::Wide { 4 } else { 1 }
}

/// Appends an item's characters. One that the encoding lacks becomes `?`.
pub fn encode(out: &mut Vec<u8>, category: Category, item: &[u8], encoding: Encoding) {
    if category != Category::Wide {
        return out.extend_from_slice(item);
    }
    for code in item.as_chunks().0.iter().map(|&word| u32::from_ne_bytes(word)) {
        match encoding {
            Encoding::Default => out.push(code.try_into().unwrap_or(b'?')),
            Encoding::Utf8 => out.extend(char::from_u32(code).unwrap_or('?').encode_utf8(&mut [0; 4]).bytes()),
        }
    }
}

/// The characters of `text`, each with its size. A byte that is not valid UTF-8 stands for itself.
pub fn decode(text: &[u8], encoding: Encoding) -> impl Iterator<Item = (u32, usize)> {
    let (utf8, plain) = if encoding == Encoding::Utf8 { (text, &[][..]) } else { (&[][..], text) };
    let byte = |&byte: &u8| (u32::from(byte), 1);
    let decoded = utf8.utf8_chunks().flat_map(move |chunk| {
        chunk.valid().chars().map(|code| (code.into(), code.len_utf8())).chain(chunk.invalid().iter().map(byte))
    });
    decoded.chain(plain.iter().map(byte))
}

/// Character assignment from a record's text. Returns whether all of it fitted.
pub fn assign(item: &mut [u8], category: Category, text: &[u8], encoding: Encoding) -> bool {
    if category != Category::Wide {
        assign_text(item, text);
        return text.len() <= item.len();
    }
    let mut codes = decode(text, encoding).map(|(code, _)| code);
    item.as_chunks_mut().0.iter_mut().for_each(|word| *word = codes.next().unwrap_or(b' '.into()).to_ne_bytes());
    codes.next().is_none()
}
