//! Decides whether a loop's iterations may run at the same time, and what that takes.
//!
//! An unproven dependence counts as real: a missed loop costs time, a wrong one costs the answer.

use crate::bounds::Interval;
use crate::condition::Condition;
use crate::coverage::Scratch;
use crate::dependence::Meeting;
use crate::doubts::is_rarely_carried;
use crate::poly::Poly;
use crate::reductions;
use crate::region::{Access, Agent, Place, Region, ScopeId};
use farro_ir::high::{Assertion, Expr, Loop, LoopKind, Reduction, Var};
use farro_ir::{Cond, ObjectId, Op, Scalar};
use farro_source::Span;
use indexmap::IndexMap;
use itertools::Itertools;

/// The body of the loop that a region consists of.
pub const LOOP: ScopeId = 1;

/// The pairs of references that one loop may cost.
const MOST_PAIRS: usize = 60_000;
/// The comparisons that a test before a loop may take.
const MOST_TESTS: usize = 192;
/// A test that a loop is shorter than such a distance would seldom pass, so lockstep serves better.
const NEAR: i64 = 64;
/// The largest array that is copied whole for a reduction that may use only a little of it.
const LARGEST_WHOLE: i64 = 1 << 18;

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
    /// It may reach beyond the array. With none, each share of the iterations finds its own as it runs.
    pub extent: Option<Interval>,
    /// All of the array, which serves as the extent if it turns out to be small.
    pub whole: Option<Interval>,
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
    /// The arrays that only an assertion shows to be free of dependences.
    pub trusted: Vec<ObjectId>,
    /// The arrays whose dependences are left for an inspector to look for. `analyze` leaves none.
    pub doubtful: Vec<ObjectId>,
    /// The arrays and variables that will probably carry nothing, but must be watched as the loop runs. Only
    /// `analyze_hopefully` leaves any.
    pub watched: Vec<ObjectId>,
    pub rarely_carried: Vec<Var>,
    /// It has checks that may stop the program, of which the first in the serial order must win. `analyze` allows none.
    pub may_stop: bool,
}

/// What the rest of the procedure needs from a loop.
pub trait Surroundings {
    fn reads_variable(&self, var: Var) -> bool;
    /// Whether code outside the loop may read what the loop leaves in `object`.
    fn may_read_object(&self, object: ObjectId) -> bool;
    fn allows_regrouping(&self) -> bool;

    /// Whether the loop may run again while `object` keeps its contents.
    fn may_rerun(&self, _: ObjectId) -> bool {
        true
    }

    /// The size of the block that starts at this address, a variable or an object's base, while the loop runs.
    fn allocated_bytes(&self, _: &Expr) -> Option<Poly> {
        None
    }
}

/// For asking only whether iterations are independent.
pub struct Unconstrained;

impl Surroundings for Unconstrained {
    fn reads_variable(&self, _: Var) -> bool {
        false
    }

    fn may_read_object(&self, _: ObjectId) -> bool {
        true
    }

    fn allows_regrouping(&self) -> bool {
        true
    }
}

/// `region` consists of `lp`.
pub fn analyze(region: &Region, lp: &Loop, around: &impl Surroundings) -> Result<Parallel, Obstacle> {
    if let Some(span) = region.ordered {
        return Err(Obstacle::Ordered(span));
    }
    examine(region, lp, around, Help::None)
}

/// Like `analyze`, but lets input and output wait their turn, or else leaves doubts for an inspector.
pub fn analyze_for_threads(region: &Region, lp: &Loop, around: &impl Surroundings) -> Result<Parallel, Obstacle> {
    if let Some(span) = region.opaque {
        return Err(Obstacle::Ordered(span));
    }
    examine(region, lp, around, Help::Inspectors)
}

/// Like `analyze_for_threads`, but leaves unlikely dependences to be watched for.
pub fn analyze_hopefully(region: &Region, lp: &Loop, around: &impl Surroundings) -> Result<Parallel, Obstacle> {
    region.opaque.map_or_else(|| examine(region, lp, around, Help::Watching), |span| Err(Obstacle::Ordered(span)))
}

/// What the runtime may do for a loop, from least to most.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Help {
    None,
    Inspectors,
    Watching,
}

fn examine(region: &Region, lp: &Loop, around: &impl Surroundings, help: Help) -> Result<Parallel, Obstacle> {
    if let Some(span) = region.exit {
        return Err(Obstacle::Exit(span));
    }
    let mut parallel = classify(region, lp, around, help)?;
    let may_doubt = help >= Help::Inspectors && region.ordered.is_none();
    if lp.kind == LoopKind::Independent {
        return Ok(parallel);
    }
    let by_object = distinct_accesses(region);
    let mut budget = MOST_PAIRS;
    for (position, (&object, accesses)) in by_object.iter().enumerate() {
        let mut pairs = Pairs { region, condition: Condition::default(), lockstep: None, budget: &mut budget };
        let later = by_object[position + 1..].iter().filter(|(other, _)| region.objects.may_overlap(object, **other));
        let mut verdict = Ok(());
        for (&other, others) in later {
            if lp.assertions.contains(&Assertion::Apart(object, other))
                || lp.assertions.contains(&Assertion::Apart(other, object))
            {
                continue;
            }
            verdict = verdict
                .and_then(|()| accesses.iter().cartesian_product(others).try_for_each(|(a, b)| pairs.test(a, b)));
        }
        let mut within = accesses.iter().enumerate().flat_map(|(at, a)| accesses[at..].iter().map(move |b| (a, b)));
        let verdict = verdict.and_then(|()| within.try_for_each(|(a, b)| pairs.test(a, b)));
        let Pairs { condition, lockstep, .. } = pairs;
        match verdict {
            Ok(()) => {
                parallel.independence.and_all(condition);
                parallel.lockstep = parallel.lockstep.or(lockstep);
            }
            Err(_) if region.keeps_to_own_blocks(&lp.body, object) => {}
            Err(_) if privatize(region, lp, object, around, help, &mut parallel) => {}
            Err(_) if lp.assertions.contains(&Assertion::Independent) && moves_on(region, object) => {
                parallel.trusted.push(object)
            }
            Err(obstacle)
                if lp.assertions.contains(&Assertion::Forward) && moves_on(region, object) && is_flat(region) =>
            {
                parallel.trusted.push(object);
                parallel.lockstep.get_or_insert(obstacle);
            }
            Err(_) if help == Help::Watching && region.looks_private(object) => parallel.watched.push(object),
            Err(_) if lp.assertions.is_empty() && may_doubt && is_worth_inspecting(region, object) => {
                parallel.doubtful.push(object)
            }
            Err(obstacle) => return Err(obstacle),
        }
    }
    if parallel.independence.size() + parallel.assumptions.size() > MOST_TESTS {
        return Err(Obstacle::TooLarge);
    }
    Ok(parallel)
}

fn is_flat(region: &Region) -> bool {
    (0..region.scopes.len()).all(|scope| region.loop_of(scope) <= LOOP)
}

/// False if all iterations plainly write the same part of `object`, so that no assertion can have it in mind.
pub fn moves_on(region: &Region, object: ObjectId) -> bool {
    let Some((index, _)) = region.scopes[LOOP].counted() else { return false };
    let is_scalar = region.objects.size(object).is_some_and(|bytes| bytes <= 16);
    let mut stores =
        region.accesses.iter().filter(|it| it.object == object && it.writes && it.agent == Agent::Statement);
    !is_scalar && stores.all(|store| store.place.as_ref().is_some_and(|place| !region.ignores(&place.address, index)))
}

/// Whether only data, or subscripts too intricate to reason about, stand between `object` and a verdict.
pub fn is_worth_inspecting(region: &Region, object: ObjectId) -> bool {
    let accesses = region.accesses.iter().filter(|access| region.objects.may_overlap(access.object, object));
    let places = accesses.map(|it| Some((it, it.place.as_ref().filter(|_| it.agent == Agent::Statement)?)));
    let (Some(places), Some((index, _))) = (places.collect::<Option<Vec<_>>>(), region.scopes[LOOP].counted()) else {
        return false;
    };
    let is_intricate = |(access, place): &&(&Access, &Place)| {
        let is_linearized = |it: &Poly| it.terms().iter().any(|(monomial, _)| monomial.len() > 1);
        let mut counts = region.enclosing(access.scope).filter_map(|level| region.scopes[level].counted());
        region.has_unknown(&place.address)
            || place.indices.iter().any(is_linearized)
            || counts.any(|(_, count)| region.has_unknown(count)) && !place.address.mentions(index)
    };
    let stays = |(_, place): &(&Access, &Place)| !region.has_unknown(&place.address) && !place.address.mentions(index);
    let (reads_first, updates_in_place) = (!places[0].0.writes, places.iter().any(|it| it.0.writes && stays(it)));
    let mut writes = places.iter().filter(|(access, _)| access.writes);
    let is_recurrence = |write: &Access| {
        let is_apart =
            |meeting| matches!(meeting, Meeting::Apart(distance) if distance.as_constant().is_some_and(|it| it != 0));
        places.iter().any(|(other, _)| is_apart(region.meeting(write, LOOP, other, LOOP)))
    };
    // Options that the program reads may decide whether a work array is filled.
    let is_optional = || {
        !reads_first
            && places.iter().all(stays)
            && writes.clone().any(|it| region.is_conditional(it.0))
            && region.takes_slices()
    };
    (writes.clone().any(|it| is_intricate(&it)) || is_optional())
        && !(reads_first && updates_in_place)
        && !writes.any(|(write, _)| is_recurrence(write))
}

/// The part of `analyze` that concerns variables.
pub fn classify_variables(region: &Region, lp: &Loop, around: &impl Surroundings) -> Result<Parallel, Obstacle> {
    classify(region, lp, around, Help::None)
}

fn classify(region: &Region, lp: &Loop, around: &impl Surroundings, help: Help) -> Result<Parallel, Obstacle> {
    let mut parallel = Parallel::default();
    for &var in region.exposed.keys() {
        let op = match reductions::of_search(&lp.body, var) {
            Some((order, vars)) if vars.len() > 1 => {
                parallel.picks.push((Some(order), vars));
                continue;
            }
            Some((order, _)) => reductions::extremum(order),
            None if let Some(op) = reductions::of_variable(&lp.body, var) => op,
            None if help == Help::Watching && is_rarely_carried(&lp.body, var) => {
                parallel.rarely_carried.push(var);
                continue;
            }
            None => return Err(Obstacle::Variable(var)),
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
        let clause = region.independence(x, y, LOOP);
        if clause.as_ref().is_some_and(|clause| clause.iter().any(Vec::is_empty)) {
            return Ok(());
        }
        let in_no_inner_loop = region.loop_of(x.scope) == LOOP && region.loop_of(y.scope) == LOOP;
        let forward_distance = match in_no_inner_loop.then(|| region.meeting(x, LOOP, y, LOOP)) {
            Some(Meeting::Apart(distance)) => {
                distance.as_constant().filter(|&later| if later > 0 { a.last < b.first } else { b.last < a.first })
            }
            _ => None,
        };
        if let Some(clause) = clause.filter(|_| forward_distance.is_none_or(|it| it.abs() > NEAR)) {
            self.condition.and(clause);
            return Ok(());
        }
        let (write, other) = if x.writes { (x, y) } else { (y, x) };
        let obstacle = Obstacle::Memory { write: write.span, other: other.span, object: write.object };
        if forward_distance.is_none() {
            return Err(obstacle);
        }
        self.lockstep.get_or_insert(obstacle);
        Ok(())
    }
}

/// Tries to remove all dependences on `object` by giving iterations their own copies.
fn privatize(
    region: &Region,
    lp: &Loop,
    object: ObjectId,
    around: &impl Surroundings,
    help: Help,
    into: &mut Parallel,
) -> bool {
    let is_asserted = lp.assertions.contains(&Assertion::Private(object));
    let scratch =
        if is_asserted { asserted_scratch(region, object, around) } else { proven_scratch(region, object, around) };
    if let Some(scratch) = scratch {
        into.assumptions.and_all(scratch.condition.clone());
        into.assumptions.and_all(scratch.last_iteration_wins.clone().unwrap_or_default());
        into.scratch.push(scratch);
        return true;
    }
    let is_trusted = lp.assertions.contains(&Assertion::Independent) && moves_on(region, object);
    let reduction =
        if is_trusted { None } else { as_array_reduction(region, lp, object, around, help, &mut into.assumptions) };
    reduction.map(|reduction| into.array_reductions.push(reduction)).is_some()
}

fn proven_scratch(region: &Region, object: ObjectId, around: &impl Surroundings) -> Option<Scratch> {
    let mut scratch = region.as_scratch(object, LOOP, allocation(region, object, around))?;
    // A later run that fails the condition may read what this one wrote.
    let is_read = scratch.is_copied_in
        || around.may_read_object(object)
        || !scratch.is_always_covered && around.may_rerun(object);
    if !is_read {
        scratch.last_iteration_wins = None;
    }
    (!is_read || scratch.last_iteration_wins.is_some()).then_some(scratch)
}

/// The addresses of the block that all accesses to `object` lie in, if the procedure itself sets it aside.
fn allocation(region: &Region, object: ObjectId, around: &impl Surroundings) -> Option<Interval> {
    let places = region.movable_places(object)?;
    let (start, bytes) = places.first()?.1.base.atoms().find_map(|atom| Some((atom, around.allocated_bytes(atom)?)))?;
    let least = Poly::atom(Expr::clone(start));
    places
        .iter()
        .all(|(_, place)| place.base.split(start).0 == 1.into())
        .then(|| Interval { most: &least + bytes - 1, least })
}

fn asserted_scratch(region: &Region, object: ObjectId, around: &impl Surroundings) -> Option<Scratch> {
    let (places, mut condition) = (region.movable_places(object)?, Condition::default());
    let writes = places.into_iter().filter(|(access, _)| access.writes);
    let extent = region.whole(object).or_else(|| allocation(region, object, around));
    let extent = extent.or_else(|| region.extent(writes, &mut condition))?;
    Some(Scratch {
        object,
        extent,
        last_iteration_wins: None,
        condition,
        is_always_covered: true,
        is_copied_in: false,
        whole: None,
    })
}

fn as_array_reduction(
    region: &Region,
    lp: &Loop,
    object: ObjectId,
    around: &impl Surroundings,
    help: Help,
    needs: &mut Condition,
) -> Option<ArrayReduction> {
    let mut places = region.movable_places(object)?;
    // Only the copies of threads can leave other reads alone, or start from an infinity.
    let (op, ty) = match help {
        Help::None => {
            reductions::of_array(&lp.body, object).filter(|&(op, ty)| reductions::identity(op, ty).is_some())?
        }
        _ => {
            reductions::of_updates(&lp.body, object).filter(|&(op, ty)| reductions::start_of_copy(op, ty).is_some())?
        }
    };
    (ty.bytes() <= 8 && (!ty.is_float() || around.allows_regrouping())).then_some(())?;
    if reductions::of_array(&lp.body, object).is_none() {
        // Each update has one read of its own.
        places.retain(|(access, _)| !region.is_bystander(access));
        (2 * places.iter().filter(|(access, _)| access.writes).count() == places.len()).then_some(())?;
    }
    let whole = region.whole(object).or_else(|| allocation(region, object, around));
    let start = whole.as_ref().map_or(&places[0].1.base, |whole| &whole.least).clone();
    // Elements must not straddle each other.
    let is_element = |place: &Place| {
        let is_whole = |stride: &Poly| stride.as_constant().is_none_or(|stride| stride % ty.bytes() == 0);
        (&place.base + place.offset - &start).divide_exactly(ty.bytes()).is_some() && place.strides.iter().all(is_whole)
    };
    if !places.iter().all(|(access, place)| access.agent == Agent::Statement && is_element(place)) {
        return None;
    }
    let whole = whole.filter(|it| it.length().as_constant().is_none_or(|bytes| bytes % ty.bytes() == 0));
    let small = whole.clone().filter(|it| it.length().as_constant().is_some_and(|bytes| bytes <= LARGEST_WHOLE));
    let extent = small.or_else(|| {
        let mut own = Condition::default();
        region.extent(places.into_iter(), &mut own).inspect(|_| needs.and_all(own))
    });
    Some(ArrayReduction { object, op, ty, extent, whole })
}
