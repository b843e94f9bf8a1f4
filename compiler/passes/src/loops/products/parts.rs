//! Gives the real and the imaginary part of an update a loop each, so that a complex product becomes two real ones.

use crate::loops::{as_loop, reads};
use farro_analysis::dependence::Meeting;
use farro_analysis::region::Region;
use farro_ir::high::{Block, Loop, Proc, Stmt, StmtKind, Var};
use itertools::Itertools;

/// `middle`, with the loop at `position` cut in two, if that makes two updates which know nothing of each other.
pub fn separate(middle: &Loop, position: usize, proc: &mut Proc) -> Option<Loop> {
    let (stmt, inner) = (&middle.body[position], as_loop(&middle.body[position])?);
    let carried = Region::of(std::slice::from_ref(stmt), &proc.objects).exposed;
    let is_update = |stmt: &Stmt| match &stmt.kind {
        StmtKind::Assign(var, _) => Some(carried.contains_key(var)),
        kind => matches!(kind, StmtKind::Store(..)).then_some(true),
    };
    let updates: Vec<bool> = inner.body.iter().map(is_update).collect::<Option<_>>()?;
    let ends: [usize; 2] = updates.iter().positions(|&is_update| is_update).collect_array()?;
    let [first, second] = ends.map(|end| {
        let part = StmtKind::Loop(Loop { body: slice(&inner.body[..=end]), ..inner.clone() }).at(stmt.span);
        proc.duplicate(&[part]).remove(0)
    });
    let pair = [first, second];
    let [own, other] = pair.each_ref().map(|part| Region::of(std::slice::from_ref(part), &proc.objects));
    let both = Region::of(&pair, &proc.objects);
    let are_apart = both.accesses.iter().tuple_combinations().all(|(a, b)| {
        a.statement == b.statement
            || !both.may_conflict(a, b)
            || both.meeting(a, both.loop_of(a.scope), b, both.loop_of(b.scope)) == Meeting::Never
    });
    let uses = |part: &Region, var: &Var| part.inputs.contains(var) || part.assigned.contains_key(var);
    let is_unshared = |var: &Var| uses(&own, var) != uses(&other, var);
    (are_apart && carried.keys().all(is_unshared) && both.is_invariant(both.scopes[1].counted()?.1)).then_some(())?;

    // The second sum starts just before its own loop.
    let mut body = middle.body.clone();
    let starts_second = |stmt: &Stmt| stmt.assigned().iter().any(|var| other.exposed.contains_key(var));
    let start =
        (position > 0 && own.effects.writes.is_empty() && matches!(body[position - 1].kind, StmtKind::Assign(..)))
            .then(|| body[position - 1].clone())
            .filter(|start| starts_second(start) && !own.assigned.keys().any(|&var| reads(start.exprs()[0], var)));
    let [first, second] = pair;
    body.splice(position - usize::from(start.is_some())..=position, [first].into_iter().chain(start).chain([second]));
    Some(Loop { body, ..middle.clone() })
}

/// The last statement of `block`, and the assignments that it needs.
fn slice(block: &[Stmt]) -> Block {
    let mut kept: Block = block[block.len() - 1..].to_vec();
    for stmt in block.iter().rev().skip(1) {
        let is_read = |&var: &Var| kept.iter().flat_map(Stmt::exprs).any(|expr| reads(expr, var));
        if stmt.assigned().iter().any(is_read) {
            kept.insert(0, stmt.clone());
        }
    }
    kept
}
