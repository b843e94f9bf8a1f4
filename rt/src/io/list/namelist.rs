//! Namelist input and output.
//!
//! The program offers its objects one at a time, and for input does so again until the group has ended. So the
//! runtime holds an object's address only during the call that passes it. At an element with a defined input/output
//! procedure that call returns, and the program makes it again once the procedure has run.

use std::fmt::Write;
use std::ops::ControlFlow;

use farro_abi::io::Category;

use super::designator::{DefinedElement, Field, Leaf, Selection, split_name};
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
    /// Whether a separator may not follow the group's name.
    pub is_strict: bool,
    /// The object being described.
    object: Option<Field>,
    /// The designator whose values come next in the input. `None` once the group has ended.
    pending: Option<String>,
    /// Whether any object has been read since they were last all offered.
    progressed: bool,
    /// How many elements of the current object have gone to defined input/output procedures.
    defined_so_far: usize,
}

impl Namelist {
    pub fn describe(&mut self, field: Field, depth: usize) {
        match depth.checked_sub(1).and_then(|depth| self.field_at(depth)) {
            Some(parent) => parent.components.push(field),
            None => (self.object, self.defined_so_far) = (Some(field), 0),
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
    pub unsafe fn write_object(&mut self, text: &mut Text, data: *mut u8) -> Result<Option<DefinedElement>> {
        let mut passed = self.defined_so_far;
        // SAFETY: passed on from the caller.
        let found = self
            .object
            .as_ref()
            .map_or(Ok(None), |object| unsafe { write_field(text, object, data, "", &mut passed) })?;
        Ok(self.pause_at(found))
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
                let is_refused = self.is_strict && matches!(line.rest(), [b',' | b';', ..]);
                Code::BadValue.fail_if(is_refused, "A blank must follow the name of a namelist group")?;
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
    pub unsafe fn read_object(
        &mut self,
        text: &mut Text,
        reader: &mut Reader,
        data: *mut u8,
    ) -> Result<Option<DefinedElement>> {
        while let (Some(object), Some(designator)) = (&self.object, &self.pending)
            && let (name, qualifiers) = split_name(designator)
            && name.eq_ignore_ascii_case(&object.name)
        {
            let selection = Selection::parse(object, qualifiers).map_err(|message| Code::BadValue.error(message))?;
            if self.defined_so_far == 0 {
                if reader.skip_blanks(text)? != b'=' {
                    return Code::BadValue
                        .fail(format_args!("Equal sign must follow namelist object name {designator}"));
                }
                text.state.line.at += 1;
            }
            let mut passed = self.defined_so_far;
            let mut read = |leaf: Leaf| {
                let pause = match leaf {
                    _ if passed > 0 => {
                        passed -= usize::from(matches!(leaf, Leaf::Defined(_)));
                        Ok(None)
                    }
                    Leaf::Scalar(scalar) => read_scalar(text, reader, scalar, name),
                    Leaf::Defined(element) => reach_defined(text, reader, element).map(Some),
                };
                pause.transpose().map_or(ControlFlow::Continue(()), ControlFlow::Break)
            };
            // SAFETY: passed on from the caller.
            let pause = unsafe { selection.visit(data, &mut read) }.break_value().transpose()?;
            if reader.has_repeats() {
                return Code::BadValue.fail(format_args!("Repeat count too large for namelist object {name}"));
            }
            match pause {
                Some(Pause::Defined(element)) => return Ok(self.pause_at(Some(element))),
                Some(Pause::Ended(Some(next))) => {
                    reader.start(true);
                    self.pending = Some(next);
                }
                _ => self.read_name(text, reader)?,
            }
            (self.progressed, self.defined_so_far) = (true, 0);
        }
        Ok(None)
    }

    fn pause_at(&mut self, element: Option<DefinedElement>) -> Option<DefinedElement> {
        self.defined_so_far = if element.is_some() { self.defined_so_far + 1 } else { 0 };
        element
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

/// Why an object takes no more values for now.
enum Pause {
    /// The values have ended, perhaps at a name that has been read.
    Ended(Option<String>),
    Defined(DefinedElement),
}

fn read_scalar(text: &mut Text, reader: &mut Reader, mut scalar: Run, name: &str) -> Result<Option<Pause>> {
    let (category, mut is_number) = (scalar.category, false);
    if !reader.has_repeats() {
        let next = reader.skip_separator(text)?;
        if matches!(next, b'/' | b'&' | b'$') || starts_name(text.state.line.rest(), category) {
            return Ok(Some(Pause::Ended(None)));
        } else if next.is_ascii_alphabetic()
            && let Some(name) = reader.read_word(text, category)?
        {
            return Ok(Some(Pause::Ended(Some(name))));
        }
        is_number = matches!((category, next), (Category::Real, b'0'..=b'9') | (Category::Complex, b'('));
    }
    text.state.items += 1;
    match reader.read_item(text, category, scalar.item_mut(0)) {
        Err(error) if error.iostat() > 0 && !is_number => {
            Code::BadValue.fail(format_args!("Bad data for namelist object {name}"))
        }
        result => result.map(|()| None),
    }
}

/// The procedure's text may look like anything, so only a name with its `=` ends the values.
fn reach_defined(text: &mut Text, reader: &mut Reader, element: DefinedElement) -> Result<Pause> {
    let next = reader.skip_separator(text)?;
    let rest = text.state.line.rest();
    let after_name = rest[name_length(rest)..].trim_ascii_start().first();
    let is_name = next.is_ascii_alphabetic() && matches!(after_name, Some(b'=' | b'%' | b'('));
    Ok(if is_name || matches!(next, b'/' | b'&' | b'$') { Pause::Ended(None) } else { Pause::Defined(element) })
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

/// Stops after the name of the first element that a procedure must write, not counting the `passed` that are done.
///
/// # Safety
/// `parent` must be storage that `field` describes.
unsafe fn write_field(
    text: &mut Text,
    field: &Field,
    parent: *mut u8,
    prefix: &str,
    passed: &mut usize,
) -> Result<Option<DefinedElement>> {
    let selection = Selection::whole(field);
    let name = format!("{prefix}{}", field.name.to_ascii_uppercase());
    let start = |text: &mut Text, name: &str| new_line(text).and_then(|()| text.put(format!(" {name}=").as_bytes()));
    if field.category != Category::Derived {
        if *passed == 0 {
            start(text, &name)?;
            // SAFETY: passed on from the caller.
            write_values(text, selection.elements().map(|element| unsafe { selection.scalar(parent, element) }))?;
        }
        return Ok(None);
    }
    let done = if field.procedure == 0 { 0 } else { (*passed).min(selection.elements().count()) };
    *passed -= done;
    for element in selection.elements().skip(done) {
        let subscripts: Vec<_> =
            selection.subscripts(element).map(|(index, dimension)| (index + dimension.lower).to_string()).collect();
        let (mut prefix, address) = (name.clone(), selection.address(parent, element));
        if !subscripts.is_empty() {
            let _ = write!(prefix, "({})", subscripts.join(","));
        }
        if field.procedure != 0 {
            return start(text, &prefix).map(|()| Some(DefinedElement { procedure: field.procedure, address }));
        }
        prefix.push('%');
        for component in &field.components {
            // SAFETY: the field's components describe each of its elements.
            if let Some(found) = unsafe { write_field(text, component, address, &prefix, passed)? } {
                return Ok(Some(found));
            }
        }
    }
    Ok(None)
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
            if !is_string || quote.is_some() || (written + 1) % PER_LINE == 0 {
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
