//! Quick looks at normalized text that choose between rules, so that nothing long is parsed twice.

use super::token::name_length;

/// Each byte of `text` that lies outside all brackets, with its offset. Stops at an unmatched closing bracket.
pub fn outer_bytes(text: &[u8]) -> impl Iterator<Item = (usize, u8)> {
    let depths = text.iter().copied().enumerate().scan(0_usize, |depth, (at, byte)| {
        let before = *depth;
        match byte {
            b'(' | b'[' => *depth += 1,
            b')' | b']' => *depth = depth.checked_sub(1)?,
            _ => {}
        }
        Some((at, byte, before))
    });
    depths.filter(|&(_, _, depth)| depth == 0).map(|(at, byte, _)| (at, byte))
}

/// Whether `text` is a variable, then `=` or `=>`, then no list: `do10i=1.5` is, and `do10i=1,5` is not.
pub fn is_assignment(text: &[u8]) -> bool {
    let may_be_list = text.starts_with(b"do") || text.starts_with(b"parameter");
    let mut in_name = true;
    for (at, byte) in outer_bytes(text) {
        match byte {
            b'=' => return at > 0 && !(may_be_list && outer_bytes(text).any(|(_, byte)| byte == b',')),
            b'(' | b'[' => in_name = false,
            b'%' => in_name = true,
            _ if in_name && crate::prescan::is_name_byte(byte) => {}
            _ => break,
        }
    }
    false
}

/// Whether `text` starts with `name:`.
pub fn is_construct_name(text: &[u8]) -> bool {
    matches!(text[name_length(text)..], [b':', b'a'..=b'z', ..])
}

/// Whether `text` starts with `name=`.
pub fn is_keyword_argument(text: &[u8]) -> bool {
    let length = name_length(text);
    length > 0 && text.get(length) == Some(&b'=') && text.get(length + 1) != Some(&b'=')
}

/// Whether `text` starts with `(items, name=`.
pub fn is_implied_do(text: &[u8]) -> bool {
    let Some(inside) = text.strip_prefix(b"(") else { return false };
    outer_bytes(inside).any(|(at, byte)| byte == b',' && is_keyword_argument(&inside[at + 1..]))
}

/// Whether `::` comes before the first comma of a list.
pub fn has_type_prefix(text: &[u8]) -> bool {
    outer_bytes(text)
        .find(|&(_, byte)| byte == b',' || byte == b':')
        .is_some_and(|(at, _)| text[at..].starts_with(b"::"))
}

/// Where the last bracket that is never closed opens.
pub fn unclosed_bracket(text: &[u8]) -> Option<usize> {
    let mut open = Vec::new();
    for (at, byte) in text.iter().enumerate() {
        match byte {
            b'(' | b'[' => open.push(at),
            b')' | b']' => drop(open.pop()),
            _ => {}
        }
    }
    open.pop()
}
