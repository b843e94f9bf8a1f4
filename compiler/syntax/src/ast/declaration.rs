//! The statements of a specification part.

use super::{BinaryOp, Bind, Expr, Name, Unit};
use farro_source::Span;

#[derive(Clone, Debug, PartialEq)]
pub struct Decl {
    pub kind: DeclKind,
    /// The statement, or the first statement of a definition that has several.
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum DeclKind {
    Use(Use),
    Import(Import),
    /// `IMPLICIT NONE (TYPE, EXTERNAL)`. Plain `IMPLICIT NONE` sets `types` alone.
    ImplicitNone {
        types: bool,
        externals: bool,
    },
    Implicit(Vec<ImplicitRule>),
    /// `type, attributes :: entities`
    Variables {
        type_spec: TypeSpec,
        attributes: Vec<Attribute>,
        entities: Vec<Entity>,
    },
    /// `ALLOCATABLE a(:)`, `EXTERNAL f`, `INTENT(IN) x`, `SAVE a, /block/`, `BIND(C) x` and their kin.
    /// `SAVE` alone has neither entities nor common blocks. Access and PARAMETER have their own variants.
    Attribute {
        attribute: Attribute,
        entities: Vec<Entity>,
        common_blocks: Vec<Name>,
    },
    /// `DIMENSION a(10), b(n)`. Every entity has a shape.
    Dimension(Vec<Entity>),
    /// `PUBLIC` or `PRIVATE`. With no items it sets the default.
    Access {
        access: Access,
        items: Vec<GenericSpec>,
    },
    Parameter(Vec<(Name, Expr)>),
    Common(Vec<CommonGroup>),
    Equivalence(Vec<Vec<Expr>>),
    Data(Vec<DataSet>),
    Namelist(Vec<NamelistGroup>),
    /// `POINTER (pointer, pointee), ...`
    CrayPointers(Vec<(Name, Entity)>),
    /// `PROCEDURE (interface), attributes :: entities`
    Procedures {
        interface: ProcedureInterface,
        attributes: Vec<Attribute>,
        entities: Vec<Entity>,
    },
    /// `GENERIC, access :: spec => specifics`, outside a type.
    Generic(Generic),
    Type(TypeDefinition),
    Interface(Interface),
    /// `ENUM, BIND(C)`: the enumerators and the values written for them.
    Enum(Vec<(Name, Option<Expr>)>),
    /// OpenMP's THREADPRIVATE. DECLARE SIMD and DECLARE TARGET, which ask nothing of a host, have no items.
    Threadprivate(Vec<super::ClauseItem>),
    /// Only in a BLOCK, which cannot have it. Elsewhere it has become generic names and procedures.
    Reduction(Box<super::Reduction>),
    Hpf(super::HpfDecl),
}

#[derive(Clone, Debug, PartialEq)]
pub struct TypeSpec {
    pub kind: TypeKind,
    pub span: Span,
}

/// `TYPE(INTEGER)` is given as `INTEGER`, and `BYTE` as `INTEGER*1`.
#[derive(Clone, Debug, PartialEq)]
pub enum TypeKind {
    Integer(Option<KindSelector>),
    Real(Option<KindSelector>),
    Complex(Option<KindSelector>),
    Logical(Option<KindSelector>),
    DoublePrecision,
    DoubleComplex,
    Character {
        length: Option<Length>,
        kind: Option<Box<Expr>>,
    },
    /// `TYPE(name)`, or a bare name in ALLOCATE, TYPE IS and array constructors.
    Derived(Name),
    /// `CLASS(name)`
    Class(Name),
    /// `CLASS(*)`
    Unlimited,
    /// `TYPE(*)`
    Assumed,
}

#[derive(Clone, Debug, PartialEq)]
pub enum KindSelector {
    /// `(8)` or `(KIND=8)`
    Kind(Box<Expr>),
    /// `*8`: a size in bytes, so twice the kind for COMPLEX.
    Bytes(u32),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Length {
    Expr(Box<Expr>),
    /// `*`
    Assumed,
    /// `:`
    Deferred,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Attribute {
    pub kind: AttributeKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum AttributeKind {
    Abstract,
    Access(Access),
    Allocatable,
    Asynchronous,
    /// The extension that puts a variable on the stack. Its opposite, `STATIC`, is given as `Save`.
    Automatic,
    Bind(Bind),
    Contiguous,
    Deferred,
    Dimension(Shape),
    Extends(Name),
    External,
    Intent(Intent),
    Intrinsic,
    NonOverridable,
    NoPass,
    Optional,
    Parameter,
    Pass(Option<Name>),
    Pointer,
    Protected,
    Save,
    Target,
    Value,
    Volatile,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Public,
    Private,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Intent {
    In,
    Out,
    InOut,
}

/// `name(shape)*length = initializer`
#[derive(Clone, Debug, PartialEq)]
pub struct Entity {
    pub name: Name,
    pub shape: Option<Shape>,
    /// On a type other than CHARACTER, a size in bytes: `REAL x*8`.
    pub length: Option<Length>,
    pub initializer: Option<Initializer>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Initializer {
    /// `= value`
    Value(Expr),
    /// `=> target`
    Pointer(Expr),
    /// `/ values /`
    Data(Vec<DataValue>),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Shape {
    /// Empty for assumed rank, `(..)`.
    pub dimensions: Vec<Dimension>,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Dimension {
    pub lower: Option<Expr>,
    pub upper: UpperBound,
}

#[derive(Clone, Debug, PartialEq)]
pub enum UpperBound {
    Expr(Expr),
    /// `:` or `lower:`, for assumed or deferred shape.
    Colon,
    /// `*`, for assumed size or implied shape.
    Star,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Use {
    pub module: Name,
    pub nature: Option<ModuleNature>,
    pub only: bool,
    pub items: Vec<UseItem>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ModuleNature {
    Intrinsic,
    NonIntrinsic,
}

/// `remote` or `local => remote`
#[derive(Clone, Debug, PartialEq)]
pub struct UseItem {
    pub local: Option<GenericSpec>,
    pub remote: GenericSpec,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Import {
    /// `IMPORT` or `IMPORT, ALL`
    All,
    None,
    /// `IMPORT :: names` or `IMPORT, ONLY: names`
    Names(Vec<Name>),
}

/// A name, or something else that an interface can define.
#[derive(Clone, Debug, PartialEq)]
pub struct GenericSpec {
    pub kind: GenericKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum GenericKind {
    Name(String),
    /// `OPERATOR(+)`. `Add` and `Subtract` stand for the unary operators too.
    Operator(BinaryOp),
    /// `OPERATOR(.NOT.)`
    Not,
    /// `OPERATOR(.name.)`; the name is without its dots.
    DefinedOperator(String),
    Assignment,
    ReadFormatted,
    ReadUnformatted,
    WriteFormatted,
    WriteUnformatted,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ImplicitRule {
    pub type_spec: TypeSpec,
    /// First and last letters, in lower case.
    pub letters: Vec<(u8, u8)>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CommonGroup {
    /// `None` for blank common.
    pub name: Option<Name>,
    pub members: Vec<Entity>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct NamelistGroup {
    pub name: Name,
    pub members: Vec<Name>,
}

/// `objects / values /`
#[derive(Clone, Debug, PartialEq)]
pub struct DataSet {
    pub objects: Vec<Expr>,
    pub values: Vec<DataValue>,
}

/// `value` or `repeat*value`
#[derive(Clone, Debug, PartialEq)]
pub struct DataValue {
    pub repeat: Option<Box<Expr>>,
    pub value: Expr,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ProcedureInterface {
    /// `PROCEDURE()`
    Implicit,
    Named(Name),
    /// `PROCEDURE(REAL)`
    Typed(TypeSpec),
}

#[derive(Clone, Debug, PartialEq)]
pub struct TypeDefinition {
    pub name: Name,
    /// ABSTRACT, BIND, EXTENDS, PUBLIC or PRIVATE.
    pub attributes: Vec<Attribute>,
    pub sequence: bool,
    pub private_components: bool,
    /// Each is `Variables` or `Procedures`.
    pub components: Vec<Decl>,
    pub private_bindings: bool,
    pub bindings: Vec<Binding>,
}

/// What follows CONTAINS in a type.
#[derive(Clone, Debug, PartialEq)]
pub enum Binding {
    /// `PROCEDURE (interface), attributes :: name => procedure`; a statement with several names gives one each.
    Specific {
        name: Name,
        interface: Option<Name>,
        attributes: Vec<Attribute>,
        procedure: Option<Name>,
    },
    Generic(Generic),
    Final(Name),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Generic {
    pub access: Option<Access>,
    pub spec: GenericSpec,
    pub specifics: Vec<Name>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Interface {
    pub kind: InterfaceKind,
    pub bodies: Vec<Unit>,
    /// The names in `MODULE PROCEDURE` and `PROCEDURE` statements.
    pub procedures: Vec<Name>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum InterfaceKind {
    Specific,
    Abstract,
    Generic(GenericSpec),
}
