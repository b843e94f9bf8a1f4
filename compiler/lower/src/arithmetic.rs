//! Operators and conversions on scalar numbers and logicals.

use crate::Lowerer;
use crate::builder::zero;
use crate::value::{Value, scalar_type};
use farro_ir::high::Expr;
use farro_ir::{Cond, Const, MathFn, Op, Scalar};
use farro_sema::typed::{BinaryOp, Comparison, Type};

/// Larger constant exponents are left to a loop.
const LARGEST_EXPANDED_POWER: u64 = 1 << 10;

pub fn number(ty: Scalar, value: i32) -> Expr {
    Const::number(ty, value).into()
}

pub fn math(function: MathFn, args: Vec<Expr>) -> Expr {
    Expr::op(Op::Math(function), args[0].ty(), args)
}

/// A constant of the same type as `value`.
fn like(value: &Value, constant: i32) -> Value {
    match value {
        Value::Complex(re, _) => Value::Complex(number(re.ty(), constant), zero(re.ty())),
        _ => number(value.clone().scalar().ty(), constant).into(),
    }
}

impl Lowerer<'_> {
    /// Any binary operator but concatenation.
    pub fn binary(&mut self, op: BinaryOp, left: Value, right: Value) -> Value {
        let op = match op {
            BinaryOp::Power => return self.power(left, right),
            BinaryOp::And => return (left.truth() & right.truth()).into(),
            BinaryOp::Or => return (left.truth() | right.truth()).into(),
            BinaryOp::Eqv => return (!left.truth().binary(Op::Xor, right.truth())).into(),
            BinaryOp::Neqv => return left.truth().binary(Op::Xor, right.truth()).into(),
            BinaryOp::Add => Op::Add,
            BinaryOp::Subtract => Op::Sub,
            BinaryOp::Multiply => Op::Mul,
            BinaryOp::Divide => Op::Div,
            BinaryOp::Concat => unreachable!("concatenation is not arithmetic"),
        };
        if !matches!(left, Value::Complex(..)) {
            return left.scalar().binary(op, right.scalar()).into();
        }
        if matches!(op, Op::Add | Op::Sub) {
            let ((a, b), (c, d)) = (left.parts(), right.parts());
            return Value::Complex(a.binary(op, c), b.binary(op, d));
        }
        let ((a, b), (c, d)) = (self.pin_value(left).parts(), self.pin_value(right).parts());
        // A real operand was converted to complex; its zero part must not turn an infinity into NaN.
        let is_real = |im: &Expr| *im == zero(im.ty());
        match op {
            _ if is_real(&d) => Value::Complex(a.binary(op, c.clone()), b.binary(op, c)),
            Op::Mul if is_real(&b) => Value::Complex(a.clone() * c, a * d),
            Op::Mul => Value::Complex(a.clone() * c.clone() - b.clone() * d.clone(), a * d + b * c),
            _ => self.complex_quotient((a, b), (c, d)),
        }
    }

    /// Smith's method: dividing by the larger part first keeps the intermediate values in range.
    fn complex_quotient(&mut self, (a, b): (Expr, Expr), (c, d): (Expr, Expr)) -> Value {
        let is_steep = self.pin(c.clone().unary(Op::Abs).compare(Cond::Lt, d.clone().unary(Op::Abs)));
        let mut pick = |steep: &Expr, flat: &Expr| self.pin(is_steep.clone().select(steep.clone(), flat.clone()));
        let (large, small, first, second) = (pick(&d, &c), pick(&c, &d), pick(&b, &a), pick(&a, &b));
        let ratio = self.pin(small.clone() / large.clone());
        let divisor = self.pin(small * ratio.clone() + large);
        let re = (second.clone() * ratio.clone() + first.clone()) / divisor.clone();
        let product = self.pin(first * ratio);
        Value::Complex(re, is_steep.select(product.clone() - second.clone(), second - product) / divisor)
    }

    fn power(&mut self, base: Value, exponent: Value) -> Value {
        let base = self.pin_value(base);
        match (base, exponent) {
            (base, Value::Scalar(exponent)) if exponent.ty().is_int() => self.integer_power(base, exponent),
            (Value::Scalar(base), Value::Scalar(exponent)) => match exponent.as_const().and_then(Const::as_float) {
                Some(exact @ (-1.0 | 1.0 | 2.0)) => self.integer_power(base.into(), (exact as i64).into()),
                _ => math(MathFn::Pow, vec![base, exponent]).into(),
            },
            (base, exponent) => self.complex_power(base, exponent),
        }
    }

    fn complex_power(&mut self, base: Value, exponent: Value) -> Value {
        let ty = base.clone().scalar().ty();
        // The error of the logarithm grows with the exponent, so single precision needs spare digits.
        let wide = ty.max(Scalar::F64);
        let ((a, b), (c, d)) = (base.parts(), exponent.parts());
        let [a, b, c, d] = [a, b, c, d].map(|part| self.pin(part.convert(wide)));
        let modulus = self.pin(math(MathFn::Hypot, vec![a.clone(), b.clone()]));
        let angle = self.pin(math(MathFn::Atan2, vec![b, a]));
        let is_zero = modulus.clone().compare(Cond::Eq, zero(wide));
        let log = math(MathFn::Log, vec![modulus.clone()]);
        let turn = self.pin(is_zero.select(zero(wide), d.clone() * log + c.clone() * angle.clone()));
        let size = self.pin(math(MathFn::Pow, vec![modulus, c]) * math(MathFn::Exp, vec![-(d * angle)]));
        let part = |function| (size.clone() * math(function, vec![turn.clone()])).convert(ty);
        Value::Complex(part(MathFn::Cos), part(MathFn::Sin))
    }

    fn integer_power(&mut self, base: Value, exponent: Expr) -> Value {
        let exponent = self.pin(exponent);
        let is_negative = exponent.clone().compare(Cond::Lt, zero(exponent.ty()));
        let is_odd = (exponent.clone() & number(exponent.ty(), 1)).compare(Cond::Ne, zero(exponent.ty()));
        let small = exponent.as_int().map(i64::unsigned_abs).filter(|&count| count <= LARGEST_EXPANDED_POWER);
        let power = match (small, &base) {
            (Some(count), _) => self.expanded_power(&base, count),
            (_, Value::Scalar(base)) if *base == number(base.ty(), -1) => {
                return is_odd.select(base.clone(), number(base.ty(), 1)).into();
            }
            (_, Value::Scalar(base)) if base.as_int() == Some(2) => {
                let ty = base.ty();
                let fits = exponent.clone().compare(Cond::Ult, Expr::int(exponent.ty(), ty.bits().min(127).into()));
                return fits.select(number(ty, 1).binary(Op::Shl, exponent.convert(ty)), zero(ty)).into();
            }
            _ => self.looped_power(&base, exponent.unary(Op::Abs)),
        };
        if is_negative.as_bool() == Some(false) {
            return power;
        }
        let power = self.pin_value(power);
        let inverse = match &base {
            Value::Scalar(base) if base.ty().is_int() => {
                let is_unit = base.clone().unary(Op::Abs).compare(Cond::Eq, number(base.ty(), 1));
                is_unit.select(power.clone().scalar(), zero(base.ty())).into()
            }
            _ => self.binary(BinaryOp::Divide, like(&base, 1), power.clone()),
        };
        match (inverse, power) {
            (Value::Complex(a, b), Value::Complex(c, d)) => {
                Value::Complex(is_negative.clone().select(a, c), is_negative.select(b, d))
            }
            (inverse, power) => is_negative.select(inverse.scalar(), power.scalar()).into(),
        }
    }

    fn expanded_power(&mut self, base: &Value, count: u64) -> Value {
        match count {
            0 => like(base, 1),
            1 => base.clone(),
            _ if count % 2 == 1 => {
                let rest = self.expanded_power(base, count - 1);
                self.binary(BinaryOp::Multiply, rest, base.clone())
            }
            _ => {
                let root = self.expanded_power(base, count / 2);
                let root = self.pin_value(root);
                self.binary(BinaryOp::Multiply, root.clone(), root)
            }
        }
    }

    /// Squares and multiplies, once for each bit of the unsigned `count`.
    fn looped_power(&mut self, base: &Value, count: Expr) -> Value {
        let ty = count.ty();
        let (count, square, result) = (self.var_with(count), self.variables_with(base.clone()), like(base, 1));
        let result = self.variables_with(result);
        self.repeat(|l, done| {
            let is_odd = (Expr::from(count) & number(ty, 1)).compare(Cond::Ne, zero(ty));
            l.when(is_odd, |l| l.multiply_variables(&result, &square));
            l.set(count, Expr::from(count).binary(Op::ShrLogical, number(ty, 1)));
            l.jump_if(Expr::from(count).compare(Cond::Eq, zero(ty)), done);
            l.multiply_variables(&square, &square);
        });
        result
    }

    /// A number held in new variables, which [`Self::set_variables`] may change.
    pub fn variables_with(&mut self, value: Value) -> Value {
        match value {
            Value::Complex(re, im) => Value::Complex(self.var_with(re).into(), self.var_with(im).into()),
            value => Value::Scalar(self.var_with(value.scalar()).into()),
        }
    }

    pub fn set_variables(&mut self, variables: &Value, value: Value) {
        match (variables, value) {
            (Value::Complex(Expr::Var(re), Expr::Var(im)), Value::Complex(new_re, new_im)) => {
                let reads_re = new_im.any(|part| *part == Expr::Var(*re));
                let new_im = if reads_re { self.var_with(new_im).into() } else { new_im };
                self.set(*re, new_re);
                self.set(*im, new_im);
            }
            (Value::Scalar(Expr::Var(var)), value) => self.set(*var, value.scalar()),
            _ => unreachable!("the variables come from `variables_with`"),
        }
    }

    fn multiply_variables(&mut self, variables: &Value, factor: &Value) {
        let product = self.binary(BinaryOp::Multiply, variables.clone(), factor.clone());
        self.set_variables(variables, product);
    }

    /// Compares two numbers or strings of type `ty`.
    pub fn compare(&mut self, comparison: Comparison, ty: Type, left: Value, right: Value) -> Expr {
        let cond = match comparison {
            Comparison::Eq => Cond::Eq,
            Comparison::Ne => Cond::Ne,
            Comparison::Lt => Cond::Lt,
            Comparison::Le => Cond::Le,
            Comparison::Gt => Cond::Gt,
            Comparison::Ge => Cond::Ge,
        };
        match (left, right) {
            (left, right) if ty.is_character() => self.compare_text(cond, ty, left, right),
            (Value::Complex(a, b), Value::Complex(c, d)) if cond == Cond::Eq => a.compare(cond, c) & b.compare(cond, d),
            (Value::Complex(a, b), Value::Complex(c, d)) => a.compare(cond, c) | b.compare(cond, d),
            (left, right) if ty.is_logical() => left.truth().compare(cond, right.truth()),
            (left, right) => left.scalar().compare(cond, right.scalar()),
        }
    }

    /// Converts as assignment does.
    pub fn convert(&mut self, value: Value, from: Type, to: Type) -> Value {
        let scalar = scalar_type(to);
        match (from, to) {
            _ if from == to => value,
            (Type::Character(_), _) => self.convert_text(value, from, to),
            (_, Type::Logical(_)) => value.truth().into(),
            (Type::Logical(_), _) => value.bits(from).convert(scalar).into(),
            (Type::Complex(_), Type::Complex(_)) => {
                let (re, im) = value.parts();
                Value::Complex(re.convert(scalar), im.convert(scalar))
            }
            (_, Type::Complex(_)) => Value::Complex(value.scalar().convert(scalar), zero(scalar)),
            _ => value.scalar().convert(scalar).into(),
        }
    }
}
