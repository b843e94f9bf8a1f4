//! Integer polynomials over opaque `I64` expressions: the one form for subscripts, bounds and addresses.

use farro_ir::high::{Expr, Ref, Var};
use farro_ir::{Op, Scalar};
use smallvec::SmallVec;
use std::cmp::Ordering;
use std::rc::Rc;

/// An expression that a polynomial does not look inside.
pub type Atom = Rc<Expr>;

/// A sorted product of atoms.
pub type Monomial = SmallVec<[Atom; 2]>;

/// Arithmetic on polynomials is exact, so they describe a program only where its own does not overflow.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Poly {
    /// Sorted, with no empty monomial and no zero coefficient.
    terms: Vec<(Monomial, i128)>,
    constant: i128,
}

impl From<i64> for Poly {
    fn from(value: i64) -> Poly {
        Poly { terms: Vec::new(), constant: value.into() }
    }
}

impl From<Var> for Poly {
    fn from(var: Var) -> Poly {
        Poly::atom(var.into())
    }
}

impl Poly {
    pub fn atom(expr: Expr) -> Poly {
        Poly::term(smallvec::smallvec![Rc::new(expr.convert(Scalar::I64))], 1)
    }

    fn term(monomial: Monomial, coefficient: i128) -> Poly {
        match coefficient {
            0 => Poly::default(),
            _ if monomial.is_empty() => Poly { terms: Vec::new(), constant: coefficient },
            _ => Poly { terms: vec![(monomial, coefficient)], constant: 0 },
        }
    }

    /// The integer `expr`, with whatever is not a sum or product as an atom.
    pub fn of(expr: &Expr) -> Poly {
        Poly::of_leaves(expr, &mut |leaf| Poly::atom(leaf.clone()))
    }

    /// The integer `expr`, asking `leaf` about whatever is not a sum or product.
    pub fn of_leaves(expr: &Expr, leaf: &mut impl FnMut(&Expr) -> Poly) -> Poly {
        let is_small_int = |expr: &Expr| expr.ty().is_int() && expr.ty().bytes() <= 8;
        let poly = match expr {
            Expr::Const(value) => value.as_int().map(Poly::from),
            Expr::Address(place) => Some(Poly::of_address(place, leaf)),
            Expr::Op(op, ty, args) if args.iter().all(is_small_int) => {
                let mut arg = |at: usize| Poly::of_leaves(&args[at], leaf);
                match op {
                    Op::Add => Some(arg(0) + arg(1)),
                    Op::Sub => Some(arg(0) - arg(1)),
                    Op::Mul => Some(arg(0) * arg(1)),
                    Op::Neg => Some(-arg(0)),
                    Op::Shl => args[1].as_int().filter(|count| (0..32).contains(count)).map(|n| arg(0) * (1 << n)),
                    Op::Narrow => Some(arg(0)),
                    Op::Convert if ty.bytes() >= args[0].ty().bytes() => Some(arg(0)),
                    _ => None,
                }
            }
            _ => None,
        };
        poly.filter(Poly::is_tame).unwrap_or_else(|| leaf(expr))
    }

    pub fn of_address(place: &Ref, leaf: &mut impl FnMut(&Expr) -> Poly) -> Poly {
        let start = Poly::of_leaves(&place.base, leaf) + place.offset;
        let step = |sum, dim: &farro_ir::high::Dim| {
            sum + Poly::of_leaves(&dim.index, leaf) * Poly::of_leaves(&dim.stride, leaf)
        };
        place.dims.iter().fold(start, step)
    }

    /// Small enough that further arithmetic stays quick and exact.
    fn is_tame(&self) -> bool {
        let is_small = |value: i128| value.unsigned_abs() < 1 << 44;
        is_small(self.constant)
            && self.terms.len() <= 48
            && self.terms.iter().all(|(monomial, coefficient)| monomial.len() <= 6 && is_small(*coefficient))
    }

    pub fn to_expr(&self) -> Expr {
        let product = |(monomial, coefficient): &(Monomial, i128)| {
            monomial.iter().fold(Expr::from(1), |product, atom| product * Expr::clone(atom)) * coefficient.abs() as i64
        };
        let (added, subtracted): (Vec<_>, Vec<_>) = self.terms.iter().partition(|(_, coefficient)| *coefficient > 0);
        let sum = added.into_iter().map(product).fold(Expr::from(0), |sum, term| sum + term);
        subtracted.into_iter().map(product).fold(sum, |sum, term| sum - term) + self.constant as i64
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.terms.is_empty().then(|| self.constant.try_into().ok())?
    }

    pub fn is_zero(&self) -> bool {
        self.as_constant() == Some(0)
    }

    pub fn constant(&self) -> i128 {
        self.constant
    }

    pub fn terms(&self) -> &[(Monomial, i128)] {
        &self.terms
    }

    pub fn atoms(&self) -> impl Iterator<Item = &Atom> {
        self.terms.iter().flat_map(|(monomial, _)| monomial)
    }

    pub fn mentions(&self, var: Var) -> bool {
        self.atoms().any(|atom| atom.any(|expr| *expr == Expr::Var(var)))
    }

    /// `(factor, rest)` such that `self` is `factor * atom + rest`, and no term of `rest` has `atom`.
    pub fn split(&self, atom: &Expr) -> (Poly, Poly) {
        let mut factor = Poly::default();
        let mut rest = Poly { terms: Vec::new(), constant: self.constant };
        for (monomial, coefficient) in &self.terms {
            if let Some(at) = monomial.iter().position(|candidate| **candidate == *atom) {
                let mut others = monomial.clone();
                others.remove(at);
                factor = factor + Poly::term(others, *coefficient);
            } else {
                rest.terms.push((monomial.clone(), *coefficient));
            }
        }
        (factor, rest)
    }

    /// Like `split`, where `self` is linear in `var`.
    pub fn linear_in(&self, var: Var) -> Option<(Poly, Poly)> {
        let (factor, rest) = self.split(&var.into());
        (!factor.mentions(var) && !rest.mentions(var)).then_some((factor, rest))
    }

    pub fn substitute(&self, atom: &Expr, value: &Poly) -> Poly {
        match self.split(atom) {
            (factor, rest) if factor.is_zero() => rest,
            (factor, rest) => factor.substitute(atom, value) * value + rest,
        }
    }

    /// `self / divisor`, where that divides every coefficient.
    pub fn divide_exactly(&self, divisor: i64) -> Option<Poly> {
        let divisor = i128::from(divisor);
        let divide = |value: i128| (value.checked_rem(divisor)? == 0).then(|| value / divisor);
        let terms = self.terms.iter().map(|(monomial, coefficient)| Some((monomial.clone(), divide(*coefficient)?)));
        Some(Poly { terms: terms.collect::<Option<_>>()?, constant: divide(self.constant)? })
    }

    /// The exact quotient, where `divisor` is a constant or has one term.
    pub fn divide_by_term(&self, divisor: &Poly) -> Option<Poly> {
        let [(monomial, coefficient)] = &divisor.terms[..] else { return self.divide_exactly(divisor.as_constant()?) };
        let scaled = self.divide_exactly((*coefficient).try_into().ok().filter(|_| divisor.constant == 0)?)?;
        monomial.iter().try_fold(scaled, |poly, atom| Some(poly.split(atom)).filter(|it| it.1.is_zero()).map(|it| it.0))
    }

    /// Whether the value is even for all values of the atoms.
    pub fn is_always_even(&self) -> bool {
        // By two, any power of an atom equals the atom.
        let reduced = self.terms.iter().fold(Poly::default(), |sum, (monomial, coefficient)| {
            sum + Poly::term(itertools::Itertools::dedup(monomial.iter().cloned()).collect(), *coefficient)
        });
        self.constant % 2 == 0 && reduced.divide_exactly(2).is_some()
    }

    /// The greatest common divisor of the coefficients, without the constant.
    pub fn step(&self) -> i128 {
        self.terms.iter().fold(0, |step, (_, coefficient)| gcd(step, coefficient.abs()))
    }

    fn plus(&self, other: &Poly, sign: i128) -> Poly {
        let merged = itertools::merge_join_by(&self.terms, &other.terms, |a, b| -> Ordering { a.0.cmp(&b.0) });
        let terms = merged.filter_map(|pair| {
            let (left, right) = pair.left_and_right();
            let coefficient = left.map_or(0, |term| term.1) + right.map_or(0, |term| term.1.wrapping_mul(sign));
            (coefficient != 0).then(|| Some((left.or(right)?.0.clone(), coefficient)))?
        });
        Poly { terms: terms.collect(), constant: self.constant.wrapping_add(other.constant.wrapping_mul(sign)) }
    }

    fn times(&self, other: &Poly) -> Poly {
        let mut product = Poly::default().plus(self, other.constant);
        for (right, scale) in &other.terms {
            product = product.plus(&Poly::term(right.clone(), *scale), self.constant);
            for (left, coefficient) in &self.terms {
                let monomial = itertools::merge(left, right).cloned().collect();
                product = product.plus(&Poly::term(monomial, *scale), *coefficient);
            }
        }
        product
    }
}

pub(crate) fn gcd(a: i128, b: i128) -> i128 {
    if b == 0 { a } else { gcd(b, a % b) }
}

macro_rules! arithmetic {
    ($trait:ident, $method:ident, |$a:ident, $b:ident| $result:expr) => {
        arithmetic!(@one $trait, $method, Poly, $a, $b, $result);
        arithmetic!(@one $trait, $method, &Poly, $a, $b, $result);
    };
    (@one $trait:ident, $method:ident, $left:ty, $a:ident, $b:ident, $result:expr) => {
        impl std::ops::$trait<&Poly> for $left {
            type Output = Poly;
            fn $method(self, $b: &Poly) -> Poly {
                let $a = self;
                $result
            }
        }
        impl std::ops::$trait<Poly> for $left {
            type Output = Poly;
            fn $method(self, other: Poly) -> Poly {
                std::ops::$trait::$method(self, &other)
            }
        }
        impl std::ops::$trait<i64> for $left {
            type Output = Poly;
            fn $method(self, other: i64) -> Poly {
                std::ops::$trait::$method(self, Poly::from(other))
            }
        }
    };
}
arithmetic!(Add, add, |a, b| a.plus(b, 1));
arithmetic!(Sub, sub, |a, b| a.plus(b, -1));
arithmetic!(Mul, mul, |a, b| a.times(b));

impl std::ops::Neg for Poly {
    type Output = Poly;
    fn neg(self) -> Poly {
        self * -1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_polynomials_have_one_form() {
        let [i, n] = [0, 1].map(|index| Var { index, ty: Scalar::I64 });
        let expanded = Poly::of(&((Expr::from(i) + 1) * (Expr::from(n) - 2)));
        assert_eq!(expanded, Poly::from(n) * Poly::from(i) + Poly::from(n) - Poly::from(i) * 2 - 2);
        assert_eq!(expanded.linear_in(i), Some((Poly::from(n) - 2, Poly::from(n) - 2)));
        assert!(expanded.substitute(&n.into(), &2.into()).is_zero());
        assert_eq!(Poly::of(&expanded.to_expr()), expanded);
        assert_eq!((Poly::from(i) * Poly::from(i)).linear_in(i), None);
    }
}
