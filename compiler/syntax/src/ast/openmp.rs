//! OpenMP directives, which are statements under `-fopenmp`.

use super::{Block, Expr, Name, StmtKind, TypeSpec};

/// Each of these, followed by the identifier of a user-defined reduction, is the name of a generic subroutine.
pub const COMBINER: &str = "omp.combiner.";
pub const INITIALIZER: &str = "omp.initializer.";

/// `DECLARE REDUCTION (identifier : types : combiner) INITIALIZER (initializer)`
#[derive(Clone, Debug, PartialEq)]
pub struct Reduction {
    pub identifier: Name,
    pub types: Vec<TypeSpec>,
    /// An assignment or a call, like `initializer`.
    pub combiner: StmtKind,
    pub initializer: Option<StmtKind>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct OpenMp {
    /// Several for a combined construct, outermost first.
    pub constructs: Vec<Construct>,
    /// Those of the END directive too.
    pub clauses: Vec<Clause>,
    /// For a loop construct, its DO. For SECTIONS, one `Section` after another.
    pub body: Block,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Construct {
    Parallel,
    Do,
    Simd,
    /// Shared like `Do` if it binds to a parallel region, and otherwise left to the optimizer.
    Loop,
    Sections,
    Section,
    Single,
    Master,
    Workshare,
    Critical,
    Atomic,
    Ordered,
    Barrier,
    Flush,
    Task,
    Taskloop,
    Taskgroup,
    Target,
    TargetData,
    Teams,
    Distribute,
    Taskwait,
    /// CANCEL and CANCELLATION POINT. The construct that they name follows them in the list.
    Cancel,
    CancellationPoint,
    /// A directive that asks nothing of a host.
    Idle,
}

impl Construct {
    pub fn takes_loop(self) -> bool {
        matches!(self, Construct::Do | Construct::Simd | Construct::Loop | Construct::Taskloop | Construct::Distribute)
    }
}

/// `name(modifier: items)`. The list straight after CRITICAL or FLUSH has an empty name. LINEAR's last item is its step.
#[derive(Clone, Debug, PartialEq)]
pub struct Clause {
    pub name: Name,
    pub modifier: Option<Name>,
    pub items: Vec<ClauseItem>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum ClauseItem {
    Expr(Expr),
    /// `/name/`
    Common(Name),
}

impl OpenMp {
    pub fn clause(&self, name: &str) -> Option<&Clause> {
        self.clauses.iter().find(|clause| clause.name.text == name)
    }
}
