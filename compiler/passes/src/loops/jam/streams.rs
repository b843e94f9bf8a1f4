//! Helps a jammed scalar loop along its rows, which later passes can no longer tell apart.

use crate::loops::{Writer, as_loop, reads, substitute};
use crate::normalize::tree::{any_stmt, assigned_vars, is_steady, walk_exprs, walk_exprs_mut};
use farro_analysis::dependence::Meeting;
use farro_analysis::parallel::LOOP;
use farro_analysis::poly::Poly;
use farro_analysis::region::{Access, Region};
use farro_ir::Cond;
use farro_ir::high::{Block, Call, Expr, Loop, Stmt, StmtKind, Var};
use itertools::Itertools;

/// In bytes. A grid with smaller planes most likely stays in cache.
const LEAST_COLD_PLANE: i64 = 16 << 10;
const LINE_ELEMENTS: i64 = 8;

/// Appends `lp` with each value that an iteration stores for the next handed on in a variable.
pub fn hand_on_stores(mut lp: Loop, writer: &mut Writer) {
    let is_plain = |stmt: &Stmt| match stmt.kind {
        StmtKind::If { .. } => !any_stmt(std::slice::from_ref(stmt), &|inner| {
            !matches!(inner.kind, StmtKind::If { .. } | StmtKind::Assign(..))
        }),
        ref kind => matches!(kind, StmtKind::Assign(..) | StmtKind::Store(..)),
    };
    if !lp.body.iter().all(is_plain) {
        return writer.push(StmtKind::Loop(lp));
    }
    let whole = [StmtKind::Loop(lp.clone()).at(writer.span)];
    let (region, changing) = (Region::of(&whole, &writer.proc.objects), assigned_vars(&lp.body));
    let writes = region.accesses.iter().filter(|access| access.writes).collect_vec();
    let source = |load: &Access| {
        let meets = |write: &&&Access| {
            region.may_conflict(write, load) && region.meeting(write, LOOP, load, LOOP) != Meeting::Never
        };
        let (position, write) = writes.iter().enumerate().filter(|(_, write)| meets(write)).exactly_one().ok()?;
        let (stored, loaded) = (write.place.as_ref()?, load.place.as_ref()?);
        let next = loaded.address.substitute(&lp.index.into(), &(Poly::from(lp.index) + 1));
        (load.scope == LOOP && next == stored.address && next != loaded.address && stored.bytes == loaded.bytes)
            .then_some(position)
    };
    let sources = region.accesses.iter().filter(|access| !access.writes).map(source).collect_vec();
    let stored_types = lp
        .body
        .iter()
        .filter_map(|stmt| if let StmtKind::Store(_, value) = &stmt.kind { Some(value.ty()) } else { None });
    let stored_types = stored_types.collect_vec();
    let (mut sources, mut carried, mut before) = (sources.into_iter(), vec![None::<Var>; writes.len()], Block::new());
    walk_exprs_mut(&mut lp.body, &mut |expr| {
        let Expr::Load(ty, place) = &*expr else { return };
        let source = sources.next().flatten().filter(|&source| stored_types[source] == *ty);
        if let Some(source) = source.filter(|_| place.operands().all(|operand| is_steady(operand, &changing))) {
            let var = *carried[source].get_or_insert_with(|| {
                let var = writer.proc.temp(expr.ty());
                before.push(StmtKind::Assign(var, expr.clone()).at(writer.span));
                var
            });
            *expr = var.into();
        }
    });
    substitute(&mut before, lp.index, &0.into());
    writer.branch(lp.count.clone().compare(Cond::Gt, 0) & !before.is_empty(), before, Block::new());
    let (mut carried, mut last) = (carried.into_iter(), Block::new());
    lp.body = writer.nested(|writer| {
        for mut stmt in std::mem::take(&mut lp.body) {
            if let StmtKind::Store(_, value) = &mut stmt.kind
                && let Some(var) = carried.next().flatten()
            {
                *value = writer.fix(value.take());
                last.push(StmtKind::Assign(var, value.clone()).at(stmt.span));
            }
            writer.block.push(stmt);
        }
        writer.block.append(&mut last);
    });
    writer.push(StmtKind::Loop(lp));
}

/// Statements for an iteration of the jammed inner loops of `outer` that fetch the rows which come two groups later.
///
/// In three dimensions rows are short, and several side by side no longer look like one stream to the processor.
pub fn prefetches(outer: &Loop, inner: Var, copies: i64) -> Block {
    let (mut planes, changing) = (Vec::new(), assigned_vars(&outer.body));
    let Some(stmt) = outer.body.iter().find(|stmt| as_loop(stmt).is_some_and(|lp| lp.index == inner)) else {
        return Block::new();
    };
    walk_exprs(std::slice::from_ref(stmt), &mut |expr| {
        if let Expr::Load(_, place) = expr
            && let [along, across, _, ..] = &place.dims[..]
            && reads(&along.index, inner)
            && reads(&across.index, outer.index)
        {
            planes.push(place);
        }
    });
    let is_foreign = |node: &Expr| {
        matches!(node, Expr::Var(var) if *var != inner && changing.contains(var)) || matches!(node, Expr::Load(..))
    };
    let planes = planes.into_iter().filter(|place| !place.operands().any(|operand| operand.any(is_foreign)));
    let planes = planes.unique_by(|place| (&place.base, &place.dims[2..])).collect_vec();
    let Some(first) = planes.first() else { return Block::new() };
    let is_cold = first.dims[2].stride.clone().compare(Cond::Ge, LEAST_COLD_PLANE);
    let mut block =
        planes.iter().map(|&place| StmtKind::Call(Call::prefetch((**place).clone())).at(stmt.span)).collect_vec();
    substitute(&mut block, outer.index, &(Expr::from(outer.index) + 2 * copies));
    substitute(&mut block, inner, &(Expr::from(inner) * copies));
    // Once a cache line is enough, and never where the arrays are small.
    let turns = 1 << (LINE_ELEMENTS / copies).max(1).ilog2();
    let condition = (Expr::from(inner) & (turns - 1)).compare(Cond::Eq, is_cold.select(0.into(), turns.into()));
    vec![StmtKind::If { condition, then: block, otherwise: Block::new() }.at(stmt.span)]
}
