//! Pairs the items of a statement with the steps of its format.

use std::rc::Rc;

use farro_abi::io::Category;

use super::{Defined, Edit, Format, Letter, Step, UNLIMITED};
use crate::io::error::{Code, Result};
use crate::io::item::{Run, type_name};
use crate::io::text::Text;
use crate::io::text::{read, write};

/// A place in a format.
#[derive(Default)]
pub struct Cursor {
    format: Rc<Format>,
    next: usize,
    /// How many more times the data edit descriptor before `next` applies.
    repeats: u32,
    /// How many more times each open group is to run.
    groups: Vec<u32>,
    /// Whether an item has been edited since the format or its unlimited group last started over.
    progressed: bool,
    /// A `$` has been passed, so the record stays open.
    pub keeps_record: bool,
}

impl Cursor {
    pub fn start(&mut self, format: Rc<Format>) {
        (self.format, self.next, self.repeats, self.progressed, self.keeps_record) = (format, 0, 0, false, false);
        self.groups.clear();
    }

    pub fn write(&mut self, text: &mut Text, run: Run) -> Result {
        let parts = run.parts();
        for index in 0..run.count {
            text.state.items += 1;
            for part in 0..parts {
                let edit = self.next_edit(text, run.category)?;
                let size = run.bytes / parts;
                write::field(text, edit, run.category, &run.item(index)[part * size..][..size])?;
            }
        }
        Ok(())
    }

    pub fn read(&mut self, text: &mut Text, mut run: Run) -> Result {
        let (parts, category) = (run.parts(), run.category);
        for index in 0..run.count {
            text.state.items += 1;
            for part in 0..parts {
                let edit = self.next_edit(text, category)?;
                let size = run.bytes / parts;
                read::field(text, edit, category, &mut run.item_mut(index)[part * size..][..size])?;
            }
        }
        Ok(())
    }

    pub fn next_defined(&mut self, text: &mut Text) -> Result<&Defined> {
        text.state.items += 1;
        match self.next_edit(text, Category::Derived)?.letter {
            Letter::Defined(index) => Ok(&self.format.defined[usize::from(index)]),
            _ => unreachable!("only DT suits a derived type"),
        }
    }

    /// Goes on as far as the format can without another item.
    pub fn finish(&mut self, text: &mut Text) -> Result {
        if self.repeats == 0 { self.advance(text, false) } else { Ok(()) }
    }

    #[inline]
    fn next_edit(&mut self, text: &mut Text, category: Category) -> Result<Edit> {
        if self.repeats == 0 {
            self.advance(text, true)?;
        }
        self.repeats -= 1;
        let Step::Data { edit, .. } = self.format.steps[self.next - 1] else {
            unreachable!("`advance` stops after data")
        };
        let (fits, expected) = match edit.letter {
            Letter::A | Letter::G | Letter::Radix(_) => (category != Category::Derived, Category::Character),
            Letter::I => (category == Category::Integer, Category::Integer),
            Letter::L => (matches!(category, Category::Logical | Category::Integer), Category::Logical),
            Letter::Defined(_) => (category == Category::Derived, Category::Derived),
            _ => (matches!(category, Category::Real | Category::Complex), Category::Real),
        };
        if !fits && expected == Category::Derived {
            let item = text.state.items;
            return Code::Format.fail(format_args!(
                "Missing DTIO procedure or intrinsic type passed for item {item} in formatted transfer"
            ));
        } else if !fits {
            let (expected, item, got) = (type_name(expected), text.state.items, type_name(category));
            let shown = String::from_utf8_lossy(self.format.source.trim_ascii_end());
            return Code::Format
                .fail(format_args!("Expected {expected} for item {item} in formatted transfer, got {got}\n{shown}"));
        }
        Ok(edit)
    }

    /// Carries out steps up to the next data edit descriptor.
    fn advance(&mut self, text: &mut Text, has_item: bool) -> Result {
        loop {
            let step = self.format.steps[self.next];
            self.next += 1;
            match step {
                Step::Data { repeat, .. } => {
                    (self.repeats, self.progressed) = (repeat, true);
                    return Ok(());
                }
                Step::Colon | Step::End if !has_item => return Ok(()),
                Step::End => {
                    self.start_over(self.format.reversion)?;
                    if !self.keeps_record {
                        text.next_record()?;
                    }
                }
                Step::Open { repeat } => self.groups.push(repeat),
                Step::Close { first } => match self.groups.last_mut() {
                    Some(&mut UNLIMITED) if !has_item && !self.progressed => return Ok(()),
                    Some(&mut UNLIMITED) => self.start_over(first as usize)?,
                    Some(left @ 2..) => (*left, self.next) = (*left - 1, first as usize),
                    _ => drop(self.groups.pop()),
                },
                Step::Literal { start, end } if text.state.reading => text.move_by((end - start) as isize)?,
                Step::Literal { start, end } => text.put(&self.format.literals[start as usize..end as usize])?,
                Step::Move(columns) => text.move_by(columns as isize)?,
                Step::Tab(column) => text.move_to(column as usize - 1)?,
                Step::Slash(count) => (0..count).try_for_each(|_| text.next_record())?,
                Step::Colon => {}
                Step::Dollar => self.keeps_record = !text.state.reading,
                Step::Scale(factor) => text.state.modes.scale = factor,
                Step::Blank(mode) => text.state.modes.blank = mode,
                Step::Decimal(mode) => text.state.modes.decimal = mode,
                Step::Round(mode) => text.state.modes.round = mode,
                Step::Sign(mode) => text.state.modes.sign = mode,
            }
        }
    }

    fn start_over(&mut self, step: usize) -> Result {
        self.next = step;
        let stuck = !std::mem::take(&mut self.progressed);
        Code::Format.fail_if(stuck, "Insufficient data descriptors in format after reversion")
    }
}
