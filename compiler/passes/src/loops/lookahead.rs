//! Prefetches for a loop over the rows of a sparse matrix. Each row ends in a mispredicted branch, which keeps the
//! processor from running far enough ahead by itself.

use super::{has_inner_loop, loops_on_lanes, reads, rewrite_all_loops, substitute};
use crate::normalize::tree::{assigned_vars, is_steady, walk_exprs};
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_analysis::poly::Poly;
use farro_ir::Cond;
use farro_ir::high::{Block, Call, Expr, Loop, Proc, Ref, StmtKind, Var};
use itertools::Itertools;

const ELEMENTS_AHEAD: i64 = 256;
/// A row is taken to have so many.
const ELEMENTS_A_ROW: i64 = 16;
const CACHE_LINE: i64 = 64;
/// An array that ends before this element stays in cache, where prefetching only costs time.
const FIRST_COLD_ELEMENT: i64 = 1 << 17;

pub const PASS: Pass<Proc> =
    Pass { name: "lookahead", needs: &[], invalidates: &[HighAnalysis::Liveness], after: &[], run };

fn run(proc: &mut Proc, _: &HighFacts, _: &mut Context) -> bool {
    let (on_lanes, mut changed) = (loops_on_lanes(&proc.body), false);
    rewrite_all_loops(proc, |mut rows, writer| {
        if !on_lanes.contains(&rows.index) {
            changed |= fetch_in(&mut rows.body, rows.index);
        }
        writer.push(StmtKind::Loop(rows));
    });
    changed
}

fn fetch_in(block: &mut Block, row: Var) -> bool {
    let mut changed = false;
    for at in (0..block.len()).rev() {
        let (earlier, rest) = block.split_at_mut(at);
        let is_listed =
            |node: &Expr| matches!(node, Expr::Load(_, list) if list.dims.iter().any(|it| reads(&it.index, row)));
        let is_start = |node: &Expr| {
            let is_loaded = |it: &StmtKind| matches!(it, StmtKind::Assign(var, value) if *node == (*var).into() && value.any(is_listed));
            is_listed(node) || earlier.iter().any(|stmt| is_loaded(&stmt.kind))
        };
        let hint = match &mut rest[0].kind {
            StmtKind::Loop(lp) if !has_inner_loop(lp) && lp.count.any(is_start) => hint(lp, &is_start),
            StmtKind::If { then, .. } => {
                changed |= fetch_in(then, row);
                None
            }
            _ => None,
        };
        changed |= hint.is_some();
        let span = block[at].span;
        block.splice(at..at, hint.map(|hint| hint.at(span)));
    }
    changed
}

/// What should precede `lp`, if it walks vectors from a position that `is_start`.
fn hint(lp: &Loop, is_start: &dyn Fn(&Expr) -> bool) -> Option<StmtKind> {
    let (changing, mut streams) = (assigned_vars(&lp.body), Vec::<&Ref>::new());
    walk_exprs(&lp.body, &mut |node| {
        if let Expr::Load(_, place) = node
            && let [only] = &place.dims[..]
            && Poly::of(&only.index).linear_in(lp.index).is_some_and(|(step, _)| step == 1.into())
            && only.index.any(is_start)
            && place.operands().all(|operand| is_steady(operand, &changing))
        {
            streams.push(place);
        }
    });
    let mut then = Block::new();
    for place in streams.iter().unique_by(|place| place.object) {
        let size = place.dims[0].stride.as_int().filter(|size| (1..=16).contains(size))?;
        for offset in (0..ELEMENTS_A_ROW * size).step_by(CACHE_LINE as usize) {
            let ahead = Ref::clone(place).field(ELEMENTS_AHEAD * size + offset);
            then.push(StmtKind::Call(Call::prefetch(ahead)).at(place.origin.0));
        }
    }
    let condition = streams.first()?.dims[0].index.clone().compare(Cond::Gt, FIRST_COLD_ELEMENT);
    let mut hint = [StmtKind::If { condition, then, otherwise: Block::new() }.at(Default::default())];
    substitute(&mut hint, lp.index, &0.into());
    let [hint] = hint;
    Some(hint.kind)
}
