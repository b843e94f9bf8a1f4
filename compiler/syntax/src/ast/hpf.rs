//! The directives of High Performance Fortran. Rule numbers are those of the HPF 2.0 specification.

use super::{Argument, Block, ClauseItem, Expr, Name, Shape};
use farro_source::Span;

/// A specification directive.
#[derive(Clone, Debug, PartialEq)]
pub enum HpfDecl {
    /// Every other directive, as if it were written in the combined form (H301).
    Entities(Vec<HpfEntity>),
    /// SEQUENCE or NO SEQUENCE. With no items it covers the whole scope.
    Sequence { is_sequential: bool, items: Vec<ClauseItem> },
}

#[derive(Clone, Debug, PartialEq)]
pub struct HpfEntity {
    pub name: Name,
    /// The bounds of a template or of processors.
    pub shape: Option<Shape>,
    pub attributes: Vec<HpfAttribute>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum HpfAttribute {
    Processors,
    Subset,
    Template,
    Dimension(Shape),
    Distribute(Distribution),
    Align(Alignment),
    Dynamic,
    Inherit,
    /// The widths below and above, for each dimension.
    Shadow(Vec<(Expr, Expr)>),
    /// The lists of formats that the object may have. `None` is ALL.
    Range(Vec<Vec<Option<FormatKind>>>),
}

/// One of the two clauses of DISTRIBUTE. Only a dummy argument may have the last two forms.
#[derive(Clone, Debug, PartialEq)]
pub enum Stated<T> {
    Omitted,
    Prescriptive(T),
    /// After a `*`: what the actual argument already has.
    Descriptive(T),
    /// `*` alone: whatever the actual argument has.
    Transcriptive,
}

impl<T> Stated<T> {
    pub fn given(&self) -> Option<&T> {
        match self {
            Stated::Prescriptive(value) | Stated::Descriptive(value) => Some(value),
            Stated::Omitted | Stated::Transcriptive => None,
        }
    }

    pub fn has_star(&self) -> bool {
        matches!(self, Stated::Descriptive(_) | Stated::Transcriptive)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Distribution {
    pub formats: Stated<Vec<DistributionFormat>>,
    pub onto: Stated<Subscripted>,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DistributionFormat {
    pub kind: FormatKind,
    pub argument: Option<Expr>,
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FormatKind {
    /// `*`
    Whole,
    Block,
    Cyclic,
    GenBlock,
    Indirect,
}

/// An array, a template or processors, perhaps with subscripts.
#[derive(Clone, Debug, PartialEq)]
pub struct Subscripted {
    pub name: Name,
    pub subscripts: Option<Vec<Argument>>,
}

/// `(sources) WITH target`
#[derive(Clone, Debug, PartialEq)]
pub struct Alignment {
    pub sources: Option<Vec<AlignSource>>,
    /// Whether a `*` comes before the target.
    pub is_descriptive: bool,
    pub target: Subscripted,
}

#[derive(Clone, Debug, PartialEq)]
pub enum AlignSource {
    Colon,
    Star,
    Dummy(Name),
}

/// An executable directive, with the statements that it governs.
#[derive(Clone, Debug, PartialEq)]
pub struct HpfStmt {
    pub action: HpfAction,
    pub body: Block,
}

#[derive(Clone, Debug, PartialEq)]
pub enum HpfAction {
    /// Before HPF 1.0, a list could name the variables of the loops in the nest that are meant.
    Independent(Vec<Name>, Vec<HpfClause>),
    Redistribute(Vec<(Name, Distribution)>),
    Realign(Vec<(Name, Alignment)>),
    /// ON, RESIDENT or TASK_REGION.
    Advice(Vec<HpfClause>),
}

#[derive(Clone, Debug, PartialEq)]
pub enum HpfClause {
    New(Vec<Name>),
    Reduction(Vec<Name>),
    /// `ON HOME (variable)` or `ON (processors)`
    Home(Expr),
    Resident(Vec<Expr>),
}

/// How an EXTRINSIC procedure runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Model {
    #[default]
    Global,
    Local,
    Serial,
}
