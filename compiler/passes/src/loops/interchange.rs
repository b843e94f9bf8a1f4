//! Reorders a nest so that inner loops take the shorter steps through memory, splitting it first where that is needed.
//!
//! The nest may be a triangle, and a parallel inner loop is reversed if that puts the dependences in order.

use super::distribute::isolate;
use super::reverse::reversed;
use super::triangles::{Widened, widenings};
use super::{Writer, as_loop, restrict, rewrite_loops, tidy_subscripts};
use crate::normalize::tree::assigned_vars;
use crate::plan::{Plan, refusal_by_dependence};
use crate::{Context, HighAnalysis, HighFacts, Pass};
use farro_analysis::reductions;
use farro_analysis::region::Region;
use farro_ir::Objects;
use farro_ir::high::{Expr, Loop, Proc, Stmt, StmtKind, Var};
use farro_source::{Remark, Span, Verdict};
use itertools::Itertools;

/// A loop that is this short stays outside: it would leave too little for lanes to do.
const FEWEST_INNER_ITERATIONS: i64 = 16;

pub const PASS: Pass<Proc> = Pass {
    name: "interchange",
    needs: &[HighAnalysis::Liveness],
    invalidates: &[HighAnalysis::Liveness],
    after: &[],
    run,
};

fn run(proc: &mut Proc, facts: &HighFacts, context: &mut Context) -> bool {
    let (mut changed, plan) = (false, context.settings.plan);
    rewrite_loops(proc, |lp, writer| {
        let live: Vec<Var> =
            assigned_vars(&lp.body).into_iter().filter(|&var| facts.liveness().is_live_after(lp.index, var)).collect();
        let rules = Rules { live, regroups: !context.settings.strict_arithmetic, plan };
        let forced =
            plan.forces(writer.span, Verdict::Interchanged).then(|| StmtKind::Loop(lp.clone()).at(writer.span));
        let reason = match forced {
            Some(_) => "it runs further in, as the plan demands",
            None => "it runs further in, where it takes shorter steps through memory",
        };
        let remark = Remark::new(writer.span, Verdict::Interchanged, reason);
        let is_reported = lp.kind.is_reported();
        if sink(lp, forced.is_some(), &rules, writer) {
            context.remarks.extend(is_reported.then_some(remark));
            changed = true;
        } else if let Some(nest) = forced {
            context.remarks.push(refusal(&nest, &writer.proc.objects));
        }
    });
    changed
}

fn refusal(nest: &Stmt, objects: &Objects) -> Remark {
    let region = Region::of(std::slice::from_ref(nest), objects);
    let mut inner = nest.blocks()[0].iter().filter_map(|stmt| region.scope_of(as_loop(stmt)?.index)).peekable();
    let reason = match inner.peek() {
        Some(_) => "the inner count, a variable or a statement of the nest depends on the order of the loops",
        None => "no counted loop lies directly inside it",
    };
    match inner.find_map(|scope| region.against_interchange(1, scope)) {
        Some(pair) => refusal_by_dependence(nest.span, Verdict::Interchanged, pair),
        None => Remark::new(nest.span, Verdict::Serial, reason).refusing(Verdict::Interchanged),
    }
}

struct Rules {
    /// The variables that the nest assigns and that are read after it.
    live: Vec<Var>,
    regroups: bool,
    plan: &'static Plan,
}

/// Appends `lp`, moved as far inward as pays, or if `is_forced` by at least one level. Returns whether it moved.
fn sink(lp: Loop, is_forced: bool, rules: &Rules, writer: &mut Writer) -> bool {
    let span = writer.span;
    for position in 0..lp.body.len() {
        let stmt = &lp.body[position];
        if widened(&lp, stmt, is_forced, &writer.proc.objects).is_some()
            && [span, stmt.span].iter().all(|&at| !rules.plan.forbids(at, Verdict::Interchanged))
            && !rules.plan.forces(stmt.span, Verdict::Interchanged)
            && let Some((before, nest, after)) =
                isolate(&lp, position, span, &|var| rules.live.contains(&var), writer.proc)
            && let Some((mut outer, inner)) = swapped(nest, span, is_forced, rules, &writer.proc.objects)
        {
            let outer_span = stmt.span;
            writer.block.extend(before);
            outer.body = writer.nested(|writer| _ = sink(inner, false, rules, writer));
            writer.block.push(StmtKind::Loop(outer).at(outer_span));
            if let Some(Stmt { kind: StmtKind::Loop(rest), .. }) = after {
                sink(rest, false, rules, writer);
            }
            return true;
        }
    }
    writer.push(StmtKind::Loop(lp));
    false
}

/// The loop `stmt` in `outer`, in the first form that is worth moving outside it.
fn widened(outer: &Loop, stmt: &Stmt, is_forced: bool, objects: &Objects) -> Option<Widened> {
    widenings(outer, as_loop(stmt)?).into_iter().find(|it| is_forced || pays(outer, &it.inner, objects))
}

/// Whether the references in `inner` take shorter steps along `outer` than along it.
fn pays(outer: &Loop, inner: &Loop, objects: &Objects) -> bool {
    if outer.count.as_int().is_some_and(|count| count < FEWEST_INNER_ITERATIONS) {
        return false;
    }
    let alone = [StmtKind::Loop(inner.clone()).at(Span::default())];
    let region = Region::of(&alone, objects);
    let places = region.accesses.iter().filter_map(|access| Some((access.object, &access.place.as_ref()?.indices)));
    let gains = places.unique().filter_map(|(_, indices)| {
        let dimension =
            |index: Var| indices.iter().rposition(|subscript| subscript.mentions(index)).map(|at| at as i64);
        match (dimension(outer.index), dimension(inner.index)) {
            (Some(outer), Some(inner)) => Some((inner - outer).signum()),
            // A reference that one of the loops leaves in place only minds the other's being far.
            (Some(far), None) => (far > 0).then_some(-1),
            (None, Some(far)) => (far > 0).then_some(1),
            (None, None) => None,
        }
    });
    gains.sum::<i64>() > 0
}

/// The inner loop of `nest` with an empty body, and the outer loop round the old inner body.
fn swapped(mut nest: Loop, span: Span, is_forced: bool, rules: &Rules, objects: &Objects) -> Option<(Loop, Loop)> {
    let stmt = nest.body.pop()?;
    let legal_form = |stmt: &Stmt| {
        widened(&nest, stmt, is_forced, objects).filter(|it| may_swap(&nest, &it.inner, span, rules, objects))
    };
    let Widened { mut inner, outer } = legal_form(&stmt).or_else(|| legal_form(&reversed(&stmt, objects)?))?;
    nest.body.append(&mut inner.body);
    if let Some((first, count)) = outer {
        restrict(&mut nest, &first, count);
        tidy_subscripts(&mut nest.body);
    }
    Some((inner, nest))
}

/// `outer` holds only the assignments that come before `inner`.
fn may_swap(outer: &Loop, inner: &Loop, span: Span, rules: &Rules, objects: &Objects) -> bool {
    let mut nest = outer.clone();
    nest.body.push(StmtKind::Loop(inner.clone()).at(span));
    let whole = [StmtKind::Loop(nest).at(span)];
    let region = Region::of(&whole, objects);
    let Some(scope) = region.scope_of(inner.index) else { return false };
    let is_movable = |var: &Var| match region.exposed.contains_key(var) {
        true => reductions::of_variable(&whole, *var).is_some() && (rules.regroups || !var.ty.is_float()),
        false => !rules.live.contains(var),
    };
    let is_set_in_nest = |node: &Expr| matches!(node, Expr::Var(var) if region.assigned.contains_key(var));
    region.assigned.keys().all(is_movable)
        && assigned_vars(&inner.body).is_disjoint(&assigned_vars(&outer.body))
        && !inner.count.any(is_set_in_nest)
        && region.scopes[scope].counted().is_some_and(|(_, count)| region.is_known_at_entry(count))
        && region.skew(1, scope) == Some(0)
}
