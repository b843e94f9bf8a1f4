//! Executable statements and constructs.

use super::{Argument, Decl, Expr, Heading, Label, LoopControl, Name, TypeSpec};
use farro_source::Span;

pub type Block = Vec<Stmt>;

/// A statement or a whole construct.
///
/// The label of a statement that closes a construct becomes a CONTINUE: last in the body for END DO, END BLOCK and
/// END ASSOCIATE, and just after the construct for the others. The terminal statement of a labelled DO is last in
/// its body; when loops share one, it is in the innermost.
#[derive(Clone, Debug, PartialEq)]
pub struct Stmt {
    pub label: Option<Label>,
    /// The construct name. The parser has checked that the END repeats it.
    pub name: Option<Name>,
    pub kind: StmtKind,
    /// The statement, or the first statement of a construct.
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum StmtKind {
    /// Also a statement function.
    Assign {
        target: Expr,
        value: Expr,
    },
    /// `pointer => target`. Bounds, as in `p(1:n) => t`, are an `Apply` with ranges.
    PointerAssign {
        pointer: Expr,
        target: Expr,
    },
    /// `procedure` is a name or a component.
    Call {
        procedure: Expr,
        arguments: Vec<Argument>,
    },
    /// An IF construct or a logical IF statement.
    If {
        arms: Vec<Arm>,
        otherwise: Option<Block>,
    },
    Do(Box<Do>),
    SelectCase {
        selector: Expr,
        cases: Vec<Case>,
    },
    SelectType {
        selector: Association,
        guards: Vec<TypeGuard>,
    },
    SelectRank {
        selector: Association,
        cases: Vec<RankCase>,
    },
    /// A WHERE construct or statement.
    Where {
        arms: Vec<Arm>,
        otherwise: Option<Block>,
    },
    /// A FORALL construct or statement.
    Forall {
        header: Box<ConcurrentHeader>,
        body: Block,
    },
    Associate {
        associations: Vec<Association>,
        body: Block,
    },
    /// A BLOCK construct.
    Block {
        decls: Vec<Decl>,
        body: Block,
    },
    Continue,
    Cycle(Option<Name>),
    Exit(Option<Name>),
    Goto(Label),
    ComputedGoto {
        targets: Vec<Label>,
        selector: Expr,
    },
    /// `GOTO variable (targets)`; the list may be empty.
    AssignedGoto {
        variable: Name,
        targets: Vec<Label>,
    },
    /// `ASSIGN label TO variable`
    AssignLabel {
        label: Label,
        variable: Name,
    },
    ArithmeticIf {
        value: Expr,
        negative: Label,
        zero: Label,
        positive: Label,
    },
    /// The expression picks an alternate return.
    Return(Option<Expr>),
    /// STOP, or ERROR STOP.
    Stop {
        error: bool,
        code: Option<Expr>,
        quiet: Option<Expr>,
    },
    Pause(Option<Expr>),
    /// Each object's bounds are its outermost `Apply`. `options` are STAT, ERRMSG, SOURCE and MOLD.
    Allocate {
        type_spec: Option<TypeSpec>,
        objects: Vec<Expr>,
        options: Vec<(Name, Expr)>,
    },
    Deallocate {
        objects: Vec<Expr>,
        options: Vec<(Name, Expr)>,
    },
    Nullify(Vec<Expr>),
    Io(Io),
    /// The text from the opening to the closing parenthesis, in its own case, without blanks outside strings.
    Format(Vec<u8>),
    Entry(Box<Heading>),
    OpenMp(Box<super::OpenMp>),
    Hpf(Box<super::HpfStmt>),
}

/// A branch of IF or WHERE.
#[derive(Clone, Debug, PartialEq)]
pub struct Arm {
    pub condition: Expr,
    pub body: Block,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Do {
    pub kind: DoKind,
    pub body: Block,
    /// The END DO or terminal statement.
    pub end: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum DoKind {
    Forever,
    Counted(Box<LoopControl>),
    While(Expr),
    Concurrent { header: Box<ConcurrentHeader>, locality: Vec<Locality> },
}

/// `(type :: i = 1:n, j = 1:m, mask)`
#[derive(Clone, Debug, PartialEq)]
pub struct ConcurrentHeader {
    pub type_spec: Option<TypeSpec>,
    pub controls: Vec<LoopControl>,
    pub mask: Option<Expr>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Locality {
    Local(Vec<Name>),
    LocalInit(Vec<Name>),
    Shared(Vec<Name>),
    /// The operator is left out: the body must apply it anyway.
    Reduce(Vec<Name>),
    DefaultNone,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Case {
    /// Empty for CASE DEFAULT.
    pub values: Vec<CaseValue>,
    pub body: Block,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum CaseValue {
    Single(Expr),
    Range(Option<Expr>, Option<Expr>),
}

/// `name => selector`. In `SELECT TYPE (x)` both are `x`.
#[derive(Clone, Debug, PartialEq)]
pub struct Association {
    pub name: Name,
    pub selector: Expr,
}

#[derive(Clone, Debug, PartialEq)]
pub struct TypeGuard {
    pub test: TypeTest,
    pub body: Block,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum TypeTest {
    TypeIs(TypeSpec),
    ClassIs(Name),
    Default,
}

#[derive(Clone, Debug, PartialEq)]
pub struct RankCase {
    pub test: RankTest,
    pub body: Block,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum RankTest {
    Rank(Expr),
    /// `RANK (*)`
    AssumedSize,
    Default,
}

/// An input/output statement.
#[derive(Clone, Debug, PartialEq)]
pub struct Io {
    pub verb: IoVerb,
    /// Every control has a keyword: the parser names the positional ones `unit` and `fmt` (which may turn out to
    /// be a namelist group), and gives `PRINT f` and `READ f` the unit `*`.
    pub controls: Vec<IoControl>,
    pub items: Vec<Expr>,
}

/// PRINT is given as `Write`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IoVerb {
    Read,
    Write,
    Open,
    Close,
    Inquire,
    Backspace,
    Endfile,
    Rewind,
    Flush,
    Wait,
}

#[derive(Clone, Debug, PartialEq)]
pub struct IoControl {
    pub keyword: Name,
    pub value: IoValue,
}

#[derive(Clone, Debug, PartialEq)]
pub enum IoValue {
    Expr(Expr),
    Star,
    /// A number after FMT, ERR, END or EOR.
    Label(Label),
}
