//! `--emit=openmp` and `--emit=hpf`: the user's sources, with directives for what farro proves parallel.
//!
//! A directive must be right for the source as written, which the optimizer's verdicts are not: they hold after
//! inlining, rewriting and tests. So this crate proves its own. `sites` finds where a directive may stand, `scalars`
//! sorts the local scalars before anything has touched them, and `model` normalizes a copy of each procedure in which all
//! other variables stay in memory, for the dependence analysis to see.

mod hpf;
mod jumps;
mod layout;
mod loops;
mod model;
mod phrases;
mod scalars;
mod sites;
mod tasks;

use farro_analysis::call_graph::CallGraph;
use farro_director::link::{DefinedTwice, Linker};
use farro_ir::Symbol;
use farro_ir::high::{Callee, Module, StmtKind, walk};
use farro_passes::Settings;
use farro_sema::typed::Program;
use farro_source::{FileId, SourceMap, Span};
use farro_syntax::{Form, ast};
use itertools::Itertools;
use layout::Directive;
use model::{Model, Subject};
use rustc_hash::{FxHashMap, FxHashSet};
use sites::{Kind, Routine};

/// A source, and what the front end made of it.
pub struct Source {
    bytes: Vec<u8>,
    form: Form,
    files: u32,
    module: Module,
    routines: Vec<Routine>,
    arrays: Vec<hpf::Array>,
    /// The statements that follow a directive.
    asserted: Vec<Span>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dialect {
    OpenMp,
    Hpf,
}

impl Source {
    /// `bytes` are those of the first of `sources`. For OpenMP, `program` must have been checked with all local arrays
    /// on the stack.
    pub fn new(
        bytes: Vec<u8>,
        form: Form,
        sources: &SourceMap,
        tree: &ast::File,
        program: &Program,
        module: Module,
    ) -> Source {
        let routines = sites::routines(tree, program, sources, form);
        let (arrays, asserted) =
            (hpf::arrays(tree, program, sources), tree.directives.iter().map(|it| it.before).collect());
        Source { bytes, form, files: sources.files().len() as u32, module, routines, arrays, asserted }
    }

    /// Whether it has OpenMP lines of its own. They stay comments in the result, as they were for the proofs.
    pub fn has_directives(&self) -> bool {
        farro_source::lines(&self.bytes).any(|line| layout::sentinel(&self.bytes[line], self.form).is_some())
    }
}

/// The new text of each source. Calls from one into another are followed.
pub fn annotate(mut sources: Vec<Source>, dialect: Dialect, settings: &Settings) -> Result<Vec<Vec<u8>>, DefinedTwice> {
    let (mut linker, mut files) = (Linker::default(), Vec::new());
    let mut first_file = 0;
    for source in &mut sources {
        linker.add(std::mem::take(&mut source.module), first_file)?;
        source.routines.iter_mut().for_each(|routine| routine.move_to(FileId(first_file)));
        source.arrays.iter_mut().for_each(|array| array.move_to(FileId(first_file)));
        source.asserted.iter_mut().for_each(|span| span.file.0 += first_file);
        files.push(FileId(first_file));
        first_file += source.files;
    }
    let routines = sources.iter().flat_map(|source| &source.routines).collect_vec();
    let module = linker.finish(|_| true);
    let directives = match dialect {
        Dialect::OpenMp => choose(&Model::new(module, &routines, settings)),
        Dialect::Hpf => {
            let arrays = sources.iter().flat_map(|source| &source.arrays).collect_vec();
            let asserted = sources.iter().flat_map(|source| source.asserted.iter().copied()).collect_vec();
            hpf::directives(module.clone(), &arrays, &asserted, &Model::new(module, &routines, settings), settings)
        }
    };
    let mut directives = directives.into_iter().into_group_map_by(|directive| directive.file);
    let write = |(source, file): (&Source, FileId)| {
        layout::insert(&source.bytes, source.form, dialect, directives.remove(&file).unwrap_or_default())
    };
    Ok(sources.iter().zip(files).map(write).collect())
}

/// The directives of one parallel region, and the site that it starts at.
struct Region {
    sites: Vec<usize>,
    directives: Vec<Directive>,
}

/// Regions do not nest: the outermost loop wins, and tasks come only where there is no loop to be had.
fn choose(model: &Model) -> Vec<Directive> {
    let module = &model.written;
    let subjects: FxHashMap<&Symbol, &Subject> =
        model.subjects.iter().map(|it| (&it.written(model).name, it)).collect();
    let callers_last = CallGraph::of(module).levels.concat();
    let (mut regions, mut threaded) = (FxHashMap::default(), FxHashSet::default());
    for proc in callers_last.iter().map(|&at| &module.procs[at]) {
        let mut own = Vec::new();
        if let Some(subject) = subjects.get(&proc.name) {
            own = loops::regions(model, subject);
            own.extend(tasks::regions(model, subject, &own, &threaded));
        }
        if !own.is_empty() || callees(&proc.body).iter().any(|(callee, _)| threaded.contains(callee)) {
            threaded.insert(&proc.name);
        }
        regions.insert(&proc.name, own);
    }

    // Whether each procedure is called only inside regions.
    let (mut is_inside, mut directives) = (FxHashMap::<&Symbol, bool>::default(), Vec::new());
    for proc in callers_last.iter().rev().map(|&at| &module.procs[at]) {
        let (is_nested, subject) = (is_inside.get(&proc.name) == Some(&true), subjects.get(&proc.name));
        let own = regions.remove(&proc.name).filter(|_| !is_nested).unwrap_or_default();
        let taken = own.iter().flat_map(|region| region.sites.iter().copied()).collect_vec();
        for (callee, line) in callees(&proc.body) {
            let holds = |it: &&Subject| taken.iter().any(|&site| it.routine.sites[site].lines().contains(&line));
            *is_inside.entry(callee).or_insert(true) &= is_nested || subject.is_some_and(holds);
        }
        directives.extend(own.into_iter().flat_map(|region| region.directives));
        if let Some(subject) = subject {
            let sites = subject.routine.sites.iter().enumerate();
            let free = sites.filter(|(at, site)| !taken.contains(at) && matches!(site.kind, Kind::Loop(_)));
            directives.extend(free.filter_map(|(at, _)| loops::simd(model, subject, at)));
        }
    }
    directives
}

/// Each direct call, with its line.
fn callees(block: &[farro_ir::high::Stmt]) -> Vec<(&Symbol, u32)> {
    let mut calls = Vec::new();
    walk(block, &mut |stmt| {
        if let StmtKind::Call(call) = &stmt.kind
            && let Callee::Direct(callee) = &call.callee
        {
            calls.push((callee, stmt.span.start.line));
        }
    });
    calls
}
