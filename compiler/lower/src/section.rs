//! Arrays in memory. A section keeps its parent's base and strides, so the optimizer can compare their subscripts.

use crate::Lowerer;
use crate::array::Array;
use crate::value::{Element, Place};
use farro_ir::Cond;
use farro_ir::high::{Expr, Ref};
use std::rc::Rc;

/// The extent of the last dimension of an assumed-size array.
pub const UNKNOWN_EXTENT: i64 = -1;

/// One dimension of a section. Its expressions are `I64`.
#[derive(Clone)]
pub struct Axis {
    /// Which of the first element's `Ref::dims` it runs along.
    pub dim: usize,
    /// How far that subscript moves from one element to the next.
    pub step: Expr,
    /// Added to that subscript in place of the steps.
    pub vector: Option<Rc<Array>>,
    pub lower: Expr,
    /// Not negative, unless it is [`UNKNOWN_EXTENT`].
    pub extent: Expr,
    /// The dimension's stride in bytes is `units * span`, as a descriptor holds it.
    pub units: Expr,
    pub span: Expr,
}

impl Axis {
    pub fn upper(&self) -> Expr {
        self.extent.clone() + (self.lower.clone() - 1)
    }
}

/// Elements in memory: with no axes, one.
#[derive(Clone)]
pub struct Section {
    pub first: Place,
    pub axes: Vec<Axis>,
    /// Whether the elements are known to lie side by side, in order.
    pub is_packed: bool,
}

impl From<Place> for Section {
    fn from(first: Place) -> Section {
        Section { first, axes: Vec::new(), is_packed: true }
    }
}

impl Section {
    pub fn rank(&self) -> usize {
        self.axes.len()
    }

    pub fn element(&self) -> &Element {
        &self.first.element
    }

    pub fn extents(&self) -> Vec<Expr> {
        self.axes.iter().map(|axis| axis.extent.clone()).collect()
    }

    /// The lower bound and extent of each dimension.
    pub fn bounds(&self) -> Vec<(Expr, Expr)> {
        self.axes.iter().map(|axis| (axis.lower.clone(), axis.extent.clone())).collect()
    }

    pub fn size(&self) -> Expr {
        crate::array::product(&self.extents())
    }

    pub fn has_vector_subscript(&self) -> bool {
        self.axes.iter().any(|axis| axis.vector.is_some())
    }

    /// Bytes from one element to the next along an axis.
    pub fn stride(&self, axis: usize) -> Expr {
        let axis = &self.axes[axis];
        self.first.at.dims[axis.dim].stride.clone() * axis.step.clone()
    }

    pub fn add_axis(&mut self, lower: Expr, extent: Expr, units: Expr, span: Expr, stride: Expr) {
        let dim = self.first.at.dims.len();
        self.first.at.axes = 0;
        self.first.at.dims.push(farro_ir::high::Dim { index: 0.into(), stride });
        self.axes.push(Axis { dim, step: 1.into(), vector: None, lower, extent, units, span });
    }

    /// The same elements with every lower bound 1.
    pub fn rebased(mut self) -> Section {
        self.axes.iter_mut().for_each(|axis| axis.lower = 1.into());
        self
    }

    /// Where the first element lies, with no subscripts if the section starts its array.
    pub fn start(&self) -> Ref {
        let mut at = self.first.at.clone();
        let own = at.dims.len() - self.rank();
        // A line such as `a(i,j,:)` keeps its subscript, so that it can be told from its neighbours.
        let is_whole = (own == 0 || self.is_packed)
            && self.axes.iter().all(|axis| axis.dim >= own && at.dims[axis.dim].index.as_int() == Some(0));
        if is_whole {
            at.dims.truncate(own);
        } else if self.axes.iter().all(|axis| axis.step.as_int() == Some(1) && axis.vector.is_none() && axis.dim < 32) {
            at.axes = self.axes.iter().map(|axis| 1 << axis.dim).sum();
        }
        at
    }

    /// The element at `indices`, which count from 0.
    pub fn at(&self, l: &mut Lowerer, indices: &[Expr]) -> Place {
        let mut place = self.first.clone();
        for (axis, index) in self.axes.iter().zip(indices) {
            let offset = match &axis.vector {
                Some(vector) => vector.at(l, std::slice::from_ref(index)).index(),
                None => index.clone() * axis.step.clone(),
            };
            let subscript = &mut place.at.dims[axis.dim].index;
            *subscript = subscript.take() + offset;
        }
        place
    }

    /// Visits every number that the section depends on, but for the base address.
    pub fn for_each_number(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        let Place { at, element } = &mut self.first;
        at.operands_mut()
            .skip(1)
            .chain([&mut element.length])
            .chain(&mut element.table)
            .chain(&mut element.codes)
            .for_each(&mut *visit);
        for Axis { step, lower, extent, units, span, .. } in &mut self.axes {
            [step, lower, extent, units, span].into_iter().for_each(&mut *visit);
        }
    }
}

impl Lowerer<'_> {
    /// The array that starts at `first` and has these lower bounds and extents, with no gaps.
    pub fn packed(&mut self, first: Place, bounds: Vec<(Expr, Expr)>) -> Section {
        let mut section = Section::from(first);
        self.add_packed_axes(&mut section, bounds);
        section
    }

    /// Makes each element of `section` the start of an array with no gaps.
    pub fn add_packed_axes(&mut self, section: &mut Section, bounds: Vec<(Expr, Expr)>) {
        if bounds.is_empty() {
            return;
        }
        let span = self.element_bytes(&section.first.element);
        let span = self.pin(span);
        let mut next_units = Expr::from(1);
        for (lower, extent) in bounds {
            let units = self.pin(next_units);
            let stride = self.pin(units.clone() * span.clone());
            next_units = units.clone() * extent.clone();
            section.add_axis(lower, extent, units, span.clone(), stride);
        }
    }

    /// Undefined memory for an array, until the end of the current scope.
    pub fn temporary_array(&mut self, element: Element, extents: &[Expr]) -> Section {
        let element = self.pin_element(element);
        let extents: Vec<_> = extents.iter().map(|extent| self.pin(extent.clone())).collect();
        let bytes = crate::array::product(&extents) * self.element_bytes(&element);
        let at = self.scratch(bytes);
        self.packed(Place { at, element }, extents.into_iter().map(|extent| (1.into(), extent)).collect())
    }

    /// Fixes which elements `section` has, whatever later happens to the descriptors that it came from.
    pub fn pin_section(&mut self, mut section: Section) -> Section {
        self.pin_in_place(&mut section.first.at.base);
        section.for_each_number(&mut |number| self.pin_in_place(number));
        section
    }

    /// Whether the elements lie side by side, in order.
    pub fn is_contiguous(&mut self, section: &Section) -> Expr {
        if section.is_packed || section.has_vector_subscript() {
            return section.is_packed.into();
        }
        let mut expected = self.element_bytes(section.element());
        let mut is_contiguous = Expr::from(true);
        for (position, axis) in section.axes.iter().enumerate() {
            let fits = section.stride(position).compare(Cond::Eq, expected.clone());
            // Sections with a constant gap are not worth a second version of a call.
            let is_short = match fits.as_bool() {
                Some(false) => axis.extent.as_int().is_some_and(|extent| extent <= 1).into(),
                _ => axis.extent.clone().compare(Cond::Le, 1),
            };
            is_contiguous = is_contiguous & (fits | is_short);
            expected = expected * axis.extent.clone();
        }
        is_contiguous
    }
}
