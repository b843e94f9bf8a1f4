//! What remains of OpenMP constructs once private variables have become those of a BLOCK.

use super::{Expr, Stmt, StmtKind, VarId};

#[derive(Clone, Debug)]
pub enum OpenMp {
    /// Every thread of a new team runs the body. With no count or 0, the team has the default size.
    Parallel {
        threads: Option<Expr>,
        /// One of those in `farro_abi::openmp`, or 0.
        binding: i32,
        /// Whether CANCEL may end it, so that its barriers must look for that.
        is_cancellable: bool,
        body: Vec<Stmt>,
    },
    /// Goes to the end of the innermost construct of a kind in `farro_abi::openmp`, if that is or has been cancelled.
    Cancel {
        kind: i32,
        is_requested: Expr,
    },
    Share(Box<Share>),
    Barrier,
    Flush,
    Task(Box<Task>),
    TaskWait,
    TaskGroup(Vec<Stmt>),
    /// Waits for the iteration in which the loop variables have these values. With none, lets go those that wait for
    /// the current one.
    Doacross(Vec<Expr>),
    /// Only the thread with this number runs the body.
    Master(Expr, Vec<Stmt>),
    /// Waits for the earlier iterations of the loop that is being shared.
    Ordered(Vec<Stmt>),
    /// One thread at a time, among all that use this name.
    Exclusive(String, Vec<Stmt>),
    /// Runs `body` on `copy`, which starts with the variable's value and then replaces it, as one step.
    Atomic {
        variable: Box<Expr>,
        copy: VarId,
        body: Vec<Stmt>,
    },
    /// Each statement is run once, by the whole team where it can be. A barrier lies between each two.
    Workshare(Vec<Stmt>),
    /// Every thread, in the order of their numbers.
    InTurn(Vec<Stmt>),
    /// Every thread gets the values that these variables have where `is_source` holds, or else on the master.
    Broadcast {
        variables: Vec<VarId>,
        is_source: Option<Expr>,
    },
}

/// Loops whose iterations are handed out.
#[derive(Clone, Debug)]
pub struct Nest {
    /// A `StmtKind::Do`.
    pub work: Stmt,
    /// How many of its nested loops count as one. Their bounds do not depend on each other.
    pub collapsed: usize,
    /// For LINEAR: an `INTEGER(8)` that is given each iteration's number, from 0, and what then runs before its body.
    pub numbered: Option<(Expr, Vec<Stmt>)>,
    /// Runs on the thread that had the last iteration, after it.
    pub last: Vec<Stmt>,
}

/// A nest whose iterations the team shares. No barrier follows.
#[derive(Clone, Debug)]
pub struct Share {
    pub nest: Nest,
    /// One of those in `farro_abi::openmp`.
    pub schedule: i32,
    pub chunk: Option<Expr>,
    pub is_ordered: bool,
    /// How many loops `Doacross` counts in, or 0.
    pub doacross_depth: usize,
}

/// TASK or TASKLOOP. Its expressions, and `setup`, are evaluated by its maker.
#[derive(Clone, Debug, Default)]
pub struct Task {
    /// The private copies that `setup` gives values to.
    pub given: Vec<VarId>,
    pub setup: Vec<Stmt>,
    /// Its other variables.
    pub own: Vec<VarId>,
    pub body: Vec<Stmt>,
    /// Divided among `count` tasks, each of which runs its part after `body`.
    pub nest: Option<Nest>,
    pub count: Option<Expr>,
    /// Those of `given` that hold a part of a reduction, and what adds them to the whole, for one task after another.
    pub partial: Vec<VarId>,
    pub combine: Vec<Stmt>,
    /// Each variable with whether the task writes it.
    pub dependences: Vec<(Expr, bool)>,
    pub is_undeferred: Option<Expr>,
    pub is_final: Option<Expr>,
}

impl Stmt {
    /// This DO loop, then the one that is all of its body, and so on.
    pub fn nested_loops(&self) -> impl Iterator<Item = &Stmt> {
        std::iter::successors(Some(self), |outer| match &outer.kind {
            StmtKind::Do { body, .. } => match &body[..] {
                [inner @ Stmt { kind: StmtKind::Do { .. }, .. }, rest @ ..]
                    if rest.iter().all(|it| matches!(it.kind, StmtKind::Label(_))) =>
                {
                    Some(inner)
                }
                _ => None,
            },
            _ => None,
        })
    }
}

impl OpenMp {
    pub fn body(&self) -> &[Stmt] {
        match self {
            OpenMp::Parallel { body, .. }
            | OpenMp::Master(_, body)
            | OpenMp::Ordered(body)
            | OpenMp::Exclusive(_, body)
            | OpenMp::TaskGroup(body)
            | OpenMp::Workshare(body)
            | OpenMp::Atomic { body, .. }
            | OpenMp::InTurn(body) => body,
            OpenMp::Share(share) => std::slice::from_ref(&share.nest.work),
            OpenMp::Task(task) => task.nest.as_ref().map_or(&task.body, |nest| std::slice::from_ref(&nest.work)),
            OpenMp::Barrier
            | OpenMp::Cancel { .. }
            | OpenMp::Flush
            | OpenMp::TaskWait
            | OpenMp::Doacross(_)
            | OpenMp::Broadcast { .. } => &[],
        }
    }
}
