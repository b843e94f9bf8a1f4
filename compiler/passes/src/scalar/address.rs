//! Splits an address into what a loop leaves alone and what it changes. All of it is arithmetic modulo 2^64.

use super::editor::{Def, Editor};
use super::induction::{Cycle, Induction};
use farro_ir::low::Value;
use farro_ir::{Op, Scalar};
use smallvec::{SmallVec, smallvec};

/// How many operations of one address are taken apart.
const BUDGET: u32 = 40;

/// Values multiplied together, in order.
type Product = SmallVec<[Value; 2]>;

/// A polynomial in loop-invariant values. Its terms are in order, and none is zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Sum(SmallVec<[(Product, i64); 2]>);

impl Sum {
    pub fn constant(value: i64) -> Sum {
        let mut sum = Sum::default();
        sum.add_term(Product::new(), value);
        sum
    }

    /// `value` as one term.
    pub fn atom(editor: &Editor, value: Value) -> Sum {
        editor.as_int(value).map_or_else(|| Sum(smallvec![(smallvec![value], 1)]), Sum::constant)
    }

    fn add_term(&mut self, product: Product, coefficient: i64) {
        match self.0.binary_search_by(|(other, _)| other.cmp(&product)) {
            Ok(at) => self.0[at].1 = self.0[at].1.wrapping_add(coefficient),
            Err(at) => self.0.insert(at, (product, coefficient)),
        }
        self.0.retain(|(_, coefficient)| *coefficient != 0);
    }

    pub fn plus(&self, other: &Sum) -> Sum {
        let mut sum = self.clone();
        other.0.iter().for_each(|(product, coefficient)| sum.add_term(product.clone(), *coefficient));
        sum
    }

    /// Adds `a * b`.
    fn add_product(&mut self, a: &Sum, b: &Sum) {
        for ((left, first), (right, second)) in itertools::iproduct!(&a.0, &b.0) {
            self.add_term(itertools::merge(left, right).copied().collect(), first.wrapping_mul(*second));
        }
    }

    fn times(&self, other: &Sum) -> Sum {
        let mut product = Sum::default();
        product.add_product(self, other);
        product
    }

    pub fn minus(&self, other: &Sum) -> Sum {
        self.plus(&other.times(&Sum::constant(-1)))
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.0.iter().all(|(product, _)| product.is_empty()).then(|| self.constant_term())
    }

    pub fn constant_term(&self) -> i64 {
        self.0.first().filter(|(product, _)| product.is_empty()).map_or(0, |&(_, constant)| constant)
    }

    /// Computes it in the preheader. Terms from outer loops are added first, so that their sum can move out.
    pub fn emit(&self, editor: &mut Editor, cycle: &Cycle) -> Value {
        editor.block = cycle.preheader;
        let depth_of = |editor: &Editor, value| cycle.loops.around(editor.home(value)).count();
        let mut terms: Vec<_> = self.0.iter().filter(|(product, _)| !product.is_empty()).cloned().collect();
        terms.iter_mut().for_each(|(product, _)| product.sort_by_key(|&value| depth_of(editor, value)));
        terms.sort_by_key(|(product, coefficient)| (depth_of(editor, product[product.len() - 1]), *coefficient != 1));
        let mut sum = editor.int(Scalar::I64.into(), 0);
        for (product, coefficient) in terms {
            let first = editor.binary_int(Op::Mul, product[0], coefficient.wrapping_abs());
            let term = product[1..].iter().fold(first, |term, &factor| editor.binary(Op::Mul, term, factor));
            sum = editor.binary(if coefficient < 0 { Op::Sub } else { Op::Add }, sum, term);
        }
        editor.binary_int(Op::Add, sum, self.constant_term())
    }
}

/// `base + sum(value * stride)`, where the loop changes only the values.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Linear {
    pub base: Sum,
    /// In the order of their values.
    pub parts: Vec<(Value, Sum)>,
}

impl Linear {
    pub fn of(editor: &Editor, cycle: &Cycle, address: Value, offset: i32) -> Linear {
        let mut linear = Linear { base: Sum::constant(offset.into()), parts: Vec::new() };
        linear.add(editor, cycle, address, &Sum::constant(1), &mut { BUDGET });
        linear.parts.retain(|(_, stride)| stride.as_constant() != Some(0));
        linear.parts.sort_by_key(|&(value, _)| value);
        linear
    }

    /// Adds `value * scale`.
    fn add(&mut self, editor: &Editor, cycle: &Cycle, value: Value, scale: &Sum, budget: &mut u32) {
        let is_fixed = |value| editor.as_const(value).is_some() || cycle.is_invariant(editor, value);
        if is_fixed(value) {
            let (rest, addend) = editor.split_addend(value);
            self.base.add_product(&Sum::atom(editor, rest), scale);
            return self.base.add_product(&Sum::constant(addend), scale);
        }
        *budget = budget.saturating_sub(1);
        let scaled = |factor| scale.times(&Sum::constant(factor));
        let operands: SmallVec<[(Value, Sum); 2]> = match editor.def(value) {
            _ if *budget == 0 => SmallVec::new(),
            Def::Binary(Op::Add, a, b) => smallvec![(a, scale.clone()), (b, scale.clone())],
            Def::Binary(Op::Sub, a, b) => smallvec![(a, scale.clone()), (b, scaled(-1))],
            Def::Unary(Op::Neg, a) => smallvec![(a, scaled(-1))],
            Def::Binary(Op::Shl, a, b) if let Some(count @ 0..64) = editor.as_int(b) => {
                smallvec![(a, scaled(1 << count))]
            }
            Def::Binary(Op::Mul, a, b) if is_fixed(b) => smallvec![(a, scale.times(&Sum::atom(editor, b)))],
            Def::Binary(Op::Mul, a, b) if is_fixed(a) => smallvec![(b, scale.times(&Sum::atom(editor, a)))],
            _ => SmallVec::new(),
        };
        if operands.is_empty() {
            match self.parts.iter_mut().find(|(known, _)| *known == value) {
                Some((_, stride)) => *stride = stride.plus(scale),
                None => self.parts.push((value, scale.clone())),
            }
        }
        operands.iter().for_each(|(operand, scale)| self.add(editor, cycle, *operand, scale, budget));
    }

    /// The sum of the parts in the first iteration, and what each iteration adds. `None` unless all are inductions.
    pub fn progression(&self, editor: &Editor, inductions: &[Induction]) -> Option<(Sum, Sum)> {
        let (mut start, mut step) = (Sum::default(), Sum::default());
        for (value, stride) in &self.parts {
            let induction = inductions.iter().find(|induction| induction.param == *value)?;
            start.add_product(&Sum::atom(editor, induction.start), stride);
            step.add_product(&Sum::atom(editor, induction.step), stride);
        }
        Some((start, step))
    }
}
