//! Decides whether a loop's iterations may run at the same time, and what that takes.
//!
//! An unproven dependence counts as real: a missed loop costs time, a wrong one costs the answer.

use crate::bounds::Interval;
use crate::condition::Condition;
use crate::coverage::Scratch;
use crate::dependence::Meeting;
use crate::poly::Poly;
use crate::reductions;
use crate::region::{Access, Region, ScopeId};
use farro_ir::high::{Expr, Loop, LoopKind, Reduction, Var};
use farro_ir::{Cond, ObjectId, Op, Scalar, Storage};
use farro_source::Span;
use indexmap::IndexMap;
use itertools::Itertools;

/// The body of the loop that a region consists of.
pub const LOOP: ScopeId = 1;

/// The pairs of references that one loop may cost.
const MOST_PAIRS: usize = 60_000;
/// The comparisons that a test before a loop may take.
const MOST_TESTS: usize = 96;

#[derive(Clone, Debug)]
pub enum Obstacle {
    Exit(Span),
    Ordered(Span),
    /// A variable carries a value from one iteration to another.
    Variable(Var),
    /// Strict arithmetic forbids regrouping the reduction into this variable.
    Rounding(Var),
    Memory {
        write: Span,
        other: Span,
        object: ObjectId,
    },
    TooLarge,
}

/// An array whose elements the loop only accumulates into.
#[derive(Clone, Debug)]
pub struct ArrayReduction {
    pub object: ObjectId,
    pub op: Op,
    pub ty: Scalar,
    pub extent: Interval,
}

#[derive(Clone, Debug, Default)]
pub struct Parallel {
    /// What must hold before the loop for no dependence to cross iterations.
    pub independence: Condition,
    /// What must hold for the scratch arrays and array reductions to be as described. It nearly always does.
    pub assumptions: Condition,
    pub reductions: Vec<Reduction>,
    pub array_reductions: Vec<ArrayReduction>,
    /// With `last_iteration_wins` only where the array may be read after the loop.
    pub scratch: Vec<Scratch>,
    /// The order and the variables of each `Pick` that the loop needs.
    pub picks: Vec<(Option<Cond>, Vec<Var>)>,
    /// A dependence that runs forward through the body. Lanes in lockstep keep it; threads would not.
    pub lockstep: Option<Obstacle>,
}

/// What the rest of the procedure needs from a loop.
pub trait Surroundings {
    fn reads_variable(&self, var: Var) -> bool;
    fn may_read_object(&self, object: ObjectId) -> bool;
    fn allows_regrouping(&self) -> bool;
}

/// `region` consists of `lp`.
pub fn analyze(region: &Region, lp: &Loop, around: &impl Surroundings) -> Result<Parallel, Obstacle> {
    if let Some(span) = region.ordered {
        return Err(Obstacle::Ordered(span));
    }
    if let Some(span) = region.exit {
        return Err(Obstacle::Exit(span));
    }
    let mut parallel = classify_variables(region, lp, around)?;
    if lp.kind == LoopKind::Independent {
        return Ok(parallel);
    }
    let by_object = distinct_accesses(region);
    let mut budget = MOST_PAIRS;
    for (position, (&object, accesses)) in by_object.iter().enumerate() {
        let mut pairs = Pairs { region, condition: Condition::default(), lockstep: None, budget: &mut budget };
        let later = by_object[position + 1..].iter().filter(|(other, _)| region.objects.may_overlap(object, **other));
        for (_, others) in later {
            accesses.iter().cartesian_product(others).try_for_each(|(a, b)| pairs.test(a, b))?;
        }
        let mut within = accesses.iter().enumerate().flat_map(|(at, a)| accesses[at..].iter().map(move |b| (a, b)));
        let within = within.try_for_each(|(a, b)| pairs.test(a, b));
        let Pairs { condition, lockstep, .. } = pairs;
        let is_plain = within.is_ok() && lockstep.is_none() && condition.is_true();
        if is_plain || within.is_err() && privatize(region, lp, object, around, &mut parallel) {
            continue;
        }
        within?;
        parallel.independence.and_all(condition);
        parallel.lockstep = parallel.lockstep.or(lockstep);
    }
    if parallel.independence.size() + parallel.assumptions.size() > MOST_TESTS {
        return Err(Obstacle::TooLarge);
    }
    Ok(parallel)
}

/// The part of `analyze` that concerns variables.
pub fn classify_variables(region: &Region, lp: &Loop, around: &impl Surroundings) -> Result<Parallel, Obstacle> {
    let mut parallel = Parallel::default();
    for &var in region.exposed.keys() {
        let op = match reductions::of_search(&lp.body, var) {
            Some((order, vars)) if vars.len() > 1 => {
                parallel.picks.push((Some(order), vars));
                continue;
            }
            Some((order, _)) => reductions::extremum(order),
            None => reductions::of_variable(&lp.body, var).ok_or(Obstacle::Variable(var))?,
        };
        if var.ty.is_float() && !around.allows_regrouping() {
            return Err(Obstacle::Rounding(var));
        }
        parallel.reductions.push(Reduction { var, op });
    }
    for &var in region.assigned.keys().filter(|&&var| region.scope_of(var).is_none() && around.reads_variable(var)) {
        if !region.exposed.contains_key(&var) && !parallel.picks.iter().any(|(_, vars)| vars.contains(&var)) {
            parallel.picks.push((None, vec![var]));
        }
    }
    Ok(parallel)
}

/// An access that stands for all like it, with the first and last of their positions.
pub struct Distinct<'a> {
    pub access: &'a Access,
    first: usize,
    last: usize,
}

/// The accesses to objects that outlive an iteration and may be written, with repeats merged.
pub fn distinct_accesses<'a>(region: &'a Region) -> IndexMap<ObjectId, Vec<Distinct<'a>>> {
    let mut merged = IndexMap::<_, Distinct, rustc_hash::FxBuildHasher>::default();
    let mut matters = rustc_hash::FxHashMap::default();
    for (position, access) in region.accesses.iter().enumerate() {
        let object = access.object;
        let may_change = || !region.is_temporary(object) && region.effects.may_write(object, region.objects);
        if access.writes && !region.is_temporary(object) || *matters.entry(object).or_insert_with(may_change) {
            let key = (object, access.writes, &access.place, region.loop_of(access.scope));
            merged.entry(key).or_insert(Distinct { access, first: position, last: position }).last = position;
        }
    }
    let mut by_object = IndexMap::<_, Vec<_>>::new();
    for distinct in merged.into_values() {
        by_object.entry(distinct.access.object).or_default().push(distinct);
    }
    by_object
}

struct Pairs<'a> {
    region: &'a Region<'a>,
    condition: Condition,
    lockstep: Option<Obstacle>,
    budget: &'a mut usize,
}

impl Pairs<'_> {
    fn test(&mut self, a: &Distinct, b: &Distinct) -> Result<(), Obstacle> {
        let (region, x, y) = (self.region, a.access, b.access);
        if !x.writes && !y.writes {
            return Ok(());
        }
        *self.budget = self.budget.checked_sub(1).ok_or(Obstacle::TooLarge)?;
        if let Some(clause) = region.independence(x, y, LOOP) {
            self.condition.and(clause);
            return Ok(());
        }
        let (write, other) = if x.writes { (x, y) } else { (y, x) };
        let obstacle = Obstacle::Memory { write: write.span, other: other.span, object: write.object };
        let in_no_inner_loop = region.loop_of(x.scope) == LOOP && region.loop_of(y.scope) == LOOP;
        let runs_forward = match region.meeting(x, LOOP, y, LOOP) {
            Meeting::Apart(distance) if in_no_inner_loop => {
                distance.as_constant().is_some_and(|later| if later > 0 { a.last < b.first } else { b.last < a.first })
            }
            _ => false,
        };
        if !runs_forward {
            return Err(obstacle);
        }
        self.lockstep.get_or_insert(obstacle);
        Ok(())
    }
}

/// Tries to remove all dependences on `object` by giving iterations their own copies.
fn privatize(region: &Region, lp: &Loop, object: ObjectId, around: &impl Surroundings, into: &mut Parallel) -> bool {
    if let Some(mut scratch) = region.as_scratch(object, LOOP) {
        if !around.may_read_object(object) {
            scratch.last_iteration_wins = None;
        } else if let Some(condition) = &scratch.last_iteration_wins {
            into.assumptions.and_all(condition.clone());
        } else {
            return false;
        }
        into.assumptions.and_all(scratch.condition.clone());
        into.scratch.push(scratch);
        return true;
    }
    let reduction = as_array_reduction(region, lp, object, &mut into.assumptions);
    let reduction = reduction.filter(|reduction| !reduction.ty.is_float() || around.allows_regrouping());
    reduction.map(|reduction| into.array_reductions.push(reduction)).is_some()
}

fn as_array_reduction(region: &Region, lp: &Loop, object: ObjectId, needs: &mut Condition) -> Option<ArrayReduction> {
    let (op, ty) = reductions::of_array(&lp.body, object)?;
    reductions::identity(op, ty)?;
    let accesses = region.accesses.iter().filter(|access| region.objects.may_overlap(access.object, object));
    let places: Vec<_> = accesses
        .map(|access| Some((access, access.place.as_ref().filter(|_| access.object == object)?)))
        .collect::<Option<_>>()?;
    let start = Poly::atom(Expr::Base(object));
    let is_element = |place: &crate::region::Place| (&place.address - &start).divide_exactly(ty.bytes()).is_some();
    let extent = match region.objects[object].storage {
        Storage::Static { bytes, .. } | Storage::Local { bytes: Some(bytes) }
            if places.iter().all(|(_, place)| is_element(place)) && bytes as i64 % ty.bytes() == 0 =>
        {
            Interval { most: &start + (bytes as i64 - 1), least: start }
        }
        // Under a condition, a bound may lie beyond the array.
        _ if places.iter().all(|(access, _)| region.loop_of(access.scope) == access.scope) => {
            let is_affine = |place: &crate::region::Place| place.address.atoms().all(|a| region.unknown(a).is_none());
            places.iter().all(|(_, place)| is_affine(place)).then_some(())?;
            region.extent(places.into_iter(), needs)?
        }
        _ => return None,
    };
    Some(ArrayReduction { object, op, ty, extent })
}
