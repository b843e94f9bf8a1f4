//! The syntax tree: what the source says, with nothing looked up.
//!
//! Names are in lower case and constructs are nested. Whatever needs a symbol table stays ambiguous: `a(i)` may be
//! an array element or a call, and `f(x) = x + 1` at the start of a body may be a statement function.

mod declaration;
mod expression;
mod hpf;
mod openmp;
mod statement;

pub use declaration::*;
pub use expression::*;
pub use hpf::*;
pub use openmp::*;
pub use statement::*;

use farro_source::Span;

/// An identifier, in lower case.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Name {
    pub text: String,
    pub span: Span,
}

/// A statement label, where it is defined or used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label {
    pub value: u32,
    pub span: Span,
}

/// One source file, with its included files.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct File {
    pub units: Vec<Unit>,
    /// Directive lines in source order.
    pub directives: Vec<Directive>,
}

/// A program unit, a contained procedure or an interface body.
#[derive(Clone, Debug, PartialEq)]
pub struct Unit {
    pub kind: UnitKind,
    /// The first statement.
    pub span: Span,
    /// Declarations in source order, with any DATA and NAMELIST that stood among the executable statements.
    pub decls: Vec<Decl>,
    /// Executable statements, and also every FORMAT, ENTRY and statement function, wherever they stood. A label on
    /// END or CONTAINS becomes a last CONTINUE.
    pub body: Block,
    /// The procedures after CONTAINS.
    pub contains: Vec<Unit>,
    /// The END statement.
    pub end: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum UnitKind {
    Program(Option<Name>),
    Module(Name),
    /// `SUBMODULE (ancestor:parent) name`
    Submodule {
        ancestor: Name,
        parent: Option<Name>,
        name: Name,
    },
    BlockData(Option<Name>),
    Subroutine(Heading),
    Function(Heading),
    /// `MODULE PROCEDURE name`: the body of a procedure whose interface a module declares.
    ModuleProcedure(Name),
}

impl UnitKind {
    pub fn name(&self) -> Option<&Name> {
        match self {
            UnitKind::Program(name) | UnitKind::BlockData(name) => name.as_ref(),
            UnitKind::Module(name) | UnitKind::Submodule { name, .. } | UnitKind::ModuleProcedure(name) => Some(name),
            UnitKind::Subroutine(heading) | UnitKind::Function(heading) => Some(&heading.name),
        }
    }
}

/// A SUBROUTINE, FUNCTION or ENTRY statement.
#[derive(Clone, Debug, PartialEq)]
pub struct Heading {
    pub name: Name,
    pub prefixes: Vec<Prefix>,
    /// The type before FUNCTION. The `*8` of `REAL FUNCTION f*8(x)` is folded into it.
    pub result_type: Option<TypeSpec>,
    pub dummies: Vec<Dummy>,
    pub result: Option<Name>,
    pub bind: Option<Bind>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Prefix {
    Elemental,
    Extrinsic(Model),
    Impure,
    Module,
    NonRecursive,
    Pure,
    Recursive,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Dummy {
    Name(Name),
    /// `*`
    AlternateReturn(Span),
}

/// `BIND(C)` or `BIND(C, NAME=name)`
#[derive(Clone, Debug, PartialEq)]
pub struct Bind {
    pub name: Option<Expr>,
    pub span: Span,
}

/// A comment line that starts with a sentinel.
#[derive(Clone, Debug, PartialEq)]
pub struct Directive {
    pub sentinel: Sentinel,
    /// The rest of the line, as written.
    pub text: String,
    /// The same as a list of expressions, for `!$farro`.
    pub clauses: Vec<Expr>,
    pub span: Span,
    /// The statement that comes next.
    pub before: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sentinel {
    /// `!$omp`
    OpenMp,
    /// `!HPF$`
    Hpf,
    /// `!$farro`
    Farro,
    /// `!DIR$`
    Dir,
    /// `!GCC$`
    Gcc,
}
