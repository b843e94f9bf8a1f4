//! Prepares a module to be profiled or traced.
//!
//! Each function takes `describe`, which turns the module's sites into its record for the profile file.

mod cluster;
mod trace;

pub use trace::trace;

use farro_abi::Entry;
use farro_abi::profile::{CODE_MAP, CONSTRUCTOR, profile_object};
use farro_ir::high::{Call, Callee, Expr, Module, Proc, Ref, Stmt, StmtKind};
use farro_ir::{Effect, Global, Image, Linkage, Object, ObjectId, Objects, Storage, Symbol};
use farro_source::Span;
use farro_source::outline::{Handover, Role, Site};
use indexmap::IndexSet;

const NOTES: &str = "farro.profile.notes";

/// `None` for a part of the runtime that only computes.
pub fn handover(call: &Call) -> Option<Handover> {
    let Callee::Direct(symbol) = &call.callee else { return Some(Handover::Procedure) };
    let Some(entry) = symbol.as_str().strip_prefix("farro_") else {
        return (call.effect != Effect::None).then_some(Handover::Procedure);
    };
    match entry.split('_').next()? {
        "io" => Some(Handover::Io),
        "dist" | "map" => Some(Handover::Messages),
        "await" => Some(Handover::Wait),
        "omp" if entry == "omp_parallel" => Some(Handover::Team),
        "team" | "stage" if call.effect == Effect::Anything => Some(Handover::Team),
        "omp" => Some(Handover::Wait),
        _ => None,
    }
}

/// Gives each statement of an optimized module a site, for the sampler to find. Only a cluster program gets more code.
pub fn sample(module: &mut Module, describe: impl FnOnce(&[Site]) -> Vec<u8>) {
    let mut sites = IndexSet::new();
    for proc in &mut module.procs {
        // The C `main` has no statements of its own, but its call has the span of the program's first.
        if proc.name.as_str() == "main" {
            let calls =
                proc.body.iter_mut().filter(|stmt| matches!(stmt.kind, StmtKind::Call(_)) && stmt.span == proc.span);
            calls.for_each(|stmt| stmt.span = Span::default());
            proc.span = Span::default();
        }
        number(&mut proc.body, proc.span, &mut Vec::new(), &mut sites);
        let site = Site { at: proc.span, loops: Vec::new(), role: Role::Statement };
        proc.span = proc.span.with_site(sites.insert_full(site).0);
    }
    cluster::mark(module, &mut sites);
    announce(module, profile_object::ENTRY, &Vec::from_iter(sites), describe, CODE_MAP);
}

/// Generated code counts as part of the statement `around` it.
fn number(block: &mut [Stmt], around: Span, loops: &mut Vec<Span>, sites: &mut IndexSet<Site>) {
    for stmt in block {
        let (at, depth) = (if stmt.span.is_generated() { around } else { stmt.span }, loops.len());
        let role = match &stmt.kind {
            StmtKind::Call(call) => handover(call).map_or(Role::Statement, Role::Call),
            _ => Role::Statement,
        };
        stmt.span = at.with_site(sites.insert_full(Site { at, loops: loops.clone(), role }).0);
        if matches!(stmt.kind, StmtKind::Loop(_) | StmtKind::Repeat(_)) && loops.last() != Some(&at) {
            loops.push(at);
        }
        stmt.blocks_mut().into_iter().for_each(|inner| number(inner, at, loops, sites));
        loops.truncate(depth);
    }
}

/// Adds the constructor that hands the notes and the global `table` to the runtime's `entry`.
fn announce(
    module: &mut Module,
    entry: &Entry,
    sites: &[Site],
    describe: impl FnOnce(&[Site]) -> Vec<u8>,
    table: &str,
) {
    let mut proc = Proc::new(Symbol::new(CONSTRUCTOR), Linkage::Internal, Span::default());
    let notes = describe(sites);
    let [start, table] = [NOTES, table].map(|name| Ref::start(global_object(name, 1, &mut proc.objects)).address());
    let args: Vec<Expr> = vec![start, (notes.len() as i64).into(), (sites.len() as i64).into(), table];
    proc.body.push(StmtKind::Call(Call::runtime(entry, args, None)).at(Span::default()));
    module.procs.push(proc);
    let blank = blank_global(NOTES, notes.len() as u64);
    module.globals.push(Global { read_only: true, image: Image { bytes: notes, addresses: Vec::new() }, ..blank });
}

fn global_object(name: &str, bytes: u64, objects: &mut Objects) -> ObjectId {
    objects.push(Object::new("", Storage::Static { symbol: Symbol::new(name), offset: 0, bytes }))
}

fn blank_global(name: &str, bytes: u64) -> Global {
    let (name, image) = (Symbol::new(name), Image::default());
    Global { name, linkage: Linkage::Internal, bytes, align: 8, read_only: false, image }
}
