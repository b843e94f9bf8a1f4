//! Runs serial loops and calls as a graph of tasks, each of which starts when those that it depends on have ended.
//!
//! A branch that holds such work is part of its task, so a task also waits for what decides whether it runs. Tasks that
//! do input or output, or stop, do so in their turn. Variables pass between tasks through memory cells.

mod branches;
mod graph;
mod units;

pub use branches::take_apart;
pub use graph::Graph;
pub use units::Finder;

use crate::Context;
use crate::loops::Writer;
use crate::outline::{Interface, load_value, outline, store_value};
use farro_abi::threads::{TaskNode, team_run_graph};
use farro_ir::high::{Block, Case, Expr, Ref, Stmt, StmtKind, Var};
use farro_ir::{Cond, Op, Scalar, Symbol};
use farro_source::{Remark, Span, Verdict};
use graph::Task;
use indexmap::IndexMap;
use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::mem::offset_of;

/// Tasks that need none of each other: the statements of each, its cycles, and where its serial work is.
pub type Level = Vec<(Block, Expr, Span)>;

/// Where the variables lie that tasks assign.
struct Cells(IndexMap<Var, Ref>);

impl Cells {
    /// Also appends what fills them.
    fn of<'a>(tasks: impl IntoIterator<Item = &'a Task>, writer: &mut Writer) -> Cells {
        let shared =
            tasks.into_iter().flat_map(|task| task.outputs.iter().copied().chain(task.guard.map(|it| it.0))).unique();
        let cells = Cells(shared.map(|var| (var, Ref::start(writer.proc.new_local(Some(16))))).collect());
        cells.store(cells.0.keys(), writer);
        cells
    }

    fn load<'a>(&self, vars: impl Iterator<Item = &'a Var>, writer: &mut Writer) {
        let held = vars.filter_map(|var| self.0.get_key_value(var));
        held.for_each(|(var, cell)| writer.assign(*var, load_value(cell.clone(), var.ty)));
    }

    fn store<'a>(&self, vars: impl Iterator<Item = &'a Var>, writer: &mut Writer) {
        vars.for_each(|var| writer.push(store_value(self.0[var].clone(), (*var).into())));
    }

    fn around(&self, task: &Task, statements: Block, writer: &mut Writer) -> Block {
        writer.nested(|writer| {
            self.load(task.inputs.iter().chain(&task.outputs).unique(), writer);
            writer.block.extend(statements);
            self.store(task.outputs.iter(), writer);
        })
    }
}

/// Appends `window`, which `graph` was found in. `write` appends each run of tasks that can start together.
pub fn write_by_level(graph: Graph, window: Block, writer: &mut Writer, mut write: impl FnMut(Level, &mut Writer)) {
    let take = |positions: &[usize]| positions.iter().map(|&at| window[at].clone()).collect_vec();
    writer.block.extend(take(&graph.before));
    let mut first = 0;
    while first < graph.tasks.len() {
        let count = graph.tasks[first..].iter().take_while(|task| task.needs >> first == 0).count();
        let tasks = &graph.tasks[first..first + count];
        let cells = Cells::of(tasks, writer);
        let part = |task: &Task| (cells.around(task, take(&task.statements), writer), task.work.clone(), task.span);
        write(tasks.iter().map(part).collect(), writer);
        cells.load(cells.0.keys(), writer);
        first += count;
    }
    writer.block.extend(take(&graph.after));
}

/// Appends the statements that `graph` was found in. `planned` has what each of them has become.
pub fn write(graph: Graph, mut planned: Vec<Block>, writer: &mut Writer, context: &mut Context) {
    let mut take =
        |positions: &[usize]| positions.iter().flat_map(|&at| std::mem::take(&mut planned[at])).collect_vec();
    writer.block.extend(take(&graph.before));
    let cells = Cells::of(&graph.tasks, writer);
    let (quotes, mut cases) = (graph.tasks.iter().map(|task| task.span).collect_vec(), Vec::new());
    let reason =
        format!("the work on lines {} runs side by side", quotes.iter().map(|span| span.start.line).join(", "));
    for (at, task) in (0..).zip(&graph.tasks) {
        let needed = (0..).zip(&quotes).filter(|(other, _)| task.needs >> other & 1 == 1);
        let reason = match needed.map(|(_, span): (u32, _)| span.start.line).join(", ") {
            lines if lines.is_empty() => format!("{reason}; this one is independent"),
            lines => format!("{reason}; this one waits for {lines}"),
        };
        context.remarks.push(Remark { quotes: quotes.clone(), ..Remark::new(task.span, Verdict::Task, reason) });
        let body = cells.around(task, take(&task.statements), writer);
        let mut part =
            outline(writer.proc, body, Interface { kind: "task", params: &[], outputs: &[] }, task.span, context);
        writer.block.append(&mut part.before);
        let call = part.call(part.name.clone(), vec![part.context()]).at(task.span);
        cases.push(Case { ranges: vec![(at, at)], body: vec![call] });
    }
    run(&graph, &cells, cases, writer, context);
    cells.load(cells.0.keys(), writer);
    writer.block.extend(take(&graph.after));
}

/// Hands the tasks, which `cases` call, to the runtime if they are estimated to repay that.
fn run(graph: &Graph, cells: &Cells, cases: Vec<Case>, writer: &mut Writer, context: &mut Context) {
    let works = graph.tasks.iter().map(|task| writer.fix(task.work.clone())).collect_vec();
    let total = works.iter().cloned().fold(Expr::from(0), |sum, work| sum + work);
    let longest = works.iter().cloned().fold(Expr::from(0), |longest, work| longest.binary(Op::Max, work));
    let pays = (total - longest).compare(Cond::Ge, context.settings.machine.costs.parallel_region as i64 / 2);
    let in_order = cases.iter().flat_map(|case| case.body.clone()).collect();
    let (piece, count) = (writer.proc.new_var("task", Scalar::I64), cases.len() as i64);
    let choice = StmtKind::Switch { value: piece.into(), cases, default: Block::new() }.at(writer.span);
    let interface = Interface { kind: "tasks", params: &[piece], outputs: &[] };
    let mut region = outline(writer.proc, vec![choice], interface, writer.span, context);
    let on_team = writer.nested(|writer| {
        let size = size_of::<TaskNode>() as i64;
        let nodes = Ref::start(writer.proc.new_local(Some((count * size) as u64)));
        for ((at, task), work) in (0..).zip(&graph.tasks).zip(works) {
            let field = |offset: usize| nodes.clone().field(at * size + offset as i64);
            writer.push(StmtKind::Store(field(offset_of!(TaskNode, needs)), (task.needs as i64).into()));
            writer.push(StmtKind::Store(field(offset_of!(TaskNode, work)), work));
            writer.push(StmtKind::Store(field(offset_of!(TaskNode, bytes)), task.bytes.clone()));
            let (guard, deciders) =
                task.guard.map_or((0.into(), 0), |(var, bits)| (cells.0[&var].clone().address(), bits));
            writer.push(StmtKind::Store(field(offset_of!(TaskNode, guard)), guard));
            writer.push(StmtKind::Store(field(offset_of!(TaskNode, deciders)), (deciders as i64).into()));
        }
        writer.block.append(&mut region.before);
        let args = vec![Expr::Function(region.name.clone()), region.context(), count.into(), nodes.address()];
        writer.push(region.call(Symbol::new(team_run_graph::ENTRY.symbol), args));
    });
    writer.branch(pays, on_team, in_order);
}

impl Finder<'_> {
    /// The task graphs in `block`, by the position of their first statements.
    pub fn graphs(&self, block: &[Stmt]) -> FxHashMap<usize, Graph> {
        let (heavy, mut graphs, mut at) = (self.heavy_statements(block), FxHashMap::default(), 0);
        while heavy.len() > 1 && at <= heavy[heavy.len() - 2] {
            let graph = self.graph_at(block, at, &heavy);
            let length = graph.as_ref().map_or(1, |graph| graph.length);
            graphs.extend(graph.map(|graph| (at, graph)));
            at += length;
        }
        graphs
    }
}
