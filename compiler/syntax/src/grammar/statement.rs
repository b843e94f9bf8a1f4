//! Statements as they are parsed, before `nest` gathers them into constructs and units.

use crate::ast::*;
use farro_source::Span;

pub struct Statement {
    pub label: Option<Label>,
    /// The `name:` before it.
    pub name: Option<Name>,
    pub form: Form,
    pub span: Span,
}

#[derive(Clone)]
pub enum Form {
    /// Anything that stands alone in a body.
    Action(StmtKind),
    Declaration(Box<DeclKind>),
    Unit(Box<UnitKind>),
    /// A main program, module or BLOCK DATA with the EXTRINSIC prefix.
    ExtrinsicUnit(Model, Box<UnitKind>),
    Contains,
    Open(Box<Opener>),
    /// ELSE IF has a condition. The names in this and the next four are construct names.
    Else(Option<Expr>, Option<Name>),
    ElseWhere(Option<Expr>, Option<Name>),
    Case(Vec<CaseValue>, Option<Name>),
    TypeGuard(Box<TypeTest>, Option<Name>),
    RankCase(RankTest, Option<Name>),
    End(Closer, Option<Name>),
    Type(Name, Vec<Attribute>),
    Sequence,
    Final(Vec<Name>),
    Interface(InterfaceKind),
    /// PROCEDURE with no interface: bindings in a type, or specific procedures in an interface.
    Procedures(Vec<Attribute>, Vec<Entity>),
    ModuleProcedures(Vec<Name>),
    Enum,
    Enumerators(Vec<(Name, Option<Expr>)>),
    /// With no body yet.
    OpenMp(Box<OpenMp>),
    EndOpenMp(Box<OpenMp>),
    /// With no body yet.
    Hpf(Box<HpfStmt>, Governs),
    /// With the word after END.
    EndHpf(&'static str),
}

/// What an executable HPF directive applies to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Governs {
    Nothing,
    Statement,
    Loop,
    /// Everything up to the END with this word.
    Block(&'static str),
}

impl Form {
    pub fn may_precede_unit(&self) -> bool {
        match self {
            Form::Contains | Form::Interface(_) | Form::ModuleProcedures(_) | Form::Procedures(..) => true,
            Form::End(closer, _) => closer.ends_unit(),
            _ => false,
        }
    }
}

/// The first statement of an executable construct.
#[derive(Clone)]
pub enum Opener {
    If(Expr),
    Do(Option<Label>, DoKind),
    SelectCase(Expr),
    SelectType(Association),
    SelectRank(Association),
    Where(Expr),
    Forall(Box<ConcurrentHeader>),
    Associate(Vec<Association>),
    Block,
}

/// An END statement. One whose spelling starts another's comes after it.
#[derive(Clone, Copy, PartialEq, Eq, strum::EnumIter)]
pub enum Closer {
    If,
    Do,
    Select,
    Where,
    Forall,
    Associate,
    BlockData,
    Block,
    Type,
    Interface,
    Enum,
    Program,
    Module,
    Submodule,
    Subroutine,
    Function,
    Procedure,
    /// END alone.
    Unit,
}

impl Closer {
    pub fn spelling(self) -> &'static str {
        match self {
            Closer::If => "end if",
            Closer::Do => "end do",
            Closer::Select => "end select",
            Closer::Where => "end where",
            Closer::Forall => "end forall",
            Closer::Associate => "end associate",
            Closer::BlockData => "end block data",
            Closer::Block => "end block",
            Closer::Type => "end type",
            Closer::Interface => "end interface",
            Closer::Enum => "end enum",
            Closer::Program => "end program",
            Closer::Module => "end module",
            Closer::Submodule => "end submodule",
            Closer::Subroutine => "end subroutine",
            Closer::Function => "end function",
            Closer::Procedure => "end procedure",
            Closer::Unit => "end",
        }
    }

    pub fn ends_unit(self) -> bool {
        use Closer::*;
        matches!(self, BlockData | Program | Module | Submodule | Subroutine | Function | Procedure | Unit)
    }
}
