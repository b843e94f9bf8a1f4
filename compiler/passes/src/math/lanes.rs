//! Arithmetic that emits itself, so that the math functions read as formulas.

use crate::scalar::editor::Editor;
use farro_ir::low::Value;
use farro_ir::{Cond, Const, MathFn, Op, Scalar, Type};
use itertools::Itertools;
use std::cell::RefCell;

/// How many calls are written out together.
pub const BUNDLE: usize = 2;

/// Numbers for each precision.
pub struct Table {
    pub single: &'static [f64],
    pub double: &'static [f64],
}

/// Lends out an editor, and hides its lifetimes.
pub trait Lender {
    fn lend(&self, borrower: &mut dyn FnMut(&mut Editor));
}

impl Lender for RefCell<&mut Editor<'_>> {
    fn lend(&self, borrower: &mut dyn FnMut(&mut Editor)) {
        borrower(&mut self.borrow_mut());
    }
}

/// Scalars or vectors of floats, of their bits, or of truth values. Each step is taken for all of them in turn, so
/// that the processor can overlap their long chains.
#[derive(Clone, Copy)]
pub struct Lanes<'a> {
    editor: &'a dyn Lender,
    /// Only the first `calls` count.
    values: [Value; BUNDLE],
    calls: usize,
}

/// Other lanes, or a number to put in every lane.
pub trait Operand<'a>: Copy {
    fn like(self, model: Lanes<'a>) -> Lanes<'a>;
}

impl<'a> Operand<'a> for Lanes<'a> {
    fn like(self, _: Lanes<'a>) -> Lanes<'a> {
        self
    }
}

impl<'a> Operand<'a> for f64 {
    fn like(self, model: Lanes<'a>) -> Lanes<'a> {
        model.make(|editor, ty, _| editor.constant(Const::float(ty.scalar, self), ty.lanes))
    }
}

impl<'a> Operand<'a> for i64 {
    fn like(self, model: Lanes<'a>) -> Lanes<'a> {
        model.make(|editor, ty, _| editor.int(ty, self))
    }
}

impl<'a> Lanes<'a> {
    pub fn new(editor: &'a dyn Lender, values: &[Value]) -> Lanes<'a> {
        Lanes { editor, values: std::array::from_fn(|at| values[at % values.len()]), calls: values.len() }
    }

    pub fn values(self) -> Vec<Value> {
        self.values[..self.calls].to_vec()
    }

    fn edit<T>(self, mut edit: impl FnMut(&mut Editor) -> T) -> T {
        let mut result = None;
        self.editor.lend(&mut |editor| result = Some(edit(editor)));
        result.expect("the editor is lent once")
    }

    fn make(self, make: impl Fn(&mut Editor, Type, usize) -> Value) -> Lanes<'a> {
        let make_all =
            |editor: &mut Editor| (0..self.calls).map(|at| make(editor, editor.ty(self.values[0]), at)).collect_vec();
        Lanes::new(self.editor, &self.edit(make_all))
    }

    pub fn by_precision<T>(self, single: T, double: T) -> T {
        if self.edit(|editor| editor.ty(self.values[0]).scalar.bytes()) == 4 { single } else { double }
    }

    pub fn numbers(self, table: &Table) -> &'static [f64] {
        self.by_precision(table.single, table.double)
    }

    pub fn fraction_bits(self) -> i64 {
        self.by_precision(23, 52)
    }

    pub fn exponent_bias(self) -> i64 {
        self.by_precision(127, 1023)
    }

    /// Adding this rounds a small float to an integer, and leaves that in the sum's low bits.
    pub fn rounder(self) -> f64 {
        (3i64 << (self.fraction_bits() - 1)) as f64
    }

    pub fn number(self, number: f64) -> Lanes<'a> {
        number.like(self)
    }

    pub fn unary(self, op: Op) -> Lanes<'a> {
        self.make(|editor, _, at| editor.unary(op, self.values[at]))
    }

    fn binary(self, op: Op, other: impl Operand<'a>) -> Lanes<'a> {
        let other = other.like(self).values;
        self.make(|editor, _, at| editor.binary(op, self.values[at], other[at]))
    }

    pub fn abs(self) -> Lanes<'a> {
        self.unary(Op::Abs)
    }

    /// `self * factor + addend`, rounded once.
    pub fn fma(self, factor: impl Operand<'a>, addend: impl Operand<'a>) -> Lanes<'a> {
        let args = [self, factor.like(self), addend.like(self)];
        self.make(|editor, ty, at| editor.op(Op::Fma, ty, &args.map(|arg| arg.values[at])))
    }

    /// The rounded product, and what rounding lost.
    pub fn exact_product(self, factor: Lanes<'a>) -> (Lanes<'a>, Lanes<'a>) {
        let product = self * factor;
        (product, self.fma(factor, -product))
    }

    /// The rounded sum, and what rounding lost. `self` is zero or has the larger exponent.
    pub fn exact_sum(self, smaller: Lanes<'a>) -> (Lanes<'a>, Lanes<'a>) {
        let sum = self + smaller;
        (sum, (self - sum) + smaller)
    }

    /// All but the lowest term are split into even and odd powers, which halves the chain of dependent steps.
    pub fn polynomial(self, table: &Table) -> Lanes<'a> {
        let horner = |x: Lanes<'a>, coefficients: &[f64], stride| {
            let terms = coefficients.iter().step_by(stride).rev().map(|&coefficient| x.number(coefficient));
            terms.reduce(|sum, coefficient| sum.fma(x, coefficient)).expect("a polynomial has terms")
        };
        match self.numbers(table) {
            short if short.len() <= 6 => horner(self, short, 1),
            long => horner(self * self, &long[2..], 2).fma(self, horner(self * self, &long[1..], 2)).fma(self, long[0]),
        }
    }

    /// `self + self^3 P(self^2)`.
    pub fn odd_polynomial(self, table: &Table) -> Lanes<'a> {
        let square = self * self;
        (self * square).fma(square.polynomial(table), self)
    }

    /// The bits of a float, or the float with these bits.
    pub fn reinterpret(self) -> Lanes<'a> {
        let (int, float) = self.by_precision((Scalar::I32, Scalar::F32), (Scalar::I64, Scalar::F64));
        self.make(|editor, ty, at| {
            editor.cast(Op::Bitcast, self.values[at], if ty.scalar == int { float } else { int })
        })
    }

    /// Negated where the top bit of the integer `signs` is set.
    pub fn flip_sign(self, signs: Lanes<'a>) -> Lanes<'a> {
        (self.reinterpret() ^ (signs & self.by_precision(i32::MIN.into(), i64::MIN))).reinterpret()
    }

    pub fn is(self, cond: Cond, other: impl Operand<'a>) -> Lanes<'a> {
        let other = other.like(self).values;
        self.make(|editor, _, at| editor.compare(cond, self.values[at], other[at]))
    }

    /// `self`, but `other` where `condition` holds.
    pub fn unless(self, condition: Lanes<'a>, other: impl Operand<'a>) -> Lanes<'a> {
        let other = other.like(self).values;
        self.make(|editor, _, at| editor.select(condition.values[at], other[at], self.values[at]))
    }

    /// A NaN stays.
    pub fn at_most(self, limit: f64) -> Lanes<'a> {
        self.unless(self.is(Cond::Gt, limit), limit)
    }

    pub fn at_least(self, limit: f64) -> Lanes<'a> {
        self.unless(self.is(Cond::Lt, limit), limit)
    }

    /// `usual`, or if any lane of this mask is set, what `rare` computes. That must agree with `usual` in the others.
    pub fn rarely<const N: usize>(
        self,
        usual: [Lanes<'a>; N],
        rare: impl FnOnce() -> [Lanes<'a>; N],
    ) -> [Lanes<'a>; N] {
        let flatten = |all: [Lanes; N]| all.iter().flat_map(|lanes| lanes.values()).collect_vec();
        let join = self.edit(|editor| {
            let any = self.values().into_iter().reduce(|a, b| editor.binary(Op::Or, a, b));
            editor.begin_rare(any.unwrap_or(self.values[0]), &flatten(usual))
        });
        let rare = flatten(rare());
        let joined = self.edit(|editor| editor.end_rare(join, &rare));
        std::array::from_fn(|which| self.make(|_, _, at| joined[which * self.calls + at]))
    }

    /// `self`, but the C library's answer where `is_hard` holds.
    pub fn or_library(self, is_hard: Lanes<'a>, function: MathFn, args: &[Lanes<'a>]) -> Lanes<'a> {
        let args = |at: usize| args.iter().map(|arg| arg.values[at]).collect_vec();
        let library = || self.make(|editor, ty, at| editor.op(Op::Math(function), ty, &args(at)));
        is_hard.rarely([self], || [self.unless(is_hard, library())])[0]
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident $op:ident),*) => {
        $(impl<'a, T: Operand<'a>> std::ops::$trait<T> for Lanes<'a> {
            type Output = Lanes<'a>;
            fn $method(self, other: T) -> Lanes<'a> {
                self.binary(Op::$op, other)
            }
        })*
    };
}
operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div);
operators!(BitAnd bitand And, BitOr bitor Or, BitXor bitxor Xor, Shl shl Shl, Shr shr ShrLogical);

impl std::ops::Neg for Lanes<'_> {
    type Output = Self;
    fn neg(self) -> Self {
        self.unary(Op::Neg)
    }
}

impl std::ops::Not for Lanes<'_> {
    type Output = Self;
    fn not(self) -> Self {
        self.unary(Op::Not)
    }
}
