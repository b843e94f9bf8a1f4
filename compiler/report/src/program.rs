//! A whole program as reports see it: sources, statements, calls, and what the optimizer said.

use farro_source::outline::{Procedure, Statement};
use farro_source::{FileId, Remark, SourceMap, Span, Verdict};
use indexmap::IndexSet;
use itertools::Itertools;
use std::collections::{BTreeMap, HashMap, VecDeque};

/// The most statements in a slice.
const LONGEST_SLICE: usize = 12;

/// What one run of the optimizer saw and said.
pub struct Compilation {
    pub sources: SourceMap,
    pub procedures: Vec<Procedure>,
    pub remarks: Vec<Remark>,
    /// For each blocked loop, the change that would free it.
    pub advice: Vec<Remark>,
    pub is_optimized: bool,
}

/// A statement, by its procedure and its position there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StatementId {
    pub procedure: usize,
    pub position: usize,
}

/// Calls, each inside the callee of the one before, and whether no others lead the same way.
pub(crate) type Chain = (Vec<StatementId>, bool);

#[derive(Default)]
pub struct Program {
    pub(crate) sources: SourceMap,
    pub(crate) procedures: Vec<Procedure>,
    pub(crate) remarks: Vec<Remark>,
    pub(crate) advice: Vec<Remark>,
    by_symbol: HashMap<String, usize>,
    /// By file, line and column.
    by_start: BTreeMap<(FileId, u32, u32), StatementId>,
}

impl std::ops::Index<StatementId> for Program {
    type Output = Statement;
    fn index(&self, id: StatementId) -> &Statement {
        &self.procedures[id.procedure].statements[id.position]
    }
}

impl Program {
    /// A file that several compilations read becomes one.
    pub fn new(compilations: impl IntoIterator<Item = Compilation>) -> Program {
        let (mut program, mut files) = (Program::default(), HashMap::new());
        for Compilation { sources, mut procedures, mut remarks, mut advice, is_optimized } in compilations {
            if !is_optimized {
                let loops = procedures.iter().flat_map(|it| &it.statements).filter(|statement| statement.is_loop);
                remarks.extend(loops.map(|it| Remark::new(it.span, Verdict::Serial, "optimization is turned off")));
            }
            let ids = sources.files().iter().map(|file| {
                *files
                    .entry(file.path.clone())
                    .or_insert_with(|| program.sources.add(file.path.clone(), file.text.clone()))
            });
            let ids = ids.collect_vec();
            let of_procedures = procedures.iter_mut().flat_map(|Procedure { span, statements, .. }| {
                statements.iter_mut().map(|statement| &mut statement.span).chain([span])
            });
            let of_remarks = remarks
                .iter_mut()
                .chain(&mut advice)
                .flat_map(|Remark { span, quotes, .. }| quotes.iter_mut().chain([span]));
            of_procedures.chain(of_remarks).for_each(|span| span.file = ids[span.file.0 as usize]);
            program.procedures.append(&mut procedures);
            program.remarks.append(&mut remarks);
            program.advice.append(&mut advice);
        }
        for (procedure, Procedure { symbol, statements, .. }) in program.procedures.iter().enumerate() {
            program.by_symbol.insert(symbol.clone(), procedure);
            for (position, Statement { span, .. }) in statements.iter().enumerate() {
                let key = (span.file, span.start.line, span.start.column);
                program.by_start.entry(key).or_insert(StatementId { procedure, position });
            }
        }
        program
    }

    pub fn sources(&self) -> &SourceMap {
        &self.sources
    }

    pub(crate) fn procedure_named(&self, symbol: &str) -> Option<usize> {
        self.by_symbol.get(symbol).copied()
    }

    pub(crate) fn main(&self) -> Option<usize> {
        self.procedures.iter().position(|procedure| procedure.symbol.starts_with("MAIN__"))
    }

    /// The last statement that starts at or before this place.
    pub(crate) fn statement_at(&self, file: FileId, line: u32, column: u32) -> Option<StatementId> {
        self.by_start
            .range((file, 1, 0)..=(file, line.max(1), column))
            .next_back()
            .map(|(_, &id)| id)
            .filter(|_| line > 0)
    }

    pub(crate) fn statement_of(&self, span: Span) -> Option<StatementId> {
        self.statement_at(span.file, span.start.line, span.start.column)
    }

    pub(crate) fn statements(&self, procedure: usize) -> impl Iterator<Item = StatementId> + use<> {
        (0..self.procedures[procedure].statements.len()).map(move |position| StatementId { procedure, position })
    }

    /// `id`, and then the constructs around it.
    pub(crate) fn enclosing(&self, id: StatementId) -> impl Iterator<Item = StatementId> {
        std::iter::successors(Some(id), |&id| Some(StatementId { position: self[id].parent?, ..id }))
    }

    /// `id`, and the statements in it.
    pub(crate) fn within(&self, id: StatementId) -> impl Iterator<Item = StatementId> {
        let later = self.statements(id.procedure).skip(id.position);
        later.take_while(move |&other| self.enclosing(other).contains(&id))
    }

    pub(crate) fn callees(&self, id: StatementId) -> impl Iterator<Item = usize> {
        self[id].calls.iter().filter_map(|symbol| self.procedure_named(symbol))
    }

    /// The fewest calls that lead from one of `starts` into `target`.
    pub(crate) fn chain(&self, starts: impl Iterator<Item = StatementId>, target: usize) -> Option<Chain> {
        let mut ways = HashMap::<usize, Chain>::new();
        let mut queue = VecDeque::from([(starts.collect_vec(), Vec::new(), true)]);
        while let Some((statements, way, is_only)) = queue.pop_front() {
            let calls = statements.into_iter().flat_map(|id| self.callees(id).map(move |callee| (callee, id)));
            for (callee, ids) in calls.into_group_map().into_iter().sorted() {
                let (way, is_only) = ([&way[..], &ids[..1]].concat(), is_only && ids.len() == 1);
                ways.entry(callee).and_modify(|known| known.1 = false).or_insert_with(|| {
                    queue.push_back((self.statements(callee).collect(), way.clone(), is_only));
                    (way, is_only)
                });
            }
        }
        ways.remove(&target)
    }

    /// The nearest statements of its procedure that decide whether `seed` runs or what it reads, in source order.
    /// If `seed` lies in the loop `around`, they do too, since all else is the same on every iteration.
    pub(crate) fn slice(&self, seed: StatementId, around: Option<StatementId>) -> Vec<StatementId> {
        let around = around.filter(|around| self.enclosing(seed).contains(around));
        let counts = |id: &StatementId| {
            let is_heading = self[*id].span == self.procedures[id.procedure].span;
            !is_heading && around.is_none_or(|around| self.enclosing(*id).contains(&around))
        };
        let (mut slice, mut next) = (IndexSet::from([seed]), 0);
        while let Some(&id) = slice.get_index(next).filter(|_| slice.len() < LONGEST_SLICE) {
            slice.extend(self.enclosing(id).nth(1).filter(counts));
            slice.extend(self[id].reads.iter().flat_map(|name| self.writers(id, name)).filter(counts));
            next += 1;
        }
        slice.into_iter().take(LONGEST_SLICE).sorted().collect()
    }

    /// The statements whose value of `name` may reach `reader`, nearest first.
    fn writers(&self, reader: StatementId, name: &String) -> Vec<StatementId> {
        let (around, mut writers) = (self.enclosing(reader).collect_vec(), Vec::new());
        let writes = |id: &StatementId| self[*id].writes.contains(name);
        for id in (0..reader.position).rev().map(|position| StatementId { position, ..reader }) {
            writers.extend(Some(id).filter(writes));
            let always_runs = self.enclosing(id).nth(1).is_none_or(|parent| around.contains(&parent));
            if always_runs && self[id].defines.as_ref() == Some(name) {
                break;
            } else if self[id].is_loop && around.contains(&id) {
                writers.extend(self.within(id).filter(|later| *later > reader).filter(writes));
            }
        }
        writers
    }
}
