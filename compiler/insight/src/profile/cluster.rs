//! Has a cluster program tell the profile which statement communicates, and what its arrays are called.

use super::{NOTES, global_object, handover};
use crate::outline::name_of;
use farro_abi::dist::{dist_enrol, dist_is_in_step, dist_is_leader, dist_next};
use farro_abi::profile::{profile_array, profile_visit};
use farro_analysis::effects::addressed;
use farro_ir::high::{Call, Callee, Expr, Module, Proc, Ref, Stmt, StmtKind, walk};
use farro_ir::{Op, Storage};
use farro_passes::normalize::tree::{any_stmt, rewrite_upwards};
use farro_source::outline::{Handover, Role, Site};
use indexmap::IndexSet;
use rustc_hash::{FxHashMap, FxHashSet};

/// The statements of `module` have their sites already.
pub fn mark(module: &mut Module, sites: &mut IndexSet<Site>) {
    let objects = module.procs.iter().flat_map(|proc| proc.objects.values()).filter(|object| !object.name.is_empty());
    let statics: FxHashMap<_, _> = objects.filter_map(|it| Some((start_of(&it.storage)?, it.name.clone()))).collect();
    for proc in module.procs.iter_mut().filter(|proc| any_stmt(&proc.body, &|stmt| communication(stmt).is_some())) {
        let (notes, mut body) = (Ref::start(global_object(NOTES, 1, &mut proc.objects)).address(), proc.body.clone());
        rewrite_upwards(&mut body, &mut |stmt, out| {
            let mark = communication(&stmt).zip(stmt.span.site()).map(|((symbol, call), site)| {
                if symbol != dist_enrol::ENTRY.symbol {
                    return Call::runtime(profile_visit::ENTRY, vec![notes.clone(), i64::from(site).into()], None);
                }
                let start = &call.args[0].value;
                let known = addressed(start).and_then(|it| statics.get(&start_of(&proc.objects[it].storage)?));
                let name = known.map(String::as_str).or_else(|| name_at(start, proc)).unwrap_or("a temporary");
                let made = Site { at: sites[site as usize].at, loops: Vec::new(), role: Role::Array(name.to_owned()) };
                let args = vec![notes.clone(), (sites.insert_full(made).0 as i64).into(), start.clone()];
                Call::runtime(profile_array::ENTRY, args, None)
            });
            out.extend(mark.map(|call| StmtKind::Call(call).at(stmt.span)));
            out.push(stmt);
        });
        proc.body = body;
    }
}

/// The call, with its symbol, unless it only asks a question of the runtime.
fn communication(stmt: &Stmt) -> Option<(&str, &Call)> {
    let StmtKind::Call(call @ Call { callee: Callee::Direct(symbol), .. }) = &stmt.kind else { return None };
    let questions = [dist_is_in_step::ENTRY, dist_is_leader::ENTRY, dist_next::ENTRY];
    let is_question = questions.iter().any(|entry| entry.symbol == symbol.as_str());
    (handover(call) == Some(Handover::Messages) && !is_question).then_some((symbol.as_str(), call))
}

fn start_of(storage: &Storage) -> Option<(farro_ir::Symbol, u64)> {
    if let Storage::Static { symbol, offset, .. } = storage { Some((symbol.clone(), *offset)) } else { None }
}

/// The name of the array at `start`: that of the variable that keeps the address, or of what is reached through it.
fn name_at<'a>(start: &Expr, proc: &'a Proc) -> Option<&'a str> {
    let (mut copies, mut name) =
        (FxHashSet::from_iter([start.clone()]), addressed(start).and_then(|it| name_of(it, &proc.objects)));
    walk(&proc.body, &mut |stmt| {
        let is_copy = |value: &Expr| {
            copies.contains(value)
                || matches!(value, Expr::Op(Op::Select, _, args) if args.iter().any(|it| copies.contains(it)))
        };
        let mut reached = None;
        for expr in stmt.exprs() {
            expr.walk(&mut |node| match node {
                Expr::Load(_, place) | Expr::Address(place) if is_copy(&place.base) => reached = Some(place.object),
                _ => {}
            });
        }
        match &stmt.kind {
            StmtKind::Store(to, value) if is_copy(value) || is_copy(&to.base) => reached = Some(to.object),
            StmtKind::Assign(var, value) if is_copy(value) => _ = copies.insert((*var).into()),
            _ => {}
        }
        name = name.or(reached.and_then(|object| name_of(object, &proc.objects)));
    });
    name
}
