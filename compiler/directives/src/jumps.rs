//! The jumps of the typed program. OpenMP allows none into or out of a construct.

use farro_sema::typed::{self, Stmt, StmtKind};
use itertools::Itertools;
use std::collections::HashMap;

pub fn bodies(stmt: &Stmt) -> Vec<&[Stmt]> {
    use StmtKind::*;
    match &stmt.kind {
        If { arms, otherwise } => arms.iter().map(|arm| &arm.1[..]).chain([&otherwise[..]]).collect(),
        SelectCase { cases, default, .. } => cases.iter().map(|case| &case.1[..]).chain([&default[..]]).collect(),
        SelectType { guards, .. } => guards.iter().map(|guard| &guard.body[..]).collect(),
        SelectRank { guards, .. } => guards.iter().map(|guard| &guard.body[..]).collect(),
        Where(arms) => arms.iter().map(|arm| &arm.1[..]).collect(),
        Do { body, .. } | While { body, .. } | DoConcurrent { body, .. } | Forall { body, .. } => vec![body],
        Named { body, .. } | Block { body, .. } | Associate { body, .. } => vec![body],
        _ => Vec::new(),
    }
}

pub fn all_in(block: &[Stmt]) -> Vec<&Stmt> {
    block.iter().flat_map(|stmt| std::iter::once(stmt).chain(bodies(stmt).into_iter().flat_map(all_in))).collect()
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Target {
    Label(typed::Label),
    Construct(typed::ConstructId),
    Beyond(typed::ConstructId),
    Caller,
}

pub fn targets(stmt: &Stmt) -> Vec<Target> {
    let labels = match &stmt.kind {
        StmtKind::Goto(label) => vec![*label],
        StmtKind::ComputedGoto { targets, .. } | StmtKind::AssignedGoto { targets, .. } => targets.clone(),
        StmtKind::ArithmeticIf { targets, .. } => targets.to_vec(),
        StmtKind::Call { alternate_returns, .. } => alternate_returns.clone(),
        StmtKind::Io(io) => [io.err, io.end, io.eor].into_iter().flatten().collect(),
        StmtKind::Cycle(id) => return vec![Target::Construct(*id)],
        StmtKind::Exit(id) => return vec![Target::Beyond(*id)],
        StmtKind::Return(_) => return vec![Target::Caller],
        _ => Vec::new(),
    };
    labels.into_iter().map(Target::Label).collect()
}

/// `jumps` counts all those of the procedure.
pub fn is_closed(stmt: &Stmt, jumps: &HashMap<Target, usize>) -> bool {
    let inside = all_in(std::slice::from_ref(stmt));
    let own = inside.iter().flat_map(|stmt| targets(stmt)).counts();
    let places = inside.iter().enumerate().flat_map(|(at, stmt)| match stmt.kind {
        StmtKind::Label(label) => vec![Target::Label(label)],
        StmtKind::Do { id, .. } if at == 0 => vec![Target::Construct(id)],
        StmtKind::Do { id, .. }
        | StmtKind::While { id, .. }
        | StmtKind::DoConcurrent { id, .. }
        | StmtKind::Named { id, .. } => {
            vec![Target::Construct(id), Target::Beyond(id)]
        }
        _ => Vec::new(),
    });
    let places = places.collect_vec();
    own.keys().all(|target| places.contains(target)) && places.iter().all(|place| own.get(place) == jumps.get(place))
}
