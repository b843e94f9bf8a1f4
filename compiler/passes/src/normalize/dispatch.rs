//! Turns a call through a type's table or a procedure pointer into a choice among direct calls, where the module is all
//! of the program and so holds every procedure that the call can lead to.

use super::tree::{rewrite_upwards, walk_exprs};
use farro_abi::closure::open_closure;
use farro_analysis::call_graph::{CallGraph, for_each_symbol, matches_signature};
use farro_ir::high::{Block, Call, Callee, Expr, Module, Proc, Ref, Stmt, StmtKind, walk};
use farro_ir::{Cond, Effect, Linkage, Storage, Symbol};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

/// Each choice may be inlined.
const MOST_CHOICES: usize = 6;

/// Where the address of each procedure is kept: at an offset in constant data, or with none anywhere.
type Kept = Vec<(Proc, Option<i64>)>;

pub fn resolve_dispatch(module: &mut Module) {
    let Some(kept) = kept_addresses(module) else { return };
    let usage = CallGraph::of(module).usage;
    for (proc, usage) in module.procs.iter_mut().zip(usage) {
        let (mut body, mut sources) = (std::mem::take(&mut proc.body), FxHashMap::default());
        walk(&body, &mut |stmt| {
            for &var in stmt.assigned() {
                let value = if let StmtKind::Assign(_, value) = &stmt.kind { Some(value.clone()) } else { None };
                sources.entry(var).and_modify(|known| *known = None).or_insert(value);
            }
        });
        let mut resolve = |stmt: Stmt, out: &mut Block| {
            let StmtKind::Call(call @ Call { callee: Callee::Indirect(pointer), .. }) = &stmt.kind else {
                return out.push(stmt);
            };
            let source =
                if let Expr::Var(var) = pointer { sources.get(var).and_then(Option::as_ref) } else { Some(pointer) };
            match source {
                Some(Expr::Load(_, from)) if let Some(choice) = choose(call, from, &stmt, &kept, proc) => {
                    out.extend(choice)
                }
                _ => out.push(stmt),
            }
        };
        match usage.in_loop {
            true => rewrite_upwards(&mut body, &mut resolve),
            false => in_loops(&mut body, &mut resolve),
        }
        proc.body = body;
    }
}

fn in_loops(block: &mut Block, rewrite: &mut impl FnMut(Stmt, &mut Block)) {
    for stmt in block {
        let is_cycle = super::tree::is_cycle(stmt);
        for inner in stmt.blocks_mut() {
            if is_cycle { rewrite_upwards(inner, rewrite) } else { in_loops(inner, rewrite) }
        }
    }
}

/// `None` if an address may come from other code.
fn kept_addresses(module: &Module) -> Option<Kept> {
    let procs = module.procs.iter().map(|it| (&it.name, it.linkage));
    let defined: FxHashMap<&Symbol, Linkage> =
        procs.chain(module.globals.iter().map(|it| (&it.name, it.linkage))).collect();
    let mut is_closed = defined.iter().all(|(name, linkage)| *linkage == Linkage::Internal || name.as_str() == "main");
    let mut places = FxHashSet::default();
    for proc in &module.procs {
        for_each_symbol(proc, &mut |symbol| {
            let is_runtime = symbol.as_str().starts_with("farro_") && symbol.as_str() != open_closure::ENTRY.symbol;
            is_closed &= is_runtime || defined.contains_key(symbol);
        });
        walk_exprs(&proc.body, &mut |node| {
            if let Expr::Function(symbol) = node {
                places.insert((symbol, None));
            }
        });
    }
    for global in &module.globals {
        let addresses = global.image.addresses.iter();
        places.extend(addresses.map(|(offset, symbol, _)| (symbol, global.read_only.then_some(*offset as i64))));
    }
    (is_closed && places.iter().all(|(symbol, _)| defined.contains_key(symbol))).then_some(())?;
    let procs: FxHashMap<&Symbol, &Proc> = module.procs.iter().map(|proc| (&proc.name, proc)).collect();
    let signature = |proc: &Proc| Proc {
        params: proc.params.clone(),
        results: proc.results.clone(),
        ..Proc::new(proc.name.clone(), proc.linkage, proc.span)
    };
    Some(
        places
            .into_iter()
            .sorted()
            .filter_map(|(symbol, offset)| Some((signature(procs.get(symbol)?), offset)))
            .collect(),
    )
}

/// The direct calls that stand for `call`, whose callee's address was loaded `from` there.
fn choose(call: &Call, from: &Ref, stmt: &Stmt, kept: &Kept, proc: &Proc) -> Option<Block> {
    let (Callee::Indirect(pointer), object) = (&call.callee, &proc.objects[from.object]) else { return None };
    let is_table =
        object.storage == Storage::Pointee && object.read_only && object.name.is_empty() && from.dims.is_empty();
    // Old code calls a dummy procedure with arguments that it does not declare.
    (!matches!(object.storage, Storage::Local { .. }) || !object.name.is_empty()).then_some(())?;
    let fits = |(callee, offset): &&(Proc, Option<i64>)| {
        matches_signature(call, callee) && (!is_table || *offset == Some(from.offset))
    };
    let mut choices = kept.iter().filter(fits).map(|(callee, _)| callee.name.clone()).dedup().collect_vec();
    (1..=MOST_CHOICES).contains(&choices.len()).then_some(())?;
    let direct =
        |name: Symbol| vec![StmtKind::Call(Call { callee: Callee::Direct(name), ..call.clone() }).at(stmt.span)];
    // Only a pointer can be null.
    let abort = Call::new(Callee::Direct(Symbol::new("abort")), Vec::new(), Vec::new(), Effect::Exits);
    let last = if is_table {
        direct(choices.pop()?)
    } else {
        [StmtKind::Call(abort), StmtKind::Unreachable].map(|it| it.at(stmt.span)).into()
    };
    Some(choices.into_iter().rfold(last, |otherwise, name| {
        let condition = pointer.clone().compare(Cond::Eq, Expr::Function(name.clone()));
        vec![StmtKind::If { condition, then: direct(name), otherwise }.at(stmt.span)]
    }))
}
