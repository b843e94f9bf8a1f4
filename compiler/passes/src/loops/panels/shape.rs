//! Recognises a loop that takes one pivot column after another, and sweeps the other columns with each.

use crate::loops::as_loop;
use crate::loops::fuse::is_plainly_parallel;
use crate::normalize::tree::any_stmt;
use farro_analysis::parallel::LOOP;
use farro_analysis::poly::Poly;
use farro_analysis::region::{Access, Region, ScopeId, ScopeKind};
use farro_ir::high::{Expr, Loop, Ref, Stmt, StmtKind, Var};
use farro_ir::{ObjectId, Objects, Op};
use itertools::Itertools;
use rustc_hash::FxHashSet;

/// Polynomials are in the indices of the nest and in what holds before it. An array's last subscript is its column.
pub struct Factorization {
    /// The column that an iteration works on outside its sweeps. It rises by one each time.
    pub pivot: Poly,
    pub sweeps: Vec<Sweep>,
    /// The arrays that sweeps write.
    pub arrays: FxHashSet<ObjectId>,
    /// The first column of each, and how far apart its columns lie.
    pub columns: Vec<(Ref, Expr)>,
}

/// A parallel loop whose iterations each write one column of the arrays.
pub struct Sweep {
    /// The loop as the program has it.
    pub stmt: Stmt,
    pub index: Var,
    /// The column of its first iteration, and whether that is known not to lie before the pivot.
    pub first: Poly,
    pub starts_in_panel: bool,
    /// By the order of its loads: what each reads, if the loop round the sweep may change that later.
    pub shared: Vec<Option<Shared>>,
}

/// The elements `first..=last` along one dimension of an array.
#[derive(Clone, PartialEq)]
pub struct Shared {
    object: ObjectId,
    base: Poly,
    subscripts_and_strides: Vec<(Poly, Poly)>,
    is_long: bool,
    pub dimension: usize,
    pub first: Expr,
    pub last: Expr,
    /// Over all pivots, they lie among the `longest` from `origin` on.
    pub origin: Expr,
    pub longest: Expr,
}

impl Shared {
    /// The element at `position`, or the component that lies `offset` bytes into it.
    pub fn element(&self, offset: i64, position: Expr) -> Ref {
        let start = Ref::new(self.object, self.base.to_expr()).field(offset);
        self.subscripts_and_strides.iter().enumerate().fold(start, |place, (at, (subscript, stride))| {
            place.at(if at == self.dimension { position.clone() } else { subscript.to_expr() }, stride.to_expr())
        })
    }
}

/// `region` consists of `lp`. `is_live` says whether a variable is read after the loop with some index.
pub fn of(lp: &Loop, region: &Region, is_live: &dyn Fn(Var, Var) -> bool) -> Option<Factorization> {
    let (mut loops, mut sweeps, mut arrays) = (Vec::new(), Vec::new(), FxHashSet::default());
    loops_in(&lp.body, &mut loops);
    for stmt in loops {
        let index = as_loop(stmt)?.index;
        let Some((first, written)) = columns_written(region.scope_of(index)?, region) else { continue };
        let alone = Region::of(std::slice::from_ref(stmt), region.objects);
        let is_self_contained = alone.exposed.is_empty() && !alone.assigned.keys().any(|&var| is_live(index, var));
        (is_self_contained && is_plain(stmt, region.objects)).then_some(())?;
        arrays.extend(written);
        sweeps.push(Sweep { stmt: stmt.clone(), index, first, starts_in_panel: false, shared: Vec::new() });
    }
    let mut pivot = None;
    for access in &region.accesses {
        let holds_access = |index| region.scope_of(index).is_some_and(|scope| region.is_within(access.scope, scope));
        let sweep = sweeps.iter_mut().find(|sweep| holds_access(sweep.index));
        if arrays.iter().any(|&array| array != access.object && region.objects.may_overlap(array, access.object)) {
            return None;
        }
        let mut is_own = false;
        if arrays.contains(&access.object) {
            let model = region.accesses.iter().find(|other| other.object == access.object)?.place.as_ref()?;
            let column = access.place.as_ref().filter(|place| region.have_one_shape(place, model))?.indices.last()?;
            is_own = sweep.as_ref().is_some_and(|sweep| *column == &sweep.first + Poly::from(sweep.index));
            (is_own || *pivot.get_or_insert(column) == column).then_some(())?;
        }
        if let Some(sweep) = sweep.filter(|_| !access.writes) {
            let may_change = !is_own && region.effects.may_write(access.object, region.objects);
            sweep.shared.push(if may_change { Some(shared(access, region)?) } else { None });
        }
    }
    let pivot = pivot?.clone();
    sweeps.iter_mut().for_each(|sweep| sweep.starts_in_panel = region.is_nonnegative(&(&sweep.first - &pivot), LOOP));
    let (step, start) = pivot.linear_in(lp.index)?;
    let reuses_columns = sweeps.iter().flat_map(|sweep| sweep.shared.iter().flatten()).any(|shared| shared.is_long);
    let is_fit = step == 1.into() && region.is_known_at_entry(&start) && reuses_columns;
    let layout = |&array: &ObjectId| {
        let model = region.accesses.iter().find(|access| access.object == array)?.place.as_ref()?;
        Some((Ref::new(array, model.base.to_expr()), model.strides.last()?.to_expr()))
    };
    let columns = arrays.iter().sorted().map(layout).collect::<Option<_>>()?;
    is_fit.then_some(Factorization { pivot, sweeps, arrays, columns })
}

/// The loops of `block` that lie in no other.
fn loops_in<'a>(block: &'a [Stmt], loops: &mut Vec<&'a Stmt>) {
    for stmt in block {
        match stmt.kind {
            StmtKind::Loop(_) => loops.push(stmt),
            StmtKind::Repeat(_) => {}
            _ => stmt.blocks().into_iter().for_each(|inner| loops_in(inner, loops)),
        }
    }
}

fn is_plain(sweep: &Stmt, objects: &Objects) -> bool {
    use StmtKind::{Call, Copy, Fill, Reserve};
    let is_foreign = |stmt: &Stmt| matches!(stmt.kind, Call(_) | Copy { .. } | Fill { .. } | Reserve { .. });
    !any_stmt(std::slice::from_ref(sweep), &is_foreign) && is_plainly_parallel(sweep, objects)
}

/// Whether code in the outer loop's body can compute `poly`.
fn follows_from_pivot(poly: &Poly, region: &Region) -> bool {
    let pivot = region.scopes[LOOP].counted().map(|(index, _)| Expr::from(index));
    pivot.is_some_and(|pivot| region.is_known_at_entry(&poly.substitute(&pivot, &0.into())))
}

/// Where each iteration of the loop `scope` writes only the next column: the first column, and the arrays.
fn columns_written(scope: ScopeId, region: &Region) -> Option<(Poly, Vec<ObjectId>)> {
    let (index, _) = region.scopes[scope].counted()?;
    let (mut first, mut written) = (None, Vec::new());
    for write in region.accesses.iter().filter(|access| access.writes && region.is_within(access.scope, scope)) {
        let subscripts = &write.place.as_ref()?.indices;
        let (step, start) = subscripts.last()?.linear_in(index)?;
        (step == 1.into() && follows_from_pivot(&start, region)).then_some(())?;
        (*first.get_or_insert(start.clone()) == start).then_some(())?;
        written.push(write.object);
    }
    // A loop that only fills a vector works on the pivot, unless it fills it from a row.
    let first = first?;
    let is_row = |subscripts: &[Poly]| subscripts.len() > 1 && subscripts.last() == Some(&(&first + Poly::from(index)));
    let mut inside = region.accesses.iter().filter(|access| region.is_within(access.scope, scope));
    inside
        .any(|access| access.place.as_ref().is_some_and(|place| is_row(&place.indices)))
        .then(|| (first.clone(), written))
}

/// What `access` reads in one run of its sweep, where all of that is safe to read beforehand.
fn shared(access: &Access, region: &Region) -> Option<Shared> {
    let place = access.place.as_ref()?;
    let dimension = place.indices.iter().position(|it| !follows_from_pivot(it, region)).unwrap_or(0);
    let subscript = place.indices.get(dimension).cloned().unwrap_or_default();
    let (least, most) = (region.least(&subscript, access.scope, LOOP)?, region.most(&subscript, access.scope, LOOP)?);
    let origin = region.least(&least, LOOP, 0).filter(|origin| region.is_known_at_entry(origin))?;
    let longest = region.most(&(&most - &origin + 1), LOOP, 0).filter(|longest| region.is_known_at_entry(longest))?;
    let others = place.indices.iter().skip(dimension + 1);
    let mut needed = others.chain(&place.strides).chain([&least, &most, &place.base]);
    needed.all(|poly| follows_from_pivot(poly, region)).then_some(())?;
    let (mut first, mut last) = (least.to_expr(), most.to_expr());
    let is_conditional = |scope: ScopeId| matches!(region.scopes[scope].kind, ScopeKind::Conditional);
    let mut in_sweep = region.enclosing(access.scope).take_while(|&scope| region.loop_of(scope) != LOOP);
    match (place.strides.len() == 2 && dimension == 0).then(|| place.bytes_of_dimension(0)).flatten() {
        // Under a condition the bounds may be too wide, but the whole of a column is there.
        Some(bytes) => {
            first = first.binary(Op::Max, 0);
            last = last.binary(Op::Min, bytes / place.strides[0].to_expr() - 1);
        }
        _ if in_sweep.any(is_conditional) => return None,
        _ => {}
    }
    let mut subscripts = place.indices.clone();
    subscripts.iter_mut().skip(dimension).take(1).for_each(|varying| *varying = 0.into());
    Some(Shared {
        object: access.object,
        base: place.base.clone(),
        subscripts_and_strides: subscripts.into_iter().zip(place.strides.clone()).collect(),
        is_long: least != most,
        dimension,
        first,
        last,
        origin: origin.to_expr(),
        longest: longest.to_expr(),
    })
}
