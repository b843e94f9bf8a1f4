//! List-directed output, in gfortran's columns.

use farro_abi::io::Category;

use crate::io::error::Result;
use crate::io::item::{Run, load_integer};
use crate::io::text::real::{Editor, ListShape};
use crate::io::text::write::{integer, justify, truth};
use crate::io::text::{State, Text, characters};

/// A record that has grown to this size is passed on, so that a huge array needs no huge buffer.
const LONG_LINE: usize = 1 << 16;

#[derive(Default)]
pub struct Writer {
    /// Undelimited strings follow each other with no blank between.
    after_string: bool,
}

impl Writer {
    /// Starts an item that a defined output procedure writes.
    pub fn separate(&mut self, text: &mut Text) -> Result {
        self.after_string = false;
        text.put(b" ")
    }

    pub fn write(&mut self, text: &mut Text, run: Run) -> Result {
        let quote = text.state.modes.delim.quote();
        let is_string = matches!(run.category, Category::Character | Category::Wide) && quote.is_none();
        for index in 0..run.count {
            text.put_with(|out, state| {
                if !(is_string && self.after_string) {
                    out.push(b' ');
                }
                let (start, item) = (out.len(), run.item(index));
                value(out, state, run.category, item, quote);
                if let Some(width) = width(run.category, item.len()) {
                    justify(out, start, width.max(out.len() - start));
                }
                Ok(())
            })?;
            self.after_string = is_string;
            if text.state.line.bytes.len() >= LONG_LINE {
                text.send_part()?;
            }
        }
        Ok(())
    }
}

/// The columns that any value of the type fits.
pub fn width(category: Category, bytes: usize) -> Option<usize> {
    match category {
        Category::Integer => Some([4, 6, 11, 20, 40][bytes.ilog2() as usize]),
        Category::Real => Some(ListShape::of_size(bytes).width),
        Category::Complex => Some(2 * ListShape::of_size(bytes / 2).width + 3),
        _ => None,
    }
}

/// Appends one value. Only a real comes with its padding.
#[inline]
pub fn value(out: &mut Vec<u8>, state: &mut State, category: Category, item: &[u8], quote: Option<u8>) {
    match (category, quote) {
        (Category::Integer, _) => integer(out, load_integer(item), 1, state.modes.sign),
        (Category::Logical, _) => out.push(truth(item)),
        (Category::Real, _) => Editor::new(out, state).list(item, true),
        (Category::Complex, _) => {
            for (before, part) in [b'(', state.modes.decimal.separator()].into_iter().zip(item.chunks(item.len() / 2)) {
                out.push(before);
                Editor::new(out, state).list(part, false);
            }
            out.push(b')');
        }
        (_, None) => characters::encode(out, category, item, state.encoding),
        (_, Some(quote)) => {
            state.digits.clear();
            characters::encode(&mut state.digits, category, item, state.encoding);
            out.push(quote);
            out.extend(state.digits.iter().flat_map(|&byte| std::iter::repeat_n(byte, 1 + usize::from(byte == quote))));
            out.push(quote);
        }
    }
}
