//! Estimates a nest's computation from the machine's description. The runtime adds memory traffic and messages once it
//! knows the sizes.

use crate::Settings;
use crate::loops::{Writer, has_inner_loop};
use farro_abi::dist::Machine;
use farro_analysis::cost::{Pricer, recurrence_latency};
use farro_analysis::poly::Poly;
use farro_analysis::region::{Access, Region};
use farro_ir::Op;
use farro_ir::high::{Expr, Loop, Ref, Stmt, StmtKind, Var};

/// How many messages' time a nest must take before the runtime is asked whether to share it.
const MESSAGES_FOR_SHARING: f64 = 8.0;
/// Loads, stores and arithmetic issue side by side, so a steady loop takes this many times less than their added prices.
const OVERLAP: f64 = 2.2;
/// About how many iterations of the parallel loop around a recurrence run in step through it.
const IN_STEP: f64 = 3.0;
/// What a term of a blocked matrix product takes, with its share of the packing.
const OPERATIONS_A_TERM: f64 = 2.0;
const LANE_BYTES: f64 = 8.0;

pub fn least_work(settings: &Settings) -> i64 {
    (settings.machine.costs.message * MESSAGES_FOR_SHARING) as i64
}

/// The cycles that one thread takes over `nest`, which `region` consists of, with its data in cache.
pub fn work(nest: &[Stmt], region: &Region, is_parallel: impl Fn(&Region, &Loop) -> bool, settings: &Settings) -> Poly {
    let (costs, pricer) = (&settings.machine.costs, Pricer::scalar(&settings.machine.costs));
    let speedup = |lp: &Loop| {
        if has_inner_loop(lp) {
            return 1.0;
        }
        let added = pricer.block(&lp.body, lp.index, &|_| None) + costs.operation;
        if is_product(lp, region) {
            return added * costs.lanes / (OPERATIONS_A_TERM * costs.operation);
        }
        let alone = [StmtKind::Loop(lp.clone()).at(nest[0].span)];
        let own = Region::of(&alone, region.objects);
        // How many lanes one load fills. A step that is not constant is most often that of a contiguous argument.
        let filled = |access: &Access| match access.place.as_ref().and_then(|it| it.address.linear_in(lp.index)) {
            Some((step, _)) => costs.lanes * LANE_BYTES / step.as_constant().map_or(LANE_BYTES, |it| it.abs() as f64),
            None => 1.0,
        };
        if is_parallel(&own, lp) {
            return OVERLAP * own.accesses.iter().map(filled).fold(2.0 * costs.lanes, f64::min).max(1.0);
        }
        // What one iteration hands to the next stays in a register.
        let busy = (added - costs.load).max(costs.operation) / OVERLAP;
        added / busy.max(recurrence_latency(lp, &own, costs) / IN_STEP)
    };
    pricer.work(region, nest, &speedup) + region.work_of_calls()
}

/// Whether the innermost `lp` of `region` only multiplies and adds elements that a loop around it uses again and again.
fn is_product(lp: &Loop, region: &Region) -> bool {
    let Some(scope) = region.scope_of(lp.index) else { return false };
    let indices: Vec<Var> = region.enclosing(scope).filter_map(|it| Some(region.scopes[it].counted()?.0)).collect();
    let is_reused = |access: &Access| {
        access.place.as_ref().is_some_and(|place| indices.iter().any(|&index| region.ignores(&place.address, index)))
    };
    let accumulates = |stmt: &Stmt| matches!(stmt.exprs().last(), Some(Expr::Op(Op::Fma | Op::Add | Op::Sub, ..)));
    let accesses: Vec<&Access> = region.accesses.iter().filter(|access| access.scope == scope).collect();
    matches!(&lp.body[..], [only] if accumulates(only))
        && indices.len() == 3
        && (2..=4).contains(&accesses.len())
        && accesses.into_iter().all(is_reused)
}

/// The address of a [`Machine`].
pub fn describe_machine(settings: &Settings, writer: &mut Writer) -> Expr {
    let (machine, costs) = (&settings.machine, &settings.machine.costs);
    let words: [i64; size_of::<Machine>() / 8] = [
        costs.message as i64,
        (costs.message_byte * 1024.0) as i64,
        (costs.memory_byte * 1024.0) as i64,
        i64::from(machine.caches.second_kib) * 1024,
        least_work(settings),
        (machine.gigahertz * 1e9) as i64,
    ];
    let record = Ref::start(writer.proc.new_local(Some(size_of::<Machine>() as u64)));
    (0..).zip(words).for_each(|(at, word)| writer.push(StmtKind::Store(record.clone().field(at * 8), word.into())));
    record.address()
}
