//! The sizes of the heap blocks and automatic arrays that a procedure sets aside once, outside its loops.

use crate::poly::Poly;
use farro_abi::memory::allocate;
use farro_ir::high::{Callee, Expr, Proc, Stmt, StmtKind, Var, walk};
use farro_ir::{Op, Symbol};
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// By the variable that holds the address, or the object's base. Nothing that a size reads changes afterwards. The
/// procedure must have no irregular jumps.
pub fn of(proc: &Proc) -> FxHashMap<Expr, Poly> {
    sizes(proc, |bytes| bytes)
}

/// Like `of`, but gives the product of the extents for a size that is the largest integer where that would overflow.
pub fn without_overflow_checks(proc: &Proc) -> FxHashMap<Expr, Poly> {
    let mut products = FxHashMap::default();
    walk(&proc.body, &mut |stmt| match &stmt.kind {
        StmtKind::Assign(var, Expr::Op(Op::Select, _, args)) if args[2].as_int() == Some(i64::MAX) => {
            products.insert(Expr::from(*var), &args[1]);
        }
        _ => {}
    });
    let checked = of(proc);
    let mut all = sizes(proc, |bytes| products.get(bytes).copied().unwrap_or(bytes));
    all.retain(|start, _| checked.contains_key(start));
    all
}

fn sizes<'a>(proc: &'a Proc, resolve: impl Fn(&'a Expr) -> &'a Expr) -> FxHashMap<Expr, Poly> {
    let mut changes: FxHashMap<Expr, usize> = FxHashMap::default();
    let (allocate, mut sizes) = (Callee::Direct(Symbol::new(allocate::ENTRY.symbol)), Vec::new());
    let set_by = |stmt: &Stmt| match stmt.kind {
        StmtKind::Reserve { object, .. } => vec![Expr::Base(object)],
        _ => stmt.assigned().iter().map(|&var| Expr::Var(var)).collect_vec(),
    };
    walk(&proc.body, &mut |stmt| {
        set_by(stmt).into_iter().for_each(|name| *changes.entry(name).or_default() += 1);
        match &stmt.kind {
            StmtKind::Call(call) if call.callee == allocate => {
                sizes.extend(set_by(stmt).pop().zip(Some(&call.args[0].value)))
            }
            StmtKind::Reserve { object, bytes } => sizes.push((Expr::Base(*object), bytes)),
            StmtKind::Loop(_) | StmtKind::Repeat(_) => walk(stmt.blocks()[0], &mut |inner| {
                inner.assigned().iter().for_each(|&var| *changes.entry(var.into()).or_default() += 2);
            }),
            _ => {}
        }
    });
    let is_fixed = |var: &Var| {
        changes.get(&(*var).into()).is_none_or(|&count| count + usize::from(proc.params.contains(var)) <= 1)
    };
    let varies = |node: &Expr| matches!(node, Expr::Load(..)) || matches!(node, Expr::Var(var) if !is_fixed(var));
    let steady = sizes.into_iter().map(|(start, bytes)| (start, resolve(bytes)));
    let steady = steady.filter(|(start, bytes)| changes[start] == 1 && !bytes.any(varies));
    steady.map(|(start, bytes)| (start, Poly::of(bytes))).collect()
}
