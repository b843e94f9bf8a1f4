//! The mathematical functions, of real and complex numbers.

use super::numeric::{Format, is_zero};
use crate::Lowerer;
use crate::arithmetic::{math, number};
use crate::value::Value;
use farro_abi::intrinsics::{self as abi, COMPLEX_FUNCTIONS};
use farro_ir::high::{Arg, Call, Callee, Expr, LoopKind, StmtKind, Var};
use farro_ir::{Cond, Const, Effect, MathFn, Op, Scalar, Symbol};
use farro_sema::typed::{Intrinsic, Type, radians_per_degree};

/// `None` if `intrinsic` is not one of these functions.
pub fn element(l: &mut Lowerer, intrinsic: Intrinsic, values: &[Value]) -> Option<Value> {
    use Intrinsic::*;
    let operands = || values.iter().cloned().map(Value::scalar).collect::<Vec<_>>();
    let function = match (intrinsic, &values[0]) {
        (Sqrt, z @ Value::Complex(..)) => return Some(complex(l, "csqrt", z.clone())),
        (Sqrt, x) => return Some(x.clone().scalar().unary(Op::Sqrt).into()),
        (Exp, z @ Value::Complex(..)) => return Some(complex_exponential(l, z.clone())),
        (ErfcScaled, x) => return Some(erfc_scaled(l, x.clone().scalar()).into()),
        (Sind | Cosd | Tand | Cotand, x) => return Some(of_degrees(l, intrinsic, x.clone().scalar()).into()),
        (BesselJ0, _) => return Some(bessel(l, "j0", operands())),
        (BesselJ1, _) => return Some(bessel(l, "j1", operands())),
        (BesselJn, _) => return Some(bessel(l, "jn", operands())),
        (BesselY0, _) => return Some(bessel(l, "y0", operands())),
        (BesselY1, _) => return Some(bessel(l, "y1", operands())),
        (BesselYn, _) => return Some(bessel(l, "yn", operands())),
        _ => math_function(intrinsic)?,
    };
    Some(match &values[0] {
        z @ Value::Complex(..) => complex(l, &format!("c{function}"), z.clone()),
        _ => math(function, operands()).into(),
    })
}

fn of_degrees(l: &mut Lowerer, intrinsic: Intrinsic, x: Expr) -> Expr {
    let (result, ty) = (x.ty(), x.ty().max(Scalar::F64));
    let x = l.pin(math(MathFn::Fmod, vec![x.convert(ty), number(ty, 360)]));
    let complement = number(ty, 90) - x.clone().unary(Op::Abs);
    let value = match intrinsic {
        Intrinsic::Sind => sine_of_degrees(l, x),
        Intrinsic::Cosd => sine_of_degrees(l, complement),
        Intrinsic::Tand => sine_of_degrees(l, x) / sine_of_degrees(l, complement),
        _ => sine_of_degrees(l, complement) / sine_of_degrees(l, x),
    };
    value.convert(result)
}

/// Exact wherever the sine is 0, 1/2 or 1.
fn sine_of_degrees(l: &mut Lowerer, x: Expr) -> Expr {
    let (ty, x) = (x.ty(), l.pin(x));
    let half_turns = l.pin((x.clone() / number(ty, 180)).unary(Op::RoundEven));
    let is_odd = half_turns.clone().unary(Op::Abs).compare(Cond::Eq, number(ty, 1));
    let whole = l.pin(half_turns * number(ty, 180));
    let rest = l.pin(is_odd.select(whole.clone() - x.clone(), x - whole));
    let sine = math(MathFn::Sin, vec![rest.clone() * Const::from_bits(ty, radians_per_degree(ty.bytes() as u8))]);
    let half = Format(ty).constant(0.5).binary(Op::CopySign, rest.clone());
    rest.unary(Op::Abs).compare(Cond::Eq, number(ty, 30)).select(half, sine)
}

fn math_function(intrinsic: Intrinsic) -> Option<MathFn> {
    macro_rules! same_names {
        ($($name:ident)*) => {
            match intrinsic {
                $(Intrinsic::$name => Some(MathFn::$name),)*
                Intrinsic::Gamma => Some(MathFn::Tgamma),
                Intrinsic::LogGamma => Some(MathFn::Lgamma),
                _ => None,
            }
        };
    }
    same_names!(Exp Log Log10 Sin Cos Tan Asin Acos Atan Atan2 Sinh Cosh Tanh Asinh Acosh Atanh Hypot Erf Erfc)
}

fn call_pure(l: &mut Lowerer, symbol: &str, args: Vec<Expr>, results: Vec<Var>) {
    let args = args.into_iter().map(|value| Arg { value, writable: false }).collect();
    l.emit(StmtKind::Call(Call::new(Callee::Direct(Symbol::new(symbol)), args, results, Effect::None)));
}

/// Calls the C function whose `double` form is `name`, in the precision of its real argument.
pub fn library_call(l: &mut Lowerer, name: &str, args: Vec<Expr>, result: Scalar) -> Expr {
    let suffix = match args.iter().map(Expr::ty).find(|ty| ty.is_float()) {
        Some(Scalar::F32) => "f",
        Some(Scalar::F128) => "f128",
        _ => "",
    };
    let result = l.var(result);
    call_pure(l, &format!("{name}{suffix}"), args, vec![result]);
    result.into()
}

fn bessel(l: &mut Lowerer, name: &str, mut args: Vec<Expr>) -> Value {
    if let [order, _] = &mut args[..] {
        *order = order.take().convert(Scalar::I32);
    }
    let ty = args[args.len() - 1].ty();
    library_call(l, name, args, ty).into()
}

fn complex(l: &mut Lowerer, name: &str, z: Value) -> Value {
    let (re, im) = z.clone().parts();
    let ty = re.ty();
    if ty == Scalar::F128 {
        let index = COMPLEX_FUNCTIONS.iter().position(|known| *known == name).expect("the runtime has the function");
        let place = l.place_of(z, Type::Complex(16));
        l.run(abi::complex_quad::ENTRY, vec![number(Scalar::I32, index as i32), place.address()]);
        return l.pin_value(place.load());
    }
    // A `double _Complex` travels as two reals; a `float _Complex` does not, so it is widened.
    let results = [(); 2].map(|()| l.var(Scalar::F64));
    call_pure(l, name, vec![re.convert(Scalar::F64), im.convert(Scalar::F64)], results.to_vec());
    let [re, im] = results.map(|part| Expr::from(part).convert(ty));
    Value::Complex(re, im)
}

/// In line, so that phase factors vectorize.
fn complex_exponential(l: &mut Lowerer, z: Value) -> Value {
    let (re, im) = l.pin_value(z).parts();
    let size = l.pin(math(MathFn::Exp, vec![re]));
    let part = |function| size.clone() * math(function, vec![im.clone()]);
    Value::Complex(part(MathFn::Cos), is_zero(&im).select(im.clone(), part(MathFn::Sin)))
}

/// `exp(x**2) * erfc(x)`, which for large `x` is Laplace's continued fraction.
fn erfc_scaled(l: &mut Lowerer, x: Expr) -> Expr {
    const LARGE: i32 = 6;
    let result_type = x.ty();
    let ty = result_type.max(Scalar::F64);
    let (x, result) = (l.pin(x.convert(ty)), l.var(ty));
    let by_fraction = |l: &mut Lowerer| {
        let terms = i64::from(Format(ty).digits() / 2);
        l.set(result, x.clone());
        l.counted(LoopKind::Generated, terms.into(), |l, done| {
            let numerator = (Expr::from(terms) - done).convert(ty) / number(ty, 2);
            l.set(result, x.clone() + numerator / result);
        });
        let root_pi = math(MathFn::Acos, vec![number(ty, -1)]).unary(Op::Sqrt);
        l.set(result, number(ty, 1) / root_pi / result);
    };
    let directly = |l: &mut Lowerer| {
        // The exponential magnifies the rounding error of the square, so put that error back.
        let x = l.pin(x.clone().compare(Cond::Lt, number(ty, -1000)).select(number(ty, -1000), x.clone()));
        let square = l.pin((x.clone() * x.clone()).unary(Op::Paren));
        let error = Expr::op(Op::Fma, ty, vec![x.clone(), x.clone(), -square.clone()]);
        l.set(result, math(MathFn::Exp, vec![square]) * (number(ty, 1) + error) * math(MathFn::Erfc, vec![x]));
    };
    l.branch(x.clone().compare(Cond::Gt, number(ty, LARGE)), by_fraction, directly);
    Expr::from(result).convert(result_type)
}
