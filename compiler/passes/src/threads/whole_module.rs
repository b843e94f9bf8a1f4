//! The steps of threading that need to see all procedures once their loops are planned.

use crate::normalize::tree::rewrite_upwards;
use farro_abi::threads::{await_turn, team_run_graph, team_run_in_turn, team_run_watched};
use farro_analysis::call_graph::for_each_symbol;
use farro_ir::high::{Call, Callee, Expr, Module, Proc, StmtKind, walk, walk_mut};
use farro_ir::{Effect, Symbol};
use rustc_hash::{FxHashMap, FxHashSet};

/// `roots`, and all that `next` leads to from them.
fn closure(mut roots: Vec<Symbol>, next: &FxHashMap<Symbol, Vec<Symbol>>) -> FxHashSet<Symbol> {
    let mut found = FxHashSet::default();
    while let Some(symbol) = roots.pop() {
        if found.insert(symbol.clone()) {
            roots.extend(next.get(&symbol).into_iter().flatten().cloned());
        }
    }
    found
}

/// Each procedure with each symbol that it names.
fn mentions(module: &Module) -> Vec<(Symbol, Symbol)> {
    let mut all = Vec::new();
    module
        .procs
        .iter()
        .for_each(|proc| for_each_symbol(proc, &mut |symbol| all.push((proc.name.clone(), symbol.clone()))));
    all
}

fn by_key(pairs: impl Iterator<Item = (Symbol, Symbol)>) -> FxHashMap<Symbol, Vec<Symbol>> {
    let mut groups: FxHashMap<_, Vec<_>> = FxHashMap::default();
    pairs.for_each(|(key, value)| groups.entry(key).or_default().push(value));
    groups
}

fn for_each_call(proc: &mut Proc, mut visit: impl FnMut(&mut Call)) {
    walk_mut(&mut proc.body, &mut |stmt| {
        if let StmtKind::Call(call) = &mut stmt.kind {
            visit(call);
        }
    });
}

/// Makes all input, output and stopping wait for its turn wherever a region that runs in turn may lead, and drops the
/// digests.
pub fn finish(module: &mut Module) {
    module.procs.iter_mut().for_each(|proc| for_each_call(proc, |call| call.digest = None));
    let entries = [team_run_in_turn::ENTRY, team_run_watched::ENTRY, team_run_graph::ENTRY]
        .map(|it| Callee::Direct(Symbol::new(it.symbol)));
    let mut pieces = Vec::new();
    for proc in &module.procs {
        walk(&proc.body, &mut |stmt| match &stmt.kind {
            StmtKind::Call(call)
                if entries.contains(&call.callee)
                    && let Expr::Function(piece) = &call.args[0].value =>
            {
                pieces.push(piece.clone())
            }
            _ => {}
        });
    }
    if pieces.is_empty() {
        return;
    }
    let reached = closure(pieces, &by_key(mentions(module).into_iter()));
    let defined: FxHashSet<Symbol> = module.procs.iter().map(|proc| proc.name.clone()).collect();
    for proc in module.procs.iter_mut().filter(|proc| reached.contains(&proc.name)) {
        rewrite_upwards(&mut proc.body, &mut |stmt, out| {
            if let StmtKind::Call(Call {
                callee: Callee::Direct(callee), effect: Effect::Ordered | Effect::Exits, ..
            }) = &stmt.kind
                && !defined.contains(callee)
            {
                out.push(StmtKind::Call(Call::runtime(await_turn::ENTRY, Vec::new(), None)).at(stmt.span));
            }
            out.push(stmt);
        });
    }
}
