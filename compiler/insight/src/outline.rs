//! Describes a module in the user's terms, for reports. It must come straight from lowering.

use crate::profile::handover;
use farro_analysis::call_graph::{CallGraph, matches_signature};
use farro_analysis::effects::visit_call;
use farro_analysis::summary::{Interner, Summary};
use farro_ir::high::{Callee, Expr, Module, Proc, Stmt, StmtKind, walk_mut};
use farro_ir::{Effect, ObjectId, Objects, Symbol};
use farro_source::Span;
use farro_source::outline::{Handover, Procedure, Statement};
use rustc_hash::FxHashMap;

pub fn outline(module: &Module) -> Vec<Procedure> {
    let mut module = module.clone();
    summarize(&mut module);
    let written = module.procs.iter().filter(|proc| !proc.span.is_generated() && proc.name.as_str() != "main");
    written.map(procedure).collect()
}

/// Records in each call what its callee may read and write, and changes nothing else.
pub fn summarize(module: &mut Module) {
    let graph = CallGraph::of(module);
    let mut summaries: FxHashMap<Symbol, (usize, Summary)> = FxHashMap::default();
    for &at in graph.levels.iter().flatten() {
        let proc = &mut module.procs[at];
        let (mut body, mut objects) = (std::mem::take(&mut proc.body), std::mem::take(&mut proc.objects));
        let mut interner = Interner::new(&mut objects);
        walk_mut(&mut body, &mut |stmt| {
            if let StmtKind::Call(call) = &mut stmt.kind
                && let Callee::Direct(symbol) = &call.callee
                && let Some((callee, summary)) = summaries.get(symbol)
                && matches_signature(call, &module.procs[*callee])
            {
                summary.apply(&module.procs[*callee], call, &mut interner);
            }
        });
        let proc = &mut module.procs[at];
        (proc.body, proc.objects) = (body, objects);
        summaries.insert(proc.name.clone(), (at, Summary::of(proc)));
    }
}

fn procedure(proc: &Proc) -> Procedure {
    let mut outliner = Outliner { objects: &proc.objects, statements: Vec::new(), positions: FxHashMap::default() };
    outliner.block(&proc.body, None);
    let Outliner { statements, .. } = outliner;
    Procedure { name: proc.source_name.clone(), symbol: proc.name.to_string(), span: proc.span, statements }
}

/// The user's name for the variable that holds or owns `object`.
pub fn name_of(object: ObjectId, objects: &Objects) -> Option<&str> {
    objects.chain(object).map(|id| objects[id].name.as_str()).find(|name| !name.is_empty())
}

struct Outliner<'a> {
    objects: &'a Objects,
    statements: Vec<Statement>,
    /// One statement of the source becomes many.
    positions: FxHashMap<Span, usize>,
}

impl Outliner<'_> {
    fn block(&mut self, block: &[Stmt], parent: Option<usize>) {
        for stmt in block {
            let position = (!stmt.span.is_generated()).then(|| self.note(stmt, parent));
            stmt.blocks().into_iter().for_each(|inner| self.block(inner, position.or(parent)));
        }
    }

    fn note(&mut self, stmt: &Stmt, parent: Option<usize>) -> usize {
        let position = *self.positions.entry(stmt.span).or_insert_with(|| {
            self.statements.push(Statement { span: stmt.span, parent, ..Statement::default() });
            self.statements.len() - 1
        });
        let (statement, objects) = (&mut self.statements[position], self.objects);
        let add = |names: &mut Vec<String>, object| {
            let name = name_of(object, objects).filter(|name| !names.iter().any(|known| known == name));
            names.extend(name.map(str::to_owned));
        };
        for expr in stmt.exprs() {
            expr.walk(&mut |node| {
                if let Expr::Load(_, place) | Expr::Address(place) = node {
                    add(&mut statement.reads, place.object);
                }
            });
        }
        match &stmt.kind {
            StmtKind::Store(to, _) | StmtKind::Fill { to, .. } => {
                add(&mut statement.writes, to.object);
                if to.dims.is_empty() {
                    statement.defines = name_of(to.object, objects).map(str::to_owned).or(statement.defines.take());
                }
            }
            StmtKind::Copy { to, from, .. } => {
                add(&mut statement.writes, to.object);
                add(&mut statement.reads, from.object);
            }
            StmtKind::Loop(lp) => statement.is_loop |= lp.kind.is_reported(),
            StmtKind::Repeat(_) => statement.is_loop = true,
            StmtKind::Call(call) => {
                visit_call(call, objects, &mut |reach| {
                    add(if reach.writable { &mut statement.writes } else { &mut statement.reads }, reach.object)
                });
                statement.is_ordered |= call.effect == Effect::Ordered;
                statement.is_opaque |= call.effect == Effect::Anything;
                match (handover(call), &call.callee) {
                    (Some(Handover::Io), _) => statement.does_io = true,
                    (Some(Handover::Procedure), Callee::Direct(symbol)) => statement.calls.push(symbol.to_string()),
                    (Some(Handover::Procedure), Callee::Indirect(_)) => statement.calls_indirectly = true,
                    _ => {}
                }
            }
            _ => {}
        }
        position
    }
}
