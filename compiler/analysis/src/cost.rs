//! Estimates of running time, in cycles: constants to compare plans by, and expressions for the running program.

use crate::neighbours::Neighbours;
use crate::observed::Observed;
use crate::poly::Poly;
use crate::region::{Region, ScopeId};
use crate::shapes::{Role, Shape, Shapes};
use farro_ir::high::{Expr, Loop, Ref, Stmt, StmtKind, Var, stops, walk};
use farro_ir::{MathFn, Op, Scalar};
use farro_source::Span;
use farro_targets::Costs;
use itertools::Itertools;
use rustc_hash::FxHashMap;

const ASSUMED_COUNT: f64 = 100.0;
/// For loops that end on a test, or whose count comes from an array, as the rows of a sparse matrix do.
const ASSUMED_SHORT_COUNT: f64 = 12.0;
/// A loop that is clamped below this is taken to run half as often as it may.
const FEWEST_FOR_LANES: i64 = 8;
/// What an access costs extra when each iteration of its loop takes it to another cache line.
const LINE_MISS: f64 = 2.0;
/// What a math function takes on `Costs::lanes` lanes, beside one call of the C library's.
const VECTOR_MATH_SHARE: f64 = 0.5;
/// How much longer lanes take over a loop that they leave at different times.
const IDLE_LANES: f64 = 1.7;
/// A scalar loop that ends on a test of its data mispredicts that once, which takes as long as so many branches.
const MISPREDICTION: f64 = 10.0;
/// So many accesses to neighbouring elements become packed ones and shuffles, whatever their constant stride.
const FEWEST_TRANSPOSED: usize = 3;
/// For a procedure, about which nothing is known.
const ASSUMED_CALLEE: f64 = 200.0;

pub struct Pricer<'a> {
    pub costs: &'a Costs,
    /// Whether a math function of this type can run on lanes.
    pub has_vector_math: &'a dyn Fn(MathFn, Scalar) -> bool,
    /// Set when the statements run on lanes. Prices are then for `Costs::lanes` iterations.
    pub shapes: Option<&'a Shapes>,
    pub neighbours: Option<&'a Neighbours>,
    pub observed: &'a Observed,
}

impl Pricer<'_> {
    pub fn scalar(costs: &Costs) -> Pricer<'_> {
        Pricer { costs, has_vector_math: &|_, _| false, shapes: None, neighbours: None, observed: Observed::NOTHING }
    }
}

/// Whether the count of `lp` comes from an array, as that of a sparse row does. `block` holds it.
pub fn has_listed_count(lp: &Loop, block: &[Stmt]) -> bool {
    let is_element = |expr: &Expr| matches!(expr, Expr::Load(_, place) if !place.dims.is_empty());
    let is_loaded = |var: &Var| {
        block.iter().any(|stmt| matches!(&stmt.kind, StmtKind::Assign(to, value) if to == var && value.any(is_element)))
    };
    lp.count.any(|expr| is_element(expr) || matches!(expr, Expr::Var(var) if is_loaded(var)))
}

/// How often `lp`, which stands at `span`, is taken to run. `block` holds it.
pub fn assumed_count(lp: &Loop, span: Span, block: &[Stmt], observed: &Observed) -> f64 {
    match lp.count.as_int() {
        Some(count) => count.max(0) as f64,
        None if let Some(trips) = observed.of_loop(lp, span).trips => trips,
        None if let Some(most @ ..FEWEST_FOR_LANES) = lp.most_iterations() => (most.max(0) + 1) as f64 / 2.0,
        None if has_listed_count(lp, block) => ASSUMED_SHORT_COUNT,
        None => ASSUMED_COUNT,
    }
}

/// What `length` comes to if each unknown in it is a typical count.
pub fn assumed_length(length: &Poly) -> f64 {
    let terms = length.terms().iter().map(|(factors, scale)| *scale as f64 * ASSUMED_COUNT.powi(factors.len() as i32));
    let [rising, falling] = [1.0, -1.0].map(|sign| terms.clone().map(|term| (sign * term).max(0.0)).sum::<f64>());
    (rising.max(falling) + length.constant() as f64).max(0.0)
}

impl Pricer<'_> {
    /// `block`, whose innermost enclosing loop has `index`. `inner` may give the price of a whole loop inside it.
    pub fn block(&self, block: &[Stmt], index: Var, inner: &dyn Fn(&Loop) -> Option<f64>) -> f64 {
        let price = |stmt: &Stmt| {
            let own: f64 = stmt.exprs().into_iter().map(|expr| self.expr(expr, index)).sum();
            let blocks = || stmt.blocks().into_iter().map(|block| self.block(block, index, inner));
            own + match &stmt.kind {
                StmtKind::Store(place, value) if self.shapes.is_some_and(|it| it.is_shared_update(place, value)) => {
                    let is_one_element = self.shapes.is_some_and(|shapes| shapes.of_address(place) == Shape::Uniform);
                    self.costs.lanes * if is_one_element { 3.0 * self.costs.latency } else { self.costs.latency }
                }
                StmtKind::Store(place, value) => self.access(place, value.ty(), index, true),
                StmtKind::Copy { .. } | StmtKind::Fill { .. } => 4.0 * self.costs.call,
                StmtKind::Call(_) => ASSUMED_CALLEE,
                StmtKind::If { condition, .. } | StmtKind::Switch { value: condition, .. }
                    if self.varies(condition) =>
                {
                    let mut stores = 0.0;
                    walk(std::slice::from_ref(stmt), &mut |stmt| {
                        stores += f64::from(matches!(stmt.kind, StmtKind::Store(..)))
                    });
                    // A way is skipped when no lane takes it.
                    let taken = |odds: f64| 1.0 - (1.0 - odds).powf(self.costs.lanes);
                    let ways = blocks().enumerate().map(|(way, price)| price * self.odds(stmt, way).map_or(1.0, taken));
                    ways.sum::<f64>() + 2.0 * self.costs.operation + stores * self.costs.store
                }
                StmtKind::If { .. } | StmtKind::Switch { .. } => {
                    let even = 1.0 / stmt.blocks().len() as f64;
                    let ways = blocks().enumerate().map(|(way, price)| price * self.odds(stmt, way).unwrap_or(even));
                    self.costs.branch + ways.sum::<f64>()
                }
                StmtKind::Loop(lp) => inner(lp).unwrap_or_else(|| {
                    let idle_lanes =
                        if self.shapes.is_some_and(|shapes| shapes.diverges(lp)) { IDLE_LANES } else { 1.0 };
                    idle_lanes
                        * assumed_count(lp, stmt.span, block, self.observed)
                        * (self.block(&lp.body, lp.index, inner) + self.costs.operation)
                }),
                StmtKind::Repeat(_) if self.shapes.is_some() => self.repeats(stmt) * blocks().sum::<f64>() * IDLE_LANES,
                StmtKind::Repeat(_) => self.repeats(stmt) * blocks().sum::<f64>() + MISPREDICTION * self.costs.branch,
                _ => 0.0,
            }
        };
        if stops(block) { 0.0 } else { block.iter().map(price).sum() }
    }

    /// The share of the runs of the conditional `stmt` that a profile saw take its block `way`.
    fn odds(&self, stmt: &Stmt, way: usize) -> Option<f64> {
        let odds = self.observed.at(stmt.span).odds.filter(|_| matches!(stmt.kind, StmtKind::If { .. }))?;
        Some(if way == 0 { odds } else { 1.0 - odds })
    }

    /// How often a loop runs whose count is not known beforehand.
    pub fn repeats(&self, stmt: &Stmt) -> f64 {
        let seen = match &stmt.kind {
            StmtKind::Loop(lp) => self.observed.of_loop(lp, stmt.span),
            _ => self.observed.at(stmt.span),
        };
        seen.trips.unwrap_or(ASSUMED_SHORT_COUNT)
    }

    fn varies(&self, expr: &Expr) -> bool {
        self.shapes.is_some_and(|shapes| shapes.of_expr(expr, Role::Address) == Shape::Varying)
    }

    fn expr(&self, expr: &Expr, index: Var) -> f64 {
        let costs = self.costs;
        let mut total = 0.0;
        expr.walk(&mut |expr| {
            total += match expr {
                Expr::Load(ty, place) => self.access(place, *ty, index, false),
                Expr::Op(op, ty, args) => {
                    let by_constant = args.last().is_some_and(|arg| arg.as_const().is_some());
                    let (scalar, lanewise) = match op {
                        Op::Narrow | Op::Paren => (0.0, false),
                        Op::Math(function) | Op::OwnMath(function) => {
                            match self.varies(expr) && (self.has_vector_math)(*function, *ty) {
                                true => (costs.math_function * VECTOR_MATH_SHARE, false),
                                false => (costs.math_function, true),
                            }
                        }
                        Op::Div | Op::Rem if ty.is_int() && by_constant => {
                            (costs.operation * if *ty == Scalar::I64 && self.varies(expr) { 18.0 } else { 5.0 }, false)
                        }
                        Op::Div | Op::Rem | Op::Sqrt => (costs.divide, ty.is_int()),
                        Op::PopCount | Op::LeadingZeros | Op::TrailingZeros => (costs.operation, true),
                        // Most of this is addressing, which later passes all but remove.
                        Op::Add | Op::Sub | Op::Mul | Op::Convert if *ty == Scalar::I64 && !self.varies(expr) => {
                            (0.1 * costs.operation, false)
                        }
                        Op::Mul if *ty == Scalar::I64 => (5.0 * costs.operation, false),
                        _ => (costs.operation, false),
                    };
                    if lanewise && self.varies(expr) {
                        self.costs.lanes * (scalar + 2.0 * costs.operation)
                    } else {
                        scalar
                    }
                }
                _ => 0.0,
            }
        });
        total
    }

    fn access(&self, place: &Ref, ty: Scalar, index: Var, writes: bool) -> f64 {
        let cost = if writes { self.costs.store } else { self.costs.load };
        let moves = place.operands().any(|operand| operand.any(|expr| *expr == index.into()));
        let miss = if moves_far(place, index) { LINE_MISS } else { 0.0 };
        let Some(shapes) = self.shapes else { return cost + miss };
        let shape = shapes.of_address(place);
        match shape.step() {
            Some(0) => cost + miss,
            Some(step) if step.abs() == ty.bytes() && !shapes.is_private(place.object) => cost + miss,
            // An inner loop loads it once.
            _ if !moves && shapes.of_var(index) == Shape::Uniform && shape != Shape::Varying => cost,
            Some(step) if step.abs() <= 3 * ty.bytes() && !shapes.is_private(place.object) => {
                cost + (step.abs() / ty.bytes()) as f64 * self.costs.operation
            }
            _ if shape == Shape::Varying => self.costs.lanes * (cost + 2.5 * self.costs.operation + miss),
            step => {
                // Dear for stores above all, which each need their lane extracted.
                let lane = if writes { 2.5 * cost } else { 1.5 * cost } + 0.5 * self.costs.operation + miss;
                let neighbours = self.neighbours.filter(|_| step.is_some() && !shapes.is_private(place.object));
                match neighbours.map_or(1, |it| it.count(place, ty, writes)) {
                    ..FEWEST_TRANSPOSED => self.costs.lanes * lane,
                    sharers => self.costs.lanes * (cost + miss) / sharers as f64 + 3.0 * self.costs.operation,
                }
            }
        }
    }

    /// An `I64` that code before `region` can compute: about how long `block`, which lies in it, takes.
    /// `speedup` says how much faster than scalar code a loop will run.
    pub fn work(&self, region: &Region, block: &[Stmt], speedup: &dyn Fn(&Loop) -> f64) -> Poly {
        // Sixteenths of a cycle keep the arithmetic in integers.
        const SCALE: f64 = 16.0;
        let mut total = Poly::default();
        self.for_each_loop(region, block, (Poly::from(1), 1.0), speedup, &mut |times, cycles| {
            total = &total + times * (cycles * SCALE).ceil() as i64;
        });
        Poly::atom(total.to_expr().binary(Op::ShrArithmetic, SCALE.log2() as i64))
    }

    /// Visits each loop with how often its body runs, and what one run costs without its inner loops.
    fn for_each_loop(
        &self,
        region: &Region,
        block: &[Stmt],
        (times, weight): (Poly, f64),
        speedup: &dyn Fn(&Loop) -> f64,
        visit: &mut dyn FnMut(&Poly, f64),
    ) {
        for stmt in block {
            let StmtKind::Loop(lp) = &stmt.kind else {
                let repeats = if matches!(stmt.kind, StmtKind::Repeat(_)) { self.repeats(stmt) } else { 1.0 };
                for (way, inner) in stmt.blocks().into_iter().enumerate() {
                    let weight = weight * self.odds(stmt, way).unwrap_or(1.0);
                    self.for_each_loop(region, inner, (times.clone(), weight * repeats), speedup, visit);
                }
                continue;
            };
            let Some(inner) = region.scope_of(lp.index) else { continue };
            let (times, weight) = match typical_count(region, inner).or_else(|| first_count(region, inner)) {
                Some(count) => (&times * count, weight / speedup(lp)),
                None => (times.clone(), weight * self.repeats(stmt) / speedup(lp)),
            };
            visit(&times, weight * (self.block(&lp.body, lp.index, &|_| Some(0.0)) + self.costs.operation));
            self.for_each_loop(region, &lp.body, (times, weight), speedup, visit);
        }
    }
}

/// The count of the loop `scope` halfway through the loops around it, where code before the region can compute that.
pub fn typical_count(region: &Region, scope: ScopeId) -> Option<Poly> {
    let (parent, (_, count)) = (region.scopes[scope].parent, region.scopes[scope].counted()?);
    if region.scopes[scope].has_exit {
        return None;
    }
    let (least, most) = (region.least(count, parent, 0)?, region.most(count, parent, 0)?);
    let sum = &least + &most;
    let middle = if least == most { least.to_expr() } else { sum.to_expr().binary(Op::ShrArithmetic, 1) };
    region.is_known_at_entry(&sum).then(|| Poly::of(&middle.binary(Op::Max, 0)))
}

/// A guess at a count that has no bounds, such as that of a row of one colour: its value the first time.
fn first_count(region: &Region, scope: ScopeId) -> Option<Poly> {
    let (_, count) = region.scopes[scope].counted().filter(|_| !region.scopes[scope].has_exit)?;
    let mut first = count.to_expr();
    first.walk_mut(&mut |node| {
        if let Some(formula) = region.unknown(node).and_then(|unknown| unknown.formula.clone()) {
            *node = formula.convert(node.ty());
        }
    });
    first.walk_mut(&mut |node| match *node {
        Expr::Var(var) if region.scope_of(var).is_some() => *node = Expr::int(var.ty, 0),
        _ => {}
    });
    let first = Poly::atom(first.binary(Op::Max, ASSUMED_SHORT_COUNT as i64));
    let is_steady = !first.to_expr().any(|node| region.home(node).is_some() || matches!(node, Expr::Load(..)));
    (is_steady && region.is_known_at_entry(&first)).then_some(first)
}

/// Whether each step of `index` takes `place` to a distant cache line.
pub fn moves_far(place: &Ref, index: Var) -> bool {
    place.dims.iter().enumerate().any(|(at, dim)| {
        dim.index.any(|expr| *expr == index.into()) && dim.stride.as_int().map_or(at > 0, |stride| stride.abs() >= 256)
    })
}

/// The cycles that each iteration of `lp`, the innermost loop that `region` consists of, waits for the one before.
pub fn recurrence_latency(lp: &Loop, region: &Region, costs: &Costs) -> f64 {
    let stored = region.accesses.iter().filter(|access| access.writes).filter_map(|access| access.place.as_ref());
    let stored =
        stored.map(|place| place.address.substitute(&lp.index.into(), &(Poly::from(lp.index) - 1))).collect_vec();
    let mut loads = region.accesses.iter().filter(|access| !access.writes);
    // When each value is ready, counted from the end of the iteration before. Only what waits for that has a time.
    let mut times: FxHashMap<Var, f64> = region.exposed.keys().map(|&var| (var, 0.0)).collect();
    let mut longest = 0.0f64;
    walk(&lp.body, &mut |stmt| {
        let mut pending: Vec<Option<f64>> = Vec::new();
        for expr in stmt.exprs() {
            expr.walk(&mut |node| {
                let mut ready = None;
                node.for_each_operand(|_| ready = pending.pop().flatten().into_iter().chain(ready).reduce(f64::max));
                pending.push(match node {
                    Expr::Var(var) => times.get(var).copied(),
                    Expr::Load(..) => {
                        let place = loads.next().and_then(|load| load.place.as_ref());
                        place.is_some_and(|place| stored.contains(&place.address)).then_some(0.0).or(ready)
                    }
                    Expr::Op(Op::Div | Op::Sqrt, ..) => ready.map(|time| time + 4.0 * costs.latency),
                    Expr::Op(Op::Paren, ..) => ready,
                    Expr::Op(_, ty, _) => ready.map(|time| time + if ty.is_float() { costs.latency } else { 2.0 }),
                    _ => None,
                });
            });
        }
        let ready = pending.pop().flatten();
        for &var in stmt.assigned() {
            times.remove(&var);
            times.extend(ready.map(|time| (var, time)));
        }
        let is_handed_on = stmt.assigned().iter().all(|var| region.exposed.contains_key(var));
        longest = longest.max(ready.filter(|_| is_handed_on).unwrap_or(0.0));
    });
    longest
}
