//! Typed expressions. Conversions are explicit, and whatever is constant has been folded.

use super::{Constant, Declaration, Intrinsic, ProcId, Program, Type, TypeSpec, VarId};
use farro_source::Span;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Expr {
    pub kind: ExprKind,
    pub ty: Type,
    /// One item for each dimension: its extent, if constant. Empty for a scalar and for assumed rank.
    pub shape: Vec<Option<i64>>,
    /// The length of a character expression, if constant.
    pub length: Option<i64>,
    pub span: Span,
}

/// Operations are elementwise, and a scalar operand stands for every element. Subscripts, bounds and other integer
/// operands that only count or index may have any kind.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ExprKind {
    Constant(Constant),
    /// A whole variable. A pointer or allocatable stands for its target unless the context wants the pointer.
    Variable(VarId),
    /// The component of this index in the base's declared type. At most one of the two is an array.
    Component(Box<Expr>, usize),
    /// An element or section. The base is a `Variable` or `Component`, and the subscripts apply to that variable's
    /// or component's own dimensions: in `a(:)%b(2)` the base is an array and the one subscript belongs to `b`.
    Index(Box<Expr>, Vec<Subscript>),
    /// A missing `end` is the length. The base may also be a constant.
    Substring {
        base: Box<Expr>,
        start: Box<Expr>,
        end: Option<Box<Expr>>,
    },
    /// `z%re` or `z%im`, which unlike `REAL(z)` can be assigned to.
    ComplexPart {
        base: Box<Expr>,
        imaginary: bool,
    },
    /// A value, never a variable, and a barrier to regrouping.
    Parentheses(Box<Expr>),
    Unary(UnaryOp, Box<Expr>),
    /// Both operands have the same type and kind, except that the exponent of `Power` may be any integer.
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    /// Numbers or characters of the same type and kind.
    Compare(Comparison, Box<Expr>, Box<Expr>),
    /// To this expression's type, as assignment converts: between numeric types, between logical and integer, or
    /// between character kinds. `INT`, `REAL`, `DBLE`, `LOGICAL` and one-argument `CMPLX` become this.
    /// A whole array keeps its bounds.
    Convert(Box<Expr>),
    Call(Box<Call>),
    /// Arguments in the order that [`Intrinsic`] gives, one slot for each, `None` when omitted.
    Intrinsic(Intrinsic, Vec<Option<Expr>>),
    /// Items have the constructor's type and kind. With a type-spec, strings are to be padded or cut to its length.
    ArrayConstructor(Option<Box<TypeSpec>>, Vec<ArrayItem>),
    /// One value for each component, converted to its type and kind, with defaults filled in. It is assigned or,
    /// for a pointer component, pointer-assigned. `None` leaves the component null.
    Structure(Vec<Option<Expr>>),
    /// A procedure as an actual argument or a pointer's target. Dummy procedures and pointers are `Variable`s.
    Procedure(ProcId),
    /// `NULL()`, with the type and rank of its context.
    Null,
    /// Lets each variable in turn stand for its value, then evaluates the result. A statement function reference
    /// becomes this, with variables of its own. An array keeps the constant lower bounds that it is declared with.
    Let(Vec<(VarId, Expr)>, Box<Expr>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Subscript {
    Element(Expr),
    /// A missing bound is the array's; a missing stride is 1.
    Range {
        lower: Option<Box<Expr>>,
        upper: Option<Box<Expr>>,
        stride: Option<Box<Expr>>,
    },
    Vector(Expr),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum UnaryOp {
    Negate,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum BinaryOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Concat,
    And,
    Or,
    Eqv,
    Neqv,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Comparison {
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum ArrayItem {
    /// A scalar, or all the elements of an array.
    Value(Expr),
    Loop(Box<LoopControl>, Vec<ArrayItem>),
}

/// `variable = start, end, step`, all converted to the variable's type, which in old DO loops may be real.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LoopControl {
    pub variable: VarId,
    pub start: Expr,
    pub end: Expr,
    /// The constant 1 when omitted.
    pub step: Expr,
}

/// A reference to a specific procedure. Generic names, defined operators and defined assignment end up here.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub callee: Callee,
    /// The callee's characteristics.
    pub interface: ProcId,
    /// With an explicit interface, one for each dummy that is not `*`, in order, the passed object included.
    pub arguments: Vec<Argument>,
    /// The length of a character result that is not deferred, in the caller's terms. Negative means 0.
    pub result_length: Option<Expr>,
    /// The extents of an explicit-shape result, in the caller's terms. Negative means 0.
    pub result_extents: Vec<Expr>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Callee {
    /// The procedure `interface` itself.
    Direct,
    /// A dummy procedure or procedure pointer.
    Indirect(Expr),
    /// This slot in the dispatch table of the polymorphic object's dynamic type. When `passed` is set, that
    /// argument is the same expression as `object`: evaluate it once.
    Bound { object: Expr, slot: usize, passed: Option<usize> },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Argument {
    /// An omitted optional argument.
    Absent,
    /// Passed as the dummy requires or, with an implicit interface, by reference with a hidden length.
    Normal(Expr),
    /// `%VAL(x)`.
    ByValue(Expr),
    /// `%REF(x)` or a Hollerith constant: an address with no hidden length.
    ByReference(Expr),
}

impl Argument {
    pub fn expr(&self) -> Option<&Expr> {
        match self {
            Argument::Absent => None,
            Argument::Normal(expr) | Argument::ByValue(expr) | Argument::ByReference(expr) => Some(expr),
        }
    }
}

impl Expr {
    pub fn scalar(kind: ExprKind, ty: Type, span: Span) -> Expr {
        Expr { kind, ty, shape: Vec::new(), length: None, span }
    }

    pub fn integer(value: i64, kind: super::Kind, span: Span) -> Expr {
        Expr::scalar(ExprKind::Constant(Constant::Integer(value.into())), Type::Integer(kind), span)
    }

    pub fn rank(&self) -> usize {
        self.shape.len()
    }

    pub fn constant_extents(&self) -> Option<Vec<i64>> {
        self.shape.iter().copied().collect()
    }

    pub fn as_constant(&self) -> Option<&Constant> {
        match &self.kind {
            ExprKind::Constant(value) => Some(value),
            _ => None,
        }
    }

    pub fn as_int(&self) -> Option<i64> {
        match self.as_constant()? {
            Constant::Integer(value) => i64::try_from(*value).ok(),
            _ => None,
        }
    }

    /// What a component, element, section, substring or complex part is taken from.
    pub fn base(&self) -> Option<&Expr> {
        match &self.kind {
            ExprKind::Component(base, _)
            | ExprKind::Index(base, _)
            | ExprKind::Substring { base, .. }
            | ExprKind::ComplexPart { base, .. } => Some(base),
            _ => None,
        }
    }

    /// The variable that this designates all or part of. `None` for every other expression.
    pub fn root_variable(&self) -> Option<VarId> {
        match self.kind {
            ExprKind::Variable(id) => Some(id),
            _ => self.base()?.root_variable(),
        }
    }
}

impl Program {
    /// A reference to the whole of a variable.
    pub fn variable_expr(&self, id: VarId, span: Span) -> Expr {
        let decl = &self[id].decl;
        Expr { kind: ExprKind::Variable(id), ty: decl.ty, shape: decl.shape(), length: decl.constant_length(), span }
    }

    /// The declaration of a whole variable, a whole component or a function's result: it tells whether `expr` is a
    /// pointer or allocatable.
    pub fn declaration_of(&self, expr: &Expr) -> Option<&Declaration> {
        match &expr.kind {
            ExprKind::Variable(id) => Some(&self[*id].decl),
            ExprKind::Component(base, index) => Some(&self[base.ty.derived()?].components[*index].decl),
            ExprKind::Call(call) => Some(&self[self[call.interface].result?].decl),
            _ => None,
        }
    }
}
