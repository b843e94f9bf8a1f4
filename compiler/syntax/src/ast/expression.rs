//! Expressions, variables and argument lists.

use super::{Label, Name, TypeSpec};
use farro_source::Span;

#[derive(Clone, Debug, PartialEq)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    /// Decimal digits without a sign.
    Integer {
        digits: String,
        kind: Option<KindSuffix>,
    },
    /// `text` has no sign, and its exponent letter is `e` whatever was written: `1.`, `.5`, `1e-3`.
    Real {
        text: String,
        exponent: ExponentLetter,
        kind: Option<KindSuffix>,
    },
    /// `(re, im)`. The parser accepts any two expressions.
    Complex(Box<Expr>, Box<Expr>),
    Logical {
        value: bool,
        kind: Option<KindSuffix>,
    },
    /// The codes of the characters between the quotes: a byte each, or what an escape names.
    String {
        codes: Vec<u32>,
        kind: Option<KindSuffix>,
    },
    /// `5Hhello`
    Hollerith(Vec<u8>),
    /// `B'101'`, `O'17'`, `Z'ff'`, `X'ff'` or `'ff'X`. The digits are valid in `radix`, which is 2, 8 or 16.
    Boz {
        radix: u32,
        digits: String,
    },
    Name(Name),
    /// `base(arguments)`: an array element or section, substring, function call or structure constructor.
    Apply(Box<Expr>, Vec<Argument>),
    /// `base%name`
    Component(Box<Expr>, Name),
    /// `(/ items /)` or `[type :: items]`
    Array {
        element_type: Option<Box<TypeSpec>>,
        items: Vec<Expr>,
    },
    /// Only in array constructors, input/output lists and the objects of DATA.
    ImpliedDo(Box<ImpliedDo>),
    Parenthesized(Box<Expr>),
    Unary(UnaryOp, Box<Expr>),
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    /// `.name. operand`; the name is without its dots.
    DefinedUnary(Name, Box<Expr>),
    /// `left .name. right`; the name is without its dots.
    DefinedBinary(Name, Box<Expr>, Box<Expr>),
}

/// The `8` of `1_8`, the `dp` of `1.0_dp`, or the `ucs4` of `ucs4_"text"`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum KindSuffix {
    Number(u32),
    Name(Name),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExponentLetter {
    /// `E`, or no exponent.
    E,
    D,
    Q,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnaryOp {
    Plus,
    Minus,
    Not,
}

/// An intrinsic operator. `.EQ.` and `==` are the same, and so are `.XOR.` and `.NEQV.`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    Add,
    Subtract,
    Multiply,
    Divide,
    Power,
    Concat,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
    And,
    Or,
    Eqv,
    Neqv,
}

/// `(items, variable = start, end, step)`
#[derive(Clone, Debug, PartialEq)]
pub struct ImpliedDo {
    pub items: Vec<Expr>,
    pub control: LoopControl,
}

/// `variable = start, end, step`, or `variable = start:end:step` in FORALL and DO CONCURRENT.
#[derive(Clone, Debug, PartialEq)]
pub struct LoopControl {
    pub variable: Name,
    pub start: Expr,
    pub end: Expr,
    pub step: Option<Expr>,
}

/// An actual argument, a subscript, or an item of a control list such as OPEN's.
#[derive(Clone, Debug, PartialEq)]
pub struct Argument {
    pub keyword: Option<Name>,
    pub value: ArgumentValue,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ArgumentValue {
    Expr(Expr),
    /// `lower:upper:stride`, any of them left out.
    Range(Box<Range>),
    /// `*10` or `&10`
    AlternateReturn(Label),
    /// `*`, as a unit or format.
    Star,
    /// `%VAL(x)`. `%LOC(x)` becomes a call of `loc`.
    ByValue(Expr),
    /// `%REF(x)`
    ByReference(Expr),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Range {
    pub lower: Option<Expr>,
    pub upper: Option<Expr>,
    pub stride: Option<Expr>,
}
