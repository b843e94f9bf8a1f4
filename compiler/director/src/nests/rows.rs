//! Gives the sweeps of a time loop their own row buffers beforehand, so that they can become stages like any others.

use super::survey::Candidate;
use farro_analysis::coverage::Scratch;
use farro_ir::high::{Block, Proc, Stmt, StmtKind, Var};
use farro_passes::loops::{Writer, as_loop, has_inner_loop, privatize};
use farro_passes::normalize::tree::{any_stmt, edit_body, is_cycle, loop_depth};
use rustc_hash::FxHashMap;

/// Returns whether anything changed, so that `candidates` are out of date.
pub fn privatize_buffers(proc: &mut Proc, candidates: &FxHashMap<Var, Candidate>) -> bool {
    edit_body(proc, |proc, body| visit(body, false, candidates, proc))
}

fn visit(block: &mut Block, in_time_loop: bool, candidates: &FxHashMap<Var, Candidate>, proc: &mut Proc) -> bool {
    let (mut writer, mut changed) = (Writer::new(proc, Default::default()), false);
    for mut stmt in std::mem::take(block) {
        writer.span = stmt.span;
        let is_parallel = as_loop(&stmt).and_then(|lp| candidates.get(&lp.index)).is_some_and(|it| it.parallel.is_ok());
        if let Some(buffers) = buffers(&stmt, candidates).filter(|_| in_time_loop)
            && let StmtKind::Loop(lp) = &mut stmt.kind
        {
            buffers.iter().for_each(|scratch| privatize::privatize(lp, scratch, &mut writer));
            changed = true;
        } else if !is_parallel {
            let in_time_loop = in_time_loop || is_cycle(&stmt) && loop_depth(stmt.blocks()[0]) >= 2;
            stmt.blocks_mut().into_iter().for_each(|it| changed |= visit(it, in_time_loop, candidates, writer.proc));
        }
        writer.block.push(stmt);
    }
    *block = writer.block;
    changed
}

/// The work arrays of `stmt`, if it is a parallel loop round loops on lanes, and they need no test and no copying.
fn buffers(stmt: &Stmt, candidates: &FxHashMap<Var, Candidate>) -> Option<Vec<Scratch>> {
    let lp = as_loop(stmt).filter(|lp| has_inner_loop(lp) && lp.assertions.is_empty())?;
    let parallel =
        candidates.get(&lp.index).filter(|it| it.lanes.is_err() && it.threads.is_ok())?.parallel.as_ref().ok()?;
    let is_scalar = |stmt: &Stmt| match &stmt.kind {
        StmtKind::Loop(inner) => {
            !has_inner_loop(inner) && candidates.get(&inner.index).is_none_or(|it| it.lanes.is_err())
        }
        kind => matches!(kind, StmtKind::Call(_) | StmtKind::Repeat(_)),
    };
    // A copy of the whole array needs no assumption about the part in use.
    let whole = |it: &Scratch| {
        let is_plain = it.is_always_covered && !it.is_copied_in && it.last_iteration_wins.is_none();
        Some(Scratch { extent: it.whole.clone().filter(|_| is_plain)?, ..it.clone() })
    };
    let is_sweep = !candidates[&lp.index].is_batch && !any_stmt(&lp.body, &is_scalar) && loop_depth(&lp.body) <= 2;
    parallel.scratch.iter().map(whole).collect::<Option<Vec<_>>>().filter(|all| is_sweep && !all.is_empty())
}
