//! Decides whether a loop may be jammed, and how many copies pay.

use super::diagonals;
use crate::Settings;
use crate::loops::fuse::is_plainly_parallel;
use crate::loops::{as_loop, has_inner_loop};
use crate::normalize::tree::{any_stmt, size};
use farro_analysis::cost::{Pricer, recurrence_latency};
use farro_analysis::parallel::LOOP;
use farro_analysis::poly::Poly;
use farro_analysis::reductions;
use farro_analysis::region::Region;
use farro_analysis::shapes::escaping_labels;
use farro_ir::high::{Expr, Loop, Partials, Reduction, Stmt, StmtKind, Var};
use farro_ir::{Objects, Op};
use farro_source::Verdict;
use farro_targets::Costs;
use itertools::Itertools;

/// The most nodes in all copies of the body.
const LARGEST_JAMMED: usize = 1200;
/// Each count divides `ROW_MULTIPLE`.
const COPIES: [i64; 4] = [6, 4, 3, 2];
/// Each row that the copies walk along takes a general register. So many more rows may spill.
const SPILLED_STREAMS: usize = 2;
/// The stack pointer and the loop's index.
const TAKEN_REGISTERS: usize = 2;
/// Each doubling of vector code must save this share of its accesses.
const LEAST_SAVING: f64 = 0.12;
const MOST_SKEW: i64 = 2;

pub struct Plan {
    pub copies: i64,
    /// Set when the copies are lanes.
    pub is_diagonal: bool,
    /// How many iterations each copy lags behind the one before.
    pub skew: i64,
    /// Each copy has its own part of these.
    pub reductions: Vec<Reduction>,
}

/// `is_live` says which variables are read after `stmt`.
pub fn of(stmt: &Stmt, is_live: &dyn Fn(Var) -> bool, objects: &Objects, settings: &Settings) -> Option<Plan> {
    let lp = as_loop(stmt).filter(|lp| has_plain_form(lp))?;
    let (inner, region) =
        (lp.body.iter().filter_map(as_loop).collect_vec(), Region::of(std::slice::from_ref(stmt), objects));
    let scopes: Vec<usize> = inner.iter().map(|inner| region.scope_of(inner.index)).collect::<Option<_>>()?;
    let has_one_count =
        |&scope: &usize| region.scopes[scope].counted().is_some_and(|(_, count)| region.is_invariant(count));
    (region.ordered.is_none() && scopes.iter().all(has_one_count)).then_some(())?;

    let most_copies = (LARGEST_JAMMED / size(&lp.body)) as i64;
    let overlap = lp.body.iter().map(|inner| idle_factor(inner, objects, &settings.machine.costs)).fold(0.0, f64::max);
    let registers = settings.machine.registers.general as usize;
    let demand = settings.plan.demand(stmt.span, Verdict::Unrolled);
    let is_vector = inner.iter().all(|inner| inner.lanes.is_some());
    let pays = |&copies: &i64| {
        let (accesses, streams) = count_accesses(&region, lp.index, copies);
        let reloads = (streams + TAKEN_REGISTERS).saturating_sub(registers);
        let saving =
            1.0 - (accesses + reloads) as f64 / (copies as f64 * count_accesses(&region, lp.index, 1).0 as f64);
        let shares_enough = is_vector && matches!(copies, 2 | 4) && saving >= LEAST_SAVING * (copies as f64).log2();
        streams <= registers + SPILLED_STREAMS && (overlap > 1.0 && copies as f64 <= overlap.ceil() || shares_enough)
    };
    let copies = COPIES.into_iter().filter(|&copies| copies <= most_copies).find(pays);
    let copies = demand.map_or(copies, |is_forced| is_forced.then(|| copies.unwrap_or(2)));
    (copies.is_some() || !is_vector).then_some(())?;

    let as_reduction = |&var: &Var| {
        let op =
            reductions::of_variable(&lp.body, var).filter(|_| !settings.strict_arithmetic || !var.ty.is_float())?;
        Some(Reduction { var, op })
    };
    let reductions: Vec<Reduction> = region.exposed.keys().map(as_reduction).collect::<Option<_>>()?;
    let is_exact = reductions.iter().all(|reduction| !reduction.var.ty.is_float());
    let is_tuned_off = demand.is_none() && is_exact && settings.plan.hint(stmt.span, Verdict::Unrolled) == Some(false);
    let copies = copies.filter(|_| !is_tuned_off);
    let is_private = |var: &Var| region.exposed.contains_key(var) || region.scope_of(*var).is_some() || !is_live(*var);
    region.assigned.keys().all(is_private).then_some(())?;
    let skew = match (&inner[..], lp.body.last().and_then(as_loop)) {
        _ if is_plainly_parallel(stmt, objects) => 0,
        // Lanes would run ahead of the copy that they depend on.
        ([only], Some(_)) => {
            region.skew(LOOP, scopes[0]).filter(|&skew| skew <= MOST_SKEW * i64::from(only.lanes.is_none()))?
        }
        _ => return None,
    };
    let (costs, last) = (&settings.machine.costs, &lp.body[lp.body.len() - 1]);
    let latency = as_loop(last)
        .map_or(0.0, |inner| recurrence_latency(inner, &Region::of(std::slice::from_ref(last), objects), costs));
    // Jammed straight-line code keeps all units busy, and so takes about half of its added prices.
    let busy = Pricer::scalar(costs).block(&inner[0].body, inner[0].index, &|_| None)
        * if copies.is_some() { 0.5 } else { 1.0 };
    let scalar = busy.max(latency / copies.unwrap_or(1) as f64);
    let partials = Partials { reductions: reductions.clone(), picks: Vec::new() };
    let is_diagonal = latency > 0.0
        && demand != Some(true)
        && !settings.plan.forbids(stmt.span, Verdict::Vectorized)
        && !is_plainly_parallel(stmt, objects)
        && diagonals::pays(lp, &partials, scalar, objects, settings);
    Some(Plan { copies: copies.or(is_diagonal.then_some(diagonals::ROWS))?, is_diagonal, skew, reductions })
}

/// Whether `lp` holds innermost loops and simple statements, with no jump from one to another.
pub fn has_plain_form(lp: &Loop) -> bool {
    use StmtKind::{Call, Copy, Fill, Repeat, Reserve};
    let is_foreign =
        |stmt: &Stmt| matches!(stmt.kind, Call(_) | Copy { .. } | Fill { .. } | Reserve { .. } | Repeat(_));
    let is_long = |lp: &Loop| lp.count.as_int().is_none_or(|count| count >= 8);
    let is_plain = |stmt: &Stmt| {
        let has_no_picks = |inner: &Loop| inner.lanes.as_ref().is_none_or(|lanes| lanes.partials.picks.is_empty());
        as_loop(stmt).is_none_or(|inner| !has_inner_loop(inner) && is_long(inner) && has_no_picks(inner))
            && escaping_labels(std::slice::from_ref(stmt)).is_empty()
    };
    lp.body.iter().any(|stmt| as_loop(stmt).is_some())
        && is_long(lp)
        && lp.body.iter().all(is_plain)
        && 2 * size(&lp.body) <= LARGEST_JAMMED
        && !any_stmt(&lp.body, &is_foreign)
}

/// For a scalar loop with a recurrence: how many times longer it waits than its operations take.
fn idle_factor(stmt: &Stmt, objects: &Objects, costs: &Costs) -> f64 {
    let is_straight = |lp: &&Loop| lp.lanes.is_none() && lp.body.iter().all(|stmt| stmt.blocks().is_empty());
    let Some(lp) = as_loop(stmt).filter(is_straight) else { return 0.0 };
    let region = Region::of(std::slice::from_ref(stmt), objects);
    let mut operations = 0;
    for stmt in &lp.body {
        stmt.exprs().last().into_iter().for_each(|value| operations += count_operations(value));
    }
    // Memory and arithmetic units work side by side. The margin keeps them busy through the odd stall.
    1.4 * recurrence_latency(lp, &region, costs) / (operations.max(region.accesses.len()) as f64 * costs.load)
}

/// Leaves out the arithmetic in subscripts.
fn count_operations(expr: &Expr) -> usize {
    match expr {
        Expr::Op(op, _, args) => usize::from(*op != Op::Paren) + args.iter().map(count_operations).sum::<usize>(),
        _ => 0,
    }
}

/// How many distinct accesses the inner loops make in so many copies of the outer body, and along how many rows.
fn count_accesses(region: &Region, index: Var, copies: i64) -> (usize, usize) {
    let inside = region.accesses.iter().filter(|access| region.loop_of(access.scope) != LOOP);
    let mut distinct = Vec::new();
    for (access, copy) in inside.cartesian_product(0..copies) {
        let scope = region.loop_of(access.scope);
        let (Some(place), Some((inner, _))) = (&access.place, region.scopes[scope].counted()) else { continue };
        // Masked accesses are not shared.
        let is_opaque = access.scope != scope || place.address.atoms().any(|atom| region.unknown(atom).is_some());
        if is_opaque || place.address.mentions(inner) {
            let address = place.address.substitute(&index.into(), &(Poly::from(index) + copy));
            distinct.push((scope, access.writes, if is_opaque { copy } else { 0 }, address));
        }
    }
    let rows = distinct.iter().map(|(scope, _, copy, address)| (scope, copy, address.terms())).unique();
    let streams = rows.counts_by(|(scope, ..)| *scope).into_values().max().unwrap_or(0);
    (distinct.iter().unique().count(), streams)
}
