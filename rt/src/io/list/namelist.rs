//! Namelist input and output.
//!
//! The program offers its objects one at a time, and for input does so again until the group has ended. So the
//! runtime holds an object's address only during the call that passes it.

use std::fmt::Write;
use std::ops::ControlFlow;

use farro_abi::io::Category;

use super::designator::{Field, Selection, split_name};
use super::read::Reader;
use super::write::{value, width};
use crate::io::error::{Code, Result};
use crate::io::item::Run;
use crate::io::modes::Delim;
use crate::io::text::number::is_blank;
use crate::io::text::{Medium, Text};

#[derive(Default)]
pub struct Namelist {
    pub group: Vec<u8>,
    /// The object being described.
    object: Option<Field>,
    /// The designator whose values come next in the input. `None` once the group has ended.
    pending: Option<String>,
    /// Whether any object has been read since they were last all offered.
    progressed: bool,
}

impl Namelist {
    pub fn describe(&mut self, field: Field, depth: usize) {
        match depth.checked_sub(1).and_then(|depth| self.field_at(depth)) {
            Some(parent) => parent.components.push(field),
            None => self.object = Some(field),
        }
    }

    /// The last field at `depth`, or the very last one if they are not that deep.
    pub fn field_at(&mut self, depth: usize) -> Option<&mut Field> {
        let mut field = self.object.as_mut()?;
        for _ in 0..depth {
            let Some(last) = field.components.len().checked_sub(1) else { break };
            field = &mut field.components[last];
        }
        Some(field)
    }

    pub fn begin_writing(&self, text: &mut Text) -> Result {
        text.put(if matches!(text.medium, Medium::Internal(_)) { b" &" } else { b"&" })?;
        text.put(&self.group.to_ascii_uppercase())
    }

    /// # Safety
    /// `data` must be the object just described.
    pub unsafe fn write_object(&self, text: &mut Text, data: *mut u8) -> Result {
        // SAFETY: passed on from the caller.
        self.object.as_ref().map_or(Ok(()), |object| unsafe { write_field(text, object, data, "") })
    }

    pub fn end_writing(text: &mut Text) -> Result {
        new_line(text)?;
        text.put(b" /")
    }

    /// Skips to the start of the group and reads the first name.
    pub fn begin_reading(&mut self, text: &mut Text, reader: &mut Reader) -> Result {
        loop {
            let opens = matches!(reader.skip_blanks(text)?, b'&' | b'$');
            let line = &mut text.state.line;
            line.at += 1;
            let length = name_length(line.rest());
            if opens && line.rest()[..length].eq_ignore_ascii_case(&self.group) {
                line.at += length;
                self.progressed = false;
                return self.read_name(text, reader);
            }
        }
    }

    /// Reads up to and including the next `=`, or the end of the group.
    fn read_name(&mut self, text: &mut Text, reader: &mut Reader) -> Result {
        self.pending = None;
        reader.start(true);
        let mut next = reader.skip_blanks(text)?;
        while matches!(next, b',' | b';') {
            text.state.line.at += 1;
            next = reader.skip_blanks(text)?;
        }
        if matches!(next, b'/' | b'&' | b'$') {
            let word = &text.state.line.rest()[1..];
            let word = &word[..name_length(word)];
            let ends = next == b'/' || word.is_empty() || word.eq_ignore_ascii_case(b"end");
            return Code::BadValue.fail_if(!ends, "namelist not terminated with / or &end");
        }
        let mut designator = String::new();
        while matches!(next, b'(' | b'%') || designator.is_empty() || designator.ends_with('%') {
            let line = &mut text.state.line;
            let length = match next {
                b'(' => line.rest().iter().position(|&byte| byte == b')').map_or(line.rest().len(), |index| index + 1),
                b'%' => 1,
                _ => {
                    line.rest()
                        .iter()
                        .skip(1)
                        .take_while(|&&byte| !is_blank(byte) && !b"(%=,/!".contains(&byte))
                        .count()
                        + 1
                }
            };
            let piece = line.rest()[..length].iter().filter(|&&byte| !is_blank(byte));
            designator.extend(piece.map(|&byte| char::from(byte.to_ascii_lowercase())));
            line.at += length;
            next = reader.skip_blanks(text)?;
        }
        self.pending = Some(designator);
        Ok(())
    }

    /// Reads the object for as long as the input names it.
    ///
    /// # Safety
    /// `data` must be the object just described.
    pub unsafe fn read_object(&mut self, text: &mut Text, reader: &mut Reader, data: *mut u8) -> Result {
        while let (Some(object), Some(designator)) = (&self.object, &self.pending)
            && let (name, qualifiers) = split_name(designator)
            && name.eq_ignore_ascii_case(&object.name)
        {
            let selection = Selection::parse(object, qualifiers).map_err(|message| Code::BadValue.error(message))?;
            if reader.skip_blanks(text)? != b'=' {
                return Code::BadValue.fail(format_args!("Equal sign must follow namelist object name {designator}"));
            }
            text.state.line.at += 1;
            let mut read = |scalar| match read_scalar(text, reader, scalar, name) {
                Ok(true) => ControlFlow::Continue(()),
                result => ControlFlow::Break(result),
            };
            // SAFETY: passed on from the caller.
            unsafe { selection.visit(data, &mut read) }.break_value().transpose()?;
            if reader.has_repeats() {
                return Code::BadValue.fail(format_args!("Repeat count too large for namelist object {name}"));
            }
            self.progressed = true;
            self.read_name(text, reader)?;
        }
        Ok(())
    }

    /// Whether the objects must be offered again.
    pub fn again(&mut self) -> Result<bool> {
        match &self.pending {
            Some(designator) if !std::mem::take(&mut self.progressed) => {
                Code::BadValue.fail(format_args!("Cannot match namelist object name {}", split_name(designator).0))
            }
            pending => Ok(pending.is_some()),
        }
    }
}

fn name_length(text: &[u8]) -> usize {
    text.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_').count()
}

/// Returns false, and reads nothing, when the object's values have ended.
fn read_scalar(text: &mut Text, reader: &mut Reader, mut scalar: Run, name: &str) -> Result<bool> {
    let category = scalar.category;
    if !reader.has_repeats() {
        let next = reader.skip_separator(text)?;
        if matches!(next, b'/' | b'&' | b'$') || starts_name(text.state.line.rest(), category) {
            return Ok(false);
        }
    }
    match reader.read_item(text, category, scalar.item_mut(0)) {
        Err(error) if error.iostat() > 0 => Code::BadValue.fail(format_args!("Bad data for namelist object {name}")),
        result => result.map(|()| true),
    }
}

/// Tells the next name from values that begin with a letter.
fn starts_name(rest: &[u8], category: Category) -> bool {
    let (word, after) = rest.split_at(name_length(rest));
    let is = |other: &str| word.eq_ignore_ascii_case(other.as_bytes());
    let next = after.trim_ascii_start().first();
    let could_be_value = match category {
        Category::Logical => matches!(word, [b't' | b'T' | b'f' | b'F', ..]) && !matches!(next, Some(b'(' | b'%')),
        Category::Real => is("nan") || (is("inf") || is("infinity")) && next != Some(&b'('),
        _ => false,
    };
    word.first().is_some_and(u8::is_ascii_alphabetic) && (next == Some(&b'=') || !could_be_value)
}

/// An internal unit with one record takes the whole group.
fn new_line(text: &mut Text) -> Result {
    match &text.medium {
        Medium::Internal(internal) if internal.records.count == 1 => text.put(b" "),
        _ => text.next_record(),
    }
}

/// # Safety
/// `parent` must be storage that `field` describes.
unsafe fn write_field(text: &mut Text, field: &Field, parent: *mut u8, prefix: &str) -> Result {
    let selection = Selection::whole(field);
    let name = format!("{prefix}{}", field.name.to_ascii_uppercase());
    if field.category != Category::Derived {
        new_line(text)?;
        text.put(format!(" {name}=").as_bytes())?;
        // SAFETY: passed on from the caller.
        return write_values(text, selection.elements().map(|element| unsafe { selection.scalar(parent, element) }));
    }
    for element in selection.elements() {
        let subscripts: Vec<_> =
            selection.subscripts(element).map(|(index, dimension)| (index + dimension.lower).to_string()).collect();
        let mut prefix = name.clone();
        if !subscripts.is_empty() {
            let _ = write!(prefix, "({})", subscripts.join(","));
        }
        prefix.push('%');
        for component in &field.components {
            // SAFETY: the field's components describe each of its elements.
            unsafe { write_field(text, component, selection.address(parent, element), &prefix)? };
        }
    }
    Ok(())
}

/// Equal neighbours share a repeat count.
fn write_values(text: &mut Text, scalars: impl Iterator<Item = Run>) -> Result {
    /// gfortran starts a new line after this many values, counting the name as one.
    const PER_LINE: usize = 6;
    let delim = text.state.modes.delim;
    let quote = if delim == Delim::Unspecified { Some(b'"') } else { delim.quote() };
    let mut scalars = scalars.peekable();
    let mut written = 1;
    while let Some(scalar) = scalars.next() {
        let (category, item) = (scalar.category, scalar.item(0));
        let repeats = 1 + std::iter::from_fn(|| scalars.next_if(|next| next.item(0) == item)).count();
        let is_string = matches!(category, Category::Character | Category::Wide);
        text.put_with(|out, state| {
            if repeats > 1 {
                out.extend(format!(" {repeats}*").bytes());
            }
            let start = out.len();
            value(out, state, category, item, quote);
            if repeats > 1 && category == Category::Real {
                out.drain(start..out.len() - out[start..].trim_ascii_start().len());
            }
            if let Some(width) = width(category, item.len()).filter(|_| category != Category::Complex) {
                out.resize(start + width, b' ');
            }
            if !is_string || quote.is_some() {
                out.push(state.modes.decimal.separator());
            }
            Ok(())
        })?;
        written += 1;
        if written % PER_LINE == 0 {
            new_line(text)?;
            text.put(b" ")?;
        }
    }
    Ok(())
}
