//! Lazy values of any rank: a shape, and a way to compute the element at given indices.

use crate::Lowerer;
use crate::section::Section;
use crate::value::{Element, Place, Value};
use farro_ir::high::{Expr, LoopKind};
use farro_ir::{Cond, Op};
use farro_sema::typed::Type;
use std::rc::Rc;

type Compute = Rc<dyn Fn(&mut Lowerer, &[Expr]) -> Value>;

#[derive(Clone)]
pub struct Array {
    pub element: Element,
    /// `I64` and not negative. Empty for a scalar.
    pub extents: Vec<Expr>,
    source: Source,
    /// The lower bounds of the whole array that this is a conversion of.
    lowers: Option<Vec<Expr>>,
}

#[derive(Clone)]
enum Source {
    Single(Value),
    Memory(Section),
    Computed(Compute),
}

pub fn product(extents: &[Expr]) -> Expr {
    extents.iter().fold(1.into(), |size: Expr, extent| size * extent.clone())
}

/// The position of the element at `indices` in array element order.
pub fn linear_index(indices: &[Expr], extents: &[Expr]) -> Expr {
    let pairs = indices.iter().zip(extents).rev();
    pairs.fold(0.into(), |position: Expr, (index, extent)| position * extent.clone() + index.clone())
}

/// The shape that conformable arrays share, with constant extents where any of them has one.
pub fn common_extents<'a>(shapes: impl IntoIterator<Item = &'a [Expr]>) -> Vec<Expr> {
    let mut extents: Vec<Expr> = Vec::new();
    for shape in shapes {
        if extents.is_empty() {
            extents = shape.to_vec();
        }
        for (extent, other) in extents.iter_mut().zip(shape) {
            if extent.as_int().is_none() && other.as_int().is_some_and(|other| other >= 0) {
                *extent = other.clone();
            }
        }
    }
    extents
}

/// For a scalar under WHERE, whose mask may choose no element just because the divisor is zero.
fn avoid_division_by_zero(expr: &mut Expr) {
    if let Expr::Op(Op::Div | Op::Rem, ty, args) = expr
        && ty.is_int()
    {
        args[1] = args[1].clone().compare(Cond::Eq, Expr::int(*ty, 0)).select(Expr::int(*ty, 1), args[1].clone());
    }
}

impl From<Section> for Array {
    fn from(section: Section) -> Array {
        Array {
            element: section.element().clone(),
            extents: section.extents(),
            lowers: None,
            source: Source::Memory(section),
        }
    }
}

impl From<Place> for Array {
    fn from(place: Place) -> Array {
        Section::from(place).into()
    }
}

impl Array {
    pub fn single(value: impl Into<Value>, ty: Type) -> Array {
        match value.into() {
            Value::Stored(place) => place.into(),
            value => {
                Array { element: Element::of(ty), extents: Vec::new(), source: Source::Single(value), lowers: None }
            }
        }
    }

    /// `compute` emits the code for one element, whose indices count from 0. It may run any number of times, each in
    /// a scope that ends once the element has been used.
    pub fn computed(
        element: Element,
        extents: Vec<Expr>,
        compute: impl Fn(&mut Lowerer, &[Expr]) -> Value + 'static,
    ) -> Array {
        Array { element, extents, source: Source::Computed(Rc::new(compute)), lowers: None }
    }

    pub fn rank(&self) -> usize {
        self.extents.len()
    }

    pub fn size(&self) -> Expr {
        product(&self.extents)
    }

    /// The lower bound and extent of each dimension.
    pub fn bounds(&self) -> Vec<(Expr, Expr)> {
        let lowers = self.lowers.iter().flatten().cloned().chain(std::iter::repeat(1.into()));
        self.section().map_or_else(|| lowers.zip(self.extents.iter().cloned()).collect(), Section::bounds)
    }

    pub fn with_bounds_of(self, original: &Array) -> Array {
        Array { lowers: Some(original.bounds().into_iter().map(|(lower, _)| lower).collect()), ..self }
    }

    /// Where the elements lie, if they are in memory.
    pub fn section(&self) -> Option<&Section> {
        match &self.source {
            Source::Memory(section) => Some(section),
            _ => None,
        }
    }

    /// The element at `indices`, which count from 0 and are cheap to copy. A scalar ignores them.
    pub fn at(&self, l: &mut Lowerer, indices: &[Expr]) -> Value {
        match &self.source {
            Source::Single(value) => value.clone(),
            Source::Memory(section) => section.at(l, indices).load(),
            Source::Computed(compute) => compute(l, indices),
        }
    }

    /// The value of a scalar.
    pub fn into_value(self, l: &mut Lowerer) -> Value {
        match self.source {
            Source::Single(value) => value,
            Source::Memory(section) => section.first.load(),
            Source::Computed(compute) => compute(l, &[]),
        }
    }
}

impl Lowerer<'_> {
    /// Evaluates a scalar now, so that a loop does not. An array is left as it is.
    pub fn hoist(&mut self, array: Array) -> Array {
        if array.rank() > 0 {
            return array;
        }
        let ty = array.element.ty;
        let mut value = array.into_value(self);
        if let (Value::Scalar(value), true) = (&mut value, self.frame.is_masked) {
            value.walk_mut(&mut avoid_division_by_zero);
        }
        Array::single(self.pin_value(value), ty)
    }

    /// Applies `operation` to corresponding elements: at once if all operands are scalars, and lazily otherwise.
    pub fn elementwise(
        &mut self,
        operands: Vec<Array>,
        element: Element,
        operation: impl Fn(&mut Lowerer, Vec<Value>) -> Value + 'static,
    ) -> Array {
        if operands.iter().all(|operand| operand.rank() == 0) {
            let values = operands.into_iter().map(|operand| operand.into_value(self)).collect();
            return Array::single(operation(self, values), element.ty);
        }
        let extents = self.conform(operands.iter().map(|operand| &operand.extents[..]));
        let operands: Vec<_> = operands.into_iter().map(|operand| self.hoist(operand)).collect();
        Array::computed(element, extents, move |l, indices| {
            let values = operands.iter().map(|operand| operand.at(l, indices)).collect();
            operation(l, values)
        })
    }

    /// The common shape of arrays and scalars, checked if the options ask for that.
    pub fn conform<'e>(&mut self, shapes: impl Iterator<Item = &'e [Expr]> + Clone) -> Vec<Expr> {
        let mut arrays = shapes.clone().filter(|shape| !shape.is_empty());
        let first = arrays.next().unwrap_or_default();
        arrays.for_each(|shape| self.check_shape(shape, first));
        common_extents(shapes)
    }

    /// A loop nest over a shape in array element order. `body` is a scope, and is given indices that count from 0.
    pub fn for_each_index(&mut self, extents: &[Expr], body: impl FnOnce(&mut Self, &[Expr])) {
        let indices: Vec<_> = extents.iter().map(|_| self.var(farro_ir::Scalar::I64)).collect();
        let values: Vec<Expr> = indices.iter().map(|&index| index.into()).collect();
        let (mut nest, ()) = self.block(|l| body(l, &values));
        for (index, extent) in indices.into_iter().zip(extents) {
            nest = vec![crate::builder::counted_loop(LoopKind::Array, index, extent.clone(), nest).at(self.frame.span)];
        }
        self.frame.block.append(&mut nest);
    }

    /// Runs `body` on each element of a section, in array element order.
    pub fn for_each_place(&mut self, section: &Section, body: impl FnOnce(&mut Self, Place)) {
        self.for_each_index(&section.extents(), |l, indices| {
            let place = section.at(l, indices);
            body(l, place);
        });
    }

    /// Gives the undefined elements of `to` the values of `from`, which may be a scalar.
    pub fn initialize_array(&mut self, to: &Section, from: &Array) {
        self.for_each_index(&common_extents([&to.extents()[..], &from.extents]), |l, indices| {
            let value = from.at(l, indices);
            let mut place = to.at(l, indices);
            // A polymorphic object has just been given the type of its source.
            if place.element.table.is_some() && from.element.table.is_none() {
                place.element = from.element.clone();
            }
            l.initialize(place, value);
        });
    }

    /// A packed copy that lasts until the end of the current scope.
    pub fn copy_to_temporary(&mut self, array: &Array) -> Section {
        let section = self.temporary_array(array.element.clone(), &array.extents);
        self.initialize_array(&section, array);
        self.defer_release(section.clone());
        section
    }

    /// The elements in memory with regular strides: where they are, or else in a temporary.
    pub fn in_memory(&mut self, array: Array) -> Section {
        match array.source {
            Source::Memory(section) if !section.has_vector_subscript() => section,
            _ => self.copy_to_temporary(&array),
        }
    }

    /// The elements side by side, for reading: where they are, or else in a temporary.
    pub fn in_packed_memory(&mut self, array: Array) -> Section {
        match array.source {
            Source::Memory(section) if section.is_packed => section,
            _ => self.copy_to_temporary(&array),
        }
    }
}
