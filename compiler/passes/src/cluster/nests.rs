//! Finds the loop nests whose iterations may run on different ranks, and the loops along which they may be cut.

use super::classes::Class;
use super::inspect::{self, Inspector};
use super::needs::Needs;
use super::panel::as_mark;
use super::program::Program;
use super::roles::Role;
use super::touches::{Axis, Describer, Touch};
use crate::Settings;
use crate::loops::{as_loop, has_inner_loop, substitute};
use crate::normalize::tree::{any_stmt, assigned_vars, is_cycle};
use farro_abi::dist::MOST_AXES;
use farro_analysis::condition::Condition;
use farro_analysis::liveness::Liveness;
use farro_analysis::parallel::{self, LOOP, Parallel};
use farro_analysis::poly::Poly;
use farro_analysis::region::{Access, Agent, Region, ScopeId};
use farro_analysis::surroundings::Frame;
use farro_ir::ObjectId;
use farro_ir::high::{Block, Loop, LoopKind, Proc, Stmt, StmtKind, Var, walk, walk_mut};
use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// A loop with a smaller constant count is not cut.
const FEWEST_ITERATIONS: i64 = 2;
/// A nest that can be cut only along fewer iterations leaves that to the loops inside it, if it has any.
const FEWEST_AROUND_LOOPS: i64 = 8;

pub struct Nest {
    /// Outer loops first.
    pub axes: Vec<Axis>,
    pub parallel: Parallel,
    pub needs: Needs,
    pub inspectors: Vec<Inspector>,
    /// In cycles.
    pub work: Poly,
    /// Where each array reduction with no known extent starts.
    pub anchors: FxHashMap<ObjectId, Poly>,
    /// It has loops or calls inside, or lies in a loop.
    pub is_substantial: bool,
    /// It lies in a loop that holds only nests which are known to be small.
    pub is_minor: bool,
    /// Its iterations differ in work, or it covers less and less of its arrays.
    pub is_triangular: bool,
    pub is_copy: bool,
    /// Where the macrotasks are that its iterations stand for, if they do.
    pub tasks: Vec<farro_source::Span>,
}

impl Nest {
    /// Those that it describes to the runtime.
    pub fn classes(&self) -> impl Iterator<Item = Class> {
        self.needs.touches.iter().map(|touch| touch.class).chain(self.inspectors.iter().map(|it| it.class))
    }
}

struct Finder<'a> {
    program: &'a Program<'a>,
    proc: &'a Proc,
    at: usize,
    settings: &'a Settings,
    spare: [Var; MOST_AXES + 1],
    frame: &'a Frame<'a>,
    /// The loops around the statement at hand, outermost first.
    cycles: Vec<&'a Stmt>,
    found: IndexMap<Var, Nest>,
}

/// The outermost nests of the procedure at position `at`, by the index of their outer loop.
pub fn find(
    program: &Program,
    at: usize,
    spare: [Var; MOST_AXES + 1],
    in_loop: bool,
    settings: &Settings,
) -> FxHashMap<Var, Nest> {
    let proc = &program.module.procs[at];
    let liveness = Liveness::of(proc);
    let frame = &Frame::of(proc, &liveness, !settings.strict_arithmetic);
    let mut finder =
        Finder { program, proc, at, settings, spare, frame, cycles: Vec::new(), found: Default::default() };
    finder.block(&proc.body, in_loop);
    finder.found.into_iter().collect()
}

/// `nest` with each of the loops running only the iteration that is paired with it.
fn one_iteration(nest: &[Stmt], loops: &[(Var, Var)]) -> Block {
    let mut copy = nest.to_vec();
    walk_mut(&mut copy, &mut |stmt| {
        if let StmtKind::Loop(lp) = &mut stmt.kind
            && let Some(&(_, iteration)) = loops.iter().find(|(index, _)| *index == lp.index)
        {
            substitute(&mut lp.body, lp.index, &iteration.into());
            lp.count = 1.into();
        }
    });
    copy
}

/// Whether `count` rises or falls by one with `index`.
fn is_sloped(count: &Poly, index: Var) -> bool {
    count.linear_in(index).and_then(|(step, _)| step.as_constant()).is_some_and(|step| step.abs() == 1)
}

fn has_enough(count: &Poly, fewest: i64) -> bool {
    count.as_constant().is_none_or(|count| count >= fewest)
}

fn is_plain(parallel: &Parallel) -> bool {
    let is_searching = parallel.picks.iter().any(|(order, _)| order.is_some());
    !is_searching && parallel.array_reductions.is_empty() && parallel.scratch.is_empty()
}

impl<'a> Finder<'a> {
    fn block(&mut self, block: &'a [Stmt], in_loop: bool) {
        for (at, stmt) in block.iter().enumerate() {
            if block[..at].last().and_then(as_mark).is_some() {
                continue;
            }
            let lp = as_loop(stmt);
            let mut nest = lp.and_then(|lp| self.nest(stmt, lp, false));
            if nest.is_none() {
                let (before, depth) = (self.found.len(), self.cycles.len());
                self.cycles.extend(is_cycle(stmt).then_some(stmt));
                stmt.blocks().into_iter().for_each(|inner| self.block(inner, in_loop || is_cycle(stmt)));
                self.cycles.truncate(depth);
                let is_small =
                    |nest: &Nest| nest.work.as_constant().is_some_and(|work| work < super::least_work(self.settings));
                if is_cycle(stmt) && self.found[before..].values().all(is_small) {
                    self.found[before..].values_mut().for_each(|nest| nest.is_minor = true);
                }
                // Ranks that take turns gain no time, but they need not gather the arrays.
                let is_sweep =
                    |nest: &Nest| nest.needs.touches.iter().any(|touch| touch.subscripts.iter().any(|it| it.moves()));
                nest =
                    lp.filter(|_| self.found.len() == before).and_then(|lp| self.nest(stmt, lp, true)).filter(is_sweep);
            }
            if let Some((lp, mut nest)) = lp.zip(nest) {
                nest.is_substantial =
                    (nest.is_substantial || in_loop) && !matches!(nest.axes[..], [Axis { is_ordered: true, .. }]);
                nest.is_triangular |= has_inner_loop(lp)
                    && self
                        .cycles
                        .iter()
                        .filter_map(|it| as_loop(it))
                        .any(|outer| is_sloped(&nest.axes[0].count, outer.index));
                self.found.insert(lp.index, nest);
            }
        }
    }

    /// `region` consists of `lp`, which stands in the place of `outer`.
    fn analyze(&self, region: &Region, lp: &Loop, outer: &Loop) -> Option<Parallel> {
        parallel::analyze(region, lp, &self.frame.around(outer, true))
            .ok()
            .filter(|parallel| parallel.lockstep.is_none())
    }

    /// With `in_turn`, the outer loop need not be parallel even where no other is.
    fn nest(&self, stmt: &Stmt, lp: &Loop, in_turn: bool) -> Option<Nest> {
        let alone = std::slice::from_ref(stmt);
        let is_unfit = |stmt: &Stmt| match &stmt.kind {
            StmtKind::Call(call) => {
                !matches!(self.program.roles.of(call), Role::Own(_) | Role::Everywhere | Role::Allocate | Role::Free)
            }
            _ => false,
        };
        if self.frame.irregular.any_in(alone) || any_stmt(alone, &is_unfit) {
            return None;
        }
        let region = Region::of(alone, &self.proc.objects);
        if region.ordered.is_some() || region.exit.is_some() {
            return None;
        }
        let (axes, parallel) = self.axes(stmt, lp, &region, in_turn)?;
        let has_calls = !region.calls.is_empty();
        let is_best = |axis: &&Axis| !axis.is_ordered || axes.iter().all(|it| it.is_ordered);
        let is_short = axes.iter().filter(is_best).all(|axis| !has_enough(&axis.count, FEWEST_AROUND_LOOPS));
        (!is_short || !has_inner_loop(lp) && !has_calls).then_some(())?;
        let is_parallel = |region: &Region, inner: &Loop| self.analyze(region, inner, inner).is_some();
        let work = super::estimate::work(alone, &region, is_parallel, self.settings);
        let (mut needs, anchors) = self.describe(alone, &axes, &parallel)?;
        let may_inspect = matches!(axes[..], [Axis { is_ordered: false, .. }]) && self.frame.irregular.is_empty();
        let inspectors = if may_inspect { inspect::plan(lp, &region, &self.cycles, &mut needs) } else { Vec::new() };
        let is_triangular =
            region.scopes.iter().filter_map(|scope| scope.counted()).any(|(_, count)| is_sloped(count, lp.index));
        Some(Nest {
            is_copy: parallel.picks.is_empty() && is_plain(&parallel) && super::copies::only_copies(alone),
            axes,
            parallel,
            needs,
            inspectors,
            work,
            anchors,
            is_substantial: has_inner_loop(lp) || has_calls,
            is_minor: false,
            tasks: Vec::new(),
            is_triangular,
        })
    }

    fn axes(&self, stmt: &Stmt, lp: &Loop, region: &Region, in_turn: bool) -> Option<(Vec<Axis>, Parallel)> {
        let (count, independent) = (Poly::of(&lp.count), self.analyze(region, lp, lp));
        let is_ordered = independent.is_none();
        // Only memory and reductions pass from rank to rank.
        let mut parallel =
            independent.or_else(|| parallel::classify_variables(region, lp, &self.frame.around(lp, true)).ok())?;
        let mut axes = vec![Axis { iteration: self.spare[0], count, loops: vec![lp.index], is_ordered }];
        let mut groups = if is_plain(&parallel) && !in_turn { inner_groups(region) } else { Vec::new() };
        groups.retain(|(count, loops)| {
            has_enough(count, FEWEST_ITERATIONS) && self.is_sealed(stmt, region, loops, &parallel)
        });
        for (count, loops) in &groups {
            let is_free =
                axes.len() < MOST_AXES && axes.iter().all(|axis| axis.loops.iter().all(|it| !loops.contains(it)));
            if let Some(independence) = is_free.then(|| self.inner_axis(stmt, lp, region, count, loops)).flatten() {
                axes.push(Axis {
                    iteration: self.spare[axes.len()],
                    count: count.clone(),
                    loops: loops.clone(),
                    is_ordered: false,
                });
                parallel.independence.and_all(independence);
            }
        }
        // A wavefront: no dependence leads back along the loops directly inside.
        let is_forward = |(_, loops): &(Poly, Vec<Var>)| {
            let rows: Vec<ScopeId> = loops.iter().filter_map(|&index| region.scope_of(index)).sorted().collect();
            rows.iter().all(|&row| region.scopes[row].parent == LOOP) && region.lean(&rows) == Some(0)
        };
        if is_ordered && axes.len() == 1 && !in_turn {
            let (count, loops) = groups.into_iter().find(is_forward)?;
            axes.push(Axis { iteration: self.spare[1], count, loops, is_ordered });
        }
        Some((axes, parallel))
    }

    /// Whether only reductions pass between the inner `loops` and the statements around them, which every rank that
    /// has a piece runs in full.
    fn is_sealed(&self, stmt: &Stmt, region: &Region, loops: &[Var], parallel: &Parallel) -> bool {
        let (mut is_sealed, mut outside) = (true, vec![stmt.clone()]);
        let is_reduced = |var: &Var| parallel.reductions.iter().any(|reduction| reduction.var == *var);
        walk(&outside, &mut |inner| {
            if let Some(lp) = as_loop(inner).filter(|it| loops.contains(&it.index)) {
                let own = Region::of(std::slice::from_ref(inner), region.objects);
                let escapes =
                    |var: &Var| own.exposed.contains_key(var) || self.frame.liveness.is_live_after(lp.index, *var);
                is_sealed &= own.exit.is_none() && own.assigned.keys().all(|var| is_reduced(var) || !escapes(var));
            }
        });
        walk_mut(&mut outside, &mut |inner| match &mut inner.kind {
            StmtKind::Loop(inner) if loops.contains(&inner.index) => inner.body.clear(),
            _ => {}
        });
        let rest = Region::of(&outside, region.objects);
        let uses_result = |access: &Access| region.effects.may_write(access.object, region.objects);
        is_sealed
            && !assigned_vars(&outside).iter().any(is_reduced)
            && !rest.accesses.iter().any(uses_result)
            && rest.calls.is_empty()
    }

    /// Tests the inner `loops` as if they were one loop around the nest. Returns what must hold for them to be that.
    fn inner_axis(&self, stmt: &Stmt, lp: &Loop, region: &Region, count: &Poly, loops: &[Var]) -> Option<Condition> {
        let index = self.spare[MOST_AXES];
        let pairs: Vec<(Var, Var)> = loops.iter().map(|&inner| (inner, index)).collect();
        let around =
            Loop::new(LoopKind::Generated, index, count.to_expr(), one_iteration(std::slice::from_ref(stmt), &pairs));
        let whole = [StmtKind::Loop(around.clone()).at(stmt.span)];
        Some(self.analyze(&Region::of(&whole, region.objects), &around, lp).filter(is_plain)?.independence)
    }

    fn describe(
        &self,
        nest: &[Stmt],
        axes: &[Axis],
        parallel: &Parallel,
    ) -> Option<(Needs, FxHashMap<ObjectId, Poly>)> {
        let pairs: Vec<(Var, Var)> =
            axes.iter().flat_map(|axis| axis.loops.iter().map(|&index| (index, axis.iteration))).collect();
        let block = one_iteration(nest, &pairs);
        let (region, classes) = (Region::of(&block, &self.proc.objects), &self.program.classes);
        let is_private = |object| {
            parallel.scratch.iter().any(|it| it.object == object)
                || parallel.array_reductions.iter().any(|it| it.object == object)
        };
        let mut needs = self.program.needs(&block, &region, axes, self.at, |access| !is_private(access.object));
        let describer = Describer { region: &region, axes, classes, proc: self.at };
        for scratch in &parallel.scratch {
            if scratch.is_copied_in {
                needs.touches.push(describer.extent(scratch.object, &scratch.extent, false)?);
            }
            if scratch.last_iteration_wins.is_some() {
                let facts = vec![Poly::from(axes[0].iteration) + 1 - &axes[0].count];
                needs.touches.push(Touch { facts, ..describer.extent(scratch.object, &scratch.extent, true)? });
            }
        }
        let mut anchors = FxHashMap::default();
        for array in parallel.array_reductions.iter().filter(|array| array.extent.is_none()) {
            let places = region.movable_places(array.object)?;
            let (_, first) = places.first()?;
            let rises = |stride: &Poly| stride.as_constant().is_some_and(|stride| stride > 0);
            let starts_alike =
                places.iter().all(|(_, it)| it.base == first.base && it.strides.first().is_none_or(rises));
            (starts_alike && region.is_known_at_entry(&first.base) && !first.base.mentions(axes[0].iteration))
                .then_some(())?;
            anchors.insert(array.object, first.base.clone());
        }
        // Addresses differ from rank to rank, so none may travel.
        let is_safe = !needs.has_stray_write && needs.written().all(|class| classes.pointee(class).is_none());
        // Writes through an index array would have to be told apart element by element.
        let stays =
            |touch: &Touch| touch.writes && touch.facts.is_empty() && !touch.subscripts.iter().any(|it| it.moves());
        // What is gathered beforehand misses the writes of earlier ranks.
        let is_stale = axes[0].is_ordered && needs.written().any(|class| needs.gathers.contains(&class));
        (is_safe && !is_stale && !needs.touches.iter().any(stays)).then_some((needs, anchors))
    }
}

/// Sets of inner loops with one count, such that each store lies in one loop of a set. Outer ones come first.
fn inner_groups(region: &Region) -> Vec<(Poly, Vec<Var>)> {
    let around = |scope: ScopeId| {
        let loops = region.enclosing(scope).filter(|&it| it != LOOP).filter_map(|it| region.scopes[it].counted());
        loops.filter(|(_, count)| region.is_known_at_entry(count)).collect::<Vec<_>>()
    };
    let dimension =
        |access: &Access, index: Var| access.place.as_ref()?.indices.iter().rev().position(|it| it.mentions(index));
    let lasts = |access: &&Access| !region.is_temporary(access.object) && access.agent != Agent::Callee;
    let stores: Vec<&Access> = region.accesses.iter().filter(lasts).filter(|access| access.writes).collect();
    let deepest = region.accesses.iter().filter(lasts).max_by_key(|access| around(access.scope).len());
    let Some(first) = stores.first().copied().or(deepest) else { return Vec::new() };
    let group = |(index, count): (Var, &Poly)| {
        let mut loops = vec![index];
        for store in &stores {
            let alike = around(store.scope).into_iter().filter(|(_, own)| *own == count).map(|(own, _)| own);
            let own =
                alike.max_by_key(|&own| (loops.contains(&own), dimension(store, own) == dimension(first, index)))?;
            loops.extend((!loops.contains(&own)).then_some(own));
        }
        let is_single =
            |store: &&Access| around(store.scope).iter().filter(|(own, _)| loops.contains(own)).count() == 1;
        stores.iter().all(is_single).then(|| (count.clone(), loops))
    };
    around(first.scope).into_iter().rev().filter_map(group).collect()
}
