//! What remains of OpenMP constructs once private variables have become those of a BLOCK.

use super::{Expr, Stmt, VarId};

#[derive(Clone, Debug)]
pub enum OpenMp {
    /// Every thread of a new team runs the body. With no count or 0, the team has the default size.
    Parallel {
        threads: Option<Expr>,
        body: Vec<Stmt>,
    },
    Share(Box<Share>),
    Barrier,
    Flush,
    Master(Vec<Stmt>),
    /// Waits for the earlier iterations of the loop that is being shared.
    Ordered(Vec<Stmt>),
    /// One thread at a time, among all that use this name.
    Exclusive(String, Vec<Stmt>),
    /// Every thread, in the order of their numbers.
    InTurn(Vec<Stmt>),
    /// Every thread gets the values that these variables have where `is_source` holds, or else on the master.
    Broadcast {
        variables: Vec<VarId>,
        is_source: Option<Expr>,
    },
}

/// A loop whose iterations the team shares. No barrier follows.
#[derive(Clone, Debug)]
pub struct Share {
    /// A `StmtKind::Do`.
    pub work: Stmt,
    /// One of those in `farro_abi::openmp`.
    pub schedule: i32,
    pub chunk: Option<Expr>,
    pub is_ordered: bool,
    /// Runs on the thread that had the last iteration, after it.
    pub last: Vec<Stmt>,
}

impl OpenMp {
    pub fn body(&self) -> &[Stmt] {
        match self {
            OpenMp::Parallel { body, .. }
            | OpenMp::Master(body)
            | OpenMp::Ordered(body)
            | OpenMp::Exclusive(_, body)
            | OpenMp::InTurn(body) => body,
            OpenMp::Share(share) => std::slice::from_ref(&share.work),
            OpenMp::Barrier | OpenMp::Flush | OpenMp::Broadcast { .. } => &[],
        }
    }
}
