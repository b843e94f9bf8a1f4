//! The shape of a namelist object, and the scalars that a name such as `a(2:3)%b` selects from it.

use std::ops::{ControlFlow, Range};

use farro_abi::io::Category;

use crate::io::item::Run;
use crate::io::text::characters::bytes_each;

#[derive(Clone, Copy)]
pub struct Dimension {
    pub lower: i64,
    pub extent: i64,
    /// In bytes.
    pub stride: i64,
}

/// An object or one of its components.
pub struct Field {
    pub name: String,
    pub category: Category,
    pub bytes: i64,
    pub offset: i64,
    pub dimensions: Vec<Dimension>,
    pub components: Vec<Field>,
    /// The program's number for its defined input/output procedure, or 0.
    pub procedure: i32,
}

pub struct DefinedElement {
    pub procedure: i32,
    pub address: *mut u8,
}

/// What takes one value.
pub enum Leaf {
    Scalar(Run),
    Defined(DefinedElement),
}

/// Some elements of a field.
pub struct Selection<'a> {
    pub field: &'a Field,
    /// For each dimension, the first index, counted from 0, the number of indices, and their step.
    triplets: Vec<(i64, i64, i64)>,
    /// How many of those elements to leave out at the start, if one element was named.
    skipped: Option<i64>,
    /// In bytes.
    substring: Range<i64>,
    /// `None` selects all the components.
    component: Option<Box<Selection<'a>>>,
}

impl<'a> Selection<'a> {
    pub fn whole(field: &'a Field) -> Selection<'a> {
        let triplets = field.dimensions.iter().map(|dimension| (0, dimension.extent.max(0), 1)).collect();
        Selection { field, triplets, skipped: None, substring: 0..field.bytes, component: None }
    }

    /// `qualifiers` is what follows the field's name, without blanks.
    pub fn parse(field: &'a Field, mut qualifiers: &str) -> Result<Selection<'a>, String> {
        let mut selection = Selection::whole(field);
        let bad = |what: &str| format!("{what} for namelist variable {}", field.name);
        if !field.dimensions.is_empty()
            && let Some(subscripts) = parenthesized(&mut qualifiers)
        {
            selection.select_section(subscripts).map_err(bad)?;
            // As in gfortran, values after an element's own go on to the elements that follow it.
            if qualifiers.is_empty() && !subscripts.contains(':') {
                let firsts = selection.triplets.iter().zip(&field.dimensions).rev();
                let skipped = firsts.fold(0, |skipped, ((first, ..), dimension)| skipped * dimension.extent + first);
                selection = Selection { skipped: Some(skipped), ..Selection::whole(field) };
            }
        }
        if matches!(field.category, Category::Character | Category::Wide)
            && let Some(range) = parenthesized(&mut qualifiers)
        {
            let each = bytes_each(field.category) as i64;
            let characters = Dimension { lower: 1, extent: field.bytes / each, stride: each };
            let (Ok((first, count, 1)), true) = (triplet(range, characters), range.contains(':')) else {
                return Err(bad("Bad substring qualifier"));
            };
            selection.substring = first * each..(first + count) * each;
        }
        if let Some(path) = qualifiers.strip_prefix('%') {
            let (name, qualifiers) = split_name(path);
            let component = field.components.iter().find(|component| component.name.eq_ignore_ascii_case(name));
            let component = component.ok_or_else(|| format!("Cannot match namelist object name %{name}"))?;
            let component = Selection::parse(component, qualifiers)?;
            if selection.is_section() && component.is_section() {
                return Err(bad("Multiple sub-objects with non-zero rank"));
            }
            selection.component = Some(Box::new(component));
        } else if !qualifiers.is_empty() {
            return Err(format!("Qualifier for a scalar or non-character namelist object {}", field.name));
        }
        Ok(selection)
    }

    fn is_section(&self) -> bool {
        self.skipped.is_none() && self.elements().end > 1 || self.component.as_ref().is_some_and(|it| it.is_section())
    }

    fn select_section(&mut self, subscripts: &str) -> Result<(), &'static str> {
        if subscripts.split(',').count() != self.triplets.len() {
            return Err("Bad number of index fields");
        }
        let subscripts = subscripts.split(',').zip(&self.field.dimensions);
        self.triplets = subscripts.map(|(text, &dimension)| triplet(text, dimension)).collect::<Result<_, _>>()?;
        Ok(())
    }

    /// The subscripts of each selected element, in array element order.
    pub fn subscripts(&self, mut element: i64) -> impl Iterator<Item = (i64, &Dimension)> {
        self.triplets.iter().zip(&self.field.dimensions).map(move |(&(first, count, step), dimension)| {
            let index = first + element % count * step;
            element /= count;
            (index, dimension)
        })
    }

    pub fn elements(&self) -> Range<i64> {
        self.skipped.unwrap_or(0)..self.triplets.iter().map(|(_, count, _)| count).product()
    }

    /// `parent` is the address of the object, or of the element that the field is a component of.
    pub fn address(&self, parent: *mut u8, element: i64) -> *mut u8 {
        let offset: i64 = self.subscripts(element).map(|(index, dimension)| index * dimension.stride).sum();
        parent.wrapping_offset((self.field.offset + offset) as isize)
    }

    /// One element of a field of intrinsic type.
    ///
    /// # Safety
    /// `parent` must be storage that the field describes.
    pub unsafe fn scalar(&self, parent: *mut u8, element: i64) -> Run {
        let data = self.address(parent, element).wrapping_offset(self.substring.start as isize);
        // SAFETY: subscripts and substrings have been checked against the field's bounds.
        unsafe { Run::new(self.field.category, data, self.substring.end - self.substring.start, 1, 0) }
    }

    /// Calls `visit` on each leaf.
    ///
    /// # Safety
    /// As for `scalar`.
    pub unsafe fn visit<B>(&self, parent: *mut u8, visit: &mut dyn FnMut(Leaf) -> ControlFlow<B>) -> ControlFlow<B> {
        for element in self.elements() {
            let address = self.address(parent, element);
            // SAFETY: the field's components describe each of its elements.
            unsafe {
                match &self.component {
                    Some(component) => component.visit(address, visit)?,
                    None if self.field.category != Category::Derived => {
                        visit(Leaf::Scalar(self.scalar(parent, element)))?
                    }
                    None if self.field.procedure != 0 => {
                        visit(Leaf::Defined(DefinedElement { procedure: self.field.procedure, address }))?
                    }
                    None => self
                        .field
                        .components
                        .iter()
                        .try_for_each(|field| Selection::whole(field).visit(address, visit))?,
                }
            }
        }
        ControlFlow::Continue(())
    }
}

/// Splits a designator into its first name and the qualifiers after it.
pub fn split_name(designator: &str) -> (&str, &str) {
    designator.split_at(designator.find(['(', '%']).unwrap_or(designator.len()))
}

fn parenthesized<'a>(text: &mut &'a str) -> Option<&'a str> {
    let (inside, rest) = text.strip_prefix('(')?.split_once(')')?;
    *text = rest;
    Some(inside)
}

fn triplet(text: &str, dimension: Dimension) -> Result<(i64, i64, i64), &'static str> {
    let number = |text: &str| text.parse::<i32>().map(i64::from).map_err(|_| "Bad index");
    let index = |text: &str, default| if text.is_empty() { Ok(default) } else { Ok(number(text)? - dimension.lower) };
    let (first, last, step) = match text.split(':').collect::<Vec<_>>()[..] {
        [""] => return Err("Null index field"),
        [only] => (index(only, 0)?, index(only, 0)?, 1),
        [first, last] => (index(first, 0)?, index(last, dimension.extent - 1)?, 1),
        [first, last, step] => (index(first, 0)?, index(last, dimension.extent - 1)?, number(step)?),
        _ => return Err("Bad index triplet"),
    };
    if ![first, last].iter().all(|index| (0..dimension.extent).contains(index)) {
        return Err("Index out of range");
    }
    if step == 0 || (last - first) * step < 0 {
        Err("Bad range in index")
    } else {
        Ok((first, (last - first) / step + 1, step))
    }
}
