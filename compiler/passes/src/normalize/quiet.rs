//! Gives a loop whose I/O is all switched by flags, as in `if (debug) print ...`, a version for when they are off.

use super::hoist::may_divide_badly;
use super::places::is_readable;
use super::tree::{any_stmt, assigned_vars, edit_body, is_opaque, size};
use super::writes::WriteLog;
use farro_analysis::jumps::IrregularLabels;
use farro_ir::Op;
use farro_ir::high::{Block, Expr, Proc, Stmt, StmtKind, Var};
use rustc_hash::FxHashSet;

pub const QUIET: crate::Pass<Proc> = super::pass("quiet", |proc, _, _| run(proc));

/// The largest loop that is copied, as `size` measures it.
const LARGEST: usize = 12000;

fn run(proc: &mut Proc) -> bool {
    let irregular = IrregularLabels::of(&proc.body);
    let mut log = WriteLog::new(&proc.objects);
    edit_body(proc, |proc, body| version(body, &irregular, &mut log, proc))
}

fn version(block: &mut Block, irregular: &IrregularLabels, log: &mut WriteLog, proc: &mut Proc) -> bool {
    let mut changed = false;
    for stmt in block {
        let whole = std::slice::from_ref(stmt);
        let is_candidate = matches!(stmt.kind, StmtKind::Loop(_)) && is_opaque(whole) && !irregular.any_in(whole);
        if let Some((flags, quiet)) = is_candidate.then(|| silenced(whole, log, proc)).flatten() {
            let condition = flags.into_iter().fold(false.into(), |any: Expr, flag| any | flag);
            let kind = StmtKind::If { condition, then: vec![stmt.clone()], otherwise: proc.duplicate(&quiet) };
            (stmt.kind, changed) = (kind, true);
        } else {
            stmt.blocks_mut().into_iter().for_each(|inner| changed |= version(inner, irregular, log, proc));
        }
    }
    changed
}

/// The flags, and the loop as it runs while all are false.
fn silenced(whole: &[Stmt], log: &mut WriteLog, proc: &Proc) -> Option<(Vec<Expr>, Block)> {
    if size(whole) > LARGEST || !any_stmt(whole, &|stmt| matches!(stmt.kind, StmtKind::If { .. })) {
        return None;
    }
    let (mut quiet, mut flags) = (whole.to_vec(), Vec::new());
    strip(&mut quiet, &assigned_vars(whole), proc, &mut flags);
    // The calls might change a flag, but they do not run unless something else does so first.
    let time = log.record_all(&quiet, proc);
    (!is_opaque(&quiet) && !flags.iter().any(|flag| log.changed_since(flag, time, proc))).then_some((flags, quiet))
}

fn strip(block: &mut Block, varying: &FxHashSet<Var>, proc: &Proc, flags: &mut Vec<Expr>) {
    for stmt in block {
        if let StmtKind::If { condition, then, .. } = &mut stmt.kind
            && is_opaque(then)
            && let Some(flag) = flag_in(condition, varying, proc)
        {
            flags.extend((!flags.contains(flag)).then(|| flag.clone()));
            *condition = false.into();
            then.clear();
        }
        stmt.blocks_mut().into_iter().for_each(|inner| strip(inner, varying, proc, flags));
    }
}

/// Something that `condition` needs to be true, and that can be tested before the loop.
fn flag_in<'a>(condition: &'a Expr, varying: &FxHashSet<Var>, proc: &Proc) -> Option<&'a Expr> {
    let is_unfit = |node: &Expr| match node {
        Expr::Var(var) => varying.contains(var),
        Expr::Load(ty, place) => !is_readable(place, *ty, proc),
        _ => false,
    };
    match condition {
        _ if !condition.any(is_unfit) && !may_divide_badly(condition) => Some(condition),
        Expr::Op(Op::And, _, parts) => parts.iter().find_map(|part| flag_in(part, varying, proc)),
        _ => None,
    }
}
