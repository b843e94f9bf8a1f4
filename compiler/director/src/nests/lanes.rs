//! Whether a parallel loop can run on lanes, and at what price.

use super::explain;
use farro_analysis::cost::{Pricer, assumed_length};
use farro_analysis::neighbours::Neighbours;
use farro_analysis::observed::Observed;
use farro_analysis::parallel::{ArrayReduction, Parallel};
use farro_analysis::poly::Poly;
use farro_analysis::region::{Access, Region};
use farro_analysis::shapes::{Role, Shape, Shapes};
use farro_ir::high::{Dim, Expr, Loop, Partials, Pick, Stmt, StmtKind, Var, walk, walk_mut};
use farro_ir::{Isa, ObjectId, Scalar};
use farro_passes::Settings;
use farro_passes::loops::{Writer, arithmetic, has_inner_loop};
use farro_passes::normalize::tree::any_stmt;
use farro_passes::vector::columns::{self, Column};
use farro_passes::vector::layout::Layout;
use farro_passes::vector::refill::random_walk;
use farro_passes::vector::stops;
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// The most statements that go on lanes together, since each is compiled several times over.
const MOST_STATEMENTS: usize = 1200;
/// The cycles that entering a vector loop takes, and combining each kind of partial result.
const ENTRY_COST: f64 = 4.0;
const COMBINING_COST: f64 = 12.0;

pub struct OnLanes {
    pub shapes: Shapes,
    pub layout: Layout,
    /// The cycles for the whole loop, and how many times fewer they are than with no lanes at all.
    pub price: f64,
    pub speedup: f64,
    /// The size of each object that the loop reserves.
    reserved: Vec<(ObjectId, Poly)>,
    columns: Vec<Column>,
}

/// `region` consists of `lp`, which is taken to run `count` times.
pub fn consider(
    lp: &Loop,
    count: f64,
    parallel: &Parallel,
    region: &Region,
    settings: &Settings,
    observed: &Observed,
    is_forced: bool,
) -> Result<OnLanes, &'static str> {
    let has_floats = |stmt: &Stmt| {
        stmt.exprs().iter().any(|expr| expr.any(|node| matches!(node, Expr::Op(_, _, args) if args[0].ty().is_float())))
    };
    if settings.float_traps && any_stmt(&lp.body, &has_floats) {
        return Err("idle lanes could raise the floating-point exceptions that -ffpe-trap stops at");
    }
    if parallel.may_stop && (parallel.lockstep.is_some() || stops::may_overrun(lp, region)) {
        return Err("a later iteration could crash or hang before an earlier iteration stops");
    }
    let mut statements = 0;
    walk(&lp.body, &mut |_| statements += 1);
    if statements > MOST_STATEMENTS {
        return Err(explain::TOO_MUCH_CODE);
    }
    let (reserved, bytes) = work_space(parallel, region, settings).ok_or(explain::UNFIT_WORK_SPACE)?;
    // Stamps do not exist yet; any `I64` stands for them here.
    let stamp = Var { index: u32::MAX, ty: Scalar::I64 };
    let picks = parallel.picks.iter().map(|(order, vars)| Pick { stamp, vars: vars.clone(), order: *order });
    let partials = Partials { reductions: parallel.reductions.clone(), picks: picks.collect() };
    let is_shared = |object| {
        parallel.scratch.iter().all(|it| it.object != object)
            && parallel.array_reductions.iter().all(|it| it.object != object)
    };
    let columns =
        columns::find(lp, region).into_iter().filter(|it| is_shared(it.object) && !region.objects.is_target(it.object));
    let (columns, lp) = (columns.collect_vec(), &mut lp.clone());
    columns.iter().for_each(|column| _ = column.redirect(&mut lp.body, column.object));
    let private =
        parallel.scratch.iter().map(|scratch| scratch.object).chain(columns.iter().map(|column| column.object));
    let (lp, shapes) = (&*lp, Shapes::of(lp, partials.vars(), private));
    let layout = Layout::of(lp, &shapes, &partials, region.objects)?;

    // One plan serves every kernel, so the one with the cheapest masks decides.
    let most_scalar = layout.most_scalar_iterations(&partials, Isa::Avx512);
    // A load soon after a masked store of the same memory stalls, so short loops are better unrolled.
    let is_short = |count| count <= most_scalar || layout.is_streaming() && count < 16 && count % 8 != 0;
    let is_always_short = lp.most_iterations().is_some_and(|most| most <= most_scalar);
    if (is_always_short || lp.count.as_int().is_some_and(is_short)) && !is_forced {
        return Err(explain::LANES_DO_NOT_PAY);
    }
    let may_stand_still =
        |dim: &Dim| matches!(shapes.of_expr(&dim.index, Role::Address), Shape::Linear { step: None, .. });
    let is_unclear = |stmt: &Stmt| match &stmt.kind {
        StmtKind::Store(to, _) if parallel.array_reductions.iter().any(|array| array.object == to.object) => {
            to.dims.iter().any(may_stand_still)
                || shapes.of_expr(&to.base, Role::Address) != Shape::Uniform
                || to.dims.iter().filter(|dim| shapes.of_expr(&dim.index, Role::Address) != Shape::Uniform).count() > 1
                    && shapes.of_address(to) != Shape::Varying
        }
        _ => false,
    };
    // Whole copies of a large array would cost a light loop its threads.
    let is_heavy = has_inner_loop(lp)
        && !region.scopes.iter().filter_map(|it| it.counted()).any(|(_, count)| region.has_unknown(count));
    let needs_window = |array: &ArrayReduction| array.extent.is_none() && !(is_heavy && array.whole.is_some());
    if any_stmt(&lp.body, &is_unclear) || parallel.array_reductions.iter().any(needs_window) {
        return Err(explain::ACCUMULATES_INTO_ARRAY);
    }

    let costs = &settings.machine.costs;
    let has_vector_math = |function, ty| arithmetic::has_vector_math(function, ty, settings);
    let neighbours = Neighbours::of(&lp.body);
    let [scalar, vector] = [None, Some(&shapes)].map(|shapes| {
        let pricer =
            Pricer { costs, has_vector_math: &has_vector_math, shapes, neighbours: Some(&neighbours), observed };
        pricer.block(&lp.body, lp.index, &|_| None) + costs.operation
    });
    // Refilling keeps most of the lanes busy that the price takes to be idle.
    let vector = if random_walk(lp, region.objects).is_some() { 0.6 * vector } else { vector };
    let transfers = columns.iter().map(|column| (1.0 + f64::from(column.is_written)) * assumed_length(&column.length));
    let vector = vector + transfers.sum::<f64>() * costs.lanes * costs.store;
    // The work space of a group then no longer fits in the second-level cache.
    let vector = if bytes > f64::from(settings.machine.caches.second_kib << 10) / 16.0 { 2.0 * vector } else { vector };
    let groups = (count / (costs.lanes * 8.0 / layout.widest as f64)).ceil();
    let price =
        groups * vector + ENTRY_COST + COMBINING_COST * (partials.reductions.len() + partials.picks.len()) as f64;
    Ok(OnLanes { shapes, layout, price, speedup: (count * scalar / price).max(1.0), reserved, columns })
}

/// The sizes of the objects that the loop reserves, if each lane can have a copy of them and of the scratch arrays.
/// Also about how many bytes all those take.
fn work_space(parallel: &Parallel, region: &Region, settings: &Settings) -> Option<(Vec<(ObjectId, Poly)>, f64)> {
    let reserved =
        region.reserved.iter().map(|(&object, bytes)| Some((object, bytes.clone()?))).collect::<Option<Vec<_>>>()?;
    let is_direct = |access: &Access| {
        access.place.as_ref().is_some_and(|place| place.address.split(&Expr::Base(access.object)).0 == 1.into())
    };
    let scratch_sizes = parallel.scratch.iter().map(|scratch| {
        let used = scratch.extent.length();
        // The hull of several parts hides their bytes in a maximum, which would be taken for a mere count.
        let is_hull = used
            .atoms()
            .any(|atom| matches!(&**atom, Expr::Op(farro_ir::Op::Max, _, parts) if Poly::of(&parts[0]).step() > 8));
        region.objects.size(scratch.object).filter(|_| is_hull).map_or(used, Poly::from)
    });
    let bytes =
        scratch_sizes.chain(reserved.iter().map(|(_, bytes)| bytes.clone())).fold(Poly::default(), |a, b| a + b);
    let most_bytes = f64::from(settings.machine.caches.second_kib << 10) / 4.0;
    let is_modest = assumed_length(&bytes) <= most_bytes && bytes.terms().iter().all(|(factors, _)| factors.len() == 1);
    let is_fit = is_modest && region.accesses.iter().filter(|access| region.is_temporary(access.object)).all(is_direct);
    is_fit.then(|| (reserved, assumed_length(&bytes)))
}

impl OnLanes {
    /// What must hold before the loop, besides its being parallel.
    pub fn condition(&self) -> Expr {
        self.columns.iter().fold(true.into(), |all: Expr, column| all & column.condition.to_expr())
    }

    /// Gives each lane its columns, and computes the sizes of what `lp` reserves where lanes set aside their memory.
    pub fn prepare(&self, lp: &mut Loop, before: &mut Writer) {
        let sizes = self.reserved.iter().map(|(object, bytes)| (*object, before.fix(bytes.to_expr())));
        let sizes: FxHashMap<ObjectId, Expr> = sizes.collect();
        walk_mut(&mut lp.body, &mut |stmt| {
            if let StmtKind::Reserve { object, bytes } = &mut stmt.kind {
                *bytes = sizes[object].clone();
            }
        });
        self.columns.iter().for_each(|column| column.keep_private(lp, before));
    }
}
