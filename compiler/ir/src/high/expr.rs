//! Expressions and memory references, with constructors that fold as they build.

use crate::{Cond, Const, ObjectId, Op, Scalar, Symbol, fold};
use farro_source::Span;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Var {
    pub index: u32,
    pub ty: Scalar,
}

/// A span that takes no part in comparisons, so equal references from different places are equal.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Origin(pub Span);

impl PartialEq for Origin {
    fn eq(&self, _: &Origin) -> bool {
        true
    }
}

impl Eq for Origin {}

impl PartialOrd for Origin {
    fn partial_cmp(&self, other: &Origin) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}

impl Ord for Origin {
    fn cmp(&self, _: &Origin) -> std::cmp::Ordering {
        std::cmp::Ordering::Equal
    }
}

impl std::hash::Hash for Origin {
    fn hash<H: std::hash::Hasher>(&self, _: &mut H) {}
}

/// One subscript. Both parts are `I64`.
///
/// Signed arithmetic in a subscript or a loop count is taken not to overflow.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Dim {
    /// Counted from zero, and within the dimension's extent: two references with one base and the same strides meet
    /// only where all their indices do.
    pub index: Expr,
    /// In bytes.
    pub stride: Expr,
}

/// The place at `base + offset + sum(index * stride)`, inside `object`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Ref {
    pub object: ObjectId,
    /// Where the array or scalar starts. An `Address` here views part of another array in a new shape.
    pub base: Expr,
    /// In source order. Subscripts of components, and a position in a string, follow those of their parent.
    pub dims: Vec<Dim>,
    /// The position of a component in its element. Subscripts are never folded into it.
    pub offset: i64,
    /// Set in the address of a section, with a bit for each of `dims` that it runs along. A view of that address with
    /// just those strides stays inside those dimensions.
    pub axes: u32,
    pub origin: Origin,
}

impl Ref {
    pub fn new(object: ObjectId, base: Expr) -> Ref {
        Ref { object, base, dims: Vec::new(), offset: 0, axes: 0, origin: Origin::default() }
    }

    /// The start of a `Static` or `Local` object.
    pub fn start(object: ObjectId) -> Ref {
        Ref::new(object, Expr::Base(object))
    }

    pub fn at(mut self, index: Expr, stride: Expr) -> Ref {
        self.dims.push(Dim { index, stride });
        self
    }

    pub fn field(mut self, offset: i64) -> Ref {
        self.offset += offset;
        self
    }

    pub fn load(self, ty: Scalar) -> Expr {
        Expr::Load(ty, Box::new(Ref { axes: 0, ..self }))
    }

    pub fn address(self) -> Expr {
        Expr::Address(Box::new(self))
    }

    pub fn operands(&self) -> impl Iterator<Item = &Expr> {
        std::iter::once(&self.base).chain(self.dims.iter().flat_map(|dim| [&dim.index, &dim.stride]))
    }

    pub fn operands_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        std::iter::once(&mut self.base).chain(self.dims.iter_mut().flat_map(|dim| [&mut dim.index, &mut dim.stride]))
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Expr {
    Const(Const),
    Var(Var),
    /// The address of a `Static` or `Local` object. For a `Local` with no size, each `Reserve` changes it.
    Base(ObjectId),
    /// The address of a procedure.
    Function(Symbol),
    Address(Box<Ref>),
    Load(Scalar, Box<Ref>),
    /// An operation, its result type and its operands.
    Op(Op, Scalar, Vec<Expr>),
}

impl From<Const> for Expr {
    fn from(value: Const) -> Expr {
        Expr::Const(value)
    }
}

impl From<Var> for Expr {
    fn from(var: Var) -> Expr {
        Expr::Var(var)
    }
}

impl From<i64> for Expr {
    fn from(value: i64) -> Expr {
        Expr::int(Scalar::I64, value)
    }
}

impl From<bool> for Expr {
    fn from(value: bool) -> Expr {
        Const::bool(value).into()
    }
}

impl Expr {
    pub fn int(ty: Scalar, value: i64) -> Expr {
        Const::int(ty, value).into()
    }

    pub fn ty(&self) -> Scalar {
        match self {
            Expr::Const(value) => value.ty(),
            Expr::Var(var) => var.ty,
            Expr::Base(_) | Expr::Function(_) | Expr::Address(_) => Scalar::PTR,
            Expr::Load(ty, _) | Expr::Op(_, ty, _) => *ty,
        }
    }

    pub fn as_const(&self) -> Option<Const> {
        match self {
            Expr::Const(value) => Some(*value),
            _ => None,
        }
    }

    pub fn as_int(&self) -> Option<i64> {
        self.as_const()?.as_int()
    }

    pub fn as_bool(&self) -> Option<bool> {
        self.as_const()?.as_bool()
    }

    /// Builds an operation, folding constants and the identities that hold for every value.
    pub fn op(op: Op, ty: Scalar, mut args: Vec<Expr>) -> Expr {
        let constants: Option<SmallVec<[Const; 3]>> = args.iter().map(Expr::as_const).collect();
        if let Some(value) = constants.and_then(|constants| fold(op, ty, &constants)) {
            return value.into();
        }
        let is = |at: usize, value: i64| !ty.is_float() && args[at] == Expr::int(ty, value);
        let kept = match op {
            Op::Add | Op::Or | Op::Xor if is(0, 0) => 1,
            Op::Add | Op::Sub | Op::Or | Op::Xor | Op::Shl | Op::ShrLogical | Op::ShrArithmetic if is(1, 0) => 0,
            Op::Mul if is(0, 1) || is(1, 0) => 1,
            Op::Mul if is(0, 0) => 0,
            Op::Mul | Op::Div if is(1, 1) => 0,
            Op::And if is(0, -1) || is(1, 0) => 1,
            Op::And if is(1, -1) || is(0, 0) => 0,
            Op::Or if is(0, -1) => 0,
            Op::Or if is(1, -1) => 1,
            Op::Convert | Op::Narrow | Op::ZeroExtend | Op::Bitcast if args[0].ty() == ty => 0,
            Op::Paren if !ty.is_float() || !matches!(args[0], Expr::Op(..)) => 0,
            Op::Select if args[0].as_bool() == Some(true) || args[1] == args[2] => 1,
            Op::Select if args[0].as_bool() == Some(false) => 2,
            _ => return Expr::Op(op, ty, args),
        };
        args.swap_remove(kept)
    }

    pub fn unary(self, op: Op) -> Expr {
        Expr::op(op, self.ty(), vec![self])
    }

    pub fn binary(self, op: Op, other: impl Into<Expr>) -> Expr {
        Expr::op(op, self.ty(), vec![self, other.into()])
    }

    pub fn compare(self, cond: Cond, other: impl Into<Expr>) -> Expr {
        Expr::op(Op::Cmp(cond), Scalar::Bool, vec![self, other.into()])
    }

    pub fn select(self, if_true: Expr, if_false: Expr) -> Expr {
        Expr::op(Op::Select, if_true.ty(), vec![self, if_true, if_false])
    }

    /// Applies `Convert`, `Narrow`, `ZeroExtend` or `Bitcast`.
    pub fn cast(self, op: Op, ty: Scalar) -> Expr {
        Expr::op(op, ty, vec![self])
    }

    pub fn convert(self, ty: Scalar) -> Expr {
        self.cast(Op::Convert, ty)
    }

    pub fn for_each_operand<'a>(&'a self, mut visit: impl FnMut(&'a Expr)) {
        match self {
            Expr::Address(place) | Expr::Load(_, place) => place.operands().for_each(visit),
            Expr::Op(_, _, args) => args.iter().for_each(&mut visit),
            _ => {}
        }
    }

    pub fn for_each_operand_mut(&mut self, mut visit: impl FnMut(&mut Expr)) {
        match self {
            Expr::Address(place) | Expr::Load(_, place) => place.operands_mut().for_each(visit),
            Expr::Op(_, _, args) => args.iter_mut().for_each(&mut visit),
            _ => {}
        }
    }

    /// Visits every node, operands first.
    pub fn walk<'a>(&'a self, visit: &mut impl FnMut(&'a Expr)) {
        self.for_each_operand(|operand| operand.walk(visit));
        visit(self);
    }

    /// Visits every node, operands first, so what `visit` puts in a node's place is not visited.
    pub fn walk_mut(&mut self, visit: &mut impl FnMut(&mut Expr)) {
        self.for_each_operand_mut(|operand| operand.walk_mut(visit));
        visit(self);
    }

    pub fn for_each_var(&self, visit: &mut impl FnMut(Var)) {
        self.walk(&mut |expr| {
            if let Expr::Var(var) = expr {
                visit(*var);
            }
        });
    }

    pub fn any(&self, mut test: impl FnMut(&Expr) -> bool) -> bool {
        let mut found = false;
        self.walk(&mut |expr| found = found || test(expr));
        found
    }

    /// Moves the expression out, leaving a constant behind.
    pub fn take(&mut self) -> Expr {
        std::mem::replace(self, false.into())
    }
}

macro_rules! binary_operators {
    ($($trait:ident $method:ident $op:ident),*) => {
        $(impl<T: Into<Expr>> std::ops::$trait<T> for Expr {
            type Output = Expr;
            fn $method(self, other: T) -> Expr {
                self.binary(Op::$op, other)
            }
        })*
    };
}
binary_operators!(Add add Add, Sub sub Sub, Mul mul Mul, Div div Div, Rem rem Rem, BitAnd bitand And, BitOr bitor Or);

impl std::ops::Neg for Expr {
    type Output = Expr;
    fn neg(self) -> Expr {
        self.unary(Op::Neg)
    }
}

impl std::ops::Not for Expr {
    type Output = Expr;
    fn not(self) -> Expr {
        match self {
            Expr::Op(Op::Not, _, mut args) => args.swap_remove(0),
            Expr::Op(Op::Cmp(cond), ty, args) if !args[0].ty().is_float() => {
                Expr::Op(Op::Cmp(cond.negated()), ty, args)
            }
            _ => self.unary(Op::Not),
        }
    }
}
