//! The arguments of an intrinsic procedure, any optional one of which may be absent at run time.

use crate::Lowerer;
use crate::array::Array;
use crate::value::{Element, Value, scalar_type};
use farro_ir::high::Expr;
use farro_ir::{Cond, Op, Scalar};
use farro_sema::typed::{self, Type};

#[derive(Clone, Copy)]
pub struct Args<'e>(pub &'e [Option<typed::Expr>]);

impl std::ops::Index<usize> for Args<'_> {
    type Output = typed::Expr;

    fn index(&self, position: usize) -> &typed::Expr {
        self.get(position).expect("a required argument is there")
    }
}

impl<'e> Args<'e> {
    pub fn get(self, position: usize) -> Option<&'e typed::Expr> {
        self.0.get(position)?.as_ref()
    }

    pub fn is_present(self, l: &mut Lowerer, position: usize) -> Expr {
        self.get(position).map_or(false.into(), |arg| l.presence(arg))
    }

    /// Runs `build` on an argument if it is present.
    pub fn with(self, l: &mut Lowerer, position: usize, build: impl FnOnce(&mut Lowerer, &typed::Expr)) {
        let present = self.is_present(l, position);
        l.when(present, |l| build(l, &self[position]));
    }

    /// A scalar integer or logical in the IR type of `default`, pinned.
    pub fn number_or(self, l: &mut Lowerer, position: usize, default: impl Into<Expr>) -> Expr {
        let default = default.into();
        let ty = default.ty();
        let read = |l: &mut Lowerer, arg: &typed::Expr| match ty {
            Scalar::Bool => l.condition(arg),
            _ => l.index(arg).convert(ty),
        };
        match self.is_present(l, position).as_bool() {
            Some(false) => default,
            Some(true) => {
                let value = read(l, &self[position]);
                l.pin(value)
            }
            None => {
                let var = l.var_with(default);
                self.with(l, position, |l, arg| {
                    let value = read(l, arg);
                    l.set(var, value);
                });
                var.into()
            }
        }
    }

    /// The argument, whose elements are those of `default` when it is absent.
    pub fn array_or(self, l: &mut Lowerer, position: usize, default: &Array) -> Array {
        let Some(arg) = self.get(position) else { return default.clone() };
        let present = l.presence(arg);
        let given = l.array(arg);
        if present.as_bool() == Some(true) {
            return given;
        }
        let mut element = given.element.clone();
        if element.ty.is_character() {
            let length = present.clone().select(element.length, 0.into());
            element.length = length.binary(Op::Max, default.element.length.clone());
        }
        let extents = if default.rank() > 0 { default.extents.clone() } else { given.extents.clone() };
        let default = default.clone();
        Array::computed(element.clone(), extents, move |l, indices| {
            l.choose(present.clone(), &element, |l| given.at(l, indices), |l| default.at(l, indices))
        })
    }

    /// A MASK, if one is written. A scalar is evaluated now.
    pub fn mask(self, l: &mut Lowerer, position: usize, array: &Array) -> Option<Array> {
        self.get(position)?;
        let mask = self.array_or(l, position, &logical(true));
        if mask.rank() > 0 {
            self.with(l, position, |l, _| l.check_shape(&mask.extents, &array.extents));
        }
        Some(l.hoist(mask))
    }

    /// The address and length of a string; the length is 0 if it is absent.
    pub fn text(self, l: &mut Lowerer, position: usize) -> Vec<Expr> {
        let Some(arg) = self.get(position) else { return vec![0.into(), 0.into()] };
        let present = l.presence(arg);
        let place = l.guarded(present.clone(), |l| {
            let place = l.place(arg);
            l.pin_place(place)
        });
        vec![place.address(), present.select(place.element.length, 0.into())]
    }

    /// Assigns a number to a scalar argument, if it is present.
    pub fn put(self, l: &mut Lowerer, position: usize, value: Expr) {
        self.with(l, position, |l, arg| {
            let place = l.place(arg);
            l.store(place, as_type(value, arg.ty));
        });
    }

    /// Assigns numbers to the first elements of an array argument, if it is present.
    pub fn put_all(self, l: &mut Lowerer, position: usize, values: impl IntoIterator<Item = Expr>) {
        self.with(l, position, |l, arg| {
            let section = l.section(arg);
            for (index, value) in (0_i64..).zip(values) {
                l.when(section.size().compare(Cond::Gt, index), |l| {
                    let place = section.at(l, &[index.into()]);
                    l.store(place, as_type(value, arg.ty));
                });
            }
        });
    }
}

/// A number or `Bool` as a value of the numeric or logical type `ty`.
pub fn as_type(value: Expr, ty: Type) -> Value {
    if value.ty() == Scalar::Bool { value.into() } else { value.convert(scalar_type(ty)).into() }
}

pub fn logical(value: bool) -> Array {
    Array::single(Expr::from(value), Type::Logical(4))
}

/// An array of these integers.
pub fn vector(l: &mut Lowerer, values: Vec<Expr>, ty: Type) -> Array {
    let section = l.temporary_array(Element::of(ty), &[(values.len() as i64).into()]);
    for (index, value) in (0_i64..).zip(values) {
        let place = section.at(l, &[index.into()]);
        l.store(place, as_type(value, ty));
    }
    section.into()
}

/// The first `count` elements of an integer array, as pinned `I64`s.
pub fn integers(l: &mut Lowerer, array: &Array, count: usize) -> Vec<Expr> {
    let element = |index: i64| {
        let value = l.settled(|l| array.at(l, &[index.into()]).index());
        l.pin(value)
    };
    (0..count as i64).map(element).collect()
}

/// `values[dim - 1]`
pub fn pick(dim: &Expr, values: impl DoubleEndedIterator<Item = Expr> + ExactSizeIterator) -> Expr {
    let mut numbered = values.enumerate().rev();
    let last = numbered.next().map_or(0.into(), |(_, value)| value);
    numbered.fold(last, |rest, (axis, value)| dim.clone().compare(Cond::Eq, axis as i64 + 1).select(value, rest))
}

/// The array that `along` gives for the axis, from 0, that the pinned DIM argument `dim` names. If that is not
/// constant, `along` is called for each of the `rank` axes and must leave the work to the array's elements.
pub fn by_axis(l: &mut Lowerer, dim: Expr, rank: usize, along: impl Fn(&mut Lowerer, usize) -> Array) -> Array {
    check_dim(l, &dim, (rank as i64).into());
    if let Some(dim) = dim.as_int().or((rank == 1).then_some(1)) {
        return along(l, dim.clamp(1, rank as i64) as usize - 1);
    }
    let choices: Vec<Array> = (0..rank).map(|axis| along(l, axis)).collect();
    let extent = |axis: usize| pick(&dim, choices.iter().map(|choice| choice.extents[axis].clone()));
    let extents: Vec<Expr> = (0..choices[0].rank()).map(extent).collect();
    let result = l.temporary_array(choices[0].element.clone(), &extents);
    for (number, choice) in (1_i64..).zip(&choices) {
        l.when(dim.clone().compare(Cond::Eq, number), |l| l.initialize_array(&result, choice));
    }
    l.defer_release(result.clone());
    result.into()
}

pub fn check_dim(l: &mut Lowerer, dim: &Expr, rank: Expr) {
    let is_outside = (dim.clone() - 1).compare(Cond::Uge, rank.clone());
    l.fail_with(is_outside, "the DIM argument is {}, outside 1:{}", &[dim, &rank]);
}

/// `items` without the one at `axis`.
pub fn without(items: &[Expr], axis: usize) -> Vec<Expr> {
    [&items[..axis], &items[axis + 1..]].concat()
}

/// `items` with `item` put in at `axis`.
pub fn inserted(items: &[Expr], axis: usize, item: Expr) -> Vec<Expr> {
    [&items[..axis], &[item], &items[axis..]].concat()
}
