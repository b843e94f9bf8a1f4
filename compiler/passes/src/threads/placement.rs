//! Tells the runtime, before the first loop that writes an array, how the array's pages should come into being.
//!
//! Where the loop leaves much of each column alone, or may use only the start of a list, huge pages would be mostly
//! waste. Where it is serial and fills the array, the team should take the page faults. The hints change no contents, and
//! do nothing to pages that are there already.

use crate::loops::{Writer, as_loop};
use crate::normalize::call_of;
use crate::normalize::tree::{any_stmt, edit_body, is_cycle};
use farro_abi::Entry;
use farro_abi::memory::{allocate, small_pages};
use farro_abi::threads::first_touch;
use farro_analysis::call_graph::CallGraph;
use farro_analysis::condition::Condition;
use farro_analysis::cost::typical_count;
use farro_analysis::effects::Effects;
use farro_analysis::jumps::IrregularLabels;
use farro_analysis::parallel::{self, Unconstrained};
use farro_analysis::poly::Poly;
use farro_analysis::region::{Access, Agent, Region, ScopeId};
use farro_ir::high::{Call, Expr, Module, Proc, Stmt, StmtKind};
use farro_ir::{Cond, ObjectId, Op};
use itertools::Itertools;
use rustc_hash::FxHashSet;

const SMALL_PAGE: i64 = 4096;
/// No smaller array has a huge page to itself.
const LEAST_BYTES: i64 = 2 << 20;

type Hint = (&'static Entry, Expr, [Expr; 2]);

/// Only procedures that run once get hints, so that these cost nothing.
pub fn add_hints(module: &mut Module, has_threads: bool) {
    let usage = CallGraph::of(module).usage;
    let runs_once = module.procs.iter_mut().zip(usage).filter(|(_, usage)| usage.callers_known && !usage.in_loop);
    runs_once.for_each(|(proc, _)| in_procedure(proc, has_threads));
}

fn in_procedure(proc: &mut Proc, has_threads: bool) {
    edit_body(proc, |proc, body| {
        let (irregular, mut written) = (IrregularLabels::of(body), FxHashSet::default());
        let mut writer = Writer::new(proc, Default::default());
        for stmt in std::mem::take(body) {
            let (alone, objects) = (std::slice::from_ref(&stmt), &writer.proc.objects);
            if is_cycle(&stmt) && !irregular.any_in(alone) {
                let is_large = |it: &ObjectId| objects.size(*it).is_none_or(|bytes| bytes >= LEAST_BYTES);
                let fresh = Effects::of_block(alone, objects).writes.into_iter().filter(is_large);
                let fresh = fresh.filter(|&it| written.insert(it)).collect_vec();
                let region = (!fresh.is_empty()).then(|| Region::of(alone, objects));
                let hints = fresh.iter().filter_map(|&it| hint(&stmt, it, region.as_ref()?, has_threads)).collect_vec();
                for (entry, condition, args) in hints {
                    // `malloc` would take a huge page for the header after a short array.
                    if args[1] == 0.into()
                        && let Some(at) = allocation_of(&args[0], &writer.block)
                    {
                        let hint = Call::runtime(entry, vec![0.into(), 0.into()], None);
                        writer.block.insert(at, StmtKind::Call(hint).at(writer.span));
                    }
                    writer
                        .when(condition, |writer| writer.push(StmtKind::Call(Call::runtime(entry, args.into(), None))));
                }
            }
            writer.block.push(stmt);
        }
        *body = writer.block;
    });
}

/// Where in `block` the memory at `start` is allocated.
fn allocation_of(start: &Expr, block: &[Stmt]) -> Option<usize> {
    let stored = block.iter().rev().find_map(|stmt| match (&stmt.kind, start) {
        (StmtKind::Store(to, value), Expr::Load(_, place)) if *to == **place => Some(value),
        (StmtKind::Assign(var, value @ Expr::Var(_)), _) if *start == (*var).into() => Some(value),
        _ => None,
    });
    let gives_it = |call: &Call| call.results.iter().any(|&var| *stored.unwrap_or(start) == var.into());
    block.iter().rposition(|stmt| call_of(stmt, allocate::ENTRY).is_some_and(gives_it))
}

fn hint(stmt: &Stmt, object: ObjectId, region: &Region, has_threads: bool) -> Option<Hint> {
    let writes = region.accesses.iter().filter(|it| it.object == object && it.writes && !region.is_temporary(object));
    // Only the first nest counts, and not a time loop round it.
    let nest = moving_loops(writes.clone().next()?, region).last().copied().unwrap_or(0);
    let writes = writes.filter(|it| region.is_within(it.scope, nest));
    let writes = writes
        .map(|it| Some((it, it.place.as_ref().filter(|_| it.agent == Agent::Statement)?)))
        .collect::<Option<Vec<_>>>()?;
    let &(first, place) = writes.first().filter(|(_, place)| region.is_known_at_entry(&place.base))?;
    let mut condition = Condition::default();
    let Some(extent) = region.extent(writes.iter().copied(), &mut condition) else {
        return (place.strides.len() == 1).then(|| (small_pages::ENTRY, true.into(), [place.base.to_expr(), 0.into()]));
    };
    let (span, used) =
        (extent.length().to_expr(), writes.iter().map(|it| typical_bytes(it.0, region)).collect::<Option<Vec<_>>>()?);
    let (args, is_large) =
        ([extent.least.to_expr(), span.clone()], condition.to_expr() & span.clone().compare(Cond::Ge, LEAST_BYTES));
    let paged = used.iter().fold(Expr::from(0), |sum, (bytes, runs)| sum + (bytes + runs * SMALL_PAGE).to_expr());
    // A wall of an array that later loops fill has only a few bytes in each column.
    let has_columns = used[0].0.to_expr().compare(Cond::Ge, used[0].1.to_expr() * (SMALL_PAGE / 16));
    let is_parallel = || {
        any_stmt(std::slice::from_ref(stmt), &|inner| {
            let lp = as_loop(inner).filter(|lp| region.scope_of(lp.index) == Some(nest));
            lp.is_some_and(|lp| {
                parallel::analyze_for_threads(
                    &Region::of(std::slice::from_ref(inner), region.objects),
                    lp,
                    &Unconstrained,
                )
                .is_ok()
            })
        })
    };
    if has_threads
        && region.exit.is_none()
        && region.enclosing(first.scope).all(|it| region.loop_of(it) == it)
        && !is_parallel()
    {
        let filled = used.iter().fold(Expr::from(0), |sum, (bytes, _)| sum + bytes.to_expr());
        return Some((first_touch::ENTRY, is_large & filled.compare(Cond::Ge, span.clone() - span / 8), args));
    }
    let is_sparse = (paged.binary(Op::Mul, 5) / 4).compare(Cond::Lt, span) & has_columns;
    (place.strides.len() > 1).then(|| (small_pages::ENTRY, is_large & is_sparse, args))
}

/// The loops whose indices the address of `write` follows, innermost first.
fn moving_loops(write: &Access, region: &Region) -> Vec<ScopeId> {
    let follows = |index| write.place.as_ref().is_some_and(|place| place.address.mentions(index));
    region
        .enclosing(write.scope)
        .filter(|&scope| region.scopes[scope].counted().is_some_and(|(index, _)| follows(index)))
        .collect()
}

/// About how many bytes `write` stores in all, and in how many runs of its innermost loop.
fn typical_bytes(write: &Access, region: &Region) -> Option<(Poly, Poly)> {
    let place = write.place.as_ref().filter(|place| region.is_known_at_entry(&place.bytes))?;

    let counts = moving_loops(write, region)
        .into_iter()
        .map(|scope| typical_count(region, scope))
        .collect::<Option<Vec<_>>>()?;
    let product = |counts: &[Poly]| counts.iter().fold(Poly::from(1), |all, count| all * count);
    Some((product(&counts) * &place.bytes, product(counts.get(1..).unwrap_or_default())))
}
