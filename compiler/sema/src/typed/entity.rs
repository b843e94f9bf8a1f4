//! Variables, procedures and the storage they live in.

use super::{BlockId, Constant, Expr, Image, Length, ProcId, Stmt, Type, VarId};
use farro_source::Span;
use serde::{Deserialize, Serialize};

/// What variables and components have in common.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Declaration {
    pub ty: Type,
    /// Present exactly for character types.
    pub length: Option<Length>,
    pub dims: Dimensions,
    pub is_pointer: bool,
    pub is_allocatable: bool,
    pub is_contiguous: bool,
}

/// Declared bounds: integers of any kind, evaluated on entry to the procedure or BLOCK.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Dimensions {
    Scalar,
    /// Explicit shape, or assumed size when the last upper bound is missing.
    Explicit(Vec<Bounds>),
    /// The lower bounds.
    AssumedShape(Vec<Expr>),
    /// The rank of a pointer, an allocatable or an associate name.
    Deferred(usize),
    AssumedRank,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bounds {
    pub lower: Expr,
    pub upper: Option<Expr>,
}

impl Bounds {
    pub fn constant_extent(&self) -> Option<i64> {
        let (lower, upper) = (self.lower.as_int()?, self.upper.as_ref()?.as_int()?);
        Some(upper.saturating_sub(lower).saturating_add(1).max(0))
    }
}

impl Declaration {
    pub fn scalar(ty: Type) -> Self {
        let dims = Dimensions::Scalar;
        Declaration { ty, length: None, dims, is_pointer: false, is_allocatable: false, is_contiguous: false }
    }

    /// 0 for assumed rank.
    pub fn rank(&self) -> usize {
        match &self.dims {
            Dimensions::Scalar | Dimensions::AssumedRank => 0,
            Dimensions::Explicit(bounds) => bounds.len(),
            Dimensions::AssumedShape(lower) => lower.len(),
            Dimensions::Deferred(rank) => *rank,
        }
    }

    /// Whether it is a pointer or an allocatable.
    pub fn is_indirect(&self) -> bool {
        self.is_pointer || self.is_allocatable
    }

    pub fn is_assumed_size(&self) -> bool {
        matches!(&self.dims, Dimensions::Explicit(bounds) if bounds.last().is_some_and(|last| last.upper.is_none()))
    }

    pub fn constant_length(&self) -> Option<i64> {
        match self.length {
            Some(Length::Constant(length)) => Some(length),
            _ => None,
        }
    }

    /// Each dimension's extent, where constant.
    pub fn shape(&self) -> Vec<Option<i64>> {
        match &self.dims {
            Dimensions::Explicit(bounds) => bounds.iter().map(Bounds::constant_extent).collect(),
            _ => vec![None; self.rank()],
        }
    }

    pub fn constant_lower_bounds(&self) -> Option<Vec<i64>> {
        match &self.dims {
            Dimensions::Explicit(bounds) => bounds.iter().map(|bounds| bounds.lower.as_int()).collect(),
            Dimensions::AssumedShape(lower) => lower.iter().map(Expr::as_int).collect(),
            _ => None,
        }
    }

    /// All extents, if all are constant. Empty for a scalar.
    pub fn constant_extents(&self) -> Option<Vec<i64>> {
        if self.dims == Dimensions::AssumedRank { None } else { self.shape().into_iter().collect() }
    }
}

/// A data object, a named constant, a dummy procedure or a procedure pointer.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Variable {
    /// In lower case, like every name here.
    pub name: String,
    pub span: Span,
    pub decl: Declaration,
    pub storage: Storage,
    pub intent: Option<Intent>,
    pub is_optional: bool,
    pub is_value: bool,
    /// Declared TARGET, or its address is taken with `LOC`.
    pub is_target: bool,
    /// VOLATILE or ASYNCHRONOUS.
    pub is_volatile: bool,
    /// Whether the program may rely on a `Static` variable keeping its value between calls. False for a local array
    /// that is static only for being large.
    pub is_saved: bool,
    /// The module outside which a PROTECTED variable cannot be changed.
    pub protected_in: Option<String>,
    /// Any actual argument matches this dummy, which receives its address (`NO_ARG_CHECK`).
    pub is_unchecked: bool,
    /// Each OpenMP thread has its own copy of this static variable, or of its whole COMMON block.
    pub is_threadprivate: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Intent {
    In,
    Out,
    InOut,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Storage {
    /// One for each activation. Its bounds or length may be computed on entry. A derived type's `default_image`
    /// applies on entry.
    Local,
    Dummy,
    /// A function result. The results of a function with ENTRY statements share their storage.
    Result,
    /// Saved, initialized or in a module; also a large or TARGET variable of the main program, and a large
    /// local array that gfortran would keep static. The image includes default initialization; without one the
    /// variable is zero. A deferred length lies in the 8 bytes after `storage_size`.
    Static {
        symbol: String,
        linkage: Linkage,
        image: Option<Image>,
    },
    /// In COMMON or EQUIVALENCE.
    InBlock {
        block: BlockId,
        offset: u64,
    },
    /// A named constant. Expressions name it only to subscript it at run time: see `Program::image_of`.
    Constant(Constant),
    /// An associate name, whose bounds and length come from its selector.
    Associate,
    /// A Cray pointee. Each reference reads the address from this integer variable and evaluates the bounds anew.
    Pointee(VarId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Linkage {
    /// Defined by this file and invisible outside it. The symbol is unique within the file.
    Private,
    Exported,
    /// Defined by another file.
    Imported,
    /// Merged by the linker with other definitions, unless it has an image, which makes it `Exported`.
    Common,
}

/// A COMMON block, one for each name in the file and as large as its largest declaration, or a group of
/// equivalenced variables.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StorageBlock {
    pub symbol: String,
    pub span: Span,
    /// `None` for an EQUIVALENCE group that belongs to one activation.
    pub linkage: Option<Linkage>,
    pub size: u64,
    pub align: u64,
    pub image: Option<Image>,
}

/// Something to call, or only an interface. Several may share a link name: each scope that mentions an external
/// procedure has its own view of it, and old code's views disagree.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Procedure {
    pub name: String,
    /// gfortran's symbol: `name_`, `__module_MOD_name`, `MAIN__` or the binding label. For an internal procedure,
    /// a name unique within the file.
    pub link_name: String,
    pub span: Span,
    pub kind: ProcedureKind,
    /// Without an explicit interface, `dummies` is empty and each call's arguments say how to pass them.
    pub is_explicit: bool,
    /// `None` is an alternate return, `*`, which is not passed; the subroutine then returns an `INTEGER(4)`.
    pub dummies: Vec<Option<VarId>>,
    /// Present for a function, even one with an implicit interface.
    pub result: Option<VarId>,
    pub is_pure: bool,
    pub is_elemental: bool,
    pub is_recursive: bool,
    pub is_bind_c: bool,
    /// It returns `REAL(4)` and complex numbers as f2c's functions do.
    pub is_f2c: bool,
    pub model: super::Model,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ProcedureKind {
    Main,
    External,
    Module,
    /// Visible only in this file. Also a wrapper for an intrinsic that is passed as an argument, without a host.
    Internal,
    /// An abstract interface, or that of a dummy procedure or procedure pointer. It has no symbol.
    Interface,
}

/// The code of a main program, subroutine or function.
#[derive(Clone, Debug)]
pub struct Body {
    pub procedure: ProcId,
    /// Its ENTRY points, each of which starts at its `StmtKind::Entry`. They share dummy variables by name.
    pub entries: Vec<ProcId>,
    pub host: Option<ProcId>,
    /// Every variable declared here (dummies, results, statics and members of blocks too), ordered so that bounds
    /// and lengths mention only earlier ones. It ends with the scalars made for FORALL, DO CONCURRENT, implied DO
    /// and statement functions. Variables of BLOCK constructs and associate names are listed by their statements.
    pub variables: Vec<VarId>,
    /// The named constants declared here.
    pub constants: Vec<VarId>,
    /// The host's variables that this internal procedure needs, also through the internal procedures it calls or
    /// passes on. Those with static storage are left out.
    pub captured: Vec<VarId>,
    /// Whether this internal procedure is an actual argument or a pointer's target.
    pub escapes: bool,
    /// Whether it reads or sets the floating-point flags or modes, which its caller must then get back.
    pub uses_float_state: bool,
    pub stmts: Vec<Stmt>,
    /// The END statement.
    pub end: Span,
}
