//! Removes the fences around calls that turn out not to wait for other threads.
//!
//! In an OpenMP region each call stands between two, since its callee might hold a barrier, after which other threads
//! have changed the shared variables. A fence and its call always lie in the same innermost loop.

use super::tree::{any_stmt, edit_body, is_cycle};
use farro_ir::Effect;
use farro_ir::high::{Block, Call, Callee, Proc, Stmt, StmtKind};

pub const FENCES: crate::Pass<Proc> = super::pass("fences", |proc, _, _| {
    any_stmt(&proc.body, &is_fence)
        && edit_body(proc, |_, body| {
            let waits = any_stmt(body, &may_wait);
            thin(body, waits)
        })
});

fn is_fence(stmt: &Stmt) -> bool {
    matches!(&stmt.kind, StmtKind::Call(Call { callee: Callee::Direct(name), .. }) if name.as_str() == Call::FENCE)
}

fn may_wait(stmt: &Stmt) -> bool {
    matches!(&stmt.kind, StmtKind::Call(call) if call.effect == Effect::Anything) && !is_fence(stmt)
}

/// `are_needed` holds for the fences that are in no further loop.
fn thin(block: &mut Block, are_needed: bool) -> bool {
    let before = block.len();
    block.retain(|stmt| are_needed || !is_fence(stmt));
    let mut changed = block.len() < before;
    for stmt in block {
        let are_needed = are_needed && (!is_cycle(stmt) || any_stmt(std::slice::from_ref(stmt), &may_wait));
        stmt.blocks_mut().into_iter().for_each(|inner| changed |= thin(inner, are_needed));
    }
    changed
}
