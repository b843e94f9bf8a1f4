//! Estimates of running time, in cycles: constants to compare plans by, and expressions for the running program.

use crate::poly::Poly;
use crate::region::{Region, ScopeId};
use crate::shapes::{Role, Shape, Shapes};
use farro_ir::high::{Expr, Loop, Ref, Stmt, StmtKind, Var, walk};
use farro_ir::{MathFn, Op, Scalar};
use farro_targets::Costs;

/// The lanes that plans are priced for. It is the same for all kernels, as their results must be.
pub const NOMINAL_LANES: f64 = 4.0;

const ASSUMED_COUNT: f64 = 100.0;
/// For loops that end on a test, or whose count comes from an array, as the rows of a sparse matrix do.
const ASSUMED_SHORT_COUNT: f64 = 12.0;
/// What an access costs extra when each iteration of its loop takes it to another cache line.
const LINE_MISS: f64 = 2.0;
/// For a procedure, about which nothing is known.
const ASSUMED_CALLEE: f64 = 200.0;

pub struct Pricer<'a> {
    pub costs: &'a Costs,
    /// Whether a math function of this type can run on lanes.
    pub has_vector_math: &'a dyn Fn(MathFn, Scalar) -> bool,
    /// Set when the statements run on lanes. Prices are then for `NOMINAL_LANES` iterations.
    pub shapes: Option<&'a Shapes>,
}

impl Pricer<'_> {
    pub fn scalar(costs: &Costs) -> Pricer<'_> {
        Pricer { costs, has_vector_math: &|_, _| false, shapes: None }
    }
}

/// How often `lp` is taken to run. `block` holds it.
pub fn assumed_count(lp: &Loop, block: &[Stmt]) -> f64 {
    let is_element = |expr: &Expr| matches!(expr, Expr::Load(_, place) if !place.dims.is_empty());
    let is_loaded = |var: &Var| {
        block.iter().any(|stmt| matches!(&stmt.kind, StmtKind::Assign(to, value) if to == var && value.any(is_element)))
    };
    match lp.count.as_int() {
        Some(count) => count.max(0) as f64,
        None if lp.count.any(|expr| is_element(expr) || matches!(expr, Expr::Var(var) if is_loaded(var))) => {
            ASSUMED_SHORT_COUNT
        }
        None => ASSUMED_COUNT,
    }
}

impl Pricer<'_> {
    /// `block`, whose innermost enclosing loop has `index`. `inner` may give the price of a whole loop inside it.
    pub fn block(&self, block: &[Stmt], index: Var, inner: &dyn Fn(&Loop) -> Option<f64>) -> f64 {
        let price = |stmt: &Stmt| {
            let own: f64 = stmt.exprs().into_iter().map(|expr| self.expr(expr, index)).sum();
            let blocks = || stmt.blocks().into_iter().map(|block| self.block(block, index, inner));
            own + match &stmt.kind {
                StmtKind::Store(place, value) => self.access(place, value.ty(), index, self.costs.store),
                StmtKind::Copy { .. } | StmtKind::Fill { .. } => 4.0 * self.costs.call,
                StmtKind::Call(_) => ASSUMED_CALLEE,
                StmtKind::If { condition, .. } if self.varies(condition) => {
                    let mut stores = 0.0;
                    walk(std::slice::from_ref(stmt), &mut |stmt| {
                        stores += f64::from(matches!(stmt.kind, StmtKind::Store(..)))
                    });
                    blocks().sum::<f64>() + 2.0 * self.costs.operation + stores * self.costs.store
                }
                StmtKind::If { .. } | StmtKind::Switch { .. } => {
                    self.costs.branch + blocks().sum::<f64>() / stmt.blocks().len() as f64
                }
                StmtKind::Loop(lp) => inner(lp).unwrap_or_else(|| {
                    let idle_lanes = if self.shapes.is_some_and(|shapes| shapes.diverges(lp)) { 2.0 } else { 1.0 };
                    idle_lanes
                        * assumed_count(lp, block)
                        * (self.block(&lp.body, lp.index, inner) + self.costs.operation)
                }),
                StmtKind::Repeat(_) => {
                    ASSUMED_SHORT_COUNT * blocks().sum::<f64>() * if self.shapes.is_some() { 2.0 } else { 1.0 }
                }
                _ => 0.0,
            }
        };
        block.iter().map(price).sum()
    }

    fn varies(&self, expr: &Expr) -> bool {
        self.shapes.is_some_and(|shapes| shapes.of_expr(expr, Role::Address) == Shape::Varying)
    }

    fn expr(&self, expr: &Expr, index: Var) -> f64 {
        let costs = self.costs;
        let mut total = 0.0;
        expr.walk(&mut |expr| {
            total += match expr {
                Expr::Load(ty, place) => self.access(place, *ty, index, costs.load),
                Expr::Op(op, ty, args) => {
                    let by_constant = args.last().is_some_and(|arg| arg.as_const().is_some());
                    let (scalar, lanewise) = match op {
                        Op::Narrow | Op::Paren => (0.0, false),
                        Op::Math(function) | Op::OwnMath(function) => {
                            (costs.math_function, !(self.has_vector_math)(*function, *ty))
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
                        NOMINAL_LANES * (scalar + 2.0 * costs.operation)
                    } else {
                        scalar
                    }
                }
                _ => 0.0,
            }
        });
        total
    }

    fn access(&self, place: &Ref, ty: Scalar, index: Var, cost: f64) -> f64 {
        let moves_far = |dim: &farro_ir::high::Dim, first: bool| {
            dim.index.any(|expr| *expr == index.into())
                && dim.stride.as_int().map_or(!first, |stride| stride.abs() >= 256)
        };
        let moves = place.operands().any(|operand| operand.any(|expr| *expr == index.into()));
        let miss = if place.dims.iter().enumerate().any(|(at, dim)| moves_far(dim, at == 0)) { LINE_MISS } else { 0.0 };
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
            _ if shape == Shape::Varying => NOMINAL_LANES * (cost + 2.5 * self.costs.operation + miss),
            _ => NOMINAL_LANES * (cost + 0.5 * self.costs.operation + miss),
        }
    }

    /// An `I64` that code before `region` can compute: about how long `block`, which lies in `scope`, takes.
    /// `speedup` says how much faster than scalar code a loop will run.
    pub fn work(&self, region: &Region, block: &[Stmt], scope: ScopeId, speedup: &dyn Fn(&Loop) -> f64) -> Poly {
        // Sixteenths of a cycle keep the arithmetic in integers.
        const SCALE: f64 = 16.0;
        let mut total = Poly::default();
        self.for_each_loop(region, block, scope, (Poly::from(1), 1.0), speedup, &mut |times, cycles| {
            total = &total + times * (cycles * SCALE).ceil() as i64;
        });
        Poly::atom(total.to_expr().binary(Op::ShrArithmetic, SCALE.log2() as i64))
    }

    /// Visits each loop with how often its body runs, and what one run costs without its inner loops.
    fn for_each_loop(
        &self,
        region: &Region,
        block: &[Stmt],
        scope: ScopeId,
        (times, weight): (Poly, f64),
        speedup: &dyn Fn(&Loop) -> f64,
        visit: &mut dyn FnMut(&Poly, f64),
    ) {
        for stmt in block {
            let StmtKind::Loop(lp) = &stmt.kind else {
                let repeats = if matches!(stmt.kind, StmtKind::Repeat(_)) { ASSUMED_SHORT_COUNT } else { 1.0 };
                for inner in stmt.blocks() {
                    self.for_each_loop(region, inner, scope, (times.clone(), weight * repeats), speedup, visit);
                }
                continue;
            };
            let Some(inner) = region.scope_of(lp.index) else { continue };
            let (times, weight) = match typical_count(region, inner) {
                Some(count) => (&times * count, weight / speedup(lp)),
                None => (times.clone(), weight * ASSUMED_SHORT_COUNT / speedup(lp)),
            };
            visit(&times, weight * (self.block(&lp.body, lp.index, &|_| Some(0.0)) + self.costs.operation));
            self.for_each_loop(region, &lp.body, inner, (times, weight), speedup, visit);
        }
    }
}

/// The count of the loop `scope` halfway through the loops around it, where code before the region can compute that.
fn typical_count(region: &Region, scope: ScopeId) -> Option<Poly> {
    let (parent, (_, count)) = (region.scopes[scope].parent, region.scopes[scope].counted()?);
    if region.scopes[scope].has_exit {
        return None;
    }
    let (least, most) = (region.least(count, parent, 0)?, region.most(count, parent, 0)?);
    let sum = &least + &most;
    let middle = if least == most { least.to_expr() } else { sum.to_expr().binary(Op::ShrArithmetic, 1) };
    region.is_known_at_entry(&sum).then(|| Poly::of(&middle.binary(Op::Max, 0)))
}
