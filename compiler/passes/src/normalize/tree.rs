//! Small questions about, and edits to, trees of statements.

use farro_ir::Effect;
use farro_ir::high::{Block, Expr, Label, Proc, Stmt, StmtKind, Var, walk};
use farro_source::Span;
use rustc_hash::FxHashSet;

/// Lets `edit` change the body while it also adds variables and labels to the procedure.
pub fn edit_body<T>(proc: &mut Proc, edit: impl FnOnce(&mut Proc, &mut Block) -> T) -> T {
    let mut body = std::mem::take(&mut proc.body);
    let result = edit(proc, &mut body);
    proc.body = body;
    result
}

/// Replaces each statement by what `rewrite` appends, inner statements first.
pub fn rewrite_upwards(block: &mut Block, rewrite: &mut impl FnMut(Stmt, &mut Block)) {
    for mut stmt in std::mem::replace(block, Vec::with_capacity(block.len())) {
        stmt.blocks_mut().into_iter().for_each(|inner| rewrite_upwards(inner, rewrite));
        rewrite(stmt, block);
    }
}

pub fn any_stmt(block: &[Stmt], test: &impl Fn(&Stmt) -> bool) -> bool {
    block.iter().any(|stmt| test(stmt) || stmt.blocks().into_iter().any(|inner| any_stmt(inner, test)))
}

pub fn walk_exprs<'a>(block: &'a [Stmt], visit: &mut impl FnMut(&'a Expr)) {
    walk(block, &mut |stmt| stmt.exprs().into_iter().for_each(|expr| expr.walk(visit)));
}

pub fn walk_exprs_mut(block: &mut [Stmt], visit: &mut impl FnMut(&mut Expr)) {
    farro_ir::high::walk_mut(block, &mut |stmt| stmt.exprs_mut().into_iter().for_each(|expr| expr.walk_mut(visit)));
}

/// The body of a `Loop` or `Repeat`.
pub fn cycle_body(stmt: &Stmt) -> Option<&Block> {
    match &stmt.kind {
        StmtKind::Loop(inner) => Some(&inner.body),
        StmtKind::Repeat(body) => Some(body),
        _ => None,
    }
}

pub fn is_cycle(stmt: &Stmt) -> bool {
    cycle_body(stmt).is_some()
}

/// How many counted loops deep `block` goes.
pub fn loop_depth(block: &[Stmt]) -> usize {
    let depth = |stmt: &Stmt| {
        let inner = stmt.blocks().into_iter().map(|inner| loop_depth(inner)).max().unwrap_or(0);
        inner + usize::from(matches!(stmt.kind, StmtKind::Loop(_)))
    };
    block.iter().map(depth).max().unwrap_or(0)
}

pub fn is_call(stmt: &Stmt) -> bool {
    matches!(stmt.kind, StmtKind::Call(_))
}

/// Whether what follows `stmt` in its block runs whenever `stmt` does.
pub fn always_completes(stmt: &Stmt) -> bool {
    !any_stmt(std::slice::from_ref(stmt), &|stmt| match &stmt.kind {
        StmtKind::Call(call) => call.effect >= Effect::Ordered,
        StmtKind::Goto(_) | StmtKind::Return(_) | StmtKind::Unreachable | StmtKind::Repeat(_) => true,
        _ => false,
    })
}

/// Whether `block` does I/O or calls unknown code, other than on the way to stopping the program.
pub fn is_opaque(block: &[Stmt]) -> bool {
    !farro_ir::high::stops(block)
        && block.iter().any(|stmt| match &stmt.kind {
            StmtKind::Call(call) => matches!(call.effect, Effect::Ordered | Effect::Anything),
            _ => stmt.blocks().into_iter().any(|inner| is_opaque(inner)),
        })
}

/// Whether `block` does input or output, or calls unknown code, whatever its conditions say.
pub fn always_orders(block: &[Stmt]) -> bool {
    block.iter().any(|stmt| match &stmt.kind {
        StmtKind::Call(call) => {
            call.effect >= Effect::Ordered && call.digest.as_ref().is_none_or(|it| it.work.as_int() == Some(0))
        }
        _ => cycle_body(stmt).is_some_and(|body| always_orders(body)),
    })
}

pub fn never_completes(block: &[Stmt]) -> bool {
    block.last().is_some_and(|stmt| match &stmt.kind {
        StmtKind::Goto(_) | StmtKind::Return(_) | StmtKind::Unreachable => true,
        StmtKind::If { .. } | StmtKind::Switch { .. } => stmt.blocks().into_iter().all(|inner| never_completes(inner)),
        _ => false,
    })
}

pub fn expr_size(expr: &Expr) -> usize {
    let mut nodes = 0;
    expr.walk(&mut |_| nodes += 1);
    nodes
}

/// The number of statements and of expression nodes other than constants.
pub fn size(block: &[Stmt]) -> usize {
    let mut nodes = 0;
    walk(block, &mut |_| nodes += 1);
    walk_exprs(block, &mut |expr| nodes += usize::from(expr.as_const().is_none()));
    nodes
}

pub fn assigned_vars(block: &[Stmt]) -> FxHashSet<Var> {
    let mut assigned = FxHashSet::default();
    walk(block, &mut |stmt| assigned.extend(stmt.assigned()));
    assigned
}

pub fn defined_labels(block: &[Stmt]) -> FxHashSet<Label> {
    let mut labels = FxHashSet::default();
    walk(block, &mut |stmt| {
        if let StmtKind::Label(label) = stmt.kind {
            labels.insert(label);
        }
    });
    labels
}

/// Whether `expr` reads neither memory nor any of `varying`.
pub fn is_steady(expr: &Expr, varying: &FxHashSet<Var>) -> bool {
    !expr.any(|node| matches!(node, Expr::Load(..)) || matches!(node, Expr::Var(var) if varying.contains(var)))
}

pub fn is_leaf(expr: &Expr) -> bool {
    matches!(expr, Expr::Const(_) | Expr::Var(_) | Expr::Base(_) | Expr::Function(_))
}

/// Moves `expr` into an assignment at the end of `out`, and reads the new variable in its place.
pub fn name(expr: &mut Expr, proc: &mut Proc, span: Span, out: &mut Block) {
    let var = proc.temp(expr.ty());
    out.push(StmtKind::Assign(var, std::mem::replace(expr, var.into())).at(span));
}

pub fn when(condition: Expr, then: Block, span: Span) -> Stmt {
    StmtKind::If { condition, then, otherwise: Vec::new() }.at(span)
}

pub fn zero(var: Var, span: Span) -> Stmt {
    StmtKind::Assign(var, farro_ir::Const::from_bits(var.ty, 0).into()).at(span)
}
