//! Groups units into tasks, and finds which tasks must wait for which.
//!
//! A light unit runs before the graph if it needs no task, and after it if no task needs it. Otherwise it joins the task
//! before it or the one after it.

use super::units::Unit;
use farro_analysis::region::{Access, Region};
use farro_ir::high::{Expr, Var};
use farro_source::Span;
use itertools::Itertools;

/// The pairs of references that two units may cost.
const MOST_PAIRS: usize = 2000;

/// All positions are those of statements.
pub struct Graph {
    /// How many statements it covers.
    pub length: usize,
    pub(super) before: Vec<usize>,
    pub(super) tasks: Vec<Task>,
    pub(super) after: Vec<usize>,
}

pub(super) struct Task {
    pub statements: Vec<usize>,
    /// A bit for each task that must end first.
    pub needs: u64,
    pub work: Expr,
    pub bytes: Expr,
    /// It does nothing unless this holds, which the tasks with these bits decide.
    pub guard: Option<(Var, u64)>,
    pub span: Span,
    pub inputs: Vec<Var>,
    pub outputs: Vec<Var>,
}

impl Graph {
    /// `whole` consists of `units`. `None` where no two tasks could run together.
    pub(super) fn of(units: &[Unit], whole: &Region) -> Option<Graph> {
        let row = |(at, unit)| units[..at].iter().map(|earlier| conflict(earlier, unit, whole)).collect_vec();
        let depends = units.iter().enumerate().map(row).collect_vec();
        // Turns keep tasks that may stop in order, but nothing would hold back a unit that left its place.
        let follows = |late: usize, early: usize| {
            let (late_unit, early_unit) = (&units[late], &units[early]);
            early < late && (depends[late][early] || early_unit.effects.ordered && late_unit.effects.ordered)
        };
        let is_light = |at: usize| units[at].work.is_none();
        let (mut before, mut after, mut inside) = (Vec::new(), Vec::new(), Vec::<usize>::new());
        for (at, unit) in units.iter().enumerate() {
            let is_held = |&early: &usize| follows(at, early) || units[early].effects.ordered && !unit.is_harmless;
            if is_light(at) && !inside.iter().any(is_held) { before.push(at) } else { inside.push(at) }
        }
        for position in (0..inside.len()).rev() {
            let at = inside[position];
            if is_light(at) && !inside[position + 1..].iter().any(|&late| follows(late, at)) {
                after.insert(0, inside.remove(position));
            }
        }
        let (mut groups, mut next): (Vec<Vec<usize>>, Vec<usize>) = Default::default();
        for at in inside {
            let needs_any = |group: &[usize]| group.iter().any(|&early| follows(at, early));
            match groups.last_mut() {
                Some(last) if is_light(at) && !needs_any(&next) && (needs_any(last) || units[at].effects.ordered) => {
                    last.push(at)
                }
                _ if is_light(at) => next.push(at),
                _ => groups.push(std::mem::take(&mut next).into_iter().chain([at]).collect()),
            }
        }
        assert!(next.is_empty(), "a light unit stays only if a later task needs it");
        let statements = |group: &[usize]| group.iter().flat_map(|&at| units[at].statements.clone()).collect_vec();
        let task = |(position, group): (usize, &Vec<usize>)| {
            let is_needed = |other: &Vec<usize>| {
                group.iter().cartesian_product(other).any(|(&late, &early)| early < late && depends[late][early])
            };
            let members = || group.iter().map(|&at| &units[at]);
            let (work, span) = members().find_map(|unit| unit.work.clone()).expect("each group has a heavy unit");
            let assigns = |other: &[usize], var: Var| other.iter().any(|&at| units[at].outputs.contains(&var));
            let guard = members().map(|unit| unit.guard).all_equal_value().ok().flatten();
            let guard = guard.filter(|&var| !groups[position..].iter().any(|other| assigns(other, var)));
            let deciders =
                |var| groups[..position].iter().positions(|other| assigns(other, var)).map(|other| 1 << other).sum();
            Task {
                statements: statements(group),
                bytes: members().fold(0.into(), |sum: Expr, unit| sum + unit.bytes.clone()),
                guard: guard.map(|var| (var, deciders(var))),
                needs: groups[..position].iter().positions(is_needed).map(|other| 1 << other).sum(),
                work,
                span,
                inputs: members().flat_map(|unit| unit.inputs.clone()).collect(),
                outputs: members().flat_map(|unit| unit.outputs.clone()).unique().collect(),
            }
        };
        let tasks = groups.iter().enumerate().map(task).collect_vec();
        let is_chain = (1..tasks.len()).all(|at| tasks[at].needs >> (at - 1) & 1 == 1);
        let length = units.last()?.statements.end;
        (!is_chain).then(|| Graph { length, before: statements(&before), tasks, after: statements(&after) })
    }
}

/// Whether the two touch a variable or memory that one of them changes.
fn conflict(a: &Unit, b: &Unit, whole: &Region) -> bool {
    let assigns = |a: &Unit, b: &Unit| a.outputs.iter().any(|var| b.inputs.contains(var) || b.outputs.contains(var));
    let overwrites = |a: &Unit, b: &Unit| {
        a.effects.writes.iter().any(|&object| b.effects.may_touch(object, whole.objects))
            || b.effects.reads.iter().any(|&object| a.effects.may_write(object, whole.objects))
    };
    let are_apart = || {
        let of = |unit: &Unit| whole.accesses.iter().filter(|it| unit.statements.contains(&it.statement)).collect_vec();
        let (these, those) = (of(a), of(b));
        let pairs = these.iter().cartesian_product(&those).filter(|(x, y)| whole.may_conflict(x, y));
        let is_apart = |(at, (x, y)): (usize, (&&Access, &&Access))| at < MOST_PAIRS && whole.never_meet(x, y);
        pairs.enumerate().all(is_apart)
    };
    assigns(a, b) || assigns(b, a) || (overwrites(a, b) || overwrites(b, a)) && !are_apart()
}
