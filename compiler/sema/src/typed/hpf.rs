//! How HPF directives lay arrays out over processors.

use super::{Bounds, Expr, VarId};
use serde::{Deserialize, Serialize};

/// What the specification directives say of one variable. Its expressions are integers, evaluated when it comes
/// into being.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Mapping {
    pub role: Role,
    /// `None` leaves the choice to the compiler, or to the actual argument.
    pub placement: Option<Placement>,
    pub is_dynamic: bool,
    pub is_inherited: bool,
    /// The placement only describes what the actual argument has.
    pub is_descriptive: bool,
    /// These processors need not be all that there are.
    pub is_subset: bool,
    pub is_in_module: bool,
    /// The widths below and above in each dimension. Empty if SHADOW gives none.
    pub shadow: Vec<[i64; 2]>,
    /// The lists of formats that RANGE allows, in which `None` is any format. Empty allows all.
    pub range: Vec<Vec<Option<FormatKind>>>,
}

/// A template or an arrangement of processors is a static `INTEGER(8)` vector that the program cannot name. It holds
/// the lower bound and the extent of each dimension whose bounds are not constant.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub enum Role {
    #[default]
    Data,
    Template(Vec<Bounds>),
    Processors(Vec<Bounds>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Placement {
    /// With a format for each dimension. Without `onto`, the processors are the runtime's choice.
    Distributed { formats: Vec<Format>, onto: Option<VarId> },
    /// With an axis for each dimension of the target, which is an array or a template.
    Aligned { target: VarId, axes: Vec<AlignedAxis> },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Format {
    pub kind: FormatKind,
    /// A scalar for BLOCK and CYCLIC, and a vector for the other two.
    pub argument: Option<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum FormatKind {
    Whole,
    Block,
    Cyclic,
    GenBlock,
    Indirect,
}

/// Where along one dimension of its target an aligned array lies. Positions are subscripts of the target.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum AlignedAxis {
    Replicated,
    At(Expr),
    /// The array's dimension `dim`, from 0, starts at `first` and goes on in steps of `stride`.
    Along {
        dim: usize,
        first: Expr,
        stride: Box<Expr>,
    },
}

/// How an EXTRINSIC procedure runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Model {
    #[default]
    Global,
    Local,
    Serial,
}

impl Role {
    pub fn is_data(&self) -> bool {
        matches!(self, Role::Data)
    }
}

impl Mapping {
    /// The template, array or processors that it is placed on.
    pub fn base(&self) -> Option<VarId> {
        match *self.placement.as_ref()? {
            Placement::Distributed { onto, .. } => onto,
            Placement::Aligned { target, .. } => Some(target),
        }
    }

    pub(crate) fn base_mut(&mut self) -> Option<&mut VarId> {
        match self.placement.as_mut()? {
            Placement::Distributed { onto, .. } => onto.as_mut(),
            Placement::Aligned { target, .. } => Some(target),
        }
    }

    pub(crate) fn for_each_expr_mut(&mut self, visit: &mut dyn FnMut(&mut Expr)) {
        if let Role::Template(bounds) | Role::Processors(bounds) = &mut self.role {
            bounds.iter_mut().flat_map(|it| std::iter::once(&mut it.lower).chain(&mut it.upper)).for_each(&mut *visit);
        }
        match &mut self.placement {
            Some(Placement::Distributed { formats, .. }) => {
                formats.iter_mut().filter_map(|format| format.argument.as_mut()).for_each(visit)
            }
            Some(Placement::Aligned { axes, .. }) => axes.iter_mut().for_each(|axis| match axis {
                AlignedAxis::Replicated => {}
                AlignedAxis::At(position) => visit(position),
                AlignedAxis::Along { first, stride, .. } => [first, stride].into_iter().for_each(&mut *visit),
            }),
            None => {}
        }
    }
}
