//! Inspectors: dry runs that work out only a loop's addresses, so that the runtime can look for dependences.
//!
//! Where each iteration touches what the first does, perhaps shifted, one iteration shows all. That settles work arrays
//! and subscripts that are too intricate to reason about. Index arrays need a run through all iterations. The runtime
//! keeps each verdict for as long as the values that it came from stay the same.

use super::call_runtime;
use super::slice::{Slice, Touch, collapse, skip_repeats, slice};
use crate::Context;
use crate::loops::{Writer, reads, substitute};
use crate::normalize::tree::{any_stmt, is_cycle, size};
use crate::outline::{Interface, outline};
use farro_abi::threads::{WATCH_DISJOINT, WATCH_INPUT, WATCH_PRIVATE, WATCH_SHIFTED, inspect, shadow_watch};
use farro_analysis::bounds::Interval;
use farro_analysis::condition::Condition;
use farro_analysis::coverage::Scratch;
use farro_analysis::poly::Poly;
use farro_analysis::region::Region;
use farro_ir::high::{Expr, Loop, LoopKind, Ref, Stmt, StmtKind, Var, walk, walk_mut};
use farro_ir::{Cond, ObjectId, Op, Scalar, Symbol};
use itertools::Itertools;

/// The cycles that the runtime spends on one touch, and how often an inner loop is taken to run.
const TOUCH_COST: i64 = 12;
const INNER_COUNT: i64 = 12;
/// With fewer iterations, even a dry run of one costs too much.
const FEWEST_ITERATIONS: i64 = 16;
/// The largest inspector, as `size` measures it.
const LARGEST: usize = 6000;

#[derive(Clone, PartialEq)]
enum Role {
    /// Each iteration must keep to its own elements.
    Disjoint,
    /// The same, where each touches what the one before did, this many bytes further on.
    Shifted(Expr),
    /// All touch the same elements, and must write each before they read it.
    Private(ObjectId),
}

pub struct Inspector {
    slice: Slice,
    roles: Vec<Role>,
}

/// The inspectors that can clear the `doubtful` arrays of `lp`, which `region` consists of.
pub fn plan(lp: &Loop, doubtful: &[ObjectId], region: &Region) -> Option<Vec<Inspector>> {
    let groups = overlapping_groups(doubtful, region);
    let roles = groups.iter().map(|group| Some(role(&slice(lp, &[group], region)?, group, lp, region)));
    let all = groups.iter().zip(roles.collect::<Option<Vec<_>>>()?);
    let kinds: (Vec<_>, Vec<_>) = all.partition(|(_, role)| *role == Role::Disjoint);
    let inspector = |kind: Vec<(&Vec<ObjectId>, Role)>| {
        let (groups, roles): (Vec<&[ObjectId]>, Vec<Role>) =
            kind.into_iter().map(|(group, role)| (&group[..], role)).unzip();
        let mut slice = slice(lp, &groups, region)?;
        collapse(&mut slice.body, |slot| matches!(roles.get(slot), Some(Role::Private(_))));
        skip_repeats(&mut slice.body, region.objects);
        let can_pass = roles[0] != Role::Disjoint || slice.slots > roles.len() && writes_move_on(&slice.body, lp.index);
        (can_pass && size(&slice.body) <= LARGEST).then_some(Inspector { slice, roles })
    };
    [kinds.0, kinds.1].into_iter().filter(|kind| !kind.is_empty()).map(inspector).collect()
}

/// False if the address of some write does not follow from `index`, so that it is bound to be repeated.
fn writes_move_on(slice: &[Stmt], index: Var) -> bool {
    let mut moving = vec![index];

    loop {
        let known = moving.len();
        walk(slice, &mut |stmt| match &stmt.kind {
            StmtKind::Assign(var, value) if !moving.contains(var) && moves(value, &moving) => moving.push(*var),
            _ => {}
        });
        if moving.len() == known {
            return !any_stmt(slice, &|stmt| {
                Touch::of(stmt).is_some_and(|it| it.writes && !moves(&it.address, &moving))
            });
        }
    }
}

fn moves(expr: &Expr, moving: &[Var]) -> bool {
    match expr {
        Expr::Var(var) => moving.contains(var),
        // As the time level of a leapfrog scheme does, it soon comes round again.
        Expr::Op(Op::Rem | Op::And, _, args)
            if args[1].as_int().is_some_and(|it| (0..FEWEST_ITERATIONS).contains(&it)) =>
        {
            false
        }
        _ => {
            let mut any = false;
            expr.for_each_operand(|operand| any |= moves(operand, moving));
            any
        }
    }
}

/// The doubtful arrays, each with all that the loop touches and that may overlap it.
fn overlapping_groups(doubtful: &[ObjectId], region: &Region) -> Vec<Vec<ObjectId>> {
    let touched = region.accesses.iter().map(|access| access.object).unique().collect_vec();
    let mut groups: Vec<Vec<ObjectId>> = Vec::new();
    for &array in doubtful {
        let mut group = touched.iter().copied().filter(|&other| region.objects.may_overlap(array, other)).collect_vec();
        let linked = groups.extract_if(.., |other| other.iter().any(|id| group.contains(id))).concat();
        group.extend(linked);
        groups.push(group.into_iter().unique().collect());
    }
    groups
}

/// `slice` watches only `group`.
fn role(slice: &Slice, group: &[ObjectId], lp: &Loop, region: &Region) -> Role {
    let is_fixed = |step: &Poly| {
        let varies = |node: &Expr| matches!(node, Expr::Var(var) if region.assigned.contains_key(var));
        region.is_known_at_entry(step) && !step.to_expr().any(varies)
    };
    let mut steps = Vec::new();
    walk(&slice.body, &mut |stmt| match Touch::of(stmt) {
        Some(touch) if touch.slot == 0 && !reads(&touch.bytes, lp.index) => {
            steps.push(Poly::of(&touch.address).linear_in(lp.index).map(|(step, _)| step).filter(is_fixed));
        }
        _ if stmt.exprs().iter().any(|expr| reads(expr, lp.index)) => steps.push(None),
        _ => {}
    });
    let is_written_first = region.accesses.iter().find(|it| group.contains(&it.object)).is_some_and(|it| it.writes);
    match (steps.into_iter().all_equal_value(), group) {
        (Ok(Some(step)), [array]) if step.is_zero() && is_written_first => Role::Private(*array),
        (Ok(Some(step)), _) if !step.is_zero() => Role::Shifted(step.to_expr()),
        _ => Role::Disjoint,
    }
}

impl Inspector {
    /// Whether it runs only the first iteration. Only then does its verdict depend on nothing but the program's data.
    pub fn is_brief(&self) -> bool {
        self.roles[0] != Role::Disjoint
    }

    pub fn private_arrays(&self) -> impl Iterator<Item = ObjectId> {
        self.roles.iter().filter_map(|role| if let Role::Private(array) = role { Some(*array) } else { None })
    }

    /// Appends the inspection of `lp`, which takes `work` cycles and whose count is a constant or a variable. Returns
    /// the verdict, and the scratch arrays that go with it.
    pub fn run(self, lp: &Loop, work: &Expr, writer: &mut Writer, context: &mut Context) -> (Expr, Vec<Scratch>) {
        let (is_brief, Inspector { slice: Slice { body, slots }, roles }) = (self.is_brief(), self);
        let price = if is_brief { 0.into() } else { lp.count.clone() * cost(&body) };
        let (shadow, index) = (writer.proc.new_var("shadow", Scalar::PTR), writer.proc.var_like(lp.index));
        let mut body = writer.proc.duplicate(&body);
        substitute(&mut body, lp.index, &index.into());
        let mut granules = vec![8; slots];
        walk_mut(&mut body, &mut |stmt| {
            if let Some(touch) = Touch::of(stmt) {
                let bytes = Poly::of(&touch.bytes);
                granules[touch.slot] |= bytes.step() as i64 | bytes.constant() as i64;
                stmt.kind = touch.call(shadow.into(), index.into());
            }
        });
        let dry_run = writer.nested(|writer| {
            for (slot, sizes) in granules.into_iter().enumerate() {
                let (role, step) = match roles.get(slot) {
                    Some(Role::Disjoint) => (WATCH_DISJOINT, 0.into()),
                    Some(Role::Shifted(step)) => (WATCH_SHIFTED, step.clone()),
                    Some(Role::Private(_)) => (WATCH_PRIVATE, 0.into()),
                    None => (WATCH_INPUT, 0.into()),
                };
                let granule = Expr::from(1 << sizes.trailing_zeros());
                let args = vec![shadow.into(), Expr::int(Scalar::I32, role.into()), granule, step, lp.count.clone()];
                call_runtime(writer, shadow_watch::ENTRY, args);
            }
            let count = if is_brief { 1.into() } else { lp.count.clone() };
            writer.push(StmtKind::Loop(Loop::new(LoopKind::Generated, index, count, body)));
        });
        let interface = Interface { kind: "inspector", params: &[shadow], outputs: &[] };
        let task = outline(writer.proc, dry_run, interface, writer.span, context);

        let (verdict, extents) =
            (writer.variable(Expr::int(Scalar::I32, 0)), writer.proc.new_local(Some(slots as u64 * 16)));
        let end = |slot: usize, side: usize| Ref::start(extents).field((slot * 16 + side * 8) as i64).load(Scalar::I64);
        let pays = work.clone().compare(Cond::Ge, context.settings.machine.costs.parallel_region as i64);
        writer.when(
            pays & lp.count.clone().compare(Cond::Ge, if is_brief { FEWEST_ITERATIONS } else { 2 }),
            |writer| {
                let bytes = Expr::from(task.context_bytes);
                // The context is the key under which the verdict is kept, so its gaps must not vary.
                if let Expr::Address(start) = task.context() {
                    writer.push(StmtKind::Fill { to: *start, byte: Expr::int(Scalar::I8, 0), bytes: bytes.clone() });
                }
                let (function, extents) = (Expr::Function(task.name.clone()), Ref::start(extents).address());
                let args = vec![function, task.context(), bytes, work.clone(), price, extents];
                let mut call = task.call(Symbol::new(inspect::ENTRY.symbol), args);
                if let StmtKind::Call(call) = &mut call {
                    call.results.push(verdict);
                }
                writer.block.extend(task.before);
                writer.push(call);
            },
        );
        let scratch = roles.iter().enumerate().filter_map(|(slot, role)| {
            let Role::Private(object) = *role else { return None };
            let extent = Interval { least: Poly::atom(end(slot, 0)), most: Poly::atom(end(slot, 1)) - 1 };
            let condition = Condition::default();
            Some(Scratch {
                whole: None,
                object,
                extent,
                last_iteration_wins: Some(condition.clone()),
                condition,
                is_always_covered: false,
                is_copied_in: false,
            })
        });
        (Expr::from(verdict).compare(Cond::Ne, Expr::int(Scalar::I32, 0)), scratch.collect())
    }
}

/// The cycles that one iteration of a dry run takes.
fn cost(block: &[Stmt]) -> i64 {
    let of_stmt = |stmt: &Stmt| match Touch::of(stmt) {
        Some(_) => TOUCH_COST,
        None => {
            stmt.blocks().into_iter().map(|inner| cost(inner)).sum::<i64>()
                * if is_cycle(stmt) { INNER_COUNT } else { 1 }
        }
    };
    block.iter().map(of_stmt).sum::<i64>().min(1 << 24)
}
