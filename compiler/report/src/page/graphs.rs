//! The call graph, and for each procedure the graphs of its macrotasks: the loops and calls of one block.

use super::{extent, place, with};
use crate::explain::LoopReport;
use crate::program::{Program, StatementId};
use crate::times::Times;
use itertools::Itertools;
use serde_json::{Value, json};
use std::collections::{BTreeSet, HashMap};

/// A larger graph cannot be read.
const MOST_MACROTASKS: usize = 48;

pub fn procedures(reports: &[LoopReport], program: &Program, times: Option<&Times>) -> Value {
    let placed = reports.iter().filter_map(|report| Some((program.statement_of(report.span)?, report)));
    let graphs = Graphs { program, times, reports: placed.collect() };
    (0..program.procedures.len()).map(|procedure| graphs.procedure(procedure)).collect()
}

struct Graphs<'a> {
    program: &'a Program,
    times: Option<&'a Times<'a>>,
    reports: HashMap<StatementId, &'a LoopReport>,
}

/// A loop, a call, or a run of other statements.
struct Macrotask<'a> {
    statements: &'a [StatementId],
    reads: BTreeSet<&'a String>,
    writes: BTreeSet<&'a String>,
    is_ordered: bool,
    is_opaque: bool,
    /// It holds a task that runs beside others.
    is_task: bool,
}

impl Graphs<'_> {
    fn procedure(&self, at: usize) -> Value {
        let (program, procedure) = (self.program, &self.program.procedures[at]);
        let time = self.times.and_then(|times| times.procedures.get(&at));
        let symbols = procedure.statements.iter().flat_map(|statement| &statement.calls).unique();
        let unknown = symbols.filter(|symbol| program.procedure_named(symbol).is_none());
        let indirect = procedure.statements.iter().any(|it| it.calls_indirectly).then_some("a procedure argument");
        let blocks = program.statements(at).into_group_map_by(|&id| program[id].parent).into_iter().sorted();
        let details = json!({
            "name": procedure.name,
            "isMain": program.main() == Some(at),
            "calls": program.statements(at).flat_map(|id| program.callees(id)).unique().collect_vec(),
            "opaque": unknown.map(|symbol| symbol.trim_end_matches('_')).chain(indirect).collect_vec(),
            "io": procedure.statements.iter().any(|statement| statement.does_io),
            "seconds": time.map(|time| time.seconds()),
            "own": time.map(|time| time.own),
            "blocks": blocks.filter_map(|(_, statements)| self.block(&statements)).collect::<Value>(),
        });
        with(place(procedure.span), details)
    }

    fn is_heavy(&self, id: StatementId) -> bool {
        self.program.within(id).any(|inner| self.program[inner].is_loop || !self.program[inner].calls.is_empty())
    }

    fn block(&self, statements: &[StatementId]) -> Option<Value> {
        let (program, around) = (self.program, self.program.enclosing(statements[0]).nth(1));
        let runs = statements.chunk_by(|&a, &b| !self.is_heavy(a) && !self.is_heavy(b));
        let tasks = runs.map(|statements| self.macrotask(statements)).collect_vec();
        let heavy = tasks.iter().filter(|task| self.is_heavy(task.statements[0])).count();
        (heavy > 1 && tasks.len() <= MOST_MACROTASKS).then_some(())?;
        let mut earlier: Vec<BTreeSet<usize>> = Vec::new();
        let mut nodes = Vec::new();
        for (at, task) in tasks.iter().enumerate() {
            // An edge that others imply is left out.
            let (mut implied, mut needs) = (BTreeSet::new(), Vec::new());
            for (other, names) in (0..at).rev().filter_map(|other| Some((other, task.shares_with(&tasks[other])?))) {
                if implied.insert(other) {
                    implied.extend(&earlier[other]);
                    needs.push(json!({ "from": other, "names": names }));
                }
            }
            earlier.push(implied);
            nodes.push(self.node(task, needs));
        }
        Some(json!({ "around": around.map(|id| place(program[id].span)), "nodes": nodes }))
    }

    fn macrotask<'b>(&'b self, statements: &'b [StatementId]) -> Macrotask<'b> {
        let program = self.program;
        let all = statements.iter().flat_map(|&id| program.within(id)).collect_vec();
        // A task may be a loop of an inlined callee.
        let callees = statements.iter().flat_map(|&id| program.callees(id));
        let outermost =
            callees.flat_map(|callee| program.statements(callee)).filter(|&id| program[id].parent.is_none());
        let mut candidates = statements.iter().copied().chain(outermost);
        Macrotask {
            statements,
            reads: all.iter().flat_map(|&id| &program[id].reads).collect(),
            writes: all.iter().filter(|&&id| !self.is_local(id, &all)).flat_map(|&id| &program[id].writes).collect(),
            is_ordered: all.iter().any(|&id| program[id].is_ordered),
            is_opaque: all.iter().any(|&id| program[id].is_opaque),
            is_task: candidates.any(|id| self.reports.get(&id).is_some_and(|report| report.is_task())),
        }
    }

    /// Whether `id` only sets the index of a loop among `all`, which carries nothing to other macrotasks.
    fn is_local(&self, id: StatementId, all: &[StatementId]) -> bool {
        self.program[id].is_loop
            && self.program[id].defines.is_some()
            && all.iter().any(|&it| self.program[it].parent == Some(id.position))
    }

    fn node(&self, task: &Macrotask, needs: Vec<Value>) -> Value {
        let (program, first) = (self.program, task.statements[0]);
        let span = task.statements.iter().fold(program[first].span, |all, &id| all.to(extent(id, program)));
        let times = task.statements.iter().filter_map(|id| self.times?.statements.get(id));
        let busy = times.map(|time| time.busy.clone()).reduce(|a, b| a.iter().zip(b).map(|(a, b)| a + b).collect());
        let details = json!({
            "statements": task.statements.len(),
            "verdicts": self.reports.get(&first).map(|report| &report.verdicts),
            "task": task.is_task,
            "needs": needs,
            "busy": busy,
        });
        with(place(span), details)
    }
}

impl<'a> Macrotask<'a> {
    /// The variables that order the two, if anything does.
    fn shares_with(&self, other: &Macrotask<'a>) -> Option<Vec<&'a String>> {
        let pairs = [(&self.reads, &other.writes), (&self.writes, &other.reads), (&self.writes, &other.writes)];
        let names = pairs.into_iter().flat_map(|(a, b)| a.intersection(b)).copied().unique().collect_vec();
        let must_wait = self.is_opaque || other.is_opaque || self.is_ordered && other.is_ordered;
        let is_proven_apart = self.is_task && other.is_task;
        (!is_proven_apart && (!names.is_empty() || must_wait)).then_some(names)
    }
}
