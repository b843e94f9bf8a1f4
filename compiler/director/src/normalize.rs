//! Normalizes a module: callees first, with inlining and summaries, and then callers first, with constants.

use crate::runner::run_table;
use farro_analysis::call_graph::{CallGraph, Usage};
use farro_ir::high::{Callee, Expr, LoopKind, Module, Proc, StmtKind, walk};
use farro_passes::normalize::*;
use farro_passes::{Context, Pass, Settings, Unit};
use farro_source::{Remark, Span, Verdict};
use rayon::prelude::*;
use std::collections::BTreeSet;

const STRUCTURE: &[&Pass<Proc>] = &[&REPEATS, &BRANCHES];
/// Coalescing comes straight after promotion, while the copies that it looks for are whole.
const VARIABLES: &[&Pass<Proc>] = &[&PROMOTE_LOCALS, &BRANCHES, &COALESCE, &PROPAGATE, &DEAD];
const LOOPS: &[&Pass<Proc>] =
    &[&SIZES, &UNROLL, &WORK_SPACE, &HOIST, &PROMOTE_SCALARS, &COUNTED, &INDUCTION, &SEARCHES, &LOGICAL];

/// Each round builds on the last, and few procedures need more than three.
const MOST_ROUNDS: usize = 8;
/// How many procedures a procedure argument may be handed through and still be inlined.
const MOST_HANDOVERS: usize = 4;

pub fn normalize(module: &mut Module, settings: &Settings) -> Vec<Remark> {
    let loops = user_loops(&module.procs);
    if settings.whole_program {
        crate::link::internalize(module, |_| false);
    }
    drop_unreachable(module);
    resolve_dispatch(module);
    let mut remarks = callees_first(module, settings);
    drop_unreachable(module);
    remarks.extend(callers_first(module, settings));
    mark_unshared(module);
    remarks.par_extend(module.procs.par_iter_mut().flat_map_iter(|proc| without_saves(proc, settings)));

    if !settings.cluster {
        farro_passes::loops::planes::separate(module);
        farro_passes::threads::placement::add_hints(module, settings.threads);
    }
    let explained: BTreeSet<Span> = remarks.iter().map(|remark| remark.span).chain(user_loops(&module.procs)).collect();
    let removed = loops.difference(&explained);
    remarks
        .extend(removed.map(|&span| Remark::new(span, Verdict::Removed, "it never runs, or its work needs no loop")));
    remarks
}

fn without_saves(proc: &mut Proc, settings: &Settings) -> Vec<Remark> {
    let mut context = Context::new(settings);
    if unsave(proc, |trial| while run_table(&[&DEAD], trial, &mut context) {}) {
        simplify(proc, &ConstantData::declared(&[], &[]), &mut context);
    }
    context.remarks
}

fn user_loops(procs: &[Proc]) -> BTreeSet<Span> {
    let mut spans = BTreeSet::new();
    for proc in procs {
        walk(&proc.body, &mut |stmt| match &stmt.kind {
            StmtKind::Loop(inner) if inner.kind == LoopKind::Generated => {}
            StmtKind::Loop(_) | StmtKind::Repeat(_) if !stmt.span.is_generated() => _ = spans.insert(stmt.span),
            _ => {}
        });
    }
    spans
}

fn drop_unreachable(module: &mut Module) {
    let graph = CallGraph::of(module);
    module.procs.retain(|proc| graph.is_reachable(&proc.name));
    module.globals.retain(|global| graph.is_reachable(&global.name));
}

fn callees_first(module: &mut Module, settings: &Settings) -> Vec<Remark> {
    let graph = CallGraph::of(module);
    let constants = ConstantData::declared(&module.globals, &module.procs);
    let names: Vec<_> = module.procs.iter().map(|proc| proc.name.clone()).collect();
    let mut waiting: Vec<Option<Proc>> = module.procs.drain(..).map(Some).collect();
    let (mut callees, mut remarks) = (Callees::default(), Vec::new());
    for level in &graph.levels {
        let procs: Vec<_> = level.iter().filter_map(|&at| Some((waiting[at].take()?, graph.usage[at]))).collect();
        let finish = |(mut proc, usage)| {
            let mut context = Context::new(settings);
            absorb_callees(&mut proc, usage, &callees, &constants, &mut context);
            (Finished::new(proc, usage, |proc| simplify(proc, &constants, &mut context)), context.remarks)
        };
        for (finished, own) in procs.into_par_iter().map(finish).collect::<Vec<_>>() {
            callees.insert(finished.proc.name.clone(), finished);
            remarks.extend(own);
        }
    }
    module.procs.extend(names.iter().filter_map(|name| Some(callees.remove(name)?.proc)));
    remarks
}

fn absorb_callees(proc: &mut Proc, usage: Usage, callees: &Callees, constants: &ConstantData, context: &mut Context) {
    run_table(STRUCTURE, proc, context);
    pass_by_value(proc, callees);
    let absorb = |proc: &mut Proc, context: &mut Context| {
        let step = proc.step("inline");
        inline_calls(proc, usage, callees);
        apply_summaries(proc, callees, &context.settings.machine.costs);
        drop(step);
        run_table(&[&FENCES], proc, context);
    };
    absorb(proc, context);
    run_table(&[&LOAD_ARGUMENTS], proc, context);
    for _ in 0..MOST_HANDOVERS {
        let known = known_procedures(proc);
        simplify(proc, constants, context);
        if known_procedures(proc) <= known {
            return;
        }
        absorb(proc, context);
    }
    simplify(proc, constants, context);
}

/// A count that grows when an indirect call becomes direct, or an argument turns out to be a known procedure.
fn known_procedures(proc: &Proc) -> isize {
    let mut count = 0;
    walk(&proc.body, &mut |stmt| {
        if let StmtKind::Call(call) = &stmt.kind {
            count += call.args.iter().filter(|arg| matches!(arg.value, Expr::Function(_))).count() as isize;
            count -= isize::from(matches!(call.callee, Callee::Indirect(_)));
        }
    });
    count
}

fn simplify(proc: &mut Proc, constants: &ConstantData, context: &mut Context) {
    constants.fold_loads(proc);
    run_table(VARIABLES, proc, context);
    run_table(&[&COMPACT], proc, context);
    for _ in 0..MOST_ROUNDS {
        let restructured = run_table(LOOPS, proc, context) | constants.fold_loads(proc);
        if !run_table(VARIABLES, proc, context) && !restructured {
            break;
        }
    }
    run_table(&[&COMPACT], proc, context);
}

fn callers_first(module: &mut Module, settings: &Settings) -> Vec<Remark> {
    let graph = CallGraph::of(module);
    let constants = ConstantData::proven(&module.globals, &module.procs);
    let mut arguments = ConstantArguments::default();
    let mut procs: Vec<Option<Proc>> = module.procs.drain(..).map(Some).collect();
    let (mut finished, mut remarks) = (Vec::new(), Vec::new());
    for level in graph.levels.iter().rev() {
        let mut level: Vec<_> = level.iter().filter_map(|&at| Some((procs[at].take()?, at))).collect();
        level.iter().for_each(|(proc, _)| arguments.note_recursion(proc));
        let may_clone = level.iter().filter(|(_, at)| graph.usage[*at].callers_known && !settings.cluster);
        let clones = may_clone.flat_map(|(proc, at)| arguments.clones_of(proc).into_iter().map(|clone| (clone, *at)));
        level.extend(clones.collect::<Vec<_>>());
        remarks.par_extend(level.par_iter_mut().flat_map_iter(|(proc, at)| {
            let mut context = Context::new(settings);
            if (graph.usage[*at].callers_known && arguments.apply(proc)) | constants.fold_loads(proc) {
                simplify(proc, &constants, &mut context);
            }
            for versioning in [&QUIET, &SETTLE] {
                if run_table(&[versioning], proc, &mut context) {
                    simplify(proc, &constants, &mut context);
                }
            }
            run_table(&[&UNIT_STRIDE], proc, &mut context);
            context.remarks
        }));
        level.iter().for_each(|(proc, _)| arguments.note_calls(proc));
        finished.extend(level);
    }
    finished.sort_by_key(|(_, at)| *at);
    module.procs.extend(finished.into_iter().map(|(proc, _)| proc));
    module.procs.iter_mut().for_each(|proc| arguments.use_clones(proc));
    remarks
}
