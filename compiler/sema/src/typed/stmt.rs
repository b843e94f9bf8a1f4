//! Executable statements, nested as constructs.

use super::{Bounds, Call, Constant, Expr, Intrinsic, IoStmt, LoopControl, ProcId, Type, TypeSpec, VarId};
use farro_source::Span;

/// A statement label, unique within its body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Label(pub u32);

/// A construct that EXIT or CYCLE can name, unique within its body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct ConstructId(pub u32);

#[derive(Clone, Debug)]
pub struct Stmt {
    pub kind: StmtKind,
    /// For a construct, its first statement.
    pub span: Span,
}

/// Conditions and masks are logicals of any kind.
#[derive(Clone, Debug)]
pub enum StmtKind {
    /// The value has the target's type and kind, unless one is polymorphic; its length may differ and it may be a
    /// scalar. `reallocate` is set when the target is a whole allocatable that must take on the value's shape,
    /// length or dynamic type.
    Assign {
        target: Expr,
        value: Expr,
        reallocate: bool,
    },
    /// NULLIFY is this with a `Null` target. `bounds` is empty, or all lower bounds, or a full remapping.
    PointerAssign {
        pointer: Expr,
        bounds: Vec<Bounds>,
        target: Expr,
    },
    /// When the subroutine returns `n`, control goes to `alternate_returns[n - 1]`. An elemental subroutine may
    /// have array arguments.
    Call {
        call: Box<Call>,
        alternate_returns: Vec<Label>,
    },
    /// An intrinsic subroutine, with arguments as in `ExprKind::Intrinsic`.
    Intrinsic(Intrinsic, Vec<Option<Expr>>),
    /// The first arm whose condition holds runs, or else `otherwise`.
    If {
        arms: Vec<(Expr, Vec<Stmt>)>,
        otherwise: Vec<Stmt>,
    },
    /// The cases do not overlap, and their values have the selector's type and kind.
    SelectCase {
        selector: Expr,
        cases: Vec<(Vec<CaseRange>, Vec<Stmt>)>,
        default: Vec<Stmt>,
    },
    Do {
        id: ConstructId,
        control: Box<LoopControl>,
        promises: Vec<Promise>,
        body: Vec<Stmt>,
    },
    /// Without a condition, an endless DO.
    While {
        id: ConstructId,
        condition: Option<Expr>,
        body: Vec<Stmt>,
    },
    /// LOCAL and LOCAL_INIT variables have become a `Block` in the body.
    DoConcurrent {
        id: ConstructId,
        header: Concurrent,
        promises: Vec<Promise>,
        body: Vec<Stmt>,
    },
    /// The body holds assignments, pointer assignments, defined assignments (`Call`), WHERE and FORALL.
    Forall {
        header: Concurrent,
        body: Vec<Stmt>,
    },
    /// WHERE and each ELSEWHERE, of which only the last may lack a mask. The bodies hold assignments, elemental
    /// defined assignments (`Call`) and WHERE.
    Where(Vec<(Option<Expr>, Vec<Stmt>)>),
    /// Surrounds a construct other than a loop that some EXIT leaves.
    Named {
        id: ConstructId,
        body: Vec<Stmt>,
    },
    Exit(ConstructId),
    Cycle(ConstructId),
    /// The variables are ordered as in `Body::variables`.
    Block {
        variables: Vec<VarId>,
        body: Vec<Stmt>,
    },
    /// Each name stands for its selector if that is a variable without vector subscripts, and for its value otherwise.
    Associate {
        names: Vec<(VarId, Expr)>,
        body: Vec<Stmt>,
    },
    /// The first guard that matches is the right one: they are sorted from most to least specific.
    SelectType {
        selector: Expr,
        guards: Vec<Guard<TypeTest>>,
    },
    /// The default comes last.
    SelectRank {
        selector: Expr,
        guards: Vec<Guard<RankTest>>,
    },
    /// A place that some statement jumps to; other labels are dropped. The label of a loop's last statement lies
    /// inside the (innermost) loop's body, and that of an END IF or END SELECT just after the construct.
    Label(Label),
    Goto(Label),
    /// Goes to `targets[selector - 1]`, or on to the next statement.
    ComputedGoto {
        selector: Expr,
        targets: Vec<Label>,
    },
    /// Goes to the first, second or third label for a negative, zero or positive integer or real.
    ArithmeticIf {
        value: Expr,
        targets: [Label; 3],
    },
    /// Goes to the label whose number the integer holds; anything else is a run-time error. ASSIGN has become an
    /// assignment of the label's number.
    AssignedGoto {
        variable: Expr,
        targets: Vec<Label>,
    },
    /// Where an ENTRY begins. Always at the top level of the body.
    Entry(ProcId),
    /// With the number of an alternate return, if any.
    Return(Option<Expr>),
    /// The code is an integer or a string.
    Stop {
        kind: StopKind,
        code: Option<Expr>,
        quiet: Option<Expr>,
    },
    Allocate(Box<Allocate>),
    Deallocate {
        objects: Vec<Expr>,
        stat: Option<Expr>,
        errmsg: Option<Expr>,
    },
    Io(Box<IoStmt>),
    OpenMp(Box<super::OpenMp>),
    /// REDISTRIBUTE or REALIGN, of an array or a template.
    Remap(VarId, super::Placement),
}

/// What a directive says of a loop. The expressions are whole variables or components.
#[derive(Clone, Debug)]
pub enum Promise {
    Independent,
    /// IVDEP.
    Forward,
    Private(Expr),
    Apart(Expr, Expr),
    Range {
        array: Expr,
        least: i64,
        most: i64,
    },
    Pure(ProcId),
}

/// Both ends are included; a single value has them equal.
#[derive(Clone, Debug)]
pub struct CaseRange {
    pub low: Option<Constant>,
    pub high: Option<Constant>,
}

/// The header of FORALL or DO CONCURRENT. Its index variables are used nowhere else.
#[derive(Clone, Debug)]
pub struct Concurrent {
    pub controls: Vec<LoopControl>,
    pub mask: Option<Expr>,
}

#[derive(Clone, Debug)]
pub struct Guard<Test> {
    pub test: Test,
    /// The associate name, with the type or rank that it has in this body.
    pub variable: VarId,
    pub body: Vec<Stmt>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TypeTest {
    /// TYPE IS, with an intrinsic or `Derived` type.
    Is(Type),
    /// CLASS IS.
    Extends(super::TypeId),
    Default,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RankTest {
    Is(usize),
    AssumedSize,
    Default,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StopKind {
    Stop,
    ErrorStop,
    Pause,
}

#[derive(Clone, Debug)]
pub struct Allocate {
    /// Each pointer or allocatable with its bounds, which are empty for a scalar or when taken from `source`.
    pub objects: Vec<(Expr, Vec<Bounds>)>,
    pub type_spec: Option<TypeSpec>,
    /// SOURCE= or MOLD=.
    pub source: Option<Expr>,
    /// Whether the source gives only type, length and bounds, and no value.
    pub is_mold: bool,
    pub stat: Option<Expr>,
    pub errmsg: Option<Expr>,
}
