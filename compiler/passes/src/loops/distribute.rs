//! Splits a loop round one of its statements, so that this statement gets a loop of its own.

use super::fuse::share_no_variable;
use super::substitute;
use farro_analysis::region::Region;
use farro_analysis::shapes::escaping_labels;
use farro_ir::high::{Block, Expr, Loop, Proc, Stmt, StmtKind, Var};
use farro_source::Span;

/// The loops for the statements before `position`, for that statement, and for those after it; the first and the last
/// may be missing. `is_live` says which variables are read after `lp`.
pub(crate) fn isolate(
    lp: &Loop,
    position: usize,
    span: Span,
    is_live: &dyn Fn(Var) -> bool,
    proc: &mut Proc,
) -> Option<(Option<Stmt>, Loop, Option<Stmt>)> {
    let whole = [StmtKind::Loop(lp.clone()).at(span)];
    let region = Region::of(&whole, &proc.objects);
    if region.ordered.is_some() || region.exit.is_some() || !region.is_invariant(region.scopes[1].counted()?.1) {
        return None;
    }
    // What follows from the index alone is computed again in each part.
    let is_formula = |stmt: &Stmt| match &stmt.kind {
        StmtKind::Assign(var, value) => {
            !region.exposed.contains_key(var) && !value.any(|node| matches!(node, Expr::Load(..)))
        }
        _ => false,
    };
    let formulas = lp.body[..position].iter().take_while(|stmt| is_formula(stmt)).count();
    let ranges = [formulas..position, position..position + 1, position + 1..lp.body.len()];
    if ranges.iter().any(|range| !escaping_labels(&lp.body[range.clone()]).is_empty()) {
        return None;
    }
    let repeated: Vec<Var> = lp.body[..formulas].iter().flat_map(Stmt::assigned).copied().collect();
    if crate::normalize::tree::assigned_vars(&lp.body[formulas..]).iter().any(|var| repeated.contains(var)) {
        return None;
    }
    let parts = ranges.map(|range| {
        (!range.is_empty()).then(|| {
            let mut body: Block = [&lp.body[..formulas], &lp.body[range]].concat();
            let index = proc.var_like(lp.index);
            substitute(&mut body, lp.index, &index.into());
            StmtKind::Loop(Loop::new(lp.kind, index, lp.count.clone(), body)).at(span)
        })
    });
    let present: Vec<&Stmt> = parts.iter().flatten().collect();
    let are_separable = |(first, second): (&&Stmt, &&Stmt)| {
        let pair = [Stmt::clone(first), Stmt::clone(second)];
        share_no_variable(&pair, &|var| is_live(var) && !repeated.contains(&var), &proc.objects)
            && Region::of(&pair, &proc.objects).lag(first.assigned()[0], second.assigned()[0]).is_some()
    };
    let mut pairs =
        present.iter().enumerate().flat_map(|(at, first)| present[at + 1..].iter().map(move |second| (first, second)));
    if !pairs.all(are_separable) || !lives_stay_whole(&parts) {
        return None;
    }
    let [before, Some(Stmt { kind: StmtKind::Loop(isolated), .. }), after] = parts else { return None };
    Some((before, isolated, after))
}

fn lives_stay_whole(parts: &[Option<Stmt>]) -> bool {
    let is_life_event = |stmt: &Stmt| matches!(stmt.kind, StmtKind::Reserve { .. } | StmtKind::Release(_));
    !parts.iter().flatten().any(|part| part.blocks()[0].iter().any(is_life_event))
}
