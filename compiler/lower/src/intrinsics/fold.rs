//! The loops that reductions share: over a whole array, or over each of its lines along one axis.

use super::arguments::{Args, inserted, without};
use super::rearrange::flattened;
use crate::Lowerer;
use crate::array::Array;
use crate::value::{Element, Place, Value};
use farro_ir::high::{Expr, Var};
use farro_sema::typed::{self, VarId};

/// An array, and which of its elements count.
#[derive(Clone)]
pub struct Selection {
    pub array: Array,
    pub mask: Option<Array>,
}

impl Selection {
    pub fn all(array: Array) -> Selection {
        Selection { array, mask: None }
    }

    /// The first argument, under the MASK at `position`.
    pub fn masked(l: &mut Lowerer, args: Args, position: usize) -> Selection {
        let array = l.array(&args[0]);
        Selection { mask: args.mask(l, position, &array), array }
    }

    /// Runs `body` on the value and indices of each element that counts, in array element order.
    pub fn for_each(&self, l: &mut Lowerer, body: impl FnOnce(&mut Lowerer, Value, &[Expr])) {
        l.for_each_masked(&self.array.extents, self.mask.as_ref(), |l, indices| {
            let value = self.array.at(l, indices);
            body(l, value, indices);
        });
    }

    /// Accumulates in variables, in the form that the optimizer knows as a reduction.
    pub fn fold(&self, l: &mut Lowerer, start: Value, step: impl FnOnce(&mut Lowerer, Value, Value) -> Value) -> Value {
        let total = l.variables_with(start);
        self.for_each(l, |l, value, _| {
            let next = step(l, total.clone(), value);
            l.set_variables(&total, next);
        });
        total
    }

    /// The same elements in one dimension, if they lie side by side. A reduction then starts and ends only one loop.
    pub fn collapsed(&self, l: &mut Lowerer) -> Option<Selection> {
        let arrays = || std::iter::once(&self.array).chain(self.mask.iter().filter(|mask| mask.rank() > 0));
        // A distributed array must keep its subscripts.
        let is_worthwhile = !l.options.cluster && self.array.rank() > 1 && self.array.extents[0].as_int().is_none();
        (is_worthwhile && arrays().all(|array| array.section().is_some_and(|section| section.is_packed))).then(|| {
            let mut collapse =
                |array: &Array| if array.rank() > 0 { flattened(l, array.clone()) } else { array.clone() };
            Selection { array: collapse(&self.array), mask: self.mask.as_ref().map(collapse) }
        })
    }

    /// The same selection with new extents. `old_indices` says where each element comes from.
    pub fn viewed(
        &self,
        extents: Vec<Expr>,
        old_indices: impl Fn(&[Expr]) -> Vec<Expr> + Clone + 'static,
    ) -> Selection {
        let view = |array: &Array| {
            let (array, old_indices) = (array.clone(), old_indices.clone());
            Array::computed(array.element.clone(), extents.clone(), move |l, indices| {
                let indices: Vec<_> = old_indices(indices).into_iter().map(|index| l.pin(index)).collect();
                array.at(l, &indices)
            })
        };
        Selection { array: view(&self.array), mask: self.mask.as_ref().map(view) }
    }

    /// The lazy array of what `reduce` makes of each line along `axis`. A single value is computed at once.
    pub fn by_lines(
        &self,
        l: &mut Lowerer,
        axis: usize,
        element: Element,
        reduce: impl Fn(&mut Lowerer, &Selection) -> Value + 'static,
    ) -> Array {
        let whole = self.clone();
        let result = Array::computed(element, without(&self.array.extents, axis), move |l, across| {
            let across = across.to_vec();
            let extent = whole.array.extents[axis].clone();
            reduce(l, &whole.viewed(vec![extent], move |along| inserted(&across, axis, along[0].clone())))
        });
        l.hoist(result)
    }
}

/// An expression in two variables.
#[derive(Clone)]
pub struct Operation {
    expr: typed::Expr,
    operands: [VarId; 2],
}

impl Operation {
    /// The argument at `position`, which its two variables follow.
    pub fn at(args: Args, position: usize) -> Operation {
        let operands = [1, 2].map(|offset| args[position + offset].root_variable().expect("an operand is a variable"));
        Operation { expr: args[position].clone(), operands }
    }

    pub fn apply(&self, l: &mut Lowerer, x: Value, y: Value) -> Value {
        let [x, y] = [x, y].map(|value| l.pin_value(value));
        l.with_value(self.operands[0], x, |l| l.with_value(self.operands[1], y, |l| l.value(&self.expr)))
    }

    /// Combines `total` with `value`. It is undefined until `is_started`.
    pub fn accumulate(&self, l: &mut Lowerer, total: &Place, is_started: Var, value: Value) {
        let value = l.pin_value(value);
        let combine = |l: &mut Lowerer| {
            let next = self.apply(l, total.clone().load(), value.clone());
            l.assign_scalar(total.clone(), next);
        };
        l.branch(is_started.into(), combine, |l| l.initialize(total.clone(), value.clone()));
        l.set(is_started, true);
    }
}
